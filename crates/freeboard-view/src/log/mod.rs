//! Logs, and the output of builds and tests: the verdict, why it failed, what is unusual, and the end.
//!
//! Each line is cleaned (`clean.rs`) and judged (`mark.rs`, `layout.rs`) in one pass (`scan.rs`). The problems are then
//! weighed (`rank.rs`), grown into blocks (`blocks.rs`), and written in their own order (`excerpt.rs`).

mod blocks;
mod clean;
mod excerpt;
mod layout;
mod mark;
mod outliers;
mod rank;
mod scan;
mod words;

use freeboard_util::format::pluralize;

use crate::digest::{Digest, ExcerptLine, Section};
use crate::text::{Line, display, line_count};
use crate::{Lines, Query, RunStatus, gist};
use clean::Cleaner;
use excerpt::Excerpt;
pub(crate) use layout::is_library_frame;
use mark::{Mark, judge};
use rank::{Outcome, Ranked};
use scan::{Group, Scan, Verdict};
pub(crate) use words::signature;

/// The most bytes in the excerpt of a run that failed or may have.
const MAX_EXCERPT_LEN: usize = 8000;
/// In that of a log with neither a verdict nor an error.
const QUIET_EXCERPT_LEN: usize = 2000;
/// In that of a run that passed, and what errors that did not end it may add.
const PASSED_EXCERPT_LEN: usize = 750;
const PASSED_ERRORS_LEN: usize = 450;
/// In the failures that are added to the view of another shape.
const MAX_ADDED_LEN: usize = 3000;
const MAX_VERDICT_LINES: usize = 5;
/// With this many findings of a compiler, the source code in a text is what the compiler quotes.
const MIN_FINDINGS_IN_LOG: usize = 5;

/// Returns the test of whether one line of `text` looks like a log's.
pub(crate) fn line_test(text: &[u8]) -> impl Fn(&[u8]) -> bool {
    let cleaner = Cleaner::for_text(text);
    move |line| {
        let clean = cleaner.clean(line);
        let judgement = judge(clean.body());
        let is_marked = match judgement.mark {
            Mark::Routine => !layout::is_progress(clean.body()),
            Mark::Warning | Mark::Error | Mark::FailedTest => true,
            _ => false,
        };
        is_marked
            || judgement.is_record
            || clean.is_from_ci
            || clean.body().len() < line.trim_ascii_end().len()
            || layout::is_log_line(clean.body())
    }
}

/// A text, read as a log.
pub(crate) struct Log<'a>(Scan<'a>);

impl<'a> Log<'a> {
    pub(crate) fn read(text: &'a [u8]) -> Self {
        Self(Scan::of(text))
    }

    /// Whether a text that looks like something else is a run's output all the same, by its verdict or its findings.
    /// `is_quoted` says whether a line only quotes output, as one in a code fence does.
    pub(crate) fn is_output_of_a_run(&self, is_quoted: impl Fn(Line) -> bool) -> bool {
        let mut verdicts =
            self.0.failed_steps.iter().chain(
                self.0.verdicts.iter().rev().take(3).filter(|verdict| self.0.is_near_end(verdict.line)),
            );
        let findings = self
            .0
            .groups
            .iter()
            .filter(|group| group.judgement.is_diagnostic && self.is_unmistakable(group, Mark::Error));
        let findings: usize =
            findings.filter(|group| !is_quoted(group.lines[0])).map(|group| group.count).sum();
        findings >= MIN_FINDINGS_IN_LOG
            || verdicts.any(|verdict| {
                let clean = self.0.cleaner.clean(verdict.line.bytes);
                let is_code = clean.body().iter().any(|byte| b"\"'{".contains(byte))
                    || clean.body().trim_ascii_start().starts_with(b"//");
                !is_quoted(verdict.line)
                    && verdict.mark != Mark::Exit
                    && (verdict.mark == Mark::StepFailed || !is_code)
            })
    }

    /// Whether it reports a problem in a way that prose and source code do not, or a CI system printed it.
    pub(crate) fn has_log_marks(&self) -> bool {
        self.0.is_from_ci || self.0.groups.iter().any(|group| self.is_unmistakable(group, Mark::Warning))
    }

    /// Whether a test or a step failed, or a line is marked as an error.
    pub(crate) fn has_failures(&self) -> bool {
        self.0.error_lines > 0 || self.0.outcome(None) == Outcome::Failed
    }

