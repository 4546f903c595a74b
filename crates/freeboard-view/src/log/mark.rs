//! Says what one clean line of a log is, by its layout and its words.
//!
//! The rules are written by hand over one pass of words: compiling them as regular expressions took longer than
//! judging a log of 400 KB.

use super::clean::TimeStamp;
use super::layout::{self, Location};
use super::words::{Template, TemplateBuilder, Word, is_one_of, words};

/// What a line is. Of several that apply, the last one listed counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Blank,
    Plain,
    /// It has a word for failure, and is not marked as one.
    Suspect,
    /// A test that started, passed or was skipped, or a step of progress.
    Routine,
    Warning,
    Error,
    /// The name of a test or a task that failed.
    FailedTest,
    /// A runner's own account of a run that passed.
    Passed,
    /// A runner's own account of a run that failed.
    Failed,
    /// A program ended with a status other than 0.
    Exit,
    /// A CI system says that a step failed.
    StepFailed,
    /// A shell shows the command that it runs, or a CI system starts or ends a step.
    Command,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Judgement {
    pub(super) mark: Mark,
    /// Where the message starts, after any time, tag or place in a file.
    pub(super) message_at: usize,
    /// It starts with a place in a file, as a compiler's finding does.
    pub(super) is_diagnostic: bool,
    /// It starts with a time or has a level such as INFO, as a service's own log does.
    pub(super) is_record: bool,
    pub(super) template: Template,
}

pub(super) fn is_level(word: &[u8]) -> bool {
    is_one_of(word, &["trace", "debug", "info", "notice", "warn", "warning", "error", "fatal"])
}

/// What the words of a line have shown so far.
struct Evidence {
    /// The first word that marks the line as an error, a warning or a failed test. A later one is in its message.
    marked: Option<(Mark, usize)>,
    suspect_at: Option<usize>,
    has_low_level: bool,
    /// It has ERROR or WARN as a logger writes them, with no colon or brackets as a build tool does.
    has_high_level: bool,
    has_exit_status: bool,
    /// Figures such as `3 passed` or `Failures: 0`.
    counts: usize,
    has_outcome_count: bool,
    has_failure_count: bool,
    words: usize,
}

#[inline]
pub(super) fn judge(line: &[u8]) -> Judgement {
    let text = line.trim_ascii_start();
    let indent = line.len() - text.len();
    let mut template = TemplateBuilder::new(line);
    let mut evidence = Evidence {
        marked: None,
        suspect_at: None,
        has_low_level: false,
        has_high_level: false,
        has_exit_status: false,
        counts: 0,
        has_outcome_count: false,
        has_failure_count: false,
        words: 0,
    };
    let time_len = TimeStamp::at_start_of(line).map_or(0, |time| time.len);
    for word in words(&line[time_len..]) {
        template.add(word);
        evidence.add(word);
    }
    let location = layout::location(&line[time_len..]);
    let (mark, message_at) =
        if text.is_empty() { (Mark::Blank, 0) } else { decide(&line[time_len..], &evidence, location) };
    Judgement {
        mark,
        message_at: (time_len + message_at).max(indent),
        is_diagnostic: location.is_some(),
        is_record: time_len > 0 || evidence.has_low_level || evidence.has_high_level,
        template: template.finish(),
    }
}

fn decide(line: &[u8], evidence: &Evidence, location: Option<Location>) -> (Mark, usize) {
    let text = line.trim_ascii_start();
    if layout::is_command(line) {
        return (Mark::Command, 0);
    }
    if layout::is_passing_test(text) {
        return (Mark::Routine, 0);
    }
    if evidence.has_exit_status {
        return (if layout::is_step_result(text) { Mark::StepFailed } else { Mark::Exit }, 0);
    }
    if layout::is_step_result(text) && text.ends_with(b" exited with 0.") {
        return (Mark::Command, 0);
    }
    if let Some(has_failed) =
        layout::verdict(text).or_else(|| evidence.summary().filter(|_| location.is_none()))
    {
        return (if has_failed { Mark::Failed } else { Mark::Passed }, 0);
    }
    if layout::is_failed_test(text) {
        return (Mark::FailedTest, 0);
    }
    if let Some(location) = location.filter(|_| !layout::is_frame(line)) {
        let marked = evidence.marked.filter(|&(_, at)| at <= location.end + 12);
        let mark = match (layout::severity_word(&line[location.end..]), marked) {
            (Some(mark), _) | (None, Some((mark, _))) => mark,
            (None, None) if location.has_column => Mark::Error,
            // A test's own output and the frames of a stack are indented.
            (None, None) if text.len() == line.len() => Mark::Suspect,
            (None, None) => Mark::Plain,
        };
        return (mark, location.end);
    }
    match (evidence.marked, evidence.suspect_at) {
        _ if layout::is_quoted_source(text) || layout::is_frame(line) => (Mark::Plain, 0),
        (Some(marked), _) => marked,
        _ if layout::is_error_line(text) => (Mark::Error, 0),
        (None, Some(at)) => (Mark::Suspect, at),
        _ if layout::is_progress(text) => (Mark::Routine, 0),
        _ => (Mark::Plain, 0),
    }
}

