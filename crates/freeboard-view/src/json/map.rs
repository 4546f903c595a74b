//! The map of a JSON value: a table of its paths, what stopped it, and the calls that lead on.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use freeboard_json::Value;
use freeboard_util::format::{pluralize, thousands};

use super::brief::BriefMap;
use super::path::BasePath;
use super::profile::{DEFAULT_DEPTH, Profile};
use super::rare::RareValues;
use super::rows::Rows;
use super::suggestions;
use crate::writer::{Heading, ViewWriter};
use crate::{Query, View, ViewError};

/// If fewer rows than this fit, the heading is shortened first.
const MIN_USEFUL_ROWS: usize = 10;
/// More rows than this never fit.
const MAX_ROWS: usize = 500;
/// The size that a map has unless it was asked for, and the size that it may reach for what it must tell.
const BRIEF_TOKENS: usize = 530;
const MAX_BRIEF_TOKENS: usize = 990;
/// More rows than this never fit in that size.
const MAX_BRIEF_ROWS: usize = 30;
const TABLE_HEADER: &str = "\n| path | contents | bytes |\n";

/// What the map is of, and what was asked.
#[derive(Default)]
pub(crate) struct MapRequest {
    base: BasePath,
    query: Query,
    /// `Next:` belongs to the page that the map stands in for.
    is_on_a_page: bool,
}

/// The map that `query` asks for, or that stands in for a value which is too large.
pub(crate) fn of_value(
    value: Value,
    base: &BasePath,
    query: &Query,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let opening = if query.max_depth.is_some() || query.limit.is_some() { "" } else { "Too large to show. " };
    of_chosen(
        value,
        &MapRequest { base: base.clone(), query: query.clone(), is_on_a_page: false },
        opening,
        writer,
    )
}

/// The map of the one entry that does not fit a page.
pub(crate) fn of_entry(
    entry: Value,
    base: &BasePath,
    opening: &str,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let request =
        MapRequest { base: base.clone(), query: Query::jq(base.leading_to("")), is_on_a_page: true };
    of_chosen(entry, &request, opening, writer)
}

fn of_chosen(
    value: Value,
    request: &MapRequest,
    opening: &str,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let max_depth = request.query.max_depth.map_or(DEFAULT_DEPTH, NonZeroUsize::get);
    let profile = Profile::of(value.raw(), max_depth, request.query.limit.is_some())
        .map_err(|error| ViewError::BadQuery(error.to_string()))?;
    let terse =
        format!("{opening}The {} takes {}.\n", value.kind().name(), pluralize(value.raw().len(), "byte"));
    let relative = if request.base.is_filtered() { "Paths start from what the filter gave.\n" } else { "" };
    let heading = Heading { full: format!("{terse}{relative}"), terse };
    match render(&profile, &heading, request, writer) {
        // A key can be too long for any call that has it to fit.
        Err(ViewError::BudgetTooSmall { .. }) => {
            let suggestion = writer.suggestion("Read it", &suggestions::as_written(&request.base));
            writer.largest_that_fits(0, 0, |_| writer.notice(format!("{}{suggestion}", heading.terse)))
        }
        rendered => rendered,
    }
}

pub(crate) fn render(
    profile: &Profile,
    heading: &Heading,
    request: &MapRequest,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let writer = writer.for_first_view();
    let Query { max_depth, limit, offset, .. } = request.query;
    if max_depth.is_some() || limit.is_some() || offset.is_some() || !writer.can_suggest() {
        return render_rows(profile, heading, request, &writer, false);
    }
    render_rows(profile, heading, request, &writer.with_max_tokens(BRIEF_TOKENS), true)
        .or_else(|_| render_brief(profile, heading, request, &writer))
        .or_else(|_| render_rows(profile, heading, request, &writer.with_max_tokens(MAX_BRIEF_TOKENS), false))
}

fn render_brief(
    profile: &Profile,
    heading: &Heading,
    request: &MapRequest,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let base = &request.base;
    let rows = Rows::all(&profile.root);
    let map = BriefMap::of(&rows, profile.json, base, writer.budget().tokenizer());
    let mut calls = suggestions::for_map(&rows, profile, base);
    calls.retain(|(_, query)| query.offset.is_none());
    calls.truncate(2);
    let jq = Some(base.leading_to("")).filter(|filter| filter != ".");
    calls.push((
        "The full map".into(),
        Query { jq, max_depth: NonZeroUsize::new(profile.max_depth), ..Query::default() },
    ));
    let calls = String::from_iter(calls.iter().map(|(label, query)| writer.suggestion(label, query)));
    let view = |count: usize| {
        let rows = map.written(count);
        writer.notice(format!(
            "{}A brief map: a snapshot, not to write back.\n{TABLE_HEADER}{rows}\n{calls}",
            heading.full
        ))
    };
    // A wide record's names may fill the usual size, and a few of its values are still worth telling.
    let useful = map.len().min(map.required + 4);
    let with_size = |tokens: usize, min: usize, max: usize| {
        writer.with_max_tokens(tokens).largest_that_fits(min, max, view)
    };
    with_size(BRIEF_TOKENS, useful, map.len())
        .or_else(|_| with_size(MAX_BRIEF_TOKENS, map.required.max(1).min(useful), useful))
}

