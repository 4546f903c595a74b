//! Content by handle, and output folders, each within a disk budget.
//!
//! Any number of processes may share a [`Store`], and any of them may be killed at any moment.
//! `docs/formats.md` describes its files.

mod books;
mod bucket;
mod disk;
mod evict;
mod files;
mod handle;
mod object;
pub mod output_dirs;
mod records;
mod removals;
pub mod stats;
mod store;

#[cfg(feature = "s3")]
pub use bucket::s3::S3;
pub use bucket::{Bucket, BucketEntry};
pub use handle::Handle;
pub use object::{Origin, Stored};
pub use removals::Removal;
pub use store::{GetError, Listed, PutError, Store, Usage};
