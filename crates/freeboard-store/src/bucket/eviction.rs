//! Brings the bucket back within its budget. Replicas that do so at once choose the same objects.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{BucketEntry, BucketStore, ROOT, SECRET_KEY, USE_RESOLUTION, USES_PREFIX, last_part, lock};
use crate::evict::{Candidate, Evictable, EvictionOutcome, evict};
use crate::metadata::{Timestamp, timestamp};
use crate::stats::UsageStats;
use crate::{Handle, StoreUsage};

const EVICTION_INTERVAL: Duration = Duration::from_secs(60);
/// Eviction in a large bucket is followed by a pause this many times as long.
const PAUSE_FACTOR: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct LastEviction {
    ended: Instant,
    duration: Duration,
}

/// An object, and the last use that has been noted of it.
struct ListedObject {
    entry: BucketEntry,
    noted: Option<Timestamp>,
}

impl ListedObject {
    fn last_used(&self) -> Timestamp {
        timestamp(self.entry.modified).max(self.noted.unwrap_or(Timestamp::MIN))
    }

    fn is_content(&self) -> bool {
        self.entry.key.starts_with("v1/content/")
    }
}

/// One run of eviction over the bucket.
struct BucketEviction<'a> {
    store: &'a BucketStore,
    stats: &'a UsageStats,
    /// The next to go is last.
    objects: Vec<ListedObject>,
    candidate: Option<ListedObject>,
    /// Ends the run, since every other object would fail the same way.
    error: Option<io::Error>,
    used: u64,
    expiry: Timestamp,
}

impl BucketStore {
    pub(crate) fn is_eviction_due(&self, max_age: Option<Duration>) -> bool {
        let Some(LastEviction { ended, duration }) = *lock(&self.last_eviction) else { return true };
        let has_grown = self.written.load(Ordering::Relaxed) > self.max_size / 10;
        let period = max_age.map_or(EVICTION_INTERVAL, |age| EVICTION_INTERVAL.min(age / 4));
        ended.elapsed() >= (duration * PAUSE_FACTOR).max(if has_grown { Duration::ZERO } else { period })
    }

    /// Removes what was last used before `expiry`, and then the least recently used while the budget is exceeded.
    pub(crate) fn evict(&self, expiry: Timestamp, stats: &UsageStats) -> io::Result<()> {
        let started = Instant::now();
        self.written.store(0, Ordering::Relaxed);
        let outcome = self.remove_due_objects(expiry, stats);
        lock(&self.noted).retain(|_, noted| noted.elapsed() <= USE_RESOLUTION);
        *lock(&self.last_eviction) =
            Some(LastEviction { ended: Instant::now(), duration: started.elapsed() });
        outcome
    }

    fn remove_due_objects(&self, expiry: Timestamp, stats: &UsageStats) -> io::Result<()> {
        let (mut objects, orphans) = self.list_objects()?;
        let used = objects.iter().map(|object| object.entry.len).sum();
        let records_size: u64 =
            objects.iter().filter(|object| !object.is_content()).map(|object| object.entry.len).sum();
        // As on disk, content is evicted before records, which cannot be stored again.
        let goes_last = |object: &ListedObject| !object.is_content() && records_size <= self.max_size / 8;
        objects.sort_by_cached_key(|object| {
            std::cmp::Reverse((
                object.last_used() >= expiry,
                goes_last(object),
                object.last_used(),
                object.entry.key.clone(),
            ))
        });
        let mut eviction =
            BucketEviction { store: self, stats, objects, candidate: None, error: None, used, expiry };
        evict(&mut eviction)?;
        let content = eviction.objects.iter().filter(|object| object.is_content());
        *lock(&self.present) =
            content.filter_map(|object| Handle::parse(last_part(&object.entry.key))).collect();
        orphans.iter().try_for_each(|key| self.bucket.delete(key))
    }

    pub(crate) fn usage(&self) -> io::Result<StoreUsage> {
        let (objects, _) = self.list_objects()?;
        let entries = objects.iter().filter(|object| object.is_content()).count();
        Ok(StoreUsage { entries, disk_bytes: objects.iter().map(|object| object.entry.len).sum() })
    }

    /// The secret stays, since replicas that are running have it.
    pub(crate) fn clear(&self) -> io::Result<()> {
        lock(&self.present).clear();
        let entries = self.bucket.list(ROOT)?;
        entries
            .iter()
            .filter(|entry| is_ours(&entry.key))
            .try_for_each(|entry| self.bucket.delete(&entry.key))
    }

    /// The objects, and the keys of the uses whose objects are gone.
    fn list_objects(&self) -> io::Result<(Vec<ListedObject>, Vec<String>)> {
        let entries = self.bucket.list(ROOT)?;
        // The bucket has been emptied, and a replica that starts now would make another.
        if entries.iter().all(|entry| entry.key != SECRET_KEY) {
            lock(&self.secret).take();
        }
        let ours = entries.into_iter().filter(|entry| is_ours(&entry.key));
        let (uses, objects): (Vec<_>, Vec<_>) = ours.partition(|entry| entry.key.starts_with(USES_PREFIX));
        let mut uses: HashMap<_, _> =
            uses.into_iter().map(|entry| (entry.key, timestamp(entry.modified))).collect();
        let objects = objects
            .into_iter()
            .map(|entry| ListedObject { noted: uses.remove(&use_key(&entry)), entry })
            .collect();
        Ok((objects, uses.into_keys().collect()))
    }
}

impl Evictable for BucketEviction<'_> {
    fn next_candidate(&mut self) -> io::Result<Option<Candidate>> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        let is_over = self.used > self.store.max_size;
        let expiry = self.expiry;
        self.candidate = self.objects.pop_if(|object| is_over || object.last_used() < expiry);
        Ok(self
            .candidate
            .as_ref()
            .map(|object| Candidate { path: object.entry.key.clone().into(), modified: object.last_used() }))
    }

    fn remove(&mut self, candidate: &Candidate) -> io::Result<EvictionOutcome> {
        let Some(ListedObject { entry, .. }) = &self.candidate else { return Ok(EvictionOutcome::Kept) };
        let bucket = &self.store.bucket;
        let Some(written) = bucket.modified(&entry.key)? else { return Ok(EvictionOutcome::Vanished) };
        let noted = bucket.modified(&use_key(entry))?;
        // A listing may give fractions of a second, which this does not.
        if timestamp(written.max(noted.unwrap_or(written))) > candidate.modified {
            return Ok(EvictionOutcome::Kept);
        }
        bucket.delete(&entry.key)?;
        if noted.is_some() {
            bucket.delete(&use_key(entry))?;
        }
        Ok(EvictionOutcome::Removed(entry.len))
    }

    fn record_outcome(&mut self, _: &Candidate, outcome: EvictionOutcome) {
        if let EvictionOutcome::Removed(len) = outcome {
            self.stats.add_eviction("bucket", len);
        }
        match (outcome, self.candidate.take()) {
            (EvictionOutcome::Removed(_) | EvictionOutcome::Vanished, Some(object)) => {
                self.used -= object.entry.len
            }
            (EvictionOutcome::Failed(error), _) => self.error = Some(error),
            _ => {}
        }
    }
}

fn use_key(entry: &BucketEntry) -> String {
    format!("{USES_PREFIX}/{}", last_part(&entry.key))
}

/// The prefix may be one that other programs use too.
fn is_ours(key: &str) -> bool {
    let folder = key.split('/').nth(1).unwrap_or_default();
    ["content", "records", "notes", "used"].contains(&folder) && Handle::parse(last_part(key)).is_some()
}
