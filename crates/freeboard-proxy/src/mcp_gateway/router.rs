//! A server on stdio has one output, and its client many streams. This finds the stream for each message.

use std::collections::{BTreeMap, HashMap};

use freeboard_json::Value;
use freeboard_mcp::message::{Id, Message};
use tokio::sync::mpsc::Sender;

use crate::mcp_gateway::id_map::{self, ClientIds};
use crate::mcp_gateway::reply::Outgoing;

/// A response that is open.
pub(crate) struct OpenStream {
    pub(crate) sender: Sender<Outgoing>,
    /// The ids of the requests that it has yet to answer. The stream of a GET has none.
    pub(crate) ids: Vec<Id>,
    pub(crate) progress_tokens: Vec<Id>,
    /// It takes messages that name no request.
    pub(crate) takes_unsolicited: bool,
    pub(crate) client_ids: Option<ClientIds>,
}

/// Where a message goes.
pub(crate) struct Destination {
    pub(crate) number: u64,
    pub(crate) sender: Sender<Outgoing>,
    pub(crate) client_ids: Option<ClientIds>,
    pub(crate) is_last: bool,
}

#[derive(Default)]
pub(crate) struct ResponseRouter {
    /// By their numbers, so the newest is last.
    streams: BTreeMap<u64, OpenStream>,
    by_id: HashMap<Id, u64>,
    by_token: HashMap<Id, u64>,
}

impl ResponseRouter {
    /// Returns false if one of its ids is in flight.
    pub(crate) fn register(&mut self, number: u64, stream: OpenStream) -> bool {
        if stream.ids.iter().any(|id| self.by_id.contains_key(id)) {
            return false;
        }
        self.by_id.extend(stream.ids.iter().map(|id| (id.clone(), number)));
        self.by_token.extend(stream.progress_tokens.iter().map(|token| (token.clone(), number)));
        self.streams.insert(number, stream);
        true
    }

    pub(crate) fn ids(&self) -> Vec<Id> {
        self.by_id.keys().cloned().collect()
    }

    pub(crate) fn unregister(&mut self, number: u64) -> Option<OpenStream> {
        let stream = self.streams.remove(&number)?;
        for id in &stream.ids {
            self.by_id.remove(id);
        }
        for token in &stream.progress_tokens {
            if self.by_token.get(token) == Some(&number) {
                self.by_token.remove(token);
            }
        }
        Some(stream)
    }

    /// The request `id` needs no more. Returns whether its stream has ended with that.
    pub(crate) fn settle(&mut self, id: &Id) -> bool {
        let Some(number) = self.by_id.remove(id) else { return false };
        let is_done = self.streams.get_mut(&number).is_some_and(|stream| {
            stream.ids.retain(|other| other != id);
            stream.ids.is_empty()
        });
        is_done && self.unregister(number).is_some()
    }

    /// `None` if no stream is open for it. The requests that it answers are settled.
    pub(crate) fn route(&mut self, root: Value, is_shared: bool) -> Option<Destination> {
        let answered = Vec::from_iter(Message::all_in(root).filter_map(|message| message.response_id()));
        let message = Message::of(root);
        let number = if !answered.is_empty() {
            *answered.iter().find_map(|id| self.by_id.get(id))?
        } else if let Some(token) =
            message.param("progressToken").filter(|_| message.has_method("notifications/progress"))
        {
            let known = self.by_token.get(&Id::of(token.raw())).copied();
            known.or_else(|| self.for_unsolicited(&message).filter(|_| !is_shared))?
        } else if let Some(id) = id_map::id_references(&message).next().filter(|_| is_shared) {
            *self.by_id.get(&Id::of(id.raw()))?
        } else {
            self.for_unsolicited(&message)
                .filter(|_| !is_shared || message.has_method("notifications/message"))?
        };
        let stream = self.streams.get(&number)?;
        let sender = stream.sender.clone();
        let client_ids = stream.client_ids.clone();
        let mut is_last = false;
        for id in &answered {
            is_last |= self.settle(id);
        }
        Some(Destination { number, sender, client_ids, is_last })
    }

    /// The server's notifications go on the GET stream. Its requests and its log most likely belong to the newest call.
    fn for_unsolicited(&self, message: &Message) -> Option<u64> {
        let is_of_a_call = message.id().is_some() || message.has_method("notifications/message");
        let open = || self.streams.iter().rev().filter(|(_, stream)| stream.takes_unsolicited);
        let best = open().find(|(_, stream)| stream.ids.is_empty() != is_of_a_call);
        best.or_else(|| open().next()).map(|(number, _)| *number)
    }
}
