//! The requests that have gone to the server and await a response: the client's, and freeboard's own.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use freeboard_json::{Value, array};
use freeboard_store::output_dirs::CallGuard;
use freeboard_util::sync::lock;

use super::sources::source_of_prompt;
use super::tasks::{TaskId, task_id_in};
use super::{Action, Job, Peer, Relay};
use crate::message::{Id, Message};
use crate::results::Source;

/// How many cancelled requests, and how many tasks, are remembered. Neither is sure to end in a response.
const MAX_REMEMBERED: usize = 4096;

/// What the response to a request will hold.
#[derive(Clone, Debug)]
pub(super) enum Expected {
    /// A result, which may need capping.
    Result(Source),
    /// The state of a task, which holds its result once it is complete.
    TaskState(Source),
    /// A page of tools. The first gains the read tool.
    Tools { is_first_page: bool, is_stateless: bool, shows_apps: bool },
    /// The server's capabilities, which must include `tools`.
    Capabilities,
    /// The answer to a request of freeboard's own, for the job that waits on this channel.
    Internal(Sender<Vec<u8>>),
    /// Nothing that freeboard changes.
    Other,
}

#[derive(Debug)]
pub(super) struct PendingRequest {
    pub(super) expected: Expected,
    /// It came in a batch with requests that freeboard answers itself.
    pub(super) batch: Option<Arc<SplitBatch>>,
    /// It is a tool call, and output folders are watched.
    pub(super) guard: Option<CallGuard>,
    /// The task that it asks about.
    pub(super) task: Option<TaskId>,
}

impl PendingRequest {
    pub(super) fn new(expected: Expected) -> Self {
        Self { expected, batch: None, guard: None, task: None }
    }

    pub(super) fn of(request: &Message, relay: &Relay) -> Self {
        let task = task_id_in(request.params);
        let tasks = &relay.tasks;
        let expected = match request.method.and_then(Value::bytes).as_deref().unwrap_or_default() {
            b"tools/call" => Expected::Result(relay.source_of_call(request)),
            b"resources/read" => Expected::Result(relay.source_of_read(request)),
            b"prompts/get" => Expected::Result(source_of_prompt(request)),
            b"tasks/result" => Expected::Result(lock(tasks).source(task.as_ref())),
            b"tasks/get" => Expected::TaskState(lock(tasks).source(task.as_ref())),
            b"tools/list" => Expected::Tools {
                is_first_page: request.param("cursor").is_none(),
                is_stateless: request.revision().is_some(),
                shows_apps: relay.shows_apps(request),
            },
            b"initialize" | b"server/discover" => Expected::Capabilities,
            _ => Expected::Other,
        };
        Self { task, ..Self::new(expected) }
    }

    /// Adds the steps that free what it holds, now that the server's response is no longer awaited.
    pub(super) fn release(self, actions: &mut Vec<Action>) {
        if let Some(guard) = self.guard {
            actions.push(Action::Run(Job::EndCalls(vec![guard])));
        }
        actions.extend(self.batch.and_then(|batch| batch.release()));
    }
}

#[derive(Debug, Default)]
pub(super) struct PendingRequests {
    in_flight: HashMap<Id, PendingRequest>,
    cancelled: BoundedMap<Id, Expected>,
}

impl PendingRequests {
    pub(super) fn insert(&mut self, id: Id, request: PendingRequest) {
        self.in_flight.insert(id, request);
    }

    pub(super) fn get_mut(&mut self, id: &Id) -> Option<&mut PendingRequest> {
        self.in_flight.get_mut(id)
    }

    /// The response may come all the same, and is then still capped by its tool's policy.
    pub(super) fn cancel(&mut self, id: Id) -> Option<PendingRequest> {
        let request = self.in_flight.remove(&id)?;
        self.cancelled.insert(id, request.expected.clone());
        Some(request)
    }

    pub(super) fn remove(&mut self, id: &Id) -> Option<PendingRequest> {
        self.in_flight.remove(id).or_else(|| self.cancelled.entries.remove(id).map(PendingRequest::new))
    }

    pub(super) fn remove_all(&mut self) -> Vec<(Id, PendingRequest)> {
        self.in_flight.drain().collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }
}

/// A map that forgets its oldest entries.
#[derive(Debug)]
pub(super) struct BoundedMap<K, V> {
    pub(super) entries: HashMap<K, V>,
    order: VecDeque<K>,
}

impl<K, V> Default for BoundedMap<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), order: VecDeque::new() }
    }
}

impl<K: Clone + Eq + Hash, V> BoundedMap<K, V> {
    /// Returns the value that gave way to this one, if any did.
    pub(super) fn insert(&mut self, key: K, value: V) -> Option<V> {
        if let Some(replaced) = self.entries.insert(key.clone(), value) {
            return Some(replaced);
        }
        self.order.push_back(key);
        if self.order.len() <= MAX_REMEMBERED {
            return None;
        }
        self.entries.remove(&self.order.pop_front()?)
    }
}

/// A batch that freeboard and the server each answer a part of. The client gets one array.
#[derive(Debug, Default)]
pub(super) struct SplitBatch {
    first_half: Mutex<Option<Vec<u8>>>,
}

impl SplitBatch {
    /// Takes one side's array of answers. Whoever comes second gets the whole.
    pub(super) fn join(&self, answers: &[u8]) -> Option<Vec<u8>> {
        let items = answers.get(1..answers.len().saturating_sub(1)).unwrap_or_default().trim_ascii();
        let mut first_half = lock(&self.first_half);
        let Some(first) = first_half.take() else {
            *first_half = Some(items.to_vec());
            return None;
        };
        Some(array([&first, items].into_iter().filter(|half| !half.is_empty())))
    }

    /// Lets the local answers go without the server's, which will not come as an array.
    pub(super) fn release<'a>(&self) -> Option<Action<'a>> {
        self.join(b"[]").map(|answers| Action::Reply(Peer::Client, answers))
    }
}
