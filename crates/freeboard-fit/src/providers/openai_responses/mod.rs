//! OpenAI's Responses.

pub(super) mod messages;

use freeboard_json::{Kind, Splice, Value};
use freeboard_tokens::Model;
use serde_json::json;

use super::common::{self};
use super::error_text::ErrorText;
use super::openai_chat::{OpenAiChat, openai_error_body};
use super::provider::{
    Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts, error_member_or_event,
};
use super::rejection::{ErrorPhrases, Rejection};
use crate::conversation::{Conversation, Item};
use crate::json::{blocks, is_one_of, number_field, text_field};

const REPLY_LIMIT_KEY: &str = "max_output_tokens";
/// The items of a reply that takes one call of the model. Any other comes of something that the server has run.
const PLAIN_OUTPUT: [&str; 10] = [
    "message",
    "reasoning",
    "function_call",
    "custom_tool_call",
    "computer_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "tool_search_call",
    "mcp_approval_request",
];

pub(super) struct OpenAiResponses;

impl Provider for OpenAiResponses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn detect(&self, request: Value, _: &Model) -> Evidence {
        if request.get(self.list_key()).is_some() { Evidence::Weak } else { Evidence::None }
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>> {
        common::endpoint_ending(path, "/responses")
            .or_else(|| common::endpoint_ending(path, "/responses/compact"))
    }

    fn list_key(&self) -> &'static str {
        "input"
    }

    /// A string stands for one user message.
    fn list<'a>(&self, request: Value<'a>) -> Option<Value<'a>> {
        request.get(self.list_key()).filter(|list| matches!(list.kind(), Kind::Array | Kind::String))
    }

    fn read(&self, conversation: &mut Conversation) {
        messages::read(conversation, conversation.root);
    }

    /// One reply is several items: its reasoning, its messages and its calls.
    fn continues_reply(&self, item: &Item, previous: &Item, has_reasoning: bool) -> bool {
        let is_message = |item: &Item| item.content.is_some();
        !(is_message(previous) && (item.is_reasoning() || (is_message(item) && !has_reasoning)))
    }

    fn opaque_keys(&self) -> &'static [&'static str] {
        &["encrypted_content", "result"]
    }

    fn tool_definition(&self, members: &str, schema: &str) -> Option<String> {
        Some(format!(r#"{{"type":"function",{members},"parameters":{schema},"strict":false}}"#))
    }

    fn text_block(&self, text: &str, marker: Option<&str>) -> String {
        common::text_block(Some("input_text"), text, marker)
    }

    fn user_message(&self, text: &str, marker: Option<&str>) -> String {
        format!(r#"{{"type":"message","role":"user","content":[{}]}}"#, self.text_block(text, marker))
    }

    fn add_reply_limit<'a>(&self, request: Value<'a>, _: &Model, limit: usize, splice: &mut Splice<'a>) {
        splice.set(request, REPLY_LIMIT_KEY, limit.to_string());
    }

    fn usage(&self, response: Value) -> Option<TokenCounts> {
        let response = response.field("response").unwrap_or(response);
        let usage = response.field("usage")?;
        Some(TokenCounts {
            prompt: number_field(usage, "input_tokens"),
            reply: number_field(usage, "output_tokens"),
        })
    }

    fn signs_of_usage(&self) -> &'static [&'static str] {
        &["response.output_item.done"]
    }

    /// Some servers leave the output out of a stream's last event, so each item is looked at as it comes.
    fn ran_tools(&self, event: Value) -> bool {
        let response = event.field("response").unwrap_or(event);
        let mut output =
            response.field("output").into_iter().flat_map(Value::items).chain(event.field("item"));
        is_one_of(response, "object", &["response.compaction"])
            || output.any(|item| !is_one_of(item, "type", &PLAIN_OUTPUT))
    }

    fn opening_events(&self) -> &'static [&'static str] {
        &["response.created", "response.queued", "response.in_progress", "keepalive"]
    }

    fn error_in<'a>(&self, event: Value<'a>) -> Option<Value<'a>> {
        error_member_or_event(event.get("response").unwrap_or(event), event)
    }

    fn error_phrases(&self) -> ErrorPhrases {
        ErrorPhrases { overflow: &["exceeds the context window"], ..ErrorPhrases::default() }
    }

    fn other_rejection(&self, error: &ErrorText) -> Option<Rejection> {
        // The same code is given for an id or a name that is too long.
        let is_too_large = error.has_any(&["string_above_max_length"])
            && error.number_after(&["maximum length"]) > Some(100_000);
        is_too_large.then_some(Rejection::TooLarge)
    }

    fn overflow_message(&self, used: usize, limit: usize) -> String {
        OpenAiChat.overflow_message(used, limit)
    }

    fn error_body(&self, status: u16, message: &str, is_overflow: bool) -> serde_json::Value {
        openai_error_body(status, message, is_overflow.then_some(self.list_key()))
    }

    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value {
        let input: Vec<_> = prompt
            .user_texts()
            .map(|text| json!({"type": "message", "role": "user", "content": text}))
            .collect();
        json!({
            "model": prompt.model_name,
            "instructions": prompt.system_text(),
            "input": input,
            "store": false,
            REPLY_LIMIT_KEY: prompt.reply_limit,
        })
    }

    /// `/responses/compact` gives no text.
    fn summary_path(&self, path: &str, _: &str) -> Option<String> {
        path.strip_suffix("/compact").map(String::from)
    }

    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a> {
        let output = || blocks(response.field("output"));
        let messages = output().filter(|item| text_field(*item, "type") == "message");
        SummaryReply {
            blocks: messages.flat_map(|message| blocks(message.field("content"))).collect(),
            has_tool_call: output().any(|item| item.field("call_id").is_some()),
            is_complete: common::is_complete(response, "status"),
        }
    }
}
