//! The store: its settings, its layout, and whether a call goes to its folder or its bucket.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::bucket::{self, Shared};
use crate::files::{self, BLOCK, Moment};
use crate::stats::UsageStats;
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

/// One piece of content, as [`Store::list`] gives it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listed {
    /// What reads it.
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
pub struct Usage {
    /// The number of pieces of content.
    pub entries: usize,
    /// The room that they and the store's own files take on disk.
    pub disk_bytes: u64,
}

/// A folder of content, private to the user. It keeps no state in memory, so the folder may be removed at any
/// time, and it touches the disk only when it is used.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    /// Named for the format's version. Nothing else in the root is ours to touch.
    home: PathBuf,
    max_size: u64,
    max_age: Option<Duration>,
    stats: UsageStats,
    pub(crate) shared: Option<Arc<Shared>>,
}

impl Store {
    /// The store in `root`, which never takes more than `max_size` bytes of the disk.
    pub fn new(root: impl Into<PathBuf>, max_size: u64) -> Self {
        let root = root.into();
        Self {
            home: root.join("v1"),
            root,
            max_size,
            max_age: None,
            stats: UsageStats::default(),
            shared: None,
        }
    }

    /// A store in a subfolder of this one, with books of its own.
    pub(crate) fn inner(&self, name: &str, max_size: u64) -> Self {
        Self { home: self.home.join(name), max_size, shared: None, ..self.clone() }
    }

    /// Makes it the cache of `bucket`, which has a budget of `max_size` bytes.
    #[must_use]
    pub fn with_bucket(self, bucket: impl Bucket + 'static, max_size: u64) -> Self {
        Self { shared: Some(Shared::new(Box::new(bucket), max_size).into()), ..self }
    }

    /// The budget of its bucket, if it has one.
    pub fn bucket_max_size(&self) -> Option<u64> {
        self.shared.as_ref().map(|shared| shared.max_size)
    }

    /// Content that is neither stored nor read for this long is removed.
    #[must_use]
    pub fn with_max_age(mut self, max_age: Option<Duration>) -> Self {
        self.max_age = max_age;
        self
    }

    /// From now on, what is done with it is counted in its ledger. `server` stands in for a server that gives no name.
    #[must_use]
    pub fn with_stats(self, server: &str) -> Self {
        Self { stats: UsageStats::of(self.clone(), server), ..self }
    }

