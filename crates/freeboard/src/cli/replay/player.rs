//! Measures each request of a transcript as it was sent, and as it would have been.
//!
//! To fit every request whole would take quadratic time. But between two cuts a request is the one before it and a
//! few items, so only those are counted, and the fitter gets the whole history only when a cut may be due.

use std::collections::HashSet;
use std::iter;
use std::rc::Rc;

use freeboard_fit::{FitContext, FitSettings, Fitted, Fitter, NotARequest, Sizes, Target};
use freeboard_json::Json;
use freeboard_tokens::{Family, Model};
use freeboard_view::CallSyntax;

use super::ReplayError;
use super::archive::MemoryArchive;
use super::json::{items, raw};
use super::results::{Call, Calls};
use super::transcript::{Header, Item, Request, Transcript, hash, list_key};

/// The price of a token that is read from the provider's cache, where an ordinary one costs 1.
pub(super) const CACHE_READ_PRICE: f64 = 0.1;
/// That of a token that is written to Claude's cache. The other providers ask nothing for it.
pub(super) const CLAUDE_CACHE_WRITE_PRICE: f64 = 1.25;
/// No provider documents a lower limit on the bytes of a request.
const LOWEST_MAX_BYTES: usize = 32_000_000;
/// The fitter takes a notice to have up to this many times its bytes.
const NOTICE_BYTES_FACTOR: usize = 3;
/// If a provider has counted this much more than a transcript holds, that is not a system prompt and tools.
const MAX_UNRECORDED_TOKENS: usize = 200_000;
/// Items with these strings change what other parts of the request count.
const NOT_ADDITIVE: [&str; 3] = ["\"compaction\"", "\"tool_reference\"", "\"additional_tools\""];

pub(crate) struct Options {
    pub(crate) settings: FitSettings,
    /// How an agent reads what is stored, as it does behind `freeboard llm -- AGENT`.
    pub(crate) shell: CallSyntax,
    pub(crate) target: Target,
    pub(crate) caps_results: bool,
}

/// A figure as it was, and as it would have been.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Change<T> {
    pub(super) before: T,
    pub(super) after: T,
}

/// What became of one request.
pub(crate) struct Step {
    pub(super) model: String,
    pub(super) tokens: Change<usize>,
    /// Its tokens, weighted by the prices of the cache.
    pub(super) billed: Change<f64>,
    /// Those of its tokens that the transcript does not hold. `None` if they are not known, and so left out.
    pub(super) unrecorded: Option<usize>,
    /// The results that it is the first to send.
    pub(super) results: Vec<ResultStep>,
    pub(super) budget: Option<usize>,
    pub(super) fate: Fate,
    /// All the stubs and views of its cut, and the turns that the request before it still had.
    pub(super) removed: Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It needs no new cut.
    Fits,
    Cut,
    /// No cut is enough.
    TooLarge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Removed {
    pub(super) stubs: usize,
    pub(super) views: usize,
    pub(super) turns: usize,
}

pub(super) struct ResultStep {
    pub(super) call: Call,
    pub(super) tokens: Change<usize>,
    pub(super) is_capped: bool,
}

/// What a later request needs to know of one that it extends.
#[derive(Clone, Default)]
struct State {
    tokens: Change<usize>,
    header_tokens: usize,
    /// The items that it added, with their results capped.
    added: Vec<Item>,
    /// The hash of each item that was sent, if the fitter was asked. Else they are its parent's and `added`.
    sent: Option<Vec<u64>>,
    /// No less than what the fitter takes its bytes to be.
    bytes: usize,
    deferred_tools: usize,
    budget: Option<usize>,
    removed: Removed,
    is_too_large: bool,
}

struct Player<'a> {
    transcript: &'a Transcript,
    options: &'a Options,
    fitter: Fitter,
    /// Caps results, and never cuts.
    capper: Fitter,
    archive: MemoryArchive,
    /// One for each request so far.
    states: Vec<State>,
    calls: Calls,
    answered_calls: HashSet<u64>,
    /// A tool that stands for the system prompt and the tools where the transcript lacks them, and its tokens.
    stand_in: (String, Option<usize>),
}

