//! Makes a request to a model fit its window, as `freeboard fit` and `freeboard llm` do.
//!
//! Give it the whole history on every turn. It records each cut and repeats it, so the provider's cache keeps
//! working.
//!
//! ```
//! use freeboard::fit::Fitter;
//! use serde_json::json;
//!
//! let mut messages = vec![json!({"role": "user", "content": "Count the sheep."})];
//! for flock in 0..100 {
//!     messages.push(json!({"role": "assistant", "content": format!("Flock {flock}: {}", "a sheep, ".repeat(50))}));
//!     messages.push(json!({"role": "user", "content": "Go on."}));
//! }
//! let request = json!({"model": "gpt-4o", "messages": messages}).to_string();
//!
//! # let folder = tempfile::tempdir()?;
//! let fitter = Fitter::new(folder.path()).window(8_000).summarizer(|_request| {
//!     // Post the request's body with your own HTTP client, and return the response's.
//!     Ok(json!({"choices": [{"message": {"content": "Each flock has 50."}}]}).to_string().into())
//! });
//! let fitted = fitter.fit(request.as_bytes())?;
//!
//! assert!(fitted.report().tokens <= 6_000 && fitted.report().summarized > 50);
//! assert!(str::from_utf8(fitted.body())?.contains("Each flock has 50."));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod feedback;
mod read_tool;

use std::borrow::Cow;
use std::error::Error;
use std::fmt;
use std::path::PathBuf;

use freeboard_fit::{FitContext, RetryHint, Route, StoreArchive, Summarizer, Target};
use freeboard_util::unix_time;

use crate::cap::Capper;
use crate::{Store, Tokenizer};
use feedback::Attempt;
use read_tool::ReadAnswers;

pub use feedback::ResponseState;
pub use freeboard_fit::{Api, Edit, Report, SentMessage, Sizes, Source, SummaryRequest, UnknownApi};

/// Cuts requests. One serves any number of threads and conversations.
pub struct Fitter {
    fitter: freeboard_fit::Fitter,
    store: Store,
    archive: StoreArchive,
    target: Target,
    summarizer: Option<Box<dyn Summarizer + Send + Sync>>,
    read_answers: Option<ReadAnswers>,
    is_strict: bool,
}

/// A request that fits.
#[derive(Clone, Debug)]
pub struct Fitted<'a> {
    /// What was fitted.
    request: Cow<'a, [u8]>,
    /// `None` if that needed no cut.
    cut_request: Option<Vec<u8>>,
    has_gained_read_tool: bool,
    report: Report,
    messages: Vec<SentMessage>,
    attempt: Box<Attempt>,
}

/// Why there is no request to send.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FitError {
    /// The body is not a request of a known API.
    #[error("{message}")]
    #[non_exhaustive]
    NotARequest {
        /// What is wrong with it.
        message: String,
    },
    /// What is never removed is too large.
    #[error("{message}")]
    #[non_exhaustive]
    TooLarge {
        /// The size of each part, and the way out.
        message: String,
        /// The tokens of the smallest valid request. It may be bytes or images that are too many.
        tokens: usize,
        /// The most that the prompt may take, if that is known.
        budget: Option<usize>,
    },
    /// The model is not in the built-in table.
    #[error("the model's context window is not known; set it with Fitter::window")]
    UnknownWindow,
}

impl Fitter {
    /// What is cut, and the cuts, are kept in the folder `store`, which the `freeboard` program can share:
    /// `freeboard mcp --store` then lets the model read what was cut. The folder takes at most 1 GiB, or the larger
    /// budget that another user of it has set.
    pub fn new(store: impl Into<PathBuf>) -> Self {
        Self::with_store(Store::new(store))
    }

    /// The same, with a store that a [`Capper`] may have too.
    pub fn with_store(store: Store) -> Self {
        Self {
            fitter: freeboard_fit::Fitter::default(),
            archive: StoreArchive::new(store.0.clone()),
            store,
            target: Target { lists_messages: true, ..Target::default() },
            summarizer: None,
            read_answers: None,
            is_strict: true,
        }
    }

