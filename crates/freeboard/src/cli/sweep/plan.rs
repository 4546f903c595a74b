//! The TOML file that says what to call, and what to expect.

use std::time::Duration;

use freeboard_util::format::{closest_matches, truncate};
use serde_json::Value;
use toml::Table;

use crate::sweep::arguments;
use crate::sweep::row::Kind;

const KEYS: [&str; 9] =
    ["tool", "id", "skip", "arguments", "expect", "allow", "max_tokens", "max_chars", "timeout"];

/// The calls to make first, in order.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) calls: Vec<Call>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Call {
    pub(crate) tool: String,
    pub(crate) is_planned: bool,
    pub(crate) is_skipped: bool,
    /// What later calls know it by, besides its tool's name.
    pub(crate) id: Option<String>,
    pub(crate) arguments: Option<Value>,
    pub(crate) expect: Vec<String>,
    pub(crate) allow: Vec<Kind>,
    pub(crate) max_tokens: Option<usize>,
    pub(crate) max_chars: Option<usize>,
    pub(crate) timeout: Option<Duration>,
}

impl Plan {
    /// The error names the call and what is wrong with it.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let table: Table = text.parse().map_err(|error| format!("{error}"))?;
        table.keys().try_for_each(|key| known("table", key, &["call"]))?;
        let calls =
            table.get("call").map(|one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice));
        let mut plan = Self::default();
        for (index, call) in calls.unwrap_or_default().iter().enumerate() {
            let read =
                Call::parse(call, &plan.calls).map_err(|cause| format!("call {}: {cause}", index + 1))?;
            plan.calls.push(read);
        }
        Ok(plan)
    }

    pub(crate) fn check_tools(&self, tools: &[Value]) -> Result<(), String> {
        let names = Vec::from_iter(tools.iter().filter_map(|tool| tool["name"].as_str()));
        self.calls.iter().enumerate().try_for_each(|(index, call)| {
            let schema =
                tools.iter().find(|tool| tool["name"] == *call.tool).map(|tool| &tool["inputSchema"]);
            known("tool", &call.tool, &names)
                .and_then(|()| schema.map_or(Ok(()), |schema| call.check_arguments(schema)))
                .map_err(|cause| format!("the plan's call {}: {cause}", index + 1))
        })
    }
}

impl Call {
    /// Most schemas let a misspelt name pass, and the server then ignores it.
    fn check_arguments(&self, schema: &Value) -> Result<(), String> {
        let is_open = ["additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref"]
            .iter()
            .any(|key| !matches!(schema[key], Value::Null | Value::Bool(false)));
        let names = Vec::from_iter(
            schema["properties"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str)),
        );
        let given = self.arguments.iter().filter_map(Value::as_object).flat_map(|all| all.keys());
        given.filter(|_| !is_open && !names.is_empty()).try_for_each(|name| known("argument", name, &names))
    }

    fn parse(call: &toml::Value, earlier: &[Self]) -> Result<Self, String> {
        let Value::Object(table) = to_json(call) else {
            return Err("each call is a table, written [[call]]".into());
        };
        let table =
            serde_json::Map::from_iter(table.into_iter().map(|(key, value)| (key.replace('-', "_"), value)));
        table.keys().try_for_each(|key| known("key", key, &KEYS))?;
        let text = |key: &str, value: &Value| {
            value.as_str().map(String::from).ok_or(format!("{key} takes text in quotes"))
        };
        let one = |key: &str| table.get(key).map(|value| text(key, value)).transpose();
        let many = |key: &str| -> Result<Vec<String>, String> {
            let values = table
                .get(key)
                .map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            values.unwrap_or_default().iter().map(|value| text(key, value)).collect()
        };
        let number = |key: &str| {
            let read = |value: &Value| {
                value.as_u64().or_else(|| value.as_str()?.trim().replace([',', '_'], "").parse().ok())
            };
            table
                .get(key)
                .map(|value| read(value).map(|it| it as usize).ok_or(format!("{key} takes a whole number")))
                .transpose()
        };
        let kind = |name: String| {
            known("kind of finding", &name, &Kind::ALL.map(|(_, name)| name))?;
            Ok(Kind::ALL.iter().find(|(_, own)| *own == name).map_or(Kind::Error, |(kind, _)| *kind))
        };
        let timeout = table.get("timeout").map(|value| {
            let seconds = value.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            seconds
                .or_else(|| humantime::parse_duration(value.as_str()?).ok())
                .ok_or("timeout takes a time, such as \"90s\"")
        });

        let arguments = table.get("arguments").cloned();
        if arguments.as_ref().is_some_and(|arguments| !arguments.is_object()) {
            return Err("arguments is a table, such as { path = \"a.txt\" }".into());
        }
        let names = Vec::from_iter(
            earlier.iter().flat_map(|call| call.id.iter().chain([&call.tool])).map(String::as_str),
        );
        let mut check = |from: &str, _: &str| known("earlier call", from, &names).map(|()| Value::Null);
        arguments.iter().try_for_each(|arguments| arguments::resolved(arguments, &mut check).map(drop))?;
        Ok(Self {
            tool: one("tool")?.ok_or("it needs a tool")?,
            is_planned: true,
            is_skipped: table
                .get("skip")
                .map_or(Some(false), Value::as_bool)
                .ok_or("skip is true or false")?,
            id: one("id")?,
            arguments,
            expect: many("expect")?,
            allow: many("allow")?.into_iter().map(kind).collect::<Result<_, String>>()?,
            max_tokens: number("max_tokens")?,
            max_chars: number("max_chars")?,
            timeout: timeout.transpose()?,
        })
    }
}

fn known(what: &str, name: &str, names: &[&str]) -> Result<(), String> {
    if names.contains(&name) {
        return Ok(());
    }
    let likely =
        closest_matches(name, names.iter(), 1).first().map(|likely| format!(". Did you mean {likely:?}?"));
    Err(format!("there is no {what} {:?}{}", truncate(name, 80), likely.unwrap_or_default()))
}

fn to_json(value: &toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(switch) => (*switch).into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.iter().map(to_json).collect(),
        toml::Value::Table(members) => {
            members.iter().map(|(key, member)| (key.as_str(), to_json(member))).collect()
        }
    }
}
