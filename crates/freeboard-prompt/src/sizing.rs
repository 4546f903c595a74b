//! The first phase: offers each node its room, runs the callbacks, and checks the tree.

use std::borrow::Cow;

use crate::flex::{FlexContainer, FlexItem};
use crate::node::{NodeKind, Options};
use crate::tree::{EntryId, EntryKind, ExpandableState, LineBreak, MAX_PRIORITY, PathStep, ROOT, Tree};
use crate::{MAX_DEPTH, Node, Nodes, Part, RenderError, Role, Room, group, text};

type SizingResult<T> = Result<T, RenderError>;

/// Fills `tree` from `nodes`. Returns the limits in the order in which they were met.
pub(crate) fn size<'a>(tree: &mut Tree<'a>, nodes: Nodes<'a>, room: usize) -> SizingResult<Vec<EntryId>> {
    let mut sizer = Sizer { is_counting: nodes.any_needs_room(), tree, limits: Vec::new(), expandables: 0 };
    sizer.fill(ROOT, with_steps(nodes), MAX_PRIORITY, &mut FlexContainer::new(room as f64), 1)?;
    Ok(sizer.limits)
}

/// The state of the first phase.
struct Sizer<'t, 'a> {
    tree: &'t mut Tree<'a>,
    limits: Vec<EntryId>,
    expandables: usize,
    /// If no node looks at its room, counting each piece would only be counting all text twice.
    is_counting: bool,
}

