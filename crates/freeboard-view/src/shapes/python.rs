//! What Python's `repr` prints, and the JSON with `NaN` that its `json` module writes, read as JSON.

use freeboard_json::{Cursor, Json, Kind, quote};
use freeboard_util::format::pluralize;
use freeboard_util::text::decode_lossy;

use super::common::{JsonProjection, Source};
use super::embedded::{WORDS_LEN, around};
use super::records;
use crate::text::head;

const MAX_DEPTH: usize = 100;
/// What jq makes of infinity.
const LARGEST_NUMBER: &[u8] = b"1.7976931348623157e308";
/// Classes whose one argument is a list of pairs.
const MAPPINGS: [&[u8]; 4] = [b"OrderedDict", b"RealDictRow", b"dict_items", b"SON"];

/// One value, or one on each line, with no more around it than a view shows whole.
pub(super) fn read(text: &[u8]) -> Option<JsonProjection<'static>> {
    let mut from = 0;
    loop {
        let opening =
            head(text, WORDS_LEN).get(from..)?.iter().position(|byte| b"[{(<".contains(byte))? + from;
        let name_len = text[..opening].iter().rev().take_while(|byte| is_name(**byte)).count();
        let start = if text[opening] == b'(' { opening - name_len } else { opening };
        let mut parser = Parser { text, at: start, ..Parser::default() };
        let (values, end) = parser.values();
        if values > 0 && text.len() - end <= WORDS_LEN && (end - start) * 2 > text.len() {
            return parser.into_projection(values, &text[..start], &text[end..]);
        }
        from = parser.at.max(opening + 1);
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | 0x80..)
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    json: Vec<u8>,
    depth: usize,
    /// It has something that only Python writes.
    is_python: bool,
    has_nan: bool,
    has_infinity: bool,
}

