//! Runs a command and collects its output.

use std::io::{self, Read};
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use freeboard_util::MAX_MESSAGE_LEN;

/// How often an observer hears from a command that prints nothing.
const TICK: Duration = Duration::from_millis(50);
/// How long the children of a command that was told to stop may go on printing.
const STOP_DELAY: Duration = Duration::from_millis(200);

/// One stream of the command.
#[derive(Default)]
pub(crate) struct CapturedStream {
    pub(crate) kept: Vec<u8>,
    /// The bytes past the limit on a result.
    pub(crate) dropped: usize,
}

/// Standard output, and standard error.
pub(crate) type Streams = [CapturedStream; 2];

enum Event {
    Output(usize, Vec<u8>),
    Exit(io::Result<ExitStatus>),
}

/// Runs `command` to its end. `observe` sees the output so far whenever there is more, and at each tick.
pub(crate) fn capture(
    mut command: Command,
    mut observe: impl FnMut(&Streams),
) -> io::Result<(ExitStatus, Streams)> {
    let (stdout, to_stdout) = io::pipe()?;
    let (stderr, to_stderr) = io::pipe()?;
    // Where both streams would end up together, one pipe keeps their order.
    command
        .stderr(if streams_are_joined() { to_stdout.try_clone()? } else { to_stderr.try_clone()? })
        .stdout(to_stdout);
    let mut child = command.spawn()?;
    drop((command, to_stderr));
    // An agent ends a command that takes too long with a signal, and then still wants its output so far.
    let was_interrupted = crate::child::forward_signals(&child)?;

    let (sender, events) = mpsc::sync_channel(64);
    for (index, mut pipe) in [stdout, stderr].into_iter().enumerate() {
        let sender = sender.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(len @ 1..) = pipe.read(&mut buffer)
                && sender.send(Event::Output(index, buffer[..len].into())).is_ok()
            {}
        });
    }
    thread::spawn(move || sender.send(Event::Exit(child.wait())));

    let mut streams = Streams::default();
    let mut exit: Option<(ExitStatus, Instant)> = None;
    // Its children may hold the pipes open. Like a shell, wait for them, unless told to stop.
    while !exit.is_some_and(|(_, at)| was_interrupted.load(Ordering::Relaxed) && at.elapsed() > STOP_DELAY) {
        match events.recv_timeout(TICK) {
            Ok(Event::Output(index, bytes)) => streams[index].push(&bytes),
            Ok(Event::Exit(status)) => exit = Some((status?, Instant::now())),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        observe(&streams);
    }
    exit.map(|(status, _)| (status, streams)).ok_or_else(|| io::Error::other("its exit status was lost"))
}

impl CapturedStream {
    fn push(&mut self, bytes: &[u8]) {
        let room = bytes.len().min(MAX_MESSAGE_LEN - self.kept.len());
        self.kept.extend_from_slice(&bytes[..room]);
        self.dropped += bytes.len() - room;
    }
}

fn streams_are_joined() -> bool {
    #[cfg(unix)]
    {
        let identity = |found: rustix::fs::Stat| (found.st_dev, found.st_ino);
        rustix::fs::fstat(io::stdout()).map(identity) == rustix::fs::fstat(io::stderr()).map(identity)
    }
    #[cfg(not(unix))]
    io::IsTerminal::is_terminal(&io::stdout())
}
