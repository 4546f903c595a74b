//! Each provider's JSON, read into the one model, and the little that is written back in it.

mod anthropic;
mod chat;
pub(crate) mod gemini;
pub(crate) mod responses;

use std::borrow::Cow;

use freeboard_json::{Kind as Type, Value, quote};
use freeboard_tokens::{Family, Model};
use freeboard_util::text::decode_lossy;

use crate::conversation::{Call, Conversation, Form, Item, Kind, Media, Piece, Role, Tool, ToolResult};
use crate::{Api, turns};

/// The keys with which clients mark the end of a cached prefix. They move on every turn.
pub(crate) const MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// `None` if the request has no list of items.
pub(crate) fn read(api: Api, root: Value<'_>) -> Option<Conversation<'_>> {
    let (key, read): (_, fn(&mut Conversation)) = match api {
        Api::Chat => ("messages", chat::read),
        Api::Responses => ("input", responses::read),
        Api::Anthropic => ("messages", anthropic::read),
        Api::Gemini => ("contents", gemini::read),
    };
    let is_list =
        |list: &Value| list.kind() == Type::Array || (api == Api::Responses && list.kind() == Type::String);
    let mut conversation = Conversation::new(api, root, root.get(key).filter(is_list)?);
    read(&mut conversation);
    turns::group(&mut conversation);
    Some(conversation)
}

/// A cache marker as a member of an object, with the comma before it, or nothing.
pub(crate) fn marker_of(block: Value) -> String {
    let member = |key: &&str| Some(format!(",\"{key}\":{}", decode_lossy(field(block, key)?.raw())));
    MARKERS.iter().find_map(member).unwrap_or_default()
}

pub(crate) fn text_block(api: Api, text: &str, marker: &str) -> String {
    let kind = match api {
        Api::Gemini => "",
        Api::Responses => r#""type":"input_text","#,
        Api::Chat | Api::Anthropic => r#""type":"text","#,
    };
    format!(r#"{{{kind}"text":{}{marker}}}"#, quote(text))
}

pub(crate) fn user_message(api: Api, text: &str, marker: &str) -> String {
    let block = text_block(api, text, marker);
    match api {
        // Not every server that speaks this API takes parts.
        Api::Chat if marker.is_empty() => format!(r#"{{"role":"user","content":{}}}"#, quote(text)),
        Api::Chat | Api::Anthropic => format!(r#"{{"role":"user","content":[{block}]}}"#),
        Api::Responses => format!(r#"{{"type":"message","role":"user","content":[{block}]}}"#),
        Api::Gemini => format!(r#"{{"role":"user","parts":[{block}]}}"#),
    }
}

/// The key under which a request limits its reply.
pub(crate) fn reply_key(api: Api, model: &Model) -> &'static str {
    match api {
        Api::Chat if model.family() == Family::OpenAi => "max_completion_tokens",
        Api::Chat | Api::Anthropic => "max_tokens",
        Api::Responses => "max_output_tokens",
        Api::Gemini => "maxOutputTokens",
    }
}

/// The value under `key`, unless it is null.
pub(crate) fn field<'a>(object: Value<'a>, key: &str) -> Option<Value<'a>> {
    object.get(key).filter(|value| value.kind() != Type::Null)
}

/// The value at the end of `keys`.
pub(crate) fn nested<'a>(object: Value<'a>, keys: &[&str]) -> Option<Value<'a>> {
    keys.iter().try_fold(object, |object, key| field(object, key))
}

pub(crate) fn word<'a>(object: Value<'a>, key: &str) -> Cow<'a, str> {
    object.get(key).and_then(Value::text).unwrap_or_default()
}

/// The entries of `content`. A string stands for one block of text.
pub(crate) fn blocks(content: Option<Value<'_>>) -> impl Iterator<Item = Value<'_>> {
    content
        .into_iter()
        .flat_map(|content| content.items().chain((content.kind() != Type::Array).then_some(content)))
}

/// The string of a block of text, in any API.
pub(crate) fn text_of(block: Value<'_>) -> Option<Value<'_>> {
    let is_text = || matches!(&*word(block, "type"), "" | "text" | "input_text" | "output_text");
    let text =
        if block.kind() == Type::String { Some(block) } else { block.get("text").filter(|_| is_text()) };
    text.filter(|text| text.kind() == Type::String)
}

type KindOf = for<'a> fn(Value<'a>) -> Kind<'a>;

fn piece(block: Value<'_>, kind_of: KindOf) -> Piece<'_> {
    Piece::new(text_of(block).map_or_else(|| kind_of(block), Kind::Text), block)
}

/// A tool result as one piece for all its text, and one for each other block.
fn result<'a>(
    block: Value<'a>,
    id: Option<Value<'a>>,
    content: Option<Value<'a>>,
    kind_of: KindOf,
) -> Vec<Piece<'a>> {
    let texts = blocks(content).filter_map(|inner| Some((inner, text_of(inner)?))).collect();
    let (call, list) = (
        Call { id, name: field(block, "name"), arguments: None },
        content.filter(|it| it.kind() == Type::Array),
    );
    let others = blocks(content).filter(|&inner| text_of(inner).is_none()).map(|inner| piece(inner, kind_of));
    let pieces =
        [Piece::new(Kind::Result(ToolResult { call, list, texts }), block)].into_iter().chain(others);
    pieces.map(|piece| Piece { result: Some(block), ..piece }).collect()
}

fn role_of(message: Value) -> Role {
    match &*word(message, "role") {
        "system" | "developer" => Role::System,
        "user" | "tool" | "function" => Role::User,
        "assistant" | "model" => Role::Assistant,
        _ => Role::Unknown,
    }
}

/// An item that is one piece.
fn whole<'a>(value: Value<'a>, role: Role, kind: Kind<'a>) -> Item<'a> {
    Item { value, role, content: None, pieces: vec![Piece::new(kind, value)] }
}

fn media<'a>(form: Form, source: Option<Value<'a>>, detail: Option<Value<'a>>) -> Kind<'a> {
    Kind::Media(Media { form, source, detail, is_required: false })
}

/// Adds the tools of `list`, and those of each namespace in it.
fn add_tools<'a>(conversation: &mut Conversation<'a>, list: Option<Value<'a>>) {
    for outer in list.into_iter().flat_map(Value::items) {
        let inner = field(outer, "tools").or(gemini::get(outer, "functionDeclarations"));
        conversation.tools.extend(blocks(inner.or(Some(outer))).map(|definition| {
            let named = field(definition, "function").or(field(definition, "custom")).unwrap_or(definition);
            let is_deferred = [outer, definition]
                .iter()
                .any(|it| it.get("defer_loading").is_some_and(|flag| flag.raw() == b"true"));
            Tool { name: word(named, "name"), definition, is_deferred }
        }));
    }
}

fn add_format<'a>(conversation: &mut Conversation<'a>, format: Option<Value<'a>>) {
    let format = format.filter(|format| word(*format, "type") != "text");
    conversation.preamble.extend(format.map(|format| Piece::new(Kind::Fixed, format)));
}

/// A number that is not negative, rounded down.
pub(crate) fn number(value: Value) -> Option<usize> {
    str::from_utf8(value.raw())
        .ok()?
        .parse::<f64>()
        .ok()
        .filter(|number| *number >= 0.0)
        .map(|number| number as usize)
}
