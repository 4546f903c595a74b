//! Our own errors, worded as each provider words its own, so that clients act on them as they would on those.

use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::thousands;
use serde_json::json;

use crate::cost::Cost;
use crate::sizes::Scales;
use crate::window::Window;
use crate::{Api, Sizes};

/// Why a request cannot fit.
#[derive(Clone, Debug)]
pub struct Overflow {
    /// The numbers, and the way out.
    pub message: String,
    /// The status and the body with which to refuse it, if no error in our count can explain the excess.
    pub refusal: Option<(u16, String)>,
}

/// Step 4.
pub(crate) fn overflow(scales: &Scales, window: &Window, sizes: &Sizes, cost: Cost, factor: f64) -> Overflow {
    let (api, tokens) = (scales.conversation.api, (cost.tokens as f64 * factor).ceil() as usize);
    let over = |amount: usize, limit: Option<usize>| limit.filter(|&limit| amount > limit);
    let rest =
        "Nothing more can go: the system prompt, the tools, the task and the latest messages always stay";
    if let Some(budget) = over(tokens, window.budget) {
        let of_window = window.tokens.map(|tokens| {
            format!(" (a window of {}, less {} for the reply)", thousands(tokens), thousands(window.reserve))
        });
        let message = format!(
            "The request takes {} tokens and has room for {}{}. {rest}. Its parts: {sizes}. Offer fewer tools, \
             send less at once, or use a larger window.",
            thousands(tokens),
            thousands(budget),
            of_window.unwrap_or_default()
        );
        // Providers write tools in fewer tokens than their JSON has, and the rest is not known exactly.
        let least =
            (sizes.system + sizes.messages + sizes.results + sizes.tools / 2) as f64 * factor.min(1.0);
        let is_certain = scales.meter.is_exact
            && window.tokens.is_some_and(|tokens| least as usize > tokens.saturating_sub(window.reserve));
        let words = format!("{} {NOTICE_PREFIX}{message}", overflow_words(api, tokens, budget));
        return Overflow { refusal: is_certain.then(|| (400, body(api, 400, true, &words))), message };
    }
    let (amount, limit, unit) = match over(cost.images, window.images) {
        Some(limit) => (cost.images, limit, "images"),
        None => (cost.bytes, window.bytes.unwrap_or(0), "bytes"),
    };
    let message = format!(
        "The request has {} {unit} and the limit is {}. {rest}. Send less at once.",
        thousands(amount),
        thousands(limit)
    );
    Overflow { message, refusal: None }
}

/// How the provider opens an error about a prompt that is too long. Clients look for these words.
fn overflow_words(api: Api, used: usize, limit: usize) -> String {
    match api {
        Api::Anthropic => format!("prompt is too long: {used} tokens > {limit} maximum."),
        Api::Gemini => {
            format!("The input token count ({used}) exceeds the maximum number of tokens allowed ({limit}).")
        }
        Api::Chat | Api::Responses => format!(
            "This model's maximum context length is {limit} tokens. However, your messages resulted in {used} tokens."
        ),
    }
}

/// The body of any error of ours but an [`Overflow`].
pub fn error_body(api: Api, status: u16, message: &str) -> String {
    body(api, status, false, &format!("{NOTICE_PREFIX}{message}"))
}

fn body(api: Api, status: u16, is_overflow: bool, message: &str) -> String {
    let kind = match status {
        403 => "permission_error",
        413 => "request_too_large",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body = match api {
        Api::Anthropic => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Api::Gemini => {
            let word = if status < 500 { "INVALID_ARGUMENT" } else { "UNAVAILABLE" };
            json!({"error": {"code": status, "status": word, "message": message}})
        }
        Api::Chat | Api::Responses => {
            let param = is_overflow.then_some(if api == Api::Chat { "messages" } else { "input" });
            let code = is_overflow.then_some("context_length_exceeded");
            json!({"error": {"type": kind, "param": param, "code": code, "message": message}})
        }
    };
    body.to_string()
}
