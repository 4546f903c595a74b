//! Short ways to read records whose members may be missing, and to put their parts together again.

use std::borrow::Cow;

use freeboard_json::{Value, quote};
use freeboard_util::text::decode_lossy;

/// The value that `keys` lead to, unless it is null.
pub(super) fn at<'a>(value: Value<'a>, keys: &[&str]) -> Option<Value<'a>> {
    keys.iter().try_fold(value, |inner, key| inner.field(key))
}

/// The string there, or an empty one.
pub(super) fn text<'a>(value: Value<'a>, keys: &[&str]) -> Cow<'a, str> {
    at(value, keys).and_then(Value::text).unwrap_or_default()
}

pub(super) fn number(value: Value, keys: &[&str]) -> Option<u64> {
    raw(at(value, keys)?).parse::<f64>().ok().map(|number| number as u64)
}

pub(super) fn is_true(value: Value, key: &str) -> bool {
    value.field(key).is_some_and(|flag| flag.raw() == b"true")
}

/// The items of the array there, or none.
pub(super) fn items<'a>(value: Value<'a>, keys: &[&str]) -> impl Iterator<Item = Value<'a>> + use<'a> {
    at(value, keys).into_iter().flat_map(Value::items)
}

/// The value as it is written.
pub(super) fn raw(value: Value<'_>) -> Cow<'_, str> {
    decode_lossy(value.raw())
}

/// The members of `object` that `is_kept` accepts, each followed by a comma.
pub(super) fn members(object: Value, is_kept: impl Fn(&[u8]) -> bool) -> String {
    let kept = object.members().filter(|(key, _)| is_kept(key));
    kept.map(|(key, value)| format!("\"{}\":{},", decode_lossy(key), raw(value))).collect()
}

/// A message whose `blocks` are under `key`.
pub(super) fn message(role: &str, key: &str, blocks: &[String]) -> String {
    format!(r#"{{"role":"{role}","{key}":[{}]}}"#, blocks.join(","))
}

/// A block of text in Anthropic's form.
pub(super) fn text_block(text: &str) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, quote(text))
}
