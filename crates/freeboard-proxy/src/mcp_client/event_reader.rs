//! A response's body as events, whether it is a stream of them or one message.

use std::time::Duration;

use bytes::{Buf, Bytes};
use freeboard_util::MAX_MESSAGE_LEN;
use hyper::header::CONTENT_TYPE;
use reqwest::Response;
use tokio::time::timeout;

use crate::http::events::{Event, Parser};
use crate::http::{MemoryPermit, error_text};
use crate::mcp_client::{Remote, RemoteError};
use crate::mcp_headers::EVENT_STREAM;

/// An event's other fields come on top of its message.
const MAX_EVENT_LEN: usize = MAX_MESSAGE_LEN + 4096;

/// How long half a message may keep memory that others wait for.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// It reads no faster than it is asked to, and no more than the memory budget allows.
pub(crate) struct EventReader {
    response: Response,
    /// `None` if the body is one message.
    events: Option<Parser>,
    unread: Bytes,
    has_ended: bool,
}

impl EventReader {
    /// Reads the body of `response`, whatever its status.
    pub(crate) fn new(response: Response) -> Self {
        let content_type = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|content_type| content_type.as_bytes().get(..EVENT_STREAM.len()));
        let is_stream = content_type
            .is_some_and(|content_type| content_type.eq_ignore_ascii_case(EVENT_STREAM.as_bytes()));
        Self { events: is_stream.then(Parser::default), response, unread: Bytes::new(), has_ended: false }
    }

    /// Whether it is a stream of events.
    pub(crate) fn is_stream(&self) -> bool {
        self.events.is_some()
    }

    /// The next event, with the memory that it takes.
    pub(crate) async fn next(
        &mut self,
        remote: &Remote,
    ) -> Result<Option<(Event, MemoryPermit)>, RemoteError> {
        let mut permit = remote.memory.permit();
        let mut whole = Vec::new();
        let announced = self.response.content_length().filter(|_| !self.is_stream()).unwrap_or(0);
        let announced = usize::try_from(announced).unwrap_or(usize::MAX);
        let max_len = if self.is_stream() { MAX_EVENT_LEN } else { MAX_MESSAGE_LEN };
        while !self.has_ended {
            let held_len = self.events.as_ref().map_or(whole.len(), Parser::held_len);
            if held_len.max(announced) > max_len {
                return Err(RemoteError::TooLong);
            }
            if self.unread.is_empty() {
                let chunk = if permit.is_empty() {
                    self.response.chunk().await
                } else {
                    timeout(STALL_TIMEOUT, self.response.chunk())
                        .await
                        .map_err(|_| remote.lost("it stalled within a message"))?
                };
                let chunk = chunk.map_err(|error| remote.lost(&error_text(error)))?;
                self.has_ended = chunk.is_none();
                self.unread = chunk.unwrap_or_default();
            }
            permit.grow_to(held_len + self.unread.len()).await;
            let Some(events) = &mut self.events else {
                whole.reserve_exact(announced.saturating_sub(whole.len()));
                whole.extend_from_slice(&std::mem::take(&mut self.unread));
                continue;
            };
            let mut rest = &self.unread[..];
            let event = events.read(&mut rest);
            self.unread.advance(self.unread.len() - rest.len());
            if let Some(event) = event {
                return Ok(Some((event, permit)));
            }
        }
        Ok((!whole.is_empty()).then(|| (Event::from_data(whole), permit)))
    }
}
