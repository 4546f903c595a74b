//! The brief map: the names that a first filter needs, what varies, and what stands out.

use std::collections::{HashMap, HashSet};

use freeboard_tokens::Tokenizer;
use freeboard_util::format::thousands;

use super::describe::{self, last_word};
use super::path::{BasePath, Step};
use super::profile::Node;
use super::rare::{RareValues, is_status_name};
use super::rows::{Row, is_link};
use super::suggestions;

/// The most tokens for the names of the records' own fields, and for those of any other object.
const MAX_OWN_NAMES_TOKENS: usize = 420;
const MAX_NESTED_NAMES_TOKENS: usize = 45;
/// A record with no more fields than this wraps the objects that have the real ones, as `metadata` and `spec` do.
const MAX_WRAPPER_FIELDS: usize = 6;
const MAX_LINES: usize = 80;
/// So many lone values are shown whatever else must go, cursors and totals first.
const MAX_REQUIRED_VALUES: usize = 4;
const PAGING_WORDS: [&str; 8] =
    ["cursor", "next", "token", "total", "count", "more", "truncated", "incomplete"];
/// Nobody learns anything from a sample of these.
const OPAQUE_WORDS: [&str; 10] =
    ["url", "id", "uid", "uuid", "guid", "sha", "hash", "digest", "integrity", "etag"];
const NAMING_WORDS: [&str; 6] = ["name", "title", "path", "key", "login", "message"];

/// The lines that a brief map may have, the most important first.
pub(super) struct BriefMap<'r, 'a> {
    rows: &'r [Row<'a>],
    base: &'r BasePath,
    lines: Vec<MapLine<'a>>,
    /// How many of them every brief map has.
    pub(super) required: usize,
}

struct MapLine<'a> {
    row: usize,
    /// Lower comes first. At 0 or below, it is required.
    rank: f32,
    contents: Contents<'a>,
}

enum Contents<'a> {
    /// The row, as the full map has it.
    Described(String),
    /// The fields of an object, and how many more it has. Those that other lines tell of are left out.
    Names(Vec<(&'a Node<'a>, String)>, usize),
    /// It has the fields of the object in this row.
    SameAs(usize),
}

impl<'r, 'a> BriefMap<'r, 'a> {
    /// `rows` must have one for every path.
    pub(super) fn of(rows: &'r [Row<'a>], json: &[u8], base: &'r BasePath, tokenizer: &Tokenizer) -> Self {
        let bulk = suggestions::bulk(rows);
        let depths = depths(rows, bulk);
        let records = bulk.and_then(|bulk| bulk.node.each.as_ref()).map_or(0, |each| each.count);
        let rare = RareValues::of(rows, json);
        let described = |index: usize, rank: f32| {
            let text = rows[index].written(&base.shown(&rows[index].path), rare.note(index));
            MapLine { row: index, rank, contents: Contents::Described(text) }
        };
        let mut lines = Vec::new();
        let mut first_with_keys = HashMap::new();
        let mut is_in_repeat = vec![false; rows.len()];
        let mut required_values = 0;
        for (index, row) in rows.iter().enumerate() {
            let depth = depths[index];
            is_in_repeat[index] = row.parent.is_some_and(|parent| is_in_repeat[parent]);
            if bulk.is_some_and(|bulk| std::ptr::eq(bulk, row)) {
                lines.push(described(index, -4.0));
            } else if rare.note(index).is_some() {
                let is_required =
                    is_status_name(row.key) || (depth < 2.0 && row.node.distinct.by_count().len() <= 4);
                lines.push(described(index, if is_required { -1.0 } else { 2.0 * depth - 0.85 }));
            } else if row.is_whole && is_for_paging(row) && required_values < MAX_REQUIRED_VALUES {
                required_values += 1;
                lines.push(described(index, -3.0));
            } else if is_in_repeat[index] {
                continue;
            } else if row.is_whole || row.node.fields.is_empty() {
                lines.extend(
                    penalty(row, rows, records)
                        .map(|penalty| described(index, 2.0 * depth.max(1.0) - 1.0 + penalty)),
                );
            } else {
                let mut keys = Vec::from_iter(row.node.fields.iter().map(|(key, _)| *key));
                keys.sort_unstable();
                let first =
                    if keys.len() > 2 { *first_with_keys.entry(keys).or_insert(index) } else { index };
                is_in_repeat[index] = first != index;
                let contents = if first == index {
                    names(row.node, depth < 1.0, tokenizer)
                } else {
                    Contents::SameAs(first)
                };
                // Nested objects that are a small part of their record can wait.
                let is_small = row.node.bytes * 50 < json.len();
                let rank = if depth == 0.0 { -2.0 } else { 2.0 * depth + f32::from(u8::from(is_small)) };
                lines.push(MapLine { row: index, rank, contents });
            }
        }
        lines.sort_by(|a, b| a.rank.total_cmp(&b.rank));
        lines.truncate(MAX_LINES);
        let required = lines.partition_point(|line| line.rank <= 0.0);
        Self { rows, base, lines, required }
    }

    pub(super) fn len(&self) -> usize {
        self.lines.len()
    }

    /// The `count` most important lines, in the order of the full map.
    pub(super) fn written(&self, count: usize) -> String {
        let mut lines = Vec::from_iter(&self.lines[..count]);
        lines.sort_by_key(|line| line.row);
        let has_line = |row: usize| lines.iter().any(|line| line.row == row);
        lines = Vec::from_iter(
            lines
                .iter()
                .copied()
                .filter(|line| !matches!(line.contents, Contents::SameAs(row) if !has_line(row))),
        );
        // A line's path names every field on the way to it.
        let on_paths =
            lines.iter().flat_map(|line| std::iter::successors(Some(line.row), |&row| self.rows[row].parent));
        let told = HashSet::<_>::from_iter(on_paths.map(|row| std::ptr::from_ref(self.rows[row].node)));
        let path = |row: usize| self.base.shown(&self.rows[row].path);
        let written = |line: &MapLine| {
            let row = &self.rows[line.row];
            let fields = match &line.contents {
                Contents::Described(text) => return Some(text.clone()),
                Contents::SameAs(other) => format!("fields as in {}", path(*other)),
                Contents::Names(names, more) => {
                    let untold = names.iter().filter(|(node, _)| !told.contains(&std::ptr::from_ref(*node)));
                    let mut untold = Vec::from_iter(untold.map(|(_, name)| name.clone()));
                    let which = if untold.len() < names.len() { "other fields" } else { "fields" };
                    untold.extend((*more > 0).then(|| format!("and {} more", thousands(*more))));
                    if untold.is_empty() {
                        return None;
                    }
                    format!("{which}: {}", untold.join(" "))
                }
            };
            let is_mixed = row.node.objects.count < row.node.count;
            let kinds = if is_mixed { describe::describe(row.node, row.key) + "; " } else { String::new() };
            Some(format!("| {} | {kinds}{fields}{} | |\n", path(line.row), row.presence_note()))
        };
        lines.iter().filter_map(|line| written(line)).collect()
    }
}

