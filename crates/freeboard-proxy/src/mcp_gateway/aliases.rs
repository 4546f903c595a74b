//! Stateless clients share one process and may all use the same ids, so there each request goes by a number.

use freeboard_json::{Splice, Value};
use freeboard_mcp::message::Message;

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// What the client wrote.
#[derive(Clone, Debug)]
pub(crate) struct Original {
    id: Vec<u8>,
    progress_token: Vec<u8>,
}

/// `request` with `number` as its id and its progress token.
pub(crate) fn disguise(request: &Message, number: u64) -> (Vec<u8>, Original) {
    let mut splice = Splice::new(request.whole);
    let [id, progress_token] = [request.whole.get("id"), progress_token_of(request)].map(|place| {
        place
            .inspect(|&place| splice.replace(place, number.to_string()))
            .map_or(Vec::new(), |place| place.raw().into())
    });
    (splice.finish(), Original { id, progress_token })
}

impl Original {
    /// `message` as its client has to get it.
    pub(crate) fn restore(&self, message: &Message) -> Vec<u8> {
        let mut splice = Splice::new(message.whole);
        places_of_id(message).for_each(|place| splice.replace(place, self.id.clone()));
        let token = message.param("progressToken").filter(|_| !self.progress_token.is_empty());
        token.into_iter().for_each(|token| splice.replace(token, self.progress_token.clone()));
        splice.finish()
    }
}

pub(crate) fn progress_token_of<'a>(request: &Message<'a>) -> Option<Value<'a>> {
    request.param("_meta")?.get("progressToken")
}

/// Where a message from the server names the request that it belongs to.
pub(crate) fn places_of_id<'a>(message: &Message<'a>) -> impl Iterator<Item = Value<'a>> {
    let own = message.whole.get("id").filter(|_| message.method.is_none());
    let subscription =
        message.params.or(message.result).and_then(|inner| inner.get("_meta")?.get(SUBSCRIPTION));
    // In the older revisions this is one of the server's own requests, and there is no subscription.
    let cancelled = message.param("requestId").filter(|_| message.calls("notifications/cancelled"));
    [own, subscription, cancelled].into_iter().flatten()
}
