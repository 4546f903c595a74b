//! Writes to the server without waiting for it.
//!
//! A server that is busy stops reading. Were the client's thread to wait with it, reads would go unanswered and
//! the client's leaving unnoticed.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::ChildStdin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;

use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::sync::lock;

use crate::Channel;

pub(super) struct Outbox(Arc<(Mutex<State>, Condvar)>);

struct State {
    /// `None` while the backlog's thread has it, and once it is closed.
    pipe: Option<ChildStdin>,
    backlog: VecDeque<Vec<u8>>,
    backlog_len: usize,
    is_closed: bool,
}

impl Outbox {
    pub(super) fn new(pipe: ChildStdin) -> io::Result<Self> {
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let state = State { pipe: Some(pipe), backlog: VecDeque::new(), backlog_len: 0, is_closed: false };
        let outbox = Self(Arc::new((Mutex::new(state), Condvar::new())));
        let shared = Self(Arc::clone(&outbox.0));
        thread::Builder::new().spawn(move || shared.write_backlog()).map(|_| outbox)
    }

    fn write_backlog(&self) {
        let (shared, changed) = &*self.0;
        loop {
            let is_idle = |state: &mut State| state.backlog.is_empty() && !state.is_closed;
            let mut state = changed.wait_while(lock(shared), is_idle).unwrap_or_else(PoisonError::into_inner);
            let Some((mut pipe, bytes)) = state.pipe.take().zip(state.backlog.pop_front()) else { return };
            drop(state);
            write_waiting(&mut pipe, &bytes).ok();
            let mut state = lock(shared);
            state.backlog_len -= bytes.len();
            state.pipe = Some(pipe);
            changed.notify_all();
        }
    }
}

impl Channel for Outbox {
    /// Waits only if the backlog is as large as the largest message. What a dead server misses is dropped.
    fn send(&self, message: &[u8]) {
        let line = super::lines::ended(message);
        let mut bytes = &line[..];
        let (state, changed) = &*self.0;
        let is_full = |state: &mut State| state.backlog_len > MAX_MESSAGE_LEN && !state.is_closed;
        let mut state = changed.wait_while(lock(state), is_full).unwrap_or_else(PoisonError::into_inner);
        let is_next = cfg!(unix) && state.backlog.is_empty();
        if let Some(pipe) = state.pipe.as_mut().filter(|_| is_next) {
            bytes = &bytes[pipe.write(bytes).unwrap_or(0)..];
        }
        if !bytes.is_empty() && !state.is_closed {
            state.backlog_len += bytes.len();
            state.backlog.push_back(bytes.to_vec());
            changed.notify_all();
        }
    }

    fn backlog(&self) -> usize {
        lock(&self.0.0).backlog_len
    }

    /// Closes the pipe, once the backlog is written.
    fn close(&self) {
        lock(&self.0.0).is_closed = true;
        self.0.1.notify_all();
    }
}

fn write_waiting(pipe: &mut ChildStdin, bytes: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    rustix::io::ioctl_fionbio(&*pipe, false)?;
    let written = pipe.write_all(bytes);
    #[cfg(unix)]
    rustix::io::ioctl_fionbio(&*pipe, true)?;
    written
}
