//! Gemini's `generateContent`. It takes each key in camel case or in snake case.

pub(super) mod messages;

use freeboard_json::{Kind, Splice, Value, quote};
use freeboard_tokens::{Family, Model};
use serde_json::json;

use super::common::{self};
use super::provider::{Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts};
use super::rejection::ErrorPhrases;
use crate::conversation::Conversation;
use crate::json::{any_case_field, blocks, is_true, nested, number, number_field};

pub(super) const METHODS: [&str; 2] = ["generateContent", "streamGenerateContent"];
const CONFIG_KEY: &str = "generationConfig";
const REPLY_LIMIT_KEY: &str = "maxOutputTokens";

pub(super) struct Gemini;

impl Provider for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn detect(&self, request: Value, _: &Model) -> Evidence {
        if request.get(self.list_key()).is_some() { Evidence::Likely } else { Evidence::None }
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>> {
        common::google_endpoint(path, &METHODS)
    }

    /// The model is named only in the path, which a request in a file does not have.
    fn default_model(&self) -> Option<&'static str> {
        Some("gemini-3")
    }

    fn list_key(&self) -> &'static str {
        "contents"
    }

    fn read(&self, conversation: &mut Conversation) {
        messages::read(conversation, conversation.root);
    }

    fn opaque_keys(&self) -> &'static [&'static str] {
        &["thoughtSignature", "thought_signature", "data"]
    }

    fn text_block(&self, text: &str, marker: Option<&str>) -> String {
        common::text_block(None, text, marker)
    }

    fn user_message(&self, text: &str, marker: Option<&str>) -> String {
        format!(r#"{{"role":"user","parts":[{}]}}"#, self.text_block(text, marker))
    }

    fn content_key(&self) -> &'static str {
        "parts"
    }

    /// A response that is replaced whole must stay an object.
    fn tool_output(&self, output: Value, text: &str) -> String {
        if output.kind() == Kind::String { quote(text) } else { format!(r#"{{"output":{}}}"#, quote(text)) }
    }

    fn allows_text_in_results(&self) -> bool {
        false
    }

    fn add_reply_limit<'a>(&self, request: Value<'a>, _: &Model, limit: usize, splice: &mut Splice<'a>) {
        match any_case_field(request, CONFIG_KEY).filter(|config| config.kind() == Kind::Object) {
            Some(config) => splice.set(config, REPLY_LIMIT_KEY, limit.to_string()),
            None => splice.set(request, CONFIG_KEY, json!({REPLY_LIMIT_KEY: limit}).to_string()),
        }
    }

    fn max_bytes_and_images(&self, model: &Model) -> Option<(usize, usize)> {
        (model.family() == Family::Gemini).then_some((100_000_000, 3000))
    }

    fn prompt_limit_key(&self) -> Option<&'static str> {
        Some("inputTokenLimit")
    }

    fn usage(&self, response: Value) -> Option<TokenCounts> {
        let usage = response.field("response").unwrap_or(response).field("usageMetadata")?;
        Some(TokenCounts {
            prompt: number_field(usage, "promptTokenCount"),
            reply: number_field(usage, "candidatesTokenCount"),
        })
    }

    fn signs_of_usage(&self) -> &'static [&'static str] {
        &["executableCode", "codeExecutionResult", "toolCall", "groundingMetadata", "urlContextMetadata"]
    }

    fn ran_tools(&self, response: Value) -> bool {
        let response = response.field("response").unwrap_or(response);
        let has_sign = |object: Value| self.signs_of_usage().iter().any(|key| object.field(key).is_some());
        let tool_tokens = nested(response, &["usageMetadata", "toolUsePromptTokenCount"]).and_then(number);
        tool_tokens > Some(0)
            || blocks(response.field("candidates")).any(|candidate| {
                has_sign(candidate) || blocks(nested(candidate, &["content", "parts"])).any(has_sign)
            })
    }

    fn error_phrases(&self) -> ErrorPhrases {
        ErrorPhrases {
            overflow: &["exceeds the maximum number of tokens"],
            before_limit: &["tokens allowed"],
            before_prompt: &["input token count"],
            too_large: &["payload size exceeds"],
        }
    }

    fn overflow_message(&self, used: usize, limit: usize) -> String {
        format!("The input token count ({used}) exceeds the maximum number of tokens allowed ({limit}).")
    }

    fn error_body(&self, status: u16, message: &str, _: bool) -> serde_json::Value {
        let status_name = if status < 500 { "INVALID_ARGUMENT" } else { "UNAVAILABLE" };
        json!({"error": {"code": status, "status": status_name, "message": message}})
    }

    fn forbids_prose(&self, request: Value) -> bool {
        let is_set_to = |keys: &[&str], expected: &str| {
            let setting = keys.iter().try_fold(request, |object, key| any_case_field(object, key));
            setting.and_then(Value::text).is_some_and(|setting| setting.eq_ignore_ascii_case(expected))
        };
        is_set_to(&["toolConfig", "functionCallingConfig", "mode"], "any")
            || is_set_to(&[CONFIG_KEY, "responseMimeType"], "application/json")
    }

    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value {
        let contents: Vec<_> =
            prompt.user_texts().map(|text| json!({"role": "user", "parts": [{"text": text}]})).collect();
        json!({
            "systemInstruction": {"parts": [{"text": prompt.system_text()}]},
            "contents": contents,
            CONFIG_KEY: {REPLY_LIMIT_KEY: prompt.reply_limit},
        })
    }

    fn summary_path(&self, path: &str, model_name: &str) -> Option<String> {
        Some(format!("{}/models/{model_name}:generateContent", self.endpoint(path)?.base))
    }

    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a> {
        let candidate = common::first_alternative(response, "candidates");
        let parts = || blocks(nested(candidate, &["content", "parts"]));
        SummaryReply {
            blocks: parts().filter(|part| !is_true(*part, "thought")).collect(),
            has_tool_call: parts().any(|part| any_case_field(part, "functionCall").is_some()),
            is_complete: common::is_complete(candidate, "finishReason"),
        }
    }
}
