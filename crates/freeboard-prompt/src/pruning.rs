//! The second phase: grows what can grow, then removes nodes until each limit holds. Nothing is ever put back.

use std::collections::BTreeSet;

use crate::links::Links;
use crate::ranking::{Blocked, PruneOrder};
use crate::token_totals::TokenTotals;
use crate::tree::{EntryId, EntryKind, LineBreak, MAX_PRIORITY, ROOT, State, Tree};
use crate::{Reason, RenderError, Room};

/// Prunes `tree` to its `limits`, last first, and then to `room`. Returns the tokens that it then takes.
pub(crate) fn prune(tree: &mut Tree, limits: &[EntryId], room: usize) -> Result<usize, RenderError> {
    let links = Links::of(tree);
    links.spread_pins(tree);
    let ranking = PruneOrder::of(tree);
    let totals = TokenTotals::of(tree);
    let mut pruner =
        TreePruner { tree, links, ranking, totals, room, new_limits: Vec::new(), unsettled: BTreeSet::new() };
    pruner.show(ROOT);
    pruner.links.check_pairs(pruner.tree)?;
    pruner.new_limits.clear();

    for &scope in limits.iter().rev().chain(&[ROOT]) {
        pruner.grow(scope);
        pruner.enforce(scope)?;
    }
    while let Some(scope) = pruner.unsettled.pop_last() {
        pruner.enforce(scope)?;
    }
    pruner.links.check_pairs(pruner.tree)?;
    Ok(pruner.totals.used(pruner.tree, ROOT))
}

/// The state of the second phase.
struct TreePruner<'t, 'a> {
    tree: &'t mut Tree<'a>,
    links: Links,
    ranking: PruneOrder,
    totals: TokenTotals,
    room: usize,
    /// The limits in alternatives that have just been shown, outer ones first.
    new_limits: Vec<EntryId>,
    /// The limits around alternatives that have been shown. One may be larger than what it stands in for.
    unsettled: BTreeSet<EntryId>,
}

impl TreePruner<'_, '_> {
    /// The most that `scope` may take, if it is shown and has a limit that can matter.
    fn max_of(&self, scope: EntryId) -> Option<usize> {
        match self.tree[scope].kind {
            _ if scope == ROOT => Some(self.room),
            EntryKind::Limit(max) if max <= self.room && self.tree[scope].is_shown() => Some(max),
            _ => None,
        }
    }

    fn enforce(&mut self, scope: EntryId) -> Result<(), RenderError> {
        while !self.prune_some(scope)? {
            // What stands in keeps to its own limits before anything else is pruned for its sake.
            while let Some(&inner) = self.new_limits.last() {
                let known = self.new_limits.len();
                if self.prune_some(inner)? {
                    self.new_limits.truncate(known - 1);
                }
            }
        }
        Ok(())
    }

    /// Whether `scope` is within its limit. If not, prunes until it may be.
    fn prune_some(&mut self, scope: EntryId) -> Result<bool, RenderError> {
        let Some(max) = self.max_of(scope) else { return Ok(true) };
        let used = self.totals.used(self.tree, scope);
        if used <= max {
            return Ok(true);
        }
        let reason = if scope == ROOT { Reason::Window } else { Reason::Limit };
        let known = self.new_limits.len();
        let mut candidate = self.ranking.next_to_drop(self.tree, scope);
        if let Err(blocked) = candidate {
            return Err(self.failure(blocked, scope, used, max));
        }
        while let Ok(id) = candidate {
            self.remove(id, reason);
            let may_fit = self.totals.max_freed() >= used - max || !self.tree[scope].is_shown();
            if may_fit || self.new_limits.len() > known {
                break;
            }
            candidate = self.ranking.next_to_drop(self.tree, scope);
        }
        Ok(false)
    }

    /// Drops `candidate`, and all that cannot stay without it.
    fn remove(&mut self, candidate: EntryId, reason: Reason) {
        let mut to_drop = vec![(candidate, reason)];
        while let Some((top, reason)) = to_drop.pop() {
            let Some(parent) = self.tree[top].parent.filter(|_| !self.tree[top].is_dropped()) else {
                continue;
            };
            for id in Vec::from_iter(self.tree.walk(top, |entry| !entry.is_dropped())).into_iter().rev() {
                let old_state = std::mem::replace(&mut self.tree[id].state, State::Dropped(reason));
                self.links.on_dropped(self.tree, id, &mut to_drop);
                if old_state == State::Shown {
                    self.on_changed(id);
                }
            }
            self.tree.update_content_counts(top);
            if self.tree[parent].content_children == 0 && !self.tree[parent].must_stay {
                to_drop.push((parent, reason));
            } else if let Some(next) = self.next_alternative(parent).filter(|_| self.tree[parent].is_shown())
            {
                self.show(next);
                let around = self.tree.ancestors(parent).filter(|&id| self.max_of(id).is_some());
                self.unsettled.extend(Vec::from_iter(around).into_iter().chain([ROOT]));
            }
            self.ranking.rank_upward(self.tree, parent);
        }
    }

