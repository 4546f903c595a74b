//! Threads for slow work, which exist only while there is some.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::sync::{lock, wait_while};

const MAX_THREADS: usize = 8;

type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct WorkerPool(Arc<(Mutex<PoolState>, Condvar)>);

#[derive(Default)]
struct PoolState {
    waiting: VecDeque<(usize, Work)>,
    threads: usize,
    /// The bytes that waiting and running work holds.
    held_len: usize,
}

impl WorkerPool {
    /// `work` holds `len` bytes. This waits while too many are held, which slows the sender down.
    pub(super) fn run(&self, len: usize, work: impl FnOnce() + Send + 'static) {
        let (state, changed) = &*self.0;
        let is_full = |state: &mut PoolState| state.held_len > 0 && state.held_len + len > MAX_MESSAGE_LEN;
        let mut state = wait_while(state, changed, is_full);
        state.held_len += len;
        state.waiting.push_back((len, Box::new(work)));
        if state.threads < MAX_THREADS {
            state.threads += 1;
            drop(state);
            let pool = Self(Arc::clone(&self.0));
            if thread::Builder::new().spawn(move || pool.drain()).is_err() {
                self.drain();
            }
        }
    }

    fn drain(&self) {
        let (mutex, changed) = &*self.0;
        let mut state = lock(mutex);
        while let Some((len, work)) = state.waiting.pop_front() {
            drop(state);
            work();
            state = lock(mutex);
            state.held_len -= len;
            changed.notify_all();
        }
        state.threads -= 1;
    }

    /// Returns whether all work ended in time.
    pub(super) fn finish_within(&self, timeout: Duration) -> bool {
        let (state, changed) = &*self.0;
        changed
            .wait_timeout_while(lock(state), timeout, |state| state.held_len > 0)
            .is_ok_and(|(state, _)| state.held_len == 0)
    }
}
