//! Content and records in the store's folder.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use freeboard_util::fs::{if_present, private};

use crate::eviction_index::EvictionIndex;
use crate::layout::StoreLayout;
use crate::metadata::{Timestamp, disk_size, disk_size_for, modified_at, timestamp};
use crate::object::{self, Object};
use crate::stats::UsageStats;
use crate::{GetError, Handle, ListEntry, Origin, PutError, Removal, StoreUsage, Stored, removals, store};

/// An upper bound on the first line of a record's file.
const RECORD_HEADER_LEN: u64 = 256;

/// What to do about a record that is there already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfExists {
    Keep,
    Replace,
}

/// A store's folder on disk, which is all of a local store and the cache of a bucket.
///
/// Evicted content can be stored again from the next request, and a lost record cannot. So records are in a nested
/// store of their own: content is evicted for them, and they are evicted only for each other.
#[derive(Clone, Debug)]
pub(crate) struct DiskStore {
    pub(crate) layout: StoreLayout,
    pub(crate) max_age: Option<Duration>,
    pub(crate) stats: UsageStats,
}

impl DiskStore {
    /// Stores the parts of one result, in order. None of them is evicted for another.
    pub(crate) fn put(&self, parts: &[&[u8]], origin: &Origin) -> Vec<Result<Handle, PutError>> {
        let digests: Vec<_> = parts.iter().map(|content| blake3::hash(content)).collect();
        let opened = EvictionIndex::open(self).and_then(|index| Ok((index, self.secret()?)));
        let (mut index, secret) = match opened {
            Ok(opened) => opened,
            Err(error) => return vec![Err(error.into()); parts.len()],
        };
        let mut kept = Vec::new();
        let mut kept_size = 0;
        let mut put_one = |(content, digest): (&&[u8], &blake3::Hash)| {
            let handle = Handle::of(digest, &secret);
            let header = object::header(handle, digest, origin);
            let size = disk_size_for((header.len() + content.len()) as u64);
            let capacity = self.capacity()?;
            let for_others =
                capacity.checked_sub(size).filter(|left| *left >= kept_size).ok_or(PutError::TooLarge)?;
            if self.renew(&mut index, handle, content)? {
                // The budget may be lower than when it was stored.
                index.shrink_to(capacity, &[&kept[..], &[handle]].concat())?;
            } else if index.shrink_to(for_others, &kept)? {
                self.write_atomically(&self.layout.path_of(handle), &[header.as_bytes(), content])?;
                index.charge(size);
            } else {
                return Err(PutError::Io(io::ErrorKind::StorageFull));
            }
            kept.push(handle);
            kept_size += size;
            Ok(handle)
        };
        let outcomes = parts.iter().zip(&digests).map(&mut put_one).collect();
        // An index that stays dirty costs the next writer a scan, and no more.
        index.close().ok();
        outcomes
    }

    pub(crate) fn put_as(&self, handle: Handle, content: &[u8], origin: &Origin) -> Result<(), PutError> {
        let header = object::header(handle, &blake3::hash(content), origin);
        let mut index = EvictionIndex::open(self)?;
        let size = disk_size_for((header.len() + content.len()) as u64);
        let mut put = || {
            if !index.shrink_to(self.capacity()?.checked_sub(size).ok_or(PutError::TooLarge)?, &[])? {
                return Err(PutError::Io(io::ErrorKind::StorageFull));
            }
            let replaced = if_present(fs::metadata(self.layout.path_of(handle)))?;
            self.write_atomically(&self.layout.path_of(handle), &[header.as_bytes(), content])?;
            index.charge(size);
            index.refund(replaced.map_or(0, |metadata| disk_size_for(metadata.len())));
            Ok(())
        };
        let outcome = put();
        index.close().ok();
        outcome
    }

    pub(crate) fn get(&self, handle: Handle) -> Result<Stored, GetError> {
        let Some(file) = if_present(self.open(handle))? else {
            let known = removals::find(&self.layout.removals_path(), handle);
            return Err(known.map_or(GetError::Unknown, |(reason, origin)| GetError::Removed(reason, origin)));
        };
        let object = Object::open(&file, handle)?;
        let origin = object.as_ref().map(|object| object.origin.clone()).unwrap_or_default();
        if modified_at(&file.metadata()?) < self.expiry() {
            self.expire().ok();
            return Err(GetError::Removed(Removal::Expired, Origin::new(origin.name(), "")));
        }
        let last_used = touch(&file).into();
        match object.map(Object::read).transpose()?.flatten() {
            Some(stored) => Ok(Stored { last_used, ..stored }),
            None => {
                self.with_index(|index| index.discard(handle, Removal::Damaged, &origin)).ok();
                Err(GetError::Removed(Removal::Damaged, origin))
            }
        }
    }

