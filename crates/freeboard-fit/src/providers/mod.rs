//! All that is particular to a model API. Nothing outside this folder knows a provider's JSON.
//!
//! To add an API, write one module that implements [`Provider`], and register it in `registry.rs`.

mod anthropic;
mod bedrock;
mod code_assist;
mod common;
mod error_text;
mod errors;
mod gemini;
mod meaning;
mod ollama;
mod openai_chat;
mod openai_responses;
mod provider;
mod registry;
mod rejection;
mod response;
mod route;
mod server_info;
mod words;

pub use errors::{error_body, may_be_rejection, parse_rejection};
pub use registry::{Api, FALLBACK_API, UnknownApi, api_names};
pub use rejection::Rejection;
pub use response::{ResponseStart, Usage};
pub use route::{Route, is_count_path, is_provider_header};
pub use server_info::ServerInfo;

pub(crate) use anthropic::MAX_WITH_LARGE_IMAGES;
pub(crate) use anthropic::messages::{citations, content_to_replace, merge_moved_system_messages};
pub(crate) use common::{cache_marker, canonical_member, is_cache_marker, model_name, text_of};
pub(crate) use provider::{Provider, SummaryPrompt, SummaryReply};
pub(crate) use registry::{detect_api, is_opaque_key, list_keys};
