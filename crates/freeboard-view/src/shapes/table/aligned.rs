//! Columns that are aligned with spaces, as `ps`, `kubectl`, `docker`, `ls -l` and pandas print them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::cells::is_typed;
use super::grid::{self, Grid, MAX_NOTE_LINES};
use super::layout::Layout;
use crate::shapes::common::pattern;
use crate::text::{Line, head, numbered};

/// The last column starts within this many characters.
const MAX_WIDTH: usize = 1000;
const SAMPLED_ROWS: usize = 100;
const MIN_ROWS: usize = 5;

const LONG_LISTING_NAMES: [&str; 7] = ["mode", "links", "owner", "group", "size", "modified", "name"];

/// A line of `ls -l`. A device has two numbers for its size.
static LONG_LISTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^([-dlcbps][-rwxsStT]{9}[.+@]?) \ +(\d+) \ +(\S+) \ +(\S+) \ +(\d+,\ +\d+|\S+)
        \ +(\S+\ +\S+\ +[\d:]{4,5} | [\d-]{10}\ [\d:.]+(?:\ [-+]\d{4})?) \ (.+)",
    )
});

/// A run of characters other than spaces.
struct Word {
    columns: Range<usize>,
    bytes: Range<usize>,
}

fn words(line: &[u8]) -> impl Iterator<Item = Word> {
    let mut byte = 0;
    let mut column = 0;
    line.split(|&byte| byte == b' ').filter_map(move |word| {
        let width = if word.is_ascii() { word.len() } else { bytecount::num_chars(word) };
        let found = Word { columns: column..column + width, bytes: byte..byte + word.len() };
        byte += word.len() + 1;
        column += width + 1;
        (!word.is_empty()).then_some(found)
    })
}

/// How many rows have a character at each position.
struct Occupancy {
    counts: Vec<usize>,
    rows: usize,
}

impl Occupancy {
    fn of<'a>(rows: impl Iterator<Item = Line<'a>>) -> Self {
        let mut occupancy = Self { counts: vec![0; MAX_WIDTH], rows: 0 };
        for row in rows {
            occupancy.rows += 1;
            for word in words(row.bytes).take_while(|word| word.columns.start < MAX_WIDTH) {
                for count in &mut occupancy.counts[word.columns.start..word.columns.end.min(MAX_WIDTH)] {
                    *count += 1;
                }
            }
        }
        occupancy
    }

    fn most(&self, columns: Range<usize>) -> usize {
        self.counts[columns].iter().copied().max().unwrap_or(0)
    }

    /// Where to cut within the `gap` between two names.
    fn cut(&self, gap: Range<usize>) -> usize {
        let least = self.counts[gap.clone()].iter().copied().min().unwrap_or(0);
        let is_left_aligned = self.counts[gap.end] * 2 > self.rows;
        let positions = Vec::from_iter(gap.clone());
        let runs = positions.chunk_by(|&a, &b| self.counts[a] == self.counts[b]);
        let runs = runs.filter(|run| self.counts[run[0]] == least).map(|run| (run.len(), run[run.len() - 1]));
        // The widest run of blanks. Of equals, the one just before a column that starts under its name, or the first.
        let widest = runs.rev().max_by_key(|&(len, last)| (len, is_left_aligned && last == gap.end - 1));
        widest.map_or(gap.start, |(_, last)| last)
    }
}

struct Columns<'a> {
    names: Vec<&'a [u8]>,
    /// A blank position between each two columns.
    cuts: Vec<usize>,
    /// Only the last column has spaces in it, so a row that a wide value has shifted can be split by its words.
    are_words: bool,
}

impl<'a> Columns<'a> {
    fn under(header: &'a [u8], occupancy: &Occupancy) -> Self {
        let mut names = Vec::<Word>::new();
        for word in words(header) {
            // Two words are one name if the cells run on under the space, or one of the words has none under it.
            let is_same_name = |name: &Word| {
                word.columns.start == name.columns.end + 1
                    && (occupancy.counts[name.columns.end] * 2 > occupancy.rows
                        || occupancy.most(word.columns.clone()) <= occupancy.counts[name.columns.end]
                        || occupancy.most(name.columns.clone()) == 0)
            };
            match names.last_mut() {
                Some(name) if is_same_name(name) => {
                    name.columns.end = word.columns.end;
                    name.bytes.end = word.bytes.end;
                }
                _ => names.push(word),
            }
        }
        // pandas gives its index no name.
        if names.first().is_some_and(|name| name.columns.start > 1) && occupancy.counts[0] == occupancy.rows {
            let end = occupancy.counts.iter().position(|&count| count == 0).unwrap_or(MAX_WIDTH);
            if end < names[0].columns.start {
                names.insert(0, Word { columns: 0..end, bytes: 0..0 });
            }
        }
        let cuts = names.windows(2).map(|pair| occupancy.cut(pair[0].columns.end..pair[1].columns.start));
        let cuts = cuts.collect();
        let name = |name: &Word| if name.bytes.is_empty() { b"index" } else { &header[name.bytes.clone()] };
        Self { names: names.iter().map(name).collect(), cuts, are_words: false }
    }

