//! Shorter definitions of one tool. Each accepts all the arguments that the full one does.

use freeboard_json::{Kind, Value, compact, quote};
use freeboard_util::format::truncate;
use freeboard_util::text::decode_lossy;

/// What a step keeps of a tool's input schema.
#[derive(Clone, Copy)]
enum Schema {
    /// All but examples, with descriptions of at most this many bytes.
    Whole(usize),
    /// The names and types of the arguments.
    Outline,
    /// Those of the required ones.
    Required,
    Nothing,
}

/// From the first thing that is given up to the last: the bytes of the description, and the schema.
const STEPS: [(usize, Schema); 8] = [
    (usize::MAX, Schema::Whole(usize::MAX)),
    (400, Schema::Whole(100)),
    (200, Schema::Whole(0)),
    (160, Schema::Outline),
    (100, Schema::Required),
    (100, Schema::Nothing),
    (40, Schema::Nothing),
    (0, Schema::Nothing),
];

pub(super) const STEP_COUNT: usize = STEPS.len();

/// A schema that is nested deeper is kept as it is from there on.
const MAX_DEPTH: usize = 32;

/// The definition at one of the steps. Its name, its annotations and what we do not know of stay.
pub(super) fn tool(tool: Value, step: usize) -> String {
    let (max_len, schema) = STEPS[step];
    object(tool, |key, value| match key {
        b"outputSchema" | b"icons" => None,
        b"title" if step > 0 => None,
        b"execution" if compact(value.raw()) == r#"{"taskSupport":"forbidden"}"# => None,
        b"description" => description(value, max_len),
        b"inputSchema" => Some(match schema {
            Schema::Whole(max_len) => whole(value, max_len, MAX_DEPTH),
            Schema::Outline => outline(value, false),
            Schema::Required => outline(value, true),
            Schema::Nothing => r#"{"type":"object"}"#.into(),
        }),
        _ => Some(compact(value.raw())),
    })
}

/// As many whole sentences as fit `max_len`, or else as many words.
pub(super) fn summary(text: &str, max_len: usize) -> String {
    if text.len() <= max_len {
        return text.into();
    }
    let text = text.trim();
    let start = &text[..text.floor_char_boundary(max_len + 1)];
    let ends = [". ", ".\n", "\n\n", "。"].map(|end| start.rfind(end).map(|at| at + end.trim_end().len()));
    match ends.into_iter().flatten().max().filter(|&end| end > max_len / 5) {
        Some(end) => text[..end].into(),
        None => truncate(text, start.rfind(' ').filter(|_| text.len() > max_len).unwrap_or(max_len)).into(),
    }
}

fn description(value: Value, max_len: usize) -> Option<String> {
    value.text().filter(|_| max_len > 0).map(|text| quote(&summary(&text, max_len)))
}

fn whole(schema: Value, max_len: usize, depth_left: usize) -> String {
    let inner = |schema| whole(schema, max_len, depth_left - 1);
    match schema.kind() {
        Kind::Array if depth_left > 0 => format!("[{}]", Vec::from_iter(schema.items().map(inner)).join(",")),
        Kind::Object if depth_left > 0 => object(schema, |key, value| match key {
            b"$schema" | b"$comment" | b"title" => None,
            b"examples" | b"example" if max_len < usize::MAX => None,
            b"description" => description(value, max_len),
            b"$defs" | b"definitions" if depth_left == MAX_DEPTH => {
                let used = used_definitions(schema, value);
                Some(object(value, |name, named| used.contains(&name).then(|| inner(named))))
                    .filter(|all| all != "{}")
            }
            b"properties" | b"patternProperties" | b"$defs" | b"definitions"
                if value.kind() == Kind::Object =>
            {
                Some(object(value, |_, named| Some(inner(named))))
            }
            b"items" | b"prefixItems" | b"additionalProperties" | b"anyOf" | b"oneOf" | b"allOf" => {
                Some(inner(value))
            }
            _ => Some(compact(value.raw())),
        }),
        _ => compact(schema.raw()),
    }
}

/// The names among `definitions` that the rest of `schema` may lead to. Generators give every tool all of them.
fn used_definitions<'a>(schema: Value<'a>, definitions: Value<'a>) -> Vec<&'a [u8]> {
    let has = |value: Value, text: &[u8]| memchr::memmem::find(value.raw(), text).is_some();
    let mut unvisited = Vec::from_iter(
        schema.members().map(|(_, value)| value).filter(|value| value.span() != definitions.span()),
    );
    let mut unused = Vec::from_iter(definitions.members());
    let mut used = Vec::new();
    while let Some(part) = unvisited.pop() {
        // One with an anchor, or whose name needs escaping, can be referred to in other words.
        let is_used = |(name, definition): &mut (&[u8], Value)| {
            let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte));
            !is_plain
                || has(*definition, b"nchor\"")
                || has(*definition, b"\"$id\"")
                || has(part, &[b"/", *name].concat())
        };
        for (name, definition) in unused.extract_if(.., is_used) {
            used.push(name);
            unvisited.push(definition);
        }
    }
    used
}

fn outline(schema: Value, only_required: bool) -> String {
    let is_required = |name: &[u8]| {
        schema
            .get("required")
            .is_some_and(|names| names.items().any(|required| required.escaped() == Some(name)))
    };
    let properties = schema.get("properties").map(|properties| {
        object(properties, |name, property| {
            (!only_required || is_required(name)).then(|| type_of(property, 3))
        })
    });
    let required = schema.get("required").map(|names| compact(names.raw())).filter(|names| names != "[]");
    let members = [("properties", properties.filter(|all| all != "{}")), ("required", required)];
    let members = members.into_iter().filter_map(|(key, value)| Some(format!(r#","{key}":{}"#, value?)));
    format!(r#"{{"type":"object"{}}}"#, String::from_iter(members))
}

/// Some providers refuse an array whose items have no schema.
fn type_of(schema: Value, depth_left: usize) -> String {
    match schema.get("type").filter(|_| depth_left > 0) {
        Some(kind) if kind.is("array") => {
            let items = schema.get("items").filter(|_| schema.get("prefixItems").is_none());
            format!(
                r#"{{"type":"array","items":{}}}"#,
                items.map_or("{}".into(), |items| type_of(items, depth_left - 1))
            )
        }
        Some(kind) => format!(r#"{{"type":{}}}"#, compact(kind.raw())),
        None => "{}".into(),
    }
}

/// The members of `value` for which `rewrite` gives something. It gets each key as it is written.
fn object<'a>(value: Value<'a>, rewrite: impl Fn(&[u8], Value<'a>) -> Option<String>) -> String {
    let member = |(key, value): (&[u8], Value<'a>)| {
        Some(format!("\"{}\":{}", decode_lossy(key), rewrite(key, value)?))
    };
    format!("{{{}}}", Vec::from_iter(value.members().filter_map(member)).join(","))
}