    /// Whether `stored` may be used again, since nothing has touched its file. That counts as a read.
    pub(crate) fn is_current(&self, handle: Handle, stored: &Stored) -> bool {
        let (Ok(mut last_used), Ok(file)) = (stored.last_used.lock(), self.open(handle)) else {
            return false;
        };
        let is_untouched = file.metadata().is_ok_and(|metadata| {
            modified_at(&metadata) >= self.expiry() && metadata.modified().ok() == *last_used
        });
        *last_used = if is_untouched { touch(&file) } else { None };
        last_used.is_some()
    }

    pub(crate) fn contains(&self, handle: Handle) -> bool {
        self.layout.path_of(handle).exists()
    }

    pub(crate) fn expire(&self) -> io::Result<()> {
        for store in [self, &self.records()] {
            store.with_index(|index| index.shrink_to(u64::MAX, &[]).map(drop))?;
        }
        Ok(())
    }

    /// All content on disk, most recently used first. Listing is not using.
    pub(crate) fn list(&self) -> io::Result<Vec<ListEntry>> {
        let mut listed = Vec::new();
        self.for_each_file(|handle, metadata| {
            let Ok(file) = File::open(self.layout.path_of(handle)) else { return };
            let object = Object::open(&file, handle).ok().flatten();
            let (len, origin) = object
                .map_or((metadata.len(), Origin::default()), |object| (object.content_len, object.origin));
            listed.push(ListEntry {
                handle,
                len,
                last_used: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
                origin,
            });
        })?;
        listed.sort_by_key(|entry| std::cmp::Reverse(entry.last_used));
        Ok(listed)
    }

    pub(crate) fn usage(&self) -> io::Result<StoreUsage> {
        let mut usage = StoreUsage::default();
        self.for_each_file(|_, metadata| {
            usage.entries += 1;
            usage.disk_bytes += disk_size(metadata);
        })?;
        for entry in if_present(fs::read_dir(self.layout.home()))?.into_iter().flatten() {
            usage.disk_bytes += entry?.metadata().map_or(0, |metadata| disk_size(&metadata));
        }
        if self.layout.records().home().exists() {
            usage.disk_bytes += self.records().usage()?.disk_bytes;
        }
        Ok(usage)
    }

    /// The disk space that content and records take, by the indexes.
    pub(crate) fn indexed_size(&self) -> io::Result<u64> {
        let mut size = 0;
        self.with_index(|index| {
            size = index.used().saturating_add(self.records_size()?);
            Ok(())
        })?;
        Ok(size)
    }

    pub(crate) fn clear(&self) -> io::Result<()> {
        self.with_index(|index| {
            fs::remove_dir_all(self.layout.content_folder())?;
            if_present(fs::remove_dir_all(self.layout.records().home()))?;
            if_present(fs::remove_file(self.layout.removals_path()))?;
            if_present(fs::remove_file(self.layout.stats_path()))?;
            index.scan()
        })
    }

    pub(crate) fn record(&self, name: Handle) -> Option<Vec<u8>> {
        let records = self.records();
        // Most keys that are tried have no record, and a miss must not read the list of removals.
        if !records.contains(name) {
            return None;
        }
        Some(records.get(name).ok()?.content)
    }

    /// Returns whether the record was written.
    pub(crate) fn set_record(
        &self,
        name: Handle,
        record: &[u8],
        if_exists: IfExists,
    ) -> Result<bool, PutError> {
        let mut index = EvictionIndex::open(self)?;
        let records = self.records();
        let size = disk_size_for(record.len() as u64 + RECORD_HEADER_LEN);
        let outcome = if if_exists == IfExists::Keep && self.record(name).is_some() {
            Ok(false)
        } else if size + records.layout.overhead()? > records.layout.max_size {
            Err(PutError::TooLarge)
        } else {
            self.evict_for_record(&mut index, size)
                .and_then(|()| records.put_as(name, record, &Origin::default()))
                .map(|()| true)
        };
        index.close().ok();
        outcome
    }

