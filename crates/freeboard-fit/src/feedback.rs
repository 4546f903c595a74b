//! What is learnt from a provider's answer to a request that we fitted.

use std::ops::RangeInclusive;

use crate::archive::{self, Archive, Key};
use crate::calibration::{HistoryId, Sample, Samples};
use crate::cut::Cut;
use crate::cut_records::CutSlot;
use crate::learned::{self, LearnedKeys, LearnedLimits, LimitOwner};
use crate::providers::{Rejection, Usage};

/// A request that the provider rejects is cut further and sent again at most this often.
pub const MAX_RETRIES: usize = 3;
/// After a rejection with no numbers, the next try is at most this share of the last.
const BACKOFF_FACTOR: f64 = 0.7;
/// After one that gives the limit alone, the prompt is taken to have been this much over it.
const ASSUMED_EXCESS_FACTOR: f64 = 1.12;
/// No tokenizer is further from our estimate than this.
const PLAUSIBLE_RATES: RangeInclusive<f64> = 0.25..=4.0;

/// What was sent, as far as learning from the answer needs it.
#[derive(Clone, Debug)]
pub struct Feedback {
    pub(crate) samples_key: Key,
    pub(crate) learned_keys: LearnedKeys,
    pub(crate) history: HistoryId,
    /// The tokens that were sent, by the estimator.
    pub(crate) estimated: usize,
    /// The same, as calibrated.
    pub(crate) expected: usize,
    pub(crate) bytes: usize,
    pub(crate) images: usize,
    pub(crate) reply_limit: Option<usize>,
    pub(crate) budget: Option<usize>,
    pub(crate) largest_accepted: usize,
    /// The provider's count is one of just what was sent.
    pub(crate) is_comparable: bool,
    /// Some of it cannot be measured here, so a limit that is guessed from it holds for it alone.
    pub(crate) has_unknown_cost: bool,
    pub(crate) may_be_truncated: bool,
    pub(crate) has_cut: bool,
    /// What this try went by.
    pub(crate) used: RetryHint,
    /// A cut that is worth repeating only if the provider accepts it.
    pub(crate) unrecorded: Option<(CutSlot, Cut)>,
}

/// What the next try at a rejected request goes by.
#[derive(Clone, Copy, Debug)]
pub struct RetryHint {
    pub(crate) learned: LearnedLimits,
    /// No answer has borne out the limits yet, so neither they nor the cut that they lead to are stored.
    pub(crate) is_guess: bool,
    pub(crate) drops_thinking: bool,
}

impl Feedback {
    /// Stores the cut that waited for the provider to accept the request.
    pub fn record_acceptance(&self, archive: &dyn Archive) {
        if let Some((slot, cut)) = &self.unrecorded {
            slot.fill(cut, archive);
        }
    }

    /// Whether [`Self::record_acceptance`] has anything to store.
    pub fn awaits_acceptance(&self) -> bool {
        self.unrecorded.is_some()
    }

    /// Whether the request was cut to limits that wait for [`Self::confirm_limits`].
    pub fn awaits_confirmation(&self) -> bool {
        self.used.is_guess || (self.used.learned.is_unconfirmed && self.has_cut)
    }

    /// Keeps the limits that the request was cut to, now that the provider has answered it.
    pub fn confirm_limits(&self, owner: &LimitOwner, archive: &dyn Archive) {
        if !self.awaits_confirmation() {
            return;
        }
        let limits = LearnedLimits { is_unconfirmed: false, ..self.keepable(&self.used) };
        let shared = limits.for_all_conversations();
        let own = if limits == shared { LearnedLimits::default() } else { limits };
        archive::save(archive, &self.learned_keys.model, &shared);
        archive::save(archive, &self.learned_keys.conversation, &own);
        self.list_limits(owner, limits.learned_at, archive);
    }

    /// Whether the request was fitted to any limit that has been learnt.
    pub fn has_learned_limits(&self) -> bool {
        !self.used.learned.is_empty()
    }

    /// Sees to it that a user can find the stored limits that the request was fitted to.
    pub fn list_limits(&self, owner: &LimitOwner, now: u64, archive: &dyn Archive) {
        learned::add_to_list(archive, &self.learned_keys, owner, now);
    }

    /// Forgets the counts in the rejections of a request that no retry has got through.
    pub fn forget_rejections(&self, archive: &dyn Archive) {
        let mut samples: Samples = archive::load(archive, &self.samples_key).unwrap_or_default();
        if samples.forget_rejections(self.history) {
            archive::save(archive, &self.samples_key, &samples);
        }
    }

    /// Whether `usage` would lower our estimates. A server that truncates prompts must not be believed in that.
    pub fn is_lowered_by(&self, usage: &Usage) -> bool {
        usage.prompt().is_some_and(|reported| reported < self.estimated)
    }

