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
mod words;

pub use advice::{Advisor, READ_TOOL, shell_word};
pub use canvas::{Audience, Data, Frame, NOTICE_PREFIX, View};
pub use document::{Document, Keeping, Notes, Part};
pub use json::path::path_below;
pub use query::{Lines, Query};
pub use rank::Ranking;
pub use shapes::encoded::from_base64;
pub use text::from_utf16;
pub use words::{clip, counted, nearest, thousands};

/// Runs jq programs.
pub trait Jq {
    /// Runs `program` on `input`.
    fn run(&self, program: &str, input: JqInput) -> JqOutcome;
}

/// What came of a jq program.
#[derive(Debug)]
pub struct JqOutcome {
    /// All outputs, as one JSON array; else what went wrong, in words for the model.
    pub outputs: Result<Vec<u8>, String>,
    /// A key that it looked for and no object had, and the keys that one of them had instead.
    pub absent: Option<(String, Vec<String>)>,
}

/// What a jq program is run on.
#[derive(Clone, Copy, Debug)]
pub enum JqInput<'a> {
    /// One valid JSON value.
    Json(&'a [u8]),
    /// Text, which the program sees as one string.
    Text(&'a [u8]),
}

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
    NoRoom {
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
    audience: &Audience,
    jq: &dyn Jq,
) -> Result<View, ViewError> {
    let canvas = canvas::Canvas::new(audience, &part.keeping);
    let view_of = |part: &Part, canvas: &canvas::Canvas| {
        if *query == Query::default() {
            overview::first_view(part, others, canvas)
        } else {
            answer::answer(&part.document, query, canvas, jq)
        }
    };
    let Some(text) = from_utf16(part.document.bytes()).filter(|text| !text.is_empty()) else {
        return view_of(part, &canvas);
    };
    let decoded = Part {
        lead: part.lead.clone(),
        document: Document::new(text.as_bytes()),
        keeping: part.keeping.clone(),
    };
    view_of(&decoded, &canvas.with_appendix("It is stored as UTF-16, and shown as UTF-8.\n"))
}

/// For callers that ask for first views only, which run no program.
#[derive(Clone, Copy, Debug)]
pub struct NoJq;

impl Jq for NoJq {
    fn run(&self, _: &str, _: JqInput) -> JqOutcome {
        JqOutcome { outputs: Err("There is no jq here.".into()), absent: None }
    }
}
