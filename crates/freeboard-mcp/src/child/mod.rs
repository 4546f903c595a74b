//! A server that is a child process, and the supervisor that sees it to its end.

mod process_group;
mod stdin;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use freeboard_util::sync::{lock, wait_while};
use freeboard_util::text::decode_lossy;

use crate::{ConnectError, Connector, MessageHandler, ServerExit, Transport, lines};
use process_group::ProcessGroup;
use stdin::StdinWriter;

/// Four times the usual, so that a large result takes fewer turns between the two processes.
const PIPE_LEN: usize = 256 << 10;
/// How long a server that has closed its output has to exit.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// How long the pipes of a server that has been killed have to end. A process outside its group may hold them.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_STDERR_PIECE_LEN: usize = 8192;
/// How much of the server's stderr is kept for the error that its death causes.
const STDERR_TAIL_LEN: usize = 2048;

/// Makes a server's command, anew for each start.
pub struct Program<F = Box<dyn Fn() -> Command + Send + Sync>>(pub F);

impl Program {
    /// Runs the program of `command` with its arguments. Nothing else of `command` is used.
    pub fn like(command: &Command) -> Self {
        let program = command.get_program().to_owned();
        let arguments = Vec::from_iter(command.get_args().map(OsString::from));
        Self(Box::new(move || {
            let mut command = Command::new(&program);
            command.args(&arguments);
            command
        }))
    }
}

impl<F: Fn() -> Command + Send + Sync> Connector for Program<F> {
    fn connect(&self, handler: Arc<dyn MessageHandler>) -> Result<Box<dyn Transport>, ConnectError> {
        let options = ChildOptions {
            shutdown_timeout: EXIT_TIMEOUT,
            output_timeout: Duration::from_secs(10),
            splits_stderr_lines: true,
        };
        match ChildServer::start((self.0)(), options, handler) {
            Ok(child) => Ok(Box::new(child)),
            Err(cause) => Err(ConnectError { program: self.name(), cause }),
        }
    }

    fn name(&self) -> String {
        (self.0)().get_program().display().to_string()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ChildOptions {
    /// How long the server has to end by itself once its input is closed. Killing it takes a second more at most.
    pub(crate) shutdown_timeout: Duration,
    /// How much longer the report of its exit waits for a handler that is still busy with its output.
    pub(crate) output_timeout: Duration,
    /// Its stderr is handed over line by line, and not as it comes.
    pub(crate) splits_stderr_lines: bool,
}

/// A running server. Its handler is told of its exit exactly once, whichever side ends it.
pub(crate) struct ChildServer {
    stdin: StdinWriter,
    state: Mutex<ChildState>,
    changed: Condvar,
}

#[derive(Default)]
struct ChildState {
    is_stop_requested: bool,
    is_kill_requested: bool,
    status: Option<ExitStatus>,
    has_stdout_ended: bool,
    has_stderr_ended: bool,
    is_group_gone: bool,
    stderr_tail: Vec<u8>,
}

impl ChildServer {
    pub(crate) fn start(
        mut command: Command,
        options: ChildOptions,
        handler: Arc<dyn MessageHandler>,
    ) -> io::Result<Arc<Self>> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut process, group) = ProcessGroup::spawn(&mut command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&stdout, PIPE_LEN).ok();
        let stdin = StdinWriter::new(stdin, Arc::clone(&handler))?;
        let child = Arc::new(Self { stdin, state: Mutex::default(), changed: Condvar::new() });
        child.spawn(&handler, move |child, _| {
            let status = process.wait().ok();
            child.update(|state| state.status = status);
        })?;
        child.spawn(&handler, |child, handler| child.read_stdout(stdout, handler))?;
        child.spawn(&handler, move |child, handler| child.read_stderr(stderr, options, handler))?;
        child.spawn(&handler, move |child, handler| handler.on_exit(child.supervise(group, options)))?;
        Ok(child)
    }

    /// Closes the server's input, and has it killed if it does not end in time. Does not wait.
    pub(crate) fn request_stop(&self) {
        self.update(|state| state.is_stop_requested = true);
    }

