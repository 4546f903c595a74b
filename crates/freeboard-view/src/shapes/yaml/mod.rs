//! YAML, read as JSON by the core schema of YAML 1.2.

mod events;

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use freeboard_json::{Json, Kind, quote};
use freeboard_util::format::{pluralize, thousands};
use freeboard_util::text::decode_lossy;
use regex::bytes::Regex;
use saphyr_parser::{Event, ScalarStyle};

use super::markdown;
use crate::shapes::common::{JsonProjection, Sample, Source, pattern};
use crate::text::{Line, numbered};
use events::Stop;

/// Anything larger is read as text, which takes much less time.
const MAX_LEN: usize = 32 << 20;
const MAX_DEPTH: usize = 200;
/// What aliases may add: this much, and as much again as the input.
const MAX_EXPANSION: usize = 1 << 20;
const UNEXPANDED: &[u8] = br#""(an alias, not expanded)""#;

static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*( --- | %YAML | -(\s|$) | ([\w$./@-]+ | "[^"]*" | '[^']*' | [\x80-\xff]+):(\s|$) )"#)
});

/// Whether nearly each line has a key or a dash, so that its commas are those of flow lists and not of a table.
pub(super) fn is_likely(sample: &Sample) -> bool {
    sample.percent(|line| OPENING.is_match(line)) >= 80
}

pub(super) fn read(text: &[u8]) -> Option<JsonProjection<'static>> {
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
    let body = simdutf8::basic::from_utf8(body).ok()?;
    let new_builder = || JsonBuilder { bytes_left: MAX_EXPANSION + text.len(), ..JsonBuilder::default() };
    let mut builder = new_builder();
    if let Err(stop) = events::in_pieces(body, &mut |event| builder.take(event)) {
        // An alias in one piece cannot reach an anchor in another.
        let may_be_valid = stop == Stop::Misjudged || (builder.has_anchors && body.contains('*'));
        builder = may_be_valid.then(new_builder)?;
        events::whole(body, &mut |event| builder.take(event)).ok()?;
    }
    // Prose with colons and lists of words are valid YAML too, but have no flow collections.
    let has_flow = |line: &Line| matches!(line.bytes.trim_ascii_end(), [.., b']' | b'}']);
    let is_mostly_flow = builder.deepest >= 2 && lines.take(20).filter(has_flow).count() >= 15;
    if !is_mostly_flow
        && builder.wordy_keys * 2 >= builder.keys
        && (builder.deepest < 3 || builder.wordy_keys * 10 >= builder.keys * 9)
    {
        return None;
    }
    // So is Markdown with front matter and lists.
    if builder.documents == 2 && text.starts_with(b"---") && markdown::detect(text) {
        return None;
    }
    let (json, summary) = match builder.documents {
        1 => (builder.json, "It is YAML: jq sees it as JSON.\n".into()),
        count => (
            [b"[", &builder.json[..], b"]"].concat(),
            format!("It is YAML: jq sees an array of its {}.\n", pluralize(count, "document")),
        ),
    };
    let notes = [
        (builder.unexpanded > 0)
            .then(|| format!("Aliases grow too large: {} not expanded.\n", thousands(builder.unexpanded))),
        builder.has_tags.then(|| "Its tags are left out.\n".into()),
    ];
    Some(JsonProjection {
        json: json.into(),
        summary,
        notes: notes.into_iter().flatten().collect(),
        caveat: None,
        source: Source::Yaml,
    })
}

#[derive(Default)]
struct JsonBuilder {
    json: Vec<u8>,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, Vec<u8>>,
    /// How many more bytes anchors and aliases may take.
    bytes_left: usize,
    merged_len: usize,
    documents: usize,
    keys: usize,
    wordy_keys: usize,
    deepest: usize,
    unexpanded: usize,
    has_tags: bool,
    has_anchors: bool,
}

