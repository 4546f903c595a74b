//! Keeps an LLM agent inside its budgets.
//!
//! This crate is the `freeboard` program and the front door to its library. What it exports is the stable
//! interface; the `freeboard-*` crates behind it are its parts, and change with it.
//!
//! | To | Use |
//! |---|---|
//! | Cap a tool's result, and let the model query the rest | [`cap`] |
//! | Make a request fit the model's window | [`fit`] |
//! | Render a prompt from parts with priorities | [`prompt`] |
//!
//! With `default-features = false` it has no HTTP stack and no async runtime.

pub mod cap;
pub mod fit;
mod policy;
mod store;

#[doc = include_str!("../../../docs/prompts.md")]
pub mod prompt {
    pub use freeboard_prompt::{
        Break, Dropped, MAX_DEPTH, Message, Node, Nodes, Part, Reason, RenderError, Rendered, Role, Room,
        Tool, ToolCall, Window, ascending, assistant, breakable, cache_breakpoint, chunk, descending,
        document, expandable, first, group, if_empty, image, limit, line_break, opaque, render, reserve,
        sized, system, text, tool_call, tool_result, user,
    };
}

#[cfg(feature = "tokenizer-json")]
pub use freeboard_tokens::BadTokenizer;
pub use freeboard_tokens::{Budget, BudgetTooSmall, Counter, Tokenizer};
pub use policy::ToolPolicy;
pub use store::Store;
