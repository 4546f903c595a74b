//! Adds a tool's full input schema to its error, if the model was given a shorter one.

use freeboard_json::quote;
use freeboard_tokens::Budget;
use freeboard_util::format::truncate;

use super::{Payload, Source};
use crate::catalog::LOOKUP_TOOL;

/// The codes of MCP's own errors, such as a lost session. They are not about a call's arguments.
const PROTOCOL_CODES: std::ops::RangeInclusive<i64> = -32099..=-32001;

/// The schema that `payload` should carry, if it is the failure of a call whose schema was shortened.
pub(super) fn schema_for<'a>(payload: Payload, source: &'a Source) -> Option<&'a str> {
    let schema = source.unlisted_schema.as_deref()?;
    let has_failed = match payload.error {
        Some(error) => {
            let code = error.get("code").and_then(|code| str::from_utf8(code.raw()).ok()?.parse().ok());
            code.is_none_or(|code| !PROTOCOL_CODES.contains(&code))
        }
        None => payload.result?.get("isError")?.raw() == b"true",
    };
    has_failed.then_some(schema)
}

/// The lines for the notice, or none. A schema that would leave the error too little room is only pointed to.
pub(super) fn of(payload: Payload, source: &Source, budget: &Budget) -> String {
    let Some(schema) = schema_for(payload, source) else { return String::new() };
    let name = source.origin.name();
    let whole =
        format!("The definition of {} was shortened. Its full input schema:\n{schema}\n", truncate(name, 80));
    let pointer = format!("Its full input schema: {LOOKUP_TOOL} {{\"name\":{}}}\n", quote(name));
    let fits = |remark: &String| budget.holds(&[remark]) && budget.share(&[remark]) <= 0.4;
    [whole, pointer].into_iter().find(fits).unwrap_or_default()
}