impl Evidence {
    #[inline]
    fn add(&mut self, word: Word) {
        self.words += 1;
        let text = word.text();
        if !word.is_letters() {
            if let [b'5', _, _] = text
                && word.is_http_status()
                && self.marked.is_none()
            {
                self.marked = Some((Mark::Error, 0));
            }
            return;
        }
        if is_exception_name(text) {
            if is_thrown(word) {
                let name_at = word
                    .before()
                    .iter()
                    .rposition(|byte| !byte.is_ascii_alphanumeric() && !b"._$\\:".contains(byte));
                let mark = if text.ends_with(b"Warning") { Mark::Warning } else { Mark::Error };
                self.mark(mark, name_at.map_or(0, |at| at + 1));
            }
            return;
        }
        let Some(keyword) = Keyword::of(text).filter(|_| !word.is_in_name()) else { return };
        let count = || count_beside(word);
        self.has_high_level |=
            self.marked.is_none() && word.is_uppercase() && word.after().starts_with(b" ") && is_level(text);
        match keyword {
            Keyword::LowLevel => {
                self.has_low_level |= self.marked.is_none() && (word.is_uppercase() || is_level_field(word))
            }
            Keyword::Pass => self.count(count(), true, false),
            Keyword::Total => self.count(count(), false, false),
            Keyword::Fail | Keyword::Error | Keyword::Errors if let Some(count) = count() => {
                self.count(Some(count), true, count);
                if count {
                    self.suspect(word);
                }
            }
            Keyword::Fail if word.is_uppercase() && text != b"FAILURES" => {
                self.mark(Mark::FailedTest, word.start)
            }
            Keyword::Error | Keyword::Fail if is_label(word) => self.mark(Mark::Error, word.start),
            Keyword::Warning if is_label(word) => self.mark(Mark::Warning, word.start),
            Keyword::Warning => {}
            Keyword::Abbreviation(mark) if word.is_uppercase() || is_level_field(word) => {
                self.mark(mark, word.start)
            }
            Keyword::Abbreviation(_) => {}
            Keyword::Exit => self.has_exit_status |= has_status_after(word.after()),
            Keyword::Phrase(rest, mark) if word.after().starts_with(rest.as_bytes()) => match mark {
                Mark::Suspect => self.suspect(word),
                _ => self.mark(mark, word.start),
            },
            Keyword::Phrase(..) => {}
            Keyword::Fail | Keyword::Error | Keyword::Errors | Keyword::Trouble => self.suspect(word),
        }
    }

    fn mark(&mut self, mark: Mark, at: usize) {
        if self.has_low_level && mark != Mark::FailedTest {
            self.suspect_at = self.suspect_at.or(Some(at));
        } else {
            self.marked = self.marked.or(Some((mark, at)));
        }
    }

    fn suspect(&mut self, word: Word) {
        if !is_one_of(word.previous(), &["no", "without", "0"]) {
            self.suspect_at = self.suspect_at.or(Some(word.start));
        }
    }

    /// `is_above_zero` is `None` if no number stands beside the word.
    fn count(&mut self, is_above_zero: Option<bool>, is_outcome: bool, is_failure: bool) {
        if is_above_zero.is_some() {
            self.counts += 1;
            self.has_outcome_count |= is_outcome;
            self.has_failure_count |= is_failure;
        }
    }

