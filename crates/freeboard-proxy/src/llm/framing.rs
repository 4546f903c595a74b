//! The ways in which a response comes apart into events.

use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;

use super::aws::EventStreamParser;
use crate::http::events::Parser;

/// How a body comes apart into events, with what is held of the next one.
pub(crate) enum Framing {
    /// The body is one event.
    Whole(Vec<u8>),
    /// Each line is one.
    Lines(Vec<u8>),
    ServerSent(Parser),
    Aws(EventStreamParser),
}

impl Framing {
    pub(crate) fn of(status: u16, headers: &HeaderMap) -> Self {
        let is = |name: &str| {
            status == 200
                && headers
                    .get(CONTENT_TYPE)
                    .is_some_and(|value| value.as_bytes().starts_with(name.as_bytes()))
        };
        if is("text/event-stream") {
            Self::ServerSent(Parser::taking_errors())
        } else if is("application/x-ndjson") {
            Self::Lines(Vec::new())
        } else if is("application/vnd.amazon.eventstream") {
            Self::Aws(EventStreamParser::default())
        } else {
            Self::Whole(Vec::new())
        }
    }

    /// The data of the events that `chunk` completes. `None` if the body is not framed as it says.
    pub(crate) fn read(&mut self, mut chunk: &[u8]) -> Option<Vec<Vec<u8>>> {
        let mut events = Vec::new();
        match self {
            Self::Whole(held) => held.extend_from_slice(chunk),
            Self::Lines(held) => {
                for part in chunk.split_inclusive(|&byte| byte == b'\n') {
                    held.extend_from_slice(part);
                    if part.ends_with(b"\n") {
                        events.push(std::mem::take(held).trim_ascii().into());
                    }
                }
            }
            Self::ServerSent(parser) => {
                while let Some(event) = parser.read(&mut chunk) {
                    events.push(event.data.unwrap_or_default());
                }
            }
            Self::Aws(parser) => events = parser.read(chunk)?,
        }
        Some(events)
    }

    pub(crate) fn held_len(&self) -> usize {
        match self {
            Self::Whole(held) | Self::Lines(held) => held.len(),
            Self::ServerSent(parser) => parser.held_len(),
            Self::Aws(parser) => parser.held_len(),
        }
    }

    /// The data of the event that the end of the body completes.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        match self {
            Self::Whole(held) | Self::Lines(held) => std::mem::take(held),
            Self::ServerSent(parser) => parser.unfinished().data.unwrap_or_default(),
            Self::Aws(_) => Vec::new(),
        }
    }
}
