//! The response that a client gets: one message, or a stream of them.

use std::convert::Infallible;
use std::fmt::Display;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use freeboard_mcp::message::{Id, notice};
use freeboard_mcp::protocol::code::INVALID_REQUEST;
use hyper::body::{Body, Frame, SizeHint};
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::http::ShutdownSignal;
use crate::mcp_headers::EVENT_STREAM;

/// Load balancers close a stream that is silent for a minute or so.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

/// One message for a client, or an event that is written already.
pub(crate) struct Outgoing {
    pub(crate) bytes: Bytes,
    pub(crate) is_event: bool,
    /// Nothing follows it in its response.
    pub(crate) is_last: bool,
    pub(crate) error_code: Option<i32>,
}

/// The body of a response.
#[derive(Default)]
pub struct Reply {
    /// Popped from the end.
    ready: Vec<Bytes>,
    stream: Option<Box<Stream>>,
}

struct Stream {
    messages: Receiver<Outgoing>,
    keep_alive: Interval,
    end: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    /// Learns that the response has ended by being dropped.
    _guard: Box<dyn Send>,
}

impl Reply {
    pub(crate) fn json(status: StatusCode, message: impl Into<Bytes>) -> Response<Self> {
        let mut response = Self::empty(status);
        *response.body_mut() = message.into().into();
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }

    pub(crate) fn empty(status: StatusCode) -> Response<Self> {
        let mut response = Response::new(Self::default());
        *response.status_mut() = status;
        response
    }

    pub(crate) fn error(
        status: StatusCode,
        id: Option<Id>,
        code: i32,
        message: impl Display,
    ) -> Response<Self> {
        Self::json(status, id.unwrap_or_else(Id::null).error(code, &notice(message)))
    }

    pub(crate) fn refusal(status: StatusCode, message: impl Display) -> Response<Self> {
        Self::error(status, None, INVALID_REQUEST, message)
    }

    pub(crate) fn not_allowed(allowed: &'static str) -> Response<Self> {
        let mut response = Self::refusal(StatusCode::METHOD_NOT_ALLOWED, format!("Use {allowed}."));
        response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
        response
    }

    /// It ends with `messages`, or else when the listener drains, if it is given `shutdown`.
    pub(crate) fn stream(
        first: Option<Outgoing>,
        messages: Receiver<Outgoing>,
        shutdown: Option<ShutdownSignal>,
        guard: impl Send + 'static,
    ) -> Response<Self> {
        let mut keep_alive = interval_at(Instant::now() + KEEP_ALIVE_INTERVAL, KEEP_ALIVE_INTERVAL);
        keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let end = shutdown.map(|shutdown| Box::pin(shutdown.wait()) as _);
        let stream = Stream { messages, keep_alive, end, _guard: Box::new(guard) };
        let mut response =
            Response::new(Self { ready: first.map(frames).unwrap_or_default(), stream: Some(stream.into()) });
        let headers = [
            (CONTENT_TYPE, EVENT_STREAM),
            (CACHE_CONTROL, "no-cache"),
            (HeaderName::from_static("x-accel-buffering"), "no"),
        ];
        response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// Last first. A message is on one line, so it needs no copy.
fn frames(message: Outgoing) -> Vec<Bytes> {
    if message.is_event {
        vec![message.bytes]
    } else {
        vec![Bytes::from_static(b"\n\n"), message.bytes, Bytes::from_static(b"event: message\ndata: ")]
    }
}

impl From<Bytes> for Reply {
    fn from(bytes: Bytes) -> Self {
        Self { ready: vec![bytes], stream: None }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Self { ready, stream } = self.get_mut();
        if let Some(open) = stream.as_mut().filter(|_| ready.is_empty()) {
            match open.messages.poll_recv(context) {
                Poll::Ready(Some(message)) => *ready = frames(message),
                Poll::Ready(None) => *stream = None,
                Poll::Pending
                    if open.end.as_mut().is_some_and(|end| end.as_mut().poll(context).is_ready()) =>
                {
                    *stream = None
                }
                Poll::Pending if open.keep_alive.poll_tick(context).is_ready() => {
                    ready.push(Bytes::from_static(b":\n\n"))
                }
                Poll::Pending => return Poll::Pending,
            }
        }
        Poll::Ready(ready.pop().map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.stream.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.stream {
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(self.ready.iter().map(|bytes| bytes.len() as u64).sum()),
        }
    }
}
