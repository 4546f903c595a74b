//! The sizes of one result.

use std::borrow::Cow;
use std::collections::BTreeMap;

use freeboard_json::{Json, Kind, Value, compact};
use freeboard_tokens::Tokenizer;
use freeboard_view::path_below;

use crate::sweep::row::FieldShare;

const MAX_FIELDS: usize = 3;
const MAX_DEPTH: usize = 12;

/// The texts that a result puts before the model: its blocks', or if it has none, its structured content.
pub(crate) fn texts(result: Value<'_>) -> Vec<Cow<'_, str>> {
    let blocks = result.get("content").into_iter().flat_map(Value::items);
    let texts = Vec::from_iter(blocks.filter_map(|block| text_of(block)?.text()));
    if texts.is_empty() { Vec::from_iter(structured(result).map(Cow::Owned)) } else { texts }
}

/// The text of a text block, or of the resource that a block embeds.
pub(crate) fn text_of(block: Value<'_>) -> Option<Value<'_>> {
    block.get("resource").unwrap_or(block).get("text")
}

/// The structured content, as compact JSON. Beside an image or a sound it repeats their base64, which no model
/// gets as text.
pub(crate) fn structured(result: Value) -> Option<String> {
    let has_media =
        result.get("content").into_iter().flat_map(Value::items).any(|block| block.get("data").is_some());
    result.field("structuredContent").filter(|_| !has_media).map(|structured| compact(structured.raw()))
}

pub(crate) fn tokens(texts: &[Cow<str>], tokenizer: &Tokenizer) -> usize {
    texts.iter().map(|text| tokenizer.count(text)).sum()
}

pub(crate) fn compacted<'a>(texts: &'a [Cow<str>]) -> Vec<Cow<'a, str>> {
    let compacted = |text: &'a Cow<str>| {
        Json::parse(text.as_bytes()).map_or((**text).into(), |json| compact(json.root().raw()).into())
    };
    texts.iter().map(compacted).collect()
}

/// Below whatever only wraps the bulk of `text`, the fields that take most of it.
pub(crate) fn heaviest(text: &str) -> Vec<FieldShare> {
    let Ok(json) = Json::parse(text.as_bytes()) else { return Vec::new() };
    let mut path = String::new();
    let mut values = vec![json.root()];
    let mut fields = Vec::new();
    for _ in 0..MAX_DEPTH {
        let mut by_step = BTreeMap::<Option<&[u8]>, Vec<Value>>::new();
        for value in &values {
            for (key, entry) in value.entries() {
                by_step.entry((value.kind() == Kind::Object).then_some(key)).or_default().push(entry);
            }
        }
        let len = |values: &[Value]| values.iter().map(|value| value.raw().len()).sum::<usize>();
        let mut steps = Vec::from_iter(by_step);
        steps.sort_by_cached_key(|(_, values)| std::cmp::Reverse(len(values)));
        let field = |(key, values): &(Option<&[u8]>, Vec<Value>)| FieldShare {
            path: path_below(&path, *key),
            percent: len(values) * 100 / text.len(),
        };
        let Some((key, largest)) = steps.first() else { break };
        fields = steps.iter().take(MAX_FIELDS).map(field).filter(|field| field.percent > 0).collect();
        if key.is_some() && len(largest) * 10 < len(&values) * 8 {
            break;
        }
        path = path_below(&path, *key);
        values = largest.clone();
    }
    fields
}
