//! The way to a server, whatever carries the messages.

use std::process::ExitStatus;
use std::sync::Arc;
use std::{fmt, io};

use crate::{Program, Sniffer};

/// The server that freeboard stands in front of.
pub enum Upstream<Remote> {
    /// There is none, and the read tool is served alone.
    None,
    /// A child process that speaks MCP on its standard input and output.
    Command(Program),
    /// A server that is reached over the network.
    Remote(Remote),
}

impl<Remote> Upstream<Remote> {
    /// Converts the remote server, if that is what this is.
    pub fn map_remote<T>(self, convert: impl FnOnce(Remote) -> T) -> Upstream<T> {
        match self {
            Self::None => Upstream::None,
            Self::Command(program) => Upstream::Command(program),
            Self::Remote(remote) => Upstream::Remote(convert(remote)),
        }
    }
}

/// One message from a peer, or what was taken for one.
#[derive(Debug)]
pub enum Line {
    /// Its bytes, with the line break if it had one.
    Whole(Vec<u8>),
    /// It is over the size limit. These are the ids that were found in it, and its length.
    TooLong(Sniffer, usize),
}

/// How a server ended. Its `Display` completes a sentence that starts with "The server".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerExit {
    /// `None` if it had to be killed.
    pub status: Option<ExitStatus>,
    /// Whether it was asked to end.
    pub was_requested: bool,
    /// The end of its stderr.
    pub stderr_tail: String,
}

impl fmt::Display for ServerExit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.status {
            Some(status) => write!(formatter, "ended ({status})"),
            None => formatter.write_str("stopped"),
        }
    }
}

/// Takes what a server sends. Nothing more is read from the server until a method returns.
pub trait MessageHandler: Send + Sync {
    /// The line that is being read has grown to `len` bytes. A handler that limits memory can wait here.
    fn reserve(&self, _len: usize) {}

    /// Takes a line of the server's output.
    fn on_line(&self, line: Line);

    /// Takes a piece of the server's stderr.
    fn on_stderr(&self, _text: &[u8]) {}

    /// [`Transport::backlog`] has become smaller.
    fn on_backlog_shrunk(&self) {}

    /// The server has ended, and nothing more will come.
    fn on_exit(&self, _exit: ServerExit) {}
}

/// An open connection to a server.
pub trait Transport: Send + Sync {
    /// Sends a message that is on one line. Waits only if very much is still unsent.
    fn send(&self, message: &[u8]);

    /// How many bytes the server has yet to take.
    fn backlog(&self) -> usize;

    /// Gives the server a moment to finish, and ends the process or the session.
    fn close(&self);
}

/// Starts a server, or a session with one.
pub trait Connector: Send + Sync {
    /// Opens a connection on which `handler` gets what the server sends.
    fn connect(&self, handler: Arc<dyn MessageHandler>) -> Result<Box<dyn Transport>, ConnectError>;

    /// What messages call the server. It holds no secret.
    fn name(&self) -> String;
}

/// A server's program could not be started.
#[derive(Debug, thiserror::Error)]
#[error("cannot start {program}: {cause}. Check that it is installed and on PATH.")]
pub struct ConnectError {
    pub(crate) program: String,
    pub(crate) cause: io::Error,
}
