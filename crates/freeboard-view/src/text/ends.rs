//! The first and the last lines of a text, as sections of a digest.

use freeboard_util::format::span;

use super::display::{plain, shown};
use super::{Line, line_count, line_start, numbered};
use crate::digest::{Section, SectionKind};
use crate::text::base64;

const LINE_LEN: usize = 300;
/// The end of a text whose view is about something else.
pub(crate) const SHORT_END_LEN: usize = 250;

pub(crate) fn opening<'a>(lines: impl Iterator<Item = Line<'a>>, share: usize) -> Section {
    Section::new("start", SectionKind::Start, share).of(entries(lines))
}

/// The last lines that fit `share` bytes, of those after the line `after`.
pub(crate) fn ending(text: &[u8], share: usize, after: usize) -> Section {
    let last = Line::at(text, line_start(text, text.len().saturating_sub(1)), line_count(text)).0;
    let backwards = std::iter::once(last).chain(last.preceding(text));
    Section::new("end", SectionKind::End, share).of(entries(backwards.take_while(|line| line.number > after)))
}

/// The start and the end, each within `share` bytes.
pub(crate) fn both(text: &[u8], share: usize) -> [Section; 2] {
    let start = opening(numbered(text), share);
    let end = ending(text, share, start.last_position());
    [start, end]
}

/// Wrapped base64 is one entry. `lines` may go backwards.
fn entries<'a>(lines: impl Iterator<Item = Line<'a>>) -> impl Iterator<Item = (usize, String)> {
    let mut lines = lines.filter(|line| !plain(line.bytes).trim_ascii().is_empty()).peekable();
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let is_wrapped = base64::is_wrapped_line(line.bytes);
        let mut far = line;
        let mut len = line.bytes.trim_ascii().len();
        while let Some(next) = lines.next_if(|next| is_wrapped && base64::is_all_base64(next.bytes)) {
            far = next;
            len += next.bytes.trim_ascii().len();
        }
        let (first, last) = if far.number < line.number { (far, line) } else { (line, far) };
        let text = if first.number == last.number {
            shown(line.bytes, LINE_LEN)
        } else {
            format!("[{}]", base64::described(first.bytes.trim_ascii(), len))
        };
        Some((last.number, format!("{}: {text}", span(first.number, last.number))))
    })
}
