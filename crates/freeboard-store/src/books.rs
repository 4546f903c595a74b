//! The store's accounts: the room in use, and who is next to go. Holding them is holding the store's lock.
//!
//! A scan lists all content, least recently used first. Whatever is written or read afterwards is newer than
//! all of that list, so the list stays right until it is used up, and one scan serves as many evictions as it
//! has entries. The books are marked while they are open: if their holder dies, the next one scans again.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::SystemTime;

use crate::evict::{Candidate, Fate, Holdings, evict, remove_file};
use crate::files::{self, Moment};
use crate::object::Object;
use crate::stats::Counter;
use crate::{Handle, Origin, Removal, Store, removals};

const BALANCED: u64 = u64::from_le_bytes(*b"fbbooks1");
const HEADER_LEN: u64 = 32;
const ENTRY_LEN: u64 = Handle::LEN as u64 + 8;

/// Scans in one go, after which what is still there cannot be removed.
const MAX_SCANS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    last_used: Moment,
    handle: Handle,
}

pub(crate) struct Books<'a> {
    store: &'a Store,
    file: File,
    /// The room that all content takes.
    used: u64,
    /// How many entries of the list on disk are dealt with.
    position: u64,
    /// Content that is not on the list was last used at this moment or later.
    listed_until: Moment,
    /// The list, if it is newer than the one on disk.
    scanned: Option<VecDeque<Entry>>,
    scans: usize,
    /// The lines for the record of removals.
    removed: String,
}

impl<'a> Books<'a> {
    /// Waits for the lock.
    pub(crate) fn open(store: &'a Store) -> io::Result<Self> {
        files::create_private_folder(store.home())?;
        files::create_private_folder(&store.content_folder())?;
        let mut file = files::lock(&store.home().join("books"))?;
        let mut header = [0; HEADER_LEN as usize];
        let usable =
            file.read_exact(&mut header).is_ok() && file.metadata()?.len() <= store.books_allowance();
        let [mark, used, position, listed_until] = std::array::from_fn(|at| header.as_chunks().0[at]);
        file.rewind()?;
        file.write_all(&[0; 8])?;
        let mut books = Self {
            store,
            file,
            used: u64::from_le_bytes(used),
            position: u64::from_le_bytes(position),
            listed_until: Moment::from_le_bytes(listed_until),
            scanned: None,
            scans: 0,
            removed: String::new(),
        };
        if !usable || u64::from_le_bytes(mark) != BALANCED {
            books.scan()?;
        }
        Ok(books)
    }

    /// Removes what has expired, and the least recently used until at most `max_used` is taken.
    /// Returns whether that was reached.
    pub(crate) fn shrink_to(&mut self, max_used: u64, keep: &[Handle]) -> io::Result<bool> {
        let expiry = self.store.expiry();
        evict(&mut Shrink { books: self, max_used, expiry, keep, leaving: String::new(), drifted: false })?;
        Ok(self.used <= max_used)
    }

    pub(crate) fn charge(&mut self, room: u64) {
        self.used = self.used.saturating_add(room);
    }

    pub(crate) fn refund(&mut self, room: u64) {
        self.used = self.used.saturating_sub(room);
    }

    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    /// Removes one file, out of turn.
    pub(crate) fn discard(&mut self, handle: Handle, why: Removal, origin: &Origin) -> io::Result<()> {
        if files::if_present(fs::remove_file(self.store.path_of(handle)))?.is_some() {
            self.removed += &removals::line(handle, why, origin, self.store);
        }
        // A damaged file may not have the length that it was charged for.
        self.scan()
    }

    /// Takes the disk's word for it, and collects what a killed writer left.
    pub(crate) fn scan(&mut self) -> io::Result<()> {
        files::if_present(fs::remove_file(self.store.incoming_path()))?;
        (self.listed_until, self.used) = (files::moment(SystemTime::now()), 0);
        let mut entries = Vec::new();
        self.store.for_each_file(|handle, found| {
            self.used += files::room_taken(found);
            entries.push(Entry { last_used: files::modified(found), handle });
        })?;
        entries.sort_unstable();
        self.scanned = Some(entries.into());
        self.scans += 1;
        Ok(())
    }

