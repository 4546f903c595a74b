//! The values that a program works on. jaq is generic over them, and its own index, calculate and fail otherwise
//! than jq's.

mod access;
mod arithmetic;
mod edit;
pub(crate) mod number;
mod text;

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use jaq_json::{Num, Rc};
pub(crate) use text::Text;

use crate::json;

pub(crate) type Map = jaq_json::Map<Value, Value>;
pub(crate) type Error = jaq_core::Error<Value>;
pub(crate) type Result<T = Value> = std::result::Result<T, Error>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Num),
    String(Text),
    Array(Rc<Vec<Value>>),
    /// Unlike in jq, a key may be of any type, so that `{(.id): .}` works. It is written as a string.
    Object(Rc<Map>),
}

impl Value {
    pub(crate) fn object<const N: usize>(members: [(&'static str, Self); N]) -> Self {
        Map::from_iter(members.map(|(key, value)| (key.into(), value))).into()
    }

    pub(crate) fn type_name(&self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self.rank()]
    }

    /// The place of the value's type in jq's order.
    fn rank(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Number(_) => 2,
            Self::String(_) => 3,
            Self::Array(_) => 4,
            Self::Object(_) => 5,
        }
    }

    pub(crate) fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub(crate) fn has_children(&self) -> bool {
        self.is_container() && self.child_count().is_ok_and(|count| count > 0)
    }

    /// The type and the start of the value, in jq's words.
    pub(crate) fn describe(&self) -> String {
        const MAX_LEN: usize = 14;
        let mut json = json::start_of(self, MAX_LEN + 1);
        if json.len() > MAX_LEN {
            json.truncate(json.floor_char_boundary(MAX_LEN - 3));
            json.push_str("...");
        }
        format!("{} ({json})", self.type_name())
    }

    /// An error that says what is wrong with this value.
    pub(crate) fn error(&self, complaint: &str) -> Error {
        Error::str(format_args!("{} {complaint}", self.describe()))
    }

    pub(crate) fn text(&self) -> Result<&Text> {
        if let Self::String(text) = self { Ok(text) } else { Err(self.error("is not a string")) }
    }

    pub(crate) fn items(&self) -> Result<&[Self]> {
        if let Self::Array(items) = self { Ok(items) } else { Err(self.error("is not an array")) }
    }

    /// The items of an array, or the values of an object.
    pub(crate) fn children(&self) -> Result<impl Iterator<Item = &Self>> {
        Ok((0..self.child_count()?).map(|position| self.child_at(position)))
    }

    fn child_count(&self) -> Result<usize> {
        match self {
            Self::Array(items) => Ok(items.len()),
            Self::Object(members) => Ok(members.len()),
            _ => Err(self.not_iterable()),
        }
    }

    fn child_at(&self, position: usize) -> &Self {
        match self {
            Self::Array(items) => &items[position],
            Self::Object(members) => &members[position],
            scalar => scalar,
        }
    }

    fn not_iterable(&self) -> Error {
        Error::str(format_args!("Cannot iterate over {}", self.describe()))
    }

    /// A string as it is, and anything else as JSON.
    pub(crate) fn to_text(&self) -> Text {
        if let Self::String(text) = self { text.clone() } else { self.to_string().into() }
    }
}

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&json::start_of(self, usize::MAX))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Number(left), Self::Number(right)) => left.cmp(right),
            (Self::String(left), Self::String(right)) => str::cmp(left, right),
            (Self::Array(left), Self::Array(right)) => left.cmp(right),
            (Self::Object(left), Self::Object(right)) => compare_objects(left, right),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

/// By the sorted keys, and then by the values in that order.
fn compare_objects(left: &Map, right: &Map) -> Ordering {
    // Records mostly have their keys in one order, and then the least key whose values differ decides.
    if left.keys().eq(right.keys()) {
        let mut deciding = None;
        for ((key, left), right) in left.iter().zip(right.values()) {
            if deciding.is_none_or(|(least, _)| key < least) {
                let order = left.cmp(right);
                if order.is_ne() {
                    deciding = Some((key, order));
                }
            }
        }
        return deciding.map_or(Ordering::Equal, |(_, order)| order);
    }
    let [left, right] = [left, right].map(|members| {
        let mut members = Vec::from_iter(members);
        members.sort_unstable_by_key(|(key, _)| *key);
        members.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    });
    left.cmp(&right)
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::String(text) => state.write(text.as_bytes()),
            Self::Number(number) => number.hash(state),
            Self::Array(items) => items.hash(state),
            _ => self.rank().hash(state),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<isize> for Value {
    fn from(integer: isize) -> Self {
        Self::Number(Num::Int(integer))
    }
}

impl From<usize> for Value {
    fn from(integer: usize) -> Self {
        Self::Number(Num::from_integral(integer))
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        Self::Number(Num::Float(float))
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Self {
        Self::String(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<&'static str> for Value {
    fn from(text: &'static str) -> Self {
        Self::String(Text::Static(text))
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Self>) -> Self {
        Self::Array(Rc::new(items))
    }
}

impl From<Map> for Value {
    fn from(members: Map) -> Self {
        Self::Object(Rc::new(members))
    }
}

/// A slice, as a step of a path.
impl From<jaq_core::val::Range<Value>> for Value {
    fn from(range: jaq_core::val::Range<Self>) -> Self {
        Self::object([("start", range.start.unwrap_or_default()), ("end", range.end.unwrap_or_default())])
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
