//! The conventions that several APIs share, or that gateways carry from one into another.

use std::borrow::Cow;

use freeboard_json::{Kind, Value, quote};
use freeboard_util::text::decode_lossy;

use super::provider::Endpoint;
use crate::conversation::{
    Call, Conversation, Item, Media, MediaKind, Piece, PieceKind, ResultText, Role, ToolDefinition,
};
use crate::json::{any_case_field, blocks, is_one_of, is_true, text_field};

/// The keys with which clients mark the end of a cached prefix. They move on every turn.
const CACHE_MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// The reasons for stopping that leave a reply whole. Some servers give none, or another API's.
const COMPLETE_STOP_REASONS: [&str; 6] = ["", "stop", "end_turn", "stop_sequence", "completed", "STOP"];

/// Tells what kind of piece a block is, if it is not text.
type Classifier = for<'a> fn(Value<'a>) -> PieceKind<'a>;

/// The model that a request names in its body.
pub(crate) fn model_name(request: Value<'_>) -> Option<Cow<'_, str>> {
    request.get("model")?.text()
}

pub(crate) fn is_cache_marker(key: &[u8]) -> bool {
    CACHE_MARKERS.iter().any(|marker| marker.as_bytes() == key)
}

/// The cache marker of `block` as a member of an object: its key, a colon and its value.
pub(crate) fn cache_marker(block: Value) -> Option<String> {
    CACHE_MARKERS.iter().find_map(|key| Some(format!("\"{key}\":{}", decode_lossy(block.field(key)?.raw()))))
}

/// The string of a block of text.
pub(crate) fn text_of(block: Value<'_>) -> Option<Value<'_>> {
    let is_text = || matches!(&*text_field(block, "type"), "" | "text" | "input_text" | "output_text");
    let text =
        if block.kind() == Kind::String { Some(block) } else { block.get("text").filter(|_| is_text()) };
    text.filter(|text| text.kind() == Kind::String)
}

/// What stands for the member `key` when a history is hashed. Recorded cuts depend on it, so it never changes.
///
/// To mark a string, a client turns it into an array of one block, and back on the next turn.
pub(crate) fn canonical_member<'a>(key: &[u8], value: Value<'a>) -> Value<'a> {
    if !matches!(key, b"content" | b"output") {
        return value;
    }
    let is_bare = |block: &Value| {
        block.members().all(|(key, _)| matches!(key, b"type" | b"text") || is_cache_marker(key))
    };
    let mut blocks = value.items();
    blocks.next().filter(|block| is_bare(block) && blocks.next().is_none()).and_then(text_of).unwrap_or(value)
}

/// The endpoint of a `path` that ends with `suffix`.
pub(super) fn endpoint_ending<'a>(path: &'a str, suffix: &str) -> Option<Endpoint<'a>> {
    Some(Endpoint { base: path.strip_suffix(suffix)?, model: None })
}

/// The endpoint of a `path` in Google's form, `BASE/models/MODEL:METHOD`, with one of `methods`.
pub(super) fn google_endpoint<'a>(path: &'a str, methods: &[&str]) -> Option<Endpoint<'a>> {
    let (resource, method) = path.rsplit_once(':').or_else(|| path.rsplit_once("%3A"))?;
    let (base, model) = resource.rsplit_once("/models/")?;
    methods.contains(&method).then_some(Endpoint { base, model: Some(model) })
}

/// Whether any of `messages` has a block of one of `types`.
pub(super) fn has_block_of_type(messages: Value, types: &[&str]) -> bool {
    let mut blocks = messages.items().filter_map(|message| message.get("content")).flat_map(Value::items);
    blocks.any(|block| is_one_of(block, "type", types))
}

