//! A cut: all that differs between what the client sends and what the provider gets. It is stored, as JSON.
//!
//! It names pieces by their positions, and holds our own text in full. So it can be repeated on any request that
//! extends the same history, by any later version, with that request's own cache markers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, KnownAs, Piece, PieceKind, Position, Role, Turn};

/// What is replaced and dropped in one history. The serde names here are the store's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cut {
    /// Sorted by position.
    #[serde(rename = "swaps")]
    replacements: Vec<Replacement>,
    #[serde(rename = "gap")]
    pub(crate) dropped_turns: Option<DroppedTurns>,
    pub(crate) thinking: Option<DroppedThinking>,
    /// It is repeated by the rules of the first release, whose records do not have this field.
    #[serde(default = "yes")]
    pub(crate) is_first_release: bool,
    /// The citations before this item are left out, since a source that they count or name has gone.
    #[serde(default)]
    pub(crate) citations_end: usize,
    #[serde(default)]
    pub(crate) transcript: Option<TranscriptHandles>,
}

fn yes() -> bool {
    true
}

/// The ends of the chain of segments that holds all that was removed. The store evicts the oldest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TranscriptHandles {
    pub(crate) oldest: String,
    pub(crate) newest: String,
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
    /// The transcript has its piece.
    #[serde(default, rename = "listed")]
    pub(crate) is_in_transcript: bool,
    /// Where in its text our account of all that was removed starts, if it has that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) account_at: Option<usize>,
}

impl Replacement {
    pub(crate) fn new(position: Position, is_view: bool, notice: Notice) -> Self {
        Self { position, is_view, notice, is_in_transcript: false, account_at: None }
    }
}

/// The turns before the item `end` are gone, and the notice comes before that item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DroppedTurns {
    pub(crate) end: usize,
    /// What the user wrote before this item is gone too, except the task.
    pub(crate) users_end: usize,
    /// The items before `end` that stay all the same, in order.
    #[serde(default)]
    pub(crate) kept: Vec<Range<usize>>,
    /// The notice has our account of all that was removed.
    #[serde(default)]
    pub(crate) has_account: bool,
    pub(crate) notice: Notice,
    /// It is part of the notice too. It may cover fewer turns than were dropped.
    pub(crate) summary: Option<Summary>,
    /// The attempts at a summary that have failed since the last success.
    pub(crate) failures: Option<SummaryFailures>,
}

impl DroppedTurns {
    pub(crate) fn is_kept(&self, item: usize) -> bool {
        self.kept
            .get(self.kept.partition_point(|items| items.end <= item))
            .is_some_and(|items| items.contains(&item))
    }

    pub(crate) fn has(&self, turn: &Turn) -> bool {
        turn.items.start < self.end && !self.is_kept(turn.items.start)
    }

    /// How many of the turns that end by the item `end` are gone.
    pub(crate) fn count(&self, conversation: &Conversation, end: usize) -> usize {
        conversation.turns.iter().filter(|turn| turn.items.end <= end && self.has(turn)).count()
    }

    /// Makes it cover those of `turns` for which `goes` holds, and no others.
    pub(crate) fn cover(&mut self, turns: &[Turn], goes: impl Fn(&Turn) -> bool) {
        self.end = turns.iter().rfind(|turn| goes(turn)).map_or(0, |turn| turn.items.end).max(self.end);
        let staying = turns.iter().filter(|turn| turn.items.start < self.end && !goes(turn));
        let opening = 0..turns.first().map_or(self.end, |turn| turn.items.start);
        self.kept = [opening].into_iter().chain(staying.map(|turn| turn.items.clone())).collect();
    }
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

impl<'a> Fate<'a> {
    /// What is sent in the place of the piece, unless it is kept.
    pub(crate) fn text(self) -> Option<&'a str> {
        match self {
            Self::Kept => None,
            Self::Replaced(replacement) => Some(&replacement.notice.text),
            Self::Dropped => Some(""),
        }
    }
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

    pub(crate) fn replacements_mut(&mut self) -> &mut Vec<Replacement> {
        &mut self.replacements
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
        if self.drops_thinking(item, piece) || self.drops_with_turns(conversation, item, piece) {
            Fate::Dropped
        } else {
            self.replacement_at(position).map_or(Fate::Kept, Fate::Replaced)
        }
    }

    pub(crate) fn drops_thinking(&self, item: usize, piece: &Piece) -> bool {
        matches!(piece.kind, PieceKind::Thinking)
            && self.thinking.as_ref().is_some_and(|thinking| item < thinking.end)
    }

    fn drops_with_turns(&self, conversation: &Conversation, item: usize, piece: &Piece) -> bool {
        let Some(dropped) = self.dropped_turns.as_ref().filter(|dropped| item < dropped.end) else {
            return false;
        };
        if self.is_first_release && piece.first_release != KnownAs::Same {
            return false;
        }
        if conversation.is_from_user(item, piece) {
            let is_kept = !self.is_first_release && dropped.is_kept(item);
            item < dropped.users_end && !is_kept && conversation.is_replaceable(item, piece)
        } else {
            is_part_of_turn(conversation, item, piece) && !dropped.is_kept(item)
        }
    }

    /// Whether anything of an item is sent.
    pub(crate) fn keeps(&self, conversation: &Conversation, index: usize) -> bool {
        let item = &conversation.items[index];
        if item.pieces.is_empty() {
            let is_in_dropped_turn = self
                .dropped_turns
                .as_ref()
                .is_some_and(|dropped| index < dropped.end && !dropped.is_kept(index));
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
pub(crate) fn is_part_of_turn(conversation: &Conversation, item: usize, piece: &Piece) -> bool {
    conversation.items[item].role == Role::Assistant || piece.result.is_some()
}
