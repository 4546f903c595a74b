//! Writes to the server without waiting for it.
//!
//! A server that is busy stops reading. Were the client's thread to wait with it, reads would go unanswered and
//! the client's leaving unnoticed.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::ChildStdin;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::sync::{lock, wait_while};

use crate::{MessageHandler, lines};

/// What the pipe does not take at once waits in a backlog, which a thread of its own writes.
pub(super) struct StdinWriter(Arc<(Mutex<WriterState>, Condvar)>);

struct WriterState {
    /// `None` while the backlog's thread has it, and once it is closed.
    pipe: Option<ChildStdin>,
    backlog: VecDeque<Vec<u8>>,
    backlog_len: usize,
    is_closed: bool,
}

impl StdinWriter {
    pub(super) fn new(pipe: ChildStdin, handler: Arc<dyn MessageHandler>) -> io::Result<Self> {
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let state =
            WriterState { pipe: Some(pipe), backlog: VecDeque::new(), backlog_len: 0, is_closed: false };
        let writer = Self(Arc::new((Mutex::new(state), Condvar::new())));
        let background = Self(Arc::clone(&writer.0));
        thread::Builder::new().spawn(move || background.write_backlog(&*handler))?;
        Ok(writer)
    }

    /// Waits only if the backlog is as large as the largest message. What a dead server misses is dropped.
    pub(super) fn send(&self, message: &[u8]) {
        let line = lines::terminated(message);
        let mut unsent = &line[..];
        let (mutex, changed) = &*self.0;
        let mut state =
            wait_while(mutex, changed, |state| state.backlog_len > MAX_MESSAGE_LEN && !state.is_closed);
        // Only on Unix is the pipe non-blocking.
        if cfg!(unix)
            && state.backlog.is_empty()
            && let Some(pipe) = &mut state.pipe
        {
            unsent = &unsent[pipe.write(unsent).unwrap_or(0)..];
        }
        if !unsent.is_empty() && !state.is_closed {
            state.backlog_len += unsent.len();
            state.backlog.push_back(unsent.to_vec());
            changed.notify_all();
        }
    }

    pub(super) fn backlog(&self) -> usize {
        let (mutex, _) = &*self.0;
        lock(mutex).backlog_len
    }

    /// Closes the pipe, once the backlog is written.
    pub(super) fn close(&self) {
        let (mutex, changed) = &*self.0;
        lock(mutex).is_closed = true;
        changed.notify_all();
    }

    fn write_backlog(&self, handler: &dyn MessageHandler) {
        let (mutex, changed) = &*self.0;
        loop {
            let mut state = wait_while(mutex, changed, |state| state.backlog.is_empty() && !state.is_closed);
            let Some((mut pipe, bytes)) = state.pipe.take().zip(state.backlog.pop_front()) else { return };
            drop(state);
            write_blocking(&mut pipe, &bytes).ok();
            let mut state = lock(mutex);
            state.backlog_len -= bytes.len();
            state.pipe = Some(pipe);
            drop(state);
            changed.notify_all();
            handler.on_backlog_shrunk();
        }
    }
}

fn write_blocking(pipe: &mut ChildStdin, bytes: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    rustix::io::ioctl_fionbio(&*pipe, false)?;
    let written = pipe.write_all(bytes);
    #[cfg(unix)]
    rustix::io::ioctl_fionbio(&*pipe, true)?;
    written
}
