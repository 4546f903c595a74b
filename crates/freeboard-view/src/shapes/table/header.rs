//! Which of a table's first rows is its header, if any is.

use std::collections::HashSet;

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
    let texts = Vec::from_iter((0..width).filter(|index| !typed.contains(index)));
    let has_units = |row: &Row| {
        let is_blank_or_unit = |index: usize| matches!(row.cell(index), [] | [b'(', .., b')']);
        is_blank_or_unit(0)
            && texts.iter().all(|&index| is_blank_or_unit(index))
            && typed.iter().all(|&index| row.cell(index).len() <= 8 && !is_qualified_number(row.cell(index)))
    };
    // A word such as `pending` among numbers does not make a header of a row whose other cells are like the rest.
    let is_like_data = |at: usize| {
        let recurs = |index: &&usize| {
            let letters =
                |cell: &[u8]| Vec::from_iter(cell.iter().copied().filter(|byte| !byte.is_ascii_digit()));
            let own = letters(rows[at].cell(**index));
            !own.is_empty()
                && rows[at + 1..].iter().filter(|row| letters(row.cell(**index)) == own).count() > 1
        };
        texts.iter().filter(recurs).count() * 2 > texts.len()
            || (typed.len() == 1 && is_qualified_number(rows[at].cell(typed[0])))
    };
    // A later row is the header only if there is proof that the earlier is a title. Else it is the first of the data.
    let replaces = |title: &Row, row: &Row| {
        let are_distinct = |row: &Row| {
            let names = typed
                .iter()
                .map(|&index| row.cell(index))
                .filter(|cell| !cell.is_empty() && !is_qualified_number(cell));
            HashSet::<&[u8]>::from_iter(names).len() == typed.len()
        };
        let is_remark =
            title.is_sentence() || title.cell(0).starts_with(b"#") || title.cell(0).ends_with(b":");
        let is_partial = !are_distinct(title) || (0..width).any(|index| title.cell(index).is_empty());
        are_distinct(row)
            && !has_units(row)
            && (is_remark || typed.len() > 2 || (typed.len() == 2 && is_partial))
    };
    let named = Vec::from_iter(named.into_iter().filter(|&at| !is_like_data(at)));
    let top =
        named.iter().copied().reduce(|top, next| if replaces(&rows[top], &rows[next]) { next } else { top });
    let found = |header, top, data| HeaderPosition { header, top, data, typed_columns: typed.len() };
    let is_word = |name: &[u8]| {
        name.len() <= 40 && !is_typed(name) && name.iter().filter(|byte| byte.is_ascii_digit()).count() <= 2
    };
    let is_own_word =
        |index: usize| is_word(rows[0].cell(index)) && column(index).all(|cell| cell != rows[0].cell(index));
    match top {
        Some(top)
            if named.contains(&(top + 1)) && has_units(&rows[top + 1]) && !rows[top].cell(0).is_empty() =>
        {
            found(Header::Sure, top, top + 2)
        }
        Some(top) => found(Header::Sure, top, top + 1),
        None if typed.is_empty() && (0..width).all(is_own_word) => found(Header::Likely, 0, 1),
        None => found(Header::Absent, 0, 0),
    }
}

/// Such as `<0.5`, `~12` or `(50.00)`.
fn is_qualified_number(cell: &[u8]) -> bool {
    matches!(cell, [b'<' | b'>' | b'~', number @ ..] | [b'(', number @ .., b')'] if is_typed(number))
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
