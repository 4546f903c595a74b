//! Steps 1 and 2: old results become stubs, and then the oldest turns go.

use std::ops::Range;

use super::{Cutter, LEAST_SAVING};
use crate::conversation::{Kind, Piece};
use crate::cost::Cost;
use crate::cut::{Failures, Fate, Gap, Summary, goes_with_its_turn};

/// A summary may take this share of the room that steps 1 and 2 leave in use, within these bounds.
const SUMMARY_SHARE: f64 = 0.25;
const SUMMARY_TOKENS: Range<usize> = 100..4000;

impl Cutter<'_> {
    /// What is left without the old turns, the images and the results.
    pub(super) fn floor(&self) -> Cost {
        let conversation = self.conversation;
        let can_go = conversation.all_pieces().filter(|&((item, _), piece)| {
            (item < conversation.newest_start() && goes_with_its_turn(conversation, item, piece))
                || (conversation.is_replaceable(item, piece) && !matches!(piece.kind, Kind::Text(_)))
        });
        let old_frames = (0..conversation.newest_start())
            .filter(|&item| self.goes_whole(item))
            .map(|it| self.scales.frame(it));
        // A summary is replaced by the next, so it must not raise the floor from cut to cut.
        let summary = self
            .cut
            .gap
            .iter()
            .flat_map(|gap| &gap.summary)
            .map(|summary| self.scales.meter.notice(&summary.text));
        self.total()
            - can_go.map(|(place, piece)| self.cost(place, piece)).chain(old_frames).chain(summary).sum()
    }

    /// Steps 1 and 2, down to `room` above the `floor`.
    pub(super) fn cut_old_turns(&mut self, floor: Cost, room: Cost) {
        let (old, low_water) = (0..self.conversation.newest_start(), floor + room);
        if self.scales.meter.model.binds_thinking() && self.conversation.turns.len() > 1 {
            self.leave_out_thinking();
        }
        // Stubs are planned with samples, so that nothing is stored for a turn that then goes whole.
        let (mut total, mut planned) = (self.total(), Vec::new());
        for (place, piece) in self.replaceable(old).filter(|(_, piece)| !matches!(piece.kind, Kind::Text(_)))
        {
            if total.is_within(low_water) {
                break;
            }
            if self.cut.swap_at(place).is_some_and(|swap| !swap.is_view) {
                continue;
            }
            let (now, stub) = (self.cost(place, piece), self.notices.sample_stub(place, piece));
            let then = self.scales.cost(place, piece, Fate::Swapped(&stub));
            if (now - then - LEAST_SAVING).overlaps(total - low_water) {
                total = total - now + then;
                planned.push(stub);
            }
        }
        let places = Vec::from_iter(planned.iter().map(|stub| stub.place));
        self.cut.add(planned);
        self.drop_turns(total, low_water, room.scaled(SUMMARY_SHARE).tokens.min(SUMMARY_TOKENS.end));
        self.cut.tidy(self.conversation);
        let stubs = places.into_iter().filter(|&place| self.cut.swap_at(place).is_some());
        let stubs = stubs
            .filter_map(|place| Some(self.notices.stub(place, self.conversation.piece(place)?)))
            .collect();
        self.cut.add(stubs);
    }

    /// Step 2. `total` is what the request costs now.
    fn drop_turns(&mut self, total: Cost, low_water: Cost, summary_tokens: usize) {
        if total.is_within(low_water) {
            return;
        }
        let (conversation, meter) = (self.conversation, self.scales.meter);
        let mut gap = self.cut.gap.clone().unwrap_or_default();
        let is_due =
            gap.failures.as_ref().is_none_or(|failures| conversation.turns.len() >= failures.retry_at);
        let scribe = self.scribe.filter(|_| is_due && summary_tokens >= SUMMARY_TOKENS.start);
        let (start, mut planned) = (gap.end, Gap { end: conversation.newest_start(), ..gap.clone() });
        let mut left =
            total - self.cut.gap.as_ref().map_or(Cost::default(), |gap| meter.notice(&gap.notice.text));
        if scribe.is_some() {
            planned.summary = Some(Summary { end: 0, text: String::new() });
            left = left + Cost::of_text(summary_tokens);
        }
        left = left + meter.notice(&self.notices.sample_for(&planned).text);
        let mut end = start;
        let old = conversation
            .turns
            .iter()
            .filter(|turn| (start..conversation.newest_start()).contains(&turn.items.start));
        for turn in old.filter(|turn| !turn.is_anchored) {
            if left.is_within(low_water) {
                break;
            }
            let going = conversation
                .pieces(turn.items.clone())
                .filter(|(place, it)| goes_with_its_turn(conversation, place.0, it));
            let frames =
                turn.items.clone().filter(|&item| self.goes_whole(item)).map(|item| self.scales.frame(item));
            left = left - going.map(|(place, piece)| self.cost(place, piece)).chain(frames).sum();
            end = turn.items.end;
        }
        if end == start || !(total - left).overlaps(total - low_water) {
            return;
        }
        gap.end = end;
        match scribe.map(|scribe| scribe.summarize(self.before, end, summary_tokens)) {
            Some(Ok(summary)) => (gap.summary, gap.failures) = (Some(summary), None),
            Some(Err(cause)) => {
                let count = gap.failures.map_or(0, |failures| failures.count) + 1;
                gap.failures =
                    Some(Failures { count, cause, retry_at: conversation.turns.len() + (4 << count.min(6)) });
            }
            None => {}
        }
        self.cut.gap = Some(self.notices.announced(gap));
    }

    /// Whether an item is still sent, and nothing of it would be without its turn.
    fn goes_whole(&self, item: usize) -> bool {
        let goes = |piece: &Piece| goes_with_its_turn(self.conversation, item, piece);
        self.cut.keeps(self.conversation, item) && self.conversation.items[item].pieces.iter().all(goes)
    }
}
