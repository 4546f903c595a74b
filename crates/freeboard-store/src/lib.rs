//! Content by handle, and output folders, each within a disk budget.
//!
//! Any number of processes may share a [`Store`], and any of them may be killed at any moment.
//! `docs/formats.md` describes its files.

mod bucket;
mod disk;
mod evict;
mod eviction_index;
mod handle;
mod layout;
mod metadata;
mod object;
pub mod output_dirs;
mod removals;
mod shared_budget;
pub mod stats;
mod store;

#[cfg(feature = "s3")]
pub use bucket::s3::{InvalidBucketUrl, S3};
pub use bucket::{Bucket, BucketEntry};
pub use handle::Handle;
pub use object::{Origin, Stored};
pub use removals::Removal;
pub use store::{GetError, ListEntry, PutError, Store, StoreUsage};
