//! The output of `grep` and `rg` on several files, with the file on each line or as a heading.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use freeboard_json::quote;
use freeboard_util::format::{pluralize, thousands};
use freeboard_util::text::decode_lossy;
use regex::bytes::Regex;

use super::{COUNTS_LEN, UnparsedLines, by_folder, count_section, extension};
use crate::Query;
use crate::digest::Digest;
use crate::shapes::common::pattern;
use crate::text::{Line, ends, head, numbered};

/// With more files than this, they are summed up by folder too.
const MANY_FILES: usize = 30;

/// The start of a line around a match, as `grep -C` prints it.
static CONTEXT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[^\s:]*( \.[a-zA-Z]\w*-\d+- | /[a-zA-Z]+-\d+-[^\s:/.]*(\s|:|$) )"));

/// What a compiler or a linter says after a place: a space and a sentence, a level, or a rule's code.
static DIAGNOSTIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^( \d+(-\d+)?:\ | \ [^\s*] | \ \ [A-Z].*\]$ | (\d+:)?((?i:error|warning|note|fatal)[:\[] | [A-Z]{1,3}\d{3,4}[:\ ]) )",
    )
});

struct Match<'a> {
    file: &'a [u8],
    line: Option<usize>,
    text: &'a [u8],
}

/// The number that `text` starts with, and what follows the `mark` after it.
fn leading_number(text: &[u8], mark: u8) -> Option<(usize, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let number = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('0'))?.parse().ok()?;
    Some((number, rest.strip_prefix(&[mark])?))
}

/// A name with no folder and no extension, such as `Makefile`, is a file only if a line number follows.
fn is_file(name: &[u8], has_number: bool) -> bool {
    let first_step = name.split(|&byte| byte == b'/').next().unwrap_or_default();
    let is_plain = |byte: &u8| !byte.is_ascii_control() && !b"\"<>|=".contains(byte);
    name.iter().all(is_plain)
        && !first_step.iter().any(|byte| b" [(,".contains(byte))
        && (extension(name).is_some()
            || (!name.contains(&b' ') && name.contains(&b'/') && name.iter().any(u8::is_ascii_alphabetic))
            || (has_number && !name.is_empty() && name.iter().all(u8::is_ascii_alphabetic)))
}

fn with_file(line: &[u8]) -> Option<Match<'_>> {
    let drive = if matches!(line, [_, b':', b'\\', ..]) { 2 } else { 0 };
    let (file, rest) = line.split_at(drive + memchr::memchr(b':', head(&line[drive..], 1000))?);
    let (line, text) =
        leading_number(&rest[1..], b':').map_or((None, &rest[1..]), |(line, text)| (Some(line), text));
    // Such are `tests/a.py::test_b` and `grep: a: Is a directory`.
    let is_other = line.is_none() && (text.starts_with(b":") || file.contains(&b' '));
    (is_file(file, line.is_some()) && !is_other).then_some(Match { file, line, text })
}

/// The name of a file may have such dashes and digits too.
fn is_context(line: &[u8]) -> bool {
    CONTEXT.is_match(line)
        && !with_file(line).is_some_and(|found| found.line.is_some() && !found.file.contains(&b' '))
}

/// Visits each match until `visit` gives `None`. Returns the other lines, or `None` if they are too many.
fn scan<'a>(text: &'a [u8], mut visit: impl FnMut(Match<'a>) -> Option<()>) -> Option<UnparsedLines<'a>> {
    let is_numbered =
        |line: Line| leading_number(line.bytes, b':').or(leading_number(line.bytes, b'-')).is_some();
    let mut unparsed = UnparsedLines::default();
    let mut heading = None;
    let mut count = 0;
    for line in numbered(text).filter(|line| !line.is_blank() && line.bytes != b"--") {
        let bytes = line.bytes;
        let found = match heading.zip(leading_number(bytes, b':')) {
            Some((file, (line, text))) => Some(Match { file, line: Some(line), text }),
            None if (heading.is_some() && is_numbered(line)) || is_context(bytes) => continue,
            None => with_file(bytes),
        };
        if let Some(found) = found {
            count += 1;
            visit(found)?;
        } else if is_file(bytes, true) && line.following(text).next().is_some_and(is_numbered) {
            heading = Some(bytes);
        } else {
            unparsed.add(line, count)?;
        }
    }
    Some(unparsed)
}

pub(super) fn detect(text: &[u8], is_like_table: bool) -> Option<UnparsedLines<'_>> {
    let mut count = 0;
    let mut numbered = 0;
    let mut with_extension = 0;
    let mut unlike = 0;
    let mut out_of_order = 0;
    let mut files = HashSet::new();
    let mut previous = (&b""[..], None);
    let unparsed = scan(text, |found| {
        count += 1;
        numbered += usize::from(found.line.is_some());
        with_extension += usize::from(extension(found.file).is_some());
        // `grep -c` gives a count where the text would be.
        let is_count = found.line.is_none() && found.text.iter().all(u8::is_ascii_digit);
        unlike += usize::from(is_count || DIAGNOSTIC.is_match(found.text));
        // A search goes through each file once. A log that names its source lines does not.
        let is_in_order =
            if found.file == previous.0 { found.line >= previous.1 } else { files.insert(found.file) };
        out_of_order += usize::from(!is_in_order);
        previous = (found.file, found.line);
        (count < 1000 || unlike * 2 < count).then_some(())
    })?;
    let has_folders = files.iter().any(|file| file.contains(&b'/'));
    // Any other line may be a table's header.
    let is_message = |line: &Line| memchr::memmem::find(line.bytes, b": ").is_some();
    let is_sure = if numbered * 10 >= count * 9 {
        (has_folders || with_extension * 2 > count) && (!is_like_table || unparsed.0.iter().all(is_message))
    } else {
        has_folders && with_extension * 10 >= count * 7 && !is_like_table
    };
    (is_sure && count >= 10 && unlike * 4 < count && out_of_order * 10 <= count).then_some(unparsed)
}

pub(super) fn digest(text: &[u8]) -> Digest {
    let mut files = HashMap::<&[u8], usize>::new();
    scan(text, |found| {
        *files.entry(found.file).or_default() += 1;
        Some(())
    });
    let counts = || files.iter().map(|(file, count)| (*file, *count));
    let has_many = files.len() > MANY_FILES;
    let mut sections =
        vec![count_section("matches by file", if has_many { COUNTS_LEN } else { 1400 }, counts())];
    if has_many {
        sections.push(count_section("matches by folder", COUNTS_LEN, by_folder(counts())));
    }
    sections.push(ends::opening(numbered(text), 200));
    let file = counts().max_by_key(|&(file, count)| (count, std::cmp::Reverse(file))).unwrap_or_default().0;
    let filter = format!(r#"records[] | select(.file == {}) | [.line, .text]"#, quote(&decode_lossy(file)));
    Digest {
        summary: format!(
            "It is {} matching lines in {}: records in jq gives {{file, line, text}}.\n",
            thousands(files.values().sum()),
            pluralize(files.len(), "file")
        ),
        sections,
        calls: vec![("One file".into(), Query::jq(filter))],
        ..Digest::default()
    }
}

pub(super) fn each_record(text: &[u8], mut visit: impl FnMut(String)) {
    scan(text, |found| {
        let file = quote(&decode_lossy(found.file));
        let line = found.line.map_or("null".into(), |line| line.to_string());
        visit(format!(r#"{{"file":{file},"line":{line},"text":{}}}"#, quote(&decode_lossy(found.text))));
        Some(())
    });
}
