//! Functions on arrays and objects.

use jaq_core::box_iter::box_once;
use jaq_core::native::{Fun, bome};
use jaq_core::{Bind, ValT as _, ValX};
use jaq_json::Num;
use jaq_std::ValT as _;

use super::{Call, Data, function, higher_order, one, with_argument};
use crate::value::{Error, Map, Result, Value, number};

pub(super) fn all() -> Vec<Fun<Data>> {
    const FILTER: Bind = Bind::Fun(());
    vec![
        function("length", 0, |call| bome(length(&call.1))),
        function("add", 0, |call| bome(call.1.values().try_fold(Value::Null, |sum, value| sum + value?))),
        function("has", 1, |call| with_argument(call, has)),
        function("contains", 1, |(mut context, input)| one(contains(&input, &context.pop_var()))),
        function("indices", 1, |call| with_argument(call, indices)),
        function("bsearch", 1, |call| with_argument(call, binary_search)),
        function("reverse", 0, |call| bome(reverse(&call.1))),
        function("unique", 0, |call| bome(unique(&call.1))),
        function("flatten", 0, |call| bome(flatten(&call.1, &f64::INFINITY.into()))),
        function("flatten", 1, |call| with_argument(call, flatten)),
        function("keys", 0, |call| bome(keys(call.1))),
        function("to_entries", 0, |call| bome(call.1.key_values().map(|member| member.map(entry)).collect())),
        function("from_entries", 0, |call| bome(from_entries(&call.1))),
        higher_order("with_entries", &[FILTER], |call| box_once(with_entries(call))),
        higher_order("INDEX", &[FILTER, FILTER], |call| box_once(index_by(call))),
        higher_order("any", &[FILTER, FILTER], |call| box_once(finds(call, true).map(Value::from))),
        higher_order("all", &[FILTER, FILTER], |call| {
            box_once(finds(call, false).map(|found| Value::from(!found)))
        }),
        // What `dialect` puts in the place of `{…}`. Its input has each key and then its value.
        function("_object", 0, |call| {
            bome(call.1.items().map(|items| {
                Map::from_iter(items.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())))
                    .into()
            }))
        }),
    ]
}

fn length(value: &Value) -> Result {
    match value {
        Value::Null => Ok(0_usize.into()),
        Value::Bool(_) => Err(value.error("has no length")),
        Value::Number(number) if !number::is_integer(number) => Ok(number::to_float(number).abs().into()),
        Value::Number(number) if *number < Num::Int(0) => -value.clone(),
        Value::Number(_) => Ok(value.clone()),
        Value::String(text) => Ok(text.char_count().into()),
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(members) => Ok(members.len().into()),
    }
}

fn has(container: &Value, key: &Value) -> Result {
    match (container, key) {
        (Value::Null, _) => Ok(false.into()),
        (Value::Object(members), _) => Ok(members.contains_key(key).into()),
        (Value::Array(items), Value::Number(index)) => {
            Ok((0.0..items.len() as f64).contains(&number::to_float(index)).into())
        }
        _ => Err(container.error(&format!("cannot have a {} key", key.type_name()))),
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(whole), Value::Array(parts)) => {
            parts.iter().all(|part| whole.iter().any(|item| contains(item, part)))
        }
        (Value::Object(whole), Value::Object(parts)) => {
            parts.iter().all(|(key, part)| whole.get(key).is_some_and(|member| contains(member, part)))
        }
        _ => whole == part,
    }
}

fn indices(whole: &Value, part: &Value) -> Result {
    match (whole, part) {
        (Value::String(text), Value::String(part)) => Ok(char_offsets(text, part).into()),
        (Value::Array(_), Value::Array(_)) | (Value::Null, _) => whole.get(part),
        (Value::Array(_), _) => whole.get(&vec![part.clone()].into()),
        _ => Err(whole.error(&format!("cannot be searched for {}", part.describe()))),
    }
}

