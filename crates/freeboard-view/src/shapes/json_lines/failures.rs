//! What failed, in JSON Lines that are a log or the events of a test run.

use std::collections::HashMap;
use std::sync::LazyLock;

use freeboard_json::{Json, Value};
use freeboard_util::format::thousands;
use regex::bytes::Regex;

use crate::RunStatus;
use crate::digest::{Digest, Section, SectionKind};
use crate::log::{Log, signature};
use crate::shapes::common::pattern;
use crate::text::{Line, display, head, line_breaks, line_start, numbered};

const MAX_GROUPS: usize = 5000;
const MAX_SECTION_LEN: usize = 3000;
const MESSAGE_KEYS: [&str; 6] = ["msg", "message", "Message", "error", "err", "text"];

static FAILING_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i) "(level|levelname|severity|status|result|outcome|action|event|conclusion|type)" \s?:\s?
                  "(error|fail|failed|failure|fatal|panic|critical)"
           | "(success|ok|passed)" \s?:\s? false | "level" \s?:\s? [56]0\b | "status(_?code)?" \s?:\s? 5\d\d\b
           | "(msg|message|log)" \s?:\s? " [\d\ :.TZ\[\]-]{0,30} ((?-i:ERROR|FATAL)\b | (error|fatal|panic):)"#,
    )
});

pub(in crate::shapes) fn digest(
    text: &[u8],
    has_stray_lines: bool,
    status: Option<RunStatus>,
) -> Option<Digest> {
    if let Some(output) = printed_output(text) {
        let digest = Log::read(&output).digest(status);
        return Some(Digest {
            summary: digest.summary.replacen("It is a log", "Its records hold the lines of a log", 1),
            ..digest
        });
    }
    let stray_lines =
        has_stray_lines.then(|| Log::read(&without_records(text)).failures(|_| false)).flatten();
    let sections = Vec::from_iter(failing_records(text).into_iter().chain(stray_lines));
    (!sections.is_empty()).then(|| Digest { sections, has_failures: true, ..Digest::default() })
}

/// If the records wrap what a program printed, as those of `go test -json` and of Docker do: that, a line for each.
fn printed_output(text: &[u8]) -> Option<Vec<u8>> {
    let is_line = |value: &Value| value.escaped().is_some_and(|escaped| escaped.ends_with(b"\\n"));
    let key = ["Output", "log"].into_iter().find(|key| {
        let has_line = |line: &Line| {
            Json::parse(line.bytes)
                .is_ok_and(|json| json.root().get(key).is_some_and(|value| is_line(&value)))
        };
        numbered(head(text, 64 << 10)).take(40).filter(has_line).count() >= 10
    })?;
    let mut output = Vec::new();
    for line in numbered(text) {
        match Json::parse(line.bytes) {
            Ok(json) => output.extend(
                json.root()
                    .get(key)
                    .and_then(Value::bytes)
                    .unwrap_or_default()
                    .iter()
                    .filter(|&&byte| byte != b'\n'),
            ),
            Err(_) => output.extend_from_slice(line.bytes),
        }
        output.push(b'\n');
    }
    Some(output)
}

/// `text` with an empty line for each record.
fn without_records(text: &[u8]) -> Vec<u8> {
    let mut rest = Vec::new();
    for line in numbered(text) {
        if !line.bytes.starts_with(b"{") {
            rest.extend_from_slice(line.bytes);
        }
        rest.push(b'\n');
    }
    rest
}

/// One record for each message, with a count, the rarest first.
fn failing_records(text: &[u8]) -> Option<Section> {
    let mut groups = Vec::<(Line, usize)>::new();
    let mut by_message = HashMap::new();
    let mut number = 1;
    let mut at = 0;
    while let Some(found) = FAILING_FIELD.find_at(text, at) {
        let start = at + line_start(&text[at..], found.start() - at);
        number += line_breaks(&text[at..start]);
        let (line, next) = Line::at(text, start, number);
        let message = Json::parse(line.bytes).ok().and_then(|json| {
            MESSAGE_KEYS.into_iter().find_map(|key| Some(signature(json.root().field(key)?.raw())))
        });
        // Records of data have no message, and are one group for each way of failing.
        let key = message.unwrap_or_else(|| signature(found.as_bytes()));
        match by_message.get(&key) {
            Some(&index) => groups.get_mut::<usize>(index)?.1 += 1,
            None if groups.len() < MAX_GROUPS => {
                by_message.insert(key, groups.len());
                groups.push((line, 1));
            }
            None => {}
        }
        number += 1;
        at = next.min(text.len());
    }
    groups.sort_by_key(|(_, count)| *count);
    let entries = groups.iter().map(|(line, count)| {
        let count = if *count > 1 { format!(" (×{})", thousands(*count)) } else { String::new() };
        (line.number, format!("{}{count}: {}", line.number, display::shown(line.bytes, 600)))
    });
    let section = Section::new(
        "records that report a failure, by line",
        SectionKind::List(groups.len()),
        MAX_SECTION_LEN,
    );
    (!groups.is_empty()).then(|| section.of(entries))
}
