//! Disk budgets: the store of results, and servers' output directories.

mod busy_bucket;
mod compatibility;
mod content;
mod crash_recovery;
mod library;
mod output_dirs;
mod prune;
mod unstored_tools;
