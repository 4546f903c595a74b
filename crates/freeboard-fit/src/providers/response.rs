//! Reads a provider's response, whole or event by event, for its usage and for a rejection.

use freeboard_json::Json;

use super::errors::parse_rejection;
use super::provider::TokenCounts;
use super::registry::{Api, providers};
use super::rejection::Rejection;
use crate::json::is_one_of;

/// The token counts of a response, gathered over its events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage(TokenCounts);

impl Usage {
    /// Takes in a whole response to a request of `api`, or the data of one event.
    pub fn read(&mut self, api: Api, json: &[u8]) {
        if !api.provider().may_report_usage(json) {
            return;
        }
        let Ok(json) = Json::parse(json) else { return };
        // A stream that is not of server-sent events is an array.
        let response = json.root().items().last().unwrap_or(json.root());
        // Gateways may report usage in another API's terms, and repeat only a part of it, or zero, in a later event.
        for counts in providers().filter_map(|provider| provider.usage(response)) {
            self.0.prompt = self.0.prompt.max(counts.prompt);
            self.0.reply = self.0.reply.max(counts.reply);
            self.0.is_sum |= counts.is_sum;
        }
    }

    /// The tokens of the reply.
    pub fn reply(&self) -> Option<usize> {
        self.0.reply
    }

    /// The tokens of the prompt that was sent, cached ones included.
    pub fn prompt(&self) -> Option<usize> {
        self.0.prompt.filter(|&tokens| tokens > 0 && !self.0.is_sum)
    }
}

/// What the start of a response shows it to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResponseStart {
    /// Too little has come to tell.
    Undecided,
    /// An error that a further cut can cure.
    Rejected(Rejection),
    /// An answer, or any other error.
    Other,
}

impl ResponseStart {
    /// Reads the body of a response to a request of `api`, or the data of one of its first events.
    pub fn read(api: Api, status: u16, data: &[u8]) -> Self {
        if status != 200 {
            return parse_rejection(status, data).map_or(Self::Other, Self::Rejected);
        }
        if data.is_empty() {
            return Self::Undecided;
        }
        let Ok(json) = Json::parse(data) else { return Self::Other };
        let event = json.root().items().next().unwrap_or(json.root());
        if is_one_of(event, "type", api.provider().opening_events()) {
            return Self::Undecided;
        }
        // Only an error's own words are searched: a model may well write of context windows.
        let error = api.provider().error_in(event);
        error.and_then(|error| parse_rejection(status, error.raw())).map_or(Self::Other, Self::Rejected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_api_reports_its_prompt_whole_or_streamed() {
        let cases = [
            (Api::Chat, r#"{"usage":{"prompt_tokens":9}}"#, Some(9)),
            (Api::Chat, r#"{"usage":{"input_tokens":9}}"#, Some(9)),
            (Api::Responses, r#"{"response":{"usage":{"input_tokens":9}}}"#, Some(9)),
            (Api::Responses, r#"{"output":[{"type":"mcp_call"}],"usage":{"input_tokens":9}}"#, None),
            (
                Api::Anthropic,
                r#"{"message":{"usage":{"input_tokens":2,"cache_read_input_tokens":7}}}"#,
                Some(9),
            ),
            (Api::Anthropic, r#"{"usage":{"input_tokens":9,"server_tool_use":{"searches":1}}}"#, None),
            (Api::Gemini, r#"[{},{"usageMetadata":{"promptTokenCount":9}}]"#, Some(9)),
        ];
        for (api, response, prompt) in cases {
            let mut usage = Usage::default();
            usage.read(api, response.as_bytes());
            assert_eq!(usage.prompt(), prompt, "{response}");
        }
    }
}
