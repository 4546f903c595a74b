//! The limits of a listener, each tried on both sides.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::{self, sleep};
use std::time::Duration;

use serde_json::json;

use super::capped::*;
use super::timed::*;
use crate::support::http::*;
use crate::support::*;

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
const PONG: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
const SHORT: &[&str] = &["--client-timeout", "3s"];

fn ping(gateway: &Gateway, len: usize) -> Vec<u8> {
    gateway.request("/mcp", "", filled(PING, " ", "", len).as_bytes())
}

fn answering(home: &Home, flags: &[&str]) -> Gateway {
    let server = Provider::start(&[], |_, to| respond(to, 200, "", PONG));
    start_gateway(home, "mcp", &[&["--url", &server.url], flags].concat())
}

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
    let gateway = answering(&home, flags);
    let (small, large) = (ping(&gateway, 100), ping(&gateway, (64 << 10) + 10));
    let ((first, rest), pieces) = match late {
        Late::Head => (small.split_at(9), 1),
        Late::Body => (small.split_at(small.len() - 1), 1),
        Late::NextRequest => ((&small[..], &small[..]), 1),
        Late::EndOfLargeBody => (large.split_at(large.len() - 10), 10),
    };
    let mut client = gateway.send(first);
    if let Late::NextRequest = late {
        assert_eq!(Message::read(&mut client).text(), PONG);
    }
    let (mut stream, rest) = (client.get_ref().try_clone().unwrap(), rest.to_vec());
    thread::spawn(move || {
        for piece in rest.chunks(rest.len() / pieces) {
            sleep(delay / pieces as u32);
            stream.write_all(piece).ok();
        }
    });
    awaited(client)
}

fn slow_reader(delay: Duration) -> String {
    // More than the sockets hold.
    const LEN: u64 = 32 << 20;
    let provider = Provider::start(&[], |_, to| respond(to, 200, "", vec![b' '; LEN as usize]));
    let home = Home::new();
    let gateway = start_gateway(&home, "llm", &[&["--upstream", &provider.url], SHORT].concat());
    let mut client = gateway.send(&gateway.request("/file", "", b""));
    assert_eq!(Message::read_head(&mut client).subject(), "200");
    sleep(delay);
    if io::copy(&mut client.take(LEN), &mut io::sink()).ok() == Some(LEN) { "whole" } else { "closed" }.into()
}

fn idle_session(delay: Duration) -> String {
    let (home, server) = (Home::new(), Server::start(Vec::new(), |_, _| json!({})));
    let gateway =
        start_gateway(&home, "mcp", &[&["--session-timeout", "3s"][..], &server.command()].concat());
    let opened = gateway.ask("", &request(0, "initialize", json!({"protocolVersion": "2025-11-25"})));
    let session = format!("mcp-session-id: {}\r\n", opened.header("mcp-session-id").unwrap());
    sleep(delay);
    awaited(gateway.begin(&session, &request(1, "ping", json!({}))))
}

#[test]
fn a_client_has_its_timeout_for_each_of_its_turns_and_a_session_for_its_next_request() {
    allows(&[
        (3.0, &|delay| slow_client(SHORT, Late::Head, delay), [PONG, "closed"]),
        (3.0, &|delay| slow_client(SHORT, Late::Body, delay), [PONG, "408 "]),
        (3.0, &|delay| slow_client(SHORT, Late::NextRequest, delay), [PONG, "closed"]),
        (3.0, &slow_reader, ["whole", "closed"]),
        (3.0, &idle_session, ["200 ", "404 "]),
    ]);
}

#[test]
#[ignore = "waits for a minute: cargo test -- --ignored"]
fn a_client_has_a_minute_and_a_second_more_for_each_16_kib_of_a_body() {
    allows(&[
        (60.0, &|delay| slow_client(&[], Late::Head, delay), [PONG, "closed"]),
        (60.0, &|delay| slow_client(&[], Late::Body, delay), [PONG, "408 "]),
        (60.0, &|delay| slow_client(&[], Late::NextRequest, delay), [PONG, "closed"]),
        (3.0 + 4.0, &|delay| slow_client(SHORT, Late::EndOfLargeBody, delay), [PONG, "408 "]),
    ]);
}

