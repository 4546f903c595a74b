//! What the client sends: passed on, or left to be answered locally.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use freeboard_json::{Index, Json, Kind, array};
use freeboard_util::sync::lock;
use freeboard_view::READ_TOOL;

use super::pending::SplitBatch;
use super::{Action, Job, Peer, Relay, ServerKind};
use crate::message::{Id, Message};
use crate::protocol::code::PARSE_ERROR;

/// A request, or a batch of them, that freeboard answers itself.
#[derive(Debug)]
pub struct LocalRequests {
    bytes: Vec<u8>,
    index: Index,
    /// The server answers the rest of their batch.
    batch: Option<Arc<SplitBatch>>,
}

impl LocalRequests {
    fn new(json: Json, batch: Option<Arc<SplitBatch>>) -> Self {
        // The value keeps its offset, so that the index holds for the copy.
        let mut bytes = vec![b' '; json.root().span().start];
        bytes.extend_from_slice(json.root().raw());
        Self { bytes, index: json.into_index(), batch }
    }

    /// How many bytes it holds.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether it is one call of the read tool, in no batch.
    pub fn is_single_read(&self) -> bool {
        Message::of(self.json().root()).calls_tool(READ_TOOL)
    }

    pub(crate) fn json(&self) -> Json<'_> {
        Json::indexed(&self.bytes, &self.index)
    }

    /// The message that carries `answers` to the client. `None` if it has to wait for the server's.
    pub(crate) fn reply(&self, mut answers: impl Iterator<Item = Vec<u8>>) -> Option<Vec<u8>> {
        match (&self.batch, self.json().root().kind()) {
            (Some(batch), _) => batch.join(&array(answers)),
            (None, Kind::Array) => Some(array(answers)),
            (None, _) => answers.next(),
        }
    }
}

impl Relay {
    /// Decides what to do with a message or a batch from the client.
    #[must_use]
    pub fn on_client<'a>(&self, line: &'a [u8]) -> Vec<Action<'a>> {
        self.on_client_parsed(line, Json::parse(line).ok())
    }

    /// [`Self::on_client`] for a caller that has parsed `line`. `json` is `None` if that failed.
    #[must_use]
    pub fn on_client_parsed<'a>(&self, line: &'a [u8], json: Option<Json>) -> Vec<Action<'a>> {
        let Some(json) = json else { return self.on_client_not_json(line) };
        let Some(unwrapped) = self.catalog.unwrap_calls(json.root(), |call| self.shows_apps(call)) else {
            return self.route_requests(line, json);
        };
        let Ok(json) = Json::parse(&unwrapped) else { return self.on_client_not_json(line) };
        let mut actions = self.route_requests(line, json);
        if let Some(forward) = actions.iter_mut().find(|action| matches!(action, Action::Forward(..))) {
            *forward = Action::Replace(Peer::Server, unwrapped);
        }
        actions
    }

    fn on_client_not_json<'a>(&self, line: &'a [u8]) -> Vec<Action<'a>> {
        // A server may read what we cannot, and find a hidden tool in it.
        if self.server != ServerKind::None && !self.catalog.hides_any() {
            vec![Action::Forward(Peer::Server, line)]
        } else if line.trim_ascii().is_empty() {
            Vec::new()
        } else {
            vec![Action::Reply(Peer::Client, Id::null().error(PARSE_ERROR, "The message is not JSON"))]
        }
    }

    /// Divides the messages in `json` between the server and a local job.
    fn route_requests<'a>(&self, line: &'a [u8], json: Json) -> Vec<Action<'a>> {
        let root = json.root();
        if Message::of(root).is_from_gemini_cli() {
            self.is_gemini_cli.store(true, Ordering::Relaxed);
        }
        // A host that declares nothing is known by its loading of a page.
        let is_of_app_host = |request: Message| {
            request.revision().is_none() && (request.declares_apps() || self.catalog.is_page_read(&request))
        };
        if Message::all_in(root).any(is_of_app_host) {
            self.is_app_host.store(true, Ordering::Relaxed);
        }
        let is_batch = root.kind() == Kind::Array;
        let (local, upstream): (Vec<_>, Vec<_>) =
            Message::all_in(root).partition(|message| self.is_local(message, is_batch));
        let is_split = !local.is_empty() && upstream.iter().any(|message| message.request_id().is_some());
        let batch = is_split.then(Arc::<SplitBatch>::default);

        let mut actions = Vec::new();
        // The first request stands for the server's half of the batch.
        let mut unclaimed_batch = batch.clone();
        for message in upstream.iter().filter(|message| message.method.is_some()) {
            if let Some(id) = message.id() {
                self.track(id, message, unclaimed_batch.take(), &mut actions);
            } else if let Some(id) = message.cancelled_id()
                && let Some(cancelled) = lock(&self.pending).cancel(id)
            {
                cancelled.release(&mut actions);
            }
        }
        let as_array = |messages: &[Message]| array(messages.iter().map(|message| message.whole.raw()));
        if let Some(failure) = self.failure() {
            actions.extend(self.fail_pending(failure));
        } else if local.is_empty() {
            actions.push(Action::Forward(Peer::Server, line));
        } else if !upstream.is_empty() {
            actions.push(Action::Replace(Peer::Server, as_array(&upstream)));
        }

        if local.is_empty() {
            return actions;
        }
        let requests = if upstream.is_empty() {
            Some(LocalRequests::new(json, batch))
        } else {
            Json::parse(&as_array(&local)).ok().map(|json| LocalRequests::new(json, batch))
        };
        actions.extend(requests.map(|requests| Action::Run(Job::Answer(requests))));
        actions
    }

    fn is_local(&self, message: &Message, is_in_batch: bool) -> bool {
        let is_request = message.request_id().is_some();
        (is_request && (self.server == ServerKind::None || message.calls_tool(READ_TOOL)))
            || self.catalog.handles(message, is_in_batch, self.shows_apps(message))
    }

    /// Sends the server a request that a local job has found to be the server's after all.
    pub(crate) fn pass_on<'a>(&self, id: Id, request: &Message<'a>) -> Vec<Action<'a>> {
        let mut actions = Vec::new();
        self.track(id, request, None, &mut actions);
        match self.failure() {
            Some(failure) => actions.extend(self.fail_pending(failure)),
            None => actions.push(Action::Forward(Peer::Server, request.whole.raw())),
        }
        actions
    }
}
