//! Gemini's contents and their parts, read into a conversation.

use freeboard_json::{Kind, Value};

use super::{CONFIG_KEY, REPLY_LIMIT_KEY};
use crate::conversation::{
    Call, Conversation, HistoryMode, Item, KnownAs, MediaKind, Piece, PieceKind, ResultText, Role,
};
use crate::json::{any_case_field, blocks, is_true};
use crate::providers::common::{add_reply_format, add_tools, media, read_piece, role_of, single_piece_item};

/// Parts that the provider writes itself, and that the first release did not know.
const NEWER_HOSTED_PARTS: [&str; 3] = ["toolCall", "toolResponse", "audioTranscription"];

/// Fills in `conversation` from `root`, the object that has its messages.
pub(in crate::providers) fn read<'a>(conversation: &mut Conversation<'a>, root: Value<'a>) {
    let config = |key: &str| any_case_field(any_case_field(root, CONFIG_KEY)?, key);
    conversation.items = conversation.list.items().map(read_item).collect();
    let instruction =
        any_case_field(root, "systemInstruction").map(|content| content.field("parts").unwrap_or(content));
    conversation.preamble = blocks(instruction).map(|part| read_piece(part, piece_kind)).collect();
    conversation.reply_limit = config(REPLY_LIMIT_KEY);
    add_tools(conversation, root.field("tools"));
    add_reply_format(conversation, config("responseJsonSchema").or(config("responseSchema")));
    if any_case_field(root, "cachedContent").is_some() {
        conversation.history_mode = HistoryMode::Altered;
    }
}

fn read_item(value: Value<'_>) -> Item<'_> {
    let role = if value.field("role").is_some() { role_of(value) } else { Role::User };
    let content = value.field("parts");
    let mut pieces = Vec::new();
    if role == Role::Unknown || content.is_none() {
        return single_piece_item(value, Role::Unknown, PieceKind::Fixed);
    }
    for part in blocks(content) {
        match any_case_field(part, "functionResponse") {
            Some(response) => pieces.extend(read_result(part, response)),
            None if is_true(part, "thought") => {
                pieces.push(Piece::new(PieceKind::Thinking, part));
            }
            None => {
                let mut piece = read_piece(part, piece_kind);
                if matches!(piece.kind, PieceKind::Hosted(_)) && has_any(part, &NEWER_HOSTED_PARTS) {
                    piece.first_release = KnownAs::UnknownBlock;
                }
                // The signature of a generated image encodes that image, which is counted once.
                let is_hidden = matches!(piece.kind, PieceKind::Media(_));
                let signature = any_case_field(part, "thoughtSignature");
                pieces.push(piece);
                pieces.extend(
                    signature.map(|signature| Piece {
                        is_hidden,
                        ..Piece::new(PieceKind::Hosted(None), signature)
                    }),
                );
            }
        }
    }
    Item { value, role, content, pieces }
}

fn read_result<'a>(part: Value<'a>, answer: Value<'a>) -> impl Iterator<Item = Piece<'a>> {
    let call = Call { id: answer.field("id"), name: answer.field("name"), arguments: None };
    // Most responses are one string under a key such as `output`, and that string is what the tool said.
    let texts = answer.field("response").map(|response| {
        let mut values = response.members().map(|(_, value)| value);
        let only = values.next().filter(|only| only.kind() == Kind::String && values.next().is_none());
        (response, only.unwrap_or(response))
    });
    let list = answer.field("parts");
    let text = Piece::new(PieceKind::Result(ResultText { call, list, texts: Vec::from_iter(texts) }), part);
    let others = blocks(list).map(|inner| Piece::new(piece_kind(inner), inner));
    [text].into_iter().chain(others).map(move |piece| Piece { result: Some(part), ..piece })
}

fn piece_kind(part: Value<'_>) -> PieceKind<'_> {
    if let Some(call) = any_case_field(part, "functionCall") {
        return PieceKind::Call(Call {
            id: call.field("id"),
            name: call.field("name"),
            arguments: call.field("args"),
        });
    }
    if let Some(data) = any_case_field(part, "inlineData").or(any_case_field(part, "fileData")) {
        let media_type = any_case_field(data, "mimeType").and_then(Value::text).unwrap_or_default();
        let kind = match media_type.split('/').next() {
            Some("image") => MediaKind::Image,
            Some("audio" | "video") => MediaKind::Recording,
            _ => MediaKind::Pdf,
        };
        return media(
            kind,
            data.field("data"),
            any_case_field(part, "mediaResolution").and_then(|resolution| resolution.field("level")),
        );
    }
    let is_hosted =
        has_any(part, &["executableCode", "codeExecutionResult"]) || has_any(part, &NEWER_HOSTED_PARTS);
    if is_hosted || part.members().count() == usize::from(any_case_field(part, "thoughtSignature").is_some())
    {
        PieceKind::Hosted(None)
    } else {
        PieceKind::Unknown
    }
}

fn has_any(part: Value, keys: &[&str]) -> bool {
    keys.iter().any(|key| any_case_field(part, key).is_some())
}
