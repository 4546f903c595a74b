//! Codex writes the items of the Responses API in their order, between events of its own.

use std::borrow::Cow;
use std::rc::Rc;

use freeboard_fit::Api;
use freeboard_json::Value;

use super::Format;
use super::request::is_from_model;
use crate::replay::Transcript;
use crate::replay::json::{at, items, members, message, number, raw, text, text_block};
use crate::replay::transcript::{Header, History};

pub(super) const FORMAT: Format = Format { recognizes, read };

fn recognizes(record: Value) -> bool {
    matches!(&*text(record, &["type"]), "session_meta" | "response_item") && record.field("payload").is_some()
}

fn read(records: &[Value]) -> Transcript {
    let mut transcript = Transcript::new(Some("Codex"), Api::Responses);
    let mut header = Rc::<Header>::default();
    let mut history = None;
    // The history that the last request had, while only its reply has come since.
    let mut answered = None::<History>;
    let mut last_text = Cow::default();
    // The history before each of the user's tasks.
    let mut task_starts = Vec::new();
    for &record in records {
        let Some(payload) = record.field("payload") else { continue };
        match (&*text(record, &["type"]), &*text(payload, &["type"])) {
            ("session_meta", _) => {
                if let Some(instructions) = at(payload, &["base_instructions", "text"]) {
                    Rc::make_mut(&mut header).members = format!(r#""instructions":{},"#, raw(instructions));
                }
            }
            ("turn_context", _) => Header::set_model(&mut header, &text(payload, &["model"])),
            ("response_item", "ghost_snapshot") => {}
            ("response_item", _) => {
                if !is_from_model(payload) {
                    answered = None;
                } else if answered.is_none() {
                    transcript.send(history, &header);
                    answered = Some(history);
                }
                last_text = items(payload, &["content"])
                    .last()
                    .map(|block| text(block, &["text"]))
                    .unwrap_or_default();
                history = transcript.extend(history, &as_sent(payload));
            }
            ("compacted", _) => {
                let summary = text(payload, &["message"]);
                // If the last reply was that summary, it was no step of the work.
                let is_summary = !last_text.is_empty() && summary.ends_with(&*last_text);
                if let Some(sent) = answered.take().filter(|_| is_summary) {
                    transcript.unsend(sent);
                }
                history = None;
                for item in items(payload, &["replacement_history"]) {
                    history = transcript.extend(history, &as_sent(item));
                }
                if history.is_none() {
                    history = transcript.extend(None, &message("user", "content", &[text_block(&summary)]));
                }
            }
            ("event_msg", "task_started") => {
                task_starts.push(history);
                let window =
                    number(payload, &["model_context_window"]).and_then(|tokens| tokens.try_into().ok());
                if header.window != window {
                    Rc::make_mut(&mut header).window = window;
                }
            }
            ("event_msg", "thread_rolled_back") => {
                let tasks =
                    number(payload, &["num_turns"]).and_then(|tasks| tasks.try_into().ok()).unwrap_or(0);
                history =
                    task_starts.drain(task_starts.len().saturating_sub(tasks)..).next().unwrap_or(history);
                answered = None;
            }
            ("event_msg", "token_count") => {
                if let Some(request) = transcript.requests.last_mut() {
                    let counted = number(payload, &["info", "last_token_usage", "input_tokens"]);
                    request.reported_tokens = request.reported_tokens.or(counted);
                }
            }
            _ => {}
        }
    }
    transcript
}

/// An item without Codex's notes on it, which the model does not read.
fn as_sent(item: Value) -> String {
    format!("{{{}}}", members(item, |key| !key.starts_with(b"internal_")).trim_end_matches(','))
}
