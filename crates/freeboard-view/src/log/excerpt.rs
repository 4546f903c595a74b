//! Chooses the lines of a log to show, and writes them with their counts.

use std::collections::{HashMap, HashSet};

use freeboard_util::format::{pluralize, thousands, truncate};

use super::blocks::{Picks, is_filler};
use super::layout;
use super::mark::{Mark, judge};
use super::outliers::{bulk, outliers};
use super::rank::{Outcome, Ranked, count, is_noise, is_precise};
use super::scan::{FastMap, Group, Kind, MAX_UNFOLDED, Scan};
use super::words::{exact_signature, signature};
use crate::digest::ExcerptLine;
use crate::text::{Line, display, numbered};

/// More problems than this never fit.
const MAX_PROBLEMS: usize = 150;
const MAX_NAMES_LEN: usize = 1500;
/// Above all other values: the last line is always shown.
const LAST_LINE_VALUE: f32 = 2.0;

/// A line is shortened to this many bytes, but for the few most valuable ones.
const LINE_LEN: usize = 330;
const LONG_LINE_LEN: usize = 1000;
const MAX_LONG_LINES: usize = 4;
const MIN_LONG_LINE_VALUE: f32 = 0.4;
const USUAL_LINE_LEN: f32 = 200.0;
/// A line that is worth less is not shown. The less sure the cause, the more of what is near it is worth showing.
const MIN_VALUE_IF_SURE: f32 = 0.11;
const MIN_VALUE_IF_UNSURE: f32 = 0.05;
/// The weight of the lines that lead up to the end of a failed run, and the bytes in which it falls to a third.
const LEAD_UP: (f32, f32) = (0.9, 6000.0);
/// The same where a test or a compiler has said what failed.
const LEAD_UP_TO_KNOWN_CAUSE: (f32, f32) = (0.7, 3000.0);

pub(super) struct Excerpt<'s, 'a> {
    scan: &'s Scan<'a>,
    picks: Picks<'s, 'a>,
    /// By line number: what is said after the number, if anything, for each line that starts a block.
    labels: HashMap<usize, String>,
    /// The names of failures that are not shown, each below the line of the one that is, with a value.
    name_lists: Vec<(usize, f32, String)>,
    listed_causes: HashSet<u64>,
}

impl<'s, 'a> Excerpt<'s, 'a> {
    pub(super) fn new(scan: &'s Scan<'a>, outcome: Outcome) -> Self {
        let is_sure = outcome != Outcome::Failed || (scan.has_precise_cause() && !scan.has_marked_steps);
        let min_value = if is_sure { MIN_VALUE_IF_SURE } else { MIN_VALUE_IF_UNSURE };
        Self {
            scan,
            picks: Picks::new(scan, min_value),
            labels: HashMap::new(),
            name_lists: Vec::new(),
            listed_causes: HashSet::new(),
        }
    }

    /// In a run that passed, a problem gets its one line. Elsewhere it gets its block.
    pub(super) fn add_problems(&mut self, problems: &[Ranked<'s, 'a>], outcome: Outcome) {
        let has_precise_cause = self.scan.has_precise_cause();
        let min_value = self.picks.min_value;
        for problem in problems.iter().take(MAX_PROBLEMS).take_while(|problem| problem.weight >= min_value) {
            let group = problem.group;
            let is_minor = match outcome {
                Outcome::Failed => has_precise_cause && is_noise(group) && problem.weight < 0.3,
                _ => group.judgement.mark < Mark::Error,
            };
            if outcome == Outcome::Passed && problem.weight < 0.35 {
                break;
            }
            if outcome == Outcome::Passed || is_minor {
                self.picks.add(problem.line, problem.weight);
                // A warning's place may be on the line below it.
                let place = problem
                    .line
                    .following(self.scan.text)
                    .next()
                    .filter(|next| self.text(*next, 100).trim_start().starts_with("--> "));
                if let Some(place) = place {
                    self.picks.add(place, problem.weight * 0.99);
                }
            } else {
                self.picks.add_block(problem);
            }
            if group.judgement.mark < Mark::Error {
                if group.count > 2 {
                    self.labels.insert(problem.line.number, format!(" (×{})", thousands(group.count)));
                }
                continue;
            }
            if group.is_in_report && !is_precise(group) && outcome == Outcome::Failed {
                continue;
            }
            self.labels.entry(problem.line.number).or_default();
            if group.count == 1 {
                continue;
            }
            let others = group.lines.iter().copied().filter(|line| line.number != problem.line.number);
            if outcome == Outcome::Failed && is_precise(group) && group.count <= MAX_UNFOLDED {
                for line in others {
                    self.picks.add_block(&Ranked { group, line, weight: problem.weight * 0.7 });
                    self.labels.entry(line.number).or_default();
                }
            } else if is_precise(group) {
                self.add_names(problem, &Vec::from_iter(others));
            } else {
                self.labels.insert(problem.line.number, also_at(group, &Vec::from_iter(others)));
            }
        }
    }

