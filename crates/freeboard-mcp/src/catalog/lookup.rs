//! `freeboard_tools`

use std::fmt::Display;

use freeboard_json::{Json, Value, quote};
use freeboard_util::format::{closest_matches, pluralize, truncate};
use freeboard_util::text::decode_lossy;
use freeboard_view::Ranking;

use super::shorten::summary;
use super::{LOOKUP_TOOL, Tool, has_only};
use crate::message::notice;

const MAX_FOUND: usize = 10;

/// What one of the catalog's tools answers.
pub(super) struct ToolAnswer {
    pub(super) texts: Vec<String>,
    pub(super) is_error: bool,
}

impl ToolAnswer {
    fn ok(texts: Vec<String>) -> Self {
        Self { texts, is_error: false }
    }

    pub(super) fn error(cause: impl Display) -> Self {
        Self { texts: vec![notice(format_args!("{cause}\n"))], is_error: true }
    }
}

pub(super) fn answer(tools: &[&Tool], arguments: Option<Value>) -> ToolAnswer {
    if !arguments.is_none_or(|arguments| has_only(arguments, &["name", "search"])) {
        return ToolAnswer::error(format_args!("{LOOKUP_TOOL} takes name or search, and no other argument."));
    }
    let given = |key: &str| arguments?.get(key)?.text().filter(|text| !text.trim().is_empty());
    if let Some(name) = given("name") {
        return match tools.iter().find(|tool| tool.name == name) {
            Some(tool) => ToolAnswer::ok(vec![tool.definition.clone()]),
            None => no_such_tool(tools, &name),
        };
    }
    let Some(mut ranking) = given("search").and_then(|words| Ranking::new(&words)) else {
        return ToolAnswer::ok(vec![Vec::from_iter(tools.iter().map(|tool| &*tool.name)).join("\n")]);
    };
    for tool in tools {
        let Ok(json) = Json::parse(tool.definition.as_bytes()) else { continue };
        let text = |key: &str| json.root().get(key).and_then(Value::text).unwrap_or_default();
        let properties = json.root().get("inputSchema").and_then(|schema| schema.get("properties"));
        let names = properties.iter().flat_map(|all| all.members()).map(|(key, _)| decode_lossy(key));
        // The name and the opening say most of what a tool is for, so they count twice.
        let line = format!("{}: {}", tool.name, summary(&text("description"), 200).replace('\n', " "));
        let words =
            format!("{line} {} {} {}", tool.name, text("description"), Vec::from_iter(names).join(" "));
        ranking.add(line, &[&words]);
    }
    let searched = pluralize(ranking.searched(), "tool");
    let found = ranking.best_first();
    let Some(best) = found.chunks(MAX_FOUND).next() else {
        return ToolAnswer::ok(vec![notice(format_args!(
            "None of {searched} has these words. With no arguments, {LOOKUP_TOOL} names them all.\n"
        ))]);
    };
    let heading = format!("The best {} of {searched}. Ask by name for a full definition.\n", best.len());
    ToolAnswer::ok(vec![notice(heading), best.join("\n")])
}

pub(super) fn no_such_tool(tools: &[&Tool], name: &str) -> ToolAnswer {
    let nearest = closest_matches(name, tools.iter().map(|tool| &*tool.name), 3).join(", ");
    ToolAnswer::error(format_args!("There is no tool {}. Nearest: {nearest}.", quote(&truncate(name, 80))))
}