/// One step for each request. `on_progress` is told how many are done.
pub(crate) fn play(
    transcript: &Transcript,
    options: &Options,
    on_progress: &mut dyn FnMut(usize),
) -> Result<Vec<Step>, ReplayError> {
    let mut player = Player::new(transcript, options)?;
    let steps = (0..transcript.requests.len()).map(|index| {
        on_progress(index);
        player.step(index, false)
    });
    Ok(steps.collect::<Result<_, _>>()?)
}

impl<'a> Player<'a> {
    fn new(transcript: &'a Transcript, options: &'a Options) -> Result<Self, NotARequest> {
        let shell = transcript.agent.map(|_| options.shell.clone());
        let capping = FitSettings {
            window: Some(usize::MAX / 2),
            max_bytes: Some(usize::MAX),
            max_images: Some(usize::MAX),
            tokenizer: options.settings.tokenizer.clone(),
            shell: shell.clone(),
            policies: options.settings.policies.clone(),
            caps_results: true,
            ..FitSettings::default()
        };
        let mut player = Self {
            transcript,
            options,
            fitter: Fitter::new(FitSettings { shell, caps_results: false, ..options.settings.clone() }),
            capper: Fitter::new(capping),
            archive: MemoryArchive::default(),
            states: Vec::new(),
            calls: Calls::default(),
            answered_calls: HashSet::new(),
            stand_in: (stand_in(0), None),
        };
        player.size_stand_in()?;
        Ok(player)
    }

    /// Makes the first request whose header is missing as large as the provider has counted it.
    fn size_stand_in(&mut self) -> Result<(), NotARequest> {
        const SAMPLE_WORDS: usize = 1000;
        let mut requests =
            self.transcript.requests.iter().enumerate().filter(|(_, request)| !request.header.is_complete);
        let first = requests.find_map(|(index, request)| {
            Some((index, request.reported_tokens.filter(|&tokens| tokens > 0)?))
        });
        let Some((index, reported)) = first else { return Ok(()) };
        let header = &*self.transcript.requests[index].header;
        let recorded = loaded(&self.count(header, &self.history(index))?);
        let missing = usize::try_from(reported).unwrap_or(usize::MAX).saturating_sub(recorded);
        if missing <= MAX_UNRECORDED_TOKENS {
            let empty = self.count(header, &[])?.total();
            self.stand_in.0 = stand_in(SAMPLE_WORDS);
            let sample = self.count(header, &[])?.total().saturating_sub(empty);
            self.stand_in = (stand_in(missing * SAMPLE_WORDS / sample.max(1)), Some(missing));
        }
        Ok(())
    }

    /// Plays the next request. `always_fits` asks the fitter even if no cut can be due, which changes no figure.
    fn step(&mut self, index: usize, always_fits: bool) -> Result<Step, NotARequest> {
        let request = &self.transcript.requests[index];
        let header = &*request.header;
        let has_same_header = |other: &usize| self.transcript.requests[*other].header == request.header;
        let parent = request.parent.filter(has_same_header);
        let is_header_cached = index.checked_sub(1).is_some_and(|previous| has_same_header(&previous));
        let added = self.capped(request)?;
        let results = self.new_results(index, &added)?;

        let previous = parent.map(|parent| &self.states[parent]);
        let header_tokens = match previous {
            Some(state) => state.header_tokens,
            None => loaded(&self.count(header, &[])?),
        };
        let cached_header = if is_header_cached { header_tokens } else { 0 };
        let mut cached =
            previous.map_or(Change { before: cached_header, after: cached_header }, |state| state.tokens);
        let is_additive =
            !request.added.iter().any(|item| NOT_ADDITIVE.iter().any(|word| item.contains(word)));
        let (mut state, is_due) = match previous.filter(|_| is_additive) {
            Some(previous) => self.extended(previous, request, added)?,
            None => {
                let before = loaded(&self.count(header, &self.history(index))?);
                (
                    State { tokens: Change { before, after: 0 }, header_tokens, added, ..State::default() },
                    true,
                )
            }
        };

        let mut fate = Fate::Fits;
        if is_due || always_fits {
            let sent;
            (fate, sent) = self.fit_whole(request, &mut state)?;
            let earlier = parent.map(|parent| self.sent_hashes(parent)).unwrap_or_default();
            let common =
                iter::zip(&earlier, state.sent.iter().flatten()).take_while(|(old, new)| old == new).count();
            if common < earlier.len() {
                cached.after = loaded(&self.count(header, &sent[..common])?);
            }
        }

        let model = self.model(header);
        let earlier_turns = request.parent.map_or(0, |parent| self.states[parent].removed.turns);
        let step = Step {
            model: model.into(),
            tokens: state.tokens,
            billed: Change {
                before: billed(model, state.tokens.before, cached.before),
                after: billed(model, state.tokens.after, cached.after),
            },
            unrecorded: if header.is_complete { Some(0) } else { self.stand_in.1 },
            results,
            budget: state.budget,
            fate,
            removed: Removed { turns: state.removed.turns.saturating_sub(earlier_turns), ..state.removed },
        };
        self.states.push(state);
        Ok(step)
    }

