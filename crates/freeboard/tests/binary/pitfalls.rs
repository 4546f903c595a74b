//! Inputs on which tools of this kind are known to fail.

use std::io::Write;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::http::*;
use crate::support::*;

fn fit(home: &Home, body: &Value, window: &str) -> Value {
    let sent = home.run(&["fit", "--window", window, "--reserve", "1000"], body.to_string()).succeeded();
    assert_has(&sent.stderr, &["cut: new=1"]);
    serde_json::from_str(&sent.stdout).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The tokens in the text of a Chat Completions request.
fn text_tokens(body: &Value) -> usize {
    items(&body["messages"]).iter().filter_map(|message| message["content"].as_str()).map(tokens).sum()
}

#[test]
fn one_huge_field_with_no_list_to_page_is_read_whole_by_following_the_advice() {
    let (home, trace) = (Home::new(), "stack frame ".repeat(12_500));
    let mut proxy = Proxy::start(&home, &[]);
    let view = proxy.text(json!({"id": 7, "trace": trace})).capped().says(&["| .trace |", "| .id | 7 |"]);
    let call = json!({"handle": view.handle(), "jq": ".trace", "lines": "1-"});
    assert!(view.advice().contains(&call), "{}", view.notice);
    let pages = proxy.pages(&view.handle(), call);
    assert!(String::from_iter(pages.into_iter().map(|page| page.within(10_000, 40_000).data)) == trace);
}

#[test]
fn parallel_results_that_each_fit_share_the_room_of_their_turn() {
    let (home, mut body) = (Home::new(), chat("gpt-4o", 0));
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

    let sent = fit(&home, &body, "32000");
    assert!(text_tokens(&sent) <= 31_000);
    let (asked, results) = items(&sent["messages"]).split_at(2);
    assert_eq!((asked, results.len()), (&items(&body["messages"])[..2], 8));
    for (id, result) in results.iter().enumerate() {
        let view = result["content"].as_str().unwrap();
        assert_eq!(result["tool_call_id"], id.to_string());
        assert!((3500..4000).contains(&tokens(view)), "{} tokens", tokens(view));
        assert_eq!(home.raw(&view.split_once("stored whole as ").unwrap().1[..20]), file(id).as_bytes());
    }
}

#[test]
fn output_that_is_one_json_string_is_read_by_its_lines() {
    let home = Home::new();
    let mut proxy = Proxy::start(&home, &[]);
    let handle = proxy.text(json!({"output": numbered_lines(5000)})).capped().handle();
    assert_eq!(proxy.read(&handle, json!({"jq": ".output", "lines": "4000"})).data, "this is line 4000\n");
    let found = proxy.read(&handle, json!({"jq": ".output", "grep": "line 4000$"}));
    assert_has(&found.says(&["1 match in 5,000 lines"]).data, &["\n4000: this is line 4000\n"]);
}

#[test]
fn a_result_expires_only_if_it_is_older_than_an_age_that_was_set() {
    let home = Home::new();
    let view = home.run(&["cap"], numbered_lines(5000));
    let read_after = |minutes: u64, flags: &[&str]| {
        let path = home.path("store/v1/content").join(view.handle());
        let then = SystemTime::now() - Duration::from_secs(minutes * 60);
        std::fs::File::options().write(true).open(path).unwrap().set_modified(then).unwrap();
        home.run(&[&["cap"], flags].concat(), numbered_lines(6000)).succeeded();
        home.run(&[&["read", view.handle(), "--lines", "7"], flags].concat(), "")
    };
    assert_eq!(read_after(365 * 24 * 60, &[]).succeeded().stdout, "this is line 7\n");
    assert_eq!(read_after(59, &["--store-max-age", "1h"]).succeeded().stdout, "this is line 7\n");
    read_after(61, &["--store-max-age", "1h"]).refused(&["expired"]);
}

#[test]
fn a_large_signed_thought_stays_whole_or_goes_with_its_turn() {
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
    let (geminis_task, claudes_task) =
        (json!({"role": "user", "parts": [{"text": "Go."}]}), json!({"role": "user", "content": "Go."}));
    let contents = Value::from_iter([geminis_task].into_iter().chain((0..10).flat_map(gemini)));
    let messages = Value::from_iter([claudes_task].into_iter().chain((0..10).flat_map(claude)));
    for (list, body) in [
        ("contents", json!({"model": "gemini-2.5-pro", "contents": contents})),
        ("messages", json!({"model": "claude-sonnet-4-5", "max_tokens": 500, "messages": messages})),
    ] {
        let of_the_model = |body: &Value| {
            Vec::from_iter(items(&body[list]).iter().filter(|it| it["role"] != "user").cloned())
        };
        let kept = of_the_model(&fit(&Home::new(), &body, "70000"));
        assert!((2..10).contains(&kept.len()), "{} turns of {list}", kept.len());
        assert!(of_the_model(&body).ends_with(&kept), "a thought in {list} was changed");
    }
}

#[test]
fn chinese_is_not_taken_for_a_quarter_of_a_token_a_character() {
    let ideograph = |number: u32| char::from_u32(0x4e00 + number * 7 % 20_000).unwrap();
    for model in ["gpt-4o", "claude-sonnet-4-5", "house-model"] {
        let mut body = chat(model, 10);
        for turn in 0..10_u32 {
            let text = String::from_iter((turn * 4000..(turn + 1) * 4000).map(ideograph));
            body["messages"][2 + 2 * turn as usize]["content"] = text.into();
        }
        let sent = text_tokens(&fit(&Home::new(), &body, "20000"));
        assert!((4000..=19_000).contains(&sent), "{sent} tokens for {model}");
    }
}

#[test]
fn a_prompt_and_the_replys_limit_fit_the_window_together_at_the_first_send() {
    let provider = Provider::start(&[], |_, to| respond(to, 200, "", "{}"));
    for (asked, granted) in [(4000, 4000..=4000), (9000, 5000..=6000)] {
        let (home, mut body) = (Home::new(), chat("gpt-4o", 13));
        body["max_tokens"] = json!(asked);
        assert!((7800..8000).contains(&text_tokens(&body)));
        let gateway = Gateway::start(&home, &provider.url, &["--window", "10000"]);
        let answer = gateway.post("/v1/chat/completions", "k", &body);
        let seen = provider.seen();
        assert_eq!(
            (answer.subject(), answer.header("freeboard-cut").is_some(), seen.len()),
            ("200", true, 1)
        );

        let pluralize = home.run(&["count", "--request"], &seen[0].body).succeeded();
        let prompt = serde_json::from_str::<Value>(&pluralize.stdout).unwrap()["total"].as_u64().unwrap();
        let reply = seen[0].json()["max_tokens"].as_u64().unwrap();
        assert!(granted.contains(&reply) && prompt + reply <= 10_000, "{prompt} and {reply}");
    }
}

#[test]
fn a_stream_with_blocks_of_unknown_types_keeps_its_bytes() {
    let events = concat!(
        "event: message_start\n",
        r#"data: {"type":"message_start", "message":{"id":"m","content":[]}}"#,
        "\n\n: a comment\n\nevent: content_block_start\r\n",
        r#"data: {"type":"content_block_start","index":0,"content_block":{"type":"server_tool_use","input":{}}}"#,
        "\r\n\r\nevent: content_block_delta\n",
        r#"data: {"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{\"q\":\"天气"}}"#,
        "\n\nevent: content_block_start\n",
        r#"data:{"type":"content_block_start","content_block":{"type":"novel","n":9007199254740993,"x":1.50}}"#,
        "\n\nevent: message_stop\n",
        r#"data: {"type":"message_stop"}"#,
        "\n\n",
    );
    let provider = Provider::start(&[], move |_, to| {
        to.set_nodelay(true).unwrap();
        start_stream(to, "");
        // The pieces part the first event, and a character.
        let (start, end) = events.as_bytes().split_at(events.find('天').unwrap() + 1);
        for piece in [&start[..30], &start[30..], end] {
            to.write_all(piece).unwrap();
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    let home = Home::new();
    let gateway = Gateway::start(&home, &provider.url, &["--window", "9000"]);
    let turn = [
        json!({"role": "assistant", "content": numbered_lines(100)}),
        json!({"role": "user", "content": "On."}),
    ];
    for (turns, is_cut) in [(1, false), (20, true)] {
        let task = json!({"role": "user", "content": "Go."});
        let messages =
            Value::from_iter([&task].into_iter().chain(turn.iter().cycle().take(2 * turns)).cloned());
        let body =
            json!({"model": "claude-sonnet-4-5", "max_tokens": 500, "stream": true, "messages": messages});
        let answer = gateway.post("/v1/messages", "k", &body);
        assert_eq!((answer.text().as_str(), answer.header("freeboard-cut").is_some()), (events, is_cut));
    }
}
