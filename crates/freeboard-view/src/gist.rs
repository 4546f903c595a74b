//! What a result held, in one line: the verdict of a run and its likeliest cause, or the shape and count of data.

use freeboard_json::{Json, Kind, Value, without_bom};
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::{pluralize, truncate};
use freeboard_util::text::decode_lossy;

use crate::Document;
use crate::document::Content;
use crate::shapes::{Shape, embedded};
use crate::text::{display, line_count, numbered};

const MAX_LEN: usize = 170;
const MAX_QUOTE_LEN: usize = 90;
/// A text of no known shape is told by its first line, which is worth less than a verdict.
const MAX_OPENING_LEN: usize = 50;
const MAX_KEYS: usize = 4;

/// `None` if there is nothing to say beyond its size.
pub fn gist(bytes: &[u8]) -> Option<String> {
    let gist = match Json::parse(without_bom(bytes)).ok().filter(|json| json.root().kind().is_container()) {
        Some(json) => of_json(json.root()),
        None => of_text(bytes)?,
    };
    Some(truncate(&gist, MAX_LEN).replace(char::is_control, " "))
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
    // Many tools wrap a command's output in an object.
    let longest = root.members().map(|(_, value)| value).max_by_key(|value| value.raw().len());
    let output = longest.filter(|value| 2 * value.raw().len() > root.raw().len()).and_then(Value::bytes);
    output.and_then(|output| of_text(&output)).unwrap_or_else(|| of_data("JSON", root))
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

fn of_text(bytes: &[u8]) -> Option<String> {
    if bytes.starts_with(NOTICE_PREFIX.as_bytes()) {
        let verdict = numbered(bytes).skip_while(|line| line.bytes != b"--- verdict ---").nth(1)?;
        return Some(quoted(verdict.bytes));
    }
    let document = Document::new(bytes);
    let Content::Other { shape, digest, .. } = &document.analysis().content else { return None };
    if let Some(outcome) = digest.as_ref().and_then(|digest| digest.outcome.clone()) {
        return Some(outcome);
    }
    match (shape, digest) {
        (Shape::Data(projection), _) => Some(of_data("data", Json::parse(&projection.json).ok()?.root())),
        (Shape::Text | Shape::Log, _) | (_, None) => {
            let first = numbered(bytes).find(|line| !line.is_blank())?;
            let opening = quoted(crate::text::head(first.bytes, MAX_OPENING_LEN));
            Some(format!("{}, from {opening}", pluralize(line_count(bytes), "line")))
        }
        (_, Some(digest)) => {
            let sentence = digest.summary.split_inclusive(['\n', ':']).next()?.split(". ").next()?;
            Some(sentence.trim_start_matches("It is ").trim_end_matches(['\n', ':', '.']).into())
        }
    }
}
