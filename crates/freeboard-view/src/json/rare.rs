//! The values that few records have, and which records those are.

use std::collections::HashMap;

use freeboard_json::compact;

use super::describe::MAX_LISTED;
use super::rows::Row;
use super::walk;

/// A value is rare if at most one record in this many has it.
pub(crate) const RARITY: usize = 50;
/// The same in a field that is named as a status is, and that has one value in most records.
const STATUS_RARITY: usize = 8;
const MAX_ROWS: usize = 3;
const MAX_VALUES_PER_ROW: usize = 3;
const MAX_VALUE_LEN: usize = 60;
const STATUS_WORDS: [&str; 9] =
    ["stat", "phase", "result", "level", "severity", "health", "outcome", "conclusion", "reason"];

pub(crate) fn is_status_name(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    STATUS_WORDS.iter().any(|word| memchr::memmem::find(&name, word.as_bytes()).is_some())
}

/// By row, what to say of its rare values.
pub(super) struct RareValues(HashMap<usize, String>);

impl RareValues {
    pub(super) fn of(rows: &[Row], json: &[u8]) -> Self {
        let found = rows.iter().enumerate().map(|(index, row)| (index, rare_values(row)));
        let mut found = Vec::from_iter(found.filter(|(_, values)| !values.is_empty()));
        found.sort_by_key(|&(index, _)| {
            (!is_status_name(rows[index].key), rows[index].path.matches(['.', '[']).count())
        });
        found.truncate(MAX_ROWS);
        let places = |index: usize, value: &[u8]| rows[index].node.distinct.places(value);
        let offsets = found
            .iter()
            .flat_map(|(index, values)| values.iter().flat_map(|(value, _)| places(*index, value)));
        let paths = walk::paths_to(json, offsets.collect());
        let note = |index: usize, &(value, count): &(&[u8], usize)| {
            let list = rows[index].path.split("[]").next().unwrap_or_default().replace('?', "");
            let mut places = places(index, value);
            // Where they cannot all be told, one example will do.
            let are_all = places.len() == count;
            places.truncate(if are_all { count } else { 1 });
            let paths = places.iter().filter_map(|offset| paths.get(offset));
            let mut records = Vec::from_iter(paths.map(|path| record(path, &list)));
            records.dedup();
            let first = if are_all { "" } else { " first" };
            format!("{}{first} in {}", compact(value), records.join(" "))
        };
        let notes = found.iter().map(|(index, values)| {
            (*index, Vec::from_iter(values.iter().map(|value| note(*index, value))).join(", "))
        });
        Self(notes.collect())
    }

    pub(super) fn note(&self, row: usize) -> Option<&str> {
        self.0.get(&row).map(String::as_str)
    }
}

/// With their counts, the rarest first.
fn rare_values<'a>(row: &Row<'a>) -> Vec<(&'a [u8], usize)> {
    let node = row.node;
    let distinct = &node.distinct;
    let is_status = is_status_name(row.key);
    if !row.is_repeated
        || distinct.overflowed
        || node.count < 2 * STATUS_RARITY
        || (node.numbers.count > 0 && !is_status)
    {
        return Vec::new();
    }
    let counts = distinct.by_count();
    let is_usual = |&(_, count): &(&[u8], usize)| count * 3 >= node.count * 2;
    let rarity = if is_status && counts.first().is_some_and(is_usual) { STATUS_RARITY } else { RARITY };
    let rare = Vec::from_iter(counts.iter().rev().copied().filter(|(_, count)| count * rarity <= node.count));
    let stand_out = counts.len() <= if is_status { 3 * MAX_LISTED } else { MAX_LISTED }
        && rare.len() < counts.len()
        && rare.iter().map(|(_, count)| count).sum::<usize>() * 5 <= node.count;
    rare.into_iter()
        .filter(|(value, _)| stand_out && value.len() <= MAX_VALUE_LEN)
        .take(MAX_VALUES_PER_ROW)
        .collect()
}

/// The path of the record of `list` that holds `path`.
fn record(path: &str, list: &str) -> String {
    let index = path.strip_prefix(list).filter(|rest| matches!(rest.as_bytes(), [b'[', b'0'..=b'9', ..]));
    let end = index.and_then(|rest| rest.find(']')).map_or(path.len(), |len| list.len() + len + 1);
    freeboard_util::format::truncate(&super::path::as_filter(&path[..end]), 120).into_owned()
}
