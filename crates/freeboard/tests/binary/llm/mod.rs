//! Fitting requests to the context window: `freeboard fit` and `freeboard llm`.

mod agents;
mod apis;
mod fit;
mod learning;
mod library;
mod overflow;
mod proxy;
mod recall;
mod summaries;

use serde_json::{Value, json};

use crate::support::http::{HttpMessage, MockProvider, respond};
use crate::support::tokens;

/// The prompt tokens of a request, as the mock provider counts them.
fn prompt_tokens(request: &HttpMessage) -> usize {
    let body = request.json();
    let items = body.get("messages").unwrap_or(&body["input"]).as_array().unwrap();
    items
        .iter()
        .map(|item| 4 + tokens(item.get("output").unwrap_or(&item["content"]).as_str().unwrap_or_default()))
        .sum()
}

/// OpenAI's error body for a prompt that exceeds the context window.
fn overflow_error(used: usize, limit: usize) -> String {
    json!({"error": {"message": format!("This model's maximum context length is {limit} tokens. However, your messages resulted in {used} tokens.")}}).to_string()
}

/// A provider with a window of `limit` tokens, which counts `ratio` times as many as freeboard does.
fn provider_with_window(limit: usize, ratio: usize) -> MockProvider {
    MockProvider::start(&[], move |request, stream| match prompt_tokens(request) * ratio {
        used if used > limit => respond(stream, 400, "", overflow_error(used, limit)),
        used => respond(stream, 200, "", json!({"usage": {"prompt_tokens": used}}).to_string()),
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The tokens in the text of a Chat Completions request.
fn text_tokens(body: &Value) -> usize {
    items(&body["messages"]).iter().filter_map(|message| message["content"].as_str()).map(tokens).sum()
}
