//! The session of the revisions that have one, and how it is restored when the server has forgotten it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use freeboard_json::{Json, Value};
use freeboard_mcp::message::{Id, Message};
use freeboard_mcp::protocol::INITIALIZED;
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::sync::lock;
use hyper::header::HeaderValue;
use hyper::{HeaderMap, Method};
use reqwest::Url;
use tokio::sync::watch;
use tokio::time::timeout;

use super::outbound::{MessageKind, OutboundMessage};
use super::{Connection, INITIALIZE_TIMEOUT};
use crate::mcp_client::RemoteError;
use crate::mcp_headers::{PROTOCOL_VERSION, SESSION_ID};

const DELETE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct ClientSession {
    id: Option<HeaderValue>,
    revision: OnceLock<HeaderValue>,
    /// Where a server of HTTP+SSE takes messages.
    pub(super) endpoint: Option<Url>,
    /// The requests that such a server has taken, which fail with its stream.
    pub(super) sent: Mutex<Vec<Id>>,
    is_lost: watch::Sender<bool>,
}

impl ClientSession {
    pub(super) fn named(id: Option<HeaderValue>) -> Self {
        Self { id, ..Self::default() }
    }

    pub(super) fn at(endpoint: Url) -> Self {
        Self { endpoint: Some(endpoint), ..Self::default() }
    }

    pub(super) fn is_named(&self) -> bool {
        self.id.is_some() || self.endpoint.is_some()
    }

    /// Takes the result of `initialize`.
    pub(super) fn set_revision(&self, result: Value) {
        let revision =
            result.get("protocolVersion").and_then(|value| HeaderValue::from_bytes(&value.bytes()?).ok());
        if let Some(revision) = revision {
            self.revision.set(revision).ok();
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        *self.is_lost.borrow()
    }

    pub(super) async fn lost(&self) {
        self.is_lost.subscribe().wait_for(|is_lost| *is_lost).await.ok();
    }
}

#[derive(Default)]
pub(super) struct SessionTracker {
    state: Mutex<SessionState>,
    /// Held while a session is being restored, which all requests wait for.
    restoring: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct SessionState {
    current: Option<Arc<ClientSession>>,
    /// The client's `initialize`, and what it has set since.
    initialize: Option<Bytes>,
    settings: BTreeMap<String, Bytes>,
}

impl SessionTracker {
    pub(super) fn remember(&self, message: &OutboundMessage) {
        let mut state = lock(&self.state);
        // A copy, so that it holds none of the memory for messages in flight.
        let body = || Bytes::copy_from_slice(&message.body);
        match &message.kind {
            _ if message.is_stateless => {}
            MessageKind::Initialize => {
                state.initialize = Some(body());
                state.settings.clear();
            }
            MessageKind::Set(key) => {
                state.settings.insert(key.clone(), body());
            }
            MessageKind::Unset(key) => {
                state.settings.remove(key);
            }
            _ => {}
        }
    }

    pub(super) fn begin(&self, session: ClientSession) -> Arc<ClientSession> {
        let session = Arc::new(session);
        if let Some(old) = lock(&self.state).current.replace(Arc::clone(&session)) {
            old.is_lost.send_replace(true);
        }
        session
    }

    pub(super) fn lose(&self, session: &Arc<ClientSession>) {
        session.is_lost.send_replace(true);
        lock(&self.state).current.take_if(|current| Arc::ptr_eq(current, session));
    }

    fn current(&self) -> Option<Arc<ClientSession>> {
        lock(&self.state).current.clone()
    }
}

impl Connection {
    pub(super) fn has_session(&self) -> bool {
        self.headers.contains_key(SESSION_ID) || self.sessions.current().is_some()
    }

    pub(super) fn headers_in(&self, session: &ClientSession) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.extend(session.id.clone().map(|id| (SESSION_ID, id)));
        headers.extend(session.revision.get().map(|revision| (PROTOCOL_VERSION, revision.clone())));
        headers
    }

    pub(super) async fn session_for(
        self: &Arc<Self>,
        message: &OutboundMessage,
    ) -> Result<Arc<ClientSession>, RemoteError> {
        if let Some(session) = &message.session {
            return Ok(Arc::clone(session));
        }
        if message.is_stateless || message.kind == MessageKind::Initialize {
            return Ok(Arc::default());
        }
        if message.ids.is_empty() {
            return Ok(self.sessions.current().unwrap_or_default());
        }
        // In a task of its own, since a cancel must not leave a session half restored.
        let connection = Arc::clone(self);
        let current = tokio::spawn(async move {
            let _restoring = connection.sessions.restoring.lock().await;
            match connection.sessions.current() {
                Some(session) => Ok(session),
                None => connection.restore().await,
            }
        });
        current.await.map_err(|error| RemoteError::RestoreFailed(error.to_string()))?
    }

    async fn restore(self: &Arc<Self>) -> Result<Arc<ClientSession>, RemoteError> {
        let (initialize, settings) = {
            let state = lock(&self.sessions.state);
            (state.initialize.clone(), state.settings.clone())
        };
        let Some(initialize) = initialize else { return Ok(Arc::default()) };
        let steps = async {
            let response = self.internal_request(&initialize, None).await;
            let session = match (error_message(&response), self.sessions.current()) {
                (None, Some(session)) => session,
                (cause, _) => return Err(RemoteError::RestoreFailed(cause.unwrap_or_default())),
            };
            self.post(&OutboundMessage::of(INITIALIZED.into()), &session).await?;
            self.listen(&session);
            for setting in settings.values() {
                self.internal_request(setting, Some(Arc::clone(&session))).await;
            }
            tracing::info!(
                "opened a new session with {}; the server's state from the previous session is lost",
                self.remote.address()
            );
            Ok(session)
        };
        let restored = timeout(INITIALIZE_TIMEOUT, steps).await.unwrap_or(Err(RemoteError::RestoreTimedOut));
        if restored.is_err()
            && let Some(half_restored) = self.sessions.current()
        {
            self.sessions.lose(&half_restored);
        }
        restored
    }

    pub(super) async fn end_session(&self) {
        if let Some(session) = self.sessions.current().filter(|session| session.id.is_some()) {
            timeout(
                DELETE_TIMEOUT,
                self.remote.send(Method::DELETE, self.headers_in(&session), Bytes::new()),
            )
            .await
            .ok();
        }
    }
}

/// `None` if `response` is a success. The message may be the server's, or a notice of this transport's.
fn error_message(response: &[u8]) -> Option<String> {
    let json = match Json::parse(response) {
        Ok(json) => json,
        Err(error) => return Some(error.to_string()),
    };
    let message = Message::of(json.root()).error?.get("message").and_then(Value::text).unwrap_or_default();
    Some(message.trim_start_matches(NOTICE_PREFIX).into())
}
