//! Makes a call's arguments: from a schema, or from a plan and earlier results.

use serde_json::{Map, Value, json};

/// Bounds references that lead in a circle.
const MAX_DEPTH: usize = 12;

/// The required arguments, and the names of those for which the schema suggests no value. These get a blank.
pub(crate) fn from_schema(schema: &Value) -> (Value, Vec<String>) {
    if let Some(example) = suggested(schema).filter(Value::is_object) {
        return (example, Vec::new());
    }
    let (mut made, mut missing, mut steps_left) = (Map::new(), Vec::new(), 10_000);
    let own = followed(schema, schema);
    for name in required(own) {
        let property = &own["properties"][name];
        let value = make(property, schema, MAX_DEPTH, &mut steps_left).unwrap_or_else(|| {
            missing.push(name.to_owned());
            blank(followed(property, schema))
        });
        made.insert(name.into(), value);
    }
    (made.into(), missing)
}

/// `planned`, and what the schema `made` for the required arguments that it leaves out.
pub(crate) fn completed(mut planned: Value, made: Value, missing: &[String]) -> Value {
    if let (Value::Object(planned), Value::Object(made)) = (&mut planned, made) {
        made.into_iter().filter(|(name, _)| !missing.contains(name)).for_each(|(name, value)| {
            planned.entry(name).or_insert(value);
        });
    }
    planned
}

/// `arguments`, with what `fetch` gives in the place of each `{ from, jq }`.
pub(crate) fn resolved(
    arguments: &Value,
    fetch: &mut dyn FnMut(&str, &str) -> Result<Value, String>,
) -> Result<Value, String> {
    match (arguments, arguments["from"].as_str().zip(arguments["jq"].as_str())) {
        (Value::Object(members), Some((from, filter))) if members.len() == 2 => fetch(from, filter),
        (Value::Object(members), None) if members.len() == 2 && is_filter_misnamed(members) => {
            Err("a value from an earlier call is written { from = \"…\", jq = \"…\" }".into())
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
                || value.as_str().is_some_and(|it| it.starts_with('.') && !it.contains('/') && it.len() > 1))
    };
    members.contains_key("from") && members.iter().any(is_filter)
}

fn make(schema: &Value, root: &Value, depth_left: usize, steps_left: &mut usize) -> Option<Value> {
    *steps_left = steps_left.checked_sub(1)?;
    let (own, depth_left) = (followed(schema, root), depth_left.checked_sub(1)?);
    let mut inner = |schema: &Value| make(schema, root, depth_left, steps_left);
    suggested(schema).or_else(|| suggested(own)).or_else(|| match own["type"].as_str() {
        Some("array") => Some(json!([inner(&own["items"])?])),
        Some("object") => required(own).map(|name| Some((name, inner(&own["properties"][name])?))).collect(),
        _ => {
            ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| own[key].as_array()).flatten().find_map(inner)
        }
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

fn followed<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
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