/// How far each row is from the top, or from the records of `bulk`, in fields. A list elsewhere counts extra.
fn depths(rows: &[Row], bulk: Option<&Row>) -> Vec<f32> {
    let mut depths = Vec::<f32>::with_capacity(rows.len());
    for row in rows {
        depths.push(row.parent.map_or(0.0, |index| {
            let parent = &rows[index];
            let is_item = parent.node.each.as_deref().is_some_and(|each| std::ptr::eq(each, row.node));
            let is_wrapped = parent.is_repeated
                && depths[index] < 1.0
                && parent.node.fields.len() <= MAX_WRAPPER_FIELDS
                && row.node.objects.count == parent.node.count;
            match is_item {
                true if bulk.is_some_and(|bulk| std::ptr::eq(bulk, parent)) => 0.0,
                true => depths[index] + 0.3,
                false if is_wrapped => depths[index] + 0.3,
                false => depths[index] + 1.0,
            }
        }));
    }
    depths
}

fn is_for_paging(row: &Row) -> bool {
    let path = row.path.to_ascii_lowercase();
    PAGING_WORDS.iter().any(|word| path.contains(word))
}

/// How much less the row of a plain value or a list is worth than that of a category. `None` if its name says enough.
fn penalty(row: &Row, rows: &[Row], records: usize) -> Option<f32> {
    let node = row.node;
    if !row.is_repeated {
        return Some(if row.is_whole && (node.bytes > 60 || node.nulls > 0) { 1.8 } else { 0.2 });
    }
    let values = node.distinct.by_count().len();
    let kinds = values + [node.trues, node.falses, node.nulls].iter().filter(|count| **count > 0).count();
    let word = last_word(row.key);
    let is_category = !node.distinct.overflowed && values <= describe::MAX_LISTED && values * 2 <= node.count;
    let by_kind = match () {
        () if node.arrays.count + node.objects.count > 0 => return None,
        // That all are running is worth saying too.
        () if is_status_name(row.key) && is_category && values > 0 => -0.5,
        () if kinds < 2 => return None,
        () if row.key == b"url" => 2.0,
        () if is_link(node) || (OPAQUE_WORDS.contains(&word.as_str()) && row.key != b"id") => return None,
        () if NAMING_WORDS.contains(&word.as_str()) => 0.0,
        () if is_category && values > 1 && node.numbers.count == 0 => 0.1,
        () if node.numbers.count > 0 => 0.2,
        () if node.strings.dates.is_some() || node.trues > 0 => 0.4,
        () => 0.7,
    };
    let is_sparse = (node.count - node.nulls) * 4 < row.presence.1.max(records);
    // Records tend to have their main fields first.
    let siblings = row.parent.map_or(&[][..], |parent| &rows[parent].node.fields);
    let place = siblings.iter().position(|(key, _)| *key == row.key).unwrap_or(0);
    Some(by_kind + 0.02 * place.min(25) as f32 + if is_sparse { 2.0 } else { 0.0 })
}

/// Links come last, and are only counted unless the fields are the records' own.
fn names<'a>(node: &'a Node<'a>, are_own: bool, tokenizer: &Tokenizer) -> Contents<'a> {
    let mut fields = Vec::from_iter(node.fields.iter().filter(|(_, field)| field.count > 0));
    let total = fields.len();
    fields.sort_by_key(|(_, field)| is_link(field));
    let mut tokens_left = if are_own { MAX_OWN_NAMES_TOKENS } else { MAX_NESTED_NAMES_TOKENS };
    let mut links = 0;
    let mut names = Vec::new();
    for (key, field) in fields.into_iter().filter(|(key, _)| key.len() <= 200) {
        let step = Step::Key(key).written();
        let kind = match () {
            () if field.arrays.count > 0 => "[]",
            () if field.objects.count > 0 => "{}",
            () => "",
        };
        let name = format!(" {}{kind}", step.strip_prefix('.').unwrap_or(&step));
        links += usize::from(is_link(field));
        match tokens_left.checked_sub(tokenizer.count(&name)) {
            Some(left) if are_own || links <= 2 => tokens_left = left,
            _ => break,
        }
        names.push((field, name[1..].to_owned()));
    }
    let more = total - names.len();
    Contents::Names(names, more)
}
