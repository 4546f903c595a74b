//! The limits on summaries, each tried on both sides.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::capped::*;
use super::timed::*;
use crate::support::http::*;
use crate::support::*;

/// A model that writes `summary`, and takes `delay` for each of the first `slow` that it is asked for.
fn writing(summary: &str, slow: usize, delay: Duration) -> Provider {
    let message = json!({"role": "assistant", "content": summary});
    let answer = json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string();
    let asked = AtomicUsize::new(0);
    Provider::start(&[], move |request, to| {
        if request.text().contains("Reply with the summary") && asked.fetch_add(1, Ordering::Relaxed) < slow {
            std::thread::sleep(delay);
        }
        respond(to, 200, "", &answer);
    })
}

/// How many requests for summaries `body` brings, and what is then sent in its place.
fn sent(home: &Home, provider: &Provider, flags: &[&str], body: &Value) -> (usize, String) {
    let gateway =
        start_gateway(home, "llm", &[&["--upstream", &provider.url, "--summarize"], flags].concat());
    let client = gateway.send(&gateway.request("/v1/chat/completions", "", body.to_string().as_bytes()));
    assert_has(&awaited(client), &["200 {"]);
    let mut seen = provider.seen();
    let last = seen.pop().unwrap();
    (seen.len(), last.text())
}

fn gist(tokens: usize) -> String {
    format!("gist{}", of_tokens(tokens - 1))
}

fn summarized(flags: &[&str], body: &Value, tokens: usize) -> (usize, String) {
    sent(&Home::new(), &writing(&gist(tokens), 0, Duration::ZERO), flags, body)
}

fn dialogue(turns: usize) -> Value {
    let turn = [
        json!({"role": "assistant", "content": numbered_lines(100)}),
        json!({"role": "user", "content": "On."}),
    ];
    let task = json!({"role": "user", "content": "Go."});
    let messages = Value::from_iter([task].into_iter().chain(std::iter::repeat_n(turn, turns).flatten()));
    json!({"model": "gpt-4o", "messages": messages})
}

#[test]
fn a_summary_may_have_a_quarter_of_the_room_a_fifth_of_its_window_and_4000_tokens() {
    for (flags, body, most) in [
        // 156 tokens cannot be removed.
        (&["--window", "4156", "--reserve", "0"][..], monologue(50, 100), 4000 * 60 / 100 / 4),
        (&["--window", "20000", "--reserve", "0", "--summary-model", "gpt-4"], monologue(200, 100), 8192 / 5),
        (&["--window", "40000"], dialogue(70), 4000),
    ] {
        assert_has(&summarized(flags, &body, most).1, &[&gist(most)]);
        assert_has(&summarized(flags, &body, most + 1).1, &["No summary was made: the reply was too long."]);
    }
}

#[test]
fn no_summary_of_less_than_100_tokens_is_tried() {
    // 156 tokens cannot be removed, and a quarter of 60% of 667 is 100.
    for (window, is_tried) in [("823", true), ("822", false)] {
        let (asked, sent) = summarized(&["--window", window, "--reserve", "0"], &monologue(10, 100), 1);
        assert_eq!((asked > 0, sent.contains("gist")), (is_tried, is_tried), "{window}");
    }
}

#[test]
fn a_history_is_summarized_in_up_to_50_parts() {
    for (turns, parts, words) in [(175, 45..=50, "gist"), (200, 50..=50, "the history is too long")] {
        let (asked, sent) = summarized(&["--window", "4000"], &dialogue(turns), 1);
        assert_has(&sent, &[words]);
        assert!(parts.contains(&asked), "{asked} parts");
    }
}

#[test]
fn after_a_failure_the_summarizer_rests_for_8_turns_and_then_twice_as_long_up_to_256() {
    let (home, provider) = (Home::new(), writing("", 0, Duration::ZERO));
    // No two of these turns fit, so each brings a cut.
    let is_asked = |turns| {
        sent(&home, &provider, &["--window", "2500", "--reserve", "0"], &monologue(turns, 1300)).0 > 0
    };
    let mut turns = 2;
    assert!(is_asked(turns));
    for rest in [8, 16, 32, 64, 128, 256, 256] {
        turns += rest;
        assert_eq!([turns - 1, turns].map(is_asked), [false, true], "a rest of {rest}");
    }
}

#[test]
#[ignore = "waits for two minutes: cargo test -- --ignored"]
fn a_request_for_a_summary_has_its_timeout_and_all_of_them_twice_that() {
    let slowly = |flags: &[&str], body: Value, slow: u32, delay: Duration| {
        let flags = [&["--window", "4000", "--reserve", "0"], flags].concat();
        sent(&Home::new(), &writing("gist", slow as usize, delay / slow), &flags, &body).1
    };
    let (short, outcomes) = (["--summary-timeout", "3s"], ["gist", "the request for it failed"]);
    allows(&[
        (120.0, &|delay| slowly(&[], monologue(50, 100), 1, delay), outcomes),
        (3.0, &|delay| slowly(&short, monologue(50, 100), 1, delay), outcomes),
        // This history goes in six parts.
        (2.0 * 3.0, &|delay| slowly(&short, monologue(20, 1000), 6, delay), outcomes),
    ]);
}