    /// Cuts short the time that [`Self::request_stop`] gave it.
    pub(crate) fn request_kill(&self) {
        self.update(|state| state.is_kill_requested = true);
    }

    fn supervise(&self, group: ProcessGroup, options: ChildOptions) -> ServerExit {
        // A server may close its stderr and go on.
        let is_running = |state: &mut ChildState| {
            !state.is_stop_requested && state.status.is_none() && !state.has_stdout_ended
        };
        let was_requested = wait_while(&self.state, &self.changed, is_running).is_stop_requested;
        self.stdin.close();
        let timeout = if was_requested { options.shutdown_timeout } else { EXIT_TIMEOUT };
        self.wait_until(timeout, |state| state.status.is_some() || state.is_kill_requested);
        let status = lock(&self.state).status;
        group.terminate();
        drop(group);
        self.update(|state| state.is_group_gone = true);
        self.wait_until(DRAIN_TIMEOUT, |state| state.has_stdout_ended && state.has_stderr_ended);
        self.wait_until(options.output_timeout, |state| state.has_stdout_ended);
        let stderr_tail = decode_lossy(&lock(&self.state).stderr_tail).into_owned();
        ServerExit { status, was_requested, stderr_tail }
    }

    fn read_stdout(&self, stdout: ChildStdout, handler: &dyn MessageHandler) {
        let mut stdout = BufReader::with_capacity(PIPE_LEN, stdout);
        while let Some(line) = lines::read(&mut stdout, |len| handler.reserve(len)) {
            handler.on_line(line);
        }
        self.update(|state| state.has_stdout_ended = true);
    }

    fn read_stderr(&self, stderr: ChildStderr, options: ChildOptions, handler: &dyn MessageHandler) {
        let mut stderr = BufReader::with_capacity(MAX_STDERR_PIECE_LEN, stderr);
        let mut piece = Vec::new();
        while let Ok(1..) = read_piece(&mut stderr, options.splits_stderr_lines, &mut piece) {
            self.extend_stderr_tail(&piece);
            handler.on_stderr(&piece);
            piece.clear();
        }
        self.update(|state| state.has_stderr_ended = true);
    }

    fn extend_stderr_tail(&self, more: &[u8]) {
        let tail = &mut lock(&self.state).stderr_tail;
        tail.extend_from_slice(more);
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_LEN));
    }

    fn spawn(
        self: &Arc<Self>,
        handler: &Arc<dyn MessageHandler>,
        work: impl FnOnce(&Self, &dyn MessageHandler) + Send + 'static,
    ) -> io::Result<()> {
        let child = Arc::clone(self);
        let handler = Arc::clone(handler);
        let spawned = thread::Builder::new().spawn(move || work(&child, &*handler));
        if spawned.is_err() {
            self.stdin.close();
        }
        spawned.map(drop)
    }

    fn update(&self, change: impl FnOnce(&mut ChildState)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn wait_until(&self, timeout: Duration, is_done: impl Fn(&ChildState) -> bool) {
        let waited = self.changed.wait_timeout_while(lock(&self.state), timeout, |state| !is_done(state));
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
}

impl Transport for Arc<ChildServer> {
    fn send(&self, message: &[u8]) {
        self.stdin.send(message);
    }

    fn backlog(&self) -> usize {
        self.stdin.backlog()
    }

    fn close(&self) {
        self.request_stop();
        drop(wait_while(&self.state, &self.changed, |state| !state.is_group_gone));
    }
}

/// Reads a line, or else whatever has come, into the empty `piece`. Returns its length.
fn read_piece(stream: &mut impl BufRead, by_line: bool, piece: &mut Vec<u8>) -> io::Result<usize> {
    if by_line {
        return stream.take(MAX_STDERR_PIECE_LEN as u64).read_until(b'\n', piece);
    }
    piece.extend_from_slice(stream.fill_buf()?);
    stream.consume(piece.len());
    Ok(piece.len())
}
