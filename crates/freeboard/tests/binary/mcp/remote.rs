//! `freeboard mcp --url`, in front of a remote server.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::http::{HttpMessage, HttpProxy, MockRemote, assert_closed, respond, start_stream};
use crate::support::json_rpc::{notification, response, stateless};
use crate::support::{FREEBOARD, Home, MockServer, StdioProxy, assert_contains, numbered_lines, text_result};

fn start_proxy(home: &Home, remote: &MockRemote, flags: &[&str]) -> StdioProxy {
    let mut command = home.command(FREEBOARD);
    StdioProxy::spawn(command.env("KEY", "hunter2").args(["mcp", "--url", &remote.url]).args(flags))
}

/// Answers `initialize` with the session id `name`.
fn accept_initialize(remote: &MockRemote, name: &str) -> HttpMessage {
    remote.respond_with_result(
        &format!("mcp-session-id: {name}\r\n"),
        &json!({"protocolVersion": "2025-11-25", "capabilities": {}}),
    )
}

/// A proxy that has completed the handshake, in the session `one`.
fn initialized_proxy(home: &Home, remote: &MockRemote) -> StdioProxy {
    let mut proxy = start_proxy(home, remote, &[]);
    proxy.send_request("initialize", json!({"clientInfo": {"name": "tester"}}));
    proxy.client_send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    accept_initialize(remote, "one");
    remote.respond_with_status("POST", 202, "");
    remote.respond_with_status("GET", 405, "");
    assert_eq!(proxy.client_receive()["result"]["capabilities"], json!({"tools": {}}));
    proxy
}

fn send_call(proxy: &mut StdioProxy) -> Value {
    proxy.send_request("tools/call", json!({"name": "fetch"})).into()
}

/// Asserts that the next message is an error response to `id` that contains all of `parts`.
#[track_caller]
fn assert_call_fails(proxy: &StdioProxy, id: &Value, parts: &[&str]) {
    let answer = proxy.client_receive();
    assert_eq!(&answer["id"], id);
    assert_contains(answer["error"]["message"].as_str().unwrap(), parts);
}

#[test]
fn a_result_on_a_resumed_stream_is_capped_and_the_session_is_ended() {
    let home = Home::new();
    let remote = MockRemote::start();
    let mut proxy = initialized_proxy(&home, &remote);
    let id = send_call(&mut proxy);
    let (sent, mut stream) = remote.receive("POST");
    assert_eq!(
        [sent.header("mcp-session-id"), sent.header("mcp-protocol-version")],
        [Some("one"), Some("2025-11-25")]
    );
    start_stream(&mut stream, "id: e1\r\nretry: 1\r\ndata:\r\n\r\nid: e2\ndata: {\"torn");
    drop(stream);
    let (resumed, mut stream) = remote.receive("GET");
    assert_eq!(resumed.header("last-event-id"), Some("e1"));
    let text = numbered_lines(9000);
    start_stream(&mut stream, &format!("data: {}\n\n", response(&id, &text_result(&text))));
    let handle = proxy.client_receive_result().assert_capped().assert_says(&["fetch returned"]).handle();
    assert_eq!(home.stored_bytes(&handle), text.as_bytes());
    drop(proxy.process.stdin.take());
    assert_eq!(remote.respond_with_status("DELETE", 200, "").header("mcp-session-id"), Some("one"));
}

#[test]
fn an_expired_session_is_restored_with_the_clients_settings() {
    let example = r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: No valid session ID"}}"#;
    for (status, body) in [(404, ""), (400, example)] {
        let home = Home::new();
        let remote = MockRemote::start();
        let mut proxy = initialized_proxy(&home, &remote);
        proxy.send_request("logging/setLevel", json!({"level": "debug"}));
        remote.respond_with_result("", &json!({}));
        proxy.client_receive();
        let id = send_call(&mut proxy);
        remote.respond_with_status("POST", status, body);
        let opening = accept_initialize(&remote, "two");
        assert_eq!(
            (opening.header("mcp-session-id"), &opening.json()["params"]["clientInfo"]["name"]),
            (None, &json!("tester"))
        );
        remote.respond_with_status("POST", 202, "");
        let mut methods = Vec::new();
        for _ in 0..3 {
            let (sent, mut stream) = remote.receive("");
            assert_eq!(sent.header("mcp-session-id"), Some("two"));
            if sent.head.starts_with("GET") {
                respond(&mut stream, 405, "", "");
                continue;
            }
            methods.push(sent.json()["method"].take());
            respond(&mut stream, 200, "", response(&sent.json()["id"], &text_result("done")).to_string());
        }
        assert_eq!(methods, ["logging/setLevel", "tools/call"]);
        assert_eq!(proxy.client_receive(), response(&id, &text_result("done")));
    }
}

