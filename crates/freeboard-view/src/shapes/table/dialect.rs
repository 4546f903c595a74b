//! Which delimiter and quoting split the start of a text most evenly.

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::cells::is_typed;
use crate::text::head;

pub(super) const DELIMITERS: [(u8, &str); 4] =
    [(b'\t', "tabs"), (b';', "semicolons"), (b',', "commas"), (b'|', "bars")];
const SAMPLED_ROWS: usize = 200;
pub(super) const MAX_TITLE_ROWS: usize = 30;
const MAX_COLUMNS: usize = 5000;

pub(super) fn reader(text: &[u8], delimiter: u8, has_quotes: bool) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .quoting(has_quotes)
        .from_reader(text)
}

/// Markdown writes a bar within a cell as `\|`.
#[inline]
pub(super) fn join_at_escaped_bars(record: &mut ByteRecord, delimiter: u8) {
    if delimiter != b'|' || !record.as_slice().contains(&b'\\') {
        return;
    }
    let mut joined = ByteRecord::new();
    let mut cell = Vec::new();
    for (index, piece) in record.iter().enumerate() {
        cell.extend_from_slice(piece);
        match cell.last_mut() {
            Some(last @ b'\\') if index + 1 < record.len() && record[0].trim_ascii().is_empty() => {
                *last = b'|'
            }
            _ => joined.push_field(&std::mem::take(&mut cell)),
        }
    }
    joined.set_position(record.position().cloned());
    *record = joined;
}

/// One way to read the start of a text.
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) has_quotes: bool,
    /// Without the empty ones.
    pub(super) rows: Vec<ByteRecord>,
    /// The index of the header or the first row.
    pub(super) first: usize,
    width: usize,
    /// How many in a hundred of the rows from there on have that width.
    agreement: usize,
}

impl Dialect {
    pub(super) fn best(text: &[u8]) -> Option<Self> {
        let ways =
            DELIMITERS.iter().map(|(delimiter, _)| (*delimiter, *delimiter != b'|')).chain([(b'\t', false)]);
        ways.filter_map(|(delimiter, has_quotes)| Self::of(text, delimiter, has_quotes))
            .max_by_key(|dialect| dialect.score(text))
    }

    fn of(text: &[u8], delimiter: u8, has_quotes: bool) -> Option<Self> {
        let start = head(text, 1 << 20);
        memchr::memchr(delimiter, head(start, 16 << 10))?;
        let rows = reader(start, delimiter, has_quotes).into_byte_records().map_while(Result::ok);
        let is_rule = |row: &ByteRecord| row.as_slice().iter().all(|byte| b"-+:= \t".contains(byte));
        let mut rows = Vec::from_iter(rows.filter(|row| !is_rule(row)).take(SAMPLED_ROWS));
        for row in &mut rows {
            join_at_escaped_bars(row, delimiter);
        }
        // The last may be cut short, or be a note.
        rows.pop().filter(|_| rows.len() >= 3)?;
        let count = |width: usize| rows.iter().filter(|row| row.len() == width).count();
        let width = rows.iter().map(ByteRecord::len).max_by_key(|&width| (count(width), width))?;
        let filled = |row: &ByteRecord| row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        let mut fills = Vec::from_iter(rows.iter().map(filled));
        fills.sort_unstable();
        // A spreadsheet pads a title to the table's width. A delimiter may end the header alone, or all but it.
        let usual = fills[fills.len() / 2];
        let is_row = |row: &ByteRecord| {
            filled(row) * 2 > usual
                && (row.len() == width || (row.len().abs_diff(width) == 1 && filled(row) >= usual))
        };
        let first = rows
            .iter()
            .take(MAX_TITLE_ROWS + 1)
            .position(is_row)
            .filter(|_| usual >= 2 && width <= MAX_COLUMNS)?;
        // A header may leave some of its names out.
        let is_names = |row: &ByteRecord| {
            (width - 1..=width).contains(&row.len())
                && filled(row) >= 2
                && !row.iter().any(|cell| is_typed(cell) || cell.starts_with(b" "))
        };
        let first = first.checked_sub(1).filter(|&above| is_names(&rows[above])).unwrap_or(first);
        let agreement =
            rows[first..].iter().filter(|row| row.len() == width).count() * 100 / (rows.len() - first);
        (agreement >= 85).then_some(Self { delimiter, has_quotes, rows, first, width, agreement })
    }

    /// Decimal commas split each line as evenly as the semicolons between them do, but not the header. A quote that
    /// opens a cell and does not close it shows that quotes are ordinary text.
    fn score(&self, text: &[u8]) -> impl Ord + use<> {
        let is_stray = |cell: &[u8]| cell.starts_with(b"\"") && !cell.ends_with(b"\"");
        let cells = head(text, 16 << 10).split(|byte| b"\t\r\n".contains(byte));
        let has_stray = self.delimiter == b'\t' && cells.rev().skip(1).any(is_stray);
        let typed = self.rows[self.rows.len() / 2].iter().filter(|cell| is_typed(cell)).count();
        let others = DELIMITERS.iter().filter(|(other, _)| *other != self.delimiter && *other != b',');
        let holds_other =
            others.into_iter().any(|(other, _)| self.rows.iter().all(|row| row.as_slice().contains(other)));
        let is_likely = self.delimiter != b','
            || !holds_other
            || (self.first == 0 && self.rows[0].iter().all(|cell| !is_typed(cell)));
        (
            self.agreement / 5,
            is_likely,
            std::cmp::Reverse(self.first),
            typed * 10 / self.width,
            self.width,
            self.agreement,
            self.has_quotes != has_stray,
        )
    }
}
