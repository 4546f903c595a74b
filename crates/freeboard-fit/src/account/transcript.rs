//! Stores what a cut removes as one more segment of the conversation's transcript.

use freeboard_engine::transcript::{Content, Entry, SOURCE, segment};
use freeboard_util::format::truncate;
use freeboard_util::text::decode_lossy;
use freeboard_view::StorageStatus;

use crate::conversation::{Call, MediaKind, Piece, PieceKind, Position, Role};
use crate::cut::{Cut, Fate, TranscriptHandles};
use crate::notices::NoticeWriter;

const MAX_ARGUMENTS_IN_TITLE: usize = 120;
/// How a stub ends whose piece the store has no room for.
const NOT_KEPT_END: &str = "It was not kept: the store is too small.";
const WITHHELD: &[u8] = b"(This tool is set not to be stored.)";

/// The pieces that `cut` has removed and that the transcript of `stored` does not have. Thinking that is left out for
/// its signature is stored by itself.
pub(crate) fn missing<'a>(
    notices: &NoticeWriter<'a>,
    stored: &Cut,
    cut: &Cut,
) -> Vec<(Position, &'a Piece<'a>)> {
    let conversation = notices.conversation;
    let is_removed = |position: Position, piece| {
        cut.fate(conversation, position, piece) != Fate::Kept && !cut.drops_thinking(position.0, piece)
    };
    let is_stored = |position, piece| match stored.fate(conversation, position, piece) {
        Fate::Kept => false,
        Fate::Replaced(replacement) => replacement.is_in_transcript,
        Fate::Dropped => true,
    };
    let pieces = conversation.all_pieces().filter(|&(position, piece)| is_removed(position, piece));
    pieces.filter(|&(position, piece)| !(stored.transcript.is_some() && is_stored(position, piece))).collect()
}

/// Stores what is [`missing`], and notes that in `cut`.
pub(crate) fn extend(notices: &NoticeWriter, stored: &Cut, cut: &mut Cut) -> StorageStatus {
    let pieces = missing(notices, stored, cut);
    let previous = stored.transcript.as_ref();
    let status = match previous {
        Some(previous) if pieces.is_empty() => StorageStatus::Stored(previous.newest.clone()),
        _ => {
            let entries =
                pieces.into_iter().map(|(position, piece)| entry(notices, &[cut, stored], position, piece));
            notices.archive.store(&segment(previous.map(|handles| &*handles.newest), entries), SOURCE)
        }
    };
    // After a failure, the next segment has to hold everything.
    cut.transcript = status.handle().map(|newest| TranscriptHandles {
        oldest: previous.map_or(newest, |handles| &handles.oldest).into(),
        newest: newest.into(),
    });
    for replacement in cut.replacements_mut() {
        replacement.is_in_transcript = true;
    }
    status
}

/// If a segment has been evicted, stores all that `cut` has removed as the newest one. Returns whether it did.
pub(crate) fn restore(notices: &NoticeWriter, cut: &Cut) -> bool {
    let Some(TranscriptHandles { oldest, newest }) = &cut.transcript else { return false };
    let archive = notices.archive;
    let in_notice = cut.dropped_turns.as_ref().and_then(|dropped| dropped.notice.handle.as_ref());
    let earlier = Vec::from_iter([oldest].into_iter().chain(in_notice).filter(|handle| *handle != newest));
    if archive.contains(newest) && earlier.iter().all(|handle| archive.contains(handle)) {
        return false;
    }
    let pieces = missing(notices, &Cut::default(), cut).into_iter();
    archive.restore(
        newest,
        &segment(None, pieces.map(|(position, piece)| entry(notices, &[cut], position, piece))),
        SOURCE,
    );
    for handle in earlier {
        archive.restore(handle, &segment(Some(newest), []), SOURCE);
    }
    true
}

/// A piece that one of `cuts` has stored by itself is named by its handle.
fn entry<'a>(notices: &NoticeWriter, cuts: &[&Cut], position: Position, piece: &Piece<'a>) -> Entry<'a> {
    let conversation = notices.conversation;
    let may_store = notices.settings.may_store(piece);
    let described = |call: &Call| {
        let arguments = if may_store { call.arguments() } else { Default::default() };
        format!("{} {}", piece.source(), truncate(&decode_lossy(&arguments), MAX_ARGUMENTS_IN_TITLE))
    };
    let what = match (&piece.kind, conversation.items[position.0].role) {
        (PieceKind::Result(result), _) => format!("result of {}", described(&result.call).trim_end()),
        (PieceKind::Call(call), _) => format!("call of {}", truncate(&call.tool_name(), 80)),
        (PieceKind::Text(_), Role::Assistant) => "the assistant wrote".into(),
        (PieceKind::Text(_), _) => "the user wrote".into(),
        (PieceKind::Media(_), _) => piece.source(),
        (PieceKind::Thinking, _) => "thinking".into(),
        _ => "another block".into(),
    };
    let handle = cuts.iter().find_map(|cut| cut.replacement_at(position)?.notice.handle.clone());
    let content = match (&piece.kind, handle) {
        _ if !may_store => Content::Inline(WITHHELD.into()),
        (PieceKind::Media(media), Some(handle)) if media.kind != MediaKind::Text => {
            Content::Inline(format!("(Stored as {handle}.)").into_bytes().into())
        }
        (_, Some(handle)) => Content::Stored(handle),
        (_, None)
            if cuts[0]
                .replacement_at(position)
                .is_some_and(|stub| stub.notice.text.contains(NOT_KEPT_END)) =>
        {
            Content::Inline(NOT_KEPT_END.as_bytes().into())
        }
        (PieceKind::Call(call), _) => Content::Inline(call.arguments()),
        (PieceKind::Media(_), _) => Content::Inline(piece.block.raw().into()),
        // Its output may be under a key that is not known here.
        (PieceKind::Result(result), _) if result.texts.is_empty() && result.list.is_none() => {
            Content::Inline(piece.block.raw().into())
        }
        _ => Content::Inline(piece.content()),
    };
    Entry { position, title: format!("turn {}, {what}", conversation.turn_number(position.0)), content }
}
