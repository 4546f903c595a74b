//! The window of a model, from what the user, the server, the table and earlier rejections say of it.

use freeboard_tokens::{Family, Model};

use crate::conversation::{Media, MediaKind, PieceKind};
use crate::learned::LearnedLimits;
use crate::providers::MAX_WITH_LARGE_IMAGES;
use crate::settings::{FitSettings, Target};
use crate::sizes::RequestSizer;

const DEFAULT_REPLY_TOKENS: usize = 4096;
/// The room for a short reply is a thirty-second of the window, within these bounds.
const SMALL_REPLY_TOKENS: (usize, usize) = (256, 1024);

/// The window before anything is learnt.
pub(crate) fn claimed(settings: &FitSettings, target: &Target, model: &Model) -> Option<usize> {
    if target.server.truncates {
        // It would not refuse what is over its own window.
        return lowest([settings.window, target.server.window]);
    }
    settings.window.or(target.server.window).or_else(|| model.window())
}

/// The limits on one request, in the provider's tokens. `None` is no limit that we know of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WindowLimits {
    pub(crate) tokens: Option<usize>,
    pub(crate) reserve: usize,
    /// The most that the prompt may take.
    pub(crate) budget: Option<usize>,
    pub(crate) bytes: Option<usize>,
    pub(crate) images: Option<usize>,
    pub(crate) counts_reply: bool,
}

impl WindowLimits {
    pub(crate) fn new(
        settings: &FitSettings,
        target: &Target,
        sizer: &RequestSizer,
        learned: &LearnedLimits,
    ) -> Self {
        let conversation = sizer.conversation;
        let model = &sizer.estimator.model;
        let tokens = lowest([learned.claimed, learned.window]);
        let default_reserve = conversation
            .reply_limit()
            .unwrap_or(DEFAULT_REPLY_TOKENS)
            .min(tokens.map_or(usize::MAX, |tokens| tokens / 4));
        let reserve = settings.reserve.unwrap_or(default_reserve);
        // A window that was given or learnt is taken to be the limit on the prompt, with nothing more to deduct.
        let kept =
            |tokens: usize| if Some(tokens) == model.window() { model.kept_for_replies(tokens) } else { 0 };
        let budget = tokens.map(|tokens| tokens.saturating_sub(reserve.max(kept(tokens))));
        let (bytes, images) = tokens.map_or((None, None), |tokens| documented_limits(sizer, tokens));
        Self {
            tokens,
            reserve,
            budget: lowest([budget, learned.prompt]),
            bytes: lowest([settings.max_bytes.or(bytes), learned.bytes]),
            images: lowest([settings.max_images.or(images), learned.images]),
            counts_reply: learned.counts_reply
                || target.server.counts_reply.unwrap_or(model.counts_reply_up_front()),
        }
    }

    /// The same with room for only a short reply, unless the user has chosen the reserve.
    pub(crate) fn with_small_reserve(self, settings: &FitSettings) -> Self {
        let Some(tokens) = self.tokens.filter(|_| settings.reserve.is_none()) else { return self };
        let reserve = (tokens / 32).clamp(SMALL_REPLY_TOKENS.0, SMALL_REPLY_TOKENS.1).min(self.reserve);
        // A budget that is lower for another reason stays.
        let budget =
            self.budget.map(|budget| if budget + self.reserve == tokens { tokens - reserve } else { budget });
        Self { reserve, budget, ..self }
    }

    /// The window of another `model` that summarizes. If nothing is known of it, it is taken to be the same.
    pub(crate) fn for_summaries(self, settings: &FitSettings, target: &Target, model: &Model) -> Self {
        let known =
            target.summary_server.window.or(model.window().filter(|_| !target.summary_server.truncates));
        let Some(tokens) = lowest([known, settings.window]) else { return self };
        Self { tokens: Some(tokens), budget: Some(tokens - model.kept_for_replies(tokens)), ..self }
    }

    /// A lower limit for the reply, if the provider would refuse `limit` beside a prompt of this size.
    pub(crate) fn lowered_reply(&self, prompt: usize, limit: usize) -> Option<usize> {
        let free_tokens = self.tokens?.saturating_sub(prompt).max(self.reserve).max(1);
        (self.counts_reply && limit > free_tokens).then_some(free_tokens)
    }
}

/// The most bytes and images that the model's maker, or else its API, documents.
fn documented_limits(sizer: &RequestSizer, window: usize) -> (Option<usize>, Option<usize>) {
    let model = &sizer.estimator.model;
    let images = || {
        sizer.conversation.all_pieces().filter_map(|(_, piece)| match &piece.kind {
            PieceKind::Media(media) if media.kind == MediaKind::Image => Some(media),
            _ => None,
        })
    };
    let is_large = |image: &Media| image.pixels().is_some_and(|(width, height)| width.max(height) > 2000);
    match model.family() {
        Family::Claude if images().nth(MAX_WITH_LARGE_IMAGES).is_some() && images().any(is_large) => {
            (Some(32_000_000), Some(MAX_WITH_LARGE_IMAGES))
        }
        Family::Claude => (Some(32_000_000), Some(if window > 200_000 { 600 } else { 100 })),
        Family::OpenAi => (None, Some(500)),
        _ => sizer.api.provider().max_bytes_and_images(model).unzip(),
    }
}

fn lowest(limits: [Option<usize>; 2]) -> Option<usize> {
    limits.into_iter().flatten().min()
}
