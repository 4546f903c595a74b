//! Makes a new cut: which of the steps in `docs/window.md` are taken, and what they mean for thinking.

mod announce;
mod last_resort;
mod old_turns;
mod views;

use std::ops::Range;

use crate::activity;
use crate::conversation::{Conversation, HistoryMode, Piece, PieceKind, Pin, Position, Turn};
use crate::cost::Cost;
use crate::cut::{Cut, DroppedThinking, Fate};
use crate::notices::NoticeWriter;
use crate::sizes::RequestSizer;
use crate::summary::SummaryJob;

/// Steps 1 and 2 cut down to this share of the budget above the floor, so that the next cut is many turns away.
const LOW_WATER: f64 = 0.6;
/// A stub must save at least this many tokens or bytes to be worth what it hides.
const MIN_SAVING: Cost = Cost { tokens: 20, bytes: 200, images: 0 };
/// The smallest view that says something.
const SMALL_VIEW: Cost = Cost::of_text(300);

/// What a request may cost, in estimated tokens.
#[derive(Clone, Copy)]
pub(crate) struct CostLimits {
    /// Over this, the provider refuses.
    pub(crate) hard: Cost,
    /// The same, less the deferred tools that are not loaded. Over this, steps 1 and 2 are taken.
    pub(crate) soft: Cost,
    /// The same as `hard`, with room for only a short reply.
    pub(crate) last_resort: Cost,
    /// Over this many tokens, steps 1 and 2 are taken by the user's choice.
    pub(crate) compact_at: usize,
}

