//! Takes off a line what a CI system put on it, so that no rule sees that and no view pays for it.

use std::borrow::Cow;

use super::mark::is_level;
use crate::text::display::plain;
use crate::text::{head, numbered};

const BOM: &[u8] = "\u{feff}".as_bytes();
/// A job's and a step's name together are no longer than this.
const MAX_JOB_PREFIX_LEN: usize = 240;

/// What a fold marker on a line said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fold {
    None,
    Opens,
    Closes,
}

/// A line without colours, redraws, CI prefixes and fold markers.
pub(super) struct CleanLine<'a> {
    bytes: Cow<'a, [u8]>,
    start: usize,
    end: usize,
    pub(super) fold: Fold,
    /// Whether anything of a CI system was on it.
    pub(super) is_from_ci: bool,
}

impl CleanLine<'_> {
    /// What a view shows of it.
    pub(super) fn text(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Whether GitHub Actions starts a step with it.
    pub(super) fn starts_step(&self) -> bool {
        self.fold == Fold::Opens && self.text().starts_with(b"Run ")
    }

    /// The text after a prefix that says which of several programs printed it. Rules look at this.
    pub(super) fn body(&self) -> &[u8] {
        let text = self.text();
        &text[source_prefix_len(text)..]
    }
}

/// Cleans the lines of one text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cleaner {
    /// Something other than the program stamped every line, so the times say nothing about the lines.
    strips_any_time: bool,
}

impl Cleaner {
    pub(super) fn for_text(text: &[u8]) -> Self {
        let mut lines = 0;
        let mut stamped = 0;
        let mut levelled = 0;
        let mut indented = 0;
        for start in [0, text.len() / 2] {
            for line in numbered(head(&text[start..], 32 << 10)).skip(1).take(200) {
                let line = plain(head(line.bytes, 200));
                lines += 1;
                if let Some(time) = TimeStamp::at_start_of(&line) {
                    let rest = &line[time.len..];
                    stamped += 1;
                    indented += usize::from(rest.first().is_none_or(u8::is_ascii_whitespace));
                    levelled +=
                        usize::from(rest.split(|byte| !byte.is_ascii_alphabetic()).take(4).any(is_level));
                }
            }
        }
        // A program does not stamp an empty or an indented line of its own.
        Self { strips_any_time: stamped * 100 >= lines * 95 && indented > 2 && levelled * 2 < stamped }
    }

    #[inline]
    pub(super) fn clean(self, line: &[u8]) -> CleanLine<'_> {
        let mut start = ci_prefix_len(line);
        let mut is_from_ci = start > 0;
        let bytes = plain(&line[start..]);
        start = 0;
        if self.strips_any_time && !is_from_ci {
            start = TimeStamp::at_start_of(&bytes).map_or(0, |time| time.len);
        }
        start += buildkit_prefix_len(&bytes[start..]);
        let (fold, marker_len) = fold_marker(&bytes[start..]);
        is_from_ci |= marker_len > 0;
        start += marker_len;
        let end = start + bytes[start..].trim_ascii_end().len();
        CleanLine { bytes, start, end, fold, is_from_ci }
    }
}

/// The job and the step that `gh run view --log` puts before a line.
pub(super) fn job_and_step(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut tabs = memchr::memchr_iter(b'\t', &line[..line.len().min(MAX_JOB_PREFIX_LEN)]);
    let first = tabs.next()?;
    let second = tabs.next()?;
    let rest = &line[second + 1..];
    let time = TimeStamp::at_start_of(rest.strip_prefix(BOM).unwrap_or(rest))?;
    time.is_from_ci.then(|| (&line[..first], &line[first + 1..second]))
}

#[inline]
fn ci_prefix_len(line: &[u8]) -> usize {
    let stamp_len = |text: &[u8]| {
        let bom_len = if text.starts_with(BOM) { BOM.len() } else { 0 };
        TimeStamp::at_start_of(&text[bom_len..]).filter(|time| time.is_from_ci).map(|time| bom_len + time.len)
    };
    let after_job = || {
        let (job, step) = job_and_step(line)?;
        let len = job.len() + step.len() + 2;
        Some(len + stamp_len(&line[len..])?)
    };
    stamp_len(line).or_else(after_job).unwrap_or(0)
}

/// A date and time, or a time in brackets, at the start of a line.
pub(super) struct TimeStamp {
    /// With the space after it.
    pub(super) len: usize,
    /// It is written as only a CI system writes it.
    is_from_ci: bool,
}

