//! What the transport has to know of a message for the server.

use std::sync::Arc;

use bytes::Bytes;
use freeboard_json::{Json, Value, compact};
use freeboard_mcp::message::{Id, Message};

use super::Session;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Opening,
    /// The notification that ends the opening.
    Ready,
    List,
    /// It sets something in the session, under this key, or takes that back.
    Setting(String, bool),
    /// One that stays open for news.
    Listening,
    Call,
    Cancel(Id),
    Notification,
    Answer,
}

#[derive(Clone, Debug)]
pub(super) struct Letter {
    pub(super) body: Bytes,
    /// Of its requests. Only a batch has more than one.
    pub(super) ids: Vec<Id>,
    pub(super) purpose: Purpose,
    pub(super) is_stateless: bool,
    /// The session that it helps to restore.
    pub(super) session: Option<Arc<Session>>,
}

impl Letter {
    pub(super) fn of(body: Bytes) -> Self {
        let Ok(json) = Json::parse(&body) else {
            return Self {
                body,
                ids: Vec::new(),
                purpose: Purpose::Notification,
                is_stateless: false,
                session: None,
            };
        };
        let ids = Vec::from_iter(Message::all_in(json.root()).filter_map(|message| message.request_id()));
        let message = Message::of(json.root());
        let uri = || message.param("uri").map(|uri| compact(uri.raw())).unwrap_or_default();
        let purpose = match message.method.and_then(Value::bytes).as_deref() {
            None if ids.is_empty() => Purpose::Answer,
            Some(b"notifications/initialized") => Purpose::Ready,
            _ if ids.is_empty() => message.cancelled_id().map_or(Purpose::Notification, Purpose::Cancel),
            Some(b"initialize") if message.revision().is_none() => Purpose::Opening,
            Some(b"tools/list") => Purpose::List,
            Some(b"logging/setLevel") => Purpose::Setting("level".into(), true),
            Some(b"resources/subscribe") => Purpose::Setting(uri(), true),
            Some(b"resources/unsubscribe") => Purpose::Setting(uri(), false),
            Some(b"subscriptions/listen") => Purpose::Listening,
            _ => Purpose::Call,
        };
        let is_stateless = message.revision().is_some();
        Self { body, ids, purpose, is_stateless, session: None }
    }

    /// `work` gets the message.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Message) -> T) -> Option<T> {
        Json::parse(&self.body).ok().map(|json| work(&Message::of(json.root())))
    }
}
