//! An LRU cache of large results that were read lately. A model asks several things of one result, and loading,
//! checking and scanning it is nearly all that a query costs.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use freeboard_store::{GetError, Handle, Store, Stored};
use freeboard_util::sync::lock;
use freeboard_view::IndexCache;

/// A smaller result loads too quickly to be worth caching.
const MIN_LEN: usize = 256 << 10;
/// The most bytes in all cached results together.
const MAX_TOTAL_LEN: usize = 32 << 20;
const TTL: Duration = Duration::from_secs(15);

/// The caches of this process that have entries. One thread expires them all, and runs while there are any.
static FILLED_CACHES: Mutex<Vec<Weak<Mutex<State>>>> = Mutex::new(Vec::new());

/// A result in memory, with the index that its queries share.
#[derive(Debug)]
pub(crate) struct LoadedResult {
    handle: Handle,
    pub(crate) stored: Stored,
    pub(crate) index: IndexCache,
}

#[derive(Debug, Default)]
struct State {
    /// Each with the time of its last read, the latest first.
    entries: Vec<(Arc<LoadedResult>, Instant)>,
}

/// Shared by its clones.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadCache(Arc<Mutex<State>>);

impl ReadCache {
    /// The cached result if its file is untouched, and else the one in `store`.
    pub(crate) fn load(&self, store: &Store, handle: Handle) -> Result<Arc<LoadedResult>, GetError> {
        let loaded = match self.get(handle).filter(|cached| store.is_current(handle, &cached.stored)) {
            Some(cached) => cached,
            None => {
                Arc::new(LoadedResult { handle, stored: store.get(handle)?, index: IndexCache::default() })
            }
        };
        if (MIN_LEN..=MAX_TOTAL_LEN).contains(&loaded.stored.content.len()) {
            self.insert(&loaded);
        }
        Ok(loaded)
    }

    fn get(&self, handle: Handle) -> Option<Arc<LoadedResult>> {
        let state = lock(&self.0);
        state.entries.iter().find(|(cached, _)| cached.handle == handle).map(|(cached, _)| Arc::clone(cached))
    }

    fn insert(&self, loaded: &Arc<LoadedResult>) {
        // Held to the end, so that the thread cannot find this cache still empty and forget it.
        let mut filled = lock(&FILLED_CACHES);
        if filled.is_empty() && thread::Builder::new().spawn(expire_until_empty).is_err() {
            return;
        }
        let cache = Arc::downgrade(&self.0);
        if !filled.iter().any(|other| other.ptr_eq(&cache)) {
            filled.push(cache);
        }
        let mut state = lock(&self.0);
        state.entries.retain(|(cached, _)| cached.handle != loaded.handle);
        state.entries.insert(0, (Arc::clone(loaded), Instant::now()));
        let mut total_len = 0;
        state.entries.retain(|(cached, _)| {
            total_len += cached.stored.content.len();
            total_len <= MAX_TOTAL_LEN
        });
    }
}

fn expire_until_empty() {
    loop {
        let mut filled = lock(&FILLED_CACHES);
        let mut pause = TTL;
        filled.retain(|cache| {
            remove_expired(cache).inspect(|&until_next| pause = pause.min(until_next)).is_some()
        });
        if filled.is_empty() {
            return;
        }
        drop(filled);
        thread::sleep(pause);
    }
}

/// Returns the time until the next entry expires, if any is left.
fn remove_expired(cache: &Weak<Mutex<State>>) -> Option<Duration> {
    let cache = cache.upgrade()?;
    let mut state = lock(&cache);
    state.entries.retain(|(_, last_read)| last_read.elapsed() < TTL);
    state.entries.last().map(|(_, last_read)| TTL.saturating_sub(last_read.elapsed()))
}
