//! Rows of cells, which are an array of objects to jq: CSV and its kin, and tables that are laid out for the eye.

mod aligned;
mod booleans;
mod boxed;
mod cells;
mod dialect;
mod digest;
mod grid;
mod header;
mod html;
mod layout;
mod rows;

use std::borrow::Cow;

use csv::ByteRecord;
use freeboard_json::{Kind, quote};
use freeboard_util::format::thousands;
use freeboard_util::text::{decode_lossy, decode_or_windows_1252};

use crate::ViewError;
use crate::json::profile::Node;
use crate::json::stats::short_decimal;
use crate::text::line_breaks;
use cells::{CellCounts, ColumnType};
use layout::Layout;
use rows::{IrregularRows, Row, start_of};

/// The most JSON that a table is made into. Each row repeats every name, so it can be many times the table.
const MAX_JSON_LEN: usize = 1 << 30;
/// The types of the columns are guessed from this many rows, and all are read again if the rest disagree.
const GUESSED_ROWS: usize = 500;

const TOTALS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "合計", "合计"];

#[derive(Debug)]
pub(crate) struct Table<'a> {
    layout: Layout<'a>,
    column_types: Vec<ColumnType>,
    columns: Vec<Node<'static>>,
    counts: Vec<CellCounts>,
    rows: usize,
    irregular: IrregularRows,
    /// Where its first and last rows start in the body.
    first_row: usize,
    last_row: usize,
    /// A row of names comes after an empty line.
    has_second_table: bool,
}

impl<'a> Table<'a> {
    /// The lines of a log can have a few commas each. If it `is_like_log`, it needs a header to be a table.
    pub(super) fn read(text: &'a [u8], is_like_log: bool) -> Option<Self> {
        Self::of(Layout::of(text, is_like_log)?)
    }

    /// One that is drawn with lines or aligned with spaces. That takes surer signs if it `is_like_other` shapes.
    pub(super) fn laid_out(text: &[u8], is_like_other: bool) -> Option<Self> {
        Self::of(boxed::read(text).or_else(|| aligned::read(text, is_like_other))?)
    }

    /// The largest on a page.
    pub(super) fn in_html(html: &[u8]) -> Option<Self> {
        Self::of(html::read(html)?)
    }

    fn of(layout: Layout<'a>) -> Option<Self> {
        let column_types = vec![ColumnType::Text; layout.names.len()];
        let mut table = Self {
            layout,
            column_types,
            columns: Vec::new(),
            counts: Vec::new(),
            rows: 0,
            irregular: IrregularRows::default(),
            first_row: 0,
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
            let note = format!("Below it, not a row: {}\n", table.layout.shown_row(table.last_row, 200));
            table.layout.notes += &note;
            table.layout.caveat += &note;
            match &mut table.layout.body {
                Cow::Borrowed(body) => *body = &body[..table.last_row],
                Cow::Owned(body) => body.truncate(table.last_row),
            }
            table.infer_types();
        }
        (table.rows >= 2 && table.irregular.are_few(table.rows) && !table.has_second_table).then_some(table)
    }

    /// Whether it is CSV or the like. A filter sees any other table as text first.
    pub(crate) fn is_delimited(&self) -> bool {
        self.layout.delimiter != grid::DELIMITER
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes of its rows, as text.
    pub(super) fn text_len(&self) -> usize {
        self.layout.body.len()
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
        let body = &*self.layout.body;
        let is_delimited = self.is_delimited();
        let mut first_row = None;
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
            first_row.get_or_insert(self.last_row);
            self.has_second_table |= self.layout.is_framed && row.0[0].starts_with(b"#");
            if words == numeric && numeric > 0 && is_delimited {
                let before = &body[..self.last_row];
                self.has_second_table |= line_breaks(&before[before.trim_ascii_end().len()..]) > 1;
            }
        });
        self.first_row = first_row.unwrap_or(0);
    }

    /// A row may be named `total` by chance. One of totals also has a column's sum, or empty cells as no other row has.
    fn ends_with_totals(&self) -> bool {
        let layout = &self.layout;
        let mut record = ByteRecord::new();
        dialect::reader(&layout.body[self.last_row..], layout.delimiter, layout.has_quotes)
            .read_byte_record(&mut record)
            .ok();
        let row = Row(&record, layout);
        let width = self.columns.len();
        let labels = Vec::from_iter(
            (0..width.min(3)).map(|index| decode_or_windows_1252(row.cell(index)).to_lowercase()),
        );
        let is_named = |is_end: fn(&str) -> bool| {
            let labels = labels.iter().map(|label| label.trim().trim_matches('*'));
            labels.flat_map(|label| TOTALS.iter().filter_map(|word| label.strip_prefix(word))).any(is_end)
        };
        let has_sum =
            self.columns.iter().zip(&self.column_types).enumerate().any(|(index, (column, column_type))| {
                let mut written = Vec::new();
                let is_number =
                    cells::write(row.cell(index), *column_type, &mut CellCounts::default(), &mut written)
                        == Kind::Number;
                is_number
                    && decode_lossy(&written)
                        .parse()
                        .is_ok_and(|own: f64| own.abs() != 1.0 && column.numbers.is_sum_of_the_rest(own))
            });
        let is_unusually_empty = |index: usize| row.cell(index).is_empty() && self.columns[index].nulls == 1;
        if has_sum {
            is_named(|rest| !rest.starts_with(char::is_alphanumeric)) || is_unusually_empty(0)
        } else {
            is_named(|rest| matches!(rest, "" | ":"))
                && (0..width).filter(|&index| is_unusually_empty(index)).count() > 1
        }
    }

    /// The rows as `filter` sees them, and the lines that its answer needs on how they were read.
    pub(super) fn json(&self, filter: &str) -> Result<(Vec<u8>, String), ViewError> {
        let booleans = self.booleans_for(filter);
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
                if booleans.columns.contains(&index) {
                    json.extend_from_slice(booleans::written(row.cell(index)));
                    continue;
                }
                let column_type = self.column_types.get(index).copied().unwrap_or(ColumnType::Text);
                cells::write(row.cell(index), column_type, &mut unused, &mut json);
            }
            json.push(b'}');
        });
        json.push(b']');
        Ok((json, format!("{}{}", self.layout.caveat, booleans.notes)))
    }
}
