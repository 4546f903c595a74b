//! Reads along with a response, for its usage and for a rejection at its start. It changes nothing.

use freeboard_fit::{Api, ResponseStart, Usage};
use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;

use super::decompress::Decompressor;
use crate::http::events::Parser;

/// A longer event or body is passed unread.
const MAX_EVENT_LEN: usize = 16 << 20;

/// Splits a response into events, or gathers it whole, for its provider's module to read.
pub(crate) struct ResponseReader {
    api: Api,
    /// `None` once the body cannot be read.
    decompressor: Option<Decompressor>,
    status: u16,
    pub(crate) is_stream: bool,
    events: Parser,
    /// The body so far, if it is not a stream of events.
    body: Vec<u8>,
    is_between_events: bool,
    pub(crate) start: ResponseStart,
    pub(crate) usage: Usage,
}

impl ResponseReader {
    pub(crate) fn new(api: Api, status: u16, headers: &HeaderMap) -> Self {
        let is_stream =
            headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"));
        let decompressor = Decompressor::new(headers, MAX_EVENT_LEN);
        Self {
            api,
            start: if decompressor.is_some() { ResponseStart::Undecided } else { ResponseStart::Other },
            decompressor,
            status,
            is_stream: is_stream && status == 200,
            events: Parser::taking_errors(),
            body: Vec::new(),
            is_between_events: false,
            usage: Usage::default(),
        }
    }

    pub(crate) fn read(&mut self, chunk: &[u8]) {
        let chunk = self.decompressor.as_mut().and_then(|decompressor| decompressor.decompress(chunk).ok());
        let Some(chunk) = chunk.filter(|_| self.events.held_len() + self.body.len() <= MAX_EVENT_LEN) else {
            return self.stop_reading();
        };
        if !self.is_stream {
            return self.body.extend_from_slice(&chunk);
        }
        let mut rest = &chunk[..];
        while let Some(event) = self.events.read(&mut rest) {
            self.read_event(&event.data.unwrap_or_default());
        }
        self.is_between_events = !chunk.is_empty() && self.events.held_len() == 0;
    }

    /// Whether what has come ends within an event, of which the client could make nothing yet.
    pub(crate) fn is_within_event(&self) -> bool {
        self.is_stream && !self.is_between_events
    }

    /// Reads what is left when the body has ended.
    pub(crate) fn finish(&mut self) {
        let data = self.events.unfinished().data.unwrap_or(std::mem::take(&mut self.body));
        self.read_event(&data);
        self.settle_start();
    }

    fn read_event(&mut self, data: &[u8]) {
        self.usage.read(self.api, data);
        if self.start == ResponseStart::Undecided {
            self.start = ResponseStart::read(self.api, self.status, data);
        }
    }

    fn stop_reading(&mut self) {
        self.decompressor = None;
        self.events = Parser::default();
        self.body = Vec::new();
        self.settle_start();
    }

    /// Nothing more will be read, so no rejection can turn up.
    fn settle_start(&mut self) {
        if self.start == ResponseStart::Undecided {
            self.start = ResponseStart::Other;
        }
    }
}
