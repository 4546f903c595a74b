//! The library as the packages for Python and Node see it: options, reports and errors are JSON, and nothing panics.

mod error;
mod options;

use std::sync::{Arc, Mutex};

use freeboard::Tokenizer;
use freeboard::fit::{self, FitError, ResponseState};
use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;
use serde_json::json;

use error::guarded;
pub use error::{Error, Result};
pub use freeboard::cap::read_tool;
use options::Setup;

/// Takes a request for a summary. Gives the response's body or a string, both as JSON, or else why it failed.
pub type Summarizer = Arc<dyn Fn(String) -> std::result::Result<String, String> + Send + Sync>;

/// Caps results and answers reads.
#[derive(Clone)]
pub struct Capper(Arc<freeboard::cap::Capper>);

impl Capper {
    /// `options` is JSON.
    pub fn new(options: &str) -> Result<Self> {
        guarded(|| Ok(Self(Setup::parse(options)?.capper()?.into())))
    }

    /// Whether a text of `len` bytes fits for certain. This never blocks.
    pub fn fits(&self, tool: &str, len: usize) -> bool {
        self.0.surely_fits(tool, len)
    }

    /// The text of the view and the handle, unless the result fits.
    pub fn cap(&self, tool: &str, result: &[u8]) -> Result<Option<(String, Option<String>)>> {
        guarded(|| {
            Ok(self.0.cap_result(tool, result).map(|capped| (capped.text(), capped.handle().map(Into::into))))
        })
    }

    /// `arguments` are those of the read tool, as JSON.
    pub fn read(&self, arguments: &str) -> Result<String> {
        guarded(|| Ok(self.0.read(arguments)?.concat()))
    }

    /// The stored bytes.
    pub fn read_raw(&self, handle: &str) -> Result<Vec<u8>> {
        guarded(|| Ok(self.0.read_raw(handle)?))
    }
}

/// Fits requests.
#[derive(Clone)]
pub struct Fitter {
    plain: Arc<fit::Fitter>,
    /// Behind an HTTP client, nothing has capped the results before.
    capping: Arc<fit::Fitter>,
}

impl Fitter {
    /// `options` is JSON.
    pub fn new(options: &str, summarizer: Option<Summarizer>) -> Result<Self> {
        guarded(|| {
            let setup = Setup::parse(options)?;
            let capper = setup.capper()?;
            let fitter = || -> Result<fit::Fitter> {
                let Some(send) = summarizer.clone() else { return setup.fitter(&capper) };
                Ok(setup
                    .fitter(&capper)?
                    .summarizer(move |request| Ok(send(decode_lossy(&request.body).into())?.into())))
            };
            Ok(Self {
                plain: fitter()?.into(),
                capping: fitter()?.cap_results(&capper).offer_read_tool(&capper).into(),
            })
        })
    }

    /// `request` is its JSON body.
    pub fn fit(&self, request: &[u8]) -> Result<Fitted> {
        guarded(|| Ok(Fitted::new(&self.plain, self.plain.fit(request)?)))
    }

    /// Also caps results and offers the read tool. `None` if it is no request for a model's reply.
    pub fn fit_http(&self, url: &str, request: &[u8]) -> Result<Option<Fitted>> {
        guarded(|| match self.capping.fit_for_url(url, request) {
            Err(FitError::NotARequest { .. }) => Ok(None),
            fitted => Ok(Some(Fitted::new(&self.capping, fitted?))),
        })
    }
}

/// A fitted request, which takes the provider's answer.
#[derive(Clone)]
pub struct Fitted {
    fitter: Arc<fit::Fitter>,
    /// What blocks takes a clone of the inner `Arc`, so that the lock is never held for long.
    fitted: Arc<Mutex<Arc<fit::Fitted<'static>>>>,
}

impl Fitted {
    fn new(fitter: &Arc<fit::Fitter>, fitted: fit::Fitted) -> Self {
        Self { fitter: Arc::clone(fitter), fitted: Arc::new(Mutex::new(fitted.into_owned().into())) }
    }

    fn current(&self) -> Arc<fit::Fitted<'static>> {
        Arc::clone(&lock(&self.fitted))
    }

    /// What to send, unless that is what came.
    pub fn body(&self) -> Option<Vec<u8>> {
        let fitted = self.current();
        fitted.is_changed().then(|| fitted.body().into())
    }

    /// What was cut, as JSON.
    pub fn report(&self) -> String {
        let fitted = self.current();
        let fit::Report {
            is_new,
            stubs,
            views,
            turns,
            summarized,
            thinking,
            tokens,
            budget,
            window,
            reply_limit,
            ..
        } = fitted.report();
        json!({
            "is_new": is_new, "stubs": stubs, "views": views, "turns": turns, "summarized": summarized,
            "thinking": thinking, "tokens": tokens, "budget": budget, "window": window, "reply_limit": reply_limit,
        })
        .to_string()
    }

    /// The cut by position, as JSON.
    pub fn messages(&self) -> String {
        serde_json::to_string(self.current().messages()).unwrap_or_default()
    }

    /// The provider has answered.
    pub fn record_usage(&self, prompt_tokens: Option<usize>) -> Result<()> {
        guarded(|| {
            self.fitter.record_usage(&self.current(), prompt_tokens);
            Ok(())
        })
    }

    /// What to send after a refusal, if anything.
    pub fn retry(&self, status: u16, error: &[u8]) -> Result<Option<Self>> {
        guarded(|| {
            Ok(self.fitter.retry(&self.current(), status, error).map(|next| Self::new(&self.fitter, next)))
        })
    }

    /// Reads a body, or the data of one event. This never blocks.
    pub fn read_response(&self, status: u16, data: &[u8]) -> Result<&'static str> {
        guarded(|| {
            Ok(match Arc::make_mut(&mut lock(&self.fitted)).read_response(status, data) {
                ResponseState::Undecided => "undecided",
                ResponseState::Overflow => "overflow",
                ResponseState::Answered => "answered",
                _ => "failed",
            })
        })
    }

    /// Learns from what has been read.
    pub fn finish(&self) -> Result<()> {
        guarded(|| {
            self.fitter.record_response(&self.current());
            Ok(())
        })
    }
}

/// `tokenizer` is a name or a path. The last one is kept, since a file takes long to load.
pub fn count_tokens(text: &str, tokenizer: &str) -> Result<usize> {
    static LAST: Mutex<Option<(String, Tokenizer)>> = Mutex::new(None);
    guarded(|| {
        let last = lock(&LAST).clone().filter(|(name, _)| name == tokenizer);
        let loaded = last.map_or_else(|| options::tokenizer(tokenizer), |(_, loaded)| Ok(loaded))?;
        *lock(&LAST) = Some((tokenizer.into(), loaded.clone()));
        Ok(loaded.count(text))
    })
}

/// Answers one case of `freeboard render`.
pub fn render(case: &str) -> Result<String> {
    guarded(|| Ok(freeboard_prompt::json::answer(case.as_bytes(), &Tokenizer::Chars).0.to_string()))
}
