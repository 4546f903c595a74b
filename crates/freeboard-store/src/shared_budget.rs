//! Lets a writer that was given no budget keep to that of the others, so that it does not shrink their store.

use std::fs;
use std::io::{self, Write};

use freeboard_util::fs::{if_present, private};

use crate::layout::StoreLayout;

/// The budget of a store that nobody has given a larger one.
pub(crate) const DEFAULT_MAX_SIZE: u64 = 1 << 30;

/// Records the budget of `layout` if it is over the default, and else that there is no such budget.
pub(crate) fn record(layout: &StoreLayout) -> io::Result<()> {
    if layout.max_size <= DEFAULT_MAX_SIZE {
        if_present(fs::remove_file(layout.budget_path()))?;
    } else if recorded(layout) != Some(layout.max_size) {
        private().truncate(true).open(layout.budget_path())?.write_all(&layout.max_size.to_le_bytes())?;
    }
    Ok(())
}

/// The budget to keep to. `used` gives the disk space that the store takes.
pub(crate) fn find(layout: &StoreLayout, used: impl FnOnce() -> u64) -> u64 {
    // The first release recorded none. Rounding up leaves room to write, and gives the same budget once that is full.
    let from_size = || used().checked_next_power_of_two().unwrap_or(u64::MAX);
    recorded(layout).unwrap_or_else(from_size).max(DEFAULT_MAX_SIZE)
}

fn recorded(layout: &StoreLayout) -> Option<u64> {
    Some(u64::from_le_bytes(fs::read(layout.budget_path()).ok()?.try_into().ok()?))
}
