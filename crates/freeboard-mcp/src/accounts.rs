//! What the ledger is told of a result: its size before and after.

use freeboard_json::{Json, Value, char_count};
use freeboard_store::stats::{Counter, UsageStats};

use crate::calls::Source;
use crate::message::{Message, present};

/// A result that has gone out. Counting waits until then, so that it adds nothing to the call.
pub(crate) struct Sent<'a> {
    pub(crate) source: Source,
    pub(crate) original: Value<'a>,
    /// The message that went in its place.
    pub(crate) changed: Option<Vec<u8>>,
}

impl Sent<'_> {
    pub(crate) fn record(&self, stats: &UsageStats) {
        let into = self.chars(self.original);
        let out =
            self.changed.as_ref().and_then(|changed| Some(self.chars(Json::parse(changed).ok()?.root())));
        stats.add(
            self.source.origin.name(),
            &[
                (Counter::Calls, 1),
                (Counter::CappedCalls, out.is_some().into()),
                (Counter::CharsIn, into),
                (Counter::CharsOut, out.unwrap_or(into)),
            ],
        );
    }

    /// Those of its text or of its structured content, whichever has more: a client shows one of the two.
    fn chars(&self, message: Value) -> usize {
        let message = Message::of(message);
        let Some(result) = present(message.result) else {
            return message.error.and_then(|error| error.get("message")?.escaped()).map_or(0, char_count);
        };
        // The state of a task holds its result.
        let result =
            present(result.get("result")).filter(|_| result.get("taskId").is_some()).unwrap_or(result);
        let text = self.source.layout.chars(result);
        let structured =
            present(result.get("structuredContent")).map_or(0, |it| bytecount::num_chars(it.raw()));
        // A copy of the text is larger by its escapes alone, and a copy of an image is no text.
        if structured > 2 * text && !self.source.layout.has_media(result) { structured } else { text }
    }
}

/// The name that a server gives itself, in the result that opens a session of either era.
pub(crate) fn server_name(result: Value<'_>) -> Option<std::borrow::Cow<'_, str>> {
    let stateless = || result.get("_meta")?.get("io.modelcontextprotocol/serverInfo");
    result.get("serverInfo").or_else(stateless)?.get("name")?.text()
}
