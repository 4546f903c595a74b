//! The client's requests that await an answer.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use freeboard_json::Value;
use freeboard_store::Origin;
use freeboard_store::output_dirs::CallGuard;
use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;

use crate::message::{Id, Message};
use crate::results::Layout;
use crate::tasks::{TaskId, Tasks, task_in};

/// How many cancelled calls, and how many tasks, are remembered. Neither is sure to end in an answer.
const REMEMBERED: usize = 4096;

/// What the answer to a request needs.
#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// The gate.
    Result(Source),
    /// The gate, for the result that it holds once the task is complete.
    TaskState(Source),
    /// The read tool, on the first page.
    Tools {
        is_first_page: bool,
        is_stateless: bool,
    },
    /// A `tools` capability.
    Capabilities,
    Nothing,
}

/// Where a result comes from.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) layout: Layout,
    /// For the settings that go by a tool's name.
    pub(crate) tool: Option<String>,
    pub(crate) origin: Origin,
}

impl Source {
    /// For a result whose request was never seen, or is forgotten.
    pub(crate) fn unknown() -> Self {
        Self { layout: Layout::Tool, tool: None, origin: Origin::new("A tool", "") }
    }

    /// The same, with the layout that `result` shows.
    pub(crate) fn guessed(result: Option<Value>) -> Self {
        let shows = |layout: &Layout| result.is_some_and(|result| result.get(layout.key()).is_some());
        let layout = [Layout::Tool, Layout::Resource, Layout::Prompt].into_iter().find(shows);
        Self { layout: layout.unwrap_or(Layout::Tool), ..Self::unknown() }
    }
}

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) expected: Expected,
    /// The request was sent in a batch with requests that the relay answers itself.
    pub(crate) batch: Option<Arc<SplitBatch>>,
    /// It is a tool call, and output folders are watched.
    pub(crate) ticket: Option<CallGuard>,
    /// The task that it asks about.
    pub(crate) task: Option<TaskId>,
}

impl Call {
    pub(crate) fn of(
        request: &Message,
        batch: Option<Arc<SplitBatch>>,
        ticket: Option<CallGuard>,
        tasks: &Mutex<Tasks>,
    ) -> Self {
        let task = task_in(request.params);
        let text = |name| request.param(name).and_then(Value::text).unwrap_or_default();
        let arguments = || {
            let raw = request.param("arguments").map_or(&[][..], Value::raw);
            decode_lossy(&raw[..raw.len().min(256)])
        };
        let source = |layout, tool, name: &str, detail: &str| {
            Expected::Result(Source { layout, tool, origin: Origin::new(name, detail) })
        };
        let expected = match request.method.and_then(Value::bytes).as_deref().unwrap_or_default() {
            b"tools/call" => source(Layout::Tool, Some(text("name").into()), &text("name"), &arguments()),
            b"resources/read" => source(Layout::Resource, None, "resources/read", &text("uri")),
            b"prompts/get" => {
                source(Layout::Prompt, None, "prompts/get", &format!("{} {}", text("name"), arguments()))
            }
            b"tasks/result" => Expected::Result(lock(tasks).source(task.as_ref())),
            b"tasks/get" => Expected::TaskState(lock(tasks).source(task.as_ref())),
            b"tools/list" => Expected::Tools {
                is_first_page: request.param("cursor").is_none(),
                is_stateless: request.revision().is_some(),
            },
            b"initialize" | b"server/discover" => Expected::Capabilities,
            _ => Expected::Nothing,
        };
        Self { expected, batch, ticket, task }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Calls {
    pending: HashMap<Id, Call>,
    cancelled: Recent<Id, Expected>,
}

impl Calls {
    pub(crate) fn start(&mut self, id: Id, call: Call) {
        self.pending.insert(id, call);
    }

    /// The answer may come all the same, and then passes the gate as its tool's.
    pub(crate) fn cancel(&mut self, id: Id) -> Option<Arc<SplitBatch>> {
        let call = self.pending.remove(&id)?;
        self.cancelled.insert(id, call.expected);
        call.batch
    }

    pub(crate) fn finish(&mut self, id: &Id) -> Option<Call> {
        self.pending.remove(id).or_else(|| {
            Some(Call { expected: self.cancelled.entries.remove(id)?, batch: None, ticket: None, task: None })
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub(crate) fn finish_all(&mut self) -> Vec<(Id, Call)> {
        self.pending.drain().collect()
    }
}

/// A map that forgets its oldest entries.
#[derive(Debug)]
pub(crate) struct Recent<K, V> {
    pub(crate) entries: HashMap<K, V>,
    order: VecDeque<K>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), order: VecDeque::new() }
    }
}

impl<K: Clone + Eq + Hash, V> Recent<K, V> {
    pub(crate) fn insert(&mut self, key: K, value: V) {
        if self.entries.insert(key.clone(), value).is_none() {
            self.order.push_back(key);
        }
        if self.order.len() > REMEMBERED
            && let Some(oldest) = self.order.pop_front()
        {
            self.entries.remove(&oldest);
        }
    }
}

/// A batch that the relay and the server each answer a part of. The client gets one array.
#[derive(Debug, Default)]
pub(crate) struct SplitBatch(Mutex<Option<Vec<u8>>>);

impl SplitBatch {
    /// Takes one side's array of answers. Whoever comes second gets the whole.
    pub(crate) fn join(&self, answers: &[u8]) -> Option<Vec<u8>> {
        let inside = answers.get(1..answers.len().saturating_sub(1)).unwrap_or_default().trim_ascii();
        let mut waiting = lock(&self.0);
        let Some(first) = waiting.take() else {
            *waiting = Some(inside.to_vec());
            return None;
        };
        Some(freeboard_json::array([&first, inside].into_iter().filter(|half| !half.is_empty())))
    }
}
