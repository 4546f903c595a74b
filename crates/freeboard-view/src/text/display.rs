//! A line as a person would see it, and what it has in common with lines like it.

use std::borrow::Cow;

use freeboard_util::format::pluralize;
use freeboard_util::text::decode_lossy;

use super::head;
use crate::text::base64;

const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;
/// Lines that agree this far are alike.
pub(crate) const SIGNATURE_LEN: usize = 1000;

/// What a terminal is left showing: no colours, and of a line that was drawn many times, the last drawing.
#[inline]
pub(crate) fn plain(line: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr3(ESCAPE, b'\r', BACKSPACE, line).is_none() { line.into() } else { redrawn(line).into() }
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

/// By byte: 1 for a letter, 3 for a digit, 0 for the rest.
const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte] = (byte as u8).is_ascii_alphanumeric() as u8 + 2 * (byte as u8).is_ascii_digit() as u8;
        byte += 1;
    }
    classes
};

/// The same for lines that differ only in words with digits: times, counts and ids.
#[inline]
pub(crate) fn signature(line: &[u8]) -> u64 {
    let line = &line[..line.len().min(SIGNATURE_LEN)];
    let mut hash = 0u64;
    let mut at = 0;
    while at < line.len() {
        let start = at;
        let mut word = 0u64;
        let mut classes = 0;
        while let Some(&byte) = line.get(at).filter(|&&byte| CLASSES[usize::from(byte)] != 0) {
            word = word.rotate_left(7) ^ u64::from(byte);
            classes |= CLASSES[usize::from(byte)];
            at += 1;
        }
        if classes == 3 {
            word = number_mark(&line[..start], &line[start..at], &line[at..]);
        }
        // Padding varies with the width of a number.
        let mark = line.get(at).copied().filter(|&mark| mark != b' ').unwrap_or(0);
        if classes != 0 || mark != 0 {
            hash = (hash.rotate_left(23) ^ word ^ u64::from(mark) << 56).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        at += 1;
    }
    hash
}

/// What still tells one word with digits from another: no failures from some, and a status from another class.
#[inline]
fn number_mark(before: &[u8], word: &[u8], after: &[u8]) -> u64 {
    match word {
        b"0" if after.starts_with(b" fail") || after.starts_with(b" error") => 1,
        b"0" if before.ends_with(b"ures: ") || before.ends_with(b"rors: ") => 1,
        [class, _, _] if [&b"\" "[..], b"status=", b"status: "].iter().any(|it| before.ends_with(it)) => {
            u64::from(*class)
        }
        // The code of an error, such as `ORA-00600:` or `[E0308]`.
        [first, _, _, _, _, ..]
            if word.len() < 8
                && matches!(after.first(), Some(b':' | b']'))
                && (first.is_ascii_uppercase() || matches!(before, [.., b'A'..=b'Z', b'-'])) =>
        {
            word.iter().fold(0, |code, &byte| code << 8 | u64::from(byte))
        }
        [level, _, _, _, _] if before.is_empty() && level.is_ascii_uppercase() => u64::from(*level),
        _ => 2,
    }
}
