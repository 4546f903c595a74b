//! `freeboard fit` and `freeboard count --request`.

use serde_json::{Value, json};

use super::{items, text_tokens};
use crate::support::{Home, Output, assert_contains, chat_request, numbered_lines, tokens};

fn fit(home: &Home, body: &Value, flags: &[&str]) -> Output {
    home.run(&[&["fit"], flags].concat(), body.to_string())
}

fn first_handle(sent: &str) -> &str {
    &sent.split_once("Stored as ").unwrap().1[..20]
}

/// Fits `body` to `window`, asserts that it had to be cut, and returns the fitted request.
fn cut_to_window(home: &Home, body: &Value, window: &str) -> Value {
    let sent = home.run(&["fit", "--window", window, "--reserve", "1000"], body.to_string()).assert_success();
    assert_contains(&sent.stderr, &["cut: new=1"]);
    sent.json()
}

#[test]
fn a_request_that_fits_keeps_its_bytes_and_an_unknown_model_gets_a_warning() {
    let home = Home::new();
    let odd = r#"{ "model": "gpt-4o", "n": 9007199254740993, "messages": [ {"role": "user", "content": "\u0068i"} ] }"#;
    assert_eq!(home.run(&["fit"], odd).assert_success().stdout, odd);
    let unknown = fit(&home, &chat_request("house-model", 30), &[]).assert_success();
    assert_eq!(unknown.stdout, chat_request("house-model", 30).to_string());
    assert_contains(&unknown.stderr, &["house-model", "--window"]);
}

#[test]
fn the_window_comes_from_the_model_table_and_explain_lists_each_part() {
    let home = Home::new();
    let output = fit(&home, &chat_request("gpt-4", 30), &["--explain"]).assert_success();
    assert_contains(
        &output.stderr,
        &["stub     result of cat", "kept     user text", "in all, for a budget of 6,144"],
    );
    let counts = home.run(&["count", "--request"], &output.stdout).json();
    let parts = counts
        .as_object()
        .unwrap()
        .iter()
        .filter(|(key, _)| *key != "total")
        .filter_map(|(_, count)| count.as_u64());
    assert!(
        counts["total"] == parts.sum::<u64>()
            && counts["total"].as_u64() <= Some(6144)
            && counts["api"] == "chat"
    );
    assert_eq!(
        home.stored_bytes(first_handle(&output.stdout)),
        format!("file 0\n{}", numbered_lines(100)).as_bytes()
    );
}

#[test]
fn bad_input_and_an_unfittable_request_have_different_exit_codes() {
    let home = Home::new();
    home.run(&["fit"], "{").assert_usage_error(&["not valid JSON"]);
    fit(&home, &chat_request("gpt-4o", 1), &["--api", "gemini"]).assert_usage_error(&["gemini"]);
    fit(&home, &chat_request("gpt-4o", 1), &["--window", "900", "--reserve", "900"])
        .assert_usage_error(&["Lower --reserve"]);
    let output = fit(&home, &chat_request("gpt-4o", 1), &["--window", "50"]);
    assert_eq!((output.status, output.stdout.as_str()), (Some(3), ""));
    assert_contains(&output.stderr, &["the limit is 38", "tools "]);
}

#[cfg(unix)]
#[test]
fn cut_records_outlive_evicted_content_within_the_store_budget() {
    let home = Home::new();
    let small = ["--store-max-size", "400kB"];
    let flags = [&small[..], &["--window", "8000"]].concat();
    let first = fit(&home, &chat_request("gpt-4o", 12), &flags).assert_success().stdout;
    for lines in 5000..5010 {
        home.run(&[&["cap"], &small[..]].concat(), numbered_lines(lines)).assert_success();
        assert!(home.store_disk_usage() <= 400_000);
    }
    assert_ne!(home.run(&["read", first_handle(&first), "--raw"], "").status, Some(0));
    let next = fit(&home, &chat_request("gpt-4o", 13), &flags).assert_success().stdout;
    assert!(next.starts_with(first.split_once("],\"tools\"").unwrap().0));
    assert!(home.stored_bytes(first_handle(&first)).starts_with(b"file 0\n"));

    for model in 0..60 {
        fit(&home, &chat_request(&format!("model-{model}"), 12), &flags).assert_success();
        assert!(home.store_disk_usage() <= 400_000);
    }
    home.run(&["store", "clear"], "").assert_success();
    assert!(!home.path("store/v1/records").exists());
}

