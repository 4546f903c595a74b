//! Reads along with a response, for its usage and for a rejection at its start. It changes nothing.

use bytes::Bytes;
use freeboard_fit::{Api, ResponseStart, Usage};
use hyper::HeaderMap;

use super::decompress::Decompressor;
use super::framing::Framing;

/// A longer event or body is passed unread.
const MAX_EVENT_LEN: usize = 16 << 20;

/// Splits a response into events, or gathers it whole, for its provider's module to read.
pub(crate) struct ResponseReader {
    api: Api,
    /// What was sent, which an error may quote. It is held only until the start is decided.
    request: Bytes,
    /// `None` once the body cannot be read.
    decompressor: Option<Decompressor>,
    status: u16,
    framing: Framing,
    is_between_events: bool,
    pub(crate) start: ResponseStart,
    pub(crate) usage: Usage,
}

impl ResponseReader {
    pub(crate) fn new(api: Api, request: Bytes, status: u16, headers: &HeaderMap) -> Self {
        let decompressor = Decompressor::new(headers, MAX_EVENT_LEN);
        Self {
            api,
            start: if decompressor.is_some() { ResponseStart::Undecided } else { ResponseStart::Other },
            decompressor,
            status,
            request,
            framing: Framing::of(status, headers),
            is_between_events: false,
            usage: Usage::default(),
        }
    }

    pub(crate) fn read(&mut self, chunk: &[u8]) {
        let chunk = self.decompressor.as_mut().and_then(|decompressor| decompressor.decompress(chunk).ok());
        let chunk = chunk.filter(|_| self.framing.held_len() <= MAX_EVENT_LEN);
        let Some((events, chunk)) = chunk.and_then(|chunk| Some((self.framing.read(&chunk)?, chunk))) else {
            return self.stop_reading();
        };
        for data in events {
            self.read_event(&data);
        }
        self.is_between_events = !chunk.is_empty() && self.framing.held_len() == 0;
    }

    pub(crate) fn is_stream(&self) -> bool {
        !matches!(self.framing, Framing::Whole(_))
    }

    /// Whether what has come ends within an event, of which the client could make nothing yet.
    pub(crate) fn is_within_event(&self) -> bool {
        self.is_stream() && !self.is_between_events
    }

    /// Reads what is left when the body has ended.
    pub(crate) fn finish(&mut self) {
        let data = self.framing.finish();
        self.read_event(&data);
        self.settle_start();
    }

    fn read_event(&mut self, data: &[u8]) {
        self.usage.read(self.api, data);
        if self.start == ResponseStart::Undecided {
            self.start = ResponseStart::read(self.api, &self.request, self.status, data);
        }
        if self.start != ResponseStart::Undecided {
            self.request = Bytes::new();
        }
    }

    fn stop_reading(&mut self) {
        self.decompressor = None;
        self.framing = Framing::Whole(Vec::new());
        self.request = Bytes::new();
        self.settle_start();
    }

    /// Nothing more will be read, so no rejection can turn up.
    fn settle_start(&mut self) {
        if self.start == ResponseStart::Undecided {
            self.start = ResponseStart::Other;
        }
    }
}
