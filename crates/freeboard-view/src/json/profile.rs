//! Gathers what a map says about a document: one node for each path, with `[]` for every index.

use std::borrow::Cow;
use std::collections::HashMap;

use freeboard_json::{Cursor, Kind, SyntaxError, unescape};

use super::stats::{IntoStored, NumberStats, SizeStats, StringStats, ValueCounts, is_same};

pub(crate) const DEFAULT_DEPTH: usize = 3;

/// These bound the recursion and the memory, whatever the document.
const MAX_NESTING: usize = 48;
const MAX_NODES: usize = 10_000;
const MAX_FIELDS: usize = 1000;
const MAX_PASSES: usize = 4;

#[derive(Debug)]
pub(crate) struct Profile<'a> {
    pub(crate) json: &'a [u8],
    pub(crate) root: Node<'a>,
    pub(crate) max_depth: usize,
}

/// All values at one path.
#[derive(Debug, Default)]
pub(crate) struct Node<'a> {
    pub(crate) count: usize,
    pub(crate) bytes: usize,
    /// The largest of them as it is written, and where it starts.
    pub(crate) largest: Cow<'a, [u8]>,
    pub(crate) largest_at: usize,
    pub(crate) nulls: usize,
    pub(crate) trues: usize,
    pub(crate) falses: usize,
    pub(crate) numbers: NumberStats<'a>,
    pub(crate) strings: StringStats<'a>,
    pub(crate) distinct: ValueCounts<'a>,
    /// The numbers of entries of its arrays, and of its objects.
    pub(crate) arrays: SizeStats,
    pub(crate) objects: SizeStats,
    /// The items of its arrays, and the values of its objects if they are keyed.
    pub(crate) each: Option<Box<Node<'a>>>,
    /// By key, still escaped, in the order of first sight.
    pub(crate) fields: Vec<(&'a [u8], Node<'a>)>,
    /// By the key's text, however it is escaped.
    field_index: HashMap<Cow<'a, [u8]>, usize>,
    /// Which of its parent's objects had it last, from 1.
    last_seen_in: usize,
    /// Its objects' keys are names of things, not of fields.
    pub(crate) is_keyed: bool,
    /// It has entries that were not looked into.
    pub(crate) is_unopened: bool,
}

impl<'a> Profile<'a> {
    /// Checks `json` on the way. With `list_top`, the top object's keys stay apart if there are few enough.
    pub(crate) fn of(json: &'a [u8], max_depth: usize, list_top: bool) -> Result<Self, SyntaxError> {
        let mut root = Node::default();
        let mut skips_overwritten = false;
        for pass in 1..=MAX_PASSES {
            let nodes_left = MAX_NODES - root.size().min(MAX_NODES);
            let mut scan =
                Scan { cursor: Cursor::new(json), nodes_left, has_repeated_key: false, skips_overwritten };
            scan.value(&mut root, Level { depth_left: max_depth, nesting: 0, is_item: false })?;
            scan.cursor.finish()?;
            skips_overwritten |= scan.has_repeated_key;
            // An object shows itself as keyed, or as repeating a key, only once it has been read, so it is read again.
            if pass == MAX_PASSES || !(root.mark_keyed(list_top) || scan.has_repeated_key) {
                break;
            }
            root.clear();
        }
        Ok(Self { json, root, max_depth })
    }
}

impl<'a> Node<'a> {
    /// Adds a value that does not outlive this call.
    #[inline]
    pub(crate) fn add_copy(&mut self, kind: Kind, written: &[u8]) {
        self.add(kind, written, 0, copied);
    }

    /// The same for a number that has been read already.
    #[inline(always)]
    pub(crate) fn add_short_copy(&mut self, written: &[u8], short: (i64, u32)) {
        self.numbers.add_read(written, Some(short), copied);
        self.add_spelling(Kind::Number, written, 0, copied);
    }

