//! Binary data, and text with base64 in it. A view says what they are and how large, and never shows the characters.

use crate::digest::Digest;
use crate::text::base64::{is_wrapped_line, masked};
use crate::text::ends;
use crate::text::{file_type, head, numbered};
use crate::{Lines, Query};

pub(super) fn digest(bytes: &[u8]) -> Digest {
    let first_line = Query { lines: Some(Lines { first: 1, last: Some(1) }), ..Query::default() };
    Digest {
        summary: format!("It is {}, which is not shown.\n", file_type::describe(bytes)),
        calls: vec![("Its first bytes, as if they were text".into(), first_line)],
        ..Digest::default()
    }
}

/// For text whose excerpt would have base64 in it.
pub(super) fn digest_with_base64(text: &[u8]) -> Option<Digest> {
    const EXCERPT_LEN: usize = 4500;
    let has_base64 = |part: &[u8]| {
        masked(part, part.len()).0 != part
            || numbered(part).filter(|line| is_wrapped_line(line.bytes)).count() >= 3
    };
    let ends = [head(text, EXCERPT_LEN), &text[text.len().saturating_sub(EXCERPT_LEN)..]];
    ends.into_iter().any(has_base64).then(|| Digest {
        summary: "It has base64, which is described and not shown.\n".into(),
        sections: ends::both(text, 700).into(),
        ..Digest::default()
    })
}
