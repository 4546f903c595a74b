//! Querying a stored result with the `freeboard_read` tool.

mod grep;
mod jq;
mod queries;
