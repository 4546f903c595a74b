//! One pass over a log, in bounded memory: its problems grouped by cause, its verdicts, and its kinds of lines.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use foldhash::fast::FixedState;

use super::clean::{Cleaner, Fold};
use super::layout;
use super::mark::{Judgement, Mark, judge};
use super::words::{Template, exact_signature, mix, signature, words};
use crate::text::{Line, numbered};

/// These bound the memory. Beyond them, lines are counted and not told apart.
const MAX_GROUPS_PER_MARK: usize = 4000;
const MAX_TEMPLATES: usize = 20_000;
const MAX_LISTED_LINES: usize = 40;
const MAX_VERDICTS: usize = 64;
const MAX_REPEATED_REPORTS: usize = 1000;
/// Up to this many failures of one cause are each shown. Of more, one is, with the names of the rest.
pub(super) const MAX_UNFOLDED: usize = 4;
/// What is further below the name of a failed test is not taken for part of its report.
pub(super) const MAX_REPORT_LINES: usize = 200;

pub(super) type FastMap<V> = HashMap<u64, V, FixedState>;

/// The lines that report one problem, or the tests that failed for one cause.
#[derive(Debug)]
pub(super) struct Group<'a> {
    pub(super) judgement: Judgement,
    /// The first few, and the last.
    pub(super) lines: Vec<Line<'a>>,
    pub(super) count: usize,
    /// A hash of how its lines start. One tool writes all its problems in one style.
    pub(super) style: u64,
    pub(super) cause: u64,
    /// Its first line is part of a failed test's report.
    pub(super) is_in_report: bool,
    /// It is a failed test's name alone, as in a list of all tests.
    pub(super) is_bare_name: bool,
}

/// The ordinary lines that have one template.
#[derive(Debug)]
pub(super) struct Kind<'a> {
    pub(super) first: Line<'a>,
    pub(super) count: usize,
    pub(super) template: Template,
    pub(super) is_record: bool,
}

/// A line that ends a run or a part of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Verdict<'a> {
    pub(super) line: Line<'a>,
    pub(super) mark: Mark,
    /// The line that started the step which this belongs to.
    pub(super) command: Option<Line<'a>>,
}

#[derive(Debug)]
pub(super) struct Scan<'a> {
    pub(super) text: &'a [u8],
    pub(super) cleaner: Cleaner,
    /// In the order of their first lines.
    pub(super) groups: Vec<Group<'a>>,
    pub(super) kinds: Vec<Kind<'a>>,
    /// There were more kinds of lines than it tells apart.
    pub(super) has_more_kinds: bool,
    /// The last summaries and exit statuses, in order.
    pub(super) verdicts: VecDeque<Verdict<'a>>,
    /// The first few lines on which a CI system says that a step failed.
    pub(super) failed_steps: Vec<Verdict<'a>>,
    /// The line numbers of the last reports whose cause many earlier ones had, in order.
    pub(super) repeated_reports: VecDeque<Range<usize>>,
    pub(super) error_lines: usize,
    pub(super) warning_lines: usize,
    pub(super) is_from_ci: bool,
    /// A CI system marked where its steps start.
    pub(super) has_marked_steps: bool,
    /// The last line that is not blank.
    pub(super) last: Option<Line<'a>>,
    kind_index: FastMap<usize>,
}

/// A failed test whose cause is still being read.
struct Report<'a> {
    name: Line<'a>,
    judgement: Judgement,
    style: u64,
    /// Of the name alone, which stands in if no cause is found.
    name_hash: u64,
    /// Of the error messages and the sides of assertions.
    cause: u64,
    /// Of the first lines below the name, or of the message above it.
    opening: u64,
    lines: usize,
    /// The number of the last line that is part of its cause.
    last_message: usize,
}

