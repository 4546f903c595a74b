//! JSON Lines, and other runs of JSON values with nothing between them.

use freeboard_json::Cursor;
use freeboard_util::format::{pluralize, thousands};

use super::{Reading, log};
use crate::text::{Line, head, line_breaks, line_count, tidy};

/// This many lines that are no records are let pass anywhere: a title, a fence, a warning.
const FEW_STRAYS: usize = 5;

pub(super) fn read(text: &[u8]) -> Option<Reading<'_>> {
    let (mut json, mut records, mut at) = (Vec::new(), 0, 0);
    let (mut strays, mut first_stray, mut largest, mut wasted) = (0, None, 0, 0);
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
                (records, largest, at) = (records + 1, largest.max(record.len()), at + record.len());
            }
            _ if at == text.len() => break,
            _ => {
                wasted += value.map_or(0, |value| value.map_or_else(|fault| fault.offset, <[u8]>::len));
                (strays, first_stray) = (strays + 1, first_stray.or(Some(at)));
                if strays > FEW_STRAYS + records / 20 || wasted > text.len() / 2 {
                    return None;
                }
                let next = Line::at(text, at, 0).1.min(text.len());
                (broken, at) = (broken + usize::from(text[at] == b'{' && next < text.len()), next);
            }
        }
    }
    // One value with a few words or small values around it is another shape.
    if records < 2 || json.len() < text.len() / 2 || (strays > 0 && largest > text.len() / 2) {
        return None;
    }
    json.push(b']');
    let remarks = first_stray.map(|at| {
        let line = Line::at(text, at, line_breaks(&text[..at]) + 1).0;
        let (number, shown) = (thousands(line.number), tidy::shown(line.bytes, 160));
        match strays {
            1 if line.number == line_count(text) && line.bytes.starts_with(b"{") => {
                format!("The last line, {number}, is torn, and is left out: {shown}\n")
            }
            1 => format!("Line {number} is no record, and is left out: {shown}\n"),
            _ => format!(
                "{} lines are no records, and are left out. The first is {number}: {shown}\n",
                thousands(strays)
            ),
        }
    });
    let is_log = [r#""msg""#, r#""message""#, r#""log""#, r#""level""#]
        .iter()
        .any(|key| memchr::memmem::find(head(&json, 2000), key.as_bytes()).is_some());
    let errors = if is_log || strays > 1 { log::rarest_errors(text, 1) } else { String::new() };
    let caveat =
        (broken > 0).then(|| format!("jq does not see {}: not valid JSON.\n", pluralize(broken, "line")));
    let summary = format!("It is JSON Lines: jq sees an array of {}.\n", pluralize(records, "record"));
    Some(Reading { json: json.into(), summary, remarks: remarks.unwrap_or_default() + &errors, caveat })
}
