//! Where a table is in a text: its delimiter, its header, and the lines above and below that are not rows.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use csv::ByteRecord;
use freeboard_util::text::decode_or_windows_1252;

use super::dialect::{DELIMITERS, Dialect, MAX_TITLE_ROWS};
use super::header::{self, Header, HeaderPosition};
use super::rows::{Row, start_of};
use crate::text::{display, head, line_breaks, line_start};

#[derive(Debug)]
pub(super) struct Layout<'a> {
    pub(super) delimiter: u8,
    pub(super) has_quotes: bool,
    /// Cells are padded with spaces.
    pub(super) is_padded: bool,
    /// Each line starts and ends with the delimiter, as in Markdown.
    pub(super) is_framed: bool,
    pub(super) header: Option<ByteRecord>,
    /// Each is unique.
    pub(super) names: Vec<String>,
    /// The rows, and the line of the first.
    pub(super) body: Cow<'a, [u8]>,
    pub(super) first_line: usize,
    /// Which reading was taken.
    pub(super) notes: String,
    /// Those of the notes that every answer needs, since what they leave out could be a row.
    pub(super) caveat: String,
}

impl<'a> Layout<'a> {
    pub(super) fn of(text: &'a [u8], is_like_log: bool) -> Option<Self> {
        let Dialect { delimiter, has_quotes, rows, first, .. } = Dialect::best(text)?;
        let rows = &rows[first..];
        let is_framed = delimiter == b'|' && rows.iter().all(|row| row[0].trim_ascii().is_empty());
        let is_padded =
            rows.iter().filter(|row| row.iter().skip(1).any(|cell| cell.starts_with(b" "))).count() * 2
                > rows.len();
        let mut layout = Self {
            delimiter,
            has_quotes,
            is_padded,
            is_framed,
            header: None,
            names: Vec::new(),
            body: text.into(),
            first_line: 1,
            notes: String::new(),
            caveat: String::new(),
        };
        let sample = Vec::from_iter(rows.iter().map(|row| Row(row, &layout)));
        let usual = sample[sample.len() / 2].0.len();
        let width = sample
            .iter()
            .filter(|row| row.0.len() <= usual)
            .map(Row::len)
            .max()
            .filter(|_| rows.len() > 1)?;
        let HeaderPosition { header, top, data, typed_columns } = header::find(&sample, width);
        let below = &rows[data..];
        let cell_len =
            below.iter().map(|row| row.as_slice().len()).sum::<usize>() / (below.len() * width).max(1);
        let is_table = match header {
            Header::Sure => true,
            Header::Likely => !is_like_log && (!is_padded || delimiter == b'|'),
            Header::Absent => {
                let is_log = (is_like_log && is_padded) || below.iter().any(|row| row.iter().any(is_level));
                typed_columns * 3 >= width && cell_len < 30 && (width > 2 || typed_columns == 2) && !is_log
            }
        };
        if !is_table {
            return None;
        }

        let top_at = start_of(&rows[top], text);
        let start = start_of(below.first()?, text);
        let has_header = header != Header::Absent;
        let end = start + layout.rows_len(&text[start..]);
        // R gives the column of row names no name, and no cell for one.
        let is_shifted = rows[top].len() + 1 == usual && width == usual;
        let name = |index: usize| {
            let cell = index
                .checked_sub(is_shifted.into())
                .filter(|_| has_header)
                .map(|index| sample[top].cell(index));
            decode_or_windows_1252(cell.unwrap_or_default().trim_ascii()).into_owned()
        };
        let (names, renamed) = unique_names((0..width.max(sample[top].len())).map(name));
        let by = DELIMITERS.iter().find(|(own, _)| *own == delimiter).map_or("", |(_, name)| name);
        let line = line_breaks(&text[..top_at]) + 1;
        let above = aside("Above", &text[..top_at]);
        let units = aside("Under the head of", &text[start_of(&rows[data.min(top + 1)], text)..start]);
        let below = aside("Below", &text[end..]);
        let guess = format!("All is text, and line {line} was taken for the header.\n");
        layout.caveat = [
            if header == Header::Likely { guess.as_str() } else { "" },
            if top > 0 || !has_header { &above } else { "" },
            &units,
            &below,
        ]
        .concat();
        layout.notes = [
            match header {
                Header::Sure => format!("Cells are separated by {by}, and line {line} is the header.\n"),
                Header::Likely => format!("Cells are separated by {by}. {guess}"),
                Header::Absent => {
                    format!(
                        "Cells are separated by {by}. Line {line} reads as a row, so there is no header.\n"
                    )
                }
            },
            if has_header && renamed {
                "Names that were empty or repeated got a number.\n".into()
            } else {
                String::new()
            },
            above,
            units,
            below,
        ]
        .concat();
        layout.names = names;
        layout.header = has_header.then(|| rows[top].clone());
        layout.body = text[start..end].into();
        layout.first_line = line_breaks(&text[..start]) + 1;
        Some(layout)
    }

    /// How much of `body` is left without the notes or the fence at its end.
    fn rows_len(&self, body: &[u8]) -> usize {
        let mut len = body.trim_ascii_end().len();
        for _ in 0..MAX_TITLE_ROWS {
            let start = line_start(body, len);
            let is_note = !body[start..len].contains(&self.delimiter) && !body[start..len].ends_with(b"\"");
            if start == 0 || !is_note {
                break;
            }
            len = body[..start].trim_ascii_end().len();
        }
        // Empty cells at the end of the last row are white space if tabs separate them.
        len + body[len..].iter().take_while(|byte| !b"\r\n".contains(byte)).count()
    }
}

/// A note on `lines` that are at this `place` beside the table, if they say anything.
pub(super) fn aside(place: &str, lines: &[u8]) -> String {
    let is_fence = |line: &[u8]| line.starts_with(b"```");
    let says_something =
        |line: &&[u8]| !is_fence(line) && !line.iter().all(|byte| b"-+|,; \t".contains(byte));
    let lines =
        Vec::from_iter(lines.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(says_something));
    let text = lines.join(&b' ');
    let shown = match lines[..] {
        [] => return String::new(),
        [_, .., last] if text.len() > 300 => {
            format!("{} {}", display::shown(head(&text, 900), 140), display::shown(last, 160))
        }
        _ => display::shown(&text, 300),
    };
    format!("{place} it, not a row: {shown}\n")
}

fn is_level(cell: &[u8]) -> bool {
    matches!(cell.trim_ascii(), b"INFO" | b"DEBUG" | b"WARN" | b"WARNING" | b"info" | b"debug")
}

/// Also says whether any had to change.
pub(super) fn unique_names(written: impl Iterator<Item = String>) -> (Vec<String>, bool) {
    let written = Vec::from_iter(written);
    let mut taken = HashSet::<String>::from_iter(written.clone());
    let mut numbers = HashMap::new();
    let names = Vec::from_iter(written.iter().enumerate().map(|(index, name)| {
        let number = numbers.entry(name).or_insert(0);
        *number = if name.is_empty() { index.max(*number) + 1 } else { *number + 1 };
        if *number == 1 && !name.is_empty() {
            return name.clone();
        }
        loop {
            let numbered = format!("{}_{number}", if name.is_empty() { "column" } else { name });
            if taken.insert(numbered.clone()) {
                return numbered;
            }
            *number += 1;
        }
    }));
    let is_changed = names != written;
    (names, is_changed)
}
