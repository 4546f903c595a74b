//! Step 4: what is given up before a request is refused.

use std::cmp::Reverse;

use super::announce::SEARCH_COST;
use super::{CostLimits, Cutter, MIN_SAVING, SMALL_VIEW};
use crate::conversation::{Media, MediaKind, Piece, PieceKind, Pin, Position, Turn};
use crate::cost::Cost;
use crate::cut::{Cut, DroppedTurns, Fate, Replacement, SummaryFailures};

/// When the user's own messages have to give way, they do so down to this share of the budget, so that they
/// need not again for many turns.
const HIGH_WATER: f64 = 0.7;
/// What the notice for the turns that went takes, and what a stub does.
const NOTICE_COST: Cost = Cost::of_text(150);
const STUB_COST: Cost = Cost::of_text(90);

impl Cutter<'_> {
    /// What would be left if all went that can go, short of the task and the latest user message.
    pub(super) fn least_cost(&self) -> Cost {
        let conversation = self.conversation;
        let emptiest =
            Cutter { given_up: Pin::UsersWords, cut: self.cut.clone(), announced: Cut::default(), ..*self };
        let newest = emptiest.replaceable(conversation.newest_start()..conversation.items.len());
        let stubs = newest.filter(|(_, piece)| !matches!(piece.kind, PieceKind::Text(_)));
        let stubs = stubs.map(|(position, piece)| self.cost(position, piece).zip(STUB_COST, usize::min));
        let notice = match &self.cut.dropped_turns {
            None if conversation.turns.len() > 1 => NOTICE_COST,
            None => Cost::default(),
            Some(_) => SEARCH_COST,
        };
        emptiest.floor() + stubs.sum() + notice - self.older_messages_cost()
    }

    /// What the user wrote between the task and the latest message.
    fn older_messages_cost(&self) -> Cost {
        let older = self.replaceable(0..self.conversation.newest_start());
        let texts = older.filter(|(_, piece)| matches!(piece.kind, PieceKind::Text(_)));
        texts.map(|(position, piece)| self.cost(position, piece)).sum()
    }

    /// Removes the latest turn, if the user has written since and it is most of what does not fit.
    fn drop_finished_turn(&mut self, least: Cost) -> Cost {
        let conversation = self.conversation;
        let is_finished = |turn: &&Turn| {
            conversation.last_user_item > Some(turn.items.start)
                && conversation.pieces(turn.items.clone()).all(|(_, piece)| piece.result.is_none())
                && turn.pin < Pin::Required
        };
        let Some(last) = conversation.turns.last().filter(|_| self.has_history()).filter(is_finished) else {
            return least;
        };
        if 2 * self.turn_cost(last).tokens < least.tokens {
            return least;
        }
        let before = self.cut.dropped_turns.clone().unwrap_or_default();
        let goes = |turn: &Turn| before.has(turn) || turn.items == last.items;
        self.cut.dropped_turns.get_or_insert_default().cover(&conversation.turns, goes);
        self.announce(Cost::default());
        self.least_cost()
    }

    /// If what always stays is too large, takes room from the reply, or shortens the task and the latest user
    /// message. Returns the limits for the other steps.
    pub(super) fn make_room_for_what_stays(&mut self, limits: CostLimits) -> CostLimits {
        let least = self.least_cost();
        let least = if least.is_within(limits.last_resort) { least } else { self.drop_finished_turn(least) };
        let least = if least.is_within(limits.hard) { least } else { self.shorten_task(least, limits) };
        if least.is_within(limits.hard) {
            return limits;
        }
        let tokens =
            (least + SMALL_VIEW + SMALL_VIEW).tokens.max(limits.hard.tokens).min(limits.last_resort.tokens);
        let hard = Cost { tokens, ..limits.hard };
        CostLimits { hard, soft: hard, ..limits }
    }

    /// Shortens the largest parts of the task and the latest user message, if that helps. Returns the new `least` cost.
    fn shorten_task(&mut self, mut least: Cost, limits: CostLimits) -> Cost {
        let conversation = self.conversation;
        let can_shrink = |&(position, piece): &(Position, &Piece)| {
            let is_large = match piece.kind {
                // Of what the request only points to, the cost is a guess.
                PieceKind::Media(media) => {
                    !media.is_required && (media.kind == MediaKind::Text || media.decoded(16).is_some())
                }
                _ => !self.cost(position, piece).is_within(STUB_COST + MIN_SAVING),
            };
            conversation.is_from_user(position.0, piece)
                && !conversation.is_replaceable(position.0, piece)
                && is_large
        };
        let parts = Vec::from_iter(conversation.all_pieces().filter(can_shrink));
        let keeps_ends = |position: Position, piece: &Piece| {
            let is_text = matches!(
                piece.kind,
                PieceKind::Text(_) | PieceKind::Media(Media { kind: MediaKind::Text, .. })
            );
            is_text && !self.cost(position, piece).is_within(SMALL_VIEW + SMALL_VIEW)
        };
        // The large ones come first. Of many short texts, those in the middle become stubs, and the two ends stay.
        let middle = parts.len() / 2;
        let mut parts = Vec::from_iter(parts.iter().enumerate().filter_map(|(at, &(position, piece))| {
            let is_viewed = keeps_ends(position, piece);
            let is_large = is_viewed || !matches!(piece.kind, PieceKind::Text(_));
            let order = (Reverse(is_large.then(|| self.cost(position, piece).tokens)), at.abs_diff(middle));
            let smallest = if is_viewed { SMALL_VIEW } else { STUB_COST };
            (is_large || (at > 0 && at + 1 < parts.len()))
                .then_some((order, position, piece, is_viewed, smallest))
        }));
        parts.sort_by_key(|(order, ..)| *order);
        let shortest = least
            - parts
                .iter()
                .map(|&(_, position, piece, _, smallest)| self.cost(position, piece) - smallest)
                .sum();
        // A message is read whole once if it can be. Later turns need the room more than the whole task.
        let is_just_written =
            conversation.turns.is_empty() || conversation.last_user_item > Some(conversation.newest_start());
        let is_needed =
            !least.is_within(limits.last_resort) || (!is_just_written && shortest.is_within(limits.hard));
        if !is_needed || !shortest.is_within(limits.last_resort) {
            return least;
        }
        for (_, position, piece, is_viewed, smallest) in parts {
            let cost = self.cost(position, piece);
            let is_text = is_viewed || matches!(piece.kind, PieceKind::Text(_));
            let excess = least - if is_text { limits.hard.scaled(HIGH_WATER) } else { limits.hard };
            if !(cost - smallest).overlaps(excess) {
                continue;
            }
            let room = (limits.hard - (least - cost)).scaled(0.4).zip(limits.hard.scaled(0.25), usize::min);
            let replacement = match is_viewed {
                true => self.start_and_end(position, piece, room.zip(SMALL_VIEW, usize::max)),
                false => self.notices.stub(position, piece),
            };
            let new_cost = self.sizer.cost(position, piece, Fate::Replaced(&replacement));
            if (cost - new_cost).overlaps(excess) {
                least = least - cost + new_cost;
                self.cut.add(vec![replacement]);
            }
        }
        least
    }

    /// As much of the two ends of a user's message as costs at most `limit`.
    fn start_and_end(&self, position: Position, piece: &Piece, limit: Cost) -> Replacement {
        let status = self.notices.archive.store(&piece.content(), &piece.source());
        let mut len = limit.tokens.saturating_mul(5).min(limit.bytes).min(piece.len() / 2);
        loop {
            let view = self.notices.start_and_end(position, piece, &status, len);
            if len == 0 || self.sizer.estimator.notice(&view.notice.text).is_within(limit) {
                return view;
            }
            len = len * 4 / 5;
        }
    }

    /// Gives up what is pinned, the weakest reason first, until the request is within `limit`.
    pub(super) fn give_up_pinned(&mut self, limit: Cost) {
        if self.total().is_within(limit) {
            return;
        }
        // A summary and an index are worth less than the user's own words.
        let summarized = self.cut.dropped_turns.as_mut().filter(|dropped| dropped.summary.is_some());
        let had_summary = summarized.is_some();
        if let Some(dropped) = summarized {
            dropped.summary = None;
            dropped.failures =
                Some(SummaryFailures { count: 0, cause: "it did not fit".into(), retry_at: 0 });
        }
        if had_summary || !self.account_cost().is_within(SEARCH_COST) {
            self.announce(Cost::default());
        }
        for pin in [Pin::UnknownKind, Pin::Exempt, Pin::UsersWords] {
            if pin == Pin::UsersWords
                && self.has_history()
                && (self.total() - self.older_messages_cost()).is_within(limit)
            {
                self.shorten_users_messages(limit);
            }
            if self.total().is_within(limit) {
                break;
            }
            let floor = self.floor();
            self.given_up = pin;
            if self.floor() != floor {
                self.cut_old_turns(limit);
                self.shrink_newest_results(limit, SMALL_VIEW, limit);
            }
        }
        if self.has_history() {
            self.shorten_users_messages(limit);
        }
        self.drop_invalidated_thinking();
    }

    /// The user's older messages become views, oldest first, and then go with their turns.
    fn shorten_users_messages(&mut self, limit: Cost) {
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
        let mut dropped = self.cut.dropped_turns.clone().unwrap_or_default();
        let before = dropped.clone();
        dropped.end = end;
        dropped.cover(&conversation.turns, |turn| {
            before.has(turn) || (turn.items.start < end && self.may_drop(turn))
        });
        let notice =
            self.notices.draft_for_dropped_turns(&DroppedTurns { users_end: end, ..dropped.clone() });
        let notice = self.sizer.estimator.notice(&notice.text) + SEARCH_COST;
        let excess = total - target;
        let mut freed = Cost::default();
        let older =
            self.replaceable(0..end).filter(from_user).filter(|(position, _)| !dropped.is_kept(position.0));
        for (position, piece) in Vec::from_iter(older) {
            if excess == Cost::default() || (excess + notice).restricted_to(excess).is_within(freed) {
                break;
            }
            freed = freed + self.cost(position, piece);
            dropped.users_end = position.0 + 1;
        }
        let is_worthwhile = self.cut.dropped_turns.is_some() || (freed - notice).overlaps(excess);
        if dropped.users_end > before.users_end && is_worthwhile {
            self.cut.dropped_turns = Some(dropped);
            self.announce(Cost::default());
        }
    }
}
