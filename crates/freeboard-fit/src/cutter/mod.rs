//! Makes a new cut: which of the steps in `docs/window.md` are taken, and what they mean for thinking.

mod old_turns;
mod views;

use std::ops::Range;

use crate::conversation::{Conversation, HistoryMode, Piece, PieceKind, Position};
use crate::cost::Cost;
use crate::cut::{Cut, DroppedThinking, DroppedTurns, Fate, SummaryFailures};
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
}

/// Extends the previous cut, step by step, until the request is within its limits.
pub(crate) struct Cutter<'a> {
    conversation: &'a Conversation<'a>,
    sizer: &'a RequestSizer<'a>,
    notices: &'a NoticeWriter<'a>,
    /// The cut that was made before, as the provider has seen it.
    previous: &'a Cut,
    summary_job: Option<&'a SummaryJob<'a>>,
    cut: Cut,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(
        sizer: &'a RequestSizer<'a>,
        notices: &'a NoticeWriter<'a>,
        previous: &'a Cut,
        summary_job: Option<&'a SummaryJob<'a>>,
    ) -> Self {
        Self {
            conversation: sizer.conversation,
            sizer,
            notices,
            previous,
            summary_job,
            cut: previous.clone(),
        }
    }

    pub(crate) fn finish(mut self) -> Cut {
        self.drop_invalidated_thinking();
        self.cut.forget_dropped_replacements(self.conversation);
        self.cut
    }

    /// Cuts as far as it must, and if that is not enough, as far as it can.
    pub(crate) fn fit(&mut self, CostLimits { hard, soft }: CostLimits) {
        self.drop_invalidated_thinking();
        if self.total().is_within(soft) {
            return;
        }
        // Deferred tools that do not fit even above the floor are not worth a cut.
        let floor = self.floor();
        let soft = if floor.is_within(soft) { soft } else { hard };
        if self.total().is_within(soft) {
            return;
        }
        let is_old_changed = self.view_huge_results(hard);
        if self.conversation.history_mode != HistoryMode::NewItemsOnly
            && (is_old_changed || !self.total().is_within(soft))
        {
            self.cut_old_turns(floor, (soft - floor).scaled(LOW_WATER));
        }
        self.drop_invalidated_thinking();
        self.shrink_newest_results(hard, SMALL_VIEW);
        if self.conversation.history_mode != HistoryMode::NewItemsOnly && !self.total().is_within(hard) {
            // A summary is worth less than the user's own words.
            if let Some(dropped) = self.cut.dropped_turns.take_if(|dropped| dropped.summary.is_some()) {
                let failures =
                    SummaryFailures { count: 0, cause: "there was no room for it".into(), retry_at: 0 };
                self.cut.dropped_turns = Some(self.notices.announce(DroppedTurns {
                    summary: None,
                    failures: Some(failures),
                    ..dropped
                }));
            }
            self.shorten_users_messages(hard);
            self.drop_invalidated_thinking();
        }
        self.shrink_newest_results(hard, Cost::default());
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
        let mut is_changed = false;
        let is_invalidated = conversation.all_pieces().any(|(position, piece)| {
            let fate = self.cut.fate(conversation, position, piece);
            is_changed |= fate != self.previous.fate(conversation, position, piece);
            is_changed && fate == Fate::Kept && matches!(piece.kind, PieceKind::Thinking)
        });
        if is_invalidated {
            self.drop_thinking();
        }
    }

    fn total(&self) -> Cost {
        self.sizer.measure(&self.cut).1
    }

    fn cost(&self, position: Position, piece: &Piece) -> Cost {
        self.sizer.cost_in(&self.cut, position, piece)
    }

    /// The pieces in `items` that are still sent, and that something may stand in for.
    fn replaceable(&self, items: Range<usize>) -> impl Iterator<Item = (Position, &'a Piece<'a>)> {
        let conversation = self.conversation;
        conversation.pieces(items).filter(move |&(position, piece)| {
            conversation.is_replaceable(position.0, piece)
                && self.cut.fate(conversation, position, piece) != Fate::Dropped
        })
    }
}
