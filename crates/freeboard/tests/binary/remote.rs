//! `freeboard mcp --url`, in front of a server that the test scripts.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::http::*;
use crate::support::*;

fn bridge(home: &Home, far: &Far, flags: &[&str]) -> Proxy {
    let mut command = home.program(FREEBOARD);
    Proxy::without_puppet(command.env("KEY", "hunter2").args(["mcp", "--url", &far.url]).args(flags))
}

/// The server's side of an opening, which gives the session `name`.
fn admit(far: &Far, name: &str) -> Message {
    far.answers(
        &format!("mcp-session-id: {name}\r\n"),
        &json!({"protocolVersion": "2025-11-25", "capabilities": {}}),
    )
}

fn opened(home: &Home, far: &Far) -> Proxy {
    let mut proxy = bridge(home, far, &[]);
    proxy.ask("initialize", json!({"clientInfo": {"name": "tester"}}));
    proxy.client_sends(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    admit(far, "one");
    far.refuses("POST", 202, "");
    far.refuses("GET", 405, "");
    assert_eq!(proxy.client_gets()["result"]["capabilities"], json!({"tools": {}}));
    proxy
}

fn call(proxy: &mut Proxy) -> Value {
    proxy.ask("tools/call", json!({"name": "fetch"})).into()
}

#[track_caller]
fn fails(proxy: &Proxy, id: &Value, parts: &[&str]) {
    let answer = proxy.client_gets();
    assert_eq!(&answer["id"], id);
    assert_has(answer["error"]["message"].as_str().unwrap(), parts);
}

#[test]
fn a_result_on_a_resumed_stream_is_capped_and_the_session_is_ended() {
    let (home, far) = (Home::new(), Far::start());
    let mut proxy = opened(&home, &far);
    let id = call(&mut proxy);
    let (sent, mut stream) = far.gets("POST");
    assert_eq!(
        [sent.header("mcp-session-id"), sent.header("mcp-protocol-version")],
        [Some("one"), Some("2025-11-25")]
    );
    start_stream(&mut stream, "id: e1\r\nretry: 1\r\ndata:\r\n\r\nid: e2\ndata: {\"torn");
    drop(stream);
    let (resumed, mut stream) = far.gets("GET");
    assert_eq!(resumed.header("last-event-id"), Some("e1"));
    let text = numbered_lines(9000);
    start_stream(&mut stream, &format!("data: {}\n\n", response(&id, &text_result(&text))));
    let handle = Reply::of(proxy.client_gets()["result"].take()).capped().says(&["fetch returned"]).handle();
    assert_eq!(home.raw(&handle), text.as_bytes());
    drop(proxy.process.stdin.take());
    assert_eq!(far.refuses("DELETE", 200, "").header("mcp-session-id"), Some("one"));
}

#[test]
fn an_expired_session_is_restored_with_what_the_client_had_set() {
    let example = r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: No valid session ID"}}"#;
    for (status, body) in [(404, ""), (400, example)] {
        let (home, far) = (Home::new(), Far::start());
        let mut proxy = opened(&home, &far);
        proxy.ask("logging/setLevel", json!({"level": "debug"}));
        far.answers("", &json!({}));
        proxy.client_gets();
        let id = call(&mut proxy);
        far.refuses("POST", status, body);
        let opening = admit(&far, "two");
        assert_eq!(
            (opening.header("mcp-session-id"), &opening.json()["params"]["clientInfo"]["name"]),
            (None, &json!("tester"))
        );
        far.refuses("POST", 202, "");
        let mut methods = Vec::new();
        for _ in 0..3 {
            let (sent, mut stream) = far.gets("");
            assert_eq!(sent.header("mcp-session-id"), Some("two"));
            if sent.head.starts_with("GET") {
                respond(&mut stream, 405, "", "");
                continue;
            }
            methods.push(sent.json()["method"].take());
            respond(&mut stream, 200, "", response(&sent.json()["id"], &text_result("done")).to_string());
        }
        assert_eq!(methods, ["logging/setLevel", "tools/call"]);
        assert_eq!(proxy.client_gets(), response(&id, &text_result("done")));
    }
}

#[test]
fn a_call_that_may_have_run_fails_and_is_never_repeated() {
    let (home, far) = (Home::new(), Far::start());
    let mut proxy = opened(&home, &far);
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
        let id = call(&mut proxy);
        far.gets("POST").1.write_all(bytes.as_bytes()).unwrap();
        fails(&proxy, &id, &[words]);
    }
    let id = call(&mut proxy);
    far.refuses(
        "POST",
        404,
        &json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32602, "message": "No such session"}})
            .to_string(),
    );
    fails(&proxy, &id, &["No such session"]);
    let id = call(&mut proxy);
    let (_, mut stream) = far.gets("POST");
    start_stream(&mut stream, &format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":NaN}}\n\n"));
    fails(&proxy, &id, &["not JSON"]);
    let id = call(&mut proxy);
    assert_eq!(far.answers("", &text_result("back")).json()["id"], id);
    assert_eq!(proxy.client_gets(), response(&id, &text_result("back")));
}

