//! Drives a [`Relay`] over standard input and output, in front of a child process or a [`Channel`].
//!
//! One thread reads each side and passes a small message on by itself, so a call costs two reads and two writes.
//! Large results and reads go to workers, where they hold up nothing.

mod lines;
mod outbox;
mod pool;
mod program;
mod server;
mod shutdown;

use std::io::{self, BufReader, Read, Write};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use freeboard_util::sync::lock;

use crate::{Channel, Inbox, Line, Opener, Out, Relay};
use outbox::Outbox;
use pool::Pool;
use server::Server;

pub use program::Program;

/// A line up to this long takes about a millisecond, and is dealt with in order.
const INLINE_LEN: usize = 128 << 10;
/// How much of the server's stderr is kept for the error that its death causes.
const LOG_TAIL_LEN: usize = 2048;

/// What a relay stands in front of.
pub enum Behind {
    /// It serves the read tool alone.
    Nothing,
    /// A child process.
    Command(Command),
    /// A server that is somebody else's process.
    Remote(Box<dyn Opener>),
}

/// Relays until the client leaves or the server ends. Returns the server's status if it ended first.
///
/// Threads may still be blocked on standard input afterwards, so the process should then exit.
pub fn serve(relay: Relay, behind: Behind) -> io::Result<Option<ExitStatus>> {
    let (events, received) = mpsc::channel();
    shutdown::forward_signals(events.clone())?;
    let session = Arc::new(Session {
        relay,
        to_server: OnceLock::new(),
        results: Pool::default(),
        reads: Pool::default(),
        is_relaying: AtomicBool::new(false),
        log_tail: Mutex::default(),
        events: events.clone(),
    });
    let mut server = None;
    match behind {
        Behind::Nothing => {}
        Behind::Command(command) => {
            let (started, pipes) = Server::start(command, events)?;
            server = Some(started);
            session.to_server.set(Box::new(Outbox::new(pipes.stdin)?)).ok();
            session.spawn(Event::OutputEnded, |session| session.relay_server(pipes.stdout))?;
            session.spawn(Event::LogEnded, |session| session.copy_log(pipes.stderr))?;
        }
        Behind::Remote(remote) => {
            let channel = remote.open(Arc::new(Arc::clone(&session))).map_err(io::Error::other)?;
            session.to_server.set(channel).ok();
        }
    }
    session.spawn(Event::ClientLeft, Session::relay_client)?;
    Ok(shutdown::wait_for_the_end(&session, server, &received))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    ClientLeft,
    Signal,
    Exited(ExitStatus),
    OutputEnded,
    LogEnded,
}

struct Session {
    relay: Relay,
    to_server: OnceLock<Box<dyn Channel>>,
    results: Pool,
    reads: Pool,
    /// The thread that reads the server is busy with a line, not waiting for one.
    is_relaying: AtomicBool,
    log_tail: Mutex<Vec<u8>>,
    events: Sender<Event>,
}

impl Session {
    fn spawn(
        self: &Arc<Self>,
        at_the_end: Event,
        work: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> io::Result<()> {
        let session = Arc::clone(self);
        let run = move || {
            work(&session);
            session.events.send(at_the_end).ok();
        };
        thread::Builder::new().spawn(run).map(drop)
    }

    fn send(&self, out: Out) {
        match out {
            Out::Client(message) => {
                let mut stdout = io::stdout().lock();
                if stdout.write_all(&lines::ended(message)).and_then(|()| stdout.flush()).is_err() {
                    self.events.send(Event::ClientLeft).ok();
                }
            }
            Out::Server(message) => {
                self.to_server.get().into_iter().for_each(|channel| channel.send(message))
            }
            Out::Log(line) => drop(io::stderr().write_all(&lines::ended(line))),
        }
    }

    fn close(&self) {
        self.to_server.get().inspect(|channel| channel.close());
    }

    fn relay_client(self: &Arc<Self>) {
        let (mut stdin, sink) = (io::stdin().lock(), |out: Out| self.send(out));
        while let Some(line) = lines::read(&mut stdin, drop) {
            match line {
                Line::TooLong(sniffer, len) => self.relay.client_sent_too_much(sniffer, len, &sink),
                Line::Whole(line) => {
                    if let Some(job) = self.relay.client_sent(&line, &sink) {
                        let session = Arc::clone(self);
                        self.reads
                            .run(line.len(), move || session.relay.work(&job, &|out| session.send(out)));
                    }
                }
            }
        }
    }

    fn relay_server(self: &Arc<Self>, stdout: impl Read) {
        let mut stdout = BufReader::with_capacity(server::PIPE_LEN, stdout);
        while let Some(line) = lines::read(&mut stdout, drop) {
            self.is_relaying.store(true, Ordering::Relaxed);
            self.line(line);
            self.is_relaying.store(false, Ordering::Relaxed);
        }
    }

    fn copy_log(&self, mut stderr: impl Read) {
        let mut buffer = [0; 8192];
        while let Ok(len @ 1..) = stderr.read(&mut buffer) {
            keep_tail(&self.log_tail, &buffer[..len]);
            io::stderr().write_all(&buffer[..len]).ok();
        }
    }
}

impl Inbox for Arc<Session> {
    fn line(&self, line: Line) {
        let sink = |out: Out| self.send(out);
        match line {
            Line::TooLong(sniffer, len) => self.relay.server_sent_too_much(sniffer, len, &sink),
            Line::Whole(line) if line.len() <= INLINE_LEN => self.relay.server_sent(&line, &sink),
            Line::Whole(line) => {
                let session = Self::clone(self);
                self.results
                    .run(line.len(), move || session.relay.server_sent(&line, &|out| session.send(out)));
            }
        }
    }
}

fn keep_tail(tail: &Mutex<Vec<u8>>, more: &[u8]) {
    let mut tail = lock(tail);
    tail.extend_from_slice(more);
    let excess = tail.len().saturating_sub(LOG_TAIL_LEN);
    tail.drain(..excess);
}
