//! One pass: the oldest files go until the folder is within its budget, and no more than that.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Folder;
use super::lease::{Leases, Subject};
use super::listing::{self, File, Listing};
use super::record::Record;
use crate::evict::{Candidate, Fate, Holdings, evict, remove_file};
use crate::files::{self, Moment};

/// Something to tell the user.
#[derive(Debug)]
pub enum Event<'a> {
    /// A file of this length was removed, or in a dry run would be.
    Removed(&'a Path, u64),
    /// A file could not be removed, or a folder could not be dealt with at all.
    Failed(&'a Path, &'a io::Error),
    /// What must stay in this folder comes to this many bytes, which is over its budget.
    StillOver(&'a Path, u64),
    /// This many files of this total length were in the folder before it was first watched.
    Unadopted(&'a Path, usize, u64),
    /// This `.git` has appeared. Nothing beside or below it is counted or removed.
    Repository(&'a Path),
}

/// What a pass did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The number of files removed.
    pub removed_files: usize,
    /// The sum of their lengths.
    pub removed_bytes: u64,
    /// The number of files that count and remain.
    pub files: usize,
    /// The sum of their lengths.
    pub bytes: u64,
    /// The number of files that could not be removed.
    pub failures: usize,
}

pub(super) struct Pass<'a> {
    pub(super) folder: &'a Folder,
    pub(super) listing: &'a Listing,
    pub(super) record: &'a Record,
    /// Files from before the first watch count too.
    pub(super) counts_all: bool,
    pub(super) is_dry_run: bool,
    pub(super) log: &'a dyn Fn(Event),
}

impl Pass<'_> {
    /// `emptied` holds the folders that lost files and could not yet be removed, before and after.
    pub(super) fn run(&self, emptied: &mut Vec<PathBuf>) -> Summary {
        let counts = |(_, file): &(usize, &File)| self.counts_all || !self.record.was_there_before(file);
        let pluralize = || self.listing.files.iter().enumerate().filter(counts);
        let (files, bytes) = pluralize()
            .fold((0, 0u64), |(files, bytes), (_, file)| (files + 1, bytes.saturating_add(file.len)));
        let queue = if bytes > self.folder.max_size {
            pluralize().map(|(at, file)| Reverse((file.modified, at))).collect()
        } else {
            BinaryHeap::new()
        };
        let summary = Summary { files, bytes, ..Summary::default() };
        let mut progress =
            Progress { pass: self, queue, current: 0, leases: Leases::on(self.folder), summary, emptied };
        evict(&mut progress).ok();
        progress.remove_emptied();
        if progress.summary.bytes > self.folder.max_size {
            (self.log)(Event::StillOver(&self.folder.path, progress.summary.bytes));
        }
        progress.summary
    }
}

struct Progress<'a> {
    pass: &'a Pass<'a>,
    /// The oldest first, each with its place in the listing.
    queue: BinaryHeap<Reverse<(Moment, usize)>>,
    current: usize,
    leases: Leases<'a>,
    summary: Summary,
    emptied: &'a mut Vec<PathBuf>,
}

impl Progress<'_> {
    fn file(&self) -> &File {
        &self.pass.listing.files[self.current]
    }

    /// A call in flight may have made sure of a folder that it has yet to write to, so then this waits.
    fn remove_emptied(&mut self) {
        if self.emptied.is_empty() || self.pass.is_dry_run {
            return;
        }
        self.leases.refresh();
        self.emptied.sort_unstable();
        self.emptied.dedup();
        let top = &self.pass.folder.path;
        for folder in self.emptied.extract_if(.., |folder| !self.leases.is_busy_in(folder)) {
            folder.ancestors().take_while(|folder| folder != top).try_for_each(fs::remove_dir).ok();
        }
    }
}

impl Holdings for Progress<'_> {
    fn next_due(&mut self) -> io::Result<Option<Candidate>> {
        let folder = self.pass.folder;
        while self.summary.bytes > folder.max_size
            && let Some(Reverse((modified, at))) = self.queue.pop()
        {
            self.current = at;
            let path = self.pass.listing.path_of(self.file());
            if !folder.pins.hold(&path) {
                self.leases.refresh();
                return Ok(Some(Candidate { path: folder.path.join(path), modified }));
            }
        }
        Ok(None)
    }

    fn remove(&mut self, candidate: &Candidate) -> io::Result<Fate> {
        remove_file(candidate, self.pass.is_dry_run, |found| {
            let arrival = self.pass.record.arrival(self.pass.listing, self.file().folder);
            let (changed, born) =
                (listing::last_change(found).max(arrival), found.created().ok().map(files::moment));
            found.len() == self.file().len
                && !self.leases.protect(&Subject { path: &candidate.path, changed, born })
        })
    }

    fn settle(&mut self, candidate: &Candidate, fate: Fate) {
        match &fate {
            Fate::Removed(len) => {
                (self.pass.log)(Event::Removed(&candidate.path, *len));
                self.summary.removed_files += 1;
                self.summary.removed_bytes += len;
                let subfolder = candidate.path.parent().filter(|_| self.file().folder > 0);
                self.emptied.extend(subfolder.map(Path::to_owned));
            }
            Fate::Failed(error) => {
                (self.pass.log)(Event::Failed(&candidate.path, error));
                self.summary.failures += 1;
            }
            Fate::Vanished | Fate::Spared => {}
        }
        if let Fate::Removed(_) | Fate::Vanished = fate {
            self.summary.bytes = self.summary.bytes.saturating_sub(self.file().len);
            self.summary.files -= 1;
        }
    }
}
