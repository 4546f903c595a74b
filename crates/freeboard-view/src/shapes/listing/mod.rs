//! Lists that tools print, whose items are records: matches, paths and commits.

mod commits;
mod matches;
mod paths;

use std::collections::HashMap;

use freeboard_util::format::{pluralize, thousands};

use crate::digest::{Digest, Section, SectionKind};
use crate::outline::Outline;
use crate::text::{Line, display};

/// This many lines that are no items are let pass, and one more for each twenty items.
const MAX_STRAY_LINES: usize = 5;
const COUNTS_LEN: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Commits,
    Matches,
    Paths,
}

#[derive(Debug)]
pub(crate) struct Listing<'a> {
    kind: Kind,
    text: &'a [u8],
    unparsed: UnparsedLines<'a>,
}

/// The lines that are no part of any item, such as a tool's warnings.
#[derive(Debug, Default)]
struct UnparsedLines<'a>(Vec<Line<'a>>);

impl<'a> UnparsedLines<'a> {
    /// `None` if that is too many among this many `items`.
    fn add(&mut self, line: Line<'a>, items: usize) -> Option<()> {
        self.0.push(line);
        (self.0.len() <= MAX_STRAY_LINES + items / 20).then_some(())
    }
}

impl<'a> Listing<'a> {
    /// The output of `git log`. If it `is_like_log`, a hash at the start of each line is not enough.
    pub(super) fn commits(text: &'a [u8], is_like_log: bool) -> Option<Self> {
        Some(Self { kind: Kind::Commits, text, unparsed: commits::detect(text, is_like_log)? })
    }

    /// The output of `grep` or `rg`. If it `is_like_table`, each line needs a file and a number.
    pub(super) fn matches(text: &'a [u8], is_like_table: bool) -> Option<Self> {
        Some(Self { kind: Kind::Matches, text, unparsed: matches::detect(text, is_like_table)? })
    }

    /// The output of `find`.
    pub(super) fn paths(text: &'a [u8]) -> Option<Self> {
        Some(Self { kind: Kind::Paths, text, unparsed: paths::detect(text)? })
    }

    pub(super) fn digest(&self) -> Digest {
        let mut digest = match self.kind {
            Kind::Commits => commits::digest(self.text),
            Kind::Matches => matches::digest(self.text),
            Kind::Paths => paths::digest(self.text),
        };
        if self.has_unparsed_lines() {
            let lines = self
                .unparsed
                .0
                .iter()
                .map(|line| format!("{}: {}", line.number, display::shown(line.bytes, 200)));
            digest.sections.push(Section::list("other lines", 500, lines));
        }
        digest
    }

    /// The items, as a JSON array of objects.
    pub(super) fn json(&self) -> Vec<u8> {
        let mut json = vec![b'['];
        let push = |record: String| {
            json.extend((json.len() > 1).then_some(b','));
            json.extend_from_slice(record.as_bytes());
        };
        match self.kind {
            Kind::Commits => commits::each_record(self.text, push),
            Kind::Matches => matches::each_record(self.text, push),
            Kind::Paths => paths::each_record(self.text, push),
        }
        json.push(b']');
        json
    }

    pub(super) fn caveat(&self) -> String {
        let Some(first) = self.unparsed.0.first() else { return String::new() };
        let count = pluralize(self.unparsed.0.len(), "other line");
        format!(
            "The records leave out {count}, from line {}: {}\n",
            first.number,
            display::shown(first.bytes, 100)
        )
    }

    pub(super) fn outline(&self) -> Outline {
        if self.is_commits() { commits::outline(self.text) } else { Outline::default() }
    }

    pub(super) fn is_commits(&self) -> bool {
        self.kind == Kind::Commits
    }

    pub(super) fn has_unparsed_lines(&self) -> bool {
        !self.unparsed.0.is_empty()
    }

    /// Whether `line` only quotes a file or a commit, and so reports no failure whatever its words.
    pub(super) fn quotes(&self, line: Line) -> bool {
        self.kind != Kind::Paths
            && self.unparsed.0.binary_search_by_key(&line.number, |stray| stray.number).is_err()
    }
}

/// A list of names with their counts, the largest first.
fn count_section<'a>(
    title: &str,
    share: usize,
    counts: impl IntoIterator<Item = (&'a [u8], usize)>,
) -> Section {
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    let entries =
        counts.iter().map(|(name, count)| format!("{} {}", display::shown(name, 200), thousands(*count)));
    Section::new(title, SectionKind::List(counts.len()), share).of(entries.enumerate())
}

/// Sums the counts of paths by folder, at the deepest level that has few enough folders to list.
fn by_folder<'a>(paths: impl Iterator<Item = (&'a [u8], usize)> + Clone) -> HashMap<&'a [u8], usize> {
    const MAX_FOLDERS: usize = 25;
    const MAX_DEPTH: usize = 20;
    let mut chosen = HashMap::new();
    for depth in 1..=MAX_DEPTH {
        let mut folders = HashMap::new();
        let mut is_deepest = true;
        for (path, count) in paths.clone() {
            let mut slashes = memchr::memchr_iter(b'/', path);
            let folder = slashes.by_ref().take(depth).last().map_or(&b"./"[..], |at| &path[..=at]);
            is_deepest &= slashes.next().is_none();
            *folders.entry(folder).or_default() += count;
        }
        // A few folders of which one has nearly all say nothing.
        let total: usize = chosen.values().sum();
        let is_telling = chosen.values().all(|count| count * 10 < total * 8);
        if folders.len() > MAX_FOLDERS && depth > 1 && is_telling {
            break;
        }
        chosen = folders;
        if is_deepest || chosen.len() > 4 * MAX_FOLDERS {
            break;
        }
    }
    chosen
}

/// What follows the last dot in the name of a file.
fn extension(path: &[u8]) -> Option<&[u8]> {
    let len = path.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let (stem, extension) = path.split_at(path.len() - len);
    (stem.ends_with(b".") && len <= 10 && extension.iter().any(u8::is_ascii_alphabetic)).then_some(extension)
}
