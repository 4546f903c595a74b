//! `freeboard_tools`, and the error that shows a tool's full schema.

use freeboard_json::{Json, Value, compact, quote};
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::{closest_matches, pluralize, truncate};
use freeboard_util::text::decode_lossy;
use freeboard_view::Ranking;

use super::shorten::opening;
use super::{Known, LOOKUP_TOOL, has_only};
use crate::validate;

const MAX_FOUND: usize = 10;

/// The texts of a result, or of an error.
pub(super) type Answer = Result<Vec<String>, Vec<String>>;

pub(super) fn answer(known: &Known, arguments: Option<Value>) -> Answer {
    if !arguments.is_none_or(|arguments| has_only(arguments, &["name", "search"])) {
        return Err(vec![format!(
            "{NOTICE_PREFIX}{LOOKUP_TOOL} takes name or search, and no other argument.\n"
        )]);
    }
    let given = |key: &str| arguments?.get(key)?.text().filter(|text| !text.trim().is_empty());
    if let Some(name) = given("name") {
        return Ok(vec![
            known.tool(&name).ok_or_else(|| vec![no_such_tool(known, &name)])?.definition.clone(),
        ]);
    }
    let Some(mut ranking) = given("search").and_then(|words| Ranking::new(&words)) else {
        return Ok(vec![Vec::from_iter(known.tools.iter().map(|tool| &*tool.name)).join("\n")]);
    };
    for tool in &known.tools {
        let Ok(json) = Json::parse(tool.definition.as_bytes()) else { continue };
        let text = |key: &str| json.root().get(key).and_then(Value::text).unwrap_or_default();
        let properties = json.root().get("inputSchema").and_then(|schema| schema.get("properties"));
        let names = properties.iter().flat_map(|all| all.members()).map(|(key, _)| decode_lossy(key));
        // The name and the opening say most of what a tool is for, so they count twice.
        let line = format!("{}: {}", tool.name, opening(&text("description"), 200).replace('\n', " "));
        let words =
            format!("{line} {} {} {}", tool.name, text("description"), Vec::from_iter(names).join(" "));
        ranking.add(line, &[&words]);
    }
    let (searched, found) = (pluralize(ranking.searched(), "tool"), ranking.best_first());
    let Some(best) = found.chunks(MAX_FOUND).next() else {
        return Ok(vec![format!(
            "{NOTICE_PREFIX}None of {searched} has these words. With no arguments, {LOOKUP_TOOL} names them all.\n"
        )]);
    };
    Ok(vec![
        format!("{NOTICE_PREFIX}The best {} of {searched}. Ask by name for a full definition.\n", best.len()),
        best.join("\n"),
    ])
}

pub(super) fn no_such_tool(known: &Known, name: &str) -> String {
    let like = closest_matches(name, known.tools.iter().map(|tool| &*tool.name), 3).join(", ");
    format!("{NOTICE_PREFIX}There is no tool {}. Nearest: {like}.\n", quote(&truncate(name, 80)))
}

/// If the model has not seen all of a tool's schema and `arguments` break it: why, and that schema.
pub(super) fn misfit(known: &Known, name: &str, arguments: Option<Value>) -> Option<Vec<String>> {
    let json =
        Json::parse(known.tool(name).filter(|tool| !tool.is_listed_whole)?.definition.as_bytes()).ok()?;
    let schema = json.root().get("inputSchema")?;
    let fault = validate::fault(schema.raw(), arguments.map_or(b"{}", Value::raw))?;
    let notice = format!(
        "{NOTICE_PREFIX}{} was not called: {fault}. Its full input schema follows.\n",
        truncate(name, 80)
    );
    Some(vec![notice, compact(schema.raw())])
}
