//! Reads the errors of providers, and writes ours in their shape.

use freeboard_util::NOTICE_PREFIX;

use super::registry::{Api, providers};
use super::rejection::{ErrorPhrases, ErrorText, Rejection};

/// The wording of servers that speak several APIs, such as llama.cpp and vLLM. It is vague, so it is tried last.
const SERVER_PHRASES: ErrorPhrases = ErrorPhrases {
    overflow: &["exceeds the available context size", "exceed_context_size"],
    before_limit: &["available context size", "\"n_ctx\":", " > "],
    before_prompt: &["\"n_prompt_tokens\":", "request (", "prompt contains", "request has"],
    too_large: &[],
};

/// The body of an error of ours, in the shape of `api`'s.
pub fn error_body(api: Api, status: u16, message: &str) -> String {
    api.provider().error_body(status, &format!("{NOTICE_PREFIX}{message}"), false).to_string()
}

/// Reads the `body` of an error, or an error within a stream, whose `status` is 200.
///
/// Wording is not documented, so it is matched loosely. Every provider's is tried, because a gateway wraps the
/// error of whichever is behind it.
pub fn parse_rejection(status: u16, body: &[u8]) -> Option<Rejection> {
    let error = ErrorText::new(body);
    if ![200, 400, 413, 422, 500].contains(&status) || error.has_any(&["rate_limit", "per minute"]) {
        return None;
    }
    if all_phrases().any(|phrases| error.has_any(phrases.overflow)) {
        return Some(parse_overflow(&error));
    }
    if let Some(rejection) = providers().find_map(|provider| provider.other_rejection(&error)) {
        return Some(rejection);
    }
    if error.has_any(&["too many images", "too much media"])
        || (error.has_any(&["images", "image(s)"]) && error.has_any(&["at most", "maximum of"]))
    {
        let max_images = error.number_after(&["at most", "maximum of", " > ", "maximum allowed:"]);
        return Some(Rejection::TooManyImages(max_images));
    }
    let is_too_large = status == 413 || all_phrases().any(|phrases| error.has_any(phrases.too_large));
    is_too_large.then_some(Rejection::TooLarge)
}

fn parse_overflow(error: &ErrorText) -> Rejection {
    let reply = error.number_before(&[" in the output", " in the completion", " output tokens"]);
    let total = error
        .number_after(&["you requested about", "you requested"])
        .filter(|_| !error.has_any(&[" output tokens"]));
    let prompt = all_phrases().find_map(|phrases| error.number_after(phrases.before_prompt));
    Rejection::Overflow {
        prompt: prompt.or(total.map(|total| total.saturating_sub(reply.unwrap_or(0)))),
        limit: all_phrases().find_map(|phrases| error.number_after(phrases.before_limit)),
        counts_reply: reply.is_some() || error.has_any(&["max_tokens", "max_completion_tokens"]),
    }
}

fn all_phrases() -> impl Iterator<Item = ErrorPhrases> {
    providers().map(|provider| provider.error_phrases()).chain([SERVER_PHRASES])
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
            let expected = Rejection::Overflow { prompt, limit, counts_reply };
            assert_eq!(parse_rejection(400, message.as_bytes()), Some(expected), "{message}");
        }
    }

    #[test]
    fn other_errors_are_not_taken_for_one() {
        assert_eq!(parse_rejection(400, b"messages.0.role: unexpected value"), None);
        assert_eq!(parse_rejection(429, b"maximum context length is 900"), None);
        assert_eq!(parse_rejection(413, b"Request too large: limit 6000 tokens per minute"), None);
        assert_eq!(parse_rejection(400, b"string_above_max_length: call_id has maximum length 64"), None);
        assert_eq!(parse_rejection(413, b"<html>"), Some(Rejection::TooLarge));
        assert_eq!(
            parse_rejection(400, b"At most 4 image(s) may be provided"),
            Some(Rejection::TooManyImages(Some(4)))
        );
    }
}
