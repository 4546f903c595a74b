//! Picks the next node to prune.
//!
//! Each container's candidates have a range of slots, in document order. The children of a group that passes its
//! priority have theirs inside the range of the container above.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::segment_tree::SegmentTree;
use crate::tree::{EntryId, EntryKind, MAX_PRIORITY, ROOT, Tree};

/// The lowest goes first: by priority, then by the lowest priority among the children, then by position.
type Rank = (f64, f64, usize);

/// The order in which the shown nodes would be pruned.
pub(crate) struct PruneOrder {
    ranks: SegmentTree<Option<Rank>>,
    /// The entry in each slot.
    slot_entries: Vec<EntryId>,
    layouts: Vec<RankLayout>,
    /// The slots of the entries that are or hold a cache breakpoint.
    cached: BTreeSet<usize>,
}

/// Where an entry and its candidates are among the slots.
#[derive(Clone, Default)]
struct RankLayout {
    slot: Option<usize>,
    candidates: Range<usize>,
    /// The children with the priorities that they began with, lowest last.
    by_priority: Vec<(f64, EntryId)>,
    /// The breakpoints that are shown in it.
    breakpoints: usize,
}

/// Why nothing can be pruned.
pub(crate) enum Blocked {
    OnPins,
    AtBreakpoint(EntryId),
}

impl PruneOrder {
    pub(crate) fn of(tree: &Tree) -> Self {
        let mut layouts = vec![RankLayout::default(); tree.entries.len()];
        let mut slot_entries = Vec::new();
        for id in tree.walk(ROOT, |_| true) {
            let order = &mut layouts[id].by_priority;
            order.extend(tree[id].children.iter().map(|&child| (tree[child].priority, child)));
            order.sort_by(|a, b| b.0.total_cmp(&a.0));
            if !is_transparent(tree, id) {
                lay_out(tree, id, &mut layouts, &mut slot_entries);
            }
        }
        let lower =
            |a: Option<Rank>, b: Option<Rank>| if a.is_some() && (b.is_none() || a < b) { a } else { b };
        Self {
            ranks: SegmentTree::new(slot_entries.len(), None, lower),
            slot_entries,
            layouts,
            cached: BTreeSet::new(),
        }
    }

    /// The node that goes next, of those in `scope`.
    pub(crate) fn next_to_drop(&self, tree: &Tree, scope: EntryId) -> Result<EntryId, Blocked> {
        let mut id = scope;
        loop {
            let mut candidates = self.layouts[id].candidates.clone();
            let barrier = self.cached.range(candidates.clone()).next_back();
            candidates.start = barrier.copied().unwrap_or(candidates.start);
            id = match (self.ranks.over(candidates), barrier) {
                (Some((_, _, slot)), _) => self.slot_entries[slot],
                (None, Some(&slot)) => {
                    let inside = tree.shown(self.slot_entries[slot]);
                    let breakpoint =
                        inside.filter(|&id| matches!(tree[id].kind, EntryKind::Breakpoint)).last();
                    let is_in_the_way = tree.shown(scope).any(|id| is_prunable(tree, id));
                    return Err(breakpoint
                        .filter(|_| is_in_the_way)
                        .map_or(Blocked::OnPins, Blocked::AtBreakpoint));
                }
                (None, None) if id == ROOT || tree[id].must_stay => return Err(Blocked::OnPins),
                (None, None) => return Ok(id),
            };
            if matches!(tree[id].kind, EntryKind::Chunk) {
                return Ok(id);
            }
        }
    }

    /// To be called for each entry that was just shown or dropped, children before their parent.
    pub(crate) fn on_changed(&mut self, tree: &Tree, id: EntryId) {
        self.rank(tree, id);
        if !matches!(tree[id].kind, EntryKind::Breakpoint) {
            return;
        }
        for holder in tree.ancestors(id) {
            let layout = &mut self.layouts[holder];
            layout.breakpoints =
                if tree[id].is_shown() { layout.breakpoints + 1 } else { layout.breakpoints - 1 };
            if let Some(slot) = layout.slot {
                if layout.breakpoints > 0 {
                    self.cached.insert(slot)
                } else {
                    self.cached.remove(&slot)
                };
            }
        }
    }

    /// To be called when something in `id` has changed.
    pub(crate) fn rank_upward(&mut self, tree: &Tree, id: EntryId) {
        for ancestor in tree.ancestors(id) {
            self.rank(tree, ancestor);
        }
    }

    fn rank(&mut self, tree: &Tree, id: EntryId) {
        let entry = &tree[id];
        let layout = &mut self.layouts[id];
        let Some(slot) = layout.slot else { return };
        let is_spent = entry.must_stay && self.ranks.over(layout.candidates.clone()).is_none();
        let rank = (entry.is_shown() && !entry.is_passive() && !is_spent).then(|| match entry.kind {
            _ if entry.is_leaf() => (entry.priority, -1.0),
            EntryKind::Expandable(_) if entry.passes_priority => (tree[entry.children[0]].priority, -1.0),
            EntryKind::First { current } => (
                entry.priority,
                entry.children.get(current).map_or(MAX_PRIORITY, |&child| tree[child].priority),
            ),
            _ => {
                // A priority only ever changes to the highest.
                let is_past = |&mut (initial, child): &mut (f64, EntryId)| {
                    tree[child].is_dropped() || tree[child].priority != initial
                };
                while layout.by_priority.pop_if(is_past).is_some() {}
                (
                    entry.priority,
                    layout.by_priority.last().map_or(MAX_PRIORITY, |lowest| lowest.0.min(MAX_PRIORITY)),
                )
            }
        });
        self.ranks.set(slot, rank.map(|(priority, lowest_child)| (priority, lowest_child, slot)));
    }
}

fn is_prunable(tree: &Tree, id: EntryId) -> bool {
    !tree[id].must_stay && !tree[id].is_passive() && id != ROOT
}

/// Whether its children stand in its place. An expandable keeps a slot, since it stops passing when it grows.
fn is_transparent(tree: &Tree, id: EntryId) -> bool {
    tree[id].passes_priority
        && !matches!(tree[id].kind, EntryKind::Expandable(_))
        && tree[id].children.iter().any(|&child| !tree[child].is_passive())
}

fn lay_out(tree: &Tree, id: EntryId, layouts: &mut [RankLayout], slot_entries: &mut Vec<EntryId>) {
    let start = slot_entries.len();
    for &child in &tree[id].children {
        if is_transparent(tree, child) {
            lay_out(tree, child, layouts, slot_entries);
        } else {
            layouts[child].slot = Some(slot_entries.len());
            slot_entries.push(child);
        }
    }
    layouts[id].candidates = start..slot_entries.len();
}
