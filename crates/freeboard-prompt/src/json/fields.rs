//! Reads the fields of a case, and says where one is wrong.

use std::borrow::Cow;
use std::fmt::Display;

use freeboard_json::{Kind, Value, unescape};
use freeboard_util::format::{closest_matches, truncate};
use freeboard_util::text::into_text;

/// What is wrong with a case, and where.
#[derive(Debug, thiserror::Error)]
#[error("{path}{}{cause}", if path.is_empty() { "" } else { ": " })]
pub(super) struct CaseError {
    pub(super) path: String,
    pub(super) cause: String,
}

impl CaseError {
    pub(super) fn new(cause: impl Display) -> Self {
        Self { path: String::new(), cause: cause.to_string() }
    }

    /// Paths are built on the way out, so that a case without errors spends nothing on them.
    pub(super) fn within(mut self, step: impl Display) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
        self
    }

    pub(super) fn unknown(what: &str, given: &str, known: &[&str]) -> Self {
        let likely = closest_matches(given, known.iter().copied(), 1).concat();
        Self::new(format!("there is no {what} {:?} here. Did you mean {likely}?", truncate(given, 60)))
    }
}

pub(super) type CaseResult<T> = Result<T, CaseError>;

/// An object whose fields are taken one by one. `null` is the same as absent.
pub(super) struct Fields<'a> {
    unread: Vec<(Cow<'a, str>, Value<'a>)>,
    known_keys: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(value: Value<'a>, what: &str) -> CaseResult<Self> {
        if value.kind() != Kind::Object {
            return Err(CaseError::new(format!("expected {what}")));
        }
        let given = value.members().filter(|(_, value)| value.non_null().is_some());
        let unread = given.map(|(key, value)| (into_text(unescape(key)), value)).collect();
        Ok(Self { unread, known_keys: Vec::with_capacity(16) })
    }

    pub(super) fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Value<'a>) -> CaseResult<T>,
    ) -> CaseResult<Option<T>> {
        self.known_keys.push(key);
        let found = self.unread.extract_if(.., |(name, _)| name == key).last();
        found.map(|(_, value)| read(value).map_err(|error| error.within(key))).transpose()
    }

    pub(super) fn required<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Value<'a>) -> CaseResult<T>,
    ) -> CaseResult<T> {
        self.optional(key, read)?.ok_or_else(|| CaseError::new("it is missing").within(key))
    }

    /// A misspelt `priority` or `pin` would otherwise change what is dropped, and nobody would know.
    pub(super) fn finish(self) -> CaseResult<()> {
        match self.unread.first() {
            Some((key, _)) => {
                Err(CaseError::unknown("field", key, &self.known_keys).within(truncate(key, 60)))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn string(value: Value<'_>) -> CaseResult<Cow<'_, str>> {
    value.text().ok_or_else(|| CaseError::new("expected a string"))
}

pub(super) fn boolean(value: Value) -> CaseResult<bool> {
    match value.raw() {
        b"true" => Ok(true),
        b"false" => Ok(false),
        _ => Err(CaseError::new("expected true or false")),
    }
}

pub(super) fn number(value: Value) -> CaseResult<f64> {
    let number = str::from_utf8(value.raw()).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| CaseError::new("expected a number"))
}

pub(super) fn count(value: Value) -> CaseResult<usize> {
    let whole = number(value).ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    whole.map(|number| number as usize).ok_or_else(|| CaseError::new("expected a whole number, 0 or more"))
}

/// A name that may be written as a string or as a number.
pub(super) fn key(value: Value) -> CaseResult<String> {
    let key = string(value).map(String::from).or_else(|_| number(value).map(|number| number.to_string()));
    key.map_err(|_| CaseError::new("expected a string or a number"))
}

pub(super) fn any_json(value: Value) -> CaseResult<serde_json::Value> {
    serde_json::from_slice(value.raw()).map_err(CaseError::new)
}

pub(super) fn list<'a, T>(value: Value<'a>, read: impl Fn(Value<'a>) -> CaseResult<T>) -> CaseResult<Vec<T>> {
    if value.kind() != Kind::Array {
        return Err(CaseError::new("expected an array"));
    }
    // Most lists have one item, and a node is large.
    let mut items = Vec::with_capacity(1);
    for (index, item) in value.items().enumerate() {
        items.push(read(item).map_err(|error| error.within(format_args!("[{index}]")))?);
    }
    Ok(items)
}
