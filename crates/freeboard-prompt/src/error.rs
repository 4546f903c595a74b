//! Why a render fails.

use std::fmt::Write;

/// Why there is no prompt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RenderError {
    /// The tree is wrong at any budget.
    #[error("{path}: {fault}")]
    #[non_exhaustive]
    Invalid {
        /// Where, such as `tree[2].children[0]`.
        path: String,
        /// What is wrong there.
        fault: String,
    },
    /// The reply and the tools alone overflow the window.
    #[error(
        "the response ({reply} tokens) and the tools with the request's overhead ({tools}) fill the context \
         window of {window}; ask for a shorter response or offer fewer tools"
    )]
    #[non_exhaustive]
    NoRoom {
        /// The whole window.
        window: usize,
        /// The tokens kept for the reply.
        reply: usize,
        /// The tokens of the tool definitions and of the request's overhead.
        tools: usize,
    },
    /// All else was pruned, and what is pinned or reserved is still too large.
    #[error(
        "what is pinned or reserved in {path} takes {needed} tokens and the budget is {room} ({}); pin less \
         or raise the budget",
        list(.parts)
    )]
    #[non_exhaustive]
    PinnedTooLarge {
        /// `tree`, or the limit that it does not fit.
        path: String,
        /// The tokens of what is left.
        needed: usize,
        /// The tokens that there is room for.
        room: usize,
        /// The label or else the path of each part that is left, with its tokens, largest first.
        parts: Vec<(String, usize)>,
    },
    /// Pruning on would change the prefix that a cache breakpoint keeps.
    #[error(
        "{needed} tokens are left but the budget is {room}, and pruning stops at the cache breakpoint \
         {path}; shorten what comes before it, or remove it"
    )]
    #[non_exhaustive]
    CachedTooLarge {
        /// The breakpoint.
        path: String,
        /// The tokens of what is left.
        needed: usize,
        /// The tokens that there is room for.
        room: usize,
    },
    /// No message would be sent, or only system messages.
    #[error(
        "no user, assistant or tool message fits in the budget of {room} tokens; pin the one that matters \
         most, or raise the budget"
    )]
    #[non_exhaustive]
    NoMessage {
        /// The tokens that there was room for.
        room: usize,
    },
}

fn list(parts: &[(String, usize)]) -> String {
    const SHOWN: usize = 8;
    let shown = parts.iter().take(SHOWN).map(|(name, tokens)| format!("{name}: {tokens}"));
    let mut text = Vec::from_iter(shown).join(", ");
    if parts.len() > SHOWN {
        write!(text, ", and {} more", parts.len() - SHOWN).ok();
    }
    text
}
