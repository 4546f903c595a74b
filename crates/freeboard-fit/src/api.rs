//! The four request formats.

use std::fmt;
use std::str::FromStr;

use freeboard_json::Value;
use freeboard_tokens::{Family, Model};

/// A provider's request format. As text it is `chat`, `responses`, `anthropic` or `gemini`.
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
}

const NAMES: [(Api, &str); 4] = [
    (Api::Chat, "chat"),
    (Api::Responses, "responses"),
    (Api::Anthropic, "anthropic"),
    (Api::Gemini, "gemini"),
];

impl Api {
    /// Chat and Anthropic both have `messages`, so they are told apart by what only one of them has.
    pub(crate) fn detect(root: Value, model: &Model) -> Option<Self> {
        let Some(messages) = root.get("messages") else {
            let gemini = root.get("contents").map(|_| Self::Gemini);
            return gemini.or(root.get("input").map(|_| Self::Responses));
        };
        let has = |value: Value, keys: &[&str]| keys.iter().any(|key| value.get(key).is_some());
        let is = |value: Value, key: &str, words: &[&str]| {
            value.get(key).is_some_and(|own| words.iter().any(|word| own.is(word)))
        };
        let tools = || root.get("tools").into_iter().flat_map(Value::items);
        let blocks = || messages.items().filter_map(|message| message.get("content")).flat_map(Value::items);
        let is_chat = || {
            tools().any(|tool| has(tool, &["function"]))
                || messages.items().take(1).any(|first| is(first, "role", &["system", "developer"]))
                || messages.items().any(|message| has(message, &["tool_calls", "tool_call_id"]))
                || blocks().any(|block| is(block, "type", &["image_url", "file", "input_audio"]))
        };
        let is_anthropic = || {
            model.family() == Family::Claude
                || has(root, &["system", "anthropic_version"])
                || tools().any(|tool| has(tool, &["input_schema"]))
                || blocks().any(|block| is(block, "type", &["tool_use", "thinking", "image", "document"]))
        };
        Some(if !is_chat() && is_anthropic() { Self::Anthropic } else { Self::Chat })
    }
}

/// A name is not that of an [`Api`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected chat, responses, anthropic or gemini")]
#[non_exhaustive]
pub struct UnknownApi;

impl FromStr for Api {
    type Err = UnknownApi;

    fn from_str(name: &str) -> Result<Self, UnknownApi> {
        let known = NAMES.iter().find(|(_, known)| name.eq_ignore_ascii_case(known));
        known.map(|(api, _)| *api).ok_or(UnknownApi)
    }
}

impl fmt::Display for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(NAMES[*self as usize].1)
    }
}
