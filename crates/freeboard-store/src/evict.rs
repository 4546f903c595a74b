//! The eviction loop that is shared by the store, its bucket and output folders.

use std::fs::{self, Metadata};
use std::io;
use std::path::PathBuf;

use freeboard_util::fs::if_present;

use crate::metadata::{Timestamp, modified_at};

/// A file as it was when it was listed.
pub(crate) struct Candidate {
    pub(crate) path: PathBuf,
    pub(crate) modified: Timestamp,
}

/// What became of a candidate.
pub(crate) enum EvictionOutcome {
    /// It was removed, and had this length.
    Removed(u64),
    /// Somebody else removed it.
    Vanished,
    /// It was used or changed after it was listed, or is protected.
    Kept,
    Failed(io::Error),
}

/// A set of files under a budget, from which [`evict`] removes the oldest.
pub(crate) trait Evictable {
    /// The oldest file not yet offered, for as long as something has to go.
    fn next_candidate(&mut self) -> io::Result<Option<Candidate>>;

    /// Removes a candidate, unless it has changed since it was listed or is protected.
    fn remove(&mut self, candidate: &Candidate) -> io::Result<EvictionOutcome>;

    /// Accounts for the candidate offered last.
    fn record_outcome(&mut self, candidate: &Candidate, outcome: EvictionOutcome);
}

/// Removes files, oldest first, until nothing more is due. No single file stops it.
pub(crate) fn evict(target: &mut impl Evictable) -> io::Result<()> {
    while let Some(candidate) = target.next_candidate()? {
        let outcome = match if_present(target.remove(&candidate)) {
            Ok(outcome) => outcome.unwrap_or(EvictionOutcome::Vanished),
            Err(error) => EvictionOutcome::Failed(error),
        };
        target.record_outcome(&candidate, outcome);
    }
    Ok(())
}

/// Removes a candidate on disk, if it is unchanged and `may_remove` agrees.
pub(crate) fn remove_file(
    candidate: &Candidate,
    is_dry_run: bool,
    may_remove: impl FnOnce(&Metadata) -> bool,
) -> io::Result<EvictionOutcome> {
    let metadata = fs::symlink_metadata(&candidate.path)?;
    if !metadata.is_file() || modified_at(&metadata) != candidate.modified || !may_remove(&metadata) {
        return Ok(EvictionOutcome::Kept);
    }
    if !is_dry_run {
        fs::remove_file(&candidate.path)?;
    }
    Ok(EvictionOutcome::Removed(metadata.len()))
}
