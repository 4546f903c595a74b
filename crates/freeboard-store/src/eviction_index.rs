//! The eviction index: the disk space in use, and the content in LRU order. Its file is also the store's lock.
//!
//! A scan lists all content, least recently used first. Whatever is written or read afterwards is newer than
//! all of that list, so the list stays right until it is used up, and one scan serves as many evictions as it
//! has entries. The file is marked dirty while it is open: if its holder dies, the next one scans again.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::SystemTime;

use freeboard_util::fs::{create_private_folder, if_present};

use crate::disk::DiskStore;
use crate::evict::{Candidate, Evictable, EvictionOutcome, evict, remove_file};
use crate::metadata::{Timestamp, disk_size, disk_size_for, modified_at, timestamp};
use crate::object::Object;
use crate::{Handle, Origin, Removal, removals};

/// The first word of a file that was closed properly.
const CLEAN_MAGIC: u64 = u64::from_le_bytes(*b"fbbooks1");
const HEADER_LEN: u64 = 32;
const ENTRY_LEN: u64 = Handle::LEN as u64 + 8;

/// After this many scans under one lock, what is still there cannot be removed.
const MAX_SCANS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct IndexEntry {
    last_used: Timestamp,
    handle: Handle,
}

pub(crate) struct EvictionIndex<'a> {
    store: &'a DiskStore,
    file: File,
    /// The disk space that all content takes.
    used: u64,
    /// How many entries of the list on disk are dealt with.
    position: u64,
    /// Content that is not on the list was last used at this time or later.
    listed_until: Timestamp,
    /// The list, if it is newer than the one on disk.
    scanned: Option<VecDeque<IndexEntry>>,
    scans: usize,
    /// The lines for the list of removals.
    removed: String,
}

impl<'a> EvictionIndex<'a> {
    /// Takes the store's lock and reads the index, or rebuilds it if it is dirty.
    pub(crate) fn open(store: &'a DiskStore) -> io::Result<Self> {
        create_private_folder(store.layout.home())?;
        create_private_folder(&store.layout.content_folder())?;
        let mut file = freeboard_util::fs::lock(&store.layout.index_path())?;
        let mut header = [0; HEADER_LEN as usize];
        let is_usable =
            file.read_exact(&mut header).is_ok() && file.metadata()?.len() <= store.layout.index_allowance();
        let [magic, used, position, listed_until] = std::array::from_fn(|at| header.as_chunks().0[at]);
        file.rewind()?;
        file.write_all(&[0; 8])?;
        let mut index = Self {
            store,
            file,
            used: u64::from_le_bytes(used),
            position: u64::from_le_bytes(position),
            listed_until: Timestamp::from_le_bytes(listed_until),
            scanned: None,
            scans: 0,
            removed: String::new(),
        };
        if !is_usable || u64::from_le_bytes(magic) != CLEAN_MAGIC {
            index.scan()?;
        }
        Ok(index)
    }

    /// Removes what has expired, and the least recently used until at most `max_used` is taken.
    /// Returns whether that was reached.
    pub(crate) fn shrink_to(&mut self, max_used: u64, keep: &[Handle]) -> io::Result<bool> {
        let expiry = self.store.expiry();
        evict(&mut DiskEviction {
            index: self,
            max_used,
            expiry,
            keep,
            removal_line: String::new(),
            has_drifted: false,
        })?;
        Ok(self.used <= max_used)
    }

    pub(crate) fn charge(&mut self, size: u64) {
        self.used = self.used.saturating_add(size);
    }

    pub(crate) fn refund(&mut self, size: u64) {
        self.used = self.used.saturating_sub(size);
    }

    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    /// Removes one file, wherever it is in the LRU order.
    pub(crate) fn discard(&mut self, handle: Handle, reason: Removal, origin: &Origin) -> io::Result<()> {
        if if_present(fs::remove_file(self.store.layout.path_of(handle)))?.is_some() {
            self.removed += &removals::line(handle, reason, origin, self.store);
        }
        // A damaged file may not have the length that it was charged for.
        self.scan()
    }

    /// Rebuilds the index from the folder, and removes what a killed writer left.
    pub(crate) fn scan(&mut self) -> io::Result<()> {
        if_present(fs::remove_file(self.store.layout.incoming_path()))?;
        self.listed_until = timestamp(SystemTime::now());
        self.used = 0;
        let mut entries = Vec::new();
        self.store.for_each_file(|handle, metadata| {
            self.used += disk_size(metadata);
            entries.push(IndexEntry { last_used: modified_at(metadata), handle });
        })?;
        entries.sort_unstable();
        self.scanned = Some(entries.into());
        self.scans += 1;
        Ok(())
    }

