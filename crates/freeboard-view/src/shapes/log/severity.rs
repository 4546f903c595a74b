//! What the lines of a log look like, and which of them report a problem.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::shapes::common::{Sample, pattern};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Severity {
    Error,
    Warning,
    /// It is marked as neither, but has a word for failure.
    Doubt,
}

impl Severity {
    pub(super) const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Doubt];
}

/// A time, a level, a tag, or the words of a build tool or a test runner.
static LOG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[^a-z]{0,24}(\w{3}\ ){0,2}[^a-z]{0,24}\d\d:\d\d:\d\d | ^\S+\ \S+\ \S+\ \[\d\d/ | ^(time|ts|level)=
        | ^[\W\d]{0,30}(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL)\b | ^\[[^\]]{1,40}\]\ | ^\#\d+\ \d
        | ^\s*(PASS|FAIL|ok|not\ ok|===\ RUN|---\ (PASS|FAIL)|Compiling|Checking|Downloading|Downloaded|Building
              |Collecting|Installing|npm|make(\[\d+\])?:|gcc|g\+\+|cc|clang|CC|checking|\xe2\x9c[\x93-\x98]|\xe2\x88\x9a)[\ :]
        | (\.\.\.\ ok|\ PASSED(\ +\[.*\])?)$ | :\d+:\ (warning|error|note):
        | ^\s+at\ \S+\ ?\( | ^\s+File\ \x22.*\x22,\ line\ \d | ^Traceback\ \( | ^Caused\ by: | ^error(\[\w+\])?:\  | ^\s*-->\ \S+:\d
        | ^warning:\x20 | ^\s*\d+\ \|(\ |$) | ^\ +\|(\ +[\^-]|$) | ^\ +=\ (note|help):",
    )
});

const ERROR_MARKS: &str = r#"(^|[^.\w])(ERROR|ERRO|ERR|FATAL|FTL|FAIL|FAILED|FAILURE|PANIC|CRITICAL|CRIT|SEVERE|ALERT|EMERG)\b
    | \b(?i:error|fatal|panic)(\ [A-Z]+\d+|\[\w+\])?:(\ |$) | ^(fail|crit|E):\x20 | ^npm\ error | ^CMake\ Error
    | (?i:(\[(\w+:)?|\t|level="?|"level":\ ?")(error|fatal|crit|critical|emerg)\b) | \d\ [EF]\ \S+\ *:\x20
    | \b[A-Z]\w*(Error|Exception)(:\ |$) | Exception\ in\ thread | panicked\ at | Traceback\ \(most
    | ^\s*not\ ok\b | ^[EF]\d{4}\ \d | ^E\ {3} | ^\s*(\xe2\x9c[\x95-\x98]|\xe2\x9d\x8c|\xe2\x97\x8f)\x20
    | Segmentation\ fault | undefined\ reference | :\ \*\*\*\x20 | \d:\d+\ +error\x20
    | :\ (command\ )?not\ found$ | No\ space\ left\ on | (HTTP/[\d.]+"\ |status[=:]\ ?)5\d\d\b"#;

const WARNING_MARKS: &str = r#"(^|[^.\w])(WARN|WARNING|WRN)\b | \b(?i:warning|warn)(\ [A-Z]+\d+|\[\w+\])?:(\ |$)
    | \b[A-Z]\w*Warning:\x20 | (?i:(\[(\w+:)?|\t|level="?|"level":\ ?")warn) | ^W\d{4}\ \d | ^W:\x20 | ^npm\ warn
    | \d:\d+\ +warning\x20"#;

/// As words of a sentence, and not as part of a name or a path.
const DOUBT_MARKS: &str = r"(^|[\ (\[])(?i:errors?|fail(ed|ing|ures?)|exception|denied|refused|timed\ out|killed|aborted
    |crashed|out\ of\ memory|cannot|could\ not|unable\ to)([\ ,:;!)\]]|\.?$)";

static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(ERROR_MARKS));
static WARNING: LazyLock<Regex> = LazyLock::new(|| pattern(WARNING_MARKS));
static DOUBT: LazyLock<Regex> = LazyLock::new(|| pattern(DOUBT_MARKS));
/// Most lines have none, which one pass can tell.
static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(&[ERROR_MARKS, WARNING_MARKS, DOUBT_MARKS].join("|")));

static LOW_LEVEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(TRACE|DEBUG|INFO)\b"));

static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(ok\b|PASS|---\ PASS|===\ RUN|\xe2\x9c[\x93\x94]|\xe2\x88\x9a) | \.\.\.\ ok$ | \ PASSED(\ +\[.*\])?$",
    )
});

pub(in crate::shapes) fn detect(sample: &Sample) -> bool {
    sample.percent(|line| LOG_LINE.is_match(line)) >= 35
}

/// Whether most lines have a time near their start.
pub(in crate::shapes) fn is_timed(sample: &Sample) -> bool {
    let is_time = |it: &[u8]| matches!(it, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', b':']);
    sample.percent(|line| line.windows(5).take(40).any(is_time)) >= 35
}

/// With where the word that shows it starts.
pub(super) fn of(line: &[u8]) -> Option<(Severity, usize)> {
    if !ANY.is_match(line) {
        return None;
    }
    let marked = [(Severity::Error, &ERROR), (Severity::Warning, &WARNING)];
    let marks = marked.iter().filter_map(|(severity, marks)| {
        let mark = marks.find(line)?;
        Some((
            *severity,
            mark.start()
                + usize::from(!line[mark.start()].is_ascii_alphanumeric() && line[mark.start()].is_ascii()),
        ))
    });
    // The first mark is the line's own. A later one is in its message.
    let found = match marks.min_by_key(|(_, at)| *at) {
        Some((_, at)) if LOW_LEVEL.is_match(&line[..at]) => (Severity::Doubt, at),
        Some((_, at)) if is_in_code(line, at) => return None,
        Some(marked) => marked,
        None => {
            let is_none = |at: usize, end: usize| {
                line[..at].ends_with(b" 0") || line[..at].ends_with(b"no") || line[end..].starts_with(b" 0")
            };
            (Severity::Doubt, DOUBT.find_iter(line).find(|word| !is_none(word.start(), word.end()))?.start())
        }
    };
    (!SUCCESS.is_match(line)).then_some(found)
}

/// A compiler quotes source code, and a string in that may hold a message.
fn is_in_code(line: &[u8], at: usize) -> bool {
    line[..at].contains(&b'(')
        && bytecount::count(&line[..at], b'"') % 2 == 1
        && matches!(line.last(), Some(b';' | b','))
}
