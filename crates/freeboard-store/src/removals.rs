//! A short list of what was removed, so that a dead handle can say why, and which call to make again.

use std::fs;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use freeboard_util::fs::private;
use freeboard_util::text::decode_lossy;

use crate::disk::DiskStore;
use crate::{Handle, Origin};

/// Why content is no longer stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Removal {
    /// Newer content needed the disk space.
    Evicted,
    /// It went unused for longer than the store allows.
    Expired,
    /// Its file did not match its hash.
    Damaged,
}

const NAMES: [(Removal, &str); 3] =
    [(Removal::Evicted, "evicted"), (Removal::Expired, "expired"), (Removal::Damaged, "damaged")];

/// The line that [`append`] takes for one removed file.
pub(crate) fn line(handle: Handle, reason: Removal, origin: &Origin, store: &DiskStore) -> String {
    // What has to expire may be sensitive, and so may the arguments that asked for it. This list never expires.
    let arguments = if store.max_age.is_some() { "" } else { origin.arguments() };
    format!("{handle}\t{}\t{}\t{arguments}\n", NAMES[reason as usize].1, origin.name())
}

/// Appends `lines`. Where that would pass `max_len`, only the newest half of that length is kept.
pub(crate) fn append(path: &Path, lines: &str, max_len: u64) -> io::Result<()> {
    let mut file = private().open(path)?;
    if file.seek(SeekFrom::End(0))? + lines.len() as u64 <= max_len {
        return file.write_all(lines.as_bytes());
    }
    let all = [&fs::read(path)?, lines.as_bytes()].concat();
    let newest = &all[all.len().saturating_sub(max_len as usize / 2)..];
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(newest.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default())
}

/// The latest removal of `handle`, if the list still has it.
pub(crate) fn find(path: &Path, handle: Handle) -> Option<(Removal, Origin)> {
    let bytes = fs::read(path).ok()?;
    let text = decode_lossy(&bytes);
    let line = text.lines().rev().find(|line| line.starts_with(handle.as_str()))?;
    let [_, reason, name, arguments] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
    Some((NAMES.iter().find(|(_, known)| *known == reason)?.0, Origin::new(name, arguments)))
}
