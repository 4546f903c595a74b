//! Steps 1 and 2: old results become stubs, and then the oldest turns go.

use std::ops::Range;

use super::{Cutter, MIN_SAVING};
use crate::conversation::{Piece, PieceKind};
use crate::cost::Cost;
use crate::cut::{DroppedTurns, Fate, Summary, SummaryFailures, goes_with_its_turn};
use crate::summary::{SummaryOutcome, summarize};

/// A summary may take this share of the tokens that steps 1 and 2 leave in use, within these bounds.
const SUMMARY_SHARE: f64 = 0.25;
const SUMMARY_TOKENS: Range<usize> = 100..4000;

impl Cutter<'_> {
    /// What is left without the old turns, the images and the results.
    pub(super) fn floor(&self) -> Cost {
        let conversation = self.conversation;
        let can_go = conversation.all_pieces().filter(|&((item, _), piece)| {
            (item < conversation.newest_start() && goes_with_its_turn(conversation, item, piece))
                || (conversation.is_replaceable(item, piece) && !matches!(piece.kind, PieceKind::Text(_)))
        });
        let old_overheads = (0..conversation.newest_start())
            .filter(|&item| self.goes_whole(item))
            .map(|item| self.sizer.item_overhead(item));
        // A summary is replaced by the next, so it must not raise the floor from cut to cut.
        let summary = self
            .cut
            .dropped_turns
            .iter()
            .flat_map(|dropped| &dropped.summary)
            .map(|summary| self.sizer.estimator.notice(&summary.text));
        self.total()
            - can_go
                .map(|(position, piece)| self.cost(position, piece))
                .chain(old_overheads)
                .chain(summary)
                .sum()
    }

    /// Steps 1 and 2, down to `allowance` above the `floor`.
    pub(super) fn cut_old_turns(&mut self, floor: Cost, allowance: Cost) {
        let old = 0..self.conversation.newest_start();
        let low_water = floor + allowance;
        if self.sizer.estimator.model.binds_thinking() && self.conversation.turns.len() > 1 {
            self.drop_thinking();
        }
        // Stubs are planned with drafts, so that nothing is stored for a turn that then goes whole.
        let mut total = self.total();
        let mut planned = Vec::new();
        for (position, piece) in
            self.replaceable(old).filter(|(_, piece)| !matches!(piece.kind, PieceKind::Text(_)))
        {
            if total.is_within(low_water) {
                break;
            }
            if self.cut.replacement_at(position).is_some_and(|replacement| !replacement.is_view) {
                continue;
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
        let start = dropped.end;
        let mut planned = DroppedTurns { end: conversation.newest_start(), ..dropped.clone() };
        let mut remaining = total
            - self
                .cut
                .dropped_turns
                .as_ref()
                .map_or(Cost::default(), |dropped| estimator.notice(&dropped.notice.text));
        if summary_job.is_some() {
            planned.summary = Some(Summary { end: 0, text: String::new() });
            remaining = remaining + Cost::of_text(summary_tokens);
        }
        remaining = remaining + estimator.notice(&self.notices.draft_for_dropped_turns(&planned).text);
        let mut end = start;
        let old = conversation
            .turns
            .iter()
            .filter(|turn| (start..conversation.newest_start()).contains(&turn.items.start));
        for turn in old.filter(|turn| !turn.is_anchored) {
            if remaining.is_within(low_water) {
                break;
            }
            let going = conversation
                .pieces(turn.items.clone())
                .filter(|(position, piece)| goes_with_its_turn(conversation, position.0, piece));
            let overheads = turn
                .items
                .clone()
                .filter(|&item| self.goes_whole(item))
                .map(|item| self.sizer.item_overhead(item));
            remaining =
                remaining - going.map(|(position, piece)| self.cost(position, piece)).chain(overheads).sum();
            end = turn.items.end;
        }
        if end == start || !(total - remaining).overlaps(total - low_water) {
            return;
        }
        dropped.end = end;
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
        self.cut.dropped_turns = Some(self.notices.announce(dropped));
    }

    /// Whether an item is still sent, and nothing of it would be without its turn.
    fn goes_whole(&self, item: usize) -> bool {
        let goes = |piece: &Piece| goes_with_its_turn(self.conversation, item, piece);
        self.cut.keeps(self.conversation, item) && self.conversation.items[item].pieces.iter().all(goes)
    }
}
