//! Timeouts of child processes: servers and jq filters.

#![cfg(unix)]

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::boundary::{MEMORY_LIMIT_MIB, limited_command, padded_to, run_limited};
use crate::support::timeouts::assert_timeouts;
use crate::support::{Home, MockServer, StdioProxy, eventually, read_only_tool, text_result};

/// A sweep of a server that takes so long to start, and so long for its call.
fn sweep_slow_server(flags: &[&str], to_start: Duration, to_answer: Duration) -> String {
    let server = MockServer::start(vec![read_only_tool("log")], move |_, _| {
        sleep(to_answer);
        text_result("fine")
    });
    let script = format!(r#"sleep {}; exec "$0" "$@""#, to_start.as_secs());
    let command = [&["--", "sh", "-c", &script][..], &server.command_args()[1..]].concat();
    let output = run_limited(&Home::new(), &[&["sweep"], flags, &command].concat(), "");
    output.stdout + &output.stderr
}

#[test]
#[ignore = "waits for a minute: cargo test --release -- --ignored"]
fn a_sweep_gives_a_call_its_timeout_and_a_server_at_least_a_minute_to_start() {
    let short = ["--timeout", "3s"];
    let none = Duration::ZERO;
    assert_timeouts(&[
        (
            3.0,
            &|delay| sweep_slow_server(&short, none, delay),
            [" 0 findings", "log: timeout: no answer in 3s"],
        ),
        (
            60.0,
            &|delay| sweep_slow_server(&[], none, delay),
            [" 0 findings", "log: timeout: no answer in 1m"],
        ),
        (
            60.0,
            &|delay| sweep_slow_server(&short, delay, none),
            [" 0 findings", "as an MCP server: no answer in 1m"],
        ),
    ]);
}

#[test]
fn a_server_that_ignores_sigterm_has_a_second_more() {
    let ending = |delay: Duration| {
        let home = Home::new();
        let seconds = delay.as_secs_f64();
        let server = format!("trap '' TERM; cat; sleep {seconds}; echo finished > end");
        run_limited(&home, &["mcp", "--", "sh", "-c", &server], "").assert_success();
        std::fs::read_to_string(home.path("end")).unwrap_or("killed".into())
    };
    assert_timeouts(&[(2.5 + 1.0, &ending, ["finished", "killed"])]);
}

#[test]
fn a_server_has_a_second_before_sigterm_if_freeboard_is_killed() {
    let home = Home::new();
    let server = "trap 'echo > stopped; exit' TERM; echo > ready; sleep 30 & wait";
    let mut proxy =
        StdioProxy::spawn(limited_command(&home, MEMORY_LIMIT_MIB).args(["mcp", "--", "sh", "-c", server]));
    // An answer shows that freeboard has finished starting.
    proxy.call_read_tool(&serde_json::json!({}));
    eventually(|| home.path("ready").exists());
    let killed = Instant::now();
    proxy.process.kill().unwrap();
    eventually(|| home.path("stopped").exists());
    assert!(killed.elapsed() >= Duration::from_secs(1));
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn a_filter_times_out_after_5_seconds_plus_1_from_24_mib() {
    // jq cannot sleep.
    let busy = |len: usize, delay: Duration| {
        let home = Home::new();
        let view = run_limited(&home, &["cap"], padded_to("", "a line of words\n", "", len));
        let filter = format!("now as $start | length | until(now - $start > {}; .)", delay.as_secs());
        let output = run_limited(&home, &["read", view.handle(), "--jq", &filter], "");
        output.stdout + &output.stderr
    };
    assert_timeouts(&[(
        5.0,
        &|delay| busy((24 << 20) - 1, delay),
        ["\n25165823", "stopped after 5 seconds"],
    )]);
    assert_timeouts(&[(6.0, &|delay| busy(24 << 20, delay), ["\n25165824", "stopped after 6 seconds"])]);
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn a_server_has_two_and_a_half_seconds_to_exit_before_sigterm() {
    for (seconds, ending) in [("1.5", "finished\n"), ("3.5", "stopped\n")] {
        let home = Home::new();
        let server =
            format!("trap 'echo stopped > end; exit' TERM; cat; sleep {seconds} & wait; echo finished > end");
        run_limited(&home, &["mcp", "--", "sh", "-c", &server], "").assert_success();
        assert_eq!(std::fs::read_to_string(home.path("end")).unwrap(), ending);
    }
}
