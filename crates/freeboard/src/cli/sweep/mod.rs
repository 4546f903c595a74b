//! Audits an MCP server: calls its tools, measures what they cost, and finds what is wrong with their results.

mod arguments;
mod auditor;
mod baseline;
mod findings;
mod measure;
mod plan;
pub(crate) mod report;
mod row;
mod runner;
mod template;
mod validate;

pub(crate) use auditor::{Auditor, Sweep, list_tools};
pub(crate) use baseline::Baseline;
pub(crate) use plan::Plan;
pub(crate) use template::template;
