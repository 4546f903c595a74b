//! The session of the revisions that have one, and how it is restored when the server has forgotten it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use freeboard_json::{Json, Value};
use freeboard_mcp::message::{Id, Message};
use freeboard_util::sync::lock;
use hyper::header::HeaderValue;
use hyper::{HeaderMap, Method};
use reqwest::Url;
use tokio::sync::watch;
use tokio::time::timeout;

use super::letter::{Letter, Purpose};
use super::{Shared, TIME_TO_OPEN};
use crate::mcp_client::{Fault, REVISION, SESSION};

const READY: &[u8] = br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const TIME_TO_END: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Session {
    id: Option<HeaderValue>,
    revision: OnceLock<HeaderValue>,
    /// Where a server of the oldest kind takes messages.
    pub(super) endpoint: Option<Url>,
    /// The requests that such a server has taken, which fail with its stream.
    pub(super) sent: Mutex<Vec<Id>>,
    is_lost: watch::Sender<bool>,
}

impl Session {
    pub(super) fn named(id: Option<HeaderValue>) -> Self {
        Self { id, ..Self::default() }
    }

    pub(super) fn at(endpoint: Url) -> Self {
        Self { endpoint: Some(endpoint), ..Self::default() }
    }

    pub(super) fn is_named(&self) -> bool {
        self.id.is_some() || self.endpoint.is_some()
    }

    /// Takes the result of its opening.
    pub(super) fn agree(&self, result: Value) {
        let revision =
            result.get("protocolVersion").and_then(|it| HeaderValue::from_bytes(&it.bytes()?).ok());
        revision.map(|revision| self.revision.set(revision));
    }

    pub(super) fn is_lost(&self) -> bool {
        *self.is_lost.borrow()
    }

    pub(super) async fn lost(&self) {
        self.is_lost.subscribe().wait_for(|is_lost| *is_lost).await.ok();
    }
}

#[derive(Default)]
pub(super) struct Sessions {
    state: Mutex<State>,
    /// Held while a session is being restored, which all requests wait for.
    restoring: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Session>>,
    /// The client's `initialize`, and what it has set since.
    opening: Option<Bytes>,
    settings: BTreeMap<String, Bytes>,
}

impl Sessions {
    pub(super) fn remember(&self, letter: &Letter) {
        let mut state = lock(&self.state);
        // A copy, so that it holds none of the room for messages in flight.
        let body = || Bytes::copy_from_slice(&letter.body);
        match &letter.purpose {
            _ if letter.is_stateless => {}
            Purpose::Opening => (state.opening, state.settings) = (Some(body()), BTreeMap::new()),
            Purpose::Setting(key, true) => drop(state.settings.insert(key.clone(), body())),
            Purpose::Setting(key, false) => drop(state.settings.remove(key)),
            _ => {}
        }
    }

    pub(super) fn begin(&self, session: Session) -> Arc<Session> {
        let session = Arc::new(session);
        lock(&self.state).current.replace(Arc::clone(&session)).map(|old| old.is_lost.send_replace(true));
        session
    }

    pub(super) fn lose(&self, session: &Arc<Session>) {
        session.is_lost.send_replace(true);
        lock(&self.state).current.take_if(|current| Arc::ptr_eq(current, session));
    }

    fn current(&self) -> Option<Arc<Session>> {
        lock(&self.state).current.clone()
    }
}

impl Shared {
    pub(super) fn has_session(&self) -> bool {
        self.headers.contains_key(SESSION) || self.sessions.current().is_some()
    }

    pub(super) fn headers_in(&self, session: &Session) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.extend(session.id.clone().map(|id| (SESSION, id)));
        headers.extend(session.revision.get().map(|revision| (REVISION, revision.clone())));
        headers
    }

    pub(super) async fn session_for(self: &Arc<Self>, letter: &Letter) -> Result<Arc<Session>, Fault> {
        if let Some(session) = &letter.session {
            return Ok(Arc::clone(session));
        }
        if letter.is_stateless || letter.purpose == Purpose::Opening {
            return Ok(Arc::default());
        }
        if letter.ids.is_empty() {
            return Ok(self.sessions.current().unwrap_or_default());
        }
        // In a task of its own, since a cancel must not leave a session half restored.
        let shared = Arc::clone(self);
        let current = tokio::spawn(async move {
            let _restoring = shared.sessions.restoring.lock().await;
            match shared.sessions.current() {
                Some(session) => Ok(session),
                None => shared.restore().await,
            }
        });
        current.await.map_err(Fault::new)?
    }

    async fn restore(self: &Arc<Self>) -> Result<Arc<Session>, Fault> {
        let (opening, settings) = {
            let state = lock(&self.sessions.state);
            (state.opening.clone(), state.settings.clone())
        };
        let Some(opening) = opening else { return Ok(Arc::default()) };
        let steps = async {
            let response = self.ask(&opening, None).await;
            let json = Json::parse(&response).map_err(Fault::new)?;
            let refusal = Message::of(json.root())
                .error
                .map(|error| error.get("message").and_then(Value::text).unwrap_or_default());
            let session = match (refusal, self.sessions.current()) {
                (None, Some(session)) => session,
                (why, _) => {
                    let why = why.unwrap_or_default();
                    let why = why.trim_start_matches(freeboard_util::NOTICE_PREFIX);
                    return Err(Fault::new(format!(
                        "The call was not sent, since no session could be opened: {why}"
                    )));
                }
            };
            self.post(&Letter::of(READY.into()), &session).await?;
            self.listen(&session);
            for setting in settings.values() {
                self.ask(setting, Some(Arc::clone(&session))).await;
            }
            tracing::info!(
                "opened a new session with {}; what it kept for the last one is gone",
                self.remote.address()
            );
            Ok(session)
        };
        let too_slow =
            |_| Fault::new("The call was not sent, since the server did not open a session in time.");
        let restored = timeout(TIME_TO_OPEN, steps).await.map_err(too_slow).flatten();
        restored.inspect_err(|_| self.sessions.current().iter().for_each(|half| self.sessions.lose(half)))
    }

    pub(super) async fn end_session(&self) {
        if let Some(session) = self.sessions.current().filter(|session| session.id.is_some()) {
            timeout(TIME_TO_END, self.remote.send(Method::DELETE, self.headers_in(&session), Bytes::new()))
                .await
                .ok();
        }
    }
}
