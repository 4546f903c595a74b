//! An LRU cache of large results that were read lately, or are about to be. A model asks several things of one result, and loading,
//! checking and scanning it is nearly all that a query costs.

use std::ops::RangeInclusive;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use freeboard_store::{GetError, Handle, Store, Stored};
use freeboard_util::sync::lock;
use freeboard_view::IndexCache;

/// The most bytes in all cached results together.
const MAX_TOTAL_LEN: usize = 32 << 20;
/// A smaller result loads too quickly to be worth caching.
const CACHED_LENS: RangeInclusive<usize> = 256 << 10..=MAX_TOTAL_LEN;
const TTL: Duration = Duration::from_secs(15);
/// Preloading waits this long, so that it takes no core from the reply or from a burst of calls. No model is as quick.
const PRELOAD_DELAY: Duration = Duration::from_millis(100);

/// The caches of this process that are not empty. One thread preloads and expires for all, and runs while there are any.
static ACTIVE_CACHES: Mutex<Vec<Weak<Mutex<State>>>> = Mutex::new(Vec::new());
static PRELOAD_REQUESTED: Condvar = Condvar::new();

/// A result in memory, with the index that its queries share.
#[derive(Debug)]
pub(crate) struct LoadedResult {
    handle: Handle,
    pub(crate) stored: Stored,
    pub(crate) index: IndexCache,
}

#[derive(Debug)]
struct Entry {
    result: Arc<LoadedResult>,
    last_used: Instant,
    /// False while it has only been preloaded.
    was_read: bool,
}

#[derive(Debug)]
struct Preload {
    store: Store,
    handle: Handle,
    due: Instant,
}

#[derive(Debug, Default)]
struct State {
    /// The most recently used first.
    entries: Vec<Entry>,
    preload: Option<Preload>,
}

/// Shared by its clones.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadCache(Arc<Mutex<State>>);

impl ReadCache {
    /// The cached result if its file is untouched, and else the one in `store`.
    pub(crate) fn load(&self, store: &Store, handle: Handle) -> Result<Arc<LoadedResult>, GetError> {
        // Loading it again would touch its file, and so make this read's copy look stale.
        lock(&self.0).preload.take_if(|preload| preload.handle == handle);
        let loaded = self.get_or_load(store, handle)?;
        if CACHED_LENS.contains(&loaded.stored.content.len()) {
            self.update(|state| state.insert(&loaded, true));
        }
        Ok(loaded)
    }

    /// Soon loads and indexes the `len` bytes of `handle` in the background, in place of any result that was
    /// preloaded and never read.
    pub(crate) fn preload(&self, store: &Store, handle: Handle, len: usize) {
        if CACHED_LENS.contains(&len) {
            self.update(|state| {
                state.entries.retain(|entry| entry.was_read);
                state.preload =
                    Some(Preload { store: store.clone(), handle, due: Instant::now() + PRELOAD_DELAY });
            });
            PRELOAD_REQUESTED.notify_one();
        }
    }

    fn get_or_load(&self, store: &Store, handle: Handle) -> Result<Arc<LoadedResult>, GetError> {
        let cached = lock(&self.0).get(handle);
        match cached.filter(|cached| store.is_current(handle, &cached.stored)) {
            Some(cached) => Ok(cached),
            None => Ok(Arc::new(LoadedResult {
                handle,
                stored: store.get(handle)?,
                index: IndexCache::default(),
            })),
        }
    }

    /// Applies `change`, unless the thread that would expire it cannot start.
    fn update(&self, change: impl FnOnce(&mut State)) {
        // Held to the end, so that the thread cannot find this cache still empty and forget it.
        let mut active = lock(&ACTIVE_CACHES);
        if active.is_empty() && thread::Builder::new().spawn(maintain_until_empty).is_err() {
            return;
        }
        let cache = Arc::downgrade(&self.0);
        if !active.iter().any(|other| other.ptr_eq(&cache)) {
            active.push(cache);
        }
        change(&mut lock(&self.0));
    }

    fn run_due_preload(&self) {
        let due = lock(&self.0).preload.take_if(|preload| preload.due <= Instant::now());
        if let Some(loaded) = due.and_then(|due| self.get_or_load(&due.store, due.handle).ok()) {
            lock(&self.0).insert(&loaded, false);
            loaded.index.index_of(&loaded.stored.content).ok();
        }
    }
}

