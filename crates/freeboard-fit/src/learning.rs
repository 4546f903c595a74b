//! What is learnt from a provider's answer to a request that we fitted.

use std::ops::RangeInclusive;

use crate::archive::{self, Archive};
use crate::calibration::{Mark, Marks};
use crate::cut::Cut;
use crate::identity::Key;
use crate::recorded::Slot;
use crate::window::Lesson;
use crate::{Refusal, Usage};

/// After a refusal with no numbers, the next try is at most this share of the last.
const BACKING_OFF: f64 = 0.7;
/// After one that gives the limit alone, the prompt is taken to have been this much over it.
const SURELY_OVER: f64 = 1.12;

/// No tokenizer is further from our estimate than this.
const BELIEVED_RATES: RangeInclusive<f64> = 0.25..=4.0;

/// What was sent, as far as learning from the answer needs it.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub(crate) marks_key: Key,
    /// For the model, and for this conversation alone.
    pub(crate) lesson_keys: [Key; 2],
    pub(crate) history: (usize, u32),
    /// The tokens that were sent, by the meter and as calibrated.
    pub(crate) estimated: usize,
    pub(crate) expected: usize,
    pub(crate) bytes: usize,
    pub(crate) images: usize,
    pub(crate) reply_limit: Option<usize>,
    pub(crate) budget: Option<usize>,
    pub(crate) largest_accepted: usize,
    /// The provider's count is one of just what was sent.
    pub(crate) is_comparable: bool,
    /// Some of it cannot be measured here, so a limit that is guessed from it holds for it alone.
    pub(crate) has_unseen: bool,
    pub(crate) may_be_truncated: bool,
    pub(crate) has_cut: bool,
    pub(crate) lesson: Lesson,
    /// The lesson has a guess that no answer has borne out yet.
    pub(crate) is_guess: bool,
    pub(crate) has_left_out_thinking: bool,
    /// A cut that is worth repeating only if the provider takes it.
    pub(crate) unrecorded: Option<(Slot, Cut)>,
}

/// What the next try at a refused request goes by.
#[derive(Clone, Copy, Debug)]
pub struct Setback {
    pub(crate) lesson: Lesson,
    pub(crate) is_guess: bool,
    pub(crate) leaves_out_thinking: bool,
}

impl Receipt {
    /// The provider took the request.
    pub fn accepted(&self, archive: &dyn Archive) {
        if self.is_guess && self.is_comparable && !self.has_unseen {
            archive::save(archive, &self.lesson_keys[0], &self.lesson.for_all_conversations());
            archive::save(archive, &self.lesson_keys[1], &self.lesson);
        }
        self.unrecorded.iter().for_each(|(slot, cut)| _ = slot.fill(cut, archive));
    }

    /// Whether [`Self::accepted`] has anything to store.
    pub fn awaits_acceptance(&self) -> bool {
        self.is_guess || self.unrecorded.is_some()
    }

    /// Whether `usage` would lower our estimates. A server that truncates prompts must not be believed in that.
    pub fn is_lowered_by(&self, usage: &Usage) -> bool {
        usage.prompt().is_some_and(|reported| reported < self.estimated)
    }

    /// The provider has counted the request. `truncates` says that it drops messages and reports what was left.
    pub fn pluralize(&self, usage: &Usage, truncates: bool, archive: &dyn Archive) {
        let Some(mark) = usage.prompt().map(|reported| self.mark(reported, true)) else { return };
        let is_over = self.budget.is_some_and(|budget| self.expected > budget);
        let is_doubtful = (truncates || self.may_be_truncated) && (self.is_lowered_by(usage) || is_over);
        if !is_doubtful && BELIEVED_RATES.contains(&mark.rate()) {
            self.save(mark, archive);
        }
    }

    /// The provider refused the request at the time `now`. `None` if another try cannot help.
    pub fn refused(&self, refusal: Refusal, now: u64, archive: &dyn Archive) -> Option<Setback> {
        let (mut lesson, mut is_guess) = (Lesson { at: now, ..self.lesson }, self.is_guess);
        let backed_off = |amount: usize| Some((amount as f64 * BACKING_OFF) as usize);
        let mut leaves_out_thinking = self.has_left_out_thinking;
        match refusal {
            Refusal::Signature(is_by_history) if (is_by_history || self.has_cut) && !leaves_out_thinking => {
                (lesson, leaves_out_thinking) = (self.lesson, true);
            }
            Refusal::Signature(_) => return None,
            Refusal::TooLarge => (lesson.bytes, is_guess) = (backed_off(self.bytes), true),
            Refusal::TooManyImages(most) => {
                (lesson.images, is_guess) =
                    (most.filter(|&most| most < self.images).or(backed_off(self.images)), true);
            }
            Refusal::Overflow { prompt, limit: Some(limit), counts_reply } => {
                (lesson.window, lesson.counts_reply) = (Some(limit), lesson.counts_reply || counts_reply);
                // A guess that no answer has borne out is not stored with it.
                let certain = if is_guess {
                    Lesson { prompt: None, bytes: None, images: None, ..lesson }
                } else {
                    lesson
                };
                archive::save(archive, &self.lesson_keys[0], &certain.for_all_conversations());
                let room = limit.saturating_sub(self.reply_limit.filter(|_| counts_reply).unwrap_or(0));
                let reported = prompt.unwrap_or(self.expected.max((room as f64 * SURELY_OVER) as usize));
                if self.is_comparable && !self.has_unseen {
                    let most = (self.estimated as f64 * BELIEVED_RATES.end()) as usize;
                    self.save(self.mark(reported.min(most.max(self.expected)), false), archive);
                } else if let Some(excess) = reported.checked_sub(room) {
                    // The excess may lie in what we cannot see, but only what we see can be cut.
                    (lesson.prompt, is_guess) =
                        (backed_off(self.expected.saturating_sub(excess).max(self.expected / 2)), true);
                }
            }
            Refusal::Overflow { limit: None, .. } => {
                let taken = Some(self.largest_accepted).filter(|&taken| taken < self.expected);
                (lesson.prompt, is_guess) = (taken.max(backed_off(self.expected)), true);
            }
        }
        Some(Setback { lesson, is_guess, leaves_out_thinking })
    }

    /// The same when the client has seen the refusal, so that only its next request can profit.
    pub fn refused_late(&self, refusal: Refusal, now: u64, archive: &dyn Archive) {
        if let Some(Setback { lesson, is_guess, .. }) = self.refused(refusal, now, archive) {
            Self { lesson, is_guess, unrecorded: None, ..self.clone() }.accepted(archive);
        }
    }

    fn mark(&self, reported: usize, was_accepted: bool) -> Mark {
        Mark { history: self.history, estimated: self.estimated, reported, was_accepted }
    }

    fn save(&self, mark: Mark, archive: &dyn Archive) {
        if self.is_comparable {
            let mut marks: Marks = archive::load(archive, &self.marks_key).unwrap_or_default();
            marks.add(mark);
            archive::save(archive, &self.marks_key, &marks);
        }
    }
}
