//! JSON in a sentence, a code fence or a string.

use freeboard_json::{Cursor, Json, Kind, Value, quote};
use freeboard_util::format::thousands;
use freeboard_util::text::char_start;

use crate::digest::Digest;
use crate::json::path::{self, Step};
use crate::log::Log;
use crate::shapes::common::{JsonProjection, Source};
use crate::text::{display, head, line_breaks};

/// How many brackets in the words before it are tried.
const MAX_TRIES: usize = 200;
pub(super) const WORDS_LEN: usize = 700;
/// JSON in a string is taken for the result only if what wraps it can be shown whole.
const WRAPPER_LEN: usize = 2 * WORDS_LEN;

/// One array or object that is most of `text`.
pub(crate) fn in_text(text: &[u8]) -> Option<JsonProjection<'_>> {
    let latest = text.len() / 3;
    let mut at = 0;
    for _ in 0..MAX_TRIES {
        at += memchr::memchr2(b'{', b'[', text.get(at..latest)?)?;
        match Cursor::new(&text[at..]).value() {
            Ok(json) if json.len() >= text.len() - latest => {
                let first = line_breaks(&text[..at]) + 1;
                let summary = format!("Most of it is JSON, from line {}: jq sees that.\n", thousands(first));
                let before = &text[..at];
                let after = &text[at + json.len()..];
                let notes = around(before, after);
                let source = Source::Text { json_at: at };
                return Some(JsonProjection { json: json.into(), summary, notes, caveat: None, source });
            }
            Ok(small) => at += small.len(),
            // What is within a broken document must not pass for the whole.
            Err(error)
                if error.offset > 40 && matches!(text[at + 1..].trim_ascii_start(), [b'"' | b'{', ..]) =>
            {
                return None;
            }
            Err(error) => at += error.offset.max(1),
        }
    }
    None
}

/// The failures in the text around `json`, which starts at `json_at`, where that is too long to be shown whole.
pub(super) fn failures_around(text: &[u8], json: &[u8], json_at: usize) -> Option<Digest> {
    let before = &text[..json_at];
    let after = &text[json_at + json.len()..];
    if before.len().max(after.len()) <= WORDS_LEN {
        return None;
    }
    let around = [before, &b"\n".repeat(line_breaks(json)), after].concat();
    let sections = vec![Log::read(&around).failures(|_| false)?];
    Some(Digest { sections, has_failures: true, ..Digest::default() })
}

/// The array or object in a string that is all of `root`, or all but a small wrapper.
pub(crate) fn in_string(root: Value<'_>) -> Option<JsonProjection<'static>> {
    let min = root.raw().len().saturating_sub(WRAPPER_LEN).max(root.raw().len() / 2);
    let is_bulk = |entry: &Value| entry.raw().len() >= min;
    let layers = std::iter::successors(Some(root), |outer| {
        outer.entries().map(|(_, entry)| entry).take(50).find(is_bulk)
    });
    let string = layers.take(5).find(|layer| layer.kind() == Kind::String)?;
    if !matches!(head(string.escaped()?, 16).iter().find(|byte| !br" \nrt".contains(byte)), Some(b'{' | b'['))
    {
        return None;
    }
    let json = string.bytes()?.into_owned();
    Json::parse(&json).ok()?;
    let start = string.span().start - root.span().start;
    let notes = around(&root.raw()[..start], &root.raw()[start + string.raw().len()..]);
    Some(JsonProjection {
        json: json.into(),
        summary: "It is JSON within a string: jq sees that JSON.\n".into(),
        notes,
        caveat: None,
        source: Source::JsonString,
    })
}

/// Whether `filter` is written for the wrapper: it parses the string itself, or starts with the wrapper's own key.
pub(crate) fn means_wrapper(filter: &str, wrapper: Value, inner: Value) -> bool {
    let key = path::leading(filter)
        .and_then(|(steps, _)| steps.first().copied())
        .filter(|step| matches!(step, Step::Key(_)));
    key.map_or(filter.trim_start().starts_with("fromjson"), |key| {
        key.take(wrapper).is_some() && (key.take(inner).is_none() || filter.contains("fromjson"))
    })
}

pub(super) fn around(before: &[u8], after: &[u8]) -> String {
    let words = |side: &str, text: &[u8]| {
        let text = text.trim_ascii();
        let shown = |text: &[u8]| {
            let lines =
                Vec::from_iter(text.split(|&byte| byte == b'\n').map(|line| display::shown(line, WORDS_LEN)));
            quote(&lines.join("\n"))
        };
        match text.len() {
            0 => String::new(),
            1..=WORDS_LEN => format!("{side} it: {}\n", shown(text)),
            len => {
                let start = head(text, WORDS_LEN / 2);
                let end = &text[char_start(text, len - WORDS_LEN / 2)..];
                format!("{side} it, {} bytes: {} … {}\n", thousands(len), shown(start), shown(end))
            }
        }
    };
    words("Before", before) + &words("After", after)
}