impl State {
    fn get(&self, handle: Handle) -> Option<Arc<LoadedResult>> {
        self.entries.iter().find(|entry| entry.result.handle == handle).map(|entry| Arc::clone(&entry.result))
    }

    fn insert(&mut self, loaded: &Arc<LoadedResult>, was_read: bool) {
        self.entries.retain(|entry| entry.result.handle != loaded.handle);
        self.entries.insert(0, Entry { result: Arc::clone(loaded), last_used: Instant::now(), was_read });
        let mut total_len = 0;
        self.entries.retain(|entry| {
            total_len += entry.result.stored.content.len();
            total_len <= MAX_TOTAL_LEN
        });
    }

    /// Returns when there is next something to do, unless it is now empty.
    fn remove_expired(&mut self) -> Option<Instant> {
        self.entries.retain(|entry| entry.last_used.elapsed() < TTL);
        let expiry = self.entries.last().map(|entry| entry.last_used + TTL);
        expiry.into_iter().chain(self.preload.as_ref().map(|preload| preload.due)).min()
    }
}

fn maintain_until_empty() {
    loop {
        let caches = Vec::from_iter(lock(&ACTIVE_CACHES).iter().filter_map(Weak::upgrade).map(ReadCache));
        for cache in caches {
            cache.run_due_preload();
        }
        let mut active = lock(&ACTIVE_CACHES);
        let mut wake_at = Instant::now() + TTL;
        active.retain(|cache| {
            let next = cache.upgrade().and_then(|state| lock(&state).remove_expired());
            next.inspect(|&next| wake_at = wake_at.min(next)).is_some()
        });
        if active.is_empty() {
            return;
        }
        drop(PRELOAD_REQUESTED.wait_timeout(active, wake_at.saturating_duration_since(Instant::now())));
    }
}

#[cfg(test)]
mod tests {
    use freeboard_jq::Runner;
    use freeboard_store::Origin;
    use freeboard_tokens::Budget;
    use freeboard_view::{CallSyntax, View};

    use super::*;
    use crate::{Engine, Policies, ResultPart, TextResult};

    #[test]
    fn a_result_is_not_preloaded_while_its_view_is_being_made() {
        let folder = tempfile::TempDir::new().unwrap();
        let policies = Policies { default: Budget::default().into(), tools: [].into() };
        let store = Store::new(folder.path(), 1 << 24);
        let engine = Engine::new(policies, store, Runner::new("jq"), CallSyntax::Tool("read".into()));
        let engine = engine.with_preloading();
        let is_empty = || lock(&engine.read_cache.0).remove_expired().is_none();
        let measure = |view: &View| {
            assert!(is_empty());
            vec![view.texts().map(String::from).collect()]
        };
        let part = ResultPart { label: "It has".into(), bytes: b"a line\n".repeat(50_000).into() };
        let result = TextResult::new(vec![part]).with_measure(&measure);
        engine.cap(&result, &Origin::default(), &engine.policies().default).unwrap();
        let started = Instant::now();
        while is_empty() {
            assert!(started.elapsed() < TTL, "it was not preloaded");
        }
    }

    #[test]
    fn only_the_latest_unread_result_stays_preloaded() {
        let folder = tempfile::TempDir::new().unwrap();
        let store = Store::new(folder.path(), 1 << 24);
        let cache = ReadCache::default();
        let preload = |byte: u8| {
            let content = vec![byte; 300_000];
            let handle = store.put(&[&content], &Origin::default()).remove(0).unwrap();
            cache.preload(&store, handle, content.len());
            let started = Instant::now();
            loop {
                if let Some(loaded) = lock(&cache.0).get(handle) {
                    return loaded;
                }
                assert!(started.elapsed() < TTL, "it was not preloaded");
                thread::sleep(PRELOAD_DELAY / 10);
            }
        };
        let read = preload(b'a');
        assert!(Arc::ptr_eq(&read, &cache.load(&store, read.handle).unwrap()));
        preload(b'b');
        let latest = preload(b'c');
        let cached = Vec::from_iter(lock(&cache.0).entries.iter().map(|entry| entry.result.handle));
        assert_eq!(cached, [latest.handle, read.handle]);
    }
}
