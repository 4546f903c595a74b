//! Makes a new cut: which of the steps in `docs/window.md` are taken, and what they mean for thinking.

mod old_turns;
mod views;

use std::ops::Range;

use crate::conversation::{Conversation, Kind, Piece, Place, Sight};
use crate::cost::Cost;
use crate::cut::{Cut, Failures, Fate, Gap, Unthought};
use crate::notices::Notices;
use crate::sizes::Scales;
use crate::summary::Scribe;

/// Steps 1 and 2 leave this share of the room in use, so that the next cut is many turns away.
const LOW_WATER: f64 = 0.6;
/// A stub must save at least this many tokens or bytes to be worth what it hides.
const LEAST_SAVING: Cost = Cost { tokens: 20, bytes: 200, images: 0 };
/// The smallest view that says something.
const SMALL_VIEW: Cost = Cost::of_text(300);

/// What a request may cost, in the meter's tokens.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Over this, the provider refuses.
    pub(crate) hard: Cost,
    /// The same, less the deferred tools that are not loaded. Over this, steps 1 and 2 are taken.
    pub(crate) soft: Cost,
}

pub(crate) struct Cutter<'a> {
    conversation: &'a Conversation<'a>,
    scales: &'a Scales<'a>,
    notices: &'a Notices<'a>,
    /// The cut that was made before, as the provider has seen it.
    before: &'a Cut,
    scribe: Option<&'a Scribe<'a>>,
    cut: Cut,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(
        scales: &'a Scales<'a>,
        notices: &'a Notices<'a>,
        before: &'a Cut,
        scribe: Option<&'a Scribe<'a>>,
    ) -> Self {
        Self { conversation: scales.conversation, scales, notices, before, scribe, cut: before.clone() }
    }

    pub(crate) fn finish(mut self) -> Cut {
        self.unbind_thinking();
        self.cut.tidy(self.conversation);
        self.cut
    }

    /// Cuts as far as it must, and if that is not enough, as far as it can.
    pub(crate) fn fit(&mut self, Limits { hard, soft }: Limits) {
        self.unbind_thinking();
        if self.total().is_within(soft) {
            return;
        }
        // No cut can make room for deferred tools that leave none.
        let floor = self.floor();
        let soft = if floor.is_within(soft) { soft } else { hard };
        if self.total().is_within(soft) {
            return;
        }
        let is_old_changed = self.view_giants(hard);
        if self.conversation.sight != Sight::NewItemsOnly && (is_old_changed || !self.total().is_within(soft))
        {
            self.cut_old_turns(floor, (soft - floor).scaled(LOW_WATER));
        }
        self.unbind_thinking();
        self.share_room(hard, SMALL_VIEW);
        if self.conversation.sight != Sight::NewItemsOnly && !self.total().is_within(hard) {
            // A model's account is worth less than the user's own words.
            if let Some(gap) = self.cut.gap.take_if(|gap| gap.summary.is_some()) {
                let failures = Failures { count: 0, cause: "there was no room for it".into(), retry_at: 0 };
                self.cut.gap =
                    Some(self.notices.announced(Gap { summary: None, failures: Some(failures), ..gap }));
            }
            self.shorten_users_messages(hard);
            self.unbind_thinking();
        }
        self.share_room(hard, Cost::default());
    }

    /// Leaves out all the thinking so far.
    pub(crate) fn leave_out_thinking(&mut self) {
        let conversation = self.conversation;
        let last = conversation.all_pieces().filter(|(_, piece)| matches!(piece.kind, Kind::Thinking)).last();
        let Some(end) = last.map(|((item, _), _)| item + 1) else { return };
        if self.cut.thinking.as_ref().is_none_or(|thinking| thinking.end < end) {
            let announced_at =
                conversation.turns.last().map_or(conversation.items.len(), |turn| turn.items.start);
            self.cut.thinking = Some(Unthought { end, announced_at, notice: self.notices.unthought(end) });
        }
    }

    /// On a model that binds thinking to all before it, leaves it out if any follows something that has changed.
    fn unbind_thinking(&mut self) {
        if !self.scales.meter.model.binds_thinking() || self.cut == *self.before {
            return;
        }
        let (conversation, mut is_changed) = (self.conversation, false);
        let is_unbound = conversation.all_pieces().any(|(place, piece)| {
            let fate = self.cut.fate(conversation, place, piece);
            is_changed |= fate != self.before.fate(conversation, place, piece);
            is_changed && fate == Fate::Kept && matches!(piece.kind, Kind::Thinking)
        });
        if is_unbound {
            self.leave_out_thinking();
        }
    }

    fn total(&self) -> Cost {
        self.scales.weigh(&self.cut).1
    }

    fn cost(&self, place: Place, piece: &Piece) -> Cost {
        self.scales.cost_in(&self.cut, place, piece)
    }

    /// The pieces in `items` that are still sent, and that something may stand in for.
    fn replaceable(&self, items: Range<usize>) -> impl Iterator<Item = (Place, &'a Piece<'a>)> {
        let conversation = self.conversation;
        conversation.pieces(items).filter(move |&(place, piece)| {
            conversation.is_replaceable(place.0, piece)
                && self.cut.fate(conversation, place, piece) != Fate::Dropped
        })
    }
}
