//! Bytes, a query and a budget give a view.
//!
//! [`view`] is the one entry: a first view is the answer to the empty query. Nothing here does I/O or reads a
//! clock, so the same input always gives the same view.

mod answer;
mod bm25;
mod call_syntax;
mod digest;
mod document;
mod error;
mod first_view;
mod frame;
mod gist;
mod grep;
mod json;
mod log;
mod outline;
mod query;
mod search;
mod shapes;
mod status;
mod storage;
mod text;
mod token_count;
mod transcript;
mod view;
mod writer;

pub use bm25::Ranking;
pub use call_syntax::{CallSyntax, READ_TOOL};
pub use document::{Document, IndexCache, Part};
pub use error::ViewError;
pub use gist::gist;
pub use json::path::path_below;
pub use query::{GrepOutput, Lines, Query};
pub use status::RunStatus;
pub use storage::StorageStatus;
pub use text::base64::from_base64;
pub use token_count::TokenCount;
pub use transcript::TranscriptPart;
pub use view::{Data, View};
pub use writer::{Measure, ViewOptions};

use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_util::text::decode_utf16;

/// Answers `query` on `part` within the budget of `options`.
///
/// `others` are further parts of the same result, which a first view mentions after this one.
pub fn view(
    part: &Part,
    others: &[Part],
    query: &Query,
    options: &ViewOptions,
    jq: &dyn Jq,
) -> Result<View, ViewError> {
    let writer = writer::ViewWriter::new(options, &part.storage);
    let view_of = |part: &Part, writer: &writer::ViewWriter| {
        if *query == Query::default() {
            first_view::render(part, others, writer)
        } else {
            answer::answer(&part.document, query, writer, jq)
        }
    };
    let Some(text) = decode_utf16(part.document.bytes()).filter(|text| !text.is_empty()) else {
        return view_of(part, &writer);
    };
    let decoded = Part {
        label: part.label.clone(),
        document: part.document.with_bytes(text.as_bytes()),
        storage: part.storage.clone(),
    };
    view_of(&decoded, &writer.with_appendix("It is stored as UTF-16, and shown as UTF-8.\n"))
}

/// [`view`] for the empty query, which needs no jq.
pub fn first_view(part: &Part, others: &[Part], options: &ViewOptions) -> Result<View, ViewError> {
    view(part, others, &Query::default(), options, &NoJq)
}

/// Runs no filter. A plain path needs none.
#[derive(Debug)]
pub struct NoJq;

impl Jq for NoJq {
    fn run(&self, _: &str, _: JqInput) -> JqOutcome {
        JqOutcome { outputs: Err("There is no jq here.".into()), absent: None }
    }
}
