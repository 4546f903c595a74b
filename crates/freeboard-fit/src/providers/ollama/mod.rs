//! Ollama's own API, `/api/chat`. A message's content is always a string.

mod messages;

use freeboard_json::{Json, Kind, Splice, Value, quote};
use freeboard_tokens::Model;
use freeboard_util::text::decode_lossy;
use serde_json::json;

use super::common;
use super::provider::{Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts};
use super::server_info::ServerInfo;
use crate::conversation::Conversation;
use crate::json::{blocks, has_any_key, nested, number, number_field};

const OPTIONS_KEY: &str = "options";
const REPLY_LIMIT_KEY: &str = "num_predict";
const WINDOW_PATH: [&str; 2] = [OPTIONS_KEY, "num_ctx"];

pub(super) struct Ollama;

impl Provider for Ollama {
    fn name(&self) -> &'static str {
        "ollama"
    }

    fn detect(&self, request: Value, _: &Model) -> Evidence {
        let Some(messages) = request.get(self.list_key()) else { return Evidence::None };
        let calls = || messages.items().flat_map(|message| blocks(message.field("tool_calls")));
        let arguments = || calls().filter_map(|call| nested(call, &["function", "arguments"]));
        // Clients add Ollama's keys to Chat Completions too.
        let is_of_another = has_any_key(request, &["max_tokens", "max_completion_tokens"])
            || arguments().any(|arguments| arguments.kind() == Kind::String)
            || messages.items().filter_map(|message| message.get("content")).any(|c| c.kind() == Kind::Array);
        let has_own = has_any_key(request, &[OPTIONS_KEY, "keep_alive", "think"])
            || arguments().next().is_some()
            || messages.items().any(|message| has_any_key(message, &["images", "tool_name", "thinking"]));
        if has_own && !is_of_another { Evidence::Exclusive } else { Evidence::Weak }
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>> {
        common::endpoint_ending(path, "/api/chat")
    }

    fn list_key(&self) -> &'static str {
        "messages"
    }

    fn read(&self, conversation: &mut Conversation) {
        messages::read(conversation, conversation.root);
    }

    /// The API has no blocks. [`Self::without_text_blocks`] moves this one's text into its message's content.
    fn text_block(&self, text: &str, _: Option<&str>) -> String {
        common::text_block(Some("text"), text, None)
    }

    fn without_text_blocks(&self, request: &[u8]) -> Option<Vec<u8>> {
        let json = Json::parse(request).ok()?;
        let mut splice = Splice::new(json.root());
        for message in self.list(json.root())?.items() {
            messages::move_text_into_content(message, &mut splice);
        }
        (!splice.is_empty()).then(|| splice.finish())
    }

    fn user_message(&self, text: &str, _: Option<&str>) -> String {
        format!(r#"{{"role":"user","content":{}}}"#, quote(text))
    }

    /// Thinking and images are members of their message.
    fn has_pieces_as_members(&self) -> bool {
        true
    }

    fn add_reply_limit<'a>(&self, request: Value<'a>, _: &Model, limit: usize, splice: &mut Splice<'a>) {
        match request.get(OPTIONS_KEY).filter(|options| options.kind() == Kind::Object) {
            Some(options) => splice.set(options, REPLY_LIMIT_KEY, limit.to_string()),
            None => splice.set(request, OPTIONS_KEY, json!({REPLY_LIMIT_KEY: limit}).to_string()),
        }
    }

    fn requested_window_path(&self) -> Option<&'static [&'static str]> {
        Some(&WINDOW_PATH)
    }

    /// Ollama lowers a window to the one that the model was trained for.
    fn server_for(&self, request: Value, server: ServerInfo) -> ServerInfo {
        let requested = nested(request, &WINDOW_PATH).and_then(number).filter(|&tokens| tokens > 0);
        let window = [requested, server.window].into_iter().flatten().min();
        ServerInfo { window, counts_reply: Some(false), truncates: true }
    }

    fn usage(&self, response: Value) -> Option<TokenCounts> {
        Some(TokenCounts {
            prompt: number_field(response, "prompt_eval_count"),
            reply: number_field(response, "eval_count"),
        })
    }

    fn signs_of_usage(&self) -> &'static [&'static str] {
        &["eval_count"]
    }

    fn overflow_message(&self, used: usize, limit: usize) -> String {
        format!("prompt too long; exceeded max context length by {} tokens.", used.saturating_sub(limit))
    }

    fn error_body(&self, _: u16, message: &str, _: bool) -> serde_json::Value {
        json!({"error": message})
    }

    fn forbids_prose(&self, request: Value) -> bool {
        request.field("format").is_some_and(|format| !format.is(""))
    }

    /// A reply is streamed unless the request says otherwise.
    fn redirect_for_summary<'a>(&self, request: Value<'a>, model_name: &str, splice: &mut Splice<'a>) {
        splice.set(request, "stream", "false");
        splice.set(request, "model", quote(model_name));
        if let Some(stops) = nested(request, &[OPTIONS_KEY, "stop"]) {
            splice.replace(stops, "[]");
        }
    }

    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value {
        let copied = |key: &str| {
            serde_json::from_str::<serde_json::Value>(&decode_lossy(prompt.original.field(key)?.raw())).ok()
        };
        // With other options, Ollama would load the model again, and with another window.
        let mut options = copied(OPTIONS_KEY).and_then(|o| o.as_object().cloned()).unwrap_or_default();
        options.remove("stop");
        options.insert(REPLY_LIMIT_KEY.into(), prompt.reply_limit.into());
        let mut body = json!({
            "model": prompt.model_name,
            "messages": [
                {"role": "system", "content": prompt.system_text()},
                {"role": "user", "content": Vec::from_iter(prompt.user_texts()).join("\n\n")},
            ],
            "stream": false,
            OPTIONS_KEY: options,
        });
        if let Some(keep_alive) = copied("keep_alive") {
            body["keep_alive"] = keep_alive;
        }
        body
    }

    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a> {
        SummaryReply {
            blocks: blocks(nested(response, &["message", "content"])).collect(),
            has_tool_call: blocks(nested(response, &["message", "tool_calls"])).next().is_some(),
            is_complete: common::is_complete(response, "done_reason"),
        }
    }
}