    /// Writes the books and gives up the lock.
    pub(crate) fn close(mut self) -> io::Result<()> {
        if let Some(entries) = self.scanned.take() {
            let kept = ((self.store.books_allowance() - HEADER_LEN) / ENTRY_LEN) as usize;
            self.listed_until = entries.get(kept).map_or(self.listed_until, |left_off| left_off.last_used);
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
            removals::append(&self.store.removals_path(), &self.removed, self.store.removals_allowance())?;
        }
        self.file.rewind()?;
        let header = [BALANCED, self.used, self.position, self.listed_until.cast_unsigned()];
        self.file.write_all(header.map(u64::to_le_bytes).as_flattened())
    }

    fn oldest(&mut self) -> Option<Entry> {
        if let Some(entries) = &self.scanned {
            return entries.front().copied();
        }
        let mut entry = [0; ENTRY_LEN as usize];
        self.file
            .seek(SeekFrom::Start(self.position.checked_mul(ENTRY_LEN)?.checked_add(HEADER_LEN)?))
            .ok()?;
        self.file.read_exact(&mut entry).ok()?;
        let (last_used, handle) = entry.split_first_chunk()?;
        Some(Entry { last_used: Moment::from_le_bytes(*last_used), handle: Handle::parse(handle)? })
    }

    fn advance(&mut self) {
        match &mut self.scanned {
            Some(entries) => drop(entries.pop_front()),
            None => self.position += 1,
        }
    }
}

/// One run of the evictor over the store.
struct Shrink<'a, 'store> {
    books: &'a mut Books<'store>,
    max_used: u64,
    expiry: Moment,
    keep: &'a [Handle],
    /// The record of the file that is about to go.
    leaving: String,
    /// Somebody else removed files, so the books claim too much.
    drifted: bool,
}

impl Shrink<'_, '_> {
    fn release(&mut self, candidate: &Candidate) -> bool {
        let handle = candidate.path.file_name().and_then(|name| Handle::parse(name.as_encoded_bytes()));
        let Some(handle) = handle.filter(|handle| !self.keep.contains(handle)) else { return false };
        let why = if candidate.modified < self.expiry { Removal::Expired } else { Removal::Evicted };
        let origin =
            File::open(&candidate.path).ok().and_then(|file| Some(Object::open(&file, handle).ok()??.origin));
        self.leaving = removals::line(handle, why, &origin.unwrap_or_default(), self.books.store);
        true
    }
}

impl Holdings for Shrink<'_, '_> {
    fn next_due(&mut self) -> io::Result<Option<Candidate>> {
        loop {
            let oldest = self.books.oldest();
            let last_used = oldest.map_or(self.books.listed_until, |entry| entry.last_used);
            if self.books.used <= self.max_used && last_used >= self.expiry {
                return Ok(None);
            }
            let may_scan = self.books.scans < MAX_SCANS;
            match oldest {
                Some(entry) if !(self.drifted && may_scan) => {
                    self.books.advance();
                    let path = self.books.store.path_of(entry.handle);
                    return Ok(Some(Candidate { path, modified: entry.last_used }));
                }
                _ if may_scan => self.books.scan()?,
                _ => return Ok(None),
            }
            self.drifted = false;
        }
    }

    fn remove(&mut self, candidate: &Candidate) -> io::Result<Fate> {
        remove_file(candidate, false, |_| self.release(candidate))
    }

    fn settle(&mut self, _: &Candidate, fate: Fate) {
        match fate {
            Fate::Removed(len) => {
                self.books.refund(files::room_for(len));
                self.books.removed += &self.leaving;
                self.books
                    .store
                    .stats()
                    .add("store", &[(Counter::EvictedFiles, 1), (Counter::EvictedBytes, len as usize)]);
            }
            Fate::Vanished => self.drifted = true,
            Fate::Spared | Fate::Failed(_) => {}
        }
    }
}
