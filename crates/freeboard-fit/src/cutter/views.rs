//! Steps 0 and 3, and the caps on single results: what is too large becomes a view.

use freeboard_tokens::Budget;

use super::{Cutter, SMALL_VIEW};
use crate::conversation::{Piece, PieceKind, Pin, Position};
use crate::cost::Cost;
use crate::cut::{Fate, Replacement};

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
        // A pinned result gives way here only if it could not fit whatever else went.
        let all_room = (limit - self.least_cost()).zip(third, usize::max);
        let huge = self.replaceable_at_all(0..self.conversation.items.len()).filter(|&(position, piece)| {
            let max = if self.pin(position, piece) == Pin::None { third } else { all_room };
            matches!(piece.kind, PieceKind::Result(_)) && !self.cost(position, piece).is_within(max)
        });
        let views = Vec::from_iter(
            huge.map(|(position, piece)| self.view_within(position, piece, limit.scaled(0.25))),
        );
        let is_old_changed = views.iter().any(|view| view.position.0 < self.conversation.newest_start());
        self.cut.add(views);
        is_old_changed
    }

    /// Step 3: over `threshold`, the newest results share what is left of `limit`, but each gets at least `min_share`.
    pub(super) fn shrink_newest_results(&mut self, limit: Cost, min_share: Cost, threshold: Cost) {
        let mut total = self.total();
        if total.is_within(threshold) {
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

    /// A view that costs at most `limit`, or else a stub.
    pub(super) fn view_within(&self, position: Position, piece: &Piece, limit: Cost) -> Replacement {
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
