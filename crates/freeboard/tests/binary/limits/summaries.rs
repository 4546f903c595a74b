//! Limits on summaries of dropped history.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::boundary::{long_replies_request, start_limited_http_proxy, text_of_tokens};
use crate::support::http::{CHAT_PATH, MockProvider, respond};
use crate::support::timeouts::{assert_timeouts, await_outcome};
use crate::support::{Home, assert_contains, dialogue_request};

/// A provider that answers with `summary`, and delays each of the first `slow` summary requests.
fn summary_provider(summary: &str, slow: usize, delay: Duration) -> MockProvider {
    let message = json!({"role": "assistant", "content": summary});
    let answer = json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string();
    let summary_requests = AtomicUsize::new(0);
    MockProvider::start(&[], move |request, stream| {
        if request.text().contains("Reply with the summary")
            && summary_requests.fetch_add(1, Ordering::Relaxed) < slow
        {
            std::thread::sleep(delay);
        }
        respond(stream, 200, "", &answer);
    })
}

/// Sends `body`. Returns the number of summary requests, and the request that was forwarded after them.
fn send_through_proxy(home: &Home, provider: &MockProvider, flags: &[&str], body: &Value) -> (usize, String) {
    let gateway = start_limited_http_proxy(
        home,
        "llm",
        &[&["--upstream", &provider.url, "--summarize"], flags].concat(),
    );
    let client = gateway.send(&gateway.build_post(CHAT_PATH, "", body.to_string().as_bytes()));
    assert_contains(&await_outcome(client), &["200 {"]);
    let mut requests = provider.take_requests();
    let last = requests.pop().unwrap();
    (requests.len(), last.text())
}

fn summary_of_tokens(tokens: usize) -> String {
    format!("gist{}", text_of_tokens(tokens - 1))
}

fn summarized(flags: &[&str], body: &Value, tokens: usize) -> (usize, String) {
    send_through_proxy(
        &Home::new(),
        &summary_provider(&summary_of_tokens(tokens), 0, Duration::ZERO),
        flags,
        body,
    )
}

#[test]
fn a_summary_may_have_a_quarter_of_the_free_tokens_a_fifth_of_its_window_and_4000_tokens() {
    for (flags, body, max) in [
        // 156 tokens cannot be removed.
        (&["--window", "4156", "--reserve", "0"][..], long_replies_request(50, 100), 4000 * 60 / 100 / 4),
        (
            &["--window", "20000", "--reserve", "0", "--summary-model", "gpt-4"],
            long_replies_request(200, 100),
            8192 / 5,
        ),
        (&["--window", "40000"], dialogue_request(70), 4000),
    ] {
        assert_contains(&summarized(flags, &body, max).1, &[&summary_of_tokens(max)]);
        assert_contains(
            &summarized(flags, &body, max + 1).1,
            &["No summary was made: the reply was too long."],
        );
    }
}

#[test]
fn no_summary_of_less_than_100_tokens_is_tried() {
    // 156 tokens cannot be removed, and a quarter of 60% of 667 is 100.
    for (window, is_tried) in [("823", true), ("822", false)] {
        let (summary_requests, sent) =
            summarized(&["--window", window, "--reserve", "0"], &long_replies_request(10, 100), 1);
        assert_eq!((summary_requests > 0, sent.contains("gist")), (is_tried, is_tried), "{window}");
    }
}

#[test]
fn a_history_is_summarized_in_up_to_50_parts() {
    for (turns, parts, words) in [(175, 45..=50, "gist"), (200, 50..=50, "the history is too long")] {
        let (summary_requests, sent) = summarized(&["--window", "4000"], &dialogue_request(turns), 1);
        assert_contains(&sent, &[words]);
        assert!(parts.contains(&summary_requests), "{summary_requests} parts");
    }
}

#[test]
fn after_a_failure_the_summarizer_backs_off_for_8_turns_doubling_up_to_256() {
    let home = Home::new();
    let provider = summary_provider("", 0, Duration::ZERO);
    // No two of these turns fit, so each causes a cut.
    let is_asked = |turns| {
        send_through_proxy(
            &home,
            &provider,
            &["--window", "2500", "--reserve", "0"],
            &long_replies_request(turns, 1300),
        )
        .0 > 0
    };
    let mut turns = 2;
    assert!(is_asked(turns));
    for backoff in [8, 16, 32, 64, 128, 256, 256] {
        turns += backoff;
        assert_eq!([turns - 1, turns].map(is_asked), [false, true], "a backoff of {backoff}");
    }
}

#[test]
#[ignore = "waits for two minutes: cargo test --release -- --ignored"]
fn each_summary_request_has_the_timeout_and_all_together_twice_that() {
    let slowly = |flags: &[&str], body: Value, slow: u32, delay: Duration| {
        let flags = [&["--window", "4000", "--reserve", "0"], flags].concat();
        send_through_proxy(
            &Home::new(),
            &summary_provider("gist", slow as usize, delay / slow),
            &flags,
            &body,
        )
        .1
    };
    let short = ["--summary-timeout", "3s"];
    let outcomes = ["gist", "the request for it failed"];
    assert_timeouts(&[
        (120.0, &|delay| slowly(&[], long_replies_request(50, 100), 1, delay), outcomes),
        (3.0, &|delay| slowly(&short, long_replies_request(50, 100), 1, delay), outcomes),
        // This history goes in six parts.
        (2.0 * 3.0, &|delay| slowly(&short, long_replies_request(20, 1000), 6, delay), outcomes),
    ]);
}