    #[inline(always)]
    fn add<'v>(&mut self, kind: Kind, written: &'v [u8], start: usize, keep: impl IntoStored<'v, 'a>) {
        match kind {
            Kind::Null => self.nulls += 1,
            Kind::Bool if written == b"true" => self.trues += 1,
            Kind::Bool => self.falses += 1,
            Kind::Number => self.numbers.add(written, keep),
            Kind::String => self.strings.add(written, keep),
            Kind::Array | Kind::Object => {}
        }
        self.add_spelling(kind, written, start, keep);
    }

    #[inline(always)]
    fn add_spelling<'v>(
        &mut self,
        kind: Kind,
        written: &'v [u8],
        start: usize,
        keep: impl IntoStored<'v, 'a>,
    ) {
        // The counts of numbers are shown only if there are few.
        if kind == Kind::String || (kind == Kind::Number && !self.distinct.overflowed) {
            self.distinct.add(written, start, keep);
        }
        if written.len() > self.largest.len() {
            self.largest = keep(written);
            self.largest_at = start;
        }
        self.count += 1;
        self.bytes += written.len();
    }

    /// Whether one string, at some depth, is most of it.
    pub(crate) fn is_mostly_one_string(&self) -> bool {
        let is_most = |inner: &&Self| inner.largest.len() * 2 > self.largest.len();
        self.largest.starts_with(b"\"")
            || self.children().find(is_most).is_some_and(Self::is_mostly_one_string)
    }

    /// The first key of the largest value, if that is an object and the key is of a size to show.
    pub(crate) fn first_key(&self) -> Option<&[u8]> {
        let mut cursor = Cursor::new(&self.largest);
        let has_keys = cursor.kind() == Kind::Object && cursor.enter(Kind::Object);
        cursor.key().ok().filter(|key| has_keys && key.len() <= 200)
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        self.fields.iter().map(|(_, field)| field).chain(self.each.as_deref())
    }

    fn children_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        self.fields.iter_mut().map(|(_, field)| field).chain(self.each.as_deref_mut())
    }

    /// How many values were seen at this path and below it.
    pub(crate) fn values(&self) -> usize {
        self.count + self.children().map(Self::values).sum::<usize>()
    }

    fn size(&self) -> usize {
        1 + self.children().map(Self::size).sum::<usize>()
    }

    /// Marks the objects whose keys look like names. The fewer the keys, the more evidence that takes.
    /// Returns whether any was marked.
    fn mark_keyed(&mut self, keep_apart: bool) -> bool {
        let fields = self.fields.len();
        let objects = self.objects.count;
        let most_are = |count: fn(&Self) -> usize| {
            self.fields.iter().filter(|(_, field)| count(field) == field.count).count() * 10 >= fields * 9
        };
        let has_common_key = self.fields.iter().any(|(_, field)| field.count * 2 > objects);
        let is_uniform = || most_are(|field| field.objects.count) || most_are(|field| field.arrays.count);
        let looks_keyed = match fields {
            0..=16 => false,
            17..=50 => !has_common_key,
            51..=200 => !has_common_key || is_uniform(),
            _ => !has_common_key || is_uniform() || objects == 1,
        };
        if fields == MAX_FIELDS || (looks_keyed && !keep_apart) {
            self.is_keyed = true;
            self.fields = Vec::new();
            self.field_index = HashMap::new();
            return true;
        }
        self.children_mut().fold(false, |marked, child| child.mark_keyed(false) | marked)
    }

    /// Forgets the figures and keeps the structure.
    fn clear(&mut self) {
        self.children_mut().for_each(Self::clear);
        let Self { each, fields, field_index, is_keyed, .. } = std::mem::take(self);
        *self = Self { each, fields, field_index, is_keyed, ..Self::default() };
    }
}

fn copied<'a>(value: &[u8]) -> Cow<'a, [u8]> {
    Cow::Owned(value.to_vec())
}

#[derive(Clone, Copy)]
struct Level {
    depth_left: usize,
    nesting: usize,
    /// The value is an item of an array or of a keyed object.
    is_item: bool,
}

impl Level {
    /// The level of an entry. An array's items cost no depth, nor do their fields; an array in an array does.
    fn below(self, is_item: bool) -> Option<Self> {
        let depth_left = self.depth_left.checked_sub(usize::from(is_item == self.is_item))?;
        (self.nesting < MAX_NESTING).then_some(Self { depth_left, nesting: self.nesting + 1, is_item })
    }
}

