//! One page of the server's tools, as the client gets it if it is within the budget.

use std::borrow::Cow;

use freeboard_engine::Policies;
use freeboard_json::{Kind, Splice, Value};
use freeboard_util::sync::lock;
use freeboard_view::READ_TOOL;

use super::{CALL_TOOL, Catalog, LOOKUP_TOOL};
use crate::{read_tool, schema};

impl Catalog {
    /// Lists the read tool on the first page, leaves out what is hidden, and lets each output schema admit a view.
    pub(crate) fn rewrite_page<'a>(
        &self,
        page: Value<'a>,
        is_first_page: bool,
        shows_apps: bool,
        policies: &Policies,
        splice: &mut Splice<'a>,
    ) {
        let Some(tools) = page.get("tools").filter(|tools| tools.kind() == Kind::Array) else { return };
        if is_first_page {
            self.note_first_page(page);
        }
        self.note_apps(tools.items(), shows_apps);
        let listed = tools.items().filter(|&tool| self.shows(tool)).map(|tool| widened(tool, policies));
        splice.replace(
            tools,
            freeboard_json::array(listed.chain(is_first_page.then(|| read_tool::definition().into()))),
        );
        if page.field("nextCursor").is_none() {
            self.filter.note_end_of_list();
        }
    }

    pub(super) fn note_apps<'a>(&self, tools: impl Iterator<Item = Value<'a>>, shows_apps: bool) {
        let mut apps = lock(&self.apps);
        for tool in tools {
            apps.note(&name_of(tool), tool, shows_apps);
        }
    }

    /// The server may be another freeboard, and names must be unique.
    pub(super) fn shows(&self, tool: Value) -> bool {
        self.filter.note_tool(&name_of(tool));
        let local_tools =
            [(READ_TOOL, true), (LOOKUP_TOOL, self.max_tokens.is_some()), (CALL_TOOL, self.calls_through)];
        !local_tools.contains(&(&name_of(tool), true)) && !self.filter.hides(&name_of(tool))
    }
}

pub(super) fn name_of(tool: Value<'_>) -> Cow<'_, str> {
    tool.get("name").and_then(Value::text).unwrap_or_default()
}

pub(super) fn widened(tool: Value, policies: &Policies) -> Vec<u8> {
    let mut changed = Splice::new(tool);
    let is_exempt = policies.of(&name_of(tool)).is_exempt;
    if let Some(output) =
        tool.get("outputSchema").filter(|output| output.kind() == Kind::Object && !is_exempt)
    {
        changed.replace(output, schema::widen(output));
    }
    changed.finish()
}

/// A server of resources or prompts alone declares no tools, and then no client would find the read tool.
pub(crate) fn announce_tools<'a>(result: Value<'a>, splice: &mut Splice<'a>) {
    let capabilities = result.get("capabilities").filter(|capabilities| capabilities.kind() == Kind::Object);
    if let Some(capabilities) = capabilities.filter(|all| all.field("tools").is_none()) {
        splice.set(capabilities, "tools", "{}");
    }
}
