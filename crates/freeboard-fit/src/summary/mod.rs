//! Has a model summarize the turns that step 2 removes. Whatever goes wrong, the cut is made all the same.

mod job;
mod replay;
mod transcript;

use freeboard_util::sync::lock;
use serde::{Deserialize, Serialize};

use crate::cut::Cut;
use crate::{archive, identity};

pub use job::{SendError, Summarizer, SummaryRequest};

pub(crate) use job::{InFlight, SummaryJob, SummaryModel};

/// For this many seconds, a request that needs a summary that has just failed does not ask for it again.
const FAILURE_BACKOFF: u64 = 60;

/// How an attempt at a summary ended.
#[derive(Serialize, Deserialize)]
pub(crate) enum SummaryOutcome {
    /// The summary.
    #[serde(rename = "Ok")]
    Made(String),
    /// Why there is none, in words for the model.
    #[serde(rename = "Err")]
    Failed(String),
}

/// An attempt at a summary. It is stored, as JSON.
#[derive(Serialize, Deserialize)]
struct Attempt {
    /// When it was made, in seconds since 1970.
    at: u64,
    outcome: SummaryOutcome,
}

/// A summary of at most `max_tokens` of all before the item `end`. `sent` is the cut with which the history was
/// last sent.
pub(crate) fn summarize(job: &SummaryJob, sent: &Cut, end: usize, max_tokens: usize) -> SummaryOutcome {
    // A request in parts holds one summary and is answered by another.
    let max_tokens = job.model.window.tokens.map_or(max_tokens, |window| max_tokens.min(window / 5));
    let history = job.prefixes[end.min(job.prefixes.len() - 1)];
    let key = identity::key("summary-1", &[&history, job.model.name.as_bytes()]);
    let mutex = job.in_flight.mutex_for(key);
    let _guard = lock(&mutex);

    let is_usable = |attempt: &Attempt| match &attempt.outcome {
        SummaryOutcome::Made(text) => job.sizer.estimator.text(text) <= max_tokens,
        SummaryOutcome::Failed(_) => job.now < attempt.at.saturating_add(FAILURE_BACKOFF),
    };
    if let Some(attempt) = archive::load(job.archive, &key).filter(is_usable) {
        return attempt.outcome;
    }
    let replayed =
        replay::request(job, sent, end, max_tokens).and_then(|body| job.ask(body, max_tokens).ok());
    let outcome = match replayed.map_or_else(|| transcript::summarize(job, sent, end, max_tokens), Ok) {
        Ok(text) => SummaryOutcome::Made(text),
        Err(error) => SummaryOutcome::Failed(error.to_string()),
    };
    let attempt = Attempt { at: job.now, outcome };
    if matches!(attempt.outcome, SummaryOutcome::Made(_)) || job.summarizer.is_awaited() {
        archive::save(job.archive, &key, &attempt);
    }
    attempt.outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attempt_keeps_its_stored_form() {
        for stored in [r#"{"at":1,"outcome":{"Ok":"text"}}"#, r#"{"at":1,"outcome":{"Err":"cause"}}"#] {
            let attempt: Attempt = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&attempt).unwrap(), stored);
        }
    }
}
