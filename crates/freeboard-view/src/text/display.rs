//! A line as a person would see it, and what it has in common with lines like it.

use std::borrow::Cow;

use freeboard_util::format::pluralize;
use freeboard_util::text::decode_lossy;

use super::head;
use crate::text::base64;

const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;

/// What a terminal is left showing: no colours, and of a line that was drawn many times, the last drawing.
#[inline]
pub(crate) fn plain(line: &[u8]) -> Cow<'_, [u8]> {
    // Most lines have no control character and no caret, which one branchless pass can tell.
    let may_have_codes =
        line.iter().fold(false, |found, &byte| found | (byte < b' ' && byte != b'\t') | (byte == b'^'));
    if !may_have_codes {
        return line.into();
    }
    match with_escapes_restored(line) {
        Some(restored) => redrawn(&restored).into(),
        None => redrawn(line).into(),
    }
}

/// If `line` has colours that are spelt out, as `cat -v` and some CI systems write them: `line` with real ones.
fn with_escapes_restored(line: &[u8]) -> Option<Vec<u8>> {
    let is_code = |&at: &usize| {
        let rest = &line[at + 3..];
        let len = rest.iter().take(40).take_while(|byte| matches!(byte, b'0'..=b'9' | b';' | b'?')).count();
        matches!(rest.get(len), Some(b'm' | b'K'))
            || (len > 0 && rest.get(len).is_some_and(u8::is_ascii_alphabetic))
    };
    let mut restored = Vec::new();
    let mut copied = 0;
    for at in memchr::memchr_iter(b'^', line).filter(|&at| line[at..].starts_with(b"^[[")).filter(is_code) {
        restored.extend_from_slice(&line[copied..at]);
        restored.push(ESCAPE);
        copied = at + 2;
    }
    (copied > 0).then(|| [&restored, &line[copied..]].concat())
}

fn redrawn(mut rest: &[u8]) -> Vec<u8> {
    let mut shown = Vec::new();
    let mut is_at_start = false;
    loop {
        let len = memchr::memchr3(ESCAPE, b'\r', BACKSPACE, rest).unwrap_or(rest.len());
        if len > 0 && std::mem::take(&mut is_at_start) {
            shown.clear();
        }
        shown.extend_from_slice(&rest[..len]);
        rest = match &rest[len..] {
            [] => return shown,
            [b'\r', after @ ..] => {
                is_at_start = true;
                after
            }
            [BACKSPACE, after @ ..] => {
                shown.truncate(head(&shown, shown.len().saturating_sub(1)).len());
                after
            }
            [_, b'[', after @ ..] => {
                let len = after.iter().take_while(|byte| (0x20..0x40).contains(*byte)).count();
                is_at_start |= matches!(&after[..after.len().min(len + 1)], b"G" | b"0G" | b"1G");
                after.get(len + 1..).unwrap_or_default()
            }
            // A title or a link, which ends with a bell or with an escape of its own.
            [_, b']', after @ ..] => match memchr::memchr2(0x07, ESCAPE, after) {
                Some(end) => &after[end + usize::from(after[end] != ESCAPE)..],
                None => &[],
            },
            [_, b'(' | b')', _, after @ ..] | [_, 0x30..0x7f, after @ ..] | [_, after @ ..] => after,
        };
    }
}

/// For a digest: plain, with base64 described, and at most about `max_len` bytes.
pub(crate) fn shown(line: &[u8], max_len: usize) -> String {
    let line = plain(line);
    let (start, rest) = base64::masked(line.trim_ascii_end(), max_len);
    let text = decode_lossy(&start).replace(|c: char| c.is_control() && c != '\t', " ");
    match rest {
        0 => text,
        1..1000 => text + "…",
        _ => format!("{text}… ({} more)", pluralize(rest, "byte")),
    }
}

/// Whether `text` has colours, or a progress bar that has gone back to the start of its line.
pub(crate) fn is_for_terminal(text: &[u8]) -> bool {
    let mut returns = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    memchr::memmem::find(text, b"\x1b[").is_some() || (text.contains(&b'\n') && returns.nth(10).is_some())
}
