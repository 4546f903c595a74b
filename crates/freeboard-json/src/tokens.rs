//! Valid JSON as a flat sequence, and its compact spelling.

use freeboard_util::text::decode_lossy;

use crate::Cursor;
use crate::strings::{code_point, push_escaped};

/// One token of a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A bracket, brace, comma or colon.
    Punctuation(u8),
    /// What is between the quotes of a string or key, still escaped.
    String(&'a [u8]),
    /// A number, `true`, `false` or `null`.
    Literal(&'a [u8]),
}

/// The tokens of valid JSON. They end at the first syntax error.
pub fn tokens(json: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut cursor = Cursor::new(json);
    std::iter::from_fn(move || match cursor.peek() {
        mark @ (b'[' | b']' | b'{' | b'}' | b',' | b':') => {
            cursor.advance_to(cursor.position() + 1);
            Some(Token::Punctuation(mark))
        }
        b'"' => cursor.string().ok().map(Token::String),
        _ => cursor.scalar().ok().map(Token::Literal),
    })
}

/// Valid JSON without white space or needless escapes. Keys keep their order, and numbers their spelling.
/// Bytes that are not UTF-8 become U+FFFD.
pub fn compact(json: &[u8]) -> String {
    compact_within(tokens(json), usize::MAX).unwrap_or_default()
}

/// As [`compact`], but gives up once the result is longer than `max_len` bytes.
pub fn compact_within<'a>(tokens: impl Iterator<Item = Token<'a>>, max_len: usize) -> Option<String> {
    let mut out = String::new();
    for token in tokens {
        match token {
            Token::Punctuation(mark) => out.push(char::from(mark)),
            Token::String(text) | Token::Literal(text) if text.len() / 6 > max_len => return None,
            Token::String(escaped) => push_string(escaped, &mut out),
            Token::Literal(word) => out.push_str(&decode_lossy(word)),
        }
        if out.len() > max_len {
            return None;
        }
    }
    Some(out)
}

fn push_string(mut escaped: &[u8], out: &mut String) {
    out.push('"');
    while let Some(at) = memchr::memchr(b'\\', escaped) {
        out.push_str(&decode_lossy(&escaped[..at]));
        let (point, len) = match escaped[at..] {
            [_, b'/', ..] => (Some('/'), 2),
            _ => code_point(&escaped[at..]).map_or((None, 2), |(point, len)| (char::from_u32(point), len)),
        };
        let end = escaped.len().min(at + len);
        match point {
            Some(character) => push_escaped(character, out),
            None => out.push_str(&decode_lossy(&escaped[at..end])),
        }
        escaped = &escaped[end..];
    }
    out.push_str(&decode_lossy(escaped));
    out.push('"');
}