    /// Gives the fitter all of `request`, and puts what it makes of that into `state`. Returns the items to send.
    fn fit_whole(&self, request: &Request, state: &mut State) -> Result<(Fate, Vec<Item>), NotARequest> {
        let earlier =
            self.lineage(request.parent).into_iter().flat_map(|earlier| &self.states[earlier].added);
        let history = Vec::from_iter(earlier.chain(&state.added).cloned());
        let body = self.body(&request.header, &history);
        let Fitted { body: changed, report, overflow, .. } =
            self.fit(&self.fitter, &request.header, &body, "cuts")?;
        let sent = changed.as_deref().map_or(history, |body| self.items_of(body));
        state.tokens.after = loaded(&report.sizes);
        state.sent = Some(sent.iter().map(hash).collect());
        state.bytes = changed.map_or(body.len(), |body| body.len().saturating_mul(NOTICE_BYTES_FACTOR));
        state.deferred_tools = report.sizes.deferred_tools;
        state.budget = report.budget;
        state.removed = Removed { stubs: report.stubs, views: report.views, turns: report.turns };
        state.is_too_large = overflow.is_some();
        let fate = match (overflow, report.is_new) {
            (Some(_), _) => Fate::TooLarge,
            (None, true) => Fate::Cut,
            (None, false) => Fate::Fits,
        };
        Ok((fate, sent))
    }

    /// The state if the previous cut is only repeated, and whether that may not be enough.
    fn extended(
        &self,
        previous: &State,
        request: &Request,
        added: Vec<Item>,
    ) -> Result<(State, bool), NotARequest> {
        let before = self.count(&request.header, &request.added)?;
        let after = if added == request.added { before } else { self.count(&request.header, &added)? };
        let growth = |sizes: &Sizes| loaded(sizes).saturating_sub(previous.header_tokens);
        let state = State {
            tokens: Change {
                before: previous.tokens.before + growth(&before),
                after: previous.tokens.after + growth(&after),
            },
            bytes: previous.bytes + added.iter().map(|item| item.len() + 1).sum::<usize>(),
            added,
            sent: None,
            ..*previous
        };
        let settings = &self.fitter.settings;
        let max_tokens = state.budget.into_iter().chain(settings.compact_at).min().unwrap_or(usize::MAX);
        let is_due = state.is_too_large
            || state.tokens.after + state.deferred_tools > max_tokens
            || state.bytes > settings.max_bytes.unwrap_or(LOWEST_MAX_BYTES)
            // Only the fitter knows how many images the model takes.
            || after.media > 0;
        Ok((state, is_due))
    }