    /// If `id` has alternatives and the one in turn is not shown yet, that one.
    fn next_alternative(&mut self, id: EntryId) -> Option<EntryId> {
        let EntryKind::First { current } = self.tree[id].kind else { return None };
        let children = &self.tree[id].children;
        let current = (current..children.len()).find(|&index| !self.tree[children[index]].is_dropped())?;
        let next = children[current];
        self.tree[id].kind = EntryKind::First { current };
        (!self.tree[next].is_shown()).then_some(next)
    }

    fn show(&mut self, id: EntryId) {
        self.tree[id].state = State::Shown;
        if matches!(self.tree[id].kind, EntryKind::Limit(_)) {
            self.new_limits.push(id);
        }
        if matches!(self.tree[id].kind, EntryKind::First { .. }) {
            if let Some(next) = self.next_alternative(id) {
                self.show(next);
            }
        } else {
            for index in 0..self.tree[id].children.len() {
                let child = self.tree[id].children[index];
                if !self.tree[child].is_dropped() {
                    self.show(child);
                }
            }
        }
        self.on_changed(id);
    }

    fn on_changed(&mut self, id: EntryId) {
        self.ranking.on_changed(self.tree, id);
        self.totals.on_changed(self.tree, id);
    }

    /// Offers the room that is left in `scope` to its expandables, in the order in which they were sized.
    fn grow(&mut self, scope: EntryId) {
        let Some(max) = self.max_of(scope) else { return };
        let expandables = self.tree.shown(scope).filter_map(|id| match &self.tree[id].kind {
            EntryKind::Expandable(expandable) => {
                Some((expandable.turn, id, expandable.make.clone(), expandable.charged, expandable.has_grown))
            }
            _ => None,
        });
        let mut expandables = Vec::from_iter(expandables);
        if expandables.is_empty() {
            return;
        }
        expandables.sort_by_key(|expandable| expandable.0);
        let mut left = max as f64 - self.totals.used(self.tree, scope) as f64;
        for (_, id, make, charged, has_grown) in expandables {
            // What grew for a limit in its message may have to give some of that back.
            if left <= 0.0 && !(has_grown && left < 0.0) {
                continue;
            }
            let room = (left + charged).max(charged.min(0.0));
            let text_id = self.tree[id].children[0];
            let text = make(Room { tokens: room as usize, counter: self.tree.counter });
            self.tree.set_text(text_id, text.into(), LineBreak::UnlessAfterBareText);
            let charge = (self.tree.own_tokens(text_id) as f64).min(room);
            left += charged - charge;
            let is_within_message = self.tree[scope].message.is_some();
            if let EntryKind::Expandable(expandable) = &mut self.tree[id].kind
                && is_within_message
            {
                expandable.charged = charge;
                expandable.has_grown = true;
            }
            self.tree[id].priority = MAX_PRIORITY;
            self.tree[text_id].priority = MAX_PRIORITY;
            self.tree[id].passes_priority = false;
            self.tree.update_content_counts(text_id);
            self.totals.on_changed(self.tree, text_id);
            self.ranking.rank_upward(self.tree, text_id);
        }
    }

    fn failure(&mut self, blocked: Blocked, scope: EntryId, needed: usize, room: usize) -> RenderError {
        let tree = &*self.tree;
        if let Blocked::AtBreakpoint(id) = blocked {
            return RenderError::CachedTooLarge { path: tree.path(id), needed, room };
        }
        let is_part = |&id: &EntryId| match tree[scope].message {
            Some(_) => tree[id].parent == Some(scope),
            None => tree[id].message.map_or(tree[id].is_leaf(), |message| message == id),
        };
        let name = |id: EntryId| tree[id].label.clone().unwrap_or_else(|| tree.path(id));
        let mut parts = Vec::from_iter(
            tree.shown(scope).filter(is_part).map(|id| (name(id), self.totals.used(tree, id))),
        );
        parts.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
        RenderError::PinnedTooLarge { path: tree.path(scope), needed, room, parts }
    }
}