#[derive(Default)]
struct OpenCollection {
    start: usize,
    anchor: usize,
    entries: usize,
    /// `None` in a sequence. Hashes, since the keys themselves would take many times their text.
    keys: Option<HashSet<u64>>,
    /// A key has been read, and its value is next.
    has_key: bool,
    /// That key is `<<`.
    is_merging: bool,
    merged: Vec<Vec<u8>>,
}

impl JsonBuilder {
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
                let value = self.anchors.get(&anchor).filter(|value| value.len() <= self.bytes_left);
                self.bytes_left -= value.map_or(0, Vec::len);
                self.unexpanded += usize::from(value.is_none());
                self.json.extend_from_slice(value.map_or(UNEXPANDED, Vec::as_slice));
                self.end_value(start, 0);
            }
            Event::SequenceStart(anchor, ref tag) | Event::MappingStart(anchor, ref tag) => {
                self.has_tags |= tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema());
                let start = self.begin_value();
                let keys = matches!(event, Event::MappingStart(..)).then(HashSet::new);
                self.json.push(if keys.is_some() { b'{' } else { b'[' });
                self.open.push(OpenCollection { start, anchor, keys, ..OpenCollection::default() });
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
        open.has_key = true;
        open.is_merging = text == "<<" && style == ScalarStyle::Plain;
        if !open.is_merging {
            self.keys += 1;
            self.wordy_keys +=
                usize::from(text.contains(' ') || text.starts_with(|c: char| c.is_ascii_digit()));
            open.add_key(quote(text), &mut self.json).then_some(())?;
        }
        Some(())
    }

    /// Returns where the value starts.
    fn begin_value(&mut self) -> usize {
        let count = match self.open.last_mut() {
            Some(OpenCollection { keys: Some(_), .. }) => return self.json.len(),
            Some(sequence) => &mut sequence.entries,
            None => &mut self.documents,
        };
        if *count > 0 {
            self.json.push(b',');
        }
        *count += 1;
        self.json.len()
    }

    fn end_value(&mut self, start: usize, anchor: usize) {
        self.has_anchors |= anchor != 0;
        if anchor != 0
            && let Some(bytes_left) = self.bytes_left.checked_sub(self.json.len() - start)
        {
            self.bytes_left = bytes_left;
            self.anchors.insert(anchor, self.json[start..].into());
        }
        if let Some(open) = self.open.last_mut() {
            open.has_key = false;
            if std::mem::take(&mut open.is_merging) {
                open.merged.push(self.json.split_off(start));
            }
        }
    }

    /// Adds what `<<` named, except where the mapping has a key of its own.
    fn merge(&mut self, mapping: &mut OpenCollection) -> Option<()> {
        for merged in std::mem::take(&mut mapping.merged) {
            // Merges within merges copy the same bytes again and again.
            self.merged_len = self
                .merged_len
                .checked_add(merged.len())
                .filter(|len| *len / 8 <= self.bytes_left + self.json.len())?;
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

impl OpenCollection {
    /// Writes `quoted`, unless the mapping has it already.
    fn add_key(&mut self, quoted: String, json: &mut Vec<u8>) -> bool {
        let keys = self.keys.get_or_insert_default();
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&quoted);
        if keys.contains(&hash) {
            return false;
        }
        if !keys.is_empty() {
            json.push(b',');
        }
        json.extend_from_slice(quoted.as_bytes());
        json.push(b':');
        keys.insert(hash)
    }
}

/// A plain scalar that is not a string. Digits after a zero stay text, as YAML's versions read them differently.
fn typed(text: &str) -> Option<String> {
    let in_radix = |prefix: &str, radix: u32| u64::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null".into()),
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Some(text.to_lowercase()),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => None,
        _ => {
            in_radix("0x", 16).or_else(|| in_radix("0o", 8)).map(|number| number.to_string()).or_else(|| {
                let (sign, digits) = text
                    .strip_prefix('-')
                    .map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
                let number = format!("{sign}{}{digits}", if digits.starts_with('.') { "0" } else { "" });
                let is_number = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
                    && Json::parse(number.as_bytes()).is_ok_and(|json| json.root().kind() == Kind::Number);
                is_number.then_some(number)
            })
        }
    }
}
