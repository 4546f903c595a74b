//! The head and the tail of a text.

use freeboard_util::format::thousands;
use freeboard_util::text::{char_start, decode_lossy};

use super::{line_breaks, line_count, line_start};
use crate::writer::{Heading, ViewWriter};
use crate::{Lines, Query, View, ViewError};

/// With less than this to show, the heading is shortened.
const MIN_USEFUL_LEN: usize = 600;
/// If the rest can be asked for, a few lines show its form.
const STORED_LEN: usize = 1400;

pub(crate) fn render(text: &[u8], heading: &Heading, writer: &ViewWriter) -> Result<View, ViewError> {
    let writer = writer.for_first_view();
    let lines = line_count(text);
    let max = if writer.can_suggest() { STORED_LEN } else { writer.max_notice_bytes() }.min(text.len());
    let render = |opening: &str, len: usize| {
        let head = &text[..head_end(text, len / 2)];
        let tail = &text[tail_start(text, len / 2)..];
        let skipped = Lines { first: lines.min(line_breaks(head) + 1), last: None };
        // The call comes before the excerpt, where nothing in the text can pose as it.
        let mut notice = opening.to_owned();
        notice += &writer.suggestion("Next", &Query { lines: Some(skipped), ..Query::default() });
        if !head.is_empty() {
            let last = line_count(head);
            let cut = if head.ends_with(b"\n") { "" } else { ", cut short" };
            push_section(&mut notice, &format!("{}{cut}", range(1, last)), head);
        }
        if !tail.is_empty() {
            let first = lines + 1 - line_count(tail);
            let cut = if text[..text.len() - tail.len()].ends_with(b"\n") { "" } else { ", from partway" };
            push_section(&mut notice, &format!("{}{cut}", range(first, lines)), tail);
        }
        writer.notice(notice)
    };
    let full =
        format!("{}Here are its start and its end: a snapshot, not text to write back.\n", heading.full);
    let terse = format!("{}A snapshot, not to write back.\n", heading.terse);
    writer
        .largest_that_fits(MIN_USEFUL_LEN, max, |len| render(&full, len))
        .or_else(|_| writer.largest_that_fits(0, max, |len| render(&terse, len)))
}

fn range(first: usize, last: usize) -> String {
    if first == last {
        format!("line {}", thousands(first))
    } else {
        format!("lines {}-{}", thousands(first), thousands(last))
    }
}

fn push_section(notice: &mut String, title: &str, text: &[u8]) {
    notice.push_str(&format!("--- {title} ---\n{}", decode_lossy(text)));
    if !notice.ends_with('\n') {
        notice.push('\n');
    }
}

/// The end of the last whole line within `len` bytes. A line that is longer than `len` by itself is cut.
fn head_end(text: &[u8], len: usize) -> usize {
    let start = line_start(text, len);
    let line = &text[start..text.len().min(start + len)];
    if line.len() < len || line.contains(&b'\n') { start } else { char_start(text, len) }
}

/// As [`head_end`], from the other end.
fn tail_start(text: &[u8], len: usize) -> usize {
    let earliest = text.len() - len;
    let Some(line_break) = memchr::memchr(b'\n', &text[earliest.saturating_sub(1)..]) else {
        return char_start(text, earliest);
    };
    let end = earliest.saturating_sub(1) + line_break + 1;
    let line = &text[end.saturating_sub(len + 1)..end - 1];
    if end == earliest || line.len() < len || line.contains(&b'\n') {
        end
    } else {
        char_start(text, earliest)
    }
}
