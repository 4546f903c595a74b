//! Remembers what was worked out from some bytes. A client resends its whole history on every turn, and hashing
//! it is some twenty times as fast as counting it.

use std::collections::HashMap;
use std::sync::Mutex;

use freeboard_util::sync::lock;

/// The entries in each of the two generations.
const GENERATION_LEN: usize = 50_000;

type Key = [u8; 16];

#[derive(Debug, Default)]
pub(crate) struct Memo<T> {
    /// The young and the old. What is used moves to the young, and when that is full the old are forgotten.
    generations: Mutex<[HashMap<Key, T>; 2]>,
}

impl<T: Copy> Memo<T> {
    /// `method` tells apart different work on the same `bytes`.
    pub(crate) fn get(&self, method: [u8; 2], bytes: &[u8], work: impl FnOnce() -> T) -> T {
        let hash = blake3::hash(bytes);
        let key: Key = std::array::from_fn(|at| method.get(at).copied().unwrap_or(hash.as_bytes()[at]));
        let old = {
            let [young, old] = &mut *lock(&self.generations);
            if let Some(known) = young.get(&key) {
                return *known;
            }
            old.remove(&key)
        };
        let value = old.unwrap_or_else(work);
        let [young, old] = &mut *lock(&self.generations);
        if young.len() >= GENERATION_LEN {
            *old = std::mem::take(young);
        }
        young.insert(key, value);
        value
    }
}
