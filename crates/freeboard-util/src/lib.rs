//! Text, number and file helpers that freeboard's crates share.

pub mod format;
pub mod fs;
pub mod parallel;
pub mod sync;
pub mod text;

use std::time::SystemTime;

/// What every notice to the model starts with.
pub const NOTICE_PREFIX: &str = "[freeboard] ";

/// The largest message, result or input that freeboard accepts, in bytes.
pub const MAX_MESSAGE_LEN: usize = 256 << 20;

/// The current time in seconds since 1970.
pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}
