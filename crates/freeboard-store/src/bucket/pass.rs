//! Brings the bucket back within its budget. Replicas that do so at once choose the same objects.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{BucketEntry, ONE_USE, ROOT, SECRET, Shared, USES, last_part, lock};
use crate::evict::{Candidate, Fate, Holdings, evict};
use crate::files::{self, Moment};
use crate::stats::{Counter, UsageStats};
use crate::{Handle, Usage};

const PERIOD: Duration = Duration::from_secs(60);
/// A pass over a large bucket is followed by a pause this many times as long.
const REST: u32 = 10;

/// When the last pass ended, and how long it took.
#[derive(Debug, Default)]
pub(crate) struct Schedule(Option<(Instant, Duration)>);

/// An object, and the last use that has been noted of it.
struct Held {
    entry: BucketEntry,
    noted: Option<Moment>,
}

impl Held {
    fn last_used(&self) -> Moment {
        files::moment(self.entry.modified).max(self.noted.unwrap_or(Moment::MIN))
    }

    fn is_content(&self) -> bool {
        self.entry.key.starts_with("v1/content/")
    }
}

struct Pass<'a> {
    shared: &'a Shared,
    stats: &'a UsageStats,
    /// The next to go is last.
    held: Vec<Held>,
    leaving: Option<Held>,
    /// It would fail the same way on every other object.
    failure: Option<io::Error>,
    used: u64,
    expiry: Moment,
}

impl Shared {
    pub(crate) fn is_pass_due(&self, max_age: Option<Duration>) -> bool {
        let Some((ended, taken)) = lock(&self.schedule).0 else { return true };
        let has_grown = self.written.load(Ordering::Relaxed) > self.max_size / 10;
        let period = max_age.map_or(PERIOD, |age| PERIOD.min(age / 4));
        ended.elapsed() >= (taken * REST).max(if has_grown { Duration::ZERO } else { period })
    }

    /// Removes what was last used before `expiry`, and then the least recently used while the budget is exceeded.
    pub(crate) fn pass(&self, expiry: Moment, stats: &UsageStats) -> io::Result<()> {
        let started = Instant::now();
        self.written.store(0, Ordering::Relaxed);
        let outcome = self.holdings().and_then(|(mut held, orphans)| {
            let used = held.iter().map(|held| held.entry.len).sum();
            let records: u64 = held.iter().filter(|held| !held.is_content()).map(|held| held.entry.len).sum();
            // As on disk, content makes room for records, which cannot be stored again.
            let is_last = |held: &Held| !held.is_content() && records <= self.max_size / 8;
            held.sort_by_cached_key(|held| {
                std::cmp::Reverse((
                    held.last_used() >= expiry,
                    is_last(held),
                    held.last_used(),
                    held.entry.key.clone(),
                ))
            });
            let mut pass = Pass { shared: self, stats, held, leaving: None, failure: None, used, expiry };
            evict(&mut pass)?;
            let names = pass.held.iter().filter(|held| held.is_content());
            *lock(&self.present) =
                names.filter_map(|held| Handle::parse(last_part(&held.entry.key))).collect();
            orphans.iter().try_for_each(|key| self.bucket.delete(key))
        });

        lock(&self.noted).retain(|_, noted| noted.elapsed() <= ONE_USE);
        lock(&self.schedule).0 = Some((Instant::now(), started.elapsed()));
        outcome
    }

    pub(crate) fn usage(&self) -> io::Result<Usage> {
        let (held, _) = self.holdings()?;
        let entries = held.iter().filter(|held| held.is_content()).count();
        Ok(Usage { entries, disk_bytes: held.iter().map(|held| held.entry.len).sum() })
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
    fn holdings(&self) -> io::Result<(Vec<Held>, Vec<String>)> {
        let entries = self.bucket.list(ROOT)?;
        // The bucket has been emptied, and a replica that starts now would make another.
        if entries.iter().all(|entry| entry.key != SECRET) {
            lock(&self.secret).take();
        }
        let ours = entries.into_iter().filter(|entry| is_ours(&entry.key));
        let (uses, objects): (Vec<_>, Vec<_>) = ours.partition(|entry| entry.key.starts_with(USES));
        let mut uses: HashMap<_, _> =
            uses.into_iter().map(|it| (it.key, files::moment(it.modified))).collect();
        let held =
            objects.into_iter().map(|entry| Held { noted: uses.remove(&use_key(&entry)), entry }).collect();
        Ok((held, uses.into_keys().collect()))
    }
}

impl Holdings for Pass<'_> {
    fn next_due(&mut self) -> io::Result<Option<Candidate>> {
        self.failure.take().map_or(Ok(()), Err)?;
        let (is_over, expiry) = (self.used > self.shared.max_size, self.expiry);
        self.leaving = self.held.pop_if(|held| is_over || held.last_used() < expiry);
        Ok(self
            .leaving
            .as_ref()
            .map(|held| Candidate { path: held.entry.key.clone().into(), modified: held.last_used() }))
    }

    fn remove(&mut self, candidate: &Candidate) -> io::Result<Fate> {
        let (Some(Held { entry, .. }), bucket) = (&self.leaving, &self.shared.bucket) else {
            return Ok(Fate::Spared);
        };
        let Some(written) = bucket.modified(&entry.key)? else { return Ok(Fate::Vanished) };
        let noted = bucket.modified(&use_key(entry))?;
        // A listing may give fractions of a second, which this does not.
        if files::moment(written.max(noted.unwrap_or(written))) > candidate.modified {
            return Ok(Fate::Spared);
        }
        bucket.delete(&entry.key)?;
        noted.map_or(Ok(()), |_| bucket.delete(&use_key(entry)))?;
        Ok(Fate::Removed(entry.len))
    }

    fn settle(&mut self, _: &Candidate, fate: Fate) {
        if let Fate::Removed(len) = fate {
            self.stats.add("bucket", &[(Counter::EvictedFiles, 1), (Counter::EvictedBytes, len as usize)]);
        }
        match (fate, self.leaving.take()) {
            (Fate::Removed(_) | Fate::Vanished, Some(held)) => self.used -= held.entry.len,
            (Fate::Failed(error), _) => self.failure = Some(error),
            _ => {}
        }
    }
}

fn use_key(entry: &BucketEntry) -> String {
    format!("{USES}/{}", last_part(&entry.key))
}

/// The prefix may be one that other programs use too.
fn is_ours(key: &str) -> bool {
    let folder = key.split('/').nth(1).unwrap_or_default();
    ["content", "records", "notes", "used"].contains(&folder) && Handle::parse(last_part(key)).is_some()
}
