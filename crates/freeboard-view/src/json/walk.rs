//! Visits every value of a valid document in order, knowing the path to each.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::ControlFlow;

use freeboard_json::{Cursor, Kind};

use super::path::{self, Step};

/// What is nested deeper is one leaf, which bounds the memory that a path takes.
const MAX_DEPTH: usize = 200;

pub(crate) struct Visit<'a, 'json> {
    steps: &'a [Step<'json>],
    pub(crate) kind: Kind,
    /// Where the value starts.
    pub(crate) offset: usize,
    /// The value as it is written, unless its entries are visited next.
    pub(crate) leaf: Option<&'json [u8]>,
}

impl<'json> Visit<'_, 'json> {
    pub(crate) fn path(&self) -> String {
        path::written(self.steps)
    }

    /// The key that it stands under, still escaped.
    pub(crate) fn key(&self) -> Option<&'json [u8]> {
        if let Some(Step::Key(key)) = self.steps.last() { Some(key) } else { None }
    }
}

/// Returns what `visit` stopped with.
pub(crate) fn walk<'json, T>(
    json: &'json [u8],
    mut visit: impl FnMut(&Visit<'_, 'json>) -> ControlFlow<T>,
) -> Option<T> {
    let mut cursor = Cursor::new(json);
    let mut steps = Vec::new();
    loop {
        let kind = cursor.kind();
        let offset = cursor.position();
        let opens = kind.is_container() && steps.len() < MAX_DEPTH;
        let leaf = if opens { None } else { Some(cursor.value().ok()?) };
        if let ControlFlow::Break(found) = visit(&Visit { steps: &steps, kind, offset, leaf }) {
            return Some(found);
        }
        if opens && cursor.enter(kind) {
            steps.push(if kind == Kind::Object { Step::Key(cursor.key().ok()?) } else { Step::Index(0) });
            continue;
        }
        loop {
            match steps.last_mut()? {
                Step::Index(index) if cursor.more(Kind::Array).ok()? => *index += 1,
                Step::Key(key) if cursor.more(Kind::Object).ok()? => *key = cursor.key().ok()?,
                _ => {
                    steps.pop();
                    continue;
                }
            }
            break;
        }
    }
}

/// The written steps to the values that start at `offsets`, in one pass.
pub(crate) fn paths_to(json: &[u8], mut offsets: Vec<usize>) -> HashMap<usize, String> {
    offsets.sort_unstable_by_key(|&offset| Reverse(offset));
    let mut paths = HashMap::new();
    walk(json, |place| {
        while let Some(offset) = offsets.pop_if(|offset| *offset <= place.offset) {
            paths.insert(offset, place.path());
        }
        if offsets.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    paths
}
