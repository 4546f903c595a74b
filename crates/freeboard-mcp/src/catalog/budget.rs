//! Brings a list of tools within its budget, giving up as little as it must, the same way every time.

use freeboard_json::{Value, compact, quote};
use freeboard_tokens::Tokenizer;
use freeboard_util::format::{pluralize, thousands};
use freeboard_view::READ_TOOL;

use super::shorten::{self, STEP_COUNT};
use super::{CALL_TOOL, LOOKUP_TOOL};
use crate::apps::Audience;
use crate::read_tool;

pub(super) enum Listing {
    /// The list fits as it is.
    Untouched,
    /// The array to list in its place, and for each tool whether its input schema is there in full.
    Shortened { array: String, is_whole: Vec<bool> },
}

struct Shortened {
    listed: Vec<String>,
    local_tools: Vec<String>,
    /// How many tools, from the first, still have their input schemas in full.
    whole_count: usize,
}

/// Not even the shortest definitions fit.
#[derive(Debug, thiserror::Error)]
#[error(
    "The names and annotations of {} take {} tokens with {READ_TOOL} and {LOOKUP_TOOL}; \
     --max-catalog-tokens is {}. Raise it, hide tools with --allow-tool or --deny-tool, or give \
     --call-through, which needs {}.",
    pluralize(*.tool_count, "tool"),
    thousands(*.min_tokens),
    thousands(*.max_tokens),
    thousands(*.min_tokens_with_call)
)]
pub(crate) struct CatalogTooLarge {
    tool_count: usize,
    min_tokens: usize,
    max_tokens: usize,
    min_tokens_with_call: usize,
}

pub(super) struct CatalogBudget<'a> {
    pub(super) max_tokens: usize,
    pub(super) tokenizer: &'a Tokenizer,
    pub(super) calls_through: bool,
    pub(super) shows_apps: bool,
}

impl CatalogBudget<'_> {
    /// `tools` are as the client would get them with no budget.
    pub(super) fn fit(&self, tools: &[Value]) -> Result<Listing, CatalogTooLarge> {
        // The model is not told of the tools that only a widget calls, so those stay whole and take no room.
        let is_app_only = |tool: &Value| self.shows_apps && Audience::of(*tool) == Audience::App;
        let (for_apps, for_model): (Vec<_>, Vec<_>) = tools.iter().copied().partition(is_app_only);
        let Some(Shortened { mut listed, local_tools, whole_count }) = self.shorten(&for_model)? else {
            return Ok(Listing::Untouched);
        };
        listed.extend(for_apps.iter().map(|tool| compact(tool.raw())));
        let mut is_whole = (0..).map(|index| index < whole_count);
        let is_whole = tools.iter().map(|tool| is_app_only(tool) || is_whole.next() == Some(true)).collect();
        Ok(Listing::Shortened { array: array(&listed, &local_tools), is_whole })
    }

    /// `None` if `tools` fit as they are.
    fn shorten(&self, tools: &[Value]) -> Result<Option<Shortened>, CatalogTooLarge> {
        let full = Vec::from_iter(tools.iter().map(|tool| compact(tool.raw())));
        if self.count(&full, &[read_tool::definition()]) <= self.max_tokens {
            return Ok(None);
        }
        let at_step = |step: usize| Vec::from_iter(tools.iter().map(|&tool| shorten::tool(tool, step)));
        let local_tools = [read_tool::definition(), lookup_tool()];
        let mut longer = full;
        for step in 0..STEP_COUNT {
            let shorter = at_step(step);
            if self.count(&shorter, &local_tools) <= self.max_tokens {
                // Only as many take this step as have to, from the end of the list.
                let mixed = |kept: usize| [&longer[..kept], &shorter[kept..]].concat();
                let kept = self.max_fitting(tools.len(), |kept| self.count(&mixed(kept), &local_tools));
                let whole_count = [tools.len(), kept].get(step).copied().unwrap_or(0);
                return Ok(Some(Shortened {
                    listed: mixed(kept),
                    local_tools: local_tools.into(),
                    whole_count,
                }));
            }
            longer = shorter;
        }
        let with_call =
            |listed: usize| [local_tools[0].clone(), local_tools[1].clone(), call_tool(tools.len() - listed)];
        let min_tokens_with_call = self.count(&[], &with_call(0));
        if !self.calls_through || min_tokens_with_call > self.max_tokens {
            return Err(CatalogTooLarge {
                tool_count: tools.len(),
                min_tokens: self.count(&longer, &local_tools),
                max_tokens: self.max_tokens,
                min_tokens_with_call,
            });
        }
        // A client shows a widget only for a tool that it has been told of, so those come first.
        let mut ranked = Vec::from_iter(tools.iter().zip(longer));
        ranked.sort_by_key(|(tool, _)| !self.shows_apps || Audience::of(**tool) == Audience::Model);
        let mut listed = Vec::from_iter(ranked.into_iter().map(|(_, definition)| definition));
        let count = self.max_fitting(tools.len(), |count| self.count(&listed[..count], &with_call(count)));
        listed.truncate(count);
        Ok(Some(Shortened { listed, local_tools: with_call(count).into(), whole_count: 0 }))
    }

    fn count(&self, server_tools: &[String], local_tools: &[String]) -> usize {
        self.tokenizer.count(&array(server_tools, local_tools))
    }

    /// The greatest amount up to `limit` whose `tokens` fit. Those of 0 do.
    fn max_fitting(&self, limit: usize, tokens: impl Fn(usize) -> usize) -> usize {
        let mut fitting = 0;
        let mut too_many = limit + 1;
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            if tokens(middle) <= self.max_tokens {
                fitting = middle;
            } else {
                too_many = middle;
            }
        }
        fitting
    }
}

fn array(server_tools: &[String], local_tools: &[String]) -> String {
    format!("[{}]", [server_tools, local_tools].concat().join(","))
}

fn lookup_tool() -> String {
    compact(include_bytes!("lookup_tool.json"))
}

/// One approval of it covers every tool behind it, so it claims the worst of them.
fn call_tool(unlisted: usize) -> String {
    let description = format!(
        "Call one of the {} that did not fit this list. Find it with {LOOKUP_TOOL}.",
        pluralize(unlisted, "tool")
    );
    let schema = r#"{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}},"required":["name"]}"#;
    let annotations = r#"{"readOnlyHint":false,"destructiveHint":true}"#;
    format!(
        r#"{{"name":"{CALL_TOOL}","description":{},"inputSchema":{schema},"annotations":{annotations}}}"#,
        quote(&description)
    )
}
