//! The operators.

use std::collections::BTreeSet;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use jaq_json::{Num, Rc};

use super::{Error, Map, Result, Text, Value, number};

fn cannot_be(verb: &str, left: &Value, right: &Value) -> Error {
    left.error(&format!("and {} cannot be {verb}", right.describe()))
}

impl Add for Value {
    type Output = Result;

    fn add(self, right: Self) -> Result {
        match (self, right) {
            (Self::Null, other) | (other, Self::Null) => Ok(other),
            (Self::Number(left), Self::Number(right)) => Ok(Self::Number(left + right)),
            (Self::String(mut left), Self::String(right)) => {
                left.push_str(&right);
                Ok(left.into())
            }
            (Self::Array(mut left), Self::Array(right)) => {
                Rc::make_mut(&mut left).extend_from_slice(&right);
                Ok(Self::Array(left))
            }
            (Self::Object(mut left), Self::Object(right)) => {
                Rc::make_mut(&mut left).extend(right.iter().map(|(key, value)| (key.clone(), value.clone())));
                Ok(Self::Object(left))
            }
            (left, right) => Err(cannot_be("added", &left, &right)),
        }
    }
}

impl Sub for Value {
    type Output = Result;

    fn sub(self, right: Self) -> Result {
        match (self, right) {
            (Self::Number(left), Self::Number(right)) => Ok(Self::Number(left - right)),
            (Self::Array(left), Self::Array(right)) => {
                let removed = BTreeSet::from_iter(right.iter());
                Ok(left.iter().filter(|item| !removed.contains(item)).cloned().collect())
            }
            (left, right) => Err(cannot_be("subtracted", &left, &right)),
        }
    }
}

impl Mul for Value {
    type Output = Result;

    fn mul(self, right: Self) -> Result {
        match (self, right) {
            (Self::Number(left), Self::Number(right)) => Ok(Self::Number(left * right)),
            (Self::String(text), Self::Number(times)) | (Self::Number(times), Self::String(text)) => {
                repeat(&text, number::to_float(&times))
            }
            (Self::Object(mut left), Self::Object(right)) => {
                merge(Rc::make_mut(&mut left), &right);
                Ok(Self::Object(left))
            }
            (left, right) => Err(cannot_be("multiplied", &left, &right)),
        }
    }
}

fn repeat(text: &str, times: f64) -> Result {
    if times.is_nan() || times < 0.0 {
        Ok(Value::Null)
    } else if times * text.len() as f64 >= isize::MAX as f64 {
        Err(Error::str("Repeat string result too long"))
    } else {
        Ok(text.repeat(times as usize).into())
    }
}

fn merge(into: &mut Map, from: &Map) {
    for (key, new) in from {
        match (into.entry(key.clone()).or_default(), new) {
            (Value::Object(old), Value::Object(new)) => merge(Rc::make_mut(old), new),
            (old, new) => *old = new.clone(),
        }
    }
}

impl Div for Value {
    type Output = Result;

    fn div(self, right: Self) -> Result {
        match (&self, &right) {
            (Self::Number(dividend), Self::Number(divisor)) => {
                let divisor = number::to_float(divisor);
                if divisor == 0.0 {
                    return Err(zero_divisor("divided", &self, &right));
                }
                let quotient = Num::Float(number::to_float(dividend) / divisor);
                Ok(Self::Number(number::whole(&quotient).map_or(quotient, Num::Int)))
            }
            (Self::String(text), Self::String(separator)) => Ok(split(text, separator)),
            _ => Err(cannot_be("divided", &self, &right)),
        }
    }
}

fn zero_divisor(verb: &str, left: &Value, right: &Value) -> Error {
    cannot_be(&format!("{verb} because the divisor is zero"), left, right)
}

fn split(text: &Text, separator: &str) -> Value {
    if text.is_empty() || separator.is_empty() {
        return text.char_indices().map(|(at, found)| text.slice(at..at + found.len_utf8()).into()).collect();
    }
    let mut start = 0;
    let parts = text.split(separator).map(|part| {
        let bytes = start..start + part.len();
        start = bytes.end + separator.len();
        text.slice(bytes).into()
    });
    parts.collect()
}

impl Rem for Value {
    type Output = Result;

    fn rem(self, right: Self) -> Result {
        let (Self::Number(dividend), Self::Number(divisor)) = (&self, &right) else {
            return Err(cannot_be("divided", &self, &right));
        };
        match truncate(dividend).zip(truncate(divisor)) {
            None => Ok(f64::NAN.into()),
            Some((_, divisor)) if divisor.as_isize() == Some(0) => {
                Err(zero_divisor("divided (remainder)", &self, &right))
            }
            Some((dividend, divisor)) => Ok(Self::Number(dividend % divisor)),
        }
    }
}

fn truncate(number: &Num) -> Option<Num> {
    if number::is_integer(number) {
        return Some(number.clone());
    }
    let float = number::to_float(number);
    (!float.is_nan()).then(|| Num::from_integral(float as i64))
}

impl Neg for Value {
    type Output = Result;

    fn neg(self) -> Result {
        match self {
            Self::Number(number) => Ok(Self::Number(-number)),
            other => Err(other.error("cannot be negated")),
        }
    }
}
