//! Steps 1 and 2: old results become stubs, and then the oldest turns go.

use std::collections::HashSet;
use std::ops::Range;

use super::announce::SEARCH_COST;
use super::{Cutter, LOW_WATER, MIN_SAVING};
use crate::activity;
use crate::conversation::{PieceKind, Pin, Turn};
use crate::cost::Cost;
use crate::cut::{Fate, Summary, SummaryFailures, is_part_of_turn};
use crate::summary::{SummaryOutcome, summarize};

/// The index of the removed work may take this share of the budget, but no more than this of what is left in use.
const INDEX_SHARES: (f64, f64) = (0.09, 0.3);
const MAX_INDEX_TOKENS: usize = 8000;
/// A summary may take this share of the tokens that steps 1 and 2 leave in use, within these bounds.
const SUMMARY_SHARE: f64 = 0.25;
const SUMMARY_TOKENS: Range<usize> = 100..4000;

impl<'a> Cutter<'a> {
    /// The old turns that are still sent and may go now, oldest first.
    fn droppable_turns(&self) -> impl Iterator<Item = &'a Turn> {
        let old = self
            .conversation
            .turns
            .iter()
            .filter(|turn| self.has_history() && turn.items.start < self.conversation.newest_start());
        old.filter(|turn| {
            !self.cut.dropped_turns.as_ref().is_some_and(|dropped| dropped.has(turn)) && self.may_drop(turn)
        })
    }

    /// What a turn that goes takes with it.
    pub(super) fn turn_cost(&self, turn: &Turn) -> Cost {
        let conversation = self.conversation;
        let going = conversation
            .pieces(turn.items.clone())
            .filter(|(position, piece)| is_part_of_turn(conversation, position.0, piece));
        let goes_whole = |&item: &usize| {
            self.cut.keeps(conversation, item)
                && conversation.items[item]
                    .pieces
                    .iter()
                    .all(|piece| is_part_of_turn(conversation, item, piece))
        };
        let overheads = turn.items.clone().filter(goes_whole).map(|item| self.sizer.item_overhead(item));
        going.map(|(position, piece)| self.cost(position, piece)).chain(overheads).sum()
    }

    /// What is left without the old turns, the images and the results.
    pub(super) fn floor(&self) -> Cost {
        let conversation = self.conversation;
        let mut is_in_going_turn = vec![false; conversation.items.len()];
        let mut can_go = Cost::default();
        for turn in self.droppable_turns() {
            is_in_going_turn[turn.items.clone()].fill(true);
            can_go = can_go + self.turn_cost(turn);
        }
        let others = self.replaceable(0..conversation.items.len()).filter(|&((item, _), piece)| {
            !(matches!(piece.kind, PieceKind::Text(_))
                || is_in_going_turn[item] && is_part_of_turn(conversation, item, piece))
        });
        // A summary and an index are replaced by the next, so they must not raise the floor from cut to cut.
        let replaced = self.cut.dropped_turns.iter().map(|dropped| {
            let summary = dropped
                .summary
                .iter()
                .map(|summary| self.sizer.estimator.notice(&summary.text))
                .sum::<Cost>();
            summary + if dropped.has_account { self.account_cost() } else { Cost::default() }
        });
        self.total()
            - can_go
            - others.map(|(position, piece)| self.cost(position, piece)).chain(replaced).sum()
    }

    /// Steps 1 and 2, for a request that may cost `limit`.
    pub(super) fn cut_old_turns(&mut self, limit: Cost) {
        let conversation = self.conversation;
        let floor = self.floor();
        let allowance = (limit - floor).scaled(LOW_WATER);
        let index = limit.scaled(INDEX_SHARES.0).zip(allowance.scaled(INDEX_SHARES.1), usize::min);
        let index = index.zip(Cost::of_text(MAX_INDEX_TOKENS), usize::min);
        let low_water = floor + (allowance - index - SEARCH_COST);
        if self.sizer.estimator.model.binds_thinking() && conversation.turns.len() > 1 {
            self.drop_thinking();
        }
        // Stubs are planned with drafts, so that nothing is stored for a turn that then goes whole.
        let mut total = self.total() - self.account_cost();
        let superseded = activity::superseded(conversation);
        let old = self.replaceable(0..conversation.newest_start());
        let mut candidates = Vec::from_iter(old.filter(|&(position, piece)| {
            !matches!(piece.kind, PieceKind::Text(_))
                && self.cut.replacement_at(position).is_none_or(|replacement| replacement.is_view)
        }));
        candidates.sort_by_key(|(position, _)| !superseded.contains(position));
        // The loop below is sure to reach these, since it would even if a stub cost no tokens.
        let mut left = total;
        self.notices.prepare_stubs(candidates.iter().copied().take_while(|&(position, piece)| {
            let is_needed = !left.is_within(low_water);
            left = left - self.cost(position, piece);
            is_needed
        }));
        let mut planned = Vec::new();
        for (position, piece) in candidates {
            if total.is_within(low_water) {
                break;
            }
            let old_cost = self.cost(position, piece);
            let stub = self.notices.draft_stub(position, piece);
            let new_cost = self.sizer.cost(position, piece, Fate::Replaced(&stub));
            if (old_cost - new_cost - MIN_SAVING).overlaps(total - low_water) {
                total = total - old_cost + new_cost;
                planned.push(stub);
            }
        }
        let positions = Vec::from_iter(planned.iter().map(|stub| stub.position));
        self.cut.add(planned);
        self.drop_turns(total, low_water, allowance.scaled(SUMMARY_SHARE).tokens.min(SUMMARY_TOKENS.end));
        self.cut.forget_dropped_replacements(self.conversation);
        let stubs = positions.into_iter().filter(|&position| self.cut.replacement_at(position).is_some());
        let stubs = stubs
            .filter_map(|position| Some(self.notices.stub(position, self.conversation.piece(position)?)))
            .collect();
        self.cut.add(stubs);
        if self.has_news() {
            self.announce(index);
        }
    }

    /// Step 2. `total` is what the request costs now.
    fn drop_turns(&mut self, total: Cost, low_water: Cost, summary_tokens: usize) {
        if total.is_within(low_water) {
            return;
        }
        let conversation = self.conversation;
        let estimator = self.sizer.estimator;
        let mut dropped = self.cut.dropped_turns.clone().unwrap_or_default();
        let is_due =
            dropped.failures.as_ref().is_none_or(|failures| conversation.turns.len() >= failures.retry_at);
        let summary_job = self.summary_job.filter(|_| is_due && summary_tokens >= SUMMARY_TOKENS.start);
        let mut planned = dropped.clone();
        planned.cover(&conversation.turns, |turn| turn.items.start < conversation.newest_start());
        let old_notice =
            self.cut.dropped_turns.as_ref().map(|dropped| self.notices.draft_for_dropped_turns(dropped).text);
        let mut remaining = total - old_notice.map_or(Cost::default(), |text| estimator.notice(&text));
        if summary_job.is_some() {
            planned.summary = Some(Summary { end: 0, text: String::new() });
            remaining = remaining + Cost::of_text(summary_tokens);
        }
        remaining = remaining + estimator.notice(&self.notices.draft_for_dropped_turns(&planned).text);
        let mut going = HashSet::new();
        let mut candidates = Vec::from_iter(self.droppable_turns());
        if self.given_up == Pin::UsersWords {
            // The fewest of the user's answers go if the largest turns do.
            candidates.sort_by_cached_key(|turn| std::cmp::Reverse(self.turn_cost(turn).tokens));
        }
        for turn in candidates {
            if remaining.is_within(low_water) {
                break;
            }
            // The account has been taken off already.
            let mut stubs = conversation
                .pieces(turn.items.clone())
                .filter_map(|(position, _)| self.cut.replacement_at(position));
            let account = if stubs.any(|stub| stub.account_at.is_some()) {
                self.account_cost()
            } else {
                Cost::default()
            };
            remaining = remaining - (self.turn_cost(turn) - account);
            going.insert(turn.items.start);
        }
        if going.is_empty() || !(total - remaining).overlaps(total - low_water) {
            return;
        }
        let before = dropped.clone();
        dropped.cover(&conversation.turns, |turn| before.has(turn) || going.contains(&turn.items.start));
        let end = dropped.end;
        match summary_job.map(|job| summarize(job, self.previous, end, summary_tokens)) {
            Some(SummaryOutcome::Made(text)) => {
                dropped.summary = Some(Summary { end, text });
                dropped.failures = None;
            }
            Some(SummaryOutcome::Failed(cause)) => {
                let count = dropped.failures.map_or(0, |failures| failures.count) + 1;
                dropped.failures = Some(SummaryFailures {
                    count,
                    cause,
                    retry_at: conversation.turns.len() + (4 << count.min(6)),
                });
            }
            None => {}
        }
        self.cut.dropped_turns = Some(dropped);
    }
}