struct Scanner<'a> {
    scan: Scan<'a>,
    group_index: FastMap<usize>,
    /// By mark.
    group_counts: [usize; Mark::FailedTest as usize + 1],
    report: Option<Report<'a>>,
    command: Option<Line<'a>>,
    /// GitHub Actions prints a step's script before it runs, and that may hold messages that never come.
    is_in_script: bool,
    is_in_failure_list: bool,
    is_in_message: bool,
    /// The last line of this step that CI marked as an error. An action can fail a step so, with no exit status.
    annotated: Option<Line<'a>>,
    /// The line before, if it was indented output that a failure may follow.
    indented_before: Option<Line<'a>>,
}

impl<'a> Scan<'a> {
    pub(super) fn of(text: &'a [u8]) -> Self {
        let scan = Self {
            text,
            cleaner: Cleaner::for_text(text),
            groups: Vec::new(),
            kinds: Vec::new(),
            has_more_kinds: false,
            verdicts: VecDeque::new(),
            failed_steps: Vec::new(),
            repeated_reports: VecDeque::new(),
            error_lines: 0,
            warning_lines: 0,
            is_from_ci: false,
            has_marked_steps: false,
            last: None,
            kind_index: FastMap::default(),
        };
        let mut scanner = Scanner {
            scan,
            group_index: FastMap::default(),
            group_counts: Default::default(),
            report: None,
            command: None,
            is_in_script: false,
            is_in_failure_list: false,
            is_in_message: false,
            annotated: None,
            indented_before: None,
        };
        for line in numbered(text) {
            scanner.add(line);
        }
        scanner.end_report();
        scanner.end_step();
        scanner.end_last_step();
        scanner.scan.groups.sort_by_key(|group| group.lines[0].number);
        scanner.scan
    }

    /// How many ordinary lines have `template`.
    pub(super) fn frequency(&self, template: Template) -> usize {
        self.kind_index.get(&template.whole).map_or(1, |&index| self.kinds[index].count)
    }

    fn count_kind(&mut self, line: Line<'a>, Judgement { template, is_record, .. }: Judgement) {
        if let Some(&index) = self.kind_index.get(&template.whole) {
            self.kinds[index].count += 1;
        } else if self.kinds.len() < MAX_TEMPLATES {
            self.kind_index.insert(template.whole, self.kinds.len());
            self.kinds.push(Kind { first: line, count: 1, template, is_record });
        } else {
            self.has_more_kinds = true;
        }
    }
}

impl<'a> Scanner<'a> {
    #[inline]
    fn add(&mut self, line: Line<'a>) {
        if line.bytes.is_empty() {
            return;
        }
        let clean = self.scan.cleaner.clean(line.bytes);
        self.scan.is_from_ci |= clean.is_from_ci;
        let body = clean.body();
        let starts_step = clean.starts_step();
        self.is_in_script = starts_step || (self.is_in_script && clean.fold == Fold::None);
        let mut judgement = judge(body);
        if starts_step {
            judgement.mark = Mark::Command;
        } else if self.is_in_script || judgement.mark == Mark::Blank {
            return;
        }
        self.scan.last = Some(line);
        // pytest starts each line of one message with an E.
        let is_message = body.starts_with(b"E  ") || body == b"E";
        if std::mem::replace(&mut self.is_in_message, is_message) && is_message {
            judgement.mark = Mark::Plain;
        }
        let text = body.trim_ascii_start();
        if layout::is_numbered_item(text) && self.is_in_failure_list {
            judgement.mark = Mark::FailedTest;
        } else if judgement.mark != Mark::Plain || text.ends_with(b":") {
            let is_in_report = self.report.is_some() && text.len() < body.len();
            self.is_in_failure_list =
                layout::list_heading(text).filter(|_| !is_in_report).unwrap_or(self.is_in_failure_list);
        }
        self.add_judged(line, body, judgement);
        if body.starts_with(b"##[error]") {
            self.annotated = (judgement.mark != Mark::StepFailed).then_some(line);
        }
        self.indented_before =
            (judgement.mark != Mark::Routine && judgement.mark < Mark::FailedTest && text.len() < body.len())
                .then_some(line);
    }

