//! What can be asked of stored content.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use freeboard_util::format::truncate;

use crate::ViewError;

/// The arguments of a read. The default is the empty query, whose answer is the first view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// A jq filter. It goes first; the rest work on what it chose.
    pub jq: Option<String>,
    /// Lines of the stored bytes, or of the string that `jq` chose.
    pub lines: Option<Lines>,
    /// A regular expression.
    pub grep: Option<String>,
    /// How many lines to show on each side of a match of `grep`.
    pub context: Option<usize>,
    /// What `grep` gives in place of the lines that match.
    pub output: Option<GrepOutput>,
    /// Words, by which records, lines or passages are ranked.
    pub search: Option<String>,
    /// Asks for a map of this depth.
    pub max_depth: Option<NonZeroUsize>,
    /// The most items, lines or matches on a page, or entries at the top of a map.
    pub limit: Option<NonZeroUsize>,
    /// How many of those to skip; with `lines`, how many bytes.
    pub offset: Option<usize>,
}

impl Query {
    pub(crate) fn jq(filter: String) -> Self {
        Self { jq: Some(filter), ..Self::default() }
    }

    /// The same question, from `offset` on.
    pub(crate) fn continued(&self, offset: usize) -> Self {
        Self { offset: Some(offset), ..self.clone() }
    }

    pub(crate) fn is_search(&self) -> bool {
        self.grep.is_some() || self.search.is_some()
    }

    pub(crate) fn page_len(&self) -> usize {
        self.limit.map_or(usize::MAX, NonZeroUsize::get)
    }
}

/// A shorter answer to `grep` than the lines that match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrepOutput {
    /// How many matches there are.
    Count,
    /// The text that matched, once for each different one, with its count.
    Matches,
}

impl GrepOutput {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Matches => "matches",
        }
    }
}

impl FromStr for GrepOutput {
    type Err = ViewError;

    fn from_str(text: &str) -> Result<Self, ViewError> {
        [Self::Count, Self::Matches].into_iter().find(|output| output.name() == text).ok_or_else(|| {
            let given = truncate(text, 40);
            ViewError::BadQuery(format!(
                "output is count or matches, not {given:?}. For whole lines, leave it out."
            ))
        })
    }
}

/// A range of lines, counted from 1: `120-180`, `120-` or `120`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    pub(crate) first: usize,
    pub(crate) last: Option<usize>,
}

impl Lines {
    /// Every line.
    pub const ALL: Self = Self { first: 1, last: None };
}

impl FromStr for Lines {
    type Err = ViewError;

    fn from_str(text: &str) -> Result<Self, ViewError> {
        let bad = |why: &str| ViewError::BadQuery(format!("lines {:?} {why}.", truncate(text, 40)));
        let number = |text: &str| {
            let parsed = text.trim().parse::<NonZeroUsize>().map(NonZeroUsize::get);
            parsed.map_err(|_| bad("is not a range such as \"120-180\" or \"120-\", counted from 1"))
        };
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let first = number(first)?;
        let last = (!last.trim().is_empty()).then(|| number(last)).transpose()?;
        if last.is_some_and(|last| last < first) {
            Err(bad("ends before it starts"))
        } else {
            Ok(Self { first, last })
        }
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-", self.first)?;
        self.last.map_or(Ok(()), |last| write!(formatter, "{last}"))
    }
}
