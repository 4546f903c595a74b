//! Renders a prompt of parts with priorities, so that it fits a model's window.
//!
//! ```
//! use freeboard_prompt::{Window, ascending, assistant, render, system, user};
//! use freeboard_tokens::Tokenizer;
//!
//! let history = [user("Name a sea."), assistant("The Baltic."), user("Another."), assistant("The Aegean.")];
//! let prompt = [system("Be brief.").pin(), ascending(history), user("Which is deeper?").pin()];
//!
//! let rendered = render(prompt, &Window::new(135, 100, []), &Tokenizer::O200k)?;
//! assert_eq!(rendered.messages()[1].text(), "Another.");
//! assert_eq!(rendered.dropped()[0].path, "tree[1].children[0]");
//! assert_eq!(rendered.to_anthropic("claude-haiku-4-5")["max_tokens"], 100);
//! # Ok::<(), freeboard_prompt::RenderError>(())
//! ```
//!
//! A render has two phases. *Sizing* offers each node some room, which [`sized`], [`expandable`] and [`breakable`]
//! nodes fill. *Pruning* then removes one node after another until all fits: from the top, it takes the sibling
//! with the lowest priority, goes into it, and so on down to a leaf or a [`chunk`].

mod assembly;
mod breaks;
mod error;
mod flex;
#[doc(hidden)]
pub mod json;
mod links;
mod node;
mod pruning;
mod ranking;
mod render;
mod rendered;
mod segment_tree;
mod sizing;
mod token_totals;
mod tree;
mod window;
mod wire;

pub use breaks::Break;
pub use error::RenderError;
pub use node::{
    Node, Nodes, ascending, assistant, breakable, cache_breakpoint, chunk, descending, document, expandable,
    first, group, if_empty, image, limit, line_break, opaque, reserve, sized, system, text, tool_call,
    tool_result, user,
};
pub use render::render;
pub use rendered::{Dropped, Message, Part, Reason, Rendered, Role, ToolCall};
pub use window::{Room, Tool, Window};

/// A tree whose nodes are nested deeper than this is refused.
pub const MAX_DEPTH: usize = 100;
