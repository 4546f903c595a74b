//! What goes together: keep-with links, and tool calls with their results. Pins spread along both.

use std::collections::HashMap;

use crate::tree::{EntryId, EntryKind, ROOT, Tree};
use crate::{Reason, RenderError};

/// The indexes of the two halves of a [`Pair`].
const CALL: usize = 0;
const RESULT: usize = 1;

/// The entries that are dropped together.
#[derive(Default)]
pub(crate) struct Links {
    groups: Vec<Vec<EntryId>>,
    pairs: Vec<Pair>,
    group_of: HashMap<EntryId, usize>,
    pair_of: HashMap<EntryId, usize>,
}

/// A call and its result. Alternatives can give either half several times, of which one is shown.
#[derive(Default)]
struct Pair {
    /// The calls, then the results.
    halves: [Vec<EntryId>; 2],
    dropped: [usize; 2],
}

impl Links {
    pub(crate) fn of(tree: &Tree) -> Self {
        let mut links = Self::default();
        let mut groups = HashMap::new();
        let mut pairs = HashMap::new();
        for id in tree.walk(ROOT, |_| true) {
            if let Some(key) = &tree[id].link {
                let link = *groups.entry(key).or_insert(links.groups.len());
                links.groups.resize_with(groups.len(), Vec::new);
                links.groups[link].push(id);
                links.group_of.insert(id, link);
            }
            let Some((call_id, half)) = half_of(tree, id) else { continue };
            // Some servers use an id again once it has been answered.
            let open = pairs
                .get(call_id)
                .filter(|&&pair: &&usize| half == RESULT || links.pairs[pair].halves[RESULT].is_empty());
            let pair = open.copied().unwrap_or_else(|| {
                links.pairs.push(Pair::default());
                links.pairs.len() - 1
            });
            pairs.insert(call_id, pair);
            links.pairs[pair].halves[half].push(id);
            links.pair_of.insert(id, pair);
        }
        links
    }

    /// Notes that `id` is dropped, and adds to `to_drop` what must follow it.
    pub(crate) fn on_dropped(&mut self, tree: &Tree, id: EntryId, to_drop: &mut Vec<(EntryId, Reason)>) {
        if let Some(&link) = self.group_of.get(&id) {
            to_drop.extend(self.groups[link].drain(..).map(|member| (member, Reason::Link)));
        }
        if let Some((&pair, (_, half))) = self.pair_of.get(&id).zip(half_of(tree, id)) {
            let pair = &mut self.pairs[pair];
            pair.dropped[half] += 1;
            if pair.dropped[half] == pair.halves[half].len() {
                to_drop.extend(pair.halves[other_half(half)].iter().map(|&other| (other, Reason::Pair)));
            }
        }
    }

    /// Fails unless each call that is shown has one result that is.
    pub(crate) fn check_pairs(&self, tree: &Tree) -> Result<(), RenderError> {
        for pair in &self.pairs {
            let shown =
                |half: usize| Vec::from_iter(pair.halves[half].iter().filter(|&&id| tree[id].is_shown()));
            let (&id, problem) = match (&shown(CALL)[..], &shown(RESULT)[..]) {
                ([], []) | ([_], [_]) => continue,
                ([_, again, ..], _) => (*again, "is made twice. Give each call an id of its own"),
                ([], [result, ..]) => (*result, "is answered here, but no earlier message makes it"),
                ([call], []) => (*call, "has no result after it. Add one, even if it is blank"),
                (_, [_, again, ..]) => (*again, "is answered twice"),
            };
            let call_id = half_of(tree, id).map_or("", |(call_id, _)| call_id);
            return Err(
                tree.invalid(tree[id].message.unwrap_or(id), format!("the call {call_id:?} {problem}"))
            );
        }
        Ok(())
    }

    /// Pins all that is inside a pinned node, and keeps all whose loss would take a pinned node along.
    pub(crate) fn spread_pins(&self, tree: &mut Tree) {
        let mut to_pin = Vec::from_iter(tree.walk(ROOT, |_| true).filter(|&id| tree[id].is_pinned));
        for &id in &to_pin {
            tree[id].is_pinned = false;
        }
        let mut to_keep = Vec::new();
        let mut kept_links = vec![false; self.groups.len()];
        // A node that holds a pin stays by that, so others are pinned only when the given pins have spread.
        while let Some(top) = to_pin
            .pop()
            .or_else(|| std::iter::from_fn(|| to_keep.pop()).find(|&id: &EntryId| !tree[id].must_stay))
        {
            let inside = Vec::from_iter(tree.walk(top, |entry| !entry.is_pinned));
            for &id in &inside {
                tree[id].is_pinned = true;
            }
            let around = Vec::from_iter(tree.ancestors(top).skip(1).take_while(|&id| !tree[id].must_stay));
            for id in inside.into_iter().chain(around) {
                tree[id].must_stay = true;
                if matches!(tree[id].kind, EntryKind::Chunk)
                    && !tree[id].passes_priority
                    && !tree[id].is_pinned
                {
                    to_pin.push(id);
                }
                if let Some(&link) = self.group_of.get(&id).filter(|&&link| !kept_links[link]) {
                    kept_links[link] = true;
                    to_keep.extend(&self.groups[link]);
                }
                // Of several alternatives for the other half, the last is the one that has to stay.
                if let Some((&pair, (_, half))) = self.pair_of.get(&id).zip(half_of(tree, id)) {
                    to_keep.extend(self.pairs[pair].halves[other_half(half)].last());
                }
            }
        }
    }
}

fn other_half(half: usize) -> usize {
    if half == CALL { RESULT } else { CALL }
}

/// The call's id, and which half of its pair the entry is.
fn half_of<'t>(tree: &'t Tree, id: EntryId) -> Option<(&'t str, usize)> {
    match &tree[id].kind {
        EntryKind::Call(call) => Some((&call.id, CALL)),
        _ => Some((tree[id].answered_call()?, RESULT)),
    }
}
