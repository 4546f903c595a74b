//! Reads the server's streams, and resumes those that break.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::{Method, StatusCode};
use tokio::time::sleep;

use super::letter::Letter;
use super::{Session, Shared};
use crate::mcp_client::{Fault, Incoming, LAST_EVENT};

/// Before a stream is opened again, unless the server names another time.
const USUAL_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A call fails after this many tries in a row to resume its stream.
const MAX_TRIES: u32 = 3;
/// A server may have a client poll, but not for ever without a word.
const MAX_EMPTY_RESUMPTIONS: u32 = 100;

/// How far a stream has come, over all the responses that carry it.
#[derive(Default)]
pub(super) struct Position {
    last_id: Option<HeaderValue>,
    pause: Option<Duration>,
    /// Since the last event, or the last time that it was opened and ended in good order.
    failures: u32,
    /// Since the last event.
    empty_resumptions: u32,
    has_garbage: bool,
}

impl Position {
    async fn pause(&self) {
        let usual = self.pause.unwrap_or(USUAL_PAUSE).max(USUAL_PAUSE / 10);
        sleep(usual.saturating_mul(1 << self.failures.min(8)).min(LONGEST_PAUSE)).await;
    }
}

impl Shared {
    /// Reads the response to `letter` until its requests are answered.
    pub(super) async fn follow(
        &self,
        mut incoming: Incoming,
        letter: &Letter,
        session: &Arc<Session>,
    ) -> Result<(), Fault> {
        let mut position = Position::default();
        loop {
            let ending = self.read(&mut incoming, &mut position, session).await;
            if !self.awaits(&letter.ids) {
                return Ok(());
            }
            let fault = match ending {
                _ if position.has_garbage => self.garbled(),
                Err(fault) => fault,
                Ok(()) => self.remote.lost("its response ended"),
            };
            if !fault.is_lost || letter.is_stateless || position.last_id.is_none() {
                return Err(fault);
            }
            incoming = loop {
                position.empty_resumptions += 1;
                if position.failures >= MAX_TRIES || position.empty_resumptions > MAX_EMPTY_RESUMPTIONS {
                    return Err(fault);
                }
                position.pause().await;
                match self.get(session, &position).await {
                    Ok(resumed) => break resumed,
                    Err(Some(status)) if status.is_client_error() && status != StatusCode::CONFLICT => {
                        return Err(fault);
                    }
                    Err(_) => position.failures += 1,
                }
            };
        }
    }

    /// Keeps the stream of the server's own messages open, for as long as `session` lasts.
    pub(super) fn listen(self: &Arc<Self>, session: &Arc<Session>) {
        if session.endpoint.is_some() {
            return;
        }
        let (shared, session) = (Arc::clone(self), Arc::clone(session));
        self.spawn(async move {
            tokio::select! { () = shared.keep_listening(&session) => {}, () = session.lost() => {} }
        });
    }

    async fn keep_listening(&self, session: &Session) {
        let mut position = Position::default();
        loop {
            match self.get(session, &position).await {
                Ok(mut incoming) => {
                    position.failures += 1;
                    if self
                        .read(&mut incoming, &mut position, session)
                        .await
                        .is_err_and(|fault| !fault.is_lost)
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
            position.pause().await;
        }
    }

    /// The error is the status, if there was a response.
    async fn get(&self, session: &Session, position: &Position) -> Result<Incoming, Option<StatusCode>> {
        let mut headers = self.headers_in(session);
        headers.remove(hyper::header::ACCEPT);
        headers.extend(position.last_id.clone().map(|id| (LAST_EVENT, id)));
        let response = self.remote.send(Method::GET, headers, Bytes::new()).await.map_err(|_| None)?;
        let (status, incoming) = (response.status(), Incoming::of(response));
        if status.is_success() && incoming.is_stream() { Ok(incoming) } else { Err(Some(status)) }
    }

    pub(super) async fn read(
        &self,
        incoming: &mut Incoming,
        position: &mut Position,
        session: &Session,
    ) -> Result<(), Fault> {
        while let Some((event, _lease)) =
            incoming.next(&self.remote).await.inspect_err(|_| position.failures += 1)?
        {
            if let Some(id) = &event.id {
                position.last_id = HeaderValue::from_bytes(id).ok().filter(|id| !id.is_empty());
            }
            let pause = event.retry.as_deref().and_then(|millis| str::from_utf8(millis).ok()?.parse().ok());
            (position.pause, position.failures) = (pause.map(Duration::from_millis).or(position.pause), 0);
            position.empty_resumptions = 0;
            position.has_garbage = !self.deliver_event(event, session);
        }
        Ok(())
    }
}
