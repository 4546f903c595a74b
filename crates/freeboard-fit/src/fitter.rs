//! The settings of a fit, and what it is given and gives.

use std::collections::BTreeMap;

use freeboard_json::Json;
use freeboard_tokens::{Budget, Model, Tokenizer};
use freeboard_util::text::decode_lossy;
use freeboard_view::CallSyntax;

use crate::conversation::{Conversation, Piece};
use crate::cut::Cut;
use crate::identity::Key;
use crate::memo::Memo;
use crate::meter::Meter;
use crate::sizes::Scales;
use crate::summary::InFlight;
use crate::{Api, Overflow, Receipt, Report, Sizes, adapters};

/// Counts requests and cuts them. One serves any number of threads and conversations.
#[derive(Debug, Default)]
pub struct Fitter {
    /// The window of every model, whatever else is known of it.
    pub window: Option<usize>,
    /// The tokens that are kept for the reply.
    pub reserve: Option<usize>,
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
    /// For tools that have no rule of their own.
    pub rule: ToolRule,
    /// By the tool's name, without what the client puts before it.
    pub rules: BTreeMap<String, ToolRule>,
    /// The model that summarizes, if not the request's own.
    pub summary_model: Option<String>,
    pub(crate) in_flight: InFlight,
    pub(crate) counts: Memo<usize>,
    pub(crate) identities: Memo<Key>,
}

/// How one tool's results are treated.
#[derive(Clone, Debug)]
pub struct ToolRule {
    /// A result over this becomes a view even if the request fits.
    pub cap: Option<Budget>,
    /// What is cut is stored.
    pub is_stored: bool,
}

impl Default for ToolRule {
    fn default() -> Self {
        Self { cap: None, is_stored: true }
    }
}

/// Where a request is going.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The provider's address.
    pub upstream: String,
    /// A hash of the caller's credentials. Limits can differ from one account to the next.
    pub credential: [u8; 32],
    /// Detected if it is not given.
    pub api: Option<Api>,
    /// The request's own if it is not given.
    pub model: Option<String>,
    /// What the server says of itself.
    pub server: Server,
    /// What it says of the model that summarizes, if that is another.
    pub summary_server: Server,
    /// The time, in seconds since 1970.
    pub now: u64,
    /// Whether to make [`Fitted::explanation`].
    pub explains: bool,
}

/// What a server says of itself and of a model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Server {
    /// The model's window there.
    pub window: Option<usize>,
    /// Whether the prompt and the reply's limit must fit the window together.
    pub counts_reply: Option<bool>,
    /// It drops messages that do not fit and says nothing, and its window is not the model's.
    pub truncates: bool,
}

/// A request, as it should be sent.
#[derive(Debug)]
pub struct Fitted {
    /// `None` if it goes as it came.
    pub body: Option<Vec<u8>>,
    /// What was done.
    pub report: Report,
    /// Nothing more can go, and it is still too large. The body is then the smallest that is valid.
    pub overflow: Option<Overflow>,
    /// For learning from the answer.
    pub receipt: Receipt,
    /// A table with the size and fate of each part.
    pub explanation: Option<String>,
}

/// A body is not a request of a known API.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NotARequest(String);

impl Fitter {
    /// The API of a request, the sizes of its parts, and its limit on the reply.
    pub fn count(&self, body: &[u8], target: &Target) -> Result<(Api, Sizes, Option<usize>), NotARequest> {
        self.with_scales(body, target, |scales, _| {
            (scales.conversation.api, scales.weigh(&Cut::default()).0, scales.conversation.reply_limit())
        })
    }

    /// The model that a request names in its body.
    pub fn model_in(body: &[u8]) -> Option<String> {
        Some(Json::parse(body).ok()?.root().get("model")?.text()?.into())
    }

    /// `work` also gets the model's name.
    pub(crate) fn with_scales<T>(
        &self,
        body: &[u8],
        target: &Target,
        work: impl FnOnce(&Scales, &str) -> T,
    ) -> Result<T, NotARequest> {
        let json = Json::parse(body).map_err(|fault| NotARequest(format!("the request is {fault}")))?;
        let name = target.model.clone().unwrap_or_else(|| adapters::word(json.root(), "model").into());
        let model = Model::named(&name);
        let api = target.api.or_else(|| Api::detect(json.root(), &model));
        let conversation: Conversation =
            api.and_then(|api| adapters::read(api, json.root())).ok_or_else(|| {
                let of_api = target.api.map(|api| format!(" as the {api} API has them")).unwrap_or_default();
                NotARequest(format!("the request has no list of messages, input or contents{of_api}"))
            })?;
        // Gemini's model is named only in the path, which a request in a file does not have.
        let model =
            if name.is_empty() && conversation.api == Api::Gemini { Model::named("gemini-3") } else { model };
        let meter = Meter::new(model, self.tokenizer.as_ref(), &self.counts);
        Ok(work(&Scales::new(&conversation, &meter, !self.counts_only_loaded), &name))
    }

    /// The rule of the tool whose result `piece` is, or is inside.
    pub(crate) fn rule_for(&self, piece: &Piece) -> &ToolRule {
        let tool = piece.tool_name().unwrap_or_default();
        let is_named = |own: &str| {
            tool.strip_suffix(own).is_some_and(|rest| rest.is_empty() || rest.ends_with(['_', '.', '-']))
        };
        let rules = self.rules.iter().filter(|(own, _)| is_named(own));
        rules.max_by_key(|(own, _)| own.len()).map_or(&self.rule, |(_, rule)| rule)
    }

    pub(crate) fn may_store(&self, piece: &Piece) -> bool {
        piece.result.is_none() || self.rule_for(piece).is_stored
    }

    /// Whether a result is within `budget`. One that is gets asked about on every turn.
    pub(crate) fn holds(&self, budget: &Budget, piece: &Piece) -> bool {
        let content = piece.content();
        let count = || budget.tokenizer().count(&decode_lossy(&content));
        bytecount::num_chars(&content) <= budget.max_chars()
            && self.counts.get([b'c', 0], &content, count) <= budget.max_tokens()
    }
}
