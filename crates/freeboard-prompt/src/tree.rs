//! The prompt once it is sized: every node in one vector.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt::Write;
use std::ops::{Index, IndexMut};

use freeboard_tokens::Counter;

use crate::breaks::is_space;
use crate::node::Callback;
use crate::window::Overhead;
use crate::{Part, Reason, RenderError, Role, ToolCall};

pub(crate) type EntryId = usize;
pub(crate) const ROOT: EntryId = 0;
/// What no priority stands for: JavaScript's largest safe integer.
pub(crate) const MAX_PRIORITY: f64 = 9_007_199_254_740_991.0;

pub(crate) struct Tree<'a> {
    pub(crate) entries: Vec<Entry<'a>>,
    pub(crate) counter: &'a dyn Counter,
    pub(crate) overhead: Overhead,
}

/// One node of the sized tree.
pub(crate) struct Entry<'a> {
    pub(crate) kind: EntryKind<'a>,
    pub(crate) parent: Option<EntryId>,
    pub(crate) children: Vec<EntryId>,
    /// The message that it is, or is in.
    pub(crate) message: Option<EntryId>,
    pub(crate) step: PathStep,
    pub(crate) label: Option<String>,
    pub(crate) priority: f64,
    pub(crate) passes_priority: bool,
    pub(crate) link: Option<String>,
    pub(crate) state: State,
    /// Nothing in it may be pruned.
    pub(crate) is_pinned: bool,
    /// It must not vanish, because it is pinned or something in it is.
    pub(crate) must_stay: bool,
    /// How many of its children are neither blank nor dropped.
    pub(crate) content_children: usize,
    /// Whether it is one of those to its parent.
    pub(crate) counts_as_content: bool,
    tokens: OnceCell<usize>,
}

pub(crate) enum EntryKind<'a> {
    /// `kept` is its length once shortened.
    Text {
        whole: Cow<'a, str>,
        kept: usize,
        line_break: LineBreak,
    },
    Attachment(Part, usize),
    Call(ToolCall),
    Breakpoint,
    Reserve {
        tokens: usize,
        has_priority: bool,
    },
    Message {
        role: Role,
        call_id: Option<String>,
        speaker: Option<String>,
    },
    Group,
    Chunk,
    /// `current` is the index of the child that is shown.
    First {
        current: usize,
    },
    Limit(usize),
    Expandable(ExpandableState<'a>),
}

/// What it takes to make an expandable again.
pub(crate) struct ExpandableState<'a> {
    pub(crate) make: Callback<'a, String>,
    /// What its first text was charged, or the one that it made for a limit within its message.
    pub(crate) charged: f64,
    pub(crate) has_grown: bool,
    /// Its place in the order of sizing.
    pub(crate) turn: usize,
}

/// Whether text starts a new line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineBreak {
    Never,
    Always,
    UnlessAfterBareText,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// In an alternative whose turn has not come.
    Waiting,
    Shown,
    Dropped(Reason),
}

/// How the caller would reach an entry from its parent.
#[derive(Clone, Copy)]
pub(crate) enum PathStep {
    Child(usize),
    Otherwise,
    /// The caller did not write it: it is a part of its parent.
    Within,
}

impl<'a> Tree<'a> {
    pub(crate) fn new(counter: &'a dyn Counter, overhead: Overhead) -> Self {
        let mut tree = Self { entries: Vec::new(), counter, overhead };
        tree.add(None, PathStep::Within);
        tree
    }

    /// A group with no priority, as the last child of `parent`.
    pub(crate) fn add(&mut self, parent: Option<EntryId>, step: PathStep) -> EntryId {
        let id = self.entries.len();
        let message = parent.and_then(|parent| {
            self[parent].children.push(id);
            self[parent].message
        });
        self.entries.push(Entry {
            kind: EntryKind::Group,
            parent,
            children: Vec::new(),
            message,
            step,
            label: None,
            priority: MAX_PRIORITY,
            passes_priority: false,
            link: None,
            state: State::Waiting,
            is_pinned: false,
            must_stay: false,
            content_children: 0,
            counts_as_content: false,
            tokens: OnceCell::new(),
        });
        id
    }

    /// `id`, then its parent, up to the root.
    pub(crate) fn ancestors(&self, id: EntryId) -> impl Iterator<Item = EntryId> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// `top` and all below it in document order, without the subtrees of entries that `keep` refuses.
    pub(crate) fn walk(&self, top: EntryId, keep: impl Fn(&Entry) -> bool) -> impl Iterator<Item = EntryId> {
        let mut unread = vec![top];
        std::iter::from_fn(move || {
            let id = std::iter::from_fn(|| unread.pop()).find(|&id| keep(&self[id]))?;
            unread.extend(self[id].children.iter().rev());
            Some(id)
        })
    }

