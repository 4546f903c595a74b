//! The parts that a prompt is written with.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::{Break, Role, Room, ToolCall};

/// One part of a prompt: a message, some text, or a group of other parts.
///
/// The functions of this crate make nodes. A string converts into *bare text*, which joins the text before it and
/// has the priority of the node that holds it.
#[derive(Clone)]
#[must_use]
pub struct Node<'a> {
    pub(crate) kind: NodeKind<'a>,
    pub(crate) children: Nodes<'a>,
    pub(crate) options: Options,
}

/// Any number of nodes. A string, a node, an array or a vector converts into it, and an iterator collects into it.
#[derive(Clone, Debug, Default)]
pub struct Nodes<'a>(Vec<Node<'a>>);

pub(crate) type Callback<'a, T> = Arc<dyn Fn(Room) -> T + Send + Sync + 'a>;

#[derive(Clone)]
pub(crate) enum NodeKind<'a> {
    Bare(Cow<'a, str>),
    Text(Cow<'a, str>, Option<Break>),
    Attachment(crate::Part, usize),
    Call(ToolCall),
    LineBreak,
    Breakpoint,
    Reserve(usize),
    Message(Role, Option<String>),
    Group,
    Chunk,
    First,
    List { is_descending: bool },
    Limit(usize),
    IfEmpty(Nodes<'a>),
    Sized(Callback<'a, Nodes<'a>>),
    Expandable(Callback<'a, String>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) priority: Option<f64>,
    pub(crate) passes_priority: bool,
    pub(crate) is_pinned: bool,
    pub(crate) link: Option<String>,
    pub(crate) label: Option<String>,
    pub(crate) speaker: Option<String>,
    pub(crate) grow: Option<f64>,
    pub(crate) basis: Option<f64>,
    pub(crate) flex_reserve: Option<FlexReserve>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum FlexReserve {
    Tokens(usize),
    OnePartIn(f64),
}

impl<'a> Node<'a> {
    pub(crate) fn new(kind: NodeKind<'a>, children: impl Into<Nodes<'a>>) -> Self {
        Self { kind, children: children.into(), options: Options::default() }
    }

    pub(crate) fn leaf(kind: NodeKind<'a>) -> Self {
        Self::new(kind, Nodes::default())
    }

    /// Among its siblings, a higher priority survives longer. No priority is the highest.
    pub fn priority(mut self, priority: impl Into<f64>) -> Self {
        self.options.priority = Some(priority.into());
        self
    }

    /// Its children compete with its siblings, as if this group were not there. Does nothing on a message.
    pub fn pass_priority(mut self) -> Self {
        self.options.passes_priority = true;
        self
    }

    /// Nothing in it is ever pruned, nor is what it cannot stand without: the other half of a tool call, the
    /// nodes kept with it, the chunk around it. If the pinned nodes do not fit, the render fails.
    pub fn pin(mut self) -> Self {
        self.options.is_pinned = true;
        self
    }

    /// When one node with this key is gone, all go. Each can still be pruned piece by piece.
    pub fn keep_with(mut self, key: impl Into<String>) -> Self {
        self.options.link = Some(key.into());
        self
    }

    /// A name for it in errors and in the list of what was dropped. The model does not see it.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.options.label = Some(label.into());
        self
    }

    /// The `name` of a system, user or assistant message, for OpenAI.
    pub fn speaker(mut self, name: impl Into<String>) -> Self {
        self.options.speaker = Some(name.into());
        self
    }

    /// It is sized after the siblings that have no `flex_grow` or a higher one, and is offered what they left.
    /// The number is an order, not a weight.
    pub fn flex_grow(mut self, order: impl Into<f64>) -> Self {
        self.options.grow = Some(order.into());
        self
    }

    /// Its weight when room is shared among the siblings that are sized with it. The default is 1.
    pub fn flex_basis(mut self, weight: impl Into<f64>) -> Self {
        self.options.basis = Some(weight.into());
        self
    }

    /// Holds `tokens` back from the siblings that are sized before it.
    pub fn flex_reserve(mut self, tokens: usize) -> Self {
        self.options.flex_reserve = Some(FlexReserve::Tokens(tokens));
        self
    }

    /// Holds back one part in `parts` of the room from the siblings that are sized before it.
    pub fn flex_reserve_one_in(mut self, parts: impl Into<f64>) -> Self {
        self.options.flex_reserve = Some(FlexReserve::OnePartIn(parts.into()));
        self
    }

    /// Adds children after those that it has.
    pub fn with(mut self, children: impl Into<Nodes<'a>>) -> Self {
        // Taking the first vector as it is saves making a second, with room for four.
        match children.into() {
            children if self.children.0.is_empty() => self.children = children,
            mut children => self.children.0.append(&mut children.0),
        }
        self
    }
}

/// A system message.
pub fn system<'a>(children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::Message(Role::System, None), children)
}

/// A user message.
pub fn user<'a>(children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::Message(Role::User, None), children)
}

/// An assistant message. Its [`tool_call`]s are among its children.
pub fn assistant<'a>(children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::Message(Role::Assistant, None), children)
}

