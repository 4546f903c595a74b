//! Puts into words what is at one path.

use freeboard_json::{compact_within, tokens};
use freeboard_util::format::{between, pluralize, thousands};
use freeboard_util::text::{char_start, decode_lossy};

use super::profile::Node;
use super::stats::{MAX_DISTINCT, SizeStats};
use crate::text::base64;

/// The longest lone value that is shown in full: enough for a cursor or a link.
const WHOLE_SCALAR_LEN: usize = 400;
const WHOLE_CONTAINER_LEN: usize = 100;
const SAMPLE_LEN: usize = 60;
/// Up to this many different values are each listed, if they are short.
pub(super) const MAX_LISTED: usize = 8;

/// Nobody wants the sum of identifiers, codes or coordinates.
const UNSUMMED_WORDS: [&str; 23] = [
    "id",
    "pid",
    "uid",
    "gid",
    "number",
    "index",
    "year",
    "code",
    "status",
    "port",
    "line",
    "version",
    "zip",
    "tz",
    "x",
    "y",
    "z",
    "lat",
    "latitude",
    "lon",
    "lng",
    "longitude",
    "rank",
];

/// The value itself, if there is just one at this path and it is small.
pub(crate) fn whole(node: &Node) -> Option<String> {
    let is_container = node.arrays.count + node.objects.count > 0;
    let max_len = if is_container { WHOLE_CONTAINER_LEN } else { WHOLE_SCALAR_LEN };
    compact_within(tokens(&node.largest), max_len)
        .filter(|_| node.count == 1 && !base64::is_file(&node.largest))
}

/// `key` is what the values stand under, if they are fields.
pub(crate) fn describe(node: &Node, key: &[u8]) -> String {
    let is_mixed = |count: usize| count < node.count;
    let with_count = |text: String, count: usize| {
        if is_mixed(count) { format!("{text} ({})", thousands(count)) } else { text }
    };
    let mut parts = Vec::new();
    if node.arrays.count > 0 {
        parts.push(with_count(arrays(node), node.arrays.count));
    }
    if node.objects.count > 0 {
        parts.push(with_count(objects(node), node.objects.count));
    }
    if let Some(listed) = listed(node) {
        parts.push(listed);
    } else {
        if node.numbers.count > 0 {
            parts.push(with_count(numbers(node, key), node.numbers.count));
        }
        if node.strings.lengths.count > 0 {
            parts.push(with_count(strings(node), node.strings.lengths.count));
        }
    }
    let words = [("true", node.trues), ("false", node.falses), ("null", node.nulls)];
    parts.extend(
        words.into_iter().filter(|(_, count)| *count > 0).map(|(word, count)| times(word, count, node)),
    );
    parts.join(", ")
}

fn times(value: &str, count: usize, node: &Node) -> String {
    if count == node.count { format!("always {value}") } else { format!("{value} ×{}", thousands(count)) }
}

fn entries(sizes: SizeStats, noun: &str) -> String {
    if sizes.min == sizes.max {
        pluralize(sizes.max, noun)
    } else {
        format!("{} {noun}s", between(sizes.min, sizes.max))
    }
}

fn arrays(node: &Node) -> String {
    match node.arrays {
        SizeStats { max: 0, .. } => "empty array".into(),
        sizes if sizes.min == sizes.max => format!("array of {}", entries(sizes, entry_noun(node))),
        sizes => format!("array of {}, {} in all", entries(sizes, entry_noun(node)), thousands(sizes.total)),
    }
}

fn objects(node: &Node) -> String {
    match node.first_key().filter(|_| node.is_keyed) {
        Some(key) => {
            let key = sample(&[b"\"", key, b"\""].concat());
            format!("object of {} by name, such as {key}", entries(node.objects, entry_noun(node)))
        }
        None => format!("object of {}", entries(node.objects, "key")),
    }
}

fn entry_noun(node: &Node) -> &'static str {
    let Some(each) = &node.each else { return "item" };
    let kinds = [
        (each.objects.count, "object"),
        (each.arrays.count, "array"),
        (each.strings.lengths.count, "string"),
        (each.numbers.count, "number"),
    ];
    kinds.into_iter().find(|(count, _)| *count == each.count).map_or("item", |(_, noun)| noun)
}

