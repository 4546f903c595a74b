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

use std::borrow::Cow;
use std::error::Error;
use std::fmt;
use std::path::PathBuf;

use freeboard_fit::{FitContext, StoreArchive, Summarizer, Target};
use freeboard_store::Store;
use freeboard_util::unix_time;

pub use freeboard_fit::{Api, Report, Sizes, SummaryRequest, UnknownApi};

/// Cuts requests. One serves any number of threads and conversations.
pub struct Fitter {
    fitter: freeboard_fit::Fitter,
    store_folder: PathBuf,
    archive: StoreArchive,
    target: Target,
    summarizer: Option<Box<dyn Summarizer + Send + Sync>>,
}

/// A request that fits.
#[derive(Clone, Debug)]
pub struct Fitted<'a> {
    body: Cow<'a, [u8]>,
    report: Report,
}

/// Why there is no request to send.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FitError {
    /// The body is not a request of one of the four APIs.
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
    },
    /// The model is not in the built-in table.
    #[error("the model's window is not known; give it with Fitter::window")]
    UnknownWindow,
}

impl Fitter {
    /// What is cut, and the cuts, are kept in the folder `store`, which the `freeboard` program can share:
    /// `freeboard mcp --store` then lets the model read what was cut. The folder takes at most 1 GiB, or the larger
    /// budget that another user of it has set.
    pub fn new(store: impl Into<PathBuf>) -> Self {
        let store_folder = store.into();
        Self {
            fitter: freeboard_fit::Fitter::default(),
            archive: StoreArchive::new(Store::shared(&store_folder)),
            store_folder,
            target: Target::default(),
            summarizer: None,
        }
    }

    /// The most bytes that the store takes on disk, whatever its other users have set.
    #[must_use]
    pub fn store_max_size(mut self, bytes: u64) -> Self {
        self.archive = StoreArchive::new(Store::new(&self.store_folder, bytes));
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
        let target = Target { now: unix_time(), ..self.target.clone() };
        let summarizer = self.summarizer.as_deref().map(|summarizer| summarizer as &dyn Summarizer);
        let context = FitContext { archive: &self.archive, summarizer };
        let fitted = self
            .fitter
            .fit(request, &target, None, context)
            .map_err(|error| FitError::NotARequest { message: error.to_string() })?;
        match fitted.overflow {
            Some(overflow) => Err(FitError::TooLarge { message: overflow.message }),
            None if fitted.report.budget.is_none() => Err(FitError::UnknownWindow),
            None => {
                Ok(Fitted { body: fitted.body.map_or(request.into(), Cow::Owned), report: fitted.report })
            }
        }
    }
}

impl Fitted<'_> {
    /// What to send: the very bytes that were given, if nothing had to change.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// What was cut, and the size of what is left.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl fmt::Debug for Fitter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Fitter").field("window", &self.fitter.settings.window).finish_non_exhaustive()
    }
}
