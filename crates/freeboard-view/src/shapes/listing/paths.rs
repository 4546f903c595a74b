//! A path on each line, as `find` and `git ls-files` print them.

use std::collections::HashMap;

use freeboard_json::quote;
use freeboard_util::format::{pluralize, thousands};
use freeboard_util::text::decode_lossy;

use super::{COUNTS_LEN, UnparsedLines, by_folder, count_section, extension};
use crate::Query;
use crate::digest::Digest;
use crate::text::{ends, numbered};

const MAX_PATH_LEN: usize = 4096;

fn first_step(path: &[u8]) -> &[u8] {
    &path[..path.iter().skip(1).position(|&byte| byte == b'/').map_or(path.len(), |at| at + 1)]
}

fn is_rooted(path: &[u8]) -> bool {
    path.starts_with(b"/") || path.starts_with(b"./")
}

fn is_path(line: &[u8]) -> bool {
    let is_rooted = is_rooted(line);
    // Such are a message about a path, a test's name, a URL and a list of strings.
    let is_mark =
        |pair: &[u8]| pair == b": " || (!is_rooted && matches!(pair, b"::" | b"  " | b":/" | b"\","));
    (1..=MAX_PATH_LEN).contains(&line.len())
        && !first_step(line).contains(&b' ')
        && !line.iter().any(u8::is_ascii_control)
        && !line.windows(2).any(is_mark)
}

fn paths(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    numbered(text).map(|line| line.bytes).filter(|line| is_path(line))
}

pub(super) fn detect(text: &[u8]) -> Option<UnparsedLines<'_>> {
    let mut unparsed = UnparsedLines::default();
    let mut count = 0;
    let mut plain = 0;
    let mut related = 0;
    let mut previous = &b""[..];
    for line in numbered(text).filter(|line| !line.is_blank()) {
        let path = line.bytes;
        if !is_path(path) {
            unparsed.add(line, count)?;
            continue;
        }
        count += 1;
        let is_plain = (is_rooted(path) || !path.contains(&b':'))
            && (!path.iter().any(|byte| b" ,".contains(byte)) || extension(path).is_some());
        plain += usize::from(is_plain && path.contains(&b'/') && path.iter().any(u8::is_ascii_alphabetic));
        // Base64 has slashes too, but no folders in common.
        related += usize::from(first_step(path) == first_step(previous) || extension(path).is_some());
        previous = path;
        if count > 1000 && plain * 10 < count {
            return None;
        }
    }
    (count >= 10 && plain * 10 >= count * 7 && related * 2 > count).then_some(unparsed)
}

pub(super) fn digest(text: &[u8]) -> Digest {
    let mut extensions = HashMap::<&[u8], usize>::new();
    for extension in paths(text).filter_map(extension) {
        *extensions.entry(extension).or_default() += 1;
    }
    let mut extensions = Vec::from_iter(extensions);
    extensions.sort_unstable_by_key(|&(extension, count)| (std::cmp::Reverse(count), extension));
    let common = extensions
        .iter()
        .take(8)
        .map(|(name, count)| format!(".{} ×{}", decode_lossy(name), thousands(*count)));
    let common = Vec::from_iter(common).join(", ");
    let common = if common.is_empty() { common } else { format!("Most end in: {common}.\n") };
    let folders = by_folder(paths(text).map(|path| (path, 1)));
    Digest {
        summary: format!(
            "It is a list of {}: records in jq gives {{path, folder, name}}.\n{common}",
            pluralize(paths(text).count(), "path")
        ),
        sections: vec![
            count_section("paths by folder", COUNTS_LEN, folders),
            ends::opening(numbered(text), 120),
        ],
        calls: vec![("Some paths".into(), Query::jq("records[:20] | map(.path)".into()))],
        ..Digest::default()
    }
}

pub(super) fn each_record(text: &[u8], mut visit: impl FnMut(String)) {
    for path in paths(text).map(decode_lossy) {
        let (folder, name) = path.trim_end_matches('/').rsplit_once('/').unwrap_or((".", &path));
        let folder = if folder.is_empty() { "/" } else { folder };
        visit(format!(r#"{{"path":{},"folder":{},"name":{}}}"#, quote(&path), quote(folder), quote(name)));
    }
}
