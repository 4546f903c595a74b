//! Disk budgets: the store of results, and servers' output directories.

mod compatibility;
mod content;
mod crash_recovery;
mod output_dirs;
mod prune;