pub(super) fn read_piece(block: Value<'_>, classify: Classifier) -> Piece<'_> {
    Piece::new(text_of(block).map_or_else(|| classify(block), PieceKind::Text), block)
}

/// A tool result as one piece for all its text, and one for each other block.
pub(super) fn read_result<'a>(
    block: Value<'a>,
    call_id: Option<Value<'a>>,
    content: Option<Value<'a>>,
    classify: Classifier,
) -> Vec<Piece<'a>> {
    let result = ResultText {
        call: Call { id: call_id, name: block.field("name"), arguments: None },
        list: content.filter(|content| content.kind() == Kind::Array),
        texts: blocks(content).filter_map(|inner| Some((inner, text_of(inner)?))).collect(),
    };
    let others = blocks(content).filter(|&inner| text_of(inner).is_none());
    let pieces = [Piece::new(PieceKind::Result(result), block)]
        .into_iter()
        .chain(others.map(|inner| Piece::new(classify(inner), inner)));
    pieces.map(|piece| Piece { result: Some(block), ..piece }).collect()
}

pub(super) fn role_of(message: Value) -> Role {
    match &*text_field(message, "role") {
        "system" | "developer" => Role::System,
        "user" | "tool" | "function" => Role::User,
        "assistant" | "model" => Role::Assistant,
        _ => Role::Unknown,
    }
}

pub(super) fn single_piece_item<'a>(value: Value<'a>, role: Role, kind: PieceKind<'a>) -> Item<'a> {
    Item { value, role, content: None, pieces: vec![Piece::new(kind, value)] }
}

/// Media that text may replace.
pub(super) fn media<'a>(
    kind: MediaKind,
    source: Option<Value<'a>>,
    detail: Option<Value<'a>>,
) -> PieceKind<'a> {
    PieceKind::Media(Media { kind, source, detail, is_required: false })
}

/// Adds the tools of `list`, and those of each namespace in it.
pub(super) fn add_tools<'a>(conversation: &mut Conversation<'a>, list: Option<Value<'a>>) {
    for outer in list.into_iter().flat_map(Value::items) {
        let inner = outer.field("tools").or(any_case_field(outer, "functionDeclarations"));
        for definition in blocks(inner.or(Some(outer))) {
            let named = definition.field("function").or(definition.field("custom")).unwrap_or(definition);
            let is_deferred =
                is_true(outer, "defer_loading") || (inner.is_some() && is_true(definition, "defer_loading"));
            conversation.tools.push(ToolDefinition {
                name: text_field(named, "name"),
                definition,
                is_deferred,
            });
        }
    }
}

/// Adds the schema that the reply must have, if there is one.
pub(super) fn add_reply_format<'a>(conversation: &mut Conversation<'a>, format: Option<Value<'a>>) {
    if let Some(format) = format.filter(|format| text_field(*format, "type") != "text") {
        conversation.preamble.push(Piece::new(PieceKind::Fixed, format));
    }
}

/// A block of `text` as JSON, with a `type` if the API has one.
pub(super) fn text_block(block_type: Option<&str>, text: &str, marker: Option<&str>) -> String {
    let block_type = block_type.map(|name| format!(r#""type":"{name}","#)).unwrap_or_default();
    let marker = marker.map(|marker| format!(",{marker}")).unwrap_or_default();
    format!(r#"{{{block_type}"text":{}{marker}}}"#, quote(text))
}

/// Whether the reason for stopping under `key` leaves a reply whole.
pub(super) fn is_complete(reply: Value, key: &str) -> bool {
    COMPLETE_STOP_REASONS.contains(&&*text_field(reply, key))
}

/// The first of the alternative replies under `key`, or else the whole `response`.
pub(super) fn first_alternative<'a>(response: Value<'a>, key: &str) -> Value<'a> {
    response.field(key).and_then(|list| list.items().next()).unwrap_or(response)
}

/// The `type` of an error with this HTTP status, as Anthropic and OpenAI name it.
pub(super) fn error_type(status: u16) -> &'static str {
    match status {
        403 => "permission_error",
        413 => "request_too_large",
        500.. => "api_error",
        _ => "invalid_request_error",
    }
}
