//! MCP Apps: what goes to a widget stays whole, and what the model reads is capped.

use serde_json::{Value, json};

use crate::support::http::{HttpMessage, HttpProxy, MockRemote, start_stream};
use crate::support::json_rpc::{request, response, stateless};
use crate::support::{
    FREEBOARD, Home, MockServer, StdioProxy, ToolResult, numbered_lines, orders, text_block, tokens,
};

const APP_TYPE: &str = "text/html;profile=mcp-app";

fn capabilities() -> Value {
    json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": [APP_TYPE]}}})
}

fn host() -> Value {
    json!({"protocolVersion": "2025-11-25", "capabilities": capabilities()})
}

fn tool(name: &str, meta: Value) -> Value {
    json!({"name": name, "description": "Shows orders. ".repeat(60), "inputSchema": {"type": "object"}, "_meta": meta})
}

/// Three pages of them.
fn tools() -> Vec<Value> {
    vec![
        tool("plain", json!({})),
        tool("chart", json!({"ui": {"resourceUri": "ui://chart"}})),
        tool("flat", json!({"ui/resourceUri": "ui://chart"})),
        tool("template", json!({"openai/outputTemplate": "https://widgets.example/table"})),
        tool("shared", json!({"ui": {"visibility": ["model", "app"]}})),
        tool("poll", json!({"ui": {"visibility": ["app"]}})),
        tool("private", json!({"openai/visibility": "private"})),
    ]
}

fn large_result() -> Value {
    json!({"content": [text_block(&numbered_lines(9000))], "structuredContent": orders(3000), "_meta": orders(2000)})
}

fn start_session(home: &Home, server: &MockServer, flags: &[&str], opening: Value) -> StdioProxy {
    let mut proxy =
        StdioProxy::spawn(home.command(FREEBOARD).arg("mcp").args(flags).args(server.command_args()));
    proxy.send_request("initialize", opening);
    proxy.client_receive();
    proxy
}

#[track_caller]
fn assert_only_text_is_capped(result: ToolResult) {
    assert!(result.notice.contains("9,000 lines") && tokens(&result.text()) < 10_000, "{}", result.notice);
    assert!(["structuredContent", "_meta"].iter().all(|key| result.value[key] == large_result()[key]));
}

#[test]
fn a_page_arrives_whole_whatever_marks_it_as_one() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    proxy.exchange("tools/list", json!({}), &json!({"tools": tools()}));
    let page =
        |uri, kind| json!({"uri": uri, "mimeType": kind, "text": numbered_lines(9000), "_meta": {"ui": {}}});
    for (uri, kind) in [
        ("ui://chart", "text/html"),
        ("app://a", APP_TYPE),
        ("app://a", "text/html; charset=utf-8; profile=\"mcp-app\""),
        ("app://a", "text/html+skybridge"),
        ("https://widgets.example/table", "text/html"),
    ] {
        let result = json!({"contents": [page(uri, kind)]});
        assert!(proxy.exchange("resources/read", json!({"uri": uri}), &result) == result, "{uri} {kind}");
    }
    let mixed = json!({"contents": [page("file:///a", "text/plain"), page("ui://chart", APP_TYPE)]});
    let got = proxy.exchange("resources/read", json!({"uri": "file:///a"}), &mixed);
    assert!(got["contents"][0]["text"].as_str().unwrap().starts_with("[freeboard]"));
    assert!(got["contents"].as_array().unwrap().last() == Some(&mixed["contents"][1]));
}

#[test]
fn a_widget_gets_its_data_though_the_client_never_listed_the_tools() {
    let home = Home::new();
    let server = MockServer::start(tools(), |_, _| large_result());
    for opening in [host(), json!({"clientInfo": {"name": "openai-mcp"}})] {
        let mut proxy = start_session(&home, &server, &[], opening);
        for name in ["poll", "private"] {
            assert!(proxy.request_tool(name, json!({})).value == large_result(), "{name}");
        }
        for name in ["chart", "flat", "template", "shared"] {
            assert_only_text_is_capped(proxy.request_tool(name, json!({})));
        }
        for name in ["plain", "unlisted", "unlisted"] {
            proxy.request_tool(name, json!({})).assert_capped();
        }
    }
    assert_eq!(server.received("tools/list").len(), 2 * 2 * 3, "each session lists twice");
}

