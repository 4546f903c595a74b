//! What AWS adds to HTTP: signatures, the keys that they are made with, and its own framing of a stream.

mod event_stream;
mod keys;
mod signature;

pub(crate) use event_stream::EventStreamParser;
pub(crate) use keys::find_keys;
pub(crate) use signature::ClientSignature;
