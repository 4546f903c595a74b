//! The first view of a table: its columns, its first and last rows, and the rows with a rare value.

use std::collections::HashSet;

use csv::ByteRecord;
use freeboard_json::{quote, unescape};
use freeboard_util::format::{pluralize, thousands, truncate};
use freeboard_util::text::decode_lossy;

use super::rows::Row;
use super::{Table, cells, dialect};
use crate::Query;
use crate::digest::{Digest, Section, SectionKind};
use crate::json::path::{self, Step};
use crate::json::rare::{RARITY, is_status_name};
use crate::json::{describe, suggestions};
use crate::text::line_breaks;

/// The bytes that the descriptions of the columns take together, and the names of those that get none.
const COLUMNS_LEN: usize = 850;
const NAMES_LEN: usize = 1200;
const RARE_ROWS_LEN: usize = 620;
const ROW_LEN: usize = 140;

const MAX_RARE_VALUES: usize = 8;
const MAX_ROWS_PER_VALUE: usize = 5;
/// A column with more values than this is no status, unless its name says so.
const MAX_STATUSES: usize = 6;

struct RareValue {
    column: usize,
    text: Vec<u8>,
    count: usize,
    /// Its column is named as a status is.
    is_status: bool,
}

impl Table<'_> {
    pub(crate) fn digest(&self) -> Digest {
        let keys = Vec::from_iter(self.layout.names.iter().map(|name| quote(name)));
        let keys = Vec::from_iter(keys.iter().map(|quoted| &quoted.as_bytes()[1..quoted.len() - 1]));
        let (rows, sees) =
            if self.is_delimited() { (".", "jq sees") } else { ("records", "records in jq gives") };
        let first_row = if self.is_delimited() { ".[0]" } else { "records[0]" };
        let fields = keys.iter().copied().zip(&self.columns);
        let mut calls = vec![("One row".to_owned(), Query::jq(first_row.into()))];
        calls.extend(suggestions::by_category(rows, fields, self.rows).into_iter().take(1));
        if keys.len() > 40 {
            calls.push(("Every name".into(), Query::jq(format!("{first_row} | keys_unsorted"))));
        }
        let ends =
            [self.first_row, self.last_row].map(|at| format!("{}: {}", self.line_of(at), self.shown(at)));
        let names_len: usize = keys.iter().map(|key| key.len() + 3).sum();
        // Many names leave less room for the rest.
        let share = |len: usize| len.saturating_sub(names_len / 3).max(len / 4);
        let sections = vec![
            self.column_section(&keys, share(COLUMNS_LEN)),
            Section::list("first and last rows", 4 * ROW_LEN, ends.into_iter()),
            self.rare_rows(share(RARE_ROWS_LEN)),
        ];
        Digest {
            summary: format!(
                "It is a table of {} and {}: {sees} an array of objects.\n{}{}{}",
                pluralize(self.rows, "row"),
                pluralize(keys.len(), "column"),
                self.layout.notes,
                self.irregular.notes(&self.layout),
                cells::notes(&self.layout.names, &self.column_types, &self.counts)
            ),
            sections,
            calls,
            ..Digest::default()
        }
    }

    fn line_of(&self, at: usize) -> usize {
        self.layout.first_line + line_breaks(&self.layout.body[..at])
    }

    fn shown(&self, at: usize) -> String {
        self.layout.shown_row(at, ROW_LEN)
    }

    /// Describes as many columns as fit `max_len`, those of numbers first, and names the rest.
    fn column_section(&self, keys: &[&[u8]], max_len: usize) -> Section {
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&index| self.columns[index].numbers.count == 0);
        let mut entries = Vec::new();
        let mut len = 0;
        for &index in &order {
            let column = &self.columns[index];
            let mut text = describe::describe(column, keys[index]);
            // A list of values is cut after a count.
            let mut ends = text.match_indices(", \"").map(|(at, _)| at);
            if let Some(end) =
                ends.find(|&at| at > max_len / keys.len().min(16) / 2 && text[..at].contains('×'))
                && text.len() > max_len / keys.len()
            {
                text.replace_range(end.., ", …");
            }
            let entry =
                format!("{}: {text}", truncate(&path::as_filter(&Step::Key(keys[index]).written()), 200));
            len += entry.len();
            if len > max_len && !entries.is_empty() {
                break;
            }
            entries.push((index, entry));
        }
        let rest = &mut order[entries.len()..];
        rest.sort_unstable();
        let names = Vec::from_iter(rest.iter().map(|&index| quote(&self.layout.names[index]))).join(",");
        entries.extend(
            (!names.is_empty()).then(|| (keys.len(), format!("And: {}", truncate(&names, NAMES_LEN)))),
        );
        Section::new("columns", SectionKind::Excerpt, 2 * (COLUMNS_LEN + NAMES_LEN)).of(entries)
    }

    /// One row for each rare value comes before a second row for any.
    fn rare_rows(&self, max_len: usize) -> Section {
        let values = self.rare_values();
        let places = Vec::from_iter(values.iter().map(|value| self.rows_with(value)));
        let mut shown = HashSet::new();
        let rounds = (0..MAX_ROWS_PER_VALUE).flat_map(|round| {
            values.iter().zip(&places).filter_map(move |(value, places)| Some((value, *places.get(round)?)))
        });
        let entries = rounds.filter(|(_, at)| shown.insert(*at)).map(|(value, at)| {
            let name = truncate(&self.layout.names[value.column], 40);
            let text = decode_lossy(&value.text);
            let row = self.layout.shown_row(at, ROW_LEN * 2 / 3);
            (at, format!("{} ({name} {text} ×{}): {row}", self.line_of(at), thousands(value.count)))
        });
        Section::new("rows with a rare value", SectionKind::Excerpt, max_len).of(entries)
    }

    /// Those of columns that are named as a status is come first, and then the rarest.
    fn rare_values(&self) -> Vec<RareValue> {
        let mut values = Vec::new();
        for (index, (column, name)) in self.columns.iter().zip(&self.layout.names).enumerate() {
            let counts = column.distinct.by_count();
            let is_named = is_status_name(name.as_bytes());
            let rare = || counts.iter().filter(|(_, count)| count * RARITY <= self.rows);
            let has_few_values = !column.distinct.overflowed
                && counts.len() <= if is_named { 4 * MAX_STATUSES } else { MAX_STATUSES }
                && rare().map(|(_, count)| count).sum::<usize>() * 10 <= self.rows;
            for &(written, count) in rare().filter(|_| has_few_values) {
                let text = match written {
                    [b'"', escaped @ .., b'"'] => unescape(escaped).into_owned(),
                    number if is_named => number.into(),
                    _ => continue,
                };
                if text.len() <= 60 && !text.iter().any(u8::is_ascii_control) {
                    values.push(RareValue { column: index, text, count, is_status: is_named });
                }
            }
        }
        values.sort_by_key(|value| (!value.is_status, value.count));
        values.truncate(MAX_RARE_VALUES);
        values
    }

    /// Where the first rows with `value` start. Searching for its text is much faster than reading every row again.
    fn rows_with(&self, value: &RareValue) -> Vec<usize> {
        const MAX_TRIES: usize = 1000;
        let layout = &self.layout;
        let body = &*layout.body;
        let is_edge = |byte: Option<&u8>| {
            byte.is_none_or(|byte| *byte == layout.delimiter || b"\" \r\n".contains(byte))
        };
        let found = memchr::memmem::find_iter(body, &value.text)
            .filter(|&at| is_edge(body[..at].last()) && is_edge(body.get(at + value.text.len())));
        // Rows that cannot all be shown need one example.
        let wanted = if value.is_status && value.count <= MAX_ROWS_PER_VALUE { value.count } else { 1 };
        let mut starts = Vec::new();
        let mut record = ByteRecord::new();
        let mut read_to = 0;
        for at in found.take(MAX_TRIES) {
            if at < read_to {
                continue;
            }
            let start = memchr::memrchr2(b'\r', b'\n', &body[..at]).map_or(0, |end| end + 1);
            read_to = memchr::memchr2(b'\r', b'\n', &body[at..]).map_or(body.len(), |len| at + len);
            dialect::reader(&body[start..read_to], layout.delimiter, layout.has_quotes)
                .read_byte_record(&mut record)
                .ok();
            dialect::join_at_escaped_bars(&mut record, layout.delimiter);
            if Row(&record, layout).cell(value.column) == value.text {
                starts.push(start);
            }
            if starts.len() == wanted {
                break;
            }
        }
        starts
    }
}