#[test]
fn a_call_that_may_have_run_fails_and_is_never_retried() {
    let home = Home::new();
    let remote = MockRemote::start();
    let mut proxy = initialized_proxy(&home, &remote);
    let json = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";
    for (bytes, words) in [
        (String::new(), "was not repeated"),
        ("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: hello\n\n".into(), "was not repeated"),
        (format!("{json}content-length: 99\r\n\r\n{{"), "was not repeated"),
        (format!("{json}\r\n<html>"), "not JSON"),
        (format!("{json}content-length: {}\r\n\r\n", (256 << 20) + 1), "over 256 MiB"),
        ("HTTP/1.1 503 Busy\r\n\r\ncome\n back".into(), "HTTP 503 Service Unavailable: come back"),
        ("HTTP/1.1 401 No\r\n\r\n".into(), "Run: freeboard login http://127.0.0.1:"),
    ] {
        let id = send_call(&mut proxy);
        remote.receive("POST").1.write_all(bytes.as_bytes()).unwrap();
        assert_call_fails(&proxy, &id, &[words]);
    }
    let id = send_call(&mut proxy);
    remote.respond_with_status(
        "POST",
        404,
        &json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32602, "message": "No such session"}})
            .to_string(),
    );
    assert_call_fails(&proxy, &id, &["No such session"]);
    let id = send_call(&mut proxy);
    let (_, mut stream) = remote.receive("POST");
    start_stream(&mut stream, &format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":NaN}}\n\n"));
    assert_call_fails(&proxy, &id, &["not JSON"]);
    let id = send_call(&mut proxy);
    assert_eq!(remote.respond_with_result("", &text_result("back")).json()["id"], id);
    assert_eq!(proxy.client_receive(), response(&id, &text_result("back")));
}

#[test]
fn secret_headers_come_from_the_environment_and_go_to_no_other_origin() {
    let home = Home::new();
    let remote = MockRemote::start();
    let other = MockRemote::start();
    let mut proxy =
        start_proxy(&home, &remote, &["--header", "Authorization: Bearer ${KEY}!", "--header", "X-Key=KEY"]);
    let id = send_call(&mut proxy);
    respond(&mut remote.receive("POST").1, 307, "location: /moved\r\n", "");
    let (sent, mut stream) = remote.receive("POST /moved");
    assert_eq!(
        [sent.header("authorization"), sent.header("x-key")],
        [Some("Bearer hunter2!"), Some("hunter2")]
    );
    respond(
        &mut stream,
        307,
        &format!("location: {}/hunter2hunter2hunter2hunter2?k=hunter2\r\n", other.url),
        "",
    );
    assert_call_fails(&proxy, &id, &[&format!("redirects to {}/*** (307)", other.url)]);

    let id = proxy.send_request("initialize", json!({})).into();
    remote.respond_with_status("POST", 405, "");
    let (_, mut stream) = remote.receive("GET");
    start_stream(&mut stream, &format!("event: endpoint\ndata: {}\n\n", other.url));
    assert_call_fails(&proxy, &id, &["another origin"]);
    assert!(other.has_no_request() && !proxy.log().contains("hunter2"));

    for (flags, words) in [
        (["--header", "A: ${UNSET}"], "for A, the variable UNSET is not set"),
        (["--header", "hunter2=="], "NAME: TEXT"),
        (["--header", "Bearer hunter2=UNSET"], "UNSET is not set"),
        (["--header", "A=hunter2"], "that it names is not set"),
        (["--header", "hunter2"], "NAME: TEXT"),
        (["--header", "A: hunter2\nB: c"], "line break"),
    ] {
        let output = home.run(&[&["mcp", "--url", &remote.url], &flags[..]].concat(), "");
        assert!(!output.stderr.contains("hunter2"));
        output.assert_usage_error(&[words]);
    }
    home.run(&["mcp", "--url", "http://me:hunter2@127.0.0.1/"], "").assert_usage_error(&["--header"]);
}

