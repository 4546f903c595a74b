//! Remembers what a server has answered for a while, and that it has failed to for a much shorter one.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use freeboard_util::sync::lock;

const MAX_ENTRIES: usize = 1000;
/// After this many failures in a row, the next request no longer waits for another try.
const IMMEDIATE_RETRIES: u32 = 2;

/// The answers to one kind of question.
#[derive(Debug)]
pub(crate) struct Answers<K, V>(Mutex<HashMap<K, Entry<V>>>);

#[derive(Debug)]
struct Entry<V> {
    /// The last answer, however many failures have followed it.
    answer: Option<V>,
    until: Instant,
    failures: u32,
}

impl<K, V> Default for Answers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Copy> Answers<K, V> {
    /// The answer for `key`, which holds for `ttl`. `ask` gives `None` if the server cannot answer now.
    pub(crate) async fn get(&self, key: K, ttl: Duration, ask: impl Future<Output = Option<V>>) -> Option<V> {
        if let Some(entry) = lock(&self.0).get(&key).filter(|entry| Instant::now() < entry.until) {
            return entry.answer;
        }
        let answer = ask.await;
        let mut entries = lock(&self.0);
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        let now = Instant::now();
        let entry = entries.entry(key).or_insert(Entry { answer, until: now, failures: 0 });
        entry.failures = if answer.is_some() { 0 } else { entry.failures.saturating_add(1) };
        entry.answer = answer.or(entry.answer);
        entry.until = now
            + match entry.failures {
                0 => ttl,
                1..=IMMEDIATE_RETRIES => Duration::ZERO,
                failures => Duration::from_secs(1 << failures.min(10)).min(ttl),
            };
        entry.answer
    }
}
