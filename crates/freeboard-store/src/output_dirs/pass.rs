//! One pass: the oldest files go until the folder is within its budget, and no more than that.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::OutputDir;
use super::file_status::FileStatus;
use super::history::History;
use super::lease::{ActiveLeases, FileTimes};
use super::listing::{DirListing, ListedFile};
use crate::evict::{Candidate, Evictable, EvictionOutcome, evict, remove_file};
use crate::metadata::{Timestamp, timestamp};

/// Something that pruning did or met, which the user should hear of.
#[derive(Debug)]
pub enum PruneEvent<'a> {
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
pub struct PruneSummary {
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

/// The input of one pass.
pub(super) struct Pass<'a> {
    pub(super) folder: &'a OutputDir,
    pub(super) listing: &'a DirListing,
    pub(super) history: &'a History,
    /// Files from before the first watch count too.
    pub(super) counts_all: bool,
    pub(super) is_dry_run: bool,
    pub(super) on_event: &'a dyn Fn(PruneEvent),
}

impl Pass<'_> {
    /// `emptied` holds the folders that lost files and could not yet be removed, before and after.
    pub(super) fn run(&self, emptied: &mut Vec<PathBuf>) -> PruneSummary {
        let counts = |(_, file): &(usize, &ListedFile)| self.counts_all || !self.history.is_preexisting(file);
        let counted = || self.listing.files.iter().enumerate().filter(counts);
        let mut summary = PruneSummary::default();
        for (_, file) in counted() {
            summary.files += 1;
            summary.bytes = summary.bytes.saturating_add(file.len);
        }
        let queue = if summary.bytes > self.folder.max_size {
            counted().map(|(at, file)| Reverse((file.modified, at))).collect()
        } else {
            BinaryHeap::new()
        };
        let mut eviction = FolderEviction {
            pass: self,
            queue,
            current: 0,
            leases: ActiveLeases::new(self.folder),
            summary,
            emptied,
        };
        evict(&mut eviction).ok();
        eviction.remove_emptied();
        if eviction.summary.bytes > self.folder.max_size {
            (self.on_event)(PruneEvent::StillOver(&self.folder.path, eviction.summary.bytes));
        }
        eviction.summary
    }
}

/// One run of eviction over a folder.
struct FolderEviction<'a> {
    pass: &'a Pass<'a>,
    /// The oldest first, each with its place in the listing.
    queue: BinaryHeap<Reverse<(Timestamp, usize)>>,
    current: usize,
    leases: ActiveLeases<'a>,
    summary: PruneSummary,
    emptied: &'a mut Vec<PathBuf>,
}

impl FolderEviction<'_> {
    fn file(&self) -> &ListedFile {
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

impl Evictable for FolderEviction<'_> {
    fn next_candidate(&mut self) -> io::Result<Option<Candidate>> {
        let folder = self.pass.folder;
        while self.summary.bytes > folder.max_size
            && let Some(Reverse((modified, at))) = self.queue.pop()
        {
            self.current = at;
            let path = self.pass.listing.path_of(self.file());
            if !folder.pins.matches(&path) {
                self.leases.refresh();
                return Ok(Some(Candidate { path: folder.path.join(path), modified }));
            }
        }
        Ok(None)
    }

    fn remove(&mut self, candidate: &Candidate) -> io::Result<EvictionOutcome> {
        remove_file(candidate, self.pass.is_dry_run, |metadata| {
            let arrival = self.pass.history.arrival(self.pass.listing, self.file().folder);
            let changed = FileStatus::of(metadata, 0, || candidate.path.clone()).changed.max(arrival);
            let created = metadata.created().ok().map(timestamp);
            metadata.len() == self.file().len
                && !self.leases.protects(&FileTimes { path: &candidate.path, changed, created })
        })
    }

    fn record_outcome(&mut self, candidate: &Candidate, outcome: EvictionOutcome) {
        match &outcome {
            EvictionOutcome::Removed(len) => {
                (self.pass.on_event)(PruneEvent::Removed(&candidate.path, *len));
                self.summary.removed_files += 1;
                self.summary.removed_bytes += len;
                if self.file().folder > 0
                    && let Some(subfolder) = candidate.path.parent()
                {
                    self.emptied.push(subfolder.into());
                }
            }
            EvictionOutcome::Failed(error) => {
                (self.pass.on_event)(PruneEvent::Failed(&candidate.path, error));
                self.summary.failures += 1;
            }
            EvictionOutcome::Vanished | EvictionOutcome::Kept => {}
        }
        if let EvictionOutcome::Removed(_) | EvictionOutcome::Vanished = outcome {
            self.summary.bytes = self.summary.bytes.saturating_sub(self.file().len);
            self.summary.files -= 1;
        }
    }
}
