//! Checks a value against a JSON Schema.

use boon::{Compiler, ErrorKind, Schemas, SchemeUrlLoader, ValidationError};
use freeboard_util::format::truncate;
use regex::Regex;
use serde_json::Value;

const SCHEMA_URL: &str = "https://schema.invalid/tool.json";

/// The first few ways in which `value` breaks `schema`.
///
/// `None` also if either cannot be read, or the schema refers to something outside itself, which is never fetched.
pub(super) fn violations(schema: &[u8], value: &[u8]) -> Option<String> {
    let mut schema = serde_json::from_slice(schema).ok()?;
    let value = serde_json::from_slice(value).ok()?;
    remove_unchecked_keywords(&mut schema);
    let mut compiler = Compiler::new();
    // The default loader reads files.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.add_resource(SCHEMA_URL, schema).ok()?;
    let mut schemas = Schemas::new();
    let root = compiler.compile(SCHEMA_URL, &mut schemas).ok()?;
    let error = schemas.validate(&value, root).err()?;
    Some(Vec::from_iter(root_causes(&error).take(3).map(describe)).join("; "))
}

/// Clients differ on formats. A pattern with a look-around or back-reference would make the whole schema unusable.
fn remove_unchecked_keywords(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(remove_unchecked_keywords),
        Value::Object(members) => members.retain(|key, value| match (key.as_str(), value) {
            ("format", Value::String(_)) => false,
            ("pattern", Value::String(pattern)) => Regex::new(pattern).is_ok(),
            ("const" | "enum", _) => true,
            (_, value) => {
                remove_unchecked_keywords(value);
                true
            }
        }),
        _ => {}
    }
}

fn root_causes<'e, 's, 'v>(
    error: &'e ValidationError<'s, 'v>,
) -> Box<dyn Iterator<Item = &'e ValidationError<'s, 'v>> + 'e> {
    match error.kind {
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf => {
            Box::new(error.causes.iter().flat_map(root_causes))
        }
        _ => Box::new(std::iter::once(error)),
    }
}

/// It never quotes a string of the value, which may be a secret.
fn describe(error: &ValidationError) -> String {
    let problem = match &error.kind {
        ErrorKind::Pattern { want, .. } => format!("value does not match the pattern {want}"),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => "value matches none of the allowed schemas".into(),
        kind => kind.to_string(),
    };
    let place = error.instance_location.to_string();
    let place = if place.is_empty() { place } else { format!("at {}, ", truncate(&place, 100)) };
    format!("{place}{}", truncate(&problem, 200))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: &Value, value: &Value) -> Option<String> {
        violations(schema.to_string().as_bytes(), value.to_string().as_bytes())
    }

    #[test]
    fn the_rest_of_a_schema_is_checked_beside_a_format_and_a_look_ahead() {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "definitions": {"count": {"type": "integer"}},
            "properties": {
                "mail": {"format": "email", "pattern": "^(?!x)"},
                "pattern": {"pattern": "^[0-9]+$"},
                "n": {"$ref": "#/definitions/count"},
            },
        });
        assert_eq!(check(&schema, &json!({"mail": "none", "pattern": "1", "n": 2})), None);
        assert_eq!(check(&schema, &json!({"n": "2"})).unwrap(), "at /n, want integer, but got string");
        assert_eq!(
            check(&schema, &json!({"pattern": "secret"})).unwrap(),
            "at /pattern, value does not match the pattern ^[0-9]+$"
        );
    }

    #[test]
    fn a_reference_to_a_file_is_not_followed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "false").unwrap();
        assert_eq!(check(&json!({"$ref": format!("file://{}", file.path().display())}), &json!(1)), None);
    }
}
