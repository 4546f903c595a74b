//! The first and the last lines of a text, as sections of a digest.

use freeboard_util::format::{pluralize, span};

use super::display::{plain, shown, signature};
use super::{Line, line_count, line_start, numbered};
use crate::digest::{Section, SectionKind};
use crate::text::base64;

const LINE_LEN: usize = 300;
/// Of a run of like lines, this many are shown.
const UNFOLDED: usize = 2;

/// What becomes of lines that differ only in their numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    Folded,
    Shown,
}

pub(crate) fn opening<'a>(lines: impl Iterator<Item = Line<'a>>, share: usize) -> Section {
    Section::new("start", SectionKind::Start, share).of(entries(lines, Repeats::Shown))
}

/// The start and the end, each within `share` bytes.
pub(crate) fn both(text: &[u8], share: usize, repeats: Repeats) -> [Section; 2] {
    let count = line_count(text);
    // A fold must not swallow the last line.
    let foldable = numbered(text).take(if repeats == Repeats::Folded { count.max(2) - 1 } else { count });
    let start = Section::new("start", SectionKind::Start, share).of(entries(foldable, repeats));
    let last = Line::at(text, line_start(text, text.len().saturating_sub(1)), count).0;
    let backwards = [last].into_iter().chain(last.preceding(text));
    let rest = backwards.take_while(|line| line.number > start.last_position());
    let end = Section::new("end", SectionKind::End, share).of(entries(rest, repeats));
    [start, end]
}

/// `lines` may go backwards.
fn entries<'a>(
    lines: impl Iterator<Item = Line<'a>>,
    repeats: Repeats,
) -> impl Iterator<Item = (usize, String)> {
    let mut lines = lines.filter(|line| !plain(line.bytes).trim_ascii().is_empty()).peekable();
    let mut previous = None;
    let mut run = 0;
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let mut far = line;
        let mut count = 1;
        let mut len = line.bytes.trim_ascii().len();
        let is_wrapped = base64::is_wrapped_line(line.bytes);
        let own = (repeats == Repeats::Folded).then(|| signature(&plain(line.bytes)));
        run = if own.is_some() && own == previous { run + 1 } else { 0 };
        previous = own;
        let goes_on = |next: &Line| match is_wrapped {
            true => base64::is_all_base64(next.bytes),
            false => run >= UNFOLDED && own == Some(signature(&plain(next.bytes))),
        };
        while let Some(next) = lines.next_if(goes_on) {
            far = next;
            count += 1;
            len += next.bytes.trim_ascii().len();
        }
        let (first, last) = if far.number < line.number { (far, line) } else { (line, far) };
        let text = match (count, is_wrapped) {
            (1, _) => shown(line.bytes, LINE_LEN),
            (_, true) => format!("[{}]", base64::described(first.bytes.trim_ascii(), len)),
            (_, false) => format!("[{} of the same form]", pluralize(count, "line")),
        };
        Some((last.number, format!("{}: {text}", span(first.number, last.number))))
    })
}
