//! Sets, updates and deletes by path. A value that is not shared changes in place, which keeps a `reduce` linear.

use std::mem;

use jaq_core::ValX;
use jaq_json::Rc;

use super::access::{admits, ends, position, span};
use super::{Error, Map, Result, Value, number};

/// jq's limit on an index that makes an array grow.
const MAX_INDEX: usize = 1 << 29;

impl Value {
    /// Creates what the path lacks.
    pub(crate) fn set(&mut self, path: &[Self], new: Self) -> Result<()> {
        let [step, rest @ ..] = path else {
            *self = new;
            return Ok(());
        };
        match (&mut *self, step) {
            (Self::Null, Self::Number(_) | Self::Object(_)) => {
                *self = Vec::new().into();
                self.set(path, new)
            }
            (Self::Null, Self::String(_)) => {
                *self = Map::default().into();
                self.set(path, new)
            }
            (Self::Object(members), _) if admits(members, step) => {
                Rc::make_mut(members).entry(step.clone()).or_default().set(rest, new)
            }
            (Self::Array(items), Self::Number(index)) => {
                let at = match position(index, items.len()) {
                    Some(at) if at < MAX_INDEX => Ok(at),
                    Some(_) => Err("Array index too large"),
                    None if number::to_float(index).is_nan() => Err("Cannot set array element at NaN index"),
                    None => Err("Out of bounds negative array index"),
                };
                let at = at.map_err(Error::str)?;
                let items = Rc::make_mut(items);
                items.resize(items.len().max(at + 1), Self::Null);
                items[at].set(rest, new)
            }
            (Self::Array(items), Self::Object(step)) => {
                let span = span(ends(step), items.len())?;
                let mut slice = Self::from(items[span.clone()].to_vec());
                slice.set(rest, new)?;
                Rc::make_mut(items).splice(span, slice.items()?.iter().cloned());
                Ok(())
            }
            (Self::String(_), Self::Object(_)) => Err(Error::str("Cannot update string slices")),
            _ => Err(self.cannot_index(step)),
        }
    }

    /// Replaces what is at each path in turn. Where `update` gives nothing it deletes, last of all, so that indices
    /// stay right.
    pub(crate) fn update<'a>(
        mut self,
        paths: &[Vec<Self>],
        update: impl Fn(Self) -> Option<ValX<'a, Self>>,
    ) -> ValX<'a, Self> {
        let mut deleted = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            // A later path may lead through a value that is to be deleted, so only the last can be moved out.
            let old = if index + 1 == paths.len() { self.take(path) } else { self.get_path(path) };
            match update(old?) {
                Some(new) => self.set(path, new?)?,
                None => deleted.push(&path[..]),
            }
        }
        self.delete(deleted)?;
        Ok(self)
    }

    /// `getpath`
    pub(crate) fn get_path(&self, path: &[Self]) -> Result {
        path.iter().try_fold(self.clone(), |value, step| value.get(step))
    }

    /// Moves out what is at the path, and leaves null.
    fn take(&mut self, path: &[Self]) -> Result {
        let [step, rest @ ..] = path else { return Ok(mem::take(self)) };
        let child = match (&mut *self, step) {
            (Self::Object(members), _) => Rc::make_mut(members).get_mut(step),
            (Self::Array(items), Self::Number(index)) => {
                position(index, items.len()).and_then(|at| Rc::make_mut(items).get_mut(at))
            }
            _ => None,
        };
        match child {
            Some(child) => child.take(rest),
            None => self.get_path(path),
        }
    }

    /// Deletes all paths at once: each means what it did before any was deleted.
    pub(crate) fn delete(&mut self, mut paths: Vec<&[Self]>) -> Result<()> {
        if paths.iter().any(|path| path.is_empty()) {
            *self = Self::Null;
        }
        if paths.is_empty() || matches!(self, Self::Null) {
            return Ok(());
        }
        paths.sort_unstable();
        let mut steps = Vec::new();
        for group in paths.chunk_by(|one, other| one[0] == other[0]) {
            let (head, rest) = group[0].split_at(1);
            if rest.is_empty() {
                steps.push(&head[0]);
                continue;
            }
            let mut child = self.take(head)?;
            if !matches!(child, Self::Null) {
                child.delete(group.iter().map(|path| &path[1..]).collect())?;
                self.set(head, child)?;
            }
        }
        self.remove_children(&steps)
    }

    fn remove_children(&mut self, sorted_steps: &[&Self]) -> Result<()> {
        match (&mut *self, sorted_steps) {
            (_, []) => {}
            (Self::Object(members), [key]) => drop(Rc::make_mut(members).shift_remove(*key)),
            (Self::Object(members), keys) => {
                Rc::make_mut(members).retain(|key, _| keys.binary_search(&key).is_err());
            }
            (Self::Array(items), steps) => {
                let len = items.len();
                let mut is_kept = vec![true; len];
                for step in steps {
                    let removed = match step {
                        Self::Number(index) => {
                            position(index, len).filter(|at| *at < len).map_or(0..0, |at| at..at + 1)
                        }
                        Self::Object(step) => span(ends(step), len)?,
                        _ => return Err(self.cannot_index(step)),
                    };
                    is_kept[removed].fill(false);
                }
                let mut is_kept = is_kept.into_iter();
                Rc::make_mut(items).retain(|_| is_kept.next() == Some(true));
            }
            _ => return Err(self.error("has nothing to delete")),
        }
        Ok(())
    }
}
