//! YAML, read as JSON by the core schema of YAML 1.2.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use freeboard_json::{Json, Kind, quote};
use freeboard_util::format::{pluralize, thousands};
use freeboard_util::text::decode_lossy;
use regex::bytes::Regex;
use saphyr_parser::{Event, Parser, ScalarStyle};

use super::{Reading, markdown, pattern};
use crate::text::numbered;

/// Anything larger is read as text: the parser may hold many times its input.
const MAX_LEN: usize = 32 << 20;
const MAX_DEPTH: usize = 200;
/// What aliases may add: this much, and as much again as the input.
const MAX_EXPANSION: usize = 1 << 20;
const UNEXPANDED: &[u8] = br#""(an alias, not expanded)""#;

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*( --- | %YAML | -(\s|$) | ([\w$./@-]+ | "[^"]*" | '[^']*' | [\x80-\xff]+):(\s|$) )"#)
});

pub(super) fn read(text: &[u8]) -> Option<Reading<'static>> {
    let mut lines =
        numbered(text).filter(|line| !line.is_blank() && !line.bytes.trim_ascii().starts_with(b"#"));
    let mut first = lines.next().filter(|_| text.len() <= MAX_LEN)?;
    let mut body = text;
    if first.bytes.starts_with(b"```y") {
        first = lines.next()?;
        body = text[first.start..].trim_ascii_end().strip_suffix(b"```")?;
    }
    if !OPENING.is_match(first.bytes) {
        return None;
    }
    let mut writer = Writer { room: MAX_EXPANSION + text.len(), ..Writer::default() };
    for event in Parser::new_from_str(simdutf8::basic::from_utf8(body).ok()?) {
        writer.take(event.ok()?.0)?;
    }
    // Prose with colons and lists of words are valid YAML too.
    if writer.wordy_keys * 2 >= writer.keys
        && (writer.deepest < 3 || writer.wordy_keys * 10 >= writer.keys * 9)
    {
        return None;
    }
    // So is Markdown with front matter and lists.
    if writer.documents == 2 && text.starts_with(b"---") && markdown::is_like(text) {
        return None;
    }
    let (json, summary) = match writer.documents {
        1 => (writer.json, "It is YAML: jq sees it as JSON.\n".into()),
        count => (
            [b"[", &writer.json[..], b"]"].concat(),
            format!("It is YAML: jq sees an array of its {}.\n", pluralize(count, "document")),
        ),
    };
    let remarks = [
        (writer.unexpanded > 0)
            .then(|| format!("Aliases grow too large: {} not expanded.\n", thousands(writer.unexpanded))),
        writer.has_tags.then(|| "Its tags are left out.\n".into()),
    ];
    Some(Reading {
        json: json.into(),
        summary,
        remarks: remarks.into_iter().flatten().collect(),
        caveat: None,
    })
}

#[derive(Default)]
struct Writer {
    json: Vec<u8>,
    open: Vec<Open>,
    anchors: HashMap<usize, Vec<u8>>,
    /// How many more bytes anchors and aliases may take.
    room: usize,
    merged_len: usize,
    documents: usize,
    keys: usize,
    wordy_keys: usize,
    deepest: usize,
    unexpanded: usize,
    has_tags: bool,
}

#[derive(Default)]
struct Open {
    start: usize,
    anchor: usize,
    entries: usize,
    /// `None` in a sequence. Each is quoted.
    keys: Option<HashSet<String>>,
    /// A key has been read, and its value is next.
    has_key: bool,
    /// That key is `<<`.
    is_merging: bool,
    merged: Vec<Vec<u8>>,
}

