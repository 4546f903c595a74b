//! One budget covers everything that a result can hold.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{
    Home, StdioProxy, ToolResult, assert_contains, numbered_lines, order, orders, text_block, text_result,
    tokens,
};

#[test]
fn token_and_character_limits_are_exact() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-tokens", "300", "--max-chars", "2000"]);
    for (unit, limit) in [(" word", 300), (" ", 2000), ("é", 300)] {
        let max =
            if unit == "é" { (1..).find(|&n| tokens(&unit.repeat(n + 1)) > limit).unwrap() } else { limit };
        assert_eq!(proxy.call_returning_text(unit.repeat(max)).value, text_result(&unit.repeat(max)));
        proxy.call_returning_text(unit.repeat(max + 1)).assert_within(300, 2000).handle();
    }
}

#[test]
fn many_blocks_become_one_document() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let blocks: Value = (0..3000).map(|id| text_block(&order(id).to_string())).collect();
    let handle = proxy
        .call_returning(&json!({"content": blocks}))
        .assert_capped()
        .assert_says(&["3,000 blocks", "array of 3,000 objects"])
        .handle();
    assert_eq!(proxy.read(&handle, json!({"jq": ".[2222]"})).json(), order(2222));

    let text = numbered_lines(9000);
    let handle = proxy
        .call_returning(&json!({"content": text.lines().map(text_block).collect::<Value>()}))
        .assert_capped()
        .handle();
    assert_eq!(home.stored_bytes(&handle), text.trim_end().as_bytes());
}

#[test]
fn an_embedded_resource_is_capped_and_the_other_blocks_are_kept() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let file = json!({"type": "resource", "resource": {"uri": "repo://a.txt", "text": numbered_lines(9000)}});
    let link = json!({"type": "resource_link", "uri": "repo://b", "name": "b"});
    let image = json!({"type": "image", "data": "A".repeat(99_000)});
    let result = json!({"content": [text_block("Downloaded at 4f2a"), file, link, image], "isError": true, "_meta": {"k": 1}});
    let view =
        proxy.call_returning(&result).assert_capped().assert_says(&["repo://a.txt", "Downloaded at 4f2a"]);
    assert_eq!(view.value["content"].as_array().unwrap()[1..], [link, image]);
    assert_eq!((&view.value["isError"], &view.value["_meta"]), (&result["isError"], &result["_meta"]));
    assert_eq!(home.stored_bytes(&view.handle()), numbered_lines(9000).as_bytes());
}

#[test]
fn thousands_of_links_are_capped() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let links: Value = (0..3000)
        .map(|n| json!({"type": "resource_link", "uri": format!("db://row/{n}"), "name": "row"}))
        .collect();
    let view = proxy.call_returning(&json!({"content": links})).assert_capped();
    assert_eq!(view.value["content"].as_array().unwrap().len(), 1);
    assert_eq!(proxy.read(&view.handle(), json!({"jq": ".[2999].uri"})).data, "db://row/2999");
}

#[test]
fn media_passes_in_both_fields_and_other_binary_is_stored_decoded() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let bytes: Vec<u8> = (0..90_000u64).map(|n| ((n * n) >> 3) as u8).collect();
    let data = STANDARD.encode(&bytes);
    let image = json!({"type": "image", "mimeType": "image/png", "data": data});
    let result = json!({"content": [image], "structuredContent": {"content": [image], "url": format!("data:image/png;base64,{data}")}});
    assert_eq!(proxy.call_returning(&result).value, result);

    let blob = |media_type: &str| json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "mimeType": media_type, "blob": data}}]});
    assert_eq!(proxy.call_returning(&blob("audio/wav")).value, blob("audio/wav"));
    assert_eq!(
        home.stored_bytes(&proxy.call_returning(&blob("application/zip")).assert_capped().handle()),
        bytes
    );
}

#[test]
fn both_content_fields_carry_the_view_and_duplicate_data_is_stored_once() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let text = numbered_lines(9000);
    let value = orders(2000);
    let pretty = serde_json::to_string_pretty(&value).unwrap();
    for (text, structured) in
        [(&text, json!({"content": text})), (&pretty, value.clone()), (&pretty, json!({"result": value}))]
    {
        let view = proxy
            .call_returning(&json!({"content": [text_block(text)], "structuredContent": structured}))
            .assert_capped();
        assert_eq!(view.value["structuredContent"], json!({"freeboard": view.notice}));
        assert_eq!(
            view.handles().iter().map(|handle| home.stored_bytes(handle)).collect::<Vec<_>>(),
            [text.as_bytes()]
        );
    }
}

#[test]
fn compacted_json_is_in_both_content_fields() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let value = orders(250);
    let result = json!({"content": [text_block(&serde_json::to_string_pretty(&value).unwrap())], "structuredContent": value});
    let view = proxy
        .call_returning(&result)
        .assert_capped()
        .assert_says(&["compact JSON", "not text to write back"]);
    assert_eq!(view.data, value.to_string());
    assert_eq!(view.value["structuredContent"], json!({"freeboard": view.notice, "data": value}));
}

#[test]
fn content_fields_that_differ_are_both_stored() {
    let home = Home::new();
    for max_tokens in [10_000, 200] {
        let mut proxy = StdioProxy::start(&home, &["--max-tokens", &max_tokens.to_string()]);
        for (text, structured) in [
            (numbered_lines(9000), orders(2000)),
            ("Done.".into(), orders(2000)),
            (numbered_lines(9000), json!({"n": 9})),
        ] {
            let view = proxy
                .call_returning(&json!({"content": [text_block(&text)], "structuredContent": structured}))
                .assert_within(max_tokens, 40_000);
            let mut stored: Vec<_> = view
                .handles()
                .iter()
                .map(|handle| String::from_utf8(home.stored_bytes(handle)).unwrap())
                .collect();
            stored.sort();
            assert_eq!(stored, [text, structured.to_string()]);
        }
    }
}

