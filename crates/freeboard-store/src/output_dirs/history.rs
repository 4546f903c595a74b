//! What is remembered of a folder from one pass, and one process, to the next.

use std::collections::HashMap;
use std::io;

use super::listing::{self, DirListing};
use super::mentions::PathKey;
use super::{OutputDir, state_file};
use crate::metadata::Timestamp;

const MAGIC: u64 = u64::from_le_bytes(*b"fbfoldr1");
const EXTENSION: &str = "folder";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct History {
    /// The identity of the top folder. Another folder at the same path has never been watched.
    identity: u64,
    /// The files that were there before the first watch, sorted. Each goes by its path and by its identity, so
    /// that the user's own file stays theirs when an editor replaces it, and when it is renamed.
    preexisting: Vec<PathKey>,
    /// By a subfolder's identity: the latest time at which it can have arrived. Moving a folder in leaves the
    /// times of its files as they were.
    arrivals: HashMap<u64, Timestamp>,
}

fn keys_of<'a>(files: impl Iterator<Item = &'a listing::ListedFile>) -> Vec<PathKey> {
    let mut keys = Vec::from_iter(files.flat_map(listing::ListedFile::keys));
    keys.sort_unstable();
    keys
}

impl History {
    /// `None` if there is none, or it is damaged.
    pub(super) fn read(folder: &OutputDir) -> Option<Self> {
        let words = state_file::read(folder, EXTENSION)?;
        let [MAGIC, identity, preexisting_count, ref rest @ ..] = words[..] else { return None };
        let (preexisting, arrivals) = rest.split_at_checked(usize::try_from(preexisting_count).ok()?)?;
        Some(Self {
            identity,
            preexisting: preexisting.iter().copied().map(PathKey).collect(),
            arrivals: arrivals
                .as_chunks()
                .0
                .iter()
                .map(|&[folder, time]| (folder, time.cast_signed()))
                .collect(),
        })
    }

    /// Call while holding the lock on passes.
    pub(super) fn write(&self, folder: &OutputDir) -> io::Result<()> {
        let head = [MAGIC, self.identity, self.preexisting.len() as u64];
        let arrivals = self.arrivals.iter().flat_map(|(&folder, time)| [folder, time.cast_unsigned()]);
        let words = head.into_iter().chain(self.preexisting.iter().map(|key| key.0)).chain(arrivals);
        state_file::write(folder, EXTENSION, words)
    }

    /// The history to start a watch from. At first sight, all that is there may be the user's.
    pub(super) fn at_start(known: Option<Self>, listing: &DirListing, adopt: bool) -> Self {
        let same_folder =
            known.filter(|known| listing.folders.first().is_some_and(|top| top.identity == known.identity));
        let mut history = same_folder
            .unwrap_or_else(|| Self { preexisting: keys_of(listing.files.iter()), ..Self::default() });
        if adopt {
            history.preexisting.clear();
        }
        history.update(listing);
        history
    }

    /// Notes the folders that have arrived, and forgets the folders and files that have gone.
    pub(super) fn update(&mut self, listing: &DirListing) {
        self.identity = listing.folders.first().map_or(self.identity, |top| top.identity);
        let subfolders = listing.folders.iter().skip(1);
        self.arrivals = subfolders
            .map(|folder| {
                (folder.identity, self.arrivals.get(&folder.identity).copied().unwrap_or(folder.changed))
            })
            .collect();
        self.protect(Vec::from_iter(listing.files.iter().filter(|file| self.is_preexisting(file))));
    }

    /// Counts `files` among those from before the first watch.
    pub(super) fn protect(&mut self, files: Vec<&listing::ListedFile>) {
        self.preexisting.extend(keys_of(files.into_iter()));
        self.preexisting.sort();
        self.preexisting.dedup();
    }

    /// Forgets earlier files that are gone, so that a tool's file of the same name counts.
    ///
    /// Only between watches: during one, a listing can fall into the moment in which an editor swaps a file.
    pub(super) fn forget_deleted(&mut self, listing: &DirListing) {
        self.preexisting = keys_of(listing.files.iter().filter(|file| self.is_preexisting(file)));
    }

    pub(super) fn is_preexisting(&self, file: &listing::ListedFile) -> bool {
        file.keys().iter().any(|key| self.preexisting.binary_search(key).is_ok())
    }

    /// When the last of the folders above a file arrived.
    pub(super) fn arrival(&self, listing: &DirListing, folder: usize) -> Timestamp {
        let above = std::iter::successors(Some(folder), |&at| Some(listing.folders[at].parent))
            .take_while(|&at| at > 0);
        above
            .filter_map(|at| self.arrivals.get(&listing.folders[at].identity).copied())
            .max()
            .unwrap_or(Timestamp::MIN)
    }
}
