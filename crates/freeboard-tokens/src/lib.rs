//! Exact token counters that are ready at once, budgets, and what is known of models.
//!
//! The vocabularies are laid out when the crate is built, so the first count costs no more than the next.
//!
//! ```
//! use freeboard_tokens::{Budget, Tokenizer};
//!
//! assert_eq!(Tokenizer::O200k.count("Hello, world!"), 4);
//! assert!(!Budget::default().holds(&[" ".repeat(1_000_000)]));
//! ```

mod budget;
mod cache;
mod counter;
mod layout;
#[cfg(feature = "tokenizer-json")]
mod loaded;
mod model;
mod split;
mod tokenizer;
mod vocabulary;

pub use budget::{Budget, BudgetTooSmall};
pub use counter::Counter;
#[cfg(feature = "tokenizer-json")]
pub use loaded::BadTokenizer;
// `freeboard` does not export these. They are hidden so that `scripts/semver` lets them change.
#[doc(hidden)]
pub use model::{Family, Model};
pub use tokenizer::Tokenizer;
