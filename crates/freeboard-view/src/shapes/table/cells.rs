//! What a cell says: a number in one of the ways that people write them, text, or nothing.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::net::Ipv4Addr;

use freeboard_json::{Kind, quote};
use freeboard_util::format::truncate;
use freeboard_util::text::decode_or_windows_1252;

/// What stands for no value in a column of numbers.
const MISSING: [&[u8]; 12] =
    [b"NA", b"N/A", b"n/a", b"#N/A", b"NaN", b"nan", b"null", b"NULL", b"None", b"\\N", b"-", b"?"];

const NEEDS_NO_ESCAPE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b' ';
    while byte < 0x80 {
        table[byte as usize] = byte != b'"' && byte != b'\\';
        byte += 1;
    }
    table
};

/// How one column is read. All its cells are read alike, so that a filter can rely on their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ColumnType {
    Text,
    /// Numbers, with this decimal mark.
    Decimal(u8),
}

/// What the cells of one column have shown.
#[derive(Clone, Debug, Default)]
pub(super) struct CellCounts {
    /// Numbers that read the same with either mark.
    plain: usize,
    point_only: usize,
    comma_only: usize,
    /// Such as `1.234`, and such as `1,234`.
    either: [usize; 2],
    /// Digits that are a name, such as `007`.
    codes: usize,
    words: usize,
    missing: usize,
    is_not_utf8: bool,
}

/// Appends the cell as JSON.
#[inline]
pub(super) fn write(
    cell: &[u8],
    column_type: ColumnType,
    counts: &mut CellCounts,
    json: &mut Vec<u8>,
) -> Kind {
    let trimmed = cell.trim_ascii();
    let start = json.len();
    if trimmed.is_empty() {
        json.extend_from_slice(b"null");
        return Kind::Null;
    }
    let mark = if let ColumnType::Decimal(mark) = column_type { mark } else { b'.' };
    let is_number = !trimmed[0].is_ascii_alphabetic() && number(trimmed, mark, json);
    if is_number || matches!(trimmed[0], b'0'..=b'9' | b'+' | b'-' | b',' | b'.') {
        counts.note(trimmed, mark, is_number);
    } else {
        counts.words += 1;
    }
    if is_number && column_type != ColumnType::Text {
        return Kind::Number;
    }
    json.truncate(start);
    if is_missing(trimmed) {
        counts.missing += 1;
        if column_type != ColumnType::Text {
            json.extend_from_slice(b"null");
            return Kind::Null;
        }
    }
    if cell.iter().all(|&byte| NEEDS_NO_ESCAPE[usize::from(byte)]) {
        json.push(b'"');
        json.extend_from_slice(cell);
        json.push(b'"');
    } else {
        let text = decode_or_windows_1252(cell);
        counts.is_not_utf8 |= matches!(text, Cow::Owned(_));
        json.extend_from_slice(quote(&text).as_bytes());
    }
    Kind::String
}

#[inline]
pub(super) fn is_missing(cell: &[u8]) -> bool {
    cell.len() <= 4 && MISSING.contains(&cell)
}

/// Whether it is a number, an amount, a date or a time, and so no name of a column.
pub(super) fn is_typed(cell: &[u8]) -> bool {
    let text = decode_or_windows_1252(cell.trim_ascii());
    text.contains(|c: char| c.is_ascii_digit())
        && !text.starts_with(['e', 'E', 'T', 'Z'])
        && text.chars().all(|c| c.is_ascii_digit() || "+-.,:/ '%$€£eETZ\u{a0}\u{202f}".contains(c))
}

impl CellCounts {
    /// Notes a number that JSON spells the same way, as most are.
    #[inline(always)]
    pub(super) fn note_short(&mut self, (digits, decimals): (i64, u32)) {
        let count = match decimals {
            0 => &mut self.plain,
            3 if (1000..1_000_000).contains(&digits.abs()) => &mut self.either[0],
            _ => &mut self.point_only,
        };
        *count += 1;
    }

    /// `is_number` says whether `cell` is one with the decimal `mark`.
    #[inline]
    fn note(&mut self, cell: &[u8], mark: u8, is_number: bool) {
        let last_mark = cell.iter().rposition(|byte| matches!(byte, b'.' | b','));
        // Only a mark with three digits after it can separate thousands.
        let is_also_other = match last_mark {
            Some(at) if is_number && cell.len() - at != 4 => false,
            None if is_number => {
                self.plain += 1;
                return;
            }
            _ => number(cell, b'.' + b',' - mark, &mut Discard),
        };
        let digits = cell.strip_prefix(b"+").unwrap_or(cell);
        let count = match (is_number, is_also_other) {
            (true, true) => &mut self.either[usize::from(last_mark.is_some_and(|at| cell[at] == b','))],
            (false, false) if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => &mut self.codes,
            (false, false) => &mut self.words,
            _ if is_number == (mark == b'.') => &mut self.point_only,
            _ => &mut self.comma_only,
        };
        *count += 1;
    }
}

