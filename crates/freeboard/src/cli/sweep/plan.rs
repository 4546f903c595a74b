//! The TOML file that says what to call, and what to expect.

use std::time::Duration;

use freeboard_util::format::{closest_matches, truncate};
use serde_json::{Map, Value};
use toml::Table;

use crate::sweep::arguments::{self, MalformedReference};
use crate::sweep::row::FindingKind;

const KEYS: [&str; 9] =
    ["tool", "id", "skip", "arguments", "expect", "allow", "max_tokens", "max_chars", "timeout"];

/// The calls to make first, in order.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) calls: Vec<PlannedCall>,
}

/// One call of a sweep. A tool that the plan does not name gets the default one.
#[derive(Clone, Debug, Default)]
pub(crate) struct PlannedCall {
    pub(crate) tool: String,
    pub(crate) is_planned: bool,
    pub(crate) is_skipped: bool,
    /// What later calls know it by, besides its tool's name.
    pub(crate) id: Option<String>,
    pub(crate) arguments: Option<Value>,
    pub(crate) expect: Vec<String>,
    pub(crate) allow: Vec<FindingKind>,
    pub(crate) max_tokens: Option<usize>,
    pub(crate) max_chars: Option<usize>,
    pub(crate) timeout: Option<Duration>,
}

/// A name is not among those that it could be.
#[derive(Debug, thiserror::Error)]
#[error("there is no {what} {name:?}{}", .closest.as_ref().map(|name| format!(". Did you mean {name:?}?")).unwrap_or_default())]
pub(crate) struct UnknownName {
    what: &'static str,
    name: String,
    closest: Option<String>,
}

/// What is wrong with a plan.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error(transparent)]
    Toml(#[from] toml::de::Error),
    #[error(transparent)]
    UnknownTable(UnknownName),
    #[error("call {number}: {cause}")]
    InvalidCall { number: usize, cause: InvalidCall },
    /// It names a tool or an argument that the server does not have.
    #[error("the plan's call {number}: {cause}")]
    NotOnServer { number: usize, cause: UnknownName },
}

