//! The files in which a folder's state is kept: 64-bit words, and then their hash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use freeboard_util::fs::{create_private_folder, private};

use super::OutputDir;

/// Waits until no other pass is running on `folder`.
pub(super) fn lock_passes(folder: &OutputDir) -> io::Result<File> {
    create_private_folder(&folder.state)?;
    freeboard_util::fs::lock(&path_of(folder, "lock"))
}

/// `None` if there is no such file, or it is damaged.
pub(super) fn read(folder: &OutputDir, extension: &str) -> Option<Vec<u64>> {
    let bytes = fs::read(path_of(folder, extension)).ok()?;
    let (bytes, check) = bytes.split_last_chunk::<32>()?;
    let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    (blake3::hash(bytes) == *check).then(|| words.collect())
}

/// Call while holding the lock of [`lock_passes`].
pub(super) fn write(folder: &OutputDir, extension: &str, words: impl Iterator<Item = u64>) -> io::Result<()> {
    let mut bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
    bytes.extend(blake3::hash(&bytes).as_bytes());
    let incoming = path_of(folder, "incoming");
    private().truncate(true).open(&incoming)?.write_all(&bytes)?;
    fs::rename(incoming, path_of(folder, extension))
}

fn path_of(folder: &OutputDir, extension: &str) -> PathBuf {
    let hash = blake3::hash(folder.path.as_os_str().as_encoded_bytes());
    folder.state.join(format!("{}.{extension}", &hash.to_hex()[..32]))
}
