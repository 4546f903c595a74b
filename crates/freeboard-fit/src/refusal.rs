//! Reads the errors of providers that a further cut can cure. Their wording is not documented, so it is matched
//! loosely, and wherever a gateway may have wrapped it.

use freeboard_util::text::decode_lossy;

use crate::window::MAX_WITH_LARGE_IMAGES;

/// Only this much of an error is read.
const MAX_LEN: usize = 16 << 10;

const OVERFLOW: [&str; 10] = [
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "input tokens exceed",
    "exceeds the maximum number of tokens",
    "exceeds the available context size",
    "exceed_context_size",
];
const BEFORE_LIMIT: [&str; 6] = [
    "maximum context length is",
    "configured limit of",
    "tokens allowed",
    "available context size",
    "\"n_ctx\":",
    " > ",
];
const BEFORE_PROMPT: [&str; 8] = [
    "prompt is too long:",
    "exceed context limit:",
    "resulted in",
    "input token count",
    "\"n_prompt_tokens\":",
    "request (",
    "prompt contains",
    "request has",
];
const AFTER_REPLY: [&str; 3] = [" in the output", " in the completion", " output tokens"];

/// Why a provider refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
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
    /// A thinking block's signature, and whether it says that this is because the history has changed.
    Signature(bool),
}

impl Refusal {
    /// `body` is that of an error, or one event of a stream, whose `status` is 200.
    pub fn parse(status: u16, body: &[u8]) -> Option<Self> {
        let text = decode_lossy(&body[..body.len().min(MAX_LEN)]).to_lowercase();
        let text = text.replace("\\\\u003e", ">").replace("\\u003e", ">").replace("\\\"", "\"");
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let first_after = |phrases: &[&str]| phrases.iter().find_map(|phrase| number_after(&text, phrase));
        if ![200, 400, 413, 422, 500].contains(&status) || has(&["rate_limit", "per minute"]) {
            return None;
        }
        if has(&OVERFLOW) {
            let reply = AFTER_REPLY.iter().find_map(|phrase| number_before(&text, phrase));
            let in_all =
                first_after(&["you requested about", "you requested"]).filter(|_| !has(&[" output tokens"]));
            let prompt =
                first_after(&BEFORE_PROMPT).or(in_all.map(|all| all.saturating_sub(reply.unwrap_or(0))));
            let counts_reply =
                reply.is_some_and(|reply| reply > 0) || has(&["max_tokens", "max_completion_tokens"]);
            return Some(Self::Overflow { prompt, limit: first_after(&BEFORE_LIMIT), counts_reply });
        }
        if has(&["signature"]) && has(&["thinking"]) {
            return Some(Self::Signature(has(&["bound to"])));
        }
        if has(&["many-image"]) {
            return Some(Self::TooManyImages(Some(MAX_WITH_LARGE_IMAGES)));
        }
        if has(&["too many images", "too much media"])
            || (has(&["images", "image(s)"]) && has(&["at most", "maximum of"]))
        {
            return Some(Self::TooManyImages(first_after(&[
                "at most",
                "maximum of",
                " > ",
                "maximum allowed:",
            ])));
        }
        let is_too_large = status == 413 || has(&["request_too_large", "payload size exceeds"])
            // The same code is given for an id or a name that is too long.
            || (has(&["string_above_max_length"]) && first_after(&["maximum length"]) > Some(100_000));
        is_too_large.then_some(Self::TooLarge)
    }
}

/// The number straight after `phrase`. "At least" is no number: vLLM stops counting at its limit.
fn number_after(text: &str, phrase: &str) -> Option<usize> {
    text.match_indices(phrase).find_map(|(at, _)| {
        let rest = text[at + phrase.len()..].trim_start_matches([' ', '(']);
        digits(&rest[..rest.find(|it| !is_in_number(it)).unwrap_or(rest.len())])
    })
}

fn number_before(text: &str, phrase: &str) -> Option<usize> {
    let before = &text[..text.find(phrase)?];
    digits(&before[before.trim_end_matches(is_in_number).len()..])
}

fn is_in_number(character: char) -> bool {
    character.is_ascii_digit() || character == ','
}

fn digits(number: &str) -> Option<usize> {
    number.replace(',', "").parse().ok().filter(|&number| number > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_providers_overflow_gives_its_numbers() {
        let length = "maximum context length is 900 tokens. However,";
        let cases = [
            ("prompt is too long: 1200 tokens > 900 maximum".into(), Some(1200), Some(900), false),
            (r#"{"raw":"{\"message\":\"prompt is too long: 1,200 tokens \\u003e 900 maximum\"}"}"#.into(), Some(1200), Some(900), false),
            ("input length and `max_tokens` exceed context limit: 800 + 200 > 900, decrease".into(), Some(800), Some(900), true),
            (format!("This model's {length} your messages resulted in 1200 tokens."), Some(1200), Some(900), false),
            (format!("{length} you requested 1000 tokens (800 in the messages, 200 in the completion)."), Some(800), Some(900), true),
            ("Input tokens exceed the configured limit of 900 tokens. Your messages resulted in 1200 tokens.".into(), Some(1200), Some(900), false),
            ("Your input exceeds the context window of this model.".into(), None, None, false),
            ("The input token count (1200) exceeds the maximum number of tokens allowed (900).".into(), Some(1200), Some(900), false),
            ("The input token count exceeds the maximum number of tokens allowed 900.".into(), None, Some(900), false),
            (format!("{length} you requested 200 output tokens and your prompt contains at least 701 input tokens"), None, Some(900), true),
            (format!("{length} you requested about 1000 tokens (700 of text input, 100 of tool input, 200 in the output)."), Some(800), Some(900), true),
            ("request (1200 tokens) exceeds the available context size (900 tokens), try increasing it".into(), Some(1200), Some(900), false),
        ];
        for (message, prompt, limit, counts_reply) in cases {
            let message: String = message;
            let expected = Refusal::Overflow { prompt, limit, counts_reply };
            assert_eq!(Refusal::parse(400, message.as_bytes()), Some(expected), "{message}");
        }
    }

    #[test]
    fn other_errors_are_not_taken_for_one() {
        assert_eq!(Refusal::parse(400, b"messages.0.role: unexpected value"), None);
        assert_eq!(Refusal::parse(429, b"maximum context length is 900"), None);
        assert_eq!(Refusal::parse(413, b"Request too large: limit 6000 tokens per minute"), None);
        assert_eq!(Refusal::parse(400, b"string_above_max_length: call_id has maximum length 64"), None);
        assert_eq!(Refusal::parse(413, b"<html>"), Some(Refusal::TooLarge));
        assert_eq!(
            Refusal::parse(400, b"At most 4 image(s) may be provided"),
            Some(Refusal::TooManyImages(Some(4)))
        );
    }
}