impl<'a> Parser<'a> {
    fn into_projection(
        mut self,
        values: usize,
        before: &[u8],
        after: &[u8],
    ) -> Option<JsonProjection<'static>> {
        // A literal in a program's source is source code.
        if before.ends_with(b" = ") || before.ends_with(b"&") || after.starts_with(b";") {
            return None;
        }
        let what = match (self.is_python, self.has_nan || self.has_infinity) {
            (true, _) => "Python's repr",
            (false, true) => "JSON with NaN or Infinity",
            (false, false) => return None,
        };
        if values > 1 {
            self.json.insert(0, b'[');
            self.json.push(b']');
        }
        let lines =
            if values > 1 { format!(", an array of {}", pluralize(values, "line")) } else { String::new() };
        let rows =
            records::filter_in(Json::parse(&self.json).ok()?.root()).map(|_| ", and records gives its rows");
        let summary =
            format!("It is {what}{lines}: paths work in jq as on JSON{}.\n", rows.unwrap_or_default());
        let notes =
            [(self.has_nan, "NaN is null.\n"), (self.has_infinity, "Infinity is the largest number.\n")];
        let notes = String::from_iter(notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note));
        let caveat = Some(around(b"", after)).filter(|after| values > 1 && !after.is_empty());
        Some(JsonProjection {
            json: self.json.into(),
            summary,
            notes: notes + &around(before, after),
            caveat: caveat.map(|after| format!("Not among the rows. {after}")),
            source: Source::Python,
        })
    }

    /// Reads arrays and objects that each start a line. Returns how many, and where the last ends.
    fn values(&mut self) -> (usize, usize) {
        let mut count = 0;
        let mut end = self.at;
        loop {
            let len = self.json.len();
            self.json.extend((count > 0).then_some(b','));
            let start = self.json.len();
            if self.value().is_none() || !matches!(self.json.get(start), Some(b'[' | b'{')) {
                self.json.truncate(len);
                return (count, end);
            }
            count += 1;
            end = self.at;
            self.peek();
            if !self.text[end..self.at].contains(&b'\n') {
                return (count, end);
            }
        }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        self.at = self.text.len() - self.rest().trim_ascii_start().len();
        self.rest().first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn take_while(&mut self, holds: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let len = rest.iter().take_while(|byte| holds(**byte)).count();
        self.at += len;
        &rest[..len]
    }

    fn push_text(&mut self, text: &[u8]) {
        self.json.extend_from_slice(quote(&decode_lossy(text)).as_bytes());
    }

    fn value(&mut self) -> Option<()> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        match self.peek()? {
            b'\'' | b'"' => self.string()?,
            b'[' => self.list(b']')?,
            b'(' => {
                self.is_python = true;
                self.list(b')')?;
            }
            b'{' => self.dict_or_set()?,
            b'<' => self.angled()?,
            b'-' | b'0'..=b'9' => self.number()?,
            _ => self.named()?,
        }
        self.depth -= 1;
        Some(())
    }

    /// Reads the items up to `close`, and writes commas between them.
    fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self, usize) -> Option<()>) -> Option<()> {
        self.at += 1;
        for index in 0.. {
            if self.eat(close) {
                break;
            }
            self.json.extend((index > 0).then_some(b','));
            item(self, index)?;
            if !self.eat(b',') {
                return self.eat(close).then_some(());
            }
        }
        Some(())
    }

    fn list(&mut self, close: u8) -> Option<()> {
        self.json.push(b'[');
        self.items(close, |parser, _| parser.value())?;
        self.json.push(b']');
        Some(())
    }

    fn dict_or_set(&mut self) -> Option<()> {
        let start = self.json.len();
        let mut is_set = false;
        self.json.push(b'{');
        self.items(b'}', |parser, index| {
            let key_at = parser.json.len();
            parser.value()?;
            let has_value = parser.eat(b':');
            is_set |= index == 0 && !has_value;
            if is_set {
                return (!has_value).then_some(());
            }
            if parser.json[key_at] != b'"' {
                // Keys within keys would double their escapes at each level.
                let key = Some(parser.json.split_off(key_at)).filter(|key| key.len() <= 200)?;
                parser.push_text(&key);
            }
            parser.json.push(b':');
            has_value.then(|| parser.value())?
        })?;
        self.json[start] = if is_set { b'[' } else { b'{' };
        self.json.push(if is_set { b']' } else { b'}' });
        Some(())
    }

    fn string(&mut self) -> Option<()> {
        let mark = *self.rest().first()?;
        self.is_python |= mark == b'\'';
        self.at += 1;
        self.json.push(b'"');
        loop {
            let plain = self.take_while(|byte| byte >= b' ' && !matches!(byte, b'\'' | b'"' | b'\\'));
            self.json.extend_from_slice(plain);
            let rest = self.rest();
            let code = |len: usize| {
                let code = u32::from_str_radix(str::from_utf8(rest.get(2..2 + len)?).ok()?, 16).ok()?;
                Some(quote(char::from_u32(code)?.encode_utf8(&mut [0; 4])))
            };
            let (len, written): (usize, &[u8]) = match rest {
                [first, ..] if *first == mark => break,
                [b'"', ..] => (1, b"\\\""),
                [b'\'', ..] => (1, b"'"),
                [b'\\', b'\'', ..] => (2, b"'"),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' | b'u', ..] => (2, &rest[..2]),
                [b'\\', kind @ (b'x' | b'U'), ..] => {
                    let len = if *kind == b'x' { 2 } else { 8 };
                    let quoted = code(len)?;
                    self.json.extend_from_slice(&quoted.as_bytes()[1..quoted.len() - 1]);
                    (2 + len, b"")
                }
                _ => return None,
            };
            self.json.extend_from_slice(written);
            self.at += len;
        }
        self.at += 1;
        self.json.push(b'"');
        Some(())
    }

    fn number(&mut self) -> Option<()> {
        if let [b'-', b'i' | b'I', ..] = self.rest() {
            self.at += 1;
            self.json.push(b'-');
            return self.named();
        }
        let number = self.take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
        // NumPy writes `1.` for `1.0`.
        let number = number.strip_suffix(b".").unwrap_or(number);
        self.json.extend_from_slice(number);
        is_number(number).then_some(())
    }

    /// A constant, a string with a prefix, or a call.
    fn named(&mut self) -> Option<()> {
        let start = self.at;
        let name = self.take_while(is_name);
        let written: &[u8] = match (name, self.rest().first()) {
            (b"b" | b"u", Some(b'\'' | b'"')) => return self.string(),
            ([_, ..], Some(b'(')) => return self.call(name, start),
            (b"null" | b"true" | b"false", _) => name,
            (b"nan" | b"NaN" | b"NaT", _) => {
                self.has_nan = true;
                b"null"
            }
            (b"inf" | b"Infinity", _) => {
                self.has_infinity = true;
                LARGEST_NUMBER
            }
            (b"None", _) => b"null",
            (b"True" | b"np.True_", _) => b"true",
            (b"False" | b"np.False_", _) => b"false",
            // A name such as `datetime.timezone.utc` or `float32` is only ever given to a keyword.
            ([b'a'..=b'z' | b'A'..=b'Z', ..], _) if self.text[..start].ends_with(b"=") => {
                self.push_text(name);
                b""
            }
            _ => return None,
        };
        self.is_python |= matches!(name, b"None" | b"True" | b"False");
        self.json.extend_from_slice(written);
        Some(())
    }

    /// The name before a `=`, if one comes next.
    fn keyword(&mut self) -> Option<&'a [u8]> {
        self.peek();
        let start = self.at;
        let name = self.take_while(is_name);
        let is_keyword = !name.is_empty() && self.rest().starts_with(b"=");
        self.at = if is_keyword { self.at + 1 } else { start };
        is_keyword.then_some(name)
    }

    /// Keywords alone make an object, one argument stands for itself, and more make an array.
    fn call(&mut self, name: &[u8], call_at: usize) -> Option<()> {
        self.is_python = true;
        let class = name.rsplit(|&byte| byte == b'.').next()?;
        let start = self.json.len();
        let mut positional = 0;
        let mut positional_end = start + 1;
        self.json.push(b'{');
        self.items(b')', |parser, index| {
            if let Some(keyword) = parser.keyword() {
                parser.push_text(keyword);
                parser.json.push(b':');
                return parser.value();
            }
            (positional == index).then(|| parser.value())??;
            positional += 1;
            positional_end = parser.json.len();
            Some(())
        })?;
        if positional == 0 {
            let is_empty_set = matches!(class, b"set" | b"frozenset");
            self.json[start] = if is_empty_set { b'[' } else { b'{' };
            self.json.push(if is_empty_set { b']' } else { b'}' });
            return Some(());
        }
        let keywords = self.json.split_off(positional_end);
        let arguments = &self.json[start + 1..];
        let source = &self.text[call_at..self.at];
        let written = match (class, arguments) {
            (b"datetime" | b"date" | b"time", _) => {
                let time = iso_8601(class, arguments, source);
                quote(&time.unwrap_or_else(|| decode_lossy(source).into())).into()
            }
            (b"Decimal", [b'"', number @ .., b'"']) if is_number(number) => number.into(),
            (b"defaultdict", _) => arguments[arguments.iter().position(|&byte| byte == b'{')?..].into(),
            _ if MAPPINGS.contains(&class)
                && let Some(object) = object_of_pairs(arguments) =>
            {
                object
            }
            (b"array" | b"Timestamp" | b"deque", _) if positional == 1 => arguments.into(),
            _ if positional == 1 && keywords.is_empty() => arguments.into(),
            _ if keywords.is_empty() => [b"[", arguments, b"]"].concat(),
            _ => [b"{\"args\":[", arguments, b"]", &keywords, b"}"].concat(),
        };
        self.json.truncate(start);
        self.json.extend(written);
        Some(())
    }

    /// `<Record id=1 name='x'>` is an object. Anything else in angle brackets is a string.
    fn angled(&mut self) -> Option<()> {
        let start = self.at;
        self.at += 1;
        let name = self.take_while(is_name);
        if let Some(mut keyword) =
            self.keyword().filter(|_| name.ends_with(b"Record") || name.ends_with(b"Row"))
        {
            self.is_python = true;
            self.json.push(b'{');
            loop {
                self.push_text(keyword);
                self.json.push(b':');
                self.value()?;
                if self.eat(b'>') {
                    self.json.push(b'}');
                    return Some(());
                }
                self.json.push(b',');
                keyword = self.keyword()?;
            }
        }
        let mut open = 0;
        let len = self.text[start..].iter().take_while(|&&byte| byte != b'\n').position(|&byte| {
            open += i32::from(byte == b'<') - i32::from(byte == b'>');
            open == 0
        });
        self.at = start + len.filter(|_| self.depth > 1)? + 1;
        match &self.text[start..self.at] {
            b"<NA>" => self.json.extend_from_slice(b"null"),
            source => self.push_text(source),
        }
        Some(())
    }
}

