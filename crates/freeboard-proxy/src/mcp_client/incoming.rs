//! A response's body as events, whether it is a stream of them or one message.

use std::time::Duration;

use bytes::{Buf, Bytes};
use freeboard_util::MAX_MESSAGE_LEN;
use hyper::header::CONTENT_TYPE;
use reqwest::Response;
use tokio::time::timeout;

use crate::http::events::{Event, Parser};
use crate::http::{MemoryPermit, describe};
use crate::mcp_client::{EVENT_STREAM, Fault, Remote};

/// An event's other fields come on top of its message.
const MAX_EVENT_LEN: usize = MAX_MESSAGE_LEN + 4096;

/// How long half a message may keep room that others wait for.
const PATIENCE: Duration = Duration::from_secs(60);

/// It reads no faster than it is asked to, and no more than there is room for.
pub struct Incoming {
    response: Response,
    /// `None` if the body is one message.
    events: Option<Parser>,
    unread: Bytes,
    is_over: bool,
}

impl Incoming {
    /// Of `response`, whatever its status.
    pub fn of(response: Response) -> Self {
        let kind =
            response.headers().get(CONTENT_TYPE).and_then(|kind| kind.as_bytes().get(..EVENT_STREAM.len()));
        let is_stream = kind.is_some_and(|kind| kind.eq_ignore_ascii_case(EVENT_STREAM.as_bytes()));
        Self { events: is_stream.then(Parser::default), response, unread: Bytes::new(), is_over: false }
    }

    /// Whether it is a stream of events.
    pub fn is_stream(&self) -> bool {
        self.events.is_some()
    }

    /// The next event, with the room that it takes.
    pub async fn next(&mut self, remote: &Remote) -> Result<Option<(Event, MemoryPermit)>, Fault> {
        let (mut permit, mut whole) = (remote.memory.permit(), Vec::new());
        let announced = self.response.content_length().filter(|_| !self.is_stream()).unwrap_or(0);
        let announced = usize::try_from(announced).unwrap_or(usize::MAX);
        while !self.is_over {
            let held_len = self.events.as_ref().map_or(whole.len(), Parser::held_len);
            if held_len.max(announced) > if self.is_stream() { MAX_EVENT_LEN } else { MAX_MESSAGE_LEN } {
                let limit = MAX_MESSAGE_LEN >> 20;
                return Err(Fault::new(format!(
                    "The server sent a message of over {limit} MiB, which is the limit. It was not kept. Ask for less at a time."
                )));
            }
            if self.unread.is_empty() {
                let chunk = match permit.is_empty() {
                    true => self.response.chunk().await,
                    false => timeout(PATIENCE, self.response.chunk())
                        .await
                        .map_err(|_| remote.lost("it stalled within a message"))?,
                };
                let chunk = chunk.map_err(|error| remote.lost(&describe(error)))?;
                (self.is_over, self.unread) = (chunk.is_none(), chunk.unwrap_or_default());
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
        Ok((!whole.is_empty()).then(|| (Event::of(whole), permit)))
    }
}
