//! The head and the tail of a text.

use freeboard_util::format::thousands;
use freeboard_util::text::{char_start, decode_lossy};

use super::{line_breaks, line_count, line_start};
use crate::canvas::Canvas;
use crate::overview::Heading;
use crate::{Lines, Query, View, ViewError};

/// With less than this to show, the heading gives way.
const WORTHWHILE_LEN: usize = 600;

pub(crate) fn draw(text: &[u8], heading: &Heading, canvas: &Canvas) -> Result<View, ViewError> {
    let (canvas, lines) = (canvas.for_overview(), line_count(text));
    let most = canvas.longest_notice().min(text.len());
    let draw = |opening: &str, len: usize| {
        let (head, tail) = (&text[..head_end(text, len / 2)], &text[tail_start(text, len / 2)..]);
        let unread = Lines { first: lines.min(line_breaks(head) + 1), last: None };
        // The call comes before the excerpt, where nothing in the text can pose as it.
        let mut notice = opening.to_owned();
        notice += &canvas.advice("Next", &Query { lines: Some(unread), ..Query::default() });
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
        canvas.notice(notice)
    };
    let full =
        format!("{}Here are its start and its end: a snapshot, not text to write back.\n", heading.full);
    let terse = format!("{}A snapshot, not to write back.\n", heading.terse);
    canvas
        .most_that_fits(WORTHWHILE_LEN, most, |len| draw(&full, len))
        .or_else(|_| canvas.most_that_fits(0, most, |len| draw(&terse, len)))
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
