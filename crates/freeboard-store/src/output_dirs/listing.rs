//! What is in a folder now. Links are not followed, and what vanishes or cannot be read is passed over.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::OutputDir;
use super::file_status::FileStatus;
use super::mentions::PathKey;
use crate::metadata::{Timestamp, modified_at, timestamp};

pub(super) struct DirListing {
    /// What changes too late to be listed gets this time, or a later one.
    pub(super) started: Timestamp,
    /// Each after its parent. The first is the top.
    pub(super) folders: Vec<Subfolder>,
    pub(super) files: Vec<ListedFile>,
    /// Each `.git` that was found. Nothing beside or below one is listed.
    pub(super) repositories: Vec<PathBuf>,
}

pub(super) struct Subfolder {
    /// The path from the top of the folder.
    pub(super) path: PathBuf,
    pub(super) parent: usize,
    /// Differs if another folder takes its name.
    pub(super) identity: u64,
    pub(super) changed: Timestamp,
}

pub(super) struct ListedFile {
    pub(super) name: Box<OsStr>,
    pub(super) folder: usize,
    pub(super) key: PathKey,
    /// Stays the same when it, or a folder above it, is renamed.
    pub(super) identity: PathKey,
    pub(super) len: u64,
    pub(super) modified: Timestamp,
    /// The times at which it may have got its path: when it was made, and when it was last renamed.
    pub(super) appeared: [Timestamp; 2],
}

impl ListedFile {
    /// Both of the ways in which it is recognized.
    pub(super) fn keys(&self) -> [PathKey; 2] {
        [self.key, self.identity]
    }
}

impl DirListing {
    pub(super) fn of(top: &OutputDir) -> Self {
        let mut listing = Self {
            started: earliest_next_change(),
            folders: Vec::new(),
            files: Vec::new(),
            repositories: Vec::new(),
        };
        let excluded: Vec<_> = top.excluded.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        if let Ok(metadata) = fs::symlink_metadata(&top.path)
            && metadata.is_dir()
        {
            listing.folders.push(Subfolder::new(
                PathBuf::new(),
                0,
                &FileStatus::of(&metadata, 0, || top.path.clone()),
            ));
        }
        let mut next = 0;
        while let Some(folder) = listing.folders.get(next) {
            let relative = folder.path.clone();
            let path = top.path.join(&folder.path);
            if fs::symlink_metadata(path.join(".git")).is_ok() {
                listing.repositories.push(relative.join(".git"));
            } else if !excluded.contains(&path) {
                listing.read(&path, &relative, next);
            }
            next += 1;
        }
        listing
    }

    fn read(&mut self, path: &Path, relative: &Path, folder: usize) {
        let folder_key = PathKey::of_path(relative);
        for entry in fs::read_dir(path).into_iter().flatten().map_while(Result::ok) {
            let Ok(metadata) = entry.metadata() else { continue };
            let name = entry.file_name();
            if metadata.is_dir() {
                self.folders.push(Subfolder::new(
                    relative.join(name),
                    folder,
                    &FileStatus::of(&metadata, 0, || entry.path()),
                ));
            } else if metadata.is_file() {
                let key = folder_key.join(name.as_encoded_bytes());
                let len = metadata.len();
                let modified = modified_at(&metadata);
                let status = FileStatus::of(&metadata, modified, || entry.path());
                self.files.push(ListedFile {
                    name: name.into_boxed_os_str(),
                    folder,
                    key,
                    identity: PathKey(status.identity),
                    len,
                    modified,
                    appeared: appearance(&metadata, status.changed),
                });
            }
        }
    }

    /// The path from the top of the folder.
    pub(super) fn path_of(&self, file: &ListedFile) -> PathBuf {
        self.folders[file.folder].path.join(&*file.name)
    }
}

impl Subfolder {
    fn new(path: PathBuf, parent: usize, status: &FileStatus) -> Self {
        let identity = PathKey::of_path(&path).0 ^ status.identity;
        Self { path, parent, identity, changed: status.changed }
    }
}

fn appearance(metadata: &Metadata, changed: Timestamp) -> [Timestamp; 2] {
    let created = metadata.created().map_or(changed, timestamp);
    // A write sets both times, and a rename only the time of change.
    [created, if changed > modified_at(metadata) { changed } else { created }]
}

/// No file that changes from now on gets an earlier time than this. Files are stamped by a clock that lags.
pub(super) fn earliest_next_change() -> Timestamp {
    #[cfg(target_os = "linux")]
    {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        now.tv_sec * 1_000_000_000 + Timestamp::from(now.tv_nsec as i32)
    }
    #[cfg(not(target_os = "linux"))]
    timestamp(std::time::SystemTime::now() - std::time::Duration::from_millis(20))
}
