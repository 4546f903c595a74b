//! A command as a [`Channel`], for a caller that may run many at once.

use std::io::{self, BufRead, BufReader, Read};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;

use super::outbox::Outbox;
use super::server::{self, Server};
use super::shutdown::Seen;
use super::{Event, keep_tail, lines};
use crate::{Channel, Inbox, Opener};

/// For the last words of a server that is ending.
const MOMENT: Duration = Duration::from_millis(500);
const MAX_LOG_LINE_LEN: u64 = 8192;

/// Makes a server's command, anew for each start.
pub struct Program<F>(pub F);

struct Process {
    to_server: Arc<Outbox>,
    events: Sender<Event>,
    /// Disconnected once the process group is gone.
    gone: Mutex<Receiver<()>>,
}

impl<F: Fn() -> Command + Send + Sync> Opener for Program<F> {
    fn open(&self, inbox: Arc<dyn Inbox>) -> Result<Box<dyn Channel>, String> {
        let process = Process::start((self.0)(), inbox).map_err(|error| {
            format!("cannot start {}: {error}. Check that it is installed and on PATH.", self.name())
        })?;
        Ok(Box::new(process))
    }

    fn name(&self) -> String {
        (self.0)().get_program().display().to_string()
    }
}

impl Process {
    fn start(command: Command, inbox: Arc<dyn Inbox>) -> io::Result<Self> {
        let ((events, received), (running, gone)) = (mpsc::channel(), mpsc::channel());
        let (server, pipes) = Server::start(command, events.clone())?;
        let (to_server, log_tail) = (Arc::new(Outbox::new(pipes.stdin)?), Arc::<Mutex<Vec<u8>>>::default());
        let process = Self { to_server: Arc::clone(&to_server), events: events.clone(), gone: gone.into() };

        let (own, ended) = (Arc::clone(&inbox), events.clone());
        thread::Builder::new().spawn(move || {
            let mut stdout = BufReader::with_capacity(server::PIPE_LEN, pipes.stdout);
            std::iter::from_fn(|| lines::read(&mut stdout, |len| own.make_room(len)))
                .for_each(|line| own.line(line));
            ended.send(Event::OutputEnded)
        })?;
        let (own, tail) = (Arc::clone(&inbox), Arc::clone(&log_tail));
        thread::Builder::new().spawn(move || {
            let (mut stderr, mut line) = (BufReader::new(pipes.stderr), Vec::new());
            while let Ok(1..) = stderr.by_ref().take(MAX_LOG_LINE_LEN).read_until(b'\n', &mut line) {
                keep_tail(&tail, &line);
                own.log(&std::mem::take(&mut line));
            }
            events.send(Event::LogEnded)
        })?;
        thread::Builder::new().spawn(move || {
            let mut seen = Seen::new(&received);
            seen.wait_for_an_end();
            to_server.close();
            seen.wait(MOMENT, |seen| seen.status().is_some());
            let how = seen.how();
            server.stop();
            drop::<Sender<()>>(running);
            // What it wrote before it ended may be a large result, which takes a while to pass on.
            seen.wait(20 * MOMENT, |seen| seen.has(Event::OutputEnded));
            seen.wait(MOMENT, |seen| seen.has(Event::LogEnded));
            let log = decode_lossy(&lock(&log_tail)).into_owned();
            inbox.ended(&how, &log);
        })?;
        Ok(process)
    }
}

impl Channel for Process {
    fn send(&self, message: &[u8]) {
        self.to_server.send(message);
    }

    fn backlog(&self) -> usize {
        self.to_server.backlog()
    }

    fn close(&self) {
        self.events.send(Event::ClientLeft).ok();
        lock(&self.gone).recv().ok();
    }
}
