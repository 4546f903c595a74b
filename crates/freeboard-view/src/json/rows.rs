//! Lays a profile out as the rows of a map, and says which of them matter most.

use std::cmp::Reverse;

use freeboard_util::format::thousands;

use super::describe;
use super::path::Step;
use super::profile::Node;

/// A row with a longer path would crowd out the rest.
const MAX_PATH_LEN: usize = 400;
const MAX_FOLDED_LINKS: usize = 60;

pub(crate) struct Row<'a> {
    pub(crate) node: &'a Node<'a>,
    /// Written steps from the top of the map.
    pub(crate) path: String,
    /// The path has a `[]`.
    pub(crate) is_repeated: bool,
    /// Which entry at the top of the map it belongs to.
    pub(crate) entry: Option<usize>,
    /// The row of what holds it.
    pub(crate) parent: Option<usize>,
    /// Its contents are shown whole.
    pub(crate) is_whole: bool,
    pub(crate) key: &'a [u8],
    /// In how many of how many objects it is present.
    pub(crate) presence: (usize, usize),
    /// Further fields of the same records that are links too, and have no rows of their own.
    more_links: Vec<&'a [u8]>,
    /// Rows of a lower level are kept longer.
    level: usize,
}

impl Row<'_> {
    /// `rare` says where its rare values are.
    pub(crate) fn written(&self, shown_path: &str, rare: Option<&str>) -> String {
        let whole = self.is_whole.then(|| describe::whole(self.node)).flatten();
        let mut text = whole.unwrap_or_else(|| describe::describe(self.node, self.key));
        text += &self.presence_note();
        text.extend(rare.map(|rare| format!("; {rare}")));
        if !self.more_links.is_empty() {
            let names: Vec<_> = self.more_links.iter().map(|key| Step::Key(key).written()).collect();
            text += &format!("; links too: {}", names.join(" "));
        }
        if self.is_unopened() {
            text += "; not opened";
        }
        let is_small =
            self.node.bytes / self.node.count.max(1) < 100 && self.node.children().next().is_none();
        let size = if self.is_whole || (self.is_repeated && is_small) {
            String::new()
        } else {
            thousands(self.node.bytes) + " "
        };
        format!("| {shown_path} | {text} | {size}|\n")
    }

    /// Empty if every object has it.
    pub(crate) fn presence_note(&self) -> String {
        let (count, objects) = self.presence;
        if count < objects {
            format!("; in {} of {}", thousands(count), thousands(objects))
        } else {
            String::new()
        }
    }

    pub(crate) fn is_unopened(&self) -> bool {
        self.node.is_unopened && !self.is_whole
    }
}

/// The rows in the order shown: each after what holds it, the largest first.
pub(crate) struct Rows<'a> {
    pub(crate) rows: Vec<Row<'a>>,
    /// How many entries the top of the map has: the fields of the root, or of its records.
    pub(crate) entries: usize,
    /// How many paths are too long to show.
    pub(crate) too_long_paths: usize,
    window: std::ops::Range<usize>,
    /// Links share a row, and an object that its fields' rows describe has none.
    is_condensed: bool,
}

impl<'a> Rows<'a> {
    /// Only the entries in `window` get rows.
    pub(crate) fn of(root: &'a Node<'a>, window: std::ops::Range<usize>) -> Self {
        Self::lay_out(root, window, true)
    }

