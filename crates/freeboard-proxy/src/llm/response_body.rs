//! The body that the client gets: the provider's, frame by frame, or one of our own.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use freeboard_fit::{Api, ResponseStart, Usage, error_body};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};

use super::response_reader::ResponseReader;
use super::upstream::end_to_end;

/// No more than this is held back.
const MAX_HELD_LEN: usize = 4 << 20;

type FrameResult = Result<Frame<Bytes>, reqwest::Error>;

/// The body of a response to the client.
pub struct ResponseBody {
    /// The frames that were read ahead.
    held: VecDeque<FrameResult>,
    rest: Option<reqwest::Body>,
    reader: Option<ResponseReader>,
    on_end: Option<Box<dyn FnOnce(ResponseStart, Usage) + Send>>,
}

impl ResponseBody {
    /// The provider's response, as the client's.
    pub(crate) fn passthrough(response: Response<reqwest::Body>) -> Response<Self> {
        let (parts, rest) = response.into_parts();
        let mut response =
            Response::new(Self { held: VecDeque::new(), rest: Some(rest), reader: None, on_end: None });
        *response.status_mut() = parts.status;
        *response.headers_mut() = end_to_end(&parts.headers);
        response
    }

    /// The same, read on its way for its usage and for a rejection.
    pub(crate) fn observed(api: Api, request: Bytes, response: Response<reqwest::Body>) -> Response<Self> {
        let mut response = Self::passthrough(response);
        response.body_mut().reader =
            Some(ResponseReader::new(api, request, response.status().as_u16(), response.headers()));
        response
    }

    pub(crate) fn json(status: u16, body: String) -> Response<Self> {
        let len = body.len();
        let mut response = Response::new(Bytes::from(body).into());
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        response.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (CONTENT_LENGTH, len.into()),
        ]);
        response
    }

    /// An error of our own, in the shape of `api`'s.
    pub(crate) fn error(api: Api, status: u16, message: &str) -> Response<Self> {
        Self::json(status, error_body(api, status, message))
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.reader.as_ref().is_some_and(ResponseReader::is_stream)
    }

    pub(crate) fn is_within_event(&self) -> bool {
        self.reader.as_ref().is_some_and(ResponseReader::is_within_event)
    }

    pub(crate) fn start(&self) -> ResponseStart {
        self.reader.as_ref().map_or(ResponseStart::Other, |reader| reader.start)
    }

    /// Reads ahead by one frame. Returns whether it is still undecided how the response starts.
    pub(crate) async fn read_ahead(&mut self) -> bool {
        let held_len: usize = self.held.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum();
        let Some(rest) = self.rest.as_mut().filter(|_| held_len <= MAX_HELD_LEN) else { return false };
        let frame = rest.frame().await;
        self.observe(frame.as_ref());
        self.held.extend(frame);
        self.start() == ResponseStart::Undecided
    }

    /// `callback` is called before the last of the body goes out, or when the client leaves.
    pub(crate) fn on_end(&mut self, callback: impl FnOnce(ResponseStart, Usage) + Send + 'static) {
        self.on_end = Some(Box::new(callback));
        if self.rest.is_none() {
            self.finish();
        }
    }

    fn observe(&mut self, frame: Option<&FrameResult>) {
        let data = frame.and_then(|frame| frame.as_ref().ok()?.data_ref());
        if let Some((reader, data)) = self.reader.as_mut().zip(data) {
            reader.read(data);
        }
        if frame.is_none_or(Result::is_err) || self.rest.as_ref().is_some_and(Body::is_end_stream) {
            self.rest = None;
        }
        // A client acts on an error at once, without waiting for the stream to end.
        if self.rest.is_none() || matches!(self.start(), ResponseStart::Rejected(_)) {
            self.finish();
        }
    }

    fn finish(&mut self) {
        let Some(reader) = &mut self.reader else { return };
        reader.finish();
        if let Some(callback) = self.on_end.take() {
            callback(reader.start, reader.usage);
        }
    }
}

impl From<Bytes> for ResponseBody {
    fn from(body: Bytes) -> Self {
        Self { held: [Ok(Frame::data(body))].into(), rest: None, reader: None, on_end: None }
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<FrameResult>> {
        if let Some(frame) = self.held.pop_front() {
            return Poll::Ready(Some(frame));
        }
        let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(rest).poll_frame(context));
        self.observe(frame.as_ref());
        Poll::Ready(frame)
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        self.finish();
    }
}
