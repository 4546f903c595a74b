//! Finds words: the records, lines or passages that match them best come first.

use std::ops::{ControlFlow, Range};

use freeboard_json::{Kind, Value, compact_within, quote, tokens, unescape};
use freeboard_util::format::{pluralize, span, thousands, truncate};
use freeboard_util::text::{decode_lossy, into_text};

use crate::json::path::{BasePath, Step};
use crate::json::walk::walk;
use crate::outline::Outline;
use crate::shapes::tree;
use crate::text::{Line, base64, display, head, line_breaks, lines_from, numbered};
use crate::writer::ViewWriter;
use crate::{Data, Query, Ranking, View, ViewError};

/// A passage ends at a blank line once it has the first of these lengths, and at any line once it has the second.
const PASSAGE_LENS: Range<usize> = 120..700;
/// An array's item is one record up to the first of these sizes, and any other value up to the second.
const RECORD_LEN: usize = 20_000;
const VALUE_LEN: usize = 2000;
const MAX_DEPTH: usize = 16;

/// What of a text is ranked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SearchUnit {
    Passages,
    Lines,
    /// Lines, each shown with those that hold it.
    Nodes,
}

pub(crate) struct Search<'a> {
    pub(crate) words: &'a str,
    pub(crate) query: &'a Query,
    pub(crate) writer: &'a ViewWriter<'a>,
}

/// Some lines of a text, or a part of a very long one.
struct Passage {
    bytes: Range<usize>,
    first: usize,
}

