//! Folders that no budget may be set on.

use std::path::{Path, PathBuf};

/// Where systems put their users' home folders.
const HOME_PARENTS: [&str; 5] = ["/home", "/var/home", "/usr/home", "/Users", r"C:\Users"];

/// Why `folder`, whose links are resolved, must not be pruned whatever it holds.
pub(super) fn why_unsafe(folder: &Path) -> Option<&'static str> {
    let resolved = |paths: Vec<PathBuf>| {
        paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>()
    };
    let homes =
        resolved(std::env::home_dir().into_iter().chain(["/root".into(), "/var/root".into()]).collect());
    let home_parents = resolved(HOME_PARENTS.map(PathBuf::from).into());
    let Some(parent) = folder.parent() else { return Some("is the root of the file system") };
    if homes.iter().any(|home| home == folder) || home_parents.iter().any(|known| known == parent) {
        Some("is a home folder")
    } else if homes.iter().chain(&home_parents).any(|below| below.starts_with(folder)) {
        Some("contains a home folder")
    } else if folder.iter().any(|name| name == ".git") {
        Some("is part of a .git folder")
    } else {
        None
    }
}
