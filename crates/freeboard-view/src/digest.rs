//! The first view of text that has a structure: lists of lines, of which the most important that fit are shown.

use freeboard_util::format::thousands;

use crate::writer::{Heading, ViewWriter};
use crate::{Lines, Query, View, ViewError};

/// If fewer entries than this fit, the heading is shortened first.
const MIN_USEFUL_ENTRIES: usize = 12;

#[derive(Debug, Default)]
pub(crate) struct Digest {
    /// Whole sentences on what it is and how it was read.
    pub(crate) summary: String,
    pub(crate) sections: Vec<Section>,
    /// The most useful first.
    pub(crate) calls: Vec<(String, Query)>,
    /// The filter that gives the text whose lines are numbered, if that is not what was stored.
    pub(crate) text_at: Option<&'static str>,
    /// It shows that something failed, and so has the first claim on the budget.
    pub(crate) has_failures: bool,
    /// How a run ended, in a few words of its own.
    pub(crate) outcome: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SectionKind {
    /// The first lines. `Next:` goes on after them.
    Start,
    End,
    /// A list of this many things, of which the section has the most important.
    List(usize),
    /// Lines from all through a text. Only the first of a run has its number.
    Excerpt,
}

#[derive(Debug)]
pub(crate) struct Section {
    title: String,
    kind: SectionKind,
    /// The most bytes that it takes. In a smaller budget, the sections shrink in proportion to this.
    share: usize,
    /// It is filled before the others get more than their first entry.
    is_first: bool,
    /// The most important first.
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    /// Entries are shown in the order of this. In an opening it is the last line that the entry stands for.
    position: usize,
    text: String,
    /// The bytes of the section up to here.
    end: usize,
    /// The position of the entry that this one needs no number after.
    follows: Option<usize>,
}

/// A line of an excerpt.
#[derive(Debug)]
pub(crate) struct ExcerptLine {
    pub(crate) number: usize,
    /// What is said after its number. With this, even if empty, the number is always written.
    pub(crate) label: Option<String>,
    /// The number of the nearest line before it that is not blank.
    pub(crate) follows: Option<usize>,
    pub(crate) text: String,
}

impl Section {
    pub(crate) fn new(title: impl Into<String>, kind: SectionKind, share: usize) -> Self {
        Self { title: title.into(), kind, share, is_first: false, entries: Vec::new() }
    }

    /// Takes `entries`, each a position and a text, until its share is full.
    pub(crate) fn of(mut self, entries: impl IntoIterator<Item = (usize, String)>) -> Self {
        for (position, text) in entries {
            if !self.push(position, text, None) {
                break;
            }
        }
        self
    }

    /// An excerpt of as many of `lines` as its share holds.
    pub(crate) fn excerpt(title: &str, share: usize, lines: impl IntoIterator<Item = ExcerptLine>) -> Self {
        let mut section = Self::new(title, SectionKind::Excerpt, share);
        for ExcerptLine { number, label, follows, text } in lines {
            // Behind its number, no line of the text can pose as a call.
            let label = label.or_else(|| text.starts_with("Next: ").then(String::new));
            let is_added = match label {
                Some(label) => section.push(number, format!("{number}{label}: {text}"), None),
                None => section.push(number, text, Some(follows.unwrap_or(usize::MAX))),
            };
            if !is_added {
                break;
            }
        }
        section
    }

    /// Gives it its space before the other sections get theirs.
    pub(crate) fn first(self) -> Self {
        Self { is_first: true, ..self }
    }

    /// For a text that is not what was stored, but what the jq `filter` gives.
    pub(crate) fn within(self, filter: &str) -> Self {
        Self { title: format!("{} of {filter}", self.title), ..self }
    }

    /// Returns false if its share is full.
    fn push(&mut self, position: usize, text: String, follows: Option<usize>) -> bool {
        let end = self.len() + text.len() + 1;
        let fits = end <= self.share || self.entries.is_empty();
        if fits {
            self.entries.push(Entry { position, text, end, follows });
        }
        fits
    }

    fn len(&self) -> usize {
        self.entries.last().map_or(0, |last| last.end)
    }

    /// A list that is shown in the order given.
    pub(crate) fn list(title: &str, share: usize, texts: impl ExactSizeIterator<Item = String>) -> Self {
        Self::new(title, SectionKind::List(texts.len()), share).of(texts.enumerate())
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.kind, SectionKind::List(_) | SectionKind::Excerpt)
    }

