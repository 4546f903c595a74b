//! Tables that are drawn with lines, as database shells print them.

use super::cells::is_typed;
use super::grid::{self, Grid, MAX_NOTE_LINES};
use super::layout::Layout;
use crate::text::{Line, numbered};

const BARS: [char; 3] = ['│', '┃', '║'];
/// Where a rule meets the line between two columns.
const JOINTS: [char; 11] = ['+', '┬', '┼', '┳', '╋', '╇', '╦', '╬', '╤', '╪', '╥'];

pub(super) fn read(text: &[u8]) -> Option<Layout<'static>> {
    let has_joint = |line: &Line| str::from_utf8(line.bytes).is_ok_and(|line| line.contains(JOINTS));
    let rule =
        numbered(text).take(MAX_NOTE_LINES).find(|line| grid::is_rule(line.bytes) && has_joint(line))?;
    let bars: &[char] = if rule.bytes.is_ascii() { &['|'] } else { &BARS };
    // With no frame, the first rule is the one under the header.
    let above = rule.preceding(text).next().filter(|line| cells(line.bytes, bars).is_some());
    let top = above.or_else(|| rule.following(text).next())?;
    let mut names = cells(top.bytes, bars)?;
    let is_ruled_off = top.following(text).take(2).any(|line| grid::is_rule(line.bytes));
    let has_header = is_ruled_off || !names.iter().any(|name| is_typed(name));
    let mut first = top;
    let reading = if has_header {
        // DuckDB puts a line of types under the names.
        let under = top.following(text).take(2).find(|line| grid::is_rule(line.bytes)).unwrap_or(top);
        first = under.following(text).next()?;
        format!("It is drawn with lines, and line {} is the header.\n", top.number)
    } else {
        names.fill(b"");
        "It is drawn with lines, with no header.\n".into()
    };
    // Where long cells are wrapped, a line is not a row.
    let is_continuation = |line: Line| {
        cells(line.bytes, bars).is_some_and(|cells| {
            cells[0].is_empty() && cells.iter().filter(|cell| cell.is_empty()).count() * 2 >= cells.len()
        })
    };
    let rows = grid::rows_from(text, first);
    if rows.clone().any(is_continuation) {
        return None;
    }
    let mut grid = Grid::new(first.number);
    let end = grid.fill(rows, |line| cells(line.bytes, bars))?;
    Some(grid.into_layout(&names, &reading, &text[..top.start], &text[end..]))
}

/// `None` unless there are two or more.
fn cells<'a>(line: &'a [u8], bars: &[char]) -> Option<Vec<&'a [u8]>> {
    let line = str::from_utf8(line).ok()?.trim_end();
    let inner = line.trim_start().strip_prefix(bars).and_then(|line| line.strip_suffix(bars)).unwrap_or(line);
    Some(Vec::from_iter(inner.split(bars).map(|cell| cell.trim().as_bytes()))).filter(|cells| cells.len() > 1)
}
