//! Weighs the problems of a log by how likely each is to be what ended the run.

use super::mark::Mark;
use super::scan::{FastMap, Group, Scan, Verdict};
use super::words::{mix, signature};
use crate::RunStatus;
use crate::text::Line;

/// A verdict counts for the whole run if it is among this many last lines.
const MAX_LINES_AFTER_VERDICT: usize = 60;

/// The weights of problems, beside 1 for a failed test or a compiler's finding. They were tuned on labelled CI logs.
const ERROR_WEIGHT: f32 = 0.9;
const LOGGED_ERROR_WEIGHT: f32 = 0.65;
const PLACED_SUSPECT_WEIGHT: f32 = 0.6;
const SUSPECT_WEIGHT: f32 = 0.4;
const WARNING_WEIGHT: f32 = 0.3;
/// What is left of a weight in each of these places.
const IN_LATER_FAILED_STEP: f32 = 0.8;
const OUTSIDE_FAILED_STEPS: f32 = 0.3;
const BEFORE_UNFINISHED_STEP: f32 = 0.7;
const IN_TEST_REPORT: f32 = 0.5;
const BESIDE_KNOWN_CAUSE: f32 = 0.5;
const FAR_FROM_END: f32 = 0.6;
/// The number of lines in which being near the end loses two thirds of its effect.
const NEAR_END_LINES: f32 = 150.0;
/// What each earlier problem of the same sort adds to the divisor of a weight.
const SAME_STYLE_PENALTY: f32 = 0.07;
const SAME_FINDING_PENALTY: f32 = 0.12;
const SAME_GIST_PENALTY: f32 = 0.4;
const BARE_NAME_PENALTY: f32 = 0.6;

/// How the run ended, as far as that can be told. It decides how much is shown, and is never stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Failed,
    Passed,
    /// It may be a service's log, which has no end.
    Unknown,
}

/// A problem, at the line that is best to show it by.
pub(super) struct Ranked<'s, 'a> {
    pub(super) group: &'s Group<'a>,
    pub(super) line: Line<'a>,
    /// Up to 1.
    pub(super) weight: f32,
}

impl Scan<'_> {
    pub(super) fn outcome(&self, status: Option<RunStatus>) -> Outcome {
        let has_succeeded = status == Some(RunStatus::Exited(0));
        let passed_at = self
            .final_verdict()
            .filter(|verdict| verdict.mark == Mark::Passed)
            .map(|verdict| verdict.line.number);
        let has_failure = !self.failed_steps.is_empty()
            || self.verdicts.iter().any(|verdict| verdict.mark == Mark::Failed)
            || self.final_verdict().is_some_and(|verdict| verdict.mark == Mark::Exit)
            || self
                .groups
                .iter()
                .any(|group| group.judgement.mark == Mark::FailedTest && !group.judgement.is_record);
        let has_error_after = |number: usize| {
            let errors = self.groups.iter().filter(|group| group.judgement.mark == Mark::Error);
            errors.filter_map(|group| group.lines.last()).any(|line| line.number > number)
        };
        match passed_at {
            _ if status.is_some() && !has_succeeded => Outcome::Failed,
            _ if has_failure => Outcome::Failed,
            Some(number) if !has_error_after(number) => Outcome::Passed,
            // `cat` succeeds whatever the log that it prints says.
            None if has_succeeded && self.error_lines == 0 => Outcome::Passed,
            _ => Outcome::Unknown,
        }
    }

    /// Whether a test or a compiler's finding is among what ended the run.
    pub(super) fn has_precise_cause(&self) -> bool {
        let mut lines = self.groups.iter().filter(|group| is_precise(group)).flat_map(|group| &group.lines);
        lines.any(|line| self.relevance(line.number).0 == 1.0)
    }

    /// The last verdict, if it is near the end.
    fn final_verdict(&self) -> Option<&Verdict<'_>> {
        self.verdicts.back().filter(|verdict| self.is_near_end(verdict.line))
    }

    pub(super) fn is_near_end(&self, line: Line) -> bool {
        self.last.is_some_and(|last| line.number + MAX_LINES_AFTER_VERDICT >= last.number)
    }

    /// How close `line` is to what ended the run: 1 in the first step that failed, and less elsewhere.
    /// Also how many lines lie between it and that end.
    pub(super) fn relevance(&self, line: usize) -> (f32, usize) {
        let Some(first) = self.failed_steps.first() else {
            return (1.0, self.last.map_or(0, |last| last.number.saturating_sub(line)));
        };
        let start = |step: &Verdict| step.command.map_or(0, |command| command.number);
        match self.failed_steps.iter().find(|step| (start(step)..=step.line.number).contains(&line)) {
            Some(step) => (
                if start(step) == start(first) { 1.0 } else { IN_LATER_FAILED_STEP },
                step.line.number - line,
            ),
            // No line says that the last step failed: the log just ends in it.
            None if first.mark == Mark::Plain => (BEFORE_UNFINISHED_STEP, first.line.number.abs_diff(line)),
            None => (OUTSIDE_FAILED_STEPS, first.line.number.abs_diff(line)),
        }
    }
}

