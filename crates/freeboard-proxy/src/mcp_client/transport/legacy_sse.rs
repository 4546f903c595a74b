//! HTTP+SSE, the transport of 2024-11-05: one stream names where messages go, and carries all the answers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;
use hyper::{HeaderMap, Method};
use reqwest::Url;
use tokio::time::timeout;

use super::outbound::OutboundMessage;
use super::streams::StreamPosition;
use super::{ClientSession, Connection};
use crate::mcp_client::{EventReader, Remote, RemoteError};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);

impl Connection {
    /// Opens a session with a server of 2024-11-05, if that is what it is.
    pub(super) async fn open_legacy_session(
        self: &Arc<Self>,
    ) -> Result<Option<Arc<ClientSession>>, RemoteError> {
        let Some((endpoint, mut reader)) = self.remote.endpoint().await? else { return Ok(None) };
        let session = self.sessions.begin(ClientSession::at(endpoint));
        let connection = Arc::clone(self);
        let opened = Arc::clone(&session);
        self.spawn(async move {
            let mut position = StreamPosition::default();
            let outcome = tokio::select! {
                outcome = connection.read(&mut reader, &mut position, &session) => outcome,
                () = session.lost() => Ok(()),
            };
            connection.sessions.lose(&session);
            let sent = std::mem::take(&mut *lock(&session.sent));
            connection
                .fail(&sent, &outcome.err().unwrap_or_else(|| connection.remote.lost("its stream ended")));
        });
        Ok(Some(opened))
    }

    /// Such a server answers on the session's one stream.
    pub(super) fn await_on_stream(
        &self,
        message: &OutboundMessage,
        session: &ClientSession,
    ) -> Result<(), RemoteError> {
        let mut sent = lock(&session.sent);
        sent.retain(|id| self.is_pending(std::slice::from_ref(id)));
        sent.extend(message.ids.iter().cloned());
        if session.is_lost() { Err(self.remote.lost("its stream ended")) } else { Ok(()) }
    }
}

impl Remote {
    /// Whether it speaks HTTP+SSE, the transport of 2024-11-05.
    pub(crate) async fn speaks_legacy_sse(&self) -> bool {
        matches!(self.endpoint().await, Ok(Some(_)))
    }

    /// Where such a server takes messages, and the stream on which it answers.
    async fn endpoint(&self) -> Result<Option<(Url, EventReader)>, RemoteError> {
        let first_event = async {
            let mut reader = EventReader::new(self.send(Method::GET, HeaderMap::new(), Bytes::new()).await?);
            while reader.is_stream()
                && let Some((event, _)) = reader.next(self).await?
            {
                if event.data.is_some() {
                    return Ok(event
                        .data
                        .filter(|_| event.kind.as_deref() == Some(b"endpoint"))
                        .map(|data| (data, reader)));
                }
            }
            Ok(None)
        };
        let Some((named, reader)) = timeout(ENDPOINT_TIMEOUT, first_event).await.unwrap_or(Ok(None))? else {
            return Ok(None);
        };
        let base = &self.address().0;
        match base.join(&decode_lossy(&named)) {
            Ok(endpoint) if endpoint.origin() == base.origin() => Ok(Some((endpoint, reader))),
            _ => Err(RemoteError::ForeignEndpoint(self.address().clone())),
        }
    }
}
