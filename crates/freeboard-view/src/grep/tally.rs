//! Counts what a search matched, so that a text that comes many times is shown once.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use freeboard_util::format::thousands;
use freeboard_util::text::decode_lossy;
use regex::bytes::Regex;

/// How far past the earliest end of a match its real end is looked for at first.
const LOOKAHEAD: usize = 256;

/// Different texts in the order of first sight.
pub(super) struct Tally {
    /// By text: its place in that order, where it was first seen, and its count.
    texts: HashMap<Vec<u8>, (usize, String, usize), FixedState>,
    max_texts: usize,
    /// There were more than it tells apart. The counts of those that it has are still exact.
    pub(super) overflowed: bool,
}

impl Tally {
    pub(super) fn new(max_texts: usize) -> Self {
        Self { texts: HashMap::default(), max_texts, overflowed: false }
    }

    pub(super) fn add(&mut self, text: &[u8], place: &dyn Fn() -> String) {
        if let Some((_, _, count)) = self.texts.get_mut(text) {
            *count += 1;
        } else if self.texts.len() < self.max_texts {
            self.texts.insert(text.into(), (self.texts.len(), place(), 1));
        } else {
            self.overflowed = true;
        }
    }

    pub(super) fn len(&self) -> usize {
        self.texts.len()
    }

    /// `12 (×340): text`, for each text.
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let mut texts = Vec::from_iter(&self.texts);
        texts.sort_unstable_by_key(|(_, (order, ..))| *order);
        texts.into_iter().map(|(text, (_, place, count))| {
            let times = if *count > 1 { format!(" (×{})", thousands(*count)) } else { String::new() };
            format!("{place}{times}: {}", decode_lossy(text))
        })
    }
}

/// Every match in `line` that is not empty. `find_iter` can read to the end of the line for each one.
pub(super) fn matches<'t>(regex: &Regex, line: &'t [u8]) -> impl Iterator<Item = &'t [u8]> {
    let mut from = 0;
    let next = move || {
        let earliest_end = (from <= line.len()).then(|| regex.shortest_match_at(line, from)).flatten()?;
        let near = &line[..line.len().min(earliest_end + LOOKAHEAD)];
        let found = regex.find_at(near, from).filter(|found| found.end() < near.len());
        let found = found.or_else(|| regex.find_at(line, from))?;
        from = found.end() + usize::from(found.is_empty());
        Some(found.as_bytes())
    };
    std::iter::from_fn(next).filter(|text| !text.is_empty())
}
