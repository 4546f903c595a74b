//! What is remembered of a folder from one pass, and one process, to the next.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use freeboard_util::fs::{create_private_folder, private};

use super::OutputDir;
use super::listing::{self, DirListing};
use super::mentions::PathKey;
use crate::metadata::Timestamp;

const MAGIC: u64 = u64::from_le_bytes(*b"fbfoldr1");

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

/// Waits until no other pass is running on `folder`.
pub(super) fn lock_passes(folder: &OutputDir) -> io::Result<File> {
    create_private_folder(&folder.state)?;
    freeboard_util::fs::lock(&path_of(folder).with_extension("lock"))
}

fn path_of(folder: &OutputDir) -> PathBuf {
    folder
        .state
        .join(format!("{}.folder", &blake3::hash(folder.path.as_os_str().as_encoded_bytes()).to_hex()[..32]))
}

fn keys_of<'a>(files: impl Iterator<Item = &'a listing::ListedFile>) -> Vec<PathKey> {
    let mut keys = Vec::from_iter(files.flat_map(|file| [file.key, file.identity]));
    keys.sort_unstable();
    keys
}

impl History {
    /// `None` if there is none, or it is damaged.
    pub(super) fn read(folder: &OutputDir) -> Option<Self> {
        let bytes = fs::read(path_of(folder)).ok()?;
        let (bytes, check) = bytes.split_last_chunk::<32>()?;
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let [MAGIC, identity, preexisting_count, ref rest @ ..] = words[..] else { return None };
        let (preexisting, arrivals) = rest.split_at_checked(usize::try_from(preexisting_count).ok()?)?;
        (blake3::hash(bytes) == *check).then(|| Self {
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

    /// Call while holding the lock of [`lock_passes`].
    pub(super) fn write(&self, folder: &OutputDir) -> io::Result<()> {
        let head = [MAGIC, self.identity, self.preexisting.len() as u64];
        let arrivals = self.arrivals.iter().flat_map(|(&folder, time)| [folder, time.cast_unsigned()]);
        let words = head.into_iter().chain(self.preexisting.iter().map(|key| key.0)).chain(arrivals);
        let mut bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        bytes.extend(blake3::hash(&bytes).as_bytes());
        let path = path_of(folder);
        let incoming = path_of(folder).with_extension("incoming");
        private().truncate(true).open(&incoming)?.write_all(&bytes)?;
        fs::rename(incoming, path)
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
        let current_keys = keys_of(listing.files.iter().filter(|file| self.is_preexisting(file)));
        self.preexisting.extend(current_keys);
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
        [file.key, file.identity].iter().any(|key| self.preexisting.binary_search(key).is_ok())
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
