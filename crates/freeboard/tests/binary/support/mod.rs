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

use std::env::consts::EXE_SUFFIX;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(crate) use data::*;
pub(crate) use home::{FREEBOARD, Home, Output};
pub(crate) use mock_server::MockServer;
pub(crate) use stdio_proxy::StdioProxy;
pub(crate) use tool_result::ToolResult;

/// A stdio server that the test controls through a socket. Its source is `tests/scripted_server.rs`.
pub(crate) fn scripted_server() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let path =
            Path::new(FREEBOARD).with_file_name("examples").join(format!("scripted-server{EXE_SUFFIX}"));
        assert!(path.exists(), "{} is not built. Run `cargo test` without --test.", path.display());
        path.display().to_string()
    });
    &PATH
}
/// Only a test that fails waits this long.
pub(crate) const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Counts tokens with an implementation independent of freeboard's.
pub(crate) fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().count_ordinary(text)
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
