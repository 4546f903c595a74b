//! Images that providers would refuse, or charge dearly for.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use freeboard_engine::ImageLimits;
use freeboard_json::{Kind, Splice, Value, quote};
use freeboard_util::format::{pluralize, thousands, truncate};
use freeboard_view::from_base64;

use super::ResultCapper;
use super::blocks::Content;
use crate::image::Scaled;

/// How deep structured content is searched for copies of an image.
const MAX_DEPTH: usize = 12;

/// A result with other images, and what the model is to be told of them.
pub(super) struct Rescaled {
    pub(super) result: Vec<u8>,
    pub(super) remarks: String,
}

impl ResultCapper<'_> {
    /// `None` if every image is within the limits.
    pub(super) fn rescaled(&self, result: Value) -> Option<Rescaled> {
        let layout = self.source.layout;
        let limits = self.policy.images;
        let mut splice = Splice::new(result);
        let mut remarks = String::new();
        let mut factors = Vec::new();
        let mut replaced = HashMap::new();
        let mut kept = Vec::new();
        let media = |entry| if let Content::Media(data) = entry { Some(data) } else { None };
        let mut number = 0;
        for block in layout.blocks(result) {
            number += usize::from(block.is_media());
            let Some((data, size)) =
                media(block.content).and_then(|data| Some((data, oversized(data, limits)?)))
            else {
                kept.push(Cow::Borrowed(block.entry.raw()));
                continue;
            };
            let original = from_base64(data, usize::MAX).unwrap_or_default();
            let scaled = crate::image::scale(&original, size, limits.max_side, limits.max_len);
            let storage = self.engine.store_original(&original, &self.source.origin, self.policy);
            let what = |(width, height)| {
                format!(
                    "Image {number}, of {width}×{height} pixels and {},",
                    pluralize(original.len(), "byte")
                )
            };
            let (remark, factor) = match &scaled {
                Ok(Scaled { from, to, .. }) => {
                    let factor = f64::from(from.0.max(from.1)) / f64::from(to.0.max(to.1));
                    let factor = format!("{}", (factor * 1e4).round() / 1e4);
                    let what = what((from.0 as usize, from.1 as usize));
                    (
                        format!(
                            "{what} was scaled down to {}×{}: multiply coordinates in it by {factor}.",
                            to.0, to.1
                        ),
                        factor,
                    )
                }
                Err(error) => {
                    (format!("{} is over the limit and is left out: {error}.", what(size)), "left out".into())
                }
            };
            remarks += &format!("{remark} The original {storage}\n");
            factors.push(format!("{number}: {factor}"));
            let base64 = scaled.as_ref().map_or(String::new(), |scaled| STANDARD.encode(&scaled.bytes));
            replaced.insert(data, quote(&base64));
            let mut entry = Splice::new(block.entry);
            replace_copies(block.entry, &replaced, MAX_DEPTH, &mut entry);
            if scaled.is_ok() {
                kept.push(entry.finish().into());
            }
        }
        if factors.is_empty() {
            return None;
        }
        splice.set(result, layout.key(), freeboard_json::array(kept));
        if let Some(structured) = self.source.structured_for_model(result) {
            replace_copies(structured, &replaced, MAX_DEPTH, &mut splice);
        }
        if self.policy.budget.share(&[&remarks]) > 0.5 {
            let count = thousands(factors.len());
            let factors = factors.join(", ");
            let factors = truncate(&factors, self.policy.budget.safe_len() / 3);
            remarks = format!(
                "Images over the limit: {count}. Multiply coordinates in each by its factor: {factors}\n"
            );
        }
        Some(Rescaled { result: splice.finish(), remarks })
    }
}

/// The width and height that its header claims, if it is over a limit. A JPEG can have much before them.
fn oversized(base64: &[u8], limits: ImageLimits) -> Option<(usize, usize)> {
    from_base64(base64, 64).filter(|start| crate::image::is_scalable(start))?;
    let size = [1 << 10, 256 << 10, usize::MAX]
        .into_iter()
        .find_map(|len| imagesize::blob_size(&from_base64(base64, len)?).ok())?;
    let is_long = || {
        base64.len() / 4 * 3 > limits.max_len
            && from_base64(base64, usize::MAX).is_some_and(|all| all.len() > limits.max_len)
    };
    (size.width.max(size.height) > limits.max_side as usize || is_long()).then_some((size.width, size.height))
}

/// `replaced` has the new JSON for each old base64, which may also stand at the end of a `data:` URL.
fn replace_copies<'a>(
    value: Value<'a>,
    replaced: &HashMap<&[u8], String>,
    depth_left: usize,
    splice: &mut Splice<'a>,
) {
    if value.kind() != Kind::String {
        if depth_left > 0 {
            for (_, entry) in value.entries() {
                replace_copies(entry, replaced, depth_left - 1, splice);
            }
        }
        return;
    }
    let escaped = value.escaped().unwrap_or_default();
    let prefix =
        memchr::memchr(b',', escaped).filter(|_| escaped.starts_with(b"data:")).map_or(0, |comma| comma + 1);
    if let Some(new) = replaced.get(escaped) {
        splice.replace(value, new.as_bytes());
    } else if let Some(new) = replaced.get(&escaped[prefix..]) {
        splice.replace(value, [b"\"", &escaped[..prefix], &new.as_bytes()[1..]].concat());
    }
}
