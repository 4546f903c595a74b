//! An MCP server that is reached over HTTP, with its login.
//!
//! A [`Remote`] sends single requests and keeps no session. Opened as a channel, it is a client of any revision.

mod address;
mod incoming;
mod link;
mod mirrors;
pub mod oauth;
mod remote;

pub use address::Address;
use hyper::header::HeaderName;
pub use incoming::Incoming;
pub use link::{Dial, Link};
pub use mirrors::{HEADER_MISMATCH, Mirrors};
pub use remote::{Fault, Remote};

/// Names a session.
pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// Names the revision of the protocol.
pub const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// Says where a stream is to be resumed.
pub const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
/// The media type of a stream of events.
pub const EVENT_STREAM: &str = "text/event-stream";
/// The code of the error for a session that the server has forgotten, as the TypeScript SDK has it.
pub const SESSION_NOT_FOUND: i32 = -32001;
