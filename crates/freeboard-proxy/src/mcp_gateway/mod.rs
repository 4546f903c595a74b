//! The MCP relay, served over HTTP.
//!
//! In front of a URL, each request is passed on by itself and nothing is kept (`forward.rs`). In front of a command,
//! the gateway is the HTTP server that the command is not, and keeps the sessions (`bridge.rs`).

mod bridge;
mod client_traits;
mod forward;
mod gateway;
mod id_map;
mod id_suffix;
mod jobs;
mod local;
mod post;
mod registry;
mod reply;
mod router;
mod session;

use freeboard_util::text::decode_lossy;

pub use gateway::Gateway;
pub use registry::SessionLimits;
pub use reply::Reply;

/// The headers of W3C Trace Context, which are keys of `_meta` too.
const TRACE_CONTEXT: [&str; 3] = ["traceparent", "tracestate", "baggage"];
const MAX_LOG_LINE_LEN: usize = 8192;

fn log_line(line: &[u8]) {
    tracing::info!("{}", decode_lossy(line[..line.len().min(MAX_LOG_LINE_LEN)].trim_ascii_end()));
}