    /// Evicts content until the records can grow by `size` bytes.
    fn evict_for_record(&self, index: &mut EvictionIndex, size: u64) -> Result<(), PutError> {
        let records = self.layout.records();
        let needed = self.records_size()?.max(records.overhead()?) + size;
        let for_content =
            self.layout.max_size.saturating_sub(self.layout.overhead()? + needed.min(records.max_size));
        if index.shrink_to(for_content, &[])? {
            Ok(())
        } else {
            Err(PutError::Io(io::ErrorKind::StorageFull))
        }
    }

    fn records(&self) -> Self {
        Self { layout: self.layout.records(), max_age: self.max_age, stats: self.stats.clone() }
    }

    /// The disk space that the records take. Call under this store's lock, which every writer of records holds too.
    fn records_size(&self) -> io::Result<u64> {
        let records = self.records();
        let mut size = 0;
        records.with_index(|index| {
            size = index.used() + records.layout.overhead()?;
            Ok(())
        })?;
        Ok(size)
    }

    /// The disk space for content: the budget less the store's own files, and less its records.
    fn capacity(&self) -> io::Result<u64> {
        Ok(self.layout.max_size.saturating_sub(self.layout.overhead()? + self.records_size()?))
    }

    /// What was last used before this time has expired.
    pub(crate) fn expiry(&self) -> Timestamp {
        self.max_age.and_then(|age| SystemTime::now().checked_sub(age)).map_or(Timestamp::MIN, timestamp)
    }

    pub(crate) fn for_each_file(&self, mut visit: impl FnMut(Handle, &Metadata)) -> io::Result<()> {
        for entry in if_present(fs::read_dir(self.layout.content_folder()))?.into_iter().flatten() {
            let entry = entry?;
            if let Some(handle) = Handle::parse(entry.file_name().as_encoded_bytes())
                && let Some(metadata) = if_present(entry.metadata())?
            {
                visit(handle, &metadata);
            }
        }
        Ok(())
    }

    /// Does `work` under the lock, unless nothing was ever stored.
    fn with_index(&self, work: impl FnOnce(&mut EvictionIndex) -> io::Result<()>) -> io::Result<()> {
        if !self.layout.home().exists() {
            return Ok(());
        }
        let mut index = EvictionIndex::open(self)?;
        work(&mut index)?;
        index.close()
    }

    /// Whether `content` is stored already and intact, in which case it counts as used now.
    fn renew(&self, index: &mut EvictionIndex, handle: Handle, content: &[u8]) -> io::Result<bool> {
        let Some(file) = if_present(self.open(handle))? else { return Ok(false) };
        if Object::open(&file, handle)?.is_some_and(|object| object.has_content(content)) {
            return file.set_modified(SystemTime::now()).map(|()| true);
        }
        index.discard(handle, Removal::Damaged, &Origin::default()).map(|()| false)
    }

    fn open(&self, handle: Handle) -> io::Result<File> {
        // Windows sets the time of a file only through a handle that may write.
        File::options().read(true).write(cfg!(windows)).open(self.layout.path_of(handle))
    }

    /// Call under the lock. There is no sync: a file torn by a power cut fails its hash.
    fn write_atomically(&self, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        let incoming = self.layout.incoming_path();
        let write = || {
            let mut file = private().truncate(true).open(&incoming)?;
            for part in parts {
                file.write_all(part)?;
            }
            // The kernel's own clock for files is too coarse to order this against reads.
            file.set_modified(SystemTime::now())?;
            drop(file);
            fs::rename(&incoming, path)
        };
        let outcome = write();
        if outcome.is_err() {
            fs::remove_file(&incoming).ok();
        }
        outcome
    }

    /// Call under the lock. Content stays readable if the secret is lost.
    fn secret(&self) -> io::Result<[u8; 32]> {
        let path = self.layout.secret_path();
        if let Some(Ok(secret)) = if_present(fs::read(&path))?.map(<[u8; 32]>::try_from) {
            return Ok(secret);
        }
        let secret = store::new_secret()?;
        self.write_atomically(&path, &[&secret])?;
        Ok(secret)
    }
}

/// Marks the file as used now, and returns the time that it then has. A store that is read-only still serves.
fn touch(file: &File) -> Option<SystemTime> {
    file.set_modified(SystemTime::now()).ok();
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}
