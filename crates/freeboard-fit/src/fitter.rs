//! One fit from start to end: find the recorded cut, repeat it, and make a new one if that is not enough.

use freeboard_json::{Json, SyntaxError};
use freeboard_tokens::Model;
use freeboard_view::CallSyntax;

use crate::archive::{self, Archive, Key};
use crate::calibration::{self, Samples};
use crate::conversation::{Conversation, HistoryMode, PieceKind, Role};
use crate::cost::Cost;
use crate::cut::{Cut, Fate};
use crate::cutter::{CostLimits, Cutter};
use crate::estimator::TokenEstimator;
use crate::feedback::{Feedback, RetryHint};
use crate::learned::{LearnedKeys, LearnedLimits};
use crate::memo::Memo;
use crate::notices::NoticeWriter;
use crate::overflow::Overflow;
use crate::providers::{self, Api};
use crate::report::{Report, ResultSize};
use crate::settings::{FitSettings, Target};
use crate::sizes::{RequestSizer, Sizes};
use crate::summary::{InFlight, Summarizer, SummaryJob, SummaryModel};
use crate::window::{self, WindowLimits};
use crate::write::positions::{self, SentMessage};
use crate::{cut_records, explanation, identity, read_calls, turns, write};

/// A fit that loses the race to record its cut starts again from the winner's, up to this many attempts in all.
const MAX_ATTEMPTS: usize = 4;

/// Counts requests and cuts them. One serves any number of threads and conversations.
#[derive(Debug, Default)]
pub struct Fitter {
    /// What applies to every request.
    pub settings: FitSettings,
    summaries_in_flight: InFlight,
    token_counts: Memo<usize>,
    item_hashes: Memo<Key>,
    unchanged_results: Memo<()>,
}

/// What a fit needs of the world outside.
#[derive(Clone, Copy)]
pub struct FitContext<'a> {
    /// Keeps what is cut, and the cuts.
    pub archive: &'a dyn Archive,
    /// Without one, turns that go are not summarized.
    pub summarizer: Option<&'a dyn Summarizer>,
}

/// The size of a request as it is.
#[derive(Clone, Copy, Debug)]
pub struct Counted {
    /// The API that it was read as.
    pub api: Api,
    /// Its tokens, by part.
    pub sizes: Sizes,
    /// The limit that it sets on the reply.
    pub reply_limit: Option<usize>,
}

/// A request, as it should be sent.
#[derive(Debug)]
pub struct Fitted {
    /// `None` if it goes as it came.
    pub body: Option<Vec<u8>>,
    /// What was done.
    pub report: Report,
    /// Nothing more can go, and it is still too large. The body is then the smallest that is valid.
    pub overflow: Option<Overflow>,
    /// Takes the provider's answer, to learn from it.
    pub feedback: Feedback,
    /// The results of the newest turn, if results are capped.
    pub new_results: Vec<ResultSize>,
    /// A table with the size and fate of each part.
    pub explanation: Option<String>,
    /// What each message that is sent is made of.
    pub messages: Vec<SentMessage>,
    /// The API that it was read as.
    pub api: Api,
}

/// A body is not a request of a known API.
#[derive(Debug, thiserror::Error)]
pub enum NotARequest {
    /// It is not JSON.
    #[error("the request is {0}")]
    Syntax(SyntaxError),
    /// It has the messages of no API.
    #[error("the request has no list of {}", providers::list_keys())]
    NoMessages,
    /// It does not have the messages of the API that was named.
    #[error("the request has no list of {keys} as the {0} API has them", keys = providers::list_keys())]
    WrongApi(Api),
}

/// The keys of what is recorded for one conversation. Their kinds are part of the store's format.
struct RecordKeys {
    item_hashes: Vec<Key>,
    /// Under one of these a cut may be recorded.
    prefixes: Vec<Key>,
    samples: Key,
    learned: LearnedKeys,
}

/// One attempt at a fit.
struct FitAttempt {
    fitted: Fitted,
    /// Another process has recorded a cut of this history meanwhile.
    has_lost_race: bool,
}

