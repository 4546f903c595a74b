//! The budget of a render.

use std::fmt;

use freeboard_tokens::Counter;
use serde_json::Value;

/// A model's context window, and all that shares it with the messages.
#[derive(Clone, Debug)]
pub struct Window {
    pub(crate) tokens: usize,
    pub(crate) reply: usize,
    pub(crate) tools: Vec<Tool>,
    pub(crate) overhead: Overhead,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Overhead {
    pub(crate) message: usize,
    pub(crate) call: usize,
    pub(crate) request: usize,
}

impl Window {
    /// A window of `tokens`, of which `reply` are kept for the answer. The `tools` are counted as compact JSON,
    /// and go out with the messages. Pass `[]` if there are none.
    pub fn new(tokens: usize, reply: usize, tools: impl IntoIterator<Item = Tool>) -> Self {
        let overhead = Overhead { message: 4, call: 8, request: 3 };
        Self { tokens, reply, tools: Vec::from_iter(tools), overhead }
    }

    /// What the provider adds around each message. The default, 4, is OpenAI's.
    #[must_use]
    pub fn message_overhead(mut self, tokens: usize) -> Self {
        self.overhead.message = tokens;
        self
    }

    /// What the provider adds around each tool call. The default is 8.
    #[must_use]
    pub fn call_overhead(mut self, tokens: usize) -> Self {
        self.overhead.call = tokens;
        self
    }

    /// What the provider adds once. The default, 3, is OpenAI's; with tools, Anthropic adds some hundreds.
    #[must_use]
    pub fn request_overhead(mut self, tokens: usize) -> Self {
        self.overhead.request = tokens;
        self
    }
}

/// The definition of a tool that the model may call.
#[derive(Clone, Debug)]
pub struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
}

impl Tool {
    /// `schema` is the JSON Schema of its arguments.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), schema }
    }
}

/// The room that a [`sized`](crate::sized) or [`expandable`](crate::expandable) node is offered. It is a hint:
/// what is made too large is pruned.
#[derive(Clone, Copy)]
pub struct Room<'a> {
    pub(crate) tokens: usize,
    pub(crate) counter: &'a dyn Counter,
}

impl Room<'_> {
    /// The number of tokens that are offered.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// Counts with the render's own counter.
    pub fn count(&self, text: &str) -> usize {
        self.counter.count(text)
    }
}

impl fmt::Debug for Room<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Room").field("tokens", &self.tokens).finish_non_exhaustive()
    }
}
