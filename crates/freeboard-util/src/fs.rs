//! Private files and file locks, the same way on every platform.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long to wait for a process that holds a lock and may have been stopped.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// Options that create a file which only its owner can read. On Windows the user's folder sees to that.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates `folder` and its missing parents, and closes it to other users.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
        match fs::metadata(folder) {
            Ok(found) if found.permissions().mode() & 0o077 == 0 => Ok(()),
            // This fails on a folder that another user put there to read our files.
            Ok(_) => fs::set_permissions(folder, fs::Permissions::from_mode(0o700)),
            Err(_) => fs::DirBuilder::new().recursive(true).mode(0o700).create(folder),
        }
    }
    #[cfg(not(unix))]
    fs::create_dir_all(folder)
}

/// Opens `path` and takes its lock, which the system gives back when the file is closed or its holder dies.
///
/// This polls because no portable call waits for a file lock with a timeout. `File::lock` waits for ever, and a
/// helper thread blocked in it could not be cancelled: each timeout would leak a thread and a descriptor.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = private().open(path)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "another process holds the lock"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(500)),
        }
    }
}

/// Turns "not found" into `None`.
pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
