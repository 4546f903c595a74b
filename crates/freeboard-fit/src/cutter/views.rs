//! Steps 0 and 3, and the caps on single results: what is too large becomes a view.

use freeboard_tokens::Budget;

use super::{Cutter, MIN_SAVING, SMALL_VIEW};
use crate::conversation::{Piece, PieceKind, Position};
use crate::cost::Cost;
use crate::cut::{DroppedTurns, Fate, Replacement};

/// When the user's own messages have to give way, they do so down to this share of the budget, so that they
/// need not again for many turns.
const HIGH_WATER: f64 = 0.7;

impl Cutter<'_> {
    /// Passes each result through the engine, which gives a view to one that is over its tool's budget.
    pub(crate) fn cap_results(&mut self) {
        let results = self.replaceable(0..self.conversation.items.len()).filter(|(position, piece)| {
            matches!(piece.kind, PieceKind::Result(_)) && self.cut.replacement_at(*position).is_none()
        });
        let views = results.filter_map(|(position, piece)| self.notices.cap(position, piece)).collect();
        self.cut.add(views);
    }

    /// Step 0, so that one huge result does not wipe the history. Returns whether an old result was that large.
    pub(super) fn view_huge_results(&mut self, limit: Cost) -> bool {
        let third = Cost { images: usize::MAX, ..limit.scaled(1.0 / 3.0) };
        let huge = self.replaceable(0..self.conversation.items.len()).filter(|&(position, piece)| {
            matches!(piece.kind, PieceKind::Result(_)) && !self.cost(position, piece).is_within(third)
        });
        let views = Vec::from_iter(
            huge.map(|(position, piece)| self.view_within(position, piece, limit.scaled(0.25))),
        );
        let is_old_changed = views.iter().any(|view| view.position.0 < self.conversation.newest_start());
        self.cut.add(views);
        is_old_changed
    }

    /// Step 3: the newest results share what is left of `limit`, but each gets at least `min_share`.
    pub(super) fn shrink_newest_results(&mut self, limit: Cost, min_share: Cost) {
        let mut total = self.total();
        if total.is_within(limit) {
            return;
        }
        let newest = self.replaceable(self.conversation.newest_start()..self.conversation.items.len());
        let newest = newest.filter(|(_, piece)| !matches!(piece.kind, PieceKind::Text(_)));
        let (mut results, media): (Vec<_>, Vec<_>) =
            newest.partition(|(_, piece)| matches!(piece.kind, PieceKind::Result(_)));
        let results_cost: Cost = results.iter().map(|&(position, piece)| self.cost(position, piece)).sum();

        // An image cannot be shortened, so it goes only if small views of all the rest would still not let it fit.
        let spare = results_cost
            - results
                .iter()
                .map(|&(position, piece)| self.cost(position, piece).zip(SMALL_VIEW, usize::min))
                .sum();
        let mut replacements = Vec::new();
        for (position, piece) in
            media.into_iter().filter(|(position, _)| self.cut.replacement_at(*position).is_none())
        {
            let old_cost = self.cost(position, piece);
            let draft = self.notices.draft_stub(position, piece);
            if (old_cost - self.sizer.cost(position, piece, Fate::Replaced(&draft)))
                .overlaps(total - spare - limit)
            {
                let stub = self.notices.stub(position, piece);
                total = total - old_cost + self.sizer.cost(position, piece, Fate::Replaced(&stub));
                replacements.push(stub);
            }
        }

        // Smallest first, so that what one does not need goes to the others.
        results.sort_by_key(|&(position, piece)| self.cost(position, piece).tokens);
        let mut allowance = limit - (total - results_cost);
        for (done, &(position, piece)) in results.iter().enumerate() {
            let share = allowance.scaled(1.0 / (results.len() - done) as f64).zip(min_share, usize::max);
            let mut cost = self.cost(position, piece);
            if !cost.is_within(share) {
                let view = self.view_within(position, piece, share);
                let new_cost = self.sizer.cost(position, piece, Fate::Replaced(&view));
                if (cost - new_cost).overlaps(cost - share) {
                    cost = new_cost;
                    replacements.push(view);
                }
            }
            allowance = allowance - cost;
        }
        self.cut.add(replacements);
    }

    /// The end of step 3: the user's messages become views, oldest first, and then go with their turns.
    pub(super) fn shorten_users_messages(&mut self, limit: Cost) {
        let conversation = self.conversation;
        let mut total = self.total();
        if total.is_within(limit) {
            return;
        }
        let mut views = Vec::new();
        let target = limit.scaled(HIGH_WATER);
        let from_user =
            |&(position, piece): &(Position, &Piece)| conversation.is_from_user(position.0, piece);
        for (position, piece) in self.replaceable(0..conversation.items.len()).filter(from_user) {
            let old_cost = self.cost(position, piece);
            if matches!(piece.kind, PieceKind::Text(_))
                && (old_cost - SMALL_VIEW - MIN_SAVING).overlaps(total - target)
            {
                let view = self.view_within(
                    position,
                    piece,
                    (old_cost - (total - target)).zip(SMALL_VIEW, usize::max),
                );
                total = total - old_cost + self.sizer.cost(position, piece, Fate::Replaced(&view));
                views.push(view);
            }
        }
        self.cut.add(views);

        let end = conversation.newest_start();
        let mut users_end = None;
        let notice = self.sizer.estimator.notice(
            &self
                .notices
                .draft_for_dropped_turns(&DroppedTurns { end, users_end: end, ..DroppedTurns::default() })
                .text,
        );
        let excess = total - target;
        let mut freed = Cost::default();
        for (position, piece) in self.replaceable(0..end).filter(from_user) {
            if excess == Cost::default() || (excess + notice).restricted_to(excess).is_within(freed) {
                break;
            }
            freed = freed + self.cost(position, piece);
            users_end = Some(position.0 + 1);
        }
        let is_worthwhile = self.cut.dropped_turns.is_some() || (freed - notice).overlaps(excess);
        if let Some(users_end) = users_end.filter(|_| is_worthwhile) {
            self.cut.dropped_turns = Some(self.notices.announce(DroppedTurns {
                end,
                users_end,
                ..self.cut.dropped_turns.clone().unwrap_or_default()
            }));
        }
    }

    /// A view that costs at most `limit`, or else a stub.
    fn view_within(&self, position: Position, piece: &Piece, limit: Cost) -> Replacement {
        let estimator = self.sizer.estimator;
        // Views are measured with the tokenizer alone, and the estimator may make more of the same text.
        let mut share = 1.0 / estimator.rates.ratio;
        loop {
            let Cost { tokens, bytes, .. } = limit.scaled(share);
            let max_chars = tokens.saturating_mul(8).min(bytes);
            let Ok(budget) = Budget::new(tokens, max_chars, estimator.tokenizer.clone()) else {
                return self.notices.stub(position, piece);
            };
            let view = self.notices.view(position, piece, budget);
            let cost = estimator.notice(&view.notice.text);
            if !view.is_view || cost.is_within(limit) {
                return view;
            }
            share *=
                0.97 * (limit.tokens as f64 / cost.tokens as f64).min(limit.bytes as f64 / cost.bytes as f64);
        }
    }
}
