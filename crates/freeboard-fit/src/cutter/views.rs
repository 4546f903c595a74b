//! Steps 0 and 3, and the caps on single results: what is too large becomes a view.

use freeboard_tokens::Budget;

use super::{Cutter, LEAST_SAVING, SMALL_VIEW};
use crate::conversation::{Kind, Piece, Place};
use crate::cost::Cost;
use crate::cut::{Fate, Gap, Swap};

/// When the user's own messages have to give way, they do so down to this share of the budget, so that they
/// need not again for many turns.
const HIGH_WATER: f64 = 0.7;

impl Cutter<'_> {
    /// Gives each result that is over its tool's own budget a view.
    pub(crate) fn cap_results(&mut self) {
        let kept = self
            .replaceable(0..self.conversation.items.len())
            .filter(|(place, _)| self.cut.swap_at(*place).is_none());
        let views = kept.filter_map(|(place, piece)| {
            let rule = matches!(piece.kind, Kind::Result(_)).then(|| self.notices.fitter.rule_for(piece))?;
            let budget = rule.cap.as_ref()?;
            let is_over = piece.len() > budget.safe_len() && !self.notices.fitter.holds(budget, piece);
            is_over.then(|| self.notices.view(place, piece, Some(budget)))
        });
        let views = views.collect();
        self.cut.add(views);
    }

    /// Step 0, so that one giant does not wipe the history. Says whether an old result was one.
    pub(super) fn view_giants(&mut self, limit: Cost) -> bool {
        let third = Cost { images: usize::MAX, ..limit.scaled(1.0 / 3.0) };
        let giants = self.replaceable(0..self.conversation.items.len()).filter(|&(place, piece)| {
            matches!(piece.kind, Kind::Result(_)) && !self.cost(place, piece).is_within(third)
        });
        let views =
            Vec::from_iter(giants.map(|(place, piece)| self.view_within(place, piece, limit.scaled(0.25))));
        let is_old_changed = views.iter().any(|view| view.place.0 < self.conversation.newest_start());
        self.cut.add(views);
        is_old_changed
    }

    /// Step 3: the newest results share the room that is left, but each gets at least `least`.
    pub(super) fn share_room(&mut self, limit: Cost, least: Cost) {
        let mut total = self.total();
        if total.is_within(limit) {
            return;
        }
        let newest = self.replaceable(self.conversation.newest_start()..self.conversation.items.len());
        let newest = newest.filter(|(_, piece)| !matches!(piece.kind, Kind::Text(_)));
        let (mut results, media): (Vec<_>, Vec<_>) =
            newest.partition(|(_, piece)| matches!(piece.kind, Kind::Result(_)));
        let of_results: Cost = results.iter().map(|&(place, piece)| self.cost(place, piece)).sum();

        // An image cannot be shortened, so it goes only if small views of all the rest would leave it no room.
        let spare = of_results
            - results.iter().map(|&(place, piece)| self.cost(place, piece).zip(SMALL_VIEW, usize::min)).sum();
        let mut swaps = Vec::new();
        for (place, piece) in media.into_iter().filter(|(place, _)| self.cut.swap_at(*place).is_none()) {
            let (now, sample) = (self.cost(place, piece), self.notices.sample_stub(place, piece));
            if (now - self.scales.cost(place, piece, Fate::Swapped(&sample))).overlaps(total - spare - limit)
            {
                let stub = self.notices.stub(place, piece);
                total = total - now + self.scales.cost(place, piece, Fate::Swapped(&stub));
                swaps.push(stub);
            }
        }

        // Smallest first, so that what one does not need goes to the others.
        results.sort_by_key(|&(place, piece)| self.cost(place, piece).tokens);
        let mut room = limit - (total - of_results);
        for (done, &(place, piece)) in results.iter().enumerate() {
            let share = room.scaled(1.0 / (results.len() - done) as f64).zip(least, usize::max);
            let mut cost = self.cost(place, piece);
            if !cost.is_within(share) {
                let view = self.view_within(place, piece, share);
                let then = self.scales.cost(place, piece, Fate::Swapped(&view));
                if (cost - then).overlaps(cost - share) {
                    cost = then;
                    swaps.push(view);
                }
            }
            room = room - cost;
        }
        self.cut.add(swaps);
    }

    /// The end of step 3: the user's messages become views, oldest first, and then go with their turns.
    pub(super) fn shorten_users_messages(&mut self, limit: Cost) {
        let conversation = self.conversation;
        let (mut total, mut views) = (self.total(), Vec::new());
        if total.is_within(limit) {
            return;
        }
        let target = limit.scaled(HIGH_WATER);
        let from_user = |&(place, piece): &(Place, &Piece)| conversation.is_from_user(place.0, piece);
        for (place, piece) in self.replaceable(0..conversation.items.len()).filter(from_user) {
            let now = self.cost(place, piece);
            if matches!(piece.kind, Kind::Text(_))
                && (now - SMALL_VIEW - LEAST_SAVING).overlaps(total - target)
            {
                let view =
                    self.view_within(place, piece, (now - (total - target)).zip(SMALL_VIEW, usize::max));
                total = total - now + self.scales.cost(place, piece, Fate::Swapped(&view));
                views.push(view);
            }
        }
        self.cut.add(views);

        let (end, mut users_end) = (conversation.newest_start(), None);
        let notice = self
            .scales
            .meter
            .notice(&self.notices.sample_for(&Gap { end, users_end: end, ..Gap::default() }).text);
        let (excess, mut freed) = (total - target, Cost::default());
        for (place, piece) in self.replaceable(0..end).filter(from_user) {
            if excess == Cost::default()
                || (excess + notice).zip(excess, |more, own| more * own.min(1)).is_within(freed)
            {
                break;
            }
            freed = freed + self.cost(place, piece);
            users_end = Some(place.0 + 1);
        }
        let is_worthwhile = self.cut.gap.is_some() || (freed - notice).overlaps(excess);
        if let Some(users_end) = users_end.filter(|_| is_worthwhile) {
            self.cut.gap = Some(self.notices.announced(Gap {
                end,
                users_end,
                ..self.cut.gap.clone().unwrap_or_default()
            }));
        }
    }

    /// A view that costs at most `limit`, or else a stub.
    fn view_within(&self, place: Place, piece: &Piece, limit: Cost) -> Swap {
        let meter = self.scales.meter;
        // Views are measured with the tokenizer alone, and the meter may make more of the same text.
        let mut share = 1.0 / meter.rates.ratio;
        loop {
            let Cost { tokens, bytes, .. } = limit.scaled(share);
            let budget =
                Budget::new(tokens, tokens.saturating_mul(8).min(bytes), meter.tokenizer.clone()).ok();
            let view = self.notices.view(place, piece, budget.as_ref());
            let cost = meter.notice(&view.notice.text);
            if !view.is_view || cost.is_within(limit) {
                return view;
            }
            share *=
                0.97 * (limit.tokens as f64 / cost.tokens as f64).min(limit.bytes as f64 / cost.bytes as f64);
        }
    }
}
