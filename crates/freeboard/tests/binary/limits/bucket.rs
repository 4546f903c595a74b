//! Timeouts, concurrency and eviction with the store in an S3 bucket.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::boundary::{MEMORY_LIMIT_MIB, begin_stateless_call, limited_command, padded_to};
use crate::support::http::{HttpProxy, respond, serve};
use crate::support::timeouts::{assert_timeouts, await_outcome};
use crate::support::{Home, Output, StdioProxy, TEST_TIMEOUT, assert_contains, scripted_server};

/// What a notice says when the result was stored, and when it was not.
const OUTCOMES: [&str; 2] = ["Next: ", "the store's service cannot be reached"];

/// `command` with a mock S3 service that accepts every write and keeps none.
/// `before` gets each request's head first.
fn command_with_bucket(home: &Home, command: &str, before: impl Fn(&str) + Send + Sync + 'static) -> Command {
    let endpoint = serve(move |request, mut stream| {
        before(&request.head);
        let (status, body) = match request.path() {
            _ if request.head.starts_with("PUT") => (200, String::new()),
            path if path.contains("list-type") => (200, "<ListBucketResult></ListBucketResult>".into()),
            path if path.ends_with("/secret") => (200, "s".repeat(32)),
            _ => (404, String::new()),
        };
        respond(&mut stream, status, "etag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n", body);
    });
    let mut program = limited_command(home, MEMORY_LIMIT_MIB);
    program.envs([
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_REGION", "us-east-1"),
    ]);
    program.env("AWS_ENDPOINT_URL", endpoint).args([command, "--store", "s3://b/p"]);
    program
}

fn text_of_len(len: usize) -> String {
    padded_to("", "a line of words\n", "", len)
}

fn cap_with_slow_service(method: &'static str, len: usize, delay: Duration) -> String {
    let home = Home::new();
    let mut cap = command_with_bucket(&home, "cap", move |head| {
        if head.starts_with(method) {
            sleep(delay);
        }
    });
    Output::run(&mut cap, text_of_len(len).as_bytes()).assert_success().stdout
}

fn call_after_a_failure(delay: Duration) -> String {
    let home = Home::new();
    let is_first = AtomicBool::new(true);
    let mut command = command_with_bucket(&home, "mcp", move |head| {
        if head.starts_with("PUT") && is_first.swap(false, Ordering::Relaxed) {
            sleep(TEST_TIMEOUT);
        }
    });
    let mut proxy = StdioProxy::spawn_scripted(command.args(["--", scripted_server()]));
    proxy.call_returning_text(text_of_len(50_000)).assert_says(&OUTCOMES[1..]);
    sleep(delay);
    proxy.call_returning_text(text_of_len(50_001)).notice
}

#[test]
#[ignore = "waits for a quarter of a minute: cargo test --release -- --ignored"]
fn a_request_times_out_after_5_seconds_plus_1_per_mib_and_backs_off_for_5() {
    assert_timeouts(&[
        (5.0, &|delay| cap_with_slow_service("GET", 50_000, delay), OUTCOMES),
        (5.0, &|delay| cap_with_slow_service("PUT", 50_000, delay), OUTCOMES),
        (5.0 + 4.0, &|delay| cap_with_slow_service("PUT", 4 << 20, delay), OUTCOMES),
        (5.0, &call_after_a_failure, [OUTCOMES[1], OUTCOMES[0]]),
    ]);
}

#[test]
#[ignore = "waits for a minute: cargo test --release -- --ignored"]
fn eviction_runs_after_a_tenth_of_the_budget_is_written_or_after_a_minute() {
    let home = Home::new();
    let (sender, listings) = mpsc::channel();
    let mut command = command_with_bucket(&home, "mcp", move |head| {
        if head.contains("list-type") {
            sender.send(Instant::now()).ok();
        }
    });
    let mut proxy =
        StdioProxy::spawn_scripted(command.args(["--store-max-size", "1MB", "--", scripted_server()]));
    let next = |seconds: u64| listings.recv_timeout(Duration::from_secs(seconds));
    next(15).unwrap();
    proxy.call_returning_text(text_of_len(99_000));
    next(5).unwrap_err();
    proxy.call_returning_text(text_of_len(50_000));
    let early = next(30).unwrap();
    assert!(next(65).unwrap() - early >= Duration::from_secs(60));
}

#[test]
fn sixteen_reads_run_at_once() {
    let home = Home::new();
    let (sender, fetches) = mpsc::channel();
    let barrier = Arc::new(RwLock::new(()));
    let guard = barrier.write().unwrap();
    let shared = Arc::clone(&barrier);
    let mut command = command_with_bucket(&home, "mcp", move |head| {
        if head.contains("/content/") {
            sender.send(()).ok();
            drop(shared.read());
        }
    });
    let gateway = HttpProxy::spawn(command.args(["--listen", "0"]));
    let clients: Vec<_> = ('a'..='q')
        .map(|letter| {
            let arguments = json!({"handle": letter.to_string().repeat(20)});
            begin_stateless_call(&gateway, json!({"name": "freeboard_read", "arguments": arguments}))
        })
        .collect();
    for _ in 0..16 {
        fetches.recv_timeout(TEST_TIMEOUT).unwrap();
    }
    assert!(fetches.recv_timeout(Duration::from_millis(500)).is_err(), "the seventeenth did not wait");
    drop(guard);
    for client in clients {
        assert_contains(&await_outcome(client), &["Nothing is stored"]);
    }
}

fn markers_of_two_reads(delay: Duration) -> String {
    let home = Home::new();
    let (sender, markers) = mpsc::channel();
    let mut command = command_with_bucket(&home, "mcp", move |head| {
        if head.starts_with("PUT") && head.contains("/used/") {
            sender.send(()).ok();
        }
    });
    let mut proxy = StdioProxy::spawn_scripted(command.args(["--", scripted_server()]));
    let handle = proxy.call_returning_text(text_of_len(50_000)).handle();
    proxy.read(&handle, json!({"lines": "1"})).assert_success();
    sleep(delay);
    proxy.read(&handle, json!({"lines": "1"})).assert_success();
    format!("marks: {}.", markers.try_iter().count())
}

#[test]
#[ignore = "waits for a minute: cargo test --release -- --ignored"]
fn reads_within_one_minute_write_one_usage_marker() {
    assert_timeouts(&[(60.0, &markers_of_two_reads, ["marks: 1.", "marks: 2."])]);
}

#[test]
fn a_large_result_that_is_not_read_costs_one_write() {
    let home = Home::new();
    let (sender, requests) = mpsc::channel();
    let mut command = command_with_bucket(&home, "mcp", move |head| drop(sender.send(head.to_owned())));
    let mut proxy = StdioProxy::spawn_scripted(command.args(["--", scripted_server()]));
    proxy.call_returning_text(text_of_len(300_000)).assert_says(&OUTCOMES[..1]);
    // Preloading would count as a read, and write a usage marker well within this time.
    sleep(Duration::from_secs(1));
    let writes = Vec::from_iter(requests.try_iter().filter(|head| head.starts_with("PUT")));
    assert_eq!(writes.len(), 1, "{writes:#?}");
}
