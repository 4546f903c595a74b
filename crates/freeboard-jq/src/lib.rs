//! Runs jq programs in a child process with limits.
//!
//! A model writes these programs, and jaq does not guard against one that loops, recurses or allocates without
//! end; the last two abort the process. So a [`Runner`] starts a child for each program, and that child calls
//! [`serve`].

mod builtins;
mod child;
mod dialect;
mod error;
mod interpreter;
mod json;
mod lookups;
mod memory;
mod projection;
mod protocol;
mod runner;
mod syntax;
mod value;

pub use child::serve;
pub use memory::{Metered, give_back_when_idle};
pub use runner::Runner;

/// The first argument that the child is started with.
pub const CHILD_ARGUMENT: &str = "__jq";
