//! The largest table in an HTML page.

use std::convert::Infallible;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

use super::cells::is_typed;
use super::grid::Grid;
use super::layout::Layout;
use crate::text::{head, line_breaks};

/// These bound what a few bytes of markup can grow to.
const MAX_COLUMNS: usize = 500;
const MAX_NESTING: usize = 20;
const MAX_SPANNING_LEN: usize = 200;

pub(super) fn read(html: &[u8]) -> Option<Layout<'static>> {
    memchr::memmem::find(html, b"<table").or_else(|| memchr::memmem::find(html, b"<TABLE"))?;
    let mut reader = TableReader { html, line: 1, ..TableReader::default() };
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, span: Span<usize>| {
        reader.take(event, span.start);
        None::<Infallible>
    });
    emitter.naively_switch_states(true);
    let Ok(()) = Tokenizer::new_with_emitter(html, emitter).finish();
    while !reader.open.is_empty() {
        reader.close_table();
    }
    let mut table = reader.largest.filter(|_| !reader.is_too_large)?;
    let reading = if table.names.is_empty() { "It has no header.\n" } else { "" };
    table.names.resize(table.width.max(table.names.len()), Vec::new());
    Some(table.grid?.into_layout(&table.names, reading, b"", b""))
}

#[derive(Default)]
struct TableReader<'a> {
    html: &'a [u8],
    /// The line at the offset `counted`.
    line: usize,
    counted: usize,
    open: Vec<OpenTable>,
    largest: Option<OpenTable>,
    is_too_large: bool,
    is_in_script: bool,
    attribute: Vec<u8>,
}

#[derive(Default)]
struct OpenTable {
    names: Vec<Vec<u8>>,
    grid: Option<Grid>,
    rows: usize,
    width: usize,
    is_in_head: bool,
    row: Vec<Vec<u8>>,
    row_line: usize,
    has_data_cell: bool,
    cell: Option<Cell>,
    /// By column: the text of a cell above, and how many more rows it spans.
    spanning: Vec<(Vec<u8>, usize)>,
}

struct Cell {
    text: Vec<u8>,
    columns: usize,
    rows: usize,
}

impl TableReader<'_> {
    fn take(&mut self, event: CallbackEvent, at: usize) {
        match event {
            CallbackEvent::OpenStartTag { name: b"table" } if self.open.len() == MAX_NESTING => {
                self.is_too_large = true;
            }
            CallbackEvent::OpenStartTag { name: b"table" } => self.open.push(OpenTable::default()),
            CallbackEvent::EndTag { name: b"table" } => self.close_table(),
            CallbackEvent::OpenStartTag { name: b"script" | b"style" } => self.is_in_script = true,
            CallbackEvent::EndTag { name: b"script" | b"style" } => self.is_in_script = false,
            CallbackEvent::AttributeName { name } => name.clone_into(&mut self.attribute),
            _ if self.is_in_script || self.is_too_large => {}
            event => {
                self.line += self.html.get(self.counted..at).map_or(0, line_breaks);
                self.counted = self.counted.max(at);
                if let Some(table) = self.open.last_mut() {
                    table.take(event, &self.attribute, self.line);
                    self.is_too_large = table.len() > 2 * self.html.len();
                }
            }
        }
    }

    fn close_table(&mut self) {
        let Some(mut table) = self.open.pop() else { return };
        table.end_row();
        let cells = |table: &OpenTable| table.rows * table.width;
        if table.rows >= 2 && cells(&table) > self.largest.as_ref().map_or(0, cells) {
            self.largest = Some(table);
        }
    }
}

impl OpenTable {
    fn len(&self) -> usize {
        self.grid.as_ref().map_or(0, Grid::len)
    }

    fn take(&mut self, event: CallbackEvent, attribute: &[u8], line: usize) {
        match event {
            CallbackEvent::OpenStartTag { name: name @ (b"thead" | b"tbody") } => {
                self.end_row();
                self.is_in_head = name == b"thead";
            }
            CallbackEvent::EndTag { name: b"thead" } => {
                self.end_row();
                self.is_in_head = false;
            }
            CallbackEvent::OpenStartTag { name: b"tr" } | CallbackEvent::EndTag { name: b"tr" } => {
                self.end_row()
            }
            CallbackEvent::OpenStartTag { name: name @ (b"td" | b"th") } => {
                self.end_cell();
                self.row_line = if self.row.is_empty() { line } else { self.row_line };
                self.take_spanning();
                self.has_data_cell |= name == b"td";
                self.cell = Some(Cell { text: Vec::new(), columns: 1, rows: 1 });
            }
            CallbackEvent::EndTag { name: b"td" | b"th" } => self.end_cell(),
            event => {
                let Some(cell) = &mut self.cell else { return };
                let span =
                    |value: &[u8]| str::from_utf8(value).ok()?.trim().parse().ok().filter(|&span| span > 0);
                match (event, attribute) {
                    (CallbackEvent::String { value }, _) => cell.text.extend_from_slice(value),
                    (CallbackEvent::OpenStartTag { name: b"br" | b"p" | b"div" | b"li" }, _) => {
                        cell.text.push(b' ')
                    }
                    (CallbackEvent::AttributeValue { value }, b"colspan") => {
                        cell.columns = span(value).unwrap_or(1)
                    }
                    (CallbackEvent::AttributeValue { value }, b"rowspan") => {
                        cell.rows = span(value).unwrap_or(1)
                    }
                    _ => {}
                }
            }
        }
    }

    /// Fills the next columns from the cells above that reach into this row.
    fn take_spanning(&mut self) {
        while let Some((text, rows @ 1..)) = self.spanning.get_mut(self.row.len()) {
            *rows -= 1;
            self.row.push(text.clone());
        }
    }

    fn end_cell(&mut self) {
        let Some(cell) = self.cell.take() else { return };
        let words = cell.text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let text = Vec::from_iter(words).join(&b' ');
        for index in 0..cell.columns.min(MAX_COLUMNS.saturating_sub(self.row.len())) {
            // A name holds for each column under it. A value is given once, or it would be summed twice.
            let own = match index {
                0 => &text[..],
                _ if self.has_data_cell => &[],
                _ => head(&text, MAX_SPANNING_LEN),
            };
            if cell.rows > 1 {
                self.spanning.resize(self.spanning.len().max(self.row.len() + 1), (Vec::new(), 0));
                self.spanning[self.row.len()] = (own.into(), cell.rows - 1);
            }
            self.row.push(own.into());
        }
    }

    fn end_row(&mut self) {
        self.end_cell();
        if self.row.is_empty() {
            return;
        }
        self.take_spanning();
        let row = std::mem::take(&mut self.row);
        let has_data_cell = std::mem::take(&mut self.has_data_cell);
        let is_names = self.is_in_head
            || (!has_data_cell && (self.names.is_empty() || !row.iter().any(|cell| is_typed(cell))));
        if self.grid.is_some() || !is_names {
            self.rows += 1;
            self.width = self.width.max(row.len());
            self.grid.get_or_insert_with(|| Grid::new(self.row_line)).push(self.row_line, &row);
            return;
        }
        self.names.resize(self.names.len().max(row.len()), Vec::new());
        for (name, part) in self.names.iter_mut().zip(row) {
            if !name.ends_with(&part) && name.len() < MAX_SPANNING_LEN {
                name.extend((!name.is_empty()).then_some(b' '));
                name.extend(part);
            }
        }
    }
}
