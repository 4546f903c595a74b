//! `freeboard_read`: its definition and its arguments.

use std::num::NonZeroUsize;

use freeboard_json::{Kind, Value, compact, quote, unescape};
use freeboard_util::format::{closest_matches, truncate};
use freeboard_util::text::decode_lossy;
use freeboard_view::{Query, ViewError};

const ARGUMENTS: [&str; 10] =
    ["handle", "jq", "lines", "grep", "context", "output", "search", "max_depth", "limit", "offset"];

/// For MCP's `tools/list`, as compact JSON.
pub fn definition() -> String {
    compact(include_bytes!("read_tool.json"))
}

/// The handle and the query in the JSON `arguments` of a call, if they are valid.
pub fn parse_call(arguments: Value) -> Option<(String, Query)> {
    let arguments = Arguments(Some(arguments));
    Some((arguments.text("handle").ok()??.trim().into(), arguments.query().ok()?))
}

pub(crate) struct Arguments<'a>(pub(crate) Option<Value<'a>>);

impl<'a> Arguments<'a> {
    pub(crate) fn query(&self) -> Result<Query, ViewError> {
        let names = self
            .0
            .iter()
            .flat_map(|all| all.members())
            .map(|(key, _)| decode_lossy(&unescape(key)).into_owned());
        if let Some(unknown) =
            names.into_iter().find(|name| !ARGUMENTS.contains(&name.as_str()) && self.get(name).is_some())
        {
            let known = closest_matches(&unknown, ARGUMENTS, ARGUMENTS.len()).join(", ");
            return Err(ViewError::BadQuery(format!(
                "There is no argument {}. There are: {known}.",
                quote(&truncate(&unknown, 40))
            )));
        }
        if self.text("handle")?.is_none() {
            return Err(ViewError::BadQuery(
                "handle is required. Take it from the notice of the result to read.".into(),
            ));
        }
        Ok(Query {
            jq: self.text("jq")?,
            lines: self.text("lines")?.map(|lines| lines.parse()).transpose()?,
            grep: self.text("grep")?,
            // Without grep these mean nothing, and would make a first view into a query.
            context: self.number("context")?.filter(|_| self.get("grep").is_some()),
            output: self
                .text("output")?
                .filter(|_| self.get("grep").is_some())
                .map(|output| output.parse())
                .transpose()?,
            search: self.text("search")?,
            max_depth: self.number("max_depth")?.and_then(NonZeroUsize::new),
            limit: self.number("limit")?.and_then(NonZeroUsize::new),
            offset: self.number("offset")?,
        })
    }

    /// Some models fill in every argument, with null, 0 or an empty string for those that they do not mean.
    fn get(&self, name: &str) -> Option<Value<'a>> {
        self.0?.get(name).filter(|value| value.kind() != Kind::Null && !value.is(""))
    }

    pub(crate) fn text(&self, name: &str) -> Result<Option<String>, ViewError> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match value.text() {
            Some(text) => Ok(Some(text.into())),
            None if value.kind() == Kind::Number && name != "jq" => Ok(Some(compact(value.raw()))),
            None => Err(wrong(name, "a string", value)),
        }
    }

    fn number(&self, name: &str) -> Result<Option<usize>, ViewError> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let digits = decode_lossy(value.escaped().unwrap_or(value.raw()));
        let parsed = digits.strip_suffix(".0").unwrap_or(&digits).parse();
        parsed.map(Some).map_err(|_| wrong(name, "a whole number, not below 0", value))
    }
}

fn wrong(name: &str, wanted: &str, given: Value) -> ViewError {
    let given = decode_lossy(&given.raw()[..given.raw().len().min(100)]);
    ViewError::BadQuery(format!("{name} must be {wanted}, not {}.", truncate(&given, 40)))
}