/// With `needs_every_row`, a map that would leave a path out is an error.
fn render_rows(
    profile: &Profile,
    heading: &Heading,
    request: &MapRequest,
    writer: &ViewWriter,
    needs_every_row: bool,
) -> Result<View, ViewError> {
    let skipped = request.query.offset.unwrap_or(0);
    let rows = Rows::of(&profile.root, skipped..skipped.saturating_add(request.query.page_len()));
    if skipped > 0 && skipped >= rows.entries {
        let skipped = thousands(skipped);
        let entries = pluralize(rows.entries, "key");
        return Err(ViewError::BadQuery(format!(
            "With max_depth, offset skips keys at the top of the map: {skipped} is past its {entries}. For a page of data, leave max_depth out."
        )));
    }
    if needs_every_row && rows.rows.len() > MAX_BRIEF_ROWS {
        return Err(writer.budget_too_small());
    }
    let rare = RareValues::of(&rows.rows, profile.json);
    let mut order = rows.by_priority();
    order.truncate(MAX_ROWS);
    let written = order
        .iter()
        .map(|&index| {
            (index, rows.rows[index].written(&request.base.shown(&rows.rows[index].path), rare.note(index)))
        })
        .collect();
    let for_map = suggestions::for_map(&rows.rows, profile, &request.base);
    let map =
        Map { profile, request, rows, order, written, for_map, queries_into: RefCell::default(), writer };

    let max = map.order.len();
    let min_useful = map.order.len().min(MIN_USEFUL_ROWS);
    let full =
        format!("{}This is a map of it: a snapshot, not the data, nor text to write back.\n", heading.full);
    let terse = format!("{}A map: a snapshot, not to write back.\n", heading.terse);
    if needs_every_row {
        return writer.largest_that_fits(max, max, |count| map.view(&full, count, usize::MAX));
    }
    [(&full, usize::MAX, min_useful), (&terse, 2, min_useful.min(4)), (&terse, 1, 0)]
        .into_iter()
        .find_map(|(opening, calls, min)| {
            writer.largest_that_fits(min, max, |count| map.view(opening, count, calls)).ok()
        })
        .ok_or_else(|| writer.budget_too_small())
}

struct Map<'a> {
    profile: &'a Profile<'a>,
    request: &'a MapRequest,
    rows: Rows<'a>,
    /// The rows that may be shown, by priority, and their text.
    order: Vec<usize>,
    written: HashMap<usize, String>,
    for_map: Vec<(String, Query)>,
    /// By row. Finding one can take a pass over the document.
    queries_into: RefCell<HashMap<usize, Query>>,
    writer: &'a ViewWriter<'a>,
}

impl Map<'_> {
    /// The map with its `count` most important rows and at most `max_calls` calls.
    fn view(&self, opening: &str, count: usize, max_calls: usize) -> View {
        let rows = &self.rows.rows;
        let mut is_shown = vec![false; rows.len()];
        for &index in self.order[..count].iter() {
            is_shown[index] = true;
        }
        let shown = || (0..rows.len()).filter(|&index| is_shown[index]);
        let left_out = || rows.iter().zip(&is_shown).filter(|(_, shown)| !**shown).map(|(row, _)| row);

        let mut notice = opening.to_owned();
        if count > 0 {
            notice += TABLE_HEADER;
            notice.extend(shown().map(|index| self.written[&index].as_str()));
            notice.push('\n');
        }
        let mut calls = self.for_map.clone();
        if let Some(cut) = shown()
            .filter(|&index| rows[index].is_unopened())
            .rev()
            .max_by_key(|&index| rows[index].node.bytes)
        {
            notice += &format!("\"Not opened\" is where max_depth {} stopped it.\n", self.profile.max_depth);
            if !rows[cut].path.is_empty() {
                let is_most = rows[cut].node.bytes * 2 > self.profile.root.bytes && !rows[cut].is_repeated;
                let place = if is_most || self.request.query.max_depth.is_some() { 0 } else { calls.len() };
                calls.insert(place, ("Deeper".into(), self.query_into(cut)));
            }
        }
        let omitted = rows.len() - count + self.rows.too_long_paths;
        if omitted > 0 {
            notice += &format!(
                "No room for {}.\n",
                pluralize(omitted, if count > 0 { "more path" } else { "path" })
            );
            let ancestors = left_out()
                .filter_map(|row| row.parent)
                .filter(|&parent| is_shown[parent] && rows[parent].entry.is_some());
            if let Some(ancestor) = ancestors.rev().max_by_key(|&index| rows[index].node.bytes) {
                calls.push(("A closer look".into(), self.query_into(ancestor)));
            }
        }
        let entries_shown: HashSet<_> = shown().filter_map(|index| rows[index].entry).collect();
        let skipped = self.request.query.offset.unwrap_or(0);
        let resume = (skipped..self.rows.entries)
            .find(|entry| !entries_shown.contains(entry))
            .filter(|&entry| entry > skipped);
        if entries_shown.len() < self.rows.entries && (count > 0 || skipped > 0) {
            let shown = thousands(entries_shown.len());
            let all = pluralize(self.rows.entries, "key");
            let cause = if entries_shown.len() == self.request.query.page_len() {
                ", which is the limit"
            } else {
                ""
            };
            notice += &format!("It shows {shown} of the {all} at its top{cause}.\n");
        }
        if let Some(offset) = resume {
            let next = Query {
                max_depth: NonZeroUsize::new(self.profile.max_depth),
                ..self.request.query.continued(offset)
            };
            let is_paging = self.request.query.limit.is_some() || skipped > 0;
            let label = if self.request.is_on_a_page { "More keys" } else { "Next" };
            calls.insert(if is_paging { 0 } else { calls.len() }, (label.into(), next));
        }
        notice
            .extend(calls.iter().take(max_calls).map(|(label, query)| self.writer.suggestion(label, query)));
        self.writer.notice(notice)
    }

    fn query_into(&self, row: usize) -> Query {
        let mut known = self.queries_into.borrow_mut();
        known
            .entry(row)
            .or_insert_with(|| {
                suggestions::map_of_row(&self.rows.rows[row], self.profile, &self.request.base)
            })
            .clone()
    }
}
