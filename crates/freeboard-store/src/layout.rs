//! Where a store keeps each of its files, and how much of its budget they may take.

use std::path::{Path, PathBuf};
use std::{fs, io};

use freeboard_util::fs::if_present;

use crate::Handle;
use crate::metadata::{BLOCK_SIZE, disk_size};
use crate::shared_budget::DEFAULT_MAX_SIZE;

/// A small store may give up to half of its budget to records, but no more than this.
const SMALL_STORE_RECORDS_SIZE: u64 = 8 << 20;

/// The paths and size limits of one store on disk.
#[derive(Clone, Debug)]
pub(crate) struct StoreLayout {
    home: PathBuf,
    pub(crate) max_size: u64,
    has_stats: bool,
}

impl StoreLayout {
    /// The store's own folder is named for the format's version. Nothing else in `root` is ours to touch.
    pub(crate) fn new(root: &Path, max_size: u64) -> Self {
        Self { home: root.join("v1"), max_size, has_stats: true }
    }

    /// The layout of the nested store that holds this one's records.
    pub(crate) fn records(&self) -> Self {
        let max_size = (self.max_size / 8).max((self.max_size / 2).min(SMALL_STORE_RECORDS_SIZE));
        Self { home: self.home.join("records"), max_size, has_stats: false }
    }

    /// The most disk space that the store's own files and folders can take.
    pub(crate) fn overhead(&self) -> io::Result<u64> {
        // Two folders and the secret; and one more name can grow the folder of content by two blocks.
        let folder = if_present(fs::metadata(self.content_folder()))?;
        let fixed = 5 * BLOCK_SIZE + folder.map_or(BLOCK_SIZE, |metadata| disk_size(&metadata));
        let budget_file = if self.max_size > DEFAULT_MAX_SIZE { BLOCK_SIZE } else { 0 };
        Ok(fixed + budget_file + self.index_allowance() + self.removals_allowance() + self.stats_allowance())
    }

    pub(crate) fn stats_allowance(&self) -> u64 {
        if self.has_stats { self.removals_allowance() } else { 0 }
    }

    /// Enough to index the store when it is full of the smallest files.
    pub(crate) fn index_allowance(&self) -> u64 {
        (self.max_size / 128).max(1).next_multiple_of(BLOCK_SIZE)
    }

    pub(crate) fn removals_allowance(&self) -> u64 {
        (self.max_size / 128).clamp(1, 1 << 20).next_multiple_of(BLOCK_SIZE)
    }

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    pub(crate) fn content_folder(&self) -> PathBuf {
        self.home().join("content")
    }

    pub(crate) fn path_of(&self, handle: Handle) -> PathBuf {
        self.content_folder().join(handle.as_str())
    }

    /// Writers take turns, so one name serves them all, and at most one leftover exists.
    pub(crate) fn incoming_path(&self) -> PathBuf {
        self.home().join("incoming")
    }

    pub(crate) fn stats_path(&self) -> PathBuf {
        self.home().join("ledger")
    }

    pub(crate) fn removals_path(&self) -> PathBuf {
        self.home().join("removed")
    }

    pub(crate) fn index_path(&self) -> PathBuf {
        self.home.join("books")
    }

    pub(crate) fn budget_path(&self) -> PathBuf {
        self.home.join("budget")
    }

    pub(crate) fn secret_path(&self) -> PathBuf {
        self.home.join("secret")
    }
}
