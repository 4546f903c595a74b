//! The store's interface, which sends each call to its folder, its bucket or both.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::bucket::{self, BucketStore};
use crate::disk::{DiskStore, IfExists};
use crate::layout::StoreLayout;
use crate::shared_budget::{self, DEFAULT_MAX_SIZE};
use crate::stats::{self, StatsEntry, UsageStats};
use crate::{Bucket, Handle, Origin, Removal, Stored};

/// Content could not be stored. Nothing that was stored is harmed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PutError {
    /// It would not fit even if all else went.
    #[error("it is larger than the store")]
    TooLarge,
    /// The disk is full or read-only, or the like.
    #[error("the store cannot be written ({0})")]
    Io(io::ErrorKind),
    /// The service that holds a shared store is down, or refuses us.
    #[error("the store's service cannot be reached")]
    Unreachable,
}

impl From<io::Error> for PutError {
    fn from(error: io::Error) -> Self {
        Self::Io(error.kind())
    }
}

/// Content could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GetError {
    /// The store knows nothing of the handle.
    #[error("nothing is stored under this handle")]
    Unknown,
    /// It was stored once. The origin is empty if it could not be read.
    #[error("it is no longer stored")]
    Removed(Removal, Origin),
    /// The disk failed.
    #[error("the store cannot be read: {0}")]
    Io(#[from] io::Error),
}

/// One stored result, as [`Store::list`] gives it.
#[derive(Debug)]
#[non_exhaustive]
pub struct ListEntry {
    /// The handle that reads it.
    pub handle: Handle,
    /// Its length in bytes.
    pub len: u64,
    /// When it was last stored or read.
    pub last_used: SystemTime,
    /// The call that made it.
    pub origin: Origin,
}

/// What a store holds.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct StoreUsage {
    /// The number of stored results.
    pub entries: usize,
    /// The space that they and the store's own files take on disk.
    pub disk_bytes: u64,
}

/// A folder of content, private to the user. It keeps no state in memory, so the folder may be removed at any
/// time, and it touches the disk only when it is used.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    disk: DiskStore,
    bucket: Option<Arc<BucketStore>>,
    /// Whether it was given a budget, and does not go by that of other writers.
    has_own_budget: bool,
}

impl Store {
    /// The store in `root`, which never takes more than `max_size` bytes of the disk.
    pub fn new(root: impl Into<PathBuf>, max_size: u64) -> Self {
        let root = root.into();
        let disk = DiskStore {
            layout: StoreLayout::new(&root, max_size),
            max_age: None,
            stats: UsageStats::default(),
        };
        Self { root, disk, bucket: None, has_own_budget: true }
    }

    /// The store in `root`, with a budget of 1 GiB, or the larger one that another writer has given it.
    pub fn shared(root: impl Into<PathBuf>) -> Self {
        Self { has_own_budget: false, ..Self::new(root, DEFAULT_MAX_SIZE) }
    }

    /// Makes the folder a cache of `bucket`, which has a budget of `max_size` bytes.
    #[must_use]
    pub fn with_bucket(self, bucket: impl Bucket + 'static, max_size: u64) -> Self {
        Self { bucket: Some(BucketStore::new(Box::new(bucket), max_size).into()), ..self }
    }

    /// Content that is neither stored nor read for this long is removed.
    #[must_use]
    pub fn with_max_age(mut self, max_age: Option<Duration>) -> Self {
        self.disk.max_age = max_age;
        self
    }

    /// Turns on usage statistics. `server` is the name that tools are counted under if their server gives none.
    #[must_use]
    pub fn with_stats(mut self, server: &str) -> Self {
        self.disk.stats = UsageStats::new(self.disk.layout.clone(), server);
        self
    }

    /// The counters of this process, which drop all counts unless [`Self::with_stats`] was called.
    pub fn stats(&self) -> &UsageStats {
        &self.disk.stats
    }

    /// The statistics that all processes have written to this store, oldest first.
    pub fn read_stats(&self) -> io::Result<Vec<StatsEntry>> {
        stats::file::read(&self.disk.layout)
    }

    /// The folder that the store was opened in.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder's budget in bytes.
    pub fn max_size(&self) -> u64 {
        self.disk.layout.max_size
    }

    /// The bucket's budget in bytes, if there is a bucket.
    pub fn bucket_max_size(&self) -> Option<u64> {
        self.bucket.as_ref().map(|bucket| bucket.max_size)
    }

    /// How long unused content stays.
    pub fn max_age(&self) -> Option<Duration> {
        self.disk.max_age
    }

    /// Stores the parts of one result, in order. None of them is evicted for another.
    pub fn put(&self, parts: &[&[u8]], origin: &Origin) -> Vec<Result<Handle, PutError>> {
        let Some(bucket) = &self.bucket else { return self.write(|disk| disk.put(parts, origin)) };
        let put = |content: &&[u8]| {
            let digest = blake3::hash(content);
            let handle = Handle::of(&digest, &bucket.secret().map_err(bucket::unreachable)?);
            bucket.put(handle, &digest, content, origin)?;
            self.disk.put_as(handle, content, origin).ok();
            Ok(handle)
        };
        parts.iter().map(put).collect()
    }

    /// Stores `content` under `handle`, replacing what is there.
    pub fn put_as(&self, handle: Handle, content: &[u8], origin: &Origin) -> Result<(), PutError> {
        let on_disk = self.write(|disk| disk.put_as(handle, content, origin));
        match &self.bucket {
            Some(bucket) => bucket.put(handle, &blake3::hash(content), content, origin),
            None => on_disk,
        }
    }

