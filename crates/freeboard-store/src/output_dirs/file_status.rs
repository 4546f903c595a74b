//! What the system knows of a file beyond the metadata that every platform has.

use std::fs::Metadata;
use std::path::PathBuf;

use crate::metadata::{Timestamp, timestamp};

const SECOND: Timestamp = 1_000_000_000;

pub(super) struct FileStatus {
    /// Stays the same when it is renamed, and differs if another file takes its name.
    pub(super) identity: u64,
    /// The latest time at which it can have been written, renamed or redated. Copying tools do not set this.
    pub(super) changed: Timestamp,
}

impl FileStatus {
    /// `fallback_birth` stands in where the file system keeps no time of creation. Only Windows needs the path.
    pub(super) fn of(metadata: &Metadata, fallback_birth: Timestamp, path: impl FnOnce() -> PathBuf) -> Self {
        let birth = metadata.created().map_or(fallback_birth, timestamp);
        let Self { identity, changed } = Self::from_system(metadata, birth, path);
        // Some file systems round down, by up to two seconds.
        Self {
            identity,
            changed: if changed % SECOND == 0 { changed.saturating_add(2 * SECOND) } else { changed },
        }
    }

    #[cfg(unix)]
    fn from_system(metadata: &Metadata, birth: Timestamp, _: impl FnOnce() -> PathBuf) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self {
            // Inode numbers are used again, so a time goes with one.
            identity: metadata.ino().rotate_left(32) ^ birth.cast_unsigned(),
            changed: metadata.ctime().saturating_mul(SECOND).saturating_add(metadata.ctime_nsec()),
        }
    }

    #[cfg(windows)]
    fn from_system(metadata: &Metadata, birth: Timestamp, path: impl FnOnce() -> PathBuf) -> Self {
        let written = crate::metadata::modified_at(metadata).max(birth);
        match windows::index_and_change_time(&path()) {
            // FAT keeps no time of change, and reports 0.
            Some((index, changed)) if changed > 0 => {
                // NTFS never gives an index out twice. Other file systems do, at once, when an editor replaces a file.
                let birth = if metadata.is_file() { birth } else { 0 };
                Self { identity: index.rotate_left(32) ^ birth.cast_unsigned(), changed }
            }
            _ => Self { identity: birth.cast_unsigned(), changed: written },
        }
    }
}

/// The standard library has neither of these on a stable compiler.
#[cfg(windows)]
#[expect(unsafe_code, reason = "two calls of the system")]
mod windows {
    use std::fs::File;
    use std::os::windows::fs::OpenOptionsExt;
    use std::os::windows::io::AsRawHandle;
    use std::path::Path;

    use windows_sys::Win32::Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS,
        FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandle,
        GetFileInformationByHandleEx,
    };

    use crate::metadata::Timestamp;

    /// Windows counts in steps of 100 ns from 1601.
    const TICKS_BEFORE_1970: i64 = 116_444_736_000_000_000;

    pub(super) fn index_and_change_time(path: &Path) -> Option<(u64, Timestamp)> {
        let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
        let file = File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags).open(path).ok()?;
        let handle = file.as_raw_handle();
        let mut ids = BY_HANDLE_FILE_INFORMATION::default();
        let mut times = FILE_BASIC_INFO::default();
        // SAFETY: the handle is open, and each call fills a structure of the type and size that it asks for.
        let has_both = unsafe {
            GetFileInformationByHandle(handle, &raw mut ids) != 0
                && GetFileInformationByHandleEx(
                    handle,
                    FileBasicInfo,
                    (&raw mut times).cast(),
                    size_of_val(&times) as u32,
                ) != 0
        };
        let index = u64::from(ids.nFileIndexHigh) << 32 | u64::from(ids.nFileIndexLow);
        has_both.then(|| (index, times.ChangeTime.saturating_sub(TICKS_BEFORE_1970).saturating_mul(100)))
    }
}
