//! A proxy for model APIs that makes every request fit its window.
//!
//! It forwards to one upstream. A request to one of the four APIs goes through the fitter, and again if the provider
//! still refuses it. Everything else, and every response, passes as it is.

mod coding;
mod events;
mod exchange;
mod probe;
mod proxy;
mod reply;
mod route;
mod summarizer;
mod upstream;

pub use proxy::Proxy;
pub use reply::Reply;
pub use upstream::{BadUpstream, Upstream};

/// The largest request that is taken, before or after it is unpacked, unless the listener says otherwise.
pub const MAX_BODY_LEN: usize = 256 << 20;
