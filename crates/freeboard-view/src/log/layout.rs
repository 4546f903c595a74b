//! The fixed forms in which runners, compilers and runtimes lay a line out. Each function takes a clean line.

use memchr::memmem;

use super::mark::{Judgement, Mark};
use super::words::{is_one_of, words};

fn starts_with_any(text: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| text.first() == start.as_bytes().first() && text.starts_with(start.as_bytes()))
}

fn has(text: &[u8], part: &str) -> bool {
    memmem::find(text, part.as_bytes()).is_some()
}

fn digits_len(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// `text` without a tag such as `[INFO] ` or `[error] `.
pub(super) fn without_tag(text: &[u8]) -> &[u8] {
    let tag = text.strip_prefix(b"##").unwrap_or(text);
    let Some(tag) = tag.strip_prefix(b"[") else { return text };
    let len = tag.iter().take(12).take_while(|byte| byte.is_ascii_alphabetic()).count();
    tag[len..].strip_prefix(b"]").filter(|_| len > 0).map_or(text, <[u8]>::trim_ascii_start)
}

#[inline]
pub(super) fn is_command(line: &[u8]) -> bool {
    line.starts_with(b"$ ")
}

/// Whether a CI system wrote this about a step that has ended.
#[inline]
pub(super) fn is_step_result(text: &[u8]) -> bool {
    starts_with_any(
        text,
        &[
            "The command \"",
            "\" exited with",
            "\" failed and exited",
            "##[error]",
            "ERROR: Job failed",
            "ERROR: script returned",
            "Exited with code",
        ],
    )
}

/// Whether it says that a test has started.
pub(super) fn is_test_start(text: &[u8]) -> bool {
    starts_with_any(text, &["=== RUN", "=== CONT", "=== NAME", "=== PAUSE", "[ RUN ", "# Subtest:"])
}

/// Whether it says that a test has started, passed or been skipped, whatever words its name has.
#[inline]
pub(super) fn is_passing_test(text: &[u8]) -> bool {
    const STARTS: [&str; 17] = [
        "ok ",
        "ok\t",
        "PASS ",
        "PASS:",
        "PASSED ",
        "Passed ",
        "SKIP ",
        "SKIP:",
        "XFAIL",
        "--- PASS",
        "--- SKIP",
        "[       OK ]",
        "[PASS",
        "✓",
        "✔",
        "√",
        "○",
    ];
    let text = without_tag(text);
    if starts_with_any(text, &STARTS) || is_test_start(text) {
        return !text.starts_with(b"ok | ") && !text.starts_with(b"ok  \t");
    }
    // A time or a percentage may follow the outcome.
    let text = match text {
        [.., b']' | b')'] => {
            memchr::memrchr2(b'[', b'(', text).map_or(text, |at| text[..at].trim_ascii_end())
        }
        _ => text,
    };
    let space = text.iter().rev().take(12).position(|&byte| byte == b' ').unwrap_or(0);
    let (name, outcome) = text.split_at(text.len() - space);
    match outcome {
        b"PASSED" | b"SKIPPED" | b"XFAIL" | b"PASS" | b"UP-TO-DATE" | b"NO-SOURCE" | b"FROM-CACHE" => true,
        b"ok" | b"OK" | b"ignored" | b"skipped" => name.ends_with(b".. "),
        b"passed" | b"started" => name.ends_with(b"' "),
        _ => {
            (text.starts_with(b"not ok") && has(text, "# TODO"))
                || (text.starts_with(b"test") && (has(text, " ... ignored") || has(text, " ... skipped")))
                || (text.starts_with(b"[gw") && has(text, "] PASSED "))
        }
    }
}

#[inline]
pub(super) fn is_progress(text: &[u8]) -> bool {
    const VERBS: [&str; 18] = [
        "Compiling ",
        "Checking ",
        "Download",
        "Fetching ",
        "Collecting ",
        "Installing ",
        "Installed ",
        "Unpacking ",
        "Setting up ",
        "Selecting ",
        "Preparing ",
        "Requirement already",
        "Get:",
        "Using ",
        "Resolving ",
        "Progress",
        "> Task :",
        "checking ",
    ];
    starts_with_any(without_tag(text), &VERBS)
}

/// If it is a runner's verdict in words, whether that is a failure. Verdicts in figures are found by their words.
#[inline]
pub(super) fn verdict(text: &[u8]) -> Option<bool> {
    const FAILED: [&str; 12] = [
        "BUILD FAIL",
        "Build FAILED",
        "Build failed",
        "FAILURES!",
        "ERRORS!",
        "FAILED (",
        "FAIL\t",
        "** BUILD FAILED",
        "** TEST FAILED",
        "Test Run Failed",
        "Finished: FAILURE",
        "Result: FAIL",
    ];
    const PASSED: [&str; 16] = [
        "ok  \t",
        "BUILD SUCCESS",
        "Build succeeded",
        "OK (",
        "OK, but",
        "** BUILD SUCCEEDED",
        "** TEST SUCCEEDED",
        "Test Run Successful",
        "Finished: SUCCESS",
        "Finished `",
        "Result: PASS",
        "Success: ",
        "Successfully built",
        "Plan: ",
        "Apply complete",
        "All checks passed",
    ];
    match without_tag(text) {
        b"FAIL" | b"FAILED" => Some(true),
        // GitHub Actions ends each job so, and has marked any step that failed.
        b"PASS" | b"OK" | b"Job succeeded" | b"Cleaning up orphan processes" => Some(false),
        text if starts_with_any(text, &FAILED) => Some(true),
        text if starts_with_any(text, &PASSED) => Some(false),
        text => text.strip_prefix(b"Done. Your build exited with ").map(|status| status != b"0."),
    }
}

/// Whether it names a test that failed, in a form that has no word for failure in capitals.
#[inline]
pub(super) fn is_failed_test(text: &[u8]) -> bool {
    let text = without_tag(text);
    let is_between = |rule: &[u8]| text.starts_with(rule) && text.ends_with(rule) && text.contains(&b' ');
    starts_with_any(text, &["not ok ", "✗ ", "✘ ", "✕ ", "✖ ", "× ", "● ", "❌ "])
        && !text.starts_with("● Console".as_bytes())
        || (is_between(b"_")
            && has(text, "_ ")
            && has(text, " _")
            && text.iter().any(u8::is_ascii_alphabetic))
        || (text.starts_with(b"---- ") && text.ends_with(b" stdout ----"))
        || (text.starts_with(b"Failed ") && text.ends_with(b"s]"))
        || text.ends_with(b"<<< ERROR!")
        || text.ends_with(b"<<< FAILURE!")
}

/// Whether it is an item of a numbered list, as which many runners give each failure.
pub(super) fn is_numbered_item(text: &[u8]) -> bool {
    let len = digits_len(text);
    (1..=4).contains(&len) && matches!(text[len..], [b')'] | [b')', b' ', ..])
}

/// If it is the heading of such a list, whether that lists failures, and not tests that were skipped.
pub(super) fn list_heading(text: &[u8]) -> Option<bool> {
    let is_heading = text.len() < 60 && (text.ends_with(b":") || text.ends_with(b" failing"));
    let mut words = words(text).filter(|_| is_heading);
    words.find_map(|word| {
        let is_failure =
            is_one_of(word.text(), &["failure", "failures", "failing", "error", "errors", "failed"]);
        let is_other = is_one_of(
            word.text(),
            &[
                "pending",
                "skipped",
                "incomplete",
                "risky",
                "warning",
                "warnings",
                "deprecation",
                "deprecations",
            ],
        );
        (is_failure || is_other).then_some(is_failure)
    })
}

/// Whether it reports an error in a form that has no word for one.
#[inline]
pub(super) fn is_error_line(text: &[u8]) -> bool {
    match text {
        // pytest, apt, TeX and Elixir; glog.
        [b'E', b' ', b' ', ..] | [b'E', b':', b' ', ..] | [b'*', b'*', b' ', b'(', ..] => true,
        [b'E' | b'F', b'0'..=b'1', _, _, b'0'..=b'9', b' ', b'0'..=b'2', ..] => true,
        [b'E', ..] => text.starts_with(b"Exception in thread"),
        [b'm' | b'g', ..] if has(&text[..text.len().min(20)], ": *** ") => true,
        _ => text.ends_with(b": not found") || text.ends_with(b"command not found") || text == b"Killed",
    }
}

/// A place in a file at the start of a line.
#[derive(Clone, Copy)]
pub(super) struct Location {
    /// Where what is said of it starts.
    pub(super) end: usize,
    pub(super) has_column: bool,
}

/// Finds `a.c:3:7: `, `a.ts(3,7): `, `A.java:[3,7] `, `a.py:3: `, or ESLint's `  3:7  error` under the file's name.
#[inline]
pub(super) fn location(line: &[u8]) -> Option<Location> {
    let text = without_tag(line.trim_ascii_start());
    let text = text.strip_prefix(b"e: ").unwrap_or(text);
    let token = &text[..memchr::memchr(b' ', text).unwrap_or(text.len())];
    if !matches!(token, [.., b'0'..=b'9' | b')', b':'] | [.., b'0'..=b'9' | b']']) || token.len() > 400 {
        return None;
    }
    let rest = text[token.len()..].trim_ascii_start();
    let end = line.len() - rest.len();
    let figures_len =
        token.iter().rev().take_while(|byte| byte.is_ascii_digit() || b":,()[]-".contains(byte)).count();
    let (path, figures) = token.split_at(token.len() - figures_len);
    let figures = &figures[figures.iter().position(|byte| matches!(byte, b':' | b'('))?..];
    let count = figures.split(|byte| !byte.is_ascii_digit()).filter(|figure| !figure.is_empty()).count();
    if path.is_empty() {
        return (count == 1 && (rest.starts_with(b"error ") || rest.starts_with(b"warning ")))
            .then_some(Location { end, has_column: true });
    }
    let name = path.rsplit(|byte| matches!(byte, b'/' | b'\\')).next()?;
    let is_file = name
        .iter()
        .rposition(|&byte| byte == b'.')
        .is_some_and(|dot| name.get(dot + 1).is_some_and(u8::is_ascii_alphabetic));
    // Without a colon after it, a host and a port look the same.
    let is_place = token.ends_with(b":") || (count == 2 && !rest.is_empty());
    let end = if rest.starts_with(b"- ") { end + 2 } else { end };
    (is_file && is_place && count > 0 && !path.starts_with(b"http"))
        .then_some(Location { end, has_column: count > 1 })
}

/// The mark of a finding whose text starts with a word for something less than an error, in any of gcc's languages.
pub(super) fn severity_word(message: &[u8]) -> Option<Mark> {
    const WARNINGS: [&str; 14] = [
        "warning",
        "warn",
        "warnung",
        "avertissement",
        "attention",
        "aviso",
        "advertencia",
        "avviso",
        "attenzione",
        "waarschuwing",
        "varning",
        "предупреждение",
        "警告",
        "경고",
    ];
    const NOTES: [&str; 15] = [
        "note",
        "help",
        "info",
        "hint",
        "remark",
        "in",
        "required",
        "from",
        "anmerkung",
        "nota",
        "opmerking",
        "замечание",
        "附注",
        "備考",
        "注",
    ];
    let Some(first) = words(message).next() else { return Some(Mark::Plain) };
    // Chinese has a colon of its own, which is part of the word.
    let word = memmem::find(first.text(), "：".as_bytes()).map_or(first.text(), |at| &first.text()[..at]);
    if is_one_of(word, &WARNINGS) || matches!(word, [b'W', b'0'..=b'9', ..] | b"W" | b"C") {
        Some(Mark::Warning)
    } else {
        is_one_of(word, &NOTES).then_some(Mark::Plain)
    }
}

/// Whether it is a line of source code with its number, as compilers and runners quote one.
#[inline]
pub(super) fn is_quoted_source(text: &[u8]) -> bool {
    let text = text.strip_prefix(b"> ").unwrap_or(text).trim_ascii_start();
    let len = digits_len(text);
    let rest = text[len..].trim_ascii_start();
    len > 0 && (rest.starts_with(b"|") || rest.starts_with("│".as_bytes()))
}

/// Whether it is a frame of a stack trace.
#[inline]
pub(super) fn is_frame(line: &[u8]) -> bool {
    let text = without_tag(line.trim_ascii_start());
    let is_indented = text.len() < line.len();
    match text {
        [b'a', b't', b' ', rest @ ..] | [b'f', b'r', b'o', b'm', b' ', rest @ ..] => {
            is_indented && (rest.contains(&b':') || rest.ends_with(b")"))
        }
        [b'F', b'i', b'l', b'e', b' ', b'"', ..] => true,
        [b'#', b' ', b'/' | b'.', ..] => has(text, ":in "),
        [b'#', b'0'..=b'9', ..] => has(text, "): ") || has(text, " 0x"),
        [b'/', ..] if is_indented => has(text, ".go:"),
        [b'0'..=b'9', ..] => is_indented && text[digits_len(text)..].starts_with(b": ") && has(text, "::"),
        _ => !is_indented && is_pytest_frame(text),
    }
}

/// `shop/cart.py:17: in total`
fn is_pytest_frame(text: &[u8]) -> bool {
    memchr::memchr(b' ', text).is_some_and(|space| {
        text[..space].ends_with(b":") && text[space..].starts_with(b" in ") && has(&text[..space], ".py:")
    })
}

/// Whether a frame is in a library or a runtime, and not in the user's own code.
pub(crate) fn is_library_frame(text: &[u8]) -> bool {
    const FOLDERS: [&str; 20] = [
        "node_modules",
        "node:",
        "(internal/",
        "<anonymous>)",
        "-packages/",
        "/lib/python",
        "/venv/",
        "<frozen ",
        "/gems/",
        "/vendor/",
        "/rustc/",
        "/.cargo/",
        "/go/src/",
        "/pkg/mod/",
        "/usr/lib/",
        "java.base/",
        "Native Method",
        ": core::",
        ": std::",
        "_pytest",
    ];
    const PACKAGES: [&str; 18] = [
        "java.",
        "javax.",
        "jdk.",
        "sun.",
        "org.junit",
        "junit.",
        "org.springframework",
        "org.apache.maven",
        "org.gradle",
        "org.codehaus",
        "org.opentest4j",
        "kotlin.",
        "scala.",
        "sbt.",
        "System.",
        "Microsoft.",
        "Xunit.",
        "NUnit.",
    ];
    let text = without_tag(text.trim_ascii_start());
    FOLDERS.iter().any(|folder| has(text, folder))
        || starts_with_any(text.strip_prefix(b"at ").unwrap_or_default(), &PACKAGES)
}

/// Whether it gives one side of an assertion, or a line of the difference between the two.
pub(super) fn is_assertion_detail(text: &[u8]) -> bool {
    const WORDS: [&str; 13] = [
        "expected",
        "received",
        "actual",
        "got",
        "want",
        "wanted",
        "left",
        "right",
        "expect",
        "assert",
        "but",
        "diff",
        "difference",
    ];
    let text = without_tag(text.trim_ascii_start());
    matches!(text, [b'+' | b'-', ..] | [b'E' | b'>', b' ', b' ', ..])
        && text.iter().any(u8::is_ascii_alphanumeric)
        || words(text).take(2).any(|word| is_one_of(word.text(), &WORDS))
}

/// Whether it is a line that only a log has, of those that no other rule marks.
pub(super) fn is_log_line(line: &[u8]) -> bool {
    const STARTS: [&str; 20] = [
        "time=",
        "ts=",
        "level=",
        "npm ",
        "make:",
        "make[",
        "gcc ",
        "g++ ",
        "cc ",
        "clang ",
        "CC ",
        "Compiling ",
        "Checking ",
        "checking ",
        "Download",
        "Collecting ",
        "Installing ",
        "Building ",
        "> Task :",
        "--> ",
    ];
    let text = line.trim_ascii_start();
    let start = &text[..text.len().min(48)];
    let has_time = start.windows(8).any(|part| {
        matches!(part, [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', _, b':', b'0'..=b'5', b'0'..=b'9'])
    });
    let has_tag = text.starts_with(b"[")
        && start
            .iter()
            .position(|&byte| byte == b']')
            .is_some_and(|at| matches!(text.get(at + 1), None | Some(b' ')) && !text[..at].contains(&b','));
    (has_time && !start.contains(&b'"'))
        || has_tag
        || starts_with_any(text, &STARTS)
        || is_frame(line)
        || is_quoted_source(text)
        || text.starts_with(b"| ") && has(text, "^")
}

/// Whether a line that was judged a problem is one even among prose or source code, which may speak of errors.
pub(super) fn is_unmistakable(line: &[u8], judgement: Judgement) -> bool {
    let message = line.get(judgement.message_at..).unwrap_or_default();
    if judgement.is_diagnostic {
        return words(message).take(2).any(|word| is_one_of(word.text(), &["error", "warning"]))
            || !line.starts_with(b" ");
    }
    let is_at_margin = line.first().is_some_and(|first| first.is_ascii_alphanumeric() || *first == b'[')
        || line.starts_with(b"--- FAIL");
    let is_code =
        matches!(line.last(), Some(b';' | b'{' | b',' | b'(')) || has(&line[..line.len().min(40)], " = ");
    let is_early = judgement.is_record
        || line[..judgement.message_at.min(line.len())].iter().filter(|&&byte| byte == b' ').count() <= 1;
    let is_label = words(message).next().is_some_and(|word| {
        word.is_uppercase()
            || matches!(word.after(), [b':', b' ', ..] | [b']' | b'[' | b'.', ..])
            || message.starts_with(b"Traceback (")
            || message.starts_with(b"not ok ")
    });
    is_at_margin
        && !is_code
        && (judgement.is_record || is_early && is_label)
        && words(message).nth(1).is_some()
}
