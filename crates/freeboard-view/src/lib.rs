//! Bytes, a query and a budget give a view.
//!
//! [`view`] is the one entry: a first view is the answer to the empty query. Nothing here does I/O or reads a
//! clock, so the same input always gives the same view.

mod advice;
mod answer;
mod canvas;
mod digest;
mod document;
mod grep;
mod json;
mod outline;
mod overview;
mod query;
mod rank;
mod search;
mod shapes;
mod text;

pub use advice::{CallSyntax, READ_TOOL};
pub use canvas::{Data, Measure, View, ViewOptions};
pub use document::{Document, IndexCache, Part, StorageStatus};
pub use json::path::path_below;
pub use query::{Lines, Query};
pub use rank::Ranking;
pub use shapes::encoded::from_base64;

use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_util::format::thousands;
use freeboard_util::text::decode_utf16;

/// There is no view to give.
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

/// Answers `query` on `part` within the audience's budget.
///
/// `others` are further parts of the same result, which a first view mentions after this one.
pub fn view(
    part: &Part,
    others: &[Part],
    query: &Query,
    options: &ViewOptions,
    jq: &dyn Jq,
) -> Result<View, ViewError> {
    let canvas = canvas::Canvas::new(options, &part.storage);
    let view_of = |part: &Part, canvas: &canvas::Canvas| {
        if *query == Query::default() {
            overview::first_view(part, others, canvas)
        } else {
            answer::answer(&part.document, query, canvas, jq)
        }
    };
    let Some(text) = decode_utf16(part.document.bytes()).filter(|text| !text.is_empty()) else {
        return view_of(part, &canvas);
    };
    let decoded = Part {
        label: part.label.clone(),
        document: Document::new(text.as_bytes()),
        storage: part.storage.clone(),
    };
    view_of(&decoded, &canvas.with_appendix("It is stored as UTF-16, and shown as UTF-8.\n"))
}

/// [`view`] for the empty query, which needs no jq.
pub fn first_view(part: &Part, others: &[Part], options: &ViewOptions) -> Result<View, ViewError> {
    view(part, others, &Query::default(), options, &NoJq)
}

struct NoJq;

impl Jq for NoJq {
    fn run(&self, _: &str, _: JqInput) -> JqOutcome {
        JqOutcome { outputs: Err("There is no jq here.".into()), absent: None }
    }
}
