//! The output of `git log`: plain, with `--stat` or `-p`, or with `--oneline`.

use std::collections::HashSet;
use std::sync::LazyLock;

use freeboard_json::quote;
use freeboard_util::format::{pluralize, span};
use freeboard_util::text::decode_lossy;
use regex::bytes::Regex;

use super::UnparsedLines;
use crate::digest::{Digest, Section, SectionKind};
use crate::outline::Outline;
use crate::shapes::common::pattern;
use crate::shapes::diff;
use crate::text::{Line, display, numbered};
use crate::{Lines, Query};

const COMMITS_LEN: usize = 2400;
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^commit\ [0-9a-f]{7,64}($|\ \()"));

/// With `--graph`, the branches are drawn before it.
static ONE_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([|\\/\ ]*\*[-.|\\/\ ]*)?[0-9a-f]{7,40}\ \S"));

/// What git prints under a commit's heading: fields, the message, a diff or the names of files.
static DETAIL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^( [-+\ \\@] | (Author|AuthorDate|Commit|CommitDate|Date|Merge|Notes|Reflog|gpg)[:\ ]
          | (diff|index|new|old|deleted|similarity|dissimilarity|rename|copy|Binary|Submodule)\ | \w+\t | \S+$ )",
    )
});

static STAT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\ (\d+)\ files?\ changed(?:,\ (\d+)\ insertions?\(\+\))?(?:,\ (\d+)\ deletions?\(-\))?$")
});

/// The lines of one commit.
struct Entry<'a> {
    heading: Line<'a>,
    last_line: usize,
    details: &'a [u8],
}

#[derive(Default)]
struct Commit {
    hash: String,
    author: Option<String>,
    email: Option<String>,
    date: Option<String>,
    subject: String,
    body: String,
    files: Vec<String>,
    /// Lines added and removed, if the log shows them.
    changes: Option<(usize, usize)>,
}

fn heading_pattern(text: &[u8]) -> Option<&'static Regex> {
    let starts = |pattern: &&Regex| numbered(text).take(6).any(|line| pattern.is_match(line.bytes));
    [&*HEADING, &*ONE_LINE].into_iter().find(starts)
}

fn entries(text: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let pattern = heading_pattern(text).unwrap_or(&HEADING);
    let mut lines = numbered(text).skip_while(|line| !pattern.is_match(line.bytes)).peekable();
    std::iter::from_fn(move || {
        let heading = lines.next()?;
        let mut last = heading;
        while let Some(line) = lines.next_if(|line| !pattern.is_match(line.bytes)) {
            last = line;
        }
        let details = &text[heading.start + heading.bytes.len()..last.start + last.bytes.len()];
        Some(Entry { heading, last_line: last.number, details })
    })
}

pub(super) fn detect(text: &[u8], is_like_log: bool) -> Option<UnparsedLines<'_>> {
    let pattern = heading_pattern(text)?;
    let is_one_line = pattern.as_str() == ONE_LINE.as_str();
    let mut unparsed = UnparsedLines::default();
    let mut count = 0;
    for line in numbered(text).filter(|line| !line.is_blank()) {
        if pattern.is_match(line.bytes) {
            count += 1;
        } else if !DETAIL.is_match(line.bytes) && !line.bytes.iter().all(|byte| br"|\/_ ".contains(byte)) {
            unparsed.add(line, count)?;
        }
    }
    // Offsets, counters, and the hashes of `git blame` start lines too, but are not random.
    let are_hashes = || {
        let hashes = Vec::from_iter(entries(text).take(100).map(|entry| entry.hash_and_rest().0));
        let starts = HashSet::<u8>::from_iter(hashes.iter().filter_map(|hash| hash.first().copied()));
        HashSet::<&&[u8]>::from_iter(&hashes).len() == hashes.len()
            && starts.len() >= (hashes.len() / 3).min(8)
            && hashes.iter().filter(|hash| hash.iter().any(u8::is_ascii_alphabetic)).count() * 2
                > hashes.len()
    };
    (count >= 2 && (!is_one_line || (!is_like_log && are_hashes()))).then_some(unparsed)
}

impl<'a> Entry<'a> {
    fn hash_and_rest(&self) -> (&'a [u8], &'a [u8]) {
        let line = self.heading.bytes.strip_prefix(b"commit ").unwrap_or(self.heading.bytes);
        let line = &line[line.iter().take_while(|byte| !byte.is_ascii_hexdigit()).count()..];
        line.split_at(line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count())
    }

