//! What an API's module must say. A default is what most APIs do.

use std::borrow::Cow;

use freeboard_json::{Kind, Splice, Value, quote};
use freeboard_prompt::Rendered;
use freeboard_tokens::Model;

use super::error_text::ErrorText;
use super::registry::Api;
use super::rejection::{ErrorPhrases, Rejection};
use super::server_info::ServerInfo;
use crate::conversation::{Conversation, Item, PieceKind};
use crate::json::{is_one_of, text_field};

/// One model API: its routes, its requests, its responses and its errors.
pub(crate) trait Provider: Sync {
    // Recognizing a request.

    /// Its name for `--api`. Recorded cuts are keyed by it, so it never changes.
    fn name(&self) -> &'static str;

    /// How strongly `request` looks like one of this API.
    fn detect(&self, request: Value, model: &Model) -> Evidence;

    /// The endpoint, if `path` asks for a model's reply. Hosts add prefixes, so only its end may be looked at.
    fn endpoint<'a>(&self, path: &'a str) -> Option<Endpoint<'a>>;

    /// The name of the model that is `written` in a path.
    fn model_in_path<'a>(&self, written: &'a str) -> Cow<'a, str> {
        written.into()
    }

    /// The APIs whose requests the endpoint at `path` takes, if it takes more than this one's.
    fn apis_at(&self, _path: &str) -> &'static [Api] {
        &[]
    }

    /// The model to assume if neither the body nor the caller names one.
    fn default_model(&self) -> Option<&'static str> {
        None
    }

    // Reading a request.

    /// The key of the list of messages.
    fn list_key(&self) -> &'static str;

    /// The list of messages, if `request` has one.
    fn list<'a>(&self, request: Value<'a>) -> Option<Value<'a>> {
        request.get(self.list_key()).filter(|list| list.kind() == Kind::Array)
    }

    /// Fills in all of a new `conversation` but its turns.
    fn read(&self, conversation: &mut Conversation);

    /// The request without the blocks that only mark a cached prefix, if it has any. They are no part of its history.
    fn without_marker_blocks(&self, _conversation: &Conversation) -> Option<Vec<u8>> {
        None
    }

    /// Whether the assistant's `item` is part of the same reply as the assistant's item before it.
    /// `has_reasoning` says whether that reply has had a reasoning item.
    fn continues_reply(&self, _item: &Item, previous: &Item, _has_reasoning: bool) -> bool {
        previous.pieces.iter().all(|piece| matches!(piece.kind, PieceKind::Thinking))
    }

    /// The keys under which it hands back base64 that only it can read, such as signatures.
    fn opaque_keys(&self) -> &'static [&'static str] {
        &[]
    }

    // Writing a request.

    /// A block of `text`, as JSON. `marker` is a cache marker that it must carry.
    fn text_block(&self, text: &str, marker: Option<&str>) -> String;

    /// A user message of `text`, as JSON.
    fn user_message(&self, text: &str, marker: Option<&str>) -> String;

    /// An entry for the request's `tools`, given its members `name` and `description`, and its `schema`, as JSON.
    fn tool_definition(&self, _members: &str, _schema: &str) -> Option<String> {
        None
    }

    /// The key of a message's content, which is a string or a list of blocks.
    fn content_key(&self) -> &'static str {
        "content"
    }

    /// The JSON that takes the place of `output`, which is what a tool returned.
    fn tool_output(&self, _output: Value, text: &str) -> String {
        quote(text)
    }

    /// Whether a block of text may take the place of an image within a tool result. If not, it follows the result.
    fn allows_text_in_results(&self) -> bool {
        true
    }

    /// Whether the user's words may be in a message that has tool results.
    fn allows_words_beside_results(&self) -> bool {
        true
    }

    /// Whether a piece can be a member of its message, and not only an entry of the content.
    fn has_pieces_as_members(&self) -> bool {
        false
    }

    /// Whether a system message must come straight before the assistant's, so that a cut has to move it.
    fn moves_system_messages(&self) -> bool {
        false
    }

    /// The items to send for system messages that a cut has moved together.
    fn merge_system_messages<'a>(&self, messages: &[Value<'a>]) -> Vec<Cow<'a, [u8]>> {
        messages.iter().map(|message| message.raw().into()).collect()
    }

    /// Lowers the reply limit that the request has, and whatever must stay below it.
    fn lower_reply_limit<'a>(&self, conversation: &Conversation<'a>, limit: usize, splice: &mut Splice<'a>) {
        if let Some(old) = conversation.reply_limit {
            splice.replace(old, limit.to_string());
        }
    }

    /// Gives a reply limit to a `request` that has none.
    fn add_reply_limit<'a>(&self, request: Value<'a>, model: &Model, limit: usize, splice: &mut Splice<'a>);

    /// A cut `request` in the API's own form, where that has no place for a block of text. `None` if it is already.
    fn without_text_blocks(&self, _request: &[u8]) -> Option<Vec<u8>> {
        None
    }

    // Limits.

    /// The most bytes and images in a request for `model`, if the API documents them.
    fn max_bytes_and_images(&self, _model: &Model) -> Option<(usize, usize)> {
        None
    }

    /// Whether a server of this API may have a route that tells a model's window.
    fn describes_models(&self) -> bool {
        true
    }

    /// Where a request says with what window the server is to load its model.
    fn requested_window_path(&self) -> Option<&'static [&'static str]> {
        None
    }

    /// What holds of `server` for this `request`, whose body may ask for another window.
    fn server_for(&self, _request: Value, server: ServerInfo) -> ServerInfo {
        server
    }

    /// The key of the limit on the prompt in what `GET /models/NAME` returns, if that route gives one.
    fn prompt_limit_key(&self) -> Option<&'static str> {
        None
    }

    /// What the names of its own request headers start with. A request about a model needs them too.
    fn header_prefix(&self) -> Option<&'static str> {
        None
    }

    /// The window that a request's headers ask for in the place of `window`. `header` looks one up by name.
    fn window_by_headers(&self, _header: &dyn Fn(&str) -> String, _window: Option<usize>) -> Option<usize> {
        None
    }

    // Responses.

    /// An event with none of these, and no usage by that name, is not parsed for [`Self::usage`] or [`Self::ran_tools`].
    fn signs_of_usage(&self) -> &'static [&'static str] {
        &[]
    }

    /// The token counts in a whole response, or in one event of a stream.
    fn usage(&self, response: Value) -> Option<TokenCounts>;

    /// Whether a response or an event shows that the provider ran tools of its own. Its counts are then sums over
    /// several calls of the model.
    fn ran_tools(&self, _response: Value) -> bool {
        false
    }

    /// The types of the events that open a stream before it is known whether the prompt fits.
    fn opening_events(&self) -> &'static [&'static str] {
        &[]
    }

    /// The error in an event, or in a body that came with the status 200.
    fn error_in<'a>(&self, event: Value<'a>) -> Option<Value<'a>> {
        error_member_or_event(event, event)
    }

    // Errors.

    /// How it words the errors that a cut can cure. Other wordings are told by their meaning.
    fn error_phrases(&self) -> ErrorPhrases {
        ErrorPhrases::default()
    }

    /// A rejection that [`Self::error_phrases`] cannot describe.
    fn other_rejection(&self, _error: &ErrorText) -> Option<Rejection> {
        None
    }

    /// How it opens an error about a prompt that is too long. Clients look for these words.
    fn overflow_message(&self, used: usize, limit: usize) -> String;

    /// The body of an error of ours, in the shape of its own.
    fn error_body(&self, status: u16, message: &str, is_overflow: bool) -> serde_json::Value;

    // Summaries.

    /// Whether `request` forces a tool call or a reply in JSON, so that it cannot be sent again for a summary.
    fn forbids_prose(&self, request: Value) -> bool {
        let choice = request.field("tool_choice");
        let choice = choice.map(|choice| choice.text().unwrap_or(text_field(choice, "type")));
        choice.is_some_and(|choice| ["required", "any", "tool", "function", "custom"].contains(&&*choice))
    }

    /// The tokens of the reply limit that `request` sets aside for thinking.
    fn thinking_budget(&self, _request: Value) -> usize {
        0
    }

    /// Makes `request` ask `model_name` for one reply, whole and now, and changes nothing that affects a cache.
    fn redirect_for_summary<'a>(&self, request: Value<'a>, model_name: &str, splice: &mut Splice<'a>) {
        let removed = ["stream", "stream_options", "background", "n", "stop", "stop_sequences"];
        let removed: Vec<_> = removed.iter().filter_map(|key| Some(request.get(key)?.span())).collect();
        splice.retain(request, |value| !removed.contains(&value.span()));
        if let Some(model) = request.get("model") {
            splice.replace(model, quote(model_name));
        }
    }

    /// A new request for a summary, with no tools.
    fn summary_body(&self, prompt: &SummaryPrompt) -> serde_json::Value;

    /// The path that asks `model_name` for a reply that is not streamed, if that is not `path` itself.
    fn summary_path(&self, _path: &str, _model_name: &str) -> Option<String> {
        None
    }

    /// What the model said in the `response` to a request for a summary.
    fn summary_reply<'a>(&self, response: Value<'a>) -> SummaryReply<'a>;

    /// The text of `block`, if it is the provider's own summary of all before it.
    fn compaction_text<'a>(&self, _block: Value<'a>) -> Option<Cow<'a, str>> {
        None
    }
}

