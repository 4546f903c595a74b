//! The limits that rejections have revealed, and the list by which a user can see and clear them.

use serde::{Deserialize, Serialize};

use crate::archive::{self, Archive, Key};
use crate::identity;

/// A limit can be raised without our knowing, so what was learnt is learnt again after this many seconds.
const TTL: u64 = 7 * 24 * 3600;
/// The list holds the newest records. One that has left it is listed again when it is used.
const MAX_LISTED: usize = 500;

/// The limits that rejections have revealed for one model, for one upstream and credential. It is stored, as JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LearnedLimits {
    /// When it was learnt, in seconds since 1970.
    #[serde(rename = "at")]
    pub learned_at: u64,
    /// The window that was claimed then. If the claim changes, so has the server.
    pub(crate) claimed: Option<usize>,
    /// The window that a rejection stated.
    pub window: Option<usize>,
    /// A guess at the most tokens in a prompt, after a rejection that had no numbers.
    pub prompt: Option<usize>,
    /// The most bytes in a request.
    pub bytes: Option<usize>,
    /// The most images in a request.
    pub images: Option<usize>,
    pub(crate) counts_reply: bool,
    /// The rejection came too late for a retry, so the conversation's next request has yet to bear it out.
    #[serde(default, rename = "unconfirmed", skip_serializing_if = "std::ops::Not::not")]
    pub is_unconfirmed: bool,
}

impl LearnedLimits {
    /// What still holds of the `stored` ones, together.
    pub(crate) fn current(stored: [Option<Self>; 2], claimed: Option<usize>, now: u64) -> Self {
        let is_valid = |learned: &Self| learned.claimed == claimed && learned.holds_at(now);
        let lowest = |one: Option<usize>, other: Option<usize>| one.into_iter().chain(other).min();
        stored.into_iter().flatten().filter(is_valid).fold(Self { claimed, ..Self::default() }, |all, one| {
            Self {
                learned_at: all.learned_at.max(one.learned_at),
                claimed,
                window: lowest(all.window, one.window),
                prompt: lowest(all.prompt, one.prompt),
                bytes: lowest(all.bytes, one.bytes),
                images: lowest(all.images, one.images),
                counts_reply: all.counts_reply || one.counts_reply,
                is_unconfirmed: all.is_unconfirmed || one.is_unconfirmed,
            }
        })
    }

    /// Without the guesses that are too low to be a provider's limit, and more likely come of one odd request.
    pub(crate) fn for_all_conversations(self) -> Self {
        let min_prompt = self.claimed.map_or(1000, |window| window / 4);
        Self {
            prompt: self.prompt.filter(|&tokens| tokens >= min_prompt),
            bytes: self.bytes.filter(|&bytes| bytes >= 500_000),
            ..self
        }
    }

    pub(crate) fn without_guesses(self) -> Self {
        Self { prompt: None, bytes: None, images: None, ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        [self.window, self.prompt, self.bytes, self.images].iter().all(Option::is_none)
    }

    fn holds_at(&self, now: u64) -> bool {
        now < self.learned_at.saturating_add(TTL)
    }
}

/// Where learned limits are stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LearnedKeys {
    /// For all conversations with this model.
    pub(crate) model: Key,
    /// For this conversation alone.
    pub(crate) conversation: Key,
}

/// Whose limits they are, as a user is told. It is stored, so it must hold no key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LimitOwner {
    /// The provider's address.
    pub upstream: String,
    /// The name of the model and of its deployment, as far as there are any.
    pub model: String,
}

/// An entry in the list of learned limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedLimits {
    key: Key,
    /// Whose they are.
    #[serde(flatten)]
    pub owner: LimitOwner,
    /// They hold for one conversation alone.
    #[serde(rename = "conversation")]
    pub is_for_one_conversation: bool,
}

/// The limits that hold at the time `now`, the newest first.
pub fn learned_limits(archive: &dyn Archive, now: u64) -> Vec<(ListedLimits, LearnedLimits)> {
    let with_limits = |entry: ListedLimits| stored(archive, &entry.key, now).map(|limits| (entry, limits));
    load_list(archive).into_iter().filter_map(with_limits).collect()
}

/// Forgets all that [`learned_limits`] gives.
pub fn clear_learned_limits(archive: &dyn Archive, now: u64) {
    for (entry, _) in learned_limits(archive, now) {
        archive::save(archive, &entry.key, &LearnedLimits::default());
    }
}

/// Adds the records under `keys` to the list, unless they are in it. Records cannot be found but by their keys.
pub(crate) fn add_to_list(archive: &dyn Archive, keys: &LearnedKeys, owner: &LimitOwner, now: u64) {
    let mut list = load_list(archive);
    let len = list.len();
    for (key, is_for_one_conversation) in [(keys.conversation, true), (keys.model, false)] {
        if list.iter().all(|entry| entry.key != key) && stored(archive, &key, now).is_some() {
            list.insert(0, ListedLimits { key, owner: owner.clone(), is_for_one_conversation });
        }
    }
    if list.len() > len {
        list.truncate(MAX_LISTED);
        archive::save(archive, &list_key(), &list);
    }
}

fn stored(archive: &dyn Archive, key: &Key, now: u64) -> Option<LearnedLimits> {
    archive::load::<LearnedLimits>(archive, key).filter(|limits| limits.holds_at(now) && !limits.is_empty())
}

fn load_list(archive: &dyn Archive) -> Vec<ListedLimits> {
    archive::load(archive, &list_key()).unwrap_or_default()
}

fn list_key() -> Key {
    identity::key("lessons-1", &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn confirmed_limits_keep_their_stored_form() {
        let stored = r#"{"at":1,"claimed":null,"window":9,"prompt":null,"bytes":null,"images":null,"counts_reply":true}"#;
        let limits: LearnedLimits = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&limits).unwrap(), stored);
    }
}
