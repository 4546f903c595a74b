//! Goes through the rows of a table, and notes those that are odd.

use csv::ByteRecord;
use freeboard_util::format::{pluralize, thousands};

use super::dialect::{join_at_escaped_bars, reader};
use super::grid;
use super::layout::Layout;
use crate::text::{display, head, line_breaks};

/// The rows that were not as the others.
#[derive(Debug, Default)]
pub(super) struct IrregularRows {
    /// How many, and where the first starts in the body.
    short: (usize, usize),
    long: (usize, usize),
    tall: (usize, usize),
    headers: usize,
    /// A stray quote has swallowed the rows after it.
    pub(super) has_unclosed_quote: bool,
}

/// A record's own position is before the line ends that lead up to it.
pub(super) fn start_of(record: &ByteRecord, text: &[u8]) -> usize {
    let at = record.position().map_or(0, |position| position.byte() as usize);
    at + text[at..].iter().take_while(|byte| b"\r\n".contains(byte)).count()
}

pub(super) struct Row<'r>(pub(super) &'r ByteRecord, pub(super) &'r Layout<'r>);

impl Row<'_> {
    #[inline]
    pub(super) fn cell(&self, index: usize) -> &[u8] {
        let cell = self.0.get(index + usize::from(self.1.is_framed)).unwrap_or_default();
        if !self.1.is_padded {
            return cell;
        }
        match cell.trim_ascii() {
            // A quote after a space opens no cell, as the reader sees it.
            [b'"', inner @ .., b'"'] if cell.starts_with(b" ") && self.1.has_quotes => inner,
            trimmed => trimmed,
        }
    }

    /// Up to its last cell that has something in it.
    #[inline]
    pub(super) fn len(&self) -> usize {
        (0..self.0.len())
            .rev()
            .find(|&index| !self.cell(index).trim_ascii().is_empty())
            .map_or(0, |last| last + 1)
    }

    /// Whether its delimiters have spaces after them, as those of the other rows do not.
    pub(super) fn is_sentence(&self) -> bool {
        !self.1.is_padded && self.0.iter().skip(1).all(|cell| cell.starts_with(b" "))
    }

    /// A line of dashes under a header, or around a drawn table.
    fn is_rule(&self) -> bool {
        let bytes = self.0.as_slice();
        self.1.delimiter == b'|'
            && bytes.len() > 2 * self.0.len()
            && bytes.iter().all(|byte| b"-+:= ".contains(byte))
    }
}

impl Layout<'_> {
    /// The first line of the row that starts at `at` in the body.
    pub(super) fn shown_row(&self, at: usize, max_len: usize) -> String {
        let rest = &self.body[at..];
        let row = &rest[..memchr::memchr2(b'\r', b'\n', rest).unwrap_or(rest.len())];
        if !self.is_padded && self.delimiter != grid::DELIMITER {
            return display::shown(row, max_len);
        }
        let cells = head(row, 16 << 10).split(|&byte| byte == self.delimiter).map(<[u8]>::trim_ascii);
        let delimiter = if self.delimiter == grid::DELIMITER { b'|' } else { self.delimiter };
        display::shown(&Vec::from_iter(cells).join(&delimiter), max_len)
    }

    /// Returns how many rows `visit` got.
    pub(super) fn each_row(&self, max_rows: usize, mut visit: impl FnMut(&Row)) -> (usize, IrregularRows) {
        let mut reader = reader(&self.body, self.delimiter, self.has_quotes);
        let mut record = ByteRecord::new();
        let mut rows = 0;
        let mut irregular = IrregularRows::default();
        let width = self.names.len();
        while rows < max_rows && reader.read_byte_record(&mut record).unwrap_or(false) {
            join_at_escaped_bars(&mut record, self.delimiter);
            let row = Row(&record, self);
            let len = row.len();
            if (len == 0 && !(self.is_framed && record[0].starts_with(b"#"))) || row.is_rule() {
                continue;
            }
            if self
                .header
                .as_ref()
                .is_some_and(|header| header.as_slice() == record.as_slice() && *header == record)
            {
                irregular.headers += 1;
                continue;
            }
            let note = |(count, first): &mut (usize, usize)| {
                if *count == 0 {
                    *first = start_of(&record, &self.body);
                }
                *count += 1;
            };
            let is_short = record.len() < width + usize::from(self.is_framed);
            if is_short || len > width {
                note(if is_short { &mut irregular.short } else { &mut irregular.long });
                if rows > 1000 && !irregular.are_few(2 * rows) {
                    break;
                }
            }
            if self.has_quotes && memchr::memchr(b'\n', record.as_slice()).is_some() {
                note(&mut irregular.tall);
                // Each swallowed row has brought its delimiters along.
                irregular.has_unclosed_quote |= record.iter().any(|cell| {
                    let lines = line_breaks(cell);
                    let delimiters = bytecount::count(cell, self.delimiter);
                    (lines >= 3 || is_short)
                        && lines > 0
                        && delimiters > 0
                        && delimiters.abs_diff(lines * (width - 1)) < width + lines / 10
                        && cell
                            .split(|&byte| byte == b'\n')
                            .skip(1)
                            .take(lines - 1)
                            .take(5)
                            .all(|line| bytecount::count(line, self.delimiter) >= width - 1)
                });
            }
            visit(&row);
            rows += 1;
        }
        (rows, irregular)
    }
}

impl IrregularRows {
    pub(super) fn are_few(&self, rows: usize) -> bool {
        !self.has_unclosed_quote && (self.short.0 + self.long.0) * 7 <= rows
    }

    pub(super) fn notes(&self, layout: &Layout) -> String {
        let odd = |(count, at): (usize, usize), how: &str| {
            (count > 0).then(|| {
                let line = thousands(layout.first_line + line_breaks(&layout.body[..at]));
                let row = layout.shown_row(at, 160);
                format!("{} with {how}, the first at line {line}: {row}\n", pluralize(count, "row"))
            })
        };
        let headers = (self.headers > 0).then(|| {
            format!("The header comes {} more, and is not a row.\n", pluralize(self.headers, "time"))
        });
        let short = odd(self.short, "too few cells, which are null");
        let long = odd(self.long, "too many cells, named extra_N");
        [short, long, odd(self.tall, "a quoted line break"), headers].into_iter().flatten().collect()
    }
}