impl Fitter {
    /// A fitter whose caches are empty.
    pub fn new(settings: FitSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// The model that a request names in its body.
    pub fn model_in(body: &[u8]) -> Option<String> {
        providers::model_name(Json::parse(body).ok()?.root()).map(String::from)
    }

    /// Measures `body`, and cuts nothing.
    pub fn count(&self, body: &[u8], target: &Target) -> Result<Counted, NotARequest> {
        self.with_request(body, target, |sizer, _, _| Counted {
            api: sizer.api,
            sizes: sizer.measure(&Cut::default()).0,
            reply_limit: sizer.conversation.reply_limit(),
        })
    }

    /// `body` with the read tool among its tools, and with `answer`'s text as the result of each call of that, given
    /// its arguments. `None` if it has no tools, or that one already.
    pub fn with_read_tool(
        &self,
        body: &[u8],
        target: &Target,
        answer: &dyn Fn(&[u8]) -> String,
    ) -> Result<Option<Vec<u8>>, NotARequest> {
        self.with_request(body, target, |sizer, _, _| {
            read_calls::offer_and_answer(sizer.api.provider(), sizer.conversation, answer)
        })
    }

    /// Makes `body` fit. `hint` comes from the provider's rejection of the last try.
    pub fn fit(
        &self,
        body: &[u8],
        target: &Target,
        hint: Option<&RetryHint>,
        context: FitContext,
    ) -> Result<Fitted, NotARequest> {
        self.with_request(body, target, |sizer, model_name, target| {
            let mut attempts = 1;
            loop {
                let attempt = self.attempt(sizer, model_name, target, hint, context);
                if !attempt.has_lost_race || attempts == MAX_ATTEMPTS {
                    let mut fitted = attempt.fitted;
                    let provider = sizer.api.provider();
                    fitted.body = fitted.body.map(|body| provider.without_text_blocks(&body).unwrap_or(body));
                    return fitted;
                }
                attempts += 1;
            }
        })
    }

    /// Parses `body`, and calls `work` with it, the model's name, and the target as the body has it.
    fn with_request<T>(
        &self,
        body: &[u8],
        target: &Target,
        work: impl FnOnce(&RequestSizer, &str, &Target) -> T,
    ) -> Result<T, NotARequest> {
        let json = Json::parse(body).map_err(NotARequest::Syntax)?;
        let root = json.root();
        let model_name = match &target.model {
            Some(name) => name.into(),
            None => providers::model_name(root).unwrap_or_default(),
        };
        let mut model = Model::named(&model_name);
        let no_messages = || target.api.map_or(NotARequest::NoMessages, NotARequest::WrongApi);
        let api = target.api.or_else(|| providers::detect_api(root, &model)).ok_or_else(no_messages)?;
        let provider = api.provider();
        if let Some(default) = provider.default_model().filter(|_| model_name.is_empty()) {
            model = Model::named(default);
        }

        let mut conversation = Conversation::new(root, provider.list(root).ok_or_else(no_messages)?);
        provider.read(&mut conversation);
        turns::group(provider, &mut conversation);

        let estimator = self.estimator(model);
        let sizer = RequestSizer::new(api, &conversation, &estimator, !self.settings.counts_only_loaded);
        let target = Target { server: provider.server_for(root, target.server), ..target.clone() };
        Ok(work(&sizer, &model_name, &target))
    }

    fn attempt(
        &self,
        sizer: &RequestSizer,
        model_name: &str,
        target: &Target,
        hint: Option<&RetryHint>,
        FitContext { archive, summarizer }: FitContext,
    ) -> FitAttempt {
        let settings = &self.settings;
        let conversation = sizer.conversation;
        let read_tool = conversation.read_tool().map(|name| CallSyntax::Tool(name.into()));
        let call_syntax = read_tool.or_else(|| settings.shell.clone());
        let keys = self.record_keys(sizer, target, model_name, call_syntax.as_ref());
        let call_syntax =
            call_syntax.filter(|syntax| matches!(syntax, CallSyntax::Tool(_)) || conversation.has_shell());

        let learned = match hint {
            Some(hint) => hint.learned,
            None => {
                let claimed = window::claimed(settings, target, &sizer.estimator.model);
                let stored =
                    [keys.learned.model, keys.learned.conversation].map(|key| archive::load(archive, &key));
                LearnedLimits::current(stored, claimed, target.now)
            }
        };
        let window = WindowLimits::new(settings, target, sizer, &learned);
        let (previous, slot) =
            cut_records::latest(sizer.api.provider(), conversation, &keys.prefixes, archive);
        let samples: Samples = archive::load(archive, &keys.samples).unwrap_or_default();
        let (previous_sizes, previous_cost) = sizer.measure(&previous);
        let factor = samples.factor(&keys.prefixes, previous_sizes.loaded());
        let limits = cost_limits(&window, settings, factor, previous_sizes.deferred_tools);

        let notices = NoticeWriter {
            provider: sizer.api.provider(),
            conversation,
            settings,
            archive,
            call_syntax,
            item_hashes: &keys.item_hashes,
            unchanged_results: &self.unchanged_results,
            gists: Default::default(),
        };
        let summary_job = summarizer.map(|summarizer| SummaryJob {
            settings,
            sizer,
            summarizer,
            archive,
            in_flight: &self.summaries_in_flight,
            prefixes: &keys.prefixes,
            now: target.now,
            model: self.summary_model(sizer, model_name, target, window),
            factor: factor.max(1.0),
        });
        let drops_thinking = hint.is_some_and(|hint| hint.drops_thinking);
        let mut cutter = Cutter::new(sizer, &notices, (&previous, previous_cost), summary_job.as_ref());
        if drops_thinking {
            cutter.drop_thinking();
        }
        if settings.caps_results {
            cutter.cap_results();
        }
        cutter.fit(limits);
        let cut = cutter.finish();

        let is_new = cut != previous;
        let (sizes, cost) = if is_new { sizer.measure(&cut) } else { (previous_sizes, previous_cost) };
        let window = if cost.is_within(limits.hard) { window } else { window.with_small_reserve(settings) };
        let expected = (cost.tokens as f64 * factor).ceil() as usize;
        let overflow = (!cost.is_within(limits.last_resort))
            .then(|| Overflow::new(sizer, &window, &sizes, cost, factor));
        let slot = slot.filter(|_| is_new);
        let is_guess = hint.is_some_and(|hint| hint.is_guess);
        let is_final = overflow.is_none() && !is_guess && summarizer.is_none_or(Summarizer::is_awaited);
        let has_lost_race = slot.is_some_and(|slot| is_final && !slot.fill(&cut, archive));
        // Recording the cut may have evicted what it offers.
        notices.restore(&cut);

        let has_cut = cut != Cut::default();
        let lowered = conversation.reply_limit().and_then(|limit| window.lowered_reply(expected, limit));
        let body = (has_cut || lowered.is_some())
            .then(|| write::request(sizer.api.provider(), conversation, &cut, lowered));
        let report = Report {
            window: window.tokens,
            budget: window.budget,
            tokens: expected + sizes.deferred_tools,
            sizes,
            reply_limit: lowered,
            is_new,
            ..Report::of(conversation, &cut)
        };
        let feedback = Feedback {
            samples_key: keys.samples,
            learned_keys: keys.learned,
            history: calibration::history_id(&keys.prefixes),
            estimated: cost.tokens,
            expected,
            bytes: body.as_ref().map_or(conversation.root.raw().len(), Vec::len),
            images: cost.images,
            reply_limit: lowered.or(conversation.reply_limit()),
            budget: window.budget,
            largest_accepted: samples.largest_accepted(&keys.prefixes),
            is_comparable: conversation.history_mode == HistoryMode::Whole,
            has_unknown_cost: has_media_of_unknown_cost(conversation, &previous),
            may_be_truncated: target.server.truncates,
            has_cut,
            used: RetryHint { learned, is_guess, drops_thinking },
            unrecorded: slot.filter(|_| !is_final).map(|slot| (slot, cut.clone())),
        };
        let explanation = target.explains.then(|| explanation::table(sizer, &cut, &report));
        let messages = match target.lists_messages {
            true => positions::sent_messages(sizer.api.provider(), conversation, &cut),
            false => Vec::new(),
        };
        let new_results =
            if settings.caps_results { ResultSize::of_newest(conversation, &cut) } else { Vec::new() };
        FitAttempt {
            fitted: Fitted {
                body,
                report,
                overflow,
                feedback,
                new_results,
                explanation,
                messages,
                api: sizer.api,
            },
            has_lost_race,
        }
    }

    fn estimator(&self, model: Model) -> TokenEstimator<'_> {
        TokenEstimator::new(model, self.settings.tokenizer.as_ref(), &self.token_counts)
    }

