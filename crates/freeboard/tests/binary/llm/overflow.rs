//! How `freeboard llm` retries, and what it learns, when the provider rejects a request.

use std::io::Write;

use serde_json::json;

use super::{overflow_error, prompt_tokens, provider_with_window};
use crate::support::http::{CHAT_PATH, HttpProxy, MockProvider, respond, respond_ok, start_stream};
use crate::support::{Home, assert_contains, chat_request, eventually, responses_request};

#[test]
fn a_limit_is_learned_per_credential_and_persisted_without_the_key() {
    let home = Home::new();
    let provider = provider_with_window(9000, 1);
    let tries = |gateway: &HttpProxy, key: &str, task: &str| {
        let mut body = chat_request("house-model", 30);
        body["messages"][0]["content"] = task.into();
        assert_eq!(gateway.post(CHAT_PATH, key, &body).status(), "200");
        provider.take_requests().len()
    };
    let gateway = HttpProxy::start_llm(&home, &provider.url, &[]);
    assert_eq!(tries(&gateway, "dummy-1", "One."), 2);
    eventually(|| gateway.log().contains("--window"));
    assert!(!gateway.log().contains("dummy"));
    let gateway = HttpProxy::start_llm(&home, &provider.url, &[]);
    assert_eq!([tries(&gateway, "dummy-1", "Two."), tries(&gateway, "dummy-2", "Three.")], [1, 2]);
    let read = |name: &String| std::fs::read(home.path("store").join(name)).unwrap_or_default();
    assert!(home.files("store").iter().all(|name| !String::from_utf8_lossy(&read(name)).contains("dummy")));
}

#[test]
fn reported_usage_keeps_later_requests_from_overflowing() {
    let provider = provider_with_window(12_000, 2);
    let home = Home::new();
    let flags = ["--window", "12000", "--reserve", "500"];
    let gateway = HttpProxy::start_llm(&home, &provider.url, &flags);
    for turns in 1..=30 {
        assert_eq!(gateway.post(CHAT_PATH, "k", &chat_request("gpt-4o", turns)).status(), "200");
    }
    assert_eq!(provider.take_requests().len(), 30);
}

#[test]
fn after_three_retries_the_client_gets_the_providers_error() {
    let provider = MockProvider::start(&[], |_, stream| {
        respond(stream, 400, "", "Your input exceeds the context window.")
    });
    let home = Home::new();
    let response =
        HttpProxy::start_llm(&home, &provider.url, &[]).post(CHAT_PATH, "k", &chat_request("gpt-4o", 150));
    assert_eq!((response.status(), &*response.text()), ("400", "Your input exceeds the context window."));
    let sizes: Vec<_> = provider.take_requests().iter().map(prompt_tokens).collect();
    assert!(sizes.len() == 4 && sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");
}

#[test]
fn a_413_is_retried_with_fewer_bytes() {
    let provider = MockProvider::start(&[], |request, stream| {
        respond(stream, if request.body.len() > 40_000 { 413 } else { 200 }, "", "{}")
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &[]);
    assert_eq!(gateway.post(CHAT_PATH, "k", &chat_request("gpt-4o", 30)).status(), "200");
    assert_eq!(provider.take_requests().len(), 2);
}

#[test]
fn an_overflow_in_a_responses_stream_is_retried_transparently() {
    let opening = "event: response.created\ndata: {\"type\":\"response.created\"}\n\n";
    let answer = "data: {\"type\":\"response.output_text.delta\",\"delta\":\"context_length_exceeded\"}\n\n";
    let provider = MockProvider::start(&[], move |request, stream| {
        start_stream(stream, opening);
        std::thread::sleep(std::time::Duration::from_millis(300));
        let failure = "data: {\"type\":\"response.failed\",\r\ndata: \"response\":{\"error\":{\"code\":\"context_length_exceeded\"}}}\r\n\r\n";
        stream.write_all(if prompt_tokens(request) > 9000 { failure } else { answer }.as_bytes()).unwrap();
    });
    let home = Home::new();
    let response =
        HttpProxy::start_llm(&home, &provider.url, &[]).post("/v1/responses", "k", &responses_request());
    assert_eq!((response.text(), provider.take_requests().len()), (format!("{opening}{answer}"), 2));
}

#[test]
fn an_overflow_after_streaming_has_begun_is_learned_but_not_retried() {
    let provider = MockProvider::start(&[], |request, stream| {
        start_stream(stream, ": wait\n\n");
        std::thread::sleep(std::time::Duration::from_millis(400));
        write!(
            stream,
            "data: {}\n\n",
            if prompt_tokens(request) > 9000 {
                overflow_error(prompt_tokens(request), 9000)
            } else {
                "[DONE]".into()
            }
        )
        .unwrap();
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &[]);
    assert_contains(
        &gateway.post(CHAT_PATH, "k", &chat_request("gpt-4o", 30)).text(),
        &["maximum context length"],
    );
    assert_eq!(provider.take_requests().len(), 1);
    eventually(|| gateway.post(CHAT_PATH, "k", &chat_request("gpt-4o", 30)).text().contains("[DONE]"));
}

#[test]
fn a_rejected_thinking_signature_costs_only_one_retry() {
    let provider = MockProvider::start(&[], |request, stream| {
        if request.text().contains("stale") {
            respond(
                stream,
                400,
                "",
                "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
            )
        } else {
            respond_ok(request, stream)
        }
    });
    let thought = |signature: &str| json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": signature}, {"type": "text", "text": "Done."}]});
    let home = Home::new();
    let go = json!({"role": "user", "content": "Go."});
    let gateway = HttpProxy::start_llm(&home, &provider.url, &[]);
    for (messages, tries) in
        [(json!([go, thought("stale"), go]), 2), (json!([go, thought("stale"), go, thought("fresh"), go]), 1)]
    {
        assert_eq!(
            gateway
                .post("/v1/messages", "k", &json!({"model": "claude-fable-5-2", "messages": messages}))
                .status(),
            "200"
        );
        let requests = provider.take_requests();
        assert!(requests.len() == tries && requests[tries - 1].text().contains("fresh") == (tries == 1));
    }
}

#[test]
fn a_one_off_413_affects_no_other_conversation_and_failed_retries_record_no_cut() {
    let provider = MockProvider::start(&[], |request, stream| {
        let is_odd = request.text().contains("Always.")
            || (request.text().contains("Once.") && !request.text().contains("[freeboard]"));
        respond(
            stream,
            if is_odd && request.header("authorization") == Some("Bearer k") { 413 } else { 200 },
            "",
            "{}",
        );
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &[]);
    let post = |key: &str, task: &str| {
        let mut body = chat_request("gpt-5", 30);
        body["messages"][0]["content"] = task.into();
        let response = gateway.post(CHAT_PATH, key, &body);
        (response.status().to_owned(), response.header("freeboard-cut").is_some())
    };
    assert_eq!([post("k", "Once."), post("k", "Other.")], [("200".into(), true), ("200".into(), false)]);
    assert_eq!(
        [post("k", "Always."), post("mended", "Always.")],
        [("413".into(), true), ("200".into(), false)]
    );
}
