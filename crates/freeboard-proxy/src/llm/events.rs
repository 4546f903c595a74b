//! Reads along with a response, for its usage and for a refusal at its start. It changes nothing.

use crate::http::events::Parser;
use freeboard_fit::{Refusal, Usage};
use freeboard_json::Json;
use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;

use crate::llm::coding::Decoder;

/// A longer event or body is passed unread.
const MAX_LEN: usize = 16 << 20;

/// The events that open a stream of the Responses API before it is known whether the prompt fits.
const OPENING: [&str; 4] = ["response.created", "response.queued", "response.in_progress", "keepalive"];

/// How far a response has shown what it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Undecided,
    Refused(Refusal),
    /// An answer, or an error that no cut can cure.
    Other,
}

pub(crate) struct Reader {
    /// `None` once the body cannot be read.
    decoder: Option<Decoder>,
    status: u16,
    pub(crate) is_stream: bool,
    events: Parser,
    /// The body so far, if it is not a stream of events.
    body: Vec<u8>,
    is_between_events: bool,
    pub(crate) start: Start,
    pub(crate) usage: Usage,
}

impl Reader {
    pub(crate) fn new(status: u16, headers: &HeaderMap) -> Self {
        let is_stream =
            headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let decoder = Decoder::new(headers, MAX_LEN);
        let start = if decoder.is_some() { Start::Undecided } else { Start::Other };
        Self {
            decoder,
            status,
            is_stream: is_stream && status == 200,
            events: Parser::taking_errors(),
            body: Vec::new(),
            is_between_events: false,
            start,
            usage: Usage::default(),
        }
    }

    pub(crate) fn read(&mut self, chunk: &[u8]) {
        let unpacked = self.decoder.as_mut().and_then(|decoder| decoder.unpack(chunk).ok());
        let Some(unpacked) = unpacked.filter(|_| self.events.held_len() + self.body.len() <= MAX_LEN) else {
            (self.decoder, self.events, self.body) = (None, Parser::default(), Vec::new());
            return self.decide(|| Start::Other);
        };
        if !self.is_stream {
            return self.body.extend_from_slice(&unpacked);
        }
        let mut rest = &unpacked[..];
        while let Some(event) = self.events.read(&mut rest) {
            self.end_event(&event.data.unwrap_or_default());
        }
        self.is_between_events = !unpacked.is_empty() && self.events.held_len() == 0;
    }

    /// Whether what has come ends within an event, of which the client could make nothing yet.
    pub(crate) fn is_within_event(&self) -> bool {
        self.is_stream && !self.is_between_events
    }

    /// The body has ended.
    pub(crate) fn finish(&mut self) {
        let data = self.events.unfinished().data.unwrap_or(std::mem::take(&mut self.body));
        self.end_event(&data);
        self.decide(|| Start::Other);
    }

    fn end_event(&mut self, data: &[u8]) {
        let status = self.status;
        if memchr::memmem::find(data, b"\"usage").is_some() {
            self.usage.read(data);
        }
        if status != 200 {
            self.decide(|| Refusal::parse(status, data).map_or(Start::Other, Start::Refused));
        } else if !data.is_empty() {
            self.decide(|| start_of(data));
        }
    }

    fn decide(&mut self, start: impl FnOnce() -> Start) {
        if self.start == Start::Undecided {
            self.start = start();
        }
    }
}

/// Only an error's own words are searched: a model may well write of context windows.
fn start_of(data: &[u8]) -> Start {
    let Ok(json) = Json::parse(data) else { return Start::Other };
    let event = json.root().items().next().unwrap_or(json.root());
    let is = |kind: &str| event.get("type").is_some_and(|own| own.is(kind));
    if OPENING.into_iter().any(is) {
        return Start::Undecided;
    }
    let error = event.get("response").unwrap_or(event).get("error").filter(|error| error.raw() != b"null");
    let error = error.or((is("error") || event.get("n_ctx").is_some()).then_some(event));
    error.and_then(|error| Refusal::parse(200, error.raw())).map_or(Start::Other, Start::Refused)
}
