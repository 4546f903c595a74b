//! The body that the client gets: the provider's, frame by frame, or one of our own.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use freeboard_fit::{Api, Usage, error_body};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};

use crate::llm::events::{Reader, Start};
use crate::llm::upstream::end_to_end;

/// No more than this is held back.
const MAX_HELD_LEN: usize = 4 << 20;

type Piece = Result<Frame<Bytes>, reqwest::Error>;

/// The body of a response.
pub struct Reply {
    held: VecDeque<Piece>,
    rest: Option<reqwest::Body>,
    reader: Option<Reader>,
    on_end: Option<Box<dyn FnOnce(Start, Usage) + Send>>,
}

impl Reply {
    /// The provider's response, as the client's.
    pub(crate) fn passing(response: Response<reqwest::Body>) -> Response<Self> {
        let (parts, rest) = response.into_parts();
        let mut reply =
            Response::new(Self { held: VecDeque::new(), rest: Some(rest), reader: None, on_end: None });
        (*reply.status_mut(), *reply.headers_mut()) = (parts.status, end_to_end(&parts.headers));
        reply
    }

    /// The same, read on its way.
    pub(crate) fn reading(response: Response<reqwest::Body>) -> Response<Self> {
        let mut reply = Self::passing(response);
        reply.body_mut().reader = Some(Reader::new(reply.status().as_u16(), reply.headers()));
        reply
    }

    pub(crate) fn json(status: u16, body: String) -> Response<Self> {
        let len = body.len();
        let mut reply = Response::new(Bytes::from(body).into());
        *reply.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        reply.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (CONTENT_LENGTH, len.into()),
        ]);
        reply
    }

    /// An error of our own, in the shape of `api`'s.
    pub(crate) fn error(api: Api, status: u16, message: &str) -> Response<Self> {
        Self::json(status, error_body(api, status, message))
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| reader.is_stream)
    }

    pub(crate) fn is_within_event(&self) -> bool {
        self.reader.as_ref().is_some_and(Reader::is_within_event)
    }

    pub(crate) fn start(&self) -> Start {
        self.reader.as_ref().map_or(Start::Other, |reader| reader.start)
    }

    /// Reads ahead by one frame. Says whether it is still undecided how the response starts.
    pub(crate) async fn hold_one(&mut self) -> bool {
        let held_len: usize = self.held.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum();
        let Some(rest) = self.rest.as_mut().filter(|_| held_len <= MAX_HELD_LEN) else { return false };
        let piece = rest.frame().await;
        self.see(piece.as_ref());
        self.held.extend(piece);
        self.start() == Start::Undecided
    }

    /// `report` is called before the last of the body goes out, or when the client leaves.
    pub(crate) fn on_end(&mut self, report: impl FnOnce(Start, Usage) + Send + 'static) {
        self.on_end = Some(Box::new(report));
        if self.rest.is_none() {
            self.report();
        }
    }

    fn see(&mut self, piece: Option<&Piece>) {
        let data = piece.and_then(|piece| piece.as_ref().ok()?.data_ref());
        if let Some((reader, data)) = self.reader.as_mut().zip(data) {
            reader.read(data);
        }
        if piece.is_none_or(Result::is_err) || self.rest.as_ref().is_some_and(Body::is_end_stream) {
            self.rest = None;
        }
        // A client acts on an error at once, without waiting for the stream to end.
        if self.rest.is_none() || matches!(self.start(), Start::Refused(_)) {
            self.report();
        }
    }

    fn report(&mut self) {
        let Some(reader) = &mut self.reader else { return };
        reader.finish();
        if let Some(report) = self.on_end.take() {
            report(reader.start, reader.usage);
        }
    }
}

impl From<Bytes> for Reply {
    fn from(body: Bytes) -> Self {
        Self { held: [Ok(Frame::data(body))].into(), rest: None, reader: None, on_end: None }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Piece>> {
        if let Some(piece) = self.held.pop_front() {
            return Poll::Ready(Some(piece));
        }
        let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
        let piece = ready!(Pin::new(rest).poll_frame(context));
        self.see(piece.as_ref());
        Poll::Ready(piece)
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.report();
    }
}
