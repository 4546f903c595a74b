//! The `records` builtin: whether a filter calls it, and what it stands for in JSON.

use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_json::{Kind, Value};

use crate::json::path::{self, Step};

const NAME: &str = "records";
/// How deep in objects the records are looked for, and in how many of the largest members of each.
const MAX_DEPTH: usize = 6;
const MAX_MEMBERS_TRIED: usize = 4;
/// An object of this many objects holds records by name.
const MIN_KEYED: usize = 20;

/// Where `filter` calls `records`: not in a string, and not as a key, a variable or a definition of its own.
pub(crate) fn calls(filter: &str) -> Vec<usize> {
    let bytes = filter.as_bytes();
    let mut calls = Vec::new();
    // The open brackets, and `"` for a string.
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let name = path::identifier(&bytes[at..]);
        let mut len = 1;
        match (open.last(), byte) {
            (Some(b'"'), b'\\') => {
                open.extend(bytes.get(at + 1).filter(|next| **next == b'('));
                len = 2;
            }
            (Some(b'"'), b'"') => drop(open.pop()),
            (Some(b'"'), _) => {}
            (_, b'"' | b'(' | b'[' | b'{') => open.push(byte),
            (_, b')' | b']' | b'}') => drop(open.pop()),
            (_, b'#') => len = memchr::memchr(b'\n', &bytes[at..]).unwrap_or(bytes.len() - at),
            (inner, _) if name == NAME.as_bytes() => {
                let before = bytes[..at].trim_ascii_end();
                if before.ends_with(b"def") {
                    return Vec::new();
                }
                let is_key = inner == Some(&b'{') && matches!(before.last(), Some(b'{' | b','));
                calls.extend((!is_key && !matches!(bytes[..at].last(), Some(b'.' | b'$'))).then_some(at));
                len = name.len();
            }
            _ => len = name.len().max(1),
        }
        at += len;
    }
    calls
}

/// Whether `filter` starts with `records`, and so needs nothing else of the result.
pub(crate) fn starts(filter: &str) -> bool {
    calls(filter).first().is_some_and(|&at| filter[..at].trim_matches(['[', '(', ' ', '\n']).is_empty())
}

/// The filter that gives the main array of records in `root`.
pub(crate) fn filter_in(root: Value) -> Option<String> {
    let (_, steps, is_keyed) = largest(root, MAX_DEPTH)?;
    let path = path::as_filter(&steps);
    Some(if is_keyed { format!("{path} | to_entries | map({{key}} + .value)") } else { path.into() })
}

/// Its size, the written steps to it, and whether it is an object that holds the records by name.
fn largest(value: Value, depth: usize) -> Option<(usize, String, bool)> {
    let len = value.raw().len();
    if value.kind() == Kind::Array {
        let has_rows = value.items().take(100).any(|item| item.kind().is_container());
        return has_rows.then(|| (len, String::new(), false));
    }
    let mut members = Vec::from_iter(value.members());
    members.sort_by_key(|(_, member)| std::cmp::Reverse(member.raw().len()));
    let is_record =
        |(_, member): &(&[u8], Value)| member.kind() == Kind::Object && member.raw().len() * 2 < len;
    if members.len() >= MIN_KEYED && members.iter().all(is_record) {
        return Some((len, String::new(), true));
    }
    let below = members.into_iter().take(MAX_MEMBERS_TRIED).filter_map(|(key, member)| {
        let (len, steps, is_keyed) = largest(member, depth.checked_sub(1)?)?;
        Some((len, Step::Key(key).written() + &steps, is_keyed))
    });
    below.min_by_key(|(len, ..)| std::cmp::Reverse(*len))
}

/// Runs filters with `records` defined.
pub(crate) struct WithRecords<'a> {
    pub(crate) jq: &'a dyn Jq,
    /// The filter that gives the records, from the input.
    pub(crate) records: &'a str,
    /// The filter that gives what the program starts on, from the input.
    pub(crate) start: &'a str,
}

impl Jq for WithRecords<'_> {
    fn run(&self, program: &str, input: JqInput) -> JqOutcome {
        let Self { jq, records, start } = self;
        jq.run(&format!("({records}) as $__records | def {NAME}: $__records; {start} | {program}"), input)
    }
}
