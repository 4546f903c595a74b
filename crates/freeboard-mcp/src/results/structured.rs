//! `structuredContent`, which some clients show in the place of the text.

use std::collections::HashSet;

use freeboard_engine::{Field, ResultPart};
use freeboard_json::{Json, Kind, Splice, Token, Value, compact_within, quote, tokens, unescape};
use freeboard_view::{Data, View};

use super::blocks::{Block, Content};
use crate::schema::NOTICE_KEY;

/// Clients' parsers refuse a message that is nested much deeper.
const MAX_EMBEDDED_DEPTH: isize = 64;

/// What a client shows of it: compact JSON, unless that is over `max_len` bytes.
/// The base64 of one of the result's images or sounds is not text.
pub(super) fn field<'a>(
    structured: Value,
    notice: &str,
    blocks: impl Iterator<Item = Block<'a>>,
    max_len: usize,
) -> Option<Field<'static>> {
    let media: HashSet<_> = blocks
        .filter_map(
            |block| if let Content::Media(data) = block.content { Some(unescape(data)) } else { None },
        )
        .collect();
    let is_media = |escaped: &[u8]| {
        let text = unescape(escaped);
        let after_prefix = text
            .starts_with(b"data:")
            .then(|| memchr::memchr(b',', &text))
            .flatten()
            .map_or(0, |comma| comma + 1);
        media.contains(&text[after_prefix..])
    };
    let shown = tokens(structured.raw()).map(|token| match token {
        Token::String(escaped) if !media.is_empty() && is_media(escaped) => Token::String(b""),
        other => other,
    });
    let member =
        if notice.is_empty() { String::new() } else { format!(r#","{NOTICE_KEY}":{} "#, quote(notice)) };
    Some(vec![compact_within(shown, max_len)?.into(), member.into()])
}

/// Adds a notice beside what it has, which the widened schema allows.
pub(super) fn announce<'a>(structured: Value<'a>, notice: &str, splice: &mut Splice<'a>) {
    if structured.kind() == Kind::Object {
        splice.set(structured, NOTICE_KEY, quote(notice));
    }
}

/// Whether it says no more than the blocks do: it is the same JSON, or wraps that JSON, that text or those blocks.
pub(super) fn repeats(structured: Value, result: Value, parts: &[ResultPart]) -> bool {
    let text = parts.first().map(|part| &*part.bytes);
    let layers = std::iter::successors(Some(structured), |wrapper| {
        let mut members = wrapper.members();
        members.next().filter(|_| members.next().is_none()).map(|(_, inner)| inner)
    });
    layers.take(3).any(|layer| match (layer.bytes(), text) {
        (_, None) => false,
        (Some(string), Some(text)) => *string == *text,
        (None, Some(text)) => {
            (same_tokens(layer.raw(), text) && Json::parse(text).is_ok())
                || result.get("content").is_some_and(|blocks| same_tokens(layer.raw(), blocks.raw()))
        }
    })
}

fn same_tokens(left: &[u8], right: &[u8]) -> bool {
    let mut right = tokens(right);
    let all_match = tokens(left).all(|token| match (token, right.next()) {
        (Token::String(left), Some(Token::String(right))) => {
            left == right || unescape(left) == unescape(right)
        }
        (left, right) => Some(left) == right,
    });
    all_match && right.next().is_none()
}

/// The whole view, data included.
pub(super) fn of_view(view: &View) -> String {
    let data = match &view.data {
        Some(Data::Json(json)) if depth(json) <= MAX_EMBEDDED_DEPTH => format!(r#","data":{json}"#),
        Some(data) => format!(r#","data":{}"#, quote(data.as_str())),
        None => String::new(),
    };
    format!(r#"{{"{NOTICE_KEY}":{}{data}}}"#, quote(view.notice.as_deref().unwrap_or_default()))
}

fn depth(json: &str) -> isize {
    let mut depth = 0;
    let mut max_depth = 0;
    for token in tokens(json.as_bytes()) {
        match token {
            Token::Punctuation(b'[' | b'{') => depth += 1,
            Token::Punctuation(b']' | b'}') => depth -= 1,
            _ => {}
        }
        max_depth = max_depth.max(depth);
    }
    max_depth
}