    /// One row for each path.
    pub(crate) fn all(root: &'a Node<'a>) -> Vec<Row<'a>> {
        Self::lay_out(root, 0..usize::MAX, false).rows
    }

    fn lay_out(root: &'a Node<'a>, window: std::ops::Range<usize>, is_condensed: bool) -> Self {
        let mut rows = Self { rows: Vec::new(), entries: 0, too_long_paths: 0, window, is_condensed };
        let top = Row {
            node: root,
            path: String::new(),
            is_repeated: false,
            entry: None,
            parent: None,
            is_whole: false,
            key: &[],
            presence: (1, 1),
            more_links: Vec::new(),
            level: 0,
        };
        rows.add(top, true);
        rows
    }

    /// The indices of the rows, the most important first. What holds a row comes before it.
    pub(crate) fn by_priority(&self) -> Vec<usize> {
        let first_entry = self.rows.iter().position(|row| row.entry.is_some());
        let mut order: Vec<_> = (0..self.rows.len()).collect();
        // The first entry always gets a row, so that the next page starts after it.
        let level = |index: usize| {
            if first_entry.is_some_and(|first| index <= first) { 0 } else { self.rows[index].level + 1 }
        };
        order.sort_by_key(|&index| (level(index), Reverse(self.rows[index].node.bytes)));
        order
    }

    /// With `is_implied`, a plain object needs no row: the paths below it say all that one would.
    fn add(&mut self, mut row: Row<'a>, is_implied: bool) {
        let node = row.node;
        if row.path.len() > MAX_PATH_LEN {
            self.too_long_paths += 1;
            return;
        }
        row.is_whole = !row.is_repeated && row.entry.is_some() && describe::whole(node).is_some();
        let is_plain = node.objects.count == node.count
            && !node.is_unopened
            && !node.fields.is_empty()
            && row.presence.0 >= row.presence.1;
        let has_row =
            !self.is_condensed || row.is_whole || !is_plain || !(is_implied || node.fields.len() <= 2);
        let path = row.path.clone();
        let is_repeated = row.is_repeated;
        let entry = row.entry;
        let is_whole = row.is_whole;
        let (parent, level) =
            if has_row { (Some(self.rows.len()), row.level + 1) } else { (row.parent, row.level) };
        let is_ever_absent = row.presence.0 < row.presence.1;
        if has_row {
            self.rows.push(row);
        }
        if is_whole {
            return;
        }
        let child = |node, path, is_repeated, entry, key, presence, level| Row {
            node,
            path,
            is_repeated,
            entry,
            parent,
            is_whole: false,
            key,
            presence,
            more_links: Vec::new(),
            level,
        };
        // Without `?`, jq stops at the first value of another type.
        let unless_all = |count: usize| if count < node.count { "?" } else { "" };
        if let Some(each) = node.each.as_deref().filter(|each| each.count > 0) {
            let lists =
                if is_ever_absent || path.contains('?') { 0 } else { node.arrays.count + node.objects.count };
            let lists = if self.may_be_null(parent) { 0 } else { lists };
            self.add(
                child(each, format!("{path}[]{}", unless_all(lists)), true, entry, &[], (1, 1), level),
                true,
            );
        }
        let mut fields: Vec<_> = node.fields.iter().filter(|(_, field)| field.count > 0).collect();
        fields.sort_by_key(|(_, field)| Reverse(field.bytes));
        // Some APIs give each record dozens of links, which would be most of the map.
        let is_plain_link = |(key, field): &&(&[u8], Node)| {
            key.len() <= 40 && field.strings.lengths.count == node.count && is_link(field)
        };
        let links: Vec<_> = fields
            .iter()
            .copied()
            .filter(is_plain_link)
            .map(|(key, _)| *key)
            .take(MAX_FOLDED_LINKS)
            .collect();
        let links = if self.is_condensed && is_repeated && links.len() > 3 { links } else { Vec::new() };
        fields.retain(|(key, _)| !links.iter().skip(1).any(|link| link == key));
        for (key, field) in fields {
            let entry = entry.unwrap_or_else(|| {
                self.entries += 1;
                self.entries - 1
            });
            if self.window.contains(&entry) {
                let path = format!(
                    "{path}{}{}",
                    Step::Key(key).written(),
                    unless_all(node.objects.count + node.nulls)
                );
                let presence = (field.count, node.objects.count);
                let more_links = if links.first() == Some(key) { links[1..].to_vec() } else { Vec::new() };
                let level = level + usize::from(is_repeated && is_low_value(field, presence.1));
                self.add(
                    Row { more_links, ..child(field, path, is_repeated, Some(entry), key, presence, level) },
                    false,
                );
            }
        }
    }

    /// Whether the path of this row, or of one that holds it, can give null.
    fn may_be_null(&self, row: Option<usize>) -> bool {
        std::iter::successors(row, |&index| self.rows[index].parent).any(|index| {
            self.rows[index].node.nulls > 0 || self.rows[index].presence.0 < self.rows[index].presence.1
        })
    }
}

/// Links, fields that are always null, and rare ones: often the largest or the most, seldom what is wanted.
fn is_low_value(field: &Node, objects: usize) -> bool {
    is_link(field) || field.nulls == field.count || field.count * 20 < objects
}

pub(super) fn is_link(field: &Node) -> bool {
    let scheme = field.largest.strip_prefix(b"\"http").map(|rest| rest.strip_prefix(b"s").unwrap_or(rest));
    scheme.is_some_and(|rest| rest.starts_with(b":/") || rest.starts_with(b":\\/"))
}
