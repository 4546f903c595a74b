//! Finds a regular expression: in text by line, in JSON by path.

mod tally;

use std::borrow::Cow;
use std::ops::ControlFlow;

use freeboard_json::{Kind, compact_within, quote, tokens, unescape};
use freeboard_util::format::{pluralize, thousands, truncate};
use freeboard_util::text::{char_start, decode_lossy};
use regex::bytes::{Regex, RegexBuilder};

use self::tally::Tally;
use crate::json::path::BasePath;
use crate::json::walk;
use crate::shapes::common::Sample;
use crate::shapes::tree;
use crate::text::{Line, NOT_UTF8, head, line_breaks, line_count, line_start};
use crate::writer::ViewWriter;
use crate::{Data, GrepOutput, Query, View, ViewError};

/// With at most this many matches, each has this many lines around it unasked.
const DEFAULT_CONTEXTS: [(usize, usize); 2] = [(3, 3), (12, 1)];
const MAX_CONTEXT: usize = 200;
const CONTEXT_LINE_LEN: usize = 240;
/// How many different lines are folded, and how many different matches are told apart.
const MAX_FOLDED_LINES: usize = 1000;
const MAX_DIFFERENT_MATCHES: usize = 50_000;

pub(crate) struct Grep<'a> {
    regex: Regex,
    query: &'a Query,
    writer: &'a ViewWriter<'a>,
    /// How much of a long line is shown around a match.
    window_len: usize,
    /// The entries of the answer: short lines or values, and windows of long ones.
    found: usize,
    /// As `found`, but with every match in a long line. For an `output`, with every match in any line.
    matches: usize,
    /// What matched, for an `output` of matches. Else the lines, while they may be folded.
    tally: Option<Tally>,
    /// The matches that may be on this page, and their length together.
    listed: Vec<String>,
    listed_len: usize,
}

