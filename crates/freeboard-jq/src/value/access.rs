//! Indices, slices and iteration, and the traits through which jaq reaches them.

use std::ops::Range;

use freeboard_util::text::decode_lossy;
use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::{ValT, ValX, val};
use jaq_json::{Num, Rc};

use super::{Error, Map, Result, Text, Value, number};

impl Value {
    /// `.[step]`
    pub(crate) fn get(&self, step: &Self) -> Result {
        match (self, step) {
            (Self::Null, _) => Ok(Self::Null),
            (Self::Object(members), _) if admits(members, step) => {
                Ok(members.get(step).cloned().unwrap_or_default())
            }
            (Self::Array(items), Self::Number(index)) => {
                Ok(position(index, items.len()).and_then(|at| items.get(at)).cloned().unwrap_or_default())
            }
            (Self::Array(items), Self::Array(run)) => Ok(starts_of_run(items, run)),
            (Self::Array(_) | Self::String(_), Self::Object(step)) => self.slice(ends(step)),
            _ => Err(self.cannot_index(step)),
        }
    }

    fn slice(&self, ends: val::Range<&Self>) -> Result {
        match self {
            Self::Null => Ok(Self::Null),
            Self::Array(items) => Ok(items[span(ends, items.len())?].to_vec().into()),
            Self::String(text) => Ok(substring(text, ends)?.into()),
            _ => Err(self.error("cannot be sliced")),
        }
    }

    pub(super) fn cannot_index(&self, step: &Self) -> Error {
        let key = if let Self::String(_) = step { format!(" {step}") } else { String::new() };
        Error::str(format_args!("Cannot index {} with {}{key}", self.type_name(), step.type_name()))
    }
}

/// A number is no key of an object from the data, though it may be of one that the program built.
pub(super) fn admits(members: &Map, key: &Value) -> bool {
    let is_string = |entry: Option<(&Value, _)>| matches!(entry, Some((Value::String(_), _)));
    !matches!(key, Value::Number(_)) || !is_string(members.first()) || members.contains_key(key)
}

/// Where an index points, which may be past the end. A negative one counts from the end.
pub(super) fn position(index: &Num, len: usize) -> Option<usize> {
    let index = number::to_float(index).floor();
    let index = if index < 0.0 { index + len as f64 } else { index };
    (index >= 0.0).then_some(index as usize)
}

/// The ends of a slice that is a step of a path.
pub(super) fn ends(step: &Map) -> val::Range<&Value> {
    step.get(&Value::from("start"))..step.get(&Value::from("end"))
}

/// The start of a slice rounded down, and its end rounded up.
fn bounds(ends: val::Range<&Value>) -> Result<[isize; 2]> {
    let bound = |end: Option<&Value>, default: isize, round: fn(f64) -> f64| match end {
        None | Some(Value::Null) => Ok(default),
        Some(Value::Number(end)) => {
            let end = number::to_float(end);
            Ok(if end.is_nan() { default } else { round(end) as isize })
        }
        Some(_) => Err(Error::str("Start and end indices of a slice must be numbers")),
    };
    Ok([bound(ends.start, 0, f64::floor)?, bound(ends.end, isize::MAX, f64::ceil)?])
}

pub(super) fn span(ends: val::Range<&Value>, len: usize) -> Result<Range<usize>> {
    let [start, end] = bounds(ends)?
        .map(|bound| usize::try_from(bound).unwrap_or_else(|_| len.saturating_add_signed(bound)).min(len));
    Ok(start..end.max(start))
}

fn substring(text: &Text, ends: val::Range<&Value>) -> Result<Text> {
    let [start, end] = bounds(ends)?.map(|bound| match usize::try_from(bound) {
        Ok(count) if count >= text.len() => text.len(),
        Ok(count) => text.char_indices().nth(count).map_or(text.len(), |(at, _)| at),
        Err(_) => text.char_indices().nth_back(bound.unsigned_abs() - 1).map_or(0, |(at, _)| at),
    });
    Ok(text.slice(start..end.max(start)))
}

fn starts_of_run(items: &[Value], run: &[Value]) -> Value {
    let windows = items.windows(run.len().max(1)).enumerate();
    windows.filter(|(_, window)| *window == run).map(|(at, _)| at.into()).collect()
}

impl ValT for Value {
    fn from_num(written: &str) -> Result {
        number::parse(written).map(Self::Number).ok_or_else(|| Error::str("Invalid numeric literal"))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> Result {
        Ok(Map::from_iter(members).into())
    }

    fn key_values(self) -> BoxIter<'static, Result<(Self, Self)>> {
        let key_at = |container: &Self, at: usize| match container {
            Self::Object(members) => members.keys()[at].clone(),
            _ => at.into(),
        };
        match self.child_count() {
            Ok(count) => {
                Box::new((0..count).map(move |at| Ok((key_at(&self, at), self.child_at(at).clone()))))
            }
            Err(error) => box_once(Err(error)),
        }
    }

    fn values(self) -> BoxIter<'static, Result> {
        match self.child_count() {
            Ok(count) => Box::new((0..count).map(move |at| Ok(self.child_at(at).clone()))),
            Err(error) => box_once(Err(error)),
        }
    }

    fn index(self, step: &Self) -> Result {
        self.get(step)
    }

    fn range(self, range: val::Range<&Self>) -> Result {
        self.slice(range)
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match self {
            Self::Array(items) => Rc::unwrap_or_clone(items).into_iter().flat_map(update).collect(),
            Self::Object(members) => {
                let members = Rc::unwrap_or_clone(members).into_iter();
                let updated =
                    members.filter_map(|(key, old)| Some(update(old).next()?.map(|new| (key, new))));
                updated.collect::<ValX<Map, Self>>().map(Self::from)
            }
            scalar => opt.fail(scalar, |scalar| scalar.not_iterable().into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        step: &Self,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        if let Err(error) = self.get(step) {
            return opt.fail(self, |_| error.into());
        }
        self.update(&[vec![step.clone()]], |old| update(old).next())
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: val::Range<&Self>,
        opt: Opt,
        update: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        self.map_index(&(range.start.cloned()..range.end.cloned()).into(), opt, update)
    }

    fn as_bool(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    fn into_string(self) -> Self {
        self.to_text().into()
    }
}

impl jaq_std::ValT for Value {
    fn into_seq<S: FromIterator<Self>>(self) -> std::result::Result<S, Self> {
        match self {
            Self::Array(items) => Ok(Rc::unwrap_or_clone(items).into_iter().collect()),
            other => Err(other),
        }
    }

    fn is_int(&self) -> bool {
        matches!(self, Self::Number(number) if number::is_integer(number))
    }

    fn as_isize(&self) -> Option<isize> {
        if let Self::Number(number) = self { number::whole(number) } else { None }
    }

    fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number::to_float(number)) } else { None }
    }

    fn is_utf8_str(&self) -> bool {
        matches!(self, Self::String(_))
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::String(text) = self { Some(text.as_bytes()) } else { None }
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        decode_lossy(part).into_owned().into()
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        decode_lossy(bytes.as_ref()).into_owned().into()
    }
}
