//! Which of a table's first rows is its header, if any is.

use super::cells::{is_missing, is_typed};
use super::dialect::MAX_TITLE_ROWS;
use super::rows::Row;

/// What shows that a row is the header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Header {
    /// It has names above a column of numbers or dates.
    Sure,
    /// All is text, and its words do not recur.
    Likely,
    Absent,
}

pub(super) struct HeaderPosition {
    pub(super) header: Header,
    /// The index of the header, and that of the first row of data. Without a header they are the same.
    pub(super) top: usize,
    pub(super) data: usize,
    /// How many columns hold numbers or dates.
    pub(super) typed_columns: usize,
}

pub(super) fn find(rows: &[Row], width: usize) -> HeaderPosition {
    let column = |index: usize| {
        rows[1..].iter().map(move |row| row.cell(index)).filter(|cell| !cell.is_empty() && !is_missing(cell))
    };
    let most_are = |index: usize, is: fn(&[u8]) -> bool| {
        column(index).filter(|cell| is(cell)).count() * 10 > column(index).count() * 8
    };
    let typed = Vec::from_iter((0..width).filter(|&index| most_are(index, is_typed)));
    let dateless = Vec::from_iter(typed.iter().map(|&index| most_are(index, |cell| !is_date(cell))));
    let is_names = |row: &Row| {
        let cells =
            || typed.iter().zip(&dateless).map(|(&index, &is_dateless)| (row.cell(index), is_dateless));
        let is_name = |(cell, is_dateless): &(&[u8], bool)| {
            !cell.is_empty() && !is_missing(cell) && (!is_typed(cell) || (*is_dateless && is_date(cell)))
        };
        let names = cells().filter(is_name).count();
        let numbers = cells().filter(|cell| !is_name(cell) && is_typed(cell.0));
        let numbers = Vec::from_iter(numbers.map(|(cell, _)| cell));
        (0..width).all(|index| row.cell(index).len() <= 200 && !row.cell(index).contains(&b'{'))
            && (names > numbers.len() || is_series(&numbers, row.cell(0).is_empty()))
    };
    // A title or a line of metadata can have as many cells as the header, and a row of units can follow it.
    let run = rows.iter().take(MAX_TITLE_ROWS.min(rows.len() - 1)).position(|row| {
        !is_names(row) && !row.is_sentence() && typed.iter().any(|&index| is_typed(row.cell(index)))
    });
    let named = Vec::from_iter((0..run.unwrap_or(1)).filter(|&index| is_names(&rows[index])));
    let has_units = |row: &Row| {
        (row.cell(0).is_empty() || row.cell(0).starts_with(b"("))
            && typed.iter().all(|&index| row.cell(index).len() <= 8)
    };
    let found = |header, top, data| HeaderPosition { header, top, data, typed_columns: typed.len() };
    let is_word = |name: &[u8]| {
        name.len() <= 40 && !is_typed(name) && name.iter().filter(|byte| byte.is_ascii_digit()).count() <= 2
    };
    let is_own_word =
        |index: usize| is_word(rows[0].cell(index)) && column(index).all(|cell| cell != rows[0].cell(index));
    match named[..] {
        [.., top, units] if has_units(&rows[units]) && !rows[top].cell(0).is_empty() => {
            found(Header::Sure, top, units + 1)
        }
        [.., top] => found(Header::Sure, top, top + 1),
        [] if typed.is_empty() && (0..width).all(is_own_word) => found(Header::Likely, 0, 1),
        [] => found(Header::Absent, 0, 0),
    }
}

/// Whether a cell that is typed is a date or a month, and no number.
fn is_date(cell: &[u8]) -> bool {
    cell.windows(2).any(|pair| pair[0].is_ascii_digit() && matches!(pair[1], b'-' | b'/'))
}

/// Whether these are years in even steps, or with `has_corner` the positions that pandas names columns by.
fn is_series(cells: &[&[u8]], has_corner: bool) -> bool {
    let numbers: Option<Vec<i32>> =
        cells.iter().map(|cell| str::from_utf8(cell).ok()?.trim().parse().ok()).collect();
    let Some(numbers @ [first, second, ..]) = numbers.as_deref() else { return false };
    let are_years = numbers.iter().all(|year| (1900..=2100).contains(year))
        && (1..=10).contains(&first.abs_diff(*second));
    (are_years || (has_corner && [*first, *second] == [0, 1]))
        && numbers.windows(2).all(|pair| pair[0].checked_add(second - first) == Some(pair[1]))
}