impl<'a> Grep<'a> {
    pub(crate) fn new(
        pattern: &str,
        query: &'a Query,
        writer: &'a ViewWriter<'a>,
    ) -> Result<Self, ViewError> {
        let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|error| {
            let error = error.to_string();
            let cause =
                error.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
            ViewError::BadQuery(format!(
                "grep {} is not a regular expression: {cause}. A backslash makes ( [ {{ . * + ? | literal.",
                quote(&truncate(pattern, 60))
            ))
        })?;
        let window_len = (writer.budget().safe_len() / 4).clamp(100, 1000);
        let tally = (query.output == Some(GrepOutput::Matches)).then(|| Tally::new(MAX_DIFFERENT_MATCHES));
        Ok(Self {
            regex,
            query,
            writer,
            window_len,
            found: 0,
            matches: 0,
            tally,
            listed: Vec::new(),
            listed_len: 0,
        })
    }

    pub(crate) fn in_text(self, text: &[u8], first_line: usize) -> Result<View, ViewError> {
        self.in_parts(text, first_line, None)
    }

    /// `heading` gives the lines that go above the first match in the part that has a line.
    pub(crate) fn in_parts(
        mut self,
        text: &[u8],
        first_line: usize,
        heading: Option<&dyn Fn(usize) -> String>,
    ) -> Result<View, ViewError> {
        if matches!(
            self.query,
            Query { output: None, context: None | Some(0), limit: None, offset: None, .. }
        ) {
            self.tally = Some(Tally::new(MAX_FOLDED_LINES));
        }
        let lines = self.scan_lines(text, first_line, &|line| line.to_string());
        let usual =
            DEFAULT_CONTEXTS.iter().find(|(max, _)| self.found <= *max).map_or(0, |(_, lines)| *lines);
        let context = self.query.context.unwrap_or(usual).min(MAX_CONTEXT);
        let has_ancestors = self.query.context != Some(0) && tree::detect(&Sample::of(text));
        let searched = pluralize(line_count(text), "line");
        if let Some(view) =
            self.folded(&searched).filter(|_| context == 0 && !has_ancestors && heading.is_none())
        {
            return Ok(view);
        }
        let bare = std::mem::take(&mut self.listed);
        let mut floor = first_line - 1;
        let mut len = 0;
        let mut last_heading = String::new();
        for (index, (line, matched)) in lines.iter().zip(&bare).enumerate() {
            let written = |line: &Line| {
                let cut = if line.bytes.len() > CONTEXT_LINE_LEN { "…" } else { "" };
                format!("{}- {}{cut}\n", line.number, decode_lossy(head(line.bytes, CONTEXT_LINE_LEN)))
            };
            let mut before =
                Vec::from_iter(line.preceding(text).take(context).take_while(|other| other.number > floor));
            let earliest = before.last().map_or(line.number, |earliest| earliest.number);
            before.extend(
                tree::ancestors(text, *line, if has_ancestors { floor } else { usize::MAX })
                    .filter(|other| other.number < earliest),
            );
            let ceiling = lines.get(index + 1).map_or(usize::MAX, |next| next.number);
            let after = Vec::from_iter(
                line.following(text)
                    .take(if ceiling > line.number { context } else { 0 })
                    .take_while(|other| other.number < ceiling),
            );
            floor = after.last().unwrap_or(line).number;
            let entry = String::from_iter(
                before.iter().rev().map(written).chain([matched.clone()]).chain(after.iter().map(written)),
            );
            let heading = heading
                .filter(|_| self.query.output.is_none())
                .map(|heading| heading(line.number))
                .unwrap_or_default();
            let entry = if heading == last_heading { entry } else { format!("{heading}{entry}") };
            last_heading = heading;
            len += entry.len();
            self.listed.push(entry);
            if len > self.writer.budget().max_chars() {
                break;
            }
        }
        self.finish(&searched, bare.first())
    }

    /// The whole answer with equal lines shown once, if that halves it and fits.
    fn folded(&self, searched: &str) -> Option<View> {
        let tally = self
            .tally
            .as_ref()
            .filter(|tally| self.query.output.is_none() && 2 * tally.len() <= self.found)?;
        let data = String::from_iter(tally.lines().map(|line| line + "\n"));
        let notice = format!(
            "{} in {searched}. Equal lines are shown once.\n{}{}",
            pluralize(self.found, "match"),
            if data.contains(char::REPLACEMENT_CHARACTER) { NOT_UTF8 } else { "" },
            self.writer.suggestion("Each of them", &self.query.continued(0))
        );
        Some(self.writer.view(notice, Some(Data::Text(data))))
            .filter(|view| self.found > 0 && self.writer.fits(view))
    }

    /// For `json` that is part of `text`, with words around it.
    pub(crate) fn in_json_within(mut self, json: &[u8], text: &[u8]) -> Result<View, ViewError> {
        let start = json.as_ptr().addr() - text.as_ptr().addr();
        let before = &text[..start];
        let after = &text[start + json.len()..];
        self.scan_lines(before, 1, &|line| format!("line {line}"));
        self.scan_lines(after, line_breaks(before) + 1, &|line| format!("line {line}"));
        self.in_json(json, &BasePath::default())
    }

    pub(crate) fn in_json(mut self, json: &[u8], base: &BasePath) -> Result<View, ViewError> {
        let mut values = 0;
        let mut member = Vec::new();
        let has_colon = self.regex.as_str().contains("\":");
        // A plain word can only be in a value or key that has it as it is written, or that has an escape.
        let word = Some(self.regex.as_str())
            .filter(|word| word.chars().all(|c| c.is_alphanumeric() || " -_/@".contains(c)));
        let suspects = word.and_then(|word| Regex::new(&format!(r"\\|{word}")).ok());
        let mut next_suspect = 0;
        walk::walk(json, |place| {
            let path = || truncate(&base.shown(&place.path()), 400).into_owned();
            let before = self.found;
            values += usize::from(place.leaf.is_some());
            let end = place.offset + place.leaf.map_or(0, <[u8]>::len);
            if next_suspect > end {
                return ControlFlow::Continue(());
            }
            next_suspect = suspects
                .as_ref()
                .map_or(0, |regex| regex.find_at(json, end).map_or(usize::MAX, |found| found.start()));
            match place.leaf {
                Some([b'"', escaped @ .., b'"']) => self.scan_string(&unescape(escaped), &path),
                Some(raw) => self.scan_line(raw, &path),
                None => {}
            }
            // A model writes a member as it has seen one, compact or not, whatever the stored spelling.
            let mut is_member = |key: &[u8]| {
                [&b"\":"[..], b"\": "].iter().any(|colon| {
                    member.clear();
                    for part in [b"\"", key, colon, place.leaf.unwrap_or_default()] {
                        member.extend_from_slice(part);
                    }
                    self.regex.is_match(&member)
                })
            };
            let matches = |key| self.regex.is_match(&unescape(key)) || (has_colon && is_member(key));
            if self.found == before && place.key().is_some_and(matches) {
                if self.query.output.is_some() {
                    self.count(&unescape(place.key().unwrap_or_default()), &path);
                    return ControlFlow::Continue(());
                }
                self.matches += 1;
                let bytes_left = self.window_len;
                let value = || place.leaf.and_then(|raw| compact_within(tokens(raw), bytes_left));
                let kind = if place.kind == Kind::String { "long string" } else { place.kind.name() };
                self.record(|| format!("{}: {}", path(), value().unwrap_or_else(|| format!("({kind})"))));
            }
            ControlFlow::<()>::Continue(())
        });
        if self.found == 0 {
            // The pattern may span several values.
            self.scan_lines(json, 1, &|line| format!("line {line}"));
        }
        self.finish(&format!("{} and their keys", pluralize(values, "JSON value")), None)
    }

    fn scan_string(&mut self, text: &[u8], path: &dyn Fn() -> String) {
        if memchr::memchr(b'\n', text).is_some() {
            self.scan_lines(text, 1, &|line| format!("{} line {line}", path()));
        } else {
            self.scan_line(text, path);
        }
    }

    /// Returns the line of each match that it listed.
    fn scan_lines<'t>(
        &mut self,
        text: &'t [u8],
        mut number: usize,
        label: &dyn Fn(usize) -> String,
    ) -> Vec<Line<'t>> {
        // No line that ends before the earliest match in the whole text can match, unless the pattern tells the
        // ends of a text from those of a line.
        let may_skip = !["\\A", "\\z", "-m", "-R"].iter().any(|mark| self.regex.as_str().contains(mark));
        let mut at = 0;
        let mut lines = Vec::new();
        let listed_before = self.listed.len();
        while at < text.len() {
            if may_skip {
                let Some(end) = self.regex.shortest_match_at(text, at) else { break };
                let skipped = line_start(&text[at..], end.min(text.len() - 1) - at);
                number += line_breaks(&text[at..at + skipped]);
                at += skipped;
            }
            let (line, next) = Line::at(text, at, number);
            self.scan_line(line.bytes, &|| label(number));
            lines.resize(self.listed.len() - listed_before, line);
            at = next;
            number += 1;
        }
        lines
    }

    /// A short line is one entry. A long one has an entry for each window.
    #[inline]
    fn scan_line(&mut self, line: &[u8], label: &dyn Fn() -> String) {
        if line.len() <= self.window_len || self.query.output.is_some() {
            if !self.regex.is_match(line) {
                return;
            }
            if self.query.output.is_some() {
                return self.count(line, label);
            }
            self.matches += 1;
            self.record(|| format!("{}: {}", label(), decode_lossy(line)));
            if let Some(tally) = &mut self.tally {
                tally.add(line, label);
            }
            self.tally.take_if(|tally| tally.overflowed);
            return;
        }
        let found_before = self.found;
        let mut from = 0;
        // Stopping at the earliest end of a match keeps the whole search linear.
        while from < line.len()
            && let Some(found) = self.regex.shortest_match_at(line, from)
        {
            let start = char_start(line, found.saturating_sub(self.window_len / 2));
            from = char_start(line, start + self.window_len);
            let before = if start > 0 { "…" } else { "" };
            let after = if from < line.len() { "…" } else { "" };
            let shown = || decode_lossy(&line[start..from]);
            self.record(|| format!("{} at byte {start}: {before}{}{after}", label(), shown()));
        }
        if self.found > found_before {
            self.matches += tally::matches(&self.regex, line).count().max(1);
            self.tally = None;
        }
    }

    /// For an `output`, takes a line or a value that matches.
    fn count(&mut self, line: &[u8], label: &dyn Fn() -> String) {
        let mut count = 0;
        for text in tally::matches(&self.regex, line) {
            count += 1;
            if let Some(tally) = &mut self.tally {
                tally.add(text, label);
            }
        }
        self.found += 1;
        self.matches += count.max(1);
    }

    fn record(&mut self, line: impl FnOnce() -> String) {
        self.found += 1;
        let has_space =
            self.listed.len() < self.query.page_len() && self.listed_len < self.writer.budget().max_chars();
        if self.found > self.query.offset.unwrap_or(0) && has_space {
            let entry = line() + "\n";
            self.listed_len += entry.len();
            self.listed.push(entry);
        }
    }

    /// `bare` is the first match without the lines around it, for a page that cannot hold those.
    fn finish(mut self, searched: &str, bare: Option<&String>) -> Result<View, ViewError> {
        let writer = self.writer;
        let skipped = self.query.offset.unwrap_or(0);
        let pattern = quote(&truncate(self.regex.as_str(), self.window_len / 2));
        if self.found == 0 {
            let notice = format!(
                "No match for {pattern} in {searched}, line by line. Case-sensitive, unless it starts with \
                 (?i)."
            );
            return writer.largest_that_fits(0, 0, |_| writer.notice(notice.clone()));
        }
        let matches = pluralize(self.matches, "match");
        let mut total = format!("{matches} in {} of {searched}.\n", thousands(self.found));
        if self.query.output.is_some() {
            let Some(tally) = self.tally.take().filter(|tally| tally.len() > 0) else {
                return writer.largest_that_fits(0, 0, |_| writer.notice(total.clone()));
            };
            if tally.overflowed {
                total += &format!("Only the first {} different ones are listed.\n", thousands(tally.len()));
            }
            self.found = 0;
            tally.lines().for_each(|line| self.record(|| line));
        } else if self.matches != self.found {
            total = format!(
                "{matches} in {searched}. In a long line, an entry is a window with all its matches.\n"
            );
        } else {
            total.clear();
        }
        let entries = if total.is_empty() { "Matches" } else { "Entries" };
        let found = pluralize(self.found, if total.is_empty() { "match" } else { "item" });
        let Some(first) = bare.or(self.listed.first()) else {
            return Err(ViewError::BadQuery(format!(
                "offset {} is past the end: {found} for {pattern}.",
                thousands(skipped)
            )));
        };
        let render = |count: usize, data: Cow<str>| {
            let mut notice = if count == self.found && total.is_empty() {
                format!("{found} in {searched}.\n")
            } else if count == self.found {
                total.clone()
            } else {
                let [first, last, all, left] =
                    [skipped + 1, skipped + count, self.found, self.found - skipped - count].map(thousands);
                format!("{total}{entries} {first}-{last} of {all}; {left} more follow.\n")
            };
            if data.contains(char::REPLACEMENT_CHARACTER) {
                notice += NOT_UTF8;
            }
            if skipped + count < self.found {
                notice += &writer.suggestion("Next", &self.query.continued(skipped + count));
            }
            writer.view(notice, Some(Data::Text(data.into_owned())))
        };
        writer
            .largest_that_fits(1, self.listed.len(), |count| {
                render(count, self.listed[..count].concat().into())
            })
            .or_else(|_| writer.largest_that_fits(1, first.len(), |len| render(1, truncate(first, len))))
    }
}
