//! Drives a [`Relay`] over standard input and output.
//!
//! One thread reads each side and passes a small message on by itself, so a call costs two reads and two writes.
//! Large results and reads go to workers, where they hold up nothing.

mod pool;
mod shutdown;

use std::io::{self, Write};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use crate::child::{ChildOptions, ChildServer};
use crate::{
    Action, Connector, Executor, Line, MessageHandler, Output, Peer, Relay, ServerExit, Transport, Upstream,
    lines,
};
use pool::WorkerPool;
use shutdown::Event;

use crate::Program;

/// A line up to this long takes about a millisecond, and is dealt with in order.
const MAX_INLINE_LEN: usize = 128 << 10;

const CHILD_OPTIONS: ChildOptions = ChildOptions {
    shutdown_timeout: Duration::from_millis(2500),
    // The driver itself waits for what is on its way out, for as long as the client is there.
    output_timeout: Duration::ZERO,
    splits_stderr_lines: false,
};

/// Relays until the client leaves or the server ends. Returns the server's status if it ended first.
///
/// Threads may still be blocked on standard input afterwards, so the process should then exit.
pub fn serve(
    relay: Relay,
    executor: Executor,
    upstream: Upstream<impl Connector>,
) -> io::Result<Option<ExitStatus>> {
    let (events, received) = mpsc::channel();
    #[cfg(unix)]
    shutdown::forward_signals(events.clone())?;
    let driver = Arc::new(Driver {
        relay,
        executor,
        server: OnceLock::new(),
        result_workers: WorkerPool::default(),
        request_workers: WorkerPool::default(),
        is_relaying: AtomicBool::new(false),
        events,
    });
    let handler = Arc::new(Arc::clone(&driver));
    let mut child = None;
    match upstream {
        Upstream::None => {}
        Upstream::Command(Program(command)) => {
            let started = ChildServer::start(command(), CHILD_OPTIONS, handler)?;
            driver.server.set(Box::new(Arc::clone(&started))).ok();
            child = Some(started);
        }
        Upstream::Remote(remote) => {
            driver.server.set(remote.connect(handler).map_err(io::Error::other)?).ok();
        }
    }
    let reader = Arc::clone(&driver);
    thread::Builder::new().spawn(move || reader.read_client())?;
    Ok(shutdown::wait_for_end(&driver, child.as_deref(), received))
}

struct Driver {
    relay: Relay,
    executor: Executor,
    server: OnceLock<Box<dyn Transport>>,
    /// For long lines from the server.
    result_workers: WorkerPool,
    /// For the requests that freeboard answers itself.
    request_workers: WorkerPool,
    /// The thread that reads the server is busy with a line, not waiting for one.
    is_relaying: AtomicBool,
    events: Sender<Event>,
}

impl Driver {
    fn read_client(self: &Arc<Self>) {
        let mut stdin = io::stdin().lock();
        while let Some(line) = lines::read(&mut stdin, drop) {
            match line {
                Line::Whole(line) => self.run(self.relay.on_client(&line)),
                Line::TooLong(sniffer, len) => self.run(self.relay.on_client_too_long(sniffer, len)),
            }
        }
        self.events.send(Event::ClientLeft).ok();
    }

    fn run(self: &Arc<Self>, actions: Vec<Action>) {
        if let Some(requests) = self.executor.run(&self.relay, actions, &mut |output| self.write(output)) {
            let driver = Arc::clone(self);
            self.request_workers.run(requests.size(), move || {
                driver.executor.answer(&driver.relay, &requests, &mut |output| driver.write(output));
            });
        }
    }

    fn write(&self, output: Output) {
        match output {
            Output::Message(Peer::Client, message) => {
                let mut stdout = io::stdout().lock();
                if stdout.write_all(&lines::terminated(message)).and_then(|()| stdout.flush()).is_err() {
                    self.events.send(Event::ClientLeft).ok();
                }
            }
            Output::Message(Peer::Server, message) => {
                if let Some(server) = self.server.get() {
                    server.send(message);
                }
            }
            Output::Log(line) => {
                io::stderr().write_all(&lines::terminated(line)).ok();
            }
        }
    }
}

impl MessageHandler for Arc<Driver> {
    fn on_line(&self, line: Line) {
        self.is_relaying.store(true, Ordering::Relaxed);
        match line {
            Line::TooLong(sniffer, len) => self.run(self.relay.on_server_too_long(sniffer, len)),
            Line::Whole(line) if line.len() <= MAX_INLINE_LEN => self.run(self.relay.on_server(&line)),
            Line::Whole(line) => {
                let driver = Self::clone(self);
                self.result_workers.run(line.len(), move || driver.run(driver.relay.on_server(&line)));
            }
        }
        self.is_relaying.store(false, Ordering::Relaxed);
    }

    fn on_stderr(&self, text: &[u8]) {
        io::stderr().write_all(text).ok();
    }

    fn on_exit(&self, exit: ServerExit) {
        self.events.send(Event::ServerExited(exit)).ok();
    }
}
