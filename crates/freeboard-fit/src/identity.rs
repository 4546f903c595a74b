//! Keys that say which history a request extends, however the client has respelt it since.
//!
//! Cuts are recorded under these keys, so no hash here may ever change.

use freeboard_json::{Kind, Value, unescape};

use crate::archive::Key;
use crate::conversation::{Conversation, Item};
use crate::memo::{Memo, MemoKey};
use crate::providers::{canonical_member, is_cache_marker};

/// What is nested deeper is taken as it is written.
const MAX_DEPTH: usize = 48;

/// The key of a record of some `kind`. The version is part of the kind.
pub(crate) fn key(kind: &str, parts: &[&[u8]]) -> Key {
    let mut hasher = blake3::Hasher::new();
    for part in [kind.as_bytes()].iter().chain(parts) {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}

/// The hash of each item, up to the last that is the user's or the assistant's.
///
/// System messages and items that we do not know are never cut, and clients rewrite them or keep them last. So
/// only their positions count, and not even those at the end.
pub(crate) fn item_hashes(conversation: &Conversation, memo: &Memo<Key>) -> Vec<Key> {
    let len = conversation.items.iter().rposition(Item::is_history).map_or(0, |last| last + 1);
    let hashes = conversation.items[..len].iter().map(|item| {
        if item.is_history() {
            memo.get_or_insert_with(MemoKey::new([0; 2], item.value.raw()), || hash(item.value, 0))
        } else {
            Key::default()
        }
    });
    hashes.collect()
}

/// The key of each start of the history, from the empty one to the whole.
pub(crate) fn prefixes(scope: Key, item_hashes: &[Key]) -> Vec<Key> {
    let mut keys = vec![scope];
    let mut previous = scope;
    for &item_hash in item_hashes {
        previous = blake3::hash([previous, item_hash].as_flattened()).into();
        keys.push(previous);
    }
    keys
}

/// The same for any key order, white space, escapes and cache markers.
fn hash(value: Value, depth: usize) -> Key {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&value.raw()[..1]);
    match value.kind() {
        Kind::String => {
            hasher.update(&value.bytes().unwrap_or_default());
        }
        Kind::Array if depth < MAX_DEPTH => {
            for item in value.items() {
                hasher.update(&hash(item, depth + 1));
            }
        }
        Kind::Object if depth < MAX_DEPTH => {
            let mut members: Vec<_> = value
                .members()
                .filter(|(name, _)| !is_cache_marker(name))
                .map(|(name, member)| (unescape(name), hash(canonical_member(name, member), depth + 1)))
                .collect();
            members.sort_unstable();
            for (name, member) in members {
                hasher.update(&(name.len() as u64).to_le_bytes()).update(&name).update(&member);
            }
        }
        _ => {
            hasher.update(value.raw());
        }
    }
    hasher.finalize().into()
}
