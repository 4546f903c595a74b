//! HTTP+SSE, the transport of 2024-11-05: one stream names where messages go, and carries all the answers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;
use hyper::{HeaderMap, Method};
use reqwest::Url;
use tokio::time::timeout;

use super::letter::Letter;
use super::streams::Position;
use super::{Session, Shared};
use crate::mcp_client::{Fault, Incoming, Remote};

const TIME_TO_NAME_ENDPOINT: Duration = Duration::from_secs(10);

impl Shared {
    /// Opens a session with a server of 2024-11-05, if that is what it is.
    pub(super) async fn open_oldest_kind(self: &Arc<Self>) -> Result<Option<Arc<Session>>, Fault> {
        let Some((endpoint, mut incoming)) = self.remote.endpoint().await? else { return Ok(None) };
        let session = self.sessions.begin(Session::at(endpoint));
        let (shared, own) = (Arc::clone(self), Arc::clone(&session));
        self.spawn(async move {
            let mut position = Position::default();
            let ending = tokio::select! {
                ending = shared.read(&mut incoming, &mut position, &own) => ending,
                () = own.lost() => Ok(()),
            };
            shared.sessions.lose(&own);
            let sent = std::mem::take(&mut *lock(&own.sent));
            shared.fail(&sent, &ending.err().unwrap_or_else(|| shared.remote.lost("its stream ended")));
        });
        Ok(Some(session))
    }

    /// A server of the oldest kind answers on the session's one stream.
    pub(super) fn await_on_stream(&self, letter: &Letter, session: &Session) -> Result<(), Fault> {
        let mut sent = lock(&session.sent);
        sent.retain(|id| self.awaits(std::slice::from_ref(id)));
        sent.extend(letter.ids.iter().cloned());
        if session.is_lost() { Err(self.remote.lost("its stream ended")) } else { Ok(()) }
    }
}

impl Remote {
    /// Whether it speaks HTTP+SSE, the transport of 2024-11-05.
    pub async fn is_of_oldest_kind(&self) -> bool {
        matches!(self.endpoint().await, Ok(Some(_)))
    }

    /// Where such a server takes messages, and the stream on which it answers.
    async fn endpoint(&self) -> Result<Option<(Url, Incoming)>, Fault> {
        let first_event = async {
            let mut incoming = Incoming::of(self.send(Method::GET, HeaderMap::new(), Bytes::new()).await?);
            while incoming.is_stream()
                && let Some((event, _)) = incoming.next(self).await?
            {
                if event.data.is_some() {
                    return Ok(event
                        .data
                        .filter(|_| event.kind.as_deref() == Some(b"endpoint"))
                        .map(|data| (data, incoming)));
                }
            }
            Ok(None)
        };
        let Some((named, incoming)) =
            timeout(TIME_TO_NAME_ENDPOINT, first_event).await.unwrap_or(Ok(None))?
        else {
            return Ok(None);
        };
        let own = &self.address().0;
        match own.join(&decode_lossy(&named)) {
            Ok(endpoint) if endpoint.origin() == own.origin() => Ok(Some((endpoint, incoming))),
            _ => Err(Fault::new(format!(
                "{} wants its messages sent to another origin, where no credential may go.",
                self.address()
            ))),
        }
    }
}
