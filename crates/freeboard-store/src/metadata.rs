//! Sizes on disk and times of files, the same way on every platform.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

/// The unit in which common file systems allocate disk space.
pub(crate) const BLOCK_SIZE: u64 = 4096;

/// The disk space that a file of `len` bytes is given. A large one may need a block to list its extents.
pub(crate) fn disk_size_for(len: u64) -> u64 {
    len.max(1).next_multiple_of(BLOCK_SIZE) + if len > 1 << 20 { BLOCK_SIZE } else { 0 }
}

/// The disk space that a file or folder takes: what the system reports, or what we expect if that is more.
pub(crate) fn disk_size(metadata: &Metadata) -> u64 {
    #[cfg(unix)]
    return disk_size_for(metadata.len()).max(std::os::unix::fs::MetadataExt::blocks(metadata) * 512);
    #[cfg(not(unix))]
    disk_size_for(metadata.len())
}

/// A point in time, in nanoseconds since 1970.
pub(crate) type Timestamp = i64;

pub(crate) fn timestamp(time: SystemTime) -> Timestamp {
    let nanos = |span: Duration| Timestamp::try_from(span.as_nanos()).unwrap_or(Timestamp::MAX);
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|before| -nanos(before.duration()), nanos)
}

pub(crate) fn modified_at(metadata: &Metadata) -> Timestamp {
    metadata.modified().map_or(0, timestamp)
}
