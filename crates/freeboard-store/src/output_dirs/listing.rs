//! What is in a folder now. Links are not followed, and what vanishes or cannot be read is passed over.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::Folder;
use super::mentions::Key;
use crate::files::{self, Moment};

pub(super) struct Listing {
    /// Each after its parent. The first is the top.
    pub(super) folders: Vec<Subfolder>,
    pub(super) files: Vec<File>,
    /// Each `.git` that was found. Nothing beside or below one is listed.
    pub(super) repositories: Vec<PathBuf>,
}

pub(super) struct Subfolder {
    /// From the top.
    pub(super) path: PathBuf,
    pub(super) parent: usize,
    /// Differs if another folder takes its name.
    pub(super) identity: u64,
    pub(super) changed: Moment,
}

pub(super) struct File {
    pub(super) name: Box<OsStr>,
    pub(super) folder: usize,
    pub(super) key: Key,
    /// Stays the same when it, or a folder above it, is renamed.
    pub(super) identity: Key,
    pub(super) len: u64,
    pub(super) modified: Moment,
}

impl Listing {
    pub(super) fn of(top: &Folder) -> Self {
        let mut listing = Self { folders: Vec::new(), files: Vec::new(), repositories: Vec::new() };
        let own: Vec<_> = top.own.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let found = fs::symlink_metadata(&top.path).ok().filter(Metadata::is_dir);
        listing.folders.extend(found.map(|found| Subfolder::new(PathBuf::new(), 0, &found)));
        let mut next = 0;
        while let Some(folder) = listing.folders.get(next) {
            let (relative, path) = (folder.path.clone(), top.path.join(&folder.path));
            if fs::symlink_metadata(path.join(".git")).is_ok() {
                listing.repositories.push(relative.join(".git"));
            } else if !own.contains(&path) {
                listing.read(&path, &relative, next);
            }
            next += 1;
        }
        listing
    }

    fn read(&mut self, path: &Path, relative: &Path, folder: usize) {
        let folder_key = Key::of_path(relative);
        for entry in fs::read_dir(path).into_iter().flatten().map_while(Result::ok) {
            let (Ok(found), name) = (entry.metadata(), entry.file_name()) else { continue };
            if found.is_dir() {
                self.folders.push(Subfolder::new(relative.join(name), folder, &found));
            } else if found.is_file() {
                let (key, len, modified) =
                    (folder_key.then(name.as_encoded_bytes()), found.len(), files::modified(&found));
                let identity = Key(identity(&found, modified));
                self.files.push(File {
                    name: name.into_boxed_os_str(),
                    folder,
                    key,
                    identity,
                    len,
                    modified,
                });
            }
        }
    }

    /// From the top.
    pub(super) fn path_of(&self, file: &File) -> PathBuf {
        self.folders[file.folder].path.join(&*file.name)
    }
}

impl Subfolder {
    fn new(path: PathBuf, parent: usize, found: &Metadata) -> Self {
        let identity = Key::of_path(&path).0 ^ identity(found, 0);
        Self { path, parent, identity, changed: last_change(found) }
    }
}

/// Inode numbers are used again, so a time goes with one: its birth, or where that is not kept, `otherwise`.
fn identity(found: &Metadata, otherwise: Moment) -> u64 {
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(found);
    #[cfg(not(unix))]
    let inode = 0;
    u64::rotate_left(inode, 32) ^ found.created().map_or(otherwise, files::moment).cast_unsigned()
}

/// The latest moment at which it can have been written, renamed or redated. On Unix no program can set this.
pub(super) fn last_change(found: &Metadata) -> Moment {
    const SECOND: Moment = 1_000_000_000;
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        found.ctime().saturating_mul(SECOND).saturating_add(found.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = files::modified(found).max(found.created().map_or(0, files::moment));
    // Some file systems round down, by up to two seconds.
    if changed % SECOND == 0 { changed.saturating_add(2 * SECOND) } else { changed }
}

/// No file that changes from now on gets an earlier time than this. Files are stamped by a clock that lags.
pub(super) fn earliest_next_change() -> Moment {
    #[cfg(target_os = "linux")]
    {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        now.tv_sec * 1_000_000_000 + Moment::from(now.tv_nsec as i32)
    }
    #[cfg(not(target_os = "linux"))]
    files::moment(std::time::SystemTime::now() - std::time::Duration::from_millis(20))
}
