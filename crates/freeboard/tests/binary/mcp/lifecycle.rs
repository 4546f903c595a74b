//! Startup failures, server crashes and shutdown.

use serde_json::json;

use crate::support::{
    FREEBOARD, Home, StdioProxy, ToolResult, assert_contains, eventually, numbered_lines, text_result, tokens,
};

#[test]
fn a_server_that_dies_fails_its_calls_with_the_end_of_its_log() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-tokens", "200"]);
    let answered = proxy.begin_call("a");
    let first = proxy.begin_call("b");
    let second = proxy.begin_call("c");
    proxy.server_send(
        json!({"jsonrpc": "2.0", "id": answered, "result": text_result(&numbered_lines(200_000))}),
    );
    proxy.server_send(format!("!log {}\n!log panic: out of cheese\n!exit 7", "noise 1 ".repeat(5000)));
    proxy.client_receive_result().assert_capped();
    let mut failed = [proxy.client_receive(), proxy.client_receive()];
    failed.sort_by_key(|response| response["id"].as_u64());
    for (response, id) in failed.iter().zip([first, second]) {
        let message = response["error"]["message"].as_str().unwrap();
        assert_contains(message, &["7", "panic: out of cheese"]);
        assert!(response["id"] == id && tokens(message) <= 200);
    }
    assert_eq!(proxy.wait_for_exit().code(), Some(7));
}

#[test]
fn a_server_that_cannot_start_is_named() {
    Home::new()
        .run(&["mcp", "--", "no-such-server"], "")
        .assert_usage_error(&["cannot start no-such-server", "PATH"]);
}

#[test]
fn a_response_still_arrives_after_the_client_closes_stdin() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let id = proxy.begin_call("fetch");
    drop(proxy.process.stdin.take());
    ToolResult::new(proxy.answer(id, "result", &text_result(&numbered_lines(20_000)))).assert_capped();
    assert!(proxy.disconnect().success());
}

#[cfg(unix)]
mod process_group {
    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    /// Behind a shell, a grandchild that ignores both the end of its input and SIGTERM. It holds a named pipe
    /// open, so a read of that pipe ends when it is dead, reaped or not.
    fn assert_group_ends(end: impl FnOnce(&mut StdioProxy)) {
        let home = Home::new();
        home.shell("mkfifo alive").assert_success();
        let server = "trap '' TERM; sh -c 'exec sleep 100' > alive & wait";
        let mut proxy = StdioProxy::spawn(home.command(FREEBOARD).args(["mcp", "--", "sh", "-c", server]));
        // An answer shows that freeboard has finished starting.
        proxy.call_read_tool(&json!({}));
        let mut alive = std::fs::File::open(home.path("alive")).unwrap();
        let reader = std::thread::spawn(move || std::io::copy(&mut alive, &mut std::io::sink()));
        end(&mut proxy);
        eventually(|| reader.is_finished());
    }

    #[test]
    fn is_killed_when_the_client_disconnects() {
        assert_group_ends(|proxy| assert!(proxy.disconnect().success()));
    }

    #[test]
    fn is_killed_when_freeboard_gets_sigterm() {
        assert_group_ends(|proxy| kill_process(Pid::from_child(&proxy.process), Signal::TERM).unwrap());
    }

    #[test]
    fn is_killed_when_freeboard_gets_sigkill() {
        assert_group_ends(|proxy| proxy.process.kill().unwrap());
    }

    #[test]
    fn a_server_that_fails_before_the_first_request_still_says_why() {
        let home = Home::new();
        let mut proxy = StdioProxy::spawn(home.command(FREEBOARD).args([
            "mcp",
            "--",
            "sh",
            "-c",
            "echo no API key >&2; exit 3",
        ]));
        eventually(|| proxy.log().contains("no API key"));
        proxy.send_request("initialize", json!({}));
        assert_contains(proxy.client_receive()["error"]["message"].as_str().unwrap(), &["no API key"]);
    }
}

#[cfg(unix)]
#[test]
fn a_server_that_dies_mid_response_has_its_stderr_quoted() {
    let home = Home::new();
    let server =
        r#"read line; echo '{"level":"info"}'; echo boom >&2; printf '{"jsonrpc":"2.0","id":1,"res'; exit 3"#;
    let mut proxy = StdioProxy::spawn(home.command(FREEBOARD).args(["mcp", "--", "sh", "-c", server]));
    proxy.client_send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t"}}));
    assert_contains(proxy.client_receive()["error"]["message"].as_str().unwrap(), &["boom"]);
    eventually(|| proxy.log().contains(r#"{"level":"info"}"#));
}