    /// What takes the counts.
    pub fn stats(&self) -> &UsageStats {
        &self.stats
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its budget in bytes.
    pub fn max_size(&self) -> u64 {
        self.max_size
    }

    /// How long unused content stays.
    pub fn max_age(&self) -> Option<Duration> {
        self.max_age
    }

    /// Stores the parts of one result, in order. None of them is evicted for another.
    pub fn put(&self, parts: &[&[u8]], origin: &Origin) -> Vec<Result<Handle, PutError>> {
        let Some(shared) = &self.shared else { return self.put_on_disk(parts, origin) };
        let put = |content: &&[u8]| {
            let digest = blake3::hash(content);
            let handle = Handle::of(&digest, &shared.secret().map_err(bucket::unreachable)?);
            shared.put(handle, &digest, content, origin)?;
            self.put_on_disk_as(handle, content, origin).ok();
            Ok(handle)
        };
        parts.iter().map(put).collect()
    }

    /// Stores `content` under a name that is given, in the place of what has it now.
    pub fn put_as(&self, handle: Handle, content: &[u8], origin: &Origin) -> Result<(), PutError> {
        let on_disk = self.put_on_disk_as(handle, content, origin);
        self.shared
            .as_ref()
            .map_or(on_disk, |shared| shared.put(handle, &blake3::hash(content), content, origin))
    }

    /// Reads content, which makes it the last to be evicted. Damaged content is never returned.
    pub fn get(&self, handle: Handle) -> Result<Stored, GetError> {
        let Some(shared) = &self.shared else { return self.get_from_disk(handle) };
        let stored = self.get_from_disk(handle).or_else(|miss| {
            let gone = if let GetError::Removed(..) = miss { miss } else { GetError::Unknown };
            let unreachable = |_| io::Error::other("its service cannot be reached. Try again later");
            let stored = shared.get(handle).map_err(unreachable)?.ok_or(gone)?;
            self.put_on_disk_as(handle, &stored.content, &stored.origin).ok();
            Ok::<_, GetError>(stored)
        })?;
        shared.note_read(handle);
        Ok(stored)
    }

    /// Whether there is content for `handle`.
    pub fn contains(&self, handle: Handle) -> bool {
        self.shared
            .as_ref()
            .and_then(|shared| shared.contains(handle))
            .unwrap_or_else(|| self.is_on_disk(handle))
    }

    /// Removes what is older than the store allows. In a bucket, also what is over its budget, if a pass is due.
    pub fn expire(&self) -> io::Result<()> {
        let on_disk = if self.max_age.is_some() { self.expire_on_disk() } else { Ok(()) };
        let due = self.shared.as_ref().filter(|shared| shared.is_pass_due(self.max_age));
        due.map_or(Ok(()), |shared| shared.pass(self.expiry(), &self.stats)).and(on_disk)
    }

    /// Measures the store.
    pub fn usage(&self) -> io::Result<Usage> {
        self.shared.as_ref().map_or_else(|| self.usage_on_disk(), |shared| shared.usage())
    }

    /// Removes all content and all records, the list of what was removed before, and the ledger.
    pub fn clear(&self) -> io::Result<()> {
        self.shared.as_ref().map_or(Ok(()), |shared| shared.clear())?;
        self.clear_disk()
    }

    /// The room for content: the budget less the store's own files, and less its records.
    pub(crate) fn capacity(&self) -> io::Result<u64> {
        Ok(self.max_size.saturating_sub(self.overhead()? + self.room_of_records()?))
    }

    /// The most that the store's own files and folders can take.
    pub(crate) fn overhead(&self) -> io::Result<u64> {
        // Two folders and the secret; and one more name can grow the folder of content by two blocks.
        let folder = files::if_present(fs::metadata(self.content_folder()))?;
        let fixed = 5 * BLOCK + folder.map_or(BLOCK, |found| files::room_taken(&found));
        Ok(fixed + self.books_allowance() + self.removals_allowance() + self.ledger_allowance())
    }

    /// An inner store has no ledger.
    pub(crate) fn ledger_allowance(&self) -> u64 {
        if self.home.parent() == Some(&self.root) { self.removals_allowance() } else { 0 }
    }

    /// Enough to list the store when it is full of the smallest files.
    pub(crate) fn books_allowance(&self) -> u64 {
        (self.max_size / 128).max(1).next_multiple_of(BLOCK)
    }

    pub(crate) fn removals_allowance(&self) -> u64 {
        (self.max_size / 128).clamp(1, 1 << 20).next_multiple_of(BLOCK)
    }

    /// What was last used before this moment has expired.
    pub(crate) fn expiry(&self) -> Moment {
        self.max_age.and_then(|age| SystemTime::now().checked_sub(age)).map_or(Moment::MIN, files::moment)
    }

    pub(crate) fn for_each_file(&self, mut visit: impl FnMut(Handle, &Metadata)) -> io::Result<()> {
        for entry in files::if_present(fs::read_dir(self.content_folder()))?.into_iter().flatten() {
            let entry = entry?;
            if let Some(handle) = Handle::parse(entry.file_name().as_encoded_bytes())
                && let Some(found) = files::if_present(entry.metadata())?
            {
                visit(handle, &found);
            }
        }
        Ok(())
    }

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    pub(crate) fn content_folder(&self) -> PathBuf {
        self.home().join("content")
    }

    pub(crate) fn path_of(&self, handle: Handle) -> PathBuf {
        self.content_folder().join(handle.as_str())
    }

    /// Writers take turns, so one name serves them all, and at most one leftover exists.
    pub(crate) fn incoming_path(&self) -> PathBuf {
        self.home().join("incoming")
    }

    pub(crate) fn ledger_path(&self) -> PathBuf {
        self.home().join("ledger")
    }

    pub(crate) fn removals_path(&self) -> PathBuf {
        self.home().join("removed")
    }
}

pub(crate) fn new_secret() -> io::Result<[u8; 32]> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(secret)
}
