//! Lenient lookups in JSON that a client or a provider wrote.

use std::borrow::Cow;

use freeboard_json::{Kind, Value};

/// The value at the end of `keys`, unless it or one on the way is null.
pub(crate) fn nested<'a>(object: Value<'a>, keys: &[&str]) -> Option<Value<'a>> {
    keys.iter().try_fold(object, |object, key| object.field(key))
}

/// The string under `key`, or an empty one.
pub(crate) fn text_field<'a>(object: Value<'a>, key: &str) -> Cow<'a, str> {
    object.get(key).and_then(Value::text).unwrap_or_default()
}

/// The value under `key`, which may be in camel case or in snake case, unless it is null.
pub(crate) fn any_case_field<'a>(object: Value<'a>, key: &str) -> Option<Value<'a>> {
    let is_key = |written: &[u8]| {
        let letters = written.iter().filter(|&&byte| byte != b'_').map(u8::to_ascii_lowercase);
        letters.eq(key.bytes().map(|byte| byte.to_ascii_lowercase()))
    };
    object.members().filter(|(written, _)| is_key(written)).find_map(|(_, value)| value.non_null())
}

/// Whether `object` has any of `keys`, even as null.
pub(crate) fn has_any_key(object: Value, keys: &[&str]) -> bool {
    keys.iter().any(|key| object.get(key).is_some())
}

/// Whether the value under `key` is one of the strings `options`.
pub(crate) fn is_one_of(object: Value, key: &str, options: &[&str]) -> bool {
    object.get(key).is_some_and(|value| options.iter().any(|option| value.is(option)))
}

/// Whether the value under `key` is `true`.
pub(crate) fn is_true(object: Value, key: &str) -> bool {
    object.get(key).is_some_and(|flag| flag.raw() == b"true")
}

/// The entries of `content`. What is not an array stands for one entry.
pub(crate) fn blocks(content: Option<Value<'_>>) -> impl Iterator<Item = Value<'_>> {
    content
        .into_iter()
        .flat_map(|content| content.items().chain((content.kind() != Kind::Array).then_some(content)))
}

/// A number that is not negative, rounded down.
pub(crate) fn number(value: Value) -> Option<usize> {
    let number: f64 = str::from_utf8(value.raw()).ok()?.parse().ok()?;
    (number >= 0.0).then_some(number as usize)
}

/// The [`number`] under `key`.
pub(crate) fn number_field(object: Value, key: &str) -> Option<usize> {
    number(object.get(key)?)
}
