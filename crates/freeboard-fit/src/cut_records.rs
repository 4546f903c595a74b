//! The cuts that are recorded for a conversation.
//!
//! A record is never replaced. A further cut of the same history is its successor, under a key of its own, so of
//! any number of processes that cut at once exactly one writes, and the others take its cut.

use crate::archive::{Archive, Key};
use crate::conversation::{Conversation, HistoryMode, Item, Pin};
use crate::cut::Cut;
use crate::identity;
use crate::providers::Provider;
use crate::turns::{self, Rules};

/// Where a cut is recorded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CutSlot {
    family: Key,
    key: Key,
}

impl CutSlot {
    /// Records `cut`. Returns false if another cut was first.
    pub(crate) fn fill(&self, cut: &Cut, archive: &dyn Archive) -> bool {
        serde_json::to_vec(cut).is_ok_and(|json| archive.add_record(&self.family, &self.key, &json))
    }
}

/// The latest cut of the longest history that this one extends, and where the next of this history would go.
pub(crate) fn latest(
    provider: &dyn Provider,
    conversation: &Conversation,
    prefixes: &[Key],
    archive: &dyn Archive,
) -> (Cut, Option<CutSlot>) {
    let first_message = conversation.items.iter().position(Item::is_history);
    let histories = first_message.and_then(|first| prefixes.get(first + 1..)).unwrap_or_default();
    let Some(&family) = histories.first().filter(|_| conversation.history_mode != HistoryMode::NewItemsOnly)
    else {
        return (Cut::default(), None);
    };
    let applies = |cut: &Cut| {
        cut.insertions().all(|(before, _)| before <= conversation.items.len())
            && cut.thinking.as_ref().is_none_or(|thinking| thinking.end <= conversation.items.len())
            && cut.replacements().iter().all(|replacement| conversation.piece(replacement.position).is_some())
    };
    let find = archive.family(&family);
    let mut slot = None;
    for history in histories.iter().rev() {
        let mut key = *history;
        let mut latest = None::<Cut>;
        while let Some(record) = find(&key) {
            latest = serde_json::from_slice(&record).ok().filter(applies).or(latest);
            key = identity::key("successor-1", &[&key]);
        }
        slot.get_or_insert(CutSlot { family, key });
        if let Some(mut cut) = latest {
            // The first release did not record which turns stayed.
            if let Some(dropped) = cut.dropped_turns.as_mut().filter(|_| cut.is_first_release) {
                let end = dropped.end;
                let turns = turns::turns(provider, &conversation.items, Rules::FirstRelease);
                dropped.cover(&turns, |turn| turn.items.start < end && turn.pin == Pin::None);
                dropped.end = end;
            }
            return (cut, slot);
        }
    }
    (Cut::default(), slot)
}
