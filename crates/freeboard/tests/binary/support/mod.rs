//! Helpers and mock peers that the tests share.

pub(crate) mod boundary;
mod data;
mod home;
pub(crate) mod http;
pub(crate) mod json_rpc;
mod mock_server;
mod stdio_proxy;
pub(crate) mod timeouts;
mod tool_result;

use std::time::{Duration, Instant};

pub(crate) use data::*;
pub(crate) use home::{FREEBOARD, Home, Output};
pub(crate) use mock_server::MockServer;
pub(crate) use stdio_proxy::StdioProxy;
pub(crate) use tool_result::ToolResult;

/// A stdio server that the test controls through a socket. Its source is `tests/scripted_server.rs`.
pub(crate) const SCRIPTED_SERVER: &str = env!("CARGO_BIN_EXE_freeboard-scripted-server");
/// Only a test that fails waits this long.
pub(crate) const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Counts tokens with an implementation independent of freeboard's.
pub(crate) fn tokens(text: &str) -> usize {
    bpe_openai::o200k_base().count(text)
}

/// Polls until the condition holds, or fails the test.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < TEST_TIMEOUT / 4, "timed out waiting for the condition");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Sleeps until a new file would get a later mtime: that clock ticks every few milliseconds.
pub(crate) fn wait_for_mtime_tick() {
    std::thread::sleep(Duration::from_millis(30));
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{}", text.chars().take(3000).collect::<String>());
    }
}
