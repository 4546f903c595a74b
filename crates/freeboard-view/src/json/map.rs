//! The map of a JSON value: a table of its paths, what stopped it, and the calls that lead on.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use freeboard_json::Value;
use freeboard_util::format::{pluralize, thousands};

use super::path::Base;
use super::profile::{DEFAULT_DEPTH, Profile};
use super::rows::Rows;
use super::suggestions;
use crate::canvas::Canvas;
use crate::overview::Heading;
use crate::{Query, View, ViewError};

/// With room for fewer rows than this, a map sheds words first.
const WORTHWHILE_ROWS: usize = 10;
/// More rows than this never fit.
const MAX_ROWS: usize = 500;

/// What the map is of, and what was asked.
#[derive(Default)]
pub(crate) struct Request {
    base: Base,
    query: Query,
    /// `Next:` belongs to the page that the map stands in for.
    is_on_a_page: bool,
}

/// The map that `query` asks for, or that stands in for a value which is too large.
pub(crate) fn of_value(value: Value, base: &Base, query: &Query, canvas: &Canvas) -> Result<View, ViewError> {
    let opening = if query.max_depth.is_some() || query.limit.is_some() { "" } else { "Too large to show. " };
    of_chosen(
        value,
        &Request { base: base.clone(), query: query.clone(), is_on_a_page: false },
        opening,
        canvas,
    )
}

/// The map of the one entry that does not fit a page.
pub(crate) fn of_entry(entry: Value, base: &Base, opening: &str, canvas: &Canvas) -> Result<View, ViewError> {
    let request = Request { base: base.clone(), query: Query::jq(base.leading_to("")), is_on_a_page: true };
    of_chosen(entry, &request, opening, canvas)
}

fn of_chosen(value: Value, request: &Request, opening: &str, canvas: &Canvas) -> Result<View, ViewError> {
    let max_depth = request.query.max_depth.map_or(DEFAULT_DEPTH, NonZeroUsize::get);
    let profile = Profile::of(value.raw(), max_depth, request.query.limit.is_some())
        .map_err(|fault| ViewError::BadQuery(fault.to_string()))?;
    let terse =
        format!("{opening}The {} takes {}.\n", value.kind().name(), pluralize(value.raw().len(), "byte"));
    let relative = if request.base.is_filtered() { "Paths start from what the filter gave.\n" } else { "" };
    let heading = Heading { full: format!("{terse}{relative}"), terse };
    match draw(&profile, &heading, request, canvas) {
        // A key can be too long for any call that has it to fit.
        Err(ViewError::BudgetTooSmall { .. }) => {
            let advice = canvas.advice("Read it", &suggestions::as_written(&request.base));
            canvas.most_that_fits(0, 0, |_| canvas.notice(format!("{}{advice}", heading.terse)))
        }
        drawn => drawn,
    }
}

pub(crate) fn draw(
    profile: &Profile,
    heading: &Heading,
    request: &Request,
    canvas: &Canvas,
) -> Result<View, ViewError> {
    let (canvas, skipped) = (canvas.for_overview(), request.query.offset.unwrap_or(0));
    let rows = Rows::of(&profile.root, skipped..skipped.saturating_add(request.query.page_len()));
    if skipped > 0 && skipped >= rows.entries {
        let (skipped, entries) = (thousands(skipped), pluralize(rows.entries, "key"));
        return Err(ViewError::BadQuery(format!(
            "With max_depth, offset skips keys at the top of the map: {skipped} is past its {entries}. For a page of data, leave max_depth out."
        )));
    }
    let mut order = rows.by_priority();
    order.truncate(MAX_ROWS);
    let written = order
        .iter()
        .map(|&index| (index, rows.rows[index].written(&request.base.shown(&rows.rows[index].path))))
        .collect();
    let ways_in = suggestions::ways_in(&rows.rows, profile, &request.base);
    let map = Map {
        profile,
        request,
        rows,
        order,
        written,
        ways_in,
        closer_looks: RefCell::default(),
        canvas: &canvas,
    };

    let (most, worthwhile) = (map.order.len(), map.order.len().min(WORTHWHILE_ROWS));
    let full =
        format!("{}This is a map of it: a snapshot, not the data, nor text to write back.\n", heading.full);
    let terse = format!("{}A map: a snapshot, not to write back.\n", heading.terse);
    [(&full, usize::MAX, worthwhile), (&terse, 2, worthwhile.min(4)), (&terse, 1, 0)]
        .into_iter()
        .find_map(|(opening, calls, least)| {
            canvas.most_that_fits(least, most, |count| map.view(opening, count, calls)).ok()
        })
        .ok_or_else(|| canvas.no_room())
}