/// Extends the previous cut, step by step, until the request is within its limits.
pub(crate) struct Cutter<'a> {
    conversation: &'a Conversation<'a>,
    sizer: &'a RequestSizer<'a>,
    notices: &'a NoticeWriter<'a>,
    /// The cut that was made before, as the provider has seen it.
    previous: &'a Cut,
    /// What the request costs with that. On most turns nothing else is measured.
    previous_cost: Cost,
    summary_job: Option<&'a SummaryJob<'a>>,
    cut: Cut,
    /// The cut as it was when its transcript was last stored.
    announced: Cut,
    /// What has no stronger reason than this to stay may be cut.
    given_up: Pin,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(
        sizer: &'a RequestSizer<'a>,
        notices: &'a NoticeWriter<'a>,
        (previous, previous_cost): (&'a Cut, Cost),
        summary_job: Option<&'a SummaryJob<'a>>,
    ) -> Self {
        Self {
            conversation: sizer.conversation,
            sizer,
            notices,
            previous,
            previous_cost,
            summary_job,
            cut: previous.clone(),
            announced: Cut::default(),
            given_up: Pin::None,
        }
    }

    pub(crate) fn finish(mut self) -> Cut {
        if self.cut != *self.previous {
            self.leave_out_citations();
        }
        self.drop_invalidated_thinking();
        self.cut.forget_dropped_replacements(self.conversation);
        self.cut
    }

    /// Cuts as far as it must, and if that is not enough, as far as it can.
    pub(crate) fn fit(&mut self, limits: CostLimits) {
        self.drop_invalidated_thinking();
        let total = self.total();
        if (total.is_within(limits.soft) && total.tokens <= limits.compact_at)
            || total.is_within(self.threshold(limits))
        {
            return;
        }
        self.announced = self.cut.clone();
        self.leave_first_release();
        let limits = self.make_room_for_what_stays(limits);
        let hard = limits.hard;
        let is_old_changed = !self.total().is_within(limits.soft) && self.view_huge_results(hard);
        let threshold = self.threshold(limits);
        if self.has_history() && (is_old_changed || !self.total().is_within(threshold)) {
            self.cut_old_turns(threshold);
        }
        self.drop_invalidated_thinking();
        self.shrink_newest_results(hard - announce::SEARCH_COST, SMALL_VIEW, hard);
        self.give_up_pinned(hard);
        self.shrink_newest_results(hard, Cost::default(), hard);
        self.announce_views(hard);
    }

    /// The cost from which steps 1 and 2 are taken.
    fn threshold(&self, limits: CostLimits) -> Cost {
        let floor = self.floor();
        // Deferred tools that do not fit even above the floor are not worth a cut.
        let limit = if floor.is_within(limits.soft) { limits.soft } else { limits.hard };
        // So near the floor, every turn would need a cut.
        let chosen = limits.compact_at.max(floor.tokens.saturating_add(limits.compact_at / 3));
        Cost { tokens: limit.tokens.min(chosen), ..limit }
    }

    /// Whether there are old turns to cut, and a cut is recorded.
    fn has_history(&self) -> bool {
        self.conversation.history_mode != HistoryMode::NewItemsOnly
    }

    /// A cut of the first release is repeated as it was, until a new one is needed anyway.
    fn leave_first_release(&mut self) {
        if !std::mem::take(&mut self.cut.is_first_release) {
            return;
        }
        let conversation = self.conversation;
        self.cut.replacements_mut().retain(|replacement| {
            conversation.piece(replacement.position).is_some_and(|piece| !piece.is_hidden)
        });
        if let Some(mut dropped) = self.cut.dropped_turns.take() {
            let end = std::mem::take(&mut dropped.end).min(conversation.newest_start());
            dropped.cover(&conversation.turns, |turn| turn.items.end <= end && self.may_drop(turn));
            dropped.users_end = dropped.users_end.min(dropped.end);
            self.cut.dropped_turns = Some(dropped).filter(|dropped| dropped.end > 0);
        }
        self.announce(Cost::default());
    }

    /// Leaves out all the thinking so far.
    pub(crate) fn drop_thinking(&mut self) {
        let conversation = self.conversation;
        let last =
            conversation.all_pieces().filter(|(_, piece)| matches!(piece.kind, PieceKind::Thinking)).last();
        let Some(end) = last.map(|((item, _), _)| item + 1) else { return };
        if self.cut.thinking.as_ref().is_none_or(|thinking| thinking.end < end) {
            let announced_at =
                conversation.turns.last().map_or(conversation.items.len(), |turn| turn.items.start);
            self.cut.thinking =
                Some(DroppedThinking { end, announced_at, notice: self.notices.for_dropped_thinking(end) });
        }
    }

    /// On a model that binds thinking to all before it, leaves it out if any follows something that has changed.
    fn drop_invalidated_thinking(&mut self) {
        if !self.sizer.estimator.model.binds_thinking() || self.cut == *self.previous {
            return;
        }
        let conversation = self.conversation;
        // Notices go with the user's earlier words.
        let notice = |cut: &Cut| cut.dropped_turns.as_ref().map(|dropped| dropped.notice.text.clone());
        let mut is_changed = notice(&self.cut) != notice(self.previous)
            || self.cut.is_first_release != self.previous.is_first_release
            || self.cut.citations_end != self.previous.citations_end;
        let is_invalidated = conversation.all_pieces().any(|(position, piece)| {
            let fate = self.cut.fate(conversation, position, piece);
            is_changed |= fate.text() != self.previous.fate(conversation, position, piece).text();
            is_changed && fate == Fate::Kept && matches!(piece.kind, PieceKind::Thinking)
        });
        if is_invalidated {
            self.drop_thinking();
        }
    }

    fn total(&self) -> Cost {
        if self.cut == *self.previous { self.previous_cost } else { self.sizer.measure(&self.cut).1 }
    }

    fn cost(&self, position: Position, piece: &Piece) -> Cost {
        self.sizer.cost_in(&self.cut, position, piece)
    }

    /// Why the result that has `piece` must outlast the others. One that is a stub has lost its reason.
    fn pin(&self, position: Position, piece: &Piece) -> Pin {
        if piece.result.is_none()
            || self.cut.replacement_at(position).is_some_and(|replacement| !replacement.is_view)
        {
            return Pin::None;
        }
        let is_exempt = self.notices.settings.policy_for(piece).is_exempt;
        activity::pin(piece).max(if is_exempt { Pin::Exempt } else { Pin::None })
    }

    fn may_drop(&self, turn: &Turn) -> bool {
        let mut pieces = self.conversation.pieces(turn.items.clone());
        turn.pin <= self.given_up
            && pieces.all(|(position, piece)| self.pin(position, piece) <= self.given_up)
    }

    /// The pieces in `items` that are still sent, and that something may stand in for now.
    fn replaceable(&self, items: Range<usize>) -> impl Iterator<Item = (Position, &'a Piece<'a>)> {
        self.replaceable_at_all(items).filter(|&(position, piece)| self.pin(position, piece) <= self.given_up)
    }

    /// The same, with those that are pinned.
    fn replaceable_at_all(&self, items: Range<usize>) -> impl Iterator<Item = (Position, &'a Piece<'a>)> {
        let conversation = self.conversation;
        conversation.pieces(items).filter(move |&(position, piece)| {
            conversation.is_replaceable(position.0, piece)
                && self.cut.fate(conversation, position, piece) != Fate::Dropped
        })
    }
}
