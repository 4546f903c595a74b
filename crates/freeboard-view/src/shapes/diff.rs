//! Unified diffs: each file, with its added and removed lines.

use std::collections::{BTreeMap, BTreeSet};

use freeboard_util::format::{pluralize, span, thousands};

use crate::digest::{Digest, Section, SectionKind};
use crate::outline::Outline;
use crate::shapes::common::Sample;
use crate::text::{display, ends, head, line_count, numbered};

/// With more files than this, they are summed up by folder too.
const MANY_FILES: usize = 80;

#[derive(Default)]
pub(super) struct FileDiff {
    pub(super) name: String,
    first: usize,
    pub(super) added: usize,
    pub(super) removed: usize,
    change: String,
    has_names: bool,
}

pub(super) fn detect(text: &[u8], sample: &Sample) -> bool {
    let marks: [&[u8]; 9] =
        [b" ", b"+", b"-", b"@@", b"diff ", b"index ", b"rename ", b"similarity ", b"new file"];
    sample.percent(|line| marks.iter().any(|mark| line.starts_with(mark))) >= 60
        && !files(head(text, 64 << 10)).is_empty()
}

pub(super) fn digest(text: &[u8]) -> Option<Digest> {
    let files = files(text);
    let outline = outline_of(&files, text);
    let first = files.first()?.first;
    let changes = |added: usize, removed: usize| format!("+{added} -{removed}");
    let mut largest_first = Vec::from_iter(files.iter().zip(&outline.parts));
    largest_first.sort_by_key(|(file, _)| std::cmp::Reverse(file.added + file.removed));
    let entries = largest_first.iter().map(|(file, part)| {
        let lines = span(part.first, part.last);
        (file.first, format!("{lines}: {} {}{}", file.name, changes(file.added, file.removed), file.change))
    });
    let mut folders = BTreeMap::<&str, [usize; 3]>::new();
    for file in files.iter().filter(|_| files.len() > MANY_FILES) {
        let end = file.name.match_indices('/').take(2).last().map_or(0, |(at, _)| at + 1);
        let sums = folders.entry(if end == 0 { "./" } else { &file.name[..end] }).or_default();
        *sums = [sums[0] + 1, sums[1] + file.added, sums[2] + file.removed];
    }
    let mut folders = Vec::from_iter(folders);
    folders.sort_by_key(|(_, [count, ..])| std::cmp::Reverse(*count));
    let folders = folders.iter().map(|(name, [count, added, removed])| {
        format!("{name} {} {}", pluralize(*count, "file"), changes(*added, *removed))
    });
    let sum = |of: fn(&FileDiff) -> usize| files.iter().map(of).sum();
    let added = pluralize(sum(|file| file.added), "line");
    let removed = thousands(sum(|file| file.removed));
    let distinct = files.iter().map(|file| &file.name).collect::<BTreeSet<_>>().len();
    let repeats = if distinct < files.len() {
        format!(", in {}", pluralize(files.len(), "change"))
    } else {
        String::new()
    };
    // A list that cannot be whole is only a guide, and need not be long.
    let share = if files.len() > MANY_FILES { 2400 } else { 4000 };
    Some(Digest {
        summary: format!(
            "It is a diff of {}{repeats}: {added} added, {removed} removed.\n",
            pluralize(distinct, "file")
        ),
        sections: vec![
            ends::opening(numbered(text).take(first - 1), 700),
            Section::list("folders", 800, folders),
            Section::new("files", SectionKind::List(files.len()), share).of(entries),
        ],
        calls: outline.example("One file", None).into_iter().collect(),
        ..Digest::default()
    })
}

pub(super) fn outline(text: &[u8]) -> Outline {
    outline_of(&files(text), text)
}

fn outline_of(files: &[FileDiff], text: &[u8]) -> Outline {
    let mut outline = Outline::default();
    for file in files.iter() {
        outline.open(file.first, 0, || file.name.clone());
    }
    outline.close(0, line_count(text));
    outline
}