    /// Writes the index and releases the lock.
    pub(crate) fn close(mut self) -> io::Result<()> {
        if let Some(entries) = self.scanned.take() {
            let kept = ((self.store.layout.index_allowance() - HEADER_LEN) / ENTRY_LEN) as usize;
            self.listed_until =
                entries.get(kept).map_or(self.listed_until, |first_omitted| first_omitted.last_used);
            let mut list = Vec::new();
            for entry in entries.iter().take(kept) {
                list.extend(entry.last_used.to_le_bytes());
                list.extend(entry.handle.as_str().bytes());
            }
            self.file.set_len(HEADER_LEN)?;
            self.file.seek(SeekFrom::Start(HEADER_LEN))?;
            self.file.write_all(&list)?;
            self.position = 0;
        }
        if !self.removed.is_empty() {
            removals::append(
                &self.store.layout.removals_path(),
                &self.removed,
                self.store.layout.removals_allowance(),
            )?;
        }
        self.file.rewind()?;
        let header = [CLEAN_MAGIC, self.used, self.position, self.listed_until.cast_unsigned()];
        self.file.write_all(header.map(u64::to_le_bytes).as_flattened())
    }

    fn oldest(&mut self) -> Option<IndexEntry> {
        if let Some(entries) = &self.scanned {
            return entries.front().copied();
        }
        let mut entry = [0; ENTRY_LEN as usize];
        self.file
            .seek(SeekFrom::Start(self.position.checked_mul(ENTRY_LEN)?.checked_add(HEADER_LEN)?))
            .ok()?;
        self.file.read_exact(&mut entry).ok()?;
        let (last_used, handle) = entry.split_first_chunk()?;
        Some(IndexEntry { last_used: Timestamp::from_le_bytes(*last_used), handle: Handle::parse(handle)? })
    }

    fn advance(&mut self) {
        match &mut self.scanned {
            Some(entries) => drop(entries.pop_front()),
            None => self.position += 1,
        }
    }
}

/// One run of eviction over the store.
struct DiskEviction<'a, 'store> {
    index: &'a mut EvictionIndex<'store>,
    max_used: u64,
    expiry: Timestamp,
    keep: &'a [Handle],
    /// The line for the list of removals, about the file that is being removed.
    removal_line: String,
    /// Somebody else removed files, so the index claims too much.
    has_drifted: bool,
}

impl DiskEviction<'_, '_> {
    /// Whether `candidate` may be removed. If so, prepares its line for the list of removals.
    fn prepare_removal(&mut self, candidate: &Candidate) -> bool {
        let handle = candidate.path.file_name().and_then(|name| Handle::parse(name.as_encoded_bytes()));
        let Some(handle) = handle.filter(|handle| !self.keep.contains(handle)) else { return false };
        let reason = if candidate.modified < self.expiry { Removal::Expired } else { Removal::Evicted };
        let origin =
            File::open(&candidate.path).ok().and_then(|file| Some(Object::open(&file, handle).ok()??.origin));
        self.removal_line = removals::line(handle, reason, &origin.unwrap_or_default(), self.index.store);
        true
    }
}

impl Evictable for DiskEviction<'_, '_> {
    fn next_candidate(&mut self) -> io::Result<Option<Candidate>> {
        loop {
            let oldest = self.index.oldest();
            let last_used = oldest.map_or(self.index.listed_until, |entry| entry.last_used);
            if self.index.used <= self.max_used && last_used >= self.expiry {
                return Ok(None);
            }
            let may_scan = self.index.scans < MAX_SCANS;
            match oldest {
                Some(entry) if !(self.has_drifted && may_scan) => {
                    self.index.advance();
                    let path = self.index.store.layout.path_of(entry.handle);
                    return Ok(Some(Candidate { path, modified: entry.last_used }));
                }
                _ if may_scan => self.index.scan()?,
                _ => return Ok(None),
            }
            self.has_drifted = false;
        }
    }

    fn remove(&mut self, candidate: &Candidate) -> io::Result<EvictionOutcome> {
        remove_file(candidate, false, |_| self.prepare_removal(candidate))
    }

    fn record_outcome(&mut self, _: &Candidate, outcome: EvictionOutcome) {
        match outcome {
            EvictionOutcome::Removed(len) => {
                self.index.refund(disk_size_for(len));
                self.index.removed += &self.removal_line;
                self.index.store.stats.add_eviction("store", len);
            }
            EvictionOutcome::Vanished => self.has_drifted = true,
            EvictionOutcome::Kept | EvictionOutcome::Failed(_) => {}
        }
    }
}
