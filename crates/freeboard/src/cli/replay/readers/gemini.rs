//! Gemini CLI writes a list of messages: whole in older versions, and now as a line for each change to it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use freeboard_fit::Api;
use freeboard_json::{Kind, Value};

use super::Format;
use crate::replay::Transcript;
use crate::replay::json::{at, items, members, message, number, raw, text};
use crate::replay::transcript::{Header, History};

pub(super) const FORMAT: Format = Format { recognizes, read };

fn recognizes(record: Value) -> bool {
    record.field("projectHash").is_some() || text(record, &["type"]) == "gemini"
}

#[derive(Clone)]
struct Message<'a> {
    id: Cow<'a, str>,
    record: Value<'a>,
    /// The record's own, unless it has been changed since.
    content: Option<Value<'a>>,
}

struct Reader<'a> {
    transcript: Transcript,
    header: Rc<Header>,
    messages: Vec<Message<'a>>,
    /// The history up to each of the first messages, as far as they are still as they were last sent.
    histories: Vec<History>,
}

fn read(records: &[Value]) -> Transcript {
    let transcript = Transcript::new(Some("Gemini CLI"), Api::Gemini);
    let mut reader =
        Reader { transcript, header: Rc::default(), messages: Vec::new(), histories: Vec::new() };
    for &record in records {
        if let Some(id) = record.field("$rewindTo").and_then(Value::text) {
            reader.messages.truncate(reader.position(&id).unwrap_or(0));
            reader.histories.truncate(reader.messages.len());
        } else if let Some(patch) = record.field("$patch") {
            reader.patch(patch);
        } else if let Some(list) = at(record, &["$set", "messages"]) {
            reader.replace(list.items().map(Message::new).collect());
        } else if record.field("id").is_some() {
            reader.put(record);
        } else {
            items(record, &["messages"]).for_each(|message| reader.put(message));
        }
    }
    reader.transcript
}

impl<'a> Reader<'a> {
    fn position(&self, id: &str) -> Option<usize> {
        self.messages.iter().rposition(|message| message.id == id)
    }

    /// Adds a message, or takes it in the place of the one that has its id.
    fn put(&mut self, record: Value<'a>) {
        let message = Message::new(record);
        if let Some(position) = self.position(&message.id) {
            self.messages[position] = message;
            self.histories.truncate(position);
            return;
        }
        // A message in the model's name that names no model is one that Gemini CLI has made up.
        if message.is_from_model() && record.field("model").or(record.field("tokens")).is_some() {
            let history = self.history();
            Header::set_model(&mut self.header, &text(record, &["model"]));
            self.transcript.send(history, &self.header).reported_tokens =
                number(record, &["tokens", "input"]);
        }
        self.messages.push(message);
    }

    fn patch(&mut self, patch: Value<'a>) {
        let mut messages = self.messages.clone();
        for update in items(patch, &["updates"]).chain([patch]) {
            if let Some((position, content)) =
                self.position(&text(update, &["id"])).zip(update.field("content"))
            {
                messages[position].content = Some(content);
            }
        }
        let places =
            |key| -> HashMap<_, _> { items(patch, &[key]).filter_map(Value::text).zip(0_usize..).collect() };
        let (removed, order) = (places("removeIds"), places("orderIds"));
        messages.retain(|message| !removed.contains_key(&message.id));
        messages.sort_by_key(|message| order.get(&message.id));
        self.replace(messages);
    }

    fn replace(&mut self, messages: Vec<Message<'a>>) {
        let is_same = |(old, new): &(&Message, &Message)| {
            old.id == new.id && old.content.map(Value::raw) == new.content.map(Value::raw)
        };
        self.histories.truncate(self.messages.iter().zip(&messages).take_while(is_same).count());
        self.messages = messages;
    }

    fn history(&mut self) -> History {
        let mut history = self.histories.last().copied().flatten();
        for (index, current) in self.messages.iter().enumerate().skip(self.histories.len()) {
            let mut later = self.messages[index + 1..].iter().filter(|next| next.is_sent());
            let has_results = || later.next().is_some_and(|next| next.has_part("functionResponse"));
            for item in current.items(has_results) {
                history = self.transcript.extend(history, &item);
            }
            self.histories.push(history);
        }
        history
    }
}

impl<'a> Message<'a> {
    fn new(record: Value<'a>) -> Self {
        Self { id: text(record, &["id"]), record, content: record.field("content") }
    }

    fn is_from_model(&self) -> bool {
        text(self.record, &["type"]) == "gemini"
    }

    /// The other types are for the screen.
    fn is_sent(&self) -> bool {
        self.is_from_model() || text(self.record, &["type"]) == "user"
    }

    fn has_part(&self, key: &str) -> bool {
        self.content.into_iter().flat_map(Value::items).any(|part| part.field(key).is_some())
    }

    /// What is sent of it. Its calls have their results too, which count unless the next message `has_results`.
    fn items(&self, has_results: impl FnOnce() -> bool) -> Vec<String> {
        if !self.is_sent() {
            return Vec::new();
        }
        let calls = || items(self.record, &["toolCalls"]);
        let mut own = parts(self.content);
        if !self.has_part("functionCall") {
            own.extend(calls().map(|call| {
                let kept = members(call, |key| matches!(key, b"id" | b"name" | b"args"));
                format!(r#"{{"functionCall":{{{}}}}}"#, kept.trim_end_matches(','))
            }));
        }
        let results = if has_results() {
            Vec::new()
        } else {
            calls().flat_map(|call| parts(call.field("result"))).collect()
        };
        let both = [(if self.is_from_model() { "model" } else { "user" }, own), ("user", results)];
        both.iter()
            .filter(|(_, parts)| !parts.is_empty())
            .map(|(role, parts)| message(role, "parts", parts))
            .collect()
    }
}

/// Content is a part or a list of them, and a part may be a bare string.
fn parts(content: Option<Value>) -> Vec<String> {
    let part = |part: Value| match part.kind() {
        Kind::String if part.is("") => None,
        Kind::String => Some(format!(r#"{{"text":{}}}"#, raw(part))),
        Kind::Object => Some(raw(part).into_owned()),
        _ => None,
    };
    content.into_iter().flat_map(|content| content.items().chain([content])).filter_map(part).collect()
}
