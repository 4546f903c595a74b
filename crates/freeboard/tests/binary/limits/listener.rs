//! Timeouts and capacity of the HTTP listener.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::{self, sleep};
use std::time::Duration;

use serde_json::json;

use crate::support::boundary::{begin_stateless_call, padded_to, start_limited_http_proxy};
use crate::support::http::{HttpMessage, HttpProxy, MockProvider, MockRemote, respond};
use crate::support::json_rpc::{PING, request};
use crate::support::timeouts::{assert_timeouts, await_outcome};
use crate::support::{Home, MockServer, TEST_TIMEOUT, assert_contains, scripted_server};

const PONG: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
const SHORT_TIMEOUT: &[&str] = &["--client-timeout", "3s"];

fn ping(gateway: &HttpProxy, len: usize) -> Vec<u8> {
    gateway.build_post("/mcp", "", padded_to(PING, " ", "", len).as_bytes())
}

fn start_pong_gateway(home: &Home, flags: &[&str]) -> HttpProxy {
    let server = MockProvider::start(&[], |_, stream| respond(stream, 200, "", PONG));
    start_limited_http_proxy(home, "mcp", &[&["--url", &server.url], flags].concat())
}

/// The part of an exchange that the client is late with.
#[derive(Clone, Copy)]
enum Late {
    Head,
    Body,
    NextRequest,
    /// The last ten bytes come one by one, after 64 KiB.
    EndOfLargeBody,
}

fn slow_client(flags: &[&str], late: Late, delay: Duration) -> String {
    let home = Home::new();
    let gateway = start_pong_gateway(&home, flags);
    let small = ping(&gateway, 100);
    let large = ping(&gateway, (64 << 10) + 10);
    let ((first, rest), pieces) = match late {
        Late::Head => (small.split_at(9), 1),
        Late::Body => (small.split_at(small.len() - 1), 1),
        Late::NextRequest => ((&small[..], &small[..]), 1),
        Late::EndOfLargeBody => (large.split_at(large.len() - 10), 10),
    };
    let mut client = gateway.send(first);
    if let Late::NextRequest = late {
        assert_eq!(HttpMessage::read(&mut client).text(), PONG);
    }
    let mut stream = client.get_ref().try_clone().unwrap();
    let rest = rest.to_vec();
    thread::spawn(move || {
        for piece in rest.chunks(rest.len() / pieces) {
            sleep(delay / pieces as u32);
            stream.write_all(piece).ok();
        }
    });
    await_outcome(client)
}

fn slow_reader(delay: Duration) -> String {
    // More than the sockets hold.
    const LEN: u64 = 32 << 20;
    let provider = MockProvider::start(&[], |_, stream| respond(stream, 200, "", vec![b' '; LEN as usize]));
    let home = Home::new();
    let gateway =
        start_limited_http_proxy(&home, "llm", &[&["--upstream", &provider.url], SHORT_TIMEOUT].concat());
    let mut client = gateway.send(&gateway.build_post("/file", "", b""));
    assert_eq!(HttpMessage::read_head(&mut client).status(), "200");
    sleep(delay);
    if io::copy(&mut client.take(LEN), &mut io::sink()).ok() == Some(LEN) { "whole" } else { "closed" }.into()
}

fn idle_session(delay: Duration) -> String {
    let home = Home::new();
    let server = MockServer::start(Vec::new(), |_, _| json!({}));
    let gateway = start_limited_http_proxy(
        &home,
        "mcp",
        &[&["--session-timeout", "3s"][..], &server.command_args()].concat(),
    );
    let opened = gateway.post_mcp("", &request(0, "initialize", json!({"protocolVersion": "2025-11-25"})));
    let session = format!("mcp-session-id: {}\r\n", opened.header("mcp-session-id").unwrap());
    sleep(delay);
    await_outcome(gateway.begin_post_mcp(&session, &request(1, "ping", json!({}))))
}

#[test]
fn the_client_timeout_applies_to_each_phase_and_the_session_timeout_to_idle_time() {
    assert_timeouts(&[
        (3.0, &|delay| slow_client(SHORT_TIMEOUT, Late::Head, delay), [PONG, "closed"]),
        (3.0, &|delay| slow_client(SHORT_TIMEOUT, Late::Body, delay), [PONG, "408 "]),
        (3.0, &|delay| slow_client(SHORT_TIMEOUT, Late::NextRequest, delay), [PONG, "closed"]),
        (3.0, &slow_reader, ["whole", "closed"]),
        (3.0, &idle_session, ["200 ", "404 "]),
    ]);
}