/// A call, as a child of an [`assistant`] message. It goes when its result does, and takes its result with it.
pub fn tool_call<'a>(
    id: impl Into<String>,
    name: impl Into<String>,
    arguments: impl Into<String>,
) -> Node<'a> {
    Node::leaf(NodeKind::Call(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }))
}

/// The message that answers the call `id`. It stays even if it is blank.
pub fn tool_result<'a>(id: impl Into<String>, children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::Message(Role::Tool, Some(id.into())), children)
}

/// Text that starts on a new line, and is kept or dropped whole.
pub fn text<'a>(text: impl Into<Cow<'a, str>>) -> Node<'a> {
    Node::leaf(NodeKind::Text(text.into(), None))
}

/// Like [`text`], but it ends at the last break that is within the room it is offered. No mark is added.
pub fn breakable<'a>(text: impl Into<Cow<'a, str>>, breaks: Break) -> Node<'a> {
    Node::leaf(NodeKind::Text(text.into(), Some(breaks)))
}

/// A line break, with the priority of the node that holds it.
pub fn line_break<'a>() -> Node<'a> {
    Node::leaf(NodeKind::LineBreak)
}

/// An image at a URL, which may be a `data:` URL, and what the provider charges for it.
pub fn image<'a>(url: impl Into<String>, tokens: usize) -> Node<'a> {
    Node::leaf(NodeKind::Attachment(crate::Part::Image(url.into()), tokens))
}

/// A PDF in base64, and what the provider charges for it.
pub fn document<'a>(base64: impl Into<String>, tokens: usize) -> Node<'a> {
    Node::leaf(NodeKind::Attachment(crate::Part::Document(base64.into()), tokens))
}

/// A content block in the provider's own JSON, sent as it is, and what it costs.
pub fn opaque<'a>(block: Value, tokens: usize) -> Node<'a> {
    Node::leaf(NodeKind::Attachment(crate::Part::Opaque(block), tokens))
}

/// The end of a cached prefix, as a direct child of a message. The siblings before it, and those before its
/// message, are not pruned.
pub fn cache_breakpoint<'a>() -> Node<'a> {
    Node::leaf(NodeKind::Breakpoint)
}

/// Room that is kept free. Without a priority it stays for as long as what holds it; with one, it can be given up.
pub fn reserve<'a>(tokens: usize) -> Node<'a> {
    Node::leaf(NodeKind::Reserve(tokens))
}

/// Nodes that are pruned one by one. Their priorities are compared with each other's only.
pub fn group<'a>(children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::Group, children)
}

/// Nodes that are kept or dropped together.
pub fn chunk<'a>(children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::Chunk, children)
}

/// Shows the first of `alternatives`. When that one has been pruned away, the next stands in.
pub fn first<'a>(alternatives: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::First, alternatives)
}

