//! Checks a value against a JSON Schema.

use freeboard_util::format::truncate;

/// The first few ways in which `value` breaks `schema`.
///
/// `None` also if either cannot be read, or the schema refers to something outside itself, which is never fetched.
pub(super) fn violations(schema: &[u8], value: &[u8]) -> Option<String> {
    let schema = serde_json::from_slice(schema).ok()?;
    let value = serde_json::from_slice(value).ok()?;
    let validator = jsonschema::options().should_validate_formats(false).build(&schema).ok()?;
    let found = validator.iter_errors(&value).take(3).map(|error| {
        let place = error.instance_path().to_string();
        let place = if place.is_empty() { place } else { format!("at {}, ", truncate(&place, 100)) };
        format!("{place}{}", truncate(&error.masked().to_string(), 200))
    });
    Some(Vec::from_iter(found).join("; ")).filter(|found| !found.is_empty())
}
