//! The failures in a test report, such as JUnit's: each with its test, its message and the top of its stack.

use std::collections::HashMap;

use freeboard_util::format::{span, thousands};

use super::start_tag;
use crate::digest::{Section, SectionKind};
use crate::log::{is_library_frame, signature};
use crate::text::{display, head, line_breaks, numbered};

/// The elements that report one.
pub(super) const NAMES: [&str; 2] = ["failure", "error"];
const MAX_SECTION_LEN: usize = 5500;
const MAX_TEXT_LINES: usize = 6;
const MAX_NAMES: usize = 20;
/// Further failures are counted by the list of elements alone.
pub(super) const MAX_FAILURES: usize = 20_000;

/// `places` are where each failure starts, and where its parent does, in order.
pub(super) fn section(text: &[u8], places: &[(usize, usize)]) -> Option<Section> {
    let mut groups = Vec::<Vec<(usize, usize)>>::new();
    let mut by_cause = HashMap::new();
    for &(at, parent) in places {
        let tag = start_tag(text, at, 600);
        let cause =
            (signature(tag.as_bytes()), content(text, at).next().map(|line| signature(line.as_bytes())));
        let index = *by_cause.entry(cause).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push((at, parent));
    }
    let entries = groups.iter().map(|group| {
        let (at, parent) = group[0];
        let line = |at: usize| line_breaks(&text[..at]) + 1;
        let mut entry = format!(
            "{}: {} {}",
            span(line(parent), line(at)),
            start_tag(text, parent, 240),
            start_tag(text, at, 400)
        );
        // The more causes there are, the less each can say.
        let lines = Vec::from_iter(content(text, at).take(if groups.len() > 8 { 1 } else { MAX_TEXT_LINES }));
        entry += &lines.join("\n  ");
        if group.len() > 1 {
            let names = Vec::from_iter(
                group[1..]
                    .iter()
                    .take(MAX_NAMES / groups.len().min(4))
                    .filter_map(|&(_, parent)| name(text, parent)),
            );
            let rest = if names.len() + 1 < group.len() { "; …" } else { "" };
            entry +=
                &format!("\n({} like this. The others: {}{rest})", thousands(group.len()), names.join("; "));
        }
        (at, entry)
    });
    let section = Section::new(
        "failures, each after its parent's tag",
        SectionKind::List(groups.len()),
        MAX_SECTION_LEN,
    );
    (!groups.is_empty()).then(|| section.of(entries).first())
}

/// The lines of text in the element at `at`, without the frames of libraries.
fn content(text: &[u8], at: usize) -> impl Iterator<Item = String> {
    let rest = head(&text[at..], 16 << 10);
    let tag_len = super::start_tag_len(rest);
    let rest = if rest[..tag_len].ends_with(b"/>") { &[][..] } else { rest[tag_len..].trim_ascii_start() };
    let (rest, end) = match rest.strip_prefix(b"<![CDATA[") {
        Some(data) => (data, &b"]]>"[..]),
        None => (rest, &b"<"[..]),
    };
    let rest = &rest[..memchr::memmem::find(rest, end).unwrap_or(rest.len())];
    let lines = numbered(rest).map(|line| line.bytes.trim_ascii());
    lines
        .filter(|line| !(line.is_empty() || line.starts_with(b"at ") && is_library_frame(line)))
        .map(|line| display::shown(line, 240))
}

fn name(text: &[u8], at: usize) -> Option<String> {
    let tag = start_tag(text, at, 900);
    Some(display::shown(tag.split_once(" name=\"")?.1.split('"').next()?.as_bytes(), 80))
}