/// A list that loses its first child first, such as a history. Its children's priorities lead up to its own,
/// or to 0.
pub fn ascending<'a>(children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::List { is_descending: false }, children)
}

/// A list that loses its last child first, such as search results. Its children's priorities lead down from its
/// own, or from 0.
pub fn descending<'a>(children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::List { is_descending: true }, children)
}

/// A group that is pruned to `max_tokens` before anything around it is.
pub fn limit<'a>(max_tokens: usize, children: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::Limit(max_tokens), children)
}

/// Shows `children`, or `otherwise` if they are blank to begin with. For a stand-in after pruning, see [`first`].
pub fn if_empty<'a>(children: impl Into<Nodes<'a>>, otherwise: impl Into<Nodes<'a>>) -> Node<'a> {
    Node::new(NodeKind::IfEmpty(otherwise.into()), children)
}

/// A group whose children are made for the room that it is offered.
pub fn sized<'a, N: Into<Nodes<'a>>>(make: impl Fn(Room) -> N + Send + Sync + 'a) -> Node<'a> {
    Node::leaf(NodeKind::Sized(Arc::new(move |room| make(room).into())))
}

/// Text that is made for the room that it is offered, and made again if room is left at the end.
///
/// As in prompt-tsx, the second text has no priority, and is not bound by a [`limit`] that it is in if the room
/// comes from outside it.
pub fn expandable<'a>(make: impl Fn(Room) -> String + Send + Sync + 'a) -> Node<'a> {
    Node::leaf(NodeKind::Expandable(Arc::new(make)))
}

impl<'a> Nodes<'a> {
    pub(crate) fn into_vec(mut self) -> Vec<Node<'a>> {
        std::mem::take(&mut self.0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any of them, at any depth, depends on the room that it is offered.
    pub(crate) fn any_needs_room(&self) -> bool {
        let mut unread = vec![self];
        while let Some(nodes) = unread.pop() {
            for node in &nodes.0 {
                match &node.kind {
                    NodeKind::Text(_, Some(_)) | NodeKind::Sized(_) | NodeKind::Expandable(_) => return true,
                    NodeKind::IfEmpty(otherwise) => unread.extend([otherwise, &node.children]),
                    _ => unread.push(&node.children),
                }
            }
        }
        false
    }
}

/// Level by level, so that a tree that was refused for its depth cannot overflow the stack.
impl Drop for Nodes<'_> {
    fn drop(&mut self) {
        while let Some(mut node) = self.0.pop() {
            self.0.append(&mut node.children.0);
            if let NodeKind::IfEmpty(otherwise) = &mut node.kind {
                self.0.append(&mut otherwise.0);
            }
        }
    }
}

impl<'a> From<&'a str> for Node<'a> {
    fn from(text: &'a str) -> Self {
        Cow::from(text).into()
    }
}

impl From<String> for Node<'_> {
    fn from(text: String) -> Self {
        Cow::from(text).into()
    }
}

impl<'a> From<Cow<'a, str>> for Node<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        Self::leaf(NodeKind::Bare(text))
    }
}

impl<'a, N: Into<Node<'a>>> From<N> for Nodes<'a> {
    fn from(node: N) -> Self {
        Self(vec![node.into()])
    }
}

impl<'a, N: Into<Node<'a>>, const LEN: usize> From<[N; LEN]> for Nodes<'a> {
    fn from(nodes: [N; LEN]) -> Self {
        nodes.into_iter().collect()
    }
}

impl<'a, N: Into<Node<'a>>> From<Vec<N>> for Nodes<'a> {
    fn from(nodes: Vec<N>) -> Self {
        nodes.into_iter().collect()
    }
}

impl<'a, N: Into<Node<'a>>> FromIterator<N> for Nodes<'a> {
    fn from_iter<I: IntoIterator<Item = N>>(nodes: I) -> Self {
        Self(nodes.into_iter().map(Into::into).collect())
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label = &self.options.label;
        let children = self.children.0.len();
        f.debug_struct("Node").field("label", label).field("children", &children).finish_non_exhaustive()
    }
}
