//! Corrects our estimate by what the provider counted for the same history.

use serde::{Deserialize, Serialize};

use crate::archive::Key;

/// Enough for the branches and retries of one conversation.
const MAX_SAMPLES: usize = 8;
/// Added to both sides of a ratio, so that what a provider adds to a tiny prompt is not taken for a rate.
const DAMPING: f64 = 500.0;
/// The next turn is never quite like the last.
const MARGIN: f64 = 1.01;

/// A history's length, and the start of its key.
pub(crate) type HistoryId = (usize, u32);

/// The latest counts of the conversations that open alike. It is stored, as JSON.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Samples(Vec<Sample>);

/// Our estimate of one request, beside the provider's count of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) history: HistoryId,
    pub(crate) estimated: usize,
    pub(crate) reported: usize,
    /// Whether the provider took the request.
    pub(crate) was_accepted: bool,
}

impl Samples {
    pub(crate) fn add(&mut self, sample: Sample) {
        self.0.insert(0, sample);
        self.0.truncate(MAX_SAMPLES);
    }

    /// Forgets what rejections of this history have said. Returns whether they had said anything.
    pub(crate) fn forget_rejections(&mut self, history: HistoryId) -> bool {
        let len = self.0.len();
        self.0.retain(|sample| sample.was_accepted || sample.history != history);
        self.0.len() < len
    }

    /// The provider's tokens for each of ours, in a request whose estimate is `estimate`.
    pub(crate) fn factor(&self, prefixes: &[Key], estimate: usize) -> f64 {
        let Some(sample) = self.of_history(prefixes).next() else {
            return self.0.first().map_or(1.0, |other| other.rate().max(1.0));
        };
        let estimate = estimate.max(1) as f64;
        let known = sample.estimated.max(1) as f64;
        // Nothing is known of what has been added since, so that is never counted down.
        let added = (estimate - known).max(0.0) * sample.rate().max(1.0);
        MARGIN * (sample.reported as f64 * (estimate / known).min(1.0) + added) / estimate
    }

    /// The largest prompt of this history that the provider has taken lately.
    pub(crate) fn largest_accepted(&self, prefixes: &[Key]) -> usize {
        self.of_history(prefixes)
            .filter(|sample| sample.was_accepted)
            .map(|sample| sample.reported)
            .max()
            .unwrap_or(0)
    }

    fn of_history(&self, prefixes: &[Key]) -> impl Iterator<Item = &Sample> {
        self.0.iter().filter(|sample| {
            prefixes.get(..=sample.history.0).is_some_and(|start| history_id(start) == sample.history)
        })
    }
}

impl Sample {
    pub(crate) fn rate(&self) -> f64 {
        (self.reported as f64 + DAMPING) / (self.estimated as f64 + DAMPING)
    }
}

/// A short identifier of the history that has these `prefixes`.
pub(crate) fn history_id(prefixes: &[Key]) -> HistoryId {
    let start =
        prefixes.last().and_then(|key| key.first_chunk()).map_or(0, |start| u32::from_le_bytes(*start));
    (prefixes.len().saturating_sub(1), start)
}
