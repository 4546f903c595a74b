//! A proxy for model APIs that makes every request fit its window.
//!
//! It forwards to one upstream. A request for a model's reply goes through the fitter, and again if the provider
//! still rejects it. Everything else, and every response, passes as it is. What is particular to an API is in
//! `freeboard-fit`.

mod answers;
mod aws;
mod credentials;
mod decompress;
mod exchange;
mod framing;
mod probe;
mod proxy;
mod response_body;
mod response_reader;
mod service;
mod summarizer;
mod upstream;

pub use proxy::Proxy;
pub use response_body::ResponseBody;
pub use upstream::{BadUpstream, ModelUpstream};

/// The largest request that is taken, before or after it is decompressed, unless the listener says otherwise.
pub const MAX_BODY_LEN: usize = 256 << 20;
