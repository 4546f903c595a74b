//! `freeboard llm --summarize`.

use std::io::Read;
use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use crate::support::http::{CHAT_PATH, HttpProxy, MockProvider, respond};
use crate::support::{Home, TEST_TIMEOUT, assert_contains, eventually, numbered_lines};

#[test]
fn a_summary_uses_the_callers_key_and_a_timeout_does_not_fail_the_request() {
    let provider = MockProvider::start(&[], |request, stream| {
        if request.path().contains("slow:generateContent") {
            stream.read_to_end(&mut Vec::new()).ok();
            return;
        }
        let answer = json!({"candidates": [{"content": {"parts": [{"text": "THE GIST"}]}}], "usageMetadata": {"promptTokenCount": 77, "candidatesTokenCount": 3}});
        respond(stream, 200, "", answer.to_string());
    });
    let turn = |_| {
        [
            json!({"role": "user", "parts": [{"text": "On."}]}),
            json!({"role": "model", "parts": [{"text": numbered_lines(100)}]}),
        ]
    };
    let body = json!({"contents": Value::from_iter((0..10).flat_map(turn))});
    for (model, carried, logged) in [
        ("quick", "THE GIST", "summary: prompt_tokens=77, reply_tokens=3"),
        ("slow", "No summary was made", "timed out"),
    ] {
        let home = Home::new();
        let flags = ["--window", "9000", "--summarize", "--summary-model", model, "--summary-timeout", "2s"];
        let gateway = HttpProxy::start_llm(&home, &provider.url, &flags);
        assert_eq!(
            gateway.post("/v1beta/models/main:streamGenerateContent?alt=sse&key=q", "k", &body).status(),
            "200"
        );
        let requests = provider.take_requests();
        assert_eq!(
            (requests[0].path(), requests[0].header("authorization")),
            (&*format!("/v1beta/models/{model}:generateContent?key=q"), Some("Bearer k"))
        );
        assert_contains(&requests.last().unwrap().text(), &[carried]);
        eventually(|| gateway.log().contains(logged));
    }
}

#[test]
fn a_disconnect_cancels_the_summary_and_the_next_request_gets_one() {
    let (ended, has_ended) = mpsc::channel();
    let first = Mutex::new(Some(ended));
    let provider = MockProvider::start(&[], move |_, stream| {
        let ended = first.lock().unwrap().take();
        match ended {
            Some(ended) => ended.send(stream.read_to_end(&mut Vec::new()).is_ok()).unwrap(),
            None => respond(
                stream,
                200,
                "",
                json!({"choices": [{"message": {"content": "THE GIST"}}]}).to_string(),
            ),
        }
    });
    let turn = |_| {
        [
            json!({"role": "user", "content": "On."}),
            json!({"role": "assistant", "content": numbered_lines(100)}),
        ]
    };
    let home = Home::new();
    let body = json!({"model": "gpt-4", "messages": Value::from_iter((0..12).flat_map(turn))});
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--summarize"]);
    let connection = gateway.send(&gateway.build_post(CHAT_PATH, "", body.to_string().as_bytes()));
    eventually(|| !provider.take_requests().is_empty());
    drop(connection);
    has_ended.recv_timeout(TEST_TIMEOUT).unwrap();
    eventually(|| gateway.log().contains("the client disconnected"));
    gateway.post(CHAT_PATH, "k", &body);
    let requests = provider.take_requests();
    assert!(requests.len() == 2 && requests[1].text().contains("THE GIST"));
}
