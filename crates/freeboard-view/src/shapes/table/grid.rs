//! Rewrites a table that was laid out for the eye as delimited rows, each on the line where it was.

use freeboard_util::text::decode_or_windows_1252;

use super::layout::{Layout, aside, unique_names};
use crate::text::{Line, head, lines_from};

/// ASCII's unit separator, which no cell keeps.
pub(super) const DELIMITER: u8 = 0x1f;
/// The most lines above a table, and below it, that are not part of it.
pub(super) const MAX_NOTE_LINES: usize = 8;

pub(super) struct Grid {
    body: Vec<u8>,
    first_line: usize,
    line: usize,
}

impl Grid {
    pub(super) fn new(first_line: usize) -> Self {
        Self { body: Vec::new(), first_line, line: first_line }
    }

    pub(super) fn len(&self) -> usize {
        self.body.len()
    }

    /// Adds the row that starts on `line`.
    pub(super) fn push(&mut self, line: usize, cells: &[impl AsRef<[u8]>]) {
        match line.saturating_sub(self.line) {
            // A carriage return ends a row, but no line.
            0 => self.body.extend((!self.body.is_empty()).then_some(b'\r')),
            breaks => self.body.extend(std::iter::repeat_n(b'\n', breaks)),
        }
        self.line = self.line.max(line);
        for (index, cell) in cells.iter().enumerate() {
            self.body.extend((index > 0).then_some(DELIMITER));
            let is_reserved = |byte: u8| matches!(byte, DELIMITER | b'\r' | b'\n');
            self.body.extend(cell.as_ref().iter().map(|&byte| if is_reserved(byte) { b' ' } else { byte }));
        }
    }

    /// Adds `lines`, and returns where the last row ends. A line among the rows that has no `cells` is kept whole,
    /// as a short row. `None` if the lines are not one table.
    pub(super) fn fill<'a>(
        &mut self,
        lines: impl Iterator<Item = Line<'a>>,
        cells: impl Fn(Line<'a>) -> Option<Vec<&'a [u8]>>,
    ) -> Option<usize> {
        let mut pending = Vec::<Line>::new();
        let mut end = None;
        let mut is_below = false;
        for line in lines {
            is_below |= line.is_blank();
            if line.is_blank() {
                continue;
            }
            match if is_below { None } else { cells(line) } {
                Some(cells) => {
                    for misfit in pending.drain(..) {
                        self.push(misfit.number, &[misfit.bytes.trim_ascii()]);
                    }
                    self.push(line.number, &cells);
                    end = Some(line.start + line.bytes.len());
                }
                None if pending.len() < MAX_NOTE_LINES => pending.push(line),
                None => return None,
            }
        }
        end
    }

    /// `reading` says how the table was read. `above` and `below` are the text around it.
    pub(super) fn into_layout(
        self,
        names: &[impl AsRef<[u8]>],
        reading: &str,
        above: &[u8],
        below: &[u8],
    ) -> Layout<'static> {
        let name = |name: &[u8]| {
            let name = decode_or_windows_1252(name);
            if name.contains(|c: char| c.is_alphanumeric() || c == '#') { name.into() } else { String::new() }
        };
        let header = csv::ByteRecord::from_iter(names.iter().map(AsRef::as_ref));
        let without_rules = |text: &[u8]| {
            Vec::from_iter(text.split(|&byte| byte == b'\n').filter(|line| !is_rule(line))).join(&b'\n')
        };
        let below = aside("Below", &without_rules(below));
        Layout {
            delimiter: DELIMITER,
            has_quotes: false,
            is_padded: false,
            is_framed: false,
            names: unique_names(header.iter().map(name)).0,
            header: Some(header),
            body: self.body.into(),
            first_line: self.first_line,
            notes: [reading, &aside("Above", &without_rules(above)), &below].concat(),
            caveat: below,
        }
    }
}

/// `first` and the lines after it, but for rules.
pub(super) fn rows_from<'a>(text: &'a [u8], first: Line) -> impl Iterator<Item = Line<'a>> + Clone + use<'a> {
    lines_from(text, first.start, first.number).filter(|line| !is_rule(line.bytes))
}

/// Whether `line` is drawn across a table, and has no cells. Dashes that stand for empty cells are too short.
pub(super) fn is_rule(line: &[u8]) -> bool {
    let is_stroke = |c: char| matches!(c, '-' | '=' | '─' | '━' | '═');
    let is_drawn =
        |c: char| is_stroke(c) || matches!(c, '+' | '|' | ':' | ' ' | '\r' | '\u{2500}'..='\u{257f}');
    !head(line, 40).iter().any(u8::is_ascii_alphanumeric)
        && str::from_utf8(line).is_ok_and(|line| {
            line.chars().all(is_drawn) && line.split(|c| !is_stroke(c)).any(|run| run.chars().count() >= 3)
        })
}
