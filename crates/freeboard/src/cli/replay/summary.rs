//! Adds up the steps of all transcripts.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::AddAssign;

use freeboard_util::format::{pluralize, thousands};

use super::Transcript;
use super::player::{Change, Fate, Removed, ResultStep, Step};

/// How many of a file's damaged lines a note names.
const MAX_LINES_NAMED: usize = 5;

#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) sessions: Vec<Session>,
    /// What was skipped, in whole sentences.
    pub(crate) notes: Vec<String>,
    pub(super) totals: Totals,
    pub(super) tools: BTreeMap<String, Results>,
    pub(super) commands: BTreeMap<String, Results>,
    /// The models whose window is not known.
    pub(super) unknown_models: BTreeSet<String>,
    /// Of the requests whose count by the provider is known: that count, and ours.
    pub(super) reported: (usize, usize),
    /// The most tokens in a request that its transcript does not hold.
    pub(super) unrecorded: usize,
    /// The requests whose system prompt or tools are of no known size.
    pub(super) without_prompt: usize,
    request_ids: HashSet<String>,
}

pub(crate) struct Session {
    pub(super) name: String,
    pub(super) agent: Option<&'static str>,
    /// That of its last request.
    pub(super) model: String,
    pub(super) totals: Totals,
    /// The tokens of each request, and its budget.
    pub(super) context: Vec<(Change<usize>, Option<usize>)>,
}

#[derive(Default)]
pub(super) struct Totals {
    pub(super) requests: usize,
    pub(super) cuts: usize,
    pub(super) too_large: usize,
    /// The most stubs and views in one request, and all the turns that went.
    pub(super) removed: Removed,
    pub(super) results: Results,
    pub(super) tokens: Change<usize>,
    pub(super) billed: Change<f64>,
}

/// Each result counts once, however often it was sent.
#[derive(Default)]
pub(super) struct Results {
    pub(super) count: usize,
    pub(super) capped: usize,
    pub(super) largest: usize,
    pub(super) tokens: Change<usize>,
}

impl Summary {
    /// Adds a transcript, less the requests that an earlier one had too.
    pub(crate) fn add(&mut self, name: String, transcript: &Transcript, steps: &[Step]) {
        self.note_damage(&name, &transcript.damaged_lines);
        let mut session = Session {
            name,
            agent: transcript.agent,
            model: String::new(),
            totals: Totals::default(),
            context: Vec::new(),
        };
        for (request, step) in transcript.requests.iter().zip(steps) {
            if request.id.as_ref().is_some_and(|id| !self.request_ids.insert(id.clone())) {
                continue;
            }
            self.totals.add(step);
            session.totals.add(step);
            session.context.push((step.tokens, step.budget));
            session.model.clone_from(&step.model);
            for result in &step.results {
                self.tools.entry(result.call.tool.clone()).or_default().add(result);
                if let Some(command) = &result.call.command {
                    self.commands.entry(command.clone()).or_default().add(result);
                }
            }
            if step.budget.is_none() {
                self.unknown_models.insert(step.model.clone());
            }
            if let Some(reported) = request
                .reported_tokens
                .and_then(|tokens| u32::try_from(tokens).ok())
                .filter(|&tokens| tokens > 0)
            {
                self.reported =
                    (self.reported.0.saturating_add(reported as usize), self.reported.1 + step.tokens.before);
            }
            self.unrecorded = self.unrecorded.max(step.unrecorded.unwrap_or(0));
            self.without_prompt += usize::from(step.unrecorded.is_none());
        }
        if session.totals.requests > 0 {
            self.sessions.push(session);
        }
    }

    fn note_damage(&mut self, name: &str, lines: &[usize]) {
        if lines.is_empty() {
            return;
        }
        let named = Vec::from_iter(
            lines.iter().take(MAX_LINES_NAMED).map(|&line| format!("line {}", thousands(line))),
        );
        let more = if lines.len() > MAX_LINES_NAMED { " and more" } else { "" };
        self.notes.push(format!(
            "Skipped {} of {name}: {}{more}.",
            pluralize(lines.len(), "damaged line"),
            named.join(", ")
        ));
    }
}

impl Totals {
    fn add(&mut self, step: &Step) {
        self.requests += 1;
        self.cuts += usize::from(step.fate == Fate::Cut);
        self.too_large += usize::from(step.fate == Fate::TooLarge);
        if step.fate == Fate::Cut {
            self.removed.stubs = self.removed.stubs.max(step.removed.stubs);
            self.removed.views = self.removed.views.max(step.removed.views);
            self.removed.turns += step.removed.turns;
        }
        step.results.iter().for_each(|result| self.results.add(result));
        self.tokens += step.tokens;
        self.billed += step.billed;
    }
}

impl Results {
    fn add(&mut self, result: &ResultStep) {
        self.count += 1;
        self.capped += usize::from(result.is_capped);
        self.largest = self.largest.max(result.tokens.before);
        self.tokens += result.tokens;
    }
}

impl<T: AddAssign> AddAssign for Change<T> {
    fn add_assign(&mut self, other: Self) {
        self.before += other.before;
        self.after += other.after;
    }
}
