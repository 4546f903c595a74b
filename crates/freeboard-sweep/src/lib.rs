//! Audits an MCP server: calls its tools, measures what they cost, and finds what is wrong with their results.

mod arguments;
mod baseline;
mod findings;
mod measure;
mod plan;
pub mod report;
mod row;
mod run;
mod session;
mod sweep;
mod template;

pub use baseline::Baseline;
pub use plan::Plan;
pub use sweep::{Auditor, Sweep, tools};
pub use template::template;
