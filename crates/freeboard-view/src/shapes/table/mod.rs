//! CSV, TSV and their kin: rows of cells, which jq sees as an array of objects.

mod cells;
mod dialect;
mod header;
mod layout;
mod rows;

use csv::ByteRecord;
use freeboard_json::{Kind, quote};
use freeboard_util::format::{pluralize, thousands, truncate};
use freeboard_util::text::{decode_lossy, decode_or_windows_1252};

use crate::digest::{Digest, Section};
use crate::json::path::{self, Step};
use crate::json::profile::Node;
use crate::json::stats::short_decimal;
use crate::json::{describe, suggestions};
use crate::text::{display, line_breaks, numbered};
use crate::{Query, ViewError};
use cells::{CellCounts, ColumnType};
use layout::Layout;
use rows::{IrregularRows, Row, start_of};

/// The most JSON that a table is made into. Each row repeats every name, so it can be many times the table.
const MAX_JSON_LEN: usize = 1 << 30;
/// The types of the columns are guessed from this many rows, and all are read again if the rest disagree.
const GUESSED_ROWS: usize = 500;

const TOTALS: [&str; 6] = ["total", "grand total", "sum", "gesamt", "合計", "合计"];

#[derive(Debug)]
pub(crate) struct Table<'a> {
    layout: Layout<'a>,
    column_types: Vec<ColumnType>,
    columns: Vec<Node<'static>>,
    counts: Vec<CellCounts>,
    rows: usize,
    irregular: IrregularRows,
    /// Where its last row starts in the body.
    last_row: usize,
    /// A row of names comes after an empty line.
    has_second_table: bool,
}

impl<'a> Table<'a> {
    /// The lines of a log can have a few commas each. If it `is_like_log`, it needs a header to be a table.
    pub(super) fn read(text: &'a [u8], is_like_log: bool) -> Option<Self> {
        let layout = Layout::of(text, is_like_log)?;
        let column_types = vec![ColumnType::Text; layout.names.len()];
        let mut table = Self {
            layout,
            column_types,
            columns: Vec::new(),
            counts: Vec::new(),
            rows: 0,
            irregular: IrregularRows::default(),
            last_row: 0,
            has_second_table: false,
        };
        table.infer_types();
        if table.irregular.has_unclosed_quote {
            table.layout.has_quotes = false;
            table.layout.notes += "A quote is left open, so quotes were read as text.\n";
            table.infer_types();
        }
        if table.rows > 2 && table.ends_with_totals() {
            let (rows, totals) = table.layout.body.split_at(table.last_row);
            table.layout.notes += &format!("Below it, and no row: {}\n", display::shown(totals, 200));
            table.layout.body = rows;
            table.infer_types();
        }
        (table.rows >= 2 && table.irregular.are_few(table.rows) && !table.has_second_table).then_some(table)
    }

    /// Tallies all rows, with the styles that they turn out to need.
    fn infer_types(&mut self) {
        for max_rows in [GUESSED_ROWS, usize::MAX, usize::MAX] {
            self.tally(max_rows);
            let column_types = cells::column_types(&self.counts, self.layout.delimiter);
            if std::mem::replace(&mut self.column_types, column_types) == self.column_types
                && max_rows == usize::MAX
            {
                break;
            }
        }
    }

    fn tally(&mut self, max_rows: usize) {
        self.columns = self.column_types.iter().map(|_| Node::default()).collect();
        self.counts = vec![CellCounts::default(); self.column_types.len()];
        self.has_second_table = false;
        let mut written = Vec::new();
        let body = self.layout.body;
        let numeric =
            self.column_types.iter().filter(|column_type| **column_type != ColumnType::Text).count();
        (self.rows, self.irregular) = self.layout.each_row(max_rows, |row| {
            let mut words = 0;
            for (index, (column, counts)) in self.columns.iter_mut().zip(&mut self.counts).enumerate() {
                let cell = row.cell(index);
                let column_type = self.column_types[index];
                if column_type == ColumnType::Decimal(b'.')
                    && let Some(short) = short_decimal(cell)
                {
                    counts.note_short(short);
                    column.add_short_copy(cell, short);
                    continue;
                }
                written.clear();
                let kind = cells::write(cell, column_type, counts, &mut written);
                words += usize::from(kind == Kind::String && column_type != ColumnType::Text);
                column.add_copy(kind, &written);
            }
            self.last_row = start_of(row.0, body);
            self.has_second_table |= self.layout.is_framed && row.0[0].starts_with(b"#");
            if words == numeric && numeric > 0 {
                let before = &body[..self.last_row];
                self.has_second_table |= line_breaks(&before[before.trim_ascii_end().len()..]) > 1;
            }
        });
    }

