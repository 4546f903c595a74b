//! Reads the server's streams, and resumes those that break.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::{Method, StatusCode};
use tokio::time::sleep;

use super::outbound::OutboundMessage;
use super::{ClientSession, Connection};
use crate::mcp_client::{EventReader, RemoteError};
use crate::mcp_headers::LAST_EVENT_ID;

/// Before a stream is opened again, unless the server names another time.
const DEFAULT_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A call fails after this many tries in a row to resume its stream.
const MAX_TRIES: u32 = 3;
/// A server may have a client poll, but not for ever without a word.
const MAX_EMPTY_RESUMPTIONS: u32 = 100;

/// How far a stream has come, over all the responses that carry it.
#[derive(Default)]
pub(super) struct StreamPosition {
    last_id: Option<HeaderValue>,
    backoff: Option<Duration>,
    /// Since the last event, or the last time that it was opened and ended in good order.
    failures: u32,
    /// Since the last event.
    empty_resumptions: u32,
    has_garbage: bool,
}

impl StreamPosition {
    async fn back_off(&self) {
        let base = self.backoff.unwrap_or(DEFAULT_BACKOFF).max(DEFAULT_BACKOFF / 10);
        sleep(base.saturating_mul(1 << self.failures.min(8)).min(MAX_BACKOFF)).await;
    }
}

impl Connection {
    /// Reads the response to `message` until its requests are answered.
    pub(super) async fn follow(
        &self,
        mut reader: EventReader,
        message: &OutboundMessage,
        session: &Arc<ClientSession>,
    ) -> Result<(), RemoteError> {
        let mut position = StreamPosition::default();
        loop {
            let outcome = self.read(&mut reader, &mut position, session).await;
            if !self.is_pending(&message.ids) {
                return Ok(());
            }
            let error = match outcome {
                _ if position.has_garbage => RemoteError::NotJson(self.remote.address().clone()),
                Err(error) => error,
                Ok(()) => self.remote.lost("its response ended"),
            };
            if !error.is_connection_lost() || message.is_stateless || position.last_id.is_none() {
                return Err(error);
            }
            reader = loop {
                position.empty_resumptions += 1;
                if position.failures >= MAX_TRIES || position.empty_resumptions > MAX_EMPTY_RESUMPTIONS {
                    return Err(error);
                }
                position.back_off().await;
                match self.get(session, &position).await {
                    Ok(resumed) => break resumed,
                    Err(Some(status)) if status.is_client_error() && status != StatusCode::CONFLICT => {
                        return Err(error);
                    }
                    Err(_) => position.failures += 1,
                }
            };
        }
    }

    /// Keeps the stream of the server's own messages open, for as long as `session` lasts.
    pub(super) fn listen(self: &Arc<Self>, session: &Arc<ClientSession>) {
        if session.endpoint.is_some() {
            return;
        }
        let connection = Arc::clone(self);
        let session = Arc::clone(session);
        self.spawn(async move {
            tokio::select! { () = connection.keep_listening(&session) => {}, () = session.lost() => {} }
        });
    }

    async fn keep_listening(&self, session: &ClientSession) {
        let mut position = StreamPosition::default();
        loop {
            match self.get(session, &position).await {
                Ok(mut reader) => {
                    position.failures += 1;
                    if self
                        .read(&mut reader, &mut position, session)
                        .await
                        .is_err_and(|error| !error.is_connection_lost())
                    {
                        // It would only send the same message again.
                        position.last_id = None;
                    }
                }
                // It has no such stream, or the session is gone, which the next request will find.
                Err(Some(status)) if position.last_id.is_none() && matches!(status.as_u16(), 200..=405) => {
                    return;
                }
                Err(status) => {
                    position.last_id.take_if(|_| status.is_some_and(|status| status.is_client_error()));
                    position.failures += 1;
                }
            }
            position.back_off().await;
        }
    }

    /// The error is the status, if there was a response.
    async fn get(
        &self,
        session: &ClientSession,
        position: &StreamPosition,
    ) -> Result<EventReader, Option<StatusCode>> {
        let mut headers = self.headers_in(session);
        headers.remove(hyper::header::ACCEPT);
        headers.extend(position.last_id.clone().map(|id| (LAST_EVENT_ID, id)));
        let response = self.remote.send(Method::GET, headers, Bytes::new()).await.map_err(|_| None)?;
        let status = response.status();
        let reader = EventReader::new(response);
        if status.is_success() && reader.is_stream() { Ok(reader) } else { Err(Some(status)) }
    }

    pub(super) async fn read(
        &self,
        reader: &mut EventReader,
        position: &mut StreamPosition,
        session: &ClientSession,
    ) -> Result<(), RemoteError> {
        while let Some((event, _permit)) =
            reader.next(&self.remote).await.inspect_err(|_| position.failures += 1)?
        {
            if let Some(id) = &event.id {
                position.last_id = HeaderValue::from_bytes(id).ok().filter(|id| !id.is_empty());
            }
            let backoff = event.retry.as_deref().and_then(|millis| str::from_utf8(millis).ok()?.parse().ok());
            position.backoff = backoff.map(Duration::from_millis).or(position.backoff);
            position.failures = 0;
            position.empty_resumptions = 0;
            position.has_garbage = !self.deliver_event(event, session);
        }
        Ok(())
    }
}
