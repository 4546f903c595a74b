//! The items of Responses, read into a conversation.

use freeboard_json::{Kind, Value};

use super::REPLY_LIMIT_KEY;
use crate::conversation::{Call, Conversation, HistoryMode, Item, Media, MediaKind, PieceKind, Role};
use crate::json::{blocks, nested, text_field};
use crate::providers::common::{
    add_reply_format, add_tools, media, read_piece, read_result, role_of, single_piece_item,
};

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
pub(super) const HOSTED_CALLS: [&str; 5] =
    ["web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"];

/// Fills in `conversation` from `root`, the object that has its messages.
pub(in crate::providers) fn read<'a>(conversation: &mut Conversation<'a>, root: Value<'a>) {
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
