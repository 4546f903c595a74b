//! What a sweep says of one call. As JSON, it is also the format of a baseline.

use serde::Serialize;

/// One call of a tool, or a tool that was not called.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Row {
    /// The tool's name.
    pub(crate) name: String,
    /// What the plan knows the call by.
    pub(crate) id: Option<String>,
    /// Which call of this tool it is, from 1.
    pub(crate) call: usize,
    /// Whether it was called.
    pub(crate) status: Status,
    /// Why it was not called.
    pub(crate) reason: Option<String>,
    /// The tokens of the tool's definition, as compact JSON.
    pub(crate) definition_tokens: usize,
    /// The characters of the result's text.
    pub(crate) chars: usize,
    /// The tokens of that text.
    pub(crate) tokens: usize,
    /// The tokens of its structured content, as compact JSON.
    pub(crate) structured_tokens: usize,
    /// How long the answer took.
    pub(crate) milliseconds: u64,
    /// The tokens that compact JSON would save.
    pub(crate) compact_saves: usize,
    /// The tokens of the text that the model would get behind freeboard.
    pub(crate) capped_tokens: usize,
    /// The fields that take most of it.
    pub(crate) heaviest: Vec<FieldShare>,
    /// What is wrong.
    pub(crate) findings: Vec<Finding>,
}

/// Whether a tool was called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    /// It was, whatever came of it.
    #[default]
    Called,
    /// It may change something, or cannot be called plainly.
    Skipped,
    /// Arguments that fit its schema could not be made.
    NoArguments,
}

/// A field of a JSON result.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct FieldShare {
    /// Its path, as jq writes it.
    pub(crate) path: String,
    /// Its share of the result, in all records together.
    pub(crate) percent: usize,
}

/// Something that is wrong with a result.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    /// The sort of problem.
    pub(crate) kind: FindingKind,
    /// The problem, in words.
    pub(crate) detail: String,
}

/// The sorts of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub(crate) enum FindingKind {
    /// Freeboard would cap it.
    OverBudget,
    /// It has what JavaScript prints for a value that is missing or not text.
    SuspiciousText,
    /// It has nothing but white space.
    Empty,
    /// It starts as JSON and breaks off.
    InvalidJson,
    /// Its structured content does not fit the tool's output schema.
    SchemaMismatch,
    /// The tool, the protocol or the server failed.
    Error,
    /// No answer came in time.
    Timeout,
    /// It lacks something that the plan expects.
    MissingExpected,
    /// It, or the tool's definition, is larger than in the baseline.
    Grew,
}

impl FindingKind {
    pub(crate) const ALL: [(Self, &str); 9] = [
        (Self::OverBudget, "over_budget"),
        (Self::SuspiciousText, "suspicious_text"),
        (Self::Empty, "empty"),
        (Self::InvalidJson, "invalid_json"),
        (Self::SchemaMismatch, "schema_mismatch"),
        (Self::Error, "error"),
        (Self::Timeout, "timeout"),
        (Self::MissingExpected, "missing_expected"),
        (Self::Grew, "grew"),
    ];

    pub(crate) fn finding(self, detail: impl Into<String>) -> Finding {
        Finding { kind: self, detail: detail.into() }
    }
}

impl From<FindingKind> for &str {
    fn from(kind: FindingKind) -> Self {
        FindingKind::ALL[kind as usize].1
    }
}