/// What is wrong with one `[[call]]`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidCall {
    #[error("each call is a table, written [[call]]")]
    NotATable,
    #[error("it needs a tool")]
    NoTool,
    #[error("{0} takes text in quotes")]
    NotText(&'static str),
    #[error("{0} takes a whole number")]
    NotANumber(&'static str),
    #[error("timeout takes a time, such as \"90s\"")]
    Timeout,
    #[error("arguments is a table, such as {{ path = \"a.txt\" }}")]
    Arguments,
    #[error("skip is true or false")]
    Skip,
    #[error(transparent)]
    Reference(#[from] MalformedReference),
    #[error(transparent)]
    UnknownName(#[from] UnknownName),
}

impl Plan {
    pub(crate) fn parse(text: &str) -> Result<Self, PlanError> {
        let table: Table = text.parse()?;
        for key in table.keys() {
            check_name("table", key, &["call"]).map_err(PlanError::UnknownTable)?;
        }
        let calls =
            table.get("call").map(|one| one.as_array().map_or(std::slice::from_ref(one), Vec::as_slice));
        let mut plan = Self::default();
        for (number, call) in (1..).zip(calls.unwrap_or_default()) {
            let call = PlannedCall::parse(call, &plan.calls)
                .map_err(|cause| PlanError::InvalidCall { number, cause })?;
            plan.calls.push(call);
        }
        Ok(plan)
    }

    /// Checks that each call names one of `tools`, and only arguments that it has.
    pub(crate) fn check_tools(&self, tools: &[Value]) -> Result<(), PlanError> {
        let names = Vec::from_iter(tools.iter().filter_map(|tool| tool["name"].as_str()));
        for (number, call) in (1..).zip(&self.calls) {
            let checked = match tools.iter().find(|tool| tool["name"] == *call.tool) {
                Some(tool) => call.check_arguments(&tool["inputSchema"]),
                None => check_name("tool", &call.tool, &names),
            };
            checked.map_err(|cause| PlanError::NotOnServer { number, cause })?;
        }
        Ok(())
    }
}

impl PlannedCall {
    /// Most schemas let a misspelt name pass, and the server then ignores it.
    fn check_arguments(&self, schema: &Value) -> Result<(), UnknownName> {
        let is_open = ["additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref"]
            .iter()
            .any(|key| !matches!(schema[key], Value::Null | Value::Bool(false)));
        let properties = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let names = Vec::from_iter(properties.map(String::as_str));
        if is_open || names.is_empty() {
            return Ok(());
        }
        let mut given = self.arguments.iter().filter_map(Value::as_object).flat_map(Map::keys);
        given.try_for_each(|name| check_name("argument", name, &names))
    }

    fn parse(call: &toml::Value, earlier: &[Self]) -> Result<Self, InvalidCall> {
        let table = CallTable::new(call)?;
        let arguments = table.0.get("arguments").cloned();
        if let Some(arguments) = &arguments {
            check_references(arguments, earlier)?;
        }
        Ok(Self {
            tool: table.text("tool")?.ok_or(InvalidCall::NoTool)?,
            is_planned: true,
            is_skipped: table.0.get("skip").map_or(Some(false), Value::as_bool).ok_or(InvalidCall::Skip)?,
            id: table.text("id")?,
            arguments,
            expect: table.texts("expect")?,
            allow: table.texts("allow")?.iter().map(|name| finding_kind(name)).collect::<Result<_, _>>()?,
            max_tokens: table.number("max_tokens")?,
            max_chars: table.number("max_chars")?,
            timeout: table.timeout()?,
        })
    }
}

/// The keys of one `[[call]]`, spelt with underscores.
struct CallTable(Map<String, Value>);

impl CallTable {
    fn new(call: &toml::Value) -> Result<Self, InvalidCall> {
        let Value::Object(table) = to_json(call) else { return Err(InvalidCall::NotATable) };
        let table = Map::from_iter(table.into_iter().map(|(key, value)| (key.replace('-', "_"), value)));
        for key in table.keys() {
            check_name("key", key, &KEYS)?;
        }
        Ok(Self(table))
    }

    fn text(&self, key: &'static str) -> Result<Option<String>, InvalidCall> {
        self.0.get(key).map(|value| as_text(key, value)).transpose()
    }

    /// A single text stands for a list of one.
    fn texts(&self, key: &'static str) -> Result<Vec<String>, InvalidCall> {
        let values =
            self.0.get(key).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        values.unwrap_or_default().iter().map(|value| as_text(key, value)).collect()
    }

    fn number(&self, key: &'static str) -> Result<Option<usize>, InvalidCall> {
        let Some(value) = self.0.get(key) else { return Ok(None) };
        let number = value.as_u64().or_else(|| value.as_str()?.trim().replace([',', '_'], "").parse().ok());
        Ok(Some(number.ok_or(InvalidCall::NotANumber(key))? as usize))
    }

    fn timeout(&self) -> Result<Option<Duration>, InvalidCall> {
        let Some(value) = self.0.get("timeout") else { return Ok(None) };
        let seconds = value.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds
            .or_else(|| humantime::parse_duration(value.as_str()?).ok())
            .map(Some)
            .ok_or(InvalidCall::Timeout)
    }
}

fn as_text(key: &'static str, value: &Value) -> Result<String, InvalidCall> {
    value.as_str().map(String::from).ok_or(InvalidCall::NotText(key))
}

/// Checks that `arguments` is a table, and takes values only from `earlier` calls.
fn check_references(arguments: &Value, earlier: &[PlannedCall]) -> Result<(), InvalidCall> {
    if !arguments.is_object() {
        return Err(InvalidCall::Arguments);
    }
    let names = Vec::from_iter(
        earlier.iter().flat_map(|call| call.id.iter().chain([&call.tool])).map(String::as_str),
    );
    let mut check = |from: &str, _: &str| {
        check_name("earlier call", from, &names)?;
        Ok(Value::Null)
    };
    arguments::resolved(arguments, &mut check).map(drop)
}

fn finding_kind(name: &str) -> Result<FindingKind, UnknownName> {
    match FindingKind::ALL.iter().find(|(_, known)| *known == name) {
        Some((kind, _)) => Ok(*kind),
        None => Err(unknown_name("kind of finding", name, &FindingKind::ALL.map(|(_, name)| name))),
    }
}

fn check_name(what: &'static str, name: &str, names: &[&str]) -> Result<(), UnknownName> {
    if names.contains(&name) { Ok(()) } else { Err(unknown_name(what, name, names)) }
}

fn unknown_name(what: &'static str, name: &str, names: &[&str]) -> UnknownName {
    let closest = closest_matches(name, names.iter().copied(), 1).pop().map(String::from);
    UnknownName { what, name: truncate(name, 80).into(), closest }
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