#[test]
#[ignore = "waits for a minute: cargo test --release -- --ignored"]
fn the_client_timeout_is_a_minute_plus_a_second_per_16_kib_of_body() {
    assert_timeouts(&[
        (60.0, &|delay| slow_client(&[], Late::Head, delay), [PONG, "closed"]),
        (60.0, &|delay| slow_client(&[], Late::Body, delay), [PONG, "408 "]),
        (60.0, &|delay| slow_client(&[], Late::NextRequest, delay), [PONG, "closed"]),
        (3.0 + 4.0, &|delay| slow_client(SHORT_TIMEOUT, Late::EndOfLargeBody, delay), [PONG, "408 "]),
    ]);
}

#[cfg(unix)]
#[test]
#[ignore = "waits for half a minute: cargo test --release -- --ignored"]
fn the_drain_timeout_is_25_seconds() {
    use rustix::process::{Pid, Signal, kill_process};
    let drained = |flags: &[&str], delay: Duration| {
        let home = Home::new();
        let remote = MockRemote::start();
        let mut gateway = start_limited_http_proxy(&home, "mcp", &[&["--url", &remote.url], flags].concat());
        let client = gateway.send(&ping(&gateway, 100));
        let (_, mut stream) = remote.receive("POST");
        kill_process(Pid::from_child(&gateway.process), Signal::TERM).unwrap();
        thread::spawn(move || {
            sleep(delay);
            respond(&mut stream, 200, "", PONG);
        });
        let outcome = await_outcome(client);
        assert!(gateway.process.wait().unwrap().success());
        outcome
    };
    assert_timeouts(&[
        (25.0, &|delay| drained(&[], delay), [PONG, "closed"]),
        (3.0, &|delay| drained(&["--drain-timeout", "3s"], delay), [PONG, "closed"]),
    ]);
}

#[test]
fn the_default_session_limit_is_32() {
    let home = Home::new();
    let gateway = start_limited_http_proxy(&home, "mcp", &[]);
    let open = || await_outcome(gateway.begin_post_mcp("", &request(0, "initialize", json!({}))));
    for _ in 0..32 {
        assert_contains(&open(), &["200 "]);
    }
    assert_contains(&open(), &["503 ", "All 32 sessions"]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "opens over 4,096 files: cargo test --release -- --ignored"]
fn the_default_connection_limit_is_4096() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let max = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: max, maximum: max }).unwrap();
    let home = Home::new();
    let gateway = start_pong_gateway(&home, &[]);
    let _idle: Vec<_> = (1..4096).map(|_| gateway.send(b"")).collect();
    let mut last = gateway.send(&ping(&gateway, 100));
    assert_eq!(HttpMessage::read(&mut last).text(), PONG);
    assert_contains(&await_outcome(gateway.send(&ping(&gateway, 100))), &["503 ", "All 4096 connections"]);
}

#[test]
fn one_request_may_exceed_max_in_flight_and_then_only_those_up_to_16_kib_pass() {
    for (passing, waiting) in
        [(&[32_768, 32_768, 32_768, 16_384][..], 16_385), (&[32_769, 32_769, 16_384], 32_769)]
    {
        let home = Home::new();
        let remote = MockRemote::start();
        let gateway =
            start_limited_http_proxy(&home, "mcp", &["--url", &remote.url, "--max-in-flight", "64KiB"]);
        let mut held = passing
            .iter()
            .map(|&len| (gateway.send(&ping(&gateway, len)), remote.receive("POST").1))
            .collect::<Vec<_>>();
        let _client = gateway.send(&ping(&gateway, waiting));
        sleep(Duration::from_millis(500));
        assert!(remote.has_no_request(), "{waiting} bytes did not wait");
        respond(&mut held[0].1, 200, "", PONG);
        assert_eq!(remote.receive("POST").0.body.len(), waiting);
    }
}

#[test]
fn a_client_of_the_shared_process_may_fall_64_messages_behind() {
    for (behind, is_cut_off) in [(64, false), (65, true)] {
        let home = Home::new();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gateway = start_limited_http_proxy(
            &home,
            "mcp",
            &["--", scripted_server(), &listener.local_addr().unwrap().to_string()],
        );
        let mut client = begin_stateless_call(&gateway, json!({"name": "t", "_meta": {"progressToken": 1}}));
        let process = listener.accept().unwrap().0;
        let mut line = String::new();
        let mut asked = BufReader::new(&process);
        asked.read_line(&mut line).unwrap();
        let id = serde_json::from_str::<serde_json::Value>(&line).unwrap()["id"].take();
        let progress = |len: usize| {
            let params = json!({"progressToken": id, "message": "x".repeat(len)});
            let message = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
            (&process).write_all(format!("{message}\n").as_bytes()).unwrap();
        };
        // This one fills the sockets, so that the others have to queue.
        progress(32 << 20);
        HttpMessage::read_head(&mut client);
        for _ in 0..behind {
            progress(1);
        }
        process
            .set_read_timeout(Some(if is_cut_off { TEST_TIMEOUT } else { Duration::from_secs(2) }))
            .unwrap();
        asked.read_line(&mut line).ok();
        assert_eq!(line.contains("notifications/cancelled"), is_cut_off, "{behind}");
    }
}