    /// With no header, a column is what lies between positions that are blank in every row.
    fn between_blanks(occupancy: &Occupancy) -> Self {
        let mut cuts = Vec::new();
        let mut at = 0;
        for run in occupancy.counts.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
            if run.iter().any(|count| count * 10 >= occupancy.rows * 9) {
                cuts.push(at + run.len());
            }
            at += run.len();
        }
        cuts.pop();
        Self { names: vec![b""; cuts.len() + 1], cuts, are_words: false }
    }

    /// `None` if a word lies across a cut.
    fn by_position<'l>(&self, line: &'l [u8]) -> Option<Vec<&'l [u8]>> {
        let mut cells = vec![0..0; self.names.len()];
        let mut index = 0;
        for word in words(line) {
            while self.cuts.get(index).is_some_and(|&cut| cut < word.columns.start) {
                index += 1;
            }
            if self.cuts.get(index).is_some_and(|&cut| cut < word.columns.end) {
                return None;
            }
            let start = if cells[index].is_empty() { word.bytes.start } else { cells[index].start };
            cells[index] = start..word.bytes.end;
        }
        Some(cells.into_iter().map(|cell| &line[cell]).collect())
    }

    /// `None` if `line` does not fit the columns.
    fn cells<'l>(&self, line: &'l [u8]) -> Option<Vec<&'l [u8]>> {
        let width = self.names.len();
        // A value that was pushed to the right has left its cell empty, and joined the next.
        let is_shifted = |cells: &Vec<&[u8]>| {
            self.are_words
                && cells[..width - 1].windows(2).any(|pair| pair[0].is_empty() && pair[1].contains(&b' '))
        };
        let cells = self.by_position(line).filter(|cells| !is_shifted(cells)).or_else(|| {
            // Prose has as many words, but no padding.
            memchr::memmem::find(line.trim_ascii(), b"  ")?;
            let cells = split(line, 2, usize::MAX);
            if self.are_words && cells.len() != width { Some(split(line, 1, width)) } else { Some(cells) }
        })?;
        (cells.len() == width && cells.iter().filter(|cell| !cell.is_empty()).count() >= 2).then_some(cells)
    }
}

fn has_inner_spaces(cells: &[&[u8]]) -> bool {
    cells.iter().rev().skip(1).any(|cell| cell.contains(&b' '))
}

/// Splits at runs of `min_gap` spaces or more. The last of `max_cells` takes the rest.
fn split(line: &[u8], min_gap: usize, max_cells: usize) -> Vec<&[u8]> {
    let mut cells = Vec::<Range<usize>>::new();
    for word in words(line) {
        let is_full = cells.len() == max_cells;
        match cells.last_mut() {
            Some(last) if is_full || word.bytes.start - last.end < min_gap => last.end = word.bytes.end,
            _ => cells.push(word.bytes),
        }
    }
    cells.into_iter().map(|cell| &line[cell]).collect()
}

/// If the text `is_like_other` shapes, such as a log or source code, only an unmistakable header makes it a table.
pub(super) fn read(text: &[u8], is_like_other: bool) -> Option<Layout<'static>> {
    let tops = || numbered(text).take(MAX_NOTE_LINES).filter(|line| !line.is_blank());
    tops()
        .find_map(|top| long_listing(text, top))
        .or_else(|| tops().find_map(|top| with_header(text, top, is_like_other)))
        .or_else(|| without_header(text, tops().next().filter(|_| !is_like_other)?))
}

fn long_listing_cells(line: Line<'_>) -> Option<Vec<&[u8]>> {
    Some(LONG_LISTING.captures(line.bytes)?.extract::<7>().1.into())
}

fn long_listing(text: &[u8], first: Line) -> Option<Layout<'static>> {
    long_listing_cells(first)?;
    let mut grid = Grid::new(first.number);
    let end = grid.fill(grid::rows_from(text, first), long_listing_cells)?;
    let names = LONG_LISTING_NAMES.map(str::as_bytes);
    Some(grid.into_layout(&names, "It is a long listing of files.\n", &text[..first.start], &text[end..]))
}

