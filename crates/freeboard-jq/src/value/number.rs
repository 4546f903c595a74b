//! Reads, converts and writes numbers. An integer is exact, and another number keeps its spelling until it is
//! calculated with.

use std::fmt::Write;

use jaq_json::{Num, Rc, Val};

/// Reads a number that is known to be JSON.
pub(crate) fn from_json(written: &str) -> Num {
    let is_integer = written != "-0" && !written.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
    let integer = is_integer.then(|| Num::from_str_radix(written, 10)).flatten();
    integer.unwrap_or_else(|| Num::Dec(Rc::new(written.into())))
}

/// Also reads what JSON forbids: a plus sign, leading zeros, and a point with digits on one side only.
pub(crate) fn parse(written: &str) -> Option<Num> {
    if !written.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E')) {
        return None;
    }
    written.parse::<f64>().ok()?;
    let (mantissa, exponent) = written.split_at(written.find(['e', 'E']).unwrap_or(written.len()));
    let digits = mantissa.trim_start_matches(['+', '-']);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let sign = if written.starts_with('-') { "-" } else { "" };
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    let point = if fraction.is_empty() { "" } else { "." };
    Some(from_json(&[sign, whole, point, fraction, exponent].concat()))
}

pub(crate) fn to_float(number: &Num) -> f64 {
    jaq_std::ValT::as_f64(&Val::Num(number.clone())).unwrap_or(f64::NAN)
}

pub(crate) fn is_integer(number: &Num) -> bool {
    matches!(number, Num::Int(_) | Num::BigInt(_))
}

/// The integer that a number equals, if a float holds it exactly.
pub(crate) fn whole(number: &Num) -> Option<isize> {
    number.as_isize().or_else(|| {
        let float = to_float(number);
        (float.fract() == 0.0 && float.abs() < 1e15).then_some(float as isize)
    })
}

/// Writes the shortest digits that read back the same, with an exponent where jq has one.
pub(crate) fn write_float(float: f64, out: &mut String) {
    if float.is_nan() {
        return out.push_str("null");
    }
    let float = float.clamp(f64::MIN, f64::MAX);
    if float != 0.0 && !(1e-4..1e16).contains(&float.abs()) {
        let scientific = format!("{float:e}");
        let (mantissa, exponent) = split_exponent(&scientific).unwrap_or_default();
        let digit_count = mantissa.bytes().filter(u8::is_ascii_digit).count() as i64;
        if exponent < 0 || exponent >= digit_count + 15 {
            write!(out, "{mantissa}e{exponent:+03}").ok();
            return;
        }
    }
    write!(out, "{float}").ok();
}

/// How `tostring` spells a literal that has an exponent: the "to-scientific-string" of the General Decimal
/// Arithmetic specification.
pub(crate) fn canonical(written: &str) -> Option<String> {
    let (mantissa, exponent) = split_exponent(written)?;
    let (sign, mantissa) = mantissa.split_at(mantissa.starts_with('-').into());
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let digits = &digits[digits.find(|digit| digit != '0').unwrap_or(digits.len() - 1)..];
    let scale = fraction.len() as i64 - exponent;
    let adjusted = digits.len() as i64 - 1 - scale;
    let (digits, decimals, suffix) = match usize::try_from(scale) {
        Ok(scale) if adjusted >= -6 => {
            ("0".repeat((scale + 1).saturating_sub(digits.len())) + digits, scale, None)
        }
        _ => (digits.to_owned(), digits.len() - 1, Some(format!("E{adjusted:+}"))),
    };
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    let point = if fraction.is_empty() { "" } else { "." };
    Some([sign, whole, point, fraction, &suffix.unwrap_or_default()].concat())
}

fn split_exponent(written: &str) -> Option<(&str, i64)> {
    let (mantissa, exponent) = written.split_once(['e', 'E'])?;
    Some((mantissa, exponent.parse::<i32>().ok()?.into()))
}
