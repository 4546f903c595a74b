//! A server on stdio has one output, and its client many streams. This finds the stream for each message.

use std::collections::{BTreeMap, HashMap};

use freeboard_json::Value;
use freeboard_mcp::message::{Id, Message};
use tokio::sync::mpsc::Sender;

use crate::mcp_gateway::aliases::{self, Original};
use crate::mcp_gateway::reply::Outgoing;

/// A response that is open.
pub(crate) struct Outlet {
    pub(crate) sender: Sender<Outgoing>,
    /// Of the requests that it has yet to answer. The stream of a GET has none.
    pub(crate) ids: Vec<Id>,
    pub(crate) progress_tokens: Vec<Id>,
    /// It takes messages that name no request.
    pub(crate) takes_strays: bool,
    pub(crate) original: Option<Original>,
}

/// Where a message goes.
pub(crate) struct Route {
    pub(crate) number: u64,
    pub(crate) sender: Sender<Outgoing>,
    pub(crate) original: Option<Original>,
    pub(crate) is_last: bool,
}

#[derive(Default)]
pub(crate) struct Switchboard {
    /// By their numbers, so the newest is last.
    outlets: BTreeMap<u64, Outlet>,
    by_id: HashMap<Id, u64>,
    by_token: HashMap<Id, u64>,
}

impl Switchboard {
    /// Returns false if one of its ids is in flight.
    pub(crate) fn plug(&mut self, number: u64, outlet: Outlet) -> bool {
        if outlet.ids.iter().any(|id| self.by_id.contains_key(id)) {
            return false;
        }
        self.by_id.extend(outlet.ids.iter().map(|id| (id.clone(), number)));
        self.by_token.extend(outlet.progress_tokens.iter().map(|token| (token.clone(), number)));
        self.outlets.insert(number, outlet);
        true
    }

    pub(crate) fn ids(&self) -> Vec<Id> {
        self.by_id.keys().cloned().collect()
    }

    pub(crate) fn unplug(&mut self, number: u64) -> Option<Outlet> {
        let outlet = self.outlets.remove(&number)?;
        outlet.ids.iter().for_each(|id| _ = self.by_id.remove(id));
        for token in &outlet.progress_tokens {
            if self.by_token.get(token) == Some(&number) {
                self.by_token.remove(token);
            }
        }
        Some(outlet)
    }

    /// The request `id` needs no more. Returns whether its outlet has ended with that.
    pub(crate) fn settle(&mut self, id: &Id) -> bool {
        let Some(number) = self.by_id.remove(id) else { return false };
        let is_done = self.outlets.get_mut(&number).is_some_and(|outlet| {
            outlet.ids.retain(|own| own != id);
            outlet.ids.is_empty()
        });
        is_done && self.unplug(number).is_some()
    }

    /// `None` if no stream is open for it. The requests that it answers are settled.
    pub(crate) fn route(&mut self, root: Value, is_shared: bool) -> Option<Route> {
        let answered = Vec::from_iter(Message::all_in(root).filter_map(|message| message.answered_id()));
        let message = Message::of(root);
        let number = if !answered.is_empty() {
            *answered.iter().find_map(|id| self.by_id.get(id))?
        } else if let Some(token) =
            message.param("progressToken").filter(|_| message.calls("notifications/progress"))
        {
            let own = self.by_token.get(&Id::of(token.raw())).copied();
            own.or_else(|| self.for_stray(&message).filter(|_| !is_shared))?
        } else if let Some(id) = aliases::places_of_id(&message).next().filter(|_| is_shared) {
            *self.by_id.get(&Id::of(id.raw()))?
        } else {
            self.for_stray(&message).filter(|_| !is_shared || message.calls("notifications/message"))?
        };
        let outlet = self.outlets.get(&number)?;
        let (sender, original) = (outlet.sender.clone(), outlet.original.clone());
        let ended = answered.iter().filter(|id| self.settle(id)).count();
        Some(Route { number, sender, original, is_last: ended > 0 })
    }

    /// News of the server goes on the GET stream. Its requests and its log most likely belong to the newest call.
    fn for_stray(&self, message: &Message) -> Option<u64> {
        let is_of_a_call = message.id().is_some() || message.calls("notifications/message");
        let open = || self.outlets.iter().rev().filter(|(_, outlet)| outlet.takes_strays);
        let best = open().find(|(_, outlet)| outlet.ids.is_empty() != is_of_a_call);
        best.or_else(|| open().next()).map(|(number, _)| *number)
    }
}
