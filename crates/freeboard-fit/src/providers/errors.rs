//! Reads the errors of providers, and writes ours in their shape.

use freeboard_util::NOTICE_PREFIX;

use super::error_text::ErrorText;
use super::meaning;
use super::registry::{Api, providers};
use super::rejection::{ErrorPhrases, Rejection};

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

/// Whether a response with this status can be one that a cut cures. Gateways give an overflow almost any, but these
/// three say that the key, the money or the time is lacking.
pub fn may_be_rejection(status: u16) -> bool {
    status == 200 || (status >= 400 && ![401, 402, 429].contains(&status))
}

/// Reads the `body` of an error, or an error within a stream, whose `status` is 200.
pub fn parse_rejection(status: u16, body: &[u8]) -> Option<Rejection> {
    rejection_of(&[], status, body)
}

/// The same, leaving aside what the error quotes from `request`.
///
/// Every provider's wording is tried, because a gateway wraps the error of whichever is behind it.
pub(super) fn rejection_of(request: &[u8], status: u16, body: &[u8]) -> Option<Rejection> {
    if !may_be_rejection(status) {
        return None;
    }
    // Most errors are of another kind, and for those the request need not be searched.
    let whole = ErrorText::new(body, &[]);
    if classify(status, &whole).is_none() && !meaning::is_overflow(&whole) {
        return None;
    }
    classify(status, &ErrorText::new(body, request))
}