#[test]
fn an_unwritable_store_does_not_fail_the_request() {
    let home = Home::new();
    home.write("store", "a file");
    let sent = fit(&home, &chat_request("gpt-4", 30), &[]).assert_success().stdout;
    assert!(sent.contains("It was not kept") && !sent.contains("Stored as"));
}

#[test]
fn parallel_tool_results_share_the_tokens_of_their_turn() {
    let home = Home::new();
    let mut body = chat_request("gpt-4o", 0);
    let file = |id: usize| format!("file {id}\n{}", numbered_lines(1500));
    let function = json!({"name": "cat", "arguments": "{}"});
    let calls =
        (0..8).map(|id: usize| json!({"id": id.to_string(), "type": "function", "function": function}));
    let messages = body["messages"].as_array_mut().unwrap();
    messages.push(json!({"role": "assistant", "tool_calls": Value::from_iter(calls)}));
    messages.extend(
        (0..8).map(|id: usize| json!({"role": "tool", "tool_call_id": id.to_string(), "content": file(id)})),
    );
    assert!(tokens(&file(0)) < 10_000);

    let sent = cut_to_window(&home, &body, "32000");
    assert!(text_tokens(&sent) <= 31_000);
    let (asked, results) = items(&sent["messages"]).split_at(2);
    assert_eq!((asked, results.len()), (&items(&body["messages"])[..2], 8));
    for (id, result) in results.iter().enumerate() {
        let view = result["content"].as_str().unwrap();
        assert_eq!(result["tool_call_id"], id.to_string());
        assert!((3500..4000).contains(&tokens(view)), "{} tokens", tokens(view));
        assert_eq!(
            home.stored_bytes(&view.split_once("stored whole as ").unwrap().1[..20]),
            file(id).as_bytes()
        );
    }
}

#[test]
fn a_large_signed_thinking_block_is_kept_whole_or_dropped_with_its_turn() {
    let thought = |number: usize| format!("thought {number}\n{}", numbered_lines(1200));
    let gemini = |number: usize| {
        let signed =
            json!({"text": thought(number), "thought": true, "thoughtSignature": format!("s{number}")});
        let result =
            json!({"functionResponse": {"name": "cat", "response": {"output": numbered_lines(400)}}});
        [
            json!({"role": "model", "parts": [signed, {"functionCall": {"name": "cat", "args": {}}}]}),
            json!({"role": "user", "parts": [result]}),
        ]
    };
    let claude = |number: usize| {
        let id = format!("t{number}");
        let signed = json!({"type": "thinking", "thinking": thought(number), "signature": id});
        let call = json!({"type": "tool_use", "id": id, "name": "cat", "input": {}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": numbered_lines(400)});
        [
            json!({"role": "assistant", "content": [signed, call]}),
            json!({"role": "user", "content": [result]}),
        ]
    };
    let geminis_task = json!({"role": "user", "parts": [{"text": "Go."}]});
    let claudes_task = json!({"role": "user", "content": "Go."});
    let contents = Value::from_iter([geminis_task].into_iter().chain((0..10).flat_map(gemini)));
    let messages = Value::from_iter([claudes_task].into_iter().chain((0..10).flat_map(claude)));
    for (list, body) in [
        ("contents", json!({"model": "gemini-2.5-pro", "contents": contents})),
        ("messages", json!({"model": "claude-sonnet-4-5", "max_tokens": 500, "messages": messages})),
    ] {
        let of_the_model = |body: &Value| {
            items(&body[list]).iter().filter(|message| message["role"] != "user").cloned().collect::<Vec<_>>()
        };
        let kept = of_the_model(&cut_to_window(&Home::new(), &body, "70000"));
        assert!((2..10).contains(&kept.len()), "{} turns of {list}", kept.len());
        assert!(of_the_model(&body).ends_with(&kept), "a thought in {list} was changed");
    }
}

#[test]
fn chinese_text_is_not_estimated_at_four_characters_per_token() {
    let ideograph = |number: u32| char::from_u32(0x4e00 + number * 7 % 20_000).unwrap();
    for model in ["gpt-4o", "claude-sonnet-4-5", "house-model"] {
        let mut body = chat_request(model, 10);
        for turn in 0..10_u32 {
            let text: String = (turn * 4000..(turn + 1) * 4000).map(ideograph).collect();
            body["messages"][2 + 2 * turn as usize]["content"] = text.into();
        }
        let sent = text_tokens(&cut_to_window(&Home::new(), &body, "20000"));
        assert!((3500..=19_000).contains(&sent), "{sent} tokens for {model}");
    }
}