/// Every number and string with its count, if they are few and repeat.
fn listed(node: &Node) -> Option<String> {
    let counts = node.distinct.by_count();
    let len: usize = counts.iter().map(|(value, _)| value.len()).sum();
    let repeats = counts.first()?.1 > 1 || (node.count > 1 && len <= SAMPLE_LEN);
    (repeats && counts.len() <= MAX_LISTED && len <= 2 * SAMPLE_LEN + 10 * counts.len()).then(|| {
        let whole = |value| compact_within(tokens(value), usize::MAX).unwrap_or_default();
        counts.iter().map(|&(value, count)| times(&whole(value), count, node)).collect::<Vec<_>>().join(", ")
    })
}

fn numbers(node: &Node, key: &[u8]) -> String {
    let numbers = &node.numbers;
    let kind = if numbers.has_fractions { "number" } else { "integer" };
    let min = sample(&numbers.min.1);
    let max = sample(&numbers.max.1);
    let range = if min == max { min } else { format!("{min} to {max}") };
    let is_label = UNSUMMED_WORDS.contains(&last_word(key).as_str());
    let sum =
        numbers.sum().filter(|_| !is_label && !key.is_empty() && numbers.count > 1 && numbers.max.0 < 1e9);
    let sum = sum.map(|sum| format!(", sum {sum}")).unwrap_or_default();
    format!("{kind}, {range}{sum}")
}

/// The last word of a key in `snake_case` or `camelCase`, in lower case.
pub(super) fn last_word(key: &[u8]) -> String {
    let is_shouted = !key.iter().any(u8::is_ascii_lowercase);
    let start =
        key.iter().rposition(|byte| !(byte.is_ascii_lowercase() || is_shouted && byte.is_ascii_uppercase()));
    let word = if key.ends_with(b"ID") && !is_shouted { b"id" } else { &key[start.unwrap_or(0)..] };
    decode_lossy(word).trim_start_matches(|mark: char| !mark.is_ascii_alphabetic()).to_ascii_lowercase()
}

fn strings(node: &Node) -> String {
    let lengths = node.strings.lengths;
    let counts = node.distinct.by_count();
    if let Some([earliest, latest]) = &node.strings.dates {
        return format!("{} to {}", sample(earliest), sample(latest));
    }
    if let Some(described) = base64::of_strings(&node.largest, lengths.count) {
        return described;
    }
    let mut text = String::from("string");
    if node.count == 1 && lengths.max <= SAMPLE_LEN {
        return sample(&node.largest);
    }
    if node.count == 1 {
        let breaks = memchr::memchr_iter(b'\\', &node.largest).fold((0, 0), |(breaks, from), at| {
            if at < from {
                (breaks, from)
            } else {
                (breaks + usize::from(node.largest[at + 1] == b'n'), at + 2)
            }
        });
        let lines = breaks.0 + usize::from(!node.largest.ends_with(b"\\n\""));
        return format!("string of {}: {}", pluralize(lines, "line"), sample(&node.largest));
    }
    let counts: Vec<_> = counts.into_iter().filter(|(value, _)| value.starts_with(b"\"")).collect();
    if lengths.max > 2 * SAMPLE_LEN {
        text += &format!(" of {} bytes", between(lengths.min, lengths.max));
    }
    if !node.distinct.overflowed {
        text += &format!(", {}", pluralize(counts.len(), "value"));
    } else if counts.len() == MAX_DISTINCT && counts[0].1 > 1 {
        text += &format!(", over {MAX_DISTINCT} values");
    }
    // Counts are worth showing where some values stand out.
    let stands_out = |&&(value, count): &&(&[u8], usize)| {
        count > 1 && count * counts.len() * 2 > lengths.count * 3 && value.len() <= SAMPLE_LEN
    };
    let common: Vec<_> = counts
        .iter()
        .take(3)
        .filter(stands_out)
        .map(|&(value, count)| times(&sample(value), count, node))
        .collect();
    let example =
        counts.iter().map(|(value, _)| *value).find(|value| value.len() > 2).unwrap_or(&node.largest);
    format!("{text}, such as {}", if common.is_empty() { sample(example) } else { common.join(", ") })
}

/// The start of a number or string.
fn sample(written: &[u8]) -> String {
    if let Some(whole) = compact_within(tokens(written), SAMPLE_LEN) {
        return whole;
    }
    let Some(escaped) = written.strip_prefix(b"\"") else {
        return format!("{}…", decode_lossy(&written[..char_start(written, SAMPLE_LEN)]));
    };
    let text = freeboard_json::unescape(&escaped[..(escaped.len() - 1).min(8 * SAMPLE_LEN)]);
    format!("{}…", freeboard_json::quote(&decode_lossy(&text[..char_start(&text, SAMPLE_LEN)])))
}