    pub(crate) fn last_position(&self) -> usize {
        self.entries.last().map_or(0, |last| last.position)
    }

    fn write(&self, count: usize, notice: &mut String) {
        let mut shown = Vec::from_iter(&self.entries[..count]);
        shown.sort_by_key(|entry| entry.position);
        *notice += &match self.kind {
            SectionKind::List(total) if count < total => {
                format!("--- {}: {} of {} ---\n", self.title, thousands(count), thousands(total))
            }
            _ if count == 0 => return,
            _ => format!("--- {} ---\n", self.title),
        };
        let mut previous = None;
        for entry in shown {
            if entry.follows.is_some() && entry.follows != previous {
                *notice += &format!("{}: ", entry.position);
            }
            *notice += &entry.text;
            notice.push('\n');
            previous = Some(entry.position);
        }
    }
}

impl Digest {
    pub(crate) fn render(&self, heading: &Heading, writer: &ViewWriter) -> Result<View, ViewError> {
        self.render_sections(&Vec::from_iter(&self.sections), heading, &writer.for_first_view())
    }

    pub(crate) fn has_ending(&self) -> bool {
        self.sections.iter().any(|section| section.kind == SectionKind::End)
    }

    /// For a view that has said what it is already, in `opening`.
    pub(crate) fn render_after(&self, opening: &str, writer: &ViewWriter) -> Result<View, ViewError> {
        let opening = format!("{opening}{}", self.summary);
        self.render_fullest(&Vec::from_iter(&self.sections), [&opening, &opening], &writer.for_first_view())
    }

    /// For a view that goes on with an excerpt of its own.
    pub(crate) fn render_lists(&self, heading: &Heading, writer: &ViewWriter) -> Result<View, ViewError> {
        let lists = self.sections.iter().filter(|section| section.is_list());
        self.render_sections(&Vec::from_iter(lists), heading, writer)
    }

    fn render_sections(
        &self,
        sections: &[&Section],
        heading: &Heading,
        writer: &ViewWriter,
    ) -> Result<View, ViewError> {
        let full = format!(
            "{}{}This is a digest: a snapshot, not text to write back.\n",
            heading.full, self.summary
        );
        let first_sentence = self.summary.split_inclusive('\n').next().unwrap_or_default();
        let terse = format!("{}{first_sentence}A snapshot, not to write back.\n", heading.terse);
        self.render_fullest(sections, [&full, &terse], writer)
    }

    fn render_fullest(
        &self,
        sections: &[&Section],
        [full, terse]: [&str; 2],
        writer: &ViewWriter,
    ) -> Result<View, ViewError> {
        let mut order = Vec::from_iter(sections.iter().enumerate().flat_map(|(index, section)| {
            let starts = [0].into_iter().chain(section.entries.iter().map(|entry| entry.end));
            starts.take(section.entries.len()).map(move |start| {
                (start * if section.is_first { 1000 } else { 10_000 } / section.share, index)
            })
        }));
        order.sort();
        let view = |opening: &str, count: usize, max_calls: usize| {
            let count_of = |section: usize| order[..count].iter().filter(|(_, own)| *own == section).count();
            let next = sections.iter().position(|section| section.kind == SectionKind::Start).map(|index| {
                // The last line shown may have been shortened, and there may be none after it.
                let first =
                    count_of(index).checked_sub(1).map_or(1, |last| sections[index].entries[last].position);
                let lines = Some(Lines { first, last: None });
                ("Next".to_owned(), Query { jq: self.text_at.map(Into::into), lines, ..Query::default() })
            });
            // The calls come before the content, where nothing in it can pose as one.
            let calls = self.calls.iter().chain(&next).take(max_calls);
            let mut notice = opening.to_owned();
            notice.extend(calls.map(|(label, query)| writer.suggestion(label, query)));
            for (index, section) in sections.iter().enumerate() {
                section.write(count_of(index), &mut notice);
            }
            writer.notice(notice)
        };
        [(full, usize::MAX, MIN_USEFUL_ENTRIES), (terse, 1, 1)]
            .into_iter()
            .find_map(|(opening, calls, min)| {
                let min = min.min(order.len());
                writer.largest_that_fits(min, order.len(), |count| view(opening, count, calls)).ok()
            })
            .ok_or_else(|| writer.budget_too_small())
    }
}
