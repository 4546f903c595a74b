//! Finds the paths and identifiers in a text.

use std::ops::RangeInclusive;

const LENS: RangeInclusive<usize> = 5..=120;
/// A longer run of letters and digits is a hash or encoded data.
const MAX_WORD_LEN: usize = 44;

/// Words with an underscore, a dot, a slash or an inner capital, which prose does not have.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() | matches!(byte, b'_' | b'.' | b'/' | b'-');
    // Most words are short or in lower case, and are turned down before they are decoded.
    let may_be_name = |word: &&[u8]| word.len() >= *LENS.start() && !word.iter().all(u8::is_ascii_lowercase);
    let words = text.as_bytes().split(move |byte| !is_in_name(byte)).filter(may_be_name);
    let words = words.filter_map(|word| str::from_utf8(word).ok());
    words.map(|word| word.trim_end_matches(['.', '/', '-']).trim_start_matches('-')).filter(|word| {
        let bytes = word.as_bytes();
        LENS.contains(&word.len())
            && bytes.iter().filter(|byte| byte.is_ascii_alphabetic()).count() >= 3
            && (word.trim_start_matches('.').contains(['_', '.', '/'])
                || bytes.windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
            && word.split(['_', '.', '/', '-']).all(|part| part.len() <= MAX_WORD_LEN)
    })
}
