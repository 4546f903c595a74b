//! Remembers what was worked out from some bytes. A client resends its whole history on every turn, and hashing
//! it is some twenty times as fast as counting it.

use std::collections::HashMap;
use std::sync::Mutex;

use freeboard_util::sync::lock;

/// The entries in each of the two generations.
const GENERATION_LEN: usize = 50_000;

/// A tag, and the hash of the bytes that some work was done on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MemoKey([u8; 16]);

impl MemoKey {
    /// `tag` tells apart different work on the same `bytes`.
    pub(crate) fn new(tag: [u8; 2], bytes: &[u8]) -> Self {
        let mut key = [0; 16];
        key[..2].copy_from_slice(&tag);
        key[2..].copy_from_slice(&blake3::hash(bytes).as_bytes()[2..16]);
        Self(key)
    }
}

/// A cache of bounded size that forgets what has not been used lately.
#[derive(Debug, Default)]
pub(crate) struct Memo<T>(Mutex<Generations<T>>);

/// What is used moves to the young generation, and when that is full the old one is forgotten.
#[derive(Debug, Default)]
struct Generations<T> {
    young: HashMap<MemoKey, T>,
    old: HashMap<MemoKey, T>,
}

impl<T: Copy> Memo<T> {
    pub(crate) fn get(&self, key: MemoKey) -> Option<T> {
        let mut generations = lock(&self.0);
        if let Some(value) = generations.young.get(&key) {
            return Some(*value);
        }
        let value = generations.old.remove(&key)?;
        generations.insert(key, value);
        Some(value)
    }

    pub(crate) fn insert(&self, key: MemoKey, value: T) {
        lock(&self.0).insert(key, value);
    }

    /// `work` runs without the lock, so two threads may both do it.
    pub(crate) fn get_or_insert_with(&self, key: MemoKey, work: impl FnOnce() -> T) -> T {
        self.get(key).unwrap_or_else(|| {
            let value = work();
            self.insert(key, value);
            value
        })
    }
}

impl<T> Generations<T> {
    fn insert(&mut self, key: MemoKey, value: T) {
        if self.young.len() >= GENERATION_LEN {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(key, value);
    }
}
