//! A read of a stored result, with typed arguments.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use freeboard_view::{GrepOutput, ViewError};

/// What to read of a stored result. Each method is an argument of the read tool. The default gives the first view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Query {
    rest: freeboard_view::Query,
    lines: Option<RangeInclusive<usize>>,
}

impl Query {
    /// A jq filter. It goes first, and the rest work on what it chose.
    pub fn jq(mut self, filter: impl Into<String>) -> Self {
        self.rest.jq = Some(filter.into());
        self
    }

    /// These lines, counted from 1.
    pub fn lines(mut self, lines: RangeInclusive<usize>) -> Self {
        self.lines = Some(lines);
        self
    }

    /// The lines or values that match a regular expression.
    pub fn grep(mut self, pattern: impl Into<String>) -> Self {
        self.rest.grep = Some(pattern.into());
        self
    }

    /// This many lines on each side of a match of [`Self::grep`].
    pub fn context(mut self, lines: usize) -> Self {
        self.rest.context = Some(lines);
        self
    }

    /// Only how many matches [`Self::grep`] has.
    pub fn only_count(mut self) -> Self {
        self.rest.output = Some(GrepOutput::Count);
        self
    }

    /// Only the texts that [`Self::grep`] matched, each with its count.
    pub fn only_matches(mut self) -> Self {
        self.rest.output = Some(GrepOutput::Matches);
        self
    }

    /// The records, lines or passages that go best with these words.
    pub fn search(mut self, words: impl Into<String>) -> Self {
        self.rest.search = Some(words.into());
        self
    }

    /// A map of JSON, this deep.
    pub fn max_depth(mut self, depth: usize) -> Self {
        self.rest.max_depth = NonZeroUsize::new(depth);
        self
    }

    /// The most items, lines or matches on a page.
    pub fn limit(mut self, limit: usize) -> Self {
        self.rest.limit = NonZeroUsize::new(limit);
        self
    }

    /// How many of those to skip.
    pub fn offset(mut self, offset: usize) -> Self {
        self.rest.offset = Some(offset);
        self
    }

    pub(super) fn checked(&self) -> Result<freeboard_view::Query, ViewError> {
        let lines = self.lines.as_ref().map(|lines| format!("{}-{}", lines.start(), lines.end()).parse());
        Ok(freeboard_view::Query { lines: lines.transpose()?, ..self.rest.clone() })
    }
}