    /// Calibrates by the provider's count. `truncates` says that it drops messages and reports what was left.
    pub fn record_usage(&self, usage: &Usage, truncates: bool, archive: &dyn Archive) {
        let Some(reported) = usage.prompt() else { return };
        // The provider has taken more than it was thought to.
        if self.is_comparable && self.used.learned.window.is_some_and(|window| reported > window) {
            for key in [self.learned_keys.model, self.learned_keys.conversation] {
                archive::save(archive, &key, &LearnedLimits::default());
            }
        }
        let sample = self.sample(reported, true);
        let is_over = self.budget.is_some_and(|budget| self.expected > budget);
        let is_doubtful = (truncates || self.may_be_truncated) && (self.is_lowered_by(usage) || is_over);
        if !is_doubtful && PLAUSIBLE_RATES.contains(&sample.rate()) {
            self.save_sample(sample, archive);
        }
    }

    /// What to try after a rejection at the time `now`. `None` if another try cannot help. No limit is kept yet.
    pub fn record_rejection(
        &self,
        rejection: Rejection,
        now: u64,
        archive: &dyn Archive,
    ) -> Option<RetryHint> {
        let mut hint = RetryHint { is_guess: true, ..self.used };
        hint.learned.learned_at = now;
        match rejection {
            Rejection::Signature { blames_history } => {
                let may_help = (blames_history || self.has_cut) && !self.used.drops_thinking;
                return may_help.then_some(RetryHint { drops_thinking: true, ..self.used });
            }
            Rejection::TooLarge => {
                hint.learned.bytes = Some(backed_off(self.bytes));
            }
            Rejection::TooManyImages(max_images) => {
                let stated = max_images.filter(|&max_images| max_images < self.images);
                hint.learned.images = Some(stated.unwrap_or(backed_off(self.images)));
            }
            Rejection::Overflow { prompt, limit: Some(limit), counts_reply } => {
                self.learn_window(&mut hint, prompt, limit, counts_reply, archive);
            }
            Rejection::Overflow { limit: None, .. } => {
                let accepted = Some(self.largest_accepted).filter(|&accepted| accepted < self.expected);
                hint.learned.prompt = accepted.max(Some(backed_off(self.expected)));
            }
        }
        Some(hint)
    }

    /// Learns from a rejection that the client has seen. The next request of this conversation serves as the retry.
    pub fn record_late_rejection(
        &self,
        rejection: Rejection,
        owner: &LimitOwner,
        now: u64,
        archive: &dyn Archive,
    ) {
        if let Some(hint) = self.record_rejection(rejection, now, archive).filter(|hint| hint.is_guess) {
            let limits = LearnedLimits { is_unconfirmed: true, ..self.keepable(&hint) };
            archive::save(archive, &self.learned_keys.conversation, &limits);
            self.list_limits(owner, now, archive);
        }
    }

    /// Learns from an overflow that states its `limit`.
    fn learn_window(
        &self,
        hint: &mut RetryHint,
        prompt: Option<usize>,
        limit: usize,
        counts_reply: bool,
        archive: &dyn Archive,
    ) {
        hint.learned.window = Some(limit);
        hint.learned.counts_reply |= counts_reply;
        let max_prompt = limit.saturating_sub(self.reply_limit.filter(|_| counts_reply).unwrap_or(0));
        let reported =
            prompt.unwrap_or(self.expected.max((max_prompt as f64 * ASSUMED_EXCESS_FACTOR) as usize));
        if self.is_comparable && !self.has_unknown_cost {
            let max_plausible = (self.estimated as f64 * PLAUSIBLE_RATES.end()) as usize;
            self.save_sample(self.sample(reported.min(max_plausible.max(self.expected)), false), archive);
        } else if let Some(excess) = reported.checked_sub(max_prompt) {
            // The excess may lie in what we cannot see, but only what we see can be cut.
            hint.learned.prompt =
                Some(backed_off(self.expected.saturating_sub(excess).max(self.expected / 2)));
        }
    }

    /// A guess holds for other requests only if all of this one could be measured.
    fn keepable(&self, hint: &RetryHint) -> LearnedLimits {
        if self.is_comparable && !self.has_unknown_cost {
            hint.learned
        } else {
            hint.learned.without_guesses()
        }
    }

    fn sample(&self, reported: usize, was_accepted: bool) -> Sample {
        Sample { history: self.history, estimated: self.estimated, reported, was_accepted }
    }

    fn save_sample(&self, sample: Sample, archive: &dyn Archive) {
        if self.is_comparable {
            let mut samples: Samples = archive::load(archive, &self.samples_key).unwrap_or_default();
            samples.add(sample);
            archive::save(archive, &self.samples_key, &samples);
        }
    }
}

fn backed_off(amount: usize) -> usize {
    (amount as f64 * BACKOFF_FACTOR) as usize
}