impl TimeStamp {
    #[inline]
    pub(super) fn at_start_of(line: &[u8]) -> Option<Self> {
        let is_bracketed = line.first() == Some(&b'[');
        let text = &line[usize::from(is_bracketed)..];
        let seconds_end = match text {
            [
                b'1' | b'2',
                _,
                _,
                _,
                b'-' | b'/',
                _,
                _,
                b'-' | b'/',
                _,
                _,
                b'T' | b' ',
                _,
                _,
                b':',
                _,
                _,
                b':',
                _,
                _,
                ..,
            ] => 19,
            [b'0'..=b'2', b'0'..=b'9', b':', _, _, b':', b'0'..=b'9', b'0'..=b'9', ..] => 8,
            _ => return None,
        };
        let tail_len = text[seconds_end..]
            .iter()
            .take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',' | b'Z' | b'+' | b':'))
            .count();
        let tail = &text[seconds_end..seconds_end + tail_len];
        let mut rest = &text[seconds_end + tail_len..];
        if is_bracketed {
            rest = rest.strip_prefix(b"]")?;
        }
        let is_from_ci = match (is_bracketed, tail, rest) {
            // GitHub Actions and Azure Pipelines have seven decimals.
            (false, [b'.', _, _, _, _, _, _, _, b'Z'], _) => true,
            // Jenkins.
            (true, [b'.', _, _, _, b'Z'], [b' ', after @ ..]) => {
                !after.split(|byte| !byte.is_ascii_alphabetic()).take(2).any(is_level)
            }
            // GitLab adds the number of the stream.
            (false, [.., b'Z'], [b' ', b'0'..=b'9', b'0'..=b'9', b'O' | b'E', b' ' | b'+', ..]) => {
                return Some(Self { len: line.len() - rest.len() + 5, is_from_ci: true });
            }
            _ => false,
        };
        matches!(rest.first(), None | Some(b' ' | b'\t'))
            .then(|| Self { len: line.len() - rest.len().saturating_sub(1), is_from_ci })
    }
}

/// The length of the step and the seconds that BuildKit puts before a line: `#12 3.456 `.
#[inline]
fn buildkit_prefix_len(text: &[u8]) -> usize {
    let Some(rest) = text.strip_prefix(b"#") else { return 0 };
    let mut figures = rest.splitn(3, |&byte| byte == b' ');
    let is_figure =
        |figure: &&[u8]| !figure.is_empty() && figure.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    match (figures.next().filter(is_figure), figures.next().filter(is_figure)) {
        (Some(step), Some(seconds)) if seconds.contains(&b'.') => {
            text.len().min(step.len() + seconds.len() + 3)
        }
        _ => 0,
    }
}

/// The kind and the length of a fold marker at the start of `text`.
#[inline]
fn fold_marker(text: &[u8]) -> (Fold, usize) {
    const TITLED: [&[u8]; 3] = [b"##[group]", b"::group::", b"##[section]"];
    const CLOSING: [&[u8]; 2] = [b"##[endgroup]", b"::endgroup::"];
    const BARE: [&[u8]; 5] =
        [b"travis_fold:", b"travis_time:", b"section_start:", b"section_end:", b"[Pipeline] "];
    if !matches!(
        text,
        [b'#', b'#', b'[', ..] | [b':', b':', ..] | [b't', b'r', ..] | [b's', b'e', ..] | [b'[', b'P', ..]
    ) {
        return (Fold::None, 0);
    }
    let find = |markers: &[&'static [u8]]| markers.iter().copied().find(|marker| text.starts_with(marker));
    match (find(&TITLED), find(&CLOSING), find(&BARE)) {
        (Some(marker), ..) => (Fold::Opens, marker.len()),
        (_, Some(_), _) => (Fold::Closes, text.len()),
        (.., Some(_)) => (Fold::None, text.len()),
        _ => (Fold::None, 0),
    }
}

/// The length of  Compose's `web-1  | `, Jenkins' `[Build on Linux] ` or Turborepo's `app:test: `.
#[inline]
fn source_prefix_len(text: &[u8]) -> usize {
    let count = |from: usize, is_wanted: fn(&u8) -> bool| {
        text[from..].iter().take(60).take_while(|byte| is_wanted(byte)).count()
    };
    let after_space = |end: usize| match text.get(end) {
        None => end,
        Some(b' ') => end + 1,
        Some(_) => 0,
    };
    match text {
        [b'[', b'A'..=b'Z' | b'a'..=b'z', ..] => {
            let name_len = count(1, |byte| byte.is_ascii_alphanumeric() || b" .-_".contains(byte));
            // One word in brackets may be a level.
            let is_branch = text.get(1 + name_len) == Some(&b']')
                && text[..name_len].contains(&b' ')
                && text[..name_len].iter().any(u8::is_ascii_lowercase);
            if is_branch { after_space(name_len + 2) } else { 0 }
        }
        [b'a'..=b'z' | b'@', ..] => {
            let name_len = count(0, |byte| {
                byte.is_ascii_lowercase() || matches!(byte, b'0'..=b'9' | b'-' | b'_' | b'@' | b'/' | b':')
            });
            let bar_at = name_len + count(name_len, |byte| *byte == b' ');
            match &text[..name_len] {
                [.., b'-' | b'_', b'0'..=b'9'] if text.get(bar_at) == Some(&b'|') => after_space(bar_at + 1),
                [name @ .., b':']
                    if [&b":test"[..], b":build", b":lint", b":typecheck"]
                        .iter()
                        .any(|task| name.ends_with(task)) =>
                {
                    after_space(name_len)
                }
                _ => 0,
            }
        }
        _ => 0,
    }
}
