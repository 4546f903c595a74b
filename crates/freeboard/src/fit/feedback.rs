//! Learns from the provider's answer to a fitted request.

use freeboard_fit::{Api, Feedback, LimitOwner, MAX_RETRIES, ResponseStart, Target, Usage};
use freeboard_tokens::{Family, Model};

use super::{Fitted, Fitter};

/// What a response has shown so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResponseState {
    /// Only the opening events of a stream have come.
    Undecided,
    /// The provider refused the request for a reason that a further cut can cure: see [`Fitter::retry`].
    Overflow,
    /// It is any other error.
    Failed,
    /// The model is answering.
    Answered,
}

/// One try at a request.
#[derive(Clone, Debug)]
pub(super) struct Attempt {
    target: Target,
    api: Api,
    feedback: Feedback,
    retries: usize,
    start: ResponseStart,
    usage: Usage,
}

impl Attempt {
    pub(super) fn new(target: Target, api: Api, feedback: Feedback) -> Self {
        Self { target, api, feedback, retries: 0, start: ResponseStart::Undecided, usage: Usage::default() }
    }
}

impl Fitted<'_> {
    /// Reads the provider's response for its usage and for a refusal: its whole body, or the data of each event in
    /// turn. This never blocks. Call [`Fitter::record_response`] at its end.
    pub fn read_response(&mut self, status: u16, data: &[u8]) -> ResponseState {
        let api = self.attempt.api;
        self.attempt.usage.read(api, data);
        if self.attempt.start == ResponseStart::Undecided {
            self.attempt.start = ResponseStart::read(api, self.body(), status, data);
        }
        match self.attempt.start {
            ResponseStart::Undecided => ResponseState::Undecided,
            ResponseStart::Rejected(_) => ResponseState::Overflow,
            ResponseStart::Failed => ResponseState::Failed,
            ResponseStart::Other => ResponseState::Answered,
        }
    }

    fn owner(&self) -> LimitOwner {
        let target = &self.attempt.target;
        let model = target.model.clone().or_else(|| freeboard_fit::Fitter::model_in(&self.request));
        LimitOwner { upstream: target.upstream.clone(), model: model.unwrap_or_default() }
    }
}

impl Fitter {
    /// Says that the provider has answered `fitted`. Its count of the prompt, cached tokens included, corrects later
    /// estimates. After a [retry](Self::retry), this keeps the limit that was learnt.
    pub fn record_usage(&self, fitted: &Fitted, prompt_tokens: Option<usize>) {
        self.record_answer(fitted, &Usage::of_prompt(prompt_tokens));
    }

    /// Learns from what [`Fitted::read_response`] has read.
    pub fn record_response(&self, fitted: &Fitted) {
        let Attempt { feedback, target, start, usage, .. } = &*fitted.attempt;
        match *start {
            ResponseStart::Rejected(rejection) => {
                feedback.record_late_rejection(rejection, &fitted.owner(), target.now, &self.archive);
            }
            ResponseStart::Failed => feedback.forget_rejections(&self.archive),
            ResponseStart::Undecided => {}
            ResponseStart::Other => self.record_answer(fitted, usage),
        }
    }

    /// The request to send next, now that the provider has refused `fitted` with `status` and the body `error`.
    /// `None` if a further cut cannot help, and after three retries.
    pub fn retry<'a>(&self, fitted: &Fitted<'a>, status: u16, error: &[u8]) -> Option<Fitted<'a>> {
        let Attempt { feedback, target, api, retries, .. } = &*fitted.attempt;
        let next = || {
            let ResponseStart::Rejected(rejection) = ResponseStart::read(*api, fitted.body(), status, error)
            else {
                return None;
            };
            let hint = feedback
                .record_rejection(rejection, target.now, &self.archive)
                .filter(|_| *retries < MAX_RETRIES)?;
            let mut next = self.attempt(target.clone(), fitted.request.clone(), Some(&hint)).ok()?;
            next.attempt.retries = retries + 1;
            next.has_gained_read_tool = fitted.has_gained_read_tool;
            (next.body() != fitted.body()).then_some(next)
        };
        let next = next();
        if next.is_none() {
            feedback.forget_rejections(&self.archive);
        }
        next
    }

    fn record_answer(&self, fitted: &Fitted, usage: &Usage) {
        let feedback = &fitted.attempt.feedback;
        let owner = fitted.owner();
        feedback.record_acceptance(&self.archive);
        feedback.confirm_limits(&owner, &self.archive);
        // Any other model may run on Ollama, which drops messages and counts what is left.
        let model = Model::named(&owner.model);
        let may_truncate = model.family() == Family::Other || model.window().is_none();
        feedback.record_usage(usage, may_truncate, &self.archive);
    }
}