    /// The items that `request` adds, with a view for each result that is over its tool's budget.
    fn capped(&self, request: &Request) -> Result<Vec<Item>, NotARequest> {
        if !self.options.caps_results {
            return Ok(request.added.clone());
        }
        let body = self.body(&request.header, &request.added);
        let fitted = self.fit(&self.capper, &request.header, &body, "caps")?;
        Ok(fitted.body.map_or_else(|| request.added.clone(), |body| self.items_of(&body)))
    }

    fn new_results(&mut self, index: usize, capped: &[Item]) -> Result<Vec<ResultStep>, NotARequest> {
        let request = &self.transcript.requests[index];
        // A branch or a compaction sends again what has been counted.
        let may_repeat = request.parent != index.checked_sub(1);
        let bare = Header { model: request.header.model.clone(), is_complete: true, ..Header::default() };
        let mut steps = Vec::new();
        for (before, after) in iter::zip(self.calls.results_in(&request.added), self.calls.results_in(capped))
        {
            if self.answered_calls.insert(before.call.key) || !may_repeat {
                let tokens =
                    |item: &str| self.count(&bare, &[item.into()]).map(|sizes| sizes.results + sizes.media);
                let is_capped = before.alone != after.alone;
                let whole = tokens(&before.alone)?;
                let tokens =
                    Change { before: whole, after: if is_capped { tokens(&after.alone)? } else { whole } };
                steps.push(ResultStep { call: before.call, tokens, is_capped });
            }
        }
        Ok(steps)
    }

    /// The requests that lead to `last`, and that one.
    fn lineage(&self, last: Option<usize>) -> Vec<usize> {
        let mut indices =
            Vec::from_iter(iter::successors(last, |&index| self.transcript.requests[index].parent));
        indices.reverse();
        indices
    }

    /// All the items of a request, as the agent sent them.
    fn history(&self, index: usize) -> Vec<Item> {
        self.lineage(Some(index))
            .into_iter()
            .flat_map(|index| &self.transcript.requests[index].added)
            .cloned()
            .collect()
    }

    fn sent_hashes(&self, index: usize) -> Vec<u64> {
        let lineage = self.lineage(Some(index));
        let last_fit = lineage.iter().rposition(|&index| self.states[index].sent.is_some()).unwrap_or(0);
        let states = lineage[last_fit..].iter().map(|&index| &self.states[index]);
        let hashes =
            |state: &State| state.sent.clone().unwrap_or_else(|| state.added.iter().map(hash).collect());
        states.flat_map(hashes).collect()
    }

    fn model<'h>(&'h self, header: &'h Header) -> &'h str {
        self.options.target.model.as_deref().unwrap_or(&header.model)
    }

    fn target(&self, header: &Header) -> Target {
        let mut target = Target {
            api: Some(self.transcript.api),
            model: Some(self.model(header).into()),
            ..Target::default()
        };
        target.server.window = header.window.filter(|_| self.options.target.model.is_none());
        target
    }

    fn body(&self, header: &Header, list: &[Item]) -> Vec<u8> {
        let tools = if header.is_complete { "" } else { &self.stand_in.0 };
        let mut body = format!("{{{}{tools}\"{}\":[", header.members, list_key(self.transcript.api));
        body.reserve(list.iter().map(|item| item.len() + 1).sum::<usize>() + 2);
        for (index, item) in list.iter().enumerate() {
            body.extend([if index == 0 { "" } else { "," }, item]);
        }
        (body + "]}").into_bytes()
    }

    fn items_of(&self, body: &[u8]) -> Vec<Item> {
        let read = |json: Json| {
            items(json.root(), &[list_key(self.transcript.api)]).map(|item| Rc::from(raw(item))).collect()
        };
        Json::parse(body).map(read).unwrap_or_default()
    }

    fn count(&self, header: &Header, list: &[Item]) -> Result<Sizes, NotARequest> {
        Ok(self.fitter.count(&self.body(header, list), &self.target(header))?.sizes)
    }

    /// `scope` keeps the records of one fitter from the other.
    fn fit(&self, fitter: &Fitter, header: &Header, body: &[u8], scope: &str) -> Result<Fitted, NotARequest> {
        let target = Target { upstream: scope.into(), ..self.target(header) };
        fitter.fit(body, &target, None, FitContext { archive: &self.archive, summarizer: None })
    }
}

