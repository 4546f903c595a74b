//! The messages of Chat Completions, read into a conversation.

use freeboard_json::Value;

use crate::conversation::{Call, Conversation, Item, KnownAs, MediaKind, Piece, PieceKind, Role};
use crate::json::{blocks, is_one_of, nested, text_field};
use crate::providers::common::{
    add_reply_format, add_tools, media, read_piece, read_result, role_of, single_piece_item,
};

/// The parts with sound or video that servers other than OpenAI's take. Each has its source under its type's name.
const RECORDINGS: [&str; 3] = ["video_url", "input_video", "audio_url"];

/// Where servers other than OpenAI's put a model's reasoning.
const REASONING_KEYS: [&str; 4] = ["reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"];

/// Fills in `conversation` from `root`, the object that has its messages.
pub(in crate::providers) fn read<'a>(conversation: &mut Conversation<'a>, root: Value<'a>) {
    conversation.items = conversation.list.items().map(read_item).collect();
    conversation.reply_limit = root.field("max_completion_tokens").or(root.field("max_tokens"));
    add_tools(conversation, root.field("tools").or(root.field("functions")));
    add_reply_format(conversation, root.field("response_format"));
}

fn read_item(value: Value<'_>) -> Item<'_> {
    let mut item = read_message(value);
    for piece in item
        .pieces
        .iter_mut()
        .filter(|piece| matches!(piece.kind, PieceKind::Media(_) | PieceKind::Hosted(_)))
    {
        if is_one_of(piece.block, "type", &RECORDINGS) || is_one_of(piece.block, "type", &["thinking"]) {
            piece.first_release = KnownAs::UnknownBlock;
        }
    }
    item
}

fn read_message(value: Value<'_>) -> Item<'_> {
    let role = role_of(value);
    let content = value.field("content");
    if role == Role::Unknown {
        return single_piece_item(value, role, PieceKind::Fixed);
    }
    if matches!(&*text_field(value, "role"), "tool" | "function") {
        return Item {
            value,
            role,
            content: None,
            pieces: read_result(value, value.field("tool_call_id"), content, piece_kind),
        };
    }
    let calls = blocks(value.field("tool_calls")).chain(value.field("function_call")).map(|call| {
        let inner = call.field("function").or(call.field("custom")).unwrap_or(call);
        let arguments = inner.field("arguments").or(inner.field("input"));
        Piece::new(PieceKind::Call(Call { id: call.field("id"), name: inner.field("name"), arguments }), call)
    });
    let reasoning = REASONING_KEYS
        .iter()
        .filter_map(|key| value.field(key))
        .map(|member| Piece::new(PieceKind::Thinking, member));
    let pieces =
        blocks(content).map(|block| read_piece(block, piece_kind)).chain(calls).chain(reasoning).collect();
    Item { value, role, content, pieces }
}

fn piece_kind(part: Value<'_>) -> PieceKind<'_> {
    match &*text_field(part, "type") {
        "image_url" => {
            let url = nested(part, &["image_url", "url"]).or(part.field("image_url"));
            media(MediaKind::Image, url, nested(part, &["image_url", "detail"]))
        }
        "file" => media(MediaKind::Pdf, nested(part, &["file", "file_data"]), None),
        "input_audio" => media(MediaKind::Recording, nested(part, &["input_audio", "data"]), None),
        "refusal" => PieceKind::Hosted(None),
        kind if RECORDINGS.contains(&kind) => {
            let source = nested(part, &[kind, "url"]).or(nested(part, &[kind, "data"])).or(part.field(kind));
            media(MediaKind::Recording, source, None)
        }
        "thinking" => PieceKind::Hosted(None),
        _ => PieceKind::Unknown,
    }
}
