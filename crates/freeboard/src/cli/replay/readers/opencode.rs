//! What `opencode export` prints: messages with their parts, in a form of its own for every provider. They are
//! played as Anthropic's Messages, and counted as their own model counts.

use std::rc::Rc;

use freeboard_fit::Api;
use freeboard_json::{Value, quote};

use super::Format;
use crate::replay::Transcript;
use crate::replay::json::{at, is_true, items, message, number, raw, text, text_block};
use crate::replay::transcript::{Header, History};

pub(super) const FORMAT: Format = Format { recognizes, read };

/// Stands for the few words that OpenCode sends for a result that it has cleared.
const CLEARED: &str = "[This old result was cleared]";

fn recognizes(record: Value) -> bool {
    at(record, &["info", "id"]).is_some() && record.field("messages").is_some()
}

/// A message that the model still gets.
struct Kept<'a> {
    message: Value<'a>,
    /// When each of its results that are still whole will be cleared.
    clearings: Vec<u64>,
}

fn read(records: &[Value]) -> Transcript {
    let mut transcript = Transcript::new(Some("OpenCode"), Api::Anthropic);
    let mut header = Rc::<Header>::default();
    for &session in records {
        let mut kept = Vec::<Kept>::new();
        // The history up to each of the first of those, as far as they are still as they were last sent.
        let mut histories = Vec::<History>::new();
        for current in items(session, &["messages"]) {
            let Some(info) = current.field("info") else { continue };
            let is_reply = text(info, &["role"]) == "assistant";
            if is_reply && items(current, &["parts"]).next().is_none() {
                continue;
            }
            if is_reply && is_true(info, "summary") {
                if info.field("error").is_none() {
                    compact(&mut kept, current);
                    histories.clear();
                }
                continue;
            }
            if is_reply {
                let now = number(info, &["time", "created"]).unwrap_or(0);
                for (index, earlier) in kept.iter_mut().enumerate() {
                    if earlier.clearings.iter().any(|&time| time <= now) {
                        earlier.clearings.retain(|&time| time > now);
                        histories.truncate(index);
                    }
                }
                let mut history = histories.last().copied().flatten();
                for earlier in &kept[histories.len()..] {
                    for item in as_sent(earlier.message, now) {
                        history = transcript.extend(history, &item);
                    }
                    histories.push(history);
                }
                Header::set_model(&mut header, &text(info, &["modelID"]));
                let counts =
                    [&["tokens", "input"][..], &["tokens", "cache", "read"], &["tokens", "cache", "write"]];
                let counts = counts.into_iter().filter_map(|keys| number(info, keys));
                transcript.send(history, &header).reported_tokens = counts.reduce(u64::saturating_add);
            }
            let clearings = items(current, &["parts"]).filter_map(cleared_at).collect();
            kept.push(Kept { message: current, clearings });
        }
    }
    transcript
}

fn cleared_at(part: Value) -> Option<u64> {
    number(part, &["state", "time", "compacted"])
}

/// Leaves the message that asked for the `summary`, the summary, and the last turns if that message names their start.
fn compact<'a>(kept: &mut Vec<Kept<'a>>, summary: Value<'a>) {
    let asking = kept.pop();
    let parts = asking.iter().flat_map(|asking| items(asking.message, &["parts"]));
    let tail_id = parts.filter_map(|part| part.field("tail_start_id")?.text()).last();
    let tail =
        tail_id.and_then(|id| kept.iter().position(|earlier| text(earlier.message, &["info", "id"]) == id));
    let opening = asking.into_iter().chain([Kept { message: summary, clearings: Vec::new() }]);
    kept.splice(..tail.unwrap_or(kept.len()), opening);
}

/// A message and its results, as they were sent at the time `now`.
fn as_sent(current: Value, now: u64) -> Vec<String> {
    let mut own = Vec::new();
    let mut results = Vec::new();
    for part in items(current, &["parts"]) {
        match &*text(part, &["type"]) {
            "text" if !is_true(part, "ignored") => own.push(text_block(&text(part, &["text"]))),
            "compaction" => own.push(text_block("Sum up the work so far.")),
            "reasoning" => {
                own.push(format!(r#"{{"type":"thinking","thinking":{}}}"#, quote(&text(part, &["text"]))))
            }
            "file" => own.extend(media_block(part)),
            "tool" => {
                let [id, name] = ["callID", "tool"].map(|key| quote(&text(part, &[key])));
                let input = at(part, &["state", "input"]).map_or("{}".into(), raw);
                own.push(format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}"#));
                let content = if cleared_at(part).is_some_and(|time| time <= now) {
                    vec![text_block(CLEARED)]
                } else {
                    let output = at(part, &["state", "output"]).or(at(part, &["state", "error"]));
                    let output = text_block(&output.and_then(Value::text).unwrap_or_default());
                    [output]
                        .into_iter()
                        .chain(items(part, &["state", "attachments"]).filter_map(media_block))
                        .collect()
                };
                results.push(format!(
                    r#"{{"type":"tool_result","tool_use_id":{id},"content":[{}]}}"#,
                    content.join(",")
                ));
            }
            _ => {}
        }
    }
    let role = if text(current, &["info", "role"]) == "assistant" { "assistant" } else { "user" };
    let both = [(role, own), ("user", results)];
    both.iter()
        .filter(|(_, blocks)| !blocks.is_empty())
        .map(|(role, blocks)| message(role, "content", blocks))
        .collect()
}

/// A file of text is not one of these: its content is in a part of its own.
fn media_block(file: Value) -> Option<String> {
    let kind = match &*text(file, &["mime"]) {
        "application/pdf" => "document",
        other if other.starts_with("image/") => "image",
        _ => return None,
    };
    Some(format!(r#"{{"type":"{kind}","source":{{"type":"url","url":{}}}}}"#, raw(file.field("url")?)))
}
