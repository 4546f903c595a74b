//! How a session ends, whichever side goes first.

use std::io;
use std::process::ExitStatus;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;

use super::server::Server;
use super::{Event, Session};

/// How long a server has to end by itself after its input is closed. Stopping it takes a second more at most.
const GRACE: Duration = Duration::from_millis(2500);
/// All is over this long after the client left.
const DEADLINE: Duration = Duration::from_millis(4500);
const MOMENT: Duration = Duration::from_millis(500);

pub(super) fn forward_signals(events: Sender<Event>) -> io::Result<()> {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        std::thread::Builder::new()
            .spawn(move || signals.forever().try_for_each(|_| events.send(Event::Signal)))?;
    }
    #[cfg(not(unix))]
    drop(events);
    Ok(())
}

pub(super) fn wait_for_the_end(
    session: &Session,
    server: Option<Server>,
    events: &Receiver<Event>,
) -> Option<ExitStatus> {
    let mut seen = Seen::new(events);
    seen.wait_for_an_end();
    let (started, server_went_first) = (Instant::now(), !seen.client_is_gone());

    if let Some(server) = server {
        session.close();
        seen.wait(if server_went_first { MOMENT } else { GRACE }, |seen| {
            seen.status().is_some() || seen.has(Event::Signal)
        });
        let how = seen.how();
        server.stop();
        // What it wrote before it ended still goes out, however slowly a client that is there reads it.
        let is_drained = |seen: &Seen| seen.has(Event::OutputEnded) && seen.has(Event::LogEnded);
        seen.wait(MOMENT, is_drained);
        while (session.is_relaying.load(Ordering::Relaxed) || !session.results.finish_within(MOMENT / 10))
            && !(seen.client_is_gone() && started.elapsed() > DEADLINE)
        {
            seen.wait(MOMENT / 10, |_| false);
        }
        if !seen.client_is_gone() || started.elapsed() < DEADLINE {
            let log = decode_lossy(&lock(&session.log_tail)).into_owned();
            session.relay.server_ended(&how, &log, &|out| session.send(out));
        }
        // A server that fails at once is gone before the first request, which should still learn why.
        seen.wait(2 * MOMENT, Seen::client_is_gone);
    } else {
        session.close();
        session.results.finish_within(DEADLINE.saturating_sub(started.elapsed()));
    }
    if !seen.has(Event::Signal) {
        session.reads.finish_within(if seen.client_is_gone() {
            DEADLINE.saturating_sub(started.elapsed())
        } else {
            20 * MOMENT
        });
    }
    seen.status().filter(|_| server_went_first)
}

pub(super) struct Seen<'a> {
    events: &'a Receiver<Event>,
    so_far: Vec<Event>,
}

impl<'a> Seen<'a> {
    pub(super) fn new(events: &'a Receiver<Event>) -> Self {
        Self { events, so_far: Vec::new() }
    }

    /// A server may close its stderr and go on.
    pub(super) fn wait_for_an_end(&mut self) {
        self.wait(Duration::MAX, |seen| seen.so_far.iter().any(|event| *event != Event::LogEnded));
    }

    pub(super) fn how(&self) -> String {
        self.status().map_or("stopped".into(), |status| format!("ended ({status})"))
    }

    pub(super) fn wait(&mut self, patience: Duration, is_done: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !is_done(self)
            && let Ok(event) = self.events.recv_timeout(patience.saturating_sub(started.elapsed()))
        {
            self.so_far.push(event);
        }
    }

    pub(super) fn has(&self, event: Event) -> bool {
        self.so_far.contains(&event)
    }

    fn client_is_gone(&self) -> bool {
        self.has(Event::ClientLeft) || self.has(Event::Signal)
    }

    pub(super) fn status(&self) -> Option<ExitStatus> {
        self.so_far
            .iter()
            .find_map(|event| if let Event::Exited(status) = event { Some(*status) } else { None })
    }
}
