//! Gemini Code Assist, which Gemini CLI calls under a Google login: a request of Gemini's, in an envelope that names
//! the model and the project.

use freeboard_json::{Splice, Value};
use freeboard_tokens::Model;
use serde_json::json;

use super::gemini::{self, Gemini};
use super::provider::{Endpoint, Evidence, Provider, SummaryPrompt, SummaryReply, TokenCounts};
use crate::conversation::Conversation;

const REQUEST_KEY: &str = "request";
const VERSION: &str = "/v1internal";

pub(super) struct CodeAssist;

impl Provider for CodeAssist {
    fn name(&self) -> &'static str {
        "code-assist"
    }

    fn detect(&self, request: Value, _: &Model) -> Evidence {
        if self.list(request).is_some() { Evidence::Likely } else { Evidence::None }
    }

    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>> {
        let (base, method) = path.rsplit_once(VERSION)?;
        let method = method.strip_prefix(':').or_else(|| method.strip_prefix("%3A"))?;
        gemini::METHODS.contains(&method).then_some(Endpoint { base, model: None })
    }

    fn default_model(&self) -> Option<&'static str> {
        Gemini.default_model()
    }

    fn describes_models(&self) -> bool {
        false
    }

    fn list_key(&self) -> &'static str {
        Gemini.list_key()
    }

    fn list<'a>(&self, request: Value<'a>) -> Option<Value<'a>> {
        Gemini.list(request.get(REQUEST_KEY)?)
    }

    fn read(&self, conversation: &mut Conversation) {
        gemini::messages::read(conversation, inner(conversation.root));
    }

    fn text_block(&self, text: &str, marker: Option<&str>) -> String {
        Gemini.text_block(text, marker)
    }

    fn user_message(&self, text: &str, marker: Option<&str>) -> String {
        Gemini.user_message(text, marker)
    }

    fn content_key(&self) -> &'static str {
        Gemini.content_key()
    }

    fn tool_output(&self, output: Value, text: &str) -> String {
        Gemini.tool_output(output, text)
    }

    fn allows_text_in_results(&self) -> bool {
        Gemini.allows_text_in_results()
    }

    fn add_reply_limit<'a>(&self, request: Value<'a>, model: &Model, limit: usize, splice: &mut Splice<'a>) {
        Gemini.add_reply_limit(inner(request), model, limit, splice);
    }

    fn max_bytes_and_images(&self, model: &Model) -> Option<(usize, usize)> {
        Gemini.max_bytes_and_images(model)
    }

    fn usage(&self, response: Value) -> Option<TokenCounts> {
        Gemini.usage(response)
    }

    fn signs_of_usage(&self) -> &'static [&'static str] {
        Gemini.signs_of_usage()
    }

    fn overflow_message(&self, used: usize, limit: usize) -> String {
        Gemini.overflow_message(used, limit)
    }

    fn error_body(&self, status: u16, message: &str, is_overflow: bool) -> serde_json::Value {
        Gemini.error_body(status, message, is_overflow)
    }

    fn forbids_prose(&self, request: Value) -> bool {
        Gemini.forbids_prose(inner(request))
    }

    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value {
        let mut body = json!({"model": prompt.model_name, REQUEST_KEY: Gemini.summary_body(prompt)});
        for key in ["project", "user_prompt_id"] {
            if let Some(text) = prompt.original.get(key).and_then(Value::text) {
                body[key] = text.into();
            }
        }
        body
    }

    fn summary_path(&self, path: &str, _: &str) -> Option<String> {
        Some(format!("{}{VERSION}:generateContent", self.endpoint(path)?.base))
    }

    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a> {
        Gemini.summary_reply(response.field("response").unwrap_or(response))
    }
}

fn inner(envelope: Value<'_>) -> Value<'_> {
    envelope.get(REQUEST_KEY).unwrap_or(envelope)
}
