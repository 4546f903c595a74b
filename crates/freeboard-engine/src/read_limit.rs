//! Limits how many reads run at once. Each holds a whole result in memory, and may run a jq child.

use std::sync::{Condvar, Mutex};

use freeboard_util::sync::{lock, wait_while};

const MAX_CONCURRENT_READS: usize = 16;

/// A counting semaphore.
#[derive(Debug, Default)]
pub(crate) struct ReadLimit {
    running: Mutex<usize>,
    released: Condvar,
}

/// Lets one read run until it is dropped.
pub(crate) struct ReadPermit<'a>(&'a ReadLimit);

impl ReadLimit {
    pub(crate) fn acquire(&self) -> ReadPermit<'_> {
        *wait_while(&self.running, &self.released, |running| *running >= MAX_CONCURRENT_READS) += 1;
        ReadPermit(self)
    }
}

impl Drop for ReadPermit<'_> {
    fn drop(&mut self) {
        *lock(&self.0.running) -= 1;
        self.0.released.notify_one();
    }
}