impl Search<'_> {
    pub(crate) fn in_text(
        &self,
        text: &[u8],
        first_line: usize,
        unit: SearchUnit,
        outline: &Outline,
    ) -> Result<View, ViewError> {
        let mut ranking = self.ranking()?;
        for passage in passages(text, first_line, unit, outline) {
            let words = decode_lossy(&text[passage.bytes.clone()]);
            let title = outline.around(passage.first).pop().unwrap_or_default();
            ranking.add(passage, &[title, &words]);
        }
        let (noun, page_len) = if unit == SearchUnit::Passages { ("passage", 4) } else { ("line", 8) };
        self.page(ranking.searched(), ranking.best_first(), noun, page_len, |passage| {
            let line = Line {
                number: passage.first,
                start: passage.bytes.start,
                bytes: &text[passage.bytes.clone()],
            };
            let shown = |line: Line, mark: char| {
                format!("{}{mark} {}\n", line.number, display::shown(line.bytes, 2 * PASSAGE_LENS.end))
            };
            match unit {
                SearchUnit::Lines => shown(line, ':'),
                SearchUnit::Nodes => {
                    let ancestors = Vec::from_iter(tree::ancestors(text, line, first_line - 1).take(3));
                    String::from_iter(ancestors.into_iter().rev().map(|ancestor| shown(ancestor, '-')))
                        + &shown(line, ':')
                }
                SearchUnit::Passages => {
                    let within = String::from_iter(
                        outline.around(passage.first).iter().map(|name| format!(", in {}", name.trim())),
                    );
                    written(&format!("lines {}{within}", lines_of(passage, text)), line.bytes)
                }
            }
        })
    }

    /// For a text of titled parts. Passages that have the words exactly as they are written come first, and of those
    /// the ones where they are no part of a longer name.
    pub(crate) fn in_parts(
        &self,
        text: &[u8],
        first_line: usize,
        outline: &Outline,
        heading: &dyn Fn(usize) -> String,
    ) -> Result<View, ViewError> {
        let exact = self.words.trim();
        let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
        let mut ranking = self.ranking()?;
        let mut searched = 0;
        let mut found: [Vec<Passage>; 2] = Default::default();
        for passage in passages(text, first_line, SearchUnit::Passages, outline) {
            let words = decode_lossy(&text[passage.bytes.clone()]);
            let is_whole = |(at, _): (usize, &str)| {
                !words[..at].ends_with(is_in_name) && !words[at + exact.len()..].starts_with(is_in_name)
            };
            searched += 1;
            if words.contains(exact) {
                found[usize::from(!words.match_indices(exact).any(is_whole))].push(passage);
            } else {
                ranking.add(passage, &[&words]);
            }
        }
        // What the conversation saw last is most likely to be still true.
        let found =
            found.into_iter().flat_map(|passages| passages.into_iter().rev()).chain(ranking.best_first());
        self.page(searched, found.collect(), "passage", 4, |passage| {
            let lines = lines_from(text[passage.bytes.clone()].trim_ascii_end(), 0, passage.first);
            let lines = lines.map(|line| {
                format!("{}: {}\n", line.number, display::shown(line.bytes, 2 * PASSAGE_LENS.end))
            });
            heading(passage.first) + &String::from_iter(lines)
        })
    }

    pub(crate) fn in_json(&self, value: Value, base: &BasePath) -> Result<View, ViewError> {
        let mut ranking = self.ranking()?;
        rank_records(value, &mut Vec::new(), &mut ranking);
        self.page(ranking.searched(), ranking.best_first(), "record", 5, |(steps, record, passage)| {
            let path = |below: &str| truncate(&base.shown(&format!("{steps}{below}")), 400).into_owned();
            if let Some(passage) = passage {
                let text = record.bytes().unwrap_or_default();
                return written(
                    &format!("{} lines {}", path(""), lines_of(passage, &text)),
                    &text[passage.bytes.clone()],
                );
            }
            let line =
                |path: String, json: &[u8]| format!("{path}: {}\n", display::shown(json, PASSAGE_LENS.end));
            match compact_within(tokens(record.raw()), PASSAGE_LENS.end) {
                Some(whole) => line(path(""), whole.as_bytes()),
                None => self
                    .key_values(*record)
                    .into_iter()
                    .map(|(below, leaf)| line(path(&below), leaf))
                    .collect(),
            }
        })
    }

    /// Of a record that is too long to show: the values that match best, and those that name it.
    fn key_values<'j>(&self, record: Value<'j>) -> Vec<(String, &'j [u8])> {
        let mut ranking = Ranking::new(self.words);
        let mut names = Vec::new();
        walk(record.raw(), |place| {
            if let Some((leaf, ranking)) = place.leaf.zip(ranking.as_mut()) {
                let path = place.path();
                let key = place.key().unwrap_or_default();
                let is_name =
                    [".id", ".key", ".number", ".name", ".title", ".metadata.name"].contains(&path.as_str());
                if is_name {
                    names.push((path.clone(), leaf));
                }
                ranking.add((path, leaf), &[&decode_lossy(key), &into_text(unescape(leaf))]);
            }
            ControlFlow::<()>::Continue(())
        });
        let best = ranking.map(Ranking::best_first).unwrap_or_default().into_iter().take(2);
        let others = Vec::from_iter(best.filter(|leaf| !names.contains(leaf)));
        let leaves = [names, others].concat();
        if leaves.is_empty() { vec![(String::new(), head(record.raw(), 200))] } else { leaves }
    }

    fn ranking<T>(&self) -> Result<Ranking<T>, ViewError> {
        Ranking::new(self.words).ok_or_else(|| {
            ViewError::BadQuery(format!(
                "search {} has no words. For punctuation, use grep.",
                quote(&truncate(self.words, 60))
            ))
        })
    }

    fn page<T>(
        &self,
        searched: usize,
        found: Vec<T>,
        noun: &str,
        default_len: usize,
        write: impl Fn(&T) -> String,
    ) -> Result<View, ViewError> {
        let writer = self.writer;
        let skipped = self.query.offset.unwrap_or(0);
        let searched = pluralize(searched, noun);
        if found.is_empty() {
            let notice = format!("None of {searched} has any of these words. For part of a word, use grep.");
            return writer.largest_that_fits(0, 0, |_| writer.notice(notice.clone()));
        }
        let total = thousands(found.len());
        let rest = found.get(skipped..).filter(|rest| !rest.is_empty());
        let rest = rest.ok_or_else(|| {
            ViewError::BadQuery(format!("offset {} is past the end: {total} match.", thousands(skipped)))
        })?;
        let mut bytes_left = writer.budget().max_chars();
        let entries = rest.iter().take(self.query.limit.map_or(default_len, usize::from)).map(write);
        let entries = Vec::from_iter(entries.take_while(|entry| {
            let has_space = bytes_left > 0;
            bytes_left = bytes_left.saturating_sub(entry.len());
            has_space
        }));
        let render = |count: usize, data: String| {
            let next = (count < rest.len())
                .then(|| writer.suggestion("Next", &self.query.continued(skipped + count)));
            let places = span(skipped + 1, skipped + count);
            let notice =
                format!("Best first, {places} of the {total} with any of the words, in {searched}.\n");
            writer.view(notice + &next.unwrap_or_default(), Some(Data::Text(data)))
        };
        writer.largest_that_fits(1, entries.len(), |count| render(count, entries[..count].concat())).or_else(
            |_| {
                writer.largest_that_fits(1, entries[0].len(), |len| {
                    render(1, truncate(&entries[0], len).into())
                })
            },
        )
    }
}