    fn commit(&self) -> Commit {
        let (hash, rest) = self.hash_and_rest();
        let mut commit = Commit { hash: decode_lossy(hash).into(), ..Commit::default() };
        let mut message = Vec::new();
        if !self.heading.bytes.starts_with(b"commit ") {
            message.push(decode_lossy(rest.trim_ascii()).into_owned());
        }
        let mut is_in_notes = false;
        for line in numbered(self.details).take_while(|line| !line.bytes.starts_with(b"diff --")) {
            let text = decode_lossy(line.bytes);
            let field = |name: &str| text.strip_prefix(name).map(str::trim);
            is_in_notes |= text.starts_with("Notes");
            if let Some(words) = text.strip_prefix("    ") {
                message.extend((!is_in_notes).then(|| words.to_owned()));
            } else if let Some(author) = field("Author:") {
                let (name, email) = author.rsplit_once(" <").unzip();
                commit.author = Some(name.unwrap_or(author).into());
                commit.email = email.map(|email| email.trim_end_matches('>').into());
            } else if let Some(date) = field("Date:").or(field("AuthorDate:")) {
                commit.date = Some(iso_8601(date).unwrap_or_else(|| date.into()));
            } else if let Some(stat) = STAT.captures(line.bytes) {
                let number = |index: usize| decode_lossy(stat.get(index)?.as_bytes()).parse().ok();
                commit.changes = Some((number(2).unwrap_or(0), number(3).unwrap_or(0)));
            } else if let Some((file, _)) =
                text.rsplit_once(" | ").or(text.rsplit_once('\t').map(|(a, b)| (b, a)))
            {
                commit.files.push(file.trim().into());
            } else if !text.is_empty() && !text.contains(' ') && text.contains(char::is_alphanumeric) {
                commit.files.push(text.into_owned());
            }
        }
        let diffs = diff::files(self.details);
        if !diffs.is_empty() {
            let added = diffs.iter().map(|file| file.added).sum();
            commit.changes = Some((added, diffs.iter().map(|file| file.removed).sum()));
            commit.files = diffs.into_iter().map(|file| file.name).collect();
        }
        if let Some((subject, body)) = message.split_first() {
            commit.subject.clone_from(subject);
            commit.body = body.join("\n").trim().into();
        }
        commit
    }
}

/// From git's default, `Mon Mar 2 10:00:00 2026 +0000`.
fn iso_8601(date: &str) -> Option<String> {
    let [_, month, day, time, year, zone] = Vec::from_iter(date.split_whitespace())[..] else { return None };
    let month = MONTHS.iter().position(|name| *name == month)? + 1;
    let (hours, minutes) = zone.split_at_checked(3)?;
    Some(format!("{year}-{month:02}-{day:0>2}T{time}{hours}:{minutes}"))
}

pub(super) fn digest(text: &[u8]) -> Digest {
    let count = entries(text).count();
    let mut previous = (None, None);
    let lines = entries(text).map(|entry| {
        let commit = entry.commit();
        let day = commit.date.map(|date| {
            date.split_once('T')
                .filter(|(day, _)| day.len() == 10)
                .map_or(date.clone(), |(day, _)| day.into())
        });
        let mut line = format!(
            "{}: {}",
            span(entry.heading.number, entry.last_line),
            &commit.hash[..commit.hash.len().min(8)]
        );
        for (own, above) in [(day, &mut previous.0), (commit.author, &mut previous.1)] {
            if let Some(own) = own.filter(|own| above.as_ref() != Some(own)) {
                line += &format!(" [{}]", display::shown(own.as_bytes(), 40));
                *above = Some(own);
            }
        }
        line += &format!(" {}", display::shown(commit.subject.as_bytes(), 100));
        if let Some((added, removed)) = commit.changes {
            let files = match &commit.files[..] {
                [] => String::new(),
                [file] => format!("{} ", display::shown(file.as_bytes(), 60)),
                files => format!("{} ", pluralize(files.len(), "file")),
            };
            line += &format!(" ({files}+{added} -{removed})");
        }
        (entry.heading.number, line)
    });
    let section = Section::new("commits", SectionKind::List(count), COMMITS_LEN).of(lines);
    let mut calls =
        vec![("More commits".into(), Query::jq("records | map([.hash[:8], .subject])".into()).continued(0))];
    let first = entries(text).next();
    let has_authors = first.as_ref().is_some_and(|first| first.commit().author.is_some());
    if let Some(first) = first.filter(|first| first.last_line > first.heading.number) {
        let lines = Some(Lines { first: first.heading.number, last: Some(first.last_line) });
        calls.push(("One commit".into(), Query { lines, ..Query::default() }));
    }
    let (fields, remark) = if has_authors {
        (
            "hash, author, email, date, subject, body, files, added, removed, line",
            "A date or an author holds until the next.\n",
        )
    } else {
        ("hash, subject, line", "")
    };
    Digest {
        summary: format!(
            "It is a git log of {}: records in jq gives {{{fields}}}.\n{remark}",
            pluralize(count, "commit")
        ),
        sections: vec![section],
        calls,
        ..Digest::default()
    }
}

pub(super) fn outline(text: &[u8]) -> Outline {
    let mut outline = Outline::default();
    for entry in entries(text) {
        outline.open(entry.heading.number, 0, || display::shown(entry.heading.bytes, 20));
        outline.close(0, entry.last_line);
    }
    outline
}

/// What the log does not show is left out, so that a filter that asks for it is told so.
pub(super) fn each_record(text: &[u8], mut visit: impl FnMut(String)) {
    let has_changes = entries(text).any(|entry| entry.commit().changes.is_some());
    let has_files = entries(text).any(|entry| !entry.commit().files.is_empty());
    for entry in entries(text) {
        let commit = entry.commit();
        let files = Vec::from_iter(commit.files.iter().map(|file| quote(file))).join(",");
        let changes = has_changes.then(|| commit.changes.unwrap_or_default());
        let fields = [
            ("hash", Some(quote(&commit.hash))),
            ("author", commit.author.as_deref().map(quote)),
            ("email", commit.email.as_deref().map(quote)),
            ("date", commit.date.as_deref().map(quote)),
            ("subject", Some(quote(&commit.subject))),
            ("body", commit.author.is_some().then(|| quote(&commit.body))),
            ("files", has_files.then(|| format!("[{files}]"))),
            ("added", changes.map(|(added, _)| added.to_string())),
            ("removed", changes.map(|(_, removed)| removed.to_string())),
            ("line", Some(entry.heading.number.to_string())),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("\"{name}\":{}", value?)));
        visit(format!("{{{}}}", Vec::from_iter(fields).join(",")));
    }
}