    /// A row may be named `total` by chance. One of totals also has a column's sum, or leaves cells empty.
    fn ends_with_totals(&self) -> bool {
        let layout = &self.layout;
        let mut record = ByteRecord::new();
        dialect::reader(&layout.body[self.last_row..], layout.delimiter, layout.has_quotes)
            .read_byte_record(&mut record)
            .ok();
        let row = Row(&record, layout);
        let width = self.columns.len();
        let is_named = (0..width.min(3)).any(|index| {
            let label = decode_or_windows_1252(row.cell(index).trim_ascii()).to_lowercase();
            TOTALS.iter().any(|word| {
                label.starts_with(word)
                    && label.split([' ', ':']).next().is_some_and(|first| first.len() <= word.len() + 2)
            })
        });
        let has_sum =
            self.columns.iter().zip(&self.column_types).enumerate().any(|(index, (column, column_type))| {
                let mut written = Vec::new();
                let is_number =
                    cells::write(row.cell(index), *column_type, &mut CellCounts::default(), &mut written)
                        == Kind::Number;
                is_number
                    && decode_lossy(&written).parse().is_ok_and(|own| column.numbers.is_sum_of_the_rest(own))
            });
        let is_unusually_empty = |index: usize| row.cell(index).is_empty() && self.columns[index].nulls == 1;
        if is_named {
            has_sum || (0..width).any(is_unusually_empty)
        } else {
            has_sum && is_unusually_empty(0)
        }
    }

    pub(super) fn json(&self) -> Result<Vec<u8>, ViewError> {
        let keys = Vec::from_iter(self.layout.names.iter().map(|name| format!("{}:", quote(name))));
        let len = self.rows.saturating_mul(keys.iter().map(|key| key.len() + 1).sum::<usize>() + 2)
            + self.columns.iter().map(|column| column.bytes).sum::<usize>();
        if len > MAX_JSON_LEN {
            let len = thousands(len);
            let limit = MAX_JSON_LEN >> 30;
            return Err(ViewError::BadQuery(format!(
                "As JSON this table takes {len} bytes; the limit is {limit} GiB. Use lines or grep."
            )));
        }
        let mut json = Vec::with_capacity(len + 2);
        let mut unused = CellCounts::default();
        self.layout.each_row(usize::MAX, |row| {
            json.push(if json.is_empty() { b'[' } else { b',' });
            for index in 0..keys.len().max(row.len()) {
                json.push(if index == 0 { b'{' } else { b',' });
                match keys.get(index) {
                    Some(key) => json.extend_from_slice(key.as_bytes()),
                    None => json.extend_from_slice(format!(r#""extra_{}":"#, index + 1).as_bytes()),
                }
                let column_type = self.column_types.get(index).copied().unwrap_or(ColumnType::Text);
                cells::write(row.cell(index), column_type, &mut unused, &mut json);
            }
            json.push(b'}');
        });
        json.push(b']');
        Ok(json)
    }

    pub(super) fn digest(&self) -> Digest {
        let keys = Vec::from_iter(self.layout.names.iter().map(|name| quote(name)));
        let keys = Vec::from_iter(keys.iter().map(|quoted| &quoted.as_bytes()[1..quoted.len() - 1]));
        let fields = || keys.iter().copied().zip(&self.columns);
        let columns = fields().map(|(key, column)| {
            format!(
                "{}: {}",
                truncate(&path::as_filter(&Step::Key(key).written()), 200),
                describe::describe(column, key)
            )
        });
        let first = self.layout.first_line;
        // Where carriage returns alone end the rows, all are on one line.
        let first_row = |line: &'a [u8]| line.split(|&byte| byte == b'\r').next().unwrap_or_default();
        let rows = numbered(self.layout.body).filter(|line| !line.is_blank()).take(3);
        let rows = Vec::from_iter(rows.map(|line| {
            format!("{}: {}", line.number + first - 1, display::shown(first_row(line.bytes), 300))
        }));

        let mut calls = vec![("One row".to_owned(), Query::jq(".[0]".into()))];
        calls.extend(suggestions::by_category(".", fields(), self.rows));
        if keys.len() > 40 {
            calls.push(("Every name".into(), Query::jq(".[0] | keys_unsorted".into())));
        }
        calls.push(("In pages".into(), Query::jq(".".into()).continued(0)));
        Digest {
            summary: format!(
                "It is a table of {} and {}: jq sees an array of objects.\n{}{}{}",
                pluralize(self.rows, "row"),
                pluralize(keys.len(), "column"),
                self.layout.notes,
                self.irregular.notes(&self.layout),
                cells::notes(&self.layout.names, &self.column_types, &self.counts)
            ),
            sections: vec![
                Section::list("columns", 6000, columns),
                Section::list("first rows", 700, rows.into_iter()),
            ],
            calls,
            ..Digest::default()
        }
    }
}
