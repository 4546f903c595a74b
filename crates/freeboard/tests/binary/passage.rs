//! `freeboard mcp --listen --url`: replicas that keep nothing.

use std::io::Write;

use serde_json::json;

use crate::support::http::*;
use crate::support::*;

fn replica(home: &Home, far: &Far, flags: &[&str]) -> Gateway {
    Gateway::of(home, "mcp", &[&["--url", &far.url], flags].concat())
}

#[test]
fn what_fits_passes_as_it_is_and_a_clients_credentials_do_not() {
    let (home, far) = (Home::new(), Far::start());
    let gateway = replica(&home, &far, &[]);
    let headers = "authorization: Bearer mine\r\ncookie: a=b\r\nmcp-session-id: s\r\nmcp-param-x: y\r\ntraceparent: 00-ab\r\n";
    let (call, odd) = (
        request(1, "tools/call", json!({"name": "t"})),
        r#"{ "id":1, "result":{"content":[],"n":1e2},"jsonrpc":"2.0"}"#,
    );
    for status in [200, 404] {
        let mut client = gateway.begin(headers, &call);
        let (sent, mut stream) = far.gets("POST");
        assert_eq!(sent.text(), format!("{call:#}"));
        assert_eq!(
            ["authorization", "cookie", "mcp-session-id", "mcp-param-x", "traceparent"]
                .map(|name| sent.header(name)),
            [None, None, Some("s"), Some("y"), Some("00-ab")]
        );
        respond(&mut stream, status, "mcp-session-id: s\r\nset-cookie: c=d\r\n", odd);
        let got = Message::read(&mut client);
        assert_eq!((got.subject(), &*got.text()), (&*status.to_string(), odd));
        assert_eq!([got.header("mcp-session-id"), got.header("set-cookie")], [Some("s"), None]);
    }
}

#[test]
fn another_replica_caps_a_resumed_stream_by_its_tools_settings() {
    let (home, far) = (Home::new(), Far::start());
    home.write(".config/freeboard/config.toml", "[tools.vault]\nstore = false");
    let [first, second] = [(); 2].map(|()| replica(&home, &far, &[]));
    let mut client = first.begin("", &request(1, "tools/call", json!({"name": "vault"})));
    start_stream(&mut far.gets("POST").1, "id: e1\nretry: 500\ndata:\n\n");
    let events = Message::read(&mut client).text();
    assert_has(&events, &["id: e1", "retry: 500\ndata: \n\n"]);
    assert!(!events.contains("error"));

    let id = events.lines().find_map(|line| line.strip_prefix("id: ")).unwrap();
    let mut client = second.without_body("GET", "/mcp", &format!("last-event-id: {id}\r\n"));
    let (resumed, mut stream) = far.gets("GET");
    assert_eq!(resumed.header("last-event-id"), Some("e1"));
    start_stream(
        &mut stream,
        &format!("data: {}\n\n", response(&json!(1), &text_result(&numbered_lines(9000)))),
    );
    drop(stream);
    let [mut answer] = Message::read(&mut client).messages().try_into().unwrap();
    assert!(
        Reply::of(answer["result"].take())
            .capped()
            .says(&["vault returned", "not to be stored"])
            .handles()
            .is_empty()
    );
}

