//! Anthropic's messages and their blocks, read into a conversation.

use std::borrow::Cow;

use freeboard_json::{Kind, Splice, Value, array};

use super::REPLY_LIMIT_KEY;
use crate::conversation::{
    Call, Conversation, HistoryMode, Item, KnownAs, MediaKind, Piece, PieceKind, Role,
};
use crate::json::{blocks, nested, text_field};
use crate::providers::common::{
    add_reply_format, add_tools, media, read_piece, read_result, role_of, single_piece_item, text_block,
};

/// Fills in `conversation` from `root`, the object that has its messages.
pub(in crate::providers) fn read<'a>(conversation: &mut Conversation<'a>, root: Value<'a>) {
    conversation.items = conversation.list.items().map(read_item).collect();
    conversation.preamble = blocks(root.field("system")).map(|block| read_piece(block, piece_kind)).collect();
    conversation.reply_limit = root.field(REPLY_LIMIT_KEY);
    conversation.history_mode = history_mode(root);
    add_tools(conversation, root.field("tools"));
    add_reply_format(
        conversation,
        nested(root, &["output_config", "format"]).or(root.field("output_format")),
    );
    read_compactions_and_tool_references(conversation);
}

/// As the first release merged them.
pub(super) fn merge_system_messages<'a>(messages: &[Value<'a>]) -> Vec<Cow<'a, [u8]>> {
    let &[first, _, ..] = messages else {
        return messages.iter().map(|message| message.raw().into()).collect();
    };
    let content = messages.iter().flat_map(|message| blocks(message.get("content"))).map(as_block);
    let mut splice = Splice::new(first);
    splice.set(first, "content", array(content));
    vec![splice.finish().into()]
}

