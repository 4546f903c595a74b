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
    has_expiry_thread: bool,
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
        let mut state = lock(&self.0);
        if !state.has_expiry_thread {
            let cache = Arc::downgrade(&self.0);
            let expire = move || {
                while let Some(until_next) = remove_expired(&cache) {
                    thread::sleep(until_next);
                }
            };
            if thread::Builder::new().spawn(expire).is_err() {
                return;
            }
            state.has_expiry_thread = true;
        }
        state.entries.retain(|(cached, _)| cached.handle != loaded.handle);
        state.entries.insert(0, (Arc::clone(loaded), Instant::now()));
        let mut total_len = 0;
        state.entries.retain(|(cached, _)| {
            total_len += cached.stored.content.len();
            total_len <= MAX_TOTAL_LEN
        });
    }
}

/// Returns the time until the next entry expires, if any is left.
fn remove_expired(cache: &Weak<Mutex<State>>) -> Option<Duration> {
    let cache = cache.upgrade()?;
    let mut state = lock(&cache);
    state.entries.retain(|(_, last_read)| last_read.elapsed() < TTL);
    state.has_expiry_thread = !state.entries.is_empty();
    state.entries.last().map(|(_, last_read)| TTL.saturating_sub(last_read.elapsed()))
}
