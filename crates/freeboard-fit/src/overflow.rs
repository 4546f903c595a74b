//! Step 4: says why a request cannot fit, in its provider's words, so that a client acts as it would on those.

use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::thousands;

use crate::cost::Cost;
use crate::sizes::{RequestSizer, Sizes};
use crate::window::WindowLimits;

const NOTHING_CAN_GO: &str =
    "Nothing more can be removed: the system prompt, the tools and the latest response are always kept";

/// Why a request cannot fit.
#[derive(Clone, Debug)]
pub struct Overflow {
    /// The numbers, and the way out.
    pub message: String,
    /// The body with which to refuse the request, if no error in our count can explain the excess.
    pub error_body: Option<String>,
}

impl Overflow {
    /// The HTTP status that goes with [`Self::error_body`].
    pub const STATUS: u16 = 400;

    /// For a request that costs `cost`. `factor` is the provider's tokens for each estimated one.
    pub(crate) fn new(
        sizer: &RequestSizer,
        window: &WindowLimits,
        sizes: &Sizes,
        cost: Cost,
        factor: f64,
    ) -> Self {
        let tokens = (cost.tokens as f64 * factor).ceil() as usize;
        let Some(budget) = window.budget.filter(|&budget| tokens > budget) else {
            return Self::of_images_or_bytes(window, cost);
        };
        let of_window = window.tokens.map(|tokens| {
            format!(
                " (a context window of {}, less {} for the response)",
                thousands(tokens),
                thousands(window.reserve)
            )
        });
        let message = format!(
            "The request takes {} tokens and the limit is {}{}. {NOTHING_CAN_GO}. Breakdown: {sizes}. {}, \
             or use a larger context window.",
            thousands(tokens),
            thousands(budget),
            of_window.unwrap_or_default(),
            advice(sizes)
        );
        // Providers write tools in fewer tokens than their JSON has, and the rest is not known exactly.
        let min_tokens =
            (sizes.system + sizes.messages + sizes.results + sizes.tools / 2) as f64 * factor.min(1.0);
        let is_certain = sizer.estimator.is_exact
            && window
                .tokens
                .is_some_and(|tokens| min_tokens as usize > tokens.saturating_sub(window.reserve));
        let error_body = is_certain.then(|| {
            let provider = sizer.api.provider();
            let text = format!("{} {NOTICE_PREFIX}{message}", provider.overflow_message(tokens, budget));
            provider.error_body(Self::STATUS, &text, true).to_string()
        });
        Self { message, error_body }
    }

    fn of_images_or_bytes(window: &WindowLimits, cost: Cost) -> Self {
        let (amount, limit, unit) = match window.images.filter(|&limit| cost.images > limit) {
            Some(limit) => (cost.images, limit, "images"),
            None => (cost.bytes, window.bytes.unwrap_or(0), "bytes"),
        };
        let message = format!(
            "The request has {} {unit} and the limit is {}. {NOTHING_CAN_GO}. Send less at once.",
            thousands(amount),
            thousands(limit)
        );
        Self { message, error_body: None }
    }
}

/// Names the largest part.
fn advice(sizes: &Sizes) -> &'static str {
    let parts = [
        (sizes.system, "Shorten the system prompt"),
        (sizes.tools, "Offer fewer tools"),
        (
            sizes.messages,
            "Start a new conversation, since the latest response or the user's messages take the most",
        ),
        (sizes.calls, "Have the model write less in one call"),
        (sizes.results, "Make fewer calls at once"),
        (sizes.media, "Attach fewer or smaller images, documents and recordings"),
        (sizes.thinking, "Lower the budget for thinking"),
        (sizes.other, "Start a new conversation, since blocks that cannot be removed take the most"),
    ];
    parts.into_iter().max_by_key(|(tokens, _)| *tokens).map_or("", |(_, advice)| advice)
}