fn classify(status: u16, error: &ErrorText) -> Option<Rejection> {
    if meaning::is_rate_or_quota(error) {
        return None;
    }
    if all_phrases().any(|phrases| error.has_any(phrases.overflow)) {
        return Some(parse_overflow(error));
    }
    if let Some(rejection) = providers().find_map(|provider| provider.other_rejection(error)) {
        return Some(rejection);
    }
    if error.has_any(&["too many images", "too much media"])
        || (error.has_any(&["images", "image(s)"]) && error.has_any(&["at most", "maximum of"]))
    {
        let max_images = error.number_after(&["at most", "maximum of", " > ", "maximum allowed:"]);
        return Some(Rejection::TooManyImages(max_images));
    }
    if meaning::is_overflow(error) {
        return Some(parse_overflow(error));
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
    let figures = meaning::figures(error);
    let limit = all_phrases().find_map(|phrases| error.number_after(phrases.before_limit)).or(figures.limit);
    let counts_reply = reply.is_some() || figures.names_reply;
    let is_over = |prompt: &usize| counts_reply || limit.is_none_or(|limit| *prompt >= limit);
    let prompt = prompt.or(total.map(|total| total.saturating_sub(reply.unwrap_or(0))));
    Rejection::Overflow { prompt: prompt.or(figures.prompt.filter(is_over)), limit, counts_reply }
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

    fn error(message: &str) -> Vec<u8> {
        serde_json::json!({"error": {"message": message, "code": 400}, "request_id": "req 123456"})
            .to_string()
            .into()
    }

    #[test]
    fn an_overflow_is_told_by_its_meaning() {
        let cases = [
            (
                "The maximum prompt length is 8192 but the request contains 9500 tokens.",
                Some(9500),
                Some(8192),
            ),
            ("max_tokens must be at least 1, got -4000.", None, None),
            ("Your request exceeded model token limit: 8192 (requested: 9500)", Some(9500), Some(8192)),
            ("<400> InvalidParameter: Range of input length should be [1, 8192]", None, Some(8192)),
            (
                "The input (9500 tokens) is longer than the model's context length (8192 tokens).",
                Some(9500),
                Some(8192),
            ),
            ("prompt token count of 9500 exceeds the limit of 8192", Some(9500), Some(8192)),
            (
                "Input length 9500 exceeds the maximum allowed input length of 8192 tokens.",
                Some(9500),
                Some(8192),
            ),
            (
                "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9500 `inputs` tokens and 200 `max_new_tokens`",
                Some(9500),
                Some(8192),
            ),
            (
                "Prompt contains 9500 tokens, too large for model with 8192 maximum context length",
                Some(9500),
                Some(8192),
            ),
            (
                "Please reduce the length of the messages. Current length is 9500 while limit is 8192",
                Some(9500),
                Some(8192),
            ),
            (
                "Too many input tokens. Max input tokens: 8192, request input token count: 9500",
                Some(9500),
                Some(8192),
            ),
            ("Context length exceeded: 9,500 > 8,192", Some(9500), Some(8192)),
            ("This conversation does not fit in the 32k context window", None, Some(32_000)),
            (
                "Request too large for this model. The token limit is 8192 but you sent 9500",
                Some(9500),
                Some(8192),
            ),
            ("prompt too long; exceeded max context length by 1308 tokens", None, None),
            (
                "The number of tokens to keep from the initial prompt is greater than the context length.",
                None,
                None,
            ),
            ("invalid params, context window exceeds limit (2013)", None, None),
            ("Input is too long for requested model.", None, None),
            ("litellm.ContextWindowExceededError", None, None),
            ("Prompt exceeds max length", None, None),
            ("too many tokens", None, None),
            ("tokens in request more than max tokens allowed", None, None),
            (
                "Prompt has 9,500 tokens, but the configured context size is 8,192 tokens",
                Some(9500),
                Some(8192),
            ),
            ("Request body too large for this model. Max size: 8000 tokens.", None, Some(8000)),
            ("You sent 9500 tokens. The limit is 8192.", Some(9500), Some(8192)),
            (
                "Input is 9500 tokens, over the 8192 token limit; remove files or images",
                Some(9500),
                Some(8192),
            ),
            ("Input too long (request id: 20260101)", None, None),
            ("Context window exceeded. Please try again later.", None, None),
        ];
        for (message, expected_prompt, expected_limit) in cases {
            for status in [400, 403, 404, 413, 424, 502, 503] {
                let Some(Rejection::Overflow { prompt, limit, .. }) =
                    parse_rejection(status, &error(message))
                else {
                    panic!("{status} {message}")
                };
                assert_eq!((prompt, limit), (expected_prompt, expected_limit), "{message}");
            }
        }
    }

    #[test]
    fn rates_quotas_and_other_limits_are_no_overflow() {
        let messages = [
            "Too many tokens, please wait before trying again.",
            "Model is overloaded: too many tokens in flight, please retry.",
            "Your request would exceed your remaining tokens: 16000 left.",
            "The prompt was blocked: it exceeds the safety threshold.",
            "Request too large on tokens per min (TPM): Limit 30000, Requested 50000. The input tokens must be reduced.",
            "Input token count exceeds your daily quota of 100000 tokens",
            "Prompt tokens limit exceeded: 9500 > 8192. Add more credits.",
            "max_tokens is too large: 100000. This model supports at most 16384 completion tokens.",
            "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens",
            "max_tokens: Input should be less than or equal to 8192",
            "Invalid 'messages[1].name': string too long. Expected a string with maximum length 64.",
            "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum",
            "Post upstream: context deadline exceeded",
            "The request took too long",
            "The access token is too long",
            "You have exceeded the token limit of your plan.",
            "Input tokens exceed 30000 in the last 60 seconds",
            "The cached content has 900 input tokens, less than the minimum of 1024",
            "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
            "temperature: Input should be less than or equal to 2",
        ];
        for message in messages {
            assert_eq!(parse_rejection(400, &error(message)), None, "{message}");
        }
    }

    #[test]
    fn what_an_error_quotes_from_the_request_is_not_the_providers_word() {
        let logs = [
            "WARN\nThis model's maximum context length is 4097 tokens. Shorten it.",
            "prompt is too long: 5000 tokens > 4097 maximum",
            "context_length_exceeded",
            "too many images in the album",
        ];
        for log in logs {
            let request = serde_json::json!({"messages": [{"role": "tool", "content": log}]}).to_string();
            let bodies = [
                error(&format!(
                    "1 validation error: {{'msg': 'Field required', 'input': {{'content': {log:?}}}}}"
                )),
                error(&format!("'{log}' is not one of ['user', 'assistant']")),
                error(&format!("Blocked by the content filter: {log}")),
                error(&format!("Cannot read {request}")),
                serde_json::json!({"detail": [{"msg": "Field required", "value": log}]}).to_string().into(),
            ];
            for body in bodies {
                let text = String::from_utf8_lossy(&body);
                assert_eq!(rejection_of(request.as_bytes(), 400, &body), None, "{text}");
            }
        }
    }

    #[test]
    fn an_overflow_is_one_although_the_history_tells_of_another() {
        let request =
            br#"{"content":"Prompt too long. prompt is too long: 5000 tokens > 4097 maximum. Rate limit."}"#;
        let messages = [
            "Prompt too long",
            "gateway.BadRequestError: ProviderException - Prompt too long",
            "prompt is too long: 5000 tokens > 4097 maximum",
            "The model said this: prompt is too long: 6000 tokens > 4097 maximum",
        ];
        for message in messages {
            let rejection = rejection_of(request, 400, &error(message));
            assert!(matches!(rejection, Some(Rejection::Overflow { .. })), "{message}");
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