    #[inline]
    fn add_judged(&mut self, line: Line<'a>, body: &[u8], judgement: Judgement) {
        let mark = judgement.mark;
        if mark == Mark::Routine || mark >= Mark::FailedTest {
            self.end_report();
        } else if let Some(report) = &mut self.report {
            report.add(line.number, body, judgement);
            if line.number > report.name.number + MAX_REPORT_LINES {
                self.end_report();
            }
        }
        match mark {
            Mark::Blank | Mark::Routine => {}
            Mark::Plain => self.scan.count_kind(line, judgement),
            Mark::Suspect | Mark::Warning | Mark::Error => self.add_problem(line, body, judgement),
            Mark::FailedTest => self.start_report(line, body, judgement),
            Mark::Command => {
                // Within a step that CI has marked, a script may echo commands of its own.
                let is_marked =
                    !body.starts_with(b"$ ") || memchr::memmem::find(line.bytes, b"travis_time:").is_some();
                if is_marked || !self.scan.has_marked_steps {
                    self.end_step();
                    self.command = Some(line);
                }
                self.scan.has_marked_steps |= is_marked;
                self.is_in_failure_list = false;
            }
            Mark::Passed | Mark::Failed | Mark::Exit | Mark::StepFailed => {
                self.add_verdict(line, body, judgement)
            }
        }
    }

    fn add_verdict(&mut self, line: Line<'a>, body: &[u8], judgement: Judgement) {
        let verdict = Verdict { line, mark: judgement.mark, command: self.command };
        if verdict.mark == Mark::StepFailed && self.scan.failed_steps.len() < MAX_VERDICTS {
            self.scan.failed_steps.push(verdict);
        }
        if self.scan.verdicts.len() == MAX_VERDICTS {
            self.scan.verdicts.pop_front();
        }
        self.scan.verdicts.push_back(verdict);
        // An earlier part of the run may have failed, and its summary is as good a lead as an error.
        if matches!(verdict.mark, Mark::Failed | Mark::Exit) {
            let judgement = Judgement { mark: Mark::Error, ..judgement };
            self.add_to_group(line, judgement, style(body, judgement), signature(body));
        }
    }

    fn end_step(&mut self) {
        if let Some(line) = self.annotated.take()
            && self.scan.failed_steps.len() < MAX_VERDICTS
        {
            self.scan.failed_steps.push(Verdict { line, mark: Mark::StepFailed, command: self.command });
        }
    }

    /// A job that was cancelled, killed or cut short has no verdict, and its last step is what went wrong.
    fn end_last_step(&mut self) {
        let Some(line) =
            self.scan.last.filter(|_| self.scan.has_marked_steps && self.scan.failed_steps.is_empty())
        else {
            return;
        };
        let has_passed =
            self.scan.verdicts.back().is_some_and(|verdict| {
                verdict.mark == Mark::Passed && verdict.line.number + 2 >= line.number
            });
        if !has_passed {
            self.scan.failed_steps.push(Verdict { line, mark: Mark::Plain, command: self.command });
        }
    }

    fn add_problem(&mut self, line: Line<'a>, body: &[u8], judgement: Judgement) {
        self.scan.error_lines += usize::from(judgement.mark == Mark::Error);
        self.scan.warning_lines += usize::from(judgement.mark == Mark::Warning);
        // One message from many places is one problem, if it says enough by itself.
        let message = &body[judgement.message_at..];
        let has_own_words = judgement.is_diagnostic || words(message).nth(3).is_some();
        let cause = signature(if has_own_words { message } else { body });
        self.add_to_group(line, judgement, style(body, judgement), cause);
    }

    fn start_report(&mut self, name: Line<'a>, body: &[u8], judgement: Judgement) {
        self.scan.error_lines += 1;
        // Go prints the message above the name, and pytest's list after it on the same line.
        let above = self.indented_before.map(|line| self.scan.cleaner.clean(line.bytes));
        let above = above
            .as_ref()
            .map(|line| line.body())
            .and_then(|line| Some(&line[layout::location(line)?.end..]));
        let beside =
            memchr::memmem::find(body, b" - ").filter(|_| body.starts_with(b"FAILED ")).map(|at| &body[at..]);
        self.report = Some(Report {
            name,
            judgement,
            style: style(body, judgement),
            name_hash: if judgement.is_record { signature(body) } else { exact_signature(body) },
            cause: beside.map_or(0, signature),
            opening: above.map_or(0, exact_signature),
            lines: 0,
            last_message: name.number,
        });
    }

