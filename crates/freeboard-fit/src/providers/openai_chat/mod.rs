//! OpenAI's Chat Completions, which most other servers speak too.

pub(super) mod messages;

use freeboard_json::{Splice, Value, quote};
use freeboard_tokens::{Family, Model};
use serde_json::json;

use super::anthropic::{Anthropic, lower_thinking_budget};
use super::common::{self};
use super::provider::{
    Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts, error_member_or_event,
};
use super::rejection::ErrorPhrases;
use crate::conversation::Conversation;
use crate::json::{blocks, has_any_key, is_one_of, nested, number, number_field, text_field};

pub(super) struct OpenAiChat;

impl Provider for OpenAiChat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn detect(&self, request: Value, _: &Model) -> Evidence {
        let Some(messages) = request.get(self.list_key()) else { return Evidence::None };
        let mut tools = request.get("tools").into_iter().flat_map(Value::items);
        let is_certain = tools.any(|tool| has_any_key(tool, &["function"]))
            || messages
                .items()
                .next()
                .is_some_and(|first| is_one_of(first, "role", &["system", "developer"]))
            || messages.items().any(|message| has_any_key(message, &["tool_calls", "tool_call_id"]))
            || common::has_block_of_type(messages, &["image_url", "file", "input_audio"]);
        if is_certain { Evidence::Certain } else { Evidence::Likely }
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>> {
        common::endpoint_ending(path, "/chat/completions")
    }

    fn list_key(&self) -> &'static str {
        "messages"
    }

    fn read(&self, conversation: &mut Conversation) {
        messages::read(conversation, conversation.root);
    }

    fn tool_definition(&self, members: &str, schema: &str) -> Option<String> {
        Some(format!(r#"{{"type":"function","function":{{{members},"parameters":{schema}}}}}"#))
    }

    fn text_block(&self, text: &str, marker: Option<&str>) -> String {
        common::text_block(Some("text"), text, marker)
    }

    fn user_message(&self, text: &str, marker: Option<&str>) -> String {
        // Not every server that speaks this API takes parts, so they are used only to carry a marker.
        let content = match marker {
            Some(_) => format!("[{}]", self.text_block(text, marker)),
            None => quote(text),
        };
        format!(r#"{{"role":"user","content":{content}}}"#)
    }

    /// Thinking is a member of its message.
    fn has_pieces_as_members(&self) -> bool {
        true
    }

    fn lower_reply_limit<'a>(&self, conversation: &Conversation<'a>, limit: usize, splice: &mut Splice<'a>) {
        let Some(old) = conversation.reply_limit else { return };
        // Gateways pass Anthropic's `thinking` on to Claude.
        let limit = lower_thinking_budget(conversation.root, limit, splice);
        splice.replace(old, limit.to_string());
        // A request can have the limit under its old name as well.
        if let Some(legacy) = conversation.root.get("max_tokens")
            && legacy.span() != old.span()
            && number(legacy) > Some(limit)
        {
            splice.replace(legacy, limit.to_string());
        }
    }

    fn add_reply_limit<'a>(&self, request: Value<'a>, model: &Model, limit: usize, splice: &mut Splice<'a>) {
        splice.set(request, reply_limit_key(model), limit.to_string());
    }

    fn usage(&self, response: Value) -> Option<TokenCounts> {
        let usage = response.field("usage")?;
        Some(TokenCounts {
            prompt: number_field(usage, "prompt_tokens"),
            reply: number_field(usage, "completion_tokens"),
        })
    }

    fn signs_of_usage(&self) -> &'static [&'static str] {
        &["executed_tools", "url_citation", "srvtoolu_", "search_results"]
    }

    /// The API has no word for it, so each server has its own.
    fn ran_tools(&self, response: Value) -> bool {
        let counts = ["num_sources_used", "num_search_queries", "num_server_side_tools_used"];
        let has_entries =
            |object: Value, key: &str| object.field(key).is_some_and(|list| list.item(0).is_some());
        let is_the_servers = |call: Value| text_field(call, "id").starts_with("srvtoolu_");
        let mut messages = blocks(response.field("choices"))
            .filter_map(|choice| choice.field("message").or(choice.field("delta")));
        counts.iter().any(|key| nested(response, &["usage", key]).and_then(number) > Some(0))
            || has_entries(response, "search_results")
            || messages.any(|message| {
                has_entries(message, "executed_tools")
                    || has_entries(message, "annotations")
                    || blocks(message.field("tool_calls")).any(is_the_servers)
            })
    }

    /// With the status 200, OpenRouter puts an error in the choice, vLLM makes it the body, and MiniMax has a status of its own.
    fn error_in<'a>(&self, event: Value<'a>) -> Option<Value<'a>> {
        error_member_or_event(event, event)
            .or_else(|| common::first_alternative(event, "choices").field("error"))
            .or_else(|| is_one_of(event, "object", &["error"]).then_some(event))
            .or_else(|| {
                event.field("base_resp").filter(|status| number_field(*status, "status_code") > Some(0))
            })
    }

    fn error_phrases(&self) -> ErrorPhrases {
        ErrorPhrases {
            overflow: &["context_length_exceeded", "maximum context length", "input tokens exceed"],
            before_limit: &["maximum context length is", "configured limit of"],
            before_prompt: &["resulted in"],
            ..ErrorPhrases::default()
        }
    }

    fn overflow_message(&self, used: usize, limit: usize) -> String {
        format!(
            "This model's maximum context length is {limit} tokens. However, your messages resulted in {used} tokens."
        )
    }

    fn error_body(&self, status: u16, message: &str, is_overflow: bool) -> serde_json::Value {
        openai_error_body(status, message, is_overflow.then_some(self.list_key()))
    }

    fn thinking_budget(&self, request: Value) -> usize {
        Anthropic.thinking_budget(request)
    }

    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value {
        let mut body = prompt.rendered.to_openai(prompt.model_name);
        body[reply_limit_key(prompt.model)] = prompt.reply_limit.into();
        // Bedrock names the model in the path, and some of its models refuse it in the body.
        if prompt.original.field("model").is_none()
            && let Some(members) = body.as_object_mut()
        {
            members.remove("model");
        }
        body
    }

    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a> {
        let choice = common::first_alternative(response, "choices");
        SummaryReply {
            blocks: blocks(nested(choice, &["message", "content"])).collect(),
            has_tool_call: blocks(nested(choice, &["message", "tool_calls"])).next().is_some(),
            is_complete: common::is_complete(choice, "finish_reason"),
        }
    }
}

/// An error as both of OpenAI's APIs write it. `overflowing` is the parameter that is too long, if one is.
pub(super) fn openai_error_body(status: u16, message: &str, overflowing: Option<&str>) -> serde_json::Value {
    let code = overflowing.map(|_| "context_length_exceeded");
    json!({"error": {"type": common::error_type(status), "param": overflowing, "code": code, "message": message}})
}

/// OpenAI's newer models refuse the old key, and other servers may not know the new one.
fn reply_limit_key(model: &Model) -> &'static str {
    if model.family() == Family::OpenAi { "max_completion_tokens" } else { "max_tokens" }
}
