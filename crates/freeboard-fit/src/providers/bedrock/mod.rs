//! Amazon Bedrock: its Converse API, and the route of InvokeModel, which takes each model's own API.

mod messages;

use std::borrow::Cow;

use freeboard_json::{Kind, Splice, Value, array, quote};
use freeboard_tokens::Model;
use serde_json::json;

use super::anthropic::{self, Anthropic};
use super::common;
use super::provider::{Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts};
use super::registry::Api;
use super::server_info::ServerInfo;
use crate::conversation::Conversation;
use crate::json::{blocks, has_any_key, is_one_of, nested, number_field};

const CONFIG_KEY: &str = "inferenceConfig";
const REPLY_LIMIT_KEY: &str = "maxTokens";
/// What is under this key goes to the model in its own API's form.
const OWN_FIELDS_KEY: &str = "additionalModelRequestFields";
const CONVERSE_METHODS: [&str; 2] = ["converse", "converse-stream"];
const INVOKE_METHODS: [&str; 2] = ["invoke", "invoke-with-response-stream"];

pub(super) struct Converse;

impl Provider for Converse {
    fn name(&self) -> &'static str {
        "converse"
    }

    fn detect(&self, request: Value, _: &Model) -> Evidence {
        let Some(messages) = request.get(self.list_key()) else { return Evidence::None };
        let content = messages.items().filter_map(|message| message.get("content")).flat_map(Value::items);
        let mut content = content.peekable();
        let is_untyped = |block: Value| block.kind() == Kind::Object && block.get("type").is_none();
        let is_exclusive = has_any_key(request, &[CONFIG_KEY, "toolConfig", "modelId", OWN_FIELDS_KEY])
            || (content.peek().is_some() && content.all(is_untyped) && request.get("model").is_none());
        if is_exclusive { Evidence::Exclusive } else { Evidence::Weak }
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>> {
        let (resource, method) = path.rsplit_once('/')?;
        let (base, model) = resource.rsplit_once("/model/")?;
        (CONVERSE_METHODS.contains(&method) || INVOKE_METHODS.contains(&method))
            .then_some(Endpoint { base, model: Some(model) })
    }

    /// Some clients encode the colon of an id and some do not.
    fn model_in_path<'a>(&self, written: &'a str) -> Cow<'a, str> {
        let escapes = [("%3A", ":"), ("%3a", ":"), ("%2F", "/"), ("%2f", "/")];
        escapes.iter().fold(written.to_owned(), |name, (escape, plain)| name.replace(escape, plain)).into()
    }

    /// Claude takes Messages, Nova the body of Converse, and most other models Chat Completions.
    fn apis_at(&self, path: &str) -> &'static [Api] {
        if is_invoke(path) { &[Api::Chat, Api::Anthropic, Api::Converse] } else { &[] }
    }

    fn describes_models(&self) -> bool {
        false
    }

    fn list_key(&self) -> &'static str {
        "messages"
    }

    fn read(&self, conversation: &mut Conversation) {
        messages::read(conversation, conversation.root);
    }

    fn without_marker_blocks(&self, conversation: &Conversation) -> Option<Vec<u8>> {
        let mut splice = Splice::new(conversation.root);
        for content in conversation.items.iter().filter_map(|item| item.content) {
            if content.items().any(messages::is_cache_point) {
                splice.retain(content, |block| !messages::is_cache_point(block));
            }
        }
        (!splice.is_empty()).then(|| splice.finish())
    }

    fn opaque_keys(&self) -> &'static [&'static str] {
        &["signature", "redactedContent"]
    }

    /// Nova and Llama refuse them.
    fn allows_words_beside_results(&self) -> bool {
        false
    }

    /// A block has one member, so it can carry no marker.
    fn text_block(&self, text: &str, _: Option<&str>) -> String {
        common::text_block(None, text, None)
    }

    fn user_message(&self, text: &str, _: Option<&str>) -> String {
        format!(r#"{{"role":"user","content":[{}]}}"#, self.text_block(text, None))
    }

    /// What a `json` block holds must stay an object.
    fn tool_output(&self, output: Value, text: &str) -> String {
        if output.kind() == Kind::String { quote(text) } else { format!(r#"{{"output":{}}}"#, quote(text)) }
    }

    fn moves_system_messages(&self) -> bool {
        true
    }

    fn merge_system_messages<'a>(&self, messages: &[Value<'a>]) -> Vec<Cow<'a, [u8]>> {
        let Some(&first) = messages.first() else { return Vec::new() };
        let content = messages.iter().flat_map(|message| blocks(message.get("content"))).map(Value::raw);
        let mut splice = Splice::new(first);
        splice.set(first, "content", array(content));
        vec![splice.finish().into()]
    }

    fn lower_reply_limit<'a>(&self, conversation: &Conversation<'a>, limit: usize, splice: &mut Splice<'a>) {
        let Some(old) = conversation.reply_limit else { return };
        let own_fields = conversation.root.field(OWN_FIELDS_KEY);
        let limit = own_fields.map_or(limit, |own| anthropic::lower_thinking_budget(own, limit, splice));
        splice.replace(old, limit.to_string());
    }

    fn add_reply_limit<'a>(&self, request: Value<'a>, _: &Model, limit: usize, splice: &mut Splice<'a>) {
        match request.get(CONFIG_KEY).filter(|config| config.kind() == Kind::Object) {
            Some(config) => splice.set(config, REPLY_LIMIT_KEY, limit.to_string()),
            None => splice.set(request, CONFIG_KEY, json!({REPLY_LIMIT_KEY: limit}).to_string()),
        }
    }

    fn server_for(&self, request: Value, server: ServerInfo) -> ServerInfo {
        request.field(OWN_FIELDS_KEY).map_or(server, |own| Anthropic.server_for(own, server))
    }

    fn usage(&self, response: Value) -> Option<TokenCounts> {
        let usage = response.field("metadata").unwrap_or(response).field("usage")?;
        // Nova has its own names for these behind InvokeModel.
        let cached = [
            "cacheReadInputTokens",
            "cacheWriteInputTokens",
            "cacheReadInputTokenCount",
            "cacheWriteInputTokenCount",
        ];
        let cached = cached.iter().filter_map(|key| number_field(usage, key));
        Some(TokenCounts {
            prompt: number_field(usage, "inputTokens")
                .map(|uncached| cached.fold(uncached, usize::saturating_add)),
            reply: number_field(usage, "outputTokens"),
        })
    }

    fn signs_of_usage(&self) -> &'static [&'static str] {
        &["server_tool_use", "toolResult"]
    }

    fn ran_tools(&self, response: Value) -> bool {
        let content = blocks(nested(response, &["output", "message", "content"]));
        content.chain(response.field("start")).any(|block| {
            block.field("toolResult").is_some()
                || block.field("toolUse").is_some_and(|call| is_one_of(call, "type", &["server_tool_use"]))
        })
    }

    fn opening_events(&self) -> &'static [&'static str] {
        &["messageStart"]
    }

    fn overflow_message(&self, used: usize, limit: usize) -> String {
        format!("Input is too long for requested model: {}", Anthropic.overflow_message(used, limit))
    }

    /// AWS's clients take the name of the exception from `__type`.
    fn error_body(&self, status: u16, message: &str, _: bool) -> serde_json::Value {
        let exception = match status {
            401 | 403 => "AccessDeniedException",
            500.. => "ServiceUnavailableException",
            _ => "ValidationException",
        };
        json!({"__type": exception, "message": message})
    }

    fn forbids_prose(&self, request: Value) -> bool {
        nested(request, &["toolConfig", "toolChoice"]).is_some_and(|choice| choice.get("auto").is_none())
    }

    fn thinking_budget(&self, request: Value) -> usize {
        request.field(OWN_FIELDS_KEY).map_or(0, |own| Anthropic.thinking_budget(own))
    }

    fn redirect_for_summary<'a>(&self, request: Value<'a>, model_name: &str, splice: &mut Splice<'a>) {
        if let Some(model) = request.get("modelId") {
            splice.replace(model, quote(model_name));
        }
        if let Some(stops) = nested(request, &[CONFIG_KEY, "stopSequences"]) {
            splice.replace(stops, "[]");
        }
    }

    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value {
        let content: Vec<_> = prompt.user_texts().map(|text| json!({"text": text})).collect();
        json!({
            "system": [{"text": prompt.system_text()}],
            "messages": [{"role": "user", "content": content}],
            CONFIG_KEY: {REPLY_LIMIT_KEY: prompt.reply_limit},
        })
    }

    fn summary_path(&self, path: &str, model_name: &str) -> Option<String> {
        let model = model_name.replace(':', "%3A").replace('/', "%2F");
        let [method, _] = if is_invoke(path) { INVOKE_METHODS } else { CONVERSE_METHODS };
        Some(format!("{}/model/{model}/{method}", self.endpoint(path)?.base))
    }

    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a> {
        let content = || blocks(nested(response, &["output", "message", "content"]));
        SummaryReply {
            blocks: content().collect(),
            has_tool_call: content().any(|block| block.field("toolUse").is_some()),
            is_complete: common::is_complete(response, "stopReason"),
        }
    }
}

fn is_invoke(path: &str) -> bool {
    path.rsplit_once('/').is_some_and(|(_, method)| INVOKE_METHODS.contains(&method))
}