impl Writer {
    /// `None` for what JSON cannot hold, or YAML forbids.
    fn take(&mut self, event: Event) -> Option<()> {
        let wants_key = self.open.last().is_some_and(|open| open.keys.is_some() && !open.has_key);
        match event {
            Event::Scalar(text, style, ..) if wants_key => self.key(&text, style)?,
            Event::Alias(_) | Event::SequenceStart(..) | Event::MappingStart(..) if wants_key => return None,
            // An empty document, as after a last `---`.
            Event::Scalar(text, ..) if self.open.is_empty() => matches!(&*text, "" | "~").then_some(())?,
            Event::Scalar(text, style, anchor, tag) => {
                let start = self.begin_value();
                self.has_tags |= tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema());
                let is_text = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                let written = if is_text { None } else { typed(&text) };
                self.json.extend_from_slice(written.unwrap_or_else(|| quote(&text)).as_bytes());
                self.end_value(start, anchor);
            }
            Event::Alias(anchor) => {
                let start = self.begin_value();
                let value = self.anchors.get(&anchor).filter(|value| value.len() <= self.room);
                self.room -= value.map_or(0, Vec::len);
                self.unexpanded += usize::from(value.is_none());
                self.json.extend_from_slice(value.map_or(UNEXPANDED, Vec::as_slice));
                self.end_value(start, 0);
            }
            Event::SequenceStart(anchor, ref tag) | Event::MappingStart(anchor, ref tag) => {
                self.has_tags |= tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema());
                let (start, keys) =
                    (self.begin_value(), matches!(event, Event::MappingStart(..)).then(HashSet::new));
                self.json.push(if keys.is_some() { b'{' } else { b'[' });
                self.open.push(Open { start, anchor, keys, ..Open::default() });
                self.deepest = Some(self.deepest.max(self.open.len())).filter(|&depth| depth <= MAX_DEPTH)?;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let mut closed = self.open.pop()?;
                self.merge(&mut closed)?;
                self.json.push(if closed.keys.is_some() { b'}' } else { b']' });
                self.end_value(closed.start, closed.anchor);
            }
            _ => {}
        }
        Some(())
    }

    fn key(&mut self, text: &str, style: ScalarStyle) -> Option<()> {
        let open = self.open.last_mut()?;
        (open.has_key, open.is_merging) = (true, text == "<<" && style == ScalarStyle::Plain);
        if !open.is_merging {
            self.keys += 1;
            self.wordy_keys +=
                usize::from(text.contains(' ') || text.starts_with(|it: char| it.is_ascii_digit()));
            open.add_key(quote(text), &mut self.json).then_some(())?;
        }
        Some(())
    }

    /// Returns where the value starts.
    fn begin_value(&mut self) -> usize {
        let count = match self.open.last_mut() {
            Some(Open { keys: Some(_), .. }) => return self.json.len(),
            Some(sequence) => &mut sequence.entries,
            None => &mut self.documents,
        };
        self.json.extend((*count > 0).then_some(b','));
        *count += 1;
        self.json.len()
    }

    fn end_value(&mut self, start: usize, anchor: usize) {
        if anchor != 0
            && let Some(room) = self.room.checked_sub(self.json.len() - start)
        {
            self.room = room;
            self.anchors.insert(anchor, self.json[start..].into());
        }
        if let Some(open) = self.open.last_mut() {
            open.has_key = false;
            open.merged.extend(std::mem::take(&mut open.is_merging).then(|| self.json.split_off(start)));
        }
    }

    /// Adds what `<<` named, except where the mapping has a key of its own.
    fn merge(&mut self, mapping: &mut Open) -> Option<()> {
        for merged in std::mem::take(&mut mapping.merged) {
            // Merges within merges copy the same bytes again and again.
            self.merged_len = self
                .merged_len
                .checked_add(merged.len())
                .filter(|len| *len / 8 <= self.room + self.json.len())?;
            let json = Json::parse(&merged).ok()?;
            let sources =
                json.root().items().chain([json.root()]).filter(|source| source.kind() == Kind::Object);
            for (key, value) in sources.flat_map(|source| source.members()) {
                if mapping.add_key(format!("\"{}\"", decode_lossy(key)), &mut self.json) {
                    self.json.extend_from_slice(value.raw());
                }
            }
        }
        Some(())
    }
}

impl Open {
    /// Writes `quoted`, unless the mapping has it already.
    fn add_key(&mut self, quoted: String, json: &mut Vec<u8>) -> bool {
        let keys = self.keys.get_or_insert_default();
        if keys.contains(&quoted) {
            return false;
        }
        json.extend((!keys.is_empty()).then_some(b','));
        json.extend_from_slice(quoted.as_bytes());
        json.push(b':');
        keys.insert(quoted)
    }
}

/// A plain scalar that is not a string. Digits after a zero stay text, as YAML's versions read them differently.
fn typed(text: &str) -> Option<String> {
    let in_radix = |prefix: &str, radix: u32| u64::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null".into()),
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Some(text.to_lowercase()),
        _ if !text.starts_with(|it: char| it.is_ascii_digit() || "+-.".contains(it)) => None,
        _ => {
            in_radix("0x", 16).or_else(|| in_radix("0o", 8)).map(|number| number.to_string()).or_else(|| {
                let (sign, digits) = text
                    .strip_prefix('-')
                    .map_or(("", text.strip_prefix('+').unwrap_or(text)), |it| ("-", it));
                let number = format!("{sign}{}{digits}", if digits.starts_with('.') { "0" } else { "" });
                let is_number = digits.starts_with(|it: char| it.is_ascii_digit() || it == '.')
                    && Json::parse(number.as_bytes()).is_ok_and(|json| json.root().kind() == Kind::Number);
                is_number.then_some(number)
            })
        }
    }
}
