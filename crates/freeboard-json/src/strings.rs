//! JSON strings: finding their end, unescaping and quoting.

use std::borrow::Cow;

use fearless_simd::{Level, Simd, dispatch};

use crate::blocks::{BLOCK_LEN, Block, plain_prefix, positions};

/// The position of the quote that closes the string whose contents start at `at`, or else of the error.
#[inline(always)]
pub(crate) fn closing_quote(bytes: &[u8], mut at: usize) -> Result<usize, usize> {
    let long = at + BLOCK_LEN;
    while let Some(lane) = bytes[at..].first_chunk().filter(|_| at < long) {
        let plain = plain_prefix(lane);
        at += plain;
        match lane.get(plain) {
            Some(b'"') => return Ok(at),
            Some(_) => break,
            None => {}
        }
    }
    closing_quote_further_on(bytes, at)
}

fn closing_quote_further_on(bytes: &[u8], start: usize) -> Result<usize, usize> {
    dispatch!(Level::new(), simd => closing_quote_in_blocks(simd, bytes, start))
}

#[inline(always)]
fn closing_quote_in_blocks(simd: impl Simd, bytes: &[u8], start: usize) -> Result<usize, usize> {
    let mut first_escaped = 0;
    for at in (start..bytes.len()).step_by(BLOCK_LEN) {
        let block = Block::load(simd, &bytes[at..]);
        let escapes = block.escapes(first_escaped);
        let escaped = escapes << 1 | first_escaped;
        first_escaped = escapes >> 63;
        let quotes = block.equal_to(b'"');
        let closing = quotes & !escaped;
        let inside = closing.wrapping_sub(1) & !closing;
        let unusual = escaped & !(quotes | block.equal_to(b'n')) | block.controls();
        for offset in positions(unusual & inside) {
            match bytes.get(at + offset..).unwrap_or_default() {
                [b'\\' | b'/' | b'b' | b'f' | b'r' | b't', ..] => {}
                [b'u', digits @ ..] if hex_unit(digits).is_some() => {}
                _ => return Err((at + offset).min(bytes.len())),
            }
        }
        if closing != 0 {
            return Ok(at + closing.trailing_zeros() as usize);
        }
    }
    Err(bytes.len())
}

fn hex_unit(digits: &[u8]) -> Option<u32> {
    digits.get(..4)?.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
}

/// The code point that a `\u` escape, or a surrogate pair of them, stands for, and the length of the escape.
pub(crate) fn code_point(escape: &[u8]) -> Option<(u32, usize)> {
    let unit = |at: usize| hex_unit(escape.get(at..)?.strip_prefix(b"\\u")?);
    let first = unit(0)?;
    if let 0xd800..0xdc00 = first
        && let Some(second @ 0xdc00..0xe000) = unit(6)
    {
        return Some((0x10000 + ((first - 0xd800) << 10 | (second - 0xdc00)), 12));
    }
    Some((first, 6))
}

/// Unescapes the contents of a valid string. A lone surrogate becomes the three bytes that WTF-8 gives it.
pub fn unescape(contents: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', contents).is_none() {
        return Cow::Borrowed(contents);
    }
    let mut text = Vec::new();
    unescape_into(contents, &mut text);
    Cow::Owned(text)
}

/// How many characters the contents of a valid string stand for.
pub fn char_count(contents: &[u8]) -> usize {
    dispatch!(Level::new(), simd => char_count_in_blocks(simd, contents))
}

#[inline(always)]
fn char_count_in_blocks(simd: impl Simd, contents: &[u8]) -> usize {
    let mut surplus = 0;
    let mut first_escaped = 0;
    for at in (0..contents.len()).step_by(BLOCK_LEN) {
        let block = Block::load(simd, &contents[at..]);
        let escapes = block.escapes(first_escaped);
        surplus += (escapes | block.continuations()).count_ones() as usize;
        for offset in positions((escapes << 1 | first_escaped) & block.equal_to(b'u')) {
            // Four digits; and the two escapes of a surrogate pair are one character.
            surplus +=
                code_point(&contents[at + offset - 1..]).map_or(0, |(_, len)| 4 + usize::from(len > 6));
        }
        first_escaped = escapes >> 63;
    }
    contents.len().saturating_sub(surplus)
}

/// By the byte after a backslash: the byte that the two stand for.
const SHORT_ESCAPES: [u8; 256] = {
    let mut table = [b'\\'; 256];
    (table[b'"' as usize], table[b'/' as usize]) = (b'"', b'/');
    table[b'b' as usize] = 0x08;
    table[b'f' as usize] = 0x0c;
    (table[b'n' as usize], table[b'r' as usize], table[b't' as usize]) = (b'\n', b'\r', b'\t');
    table
};