/// A list of tools with one shell, whose description has so many words.
fn stand_in(words: usize) -> String {
    format!(r#""tools":[{{"name":"shell","description":"{}"}}],"#, " word".repeat(words))
}

/// What the provider counts and bills.
fn loaded(sizes: &Sizes) -> usize {
    sizes.total() - sizes.deferred_tools
}

fn billed(model: &str, tokens: usize, cached: usize) -> f64 {
    let write_price =
        if Model::named(model).family() == Family::Claude { CLAUDE_CACHE_WRITE_PRICE } else { 1.0 };
    let cached = cached.min(tokens);
    cached as f64 * CACHE_READ_PRICE + (tokens - cached) as f64 * write_price
}

#[cfg(test)]
mod tests {
    use freeboard_fit::Api;
    use serde_json::json;

    use super::*;

    /// 100 turns with thinking, results of many sizes, a few words from the user, and a rewind.
    fn transcript(model: &str) -> Transcript {
        let mut transcript = Transcript::new(Some("an agent"), Api::Anthropic);
        let header = Rc::new(Header { model: model.into(), ..Header::default() });
        let mut histories = vec![transcript.extend(None, r#"{"role":"user","content":"Go."}"#)];
        for turn in 0..100 {
            let mut history = histories[if turn == 70 { 45 } else { turn }];
            transcript.send(history, &header);
            let lines = if turn % 33 == 32 { 3000 } else { 5 + turn * 7 % 30 };
            let log = String::from_iter((0..lines).map(|line| format!("step {turn} wrote row {line}\n")));
            let thinking =
                json!({"type": "thinking", "thinking": format!("Now step {turn}."), "signature": "s"});
            let call = json!({"type": "tool_use", "id": turn.to_string(), "name": "bash", "input": {"command": "make"}});
            let result = json!({"type": "tool_result", "tool_use_id": turn.to_string(), "content": log});
            history = transcript
                .extend(history, &json!({"role": "assistant", "content": [thinking, call]}).to_string());
            history = transcript.extend(history, &json!({"role": "user", "content": [result]}).to_string());
            if turn % 17 == 16 {
                history = transcript.extend(history, r#"{"role":"user","content":"Go on."}"#);
            }
            histories.push(history);
        }
        transcript
    }

    #[test]
    fn fitting_only_when_a_cut_is_due_gives_the_figures_of_fitting_every_request() {
        let window = |tokens| FitSettings { window: Some(tokens), ..FitSettings::default() };
        let cases = [
            ("gpt-4o", window(8000), true, 25),
            ("claude-fable-5-2", window(16_000), false, 25),
            ("gpt-4o", FitSettings { max_bytes: Some(20_000), ..window(1_000_000) }, true, 100),
            ("gpt-4o", FitSettings { compact_at: Some(8000), ..window(1_000_000) }, true, 25),
            ("gpt-4o", window(120), false, 100),
        ];
        for (model, settings, caps_results, max_fits) in cases {
            let transcript = transcript(model);
            let shell = CallSyntax::Shell { command: "freeboard read".into(), flags: String::new() };
            let options = Options { settings, shell, target: Target::default(), caps_results };
            let figures = |always_fits| {
                let mut player = Player::new(&transcript, &options).unwrap();
                let steps = (0..100).map(|index| player.step(index, always_fits).unwrap());
                let figures =
                    Vec::from_iter(steps.map(|step| (step.tokens, step.billed, step.fate, step.removed)));
                (figures, player.states.iter().filter(|state| state.sent.is_some()).count())
            };
            let (quick, fits) = figures(false);
            assert_eq!((quick.clone(), 100), figures(true));
            assert!(
                quick.iter().filter(|figures| figures.2 != Fate::Fits).count() >= 2,
                "{:?}",
                options.settings
            );
            assert!(fits <= max_fits, "{fits} fits");
        }
    }
}
