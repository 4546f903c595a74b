//! A case's tree as nodes.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::{self as prompt, Break, MAX_DEPTH, Node, Room};
use freeboard_json::Value;
use freeboard_util::sync::lock;

use super::fields::{CaseError, CaseResult, Fields, any_json, boolean, count, key, list, number, string};

const TYPES: &[&str] = &[
    "system",
    "user",
    "assistant",
    "tool",
    "text",
    "group",
    "chunk",
    "limit",
    "keepWith",
    "ifEmpty",
    "list",
    "expandable",
    "br",
    "cache",
    "opaque",
    "first",
    "reserve",
    "image",
    "document",
];

/// The most text that the expandables of one case make, since a short case could ask for any amount.
const MAX_EXPANDED_LEN: usize = 64 << 20;

/// What the expandables of a case were offered, and made.
#[derive(Default)]
pub(super) struct Expansions {
    pub(super) offers: BTreeMap<String, Vec<usize>>,
    total_len: usize,
}

pub(super) fn nodes<'a>(
    value: Value<'a>,
    depth: usize,
    expansions: &'a Mutex<Expansions>,
) -> CaseResult<Vec<Node<'a>>> {
    list(value, |item| node(item, depth, expansions))
}

fn node<'a>(value: Value<'a>, depth: usize, expansions: &'a Mutex<Expansions>) -> CaseResult<Node<'a>> {
    if depth > MAX_DEPTH {
        return Err(CaseError::new(format!("nodes are nested more than {MAX_DEPTH} deep")));
    }
    if let Some(text) = value.text() {
        return Ok(text.into());
    }
    let mut fields = Fields::of(value, "a string, or an object with a type")?;
    let kind = fields.required("type", string)?;
    let label = fields.optional("label", key)?;
    let children = fields.optional("children", |children| nodes(children, depth + 1, expansions))?;
    let none = Vec::<Node>::new;
    let mut calls = none();
    let built = match &*kind {
        "system" => prompt::system(none()),
        "user" => prompt::user(none()),
        "assistant" => {
            calls = fields.optional("toolCalls", |calls| list(calls, call))?.unwrap_or_default();
            prompt::assistant(none())
        }
        "tool" => prompt::tool_result(fields.required("toolCallId", key)?, none()),
        "text" => text(&mut fields)?,
        "group" => prompt::group(none()),
        "chunk" => prompt::chunk(none()),
        "first" => prompt::first(none()),
        "limit" => prompt::limit(fields.required("max", count)?, none()),
        "keepWith" => prompt::group(none()).keep_with(fields.required("key", key)?),
        "ifEmpty" => {
            prompt::if_empty(none(), fields.required("alt", |alt| node(alt, depth + 1, expansions))?)
        }
        "list" if fields.optional("descending", boolean)? == Some(true) => prompt::descending(none()),
        "list" => prompt::ascending(none()),
        "expandable" => {
            let unit = fields.required("unit", string)?;
            let name = label.clone().unwrap_or(kind.to_string());
            prompt::expandable(move |room| expand(&unit, &name, room, expansions))
        }
        "br" => prompt::line_break(),
        "cache" => prompt::cache_breakpoint(),
        "reserve" => prompt::reserve(fields.required("tokens", count)?),
        "image" => prompt::image(fields.required("url", string)?, fields.required("tokens", count)?),
        "document" => prompt::document(fields.required("data", string)?, fields.required("tokens", count)?),
        "opaque" => prompt::opaque(
            fields.optional("value", any_json)?.unwrap_or_default(),
            fields.required("tokens", count)?,
        ),
        unknown => return Err(CaseError::unknown("type", unknown, TYPES).within("type")),
    };
    let built = apply(built.with(children.unwrap_or_default()).with(calls), label, Node::label);
    let built = with_options(built, &mut fields)?;
    fields.finish()?;
    Ok(built)
}

fn apply<'a, T>(node: Node<'a>, value: Option<T>, set: impl FnOnce(Node<'a>, T) -> Node<'a>) -> Node<'a> {
    match value {
        Some(value) => set(node, value),
        None => node,
    }
}

fn with_options<'a>(mut node: Node<'a>, fields: &mut Fields<'a>) -> CaseResult<Node<'a>> {
    node = apply(node, fields.optional("priority", number)?, Node::priority);
    if fields.optional("passPriority", boolean)? == Some(true) {
        node = node.pass_priority();
    }
    if fields.optional("pin", boolean)? == Some(true) {
        node = node.pin();
    }
    node = apply(node, fields.optional("name", string)?, Node::speaker);
    node = apply(node, fields.optional("flexGrow", number)?, Node::flex_grow);
    node = apply(node, fields.optional("flexBasis", number)?, Node::flex_basis);
    Ok(match fields.optional("flexReserve", flex_reserve)? {
        Some(FlexReserve::Tokens(tokens)) => node.flex_reserve(tokens),
        Some(FlexReserve::OnePartIn(parts)) => node.flex_reserve_one_in(parts),
        None => node,
    })
}

enum FlexReserve {
    Tokens(usize),
    OnePartIn(f64),
}

fn flex_reserve(value: Value) -> CaseResult<FlexReserve> {
    let share = || value.text()?.strip_prefix('/')?.parse().ok().map(FlexReserve::OnePartIn);
    let reserve = count(value).ok().map(FlexReserve::Tokens).or_else(share);
    reserve.ok_or_else(|| CaseError::new(r#"expected a number of tokens, or a share such as "/4""#))
}

fn text<'a>(fields: &mut Fields<'a>) -> CaseResult<Node<'a>> {
    let text = fields.required("text", string)?;
    let separator = fields.optional("breakOn", string)?;
    Ok(match (fields.optional("breakOnWhitespace", boolean)?, separator) {
        (Some(true), _) => prompt::breakable(text, Break::on_whitespace()),
        (_, Some(separator)) => prompt::breakable(text, Break::on(separator)),
        _ => prompt::text(text),
    })
}

fn call<'a>(value: Value) -> CaseResult<Node<'a>> {
    let mut fields = Fields::of(value, "an object with id, name and arguments")?;
    let id = fields.required("id", key)?;
    let name = fields.optional("name", string)?.unwrap_or_default();
    let arguments = fields.optional("arguments", string)?.unwrap_or_default();
    let call =
        apply(prompt::tool_call(id, name, arguments), fields.optional("keepWith", key)?, Node::keep_with);
    fields.finish()?;
    Ok(call)
}

/// As many of `unit` as fit the offered tokens.
fn expand(unit: &str, name: &str, room: Room, expansions: &Mutex<Expansions>) -> String {
    let mut expansions = lock(expansions);
    expansions.offers.entry(name.into()).or_default().push(room.tokens());
    let max_repeats = (MAX_EXPANDED_LEN - expansions.total_len).checked_div(unit.len()).unwrap_or(0);
    let text = unit.repeat(room.tokens().checked_div(room.count(unit)).unwrap_or(0).min(max_repeats));
    expansions.total_len += text.len();
    text
}
