//! Tells which agent wrote a file, and has that agent's module read it.

mod claude_code;
mod codex;
mod gemini;
mod opencode;
mod request;

use freeboard_fit::Target;
use freeboard_json::{Json, Kind, Value};
use freeboard_util::text::decode_utf16;

use super::{ReplayError, Transcript};

/// How Zstandard's and gzip's files start.
const COMPRESSED: [&[u8]; 2] = [b"\x28\xb5\x2f\xfd", b"\x1f\x8b"];

/// The form in which one agent writes a session: as one record, or as one on each line.
struct Format {
    /// Whether only this agent would have written the record.
    recognizes: fn(Value) -> bool,
    read: fn(&[Value]) -> Transcript,
}

static FORMATS: [Format; 4] = [claude_code::FORMAT, codex::FORMAT, gemini::FORMAT, opencode::FORMAT];

/// Reads a transcript, or else a request for `target`.
pub(crate) fn read(bytes: &[u8], target: &Target) -> Result<Transcript, ReplayError> {
    if COMPRESSED.iter().any(|start| bytes.starts_with(start)) {
        return Err(ReplayError::Compressed);
    }
    let converted = decode_utf16(bytes).or_else(|| decode_utf16(&bytes[..bytes.len() & !1]));
    let bytes = converted.as_ref().map_or(bytes, String::as_bytes);
    if bytes.trim_ascii().is_empty() {
        return Err(ReplayError::Empty);
    }
    let (documents, damaged_lines) =
        Json::parse(bytes).map_or_else(|_| parse_lines(bytes), |json| (vec![json], Vec::new()));
    let mut records = Vec::from_iter(documents.iter().map(Json::root));
    // As `jq --slurp` leaves the lines.
    if let [list] = records[..]
        && list.kind() == Kind::Array
    {
        records = list.items().collect();
    }
    match records.iter().find_map(|&record| FORMATS.iter().find(|format| (format.recognizes)(record))) {
        Some(format) => {
            let mut transcript = (format.read)(&records);
            transcript.damaged_lines = damaged_lines;
            Ok(transcript)
        }
        None => request::read(bytes, target),
    }
}

/// The objects, and the numbers of the lines that hold something else.
fn parse_lines(bytes: &[u8]) -> (Vec<Json<'_>>, Vec<usize>) {
    let mut documents = Vec::new();
    let mut damaged = Vec::new();
    let mut start = 0;
    for (index, end) in memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).enumerate() {
        let line = bytes[start..end].trim_ascii();
        start = end + 1;
        match Json::parse(line) {
            Ok(json) if json.root().kind() == Kind::Object => documents.push(json),
            _ if line.is_empty() => {}
            _ => damaged.push(index + 1),
        }
    }
    (documents, damaged)
}
