//! The list of APIs: the one place where an [`Api`] becomes its [`Provider`].

use std::fmt;
use std::str::FromStr;

use freeboard_json::Value;
use freeboard_tokens::Model;

use super::provider::{Evidence, Provider};
use super::{anthropic, bedrock, code_assist, gemini, ollama, openai_chat, openai_responses};

/// A provider's request format. As text it is `chat`, `responses`, `anthropic`, `gemini`, `converse`, `ollama` or
/// `code-assist`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Chat Completions, which most other servers speak too.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// Amazon Bedrock's Converse.
    Converse,
    /// Ollama's `/api/chat`.
    Ollama,
    /// Gemini's `generateContent` in the envelope of Code Assist.
    CodeAssist,
}

/// A row for each variant of [`Api`], in the same order.
static PROVIDERS: &[(Api, &dyn Provider)] = &[
    (Api::Chat, &openai_chat::OpenAiChat),
    (Api::Responses, &openai_responses::OpenAiResponses),
    (Api::Anthropic, &anthropic::Anthropic),
    (Api::Gemini, &gemini::Gemini),
    (Api::Converse, &bedrock::Converse),
    (Api::Ollama, &ollama::Ollama),
    (Api::CodeAssist, &code_assist::CodeAssist),
];

/// The API in whose shape we answer a request that belongs to none. Most clients can read its errors.
pub const FALLBACK_API: Api = Api::Chat;

impl Api {
    pub(crate) fn provider(self) -> &'static dyn Provider {
        PROVIDERS[self as usize].1
    }
}

pub(super) fn apis() -> impl Iterator<Item = Api> {
    PROVIDERS.iter().map(|(api, _)| *api)
}

pub(super) fn providers() -> impl Iterator<Item = &'static dyn Provider> {
    apis().map(Api::provider)
}

/// The API that `request` looks most like.
pub(crate) fn detect_api(request: Value, model: &Model) -> Option<Api> {
    likeliest_of(apis(), request, model)
}

pub(super) fn likeliest_of(apis: impl Iterator<Item = Api>, request: Value, model: &Model) -> Option<Api> {
    let mut best = None;
    let mut best_evidence = Evidence::None;
    for api in apis {
        let evidence = api.provider().detect(request, model);
        if evidence > best_evidence {
            best = Some(api);
            best_evidence = evidence;
        }
    }
    best
}

/// Whether any provider hands back opaque data under `key`. Gateways carry one's signatures in another's API.
pub(crate) fn is_opaque_key(key: &[u8]) -> bool {
    providers().flat_map(|provider| provider.opaque_keys()).any(|opaque| opaque.as_bytes() == key)
}

/// The names of the APIs, as `a, b or c`.
pub fn api_names() -> String {
    alternatives(providers().map(|provider| provider.name()))
}

/// The keys under which the APIs have their messages, as `a, b or c`.
pub(crate) fn list_keys() -> String {
    alternatives(providers().map(|provider| provider.list_key()))
}

fn alternatives(words: impl Iterator<Item = &'static str>) -> String {
    let mut distinct = Vec::new();
    for word in words {
        if !distinct.contains(&word) {
            distinct.push(word);
        }
    }
    let last = distinct.pop().unwrap_or_default();
    format!("{} or {last}", distinct.join(", "))
}

/// A name is not that of an [`Api`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {}", api_names())]
#[non_exhaustive]
pub struct UnknownApi;

impl FromStr for Api {
    type Err = UnknownApi;

    fn from_str(name: &str) -> Result<Self, UnknownApi> {
        apis().find(|api| name.eq_ignore_ascii_case(api.provider().name())).ok_or(UnknownApi)
    }
}

impl fmt::Display for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.provider().name())
    }
}

#[cfg(test)]
mod tests {
    use freeboard_json::Json;

    use super::*;

    #[test]
    fn the_rows_are_in_the_order_of_the_variants() {
        for (index, api) in apis().enumerate() {
            assert_eq!(api as usize, index);
            assert_eq!(api.to_string().parse(), Ok(api));
        }
        assert_eq!(
            UnknownApi.to_string(),
            "expected chat, responses, anthropic, gemini, converse, ollama or code-assist"
        );
        assert_eq!(list_keys(), "messages, input or contents");
    }

    #[test]
    fn the_strongest_evidence_decides_the_api() {
        let cases = [
            (r#"{"messages":[]}"#, Some(Api::Chat)),
            (r#"{"messages":[],"system":"s"}"#, Some(Api::Anthropic)),
            (r#"{"messages":[{"tool_calls":[]}],"system":"s"}"#, Some(Api::Chat)),
            (r#"{"messages":[],"contents":[],"input":[]}"#, Some(Api::Chat)),
            (r#"{"contents":[],"input":[]}"#, Some(Api::Gemini)),
            (r#"{"input":"hello"}"#, Some(Api::Responses)),
            (r#"{"system":"s"}"#, None),
            (r#"{"system":[{"text":"s"}],"messages":[{"content":[{"text":"t"}]}]}"#, Some(Api::Converse)),
            (r#"{"messages":[{"role":"system"}],"options":{}}"#, Some(Api::Ollama)),
            (r#"{"messages":[{"tool_calls":[{"function":{"arguments":{}}}]}]}"#, Some(Api::Ollama)),
            (
                r#"{"messages":[{"tool_calls":[{"function":{"arguments":""}}]}],"think":true}"#,
                Some(Api::Chat),
            ),
            (r#"{"model":"m","request":{"contents":[]}}"#, Some(Api::CodeAssist)),
        ];
        for (request, api) in cases {
            let json = Json::parse(request.as_bytes()).unwrap();
            assert_eq!(detect_api(json.root(), &Model::named("")), api, "{request}");
        }
    }
}