    /// Reads content, which makes it the last to be evicted. Damaged content is never returned.
    pub fn get(&self, handle: Handle) -> Result<Stored, GetError> {
        let Some(bucket) = &self.bucket else { return self.disk.get(handle) };
        let stored = match self.disk.get(handle) {
            Ok(cached) => cached,
            Err(miss) => {
                let gone = if let GetError::Removed(..) = miss { miss } else { GetError::Unknown };
                let unreachable = |_| io::Error::other("its service cannot be reached. Try again later");
                let stored = bucket.get(handle).map_err(unreachable)?.ok_or(gone)?;
                self.disk.put_as(handle, &stored.content, &stored.origin).ok();
                stored
            }
        };
        bucket.note_read(handle);
        Ok(stored)
    }

    /// Whether `stored` may be used again, since nothing has touched its file. That counts as a read.
    pub fn is_current(&self, handle: Handle, stored: &Stored) -> bool {
        let is_current = self.disk.is_current(handle, stored);
        if is_current && let Some(bucket) = &self.bucket {
            bucket.note_read(handle);
        }
        is_current
    }

    /// Whether there is content for `handle`.
    pub fn contains(&self, handle: Handle) -> bool {
        let in_bucket = self.bucket.as_ref().and_then(|bucket| bucket.contains(handle));
        in_bucket.unwrap_or_else(|| self.disk.contains(handle))
    }

    /// All content on disk, most recently used first. Listing does not count as a use.
    pub fn list(&self) -> io::Result<Vec<ListEntry>> {
        self.disk.list()
    }

    /// Reads the record under the hash `key`, which makes it the last to be evicted.
    ///
    /// A record is a small file that is found by a key and not by a handle, such as a conversation's cut.
    pub fn record(&self, key: &[u8; 32]) -> Option<Vec<u8>> {
        let name = Handle::from_hash(key);
        let in_bucket = self.bucket.as_ref().and_then(|bucket| bucket.record(None, name).ok());
        in_bucket.unwrap_or_else(|| self.disk.record(name))
    }

    /// Writes the record under `key`, replacing what is there.
    pub fn set_record(&self, key: &[u8; 32], record: &[u8]) -> Result<(), PutError> {
        let name = Handle::from_hash(key);
        let on_disk = self.write(|disk| disk.set_record(name, record, IfExists::Replace));
        match &self.bucket {
            Some(bucket) => bucket.set_record(None, name, record).map(drop),
            None => on_disk.map(drop),
        }
    }

    /// Finds records that [`Self::add_record`] has put in `family`. Trying a key that has none costs little.
    pub fn family(&self, family: &[u8; 32]) -> impl Fn(&[u8; 32]) -> Option<Vec<u8>> + use<'_> {
        let family = Handle::from_hash(family);
        let listed = self.bucket.as_ref().and_then(|bucket| Some((bucket, bucket.family(family).ok()?)));
        move |key| {
            let name = Handle::from_hash(key);
            let Some((bucket, names)) = &listed else { return self.disk.record(name) };
            if !names.contains(&name) {
                return None;
            }
            bucket.note_record_read(family, name);
            // Not from the cache, which may have an earlier record of this name that the bucket has lost since.
            let record = bucket.record(Some(family), name).unwrap_or_else(|_| self.disk.record(name))?;
            if self.disk.record(name).as_ref() != Some(&record) {
                self.disk.set_record(name, &record, IfExists::Replace).ok();
            }
            Some(record)
        }
    }

    /// Writes a record that never changes. Returns false if another writer was first.
    pub fn add_record(&self, family: &[u8; 32], key: &[u8; 32], record: &[u8]) -> Result<bool, PutError> {
        let name = Handle::from_hash(key);
        let Some(bucket) = &self.bucket else {
            return self.write(|disk| disk.set_record(name, record, IfExists::Keep));
        };
        let is_first = bucket.set_record(Some(Handle::from_hash(family)), name, record);
        // While the service is down, the cache is where records are looked for.
        if is_first != Ok(false) {
            self.disk.set_record(name, record, IfExists::Replace).ok();
        }
        is_first
    }

    /// Removes what is older than the store allows. In a bucket, also what is over its budget, if eviction is due.
    pub fn expire(&self) -> io::Result<()> {
        let on_disk = if self.max_age().is_some() { self.disk.expire() } else { Ok(()) };
        if let Some(bucket) = &self.bucket
            && bucket.is_eviction_due(self.max_age())
        {
            bucket.evict(self.disk.expiry(), self.stats())?;
        }
        on_disk
    }

    /// Measures the bucket if there is one, and else the folder.
    pub fn usage(&self) -> io::Result<StoreUsage> {
        match &self.bucket {
            Some(bucket) => bucket.usage(),
            None => self.disk.usage(),
        }
    }

    /// Removes all content and all records, the list of what was removed before, and the statistics.
    pub fn clear(&self) -> io::Result<()> {
        if let Some(bucket) = &self.bucket {
            bucket.clear()?;
        }
        self.disk.clear()
    }

    /// Does `work` on the folder, within the budget that applies to it now.
    fn write<T>(&self, work: impl FnOnce(&DiskStore) -> T) -> T {
        if self.has_own_budget {
            let outcome = work(&self.disk);
            shared_budget::record(&self.disk.layout).ok();
            return outcome;
        }
        let mut disk = self.disk.clone();
        disk.layout.max_size = shared_budget::find(&disk.layout, || self.disk.indexed_size().unwrap_or(0));
        work(&disk)
    }

    /// The folder below the root that holds all of the store's files.
    pub(crate) fn home(&self) -> &Path {
        self.disk.layout.home()
    }
}

pub(crate) fn new_secret() -> io::Result<[u8; 32]> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(secret)
}
