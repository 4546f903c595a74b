//! The messages of Converse and their blocks, read into a conversation. A block's one key says what it is.

use freeboard_json::{Kind, Value};

use super::{CONFIG_KEY, OWN_FIELDS_KEY, REPLY_LIMIT_KEY};
use crate::conversation::{Call, Conversation, HistoryMode, Item, Media, MediaKind, Piece, PieceKind, Role};
use crate::json::{blocks, is_true, nested, text_field};
use crate::providers::common::{
    add_reply_format, add_tools, media, read_piece, read_result, role_of, single_piece_item, text_of,
};

/// Fills in `conversation` from `root`, the object that has its messages.
pub(super) fn read<'a>(conversation: &mut Conversation<'a>, root: Value<'a>) {
    conversation.items = conversation.list.items().map(read_item).collect();
    conversation.preamble =
        content_of(root.field("system")).map(|block| read_piece(block, piece_kind)).collect();
    conversation.reply_limit = nested(root, &[CONFIG_KEY, REPLY_LIMIT_KEY]);
    add_tools(conversation, nested(root, &["toolConfig", "tools"]));
    conversation.tools.retain(|tool| !is_cache_point(tool.definition));
    for tool in &mut conversation.tools {
        if let Some(inner) = tool.definition.field("toolSpec").or(tool.definition.field("systemTool")) {
            tool.name = text_field(inner, "name");
        }
    }
    add_reply_format(conversation, nested(root, &["outputConfig", "textFormat"]));
    add_tools(conversation, nested(root, &[OWN_FIELDS_KEY, "tools"]));
    // A stored prompt adds messages of its own.
    if root.field("promptVariables").or(nested(root, &[OWN_FIELDS_KEY, "context_management"])).is_some() {
        conversation.history_mode = HistoryMode::Altered;
    }
}

pub(super) fn is_cache_point(block: Value) -> bool {
    block.get("cachePoint").is_some()
}

/// Cache points move on every turn. They are no pieces, so that the positions in a recorded cut do not move with them.
fn content_of(content: Option<Value<'_>>) -> impl Iterator<Item = Value<'_>> {
    blocks(content).filter(|block| !is_cache_point(*block))
}

fn read_item(value: Value<'_>) -> Item<'_> {
    let role = role_of(value);
    let content = value.field("content").filter(|content| content.kind() == Kind::Array);
    if role == Role::Unknown || content.is_none() {
        return single_piece_item(value, Role::Unknown, PieceKind::Fixed);
    }
    let mut pieces = Vec::new();
    for block in content_of(content) {
        match block.field("toolResult") {
            // The result of a tool that Bedrock has run itself.
            Some(result) if role == Role::Assistant => {
                pieces.push(Piece::new(PieceKind::Hosted(result.field("toolUseId")), block));
            }
            Some(result) => pieces.extend(read_tool_result(block, result)),
            None => pieces.push(read_piece(block, piece_kind)),
        }
    }
    Item { value, role, content, pieces }
}

/// Its `json` blocks count as its text.
fn read_tool_result<'a>(block: Value<'a>, result: Value<'a>) -> Vec<Piece<'a>> {
    let content = result.field("content");
    let mut pieces = read_result(block, result.field("toolUseId"), content, piece_kind);
    pieces.retain(|piece| matches!(piece.kind, PieceKind::Result(_)) || piece.block.field("json").is_none());
    if let Some(PieceKind::Result(text)) = pieces.first_mut().map(|piece| &mut piece.kind) {
        let output = |inner: Value<'a>| Some((inner, text_of(inner).or(inner.field("json"))?));
        text.texts = blocks(content).filter_map(output).collect();
    }
    pieces
}

fn piece_kind(block: Value<'_>) -> PieceKind<'_> {
    let Some((key, inner)) = block.members().find(|(_, inner)| inner.non_null().is_some()) else {
        return PieceKind::Unknown;
    };
    let bytes = nested(inner, &["source", "bytes"]);
    match key {
        b"toolUse" => PieceKind::Call(Call {
            id: inner.field("toolUseId"),
            name: inner.field("name"),
            arguments: inner.field("input"),
        }),
        b"reasoningContent" => PieceKind::Thinking,
        b"image" => media(MediaKind::Image, bytes, None),
        b"video" | b"audio" => media(MediaKind::Recording, bytes, None),
        b"document" => {
            let is_text = ["text", "content"].iter().any(|key| nested(inner, &["source", key]).is_some());
            let kind = media(if is_text { MediaKind::Text } else { MediaKind::Pdf }, bytes, None);
            let is_cited = inner.field("citations").is_some_and(|citations| is_true(citations, "enabled"));
            if is_cited { required(kind) } else { kind }
        }
        b"searchResult" => required(media(MediaKind::Text, None, None)),
        b"guardContent" => match nested(inner, &["text", "text"]).and_then(text_of) {
            Some(text) => PieceKind::Text(text),
            None => media(MediaKind::Image, nested(inner, &["image", "source", "bytes"]), None),
        },
        b"citationsContent" => PieceKind::Hosted(None),
        // Later calls depend on these.
        b"toolAddition" | b"toolRemoval" => PieceKind::Fixed,
        _ => PieceKind::Unknown,
    }
}

/// Citations count such blocks, so text cannot take the place of one.
fn required(kind: PieceKind<'_>) -> PieceKind<'_> {
    match kind {
        PieceKind::Media(media) => PieceKind::Media(Media { is_required: true, ..media }),
        other => other,
    }
}
