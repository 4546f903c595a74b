//! Claude Code writes a row for each block of a message, and each row names the one before it.

use std::collections::HashMap;
use std::iter;
use std::rc::Rc;

use freeboard_fit::Api;
use freeboard_json::Value;

use super::Format;
use crate::replay::Transcript;
use crate::replay::json::{at, is_true, items, members, message, number, raw, text, text_block};
use crate::replay::transcript::{Header, History};

pub(super) const FORMAT: Format = Format { recognizes, read };

/// How many reminders may stand between two rows of one reply.
const MAX_REMINDERS: usize = 50;

fn recognizes(record: Value) -> bool {
    let kind = text(record, &["type"]);
    record.get("parentUuid").is_some()
        || matches!(&*kind, "queue-operation" | "file-history-snapshot" | "last-prompt")
        || (kind == "summary" && record.field("leafUuid").is_some())
}

/// A message, put together from its rows. The results of parallel calls are on branches of their own, so they
/// are kept with the reply that has their calls.
#[derive(Clone, Default)]
struct Entry<'a> {
    before: Option<usize>,
    role: &'static str,
    blocks: Vec<String>,
    results: Vec<String>,
    /// The first row, if it is the model's reply to a request.
    reply: Option<Value<'a>>,
    is_reminder: bool,
}

#[derive(Default)]
struct Reader<'a> {
    entries: Vec<Entry<'a>>,
    /// The entry with which the history of each row ends, by the row's id.
    rows: HashMap<String, Option<usize>>,
    /// The entry that has each call, by the call's id.
    calls: HashMap<String, usize>,
    /// Where the last row ended, of the main conversation and of a subagent.
    latest: [Option<usize>; 2],
    /// What the last compaction keeps, and puts after its summary.
    preserved: Option<Value<'a>>,
}

fn read(records: &[Value]) -> Transcript {
    let mut reader = Reader::default();
    for &row in records {
        reader.add(row);
    }
    let mut headers = Headers::new(records);
    let mut transcript = Transcript::new(Some("Claude Code"), Api::Anthropic);
    let mut histories = Vec::<History>::new();
    for entry in &reader.entries {
        let mut history = entry.before.and_then(|before| histories[before]);
        if let Some(row) = entry.reply {
            let request = transcript.send(history, &headers.of(row));
            let usage = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
            let counts = usage.into_iter().filter_map(|key| number(row, &["message", "usage", key]));
            request.reported_tokens = counts.reduce(u64::saturating_add);
            request.id = Some(text(row, &["uuid"]).into());
        }
        for (role, blocks) in [(entry.role, &entry.blocks), ("user", &entry.results)] {
            if !blocks.is_empty() {
                history = transcript.extend(history, &message(role, "content", blocks));
            }
        }
        histories.push(history);
    }
    transcript
}

impl<'a> Reader<'a> {
    fn add(&mut self, row: Value<'a>) {
        let id = text(row, &["uuid"]);
        if id.is_empty() || self.rows.contains_key(&*id) {
            return;
        }
        let chain = usize::from(is_true(row, "isSidechain"));
        // A row whose parent is lost follows the one that was written before it.
        let parent = row.field("parentUuid").and_then(Value::text);
        let before = parent.and_then(|parent| self.rows.get(&*parent).copied().unwrap_or(self.latest[chain]));
        let mut end = match &*text(row, &["type"]) {
            "assistant" => self.add_reply(row, before),
            "user" => self.add_user_row(row, before),
            "attachment" => self.add_reminder(row, before),
            _ => before,
        };
        if let Some(preserved) = at(row, &["compactMetadata", "preservedMessages"]) {
            self.preserved = Some(preserved);
        } else if let Some(preserved) = self.preserved.take_if(|kept| text(*kept, &["anchorUuid"]) == id) {
            end = self.copy_preserved(preserved, end);
        }
        self.rows.insert(id.into(), end);
        self.latest[chain] = end;
    }

    fn push(&mut self, entry: Entry<'a>) -> usize {
        self.entries.push(entry);
        self.entries.len() - 1
    }

