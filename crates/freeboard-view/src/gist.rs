//! What a result held, in one line: the verdict of a run and its likeliest cause, or the shape and count of data.

use std::borrow::Cow;

use freeboard_json::{Json, Kind, Value, without_bom};
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::{pluralize, truncate};
use freeboard_util::text::decode_lossy;
use memchr::memmem::find;

use crate::Document;
use crate::document::Content;
use crate::frame::Frame;
use crate::shapes::{Shape, embedded};
use crate::text::{display, line_count, numbered};

const MAX_LEN: usize = 170;
const MAX_QUOTE_LEN: usize = 90;
/// A text of no known shape is told by its first line, which is worth less than a verdict.
const MAX_OPENING_LEN: usize = 50;
const MAX_KEYS: usize = 4;

/// The names under which agents give a command's exit status in JSON, and the words before it in text.
const STATUS_KEYS: [&str; 5] = ["exit_code", "exitCode", "exit_status", "returncode", "return_code"];
const STATUS_LABELS: [&str; 5] =
    ["<returncode>", "Process exited with code ", "Exit code: ", "Exit Code: ", "Exit code "];
/// The last line of what an agent writes before a command's output.
const OUTPUT_LABELS: [&str; 2] = ["<output>", "Output:"];
const MAX_HEADER_LINES: usize = 8;
const MAX_WRAPPERS: usize = 3;

/// `None` if there is nothing to say beyond its size. It has no verdict unless it `may_be_run`.
pub fn gist(bytes: &[u8], may_be_run: bool) -> Option<String> {
    let mut result = Unwrapped { content: bytes.into(), status: None };
    for _ in 0..MAX_WRAPPERS {
        let Some(inner) = unwrapped(&result.content) else { break };
        result =
            Unwrapped { status: inner.status.or(result.status), content: inner.content.into_owned().into() };
    }
    let content = &result.content;
    let held = match Json::parse(without_bom(content)).ok().filter(|json| json.root().kind().is_container()) {
        Some(json) => Some(of_json(json.root())),
        None => of_text(content, may_be_run, result.status.is_some_and(|status| status != 0)),
    };
    let parts =
        Vec::from_iter(result.status.map(|status| format!("exit status {status}")).into_iter().chain(held));
    (!parts.is_empty()).then(|| truncate(&parts.join(", "), MAX_LEN).replace(char::is_control, " "))
}

/// What a tool returned, without what an agent or a protocol has put around it.
struct Unwrapped<'a> {
    content: Cow<'a, [u8]>,
    status: Option<i64>,
}

fn unwrapped(bytes: &[u8]) -> Option<Unwrapped<'_>> {
    if let Ok(json) = Json::parse(without_bom(bytes)) {
        return unwrapped_json(json.root());
    }
    if bytes.starts_with(b"[{'type': 'text'") {
        // MCP's blocks, as Python prints them.
        let document = Document::new(bytes);
        let Content::Other { shape: Shape::Data(projection), .. } = &document.analysis().content else {
            return None;
        };
        return unwrapped_json(Json::parse(&projection.json).ok()?.root());
    }
    let header = || bytes.split_inclusive(|&byte| byte == b'\n').take(MAX_HEADER_LINES);
    let status_in = |line: &[u8]| {
        let rest = STATUS_LABELS.iter().find_map(|label| line.strip_prefix(label.as_bytes()))?;
        str::from_utf8(rest).ok()?.trim().trim_end_matches("</returncode>").parse().ok()
    };
    let (at, status) = header().enumerate().find_map(|(at, line)| Some((at, status_in(line)?)))?;
    let is_label = |line: &[u8]| OUTPUT_LABELS.iter().any(|label| line.trim_ascii() == label.as_bytes());
    // Lower down and with no label after it, it is a line of the output itself.
    let last = header().position(is_label).filter(|&label| label > at).or((at == 0).then_some(0))?;
    let output = bytes[header().take(last + 1).map(<[u8]>::len).sum()..].trim_ascii_end();
    Some(Unwrapped {
        content: output.strip_suffix(b"</output>").unwrap_or(output).into(),
        status: Some(status),
    })
}

