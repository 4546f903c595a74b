//! The items of Responses, read into a conversation.

use freeboard_json::{Kind, Value};

use super::REPLY_LIMIT_KEY;
use crate::conversation::{
    Call, Conversation, HistoryMode, Item, KnownAs, Media, MediaKind, Piece, PieceKind, Role,
};
use crate::json::{blocks, is_true, nested, text_field};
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

/// Calls that the first release did not know. Their outputs go with them, and no stub stands in for those.
const OTHER_CALLS: [&str; 6] = [
    "clock_call",
    "mcp_approval_request",
    "multi_agent_call",
    "program",
    "video_metadata_call",
    "video_read_call",
];

/// Answers to those, and notes on one turn.
const TURN_ITEMS: [&str; 9] = [
    "agent_message",
    "clock_call_output",
    "current_time_reminder",
    "mcp_approval_response",
    "multi_agent_call_output",
    "program_output",
    "reasoning_deadline",
    "video_metadata_call_output",
    "video_read_call_output",
];

/// These define tools or settings for later turns, or stand for earlier ones.
const LASTING_ITEMS: [&str; 7] = [
    "additional_tools",
    "compaction",
    "compaction_trigger",
    "configuration_update",
    "mcp_list_tools",
    "tool_search_call",
    "tool_search_output",
];

/// The model reads the video by calls, so the reference itself is small. The first release did not know it.
const VIDEO_REFERENCE: &str = "input_video_reference";

/// What an item that the server has stored is taken to cost.
const REFERENCE_TOKENS: usize = 150;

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
        // What a program calls, and what it gets, never reaches the model.
        let program = nested(value, &["caller", "caller_id"]);
        for piece in &mut item.pieces {
            piece.depends_on = piece.depends_on.or(program);
            piece.is_hidden |= program.is_some();
            piece.may_run_on |= is_true(value, "async");
            if matches!(piece.kind, PieceKind::Hosted(_))
                && text_field(piece.block, "type") == VIDEO_REFERENCE
            {
                piece.first_release = KnownAs::UnknownBlock;
            }
        }
        match &*text_field(value, "type") {
            // Codex's tools. They are counted as tools, and not again as an item.
            "additional_tools" => {
                add_tools(conversation, value.field("tools"));
                item.pieces.clear();
            }
            _ => has_references |= is_reference(value),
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
        kind if is_reference(value) => {
            let known_as = if kind.is_empty() { KnownAs::UnknownItem } else { KnownAs::UnknownBlock };
            let piece = Piece {
                first_release: known_as,
                tokens: REFERENCE_TOKENS.into(),
                ..Piece::new(PieceKind::Hosted(None), value)
            };
            Item { value, role: Role::Assistant, content: None, pieces: vec![piece] }
        }
        "reasoning" => single_piece_item(value, Role::Assistant, PieceKind::Thinking),
        "image_generation_call" if value.field("result").is_some() => {
            let image = Media {
                kind: MediaKind::Image,
                source: value.field("result"),
                detail: None,
                is_required: true,
            };
            single_piece_item(value, Role::Assistant, PieceKind::Media(image))
        }
        kind if HOSTED_CALLS.contains(&kind) => {
            single_piece_item(value, Role::Assistant, PieceKind::Hosted(value.field("approval_request_id")))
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
        kind if LASTING_ITEMS.contains(&kind) => single_piece_item(value, Role::Unknown, PieceKind::Fixed),
        kind => read_newer_item(value, kind),
    }
}

/// Its type may be left out.
fn is_reference(item: Value) -> bool {
    let is_bare = item.field("id").is_some() && ["type", "role"].iter().all(|key| item.field(key).is_none());
    is_bare || text_field(item, "type") == "item_reference"
}

/// A kind that no list here has is paired by its `call_id` if it is named like a call, and else stays.
fn read_newer_item<'a>(value: Value<'a>, kind: &str) -> Item<'a> {
    let call_id = value.field("call_id");
    let is_call = OTHER_CALLS.contains(&kind) || (kind.ends_with("_call") && call_id.is_some());
    let (role, piece) = if is_call {
        let call = Call {
            id: call_id.or(value.field("id")),
            name: value.field("name").or(value.field("type")),
            arguments: Some(value),
        };
        (Role::Assistant, Piece { may_run_on: kind == "program", ..Piece::new(PieceKind::Call(call), value) })
    } else if TURN_ITEMS.contains(&kind) || (kind.ends_with("_call_output") && call_id.is_some()) {
        // As a result it goes with its turn, and with no role it does not part a reply from its reasoning.
        let answered = call_id.or(value.field("approval_request_id"));
        (Role::Unknown, Piece { result: Some(value), ..Piece::new(PieceKind::Hosted(answered), value) })
    } else {
        return single_piece_item(value, Role::Unknown, PieceKind::Unknown);
    };
    Item { value, role, content: None, pieces: vec![Piece { first_release: KnownAs::UnknownItem, ..piece }] }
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
        "input_audio" => media(
            MediaKind::Recording,
            nested(part, &["input_audio", "data"]).or(part.field("audio_url")),
            None,
        ),
        "refusal" | VIDEO_REFERENCE => PieceKind::Hosted(None),
        _ => PieceKind::Unknown,
    }
}
