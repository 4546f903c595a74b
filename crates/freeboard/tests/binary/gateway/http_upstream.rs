//! `freeboard mcp --listen --url`: stateless replicas in front of a remote server.

use std::io::Write;

use serde_json::json;

use crate::support::http::{HttpMessage, HttpProxy, MockRemote, assert_closed, respond, start_stream};
use crate::support::json_rpc::{request, response, stateless};
use crate::support::{Home, ToolResult, assert_contains, eventually, numbered_lines, orders, text_result};

fn start_replica(home: &Home, remote: &MockRemote, flags: &[&str]) -> HttpProxy {
    HttpProxy::start(home, "mcp", &[&["--url", &remote.url], flags].concat())
}

#[test]
fn small_messages_pass_through_and_client_credentials_are_stripped() {
    let home = Home::new();
    let remote = MockRemote::start();
    let gateway = start_replica(&home, &remote, &[]);
    let headers = "authorization: Bearer mine\r\ncookie: a=b\r\nmcp-session-id: s\r\nmcp-param-x: y\r\ntraceparent: 00-ab\r\n";
    let call = request(1, "tools/call", json!({"name": "t"}));
    let odd = r#"{ "id":1, "result":{"content":[],"n":1e2},"jsonrpc":"2.0"}"#;
    for status in [200, 404] {
        let mut client = gateway.begin_post_mcp(headers, &call);
        let (sent, mut stream) = remote.receive("POST");
        assert_eq!(sent.text(), format!("{call:#}"));
        assert_eq!(
            ["authorization", "cookie", "mcp-session-id", "mcp-param-x", "traceparent"]
                .map(|name| sent.header(name)),
            [None, None, Some("s"), Some("y"), Some("00-ab")]
        );
        respond(&mut stream, status, "mcp-session-id: s\r\nset-cookie: c=d\r\n", odd);
        let received = HttpMessage::read(&mut client);
        assert_eq!((received.status(), &*received.text()), (&*status.to_string(), odd));
        assert_eq!([received.header("mcp-session-id"), received.header("set-cookie")], [Some("s"), None]);
    }
}

#[test]
fn another_replica_caps_a_resumed_stream_with_the_tools_settings() {
    let home = Home::new();
    let remote = MockRemote::start();
    home.write(".config/freeboard/config.toml", "[tools.vault]\nstore = false");
    let [first, second] = [(); 2].map(|()| start_replica(&home, &remote, &[]));
    let mut client = first.begin_post_mcp("", &request(1, "tools/call", json!({"name": "vault"})));
    start_stream(&mut remote.receive("POST").1, "id: e1\nretry: 500\ndata:\n\n");
    let events = HttpMessage::read(&mut client).text();
    assert_contains(&events, &["id: e1", "retry: 500\ndata: \n\n"]);
    assert!(!events.contains("error"));

    let id = events.lines().find_map(|line| line.strip_prefix("id: ")).unwrap();
    let mut client = second.send_head("GET", "/mcp", &format!("last-event-id: {id}\r\n"));
    let (resumed, mut stream) = remote.receive("GET");
    assert_eq!(resumed.header("last-event-id"), Some("e1"));
    start_stream(
        &mut stream,
        &format!("data: {}\n\n", response(&json!(1), &text_result(&numbered_lines(9000)))),
    );
    drop(stream);
    let [mut answer] = HttpMessage::read(&mut client).messages().try_into().unwrap();
    assert!(
        ToolResult::new(answer["result"].take())
            .assert_capped()
            .assert_says(&["vault returned", "not to be stored"])
            .handles()
            .is_empty()
    );
}

