//! The limits that show with a store in a bucket, each tried on both sides.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::capped::*;
use super::timed::*;
use crate::support::http::*;
use crate::support::*;

const OUTCOMES: [&str; 2] = ["Next: ", "the store's service cannot be reached"];

/// `command` with a service that takes every write and keeps none. `before` gets each request's head first.
fn on_bucket(home: &Home, command: &str, before: impl Fn(&str) + Send + Sync + 'static) -> Command {
    let endpoint = serve(move |request, mut stream| {
        before(&request.head);
        let (status, body) = match request.subject() {
            _ if request.head.starts_with("PUT") => (200, String::new()),
            path if path.contains("list-type") => (200, "<ListBucketResult></ListBucketResult>".into()),
            path if path.ends_with("/secret") => (200, "s".repeat(32)),
            _ => (404, String::new()),
        };
        respond(&mut stream, status, "etag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n", body);
    });
    let mut program = confined(home, MEMORY_MIB);
    program.envs([
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_REGION", "us-east-1"),
    ]);
    program.env("AWS_ENDPOINT_URL", endpoint).args([command, "--store", "s3://b/p"]);
    program
}

fn text(len: usize) -> String {
    filled("", "a line of words\n", "", len)
}

fn slow_service(method: &'static str, len: usize, delay: Duration) -> String {
    let home = Home::new();
    let mut cap = on_bucket(&home, "cap", move |head| {
        if head.starts_with(method) {
            sleep(delay);
        }
    });
    Ran::of(&mut cap, text(len).as_bytes()).succeeded().stdout
}

fn call_after_a_failure(delay: Duration) -> String {
    let (home, is_first) = (Home::new(), AtomicBool::new(true));
    let mut command = on_bucket(&home, "mcp", move |head| {
        if head.starts_with("PUT") && is_first.swap(false, Ordering::Relaxed) {
            sleep(PATIENCE);
        }
    });
    let mut proxy = Proxy::start_by(command.args(["--", PUPPET]));
    proxy.text(text(50_000)).says(&OUTCOMES[1..]);
    sleep(delay);
    proxy.text(text(50_001)).notice
}

#[test]
#[ignore = "waits for a quarter of a minute: cargo test -- --ignored"]
fn the_service_has_five_seconds_and_one_for_each_mib_and_is_left_alone_for_five_after_a_failure() {
    allows(&[
        (5.0, &|delay| slow_service("GET", 50_000, delay), OUTCOMES),
        (5.0, &|delay| slow_service("PUT", 50_000, delay), OUTCOMES),
        (5.0 + 4.0, &|delay| slow_service("PUT", 4 << 20, delay), OUTCOMES),
        (5.0, &call_after_a_failure, [OUTCOMES[1], OUTCOMES[0]]),
    ]);
}

#[test]
#[ignore = "waits for a minute: cargo test -- --ignored"]
fn a_pass_comes_after_a_tenth_of_the_budget_is_written_or_after_a_minute() {
    let (home, (sender, passes)) = (Home::new(), mpsc::channel());
    let mut command = on_bucket(&home, "mcp", move |head| {
        if head.contains("list-type") {
            sender.send(Instant::now()).ok();
        }
    });
    let mut proxy = Proxy::start_by(command.args(["--store-max-size", "1MB", "--", PUPPET]));
    let next = |seconds: u64| passes.recv_timeout(Duration::from_secs(seconds));
    next(15).unwrap();
    proxy.text(text(99_000));
    next(5).unwrap_err();
    proxy.text(text(50_000));
    let early = next(30).unwrap();
    assert!(next(65).unwrap() - early >= Duration::from_secs(60));
}

#[test]
fn sixteen_reads_run_at_once() {
    let (home, (sender, fetches), engine) = (Home::new(), mpsc::channel(), Arc::new(RwLock::new(())));
    let (shut, shared) = (engine.write().unwrap(), Arc::clone(&engine));
    let mut command = on_bucket(&home, "mcp", move |head| {
        if head.contains("/content/") {
            sender.send(()).ok();
            drop(shared.read());
        }
    });
    let gateway = Gateway::start_by(command.args(["--listen", "0"]));
    let clients = Vec::from_iter(('a'..='q').map(|letter| {
        let arguments = json!({"handle": letter.to_string().repeat(20)});
        begin_stateless(&gateway, json!({"name": "freeboard_read", "arguments": arguments}))
    }));
    (0..16).for_each(|_| fetches.recv_timeout(PATIENCE).unwrap());
    assert!(fetches.recv_timeout(Duration::from_millis(500)).is_err(), "the seventeenth did not wait");
    drop(shut);
    clients.into_iter().for_each(|client| assert_has(&awaited(client), &["Nothing is stored"]));
}

fn marks_of_two_reads(delay: Duration) -> String {
    let (home, (sender, marks)) = (Home::new(), mpsc::channel());
    let mut command = on_bucket(&home, "mcp", move |head| {
        if head.starts_with("PUT") && head.contains("/used/") {
            sender.send(()).ok();
        }
    });
    let mut proxy = Proxy::start_by(command.args(["--", PUPPET]));
    let handle = proxy.text(text(50_000)).handle();
    proxy.read(&handle, json!({"lines": "1"})).succeeded();
    sleep(delay);
    proxy.read(&handle, json!({"lines": "1"})).succeeded();
    format!("marks: {}.", marks.try_iter().count())
}

#[test]
#[ignore = "waits for a minute: cargo test -- --ignored"]
fn the_reads_of_one_minute_leave_one_mark_of_use() {
    allows(&[(60.0, &marks_of_two_reads, ["marks: 1.", "marks: 2."])]);
}