fn unwrapped_json(root: Value) -> Option<Unwrapped<'static>> {
    let joined = |texts: Vec<Cow<[u8]>>| texts.join(&b'\n').into();
    let blocks = root.field("content").unwrap_or(root);
    if blocks.items().next().is_some()
        && blocks.items().all(|block| block.get("type").is_some_and(|kind| kind.is("text")))
    {
        let texts = blocks.items().filter_map(|block| block.get("text")?.bytes());
        return Some(Unwrapped { content: joined(texts.collect()), status: None });
    }
    let holders = [Some(root), root.field("metadata")];
    let status =
        holders.into_iter().flatten().find_map(|holder| STATUS_KEYS.iter().find_map(|key| holder.field(key)));
    let status = status.and_then(|status| str::from_utf8(status.raw()).ok()?.parse().ok());
    let texts =
        ["output", "stdout", "stderr", "error"].into_iter().filter_map(|key| root.field(key)?.bytes());
    let texts = Vec::from_iter(texts.filter(|text| !text.is_empty()));
    if status.is_some() {
        return Some(Unwrapped { content: joined(texts), status });
    }
    let is_most = |text: &Cow<[u8]>| 2 * text.len() > root.raw().len();
    let error = root.field("error").and_then(Value::bytes).filter(|error| !error.is_empty());
    let content = error.or_else(|| root.members().filter_map(|(_, value)| value.bytes()).find(is_most))?;
    Some(Unwrapped { content: content.into_owned().into(), status: None })
}

/// A line of a result, marked as its words and not ours.
pub(crate) fn quoted(line: &[u8]) -> String {
    let shown = display::shown(line, 4 * MAX_QUOTE_LEN);
    let words = Vec::from_iter(shown.trim_matches(['=', '-', '_', '*', ' ']).split_whitespace()).join(" ");
    format!("«{}»", truncate(&words, MAX_QUOTE_LEN))
}

fn of_json(root: Value) -> String {
    if let Some(inner) = embedded::in_string(root)
        && let Ok(inner) = Json::parse(&inner.json)
    {
        return of_data("JSON", inner.root());
    }
    of_data("JSON", root)
}

/// Counts the array that takes most of `root`, or else its keys.
fn of_data(format: &str, root: Value) -> String {
    let keys = |object: Value| {
        let names =
            object.members().take(MAX_KEYS).map(|(key, _)| truncate(&decode_lossy(key), 24).into_owned());
        let more = if object.members().count() > MAX_KEYS { ", …" } else { "" };
        format!("{}{more}", Vec::from_iter(names).join(", "))
    };
    let mut path = String::new();
    let mut value = root;
    for _ in 0..3 {
        let largest = value.members().max_by_key(|(_, member)| member.raw().len());
        let Some((key, member)) = largest.filter(|(_, member)| 2 * member.raw().len() > root.raw().len())
        else {
            break;
        };
        path += &format!(".{}", truncate(&decode_lossy(key), 24));
        value = member;
    }
    if value.kind() != Kind::Array {
        return format!("{format} with the keys {}", keys(root));
    }
    let place = if path.is_empty() { path } else { format!(" in {path}") };
    let first = value.items().next().filter(|first| first.kind() == Kind::Object);
    let fields = first.map(|first| format!(" ({})", keys(first))).unwrap_or_default();
    format!("{format} of {}{place}{fields}", pluralize(value.items().count(), "item"))
}

fn of_text(bytes: &[u8], may_be_run: bool, has_failed: bool) -> Option<String> {
    if bytes.starts_with(NOTICE_PREFIX.as_bytes()) {
        let verdict = numbered(bytes).skip_while(|line| line.bytes != b"--- verdict ---").nth(1)?;
        return Some(quoted(verdict.bytes));
    }
    let document = Document::new(bytes);
    let Content::Other { shape, digest, .. } = &document.analysis().content else { return None };
    let outcome = digest.as_ref().filter(|digest| may_be_run && (digest.has_failures || !has_failed));
    let outcome = outcome.and_then(|digest| digest.outcome.clone());
    // Its first line says nothing, and its last is the exception.
    let is_traceback = outcome.as_ref().is_some_and(|outcome| outcome.starts_with("«Traceback"));
    if outcome.is_some() && !is_traceback {
        return outcome;
    }
    if has_failed || is_traceback {
        // A program that gives up says why at the end.
        return Some(format!(
            "ends {}",
            quoted(numbered(bytes).filter(|line| !line.is_blank()).last()?.bytes)
        ));
    }
    let is_fragment =
        Frame::of(bytes, false) == Some(Frame::Truncated) || find(bytes, b" truncated]").is_some();
    match (shape, digest.as_ref().filter(|_| !is_fragment)) {
        (Shape::Data(projection), _) if !is_fragment => {
            Some(of_data("data", Json::parse(&projection.json).ok()?.root()))
        }
        (Shape::Text | Shape::Log, _) | (_, None) => {
            let first = numbered(bytes).find(|line| !line.is_blank())?;
            let opening = quoted(crate::text::head(first.bytes, MAX_OPENING_LEN));
            let size = if is_fragment { "a fragment".into() } else { pluralize(line_count(bytes), "line") };
            Some(format!("{size}, from {opening}"))
        }
        (_, Some(digest)) => {
            let sentence = digest.summary.split_inclusive(['\n', ':']).next()?.split(". ").next()?;
            Some(sentence.trim_start_matches("It is ").trim_end_matches(['\n', ':', '.']).into())
        }
    }
}