/// The style of each column. One that reads both ways goes with the others, or else with the delimiter.
pub(super) fn column_types(columns: &[CellCounts], delimiter: u8) -> Vec<ColumnType> {
    let is_numeric = |column: &CellCounts| {
        let numbers =
            column.plain + column.point_only.max(column.comma_only) + column.either[0] + column.either[1];
        let others = column.words - column.missing + column.point_only.min(column.comma_only);
        column.codes == 0 && numbers > 0 && others * 9 <= numbers
    };
    let sum = |count: fn(&CellCounts) -> usize| {
        columns.iter().filter(|column| is_numeric(column)).map(count).sum::<usize>()
    };
    let by_delimiter = delimiter == b';' && sum(|column| column.either[1]) > 0;
    // Between commas, a quoted `12,34` is as likely a list, and says nothing of the other columns.
    let table = if delimiter == b',' {
        Ordering::Equal
    } else {
        sum(|column| column.comma_only).cmp(&sum(|column| column.point_only))
    };
    let column_type = |column: &CellCounts| {
        let has_comma =
            column.comma_only.cmp(&column.point_only).then(table).then(by_delimiter.cmp(&false)).is_gt();
        if is_numeric(column) {
            ColumnType::Decimal(if has_comma { b',' } else { b'.' })
        } else {
            ColumnType::Text
        }
    };
    columns.iter().map(column_type).collect()
}

/// Says which reading was taken wherever there was a choice.
pub(super) fn notes(names: &[String], column_types: &[ColumnType], counts: &[CellCounts]) -> String {
    let of = |holds: &dyn Fn(ColumnType, &CellCounts) -> bool, note: &str| {
        let named = names
            .iter()
            .zip(column_types)
            .zip(counts)
            .filter(|((_, column_type), column)| holds(**column_type, column));
        let named = Vec::from_iter(named.map(|((name, _), _)| quote(name))).join(", ");
        if named.is_empty() { named } else { format!("{note} in {}.\n", truncate(&named, 150)) }
    };
    let point = ColumnType::Decimal(b'.');
    let comma = ColumnType::Decimal(b',');
    [
        of(
            &|column_type, column| {
                column_type == comma && column.comma_only + column.either[0] + column.either[1] > 0
            },
            "The comma was read as the decimal mark",
        ),
        of(
            &|column_type, column| column_type == point && column.either[1] > 0,
            "The comma was read as a thousands separator",
        ),
        of(
            &|column_type, column| column_type == point && column.either[0] > 0 && column.point_only == 0,
            "The point was read as the decimal mark",
        ),
        of(
            &|column_type, column| column_type != ColumnType::Text && column.missing > 0,
            "NA and similar are null",
        ),
        of(
            &|_, column| column.codes > 0 && column.words == 0,
            "Digits stay text, since some start with 0 or +,",
        ),
        of(&|_, column| column.is_not_utf8, "Text was read as Windows-1252"),
    ]
    .concat()
}

/// Takes bytes and keeps none.
struct Discard;

impl Extend<u8> for Discard {
    fn extend<I: IntoIterator<Item = u8>>(&mut self, _: I) {}
}

/// Appends `cell` as a JSON number, digit for digit, if it is a number with this decimal mark. If it is not, part of
/// it may have been appended.
#[inline]
fn number(cell: &[u8], mark: u8, json: &mut impl Extend<u8>) -> bool {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut rest = match cell {
        // A telephone number.
        [b'+', rest @ ..]
            if rest.len() >= 7 && rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b' ') =>
        {
            return false;
        }
        _ if (13..=15).contains(&cell.len())
            && str::from_utf8(cell).is_ok_and(|text| text.parse::<Ipv4Addr>().is_ok()) =>
        {
            return false;
        }
        [b'+', rest @ ..] => rest,
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => {
            json.extend([b'-']);
            rest
        }
        _ => cell,
    };
    let whole = digits(rest);
    match rest {
        [b'0', ..] if whole > 1 => return false,
        [first, ..] if whole == 0 && *first == mark => json.extend([b'0']),
        _ if whole == 0 => return false,
        _ => json.extend(rest[..whole].iter().copied()),
    }
    let may_be_grouped = (1..=3).contains(&whole) && rest[0] != b'0';
    rest = &rest[whole..];
    while may_be_grouped
        && let [b'.' | b',' | b' ' | b'\'', group @ ..]
        | [0xc2, 0xa0, group @ ..]
        | [0xe2, 0x80, 0xaf, group @ ..] = rest
        && rest[0] != mark
        && digits(group) == 3
    {
        json.extend(group[..3].iter().copied());
        rest = &group[3..];
    }
    if let [first, fraction @ ..] = rest
        && *first == mark
    {
        let len = digits(fraction);
        json.extend([b'.']);
        json.extend(fraction[..len].iter().copied());
        if len == 0 {
            return false;
        }
        rest = &fraction[len..];
    }
    match rest {
        [] => true,
        [b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..] => {
            json.extend(rest.iter().copied());
            (1..=3).contains(&power.len()) && digits(power) == power.len()
        }
        _ => false,
    }
}
