//! Limits on a request to a model.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::boundary::{
    long_replies_request, png, run_limited, start_limited_http_proxy, text_of_tokens,
};
use crate::support::http::{CHAT_PATH, HttpMessage, MockProvider, MockRemote, start_stream};
use crate::support::{Home, Output, assert_contains, chat_request, numbered_lines, responses_request};

fn fit(body: &Value, flags: &[&str]) -> Output {
    run_limited(&Home::new(), &[&["fit"], flags].concat(), body.to_string()).assert_success()
}

fn total_tokens(body: &str) -> usize {
    let counts = run_limited(&Home::new(), &["count", "--request"], body).assert_success();
    counts.json()["total"].as_u64().unwrap() as usize
}

#[test]
fn a_request_at_its_budget_keeps_its_bytes_and_one_token_or_byte_more_is_cut() {
    let body = chat_request("gpt-4o", 10);
    let total = total_tokens(&body.to_string());
    for (flag, min) in [("--window", total + 500), ("--max-request-size", body.to_string().len())] {
        let within = |max: usize| fit(&body, &["--reserve", "500", flag, &max.to_string()]);
        assert_eq!(within(min).stdout, body.to_string());
        let cut = within(min - 1);
        assert_contains(&cut.stderr, &["cut: new=1"]);
        assert!(cut.stdout.len() < body.to_string().len());
    }
}

#[test]
fn the_reserve_is_max_tokens_or_4096_and_at_most_a_quarter_of_the_window() {
    for (model, window, reply, budget) in [
        ("gpt-4o", "16388", None, "12,292"),
        ("gpt-4o", "16384", None, "12,288"),
        ("gpt-4o", "16380", None, "12,285"),
        ("gpt-4o", "20000", Some(4999), "15,001"),
        ("gpt-4o", "20000", Some(5001), "15,000"),
        // With its own window, and with no other, this one keeps 128,000.
        ("gpt-5", "400000", None, "272,000"),
        ("gpt-5", "399999", None, "395,903"),
    ] {
        let mut body = chat_request(model, 1);
        if let Some(reply) = reply {
            body["max_tokens"] = json!(reply);
        }
        let explained = fit(&body, &["--explain", "--window", window]).stderr;
        assert_contains(&explained, &[&format!("for a budget of {budget}\n")]);
    }
}

#[test]
fn a_result_over_a_third_of_the_budget_becomes_a_view() {
    for (size, stays) in [(3000, true), (3001, false)] {
        let mut body = chat_request("gpt-4o", 12);
        body["messages"][24]["content"] = text_of_tokens(size).into();
        let sent = fit(&body, &["--window", "9500", "--reserve", "500"]);
        assert_contains(&sent.stderr, &["budget=9000", if stays { "views=0" } else { "views=1" }]);
        assert_eq!(sent.stdout.contains(&text_of_tokens(size)), stays);
    }
}

/// A request with `count` images in its task. The last is `width` pixels wide.
fn with_images(model: &str, count: usize, width: u32) -> String {
    let small = png(1, 1, 0);
    let last = png(width, 1, 0);
    let parts = Value::from_iter(std::iter::repeat_n(&small, count - 1).chain([&last]).map(|data| {
        if model.starts_with("claude") {
            json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
        } else if model.starts_with("gemini") {
            json!({"inlineData": {"mimeType": "image/png", "data": data}})
        } else {
            json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{data}")}})
        }
    }));
    let (list, key) =
        if model.starts_with("gemini") { ("contents", "parts") } else { ("messages", "content") };
    json!({"model": model, list: [{"role": "user", key: parts}]}).to_string()
}

#[test]
fn each_provider_has_its_image_count_limit() {
    for (model, flags, width, max) in [
        ("claude-sonnet-4-5", ["--window", "200000"], 2000, 100),
        ("claude-sonnet-4-5", ["--window", "200001"], 2000, 600),
        ("claude-sonnet-4-5", ["--window", "200000"], 2001, 20),
        ("gemini-2.5-pro", ["--window", "9000000"], 1, 3000),
        ("gpt-4o", ["--window", "2000000"], 1, 500),
        ("gpt-4o", ["--max-images", "3"], 1, 3),
    ] {
        let [at, over] = [max, max + 1].map(|count| with_images(model, count, width));
        let args = [&["fit"], &flags[..]].concat();
        assert_eq!(run_limited(&Home::new(), &args, &at).assert_success().stdout, at);
        let cut = run_limited(&Home::new(), &args, &over).assert_success();
        assert_eq!(cut.stdout.matches("image/png").count(), max, "{model}");
    }
}

