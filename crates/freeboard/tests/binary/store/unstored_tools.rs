//! `store = false`: nothing of such a call reaches the store.

use serde_json::json;

use crate::support::{Home, StdioProxy, ToolResult, numbered_lines, text_result};

#[test]
fn neither_the_arguments_nor_the_result_are_written_by_any_route() {
    let home = Home::new();
    let config = home.write("config.toml", "[tools.vault]\nstore = false\n");
    let mut proxy = StdioProxy::start(&home, &["--config", config.to_str().unwrap()]);
    let call = json!({"name": "vault", "arguments": {"key": "hunter2"}});
    let text = format!("hunter2\n{}", numbered_lines(9000));
    // The second is for a server that is another freeboard.
    for params in [call.clone(), json!({"name": "freeboard_call", "arguments": call})] {
        let result = proxy.exchange("tools/call", params.clone(), &text_result(&text));
        ToolResult::new(result).assert_says(&["not to be stored"]);
        let id = proxy.send_request("tools/call", params.clone());
        proxy.server_receive();
        proxy.answer(id, "error", &json!({"code": 1, "message": text}));
        proxy.exchange("tools/call", params, &json!({"task": {"taskId": "t"}}));
        proxy.exchange("tasks/result", json!({"taskId": "t"}), &text_result(&text));
    }
    proxy.call_returning_text(numbered_lines(9000)).handle();
    proxy.disconnect();
    for name in home.files("store") {
        let bytes = std::fs::read(home.path("store").join(&name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{name}");
    }
}