impl<'a> Sizer<'_, 'a> {
    /// Adds the children of `parent`. Its bare text gets `priority`.
    fn fill(
        &mut self,
        parent: EntryId,
        mut children: Vec<(PathStep, Node<'a>)>,
        priority: f64,
        container: &mut FlexContainer,
        depth: usize,
    ) -> SizingResult<()> {
        // Where a call is written must not decide which text comes first.
        children.sort_by_key(|(_, node)| matches!(node.kind, NodeKind::Call(_)));
        let mut elements = Vec::new();
        let is_first = matches!(self.tree[parent].kind, EntryKind::First { .. });
        for (index, (step, mut node)) in children.into_iter().enumerate() {
            let id = self.tree.add(Some(parent), step);
            self.adopt_and_check(id, &mut node, depth)?;
            if !node.kind.is_flexible() {
                let tokens = self.add_fixed(id, node, priority, index == 0 || is_first);
                if !is_first || index == 0 {
                    container.spend(tokens);
                }
                continue;
            }
            let limit = if let NodeKind::Limit(max) = node.kind { Some(max) } else { None };
            if limit.is_some() {
                self.limits.push(id);
            }
            let item = FlexItem::new(&node.options, limit)
                .map_err(|error| self.tree.invalid(id, error.to_string()))?;
            elements.push((item, id, node));
        }
        if is_first {
            return self.size_alternatives(parent, elements, container, depth);
        }

        elements.sort_by(|a, b| b.0.order.total_cmp(&a.0.order));
        let items = Vec::from_iter(elements.iter().map(|element| element.0));
        let reserving = Vec::from_iter(items.iter().copied().filter(FlexItem::has_reserve));
        let mut elements = elements.into_iter();
        for together in items.chunk_by(|a, b| a.order == b.order) {
            let later = &reserving[reserving.partition_point(|item| item.order >= together[0].order)..];
            for (room, (_, id, node)) in container.offers(together, later).into_iter().zip(&mut elements) {
                container.spend(self.size_element(id, node, room, depth)?);
            }
        }
        Ok(())
    }

    /// Only one is ever shown, so each is offered all the room.
    fn size_alternatives(
        &mut self,
        parent: EntryId,
        elements: Vec<(FlexItem, EntryId, Node<'a>)>,
        container: &mut FlexContainer,
        depth: usize,
    ) -> SizingResult<()> {
        let mut charges = Vec::new();
        for (_, id, node) in elements {
            charges.push((id, self.size_element(id, node, container.room(), depth)?));
        }
        let mut children = std::mem::take(&mut self.tree[parent].children);
        children.retain(|&child| self.tree[child].has_content());
        container
            .spend(charges.iter().find(|(id, _)| children.first() == Some(id)).map_or(0.0, |found| found.1));
        self.tree[parent].children = children;
        Ok(())
    }

    /// Takes over what any node may have, and checks that this one may stand where it does.
    fn adopt_and_check(&mut self, id: EntryId, node: &mut Node<'a>, depth: usize) -> SizingResult<()> {
        let entry = &mut self.tree[id];
        entry.label = node.options.label.take();
        entry.link = node.options.link.take();
        entry.is_pinned = node.options.is_pinned;
        let in_message = entry.message.is_some();
        let parent = entry.parent.unwrap_or(ROOT);
        let parent_role =
            if let EntryKind::Message { role, .. } = self.tree[parent].kind { Some(role) } else { None };
        let problem = match &node.kind {
            _ if depth > MAX_DEPTH => &format!("nodes are nested more than {MAX_DEPTH} deep"),
            _ if node.options.priority.is_some_and(f64::is_nan) => "its priority is not a number",
            kind if node.options.speaker.is_some() && !matches!(kind, NodeKind::Message(_, None)) => {
                "only a system, user or assistant message has a speaker's name"
            }
            kind if !kind.has_children() && !node.children.is_empty() => "this kind of node has no children",
            NodeKind::Message(..) if in_message => "a message cannot be inside another",
            NodeKind::Call(_) if parent_role != Some(Role::Assistant) => {
                "a tool call must be a direct child of an assistant message"
            }
            NodeKind::Breakpoint if parent_role.is_none() => {
                "a cache breakpoint must be a direct child of a message"
            }
            NodeKind::Bare(_)
            | NodeKind::Text(..)
            | NodeKind::LineBreak
            | NodeKind::Attachment(..)
            | NodeKind::Expandable(_)
                if !in_message =>
            {
                "content must be inside a message"
            }
            _ => return Ok(()),
        };
        Err(self.tree.invalid(id, problem))
    }

    /// Adds a node that takes no share of the room. Returns what it is charged.
    fn add_fixed(&mut self, id: EntryId, node: Node<'a>, inherited: f64, is_first_child: bool) -> f64 {
        let own_priority = node.options.priority;
        // prompt-tsx charges for neither of these.
        let is_free = matches!(node.kind, NodeKind::Attachment(..) | NodeKind::LineBreak);
        let line_break = if is_first_child { LineBreak::UnlessAfterBareText } else { LineBreak::Never };
        match node.kind {
            NodeKind::Bare(text) => self.tree.set_text(id, text, line_break),
            NodeKind::LineBreak => self.tree.set_text(id, "\n".into(), line_break),
            NodeKind::Attachment(part, tokens) => self.tree[id].kind = EntryKind::Attachment(part, tokens),
            NodeKind::Call(call) => self.tree[id].kind = EntryKind::Call(call),
            NodeKind::Reserve(tokens) => {
                self.tree[id].kind = EntryKind::Reserve { tokens, has_priority: own_priority.is_some() }
            }
            _ => self.tree[id].kind = EntryKind::Breakpoint,
        }
        self.tree[id].priority =
            if self.tree[id].is_passive() { MAX_PRIORITY } else { own_priority.unwrap_or(inherited) };
        self.tree.update_content_counts(id);
        if is_free { 0.0 } else { self.charge(id) }
    }

    /// Sizes a node that was offered `room`. Returns what it is charged.
    fn size_element(&mut self, id: EntryId, node: Node<'a>, room: f64, depth: usize) -> SizingResult<f64> {
        let Node { kind, children, options: Options { priority, passes_priority, speaker, .. } } = node;
        let passes = passes_priority && !matches!(kind, NodeKind::Message(..) | NodeKind::Attachment(..));
        self.tree[id].passes_priority = passes;
        self.tree[id].priority = priority.unwrap_or(if passes { 0.0 } else { MAX_PRIORITY });
        let mut container = FlexContainer::new(room);
        let mut inherited = priority.unwrap_or(MAX_PRIORITY);
        let offered = Room { tokens: room as usize, counter: self.tree.counter };

        let mut children = with_steps(children);
        let is_choice = matches!(kind, NodeKind::IfEmpty(_));
        match kind {
            NodeKind::Text(text, breaks) => {
                let fits = |start: &str| offered.count(start) as f64 <= room;
                let kept = breaks.map_or(text.len(), |breaks| breaks.longest(&text, fits));
                container.spend(self.add_text(id, text, kept, LineBreak::Always, inherited));
            }
            NodeKind::Expandable(make) => {
                let text = make(offered);
                let kept = text.len();
                container.spend(self.add_text(
                    id,
                    text.into(),
                    kept,
                    LineBreak::UnlessAfterBareText,
                    inherited,
                ));
                self.expandables += 1;
                self.tree[id].kind = EntryKind::Expandable(ExpandableState {
                    make,
                    charged: container.charge(),
                    has_grown: false,
                    turn: self.expandables,
                });
            }
            NodeKind::Attachment(part, tokens) => self.tree[id].kind = EntryKind::Attachment(part, tokens),
            NodeKind::Message(role, call_id) => {
                self.tree[id].message = Some(id);
                self.tree[id].kind = EntryKind::Message { role, call_id, speaker };
                // As in prompt-tsx, a tool message's overhead is not charged.
                container.spend(if role == Role::Tool { 0.0 } else { self.charge(id) });
            }
            NodeKind::Chunk => self.tree[id].kind = EntryKind::Chunk,
            NodeKind::First => self.tree[id].kind = EntryKind::First { current: 0 },
            NodeKind::Limit(max) => self.tree[id].kind = EntryKind::Limit(max),
            NodeKind::List { is_descending } => {
                assign_priorities(&mut children, priority.unwrap_or(0.0), is_descending)
            }
            NodeKind::Sized(make) => children = with_steps(make(offered)),
            NodeKind::IfEmpty(otherwise) => {
                let content = group(Nodes::from_iter(children.into_iter().map(|(_, node)| node)));
                children =
                    vec![(PathStep::Otherwise, group(otherwise)), (PathStep::Within, content.flex_grow(1))];
                inherited = MAX_PRIORITY;
            }
            _ => {}
        }
        // The two halves of a choice are not levels that the caller wrote.
        self.fill(id, children, inherited, &mut container, depth + usize::from(!is_choice))?;
        if is_choice {
            self.choose(id);
        }
        self.tree.update_content_counts(id);
        Ok(container.charge())
    }

    fn add_text(
        &mut self,
        parent: EntryId,
        whole: Cow<'a, str>,
        kept: usize,
        line_break: LineBreak,
        priority: f64,
    ) -> f64 {
        let id = self.tree.add(Some(parent), PathStep::Within);
        self.tree[id].kind = EntryKind::Text { whole, kept, line_break };
        self.tree[id].priority = priority;
        self.tree.update_content_counts(id);
        self.charge(id)
    }

    /// Keeps the content of an if-empty, or else its stand-in.
    fn choose(&mut self, id: EntryId) {
        let [otherwise, content] = self.tree[id].children[..] else { return };
        let chosen = if self.tree[content].has_content() { content } else { otherwise };
        self.tree[id].children = vec![chosen];
        self.tree[id].content_children = usize::from(self.tree[chosen].counts_as_content);
    }

    fn charge(&self, id: EntryId) -> f64 {
        if self.is_counting { self.tree.own_tokens(id) as f64 } else { 0.0 }
    }
}

fn with_steps(nodes: Nodes) -> Vec<(PathStep, Node)> {
    nodes.into_vec().into_iter().enumerate().map(|(index, node)| (PathStep::Child(index), node)).collect()
}

/// Gives the children of a list their priorities. Bare text becomes text on a line of its own.
fn assign_priorities(children: &mut Vec<(PathStep, Node)>, base: f64, is_descending: bool) {
    let len = children.len() as f64;
    let mut index = -1.0;
    children.retain_mut(|(_, node)| {
        index += 1.0;
        node.options.priority = Some(if is_descending { base - index } else { base - len + index });
        let NodeKind::Bare(bare) = &mut node.kind else { return true };
        let is_kept = !bare.is_empty();
        node.kind = text(std::mem::take(bare)).kind;
        is_kept
    });
}

impl NodeKind<'_> {
    /// Whether it takes a share of its parent's room.
    fn is_flexible(&self) -> bool {
        use NodeKind::*;
        !matches!(
            self,
            Bare(_) | LineBreak | Attachment(Part::Opaque(_), _) | Call(_) | Breakpoint | Reserve(_)
        )
    }

    fn has_children(&self) -> bool {
        use NodeKind::*;
        matches!(self, Message(..) | Group | Chunk | First | List { .. } | Limit(_) | IfEmpty(_))
    }
}