fn with_header(text: &[u8], top: Line, is_like_other: bool) -> Option<Layout<'static>> {
    let header = top.bytes.trim_ascii_end();
    let is_name = |word: Word| word.bytes.len() <= 60 && !is_typed(&header[word.bytes]);
    let may_be_header = header.len() < MAX_WIDTH
        && !header.iter().any(|byte| b"\t;{}=\"".contains(byte) || *byte < b' ')
        && !header.ends_with(b",")
        && words(header).all(is_name);
    let under = top.following(text).next().filter(|_| may_be_header)?;
    let is_ruled = grid::is_rule(under.bytes);
    let is_capitals = !header.iter().any(u8::is_ascii_lowercase) && header.iter().any(u8::is_ascii_uppercase);
    let is_padded = memchr::memmem::find(header, b"  ").is_some();
    if !(is_ruled || is_padded) || (is_like_other && !is_ruled && !is_capitals) {
        return None;
    }
    let first = if is_ruled { under.following(text).next()? } else { under };
    let rows = grid::rows_from(text, first);
    let fitted = |max_rows: usize| {
        let occupancy = Occupancy::of(rows.clone().take_while(|row| !row.is_blank()).take(max_rows));
        let mut columns = Columns::under(header, &occupancy);
        let sample = sample(&mut columns, rows.clone())?;
        let recurs =
            |index: usize| sample.iter().filter(|row| row[index] == columns.names[index]).count() > 2;
        let width = columns.names.len();
        let is_header = (is_ruled || is_capitals || (width > 2 && has_numbers(&sample)))
            && columns.names.iter().all(|name| name.len() <= 60)
            && !(0..width).any(recurs);
        is_header.then_some(columns)
    };
    fitted(SAMPLED_ROWS)?;
    let columns = fitted(usize::MAX)?;
    let mut grid = Grid::new(first.number);
    let end = grid.fill(rows, |line| columns.cells(line.bytes))?;
    let reading = format!("Its columns are aligned, and line {} is the header.\n", top.number);
    Some(grid.into_layout(&columns.names, &reading, &text[..top.start], &text[end..]))
}

fn without_header(text: &[u8], first: Line) -> Option<Layout<'static>> {
    let rows = grid::rows_from(text, first);
    let fitted = |max_rows: usize| {
        let mut columns = Columns::between_blanks(&Occupancy::of(rows.clone().take(max_rows)));
        let sample = sample(&mut columns, rows.clone())?;
        // Lines of one template line up too, but need no padding for it.
        let padded = rows.clone().take(SAMPLED_ROWS).filter(|row| split(row.bytes, 2, 3).len() == 3).count();
        (columns.names.len() >= 4 && has_numbers(&sample) && padded * 2 > sample.len()).then_some(columns)
    };
    fitted(SAMPLED_ROWS)?;
    let columns = fitted(usize::MAX)?;
    let mut grid = Grid::new(first.number);
    let end = grid.fill(rows, |line| columns.cells(line.bytes))?;
    Some(grid.into_layout(&columns.names, "Its columns are aligned, with no header.\n", b"", &text[end..]))
}

/// The cells of the first rows, if most of those lie in the columns. Also learns whether the cells are words.
fn sample<'a>(columns: &mut Columns, rows: impl Iterator<Item = Line<'a>>) -> Option<Vec<Vec<&'a [u8]>>> {
    let lines = Vec::from_iter(rows.take(SAMPLED_ROWS).map(|row| head(row.bytes, 4 * MAX_WIDTH)));
    let is_filled =
        |cells: &Vec<&[u8]>| cells.iter().filter(|cell| !cell.is_empty()).count() * 2 > cells.len();
    if columns.names.len() < 2 {
        return None;
    }
    let sample = Vec::from_iter(lines.iter().filter_map(|line| columns.by_position(line)).filter(is_filled));
    columns.are_words = sample.iter().filter(|cells| has_inner_spaces(cells)).count() * 5 <= sample.len();
    (sample.len() >= MIN_ROWS && sample.len() * 2 > lines.len()).then_some(sample)
}

fn has_numbers(sample: &[Vec<&[u8]>]) -> bool {
    let is_number = |cell: &[u8]| is_typed(cell) && !cell.ends_with(b",") && !cell.contains(&b':');
    (0..sample[0].len())
        .any(|index| sample.iter().filter(|row| is_number(row[index])).count() * 10 >= sample.len() * 8)
}
