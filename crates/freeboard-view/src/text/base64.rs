//! Finds and describes base64, so that a view need not show it.

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use freeboard_util::format::{pluralize, thousands};
use freeboard_util::text::char_start;

use super::{file_type, head};

/// A shorter run may be a cursor, a key or a hash, which the reader needs.
const MIN_BASE64_LEN: usize = 200;
/// Mail wraps at 76 characters, certificates at 64, and other programs in between.
const WRAPPED_LENS: [usize; 5] = [60, 64, 70, 72, 76];

fn is_in_alphabet(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_' | b'=')
}

/// Long words, rules and hexadecimal have only some of the alphabet.
fn is_varied(run: &[u8]) -> bool {
    let has = |is: fn(&u8) -> bool| head(run, MIN_BASE64_LEN).iter().filter(|byte| is(byte)).count();
    has(u8::is_ascii_uppercase) * 8 > run.len().min(MIN_BASE64_LEN) && has(u8::is_ascii_lowercase) >= 3
}

pub(crate) fn is_all_base64(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    (line.len().is_multiple_of(4) || line.ends_with(b"=") || WRAPPED_LENS.contains(&line.len()))
        && line.len() <= 76
        && line.iter().all(is_in_alphabet)
}

pub(crate) fn is_wrapped_line(line: &[u8]) -> bool {
    WRAPPED_LENS.contains(&line.trim_ascii().len()) && is_all_base64(line) && is_varied(line)
}

/// The first `max_len` bytes or so of what a JSON string, still escaped, holds as base64 or as a `data:` URL.
pub fn from_base64(escaped: &[u8], max_len: usize) -> Option<Vec<u8>> {
    let start = memchr::memmem::find(&escaped[..escaped.len().min(200)], b";base64,").map_or(0, |at| at + 8);
    // Escapes and line breaks add less than half, and what is cut short here is beyond what is kept.
    let enough = &escaped[start..escaped.len().min(max_len.saturating_mul(3).saturating_add(start + 64))];
    let whole_escapes = enough
        .iter()
        .rev()
        .take(6)
        .position(|&byte| byte == b'\\')
        .filter(|_| start + enough.len() < escaped.len());
    let mut base64 =
        freeboard_json::unescape(&enough[..enough.len() - whole_escapes.map_or(0, |back| back + 1)])
            .into_owned();
    base64.retain(|byte| !byte.is_ascii_whitespace());
    base64.truncate((max_len / 3).saturating_mul(4));
    // Google's clients use the alphabet for URLs.
    for byte in &mut base64 {
        *byte = match *byte {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        };
    }
    let config = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(base64).ok()
}

/// Base64 that starts with `start` and has `len` characters, its padding among them.
pub(crate) fn described(start: &[u8], len: usize) -> String {
    format!("base64 of {}, {} characters", file_type::describe(&decoded(start)), thousands(len))
}

fn decoded(start: &[u8]) -> Vec<u8> {
    let unpadded = start.iter().take(8192).take_while(|byte| **byte != b'=').count() / 4 * 4;
    from_base64(&start[..unpadded], usize::MAX).unwrap_or_default()
}

/// The start and the length of the base64 that a whole string is, which may be wrapped or be a `data:` URL.
fn in_string(escaped: &[u8]) -> Option<(Vec<u8>, usize)> {
    let prefix = memchr::memmem::find(head(escaped, 100), b";base64,").map_or(0, |at| at + 8);
    let mut start = Vec::new();
    for (at, &byte) in head(&escaped[prefix..], 8192).iter().enumerate() {
        let is_escaped = at > 0 && escaped[prefix + at - 1] == b'\\';
        if byte != b'\\' && !(is_escaped && matches!(byte, b'n' | b'r')) {
            start.push(byte);
        }
    }
    let first_line = memchr::memmem::find(head(escaped, 200), b"\\n").unwrap_or(usize::MAX);
    let is_base64 = start.len() >= MIN_BASE64_LEN
        && first_line >= 60
        && start.iter().all(is_in_alphabet)
        && is_varied(&start);
    is_base64.then(|| (start, escaped.len() - prefix))
}

fn of_string(escaped: &[u8]) -> Option<String> {
    in_string(escaped).map(|(start, len)| described(&start, len))
}

/// The first `max_len` bytes or so of `text` once its base64 is described, and how many bytes of it are left.
pub(crate) fn masked(text: &[u8], max_len: usize) -> (Vec<u8>, usize) {
    let mut shown = Vec::new();
    let mut at = 0;
    while at < text.len() && shown.len() < max_len {
        let rest = &text[at..];
        let run = &rest[..rest.iter().take_while(|byte| is_in_alphabet(byte) || **byte == b'\\').count()];
        // What stands before an equals sign is a name, and not part of the value.
        let name_len = head(run, 40).iter().position(|&byte| byte == b'=').map(|at| at + 1);
        if let Some(described) =
            (name_len.is_none() && run.len() >= MIN_BASE64_LEN).then(|| of_string(run)).flatten()
        {
            shown.extend_from_slice(format!("[{described}]").as_bytes());
            at += run.len();
            continue;
        }
        let len = name_len.unwrap_or(run.len()).clamp(1, max_len - shown.len());
        shown.extend_from_slice(&rest[..len]);
        at += len;
    }
    let split = at - char_start(text, at);
    shown.truncate(shown.len().saturating_sub(split));
    (shown, text.len() - at + split)
}

/// Whether a JSON string is the base64 of a file of a kind that we know, and so is no cursor or key.
pub(crate) fn is_file(written: &[u8]) -> bool {
    let base64 = unquoted(written).and_then(in_string);
    base64.is_some_and(|(start, _)| file_type::is_known_file(&decoded(&start)))
}

/// For the values at one path of a map, of which `largest` is one.
pub(crate) fn of_strings(largest: &[u8], count: usize) -> Option<String> {
    let escaped = unquoted(largest)?;
    // A notebook keeps a file as a list of lines.
    if let Some(line) = escaped.strip_suffix(b"\\n").filter(|line| is_wrapped_line(line)) {
        return Some(format!(
            "{} of base64, of {}",
            pluralize(count, "line"),
            file_type::describe(&from_base64(line, usize::MAX)?)
        ));
    }
    let described = of_string(escaped)?;
    Some(if count == 1 {
        described
    } else {
        format!("{}, the largest {described}", pluralize(count, "string"))
    })
}

fn unquoted(written: &[u8]) -> Option<&[u8]> {
    written.strip_prefix(b"\"")?.strip_suffix(b"\"")
}