/// How strongly a request looks like one of an API. The strongest wins, and of equals the first registered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    None,
    /// It has the API's list, under a key that other kinds of request use too.
    Weak,
    /// It has the API's list.
    Likely,
    /// It also has something that this API has, and no other but those that borrow from it.
    Certain,
    /// It has something that only this API has, although the rest looks like another's.
    Exclusive,
}

/// What the path of a request for a reply says.
pub(crate) struct Endpoint<'a> {
    /// The path before the endpoint's own name, such as `/v1`.
    pub(crate) base: &'a str,
    pub(crate) model: Option<&'a str>,
}

/// The usage that one response or event reports.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TokenCounts {
    /// Cached tokens included.
    pub(crate) prompt: Option<usize>,
    pub(crate) reply: Option<usize>,
}

/// What a new request for a summary is written from.
pub(crate) struct SummaryPrompt<'a> {
    /// The request that is being cut.
    pub(crate) original: Value<'a>,
    /// One system message, and then user messages.
    pub(crate) rendered: &'a Rendered,
    pub(crate) model_name: &'a str,
    pub(crate) model: &'a Model,
    pub(crate) reply_limit: usize,
}

impl SummaryPrompt<'_> {
    pub(crate) fn system_text(&self) -> String {
        self.rendered.messages().iter().take(1).map(|message| message.text()).collect()
    }

    pub(crate) fn user_texts(&self) -> impl Iterator<Item = String> {
        self.rendered.messages().iter().skip(1).map(|message| message.text())
    }
}

/// A model's reply, as far as a summary needs it.
pub(crate) struct SummaryReply<'a> {
    /// Its content, without thinking.
    pub(crate) blocks: Vec<Value<'a>>,
    pub(crate) has_tool_call: bool,
    /// Whether the model ended it, and not a limit or a filter.
    pub(crate) is_complete: bool,
}

/// The `error` of `holder`, or else `event` if that is an error itself. llama.cpp's has only its `n_ctx` to show.
pub(super) fn error_member_or_event<'a>(holder: Value<'a>, event: Value<'a>) -> Option<Value<'a>> {
    let is_error = || is_one_of(event, "type", &["error"]) || event.get("n_ctx").is_some();
    holder.field("error").or_else(|| is_error().then_some(event))
}