#[test]
fn every_call_gets_a_response_when_the_upstream_fails() {
    let home = Home::new();
    let remote = MockRemote::start();
    let gateway = start_replica(&home, &remote, &[]);
    for (bytes, status, words) in [
        ("", "502", "was not repeated"),
        ("HTTP/1.1 200 OK\r\n\r\n<html>", "502", "not a JSON-RPC message"),
        ("HTTP/1.1 401 No\r\nwww-authenticate: Bearer\r\n\r\n", "502", "freeboard login"),
        ("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {", "200", "was not repeated"),
    ] {
        let mut client = gateway.begin_post_mcp("", &request("a", "tools/call", json!({"name": "t"})));
        remote.receive("POST").1.write_all(bytes.as_bytes()).unwrap();
        let received = HttpMessage::read(&mut client);
        assert_eq!(received.status(), status);
        assert_contains(&received.text(), &[r#""id":"a","error""#, words]);
    }
}

#[test]
fn a_disconnect_closes_the_upstream_stream() {
    let home = Home::new();
    let remote = MockRemote::start();
    let gateway = start_replica(&home, &remote, &[]);
    let mut client = gateway.begin_post_mcp("", &request(1, "tools/call", stateless(json!({"name": "t"}))));
    let (_, mut stream) = remote.receive("POST");
    start_stream(&mut stream, "");
    assert_eq!(HttpMessage::read_head(&mut client).header("x-accel-buffering"), Some("no"));
    drop(client);
    assert_closed(&mut stream);
}

#[test]
fn internal_requests_use_the_clients_session() {
    let home = Home::new();
    let remote = MockRemote::start();
    let gateway = start_replica(&home, &remote, &["--max-catalog-tokens", "2000"]);
    let list = || gateway.begin_post_mcp("mcp-session-id: s\r\n", &request(5, "tools/list", json!({})));
    let mut client = list();
    let asked = remote.respond_with_result("", &json!({"tools": [{"name": "t"}]}));
    assert_eq!(asked.header("mcp-session-id"), Some("s"));
    let listed = HttpMessage::read(&mut client).json();
    assert_eq!((&listed["id"], &listed["result"]["tools"][1]["name"]), (&json!(5), &json!("freeboard_read")));
    let mut client = list();
    assert_ne!(remote.respond_with_status("POST", 404, "").json()["id"], asked.json()["id"]);
    assert_eq!(HttpMessage::read(&mut client).status(), "404");
}

#[test]
fn every_replica_recognizes_gemini_cli_by_its_session_id() {
    let home = Home::new();
    let remote = MockRemote::start();
    let [first, second] = [(); 2].map(|()| start_replica(&home, &remote, &[]));
    let mut client = first.begin_post_mcp(
        "",
        &request(
            1,
            "initialize",
            json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": "gemini-cli-mcp-client"}}),
        ),
    );
    remote.respond_with_result("mcp-session-id: s\r\n", &json!({}));
    let session =
        format!("mcp-session-id: {}\r\n", HttpMessage::read(&mut client).header("mcp-session-id").unwrap());
    let mut client = second.begin_post_mcp(&session, &request(2, "tools/call", json!({"name": "t"})));
    let sent = remote.respond_with_result("mcp-session-id: s\r\n", &text_result(&orders(3000).to_string()));
    assert_eq!(sent.header("mcp-session-id"), Some("s"));
    let capped = HttpMessage::read(&mut client);
    assert_eq!(format!("mcp-session-id: {}\r\n", capped.header("mcp-session-id").unwrap()), session);
    let handle = ToolResult::new(capped.json()["result"].take()).handle();
    let read = json!({"name": "freeboard_read", "arguments": {"handle": handle, "jq": ".page.orders[7].id"}});
    let answer =
        ToolResult::new(first.post_mcp(&session, &request(3, "tools/call", read)).json()["result"].take());
    assert_eq!(answer.assert_says(&["The answer"]).json(), 7);
}

#[test]
fn a_response_to_an_unknown_request_is_capped_and_a_non_json_success_passes() {
    let home = Home::new();
    let remote = MockRemote::start();
    let gateway = start_replica(&home, &remote, &[]);
    let mut client = gateway.send_head("GET", "/mcp", "");
    let resource = json!({"contents": [{"uri": "u", "text": numbered_lines(9000)}]});
    start_stream(&mut remote.receive("GET").1, &format!("data: {}\n\n", response(&json!(1), &resource)));
    let received = HttpMessage::read(&mut client).text();
    assert!(received.len() < 10_000 && received.contains("[freeboard]"));
    let mut client = gateway.send_head("DELETE", "/mcp", "");
    remote.respond_with_status("DELETE", 200, "OK");
    assert_eq!(HttpMessage::read(&mut client).status(), "200");
}

#[test]
fn a_glob_that_matches_no_tool_is_logged_with_one_prefix() {
    let home = Home::new();
    let remote = MockRemote::start();
    let gateway = start_replica(&home, &remote, &["--deny-tool", "fnid_*"]);
    let _client = gateway.begin_post_mcp("", &request(1, "tools/list", json!({})));
    remote.respond_with_result("", &json!({"tools": [{"name": "t"}]}));
    eventually(|| {
        gateway.log().contains("no tool matches these patterns of --allow-tool or --deny-tool: fnid_*")
    });
    assert_eq!(gateway.log().matches("freeboard").count(), 1);
}
