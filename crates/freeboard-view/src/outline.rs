//! The parts of a text that have names: its headings, definitions or files.

use freeboard_util::format::span;

use crate::digest::{Section, SectionKind};
use crate::{Lines, Query};

/// Bounds the memory. Parts after this many are counted only.
const MAX_PARTS: usize = 100_000;
const SHARE: usize = 2000;

#[derive(Debug)]
pub(crate) struct OutlineEntry {
    pub(crate) name: String,
    pub(crate) first: usize,
    pub(crate) last: usize,
    /// A part is within the nearest before it that has a lower level.
    pub(crate) level: usize,
}

/// In the order of the text.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    pub(crate) parts: Vec<OutlineEntry>,
    pub(crate) count: usize,
    /// Those whose last line is not known yet.
    open: Vec<usize>,
}

impl Outline {
    pub(crate) fn open(&mut self, first: usize, level: usize, name: impl FnOnce() -> String) {
        self.close(level, first - 1);
        self.count += 1;
        if self.parts.len() < MAX_PARTS {
            self.open.push(self.parts.len());
            self.parts.push(OutlineEntry { name: name(), first, last: first, level });
        }
    }

    /// Ends the parts of `level` or deeper at the line `last`.
    pub(crate) fn close(&mut self, level: usize, last: usize) {
        while let Some(index) = self.open.pop_if(|index| self.parts[*index].level >= level) {
            self.parts[index].last = last;
        }
    }

    pub(crate) fn starts_at(&self, line: usize) -> bool {
        self.parts.binary_search_by_key(&line, |part| part.first).is_ok()
    }

    /// The names of the innermost parts that hold `line`, the outer first.
    pub(crate) fn around(&self, line: usize) -> Vec<&str> {
        let before = &self.parts[..self.parts.partition_point(|part| part.first <= line)];
        let ancestors = before.iter().rev().take(200).filter(|part| part.last >= line).take(2);
        Vec::from_iter(ancestors.map(|part| part.name.as_str())).into_iter().rev().collect()
    }

    /// The outer levels come first. Of a level that is too long, the start is shown, and then parts from all
    /// through it.
    pub(crate) fn section(&self, title: &str) -> Section {
        let mut parts = Vec::from_iter(&self.parts);
        parts.sort_by_key(|part| part.level);
        let levels = parts.chunk_by(|a, b| a.level == b.level).flat_map(|level| {
            let mut level = Vec::from_iter(level.iter().enumerate());
            level.sort_by_key(|(at, _)| if *at < 24 { 0 } else { usize::BITS - at.trailing_zeros() });
            level.into_iter().map(|(_, part)| part)
        });
        let entries =
            levels.map(|part| (part.first, format!("{}: {}", span(part.first, part.last), part.name)));
        // A list that cannot be whole is only a guide, and need not be long.
        let share = if self.count > 200 { SHARE * 2 / 3 } else { SHARE };
        Section::new(title, SectionKind::List(self.count), share).of(entries)
    }

    /// Reads a part of a handy size, as an example.
    pub(crate) fn example(&self, label: &str, text_at: Option<&str>) -> Option<(String, Query)> {
        let part = self.parts.iter().find(|part| (3..200).contains(&(part.last - part.first)))?;
        let lines = Some(Lines { first: part.first, last: Some(part.last) });
        Some((label.into(), Query { jq: text_at.map(Into::into), lines, ..Query::default() }))
    }

    /// Searches for words that are sure to be there, as an example.
    pub(crate) fn search(&self) -> Option<(String, Query)> {
        let words = self.parts.iter().flat_map(|part| part.name.split(|c: char| !c.is_alphanumeric()));
        let word =
            words.take(20).filter(|word| (3..60).contains(&word.len())).max_by_key(|word| word.len())?;
        Some(("Find by words".into(), Query { search: Some(word.into()), ..Query::default() }))
    }
}
