//! What the relay tells its driver to do.

use std::borrow::Cow;

use freeboard_store::output_dirs::CallGuard;

use super::{Delivered, LocalRequests, ServerMessages};
use crate::message::Id;

/// One of the relay's two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// The agent's side.
    Client,
    /// The side of the tools.
    Server,
}

/// One step. The relay returns them in the order in which they must be taken, and none for a message to drop.
#[derive(Debug)]
pub enum Action<'a> {
    /// Send the message that came in to this peer, byte for byte.
    Forward(Peer, &'a [u8]),
    /// Send these bytes to this peer in its place.
    Replace(Peer, Vec<u8>),
    /// Send this peer an answer that the relay has made itself.
    Reply(Peer, Vec<u8>),
    /// Write a line to the log.
    Log(Cow<'a, [u8]>),
    /// Do work that needs the disk or has to wait. An [`Executor`](crate::Executor) knows how.
    Run(Job<'a>),
}

/// Work that the relay leaves to its driver.
#[derive(Debug)]
pub enum Job<'a> {
    /// Answer requests that are not for the server, such as reads. This can take many seconds.
    Answer(LocalRequests),
    /// Pass the results that may be over their budgets through the engine, and then send them all.
    Cap(ServerMessages<'a>),
    /// Protect the files in the output folders that this tool call will write.
    BeginCall(Id),
    /// These tool calls are over, and their responses are about to be sent.
    EndCalls(Vec<CallGuard>),
    /// Count what has been sent, and protect the files that it names.
    Record(Delivered<'a>),
    /// Keep the usage counters under this name, which the server has given itself.
    NameServer(String),
}