/// The most likely cause first.
pub(super) fn rank<'s, 'a>(
    scan: &'s Scan<'a>,
    groups: impl Iterator<Item = &'s Group<'a>>,
    outcome: Outcome,
) -> Vec<Ranked<'s, 'a>> {
    let has_precise_cause = scan.has_precise_cause();
    let mut gist_counts = FastMap::<usize>::default();
    let mut ranked = Vec::from_iter(groups.map(|group| {
        let weighed = group.lines.iter().map(|&line| {
            (
                line,
                weight(scan, group, line, outcome)
                    * if has_precise_cause && is_noise(group) { BESIDE_KNOWN_CAUSE } else { 1.0 },
            )
        });
        let (line, weight) = weighed
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
            .expect("a group has a line");
        let gist = gist(scan, group);
        *gist_counts.entry(gist).or_default() += group.count;
        (Ranked { group, line, weight }, gist)
    }));
    // Of equals, the rarer is the news. Failed tests and a compiler's findings keep their own order.
    let rarity = |problem: &Ranked, gist: &u64| if is_precise(problem.group) { 0 } else { gist_counts[gist] };
    ranked.sort_by(|(a, a_gist), (b, b_gist)| {
        b.weight.total_cmp(&a.weight).then(rarity(a, a_gist).cmp(&rarity(b, b_gist)))
    });
    // The first of each sort comes before the tenth of any.
    let has_reports =
        scan.groups.iter().any(|group| group.judgement.mark == Mark::FailedTest && !group.is_bare_name);
    let mut seen = FastMap::<f32>::default();
    let mut earlier = |key: u64| count(&mut seen, key);
    for (problem, gist) in &mut ranked {
        let style = mix(problem.group.style, problem.group.judgement.mark as u64);
        // Where failures are reported in full, a list of their names only repeats that.
        if has_reports && problem.group.is_bare_name {
            problem.weight /= 1.0 + BARE_NAME_PENALTY * earlier(!style);
        }
        problem.weight /= 1.0
            + SAME_STYLE_PENALTY * earlier(style)
            + if is_precise(problem.group) { SAME_FINDING_PENALTY } else { SAME_GIST_PENALTY }
                * earlier(*gist);
    }
    let mut ranked = Vec::from_iter(ranked.into_iter().map(|(problem, _)| problem));
    ranked.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    ranked
}

/// Whether a runner or a compiler says that this failed, and not just a program that is logging.
pub(super) fn is_precise(group: &Group) -> bool {
    match group.judgement.mark {
        Mark::FailedTest => !group.judgement.is_record,
        Mark::Error => group.judgement.is_diagnostic,
        _ => false,
    }
}

/// Whether it is the sort of line that a run prints whether it fails or not.
pub(super) fn is_noise(group: &Group) -> bool {
    group.judgement.is_record || group.judgement.mark < Mark::Error
}

fn weight(scan: &Scan, group: &Group, line: Line, outcome: Outcome) -> f32 {
    let judgement = group.judgement;
    let by_mark = match (judgement.mark, outcome) {
        _ if is_precise(group) => 1.0,
        (Mark::Error | Mark::FailedTest, Outcome::Failed) if judgement.is_record => LOGGED_ERROR_WEIGHT,
        (Mark::Error | Mark::FailedTest, _) => ERROR_WEIGHT,
        (Mark::Warning, Outcome::Failed) => WARNING_WEIGHT,
        (Mark::Warning, _) => 0.55,
        (_, Outcome::Passed) => 0.0,
        _ if judgement.is_diagnostic => PLACED_SUSPECT_WEIGHT,
        _ => SUSPECT_WEIGHT,
    };
    // The test's own block shows it, with the name that it belongs to.
    let by_report = if group.is_in_report { IN_TEST_REPORT } else { 1.0 };
    if outcome != Outcome::Failed {
        return by_mark * by_report;
    }
    let (by_step, distance) = scan.relevance(line.number);
    if is_precise(group) {
        return by_mark * by_report * by_step;
    }
    if by_step < 0.5 && judgement.mark < Mark::Error {
        return 0.0;
    }
    let floor = FAR_FROM_END;
    let by_distance = floor + (1.0 - floor) * (-(distance as f32) / NEAR_END_LINES).exp();
    // A word in a sentence means little far from the end.
    let by_distance = if judgement.mark < Mark::Error { by_distance.powi(2) } else { by_distance };
    by_mark * by_report * by_step * by_distance
}

/// A hash of the first few words of a problem's message.
fn gist(scan: &Scan, group: &Group) -> u64 {
    let clean = scan.cleaner.clean(group.lines[0].bytes);
    let message = clean.body().get(group.judgement.message_at..).unwrap_or_default();
    // A level and a logger's name may come before them.
    let is_label = |token: &&[u8]| {
        token.ends_with(b":") || token.ends_with(b"]") || !token.iter().any(u8::is_ascii_lowercase)
    };
    let tokens = message.split(|&byte| byte == b' ').skip_while(is_label).take(3);
    tokens.fold(!group.style, |hash, token| mix(hash, signature(token)))
}

/// Counts `key`, and returns how often it was counted before.
pub(super) fn count(counts: &mut FastMap<f32>, key: u64) -> f32 {
    let count = counts.entry(key).or_default();
    *count += 1.0;
    *count - 1.0
}
