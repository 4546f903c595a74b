//! Pages of lines, verbatim.

use std::borrow::Cow;

use freeboard_util::format::{pluralize, thousands};
use freeboard_util::text::{char_start, decode_lossy};

use super::{NOT_UTF8, after_lines, line_breaks, line_count, line_start};
use crate::writer::ViewWriter;
use crate::{Data, Lines, Query, View, ViewError};

/// The bytes of `lines`. Fails if the text ends before they start.
pub(crate) fn select(text: &[u8], lines: Lines) -> Result<&[u8], ViewError> {
    let rest = &text[after_lines(text, lines.first - 1)..];
    if rest.is_empty() {
        let first = thousands(lines.first);
        let total = pluralize(line_count(text), "line");
        return Err(ViewError::BadQuery(format!("There is no line {first}: the text has {total}.")));
    }
    Ok(lines.last.map_or(rest, |last| &rest[..after_lines(rest, last - lines.first + 1)]))
}

/// As many whole lines as fit. A line that does not fit by itself comes in pieces, continued by `offset`.
pub(crate) fn page(text: &[u8], query: &Query, writer: &ViewWriter) -> Result<View, ViewError> {
    let lines = query.lines.unwrap_or(Lines::ALL);
    let total = line_count(text);
    let asked = select(text, lines)?;
    let skipped = char_start(asked, query.offset.unwrap_or(0));
    if skipped == asked.len() {
        let len = pluralize(asked.len(), "byte");
        return Err(ViewError::BadQuery(format!(
            "With lines, offset counts bytes, and these lines have {len}."
        )));
    }
    let rest = &asked[skipped..];
    let first = lines.first + line_breaks(&asked[..skipped]);
    let column = skipped - line_start(asked, skipped);
    let window = &rest[..char_start(rest, writer.budget().max_len())];
    let window = &window[..after_lines(window, query.page_len())];

    let render = |len: usize| {
        let whole_lines = if len == rest.len() { len } else { line_start(rest, len) };
        let shown = &rest[..if whole_lines > 0 { whole_lines } else { char_start(rest, len) }];
        let last = first + line_count(shown) - 1;
        let is_whole_answer = shown.len() == asked.len() && lines.last.is_some_and(|last| last <= total);
        let mut notice = String::new();
        if !is_whole_answer {
            let from = if column > 0 { format!(", from byte {}", thousands(column)) } else { String::new() };
            let first = thousands(first);
            let last = thousands(last);
            let total = thousands(total);
            let cut = if whole_lines > 0 { "" } else { ", cut short" };
            notice = format!("Lines {first}-{last} of {total}{from}{cut}, verbatim.\n");
        }
        let data = decode_lossy(shown);
        if let Cow::Owned(_) = data {
            notice += NOT_UTF8;
        }
        if shown.len() < rest.len() {
            let (first, offset) =
                if whole_lines > 0 { (last + 1, None) } else { (last, Some(column + shown.len())) };
            notice += &writer.suggestion(
                "Next",
                &Query { lines: Some(Lines { first, ..lines }), offset, ..query.clone() },
            );
        }
        writer.view(notice, Some(Data::Text(data.into_owned())))
    };
    // Most text has about one byte to a character, which saves counting a window four times too large.
    let likely = char_start(window, writer.budget().max_chars());
    let max = if window[..likely].is_ascii() { likely } else { window.len() };
    writer.largest_that_fits(char::MAX.len_utf8(), max, render)
}
