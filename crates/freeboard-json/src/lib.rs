//! Reads JSON as byte spans and edits it by splicing.
//!
//! No tree is built, so unknown fields, key order and the spelling of numbers survive, nesting has no limit,
//! and memory does not grow with the number of values. Strings may hold lone surrogates and bytes that are not
//! UTF-8, because real servers send both.
//!
//! ```
//! use freeboard_json::{Json, Splice};
//!
//! let json = Json::parse(br#"{"id": 9007199254740993, "note": "long"}"#)?;
//! let mut edit = Splice::new(json.root());
//! edit.set(json.root(), "note", "null");
//! assert_eq!(edit.finish(), br#"{"id": 9007199254740993, "note": null}"#);
//! # Ok::<(), freeboard_json::SyntaxError>(())
//! ```

mod blocks;
mod cursor;
pub mod jq;
mod splice;
mod strings;
mod tokens;
mod value;

pub use cursor::{Cursor, Kind, SyntaxError, without_bom};
pub use splice::{Splice, array};
pub use strings::{char_count, quote, unescape, unescape_into};
pub use tokens::{Token, compact, compact_within, tokens};
pub use value::{Index, Json, Value};
