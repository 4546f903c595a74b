//! Knows what any subtree costs, and counts a message again only when it has changed and is asked for.

use std::ops::Range;

use crate::assembly;
use crate::segment_tree::SegmentTree;
use crate::tree::{EntryId, EntryKind, LineBreak, ROOT, Tree, sum};

/// The most that removing a piece is taken to save beyond its own tokens: a line break on either side, and other
/// tokens where its neighbours now meet.
const MAX_JOIN_TOKENS: usize = 4;

/// The running token counts of a tree that is being pruned.
pub(crate) struct TokenTotals {
    /// The cost of each message and of each reserve, by position in the document.
    costs: SegmentTree<usize>,
    /// The positions of each entry and all below it.
    spans: Vec<Range<usize>>,
    changed: Vec<EntryId>,
    is_changed: Vec<bool>,
    max_freed: usize,
}

impl TokenTotals {
    pub(crate) fn of(tree: &Tree) -> Self {
        let order = Vec::from_iter(tree.walk(ROOT, |_| true));
        let len = tree.entries.len();
        let mut spans = vec![0..0; len];
        for (position, &id) in order.iter().enumerate().rev() {
            spans[id] = position..tree[id].children.last().map_or(position + 1, |&last| spans[last].end);
        }
        let costs = SegmentTree::new(order.len(), 0, usize::saturating_add);
        Self { costs, spans, changed: Vec::new(), is_changed: vec![false; len], max_freed: 0 }
    }

    /// To be called for each entry that was just shown, rewritten or dropped.
    pub(crate) fn on_changed(&mut self, tree: &Tree, id: EntryId) {
        let entry = &tree[id];
        if let EntryKind::Reserve { tokens, .. } = entry.kind {
            self.costs.set(self.spans[id].start, if entry.is_shown() { tokens } else { 0 });
        }
        if entry.is_dropped() && entry.is_leaf() {
            self.max_freed = sum([self.max_freed, tree.own_tokens(id), MAX_JOIN_TOKENS]);
        }
        if let Some(message) = entry.message.filter(|&message| !self.is_changed[message]) {
            self.is_changed[message] = true;
            self.changed.push(message);
            self.max_freed = sum([self.max_freed, tree.own_tokens(message)]);
        }
    }

    /// At least what the changes since the last call of [`Self::used`] have saved. While that is less than the
    /// excess there is no need to count, which keeps a message of many pieces from being counted for each.
    pub(crate) fn max_freed(&self) -> usize {
        self.max_freed
    }

    /// The tokens of `scope`, reserves included.
    pub(crate) fn used(&mut self, tree: &Tree, scope: EntryId) -> usize {
        self.max_freed = 0;
        if tree[scope].message.is_some_and(|message| message != scope) {
            // Part of a message has no count of its own. As in prompt-tsx, any line break that may come is charged.
            let may_break = |id: EntryId| matches!(tree[id].kind, EntryKind::Text { line_break, .. } if line_break != LineBreak::Never);
            return sum(tree.shown(scope).flat_map(|id| [tree.own_tokens(id), usize::from(may_break(id))]));
        }
        for message in self.changed.drain(..) {
            self.is_changed[message] = false;
            self.costs.set(self.spans[message].start, assembly::count(tree, message));
        }
        self.costs.over(self.spans[scope].clone())
    }
}
