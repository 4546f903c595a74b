//! Anthropic's Messages, at Anthropic, on Vertex AI and on Bedrock.

pub(super) mod messages;

use std::borrow::Cow;

use freeboard_json::{Splice, Value};
use freeboard_tokens::{Family, Model};
use serde_json::json;

use super::common::{self};
use super::error_text::ErrorText;
use super::provider::{Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts};
use super::rejection::{ErrorPhrases, Rejection};
use super::server_info::ServerInfo;
use crate::conversation::Conversation;
use crate::json::{blocks, has_any_key, nested, number, number_field, text_field};

/// Claude takes no more images than this if one of them has a side of over 2,000 pixels.
pub(crate) const MAX_WITH_LARGE_IMAGES: usize = 20;
/// The smallest budget for thinking that is accepted.
const MIN_THINKING_TOKENS: usize = 1024;
const REPLY_LIMIT_KEY: &str = "max_tokens";
const THINKING_BUDGET_PATH: [&str; 2] = ["thinking", "budget_tokens"];

pub(super) struct Anthropic;

impl Provider for Anthropic {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn detect(&self, request: Value, model: &Model) -> Evidence {
        let Some(messages) = request.get(self.list_key()) else { return Evidence::None };
        let mut tools = request.get("tools").into_iter().flat_map(Value::items);
        let is_certain = model.family() == Family::Claude
            || has_any_key(request, &["system", "anthropic_version"])
            || tools.any(|tool| has_any_key(tool, &["input_schema"]))
            || common::has_block_of_type(messages, &["tool_use", "thinking", "image", "document"]);
        if is_certain { Evidence::Certain } else { Evidence::Likely }
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>> {
        common::endpoint_ending(path, "/messages").or_else(|| {
            let vertex = common::google_endpoint(path, &["rawPredict", "streamRawPredict"])?;
            vertex.model?.starts_with("claude").then_some(vertex)
        })
    }

    fn list_key(&self) -> &'static str {
        "messages"
    }

    fn read(&self, conversation: &mut Conversation) {
        messages::read(conversation, conversation.root);
    }

