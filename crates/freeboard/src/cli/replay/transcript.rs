//! The requests of one session, whichever agent wrote it down.
//!
//! Each request is an earlier one and some more items. So they form a tree, in which a rewind is a branch, and a
//! subagent or a compaction by the agent starts a new root.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use freeboard_fit::Api;

/// A message or other entry in the list of a request, as JSON.
pub(super) type Item = Rc<str>;

pub(crate) struct Transcript {
    /// `None` for a request that was given as it is.
    pub(super) agent: Option<&'static str>,
    pub(super) api: Api,
    /// In the order in which they were sent.
    pub(crate) requests: Vec<Request>,
    /// The numbers of the lines that were skipped.
    pub(super) damaged_lines: Vec<usize>,
    nodes: Vec<HistoryNode>,
}

pub(crate) struct Request {
    /// The latest request whose items this one starts with.
    pub(super) parent: Option<usize>,
    pub(super) added: Vec<Item>,
    pub(super) header: Rc<Header>,
    /// The provider's own count of it.
    pub(super) reported_tokens: Option<u64>,
    /// Tells it again in a transcript that starts with a copy of this one.
    pub(super) id: Option<String>,
}

/// All of a request but its items.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) model: String,
    /// Members of a JSON object, each followed by a comma.
    pub(super) members: String,
    /// Whether the tools are among them. Most agents do not write theirs down.
    pub(super) is_complete: bool,
    /// The window that the agent took the model to have.
    pub(super) window: Option<usize>,
}

/// A history, known by its last item. `None` is the empty one.
pub(super) type History = Option<usize>;

struct HistoryNode {
    before: History,
    item: Item,
    /// The latest request that ended with it.
    request: Option<usize>,
}

impl Transcript {
    pub(super) fn new(agent: Option<&'static str>, api: Api) -> Self {
        Self { agent, api, requests: Vec::new(), damaged_lines: Vec::new(), nodes: Vec::new() }
    }

    /// The history that has `item` after all of `before`.
    pub(super) fn extend(&mut self, before: History, item: &str) -> History {
        self.nodes.push(HistoryNode { before, item: item.into(), request: None });
        Some(self.nodes.len() - 1)
    }

    /// Notes that `history` was sent.
    pub(super) fn send(&mut self, history: History, header: &Rc<Header>) -> &mut Request {
        let mut added = Vec::new();
        let mut parent = None;
        let mut rest = history;
        while let Some(node) = rest.filter(|_| parent.is_none()).map(|index| &self.nodes[index]) {
            parent = node.request;
            added.extend(parent.is_none().then(|| node.item.clone()));
            rest = node.before;
        }
        added.reverse();
        let index = self.requests.len();
        if let Some(last) = history {
            self.nodes[last].request = Some(index);
        }
        self.requests.push(Request {
            parent,
            added,
            header: header.clone(),
            reported_tokens: None,
            id: None,
        });
        &mut self.requests[index]
    }

    /// Takes back the last request, which was that of `history`.
    pub(super) fn unsend(&mut self, history: History) {
        self.requests.pop();
        if let Some(last) = history {
            self.nodes[last].request = None;
        }
    }
}

impl Header {
    /// Gives `header` this `model`, and goes on sharing it if it has that already.
    pub(super) fn set_model(header: &mut Rc<Self>, model: &str) {
        if !model.is_empty() && header.model != model {
            Rc::make_mut(header).model = model.into();
        }
    }
}

/// Stands for `value` where only sameness matters.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The key under which a request of `api` has its items.
pub(super) fn list_key(api: Api) -> &'static str {
    match api {
        Api::Responses => "input",
        Api::Gemini => "contents",
        _ => "messages",
    }
}
