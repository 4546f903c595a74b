//! Logs within JSON: a CI job's log as one string, a command's `stdout` and `stderr`, or a list of lines.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use freeboard_json::{Json, unescape};

use super::path::{self, as_filter};
use super::profile::{Node, Profile};
use super::rows::Rows;
use super::walk::walk;
use crate::digest::Digest;
use crate::log::Log;
use crate::shapes::{Shape, common::Sample};
use crate::{Query, RunStatus};

/// A shorter string is shown whole by the map.
const MIN_LOG_LEN: usize = 400;
const MAX_LOGS: usize = 6;
/// Logs are what the document is about if they are this many hundredths of it. An issue's text may quote one.
const MIN_PERCENT: usize = 30;
const MIN_LINES_IN_LIST: usize = 100;

/// The digests of the logs that are the bulk of the document, as one.
pub(crate) fn digest(profile: &Profile, status: Option<RunStatus>) -> Option<Digest> {
    let is_bulk = |len: usize| len * 100 >= profile.json.len() * MIN_PERCENT;
    let texts = if has_long_text(&profile.root, &is_bulk) {
        strings(profile.json)
    } else {
        Vec::from_iter(list_of_lines(profile, &is_bulk))
    };
    let mut logs = Vec::from_iter(texts.iter().filter_map(|(filter, text)| {
        // Beside a large stdout, a short stderr is too little to tell a shape by.
        let log = Shape::log(text, status).or_else(|| filter.ends_with("err").then(|| Log::read(text)))?;
        Some((filter, text.len(), log.digest(status)))
    }));
    if !is_bulk(logs.iter().map(|(_, len, _)| len).sum()) {
        return None;
    }
    logs.sort_by_key(|(_, _, digest)| !digest.has_failures);
    let mut all = Digest::default();
    for (filter, _, digest) in logs {
        all.summary += &digest.summary.replacen("It is a log", &format!("{filter} is a log"), 1);
        all.has_failures |= digest.has_failures;
        all.sections.extend(digest.sections.into_iter().map(|section| section.within(filter)));
        all.calls.extend(
            digest
                .calls
                .into_iter()
                .map(|(label, query)| (label, Query { jq: Some(filter.clone()), ..query })),
        );
    }
    all.calls.truncate(2);
    Some(all)
}

fn has_line_breaks(written: &[u8]) -> bool {
    written.starts_with(b"\"") && memchr::memmem::find_iter(written, b"\\n").nth(2).is_some()
}

fn has_long_text(node: &Node, is_bulk: &impl Fn(usize) -> bool) -> bool {
    is_bulk(node.bytes)
        && (node.largest.len() > 5 * MIN_LOG_LEN && has_line_breaks(&node.largest)
            || node.children().any(|child| has_long_text(child, is_bulk)))
}

/// The longest strings of several lines, each with the filter that gives it.
fn strings(json: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut longest = Vec::<(String, &[u8])>::new();
    walk(json, |visit| {
        let is_longer =
            |leaf: &[u8]| longest.get(MAX_LOGS - 1).is_none_or(|(_, shortest)| leaf.len() > shortest.len());
        if let Some(leaf) =
            visit.leaf.filter(|leaf| leaf.len() > MIN_LOG_LEN && is_longer(leaf) && has_line_breaks(leaf))
        {
            longest.push((as_filter(&visit.path()).into_owned(), leaf));
            longest.sort_by_key(|(_, leaf)| Reverse(leaf.len()));
            longest.truncate(MAX_LOGS);
        }
        ControlFlow::<()>::Continue(())
    });
    let usable = longest.into_iter().filter(|(filter, _)| filter.len() <= 200);
    usable.map(|(filter, leaf)| (filter, unescape(&leaf[1..leaf.len() - 1]).into_owned())).collect()
}

/// A long list of strings that look like a log's lines, joined, with the filter that joins them.
fn list_of_lines(profile: &Profile, is_bulk: &impl Fn(usize) -> bool) -> Option<(String, Vec<u8>)> {
    let is_list = |node: &Node| {
        node.each
            .as_ref()
            .is_some_and(|item| item.count >= MIN_LINES_IN_LIST && item.strings.lengths.count == item.count)
    };
    let rows = Rows::of(&profile.root, 0..usize::MAX);
    let row = rows
        .rows
        .iter()
        .find(|row| !row.is_repeated && !row.node.is_keyed && is_list(row.node) && is_bulk(row.node.bytes))?;
    let filter = as_filter(&row.path);
    let json = Json::parse(profile.json).ok()?;
    let mut text = Vec::new();
    for line in path::follow(json.root(), &path::plain(&filter)?)?.items() {
        text.extend_from_slice(&line.bytes()?);
        text.push(b'\n');
    }
    Sample::of(&text).is_log(&text).then(|| (format!(r#"{filter} | join("\n")"#), text))
}