fn is_number(text: &[u8]) -> bool {
    let mut cursor = Cursor::new(text);
    matches!(text.first(), Some(b'-' | b'0'..=b'9')) && cursor.scalar().is_ok() && cursor.finish().is_ok()
}

fn object_of_pairs(pairs: &[u8]) -> Option<Vec<u8>> {
    let pairs = Json::parse(pairs).ok().filter(|pairs| pairs.root().kind() == Kind::Array)?;
    let members = pairs.root().items().map(|pair| {
        let key = pair.item(0).filter(|key| key.kind() == Kind::String)?;
        Some([key.raw(), b":", pair.item(1)?.raw()].concat())
    });
    Some([&b"{"[..], &members.collect::<Option<Vec<_>>>()?.join(&b','), b"}"].concat())
}

/// From the `arguments` of a `datetime`, a `date` or a `time`, whose `source` may name a zone.
fn iso_8601(class: &[u8], arguments: &[u8], source: &[u8]) -> Option<String> {
    let numbers = str::from_utf8(arguments).ok()?.split(',').map(|number| number.parse().ok());
    let numbers: Vec<u32> = numbers.collect::<Option<_>>()?;
    let (date, time) = match (class, &numbers[..]) {
        (b"time", time) => (String::new(), time),
        (b"date", [year, month, day]) => return Some(format!("{year:04}-{month:02}-{day:02}")),
        (_, [year, month, day, time @ ..]) => (format!("{year:04}-{month:02}-{day:02}T"), time),
        _ => return None,
    };
    let [hour, minute, second, micros] = [0, 1, 2, 3].map(|index| time.get(index).copied().unwrap_or(0));
    let fraction = if micros > 0 { format!(".{micros:06}") } else { String::new() };
    let zone =
        str::from_utf8(source).ok()?.split_once("tzinfo=").map_or(String::new(), |(_, zone)| offset(zone));
    Some(format!("{date}{hour:02}:{minute:02}:{second:02}{fraction}{zone}"))
}

/// A zone that has no fixed offset follows in brackets, as in RFC 9557.
fn offset(zone: &str) -> String {
    let zone = zone.strip_suffix(')').unwrap_or(zone);
    let number = |keyword: &str| {
        let digits = zone.split_once(keyword)?.1.split([',', ')']).next()?;
        digits.parse::<i32>().ok().map(i64::from)
    };
    if let Some(seconds) = number("seconds=") {
        let minutes = (number("days=").unwrap_or(0) * 86_400 + seconds) / 60;
        return format!(
            "{}{:02}:{:02}",
            if minutes < 0 { '-' } else { '+' },
            minutes.abs() / 60,
            minutes.abs() % 60
        );
    }
    let name = zone.split('\'').nth(1).unwrap_or(zone);
    let is_utc =
        ["utc", "utc)", "utc()", "<utc>", "tzinfo(0)"].iter().any(|end| name.to_lowercase().ends_with(end));
    if is_utc { "Z".into() } else { format!("[{name}]") }
}