#[test]
fn every_call_gets_an_answer_when_the_upstream_fails() {
    let (home, far) = (Home::new(), Far::start());
    let gateway = replica(&home, &far, &[]);
    for (bytes, status, words) in [
        ("", "502", "was not repeated"),
        ("HTTP/1.1 200 OK\r\n\r\n<html>", "502", "not a JSON-RPC message"),
        ("HTTP/1.1 401 No\r\nwww-authenticate: Bearer\r\n\r\n", "502", "freeboard login"),
        ("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {", "200", "was not repeated"),
    ] {
        let mut client = gateway.begin("", &request("a", "tools/call", json!({"name": "t"})));
        far.gets("POST").1.write_all(bytes.as_bytes()).unwrap();
        let got = Message::read(&mut client);
        assert_eq!(got.subject(), status);
        assert_has(&got.text(), &[r#""id":"a","error""#, words]);
    }
}

#[test]
fn a_client_that_leaves_closes_the_upstreams_stream() {
    let (home, far) = (Home::new(), Far::start());
    let gateway = replica(&home, &far, &[]);
    let mut client = gateway.begin("", &request(1, "tools/call", stateless(json!({"name": "t"}))));
    let (_, mut stream) = far.gets("POST");
    start_stream(&mut stream, "");
    assert_eq!(Message::read_head(&mut client).header("x-accel-buffering"), Some("no"));
    drop(client);
    assert_closed(&mut stream);
}

#[test]
fn what_the_relay_asks_for_itself_goes_in_the_clients_session() {
    let (home, far) = (Home::new(), Far::start());
    let gateway = replica(&home, &far, &["--max-catalog-tokens", "2000"]);
    let list = || gateway.begin("mcp-session-id: s\r\n", &request(5, "tools/list", json!({})));
    let mut client = list();
    let asked = far.answers("", &json!({"tools": [{"name": "t"}]}));
    assert_eq!(asked.header("mcp-session-id"), Some("s"));
    let listed = Message::read(&mut client).json();
    assert_eq!((&listed["id"], &listed["result"]["tools"][1]["name"]), (&json!(5), &json!("freeboard_read")));
    let mut client = list();
    assert_ne!(far.refuses("POST", 404, "").json()["id"], asked.json()["id"]);
    assert_eq!(Message::read(&mut client).subject(), "404");
}

#[test]
fn every_replica_knows_gemini_cli_by_its_session() {
    let (home, far) = (Home::new(), Far::start());
    let [first, second] = [(); 2].map(|()| replica(&home, &far, &[]));
    let mut client = first.begin(
        "",
        &request(
            1,
            "initialize",
            json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": "gemini-cli-mcp-client"}}),
        ),
    );
    far.answers("mcp-session-id: s\r\n", &json!({}));
    let session =
        format!("mcp-session-id: {}\r\n", Message::read(&mut client).header("mcp-session-id").unwrap());
    let mut client = second.begin(&session, &request(2, "tools/call", json!({"name": "t"})));
    let sent = far.answers("mcp-session-id: s\r\n", &text_result(&orders(3000).to_string()));
    assert_eq!(sent.header("mcp-session-id"), Some("s"));
    let capped = Message::read(&mut client);
    assert_eq!(format!("mcp-session-id: {}\r\n", capped.header("mcp-session-id").unwrap()), session);
    let handle = Reply::of(capped.json()["result"].take()).handle();
    let read = json!({"name": "freeboard_read", "arguments": {"handle": handle, "jq": ".page.orders[7].id"}});
    let answer = Reply::of(first.ask(&session, &request(3, "tools/call", read)).json()["result"].take());
    assert_eq!(answer.says(&["The answer"]).json(), 7);
}

#[test]
fn an_answer_to_an_unknown_request_is_capped_by_its_layout_and_a_plain_success_stays_one() {
    let (home, far) = (Home::new(), Far::start());
    let gateway = replica(&home, &far, &[]);
    let mut client = gateway.without_body("GET", "/mcp", "");
    let resource = json!({"contents": [{"uri": "u", "text": numbered_lines(9000)}]});
    start_stream(&mut far.gets("GET").1, &format!("data: {}\n\n", response(&json!(1), &resource)));
    let got = Message::read(&mut client).text();
    assert!(got.len() < 10_000 && got.contains("[freeboard]"));
    let mut client = gateway.without_body("DELETE", "/mcp", "");
    far.refuses("DELETE", 200, "OK");
    assert_eq!(Message::read(&mut client).subject(), "200");
}

#[test]
fn a_glob_that_matches_no_tool_is_logged_with_one_prefix() {
    let (home, far) = (Home::new(), Far::start());
    let gateway = replica(&home, &far, &["--deny-tool", "fnid_*"]);
    let _client = gateway.begin("", &request(1, "tools/list", json!({})));
    far.answers("", &json!({"tools": [{"name": "t"}]}));
    eventually(|| gateway.log().contains("no tool matches: fnid_*"));
    assert_eq!(gateway.log().matches("freeboard").count(), 1);
}
