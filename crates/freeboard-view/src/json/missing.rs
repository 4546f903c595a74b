//! Says what is there when a filter asks for what is not.

use std::ops::ControlFlow;

use freeboard_json::{Kind, Token, Value, quote, tokens, unescape};
use freeboard_util::format::{closest_matches, pluralize, truncate};
use freeboard_util::text::decode_lossy;

use super::path::{self, Step};
use super::walk::walk;
use crate::ViewError;

/// How many keys are compared with a missing one.
const MAX_CANDIDATES: usize = 200_000;

/// Why `steps` lead nowhere.
pub(crate) fn path_error(root: Value, steps: &[Step]) -> ViewError {
    ViewError::BadQuery(explain(root, steps).unwrap_or_else(|| "That path does not exist.".into()))
}

/// A word on the key that `filter` found `absent`. A result that looks wrong earns a look at the opening path too.
pub(crate) fn in_filter(
    root: Value,
    filter: &str,
    absent: Option<&(String, Vec<String>)>,
    looks_wrong: bool,
) -> Option<String> {
    let opening =
        || path::leading(filter.trim_start_matches(['[', '(', ' '])).filter(|(_, rest)| !assigns(rest));
    let at_the_opening = looks_wrong.then(|| explain(root, &opening()?.0)).flatten();
    at_the_opening.or_else(|| {
        let (name, instead) = absent?;
        let quoted = quote(&truncate(name, 60));
        let keys = nearest_listed(name, instead);
        Some(match elsewhere(root, name.as_bytes()) {
            Some(place) => format!("No key {quoted} is where the filter looked for it.{keys}{place}"),
            None => format!("No key {quoted} is anywhere in this result.{keys}"),
        })
    })
}

/// Whether `outputs` hold nothing but nulls, zeros and empty arrays.
pub(crate) fn is_blank(outputs: Value) -> bool {
    tokens(outputs.raw()).all(|token| matches!(token, Token::Punctuation(_) | Token::Literal(b"null" | b"0")))
}

/// Whether the author of `filter` reckoned with a key being absent.
pub(crate) fn expects_absence(filter: &str) -> bool {
    ["?", "//", "try", "null"].iter().any(|sign| filter.contains(sign))
}

fn assigns(after_path: &str) -> bool {
    let operator = after_path.trim_start().trim_start_matches(['|', '+', '-', '*', '/', '%']);
    operator.starts_with('=') && !operator.starts_with("==")
}

/// `None` if `steps` lead somewhere, or end in an empty array.
fn explain(root: Value, steps: &[Step]) -> Option<String> {
    /// Bounds the recursion.
    const MAX_STEPS: usize = 2000;
    let steps = &steps[..steps.len().min(MAX_STEPS)];
    let (taken, value) = furthest(root, steps);
    let step = *steps.get(taken)?;
    let place = truncate(&path::as_filter(&path::written(&steps[..taken])), 200).into_owned();
    let entries = value.entries().count();
    let what = match value.kind() {
        Kind::Array => format!("an array of {}", pluralize(entries, "item")),
        Kind::Object => format!("an object of {}", pluralize(entries, "key")),
        Kind::Null => "null".into(),
        other => format!("a {}", other.name()),
    };
    let Step::Key(key) = step else {
        let is_empty = step == Step::Each && value.kind().is_container();
        let keys = nearest_keys("", value.members().map(|(key, _)| key)).replace("Nearest", "Among them");
        return (!is_empty).then(|| format!("{place} is {what}, so it has no {}.{keys}", step.written()));
    };
    let key = unescape(key);
    let name = decode_lossy(&key);
    let keys = nearest_keys(&name, value.members().map(|(key, _)| key).take(MAX_CANDIDATES));
    let elsewhere = elsewhere(root, &key).unwrap_or_default();
    Some(format!("No key {} in {place}, which is {what}.{keys}{elsewhere}", quote(&truncate(&name, 60))))
}

/// A sentence on the first place that has `key`.
fn elsewhere(root: Value, key: &[u8]) -> Option<String> {
    let path = walk(root.raw(), |place| match place.key() {
        Some(other) if *unescape(other) == *key => ControlFlow::Break(place.path()),
        _ => ControlFlow::Continue(()),
    });
    Some(format!(" That key is at {}.", truncate(&path::as_filter(&path?), 200)))
}

/// How many of `steps` can be taken at best, and the first value at which that many end.
fn furthest<'a>(value: Value<'a>, steps: &[Step]) -> (usize, Value<'a>) {
    let mut best = (0, value);
    let Some((step, rest)) = steps.split_first() else { return best };
    let each = (*step == Step::Each).then(|| value.entries().map(|(_, entry)| entry));
    for next in step.take(value).into_iter().chain(each.into_iter().flatten()) {
        let (taken, end) = furthest(next, rest);
        if taken >= best.0 {
            best = (taken + 1, end);
        }
        if taken == rest.len() {
            break;
        }
    }
    best
}

fn nearest_keys<'a>(name: &str, keys: impl Iterator<Item = &'a [u8]>) -> String {
    let keys = keys.filter(|key| key.len() <= 200).map(|key| decode_lossy(&unescape(key)).into_owned());
    nearest_listed(name, keys)
}

fn nearest_listed(name: &str, keys: impl IntoIterator<Item: AsRef<str>>) -> String {
    let listed: Vec<_> = closest_matches(name, keys, 5).iter().map(|key| quote(key.as_ref())).collect();
    if listed.is_empty() { String::new() } else { format!(" Nearest: {}.", listed.join(", ")) }
}
