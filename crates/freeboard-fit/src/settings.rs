//! What a fit is told: the settings for all requests, and the target of one.

use std::borrow::Cow;
use std::collections::BTreeMap;

use freeboard_engine::{Policies, Policy};
use freeboard_jq::Runner;
use freeboard_tokens::{Budget, Tokenizer};
use freeboard_view::CallSyntax;

use crate::conversation::{Piece, PieceKind};
use crate::providers::{Api, ServerInfo};

/// The settings that apply to every request.
#[derive(Clone, Debug)]
pub struct FitSettings {
    /// The window of every model, whatever else is known of it.
    pub window: Option<usize>,
    /// The tokens that are kept for the reply.
    pub reserve: Option<usize>,
    /// Old results and turns are cut from this many tokens on, though the window has room.
    pub compact_at: Option<usize>,
    /// The most bytes in a request.
    pub max_bytes: Option<usize>,
    /// The most images in a request.
    pub max_images: Option<usize>,
    /// Deferred tools count only once they are loaded.
    pub counts_only_loaded: bool,
    /// The model's own tokenizer, in the place of an estimate.
    pub tokenizer: Option<Tokenizer>,
    /// How the model can read what is stored if the request has no read tool.
    pub shell: Option<CallSyntax>,
    /// Runs the filter of a read again, to make a shorter page.
    pub jq: Option<Runner>,
    /// How each tool's results are treated. A tool is named without what the client puts before its name.
    pub policies: Policies,
    /// Whether a result that is over its policy's budget becomes a view even if the request fits.
    pub caps_results: bool,
    /// The model that summarizes, if not the request's own.
    pub summary_model: Option<String>,
}

impl Default for FitSettings {
    fn default() -> Self {
        Self {
            window: None,
            reserve: None,
            compact_at: None,
            max_bytes: None,
            max_images: None,
            counts_only_loaded: false,
            tokenizer: None,
            shell: None,
            jq: None,
            policies: Policies { default: Budget::default().into(), tools: BTreeMap::new() },
            caps_results: false,
            summary_model: None,
        }
    }
}

impl FitSettings {
    /// The policy of the tool whose result `piece` is, or is inside. What the user wrote may always be stored.
    pub(crate) fn policy_for(&self, piece: &Piece) -> Cow<'_, Policy> {
        if piece.result.is_none() {
            return Cow::Owned(Policy { is_stored: true, ..self.policies.default.clone() });
        }
        Cow::Borrowed(self.policies.of_prefixed(&piece.tool_name().unwrap_or_default()))
    }

    /// A call's arguments are as private as its result.
    pub(crate) fn may_store(&self, piece: &Piece) -> bool {
        match &piece.kind {
            PieceKind::Call(call) => self.policies.of_prefixed(&call.tool_name()).is_stored,
            _ => self.policy_for(piece).is_stored,
        }
    }
}

/// Where a request is going.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The provider's address.
    pub upstream: String,
    /// A hash of the caller's credentials. Limits can differ from one account to the next.
    pub credential: [u8; 32],
    /// The request's API. It is detected if it is not given.
    pub api: Option<Api>,
    /// The model's name. The request's own is taken if it is not given.
    pub model: Option<String>,
    /// What the server says of the model.
    pub server: ServerInfo,
    /// What it says of the model that summarizes, if that is another.
    pub summary_server: ServerInfo,
    /// The time, in seconds since 1970.
    pub now: u64,
    /// Whether to make [`Fitted::explanation`](crate::Fitted::explanation).
    pub explains: bool,
    /// Whether to make [`Fitted::messages`](crate::Fitted::messages).
    pub lists_messages: bool,
}