#[test]
fn a_client_without_apps_shows_everything_to_the_model_so_all_is_capped() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    proxy.exchange("tools/list", json!({"cursor": "2"}), &json!({"tools": tools()}));
    let embedded = json!({"content": [{"type": "resource", "resource": {"uri": "ui://a", "text": numbered_lines(9000)}}]});
    let mut declared = stateless(json!({"name": "chart"}));
    declared["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities();
    assert_only_text_is_capped(ToolResult::new(proxy.exchange(
        "tools/call",
        declared.clone(),
        &large_result(),
    )));
    assert!(proxy.exchange("tools/call", declared, &embedded) == embedded);

    proxy.call_tool_returning("chart", &embedded).assert_capped();
    for name in ["chart", "poll"] {
        proxy.call_tool_returning(name, &large_result()).assert_capped();
    }
    proxy.exchange("resources/read", json!({"uri": "ui://chart"}), &json!({"contents": []}));
    assert_only_text_is_capped(proxy.call_tool_returning("chart", &large_result()));
}

#[test]
fn the_catalog_budget_keeps_widgets_and_hides_their_tools_from_the_model() {
    let home = Home::new();
    let filler = (0..100).map(|number| tool(&format!("filler_{number}"), json!({})));
    let server = MockServer::start(filler.chain(tools()).collect(), |_, _| large_result());
    let mut proxy = start_session(&home, &server, &["--max-catalog-tokens", "800", "--call-through"], host());
    proxy.send_request("tools/list", json!({}));
    let mut listed = proxy.client_receive()["result"]["tools"].as_array().unwrap().clone();
    for tool in &tools()[1..5] {
        assert!(listed.iter().any(|shown| shown["name"] == tool["name"] && shown["_meta"] == tool["_meta"]));
    }
    let whole = Vec::from_iter(listed.extract_if(.., |shown| tools().contains(shown)));
    assert_eq!(whole, tools()[5..]);
    assert!(tokens(&json!(listed).to_string()) <= 800);
    assert_only_text_is_capped(proxy.request_tool("chart", json!({})));
    assert!(proxy.request_tool("poll", json!({})).value == large_result());
    for ours in ["freeboard_tools", "freeboard_call"] {
        proxy.request_tool(ours, json!({"name": "poll"})).assert_error(&["no tool"]);
    }
}

#[test]
fn every_replica_of_a_gateway_knows_a_host_and_its_widgets() {
    let home = Home::new();
    let remote = MockRemote::start();
    let [first, second] = [(); 2].map(|()| HttpProxy::start(&home, "mcp", &["--url", &remote.url]));
    let mut client = first.begin_post_mcp("", &request(1, "initialize", host()));
    remote.respond_with_result("mcp-session-id: s\r\n", &json!({}));
    let session =
        format!("mcp-session-id: {}\r\n", HttpMessage::read(&mut client).header("mcp-session-id").unwrap());
    let call = request(2, "tools/call", json!({"name": "chart"}));
    let mut client = second.begin_post_mcp(&session, &call);
    let listing = remote.respond_with_result("", &json!({"tools": tools()}));
    assert_eq!(
        (&listing.json()["method"], listing.header("mcp-session-id")),
        (&json!("tools/list"), Some("s"))
    );
    remote.respond_with_result("", &large_result());
    assert_only_text_is_capped(ToolResult::new(HttpMessage::read(&mut client).json()["result"].take()));

    // The stream breaks, and is resumed at the replica that has seen no list.
    let mut client = second.begin_post_mcp(&session, &call);
    start_stream(&mut remote.receive("POST").1, "id: 1\ndata: \n\n");
    let events = HttpMessage::read(&mut client).text();
    let id = events.lines().find_map(|line| line.strip_prefix("id: ")).unwrap();
    let mut client = first.send_head("GET", "/mcp", &format!("{session}last-event-id: {id}\r\n"));
    start_stream(
        &mut remote.receive("GET").1,
        &format!("data: {}\n\n", response(&json!(2), &large_result())),
    );
    assert_only_text_is_capped(ToolResult::new(
        HttpMessage::read(&mut client).messages()[0]["result"].take(),
    ));

    let mut client = second.begin_post_mcp("mcp-session-id: other\r\n", &call);
    remote.respond_with_result("", &large_result());
    ToolResult::new(HttpMessage::read(&mut client).json()["result"].take()).assert_capped();
}
