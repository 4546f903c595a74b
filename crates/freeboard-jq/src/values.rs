//! Between JSON and jaq's values. jaq's own reader stops at a lone surrogate and recurses on nesting, and its
//! writer can produce what is not JSON.

use std::borrow::Cow;
use std::io::Write;

use bytes::Bytes;
use freeboard_json::jq::JqInput;
use freeboard_json::{Cursor, Kind, SyntaxError, Token, quote, tokens, unescape};
use freeboard_util::text::decode_lossy;
use jaq_json::{Map, Num, Rc, Val};

use crate::needs::Need;

/// As much of `input` as is needed.
pub(crate) fn read(input: JqInput<'static>, need: &Need) -> Val {
    match (input, need) {
        (JqInput::Text(text), _) => Val::utf8_str(text),
        (JqInput::Json(json), Need::All) => whole(json),
        (JqInput::Json(json), _) => parts(&mut Cursor::new(json), need).unwrap_or_else(|_| whole(json)),
    }
}

fn parts(cursor: &mut Cursor<'static>, need: &Need) -> Result<Val, SyntaxError> {
    let (Need::Parts { keys, each }, kind @ (Kind::Array | Kind::Object)) = (need, cursor.kind()) else {
        let json = cursor.value()?;
        return Ok(if matches!(json, [b'[' | b'{', ..]) { whole(json) } else { scalar(json) });
    };
    let room = if kind == Kind::Object { keys.len() } else { 0 };
    let (mut items, mut members) = (Vec::new(), Map::with_capacity_and_hasher(room, Default::default()));
    let mut goes_on = cursor.enter(kind);
    while goes_on {
        let key = (kind == Kind::Object).then(|| cursor.key()).transpose()?;
        let own = key.map(unescape).and_then(|key| keys.iter().find(|(name, _)| name.as_bytes() == &*key));
        let need = match (own.map(|(_, own)| own), each.as_deref()) {
            (Some(_), Some(_)) => Some(&Need::All),
            (own, each) => own.or(each),
        };
        match (need, key) {
            (None, _) => drop(cursor.value()?),
            (Some(need), Some(key)) => drop(members.insert(string(key), parts(cursor, need)?)),
            (Some(need), None) => items.push(parts(cursor, need)?),
        }
        goes_on = cursor.more(kind)?;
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

fn whole(json: &'static [u8]) -> Val {
    // The entries of all open containers, and where each container's entries start.
    let (mut values, mut starts) = (Vec::new(), Vec::new());
    for token in tokens(json) {
        let value = match token {
            Token::Mark(b'[' | b'{') => {
                starts.push(values.len());
                continue;
            }
            Token::Mark(b']') => Val::Arr(Rc::new(values.drain(starts.pop().unwrap_or(0)..).collect())),
            Token::Mark(b'}') => object(values.drain(starts.pop().unwrap_or(0)..)),
            Token::Mark(_) => continue,
            Token::String(escaped) => string(escaped),
            Token::Word(word) => scalar(word),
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
                out.extend((index > 0).then_some(b','));
                write(item, out);
            }
            out.push(b']');
        }
        Val::Obj(members) => {
            out.push(b'{');
            for (index, (key, value)) in members.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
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
