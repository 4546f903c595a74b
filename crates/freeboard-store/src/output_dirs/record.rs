//! What is remembered of a folder from one pass, and one process, to the next.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use super::Folder;
use super::listing::{self, Listing};
use super::mentions::Key;
use crate::files::{self, Moment};

const MAGIC: u64 = u64::from_le_bytes(*b"fbfoldr1");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Record {
    /// Of the top folder. Another folder at the same path has never been watched.
    identity: u64,
    /// The files that were there before the first watch, sorted. Each goes by its path and by its identity, so
    /// that the user's own file stays theirs when an editor replaces it, and when it is renamed.
    earlier: Vec<Key>,
    /// By a subfolder's identity: the latest moment at which it can have arrived. Moving a folder in leaves the
    /// times of its files as they were.
    arrivals: HashMap<u64, Moment>,
}

/// Waits until no other pass is running on `folder`.
pub(super) fn take_turn(folder: &Folder) -> io::Result<File> {
    files::create_private_folder(&folder.state)?;
    files::lock(&path_of(folder).with_extension("lock"))
}

fn path_of(folder: &Folder) -> PathBuf {
    folder
        .state
        .join(format!("{}.folder", &blake3::hash(folder.path.as_os_str().as_encoded_bytes()).to_hex()[..32]))
}

fn keys_of<'a>(files: impl Iterator<Item = &'a listing::File>) -> Vec<Key> {
    let mut keys = Vec::from_iter(files.flat_map(|file| [file.key, file.identity]));
    keys.sort_unstable();
    keys
}

impl Record {
    /// `None` if there is none, or it is damaged.
    pub(super) fn read(folder: &Folder) -> Option<Self> {
        let bytes = fs::read(path_of(folder)).ok()?;
        let (bytes, check) = bytes.split_last_chunk::<32>()?;
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        let [MAGIC, identity, earlier_count, ref rest @ ..] = words[..] else { return None };
        let (earlier, arrivals) = rest.split_at_checked(usize::try_from(earlier_count).ok()?)?;
        (blake3::hash(bytes) == *check).then(|| Self {
            identity,
            earlier: earlier.iter().copied().map(Key).collect(),
            arrivals: arrivals
                .as_chunks()
                .0
                .iter()
                .map(|&[folder, moment]| (folder, moment.cast_signed()))
                .collect(),
        })
    }

    /// Call while it is our turn.
    pub(super) fn write(&self, folder: &Folder) -> io::Result<()> {
        let head = [MAGIC, self.identity, self.earlier.len() as u64];
        let arrivals = self.arrivals.iter().flat_map(|(&folder, moment)| [folder, moment.cast_unsigned()]);
        let words = head.into_iter().chain(self.earlier.iter().map(|key| key.0)).chain(arrivals);
        let mut bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        bytes.extend(blake3::hash(&bytes).as_bytes());
        let (path, incoming) = (path_of(folder), path_of(folder).with_extension("incoming"));
        files::private().truncate(true).open(&incoming)?.write_all(&bytes)?;
        fs::rename(incoming, path)
    }

    /// The record to start a watch from. At first sight, all that is there may be the user's.
    pub(super) fn at_start(known: Option<Self>, listing: &Listing, adopt: bool) -> Self {
        let same_folder =
            known.filter(|known| listing.folders.first().is_some_and(|top| top.identity == known.identity));
        let mut record =
            same_folder.unwrap_or_else(|| Self { earlier: keys_of(listing.files.iter()), ..Self::default() });
        if adopt {
            record.earlier.clear();
        }
        record.update(listing);
        record
    }

    /// Notes the folders that have arrived, and forgets the folders and files that have gone.
    pub(super) fn update(&mut self, listing: &Listing) {
        self.identity = listing.folders.first().map_or(self.identity, |top| top.identity);
        let subfolders = listing.folders.iter().skip(1);
        self.arrivals = subfolders
            .map(|it| (it.identity, self.arrivals.get(&it.identity).copied().unwrap_or(it.changed)))
            .collect();
        let earlier_now = keys_of(listing.files.iter().filter(|file| self.was_there_before(file)));
        self.earlier.extend(earlier_now);
        self.earlier.sort();
        self.earlier.dedup();
    }

    /// Forgets earlier files that are gone, so that a tool's file of the same name counts.
    ///
    /// Only between watches: during one, a listing can fall into the moment in which an editor swaps a file.
    pub(super) fn forget_the_gone(&mut self, listing: &Listing) {
        self.earlier = keys_of(listing.files.iter().filter(|file| self.was_there_before(file)));
    }

    pub(super) fn was_there_before(&self, file: &listing::File) -> bool {
        [file.key, file.identity].iter().any(|key| self.earlier.binary_search(key).is_ok())
    }

    /// When the last of the folders above a file arrived.
    pub(super) fn arrival(&self, listing: &Listing, folder: usize) -> Moment {
        let above = std::iter::successors(Some(folder), |&at| Some(listing.folders[at].parent))
            .take_while(|&at| at > 0);
        above
            .filter_map(|at| self.arrivals.get(&listing.folders[at].identity).copied())
            .max()
            .unwrap_or(Moment::MIN)
    }
}