    fn add_reply(&mut self, row: Value<'a>, before: Option<usize>) -> Option<usize> {
        // Claude Code itself wrote it, as it does for an error.
        if text(row, &["message", "model"]) == "<synthetic>" {
            return before;
        }
        let earlier = iter::successors(before, |&index| self.entries[index].before);
        let last_message = earlier.take(MAX_REMINDERS).find(|&index| !self.entries[index].is_reminder);
        let is_same = |first: Value| text(first, &["message", "id"]) == text(row, &["message", "id"]);
        let begun = last_message.filter(|&index| self.entries[index].reply.is_some_and(is_same));
        let index = begun.unwrap_or_else(|| {
            self.push(Entry { before, role: "assistant", reply: Some(row), ..Entry::default() })
        });
        for block in items(row, &["message", "content"]).filter(|block| text(*block, &["type"]) == "tool_use")
        {
            self.calls.insert(text(block, &["id"]).into(), index);
        }
        self.entries[index].blocks.extend(blocks(row).map(|(_, block)| block));
        if begun.is_some() { before } else { Some(index) }
    }

    fn add_user_row(&mut self, row: Value<'a>, before: Option<usize>) -> Option<usize> {
        let mut own = Vec::new();
        for (call, block) in blocks(row) {
            match self.calls.get(&call).filter(|_| !call.is_empty()) {
                Some(&reply) => self.entries[reply].results.push(block),
                None => own.push(block),
            }
        }
        if own.is_empty() {
            return before;
        }
        Some(self.push(Entry { before, role: "user", blocks: own, ..Entry::default() }))
    }

    fn add_reminder(&mut self, row: Value, before: Option<usize>) -> Option<usize> {
        let texts = items(row, &["rendered"]).filter_map(|part| part.field("content")?.text());
        let blocks = Vec::from_iter(texts.map(|text| text_block(&text)));
        if blocks.is_empty() {
            return before;
        }
        let role = if text(row, &["renderedRole"]) == "system" { "system" } else { "user" };
        Some(self.push(Entry { before, role, blocks, is_reminder: true, ..Entry::default() }))
    }

    fn copy_preserved(&mut self, preserved: Value, mut end: Option<usize>) -> Option<usize> {
        let ids = Vec::from_iter(items(preserved, &["uuids"]).filter_map(Value::text));
        let mut originals = Vec::from_iter(ids.iter().filter_map(|id| *self.rows.get(&**id)?));
        originals.sort_unstable();
        originals.dedup();
        for original in originals {
            end = Some(self.push(Entry { before: end, reply: None, ..self.entries[original].clone() }));
        }
        // The next row may name the last of them as its parent.
        self.rows.extend(ids.last().map(|id| (id.to_string(), end)));
        end
    }
}

/// Each block of a row's message, after the id of the call that it answers, if it is a result.
fn blocks(row: Value<'_>) -> impl Iterator<Item = (String, String)> {
    let only =
        at(row, &["message", "content"]).and_then(Value::text).map(|text| (String::new(), text_block(&text)));
    let listed = items(row, &["message", "content"])
        .map(|block| (text(block, &["tool_use_id"]).into(), raw(block).into()));
    only.into_iter().chain(listed)
}

/// The system prompts and tools, which recent versions write down for each request.
struct Headers<'a> {
    shapes: HashMap<String, Value<'a>>,
    requests: HashMap<String, Value<'a>>,
    /// By model, shape and limit on the reply.
    made: HashMap<(String, String, Option<u64>), Rc<Header>>,
}

impl<'a> Headers<'a> {
    fn new(records: &[Value<'a>]) -> Self {
        let by = |kind: &str, key: &str| {
            let rows = records.iter().filter(|&&row| text(row, &["type"]) == kind);
            rows.map(|&row| (text(row, &[key]).into(), row)).collect()
        };
        Self {
            shapes: by("api-request-shape", "shapeHash"),
            requests: by("api-request", "id"),
            made: HashMap::new(),
        }
    }

    fn of(&mut self, reply: Value) -> Rc<Header> {
        let request = self.requests.get(&*text(reply, &["requestRef"])).copied();
        let shape_hash = request.map(|request| text(request, &["shapeHash"])).unwrap_or_default();
        let reply_limit = request.and_then(|request| number(request, &["params", "max_tokens"]));
        let model = text(reply, &["message", "model"]);
        let shape = self.shapes.get(&*shape_hash).and_then(|row| row.field("shape"));
        let make = || {
            let limit = reply_limit.map(|tokens| format!(r#""max_tokens":{tokens},"#)).unwrap_or_default();
            let prompt = shape.map(|shape| members(shape, |key| matches!(key, b"system" | b"tools")));
            let members = limit + &prompt.unwrap_or_default();
            Rc::new(Header { model: model.to_string(), members, is_complete: shape.is_some(), window: None })
        };
        self.made.entry((model.to_string(), shape_hash.into(), reply_limit)).or_insert_with(make).clone()
    }
}
