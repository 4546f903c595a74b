//! JSON Lines, and other runs of JSON values with nothing between them.

pub(super) mod failures;

use freeboard_json::Cursor;
use freeboard_util::format::{pluralize, thousands};

use crate::shapes::common::{JsonProjection, Source};
use crate::text::{Line, display, line_breaks, line_count};

/// This many lines that are no records are let pass anywhere: a title, a fence, a warning.
const MAX_STRAY_LINES: usize = 5;

pub(super) fn read(text: &[u8]) -> Option<JsonProjection<'_>> {
    let mut json = Vec::new();
    let mut records = 0;
    let mut at = 0;
    let mut strays = 0;
    let mut first_stray = None;
    let mut largest = 0;
    let mut wasted = 0;
    let mut broken = 0;
    loop {
        at = text.len() - text[at..].trim_ascii_start().len();
        let mut cursor = Cursor::new(&text[at..]);
        let value = (at < text.len() && cursor.kind().is_container()).then(|| cursor.value());
        let rest = |len: usize| text[at + len..].iter().find(|byte| !b" \t".contains(byte));
        match value {
            // A log line can start as an array does: `[1] ready`.
            Some(Ok(record)) if matches!(rest(record.len()), None | Some(b'\r' | b'\n' | b'{')) => {
                json.reserve_exact(if records == 16 { text.len() } else { 0 });
                json.push(if records == 0 { b'[' } else { b',' });
                json.extend_from_slice(record);
                records += 1;
                largest = largest.max(record.len());
                at += record.len();
            }
            _ if at == text.len() => break,
            _ => {
                wasted += value.map_or(0, |value| value.map_or_else(|error| error.offset, <[u8]>::len));
                strays += 1;
                first_stray = first_stray.or(Some(at));
                if strays > MAX_STRAY_LINES + records / 20 || wasted > text.len() / 2 {
                    return None;
                }
                let next = Line::at(text, at, 0).1.min(text.len());
                broken += usize::from(text[at] == b'{' && next < text.len());
                at = next;
            }
        }
    }
    // One value with a few words or small values around it is another shape.
    if records < 2 || json.len() < text.len() / 2 || (strays > 0 && largest > text.len() / 2) {
        return None;
    }
    json.push(b']');
    let notes = first_stray.map(|at| {
        let line = Line::at(text, at, line_breaks(&text[..at]) + 1).0;
        let number = thousands(line.number);
        let shown = display::shown(line.bytes, 160);
        match strays {
            1 if line.number == line_count(text) && line.bytes.starts_with(b"{") => {
                format!("The last line, {number}, is incomplete, and is left out: {shown}\n")
            }
            1 => format!("Line {number} is not a record, and is left out: {shown}\n"),
            _ => format!(
                "{} lines are not records, and are left out. The first is {number}: {shown}\n",
                thousands(strays)
            ),
        }
    });
    let caveat =
        (broken > 0).then(|| format!("jq does not see {}: not valid JSON.\n", pluralize(broken, "line")));
    let summary = format!("It is JSON Lines: jq sees an array of {}.\n", pluralize(records, "record"));
    Some(JsonProjection {
        json: json.into(),
        summary,
        notes: notes.unwrap_or_default(),
        caveat,
        source: Source::JsonLines { has_stray_lines: strays > 0 },
    })
}
