//! Follows a user's file that is both saved anew and renamed between two listings, which changes its path and its
//! identity. A file that appears outside a call while a protected one vanishes inherits the protection.

use std::collections::HashSet;
use std::io;

use super::history::History;
use super::listing::{DirListing, ListedFile};
use super::mentions::PathKey;
use super::{OutputDir, state_file};
use crate::metadata::Timestamp;

const MAGIC: u64 = u64::from_le_bytes(*b"fbseen01");
const EXTENSION: &str = "seen";

/// When a tool call started, and when it ended. One in flight ends at `Timestamp::MAX`.
pub(super) type CallPeriod = (Timestamp, Timestamp);

/// The protected files that one listing found.
#[derive(Clone, Debug, Default)]
pub(super) struct SeenFiles {
    listed_at: Timestamp,
    /// The path and the identity of each.
    files: Vec<[PathKey; 2]>,
}

impl SeenFiles {
    pub(super) fn of(listing: &DirListing, history: &History) -> Self {
        let protected = listing.files.iter().filter(|file| history.is_preexisting(file));
        Self { listed_at: listing.started, files: protected.map(ListedFile::keys).collect() }
    }

    /// `None` if there are none on record, or the record is damaged.
    pub(super) fn read(folder: &OutputDir) -> Option<Self> {
        let words = state_file::read(folder, EXTENSION)?;
        let [MAGIC, listed_at, ref keys @ ..] = words[..] else { return None };
        let files = keys.as_chunks().0.iter().map(|pair: &[u64; 2]| pair.map(PathKey)).collect();
        Some(Self { listed_at: listed_at.cast_signed(), files })
    }

    /// Call while holding the lock on passes.
    pub(super) fn write(&self, folder: &OutputDir) -> io::Result<()> {
        let keys = self.files.iter().flatten().map(|key| key.0);
        state_file::write(folder, EXTENSION, [MAGIC, self.listed_at.cast_unsigned()].into_iter().chain(keys))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn is_later_than(&self, other: &Self) -> bool {
        self.listed_at >= other.listed_at
    }

    /// The files of a later `listing` that are these, or may be. `calls` are those that ran in between.
    pub(super) fn heirs<'a>(&self, listing: &'a DirListing, calls: &[CallPeriod]) -> Vec<&'a ListedFile> {
        if self.is_empty() {
            return Vec::new();
        }
        let before: HashSet<_> = self.files.iter().flatten().collect();
        let was_seen = |file: &ListedFile| file.keys().iter().any(|key| before.contains(key));
        let (mut heirs, others): (Vec<_>, Vec<_>) = listing.files.iter().partition(|file| was_seen(file));
        let remaining: HashSet<_> = heirs.iter().flat_map(|file| file.keys()).collect();
        if self.files.iter().any(|keys| keys.iter().all(|key| !remaining.contains(key))) {
            let is_outside_calls = |time: Timestamp| {
                time >= self.listed_at && !calls.iter().any(|&(start, end)| (start..=end).contains(&time))
            };
            // Nothing tells which of several is the one that vanished, so all are kept.
            heirs.extend(others.into_iter().filter(|file| file.appeared.into_iter().any(is_outside_calls)));
        }
        heirs
    }
}
