//! Finds the paths and identifiers in a text.

use std::ops::RangeInclusive;

const LENS: RangeInclusive<usize> = 5..=120;
/// A longer run of letters and digits is a hash or encoded data.
const MAX_WORD_LEN: usize = 44;

/// Words with an underscore, a dot, a slash or an inner capital, which prose does not have.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || "_./-".contains(character);
    let words = text.split(move |character| !is_in_name(character));
    words.map(|word| word.trim_end_matches(['.', '/', '-']).trim_start_matches('-')).filter(|word| {
        let bytes = word.as_bytes();
        LENS.contains(&word.len())
            && bytes.iter().filter(|byte| byte.is_ascii_alphabetic()).count() >= 3
            && (word.trim_start_matches('.').contains(['_', '.', '/'])
                || bytes.windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
            && word.split(['_', '.', '/', '-']).all(|part| part.len() <= MAX_WORD_LEN)
    })
}
