//! A transparent MCP relay that caps every result.
//!
//! [`Relay`] takes messages in and gives messages out, and knows no transport. [`stdio`] drives it over
//! pipes, and a [`Channel`] is a way to a server of any kind.

mod accounts;
mod alone;
mod calls;
mod catalog;
mod channel;
mod connection;
mod image;
pub mod message;
mod pages;
mod questions;
mod read_tool;
mod relay;
mod results;
mod schema;
mod sniff;
pub mod stdio;
mod tasks;
pub mod validate;

pub use catalog::{Catalog, Filter};
pub use channel::{Channel, Inbox, Line, Opener};
pub use connection::{Connection, Silence};
pub use pages::Pages;
pub use questions::own_id;
pub use relay::{Job, Out, Relay, Sink};
pub use sniff::Sniffer;
