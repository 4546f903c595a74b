//! Brings what the server sends to whoever waits for it, on whichever stream it came.

use std::borrow::Cow;

use freeboard_json::{Json, Splice, Value};
use freeboard_mcp::message::{self, INTERNAL_ERROR, Id, Message};
use freeboard_mcp::{Line, Sniffer};
use freeboard_util::format::truncate;
use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;
use tokio::sync::oneshot;
use tokio::task::block_in_place;

use super::letter::{Letter, Purpose};
use super::{Session, Shared};
use crate::http::events::Event;
use crate::mcp_client::Fault;

/// A request that has no answer yet.
pub(super) struct Waiter {
    purpose: Purpose,
    pub(super) is_stateless: bool,
    /// The link asks for itself, and the client must not see the answer.
    is_own: bool,
    answered: oneshot::Sender<Vec<u8>>,
}

impl Waiter {
    pub(super) fn is_call(&self) -> bool {
        self.purpose != Purpose::Listening
    }
}

/// The other end of a letter's waiters.
pub(super) struct Awaited(Vec<oneshot::Receiver<Vec<u8>>>);

impl Awaited {
    /// Waits for all. Gives the last answer, which is empty unless it is the link's own, or `None` after a cancel.
    pub(super) async fn ended(self) -> Option<Vec<u8>> {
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

impl Shared {
    pub(super) fn expect(&self, letter: &Letter, is_own: bool) -> Awaited {
        let wait = |id: &Id| {
            let (answered, answer) = oneshot::channel();
            let waiter = Waiter {
                purpose: letter.purpose.clone(),
                is_stateless: letter.is_stateless,
                is_own,
                answered,
            };
            lock(&self.waiters).insert(id.clone(), waiter);
            answer
        };
        Awaited(letter.ids.iter().map(wait).collect())
    }

    pub(super) fn awaits(&self, ids: &[Id]) -> bool {
        let waiters = lock(&self.waiters);
        ids.iter().any(|id| waiters.contains_key(id))
    }

    /// Returns whether it was JSON, or nothing at all.
    pub(super) fn deliver_event(&self, event: Event, session: &Session) -> bool {
        let is_message = event.is_message();
        let data = event.data.filter(|data| is_message && !data.trim_ascii().is_empty());
        data.is_none_or(|data| self.deliver(data, Some(session)))
    }

    pub(super) fn deliver(&self, mut data: Vec<u8>, session: Option<&Session>) -> bool {
        block_in_place(|| {
            message::unfold(&mut data);
            let Ok(json) = Json::parse(&data) else {
                let start = decode_lossy(&data[..data.len().min(800)]);
                tracing::info!("the server sent something that is not JSON: {:?}", truncate(&start, 200));
                self.fail(&Sniffer::answers_in(&data), &self.garbled());
                return false;
            };
            let (mut waiters, mut splice) = (Vec::new(), Splice::new(json.root()));
            for answer in Message::all_in(json.root()) {
                let Some(waiter) = answer.answered_id().and_then(|id| lock(&self.waiters).remove(&id)) else {
                    continue;
                };
                match (&waiter.purpose, answer.result) {
                    (Purpose::Opening, Some(result)) => session.into_iter().for_each(|it| it.agree(result)),
                    (Purpose::List, Some(page)) if waiter.is_stateless => self.learn(page, &mut splice),
                    _ => {}
                }
                waiters.push(waiter);
            }
            let changed = (!splice.is_empty()).then(|| splice.finish());
            let data = changed.unwrap_or(data);
            match waiters.pop_if(|waiter| waiter.is_own) {
                Some(own) => drop(own.answered.send(data)),
                None => self.inbox.line(Line::Whole(data)),
            }
            waiters.into_iter().for_each(|waiter| drop(waiter.answered.send(Vec::new())));
            true
        })
    }

    pub(super) fn garbled(&self) -> Fault {
        let address = self.remote.address();
        Fault::new(format!(
            "The answer of {address} is not JSON. Its start went to stderr. Check that this is the URL of an MCP server."
        ))
    }

    /// Answers those of `ids` that still wait.
    pub(super) fn fail(&self, ids: &[Id], fault: &Fault) {
        self.fail_with(ids, |id| id.error(INTERNAL_ERROR, &fault.notice));
    }

    pub(super) fn fail_with(&self, ids: &[Id], error: impl Fn(&Id) -> Vec<u8>) {
        for id in ids.iter().filter(|id| self.awaits(std::slice::from_ref(id))) {
            self.deliver(error(id), None);
        }
    }

    fn learn<'a>(&self, page: Value<'a>, splice: &mut Splice<'a>) {
        let Some(tools) = page.get("tools") else { return };
        let mut invalid = Vec::new();
        for tool in tools.items() {
            if let Err(why) = self.remote.mirrors.learn(tool) {
                let name = tool.get("name").and_then(Value::text).unwrap_or(Cow::Borrowed(""));
                tracing::warn!("{:?} is left out for its x-mcp-header: {why}", truncate(&name, 80));
                invalid.push(tool.span());
            }
        }
        if !invalid.is_empty() {
            splice.retain(tools, |tool| !invalid.contains(&tool.span()));
        }
    }
}