    /// Says that `others` failed as `problem` did, and names them: tests by their lines, and findings by their places.
    fn add_names(&mut self, problem: &Ranked, others: &[Line]) {
        let group = problem.group;
        let is_test = group.judgement.mark == Mark::FailedTest;

        let mut names = Vec::new();
        let mut len = 0;
        // A runner lists its failures twice, and once is enough.
        let max_len = if self.listed_causes.insert(group.cause) {
            (MAX_NAMES_LEN as f32 * problem.weight) as usize
        } else {
            0
        };
        for &line in others {
            let text = self.text(line, 400);
            let name = if is_test {
                text.trim_matches([' ', '\t', '_'])
            } else {
                text.split_whitespace()
                    .find(|word| word.contains(|c: char| c.is_ascii_digit()))
                    .unwrap_or_default()
            };
            let name = truncate(name.trim_end_matches(':'), 160).into_owned();
            if len < max_len && !name.is_empty() && !names.contains(&name) {
                len += name.len() + 2;
                names.push(name);
            }
        }
        if names.is_empty() {
            self.labels.insert(problem.line.number, also_at(group, others));
            return;
        }
        let rest = if names.len() + 1 < group.count { "; …" } else { "" };
        let failures = pluralize(group.count, if is_test { "failure" } else { "finding" });
        self.labels.insert(problem.line.number, format!(" ({failures} like this)"));
        self.name_lists.push((
            problem.line.number,
            problem.weight * 0.8,
            format!("(the others: {}{rest})", names.join("; ")),
        ));
    }

    /// Adds the lines that led to each failed step, or else to the end.
    pub(super) fn add_ending(&mut self, outcome: Outcome) {
        let Some(last) = self.scan.last else { return };
        self.picks.add(last, LAST_LINE_VALUE);
        if outcome != Outcome::Failed {
            self.picks.add_lead_up(last, 0, 0.9, if outcome == Outcome::Passed { 100.0 } else { 300.0 });
            return;
        }
        let (weight, reach) = if self.scan.has_precise_cause() { LEAD_UP_TO_KNOWN_CAUSE } else { LEAD_UP };
        for step in self.scan.failed_steps.iter().take(8) {
            let weight = weight * self.scan.relevance(step.line.number).0;
            self.picks.add_lead_up(
                step.line,
                step.command.map_or(0, |command| command.number),
                weight,
                reach,
            );
            if let Some(command) = step.command {
                self.picks.add(command, weight);
            }
        }
        if self.scan.failed_steps.is_empty() {
            self.picks.add_lead_up(last, 0, weight, reach);
        } else {
            self.picks.add_lead_up(last, 0, 0.2, 500.0);
        }
    }

    /// Adds what is unlike the rest and, but in a run that failed, a sample of the rest.
    pub(super) fn add_ordinary_lines(&mut self, outcome: Outcome) {
        if outcome == Outcome::Failed && self.scan.has_precise_cause() {
            return;
        }
        let value = if outcome == Outcome::Failed { 0.2 } else { 0.75 };
        let is_relevant = |kind: &&Kind| match outcome {
            Outcome::Failed => self.scan.relevance(kind.first.number).0 > 0.5,
            Outcome::Passed => !kind.is_record,
            Outcome::Unknown => true,
        };
        for (index, kind) in
            Vec::from_iter(outliers(self.scan).into_iter().filter(is_relevant)).into_iter().enumerate()
        {
            self.picks.add_with_children(kind.first, value / (1.0 + 0.05 * index as f32));
            if kind.count > 1 && outcome != Outcome::Failed {
                self.labels.insert(kind.first.number, format!(" (×{} of this form)", thousands(kind.count)));
            }
        }
        if outcome == Outcome::Unknown {
            for kind in bulk(self.scan) {
                self.picks.add(kind.first, 0.6);
                self.labels.insert(kind.first.number, format!(" (×{} of this form)", thousands(kind.count)));
            }
            for line in numbered(self.scan.text)
                .take(20)
                .filter(|line| !self.is_filler(*line))
                .take(2)
                .collect::<Vec<_>>()
            {
                self.picks.add(line, 0.5);
            }
        }
    }

