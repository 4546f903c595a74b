//! The headers in which the stateless revision repeats parts of a request.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freeboard_json::{Kind, Value, unescape};
use freeboard_mcp::message::Message;
use freeboard_mcp::protocol::header::PARAM_PREFIX;
use freeboard_util::sync::lock;
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};

use crate::mcp_headers::{METHOD, NAME, PROTOCOL_VERSION};

const ANNOTATION: &str = "x-mcp-header";
const BASE64_MARKS: [&[u8]; 2] = [b"=?base64?", b"?="];
/// What is nested deeper in a schema is not looked at.
const MAX_DEPTH: usize = 64;

/// A header, and the keys that lead to its argument.
type ParamHeader = (HeaderName, Vec<Vec<u8>>);

/// Why a tool's `x-mcp-header` cannot be followed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidAnnotation {
    #[error("it is not on a plain property")]
    Misplaced,
    #[error("it is not the name of a header")]
    BadName,
    #[error("its property is not a string, an integer or a boolean")]
    BadType,
    #[error("two properties have the same header name")]
    Duplicate,
}

/// The arguments that each tool wants as headers too.
#[derive(Debug, Default)]
pub(crate) struct ParamHeaders(Mutex<HashMap<Vec<u8>, Arc<[ParamHeader]>>>);

impl ParamHeaders {
    /// Takes note of one tool's definition.
    pub(crate) fn learn(&self, tool: Value) -> Result<(), InvalidAnnotation> {
        let name = tool.get("name").and_then(Value::bytes).unwrap_or_default();
        let mut found = Vec::new();
        let outcome = tool
            .get("inputSchema")
            .map_or(Ok(()), |schema| find_annotations(schema, Some(&[]), 0, &mut found));
        if found.is_empty() || outcome.is_err() {
            lock(&self.0).remove(&*name);
        } else {
            lock(&self.0).insert(name.into(), found.into());
        }
        outcome
    }

    /// Sets the headers that repeat parts of `request`.
    pub(crate) fn apply(&self, request: &Message, headers: &mut HeaderMap) {
        for (name, value) in self.expected_headers(request) {
            match value.and_then(as_header_text).and_then(|text| encode_header(&text)) {
                Some(value) => headers.insert(name, value),
                None => headers.remove(name),
            };
        }
    }

    /// The first header that does not say what `request` does.
    pub(crate) fn mismatch(&self, request: &Message, headers: &HeaderMap) -> Option<HeaderName> {
        let agrees = |name: &HeaderName, value: Option<Value>| {
            let mut given = headers.get_all(name).iter().map(decode_header);
            match (given.next(), given.next(), value.and_then(as_header_text)) {
                (None, _, expected) => expected.is_none(),
                (Some(Some(given)), None, Some(expected))
                    if value.is_some_and(|value| value.kind() == Kind::Number) =>
                {
                    integer(&given) == expected
                }
                (Some(given), None, Some(expected)) => given == Some(expected),
                _ => false,
            }
        };
        self.expected_headers(request)
            .into_iter()
            .find(|(name, value)| !agrees(name, *value))
            .map(|(name, _)| name)
    }

    fn expected_headers<'a>(&self, request: &Message<'a>) -> Vec<(HeaderName, Option<Value<'a>>)> {
        let mut expected_headers = vec![(PROTOCOL_VERSION, request.revision()), (METHOD, request.method)];
        let named_by = match request.method.and_then(Value::bytes).as_deref().unwrap_or_default() {
            b"tools/call" | b"prompts/get" => "name",
            b"resources/read" => "uri",
            b"tasks/get" | b"tasks/update" | b"tasks/cancel" => "taskId",
            _ => return expected_headers,
        };
        expected_headers.push((NAME, request.param(named_by)));
        let tool = request.param("name").filter(|_| request.has_method("tools/call")).and_then(Value::bytes);
        let params = tool.and_then(|tool| lock(&self.0).get(&*tool).cloned()).unwrap_or_default();
        let argument = |keys: &[Vec<u8>]| keys.iter().try_fold(request.param("arguments")?, Value::get);
        expected_headers.extend(params.iter().map(|(name, keys)| (name.clone(), argument(keys))));
        expected_headers
    }
}

/// `keys` lead to `schema` through `properties` alone, if anything does.
fn find_annotations(
    schema: Value,
    keys: Option<&[Vec<u8>]>,
    depth: usize,
    found: &mut Vec<ParamHeader>,
) -> Result<(), InvalidAnnotation> {
    for (keyword, inner) in schema.entries().filter(|_| depth < MAX_DEPTH) {
        match &*unescape(keyword) {
            keyword if keyword == ANNOTATION.as_bytes() => {
                let keys = keys.filter(|keys| !keys.is_empty()).ok_or(InvalidAnnotation::Misplaced)?;
                let name = inner.bytes().filter(|name| !name.is_empty());
                let name = name.and_then(|name| {
                    HeaderName::from_bytes(&[PARAM_PREFIX.as_bytes(), &*name].concat()).ok()
                });
                let name = name.ok_or(InvalidAnnotation::BadName)?;
                let mut types = schema.get("type").into_iter().flat_map(|kind| kind.items().chain([kind]));
                if types.any(|kind| ["number", "object", "array"].iter().any(|wrong| kind.is(wrong))) {
                    return Err(InvalidAnnotation::BadType);
                }
                if found.iter().any(|(other, _)| *other == name) {
                    return Err(InvalidAnnotation::Duplicate);
                }
                found.push((name, keys.into()));
            }
            b"properties" => {
                for (key, property) in inner.members() {
                    let keys = keys.map(|keys| [keys, &[unescape(key).into()]].concat());
                    find_annotations(property, keys.as_deref(), depth + 1, found)?;
                }
            }
            // These hold data, in which any key may occur.
            b"const" | b"default" | b"enum" | b"examples" => {}
            _ => find_annotations(inner, None, depth + 1, found)?,
        }
    }
    Ok(())
}

fn as_header_text(value: Value<'_>) -> Option<Cow<'_, [u8]>> {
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

fn encode_header(text: &[u8]) -> Option<HeaderValue> {
    let is_plain = text.iter().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim_ascii() == text
        && !(text.starts_with(BASE64_MARKS[0]) && text.ends_with(BASE64_MARKS[1]));
    if is_plain {
        return HeaderValue::from_bytes(text).ok();
    }
    HeaderValue::from_bytes(
        &[BASE64_MARKS[0], BASE64_STANDARD.encode(text).as_bytes(), BASE64_MARKS[1]].concat(),
    )
    .ok()
}

/// `None` if it is malformed.
fn decode_header(value: &HeaderValue) -> Option<Cow<'_, [u8]>> {
    let text = value.to_str().ok()?.as_bytes();
    match text.strip_prefix(BASE64_MARKS[0]).and_then(|rest| rest.strip_suffix(BASE64_MARKS[1])) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok().map(Into::into),
        None => Some(text.into()),
    }
}
