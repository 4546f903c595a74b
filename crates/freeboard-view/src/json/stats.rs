//! Running figures on the plain values at one path, in constant memory.

use std::borrow::Cow;
use std::cmp::Ordering;

use freeboard_json::unescape;
use freeboard_util::format::group_digits;

/// Makes a value last as long as the statistics: JSON's are borrowed, and a table's are copied.
pub(crate) trait IntoStored<'v, 'a>: Fn(&'v [u8]) -> Cow<'a, [u8]> + Copy {}

impl<'v, 'a, F: Fn(&'v [u8]) -> Cow<'a, [u8]> + Copy> IntoStored<'v, 'a> for F {}

/// Sums are exact to this many decimals, and are not given if a number has more.
const SUM_DECIMALS: u32 = 4;

/// How many different values are told apart.
pub(crate) const MAX_DISTINCT: usize = 64;

/// How many places of each value are kept.
const MAX_PLACES: usize = 5;

/// Counts of the first values seen. Each count is exact.
#[derive(Debug, Default)]
pub(crate) struct ValueCounts<'a> {
    counts: Vec<(Cow<'a, [u8]>, usize)>,
    /// An index into `counts`, and where one of the first few of that value starts.
    places: Vec<(usize, usize)>,
    /// An open-addressed index into `counts`, from 1.
    slots: Vec<u8>,
    /// There were more values than it tells apart.
    pub(crate) overflowed: bool,
    /// None of those came twice, so counting has stopped.
    abandoned: bool,
}

impl<'a> ValueCounts<'a> {
    #[inline]
    pub(crate) fn add<'v>(&mut self, value: &'v [u8], start: usize, keep: impl IntoStored<'v, 'a>) {
        if !self.abandoned {
            self.count(value, start, keep);
        }
    }

    fn count<'v>(&mut self, value: &'v [u8], start: usize, keep: impl IntoStored<'v, 'a>) {
        if self.slots.is_empty() {
            self.slots = vec![0; 256];
        }
        let ends = match (value.first_chunk(), value.last_chunk()) {
            (Some(head), Some(tail)) => u64::from_le_bytes(*head) ^ u64::from_le_bytes(*tail).rotate_left(29),
            _ => value.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let mut slot = (ends.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
        while let Some(index) = self.slots[usize::from(slot)].checked_sub(1) {
            let (known, count) = &mut self.counts[usize::from(index)];
            if is_same(known, value) {
                *count += 1;
                if *count <= MAX_PLACES {
                    self.places.push((index.into(), start));
                }
                return;
            }
            slot = slot.wrapping_add(1);
        }
        if self.counts.len() < MAX_DISTINCT {
            self.places.push((self.counts.len(), start));
            self.counts.push((keep(value), 1));
            self.slots[usize::from(slot)] = self.counts.len() as u8;
        } else if !self.overflowed {
            self.overflowed = true;
            self.abandoned = self.counts.iter().all(|(_, count)| *count == 1);
        }
    }

    /// The most common first; of equals, the earliest.
    pub(crate) fn by_count(&self) -> Vec<(&[u8], usize)> {
        let mut counts = Vec::from_iter(self.counts.iter().map(|(value, count)| (&**value, *count)));
        if counts.iter().any(|(value, _)| value.contains(&b'\\')) {
            // A string can be escaped in more than one way.
            let texts = Vec::from_iter(counts.iter().map(|(value, _)| unescape(value)));
            for index in (0..counts.len()).rev() {
                if let Some(first) = texts[..index].iter().position(|text| *text == texts[index]) {
                    counts[first].1 += counts.remove(index).1;
                }
            }
        }
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts
    }

    /// Where the first few that are spelt as `value` start.
    pub(crate) fn places(&self, value: &[u8]) -> Vec<usize> {
        self.places
            .iter()
            .filter(|(index, _)| *self.counts[*index].0 == *value)
            .map(|(_, start)| *start)
            .collect()
    }
}

/// As `==`, which calls a function that takes longer than this does for the short keys and values of records.
#[inline(always)]
pub(crate) fn is_same(one: &[u8], other: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> Option<([u8; N], [u8; N])> {
        Some((*bytes.first_chunk()?, *bytes.last_chunk()?))
    }
    match one.len() {
        len if len != other.len() => false,
        2..4 => ends::<2>(one) == ends(other),
        4..8 => ends::<4>(one) == ends(other),
        8..=16 => ends::<8>(one) == ends(other),
        _ => one == other,
    }
}

/// The least and the greatest of some sizes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SizeStats {
    pub(crate) count: usize,
    pub(crate) total: usize,
    pub(crate) min: usize,
    pub(crate) max: usize,
}

impl SizeStats {
    #[inline]
    pub(crate) fn add(&mut self, size: usize) {
        self.min = if self.count == 0 { size } else { self.min.min(size) };
        self.max = self.max.max(size);
        self.total += size;
        self.count += 1;
    }
}

#[derive(Debug, Default)]
pub(crate) struct NumberStats<'a> {
    pub(crate) count: usize,
    /// Each with its spelling.
    pub(crate) min: (f64, Cow<'a, [u8]>),
    pub(crate) max: (f64, Cow<'a, [u8]>),
    pub(crate) has_fractions: bool,
    sum_is_partial: bool,
    /// In units of the last decimal.
    sum: i128,
}

impl<'a> NumberStats<'a> {
    #[inline]
    pub(crate) fn add<'v>(&mut self, written: &'v [u8], keep: impl IntoStored<'v, 'a>) {
        self.add_read(written, short_decimal(written), keep);
    }

    /// `short` is what [`short_decimal`] makes of it.
    #[inline(always)]
    pub(crate) fn add_read<'v>(
        &mut self,
        written: &'v [u8],
        short: Option<(i64, u32)>,
        keep: impl IntoStored<'v, 'a>,
    ) {
        let value = match short {
            Some((digits, decimals)) => {
                match SUM_DECIMALS.checked_sub(decimals) {
                    Some(lacking) => {
                        self.sum += i128::from(digits) * i128::from(POWERS_OF_TEN[lacking as usize])
                    }
                    None => self.sum_is_partial = true,
                }
                self.has_fractions |= decimals > 0;
                digits as f64 / POWERS_OF_TEN[decimals as usize] as f64
            }
            None => {
                self.has_fractions |= written.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
                self.sum_is_partial = true;
                str::from_utf8(written).ok().and_then(|text| text.parse().ok()).unwrap_or(0.0)
            }
        };
        self.count += 1;
        // Nearly every number is well within what has been seen.
        if self.min.0 <= value && value <= self.max.0 && value.abs() < 9e15 && self.count > 1 {
            return;
        }
        let beyond = |(known, spelling): &(f64, Cow<[u8]>), sign: f64| {
            // Integers past 2^53 share a float, and their digits decide.
            value * sign > known * sign
                || (value == *known && value.abs() > 9e15 && (written > &**spelling) == (value * sign > 0.0))
        };
        if self.count == 1 || beyond(&self.min, -1.0) {
            self.min = (value, keep(written));
        }
        if self.count == 1 || beyond(&self.max, 1.0) {
            self.max = (value, keep(written));
        }
    }

    /// Whether `own`, which is one of them, is what all the others add up to.
    pub(crate) fn is_sum_of_the_rest(&self, own: f64) -> bool {
        let sum = self.sum as f64 / 10f64.powi(SUM_DECIMALS as i32);
        !self.sum_is_partial && own != 0.0 && (sum - 2.0 * own).abs() <= own.abs() * 1e-6
    }

    /// The sum, if it is known exactly.
    pub(crate) fn sum(&self) -> Option<String> {
        let size = self.sum.unsigned_abs();
        let unit = 10u128.pow(SUM_DECIMALS);
        let whole = group_digits(&format!("{}{}", if self.sum < 0 { "-" } else { "" }, size / unit));
        let fraction = format!(".{:0width$}", size % unit, width = SUM_DECIMALS as usize);
        (!self.sum_is_partial).then(|| whole + fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// If it is a short number that JSON allows, with no exponent: its digits as an integer, and how many are decimals.
#[inline(always)]
pub(crate) fn short_decimal(written: &[u8]) -> Option<(i64, u32)> {
    let (sign, digits) = written.strip_prefix(b"-").map_or((1, written), |digits| (-1, digits));
    if digits.len() > 18 || matches!(digits, [] | [b'0', b'0'..=b'9', ..] | [b'.', ..] | [.., b'.']) {
        return None;
    }
    let mut value = 0;
    let mut decimals = 0;
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value * 10 + i64::from(byte - b'0'),
            b'.' if decimals == 0 => decimals = digits.len() - at - 1,
            _ => return None,
        }
    }
    Some((sign * value, decimals as u32))
}

#[derive(Debug, Default)]
pub(crate) struct StringStats<'a> {
    /// Their lengths in bytes, as written.
    pub(crate) lengths: SizeStats,
    /// The earliest and the latest, for as long as all are dates that can be compared.
    pub(crate) dates: Option<[Cow<'a, [u8]>; 2]>,
}

impl<'a> StringStats<'a> {
    #[inline]
    pub(crate) fn add<'v>(&mut self, written: &'v [u8], keep: impl IntoStored<'v, 'a>) {
        if self.lengths.count == 0 && written.len() <= 40 {
            self.dates = Some([keep(written), keep(written)]);
        }
        if let Some([earliest, latest]) = &mut self.dates {
            let is_date = written.len() <= 40
                && matches!(
                    written,
                    [_, b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'"']
                        | [_, b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', ..]
                );
            match is_date
                .then(|| compare_dates(written, earliest).zip(compare_dates(written, latest)))
                .flatten()
            {
                None => self.dates = None,
                Some((Ordering::Less, _)) => *earliest = keep(written),
                Some((_, Ordering::Greater)) => *latest = keep(written),
                Some(_) => {}
            }
        }
        self.lengths.add(written.len() - 2);
    }
}

/// Compares two quoted dates or times. `None` if only one of them says what time zone it is in.
#[inline]
fn compare_dates(one: &[u8], other: &[u8]) -> Option<Ordering> {
    fn zone(written: &[u8]) -> Option<&[u8]> {
        let time = written.get(15..)?;
        Some(&time[time.iter().position(|byte| matches!(byte, b'Z' | b'+' | b'-'))?..])
    }
    let instant = |written: &[u8]| {
        str::from_utf8(&written[1..written.len() - 1])
            .ok()?
            .replace(" +", "+")
            .replace(" -", "-")
            .parse::<jiff::Timestamp>()
            .ok()
    };
    match (zone(one), zone(other)) {
        (None, None) => Some(one.cmp(other)),
        (zone, other_zone) if zone == other_zone && one.len() == other.len() => Some(one.cmp(other)),
        _ => Some(instant(one)?.cmp(&instant(other)?)),
    }
}
