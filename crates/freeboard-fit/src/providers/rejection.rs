//! The errors of providers that a further cut can cure, and how their text is searched.

use freeboard_util::text::decode_lossy;

/// Only this much of an error is read.
const MAX_ERROR_LEN: usize = 16 << 10;

/// Why a provider rejected a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// Too many tokens.
    Overflow {
        /// The tokens of the prompt, if it says.
        prompt: Option<usize>,
        /// The most that it takes, if it says.
        limit: Option<usize>,
        /// Whether it counted the reply's limit too.
        counts_reply: bool,
    },
    /// Too many bytes.
    TooLarge,
    /// Too many images, with the most that it takes if it says.
    TooManyImages(Option<usize>),
    /// A thinking block's signature is invalid.
    Signature {
        /// Whether it says that this is because the history has changed.
        blames_history: bool,
    },
}

/// How a provider words its errors about size, in lower case.
#[derive(Clone, Copy, Default)]
pub(crate) struct ErrorPhrases {
    /// Any of these says that the prompt has too many tokens.
    pub(super) overflow: &'static [&'static str],
    /// What comes straight before the limit in such an error.
    pub(super) before_limit: &'static [&'static str],
    /// What comes straight before the size of the prompt.
    pub(super) before_prompt: &'static [&'static str],
    /// Any of these says that the request has too many bytes.
    pub(super) too_large: &'static [&'static str],
}

/// The text of an error in lower case, without the escapes that a gateway adds when it wraps one.
pub(crate) struct ErrorText(String);

impl ErrorText {
    pub(super) fn new(body: &[u8]) -> Self {
        let text = decode_lossy(&body[..body.len().min(MAX_ERROR_LEN)]).to_lowercase();
        Self(text.replace("\\\\u003e", ">").replace("\\u003e", ">").replace("\\\"", "\""))
    }

    pub(super) fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }

    /// The number straight after the first of `phrases` that has one. "At least" is no number: vLLM stops counting
    /// at its limit.
    pub(super) fn number_after(&self, phrases: &[&str]) -> Option<usize> {
        phrases.iter().flat_map(|phrase| self.0.match_indices(phrase)).find_map(|(start, phrase)| {
            let rest = self.0[start + phrase.len()..].trim_start_matches([' ', '(']);
            let end = rest.find(|character| !is_in_number(character)).unwrap_or(rest.len());
            parse_positive(&rest[..end])
        })
    }

    /// The number straight before the first of `phrases` that has one.
    pub(super) fn number_before(&self, phrases: &[&str]) -> Option<usize> {
        phrases.iter().find_map(|phrase| {
            let before = &self.0[..self.0.find(phrase)?];
            parse_positive(&before[before.trim_end_matches(is_in_number).len()..])
        })
    }
}

fn is_in_number(character: char) -> bool {
    character.is_ascii_digit() || character == ','
}

fn parse_positive(digits: &str) -> Option<usize> {
    digits.replace(',', "").parse().ok().filter(|&number| number > 0)
}
