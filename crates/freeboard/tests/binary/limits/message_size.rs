//! The largest and the most deeply nested messages.

use serde_json::json;

use crate::support::boundary::MAX_MESSAGE_BYTES;
use crate::support::{Home, StdioProxy, assert_contains};

/// A response of exactly `len` bytes, with its id last.
fn response_of_len(id: u64, len: usize) -> String {
    let head = r#"{"jsonrpc":"2.0","result":{"id":0,"content":[{"type":"text","text":""#;
    let tail = format!(r#""}}]}},"id":{id}}}"#);
    let unit = r#"a line that says \"id\":0 and goes on for a while\n"#;
    let fill_len = len - head.len() - tail.len();
    [head, &unit.repeat(fill_len / unit.len()), &"x".repeat(fill_len % unit.len()), &tail].concat()
}

#[test]
fn a_message_at_the_limit_gets_a_view_and_one_byte_more_fails_only_its_call() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let fitting = proxy.begin_call("a");
    let too_large = proxy.begin_call("b");
    proxy.server_send(response_of_len(too_large, MAX_MESSAGE_BYTES + 1));
    let rejection = proxy.client_receive();
    assert_eq!(rejection["id"], too_large);
    assert_contains(rejection["error"]["message"].as_str().unwrap(), &["268,435,457 bytes", "256 MiB"]);

    proxy.server_send(response_of_len(fitting, MAX_MESSAGE_BYTES));
    let handle = proxy.client_receive_result().assert_capped().handle();
    assert_eq!(
        proxy.read(&handle, json!({"lines": "5000000"})).data,
        "a line that says \"id\":0 and goes on for a while\n"
    );
}

#[test]
fn deeply_nested_json_gets_a_view_and_can_be_queried() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let deep = format!("{}\"needle\"{}", r#"{"a":["#.repeat(200_000), "]}".repeat(200_000));
    let id = proxy.begin_call("fetch");
    proxy.server_send(format!(r#"{{"id":{id},"result":{{"content":[],"structuredContent":{deep}}}}}"#));
    let view = proxy.client_receive_result().assert_capped();
    assert_eq!(home.stored_bytes(&view.handle()), deep.as_bytes());
    for call in &view.suggestions() {
        proxy.call_read_tool(call).assert_success().assert_within(10_000, 40_000);
    }
    assert_contains(&proxy.read(&view.handle(), json!({"grep": "needle"})).data, &["needle"]);
    assert_eq!(proxy.read(&view.handle(), json!({"jq": ".a[0] | keys"})).data, r#"["a"]"#);
}

#[test]
fn a_file_over_the_limit_is_rejected_without_being_read() {
    let home = Home::new();
    std::fs::File::create(home.path("huge")).unwrap().set_len(MAX_MESSAGE_BYTES as u64 + 1).unwrap();
    home.run(&["cap", "huge"], "").assert_usage_error(&["over the limit of 256 MiB"]);
}
