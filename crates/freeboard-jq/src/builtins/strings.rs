//! Functions that read or build strings.

use jaq_core::native::{Fun, bome};
use jaq_std::ValT;

use super::{Data, function, many, one, with_argument};
use crate::json;
use crate::value::{Error, Result, Text, Value, number};

pub(super) fn all() -> Vec<Fun<Data>> {
    vec![
        function("tostring", 0, |call| one(call.1.to_text())),
        function("tojson", 0, |call| one(json::start_of(&call.1, usize::MAX))),
        function("fromjson", 0, |call| many(from_json(&call.1))),
        function("tonumber", 0, |call| bome(to_number(call.1))),
        function("join", 1, |call| with_argument(call, join)),
        function("split", 1, |call| with_argument(call, split)),
        function("ltrimstr", 1, |(mut context, input)| one(strip_prefix(input, &context.pop_var()))),
        function("rtrimstr", 1, |(mut context, input)| one(strip_suffix(input, &context.pop_var()))),
        function("implode", 0, |call| bome(implode(&call.1))),
        function("utf8bytelength", 0, |call| match &call.1 {
            Value::String(text) => one(text.len()),
            other => bome(Err(other.error("only strings have UTF-8 byte length"))),
        }),
    ]
}

fn from_json(input: &Value) -> Result<Vec<Value>> {
    let text = input.text()?;
    if text.strip_prefix("nan").is_some_and(|payload| payload.bytes().all(|byte| byte.is_ascii_digit())) {
        return Ok(vec![f64::NAN.into()]);
    }
    let not_json = |reason: String| Error::str(format_args!("cannot parse {input} as JSON: {reason}"));
    json::parse_each(text).map(|parsed| parsed.map_err(|error| not_json(error.to_string()))).collect()
}

fn to_number(input: Value) -> Result {
    let number = match &input {
        Value::Number(_) => return Ok(input),
        Value::String(text) => number::parse(text.trim()),
        _ => None,
    };
    number.map(Value::Number).ok_or_else(|| Error::str(format_args!("{input} is not a number")))
}

fn join(parts: &Value, separator: &Value) -> Result {
    let mut joined = Value::from("");
    for (index, part) in parts.children()?.enumerate() {
        if index > 0 {
            joined = (joined + separator.clone())?;
        }
        let is_converted = matches!(part, Value::Bool(_) | Value::Number(_));
        joined = (joined + if is_converted { part.to_text().into() } else { part.clone() })?;
    }
    Ok(joined)
}

fn split(text: &Value, separator: &Value) -> Result {
    text.text().and(separator.text())?;
    text.clone() / separator.clone()
}

fn both_texts<'a>(one: &'a Value, other: &'a Value) -> Option<(&'a Text, &'a str)> {
    if let (Value::String(one), Value::String(other)) = (one, other) { Some((one, other)) } else { None }
}

fn strip_prefix(input: Value, prefix: &Value) -> Value {
    match both_texts(&input, prefix) {
        Some((text, prefix)) if text.starts_with(prefix) => text.slice(prefix.len()..text.len()).into(),
        _ => input,
    }
}

fn strip_suffix(input: Value, suffix: &Value) -> Value {
    match both_texts(&input, suffix) {
        Some((text, suffix)) if text.ends_with(suffix) => text.slice(0..text.len() - suffix.len()).into(),
        _ => input,
    }
}

fn implode(codes: &Value) -> Result {
    let Value::Array(codes) = codes else { return Err(Error::str("implode input must be an array")) };
    let character = |code: &Value| {
        let number = code.as_f64().filter(|number| !number.is_nan());
        let number =
            number.ok_or_else(|| code.error("can't be imploded, unicode codepoint needs to be numeric"))?;
        Ok(u32::try_from(number as i64).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER))
    };
    codes.iter().map(character).collect::<Result<String>>().map(Value::from)
}
