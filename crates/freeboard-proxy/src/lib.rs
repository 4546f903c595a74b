//! All of freeboard that speaks HTTP. Nothing else depends on an HTTP stack or an async runtime, but for S3.

pub mod http;
pub mod llm;
pub mod mcp_client;
pub mod mcp_gateway;
mod mcp_headers;