fn lines_of(passage: &Passage, text: &[u8]) -> String {
    span(passage.first, passage.first + line_breaks(text[passage.bytes.clone()].trim_ascii_end()))
}

fn written(title: &str, passage: &[u8]) -> String {
    let lines = numbered(passage.trim_ascii_end())
        .map(|line| display::shown(line.bytes, 2 * PASSAGE_LENS.end) + "\n");
    format!("--- {title} ---\n{}", String::from_iter(lines))
}

fn passages<'a>(
    text: &'a [u8],
    first_line: usize,
    unit: SearchUnit,
    outline: &'a Outline,
) -> impl Iterator<Item = Passage> {
    let pieces = lines_from(text, 0, first_line).flat_map(|line| {
        // A long line is split between sentences, or else between words.
        let mut rest = line;
        std::iter::from_fn(move || {
            let start = head(rest.bytes, PASSAGE_LENS.end);
            let after = |mark: &str| memchr::memmem::rfind(start, mark.as_bytes()).map(|at| at + mark.len());
            let end = after(". ").max(after("。")).filter(|&end| end > start.len() / 2).or(after(" "));
            let len = if rest.bytes.len() <= 2 * PASSAGE_LENS.end {
                rest.bytes.len()
            } else {
                end.unwrap_or(start.len())
            };
            let piece = Line { bytes: &rest.bytes[..len], ..rest };
            rest = Line { start: rest.start + len, bytes: &rest.bytes[len..], ..rest };
            (len > 0).then_some(piece)
        })
    });
    let mut pieces =
        pieces.filter(|piece| !piece.is_blank() && !base64::is_wrapped_line(piece.bytes)).peekable();
    std::iter::from_fn(move || {
        let first = pieces.next()?;
        let mut last = first;
        while let Some(next) = pieces.next_if(|next| {
            let len = last.start + last.bytes.len() - first.start;
            let is_titled = outline.starts_at(next.number);
            let max = if next.number > last.number + 1 {
                PASSAGE_LENS.start
            } else {
                PASSAGE_LENS.end.saturating_sub(next.bytes.len())
            };
            unit == SearchUnit::Passages && len < max && !is_titled && next.number <= last.number + 3
        }) {
            last = next;
        }
        Some(Passage { bytes: first.start..last.start + last.bytes.len(), first: first.number })
    })
}

/// Its written path, and which part of it if it is a long string.
type Record<'a> = (String, Value<'a>, Option<Passage>);

fn rank_records<'a>(value: Value<'a>, steps: &mut Vec<Step<'a>>, ranking: &mut Ranking<Record<'a>>) {
    let len = value.raw().len();
    let path = |steps: &[Step]| crate::json::path::written(steps);
    let (key, max_len) = match steps.last() {
        Some(Step::Key(key)) => (into_text(unescape(key)), VALUE_LEN),
        Some(_) if value.kind() == Kind::Object => ("".into(), RECORD_LEN),
        Some(_) => ("".into(), VALUE_LEN),
        None => ("".into(), 0),
    };
    if len > VALUE_LEN
        && let Some(text) = value.bytes()
    {
        for passage in passages(&text, 1, SearchUnit::Passages, &Outline::default()) {
            let words = decode_lossy(&text[passage.bytes.clone()]);
            ranking.add_with(|| (path(steps), value, Some(passage)), &[&words]);
        }
    } else if len <= max_len || steps.len() == MAX_DEPTH || !value.kind().is_container() {
        ranking.add_with(|| (path(steps), value, None), &[&key, &into_text(unescape(value.raw()))]);
    } else {
        for (index, (key, entry)) in value.entries().enumerate() {
            steps.push(if value.kind() == Kind::Object { Step::Key(key) } else { Step::Index(index as i64) });
            rank_records(entry, steps, ranking);
            steps.pop();
        }
    }
}
