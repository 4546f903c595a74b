//! `freeboard mcp` with a client on stdio.

mod apps;
mod catalog_budget;
mod images;
mod lifecycle;
mod relay;
mod remote;
mod results;
mod tool_list;
