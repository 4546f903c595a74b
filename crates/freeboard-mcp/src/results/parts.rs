//! Turns the blocks of a result into the parts that are stored.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use freeboard_engine::ResultPart;
use freeboard_json::{Json, Value, unescape, unescape_into};
use freeboard_util::format::{thousands, truncate};

use super::blocks::{Block, Content};

/// Blocks of at most this size together are remarks on a much larger one, and are kept apart from it.
const REMARKS_LEN: usize = 2000;

/// One part, or a main one and the remarks on it; none if there are no blocks. `name` is the tool's.
///
/// A file that comes with "Downloaded the file" thus keeps its line numbers, and JSON stays JSON.
pub(super) fn gather<'a, Blocks: Iterator<Item = Block<'a>>>(
    blocks: impl Fn() -> Blocks,
    name: &str,
) -> Vec<ResultPart<'a>> {
    let Some(largest) = blocks().max_by_key(Block::len) else { return Vec::new() };
    let others = || blocks().filter(|block| block.entry.span() != largest.entry.span());
    let (count, others_len) = others().fold((0, 0), |(count, len), block| (count + 1, len + block.len()));
    if others_len > REMARKS_LEN.min(largest.len() / 4) {
        let label = format!("{name} returned {} blocks, together", thousands(count + 1));
        return vec![ResultPart { label, bytes: joined(&blocks).into() }];
    }
    let uri = largest
        .uri
        .and_then(Value::text)
        .map(|uri| format!(" {}:", truncate(&uri, 80).replace(char::is_control, " ")));
    let main = ResultPart {
        label: format!("{name} returned{}", uri.unwrap_or_default()),
        bytes: content_of(largest),
    };
    let remarks =
        (count > 0).then(|| ResultPart { label: "It also returned".into(), bytes: joined(&others).into() });
    std::iter::once(main).chain(remarks).filter(|part| !part.bytes.is_empty()).collect()
}

fn content_of(block: Block<'_>) -> Cow<'_, [u8]> {
    match block.content {
        Content::Text(escaped) => unescape(escaped),
        Content::Blob(escaped) => {
            let base64 = unescape(escaped);
            STANDARD.decode(&base64).map_or(base64, Cow::Owned)
        }
        Content::Media(_) | Content::Other => block.entry.raw().into(),
    }
}

/// Each block byte for byte: as the items of an array if all are JSON, else from a line of its own.
fn joined<'a, Blocks: Iterator<Item = Block<'a>>>(blocks: &impl Fn() -> Blocks) -> Vec<u8> {
    let label = |block: &Block<'a>| block.uri.or(block.role).and_then(Value::bytes);
    let is_json = |block: Block<'a>| match block.content {
        Content::Text(escaped) => {
            let text = unescape(escaped);
            label(&block).is_none() && Json::parse(&text).is_ok() && !text.starts_with("\u{feff}".as_bytes())
        }
        _ => true,
    };
    let is_array = blocks().nth(1).is_some() && blocks().all(is_json);
    let mut document = Vec::from(if is_array { "[\n" } else { "" });
    for (index, block) in blocks().enumerate() {
        if index > 0 {
            document.extend_from_slice(if is_array { b",\n" } else { b"\n" });
        }
        if let Content::Text(escaped) = block.content {
            if let Some(label) = label(&block) {
                document.extend([b"--- ", &label[..], b" ---\n"].concat());
            }
            unescape_into(escaped, &mut document);
        } else {
            document.extend_from_slice(block.entry.raw());
        }
    }
    document.extend_from_slice(if is_array { b"\n]" } else { b"" });
    document
}
