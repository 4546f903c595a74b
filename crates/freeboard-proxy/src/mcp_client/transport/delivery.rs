//! Brings what the server sends to whoever waits for it, on whichever stream it came.

use freeboard_json::{Json, Splice, Value};
use freeboard_mcp::message::{self, Id, Message};
use freeboard_mcp::{Line, Sniffer};
use freeboard_util::format::truncate;
use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;
use tokio::sync::oneshot;
use tokio::task::block_in_place;

use super::outbound::{MessageKind, OutboundMessage};
use super::{ClientSession, Connection};
use crate::http::events::Event;
use crate::mcp_client::RemoteError;

/// A request that has no answer yet.
pub(super) struct Waiter {
    kind: MessageKind,
    pub(super) is_stateless: bool,
    /// The transport asks for itself, and the client must not see the answer.
    is_internal: bool,
    answered: oneshot::Sender<Vec<u8>>,
}

impl Waiter {
    pub(super) fn is_call(&self) -> bool {
        self.kind != MessageKind::Listen
    }
}

/// The other end of a message's waiters.
pub(super) struct Responses(Vec<oneshot::Receiver<Vec<u8>>>);

impl Responses {
    /// Waits for all. Gives the last answer, which is empty unless it is internal, or `None` after a cancel.
    pub(super) async fn all_received(self) -> Option<Vec<u8>> {
        if self.0.is_empty() {
            std::future::pending::<()>().await;
        }
        let mut last = None;
        for answer in self.0 {
            last = answer.await.ok();
        }
        last
    }
}

impl Connection {
    pub(super) fn register(&self, message: &OutboundMessage, is_internal: bool) -> Responses {
        let wait = |id: &Id| {
            let (answered, answer) = oneshot::channel();
            let waiter = Waiter {
                kind: message.kind.clone(),
                is_stateless: message.is_stateless,
                is_internal,
                answered,
            };
            lock(&self.waiters).insert(id.clone(), waiter);
            answer
        };
        Responses(message.ids.iter().map(wait).collect())
    }

    pub(super) fn is_pending(&self, ids: &[Id]) -> bool {
        let waiters = lock(&self.waiters);
        ids.iter().any(|id| waiters.contains_key(id))
    }

    /// Returns whether it was JSON, or nothing at all.
    pub(super) fn deliver_event(&self, event: Event, session: &ClientSession) -> bool {
        let is_message = event.is_message();
        let data = event.data.filter(|data| is_message && !data.trim_ascii().is_empty());
        data.is_none_or(|data| self.deliver(data, Some(session)))
    }

    pub(super) fn deliver(&self, mut data: Vec<u8>, session: Option<&ClientSession>) -> bool {
        block_in_place(|| {
            message::remove_line_breaks(&mut data);
            let Ok(json) = Json::parse(&data) else {
                let start = decode_lossy(&data[..data.len().min(800)]);
                tracing::info!("the server sent something that is not JSON: {:?}", truncate(&start, 200));
                self.fail(
                    &Sniffer::response_ids_in(&data),
                    &RemoteError::NotJson(self.remote.address().clone()),
                );
                return false;
            };
            let mut waiters = Vec::new();
            let mut splice = Splice::new(json.root());
            for answer in Message::all_in(json.root()) {
                let Some(waiter) = answer.response_id().and_then(|id| lock(&self.waiters).remove(&id)) else {
                    continue;
                };
                match (&waiter.kind, answer.result) {
                    (MessageKind::Initialize, Some(result)) => {
                        if let Some(session) = session {
                            session.set_revision(result);
                        }
                    }
                    (MessageKind::ListTools, Some(page)) if waiter.is_stateless => {
                        self.learn_param_headers(page, &mut splice)
                    }
                    _ => {}
                }
                waiters.push(waiter);
            }
            let changed = (!splice.is_empty()).then(|| splice.finish());
            let data = changed.unwrap_or(data);
            match waiters.pop_if(|waiter| waiter.is_internal) {
                Some(internal) => {
                    internal.answered.send(data).ok();
                }
                None => self.handler.on_line(Line::Whole(data)),
            }
            for waiter in waiters {
                waiter.answered.send(Vec::new()).ok();
            }
            self.waiter_removed.notify_waiters();
            true
        })
    }

    /// Answers those of `ids` that still wait.
    pub(super) fn fail(&self, ids: &[Id], error: &RemoteError) {
        // What broke one connection has most likely broken the idle ones, which may not show until they are used.
        if error.is_connection_lost() {
            self.remote.discard_idle_connections();
        }
        self.fail_with(ids, |id| id.failure(error));
    }

    pub(super) fn fail_with(&self, ids: &[Id], error: impl Fn(&Id) -> Vec<u8>) {
        for id in ids.iter().filter(|id| self.is_pending(std::slice::from_ref(id))) {
            self.deliver(error(id), None);
        }
    }

    fn learn_param_headers<'a>(&self, page: Value<'a>, splice: &mut Splice<'a>) {
        let Some(tools) = page.get("tools") else { return };
        let mut invalid = Vec::new();
        for tool in tools.items() {
            if let Err(error) = self.remote.param_headers.learn(tool) {
                let name = tool.get("name").and_then(Value::text).unwrap_or_default();
                tracing::warn!("{:?} is left out for its x-mcp-header: {error}", truncate(&name, 80));
                invalid.push(tool.span());
            }
        }
        if !invalid.is_empty() {
            splice.retain(tools, |tool| !invalid.contains(&tool.span()));
        }
    }
}