    /// The most valuable first. `shown` are the numbers of lines that the view has elsewhere.
    pub(super) fn finish(self, shown: &[usize]) -> Vec<ExcerptLine> {
        let is_new = |number: usize| !shown.contains(&number) && !self.is_folded(number);
        let mut picks = Vec::from_iter(self.picks.lines.values().filter(|pick| is_new(pick.line.number)));
        picks.sort_by(|a, b| b.value.total_cmp(&a.value));
        picks.truncate(2000);
        let mut repeats = Repeats::default();
        let mut long_lines = 0;
        let mut lines = Vec::new();
        for pick in picks {
            let is_long = long_lines < MAX_LONG_LINES && pick.value >= MIN_LONG_LINE_VALUE;
            let text = self.text(pick.line, if is_long { LONG_LINE_LEN } else { LINE_LEN });
            long_lines += usize::from(text.len() > LINE_LEN + 100);
            let mut value = pick.value;
            if value < LAST_LINE_VALUE {
                value *= repeats.discount(text.as_bytes(), self.loose_template(pick.line));
                // A long line has to be worth more than a short one, but not in proportion.
                value *= (USUAL_LINE_LEN / text.len() as f32).min(1.0).powf(0.25);
            }
            let label = self.labels.get(&pick.line.number).cloned();
            let previous = pick.line.preceding(self.scan.text).take(20).find(|line| !self.is_filler(*line));
            if value >= self.picks.min_value {
                lines.push((
                    value,
                    ExcerptLine {
                        number: pick.line.number,
                        label,
                        follows: previous.map(|line| line.number),
                        text,
                    },
                ));
            }
        }
        for (number, value, text) in self.name_lists {
            let head = lines.iter().find(|(_, line)| line.number == number).map(|(value, _)| *value);
            if let Some(head_value) = head {
                lines.push((
                    value.min(head_value),
                    ExcerptLine { number, label: None, follows: Some(number), text },
                ));
            }
        }
        lines.sort_by(|a, b| b.0.total_cmp(&a.0));
        lines.into_iter().map(|(_, line)| line).collect()
    }

    /// Whether a line is in the report of a failure that another's block stands for.
    fn is_folded(&self, number: usize) -> bool {
        let reports = &self.scan.repeated_reports;
        let report = reports.get(reports.partition_point(|report| report.end <= number));
        report.is_some_and(|report| report.contains(&number) && !self.labels.contains_key(&report.start))
    }

    /// The template of a line that is no part of a failure's own layout.
    fn loose_template(&self, line: Line) -> Option<u64> {
        let clean = self.scan.cleaner.clean(line.bytes);
        let body = clean.body();
        let judgement = judge(body);
        let is_loose = judgement.mark <= Mark::Warning
            && !body.starts_with(b" ")
            && !body.starts_with(b"\t")
            && !layout::is_assertion_detail(body);
        is_loose.then_some(judgement.template.whole)
    }

    fn text(&self, line: Line, max_len: usize) -> String {
        display::shown(self.scan.cleaner.clean(line.bytes).text(), max_len)
    }

    fn is_filler(&self, line: Line) -> bool {
        is_filler(self.scan.cleaner.clean(line.bytes).body())
    }
}

/// ` (×1,000, also at 58, 108, …, 49959)`
fn also_at(group: &Group, others: &[Line]) -> String {
    let mut numbers = Vec::from_iter(others.iter().map(|line| line.number.to_string()));
    if numbers.len() > 3 {
        numbers.splice(2..numbers.len() - 1, ["…".to_owned()]);
    }
    format!(" (×{}, also at {})", thousands(group.count), numbers.join(", "))
}

/// Counts the lines that have been chosen, since the tenth of a sort tells less than the first.
#[derive(Default)]
struct Repeats {
    same: FastMap<f32>,
    similar: FastMap<f32>,
    of_template: FastMap<f32>,
}

impl Repeats {
    /// Counts a line, and returns the share of its value that it keeps.
    fn discount(&mut self, text: &[u8], template: Option<u64>) -> f32 {
        let mut divisor = 1.0;
        if text.len() > 30 {
            divisor *= 1.0 + count(&mut self.same, exact_signature(text));
        }
        if text.len() > 12 {
            divisor *= 1.0 + 0.1 * (count(&mut self.similar, signature(text)) - 2.0).max(0.0);
        }
        if let Some(template) = template {
            divisor *= 1.0 + 0.15 * (count(&mut self.of_template, template) - 2.0).max(0.0);
        }
        1.0 / divisor
    }
}