    pub(crate) fn digest(&self, status: Option<RunStatus>) -> Digest {
        let scan = &self.0;
        let outcome = scan.outcome(status);
        let problems = rank::rank(scan, scan.groups.iter(), outcome);
        let verdicts = self.verdicts(outcome);
        let mut excerpt = Excerpt::new(scan, outcome);
        excerpt.add_ordinary_lines(outcome);
        excerpt.add_problems(&problems, outcome);
        excerpt.add_ending(outcome);
        let lines = excerpt.finish(&Vec::from_iter(verdicts.iter().map(|line| line.number)));
        let max_len = match outcome {
            Outcome::Passed if scan.error_lines > 0 => PASSED_EXCERPT_LEN + PASSED_ERRORS_LEN,
            Outcome::Passed => PASSED_EXCERPT_LEN,
            Outcome::Unknown if scan.error_lines == 0 => QUIET_EXCERPT_LEN,
            _ => MAX_EXCERPT_LEN,
        };
        let cause = problems
            .first()
            .filter(|problem| outcome != Outcome::Passed && problem.group.judgement.mark >= Mark::Error);
        let cause = cause
            .map(|problem| problem.line)
            .filter(|line| verdicts.first().is_none_or(|verdict| verdict.number != line.number));
        let quotes = verdicts
            .first()
            .copied()
            .into_iter()
            .chain(cause)
            .map(|line| gist::quoted(scan.cleaner.clean(line.bytes).text()));
        let in_short = Some(Vec::from_iter(quotes).join(", ")).filter(|quotes| !quotes.is_empty());
        let verdicts = verdicts.into_iter().map(|line| {
            let text = display::shown(scan.cleaner.clean(line.bytes).text().trim_ascii_start(), 300);
            ExcerptLine { number: line.number, label: Some(String::new()), follows: None, text }
        });
        Digest {
            summary: self.summary(),
            outcome: in_short,
            sections: vec![
                Section::excerpt("verdict", MAX_EXCERPT_LEN, verdicts).first(),
                Section::excerpt("excerpt", max_len, lines),
            ],
            calls: vec![self.call(problems.first().filter(|_| outcome != Outcome::Passed))],
            has_failures: outcome != Outcome::Passed
                && (self.has_failures() || !problems.is_empty() && outcome == Outcome::Failed),
            ..Digest::default()
        }
    }

    /// For the view of another shape: the failures that are unmistakable, with their blocks.
    pub(crate) fn failures(&self, is_quoted: impl Fn(Line) -> bool) -> Option<Section> {
        let groups = self
            .0
            .groups
            .iter()
            .filter(|group| self.is_unmistakable(group, Mark::Error) && !is_quoted(group.lines[0]));
        let problems = rank::rank(&self.0, groups, Outcome::Unknown);
        let mut excerpt = Excerpt::new(&self.0, Outcome::Unknown);
        excerpt.add_problems(&problems, Outcome::Unknown);
        (!problems.is_empty())
            .then(|| Section::excerpt("lines that report errors", MAX_ADDED_LEN, excerpt.finish(&[])).first())
    }

    fn is_unmistakable(&self, group: &Group, min_mark: Mark) -> bool {
        let clean = self.0.cleaner.clean(group.lines[0].bytes);
        group.judgement.mark >= min_mark && layout::is_unmistakable(clean.body(), group.judgement)
    }

    /// The runner's summaries and the exit statuses that tell most, the most telling first.
    fn verdicts(&self, outcome: Outcome) -> Vec<Line<'a>> {
        let scan = &self.0;
        let latest = || scan.verdicts.iter().rev();
        let is_relevant = |verdict: &&Verdict| scan.relevance(verdict.line.number).0 > 0.5;
        let with_mark = |mark: Mark| latest().filter(is_relevant).filter(move |verdict| verdict.mark == mark);
        let mut chosen: Vec<&Verdict> = Vec::new();
        if outcome == Outcome::Failed {
            // A summary with figures says more than a bare FAIL.
            let has_figures = |verdict: &&Verdict| {
                scan.cleaner.clean(verdict.line.bytes).body().iter().any(u8::is_ascii_digit)
            };
            let is_heading =
                |verdict: &&Verdict| scan.cleaner.clean(verdict.line.bytes).body().ends_with(b":");
            let (with_figures, bare): (Vec<&Verdict>, Vec<&Verdict>) =
                with_mark(Mark::Failed).filter(|verdict| !is_heading(verdict)).partition(has_figures);
            chosen.extend(with_figures.into_iter().chain(bare.into_iter().take(1)).take(3));
            chosen.extend(scan.failed_steps.iter().filter(|step| step.mark == Mark::StepFailed).take(2));
            chosen.extend(with_mark(Mark::Exit).filter(|_| chosen.is_empty()).take(1).collect::<Vec<_>>());
        } else {
            chosen.extend(latest().filter(|verdict| scan.is_near_end(verdict.line)).take(3));
        }
        let mut texts = Vec::new();
        let mut lines = Vec::from_iter(chosen.into_iter().map(|verdict| verdict.line));
        lines.retain(|line| {
            let text = words::exact_signature(scan.cleaner.clean(line.bytes).body());
            let is_new = !texts.contains(&text);
            texts.push(text);
            is_new
        });
        lines.truncate(MAX_VERDICT_LINES);
        lines
    }

    fn summary(&self) -> String {
        let scan = &self.0;
        let counts = [(scan.error_lines, "error line"), (scan.warning_lines, "warning line")];
        let counts = Vec::from_iter(
            counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| pluralize(count, noun)),
        );
        let mut summary = if counts.is_empty() {
            "It is a log.\n".to_owned()
        } else {
            format!("It is a log. By their words, it has {}.\n", counts.join(" and "))
        };
        if let Some((job, step)) =
            scan.failed_steps.first().and_then(|step| clean::job_and_step(step.line.bytes))
        {
            summary += &format!(
                "The first step to fail is {:?} in the job {:?}.\n",
                display::shown(step, 80),
                display::shown(job, 80)
            );
        }
        summary
    }

    fn call(&self, problem: Option<&Ranked>) -> (String, Query) {
        let line_count = line_count(self.0.text);
        let (label, first, last) = match problem.filter(|problem| problem.group.judgement.mark >= Mark::Error)
        {
            Some(problem) => (
                "Around the likeliest cause",
                problem.line.number.saturating_sub(10),
                problem.line.number + 60,
            ),
            None => ("More of the end", line_count.saturating_sub(60), line_count),
        };
        let lines = Lines { first: first.max(1), last: Some(last.min(line_count).max(1)) };
        (label.into(), Query { lines: Some(lines), ..Query::default() })
    }
}
