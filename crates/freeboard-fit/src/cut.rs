//! A cut: all that differs between what the client sends and what the provider gets. It is stored, as JSON.
//!
//! It names pieces by their positions, and holds our own text in full. So it can be repeated on any request that
//! extends the same history, by any later version, with that request's own cache markers.

use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, Piece, PieceKind, Position, Role};

/// What is replaced and dropped in one history. The serde names here are the store's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cut {
    /// Sorted by position.
    #[serde(rename = "swaps")]
    replacements: Vec<Replacement>,
    #[serde(rename = "gap")]
    pub(crate) dropped_turns: Option<DroppedTurns>,
    pub(crate) thinking: Option<DroppedThinking>,
}

/// Text of ours, and what it stands for if we stored that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub(crate) text: String,
    pub(crate) handle: Option<String>,
}

/// A stub or a view in the place of one piece.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Replacement {
    #[serde(rename = "place")]
    pub(crate) position: Position,
    pub(crate) is_view: bool,
    pub(crate) notice: Notice,
}

/// The turns before the item `end` are gone, and the notice comes before that item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DroppedTurns {
    pub(crate) end: usize,
    /// What the user wrote before this item is gone too, except the task.
    pub(crate) users_end: usize,
    pub(crate) notice: Notice,
    /// It is part of the notice too. It may cover fewer turns than were dropped.
    pub(crate) summary: Option<Summary>,
    /// The attempts at a summary that have failed since the last success.
    pub(crate) failures: Option<SummaryFailures>,
}

/// A model's summary of all before the item `end`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) end: usize,
    pub(crate) text: String,
}

/// The attempts at a summary that have failed in a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SummaryFailures {
    pub(crate) count: u32,
    /// Why the last one failed.
    pub(crate) cause: String,
    /// No summary is asked for until the history has this many turns.
    pub(crate) retry_at: usize,
}

/// The thinking before the item `end` is left out, and the notice comes before the item `announced_at`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DroppedThinking {
    pub(crate) end: usize,
    pub(crate) announced_at: usize,
    pub(crate) notice: Notice,
}

/// What a cut does with one piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate<'a> {
    Kept,
    Replaced(&'a Replacement),
    Dropped,
}

impl Cut {
    pub(crate) fn replacements(&self) -> &[Replacement] {
        &self.replacements
    }

    pub(crate) fn replacement_at(&self, position: Position) -> Option<&Replacement> {
        self.replacements
            .binary_search_by_key(&position, |replacement| replacement.position)
            .ok()
            .map(|index| &self.replacements[index])
    }

    /// Adds replacements. Each supersedes an earlier one of the same piece.
    pub(crate) fn add(&mut self, replacements: Vec<Replacement>) {
        self.replacements.splice(..0, replacements);
        self.replacements.sort_by_key(|replacement| replacement.position);
        self.replacements.dedup_by_key(|replacement| replacement.position);
    }

    /// Forgets the replacements of pieces that have gone altogether.
    pub(crate) fn forget_dropped_replacements(&mut self, conversation: &Conversation) {
        let mut replacements = std::mem::take(&mut self.replacements);
        replacements.retain(|replacement| {
            conversation
                .piece(replacement.position)
                .is_some_and(|piece| self.fate(conversation, replacement.position, piece) != Fate::Dropped)
        });
        self.replacements = replacements;
    }

    pub(crate) fn fate(&self, conversation: &Conversation, position: Position, piece: &Piece) -> Fate<'_> {
        let item = position.0;
        let is_dropped_thinking = matches!(piece.kind, PieceKind::Thinking)
            && self.thinking.as_ref().is_some_and(|thinking| item < thinking.end);
        let is_in_dropped_turn = self.dropped_turns.as_ref().is_some_and(|dropped| {
            if conversation.is_from_user(item, piece) {
                item < dropped.users_end && conversation.is_replaceable(item, piece)
            } else {
                item < dropped.end && goes_with_its_turn(conversation, item, piece)
            }
        });
        if is_dropped_thinking || is_in_dropped_turn {
            Fate::Dropped
        } else {
            self.replacement_at(position).map_or(Fate::Kept, Fate::Replaced)
        }
    }

    /// Whether anything of an item is sent.
    pub(crate) fn keeps(&self, conversation: &Conversation, index: usize) -> bool {
        let item = &conversation.items[index];
        if item.pieces.is_empty() {
            let is_in_dropped_turn = self
                .dropped_turns
                .as_ref()
                .is_some_and(|dropped| index < dropped.end && !conversation.is_anchored(index));
            return !(is_in_dropped_turn && item.role == Role::Assistant);
        }
        conversation
            .pieces(index..index + 1)
            .any(|(position, piece)| self.fate(conversation, position, piece) != Fate::Dropped)
    }

    /// The messages of ours that are added, each with the item that it comes before.
    pub(crate) fn insertions(&self) -> impl Iterator<Item = (usize, &Notice)> {
        let dropped = self.dropped_turns.iter().map(|dropped| (dropped.end, &dropped.notice));
        dropped.chain(self.thinking.iter().map(|thinking| (thinking.announced_at, &thinking.notice)))
    }
}

/// Whether a piece goes when its turn does.
pub(crate) fn goes_with_its_turn(conversation: &Conversation, item: usize, piece: &Piece) -> bool {
    (conversation.items[item].role == Role::Assistant || piece.result.is_some())
        && !conversation.is_anchored(item)
}
