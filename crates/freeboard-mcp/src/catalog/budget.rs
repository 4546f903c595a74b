//! Brings a list of tools within its budget, giving up as little as it must, the same way every time.

use freeboard_json::{Value, compact, quote};
use freeboard_tokens::Tokenizer;
use freeboard_util::format::{pluralize, thousands};
use freeboard_view::READ_TOOL;

use super::shorten::{self, STEP_COUNT};
use super::{CALL_TOOL, LOOKUP_TOOL};
use crate::read_tool;

pub(super) enum Listing {
    /// The list fits as it is.
    Untouched,
    /// The array to list in its place, and for each tool whether its input schema is there in full.
    Shortened { array: String, is_whole: Vec<bool> },
    /// The message to refuse it with.
    TooLarge(String),
}

pub(super) struct Room<'a> {
    pub(super) max_tokens: usize,
    pub(super) tokenizer: &'a Tokenizer,
    pub(super) calls_through: bool,
}

impl Room<'_> {
    /// `tools` are as the client would get them with no budget.
    pub(super) fn list(&self, tools: &[Value]) -> Listing {
        let full = Vec::from_iter(tools.iter().map(|tool| compact(tool.raw())));
        if self.count(&full, &[read_tool::definition()]) <= self.max_tokens {
            return Listing::Untouched;
        }
        let at_step = |step: usize| Vec::from_iter(tools.iter().map(|&tool| shorten::tool(tool, step)));
        let (own, mut longer) = ([read_tool::definition(), lookup_tool()], full);
        for step in 0..STEP_COUNT {
            let shorter = at_step(step);
            if self.count(&shorter, &own) <= self.max_tokens {
                // Only as many take this step as have to, from the end of the list.
                let mixed = |kept: usize| [&longer[..kept], &shorter[kept..]].concat();
                let kept = self.most(tools.len(), |kept| self.count(&mixed(kept), &own));
                let is_whole =
                    (0..tools.len()).map(|index| step == 0 || (step == 1 && index < kept)).collect();
                return Listing::Shortened { array: array(&mixed(kept), &own), is_whole };
            }
            longer = shorter;
        }
        let with_call = |listed: usize| [own[0].clone(), own[1].clone(), call_tool(tools.len() - listed)];
        let (least, least_with_call) = (self.count(&longer, &own), self.count(&[], &with_call(0)));
        if !self.calls_through || least_with_call > self.max_tokens {
            return Listing::TooLarge(format!(
                "[freeboard] The names and annotations of {} take {} tokens with {READ_TOOL} and {LOOKUP_TOOL}; \
                 --max-catalog-tokens is {}. Raise it, hide tools with --allow-tool or --deny-tool, or give \
                 --call-through, which needs {}.",
                pluralize(tools.len(), "tool"),
                thousands(least),
                thousands(self.max_tokens),
                thousands(least_with_call)
            ));
        }
        let listed = self.most(tools.len(), |listed| self.count(&longer[..listed], &with_call(listed)));
        Listing::Shortened {
            array: array(&longer[..listed], &with_call(listed)),
            is_whole: vec![false; tools.len()],
        }
    }

    fn count(&self, theirs: &[String], own: &[String]) -> usize {
        self.tokenizer.count(&array(theirs, own))
    }

    /// The greatest amount up to `most` whose `tokens` fit. Those of 0 do.
    fn most(&self, most: usize, tokens: impl Fn(usize) -> usize) -> usize {
        let (mut fitting, mut too_many) = (0, most + 1);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            *if tokens(middle) <= self.max_tokens { &mut fitting } else { &mut too_many } = middle;
        }
        fitting
    }
}

fn array(theirs: &[String], own: &[String]) -> String {
    format!("[{}]", [theirs, own].concat().join(","))
}

fn lookup_tool() -> String {
    compact(include_bytes!("lookup_tool.json"))
}

/// One approval of it covers every tool behind it, so it claims the worst of them.
fn call_tool(unlisted: usize) -> String {
    let description = format!(
        "Call one of the {} that there was no room to list. Find it with {LOOKUP_TOOL}.",
        pluralize(unlisted, "tool")
    );
    let schema = r#"{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}},"required":["name"]}"#;
    let annotations = r#"{"readOnlyHint":false,"destructiveHint":true}"#;
    format!(
        r#"{{"name":"{CALL_TOOL}","description":{},"inputSchema":{schema},"annotations":{annotations}}}"#,
        quote(&description)
    )
}
