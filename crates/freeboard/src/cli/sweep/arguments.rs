//! Makes a call's arguments: from a schema, or from a plan and earlier results.

use serde_json::{Map, Value, json};

/// Bounds references that lead in a circle.
const MAX_DEPTH: usize = 12;
/// Bounds the work on a schema whose references branch.
const MAX_STEPS: usize = 10_000;

/// Arguments that a tool's schema suggests.
pub(crate) struct Suggested {
    /// All that are required.
    pub(crate) arguments: Value,
    /// The names of those for which the schema suggests no value. These have a blank one.
    pub(crate) missing: Vec<String>,
}

/// A table in a plan looks like a reference to an earlier call, and has another key than `jq`.
#[derive(Debug, thiserror::Error)]
#[error("a value from an earlier call is written {{ from = \"…\", jq = \"…\" }}")]
pub(crate) struct MalformedReference;

pub(crate) fn from_schema(schema: &Value) -> Suggested {
    if let Some(example) = suggested(schema).filter(Value::is_object) {
        return Suggested { arguments: example, missing: Vec::new() };
    }
    let mut arguments = Map::new();
    let mut missing = Vec::new();
    let mut steps_left = MAX_STEPS;
    let target = follow_refs(schema, schema);
    for name in required(target) {
        let property = &target["properties"][name];
        let value = make_value(property, schema, MAX_DEPTH, &mut steps_left).unwrap_or_else(|| {
            missing.push(name.to_owned());
            blank(follow_refs(property, schema))
        });
        arguments.insert(name.into(), value);
    }
    Suggested { arguments: arguments.into(), missing }
}

/// `planned`, and what the schema suggests for the required arguments that it leaves out.
pub(crate) fn completed(mut planned: Value, suggested: Suggested) -> Value {
    if let (Value::Object(planned), Value::Object(arguments)) = (&mut planned, suggested.arguments) {
        for (name, value) in arguments {
            if !suggested.missing.contains(&name) {
                planned.entry(name).or_insert(value);
            }
        }
    }
    planned
}

/// `arguments`, with what `fetch` gives in the place of each `{ from, jq }`.
pub(crate) fn resolved<E: From<MalformedReference>>(
    arguments: &Value,
    fetch: &mut dyn FnMut(&str, &str) -> Result<Value, E>,
) -> Result<Value, E> {
    match (arguments, arguments["from"].as_str().zip(arguments["jq"].as_str())) {
        (Value::Object(members), Some((from, filter))) if members.len() == 2 => fetch(from, filter),
        (Value::Object(members), None) if members.len() == 2 && is_filter_misnamed(members) => {
            Err(MalformedReference.into())
        }
        (Value::Object(members), _) => {
            members.iter().map(|(key, member)| Ok((key.as_str(), resolved(member, fetch)?))).collect()
        }
        (Value::Array(items), _) => items.iter().map(|item| resolved(item, fetch)).collect(),
        (plain, _) => Ok(plain.clone()),
    }
}

fn is_filter_misnamed(members: &Map<String, Value>) -> bool {
    let is_filter = |(key, value): (&String, &Value)| {
        key != "from"
            && (key.contains("jq")
                || value
                    .as_str()
                    .is_some_and(|text| text.starts_with('.') && !text.contains('/') && text.len() > 1))
    };
    members.contains_key("from") && members.iter().any(is_filter)
}

fn make_value(schema: &Value, root: &Value, depth_left: usize, steps_left: &mut usize) -> Option<Value> {
    *steps_left = steps_left.checked_sub(1)?;
    let target = follow_refs(schema, root);
    let depth_left = depth_left.checked_sub(1)?;
    let mut inner = |schema: &Value| make_value(schema, root, depth_left, steps_left);
    suggested(schema).or_else(|| suggested(target)).or_else(|| match target["type"].as_str() {
        Some("array") => Some(json!([inner(&target["items"])?])),
        Some("object") => {
            required(target).map(|name| Some((name, inner(&target["properties"][name])?))).collect()
        }
        _ => ["anyOf", "oneOf", "allOf"]
            .iter()
            .filter_map(|key| target[key].as_array())
            .flatten()
            .find_map(inner),
    })
}

fn suggested(schema: &Value) -> Option<Value> {
    let candidates = [
        &schema["const"],
        &schema["default"],
        &schema["examples"][0],
        &schema["example"],
        &schema["enum"][0],
    ];
    candidates.into_iter().find(|value| !value.is_null()).cloned()
}

fn follow_refs<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let target = |schema: &&'a Value| root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?);
    std::iter::successors(Some(schema), target).take(MAX_DEPTH).last().unwrap_or(schema)
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn blank(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("integer" | "number") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        Some("object") => json!({}),
        _ => json!(""),
    }
}