/// One message for the system messages that a cut has moved together, each with whether a user message has come
/// since. One that was for its own turn alone must not be shown again in a later place.
pub(crate) fn merge_moved_system_messages<'a>(moved: &[(Value<'a>, bool)]) -> Option<Cow<'a, [u8]>> {
    if let [(only, false)] = moved {
        return Some(only.raw().into());
    }
    let is_temporary = |message: Value| text_field(message, "clear_at") == "next_user_message";
    let shown = moved
        .iter()
        .filter(|&&(message, is_past)| !(is_past && is_temporary(message)))
        .map(|(message, _)| *message);
    let mut config = Vec::<(&[u8], Value)>::new();
    for (key, value) in
        moved.iter().filter_map(|(message, _)| message.field("output_config")).flat_map(Value::members)
    {
        config.retain(|(known, _)| *known != key);
        config.push((key, value));
    }
    let content =
        Vec::from_iter(shown.clone().flat_map(|message| blocks(message.field("content"))).map(as_block));
    let mut members = vec![br#""role":"system""#.to_vec()];
    if !content.is_empty() {
        members.push([br#""content":"#, &array(content)[..]].concat());
        members.extend(shown.clone().all(is_temporary).then(|| br#""clear_at":"next_user_message""#.into()));
    }
    if !config.is_empty() {
        let settings =
            Vec::from_iter(config.iter().map(|(key, value)| [b"\"", *key, b"\":", value.raw()].concat()));
        members.push([br#""output_config":{"#, &settings.join(&b',')[..], b"}"].concat());
    }
    (members.len() > 1).then(|| [b"{", &members.join(&b',')[..], b"}"].concat().into())
}

fn as_block(content: Value) -> Vec<u8> {
    content
        .text()
        .map_or_else(|| content.raw().into(), |text| text_block(Some("text"), &text, None).into_bytes())
}

/// The citations of a reply's text, which the API checks against the sources in the request.
pub(crate) fn citations<'a>(piece: &Piece<'a>) -> Option<Value<'a>> {
    let is_text = matches!(piece.kind, PieceKind::Text(_));
    piece.block.get("citations").filter(|citations| is_text && citations.kind() == Kind::Array)
}

/// The blocks that a stub replaces, if `piece` must keep its type: a result cannot mix search results with text.
pub(crate) fn content_to_replace<'a>(piece: &Piece<'a>) -> Option<Value<'a>> {
    let is_in_result = piece.result.is_some() && matches!(piece.kind, PieceKind::Media(_));
    (is_in_result && text_field(piece.block, "type") == "search_result")
        .then(|| piece.block.get("content"))?
}

fn history_mode(request: Value) -> HistoryMode {
    // Claude Code always sends an edit that keeps all thinking, which changes nothing.
    let trims = |edit: Value| {
        !edit.field("keep").is_some_and(|keep| keep.is("all") || text_field(keep, "type") == "all")
    };
    if nested(request, &["thread", "previous_message_id"]).is_some() {
        HistoryMode::NewItemsOnly
    } else if blocks(nested(request, &["context_management", "edits"])).any(trims)
        || request.field("mcp_servers").is_some()
    {
        HistoryMode::Altered
    } else {
        HistoryMode::Whole
    }
}

/// Finds where the provider has compacted the history, and which deferred tools it has loaded.
fn read_compactions_and_tool_references(conversation: &mut Conversation) {
    let fixed = conversation.all_pieces().filter(|(_, piece)| matches!(piece.kind, PieceKind::Fixed));
    let mut unread: Vec<_> = fixed.map(|((item, _), piece)| (item, piece.block)).collect();
    while let Some((item, block)) = unread.pop() {
        match &*text_field(block, "type") {
            "compaction" if block.field("content").is_some() => {
                conversation.compacted_until = conversation.compacted_until.max(item);
            }
            "tool_reference" => {
                conversation.loaded_tools.extend([text_field(block, "tool_name"), text_field(block, "name")]);
            }
            _ => {
                let inner = ["content", "tool_references", "tool"].map(|key| block.field(key));
                unread.extend(inner.into_iter().flat_map(blocks).map(|inner| (item, inner)));
            }
        }
    }
}

fn read_item(value: Value<'_>) -> Item<'_> {
    let role = role_of(value);
    if role == Role::Unknown {
        return single_piece_item(value, role, PieceKind::Fixed);
    }
    let content = value.field("content");
    let mut pieces = Vec::new();
    for block in blocks(content) {
        if text_field(block, "type") != "tool_result" {
            pieces.push(read_block(block));
            continue;
        }
        pieces.extend(read_result(block, block.field("tool_use_id"), block.field("content"), piece_kind));
        // More results of its call may come in any later turn.
        let running = block.field("status").filter(|status| status.is("running"));
        pieces.extend(
            running.map(|status| Piece { result: Some(block), ..Piece::new(PieceKind::Fixed, status) }),
        );
    }
    Item { value, role, content, pieces }
}

fn read_block(block: Value<'_>) -> Piece<'_> {
    let mut piece = read_piece(block, piece_kind);
    if matches!(piece.kind, PieceKind::Text(_) | PieceKind::Thinking) {
        return piece;
    }
    // What a script calls, and what it gets, never reaches the model.
    piece.depends_on = nested(block, &["caller", "tool_id"]);
    piece.is_hidden = piece.depends_on.is_some();
    match &*text_field(block, "type") {
        "server_tool_use" => piece.may_run_on = true,
        "advisor_tool_result" | "container_upload" | "mcp_tool_listing" => {
            piece.first_release = KnownAs::UnknownBlock
        }
        "fallback" => {
            piece.first_release = KnownAs::UnknownBlock;
            piece.is_hidden = true;
        }
        _ if matches!(piece.kind, PieceKind::Unknown) => piece.depends_on = block.field("tool_use_id"),
        _ => {}
    }
    piece
}

fn piece_kind(block: Value<'_>) -> PieceKind<'_> {
    let source = || nested(block, &["source", "data"]).or(nested(block, &["source", "url"]));
    let is_text =
        || nested(block, &["source", "type"]).is_some_and(|kind| kind.is("text") || kind.is("content"));
    match &*text_field(block, "type") {
        "image" => media(MediaKind::Image, source(), None),
        "document" if !is_text() => media(MediaKind::Pdf, source(), None),
        "document" | "search_result" => media(MediaKind::Text, nested(block, &["source", "data"]), None),
        "thinking" | "redacted_thinking" => PieceKind::Thinking,
        "tool_use" | "server_tool_use" | "mcp_tool_use" => PieceKind::Call(Call {
            id: block.field("id"),
            name: block.field("name"),
            arguments: block.field("input"),
        }),
        "web_search_tool_result"
        | "web_fetch_tool_result"
        | "code_execution_tool_result"
        | "bash_code_execution_tool_result"
        | "text_editor_code_execution_tool_result"
        | "mcp_tool_result"
        | "advisor_tool_result"
        | "browser_state"
        | "container_upload"
        | "fallback"
        | "mcp_tool_listing" => PieceKind::Hosted(block.field("tool_use_id")),
        // These load tools, or stand for all before them.
        "tool_reference" | "tool_search_tool_result" | "tool_addition" | "tool_removal" | "compaction" => {
            PieceKind::Fixed
        }
        _ => PieceKind::Unknown,
    }
}
