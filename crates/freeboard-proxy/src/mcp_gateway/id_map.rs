//! Stateless clients share one process and may all use the same ids, so there each request goes by a number.

use freeboard_json::{Splice, Value};
use freeboard_mcp::message::Message;
use freeboard_mcp::protocol::meta::SUBSCRIPTION_ID;

/// The id and the progress token that the client wrote.
#[derive(Clone, Debug)]
pub(crate) struct ClientIds {
    id: Vec<u8>,
    progress_token: Vec<u8>,
}

/// `request` with `number` as its id and its progress token.
pub(crate) fn rewrite(request: &Message, number: u64) -> (Vec<u8>, ClientIds) {
    let mut splice = Splice::new(request.whole);
    let id = request.whole.get("id");
    let progress_token = progress_token_of(request);
    for value in [id, progress_token].into_iter().flatten() {
        splice.replace(value, number.to_string());
    }
    let written = |value: Option<Value>| value.map_or(Vec::new(), |value| value.raw().into());
    (splice.finish(), ClientIds { id: written(id), progress_token: written(progress_token) })
}

impl ClientIds {
    /// `message` as its client has to get it.
    pub(crate) fn restore(&self, message: &Message) -> Vec<u8> {
        let mut splice = Splice::new(message.whole);
        for reference in id_references(message) {
            splice.replace(reference, self.id.clone());
        }
        if let Some(token) = message.param("progressToken")
            && !self.progress_token.is_empty()
        {
            splice.replace(token, self.progress_token.clone());
        }
        splice.finish()
    }
}

pub(crate) fn progress_token_of<'a>(request: &Message<'a>) -> Option<Value<'a>> {
    request.param("_meta")?.get("progressToken")
}

/// Where a message from the server names the request that it belongs to.
pub(crate) fn id_references<'a>(message: &Message<'a>) -> impl Iterator<Item = Value<'a>> {
    let response_id = message.whole.get("id").filter(|_| message.method.is_none());
    let subscription =
        message.params.or(message.result).and_then(|inner| inner.get("_meta")?.get(SUBSCRIPTION_ID));
    // In the older revisions this is one of the server's own requests, and there is no subscription.
    let cancelled = message.param("requestId").filter(|_| message.has_method("notifications/cancelled"));
    [response_id, subscription, cancelled].into_iter().flatten()
}
