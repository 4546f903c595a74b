//! The usage counters of a result: its size before and after capping.

use std::borrow::Cow;

use freeboard_json::{Json, Value, char_count};
use freeboard_store::stats::UsageStats;

use crate::message::Message;
use crate::protocol::meta;
use crate::results::{ContentLayout, Source};

/// Counts the response `original`. `replacement` is the message that went out in its place, if one did.
pub(crate) fn record(stats: &UsageStats, source: &Source, original: &Message, replacement: Option<&[u8]>) {
    let chars_in = chars(original, source.layout);
    let replacement = replacement.and_then(|replacement| Json::parse(replacement).ok());
    let chars_out = replacement.map(|json| chars(&Message::of(json.root()), source.layout));
    stats.add_result(source.origin.name(), chars_in, chars_out);
}

/// The characters of its text or of its structured content, whichever has more: a client shows one of the two.
fn chars(response: &Message, layout: ContentLayout) -> usize {
    let Some(result) = response.result else {
        return response.error.and_then(|error| error.get("message")?.escaped()).map_or(0, char_count);
    };
    // The state of a task holds its result.
    let result = result.field("result").filter(|_| result.get("taskId").is_some()).unwrap_or(result);
    let text = layout.chars(result);
    let structured = result.field("structuredContent").map_or(0, |value| bytecount::num_chars(value.raw()));
    // A copy of the text is larger by its escapes alone, and a copy of an image is no text.
    if structured > 2 * text && !layout.has_media(result) { structured } else { text }
}

/// The name that a server gives itself, in the result that opens a session of either era.
pub(crate) fn server_name(result: Value<'_>) -> Option<Cow<'_, str>> {
    let stateless = || result.get("_meta")?.get(meta::SERVER_INFO);
    result.get("serverInfo").or_else(stateless)?.get("name")?.text()
}
