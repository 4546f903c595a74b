//! How a session on stdio ends, whichever side goes first.

use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::Driver;
use crate::ServerExit;
use crate::child::ChildServer;

/// All is over this long after the client left.
const SESSION_SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(4500);
/// How long to stay after the server has ended. One that fails at once is gone before the first request, which
/// should still learn why.
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);
/// How long local requests may still take after the server has ended, while the client is there.
const LOCAL_REQUESTS_TIMEOUT: Duration = Duration::from_secs(10);
/// How often to look whether the server's last output has gone out.
const FLUSH_CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub(super) enum Event {
    ClientLeft,
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has signals"))]
    Signal,
    ServerExited(ServerExit),
}

#[cfg(unix)]
pub(super) fn forward_signals(events: std::sync::mpsc::Sender<Event>) -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    std::thread::Builder::new()
        .spawn(move || signals.forever().try_for_each(|_| events.send(Event::Signal)))?;
    Ok(())
}

/// Returns the status of `child`, if it ended before the client left.
pub(super) fn wait_for_end(
    driver: &Arc<Driver>,
    child: Option<&ChildServer>,
    events: Receiver<Event>,
) -> Option<ExitStatus> {
    let mut seen = SeenEvents { events, is_client_gone: false, is_signalled: false, exit: None };
    seen.wait_until(Duration::MAX, |seen| seen.is_client_gone || seen.exit.is_some());
    let deadline = Instant::now() + SESSION_SHUTDOWN_TIMEOUT;
    let time_left = || deadline.saturating_duration_since(Instant::now());
    if let Some(child) = child {
        stop_child(driver, child, &mut seen, deadline);
    } else {
        if let Some(server) = driver.server.get() {
            server.close();
        }
        driver.result_workers.finish_within(time_left());
    }
    if !seen.is_signalled {
        let timeout = if seen.is_client_gone { time_left() } else { LOCAL_REQUESTS_TIMEOUT };
        driver.request_workers.finish_within(timeout);
    }
    seen.exit.filter(|exit| !exit.was_requested)?.status
}

fn stop_child(driver: &Arc<Driver>, child: &ChildServer, seen: &mut SeenEvents, deadline: Instant) {
    child.request_stop();
    seen.wait_until(Duration::MAX, |seen| seen.exit.is_some() || seen.is_signalled);
    child.request_kill();
    seen.wait_until(Duration::MAX, |seen| seen.exit.is_some());
    // What it wrote before it ended still goes out, however slowly a client that is there reads it.
    let is_too_late = |seen: &SeenEvents| seen.is_client_gone && Instant::now() > deadline;
    let is_flushed = || {
        !driver.is_relaying.load(Ordering::Relaxed)
            && driver.result_workers.finish_within(FLUSH_CHECK_INTERVAL)
    };
    while !is_flushed() && !is_too_late(seen) {
        seen.wait_until(FLUSH_CHECK_INTERVAL, |_| false);
    }
    if let Some(exit) = &seen.exit
        && !is_too_late(seen)
    {
        driver.run(driver.relay.on_server_exit(exit, &exit.stderr_tail));
    }
    seen.wait_until(LINGER_TIMEOUT, |seen| seen.is_client_gone);
}

struct SeenEvents {
    events: Receiver<Event>,
    /// It has left, or this process has been told to end.
    is_client_gone: bool,
    is_signalled: bool,
    exit: Option<ServerExit>,
}

impl SeenEvents {
    fn wait_until(&mut self, timeout: Duration, is_done: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !is_done(self)
            && let Ok(event) = self.events.recv_timeout(timeout.saturating_sub(started.elapsed()))
        {
            match event {
                Event::ClientLeft => self.is_client_gone = true,
                Event::Signal => {
                    self.is_client_gone = true;
                    self.is_signalled = true;
                }
                Event::ServerExited(exit) => self.exit = Some(exit),
            }
        }
    }
}
