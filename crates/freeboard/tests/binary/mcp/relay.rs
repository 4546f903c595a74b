//! Everything but an oversized result passes through unchanged.

use serde_json::{Value, json};

use crate::support::json_rpc::notification;
use crate::support::{
    FREEBOARD, Home, StdioProxy, ToolResult, assert_contains, eventually, numbered_lines, orders, text_block,
    text_result,
};

#[test]
fn messages_keep_their_bytes_both_ways() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let from_client = [
        r#"{ "jsonrpc":"2.0", "id":0, "method":"server/discover", "params":{"_meta":{"x":1.10}} }"#,
        r#"{"jsonrpc":"2.0","id":"a\u00e9","method":"tools/call","params":{"name":"t","arguments":{"n":9007199254740993}}}"#,
        r#"{"jsonrpc":"2.0","id":2,"method":"resources/list","params":{"cursor":""}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":77}}"#,
        r#"{"jsonrpc":"2.0","id":0,"result":{"roots":[]}}"#,
        "[{\"jsonrpc\":\"2.0\",\"id\":5,\"method\":\"ping\"} , {\"jsonrpc\":\"2.0\",\"method\":\"novel\"}]\r",
        "not JSON, which is the server's to refuse",
    ];
    for line in from_client {
        proxy.client_send(line);
        assert_eq!(proxy.server_receive(), line);
    }
    let from_server = [
        r#"{"jsonrpc":"2.0","id":0,"method":"roots/list"}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1e0}}"#,
        r#"{"id":0,"error":{"code":-32601,"message":"Method not found"},"jsonrpc":"2.0"}"#,
        r#"{"jsonrpc":"2.0","id":"aé","result":{"content":[{"type":"text","text":"\ud83d"}],"n":123456789012345678901234567890}}"#,
        "[ {\"jsonrpc\":\"2.0\",\"id\":5,\"result\":{}} ]\r",
    ];
    for line in from_server {
        proxy.server_send(line);
        assert_eq!(proxy.client_receive_line(), line);
    }
}

#[test]
fn large_messages_of_other_methods_are_not_capped() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let large = text_result(&numbered_lines(30_000));
    assert_eq!(proxy.exchange("vendor/export", json!({}), &large), large);
    let sampling = json!({"jsonrpc": "2.0", "id": 1, "method": "sampling/createMessage", "params": large});
    proxy.server_send(&sampling);
    assert_eq!(proxy.client_receive(), sampling);
    let waiting = json!({"resultType": "input_required", "requestState": "s".repeat(90_000)});
    assert_eq!(proxy.exchange("tools/call", json!({"name": "t"}), &waiting), waiting);
}

#[test]
fn responses_are_matched_by_id_in_any_order() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--exempt", "export"]);
    let exempt = proxy.begin_call("export");
    let capped = proxy.begin_call("search");
    // The server's own request has the id of a call in flight.
    proxy.server_send(json!({"jsonrpc": "2.0", "id": exempt, "method": "ping"}));
    assert_eq!(proxy.client_receive()["method"], "ping");
    let large = text_result(&numbered_lines(9000));
    ToolResult::new(proxy.answer(capped, "result", &large)).assert_capped().assert_says(&["search returned"]);
    assert_eq!(proxy.answer(exempt, "result", &large), large);
}

#[test]
fn a_result_after_a_cancel_or_without_a_request_is_still_capped() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let id = proxy.begin_call("slow");
    let large = text_result(&numbered_lines(9000));
    proxy.client_send(notification("cancelled", json!({"requestId": id})));
    proxy.server_receive();
    ToolResult::new(proxy.answer(id, "result", &large)).assert_capped().assert_says(&["slow returned"]);
    ToolResult::new(proxy.answer(id, "result", &large)).assert_capped().assert_says(&["A tool returned"]);
}

