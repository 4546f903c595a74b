//! Navigating a document that is known to be valid.

use std::borrow::Cow;
use std::ops::Range;

use freeboard_util::text::into_text;

use crate::{Cursor, Kind, SyntaxError, unescape, without_bom};

/// Only this many levels are indexed, which bounds the memory that the index takes.
const INDEXED_LEVELS: usize = 16;
/// The entries between two checkpoints.
const CHECKPOINT_INTERVAL: usize = 256;

/// A valid document.
#[derive(Debug)]
pub struct Json<'a> {
    bytes: &'a [u8],
    index: Cow<'a, Index>,
}

/// What one pass over a document has found, by which later ones skip most of it.
#[derive(Clone, Debug)]
pub struct Index {
    root: Range<usize>,
    /// In the order of their starts.
    long_values: Vec<Range<usize>>,
    /// Sorted.
    checkpoints: Vec<Checkpoint>,
}

/// An entry of a long container, from which a search by position can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Checkpoint {
    container_start: usize,
    /// How many entries come before it.
    position: usize,
    start: usize,
}

impl<'a> Json<'a> {
    /// Checks that `bytes` are one value, after an optional byte-order mark.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, SyntaxError> {
        let mut cursor = Cursor::at(bytes, bytes.len() - without_bom(bytes).len());
        let start = cursor.position();
        let mut long_values = Vec::new();
        let mut checkpoints = Vec::new();
        let min_indexed_len = min_indexed_len(bytes.len());
        let root = cursor.visit_values::<INDEXED_LEVELS>(|span, container, count| {
            if count.is_multiple_of(CHECKPOINT_INTERVAL) {
                checkpoints.push(Checkpoint {
                    container_start: container,
                    position: count - 1,
                    start: span.start,
                });
            }
            if span.len() >= min_indexed_len {
                long_values.push(span);
            }
        })?;
        cursor.finish()?;
        long_values.sort_unstable_by_key(|span| span.start);
        checkpoints.sort_unstable();
        Ok(Self {
            bytes,
            index: Cow::Owned(Index { root: start..start + root.len(), long_values, checkpoints }),
        })
    }

    /// Opens `bytes` without parsing them again, with the `index` that parsing them gave.
    pub fn indexed(bytes: &'a [u8], index: &'a Index) -> Self {
        Self { bytes, index: Cow::Borrowed(index) }
    }

    /// The index, to keep for [`Self::indexed`].
    pub fn into_index(self) -> Index {
        self.index.into_owned()
    }

    /// The whole value.
    pub fn root(&self) -> Value<'_> {
        Value { json: self, start: self.index.root.start, end: self.index.root.end }
    }
}

/// The ends of values of at least this length are remembered, so that passing one again costs nothing.
fn min_indexed_len(document_len: usize) -> usize {
    // Each level of a message or a request is looked through many times. In a large document, memory counts for more.
    match document_len {
        ..4096 => 24,
        4096..4_000_000 => 256,
        _ => 4096,
    }
}

/// A value within a [`Json`].
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    json: &'a Json<'a>,
    start: usize,
    end: usize,
}

impl<'a> Value<'a> {
    /// The value's type.
    pub fn kind(self) -> Kind {
        Kind::of(self.json.bytes[self.start])
    }

