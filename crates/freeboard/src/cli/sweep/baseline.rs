//! An earlier report, and what has grown since.

use serde::Deserialize;

use crate::sweep::row::{Kind, Row};

/// The sizes in an earlier report.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Baseline {
    tools: Vec<Earlier>,
}

#[derive(Debug, Deserialize)]
struct Earlier {
    name: String,
    status: String,
    tokens: usize,
    id: Option<String>,
    call: Option<usize>,
    definition_tokens: Option<usize>,
    structured_tokens: Option<usize>,
}

impl Baseline {
    /// Reads what `--format json` wrote.
    pub(crate) fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json)
            .map_err(|error| format!("{error}. A baseline is what --format json writes"))
    }

    /// That of another server would let anything pass.
    pub(crate) fn check_tools(&self, tools: &[serde_json::Value]) -> Result<(), String> {
        let is_shared = |earlier: &Earlier| tools.iter().any(|tool| tool["name"] == *earlier.name);
        let fits = self.tools.is_empty() || self.tools.iter().any(is_shared);
        fits.then_some(())
            .ok_or("the baseline has none of this server's tools. Write it anew with --format json".into())
    }

    /// Adds a finding to each row that has grown by over a tenth.
    pub(crate) fn compare(&self, rows: &mut [Row]) {
        for row in rows {
            let is_same = |it: &&Earlier| {
                it.name == row.name
                    && it.id == row.id
                    && (it.id.is_some() || it.call.unwrap_or(1) == row.call)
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
                let grown = then.filter(|&then| now > then.saturating_add(then / 10).saturating_add(10));
                row.findings.extend(
                    grown.map(|then| Kind::Grew.finding(format!("the {what}, from {then} to {now} tokens"))),
                );
            }
        }
    }
}
