//! The result of a render.

use serde_json::Value;

use crate::Window;

/// A prompt that fits its window.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub(crate) messages: Vec<Message>,
    pub(crate) tokens: usize,
    pub(crate) reserved: usize,
    pub(crate) dropped: Vec<Dropped>,
    pub(crate) window: Window,
}

impl Rendered {
    /// The messages in the order in which they were written. At least one is not a system message.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tokens of what is sent: the messages, the tool definitions and the overhead.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// The tokens that [`reserve`](crate::reserve) nodes keep free, besides the reply's.
    pub fn reserved(&self) -> usize {
        self.reserved
    }

    /// What was left out, in the order in which it was written. A node that is gone stands for all in it.
    pub fn dropped(&self) -> &[Dropped] {
        &self.dropped
    }
}

/// One message of a rendered prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// The speaker's name.
    pub speaker: Option<String>,
    /// Its content.
    pub parts: Vec<Part>,
    /// The calls that an assistant message makes.
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool message answers.
    pub tool_call_id: Option<String>,
}

impl Message {
    /// Its text parts, joined.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect()
    }
}

/// Who speaks in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The standing instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// A tool, with its result.
    Tool,
}

impl Role {
    /// `system`, `user`, `assistant` or `tool`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        }
    }
}

/// A piece of a message's content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(String),
    /// An image's URL.
    Image(String),
    /// A PDF in base64.
    Document(String),
    /// A block in the provider's own JSON.
    Opaque(Value),
    /// The end of a cached prefix.
    CacheBreakpoint,
}

impl Part {
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// A call of a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// What its result refers to it by.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object, as text.
    pub arguments: String,
}

/// A node that was left out, whole or in part.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// Where it was, such as `tree[2].children[0]`.
    pub path: String,
    /// Its [label](crate::Node::label).
    pub label: Option<String>,
    /// The tokens of what was left out, each piece counted by itself.
    pub tokens: usize,
    /// Why it was left out.
    pub reason: Reason,
}

/// Why a node was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It had the lowest priority when the window was full.
    Window,
    /// It had the lowest priority when a [`limit`](crate::limit) was full.
    Limit,
    /// A node that it was [kept with](crate::Node::keep_with) is gone.
    Link,
    /// The other half of its tool call is gone.
    Pair,
    /// It is [`breakable`](crate::breakable), and its end was left out.
    Shortened,
}

impl Reason {
    /// `window`, `limit`, `link`, `pair` or `shortened`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Window => "window",
            Self::Limit => "limit",
            Self::Link => "link",
            Self::Pair => "pair",
            Self::Shortened => "shortened",
        }
    }
}
