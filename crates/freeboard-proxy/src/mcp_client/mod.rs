//! An MCP server that is reached over HTTP, with its login.
//!
//! A [`Remote`] sends single requests and keeps no session. [`HttpConnector`] makes a transport of it, which speaks
//! Streamable HTTP of any revision, or the older HTTP+SSE.

mod address;
mod error;
mod event_reader;
pub mod oauth;
mod param_headers;
mod remote;
mod transport;

pub use address::{Address, AddressError};
pub use error::RemoteError;
pub(crate) use event_reader::EventReader;
pub(crate) use param_headers::ParamHeaders;
pub use remote::{InvalidHeader, Remote};
pub use transport::HttpConnector;
pub(crate) use transport::HttpTransport;
