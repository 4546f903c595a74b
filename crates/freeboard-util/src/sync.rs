//! Locks that outlive a panic, so that a fault in one call does not stop the others.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, whether or not it is poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks `mutex` and waits on `changed` for as long as `condition` holds.
pub fn wait_while<'a, T>(
    mutex: &'a Mutex<T>,
    changed: &Condvar,
    condition: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    changed.wait_while(lock(mutex), condition).unwrap_or_else(PoisonError::into_inner)
}
