//! `freeboard mcp --listen`, and the HTTP listener that it shares with `freeboard llm`.

mod http_upstream;
mod listener;
mod stdio_upstream;
