//! What the transport has to know of a message for the server.

use std::sync::Arc;

use bytes::Bytes;
use freeboard_json::{Json, Value, compact};
use freeboard_mcp::message::{Id, Message};

use super::ClientSession;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum MessageKind {
    Initialize,
    /// The notification that ends the initialization.
    Initialized,
    ListTools,
    /// It sets something in the session, under this key.
    Set(String),
    /// It takes that back.
    Unset(String),
    /// A request that stays open for notifications.
    Listen,
    Request,
    Cancel(Id),
    Notification,
    Response,
}

#[derive(Clone, Debug)]
pub(super) struct OutboundMessage {
    pub(super) body: Bytes,
    /// The ids of its requests. Only a batch has more than one.
    pub(super) ids: Vec<Id>,
    pub(super) kind: MessageKind,
    pub(super) is_stateless: bool,
    /// The session that it helps to restore.
    pub(super) session: Option<Arc<ClientSession>>,
}

impl OutboundMessage {
    pub(super) fn of(body: Bytes) -> Self {
        let Ok(json) = Json::parse(&body) else {
            return Self {
                body,
                ids: Vec::new(),
                kind: MessageKind::Notification,
                is_stateless: false,
                session: None,
            };
        };
        let ids = Vec::from_iter(Message::all_in(json.root()).filter_map(|message| message.request_id()));
        let message = Message::of(json.root());
        let uri = || message.param("uri").map(|uri| compact(uri.raw())).unwrap_or_default();
        let kind = match message.method.and_then(Value::bytes).as_deref() {
            None if ids.is_empty() => MessageKind::Response,
            Some(b"notifications/initialized") => MessageKind::Initialized,
            _ if ids.is_empty() => {
                message.cancelled_id().map_or(MessageKind::Notification, MessageKind::Cancel)
            }
            Some(b"initialize") if message.revision().is_none() => MessageKind::Initialize,
            Some(b"tools/list") => MessageKind::ListTools,
            Some(b"logging/setLevel") => MessageKind::Set("level".into()),
            Some(b"resources/subscribe") => MessageKind::Set(uri()),
            Some(b"resources/unsubscribe") => MessageKind::Unset(uri()),
            Some(b"subscriptions/listen") => MessageKind::Listen,
            _ => MessageKind::Request,
        };
        let is_stateless = message.revision().is_some();
        Self { body, ids, kind, is_stateless, session: None }
    }

    /// Parses the body for `work`. `None` if it is not JSON.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Message) -> T) -> Option<T> {
        Json::parse(&self.body).ok().map(|json| work(&Message::of(json.root())))
    }
}
