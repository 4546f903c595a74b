//! A transparent MCP relay that caps every result, and the means to reach an MCP server.
//!
//! - [`Relay`] takes a message and returns [`Action`]s. It does no I/O and never waits.
//! - [`Executor`] carries those out, with the engine, for any driver. [`stdio`] is the driver for pipes.
//! - A [`Transport`] carries messages to a server: a child process ([`Program`]), or any other.
//! - [`Client`] is for a caller that makes requests of its own, and waits for each answer.

mod apps;
mod catalog;
mod child;
pub mod client;
mod executor;
mod image;
mod lines;
pub mod message;
mod pagination;
pub mod protocol;
mod read_tool;
mod relay;
mod results;
mod schema;
mod sniff;
mod standalone;
mod stats;
pub mod stdio;
mod transport;

pub use catalog::{Catalog, Filter};
pub use child::Program;
pub use client::Client;
pub use executor::{Executor, Output};
pub use pagination::{Paginator, TooManyPages};
pub use relay::{Action, Delivered, Job, LocalRequests, Peer, Relay, ServerKind, ServerMessages};
pub use sniff::Sniffer;
pub use transport::{ConnectError, Connector, Line, MessageHandler, ServerExit, Transport, Upstream};
