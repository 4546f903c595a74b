//! The calls that lead on from a map.

use std::num::NonZeroUsize;

use freeboard_json::compact;
use freeboard_util::text::decode_lossy;

use super::path::{BasePath, Step, as_filter};
use super::profile::{Node, Profile};
use super::rows::Row;
use super::walk;
use crate::{Lines, Query};

/// Counting is suggested only where it is sure to finish in time.
const MAX_COUNTED_BYTES: usize = 64 << 20;
const MAX_COUNTED_RECORDS: usize = 500_000;

const CATEGORY_KEYS: [&[u8]; 8] =
    [b"state", b"status", b"type", b"kind", b"level", b"severity", b"category", b"language"];

/// The written steps to the largest of a row's values.
pub(crate) fn path_to_largest(row: &Row, profile: &Profile) -> String {
    let at = row.node.largest_at;
    let found = row.is_repeated.then(|| walk::paths_to(profile.json, vec![at]).remove(&at)).flatten();
    found.unwrap_or_else(|| row.path.clone())
}

/// The row of the outermost list or string that is most of the document, or else the largest.
pub(crate) fn bulk<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    let is_bulk = |row: &&Row| row.node.each.is_some() || row.node.strings.lengths.count > 0;
    rows.iter()
        .filter(|row| !row.is_repeated && !row.is_whole)
        .filter(is_bulk)
        .rev()
        .max_by_key(|row| row.node.bytes)
}

/// Queries into the bulk of the document, the most useful first. There is always one.
pub(crate) fn for_map(rows: &[Row], profile: &Profile, base: &BasePath) -> Vec<(String, Query)> {
    let at = |steps: &str| Query::jq(base.leading_to(steps));
    let as_text = |steps: &str| ("Read it".to_owned(), Query { lines: Some(Lines::ALL), ..at(steps) });
    let Some(row) = bulk(rows).filter(|row| row.node.bytes * 10 >= profile.root.bytes) else {
        return vec![match rows.iter().find(|row| !row.path.is_empty() && !row.is_repeated) {
            Some(largest) => ("The largest part".into(), at(&largest.path)),
            None => ("Read it".into(), as_written(base)),
        }];
    };
    let Some(each) = &row.node.each else { return vec![as_text(&row.path)] };
    let first = if row.node.is_keyed { row.node.first_key().map(Step::Key) } else { Some(Step::Index(0)) };
    let one = first.map(|step| ("One item".to_owned(), at(&format!("{}{}", row.path, step.written()))));
    let list = base.leading_to(&row.path) + if row.node.is_keyed { " | map(.)" } else { "" };
    let are_records = profile.json.len() <= MAX_COUNTED_BYTES && each.objects.count == each.count;
    let fields = each.fields.iter().filter(|_| are_records).map(|(key, field)| (*key, field));
    let count = by_category(&list, fields, each.count);
    let pages = ("In pages".to_owned(), at(&row.path).continued(0));
    one.into_iter().chain(count).chain([pages]).collect()
}

/// Reads all that `base` chose as text. Of all calls it is the one that needs no key.
pub(crate) fn as_written(base: &BasePath) -> Query {
    let jq = Some(base.leading_to("")).filter(|filter| filter != ".").map(|filter| filter + " | tojson");
    Query { jq, lines: Some(Lines::ALL), ..Query::default() }
}

/// A map of what `row` holds, at least as deep as this one.
pub(crate) fn map_of_row(row: &Row, profile: &Profile, base: &BasePath) -> Query {
    let max_depth = NonZeroUsize::new(profile.max_depth.max(super::profile::DEFAULT_DEPTH));
    Query { max_depth, ..Query::jq(base.leading_to(&path_to_largest(row, profile))) }
}

/// Counts the `records` of `list` by the field that sorts them into a few groups: by its name if one is usual,
/// else into the fewest. If one group is tiny, as errors are, also fetches that.
pub(crate) fn by_category<'n>(
    list: &str,
    fields: impl Iterator<Item = (&'n [u8], &'n Node<'n>)>,
    records: usize,
) -> Vec<(String, Query)> {
    let groups = |field: &Node| {
        Some(field.distinct.by_count().len())
            .filter(|groups| (2..=20).contains(groups) && groups * 2 <= field.count)
    };
    let candidates = fields.filter(|(key, field)| {
        key.len() <= 40
            && field.strings.lengths.count == records
            && field.strings.lengths.max <= 40
            && field.strings.dates.is_none()
    });
    let is_category_key = |key: &[u8]| CATEGORY_KEYS.contains(&&*key.to_ascii_lowercase());
    let chosen = candidates
        .filter_map(|(key, field)| Some((groups(field)?, key, field)))
        .min_by_key(|(groups, key, _)| (!is_category_key(key), *groups));
    let Some((_, key, field)) = chosen.filter(|_| records <= MAX_COUNTED_RECORDS) else { return Vec::new() };
    let step = Step::Key(key).written();
    let list = if list == "." { String::new() } else { format!("{list} | ") };
    let path = as_filter(&step);
    let name = decode_lossy(key);
    let label = step.strip_prefix('.').filter(|&label| label != "n").unwrap_or("value");
    let count = format!("{list}group_by({path}) | map({{{label}: .[0]{step}, n: length}})");
    let rarest = field
        .distinct
        .by_count()
        .pop()
        .filter(|(_, count)| is_category_key(key) && *count <= 10 && count * 50 <= records);
    let rarest = rarest.map(|(value, _)| {
        (format!("The rarest {name}"), Query::jq(format!("{list}map(select({path} == {}))", compact(value))))
    });
    [(format!("Count by {name}"), Query::jq(count))].into_iter().chain(rarest).collect()
}