#[test]
fn a_batch_with_a_read_gets_one_array() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(orders(2000)).handle();
    let call = |id: &str, name: &str| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": {"handle": handle, "jq": ".cursor"}}});
    proxy.client_send(json!([call("ours", "freeboard_read"), call("theirs", "fetch")]));
    assert_eq!(proxy.server_receive(), json!([call("theirs", "fetch")]).to_string());
    proxy.server_send(
        json!([{"jsonrpc": "2.0", "id": "theirs", "result": text_result(&numbered_lines(9000))}]),
    );
    let answers = proxy.client_receive();
    let result = |id: &str| {
        ToolResult::new(
            answers.as_array().unwrap().iter().find(|response| response["id"] == id).unwrap()["result"]
                .clone(),
        )
    };
    assert_eq!(result("ours").data, "after_9");
    result("theirs").assert_capped();

    proxy.client_send(json!([call("alone", "freeboard_read")]));
    assert_eq!(proxy.client_receive()[0]["id"], "alone");
}

#[test]
fn stdout_lines_that_are_not_messages_go_to_stderr() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let id = proxy.begin_call("fetch");
    proxy.server_send(format!(
        "Listening...\n\n42\n[debug] {{\"jsonrpc\":\"2.0\",\"id\":{id}}}\n!log on its own stderr"
    ));
    assert_eq!(proxy.answer(id, "result", &text_result("fine")), text_result("fine"));
    eventually(|| {
        ["Listening...\n", "42\n", "[debug] {", "on its own stderr\n"]
            .iter()
            .all(|line| proxy.log().contains(line))
    });
}

#[test]
fn a_malformed_response_fails_its_call() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let id = proxy.begin_call("fetch");
    proxy.server_send(format!(r#"{{"jsonrpc":"2.0","result":{{"id":9,"mean":NaN}},"id":{id}}}"#));
    let response = proxy.client_receive();
    assert_eq!(response["id"], id);
    assert_contains(response["error"]["message"].as_str().unwrap(), &["not valid JSON at byte 41"]);
}

#[test]
fn a_runaway_read_and_a_stalled_server_block_no_other_request() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(orders(2000)).handle();
    let runaway = proxy.send_request(
        "tools/call",
        json!({"name": "freeboard_read", "arguments": {"handle": handle, "jq": "last(range(1e12))"}}),
    );
    assert_eq!(proxy.exchange("ping", json!({}), &json!({})), json!({}));
    proxy.server_send("!stall\n{\"method\":\"m\"}");
    proxy.client_receive();
    proxy.send_request("tools/call", json!({"name": "upload", "arguments": {"body": "x".repeat(2_000_000)}}));
    assert_eq!(proxy.read(&handle, json!({"jq": ".cursor"})).data, "after_9");
    let mut stopped = proxy.client_receive();
    assert_eq!(stopped["id"], runaway);
    ToolResult::new(stopped["result"].take()).assert_error(&["stopped after 5 seconds"]);
}

#[test]
fn without_a_server_the_read_tool_is_served_in_every_protocol_revision() {
    let home = Home::new();
    let handle = home.run(&["cap"], numbered_lines(9000)).handle().to_owned();
    let mut proxy = StdioProxy::spawn(home.command(FREEBOARD).arg("mcp"));
    let mut ask = |method: &str, params: Value| {
        proxy.send_request(method, params);
        proxy.client_receive()
    };
    assert_eq!(
        ask("initialize", json!({"protocolVersion": "2024-11-05"}))["result"]["protocolVersion"],
        "2024-11-05"
    );
    assert_eq!(
        ask("initialize", json!({"protocolVersion": "1999"}))["result"]["protocolVersion"],
        "2025-11-25"
    );
    assert_eq!(ask("resources/list", json!({}))["error"]["code"], -32601);

    let meta = |revision: &str| json!({"io.modelcontextprotocol/protocolVersion": revision});
    assert_eq!(
        ask("server/discover", json!({"_meta": meta("2026-07-28")}))["result"]["supportedVersions"],
        json!(["2026-07-28"])
    );
    assert_eq!(ask("tools/list", json!({"_meta": meta("2099-01-01")}))["error"]["code"], -32022);
    let listed = &ask("tools/list", json!({"_meta": meta("2026-07-28")}))["result"];
    assert_eq!((&listed["tools"][0]["name"], &listed["ttlMs"]), (&json!("freeboard_read"), &json!(0)));
    let read = json!({"_meta": meta("2026-07-28"), "name": "freeboard_read", "arguments": {"handle": handle, "lines": "7"}});
    assert_eq!(
        ask("tools/call", read)["result"],
        json!({"content": [text_block("this is line 7\n")], "resultType": "complete"})
    );
}
