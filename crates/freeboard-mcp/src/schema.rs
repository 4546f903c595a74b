//! Widens a tool's output schema to "what it was, or a view".

use freeboard_json::{Kind, Splice, Value, array, quote, unescape};

/// The key of the notice in structured content.
pub(crate) const NOTICE_KEY: &str = "freeboard";

/// These stay at the root: references to definitions keep their spelling, and the others count only there.
const ROOT_KEYWORDS: [&[u8]; 4] = [b"$schema", b"$id", b"$defs", b"definitions"];
/// Their values are data, whatever keys those have.
const DATA_KEYWORDS: [&[u8]; 4] = [b"const", b"enum", b"default", b"examples"];
/// Their keys are names, whatever those spell.
const NAMING_KEYWORDS: [&[u8]; 6] =
    [b"properties", b"patternProperties", b"dependentSchemas", b"dependencies", b"$defs", b"definitions"];

/// No validator follows a schema that is nested deeper.
const MAX_DEPTH: usize = 200;

pub(crate) fn widen(schema: Value) -> Vec<u8> {
    let base = schema.get("$id").and_then(Value::text).unwrap_or_default();
    let mut root = Vec::new();
    let mut original = Vec::new();
    for (key, value) in schema.members() {
        let mut splice = Splice::new(value);
        repoint_member(key, value, base.trim_end_matches('#'), MAX_DEPTH, &mut splice);
        let member = [b"\"", key, b"\":", &splice.finish()].concat();
        if ROOT_KEYWORDS.contains(&&*unescape(key)) {
            root.push(member);
        } else {
            original.push(member);
        }
    }
    // Revisions before the stateless one demand this at the root.
    if schema.get("type").is_some_and(|kind| kind.is("object")) {
        root.push(br#""type":"object""#.into());
    }
    let view = format!(
        r#"{{"type":"object","properties":{{"{NOTICE_KEY}":{{"type":"string"}}}},"required":["{NOTICE_KEY}"]}}"#
    );
    root.push([br#""anyOf":"#.as_slice(), &array([object(&original), view.into()])].concat());
    object(&root)
}

fn object(members: &[Vec<u8>]) -> Vec<u8> {
    [b"{", members.join(&b',').as_slice(), b"}"].concat()
}

/// Points each reference to a place in the original schema at where that place now is.
fn repoint_member<'a>(key: &[u8], value: Value<'a>, base: &str, depth_left: usize, splice: &mut Splice<'a>) {
    let key = &*unescape(key);
    if DATA_KEYWORDS.contains(&key) {
        return;
    }
    if let (b"$ref" | b"$dynamicRef", Some(reference)) = (key, value.text()) {
        let (document, pointer) = reference.split_once('#').unwrap_or((&reference, ""));
        let first_step = pointer.strip_prefix('/').and_then(|steps| steps.split('/').next());
        let has_moved = first_step
            .map_or(pointer.is_empty(), |step| !ROOT_KEYWORDS.contains(&step.replace("%24", "$").as_bytes()));
        if has_moved && (document.is_empty() || document == base) {
            splice.replace(value, quote(&format!("{document}#/anyOf/0{pointer}")));
        }
    } else if value.kind() == Kind::Array || NAMING_KEYWORDS.contains(&key) {
        for (_, schema) in value.entries() {
            repoint(schema, base, depth_left, splice);
        }
    } else {
        repoint(value, base, depth_left, splice);
    }
}

fn repoint<'a>(schema: Value<'a>, base: &str, depth_left: usize, splice: &mut Splice<'a>) {
    // A schema with an address of its own is the root of its own references.
    let is_own_resource = schema.get("$id").and_then(Value::text).is_some_and(|id| !id.starts_with('#'));
    if depth_left > 0 && !is_own_resource {
        for (key, value) in schema.members() {
            repoint_member(key, value, base, depth_left - 1, splice);
        }
    }
}
