//! Reads a provider's response, whole or event by event, for its usage and for a rejection.

use freeboard_json::Json;

use super::errors::rejection_of;
use super::provider::TokenCounts;
use super::registry::{Api, providers};
use super::rejection::Rejection;
use crate::json::is_one_of;

/// The token counts of a response, gathered over its events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    counts: TokenCounts,
    /// The provider ran tools of its own, so the counts are sums over several calls of the model.
    is_sum: bool,
}

impl Usage {
    /// The count that a client has read itself.
    pub fn of_prompt(tokens: Option<usize>) -> Self {
        Self { counts: TokenCounts { prompt: tokens, reply: None }, is_sum: false }
    }

    /// Takes in a whole response to a request of `api`, or the data of one event.
    pub fn read(&mut self, api: Api, json: &[u8]) {
        let mut signs = ["\"usage"].iter().chain(api.provider().signs_of_usage());
        if !signs.any(|sign| memchr::memmem::find(json, sign.as_bytes()).is_some()) {
            return;
        }
        let Ok(json) = Json::parse(json) else { return };
        // A stream that is not of server-sent events is an array.
        let response = json.root().items().last().unwrap_or(json.root());
        let mut events = json.root().items().chain([response]);
        self.is_sum |= events.any(|event| providers().any(|provider| provider.ran_tools(event)));
        // Gateways may report usage in another API's terms, and repeat only a part of it, or zero, in a later event.
        for counts in providers().filter_map(|provider| provider.usage(response)) {
            self.counts.prompt = self.counts.prompt.max(counts.prompt);
            self.counts.reply = self.counts.reply.max(counts.reply);
        }
    }

    /// The tokens of the reply.
    pub fn reply(&self) -> Option<usize> {
        self.counts.reply
    }

    /// The tokens of the prompt that was sent, cached ones included.
    pub fn prompt(&self) -> Option<usize> {
        self.counts.prompt.filter(|&tokens| tokens > 0 && !self.is_sum)
    }
}

/// What the start of a response shows it to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResponseStart {
    /// Too little has come to tell.
    Undecided,
    /// An error that a further cut can cure.
    Rejected(Rejection),
    /// Any other error.
    Failed,
    /// An answer, or something that cannot be read.
    Other,
}

impl ResponseStart {
    /// Reads the body of a response to `request`, which is of `api`, or the data of one of its first events.
    pub fn read(api: Api, request: &[u8], status: u16, data: &[u8]) -> Self {
        let read_error =
            |error: &[u8]| rejection_of(request, status, error).map_or(Self::Failed, Self::Rejected);
        if status != 200 {
            return if status < 300 { Self::Other } else { read_error(data) };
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
        api.provider().error_in(event).map_or(Self::Other, |error| read_error(error.raw()))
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
            (Api::Converse, r#"{"usage":{"inputTokens":2,"cacheReadInputTokens":7}}"#, Some(9)),
            (Api::Ollama, r#"{"done":true,"prompt_eval_count":9}"#, Some(9)),
            (Api::CodeAssist, r#"{"response":{"usageMetadata":{"promptTokenCount":9}}}"#, Some(9)),
            (Api::Gemini, r#"[{},{"usageMetadata":{"promptTokenCount":9}}]"#, Some(9)),
        ];
        for (api, response, prompt) in cases {
            let mut usage = Usage::default();
            usage.read(api, response.as_bytes());
            assert_eq!(usage.prompt(), prompt, "{response}");
        }
    }

    #[test]
    fn a_sum_over_the_servers_own_tool_calls_is_not_the_prompts_size() {
        let cases = [
            (Api::Anthropic, r#"{"content_block":{"type":"server_tool_use"}}"#),
            (Api::Anthropic, r#"{"content":[{"type":"code_execution_tool_result"}]}"#),
            (Api::Anthropic, r#"{"content":[{"type":"mcp_tool_use"}]}"#),
            (Api::Responses, r#"{"type":"response.output_item.done","item":{"type":"shell_call_output"}}"#),
            (Api::Responses, r#"{"object":"response.compaction","usage":{}}"#),
            (Api::Chat, r#"{"choices":[{"delta":{"executed_tools":[{}]}}]}"#),
            (Api::Chat, r#"{"choices":[{"message":{"annotations":[{"type":"url_citation"}]}}]}"#),
            (Api::Chat, r#"{"usage":{"num_sources_used":3}}"#),
            (Api::Gemini, r#"[{"candidates":[{"content":{"parts":[{"executableCode":{}}]}}]},{}]"#),
            (Api::CodeAssist, r#"{"response":{"usageMetadata":{"toolUsePromptTokenCount":5}}}"#),
            (Api::Converse, r#"{"start":{"toolUse":{"type":"server_tool_use"}}}"#),
        ];
        for (api, event) in cases {
            let mut usage = Usage::default();
            usage.read(api, event.as_bytes());
            usage.read(api, br#"{"usage":{"input_tokens":9}}"#);
            assert_eq!(usage.prompt(), None, "{event}");
        }
    }
}
