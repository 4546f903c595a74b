//! Splits text into the pieces that are encoded apart. Each function gives the end of the piece at `start`,
//! as the encoding's published regular expression would, without a regex engine to build at start-up.

use crate::layout::PAGE_LEN;
use crate::layout::class::{LETTER, LOWER, NEWLINE, NUMBER, SPACE, SYMBOL, UPPER};

static CLASS_INDEX: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/classes.index"));
static CLASS_PAGES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/classes.pages"));

#[inline]
pub(crate) fn o200k(text: &str, start: usize) -> usize {
    let (class, next) = class_at(text, start);
    if class & (UPPER | LOWER) != 0 {
        cased_word(text, start)
    } else if class & (NUMBER | NEWLINE) == 0 && class_at(text, next).0 & (UPPER | LOWER) != 0 {
        cased_word(text, next)
    } else {
        not_a_word(text, start, b"\r\n/")
    }
}

#[inline]
pub(crate) fn cl100k(text: &str, start: usize) -> usize {
    let (class, next) = class_at(text, start);
    let suffix_end = contraction(text, start);
    if suffix_end > start {
        suffix_end
    } else if class & LETTER != 0 || (class & (NUMBER | NEWLINE) == 0 && class_at(text, next).0 & LETTER != 0)
    {
        run(text, next, LETTER)
    } else {
        not_a_word(text, start, b"\r\n")
    }
}

/// A place from `from` on where a piece ends in either encoding, whatever comes before and after.
pub(crate) fn safe_split_point(text: &str, from: usize) -> Option<usize> {
    let is_safe = |&(at, next): &(usize, char)| match text.as_bytes()[at - 1] {
        b'\n' => !next.is_whitespace() && next != '/',
        last => {
            last.is_ascii_alphanumeric() && next.is_ascii() && !next.is_ascii_alphanumeric() && next != '\''
        }
    };
    let from = text.ceil_char_boundary(from.max(1));
    text[from..].char_indices().map(|(at, next)| (from + at, next)).find(is_safe).map(|(at, _)| at)
}

/// The class of the character at `at`, and where the next one starts. The end of the text has no class.
#[inline(always)]
fn class_at(text: &str, at: usize) -> (u8, usize) {
    match text.as_bytes().get(at) {
        Some(&byte) if byte.is_ascii() => (CLASS_PAGES[usize::from(byte)], at + 1),
        _ => wide_class_at(text, at),
    }
}

fn wide_class_at(text: &str, at: usize) -> (u8, usize) {
    text[at..].chars().next().map_or((0, at), |wide| {
        let page = usize::from(CLASS_INDEX[wide as usize / PAGE_LEN]);
        (CLASS_PAGES[page * PAGE_LEN + wide as usize % PAGE_LEN], at + wide.len_utf8())
    })
}

/// The end of the run of characters of `wanted`, and the end of the last one in it that is also of `marked`.
#[inline]
fn marked_run(text: &str, mut at: usize, wanted: u8, marked: u8) -> (usize, Option<usize>) {
    let mut last_marked = None;
    loop {
        let (class, next) = class_at(text, at);
        if class & wanted == 0 {
            return (at, last_marked);
        }
        if class & marked != 0 {
            last_marked = Some(next);
        }
        at = next;
    }
}

#[inline]
fn run(text: &str, at: usize, wanted: u8) -> usize {
    marked_run(text, at, wanted, 0).0
}

/// Capitals, then small letters. Capitals that no small letter follows split from caseless letters before them.
#[inline]
fn cased_word(text: &str, start: usize) -> usize {
    let (capitals_end, last_caseless) = marked_run(text, start, UPPER, LOWER);
    let end = run(text, capitals_end, LOWER);
    contraction(text, if end > capitals_end { end } else { last_caseless.unwrap_or(end) })
}

/// The end of `'s`, `'ll` or their like at `at`; else `at`.
#[inline]
fn contraction(text: &str, at: usize) -> usize {
    let Some(rest) = text.as_bytes()[at..].strip_prefix(b"'") else { return at };
    // The long s folds to `s`.
    ["s", "t", "re", "ve", "m", "ll", "d", "ſ"]
        .iter()
        .find(|suffix| {
            rest.get(..suffix.len()).is_some_and(|text| text.eq_ignore_ascii_case(suffix.as_bytes()))
        })
        .map_or(at, |suffix| at + 1 + suffix.len())
}

/// Up to three digits, a run of symbols with the `trailing` bytes after it, or white space.
#[inline]
fn not_a_word(text: &str, start: usize, trailing: &[u8]) -> usize {
    let (class, next) = class_at(text, start);
    if class & NUMBER != 0 {
        let digit =
            |at| Some(class_at(text, at)).filter(|(class, _)| class & NUMBER != 0).map_or(at, |(_, end)| end);
        return digit(digit(next));
    }
    if class & SYMBOL != 0 || (text.as_bytes()[start] == b' ' && class_at(text, next).0 & SYMBOL != 0) {
        let end = run(text, next, SYMBOL);
        return end + text.as_bytes()[end..].iter().take_while(|byte| trailing.contains(byte)).count();
    }
    match marked_run(text, start, SPACE, NEWLINE) {
        (_, Some(last_line_end)) => last_line_end,
        // The last space goes with what follows.
        (end, None) if end > next && end < text.len() => text.floor_char_boundary(end - 1),
        (end, None) => end,
    }
}