pub(super) fn files(text: &[u8]) -> Vec<FileDiff> {
    // The lines that the hunk has yet to give. Without them, a removed line of `-- x` would pass for a name.
    let mut files = Vec::<FileDiff>::new();
    let mut old_left = 0usize;
    let mut new_left = 0usize;
    let mut old_name = None;
    let mut is_merge = false;
    for line in numbered(text) {
        let bytes = &*display::plain(line.bytes);
        if let Some(file) = files.last_mut().filter(|_| old_left + new_left > 0)
            && let mark @ (b' ' | b'+' | b'-' | b'\\') = bytes.first().copied().unwrap_or(b' ')
        {
            file.added += usize::from(mark == b'+');
            file.removed += usize::from(mark == b'-');
            old_left = old_left.saturating_sub(usize::from(matches!(mark, b' ' | b'-')));
            new_left = new_left.saturating_sub(usize::from(matches!(mark, b' ' | b'+')));
            continue;
        }
        // A merge has a column of marks for each parent.
        is_merge = bytes.starts_with(b"@@@") || (is_merge && !bytes.starts_with(b"diff "));
        if let Some(file) = files.last_mut().filter(|_| is_merge) {
            file.added += usize::from(head(bytes, 2).contains(&b'+'));
            file.removed += usize::from(head(bytes, 2).contains(&b'-'));
            continue;
        }
        old_left = 0;
        new_left = 0;
        let before = old_name.take();
        if let Some(names) = bytes.strip_prefix(b"diff --git ") {
            // The two names are of one length unless the file is renamed, and then a later line tells.
            files.push(FileDiff {
                name: name(&names[names.len() / 2..]),
                first: line.number,
                ..FileDiff::default()
            });
        } else if let Some(names) =
            bytes.strip_prefix(b"Binary files ").filter(|_| files.last().is_none_or(|file| file.has_names))
        {
            let names = names.strip_suffix(b" differ").unwrap_or(names);
            let new = memchr::memmem::rfind(names, b" and ").map_or(names, |at| &names[at + 5..]);
            files.push(FileDiff {
                name: name(new),
                first: line.number,
                change: ", binary".into(),
                has_names: true,
                ..FileDiff::default()
            });
        } else if let Some(old) = bytes.strip_prefix(b"--- ") {
            old_name = Some(name(old));
        } else if let Some((new, old)) = bytes.strip_prefix(b"+++ ").map(name).zip(before) {
            if files.last().is_none_or(|file| file.has_names || file.first + 8 < line.number) {
                files.push(FileDiff { first: line.number - 1, ..FileDiff::default() });
            }
            let last = files.len() - 1;
            files[last].name = if new == "/dev/null" { old } else { new };
            files[last].has_names = true;
        } else if let Some(file) = files.last_mut() {
            (old_left, new_left) = hunk_lens(bytes).unwrap_or_default();
            file.note(bytes);
        }
    }
    files
}

impl FileDiff {
    fn note(&mut self, line: &[u8]) {
        let changes_by_sign =
            [("new file mode", ", new"), ("deleted file mode", ", deleted"), ("Binary files", ", binary")];
        if let Some((_, change)) = changes_by_sign.iter().find(|(sign, _)| line.starts_with(sign.as_bytes()))
        {
            self.change = (*change).into();
        } else if let Some(old) = line.strip_prefix(b"rename from ") {
            self.change = format!(", renamed from {}", display::shown(old, 200));
        } else if let Some(new) = line.strip_prefix(b"rename to ") {
            self.name = display::shown(new, 200);
        }
    }
}

/// Without git's prefix and quotes, and without the time that `diff` puts after it.
fn name(written: &[u8]) -> String {
    let name =
        display::shown(written.trim_ascii().split(|&byte| byte == b'\t').next().unwrap_or_default(), 200);
    let name = name.trim_matches('"');
    name.strip_prefix("a/").or(name.strip_prefix("b/")).unwrap_or(name).into()
}

/// From `@@ -5,7 +5,8 @@`.
fn hunk_lens(line: &[u8]) -> Option<(usize, usize)> {
    let mut ranges = line.strip_prefix(b"@@ -")?.split(|&byte| byte == b' ');
    let mut len = || {
        let range = str::from_utf8(ranges.next()?).ok()?;
        range.split_once(',').map_or(Some(1), |(_, len)| len.parse::<u32>().ok().map(|len| len as usize))
    };
    len().zip(len())
}