    /// If the line is a runner's summary, whether it counts any failure.
    fn summary(&self) -> Option<bool> {
        let is_summary = (self.has_outcome_count || self.counts > 2)
            && self.words <= 5 + 4 * self.counts
            && (self.counts > 1 || !self.has_low_level);
        is_summary.then_some(self.has_failure_count)
    }
}

#[derive(Clone, Copy)]
enum Keyword {
    LowLevel,
    Pass,
    /// What a summary counts beside passes and failures.
    Total,
    Fail,
    Error,
    Errors,
    Warning,
    /// It is a level only in capitals or as the value of a field.
    Abbreviation(Mark),
    Exit,
    Trouble,
    /// It means something only with this after it.
    Phrase(&'static str, Mark),
}

impl Keyword {
    #[inline]
    fn of(word: &[u8]) -> Option<Self> {
        let mut buffer = [0; 12];
        let lowercase = buffer.get_mut(..word.len())?;
        for (to, from) in lowercase.iter_mut().zip(word) {
            *to = from | 0x20;
        }
        Some(match &*lowercase {
            b"info" | b"debug" | b"trace" => Self::LowLevel,
            b"pass" | b"passed" | b"passing" | b"passes" | b"succeeded" => Self::Pass,
            b"test" | b"tests" | b"total" | b"run" | b"runs" | b"example" | b"examples" | b"specs"
            | b"assertions" | b"skipped" | b"pending" | b"ignored" | b"warnings" | b"problem"
            | b"problems" | b"files" => Self::Total,
            b"fail" | b"failed" | b"failing" | b"failure" | b"failures" | b"fails" => Self::Fail,
            b"error" | b"fatal" | b"panic" | b"critical" | b"severe" | b"fehler" | b"erreur" | b"errore"
            | b"erro" => Self::Error,
            b"errors" => Self::Errors,
            b"warning" | b"warn" | b"deprecated" | b"warnung" => Self::Warning,
            b"err" | b"crit" | b"emerg" | b"alert" | b"ftl" => Self::Abbreviation(Mark::Error),
            b"wrn" => Self::Abbreviation(Mark::Warning),
            b"exit" | b"exited" => Self::Exit,
            b"exception" | b"denied" | b"refused" | b"killed" | b"aborted" | b"crashed" | b"cannot"
            | b"unable" | b"invalid" | b"missing" | b"unexpected" | b"mismatch" | b"unresolved"
            | b"assertion" => Self::Trouble,
            b"traceback" => Self::Phrase(" (most recent", Mark::Error),
            b"panicked" => Self::Phrase(" at ", Mark::Error),
            b"segmentation" => Self::Phrase(" fault", Mark::Error),
            b"undefined" => Self::Phrase(" reference", Mark::Error),
            b"caused" => Self::Phrase(" by:", Mark::Error),
            b"space" => Self::Phrase(" left on device", Mark::Error),
            b"timed" => Self::Phrase(" out", Mark::Suspect),
            b"could" => Self::Phrase(" not ", Mark::Suspect),
            b"not" => Self::Phrase(" found", Mark::Suspect),
            b"such" => Self::Phrase(" file", Mark::Suspect),
            b"out" => Self::Phrase(" of memory", Mark::Suspect),
            _ => return None,
        })
    }
}

#[inline]
fn is_exception_name(word: &[u8]) -> bool {
    word.len() > 7
        && word[0].is_ascii_uppercase()
        && (word.ends_with(b"Error")
            || word.ends_with(b"Exception")
            || (word.len() > 9 && word.ends_with(b"Warning")))
}

/// Whether an exception's name reports one, and is not a test's name or a piece of source code.
fn is_thrown(name: Word) -> bool {
    let is_alone = name
        .before()
        .trim_ascii_start()
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b"._$".contains(byte));
    match name.after() {
        _ if name.text().starts_with(b"Test") => false,
        [b':', b' ', ..] | [b' ', b'[', b'A'..=b'Z', ..] | [b' ', b':', b' ', ..] => {
            !is_one_of(name.previous(), &["except", "class", "raises", "throws"])
        }
        [] | [b':'] => is_alone,
        _ => false,
    }
}