/// Appends what [`unescape`] returns.
pub fn unescape_into(contents: &[u8], text: &mut Vec<u8>) {
    text.reserve(contents.len() + BLOCK_LEN);
    dispatch!(Level::new(), simd => unescape_in_blocks(simd, contents, text));
}

#[inline(always)]
fn unescape_in_blocks(simd: impl Simd, mut rest: &[u8], text: &mut Vec<u8>) {
    while !rest.is_empty() {
        let block = Block::load(simd, rest);
        let escapes = block.escapes(0);
        let line_breaks = escapes << 1 & block.equal_to(b'n');
        let unusual = escapes << 1 & !(line_breaks | block.equal_to(b'"') | block.equal_to(b'\\'));
        let read = if unusual == 0 && rest.len() >= BLOCK_LEN {
            block.with(b'\n', line_breaks).append(!escapes, text);
            // An escape that starts at the last byte is left for the next block.
            BLOCK_LEN - (escapes >> 63) as usize
        } else {
            unescape_one_by_one(rest, escapes, text)
        };
        rest = rest.get(read..).unwrap_or_default();
    }
}

/// Appends the first block of `rest`, whose escapes start at `escapes`. Returns how many bytes that has read.
fn unescape_one_by_one(rest: &[u8], escapes: u64, text: &mut Vec<u8>) -> usize {
    // Copies of a fixed size, which may overshoot, cost far less than exact ones.
    let mut staged = [0; BLOCK_LEN * 3];
    let mut padded = [b' '; BLOCK_LEN * 2];
    let window = rest.first_chunk().unwrap_or_else(|| {
        padded[..rest.len()].copy_from_slice(rest);
        &padded
    });
    let mut read = 0;
    let mut written = 0;
    for escape in positions(escapes) {
        if escape < read {
            continue;
        }
        staged[written..written + BLOCK_LEN].copy_from_slice(&window[read..read + BLOCK_LEN]);
        written += escape - read;
        if window[escape + 1] == b'u'
            && let Some((point, len)) = code_point(&window[escape..])
        {
            written += encode_wtf8(point, &mut staged[written..]);
            read = escape + len;
        } else {
            staged[written] = SHORT_ESCAPES[usize::from(window[escape + 1])];
            read = escape + 2;
            written += 1;
        }
    }
    let end = rest.len().min(BLOCK_LEN).max(read);
    text.extend_from_slice(&staged[..written]);
    text.extend_from_slice(&window[read..end]);
    end
}

fn encode_wtf8(point: u32, out: &mut [u8]) -> usize {
    if let Some(character) = char::from_u32(point) {
        return character.encode_utf8(out).len();
    }
    out[..3].copy_from_slice(&[0xed, 0x80 | (point >> 6 & 0x3f) as u8, 0x80 | (point & 0x3f) as u8]);
    3
}

/// Appends `character` as it stands in a string, escaped only if it must be.
pub(crate) fn push_escaped(character: char, out: &mut String) {
    match character {
        '"' => out.push_str("\\\""),
        '\\' => out.push_str("\\\\"),
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        '\u{8}' => out.push_str("\\b"),
        '\u{c}' => out.push_str("\\f"),
        '\0'..' ' => out.push_str(&format!("\\u{:04x}", character as u32)),
        _ => out.push(character),
    }
}

/// `text` as a JSON string, quotes included.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + text.len() / 8 + 2);
    quoted.push('"');
    for character in text.chars() {
        push_escaped(character, &mut quoted);
    }
    quoted.push('"');
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The other tests run only with the instructions that this processor has.
    #[test]
    fn baseline_simd_reads_strings_the_same() {
        let written = r#"a\"é\\n\n"#.repeat(40);
        let unescaped = "a\"é\\n\n".repeat(40);
        for start in (0..BLOCK_LEN).map(|len| "x".repeat(len)) {
            let contents = format!("{start}{written}\\ud83d\\ude00");
            let mut text = Vec::new();
            let (count, end) = dispatch!(Level::baseline(), simd => {
                unescape_in_blocks(simd, contents.as_bytes(), &mut text);
                let end = closing_quote_in_blocks(simd, format!("{contents}\" ").as_bytes(), 0);
                (char_count_in_blocks(simd, contents.as_bytes()), end)
            });
            assert_eq!(text, format!("{start}{unescaped}😀").as_bytes());
            assert_eq!((count, end), (start.len() + unescaped.chars().count() + 1, Ok(contents.len())));
        }
    }
}
