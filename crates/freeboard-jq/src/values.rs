//! Converts between JSON and jaq's values. jaq's own reader stops at a lone surrogate and recurses on nesting, and its
//! writer can produce what is not JSON.

use std::borrow::Cow;
use std::io::Write;

use bytes::Bytes;
use freeboard_json::jq::JqInput;
use freeboard_json::{Cursor, Kind, SyntaxError, Token, quote, tokens, unescape};
use freeboard_util::text::decode_lossy;
use jaq_json::{Map, Num, Rc, Val};

use crate::projection::Projection;

/// Builds as much of `input` as `projection` selects.
pub(crate) fn read(input: JqInput<'static>, projection: &Projection) -> Val {
    match (input, projection) {
        (JqInput::Text(text), _) => Val::utf8_str(text),
        (JqInput::Json(json), Projection::All) => read_whole(json),
        (JqInput::Json(json), _) => {
            read_projected(&mut Cursor::new(json), projection).unwrap_or_else(|_| read_whole(json))
        }
    }
}

fn read_projected(cursor: &mut Cursor<'static>, projection: &Projection) -> Result<Val, SyntaxError> {
    let (Projection::Parts { keys, each }, kind @ (Kind::Array | Kind::Object)) = (projection, cursor.kind())
    else {
        let json = cursor.value()?;
        return Ok(if matches!(json, [b'[' | b'{', ..]) { read_whole(json) } else { scalar(json) });
    };
    let capacity = if kind == Kind::Object { keys.len() } else { 0 };
    let mut items = Vec::new();
    let mut members = Map::with_capacity_and_hasher(capacity, Default::default());
    let mut has_more = cursor.enter(kind);
    while has_more {
        let key = (kind == Kind::Object).then(|| cursor.key()).transpose()?;
        let by_key = key.map(unescape).and_then(|key| keys.iter().find(|(name, _)| name.as_bytes() == &*key));
        let projection = match (by_key.map(|(_, by_key)| by_key), each.as_deref()) {
            (Some(_), Some(_)) => Some(&Projection::All),
            (by_key, each) => by_key.or(each),
        };
        match (projection, key) {
            (None, _) => drop(cursor.value()?),
            (Some(projection), Some(key)) => {
                drop(members.insert(string(key), read_projected(cursor, projection)?))
            }
            (Some(projection), None) => items.push(read_projected(cursor, projection)?),
        }
        has_more = cursor.more(kind)?;
    }
    Ok(if kind == Kind::Object { Val::obj(members) } else { Val::Arr(Rc::new(items)) })
}

fn scalar(written: &'static [u8]) -> Val {
    match written {
        [b'"', escaped @ .., b'"'] => string(escaped),
        b"null" => Val::Null,
        b"true" => Val::Bool(true),
        b"false" => Val::Bool(false),
        _ => Val::Num(number(str::from_utf8(written).unwrap_or_default())),
    }
}

fn string(escaped: &'static [u8]) -> Val {
    Val::utf8_str(match unescape(escaped) {
        Cow::Borrowed(text) => Bytes::from_static(text),
        Cow::Owned(text) => Bytes::copy_from_slice(&text),
    })
}

fn read_whole(json: &'static [u8]) -> Val {
    // The entries of all open containers, and where each container's entries start.
    let mut values = Vec::new();
    let mut starts = Vec::new();
    for token in tokens(json) {
        let value = match token {
            Token::Punctuation(b'[' | b'{') => {
                starts.push(values.len());
                continue;
            }
            Token::Punctuation(b']') => {
                Val::Arr(Rc::new(values.drain(starts.pop().unwrap_or(0)..).collect()))
            }
            Token::Punctuation(b'}') => object(values.drain(starts.pop().unwrap_or(0)..)),
            Token::Punctuation(_) => continue,
            Token::String(escaped) => string(escaped),
            Token::Literal(word) => scalar(word),
        };
        values.push(value);
    }
    values.pop().unwrap_or_default()
}

fn object(mut keys_and_values: impl ExactSizeIterator<Item = Val>) -> Val {
    let mut members = Map::with_capacity_and_hasher(keys_and_values.len() / 2, Default::default());
    while let Some((key, value)) = keys_and_values.next().zip(keys_and_values.next()) {
        members.insert(key, value);
    }
    Val::obj(members)
}

/// What is not plainly an integer keeps its spelling.
fn number(written: &str) -> Num {
    let is_integer = written != "-0" && !written.contains(['.', 'e', 'E']);
    let integer = is_integer.then(|| Num::from_str_radix(written, 10)).flatten();
    integer.unwrap_or_else(|| Num::Dec(Rc::new(written.into())))
}

/// Writes compact JSON, with computed numbers as jq writes them.
pub(crate) fn write(value: &Val, out: &mut Vec<u8>) {
    match value {
        Val::TStr(text) | Val::BStr(text) => out.extend(quote(&decode_lossy(text)).bytes()),
        Val::Arr(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write(item, out);
            }
            out.push(b']');
        }
        Val::Obj(members) => {
            out.push(b'{');
            for (index, (key, value)) in members.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                match key {
                    Val::TStr(_) => write(key, out),
                    _ => write(&Val::from(key.to_string()), out),
                }
                out.push(b':');
                write(value, out);
            }
            out.push(b'}');
        }
        Val::Num(Num::Float(float)) => write_float(*float, out),
        // A literal of the program, such as `1.`, need not be JSON.
        Val::Num(Num::Dec(written)) if freeboard_json::Json::parse(written.as_bytes()).is_err() => {
            write_float(written.parse().unwrap_or(f64::NAN), out);
        }
        other => drop(write!(out, "{other}")),
    }
}

fn write_float(float: f64, out: &mut Vec<u8>) {
    let written = match float {
        _ if float.is_nan() => "null".into(),
        _ if float.fract() == 0.0 && float.abs() < 1e17 => float.to_string(),
        _ => Num::Float(float.clamp(f64::MIN, f64::MAX)).to_string(),
    };
    out.extend(written.bytes());
}
