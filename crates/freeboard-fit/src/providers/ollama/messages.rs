//! Ollama's messages, read into a conversation.

use std::collections::VecDeque;

use freeboard_json::{Kind, Splice, Value, quote};

use super::{OPTIONS_KEY, REPLY_LIMIT_KEY};
use crate::conversation::{Call, Conversation, Item, MediaKind, Piece, PieceKind, Role};
use crate::json::{blocks, is_one_of, nested};
use crate::providers::common::{
    add_reply_format, add_tools, media, read_piece, read_result, role_of, single_piece_item, text_of,
};

/// Fills in `conversation` from `root`, the object that has its messages.
pub(super) fn read<'a>(conversation: &mut Conversation<'a>, root: Value<'a>) {
    let mut unanswered = VecDeque::new();
    conversation.items = conversation.list.items().map(|value| read_item(value, &mut unanswered)).collect();
    conversation.reply_limit = nested(root, &[OPTIONS_KEY, REPLY_LIMIT_KEY]);
    add_tools(conversation, root.field("tools"));
    add_reply_format(conversation, root.field("format").filter(|format| format.kind() == Kind::Object));
}

/// `unanswered` has the calls of the last reply that have had no result yet.
fn read_item<'a>(value: Value<'a>, unanswered: &mut VecDeque<Call<'a>>) -> Item<'a> {
    let role = role_of(value);
    let content = value.field("content");
    if role == Role::Unknown || content.is_some_and(|content| content.kind() != Kind::String) {
        return single_piece_item(value, Role::Unknown, PieceKind::Fixed);
    }
    let images = blocks(value.field("images"))
        .map(|image| Piece::new(media(MediaKind::Image, Some(image), None), image));
    if is_one_of(value, "role", &["tool"]) {
        let mut pieces = read_result(value, value.field("tool_call_id"), content, |_| PieceKind::Fixed);
        if let Some(PieceKind::Result(result)) = pieces.first_mut().map(|piece| &mut piece.kind) {
            result.call.name = value.field("tool_name").or(result.call.name);
            result.call = take_answered(unanswered, result.call);
        }
        pieces.extend(images.map(|image| Piece { result: Some(value), ..image }));
        return Item { value, role, content: None, pieces };
    }
    if role == Role::Assistant {
        unanswered.clear();
    }
    let mut pieces: Vec<_> = blocks(content).map(|text| read_piece(text, |_| PieceKind::Fixed)).collect();
    pieces.extend(images);
    for block in blocks(value.field("tool_calls")) {
        let function = block.field("function").unwrap_or(block);
        let call = Call {
            id: block.field("id"),
            name: function.field("name"),
            arguments: function.field("arguments"),
        };
        unanswered.push_back(call);
        pieces.push(Piece::new(PieceKind::Call(call), block));
    }
    pieces.extend(value.field("thinking").map(|thinking| Piece::new(PieceKind::Thinking, thinking)));
    Item { value, role, content, pieces }
}

/// The call that a result answers. It may give only the tool's name or nothing, and then their order decides.
fn take_answered<'a>(unanswered: &mut VecDeque<Call<'a>>, known: Call<'a>) -> Call<'a> {
    let agrees = |one: Option<Value>, other: Option<Value>| {
        one.zip(other).is_none_or(|(one, other)| one.bytes() == other.bytes())
    };
    let position =
        unanswered.iter().position(|call| agrees(call.id, known.id) && agrees(call.name, known.name));
    // Without its id, the call is not looked for in an earlier turn that used the same one.
    position.and_then(|position| unanswered.remove(position)).map_or(known, |call| Call { id: None, ..call })
}

/// Joins the blocks of text that a cut has put among a message's images, or in its content, into one string.
pub(super) fn move_text_into_content<'a>(message: Value<'a>, splice: &mut Splice<'a>) {
    let is_block = |entry: &Value| entry.kind() == Kind::Object && text_of(*entry).is_some();
    let content = message.field("content");
    let images = message.field("images").filter(|images| images.items().any(|entry| is_block(&entry)));
    let has_blocks = content.is_some_and(|content| content.kind() == Kind::Array);
    if (images.is_none() && !has_blocks) || !blocks(content).all(|entry| text_of(entry).is_some()) {
        return;
    }
    let entries = blocks(content).chain(blocks(images).filter(is_block));
    let texts = entries.filter_map(|entry| text_of(entry)?.text()).filter(|text| !text.is_empty());
    splice.set(message, "content", quote(&Vec::from_iter(texts).join("\n\n")));
    if let Some(images) = images {
        splice.retain(images, |entry| !is_block(&entry));
    }
}