#[cfg(unix)]
#[test]
#[ignore = "waits for half a minute: cargo test -- --ignored"]
fn a_call_has_25_seconds_after_sigterm() {
    use rustix::process::{Pid, Signal, kill_process};
    let drained = |flags: &[&str], delay: Duration| {
        let (home, far) = (Home::new(), Far::start());
        let mut gateway = start_gateway(&home, "mcp", &[&["--url", &far.url], flags].concat());
        let (client, (_, mut stream)) = (gateway.send(&ping(&gateway, 100)), far.gets("POST"));
        kill_process(Pid::from_child(&gateway.process), Signal::TERM).unwrap();
        thread::spawn(move || {
            sleep(delay);
            respond(&mut stream, 200, "", PONG);
        });
        let outcome = awaited(client);
        assert!(gateway.process.wait().unwrap().success());
        outcome
    };
    allows(&[
        (25.0, &|delay| drained(&[], delay), [PONG, "closed"]),
        (3.0, &|delay| drained(&["--drain-timeout", "3s"], delay), [PONG, "closed"]),
    ]);
}

#[test]
fn there_are_32_sessions() {
    let home = Home::new();
    let gateway = start_gateway(&home, "mcp", &[]);
    let open = || awaited(gateway.begin("", &request(0, "initialize", json!({}))));
    (0..32).for_each(|_| assert_has(&open(), &["200 "]));
    assert_has(&open(), &["503 ", "All 32 sessions"]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "opens over 4,096 files: cargo test -- --ignored"]
fn there_are_4096_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let home = Home::new();
    let gateway = answering(&home, &[]);
    let _idle = Vec::from_iter((1..4096).map(|_| gateway.send(b"")));
    let mut last = gateway.send(&ping(&gateway, 100));
    assert_eq!(Message::read(&mut last).text(), PONG);
    assert_has(&awaited(gateway.send(&ping(&gateway, 100))), &["503 ", "All 4096 connections"]);
}

#[test]
fn requests_fill_their_room_and_one_goes_beyond_it_and_then_only_16_kib_need_not_wait() {
    for (passing, waiting) in
        [(&[32_768, 32_768, 32_768, 16_384][..], 16_385), (&[32_769, 32_769, 16_384], 32_769)]
    {
        let (home, far) = (Home::new(), Far::start());
        let gateway = start_gateway(&home, "mcp", &["--url", &far.url, "--max-in-flight", "64KiB"]);
        let mut held = Vec::from_iter(
            passing.iter().map(|&len| (gateway.send(&ping(&gateway, len)), far.gets("POST").1)),
        );
        let _client = gateway.send(&ping(&gateway, waiting));
        sleep(Duration::from_millis(500));
        assert!(far.is_quiet(), "{waiting} bytes did not wait");
        respond(&mut held[0].1, 200, "", PONG);
        assert_eq!(far.gets("POST").0.body.len(), waiting);
    }
}

#[test]
fn a_client_of_the_shared_process_may_fall_64_messages_behind() {
    for (behind, is_cut_off) in [(64, false), (65, true)] {
        let (home, puppets) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let gateway =
            start_gateway(&home, "mcp", &["--", PUPPET, &puppets.local_addr().unwrap().to_string()]);
        let mut client = begin_stateless(&gateway, json!({"name": "t", "_meta": {"progressToken": 1}}));
        let (process, mut line) = (puppets.accept().unwrap().0, String::new());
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
        Message::read_head(&mut client);
        (0..behind).for_each(|_| progress(1));
        process.set_read_timeout(Some(if is_cut_off { PATIENCE } else { Duration::from_secs(2) })).unwrap();
        asked.read_line(&mut line).ok();
        assert_eq!(line.contains("notifications/cancelled"), is_cut_off, "{behind}");
    }
}