struct Scan<'a> {
    cursor: Cursor<'a>,
    nodes_left: usize,
    has_repeated_key: bool,
    /// Of the values of one key in one object, only the last counts, as in jq. That takes a second look at each object.
    skips_overwritten: bool,
}

impl<'a> Scan<'a> {
    #[inline(always)]
    fn value(&mut self, node: &mut Node<'a>, level: Level) -> Result<(), SyntaxError> {
        let start = self.cursor.position();
        let kind = self.cursor.kind();
        let written = if kind.is_container() {
            self.container(node, kind, level)?;
            self.cursor.since(start)
        } else {
            self.cursor.scalar()?
        };
        node.add(kind, written, start, Cow::Borrowed);
        Ok(())
    }

    fn container(&mut self, node: &mut Node<'a>, kind: Kind, level: Level) -> Result<(), SyntaxError> {
        let is_list = kind == Kind::Array || node.is_keyed;
        let below = level.below(is_list);
        let mut entries = 0;
        let mut expected = 0;
        let last_places =
            if self.skips_overwritten && kind == Kind::Object { Some(self.last_places()?) } else { None };
        let mut more = self.cursor.enter(kind);
        while more {
            let key = if kind == Kind::Object { self.cursor.key()? } else { &[] };

            if last_places
                .as_ref()
                .is_some_and(|places| places.get(&unescape(key)) != Some(&self.cursor.position()))
            {
                self.cursor.value()?;
                more = self.cursor.more(kind)?;
                continue;
            }
            let child = match below {
                None => None,
                Some(_) if is_list => self.each(node, level),
                Some(_) => self.field(node, key, &mut expected, level),
            };
            match child.zip(below) {
                Some((child, below)) => self.value(child, below)?,
                None => {
                    self.cursor.value()?;
                    node.is_unopened = true;
                }
            }
            entries += 1;
            more = self.cursor.more(kind)?;
        }
        let sizes = if kind == Kind::Array { &mut node.arrays } else { &mut node.objects };
        sizes.add(entries);
        Ok(())
    }

    /// Where the last value of each key starts, in the object that comes next.
    #[cold]
    fn last_places(&self) -> Result<HashMap<Cow<'a, [u8]>, usize>, SyntaxError> {
        let mut cursor = self.cursor.clone();
        let mut places = HashMap::new();
        let mut more = cursor.enter(Kind::Object);
        while more {
            places.insert(unescape(cursor.key()?), cursor.position());
            cursor.value()?;
            more = cursor.more(Kind::Object)?;
        }
        Ok(places)
    }

    #[inline]
    fn each<'n>(&mut self, node: &'n mut Node<'a>, level: Level) -> Option<&'n mut Node<'a>> {
        if node.each.is_none() && self.may_add_node(level) {
            node.each = Some(Box::default());
        }
        node.each.as_deref_mut()
    }

    /// Records mostly have their keys in one order, so the `expected` field is tried first.
    #[inline]
    fn field<'n>(
        &mut self,
        node: &'n mut Node<'a>,
        key: &'a [u8],
        expected: &mut usize,
        level: Level,
    ) -> Option<&'n mut Node<'a>> {
        let index = if node.fields.get(*expected).is_some_and(|(known, _)| is_same(known, key)) {
            *expected
        } else if let Some(&index) = node.field_index.get(&unescape(key)) {
            index
        } else if node.fields.len() < MAX_FIELDS && self.may_add_node(level) {
            node.field_index.insert(unescape(key), node.fields.len());
            node.fields.push((key, Node::default()));
            node.fields.len() - 1
        } else {
            return None;
        };
        *expected = index + 1;
        let field = &mut node.fields[index].1;
        let object = node.objects.count + 1;
        self.has_repeated_key |= std::mem::replace(&mut field.last_seen_in, object) == object;
        Some(field)
    }

    /// The top is always described: a cursor tends to come last.
    fn may_add_node(&mut self, level: Level) -> bool {
        self.nodes_left = self.nodes_left.saturating_sub(1);
        self.nodes_left > 0 || level.nesting == 0
    }
}