    fn opaque_keys(&self) -> &'static [&'static str] {
        &["signature", "data", "encrypted_content", "encrypted_index"]
    }

    fn tool_definition(&self, members: &str, schema: &str) -> Option<String> {
        Some(format!(r#"{{{members},"input_schema":{schema}}}"#))
    }

    fn text_block(&self, text: &str, marker: Option<&str>) -> String {
        common::text_block(Some("text"), text, marker)
    }

    fn user_message(&self, text: &str, marker: Option<&str>) -> String {
        format!(r#"{{"role":"user","content":[{}]}}"#, self.text_block(text, marker))
    }

    fn moves_system_messages(&self) -> bool {
        true
    }

    /// Only one is accepted between a user message and the assistant's.
    fn merge_system_messages<'a>(&self, messages: &[Value<'a>]) -> Vec<Cow<'a, [u8]>> {
        messages::merge_system_messages(messages)
    }

    fn lower_reply_limit<'a>(&self, conversation: &Conversation<'a>, limit: usize, splice: &mut Splice<'a>) {
        let limit = lower_thinking_budget(conversation.root, limit, splice);
        if let Some(old) = conversation.reply_limit {
            splice.replace(old, limit.to_string());
        }
    }

    fn add_reply_limit<'a>(&self, request: Value<'a>, _: &Model, limit: usize, splice: &mut Splice<'a>) {
        splice.set(request, REPLY_LIMIT_KEY, limit.to_string());
    }

    fn prompt_limit_key(&self) -> Option<&'static str> {
        Some("max_input_tokens")
    }

    fn header_prefix(&self) -> Option<&'static str> {
        Some("anthropic-")
    }

    fn window_by_headers(&self, header: &dyn Fn(&str) -> String, window: Option<usize>) -> Option<usize> {
        let is_standard = window.is_none_or(|window| window == 200_000);
        (is_standard && header("anthropic-beta").contains("context-1m")).then_some(1_000_000)
    }

    /// Bedrock takes the betas in the body.
    fn server_for(&self, request: Value, server: ServerInfo) -> ServerInfo {
        let betas = |_: &str| blocks(request.field("anthropic_beta")).filter_map(Value::text).collect();
        ServerInfo { window: self.window_by_headers(&betas, server.window).or(server.window), ..server }
    }

    fn usage(&self, response: Value) -> Option<TokenCounts> {
        let usage = response.field("message").unwrap_or(response).field("usage")?;
        let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"];
        let cached = cached.iter().filter_map(|key| number_field(usage, key));
        Some(TokenCounts {
            prompt: number_field(usage, "input_tokens")
                .map(|uncached| cached.fold(uncached, usize::saturating_add)),
            reply: number_field(usage, "output_tokens"),
        })
    }

    fn signs_of_usage(&self) -> &'static [&'static str] {
        &["_tool_use", "_tool_result", "\"caller\""]
    }

    /// Code execution leaves no trace in the usage, so the content is looked at too.
    fn ran_tools(&self, response: Value) -> bool {
        let message = response.field("message").unwrap_or(response);
        let is_used = |uses: Value| uses.members().any(|(_, count)| number(count) > Some(0));
        let is_the_servers = |block: Value| {
            ["_tool_use", "_tool_result"].iter().any(|ending| text_field(block, "type").ends_with(ending))
                || nested(block, &["caller", "type"]).is_some_and(|caller| !caller.is("direct"))
        };
        blocks(nested(message, &["usage", "iterations"])).count() > 1
            || nested(message, &["usage", "server_tool_use"]).is_some_and(is_used)
            || blocks(message.field("content")).chain(response.field("content_block")).any(is_the_servers)
    }

    fn error_phrases(&self) -> ErrorPhrases {
        ErrorPhrases {
            overflow: &["prompt is too long", "input is too long", "exceed context limit"],
            before_prompt: &["prompt is too long:", "exceed context limit:"],
            too_large: &["request_too_large"],
            ..ErrorPhrases::default()
        }
    }

    fn other_rejection(&self, error: &ErrorText) -> Option<Rejection> {
        if error.has_any(&["signature"]) && error.has_any(&["thinking"]) {
            return Some(Rejection::Signature { blames_history: error.has_any(&["bound to"]) });
        }
        error.has_any(&["many-image"]).then_some(Rejection::TooManyImages(Some(MAX_WITH_LARGE_IMAGES)))
    }

    fn overflow_message(&self, used: usize, limit: usize) -> String {
        format!("prompt is too long: {used} tokens > {limit} maximum.")
    }

    fn error_body(&self, status: u16, message: &str, _: bool) -> serde_json::Value {
        json!({"type": "error", "error": {"type": common::error_type(status), "message": message}})
    }

    fn thinking_budget(&self, request: Value) -> usize {
        nested(request, &THINKING_BUDGET_PATH).and_then(number).unwrap_or(0)
    }

    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value {
        let mut body = prompt.rendered.to_anthropic(prompt.model_name);
        body[REPLY_LIMIT_KEY] = prompt.reply_limit.into();
        // Vertex AI and Bedrock take Claude's name in the path, and this in its place.
        if let Some(version) = prompt.original.field("anthropic_version").and_then(Value::text)
            && let Some(members) = body.as_object_mut()
        {
            members.remove("model");
            members.insert("anthropic_version".into(), version.into());
        }
        body
    }

    fn summary_path(&self, path: &str, model_name: &str) -> Option<String> {
        let base = self.endpoint(path).filter(|endpoint| endpoint.model.is_some())?.base;
        Some(format!("{base}/models/{model_name}:rawPredict"))
    }

    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a> {
        let content = || blocks(response.field("content"));
        SummaryReply {
            blocks: content().collect(),
            has_tool_call: content().any(|block| text_field(block, "type") == "tool_use"),
            is_complete: common::is_complete(response, "stop_reason"),
        }
    }

    fn compaction_text<'a>(&self, block: Value<'a>) -> Option<Cow<'a, str>> {
        (text_field(block, "type") == "compaction").then(|| text_field(block, "content"))
    }
}

/// Keeps the budget for thinking below the reply's `limit`, as it must be. Returns the limit that this allows.
pub(super) fn lower_thinking_budget<'a>(request: Value<'a>, limit: usize, splice: &mut Splice<'a>) -> usize {
    let budget = nested(request, &THINKING_BUDGET_PATH);
    let Some(budget) = budget.filter(|budget| number(*budget) >= Some(limit)) else { return limit };
    let limit = limit.max(MIN_THINKING_TOKENS + 1);
    splice.replace(budget, (limit / 2).max(MIN_THINKING_TOKENS).to_string());
    limit
}