/// Whether a word such as "error" labels the line, and is not just in a sentence.
fn is_label(word: Word) -> bool {
    let before = word.before();
    let is_in_string = before.contains(&b'(') && bytecount::count(before, b'"') % 2 == 1;
    let is_first = before.iter().all(|byte| !byte.is_ascii_alphanumeric()) && !before.contains(&b'"');
    let is_failure =
        word.text()[..2].eq_ignore_ascii_case(b"fa") && !word.text().eq_ignore_ascii_case(b"fatal");
    let has_code = || {
        let rest = word.after().strip_prefix(b" ").unwrap_or_default();
        let len = rest.iter().take_while(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()).count();
        len >= 3 && rest[0].is_ascii_uppercase() && rest.get(len) == Some(&b':')
    };
    match (before, word.after()) {
        _ if is_level_field(word) => true,
        _ if is_in_string => false,
        (_, [b'(' | b'=' | b'"' | b'\'', ..]) | ([.., b'='], _) => false,
        ([.., b'[' | b':' | b'<'], [b']' | b'>', ..]) => true,
        // Only at the start of a line is "failed:" more than part of a sentence.
        (_, after) if is_failure => {
            is_first && (after.starts_with(b": ") || after.starts_with(b"/Error") || word.text()[0] == b'F')
        }
        _ if word.is_uppercase() => true,
        (_, [b':'] | [b':', b' ' | b'\t', ..] | [b'[', ..]) | ([.., b'\t'], [b'\t', ..]) => true,
        (_, [] | [b' ', ..]) if is_first && (before.is_empty() || word.text()[0].is_ascii_uppercase()) => {
            true
        }
        _ => has_code() || before == b"npm " || before == b"CMake ",
    }
}

/// Whether it is the value in `level=error` or `"severity": "warn"`.
fn is_level_field(word: Word) -> bool {
    matches!(word.before(), [.., b'=' | b'"'])
        && is_one_of(word.previous(), &["level", "lvl", "severity", "levelname"])
}

/// If a number counts `word`, as in `3 failed`, `2 tests failed`, `Failures: 3` or `# fail 3`: whether it is above 0.
fn count_beside(word: Word) -> Option<bool> {
    let is_above_zero = |digits: &[u8]| digits.iter().any(|&digit| digit != b'0');
    let is_label = matches!(word.after(), [b':' | b'=', ..])
        || matches!(word.before(), b"# " | [0xe2, 0x84, 0xb9, b' ']);
    let rest = word.after().get(1..).unwrap_or_default().trim_ascii_start();
    let (digits, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let ends_figure =
        matches!(rest, [] | [b',' | b')' | b';', ..] | [b'.'] | [b'.', b' ', ..] | [b' ', b'|' | b']', ..]);
    // `Error: 1` is a message, and `ERROR: 3` a level.
    if is_label
        && !digits.is_empty()
        && ends_figure
        && (digits == b"0" || !word.text().eq_ignore_ascii_case(b"error"))
    {
        return Some(is_above_zero(digits));
    }
    let mut before = word.before().strip_suffix(b" ")?;
    for noun in [" tests", " test", " snapshots", " snapshot", " specs", " spec"] {
        before = before.strip_suffix(noun.as_bytes()).unwrap_or(before);
    }
    let (start, digits) =
        before.split_at(before.len() - before.iter().rev().take_while(|byte| byte.is_ascii_digit()).count());
    // In `test 3 failed` and `4711 ERROR`, the number is a name.
    let is_free = match start {
        []
        | [.., b'(' | b'[' | b'\t']
        | [.., b',' | b':' | b';' | b'|' | b'=' | b'-' | b'.' | b']' | b' ' | 0x80.., b' ']
        | [b' '] => true,
        [words @ .., b' '] => ["ound", "with", "was", "were", "and", "had", "Tests", "Files"]
            .iter()
            .any(|word| words.ends_with(word.as_bytes())),
        _ => false,
    };
    (!digits.is_empty() && is_free && !word.is_uppercase()).then(|| is_above_zero(digits))
}

/// Whether what follows "exit" or "exited" gives a status other than 0.
fn has_status_after(text: &[u8]) -> bool {
    let is_filler = |word: &Word| {
        is_one_of(
            word.text(),
            &["with", "code", "status", "value", "non", "zero", "a", "error", "exit", "was"],
        )
    };
    let mut words = words(text).peekable();
    let is_phrase = words.peek().is_some_and(is_filler);
    is_phrase
        && words.find(|word| !is_filler(word)).is_some_and(|word| word.is_number() && word.text() != b"0")
}
