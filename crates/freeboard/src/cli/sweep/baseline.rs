//! An earlier report, and what has grown since.

use serde::Deserialize;

use crate::sweep::row::{FindingKind, Row};

/// The sizes in an earlier report.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Baseline {
    tools: Vec<BaselineRow>,
}

#[derive(Debug, Deserialize)]
struct BaselineRow {
    name: String,
    status: String,
    tokens: usize,
    id: Option<String>,
    call: Option<usize>,
    definition_tokens: Option<usize>,
    structured_tokens: Option<usize>,
}

/// A file is not a report in JSON.
#[derive(Debug, thiserror::Error)]
#[error("{0}. A baseline is what --format json writes")]
pub(crate) struct InvalidBaseline(#[from] serde_json::Error);

impl Baseline {
    /// Reads what `--format json` wrote.
    pub(crate) fn parse(json: &str) -> Result<Self, InvalidBaseline> {
        Ok(serde_json::from_str(json)?)
    }

    /// Whether it can be a report on the server that has `tools`. That of another would let anything pass.
    pub(crate) fn matches(&self, tools: &[serde_json::Value]) -> bool {
        let is_shared = |earlier: &BaselineRow| tools.iter().any(|tool| tool["name"] == *earlier.name);
        self.tools.is_empty() || self.tools.iter().any(is_shared)
    }

    /// Adds a finding to each row that has grown by over a tenth.
    pub(crate) fn compare(&self, rows: &mut [Row]) {
        for row in rows {
            let is_same = |earlier: &&BaselineRow| {
                earlier.name == row.name
                    && earlier.id == row.id
                    && (earlier.id.is_some() || earlier.call.unwrap_or(1) == row.call)
            };
            let Some(earlier) = self.tools.iter().find(is_same) else { continue };
            let was_called = earlier.status == "called";
            // Where the structured content repeats the text, one finding says it all.
            let structured =
                earlier.structured_tokens.filter(|_| was_called && row.structured_tokens > 2 * row.tokens);
            for (what, then, now) in [
                ("result", was_called.then_some(earlier.tokens), row.tokens),
                ("structured content", structured, row.structured_tokens),
                ("definition", earlier.definition_tokens, row.definition_tokens),
            ] {
                // A time or an id in a short result varies by a few tokens.
                if let Some(then) = then
                    && now > then.saturating_add(then / 10).saturating_add(10)
                {
                    row.findings
                        .push(FindingKind::Grew.finding(format!("the {what}, from {then} to {now} tokens")));
                }
            }
        }
    }
}