#[test]
fn a_stateless_request_gets_its_headers_and_is_cancelled_by_closing() {
    let home = Home::new();
    let remote = MockRemote::start();
    let mut proxy = start_proxy(&home, &remote, &[]);
    let mirrored = |name: &str, kind: &str| json!({"type": kind, "x-mcp-header": name});
    let properties = json!({"a": mirrored("A", "string"), "in": {"properties": {"n": mirrored("N", "integer")}}, "z": mirrored("Z", "boolean")});
    let tools = json!([
        {"name": "sök", "inputSchema": {"properties": properties}},
        {"name": "wrong", "inputSchema": {"properties": {"list": {"items": mirrored("L", "string")}}}},
    ]);
    let id = proxy.send_request(
        "tools/call",
        stateless(json!({"name": "sök", "arguments": {"a": " x", "in": {"n": 42.0}, "z": null}})),
    );
    remote.respond_with_status(
        "POST",
        400,
        r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32020,"message":"Header mismatch"}}"#,
    );
    assert_eq!(
        remote.respond_with_result("", &json!({"tools": tools})).header("mcp-method"),
        Some("tools/list")
    );
    let (sent, mut stream) = remote.receive("POST");
    assert_eq!(
        ["protocol-version", "method", "name", "param-a", "param-n", "param-z"]
            .map(|name| sent.header(&format!("mcp-{name}"))),
        [
            Some("2026-07-28"),
            Some("tools/call"),
            Some("=?base64?c8O2aw==?="),
            Some("=?base64?IHg=?="),
            Some("42"),
            None
        ]
    );
    start_stream(&mut stream, "");
    proxy.client_send(notification("cancelled", json!({"requestId": id})));
    assert_closed(&mut stream);

    proxy.send_request("tools/list", stateless(json!({})));
    remote.respond_with_result("", &json!({"tools": tools}));
    let listed = proxy.client_receive()["result"]["tools"].take();
    assert_eq!(
        listed.as_array().unwrap().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["sök", "freeboard_read"]
    );
}

#[test]
fn the_legacy_sse_transport_is_detected_and_reconnected() {
    let home = Home::new();
    let remote = MockRemote::start();
    let mut proxy = start_proxy(&home, &remote, &[]);
    let probe = proxy.send_request("server/discover", stateless(json!({}))).into();
    remote.respond_with_status(
        "POST",
        400,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Who?"}}"#,
    );
    assert_call_fails(&proxy, &probe, &["Who?"]);
    let open = || {
        remote.respond_with_status("POST /mcp", 404, "");
        let (_, mut stream) = remote.receive("GET");
        start_stream(&mut stream, "event: endpoint\ndata: /post?s=1\n\n");
        let opening = remote.respond_with_status("POST /post?s=1", 202, "").json();
        write!(stream, "event: message\ndata: {}\n\n", response(&opening["id"], &json!({}))).unwrap();
        stream
    };
    let id = proxy.send_request("initialize", json!({}));
    let stream = open();
    assert_eq!(proxy.client_receive()["id"], id);
    let id = send_call(&mut proxy);
    remote.respond_with_status("POST /post", 202, "");
    drop(stream);
    assert_call_fails(&proxy, &id, &["was lost"]);

    let id = send_call(&mut proxy);
    let mut stream = open();
    assert_eq!(
        remote.respond_with_status("POST /post", 202, "").json()["method"],
        "notifications/initialized"
    );
    assert_eq!(remote.respond_with_status("POST /post", 202, "").json()["id"], id);
    write!(stream, "data: {}\n\n", response(&id, &text_result(&numbered_lines(9000)))).unwrap();
    proxy.client_receive_result().assert_capped();
}

#[test]
fn one_read_tool_reaches_both_the_local_and_the_remote_store() {
    let local_home = Home::new();
    let gateway_home = Home::new();
    let server = MockServer::start(Vec::new(), |_, arguments| {
        text_result(&numbered_lines(arguments["n"].as_u64().unwrap() as usize))
    });
    let gateway = HttpProxy::start(&gateway_home, "mcp", &server.command_args());
    let url = format!("http://{}/mcp", gateway.address);
    let mut proxy =
        StdioProxy::spawn(local_home.command(FREEBOARD).args(["mcp", "--max-tokens", "5000", "--url", &url]));
    proxy.send_request("initialize", json!({}));
    proxy.client_receive();
    for (lines, home) in [(9000, &gateway_home), (1200, &local_home)] {
        proxy.send_request("tools/call", json!({"name": "lines", "arguments": {"n": lines}}));
        let handle = proxy.client_receive_result().assert_within(5000, 40_000).handle();
        assert_eq!(home.stored_bytes(&handle), numbered_lines(lines).as_bytes());
        assert_eq!(
            proxy.read(&handle, json!({"lines": "700-700"})).assert_success().data,
            "this is line 700\n"
        );
    }
    proxy.read(&"a".repeat(20), json!({})).assert_error(&["Nothing is stored"]);
    proxy.send_request("tools/list", json!({}));
    assert_eq!(proxy.client_receive()["result"]["tools"].as_array().unwrap().len(), 1);
    proxy.disconnect();
    assert_contains(
        &local_home.run(&["sweep", "--url", &url, "--init"], "").assert_success().stdout,
        &["freeboard_read"],
    );
}
