//! Converts between JSON and values.

use std::borrow::Cow;
use std::fmt::Write;

use freeboard_json::jq::JqInput;
use freeboard_json::{Cursor, Kind, SyntaxError, Token, quote, tokens, unescape};
use freeboard_util::text::into_text;
use jaq_json::{Num, Val};

use crate::projection::Projection;
use crate::value::{Map, Value, number};

/// Builds as much of `input` as `projection` selects.
pub(crate) fn read(input: JqInput<'static>, projection: &Projection) -> Value {
    match (input, projection) {
        (JqInput::Text(text), _) => from_bytes(text.into()),
        (JqInput::Json(json), Projection::All) => read_whole(json),
        (JqInput::Json(json), _) => {
            read_projected(&mut Cursor::new(json), projection).unwrap_or_else(|_| read_whole(json))
        }
    }
}

fn read_projected(cursor: &mut Cursor<'static>, projection: &Projection) -> Result<Value, SyntaxError> {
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
    Ok(if kind == Kind::Object { members.into() } else { items.into() })
}

fn scalar(written: &'static [u8]) -> Value {
    match written {
        [b'"', escaped @ .., b'"'] => string(escaped),
        b"null" => Value::Null,
        b"true" => Value::Bool(true),
        b"false" => Value::Bool(false),
        _ => Value::Number(number::from_json(str::from_utf8(written).unwrap_or_default())),
    }
}

fn string(escaped: &'static [u8]) -> Value {
    from_bytes(unescape(escaped))
}

fn from_bytes(bytes: Cow<'static, [u8]>) -> Value {
    match into_text(bytes) {
        Cow::Borrowed(text) => text.into(),
        Cow::Owned(text) => text.into(),
    }
}

fn read_whole(json: &'static [u8]) -> Value {
    // The entries of all open containers, and where each container's entries start.
    let mut values = Vec::new();
    let mut starts = Vec::new();
    for token in tokens(json) {
        let value = match token {
            Token::Punctuation(b'[' | b'{') => {
                starts.push(values.len());
                continue;
            }
            Token::Punctuation(b']') => values.drain(starts.pop().unwrap_or(0)..).collect(),
            Token::Punctuation(b'}') => object(values.drain(starts.pop().unwrap_or(0)..)),
            Token::Punctuation(_) => continue,
            Token::String(escaped) => string(escaped),
            Token::Literal(word) => scalar(word),
        };
        values.push(value);
    }
    values.pop().unwrap_or_default()
}

fn object(mut keys_and_values: impl ExactSizeIterator<Item = Value>) -> Value {
    let mut members = Map::with_capacity_and_hasher(keys_and_values.len() / 2, Default::default());
    while let Some((key, value)) = keys_and_values.next().zip(keys_and_values.next()) {
        members.insert(key, value);
    }
    members.into()
}

/// Reads the values in a string, for `fromjson`. jaq's reader also takes `NaN`, and several values in a row.
pub(crate) fn parse_each(text: &str) -> impl Iterator<Item = Result<Value, impl ToString>> {
    jaq_json::read::parse_many(text.as_bytes()).map(|parsed| parsed.map(|parsed| from_jaq(&parsed)))
}

fn from_jaq(value: &Val) -> Value {
    match value {
        Val::Null => Value::Null,
        Val::Bool(value) => Value::Bool(*value),
        Val::Num(Num::Dec(written)) => number::parse(written).map(Value::Number).unwrap_or_default(),
        Val::Num(number) => Value::Number(number.clone()),
        Val::TStr(bytes) | Val::BStr(bytes) => from_bytes(bytes.to_vec().into()),
        Val::Arr(items) => items.iter().map(from_jaq).collect(),
        Val::Obj(members) => {
            Map::from_iter(members.iter().map(|(key, value)| (from_jaq(key), from_jaq(value)))).into()
        }
    }
}

/// Appends an output as compact JSON, with numbers spelt as in the input. It stops soon after `max_len` bytes in all.
pub(crate) fn write(value: &Value, out: &mut String, max_len: usize) {
    Writer { out, max_len, keeps_spelling: true }.value(value);
}

/// What `tojson` gives, of which only the first `len` bytes are sure to be there.
pub(crate) fn start_of(value: &Value, len: usize) -> String {
    let mut out = String::new();
    Writer { out: &mut out, max_len: len, keeps_spelling: false }.value(value);
    out
}

struct Writer<'a> {
    out: &'a mut String,
    max_len: usize,
    keeps_spelling: bool,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.out.push_str("null"),
            Value::Bool(value) => self.out.push_str(if *value { "true" } else { "false" }),
            Value::Number(Num::Float(float)) => number::write_float(*float, self.out),
            Value::Number(Num::Dec(written)) if !self.keeps_spelling => {
                self.out.push_str(number::canonical(written).as_deref().unwrap_or(written));
            }
            Value::Number(number) => write!(self.out, "{number}").unwrap_or_default(),
            Value::String(text) => self.string(text),
            Value::Array(items) => self.list(['[', ']'], items.iter(), Self::value),
            Value::Object(members) => self.list(['{', '}'], members.iter(), |writer, (key, value)| {
                writer.string(&key.to_text());
                writer.out.push(':');
                writer.value(value);
            }),
        }
    }

    fn string(&mut self, text: &str) {
        let text = &text[..text.ceil_char_boundary(self.max_len)];
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
            self.out.push('"');
            self.out.push_str(text);
            self.out.push('"');
        } else {
            self.out.push_str(&quote(text));
        }
    }

    fn list<T>(
        &mut self,
        [open, close]: [char; 2],
        entries: impl Iterator<Item = T>,
        write: fn(&mut Self, T),
    ) {
        self.out.push(open);
        for (index, entry) in entries.enumerate() {
            if self.out.len() >= self.max_len {
                return;
            }
            if index > 0 {
                self.out.push(',');
            }
            write(self, entry);
        }
        self.out.push(close);
    }
}