#[test]
fn structured_content_is_measured_as_a_client_shows_it() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let id = proxy.begin_call("fetch");
    let line = format!(
        r#"{{"id":{id},"result":{{"content":[],"structuredContent":{{"a":{}"{}"}}}}}}"#,
        " ".repeat(50_000),
        r"\u4e2d".repeat(8000)
    );
    proxy.server_send(&line);
    assert_eq!(proxy.client_receive_line(), line);
}

#[test]
fn protocol_errors_are_capped() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let trace = numbered_lines(9000) + "Caused by: no quota";
    let small = json!({"retry": true});
    for (message, data, kept_data) in
        [(trace.as_str(), small.clone(), small), ("Bad request", json!(trace), Value::Null)]
    {
        let id = proxy.begin_call("fetch");
        let error = proxy.answer(id, "error", &json!({"code": -32000, "message": message, "data": data}));
        let view = ToolResult::new(text_result(error["message"].as_str().unwrap()))
            .assert_capped()
            .assert_says(&["fetch failed", "no quota"]);
        assert_eq!((&error["code"], &error["data"]), (&json!(-32000), &kept_data));
        assert_eq!(home.stored_bytes(&view.handle()), trace.as_bytes());
    }
}

#[test]
fn resources_and_prompts_are_capped_in_their_own_formats() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let text = numbered_lines(9000);
    let read = proxy.exchange(
        "resources/read",
        json!({"uri": "a:b"}),
        &json!({"contents": [{"uri": "a:b", "text": text}], "ttlMs": 5}),
    );
    assert_eq!((&read["contents"][0]["uri"], &read["ttlMs"]), (&json!("a:b"), &json!(5)));
    assert_eq!(
        home.stored_bytes(&ToolResult::new(json!({"content": read["contents"]})).assert_capped().handle()),
        text.as_bytes()
    );

    let messages = json!([{"role": "user", "content": text_block(&text)}, {"role": "assistant", "content": text_block(&text)}]);
    let prompt = proxy.exchange("prompts/get", json!({"name": "p"}), &json!({"messages": messages}));
    let handle =
        ToolResult::new(json!({"content": [prompt["messages"][0]["content"]]})).assert_capped().handle();
    assert_eq!(
        home.stored_bytes(&handle),
        format!("--- user ---\n{text}\n--- assistant ---\n{text}").as_bytes()
    );
}

#[test]
fn task_results_are_capped_with_their_tools_settings() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--exempt", "export"]);
    let large = text_result(&numbered_lines(9000));
    proxy.exchange("tools/call", json!({"name": "report", "task": {}}), &json!({"task": {"taskId": "old"}}));
    proxy.exchange("tools/call", json!({"name": "survey"}), &json!({"resultType": "task", "taskId": "new"}));
    proxy.exchange(
        "tools/call",
        json!({"name": "export"}),
        &json!({"resultType": "task", "taskId": "whole"}),
    );
    ToolResult::new(proxy.exchange("tasks/result", json!({"taskId": "old"}), &large))
        .assert_capped()
        .assert_says(&["report returned"]);

    let state = |task: &str| json!({"taskId": task, "status": "completed", "result": large});
    let polled = proxy.exchange("tasks/get", json!({"taskId": "new"}), &state("new"));
    ToolResult::new(polled["result"].clone()).assert_capped().assert_says(&["survey returned"]);
    proxy.server_send(json!({"jsonrpc": "2.0", "method": "notifications/tasks", "params": state("new")}));
    assert_eq!(proxy.client_receive()["params"], polled);
    assert_eq!(proxy.exchange("tasks/get", json!({"taskId": "whole"}), &state("whole")), state("whole"));
}

#[test]
fn content_that_is_not_a_list_is_capped_too() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let text = numbered_lines(9000);
    for content in [json!(text), text_block(&text)] {
        assert_eq!(
            home.stored_bytes(&proxy.call_returning(&json!({"content": content})).assert_capped().handle()),
            text.as_bytes()
        );
    }
}

#[test]
fn a_view_of_blocks_for_different_audiences_has_no_audience() {
    let home = Home::new();
    let block =
        |text: &str, who: &str| json!({"type": "text", "text": text, "annotations": {"audience": [who]}});
    let result = json!({"content": [block(&numbered_lines(9000), "user"), block("Done.", "assistant")]});
    let reply = StdioProxy::start(&home, &[]).exchange("tools/call", json!({"name": "t"}), &result);
    assert_contains(reply["content"][0]["text"].as_str().unwrap(), &["Done."]);
    assert_eq!(reply["content"][0].get("annotations"), None);
}

#[test]
fn a_budget_in_bytes_or_lines_holds_for_results_and_pages() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-bytes", "5kB", "--max-lines", "300"]);
    for (text, limit) in [("नमस्ते दुनिया ".repeat(200), "5,000 bytes"), ("a\n".repeat(700), "300 lines")]
    {
        let view = proxy.call_returning_text(&text).assert_says(&[limit]);
        let pages = proxy.read_all_pages(&view.handle(), json!({"lines": "1-"}));
        assert!(
            pages
                .iter()
                .chain([&view])
                .all(|reply| reply.text().len() <= 5000 && reply.text().lines().count() <= 300)
        );
        assert_eq!(pages.into_iter().map(|page| page.data).collect::<String>(), text);
    }
    assert_eq!(proxy.call_returning_text("a\n".repeat(299)).notice, "");
}