    fn end_report(&mut self) {
        let Some(report) = self.report.take() else { return };
        let cause = [report.cause, report.opening].into_iter().find(|&hash| hash != 0);
        let Some(group) =
            self.add_to_group(report.name, report.judgement, report.style, cause.unwrap_or(report.name_hash))
        else {
            return;
        };
        group.is_bare_name = cause.is_none();
        if group.count > MAX_UNFOLDED && report.last_message > report.name.number {
            let repeated = &mut self.scan.repeated_reports;
            if repeated.len() == MAX_REPEATED_REPORTS {
                repeated.pop_front();
            }
            repeated.push_back(report.name.number..report.last_message + 1);
        }
    }

    fn add_to_group(
        &mut self,
        line: Line<'a>,
        judgement: Judgement,
        style: u64,
        cause: u64,
    ) -> Option<&mut Group<'a>> {
        let group_count = &mut self.group_counts[judgement.mark as usize];
        let by_style = mix(style, judgement.mark as u64);
        let mut key = mix(by_style, cause);
        if *group_count >= MAX_GROUPS_PER_MARK && !self.group_index.contains_key(&key) {
            // A flood of problems that all differ must not keep out one in a new style.
            key = by_style;
            if *group_count >= 2 * MAX_GROUPS_PER_MARK || self.group_index.contains_key(&key) {
                return None;
            }
        }
        let groups = &mut self.scan.groups;
        let index = *self.group_index.entry(key).or_insert_with(|| {
            *group_count += 1;
            let is_in_report = self.report.is_some();
            groups.push(Group {
                judgement,
                lines: Vec::new(),
                count: 0,
                style,
                cause,
                is_in_report,
                is_bare_name: false,
            });
            groups.len() - 1
        });
        let group = &mut groups[index];
        group.count += 1;
        group.lines.truncate(MAX_LISTED_LINES);
        group.lines.push(line);
        Some(group)
    }
}

impl Report<'_> {
    fn add(&mut self, number: usize, body: &[u8], judgement: Judgement) {
        self.lines += 1;
        let message = &body[judgement.message_at..];
        if judgement.is_record || layout::is_frame(body) || layout::is_quoted_source(body.trim_ascii_start())
        {
            return;
        }
        if layout::is_assertion_detail(message) && !message.starts_with(b">") && judgement.mark != Mark::Error
            || memchr::memmem::find(message, b"ssert").is_some() && judgement.mark == Mark::Error
        {
            self.cause = mix(self.cause, exact_signature(message));
            self.last_message = number;
        } else if judgement.mark == Mark::Error {
            self.cause = mix(self.cause, signature(message));
            self.last_message = number;
        } else if self.lines <= 2 {
            self.opening = mix(self.opening, exact_signature(message));
        }
    }
}

/// A hash of how a problem's line starts: the marks before its first word, and the first word or two of its message.
fn style(body: &[u8], judgement: Judgement) -> u64 {
    let text = body.trim_ascii_start();
    let marks = text.iter().take(3).take_while(|byte| !byte.is_ascii_alphanumeric() && **byte != b' ');
    let first = marks.fold(0, |hash, &byte| mix(hash, byte.into()));
    let start = mix(first, u64::from(judgement.is_diagnostic) * 2 + u64::from(judgement.is_record));
    let message = &body[judgement.message_at..];
    match judgement.mark {
        Mark::FailedTest if !message.starts_with(b"FAIL") => start,
        Mark::Error if judgement.is_diagnostic => start,
        _ => mix(start, words(message).next().map_or(0, |word| signature(word.text()))),
    }
}
