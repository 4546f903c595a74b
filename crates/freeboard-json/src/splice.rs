//! Edits that leave every other byte as it was.

use std::ops::Range;

use crate::{Value, quote};

/// Changes to parts of one value. The parts must not overlap.
#[derive(Debug)]
pub struct Splice<'a> {
    whole: Value<'a>,
    edits: Vec<(Range<usize>, Vec<u8>)>,
}

impl<'a> Splice<'a> {
    /// Starts an edit of `whole`.
    pub fn new(whole: Value<'a>) -> Self {
        Self { whole, edits: Vec::new() }
    }

    /// Puts `json` in the place of `part`.
    pub fn replace(&mut self, part: Value<'a>, json: impl Into<Vec<u8>>) {
        self.edits.push((part.span(), json.into()));
    }

    /// Gives `key` the value `json` in `object`, where it stands or else last.
    pub fn set(&mut self, object: Value<'a>, key: &str, json: impl Into<Vec<u8>>) {
        match object.get(key) {
            Some(old) => self.replace(old, json),
            None => self.push(object, [quote(key).as_bytes(), b":", &json.into()].concat()),
        }
    }

    /// Adds `entry` at the end of an array or object.
    pub fn push(&mut self, container: Value<'a>, entry: impl Into<Vec<u8>>) {
        let end = container.span().end - 1;
        let needs_comma =
            container.entries().next().is_some() || self.edits.iter().any(|(at, _)| at.start == end);
        let mut entry = entry.into();
        if needs_comma {
            entry.insert(0, b',');
        }
        self.edits.push((end..end, entry));
    }

    /// Removes from an array or object the entries whose values `keep` rejects. Call it at most once for each
    /// container.
    pub fn retain(&mut self, container: Value<'a>, mut keep: impl FnMut(Value<'a>) -> bool) {
        let raw = container.raw();
        let base = container.span().start;
        let mut last_end = base + 1;
        let mut is_any_kept = false;
        for (index, (_, entry)) in container.entries().enumerate() {
            if !keep(entry) {
                self.edits.push((last_end..entry.span().end, Vec::new()));
            } else if !std::mem::replace(&mut is_any_kept, true) && index > 0 {
                let comma =
                    last_end + raw[last_end - base..].iter().take_while(|&&byte| byte != b',').count();
                self.edits.push((comma..comma + 1, Vec::new()));
            }
            last_end = entry.span().end;
        }
    }

    /// Whether nothing has been changed.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The value with the changes made.
    pub fn finish(mut self) -> Vec<u8> {
        self.edits.sort_by_key(|(span, _)| span.start);
        let raw = self.whole.raw();
        let base = self.whole.span().start;
        let mut out = Vec::new();
        let mut copied = 0;
        for (span, json) in self.edits {
            out.extend_from_slice(&raw[copied..span.start - base]);
            out.extend_from_slice(&json);
            copied = span.end - base;
        }
        out.extend_from_slice(&raw[copied..]);
        out
    }
}

/// Joins `items`, each of which is JSON already, into a JSON array.
pub fn array<T: AsRef<[u8]>>(items: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut array = vec![b'['];
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            array.push(b',');
        }
        array.extend_from_slice(item.as_ref());
    }
    array.push(b']');
    array
}