    /// The most bytes that the store takes on disk, whatever its other users have set.
    #[must_use]
    pub fn store_max_size(mut self, bytes: u64) -> Self {
        self.store = self.store.max_size(bytes);
        self.archive = StoreArchive::new(self.store.0.clone());
        self
    }

    /// Goes by the rules that `capper` has for single tools, and shortens pages with its jq program.
    #[must_use]
    pub fn rules_of(mut self, capper: &Capper) -> Self {
        self.fitter.settings.policies = capper.engine.policies().clone();
        self.fitter.settings.jq = Some(capper.jq());
        self
    }

    /// Also makes a view of each result in a request that is over the budget that `capper` has for it. So the
    /// application can keep whole results in its history. `capper` must have the same store.
    #[must_use]
    pub fn cap_results(mut self, capper: &Capper) -> Self {
        self.fitter.settings.caps_results = true;
        self.rules_of(capper)
    }

    /// Adds the read tool to each request for OpenAI or Anthropic that has other tools, for an application that knows
    /// nothing of it. Whatever that gave as the result of a call of it is replaced by the answer of `capper`.
    #[must_use]
    pub fn offer_read_tool(mut self, capper: &Capper) -> Self {
        self.read_answers = Some(ReadAnswers::new(capper.clone()));
        self
    }

    /// Starts cuts at this many tokens, below the window. Nothing is refused or squeezed to meet it.
    #[must_use]
    pub fn compact_at(mut self, tokens: usize) -> Self {
        self.fitter.settings.compact_at = Some(tokens);
        self
    }

    /// The model's own tokenizer, in the place of an estimate.
    #[must_use]
    pub fn tokenizer(mut self, tokenizer: Tokenizer) -> Self {
        self.fitter.settings.tokenizer = Some(tokenizer);
        self
    }

    /// With `false` the provider has the last word, as behind the proxy. A request for an unknown window passes, and
    /// one that is only estimated to be too large comes back in its smallest form. See [`Self::retry`].
    #[must_use]
    pub fn strict(mut self, is_strict: bool) -> Self {
        self.is_strict = is_strict;
        self
    }

    /// A name for the provider, such as its host. Limits that are learnt hold for that name and the model.
    #[must_use]
    pub fn upstream(mut self, name: impl Into<String>) -> Self {
        self.target.upstream = name.into();
        self
    }

    /// The context window in tokens, if not the model's in the built-in table.
    #[must_use]
    pub fn window(mut self, tokens: usize) -> Self {
        self.fitter.settings.window = Some(tokens);
        self
    }

    /// The tokens to keep for the reply, if not the request's own limit or 4,096, up to a quarter of the window.
    #[must_use]
    pub fn reserve(mut self, tokens: usize) -> Self {
        self.fitter.settings.reserve = Some(tokens);
        self
    }

    /// The format of the requests. It is detected otherwise.
    #[must_use]
    pub fn api(mut self, api: Api) -> Self {
        self.target.api = Some(api);
        self
    }

