//! The program under a cap on its memory and its CPU time, for the tests at the edge of each limit.
//!
//! The cap holds on Linux. It is on writable memory and not on address space, of which threads reserve far more
//! than they use.

use std::io::{BufReader, Cursor};
use std::net::TcpStream;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{GrayImage, ImageFormat};
use serde_json::{Value, json};

use crate::support::http::{Gateway, request, stateless};
use crate::support::*;

/// Four times the largest message, which is what the docs promise.
pub(crate) const MEMORY_MIB: u64 = 1024;
const CPU_SECONDS: u64 = 120;

pub(crate) fn confined(home: &Home, memory_mib: u64) -> Command {
    if !cfg!(target_os = "linux") {
        return home.program(FREEBOARD);
    }
    let script = format!(r#"ulimit -d {} && ulimit -t {CPU_SECONDS} && exec "$0" "$@""#, memory_mib << 10);
    let mut command = home.program("sh");
    command.args(["-c", &script, FREEBOARD]);
    command
}

pub(crate) fn run(home: &Home, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Ran {
    Ran::of(confined(home, MEMORY_MIB).args(arguments), stdin.as_ref())
}

pub(crate) fn start_proxy(home: &Home) -> Proxy {
    Proxy::start_by(confined(home, MEMORY_MIB).args(["mcp", "--", PUPPET]))
}

pub(crate) fn start_gateway(home: &Home, proxy: &str, flags: &[&str]) -> Gateway {
    Gateway::start_by(confined(home, MEMORY_MIB).args([proxy, "--listen", "0"]).args(flags))
}

/// The view of `text(last)` says `words`, and that of `text(last + 1)` does not. Nothing of either is lost.
#[track_caller]
pub(crate) fn said_up_to(last: usize, words: &str, text: impl Fn(usize) -> String) {
    for size in [last, last + 1] {
        let (home, text) = (Home::new(), text(size));
        let view = run(&home, &["cap"], &text).succeeded();
        assert_eq!(view.stdout.contains(words), size == last, "{words:?} at {size}:\n{}", view.stdout);
        assert!(view.stdout.len() <= 8000, "{} bytes", view.stdout.len());
        assert!(home.raw(view.handle()) == text.as_bytes());
    }
}

/// `freeboard fit` leaves `at` as it is, and refuses `over` with these words.
#[track_caller]
pub(crate) fn fits_up_to(flags: &[&str], [at, over]: [String; 2], words: &str) {
    let (home, arguments) = (Home::new(), [&["fit"], flags].concat());
    assert!(run(&home, &arguments, &at).succeeded().stdout == at, "changed below {words:?}");
    let refused = run(&home, &arguments, over);
    assert_eq!((refused.status, refused.stdout.len()), (Some(3), 0), "{words}");
    assert_has(&refused.stderr, &[words]);
}

/// Exactly `len` bytes: `unit` as often as it fits between `head` and `tail`, and then spaces.
pub(crate) fn filled(head: &str, unit: &str, tail: &str, len: usize) -> String {
    let room = len - head.len() - tail.len();
    [head, &unit.repeat(room / unit.len()), &" ".repeat(room % unit.len()), tail].concat()
}

/// A black PNG in base64. Its file is padded to `least_len` bytes.
pub(crate) fn png(width: u32, height: u32, least_len: usize) -> String {
    let mut file = Cursor::new(Vec::new());
    GrayImage::new(width, height).write_to(&mut file, ImageFormat::Png).unwrap();
    let mut bytes = file.into_inner();
    bytes.resize(bytes.len().max(least_len), 0);
    STANDARD.encode(bytes)
}

pub(crate) fn image_result(png: &str) -> Value {
    json!({"content": [{"type": "image", "mimeType": "image/png", "data": png}]})
}

/// Text of exactly `count` tokens.
pub(crate) fn of_tokens(count: usize) -> String {
    " a".repeat(count)
}

/// A request whose bulk no stub can replace: in each turn the model says `tokens`.
pub(crate) fn monologue(turns: usize, tokens: usize) -> Value {
    let mut body = chat("gpt-4o", turns);
    for message in &mut body["messages"].as_array_mut().unwrap()[1..] {
        message["content"] = if message["role"] == "tool" { "ok".into() } else { of_tokens(tokens).into() };
    }
    body
}

/// An object of exactly `len` bytes.
pub(crate) fn structured(len: usize) -> Value {
    serde_json::from_str(&filled(r#"{"data":""#, " a", r#""}"#, len)).unwrap()
}

/// A tool that a sweep calls without a plan.
pub(crate) fn log_tool() -> Value {
    json!({"name": "log", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}})
}

/// Posts a call of the stateless revision, and gives the connection to read from.
pub(crate) fn begin_stateless(gateway: &Gateway, params: Value) -> BufReader<TcpStream> {
    let name = params["name"].as_str().unwrap();
    let headers =
        format!("mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: {name}\r\n");
    gateway.begin(&headers, &request(1, "tools/call", stateless(params)))
}
