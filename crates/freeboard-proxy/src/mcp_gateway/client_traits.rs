//! What is known of a session's client. It travels in the session's id, so that every replica knows it.

use freeboard_mcp::Relay;
use freeboard_mcp::message::Message;
use hyper::HeaderMap;
use hyper::header::HeaderValue;

use crate::mcp_gateway::id_suffix;
use crate::mcp_headers::SESSION_ID;

const GEMINI_CLI: &str = "gemini";
const APP_HOST: &str = "apps";

#[derive(Clone, Copy, Default)]
pub(super) struct ClientTraits {
    is_gemini_cli: bool,
    is_app_host: bool,
}

impl ClientTraits {
    /// From the request that opens a session.
    pub(super) fn of(initialize: &Message) -> Self {
        Self { is_gemini_cli: initialize.is_from_gemini_cli(), is_app_host: initialize.declares_apps() }
    }

    /// Takes them off the session's id in the `headers` of a request.
    pub(super) fn take(headers: &mut HeaderMap) -> Self {
        let suffix = id_suffix::take(headers, &SESSION_ID).unwrap_or_default();
        let has = |word: &str| suffix.split(|&byte| byte == b',').any(|given| given == word.as_bytes());
        Self { is_gemini_cli: has(GEMINI_CLI), is_app_host: has(APP_HOST) }
    }

    /// Adds them, if there are any, to the session's id in the `headers` of a response.
    pub(super) fn mark(self, headers: &mut HeaderMap) {
        let words = [self.is_gemini_cli.then_some(GEMINI_CLI), self.is_app_host.then_some(APP_HOST)];
        let suffix = Vec::from_iter(words.into_iter().flatten()).join(",");
        if suffix.is_empty() {
            return;
        }
        let id = headers.get(SESSION_ID).map_or(&[][..], HeaderValue::as_bytes);
        if let Ok(marked) = HeaderValue::from_bytes(&id_suffix::append(id, suffix.as_bytes())) {
            headers.insert(SESSION_ID, marked);
        }
    }

    pub(super) fn apply(self, relay: Relay) -> Relay {
        relay.with_gemini_cli(self.is_gemini_cli).with_app_host(self.is_app_host)
    }
}