    /// The model, for requests that do not name it, such as Gemini's.
    #[must_use]
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.target.model = Some(name.into());
        self
    }

    /// Has the turns that are removed summarized. If that fails, they are removed all the same.
    ///
    /// `send` posts a request with your credentials, and returns the body of the response. Any status but success
    /// is an error. Put the provider's words in it: if they say that the request was too long, a shorter one follows.
    /// In the place of a response, it may return the summary itself as a JSON string.
    #[must_use]
    pub fn summarizer(
        mut self,
        send: impl Fn(&SummaryRequest) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> + Send + Sync + 'static,
    ) -> Self {
        self.summarizer = Some(Box::new(send));
        self
    }

    /// The model that summarizes, if not the request's own.
    #[must_use]
    pub fn summary_model(mut self, name: impl Into<String>) -> Self {
        self.fitter.settings.summary_model = Some(name.into());
        self
    }

    /// Cuts `request`, which is the JSON body, if it does not fit. Blocks while a summary is made.
    pub fn fit<'a>(&self, request: &'a [u8]) -> Result<Fitted<'a>, FitError> {
        self.fit_for(self.target.clone(), request)
    }

    /// The same for a request that is posted to `url`, which tells its API and may name its model. It may be only a
    /// path. Any other request than one for a model's reply is [`FitError::NotARequest`].
    pub fn fit_for_url<'a>(&self, url: &str, request: &'a [u8]) -> Result<Fitted<'a>, FitError> {
        let address = url.split(['?', '#']).next().unwrap_or_default();
        let (authority, path) = match address.split_once("://") {
            Some((_, rest)) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", address),
        };
        let route = Route::of(path).and_then(|route| route.for_body(request));
        let route = route.ok_or_else(|| FitError::NotARequest {
            message: "the path is not an endpoint that generates a model response".into(),
        })?;
        let mut target = Target { api: Some(route.api), ..self.target.clone() };
        target.model = target.model.or(route.model_name().map(String::from));
        if target.upstream.is_empty() {
            // The name is stored, so it has neither a password nor the rest of the path.
            let host = authority.rsplit('@').next().unwrap_or_default();
            let deployment = route.deployment().and_then(|path| path.rsplit('/').next());
            target.upstream = Vec::from_iter([host].into_iter().chain(deployment)).join(" ");
        }
        self.fit_for(target, request)
    }

    fn fit_for<'a>(&self, target: Target, request: &'a [u8]) -> Result<Fitted<'a>, FitError> {
        let with_read_tool = match &self.read_answers {
            Some(answers) => self
                .fitter
                .with_read_tool(request, &target, &|arguments| answers.get(arguments))
                .map_err(not_a_request)?,
            None => None,
        };
        let has_gained_read_tool = with_read_tool.is_some();
        let fitted = self.attempt(target, with_read_tool.map_or(request.into(), Cow::Owned), None)?;
        Ok(Fitted { has_gained_read_tool, ..fitted })
    }

    /// `hint` comes from the provider's rejection of the last try.
    fn attempt<'a>(
        &self,
        target: Target,
        request: Cow<'a, [u8]>,
        hint: Option<&RetryHint>,
    ) -> Result<Fitted<'a>, FitError> {
        let target = Target { now: unix_time(), ..target };
        let summarizer = self.summarizer.as_deref().map(|summarizer| summarizer as &dyn Summarizer);
        let context = FitContext { archive: &self.archive, summarizer };
        let fitted = self.fitter.fit(&request, &target, hint, context).map_err(not_a_request)?;
        let report = fitted.report;
        match fitted.overflow {
            Some(overflow) if self.is_strict || overflow.error_body.is_some() => Err(FitError::TooLarge {
                message: overflow.message,
                tokens: report.tokens,
                budget: report.budget,
            }),
            None if self.is_strict && report.budget.is_none() => Err(FitError::UnknownWindow),
            _ => Ok(Fitted {
                request,
                cut_request: fitted.body,
                has_gained_read_tool: false,
                report,
                messages: fitted.messages,
                attempt: Attempt::new(target, fitted.api, fitted.feedback).into(),
            }),
        }
    }
}

fn not_a_request(error: freeboard_fit::NotARequest) -> FitError {
    FitError::NotARequest { message: error.to_string() }
}

impl Fitted<'_> {
    /// What to send: the very bytes that were given, if nothing had to change.
    pub fn body(&self) -> &[u8] {
        self.cut_request.as_deref().unwrap_or(&self.request)
    }

    /// Whether the body differs from what was given.
    pub fn is_changed(&self) -> bool {
        self.cut_request.is_some() || self.has_gained_read_tool
    }

    /// What was cut, and the size of what is left.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// What each message of the body is made of. With this, a cut of a copy can be applied to messages of any type.
    pub fn messages(&self) -> &[SentMessage] {
        &self.messages
    }

    /// The same, with its own copy of the request.
    pub fn into_owned(self) -> Fitted<'static> {
        let Self { request, cut_request, has_gained_read_tool, report, messages, attempt } = self;
        Fitted {
            request: request.into_owned().into(),
            cut_request,
            has_gained_read_tool,
            report,
            messages,
            attempt,
        }
    }
}

impl fmt::Debug for Fitter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Fitter").field("window", &self.fitter.settings.window).finish_non_exhaustive()
    }
}