/// Occurrences may overlap.
fn char_offsets(mut text: &str, part: &str) -> Vec<Value> {
    let mut offsets = Vec::new();
    let Some(first) = part.chars().next() else { return offsets };
    let mut offset = 0;
    while let Some((before, _)) = text.split_once(part) {
        offset += bytecount::num_chars(before.as_bytes());
        offsets.push(offset.into());
        offset += 1;
        text = &text[before.len() + first.len_utf8()..];
    }
    offsets
}

fn binary_search(sorted: &Value, sought: &Value) -> Result {
    Ok(sorted.items()?.binary_search(sought).map_or_else(|at| (-1 - at.cast_signed()).into(), Value::from))
}

fn reverse(value: &Value) -> Result {
    match value {
        Value::Null => Ok(Vec::new().into()),
        Value::String(text) => Ok(String::from_iter(text.chars().rev()).into()),
        _ => Ok(value.items()?.iter().rev().cloned().collect()),
    }
}

fn unique(array: &Value) -> Result {
    let mut items = array.items()?.to_vec();
    items.sort();
    items.dedup();
    Ok(items.into())
}

fn flatten(container: &Value, depth: &Value) -> Result {
    fn push(value: &Value, depth: f64, flat: &mut Vec<Value>) {
        match value {
            Value::Array(items) if depth > 0.0 => items.iter().for_each(|item| push(item, depth - 1.0, flat)),
            _ => flat.push(value.clone()),
        }
    }
    let depth = depth.as_f64().filter(|depth| *depth >= 0.0);
    let depth = depth.ok_or_else(|| Error::str("flatten depth must not be negative"))?;
    let mut flat = Vec::new();
    match container.children() {
        Ok(children) => children.for_each(|child| push(child, depth, &mut flat)),
        // jq fails here, but a record's missing list should not fail the whole filter.
        Err(_) => flat.push(container.clone()),
    }
    Ok(flat.into())
}

fn keys(container: Value) -> Result {
    let mut keys = container.key_values().map(|member| Ok(member?.0)).collect::<Result<Vec<_>>>()?;
    keys.sort_unstable();
    Ok(keys.into())
}

fn entry((key, value): (Value, Value)) -> Value {
    Value::object([("key", key), ("value", value)])
}

fn member(entry: &Value) -> Result<(Value, Value)> {
    let Value::Object(fields) = entry else { return Err(entry.error("has no key and value")) };
    let field = |name: &'static str| fields.get(&Value::from(name));
    let mut keys = ["key", "k", "name", "Name", "K", "Key"].into_iter().filter_map(field);
    let key = keys.find(|key| !matches!(key, Value::Null)).unwrap_or(&Value::Null).to_text();
    let value = ["value", "v", "Value"].into_iter().find_map(field);
    Ok((key.into(), value.cloned().unwrap_or_default()))
}

fn from_entries(entries: &Value) -> Result {
    entries.children()?.map(member).collect::<Result<Map>>().map(Value::from)
}

fn with_entries<'a>((mut context, input): Call<'a>) -> ValX<'a, Value> {
    let (filter, scope) = context.pop_fun();
    let old_members = input.key_values();
    let mut members = Map::with_capacity_and_hasher(old_members.size_hint().0, Default::default());
    for old in old_members {
        for new in filter.run((scope.clone(), entry(old?))) {
            let (key, value) = member(&new?)?;
            members.insert(key, value);
        }
    }
    Ok(members.into())
}

fn index_by<'a>((mut context, input): Call<'a>) -> ValX<'a, Value> {
    let (key, key_scope) = context.pop_fun();
    let (rows, scope) = context.pop_fun();
    let mut index = Map::default();
    for row in rows.run((scope, input)) {
        let row = row?;
        for key in key.run((key_scope.clone(), row.clone())) {
            index.insert(key?.into_string(), row.clone());
        }
    }
    Ok(index.into())
}

/// Whether the second argument gives `verdict` for some output of the first. It stops there.
fn finds<'a>((mut context, input): Call<'a>, verdict: bool) -> ValX<'a, bool, Value> {
    let (condition, condition_scope) = context.pop_fun();
    let (source, scope) = context.pop_fun();
    for value in source.run((scope, input)) {
        for output in condition.run((condition_scope.clone(), value?)) {
            if output?.as_bool() == verdict {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