    /// The model that summarizes for a request to `model_name`, whose limits are `window`.
    fn summary_model<'a>(
        &'a self,
        sizer: &RequestSizer,
        model_name: &'a str,
        target: &Target,
        window: WindowLimits,
    ) -> SummaryModel<'a> {
        let Some(name) = self.settings.summary_model.as_deref().filter(|name| *name != model_name) else {
            return SummaryModel {
                name: model_name,
                estimator: self.estimator(sizer.estimator.model.clone()),
                window,
            };
        };
        let model = Model::named(name);
        let window = window.for_summaries(&self.settings, target, &model);
        SummaryModel { name, estimator: self.estimator(model), window }
    }

    fn record_keys(
        &self,
        sizer: &RequestSizer,
        target: &Target,
        model_name: &str,
        call_syntax: Option<&CallSyntax>,
    ) -> RecordKeys {
        let upstream = target.upstream.as_bytes();
        let model = model_name.as_bytes();
        let reader = match call_syntax {
            Some(CallSyntax::Tool(name)) => name.as_str(),
            Some(CallSyntax::Shell { .. }) => "the shell",
            None => "",
        };
        let api = sizer.api.provider().name();
        let scope = identity::key("cut-1", &[upstream, api.as_bytes(), model, reader.as_bytes()]);
        let item_hashes = self.hash_items(sizer);
        let prefixes = identity::prefixes(scope, &item_hashes);
        let first_user_item = sizer.conversation.items.iter().position(|item| item.role == Role::User);
        let opening = first_user_item.and_then(|item| prefixes.get(item + 1)).unwrap_or(&scope);
        let learned_key =
            |scope: &[u8]| identity::key("lesson-1", &[upstream, model, &target.credential, scope]);
        RecordKeys {
            samples: identity::key("marks-1", &[opening]),
            learned: LearnedKeys { model: learned_key(&[]), conversation: learned_key(opening) },
            item_hashes,
            prefixes,
        }
    }

    /// Blocks that only mark a cached prefix move on every turn, so the history is known without them.
    fn hash_items(&self, sizer: &RequestSizer) -> Vec<Key> {
        let provider = sizer.api.provider();
        let unmarked = provider.without_marker_blocks(sizer.conversation).and_then(|body| {
            let json = Json::parse(&body).ok()?;
            let mut conversation = Conversation::new(json.root(), provider.list(json.root())?);
            provider.read(&mut conversation);
            Some(identity::item_hashes(&conversation, &self.item_hashes))
        });
        unmarked.unwrap_or_else(|| identity::item_hashes(sizer.conversation, &self.item_hashes))
    }
}

/// `window` in estimated tokens. `factor` is the provider's tokens for each of those.
fn cost_limits(
    window: &WindowLimits,
    settings: &FitSettings,
    factor: f64,
    deferred_tools: usize,
) -> CostLimits {
    let limit = |budget: Option<usize>| Cost {
        tokens: budget.map_or(usize::MAX, |budget| (budget as f64 / factor) as usize),
        bytes: window.bytes.unwrap_or(usize::MAX),
        images: window.images.unwrap_or(usize::MAX),
    };
    CostLimits {
        hard: limit(window.budget),
        last_resort: limit(window.with_small_reserve(settings).budget),
        compact_at: limit(settings.compact_at).tokens,
        soft: limit(window.budget.map(|budget| budget.saturating_sub(deferred_tools))),
    }
}

fn has_media_of_unknown_cost(conversation: &Conversation, cut: &Cut) -> bool {
    conversation.all_pieces().any(|(position, piece)| {
        matches!(piece.kind, PieceKind::Media(media) if media.has_unknown_cost())
            && cut.fate(conversation, position, piece) == Fate::Kept
    })
}
