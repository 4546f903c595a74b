//! Reads times in the spellings that C's `strptime` takes and jaq's does not.

use jaq_core::native::Fun;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::Offset;

use super::{Data, function, with_argument};
use crate::value::{Error, Result, Value};

/// `+0100`, `+01:00`, `+01` and `Z`.
const OFFSET_FORMATS: [&str; 4] = ["%z", "%:z", "%:::z", "Z"];

pub(super) fn all() -> Vec<Fun<Data>> {
    vec![function("strptime", 1, |call| with_argument(call, strptime))]
}

/// As in jq, an offset or the name of a zone is read and not applied.
fn strptime(input: &Value, format: &Value) -> Result {
    let text = input.text()?.trim();
    let spelling = format.text()?;
    let parsed = if spelling.contains("%z") {
        OFFSET_FORMATS.iter().find_map(|offset| parse(text, &spelling.replace("%z", offset)))
    } else {
        parse(text, spelling)
    };
    let time = parsed.ok_or_else(|| {
        Error::str(format_args!("date {input} does not match format {format}, or lacks a year, month or day"))
    })?;
    let seconds = match time.subsec_nanosecond() {
        0 => Value::from(isize::from(time.second())),
        nanoseconds => Value::from(f64::from(time.second()) + f64::from(nanoseconds) / 1e9),
    };
    let integer = |field: i16| Value::from(isize::from(field));
    let head = [time.month() - 1, time.day(), time.hour(), time.minute()].map(i16::from);
    let tail = [time.weekday().to_sunday_zero_offset().into(), time.day_of_year() - 1];
    Ok([time.year()].into_iter().chain(head).map(integer).chain([seconds]).chain(tail.map(integer)).collect())
}

fn parse(text: &str, format: &str) -> Option<DateTime> {
    if let Some((before, after)) = format.split_once("%Z") {
        let (_, len) = strtime::BrokenDownTime::parse_prefix(before, text).ok()?;
        let rest = text.get(len..)?.trim_start();
        let zone = rest.split(|character: char| !character.is_ascii_alphabetic()).next()?;
        return parse_fields(text, &[before, zone, after].concat());
    }
    parse_fields(text, format)
}

fn parse_fields(text: &str, format: &str) -> Option<DateTime> {
    let fields = strtime::parse(format, text).ok()?;
    match fields.timestamp() {
        Some(timestamp) => Some(fields.offset().unwrap_or(Offset::UTC).to_datetime(timestamp)),
        None => fields.to_datetime().ok(),
    }
}
