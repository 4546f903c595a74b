//! Private files, locks and sizes on disk, the same way on every platform.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

pub(crate) use freeboard_util::fs::{create_private_folder, if_present, lock, private};

/// The unit in which common file systems hand out room.
pub(crate) const BLOCK: u64 = 4096;

/// The room that a file of `len` bytes is given. A large one may need a block to list its extents.
pub(crate) fn room_for(len: u64) -> u64 {
    len.max(1).next_multiple_of(BLOCK) + if len > 1 << 20 { BLOCK } else { 0 }
}

/// The room that a file or folder takes: what the system reports, or what we expect if that is more.
pub(crate) fn room_taken(found: &Metadata) -> u64 {
    #[cfg(unix)]
    return room_for(found.len()).max(std::os::unix::fs::MetadataExt::blocks(found) * 512);
    #[cfg(not(unix))]
    room_for(found.len())
}

/// A point in time, in nanoseconds since 1970.
pub(crate) type Moment = i64;

pub(crate) fn moment(time: SystemTime) -> Moment {
    let nanos = |span: Duration| Moment::try_from(span.as_nanos()).unwrap_or(Moment::MAX);
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|before| -nanos(before.duration()), nanos)
}

pub(crate) fn modified(found: &Metadata) -> Moment {
    found.modified().map_or(0, moment)
}
