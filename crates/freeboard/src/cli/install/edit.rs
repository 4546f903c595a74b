//! Changes to a file's text that keep all the rest of it.

use std::ops::Range;

use crate::install::ConfigFile;
use crate::install::document::{Node, Syntax};

/// New text for a part of a file.
pub(crate) type Edit = (Range<usize>, String);

/// `text` after `edits`. Of two that overlap, the earlier ends where the later starts.
pub(crate) fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| std::cmp::Reverse((span.start, span.end)));
    let mut edited = text.to_owned();
    let mut unchanged_len = text.len();
    for (span, new) in edits {
        edited.replace_range(span.start..span.end.min(unchanged_len), &new);
        unchanged_len = span.start;
    }
    edited
}

/// Where the key of `member` is written, without its quotes.
pub(crate) fn key_span(text: &str, member: &Node) -> Range<usize> {
    let start = member.key_at + usize::from(text[member.key_at..].starts_with(['"', '\'']));
    let len = text[start..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    start..len.map_or(text.len(), |len| start + len)
}

/// Takes `member` out of its table, with what [`new_member`] would have put before it.
pub(crate) fn without_member(file: &ConfigFile, member: &Node) -> Edit {
    let text = &file.text;
    let start = member.key_at;
    let end = member.span.end;
    let before = text[..start].trim_end();
    let after = text[end..].trim_start();
    let span = if file.syntax() == Syntax::Toml && !after.starts_with([',', '}']) {
        let line = text[..start].rfind('\n').map_or("", |line_break| &text[..line_break]);
        line.strip_suffix('\r').unwrap_or(line).len()..end
    } else if let Some(before) = before.strip_suffix(',') {
        before.len()..end
    } else {
        start..after.strip_prefix(',').map_or(end, |rest| text.len() - rest.trim_start().len())
    };
    (span, String::new())
}

/// For a new member `key` after `last`: where to insert it, and the text that goes before its value.
pub(crate) fn new_member(file: &ConfigFile, last: &Node, key: &str) -> (usize, String) {
    let text = &file.text;
    let end = last.span.end;
    if file.syntax() == Syntax::Json {
        return (end, format!(r#",{}"{key}": "#, spacing_before(text, last.key_at)));
    }
    if text[end..].trim_start().starts_with([',', '}']) {
        return (end, format!(", {key} = "));
    }
    // The indentation, and any dotted keys.
    let opening = &text[text[..last.key_at].rfind('\n').map_or(0, |line_break| line_break + 1)..last.key_at];
    let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
    (
        text[end..].find(['\r', '\n']).map_or(text.len(), |len| end + len),
        format!("{line_break}{opening}{key} = "),
    )
}

/// A line break and the indentation if what is `at` starts its line, or else a space.
pub(crate) fn spacing_before(text: &str, at: usize) -> &str {
    let before = text[..at].trim_end_matches([' ', '\t']);
    before.strip_suffix("\r\n").or(before.strip_suffix('\n')).map_or(" ", |line| &text[line.len()..at])
}
