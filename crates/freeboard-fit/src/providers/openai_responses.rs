//! OpenAI's Responses.

use freeboard_json::{Kind, Splice, Value};
use freeboard_tokens::Model;
use serde_json::json;

use super::common::{
    self, add_reply_format, add_tools, media, read_piece, read_result, role_of, single_piece_item,
};
use super::openai_chat::{OpenAiChat, openai_error_body};
use super::provider::{
    Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts, error_member_or_event,
};
use super::rejection::{ErrorPhrases, ErrorText, Rejection};
use crate::conversation::{Call, Conversation, HistoryMode, Item, Media, MediaKind, PieceKind, Role};
use crate::json::{blocks, is_one_of, nested, number_field, text_field};

const REPLY_LIMIT_KEY: &str = "max_output_tokens";

/// Each of these is answered by an item of the same name with `_output`.
const CLIENT_CALLS: [&str; 6] = [
    "function_call",
    "custom_tool_call",
    "computer_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
];

/// These the provider runs itself.
const HOSTED_CALLS: [&str; 5] =
    ["web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"];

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
    }

    fn list_key(&self) -> &'static str {
        "input"
    }

    /// A string stands for one user message.
    fn list<'a>(&self, request: Value<'a>) -> Option<Value<'a>> {
        request.get(self.list_key()).filter(|list| matches!(list.kind(), Kind::Array | Kind::String))
    }

    fn read(&self, conversation: &mut Conversation) {
        let root = conversation.root;
        let list = conversation.list;
        conversation.preamble =
            blocks(root.field("instructions")).map(|block| read_piece(block, piece_kind)).collect();
        conversation.reply_limit = root.field(REPLY_LIMIT_KEY);
        add_tools(conversation, root.field("tools"));
        add_reply_format(conversation, nested(root, &["text", "format"]));
        if list.kind() == Kind::String {
            conversation.items.push(single_piece_item(list, Role::User, PieceKind::Text(list)));
        }
        let mut has_references = false;
        for value in list.items() {
            let mut item = read_item(value);
            match &*text_field(value, "type") {
                // Codex's tools. They are counted as tools, and not again as an item.
                "additional_tools" => {
                    add_tools(conversation, value.field("tools"));
                    item.pieces.clear();
                }
                "item_reference" => has_references = true,
                _ => {}
            }
            conversation.items.push(item);
        }

        let sets_any = |keys: &[&str]| keys.iter().any(|key| root.field(key).is_some());
        if sets_any(&["previous_response_id", "conversation"]) {
            conversation.history_mode = HistoryMode::NewItemsOnly;
        } else if has_references
            || text_field(root, "truncation") == "auto"
            || sets_any(&["context_management", "prompt"])
        {
            conversation.history_mode = HistoryMode::Altered;
        }
    }

    /// One reply is several items: its reasoning, its messages and its calls.
    fn continues_reply(&self, item: &Item, previous: &Item, has_reasoning: bool) -> bool {
        let is_message = |item: &Item| item.content.is_some();
        !(is_message(previous) && (item.is_reasoning() || (is_message(item) && !has_reasoning)))
    }

    fn opaque_keys(&self) -> &'static [&'static str] {
        &["encrypted_content", "result"]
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
            is_sum: blocks(response.field("output")).any(|item| is_one_of(item, "type", &HOSTED_CALLS)),
        })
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

fn read_item(value: Value<'_>) -> Item<'_> {
    let id = value.field("call_id");
    match &*text_field(value, "type") {
        "" | "message" if role_of(value) != Role::Unknown => {
            let content = value.field("content");
            let pieces = blocks(content).map(|block| read_piece(block, piece_kind)).collect();
            Item { value, role: role_of(value), content, pieces }
        }
        // It may be the call that a result here answers, so its turn stays.
        "item_reference" => single_piece_item(value, Role::Assistant, PieceKind::Fixed),
        "reasoning" => single_piece_item(value, Role::Assistant, PieceKind::Thinking),
        kind if HOSTED_CALLS.contains(&kind) => {
            single_piece_item(value, Role::Assistant, PieceKind::Hosted(None))
        }
        kind if CLIENT_CALLS.contains(&kind) => {
            let arguments = ["arguments", "input", "action", "actions", "operation"]
                .iter()
                .find_map(|key| value.field(key));
            let name = value.field("name").or(value.field("type"));
            single_piece_item(value, Role::Assistant, PieceKind::Call(Call { id, name, arguments }))
        }
        "shell_call_output" => shell_output(value),
        kind if kind.strip_suffix("_output").is_some_and(|call| CLIENT_CALLS.contains(&call)) => {
            let pieces = read_result(value, id.or(value.field("id")), value.field("output"), piece_kind);
            Item { value, role: Role::User, content: None, pieces }
        }
        _ => single_piece_item(value, Role::Unknown, PieceKind::Fixed),
    }
}

/// Its output is a list of objects that must keep their shape, so each stream is a result of its own.
fn shell_output(value: Value<'_>) -> Item<'_> {
    let streams = blocks(value.field("output")).flat_map(|run| [run.field("stdout"), run.field("stderr")]);
    let pieces = [None]
        .into_iter()
        .chain(streams)
        .flat_map(|stream| read_result(value, value.field("call_id"), stream, piece_kind));
    Item { value, role: Role::User, content: None, pieces: pieces.collect() }
}

fn piece_kind(part: Value<'_>) -> PieceKind<'_> {
    let url = part.field("image_url");
    let detail = part.field("detail");
    match &*text_field(part, "type") {
        "input_image" => media(MediaKind::Image, url, detail),
        "computer_screenshot" => {
            PieceKind::Media(Media { kind: MediaKind::Image, source: url, detail, is_required: true })
        }
        "input_file" => media(MediaKind::Pdf, part.field("file_data"), None),
        "input_audio" => media(MediaKind::Recording, nested(part, &["input_audio", "data"]), None),
        "refusal" => PieceKind::Hosted(None),
        _ => PieceKind::Fixed,
    }
}
