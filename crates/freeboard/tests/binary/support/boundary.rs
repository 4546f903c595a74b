//! Helpers to test both sides of a limit, with freeboard under limits on its memory and CPU time.
//!
//! The resource limits apply on Linux. They are on writable memory and not on address space, of which threads
//! reserve far more than they use.

use std::io::{BufReader, Cursor};
use std::net::TcpStream;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{GrayImage, ImageFormat};
use serde_json::{Value, json};

use super::http::HttpProxy;
use super::json_rpc::{request, stateless};
use super::{FREEBOARD, Home, Output, StdioProxy, assert_contains, chat_request, scripted_server};

/// The largest message that freeboard accepts.
pub(crate) const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// Four times the largest message, which is what the docs promise.
pub(crate) const MEMORY_LIMIT_MIB: u64 = 1024;
const CPU_SECONDS: u64 = 120;

/// The freeboard command, under limits on its memory and its CPU time.
pub(crate) fn limited_command(home: &Home, memory_mib: u64) -> Command {
    if !cfg!(target_os = "linux") {
        return home.command(FREEBOARD);
    }
    let script = format!(r#"ulimit -d {} && ulimit -t {CPU_SECONDS} && exec "$0" "$@""#, memory_mib << 10);
    let mut command = home.command("sh");
    command.args(["-c", &script, FREEBOARD]);
    command
}

/// [`Home::run`] under the resource limits.
pub(crate) fn run_limited(home: &Home, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
    Output::run(limited_command(home, MEMORY_LIMIT_MIB).args(arguments), stdin.as_ref())
}

/// [`StdioProxy::start`] under the resource limits.
pub(crate) fn start_limited_proxy(home: &Home, flags: &[&str]) -> StdioProxy {
    StdioProxy::spawn_scripted(
        limited_command(home, MEMORY_LIMIT_MIB).arg("mcp").args(flags).args(["--", scripted_server()]),
    )
}

/// [`HttpProxy::start`] under the resource limits.
pub(crate) fn start_limited_http_proxy(home: &Home, proxy: &str, flags: &[&str]) -> HttpProxy {
    HttpProxy::spawn(limited_command(home, MEMORY_LIMIT_MIB).args([proxy, "--listen", "0"]).args(flags))
}

/// The view of `text(last)` says `words`, and that of `text(last + 1)` does not. Nothing of either is lost.
#[track_caller]
pub(crate) fn assert_view_says_up_to(last: usize, words: &str, text: impl Fn(usize) -> String) {
    for size in [last, last + 1] {
        let home = Home::new();
        let text = text(size);
        let view = run_limited(&home, &["cap"], &text).assert_success();
        assert_eq!(view.stdout.contains(words), size == last, "{words:?} at {size}:\n{}", view.stdout);
        assert!(view.stdout.len() <= 8000, "{} bytes", view.stdout.len());
        assert!(home.stored_bytes(view.handle()) == text.as_bytes());
    }
}

/// `freeboard fit` leaves `at_limit` as it is, and rejects `over_limit` with these words.
#[track_caller]
pub(crate) fn assert_fits_up_to(flags: &[&str], [at_limit, over_limit]: [String; 2], words: &str) {
    let home = Home::new();
    let arguments = [&["fit"], flags].concat();
    assert!(
        run_limited(&home, &arguments, &at_limit).assert_success().stdout == at_limit,
        "changed below {words:?}"
    );
    let refused = run_limited(&home, &arguments, over_limit);
    assert_eq!((refused.status, refused.stdout.len()), (Some(3), 0), "{words}");
    assert_contains(&refused.stderr, &[words]);
}

/// Exactly `len` bytes: `unit` as often as it fits between `head` and `tail`, and then spaces.
pub(crate) fn padded_to(head: &str, unit: &str, tail: &str, len: usize) -> String {
    let fill_len = len - head.len() - tail.len();
    [head, &unit.repeat(fill_len / unit.len()), &" ".repeat(fill_len % unit.len()), tail].concat()
}

/// A black PNG in base64. Its file is padded to `min_len` bytes.
pub(crate) fn png(width: u32, height: u32, min_len: usize) -> String {
    let mut file = Cursor::new(Vec::new());
    GrayImage::new(width, height).write_to(&mut file, ImageFormat::Png).unwrap();
    let mut bytes = file.into_inner();
    bytes.resize(bytes.len().max(min_len), 0);
    STANDARD.encode(bytes)
}

pub(crate) fn image_result(png: &str) -> Value {
    json!({"content": [{"type": "image", "mimeType": "image/png", "data": png}]})
}

/// Text of exactly `count` tokens.
pub(crate) fn text_of_tokens(count: usize) -> String {
    " a".repeat(count)
}

/// A request whose bulk no stub can replace: in each turn the model says `tokens`.
pub(crate) fn long_replies_request(turns: usize, tokens: usize) -> Value {
    let mut body = chat_request("gpt-4o", turns);
    for message in &mut body["messages"].as_array_mut().unwrap()[1..] {
        message["content"] =
            if message["role"] == "tool" { "ok".into() } else { text_of_tokens(tokens).into() };
    }
    body
}

/// An object of exactly `len` bytes.
pub(crate) fn object_of_len(len: usize) -> Value {
    serde_json::from_str(&padded_to(r#"{"data":""#, " a", r#""}"#, len)).unwrap()
}

/// Posts a call of the stateless revision, and returns the connection to read from.
pub(crate) fn begin_stateless_call(gateway: &HttpProxy, params: Value) -> BufReader<TcpStream> {
    let name = params["name"].as_str().unwrap();
    let headers =
        format!("mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: {name}\r\n");
    gateway.begin_post_mcp(&headers, &request(1, "tools/call", stateless(params)))
}