    /// The value as it is written.
    pub fn raw(self) -> &'a [u8] {
        &self.json.bytes[self.span()]
    }

    /// Where it lies in the bytes that were parsed.
    pub fn span(self) -> Range<usize> {
        self.start..self.end
    }

    /// If it is a string, what is between its quotes, still escaped.
    pub fn escaped(self) -> Option<&'a [u8]> {
        (self.kind() == Kind::String).then(|| &self.json.bytes[self.start + 1..self.end - 1])
    }

    /// If it is a string, its unescaped contents, byte for byte.
    pub fn bytes(self) -> Option<Cow<'a, [u8]>> {
        self.escaped().map(unescape)
    }

    /// If it is a string, its unescaped contents, with U+FFFD for what is not Unicode.
    pub fn text(self) -> Option<Cow<'a, str>> {
        self.bytes().map(into_text)
    }

    /// Whether it is a string equal to `text`.
    pub fn is(self, text: &str) -> bool {
        self.escaped().is_some_and(|escaped| unescapes_to(escaped, text.as_bytes()))
    }

    /// If it is an object, the value under `key`. Of two equal keys the last counts, as in other parsers.
    pub fn get(self, key: impl AsRef<[u8]>) -> Option<Self> {
        self.members().filter(|(name, _)| unescapes_to(name, key.as_ref())).last().map(|(_, value)| value)
    }

    /// Like [`Self::get`], but null counts as absent.
    pub fn field(self, key: impl AsRef<[u8]>) -> Option<Self> {
        self.get(key).and_then(Self::non_null)
    }

    /// The value itself, unless it is null.
    pub fn non_null(self) -> Option<Self> {
        (self.kind() != Kind::Null).then_some(self)
    }

    /// The keys, still escaped, and the values of an object. Other types have none.
    pub fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> + Clone {
        self.entries_of(Kind::Object)
    }

    /// The items of an array. Other types have none.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.entries_of(Kind::Array).map(|(_, item)| item)
    }

    /// The item of an array at `position`, which is found without passing most of those before it.
    pub fn item(self, position: usize) -> Option<Self> {
        let checkpoints = &self.json.index.checkpoints;
        let passed = checkpoints.partition_point(|checkpoint| {
            (checkpoint.container_start, checkpoint.position) <= (self.start, position)
        });
        match checkpoints[..passed].last() {
            Some(checkpoint) if checkpoint.container_start == self.start && self.kind() == Kind::Array => {
                self.entries_from(Cursor::at(self.json.bytes, checkpoint.start), true, Kind::Array)
                    .nth(position - checkpoint.position)
                    .map(|(_, item)| item)
            }
            _ => self.items().nth(position),
        }
    }

    /// The members of an object, or the items of an array with an empty key each.
    pub fn entries(self) -> impl Iterator<Item = (&'a [u8], Self)> + Clone {
        self.entries_of(if self.kind() == Kind::Array { Kind::Array } else { Kind::Object })
    }

    fn entries_of(self, kind: Kind) -> impl Iterator<Item = (&'a [u8], Self)> + Clone {
        let mut cursor = Cursor::at(self.json.bytes, self.start);
        let more = self.kind() == kind && cursor.enter(kind);
        self.entries_from(cursor, more, kind)
    }

    fn entries_from(
        self,
        mut cursor: Cursor<'a>,
        mut more: bool,
        kind: Kind,
    ) -> impl Iterator<Item = (&'a [u8], Self)> + Clone {
        let json = self.json;
        let from = |spans: &'a [Range<usize>], at| &spans[spans.partition_point(|span| span.start < at)..];
        let mut long_ahead = if more { from(&json.index.long_values, cursor.position()) } else { &[] };
        std::iter::from_fn(move || {
            if !more {
                return None;
            }
            let key = if kind == Kind::Object { cursor.key().ok()? } else { &[] };
            let start = cursor.position();
            match long_ahead.first().filter(|span| span.start == start) {
                Some(span) => {
                    cursor.advance_to(span.end);
                    long_ahead = from(long_ahead, span.end);
                }
                None => drop(cursor.value().ok()?),
            }
            let end = start + cursor.since(start).len();
            more = cursor.more(kind).ok()?;
            Some((key, Self { json, start, end }))
        })
    }
}

fn unescapes_to(escaped: &[u8], text: &[u8]) -> bool {
    // An escape is at most six times as long as what it stands for.
    (text.len()..=text.len() * 6).contains(&escaped.len())
        && escaped.first().is_none_or(|first| *first == b'\\' || text.first() == Some(first))
        && *unescape(escaped) == *text
}