    pub(crate) fn shown(&self, top: EntryId) -> impl Iterator<Item = EntryId> {
        self.walk(top, |entry| entry.is_shown())
    }

    /// What the entry itself costs, without its children.
    pub(crate) fn own_tokens(&self, id: EntryId) -> usize {
        let entry = &self[id];
        let count = |text: &str| self.counter.count(text);
        *entry.tokens.get_or_init(|| match &entry.kind {
            EntryKind::Text { whole, kept, .. } => count(&whole[..*kept]),
            EntryKind::Attachment(_, tokens) | EntryKind::Reserve { tokens, .. } => *tokens,
            EntryKind::Call(call) => sum([self.overhead.call, count(&call.name), count(&call.arguments)]),
            EntryKind::Message { speaker, .. } => {
                sum([self.overhead.message, speaker.as_deref().map_or(0, |name| count(name) + 1)])
            }
            _ => 0,
        })
    }

    pub(crate) fn set_text(&mut self, id: EntryId, text: Cow<'a, str>, line_break: LineBreak) {
        self[id].kind = EntryKind::Text { kept: text.len(), whole: text, line_break };
        self[id].tokens.take();
    }

    /// Tells the ancestors of `id` if it has become blank, or has ceased to be.
    pub(crate) fn update_content_counts(&mut self, mut id: EntryId) {
        while let Some(parent) =
            self[id].parent.filter(|_| self[id].has_content() != self[id].counts_as_content)
        {
            self[id].counts_as_content = !self[id].counts_as_content;
            if self[id].counts_as_content {
                self[parent].content_children += 1;
            } else {
                self[parent].content_children -= 1;
            }
            id = parent;
        }
    }

    pub(crate) fn path(&self, id: EntryId) -> String {
        let mut path = String::from("tree");
        let mut list = "";
        for id in Vec::from_iter(self.ancestors(id)).into_iter().rev() {
            match self[id].step {
                PathStep::Child(index) => {
                    write!(path, "{list}[{index}]").ok();
                    list = ".children";
                }
                PathStep::Otherwise => {
                    path.push_str(".alt");
                    list = "";
                }
                PathStep::Within => {}
            }
        }
        path
    }

    pub(crate) fn invalid(&self, id: EntryId, problem: impl Into<String>) -> RenderError {
        RenderError::Invalid { path: self.path(id), fault: problem.into() }
    }
}

impl Entry<'_> {
    pub(crate) fn is_shown(&self) -> bool {
        self.state == State::Shown
    }

    pub(crate) fn is_dropped(&self) -> bool {
        matches!(self.state, State::Dropped(_))
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let EntryKind::Text { whole, kept, .. } = &self.kind { Some(&whole[..*kept]) } else { None }
    }

    pub(crate) fn is_leaf(&self) -> bool {
        use EntryKind::*;
        matches!(self.kind, Text { .. } | Attachment(..) | Call(_) | Breakpoint | Reserve { .. })
    }

    /// It is never picked for pruning, and goes only with something else.
    pub(crate) fn is_passive(&self) -> bool {
        matches!(
            self.kind,
            EntryKind::Call(_) | EntryKind::Breakpoint | EntryKind::Reserve { has_priority: false, .. }
        )
    }

    /// The id of the call that it answers.
    pub(crate) fn answered_call(&self) -> Option<&str> {
        if let EntryKind::Message { call_id, .. } = &self.kind { call_id.as_deref() } else { None }
    }

    pub(crate) fn has_content(&self) -> bool {
        !self.is_dropped()
            && match self.kind {
                EntryKind::Text { .. } => self.text().is_some_and(|text| !text.chars().all(is_space)),
                EntryKind::Reserve { has_priority, .. } => has_priority,
                _ => self.is_leaf() || self.answered_call().is_some() || self.content_children > 0,
            }
    }
}

/// Sizes come from the caller, and may be as large as a `usize` is.
pub(crate) fn sum(tokens: impl IntoIterator<Item = usize>) -> usize {
    tokens.into_iter().fold(0, usize::saturating_add)
}

impl<'a> Index<EntryId> for Tree<'a> {
    type Output = Entry<'a>;

    fn index(&self, id: EntryId) -> &Entry<'a> {
        &self.entries[id]
    }
}

impl IndexMut<EntryId> for Tree<'_> {
    fn index_mut(&mut self, id: EntryId) -> &mut Self::Output {
        &mut self.entries[id]
    }
}