#[test]
fn secrets_come_from_the_environment_and_stay_with_their_origin() {
    let (home, far, other) = (Home::new(), Far::start(), Far::start());
    let mut proxy =
        bridge(&home, &far, &["--header", "Authorization: Bearer ${KEY}!", "--header", "X-Key=KEY"]);
    let id = call(&mut proxy);
    respond(&mut far.gets("POST").1, 307, "location: /moved\r\n", "");
    let (sent, mut stream) = far.gets("POST /moved");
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
    fails(&proxy, &id, &[&format!("redirects to {}/*** (307)", other.url)]);

    let id = proxy.ask("initialize", json!({})).into();
    far.refuses("POST", 405, "");
    let (_, mut stream) = far.gets("GET");
    start_stream(&mut stream, &format!("event: endpoint\ndata: {}\n\n", other.url));
    fails(&proxy, &id, &["another origin"]);
    assert!(other.is_quiet() && !proxy.log().contains("hunter2"));

    for (flags, words) in [
        (["--header", "A: ${UNSET}"], "for A, the variable UNSET is not set"),
        (["--header", "hunter2=="], "NAME: TEXT"),
        (["--header", "Bearer hunter2=UNSET"], "UNSET is not set"),
        (["--header", "A=hunter2"], "that it names is not set"),
        (["--header", "hunter2"], "NAME: TEXT"),
        (["--header", "A: hunter2\nB: c"], "line break"),
    ] {
        let ran = home.run(&[&["mcp", "--url", &far.url], &flags[..]].concat(), "");
        assert!(!ran.stderr.contains("hunter2"));
        ran.refused(&[words]);
    }
    home.run(&["mcp", "--url", "http://me:hunter2@127.0.0.1/"], "").refused(&["--header"]);
}

#[test]
fn a_stateless_request_gets_its_headers_and_is_cancelled_by_closing() {
    let (home, far) = (Home::new(), Far::start());
    let mut proxy = bridge(&home, &far, &[]);
    let mirrored = |name: &str, kind: &str| json!({"type": kind, "x-mcp-header": name});
    let properties = json!({"a": mirrored("A", "string"), "in": {"properties": {"n": mirrored("N", "integer")}}, "z": mirrored("Z", "boolean")});
    let tools = json!([
        {"name": "sök", "inputSchema": {"properties": properties}},
        {"name": "wrong", "inputSchema": {"properties": {"list": {"items": mirrored("L", "string")}}}},
    ]);
    let id = proxy.ask(
        "tools/call",
        stateless(json!({"name": "sök", "arguments": {"a": " x", "in": {"n": 42.0}, "z": null}})),
    );
    far.refuses(
        "POST",
        400,
        r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32020,"message":"Header mismatch"}}"#,
    );
    assert_eq!(far.answers("", &json!({"tools": tools})).header("mcp-method"), Some("tools/list"));
    let (sent, mut stream) = far.gets("POST");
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
    proxy.client_sends(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    assert_closed(&mut stream);

    proxy.ask("tools/list", stateless(json!({})));
    far.answers("", &json!({"tools": tools}));
    let listed = proxy.client_gets()["result"]["tools"].take();
    assert_eq!(
        Vec::from_iter(listed.as_array().unwrap().iter().map(|tool| &tool["name"])),
        ["sök", "freeboard_read"]
    );
}

#[test]
fn the_oldest_transport_is_found_and_opened_again_when_it_breaks() {
    let (home, far) = (Home::new(), Far::start());
    let mut proxy = bridge(&home, &far, &[]);
    let probe = proxy.ask("server/discover", stateless(json!({}))).into();
    far.refuses("POST", 400, r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Who?"}}"#);
    fails(&proxy, &probe, &["Who?"]);
    let open = || {
        far.refuses("POST /mcp", 404, "");
        let (_, mut stream) = far.gets("GET");
        start_stream(&mut stream, "event: endpoint\ndata: /post?s=1\n\n");
        let opening = far.refuses("POST /post?s=1", 202, "").json();
        write!(stream, "event: message\ndata: {}\n\n", response(&opening["id"], &json!({}))).unwrap();
        stream
    };
    let id = proxy.ask("initialize", json!({}));
    let stream = open();
    assert_eq!(proxy.client_gets()["id"], id);
    let id = call(&mut proxy);
    far.refuses("POST /post", 202, "");
    drop(stream);
    fails(&proxy, &id, &["was lost"]);

    let id = call(&mut proxy);
    let mut stream = open();
    assert_eq!(far.refuses("POST /post", 202, "").json()["method"], "notifications/initialized");
    assert_eq!(far.refuses("POST /post", 202, "").json()["id"], id);
    write!(stream, "data: {}\n\n", response(&id, &text_result(&numbered_lines(9000)))).unwrap();
    Reply::of(proxy.client_gets()["result"].take()).capped();
}

#[test]
fn one_read_tool_reaches_the_near_store_and_the_far() {
    let (near, far) = (Home::new(), Home::new());
    let server = Server::start(Vec::new(), |_, arguments| {
        text_result(&numbered_lines(arguments["n"].as_u64().unwrap() as usize))
    });
    let gateway = Gateway::of(&far, "mcp", &server.command());
    let url = format!("http://{}/mcp", gateway.address);
    let mut proxy =
        Proxy::without_puppet(near.program(FREEBOARD).args(["mcp", "--max-tokens", "5000", "--url", &url]));
    proxy.ask("initialize", json!({}));
    proxy.client_gets();
    for (lines, home) in [(9000, &far), (1200, &near)] {
        proxy.ask("tools/call", json!({"name": "lines", "arguments": {"n": lines}}));
        let handle = Reply::of(proxy.client_gets()["result"].take()).within(5000, 40_000).handle();
        assert_eq!(home.raw(&handle), numbered_lines(lines).as_bytes());
        assert_eq!(proxy.read(&handle, json!({"lines": "700-700"})).succeeded().data, "this is line 700\n");
    }
    proxy.read(&"a".repeat(20), json!({})).failed(&["Nothing is stored"]);
    proxy.ask("tools/list", json!({}));
    assert_eq!(proxy.client_gets()["result"]["tools"].as_array().unwrap().len(), 1);
    proxy.leave();
    assert_has(&near.run(&["sweep", "--url", &url, "--init"], "").succeeded().stdout, &["freeboard_read"]);
}
