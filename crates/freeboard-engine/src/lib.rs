//! The one engine that every tool result passes, whatever brought it.
//!
//! [`cap`] decides whether a result fits its budget. If it does not, its parts are stored and a view takes their
//! place. An [`Engine`] does that with a store on disk, and answers reads of what is stored there.

mod cap;
mod engine;
mod error;
mod policy;
mod read_cache;
mod read_limit;
pub mod read_tool;
mod result;
pub mod transcript;

pub use cap::{CapOutcome, Capped, StoreParts, cap, first_view};
pub use engine::Engine;
pub use error::{ReadError, ReadNotice};
pub use policy::{ImageLimits, Policies, Policy};
pub use result::{Field, ResultPart, TextResult, ToolResult};