#[test]
fn thinking_from_before_a_cut_is_dropped_from_claude_5_1_on() {
    let turn = |number: usize| {
        let id = format!("t{number}");
        let thinking = json!({"type": "thinking", "thinking": "Next.", "signature": id});
        let call = json!({"type": "tool_use", "id": id, "name": "cat", "input": {}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": numbered_lines(400)});
        [
            json!({"role": "assistant", "content": [thinking, call]}),
            json!({"role": "user", "content": [result]}),
        ]
    };
    let task = json!({"role": "user", "content": "Go."});
    let messages = Value::from_iter([task].into_iter().chain((0..10).flat_map(turn)));
    for (model, kept) in [("claude-opus-5", 10), ("claude-opus-5-1", 0)] {
        let sent =
            fit(&json!({"model": model, "max_tokens": 500, "messages": messages}), &["--window", "20000"]);
        assert_contains(&sent.stderr, &["cut: new=1"]);
        assert_eq!(sent.stdout.matches("\"signature\"").count(), kept, "{model}");
    }
}

#[test]
fn a_cut_targets_60_percent_of_the_free_tokens_or_70_of_the_budget_for_user_text() {
    let turn = [
        json!({"role": "assistant", "content": "Ok."}),
        json!({"role": "user", "content": numbered_lines(250)}),
    ];
    let task = json!({"role": "user", "content": "Go."});
    let messages = Value::from_iter([task].into_iter().chain(std::iter::repeat_n(turn, 8).flatten()));
    // Of the first, 156 tokens cannot be removed, and the rest goes in turns of 123. It leaves 9% of the budget
    // to an index, which has nothing to list here, and 70 tokens to the suggested search.
    for (body, target) in [
        (long_replies_request(100, 100), 156 + (10_000 - 156) * 60 / 100 - 900 - 70),
        (json!({"model": "gpt-4o", "messages": messages}), 7000),
    ] {
        let left = total_tokens(&fit(&body, &["--window", "10000", "--reserve", "0"]).stdout);
        assert!((target - 122..=target).contains(&left), "{left} tokens for {target}");
    }
}

#[test]
fn the_headers_of_a_stream_are_held_200_ms_for_an_overflow_error() {
    let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n";
    let rejection =
        "data: {\"error\":{\"message\":\"This model's maximum context length is 9000 tokens.\"}}\n\n";
    for (at_once, later, sends) in [(rejection, "", 2), ("", rejection, 1)] {
        let home = Home::new();
        let remote = MockRemote::start();
        let gateway =
            start_limited_http_proxy(&home, "llm", &["--upstream", &remote.url, "--window", "128000"]);
        let body = chat_request("gpt-4o", 30).to_string();
        let mut client = gateway.send(&gateway.build_post(CHAT_PATH, "", body.as_bytes()));
        let (_, mut stream) = remote.receive("POST");
        let started = Instant::now();
        stream.write_all([head, at_once].concat().as_bytes()).unwrap();
        for _ in 1..sends {
            start_stream(&mut remote.receive("POST").1, "data: [DONE]\n\n");
        }
        let mut received = HttpMessage::read_head(&mut client);
        assert!(sends == 2 || started.elapsed() >= Duration::from_millis(200));
        stream.write_all(later.as_bytes()).ok();
        drop(stream);
        while received.read_chunk(&mut client) {}
        assert_eq!(received.text(), if sends == 2 { "data: [DONE]\n\n" } else { rejection });
        assert!(remote.has_no_request());
    }
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn the_start_of_a_responses_stream_is_buffered_for_ten_seconds() {
    let opening = "event: response.created\ndata: {\"type\":\"response.created\"}\n\n";
    let failure =
        json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}});
    for (seconds, sends) in [(8, 2), (12, 1)] {
        let event = format!("data: {failure}\n\n");
        let is_first = AtomicBool::new(true);
        let provider = MockProvider::start(&[], move |_, stream| {
            start_stream(stream, opening);
            if is_first.swap(false, Ordering::Relaxed) {
                std::thread::sleep(Duration::from_secs(seconds));
                stream.write_all(event.as_bytes()).unwrap();
            }
        });
        let home = Home::new();
        let gateway = start_limited_http_proxy(&home, "llm", &["--upstream", &provider.url]);
        let received = gateway.post("/v1/responses", "k", &responses_request());
        assert_eq!(
            (provider.take_requests().len(), received.text().contains("response.failed")),
            (sends, sends == 1)
        );
    }
}