struct Map<'a> {
    profile: &'a Profile<'a>,
    request: &'a Request,
    rows: Rows<'a>,
    /// The rows that may be shown, by priority, and their text.
    order: Vec<usize>,
    written: HashMap<usize, String>,
    ways_in: Vec<(String, Query)>,
    /// By row. Finding one can take a pass over the document.
    closer_looks: RefCell<HashMap<usize, Query>>,
    canvas: &'a Canvas<'a>,
}

impl Map<'_> {
    /// The map with its `count` foremost rows and at most `max_calls` calls.
    fn view(&self, opening: &str, count: usize, max_calls: usize) -> View {
        let rows = &self.rows.rows;
        let mut is_shown = vec![false; rows.len()];
        self.order[..count].iter().for_each(|&index| is_shown[index] = true);
        let shown = || (0..rows.len()).filter(|&index| is_shown[index]);
        let left_out = || rows.iter().zip(&is_shown).filter(|(_, shown)| !**shown).map(|(row, _)| row);

        let mut notice = opening.to_owned();
        if count > 0 {
            notice += "\n| path | contents | bytes |\n";
            notice.extend(shown().map(|index| self.written[&index].as_str()));
            notice.push('\n');
        }
        let mut calls = self.ways_in.clone();
        if let Some(cut) =
            shown().filter(|&index| rows[index].is_cut()).rev().max_by_key(|&index| rows[index].node.bytes)
        {
            notice += &format!("\"Not opened\" is where max_depth {} stopped it.\n", self.profile.max_depth);
            if !rows[cut].path.is_empty() {
                let is_most = rows[cut].node.bytes * 2 > self.profile.root.bytes && !rows[cut].is_repeated;
                let place = if is_most || self.request.query.max_depth.is_some() { 0 } else { calls.len() };
                calls.insert(place, ("Deeper".into(), self.closer_look(cut)));
            }
        }
        let omitted = rows.len() - count + self.rows.unwritable;
        if omitted > 0 {
            notice += &format!(
                "No room for {}.\n",
                pluralize(omitted, if count > 0 { "more path" } else { "path" })
            );
            let holders = left_out()
                .filter_map(|row| row.parent)
                .filter(|&parent| is_shown[parent] && rows[parent].entry.is_some());
            if let Some(holder) = holders.rev().max_by_key(|&index| rows[index].node.bytes) {
                calls.push(("A closer look".into(), self.closer_look(holder)));
            }
        }
        let entries_shown: HashSet<_> = shown().filter_map(|index| rows[index].entry).collect();
        let skipped = self.request.query.offset.unwrap_or(0);
        let resume = (skipped..self.rows.entries)
            .find(|entry| !entries_shown.contains(entry))
            .filter(|&entry| entry > skipped);
        if entries_shown.len() < self.rows.entries && (count > 0 || skipped > 0) {
            let (shown, all) = (thousands(entries_shown.len()), pluralize(self.rows.entries, "key"));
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
        notice.extend(calls.iter().take(max_calls).map(|(label, query)| self.canvas.advice(label, query)));
        self.canvas.notice(notice)
    }

    fn closer_look(&self, row: usize) -> Query {
        let mut known = self.closer_looks.borrow_mut();
        known
            .entry(row)
            .or_insert_with(|| suggestions::look_into(&self.rows.rows[row], self.profile, &self.request.base))
            .clone()
    }
}
