//! Why there is no view to give.

use freeboard_util::format::thousands;

/// A view could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ViewError {
    /// The query is malformed or asks for what is not there.
    #[error("{0}")]
    BadQuery(String),
    /// Not even the smallest view fits.
    #[error(
        "No answer fits in {} tokens and {} characters, with the call that continues it. Shorten the query.",
        thousands(*.max_tokens),
        thousands(*.max_chars)
    )]
    BudgetTooSmall {
        /// The budget's limit in tokens.
        max_tokens: usize,
        /// The budget's limit in characters.
        max_chars: usize,
    },
}
