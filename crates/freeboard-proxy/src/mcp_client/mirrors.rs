//! The headers in which the stateless revision repeats parts of a request.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freeboard_json::{Kind, Value, unescape};
use freeboard_mcp::message::Message;
use freeboard_util::sync::lock;
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

use crate::mcp_client::REVISION;

/// The code of the error for headers that differ from the body.
pub const HEADER_MISMATCH: i32 = -32020;

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const ANNOTATION: &str = "x-mcp-header";
const ENCODED: [&[u8]; 2] = [b"=?base64?", b"?="];
/// What is nested deeper in a schema is not looked at.
const MAX_DEPTH: usize = 64;

/// A header, and the keys that lead to its argument.
type Mirrored = (HeaderName, Vec<Vec<u8>>);

/// The arguments that each tool wants as headers too.
#[derive(Debug, Default)]
pub struct Mirrors(Mutex<HashMap<Vec<u8>, Arc<[Mirrored]>>>);

impl Mirrors {
    /// Takes note of one tool's definition. The error says why its annotations are invalid.
    pub fn learn(&self, tool: Value) -> Result<(), &'static str> {
        let (name, mut found) = (tool.get("name").and_then(Value::bytes).unwrap_or_default(), Vec::new());
        let outcome =
            tool.get("inputSchema").map_or(Ok(()), |schema| gather(schema, Some(&[]), 0, &mut found));
        if found.is_empty() || outcome.is_err() {
            lock(&self.0).remove(&*name);
        } else {
            lock(&self.0).insert(name.into(), found.into());
        }
        outcome
    }

    /// Sets those of `request` in `headers`.
    pub fn reflect(&self, request: &Message, headers: &mut HeaderMap) {
        for (name, value) in self.mirrored(request) {
            match value.and_then(spelling).and_then(|text| header_value(&text)) {
                Some(value) => drop(headers.insert(name, value)),
                None => drop(headers.remove(name)),
            }
        }
    }

    /// The first header that does not say what `request` does.
    pub fn mismatch(&self, request: &Message, headers: &HeaderMap) -> Option<HeaderName> {
        let agrees = |name: &HeaderName, value: Option<Value>| {
            let mut given = headers.get_all(name).iter().map(decoded);
            match (given.next(), given.next(), value.and_then(spelling)) {
                (None, _, expected) => expected.is_none(),
                (Some(Some(given)), None, Some(expected))
                    if value.is_some_and(|it| it.kind() == Kind::Number) =>
                {
                    integer(&given) == expected
                }
                (Some(given), None, Some(expected)) => given == Some(expected),
                _ => false,
            }
        };
        self.mirrored(request).into_iter().find(|(name, value)| !agrees(name, *value)).map(|(name, _)| name)
    }

    fn mirrored<'a>(&self, request: &Message<'a>) -> Vec<(HeaderName, Option<Value<'a>>)> {
        let mut mirrored = vec![(REVISION, request.revision()), (METHOD, request.method)];
        let named_by = match request.method.and_then(Value::bytes).as_deref().unwrap_or_default() {
            b"tools/call" | b"prompts/get" => "name",
            b"resources/read" => "uri",
            b"tasks/get" | b"tasks/update" | b"tasks/cancel" => "taskId",
            _ => return mirrored,
        };
        mirrored.push((NAME, request.param(named_by)));
        let tool = request.param("name").filter(|_| request.calls("tools/call")).and_then(Value::bytes);
        let own = tool.and_then(|tool| lock(&self.0).get(&*tool).cloned()).unwrap_or_default();
        let argument = |keys: &[Vec<u8>]| keys.iter().try_fold(request.param("arguments")?, Value::get);
        mirrored.extend(own.iter().map(|(name, keys)| (name.clone(), argument(keys))));
        mirrored
    }
}

/// `keys` lead to `schema` through `properties` alone, if anything does.
fn gather(
    schema: Value,
    keys: Option<&[Vec<u8>]>,
    depth: usize,
    found: &mut Vec<Mirrored>,
) -> Result<(), &'static str> {
    for (keyword, inner) in schema.entries().filter(|_| depth < MAX_DEPTH) {
        match &*unescape(keyword) {
            keyword if keyword == ANNOTATION.as_bytes() => {
                let keys = keys.filter(|keys| !keys.is_empty()).ok_or("it is not on a plain property")?;
                let name = inner.bytes().filter(|name| !name.is_empty());
                let name =
                    name.and_then(|name| HeaderName::from_bytes(&[b"mcp-param-", &*name].concat()).ok());
                let name = name.ok_or("it is not the name of a header")?;
                let types = schema.get("type").into_iter().flat_map(|own| own.items().chain([own]));
                if types
                    .into_iter()
                    .any(|own| ["number", "object", "array"].iter().any(|wrong| own.is(wrong)))
                {
                    return Err("its property is not a string, an integer or a boolean");
                }
                if found.iter().any(|(other, _)| *other == name) {
                    return Err("two properties have the same");
                }
                found.push((name, keys.into()));
            }
            b"properties" => {
                for (key, property) in inner.members() {
                    let keys = keys.map(|keys| [keys, &[unescape(key).into()]].concat());
                    gather(property, keys.as_deref(), depth + 1, found)?;
                }
            }
            // These hold data, in which any key may occur.
            b"const" | b"default" | b"enum" | b"examples" => {}
            _ => gather(inner, None, depth + 1, found)?,
        }
    }
    Ok(())
}

fn spelling(value: Value<'_>) -> Option<Cow<'_, [u8]>> {
    match value.kind() {
        Kind::String => value.bytes(),
        Kind::Number => Some(integer(value.raw())),
        Kind::Null | Kind::Array | Kind::Object => None,
        _ => Some(value.raw().into()),
    }
}

/// `42.0` and `4.2e1` as `42`.
fn integer(number: &[u8]) -> Cow<'_, [u8]> {
    let has_more_than_digits = number.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
    let parsed = str::from_utf8(number)
        .ok()
        .filter(|_| has_more_than_digits)
        .and_then(|text| text.parse::<f64>().ok());
    parsed
        .filter(|parsed| parsed.fract() == 0.0)
        .map_or(number.into(), |whole| format!("{whole:.0}").into_bytes().into())
}

fn header_value(text: &[u8]) -> Option<HeaderValue> {
    let is_plain = text.iter().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim_ascii() == text
        && !(text.starts_with(ENCODED[0]) && text.ends_with(ENCODED[1]));
    match is_plain {
        true => HeaderValue::from_bytes(text).ok(),
        false => HeaderValue::from_bytes(
            &[ENCODED[0], BASE64_STANDARD.encode(text).as_bytes(), ENCODED[1]].concat(),
        )
        .ok(),
    }
}

/// `None` if it is malformed.
fn decoded(value: &HeaderValue) -> Option<Cow<'_, [u8]>> {
    let text = value.to_str().ok()?.as_bytes();
    match text.strip_prefix(ENCODED[0]).and_then(|rest| rest.strip_suffix(ENCODED[1])) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok().map(Into::into),
        None => Some(text.into()),
    }
}
