//! The time that a server or a filter has, tried on both sides.

#![cfg(unix)]

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::capped::*;
use super::timed::*;
use crate::support::*;

/// A sweep of a server that takes so long to start, and so long for its call.
fn swept(flags: &[&str], to_start: Duration, to_answer: Duration) -> String {
    let server = Server::start(vec![log_tool()], move |_, _| {
        sleep(to_answer);
        text_result("fine")
    });
    let script = format!(r#"sleep {}; exec "$0" "$@""#, to_start.as_secs());
    let command = [&["--", "sh", "-c", &script][..], &server.command()[1..]].concat();
    let ran = run(&Home::new(), &[&["sweep"], flags, &command].concat(), "");
    ran.stdout + &ran.stderr
}

#[test]
#[ignore = "waits for a minute: cargo test -- --ignored"]
fn a_sweep_gives_a_call_its_timeout_and_a_server_at_least_a_minute_to_start() {
    let (short, none) = (["--timeout", "3s"], Duration::ZERO);
    allows(&[
        (3.0, &|delay| swept(&short, none, delay), [" 0 findings", "log: timeout: no answer in 3s"]),
        (60.0, &|delay| swept(&[], none, delay), [" 0 findings", "log: timeout: no answer in 1m"]),
        (60.0, &|delay| swept(&short, delay, none), [" 0 findings", "as an MCP server: no answer in 1m"]),
    ]);
}

#[test]
fn a_server_that_ignores_sigterm_has_a_second_more() {
    let ending = |delay: Duration| {
        let (home, seconds) = (Home::new(), delay.as_secs_f64());
        let server = format!("trap '' TERM; cat; sleep {seconds}; echo finished > end");
        run(&home, &["mcp", "--", "sh", "-c", &server], "").succeeded();
        std::fs::read_to_string(home.path("end")).unwrap_or("killed".into())
    };
    allows(&[(2.5 + 1.0, &ending, ["finished", "killed"])]);
}

#[test]
fn a_server_has_a_second_before_sigterm_if_freeboard_is_killed() {
    let (home, server) = (Home::new(), "trap 'echo > stopped; exit' TERM; echo > ready; sleep 30 & wait");
    let mut proxy =
        Proxy::without_puppet(confined(&home, MEMORY_MIB).args(["mcp", "--", "sh", "-c", server]));
    // An answer shows that freeboard is through with starting.
    proxy.follow(&serde_json::json!({}));
    eventually(|| home.path("ready").exists());
    let killed = Instant::now();
    proxy.process.kill().unwrap();
    eventually(|| home.path("stopped").exists());
    assert!(killed.elapsed() >= Duration::from_secs(1));
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn a_filter_has_five_seconds_and_one_more_from_24_mib() {
    // jq cannot sleep.
    let busy = |len: usize, delay: Duration| {
        let home = Home::new();
        let view = run(&home, &["cap"], filled("", "a line of words\n", "", len));
        let filter = format!("now as $start | length | until(now - $start > {}; .)", delay.as_secs());
        let ran = run(&home, &["read", view.handle(), "--jq", &filter], "");
        ran.stdout + &ran.stderr
    };
    allows(&[(5.0, &|delay| busy((24 << 20) - 1, delay), ["\n25165823", "stopped after 5 seconds"])]);
    allows(&[(6.0, &|delay| busy(24 << 20, delay), ["\n25165824", "stopped after 6 seconds"])]);
}
