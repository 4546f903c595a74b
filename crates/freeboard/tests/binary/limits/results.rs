//! Limits on tool results and on the queries that read them.

use serde_json::{Value, json};

use crate::support::boundary::{
    assert_view_says_up_to, image_result, padded_to, png, run_limited, start_limited_proxy, text_of_tokens,
};
use crate::support::{Home, assert_contains, numbered_lines, text_block, tokens};

#[test]
fn the_minimum_budget_is_accepted_and_one_less_is_rejected() {
    let home = Home::new();
    for (flags, min) in [
        (&["--max-tokens"][..], 200),
        (&["--tokenizer", "chars", "--max-tokens"], 800),
        (&["--max-chars"], 800),
        (&["--max-bytes"], 2000),
        (&["--max-lines"], 200),
    ] {
        let cap =
            |max: usize| run_limited(&home, &[&["cap"], flags, &[max.to_string().as_str()]].concat(), "hi");
        assert_eq!(cap(min).assert_success().stdout, "hi");
        cap(min - 1).assert_usage_error(&[&format!("the minimum is {min}")]);
    }
}

#[test]
fn a_result_at_its_budget_passes_and_one_unit_more_gets_a_view() {
    let home = Home::new();
    for (flags, at_limit, more, limit) in [
        (&[][..], text_of_tokens(10_000), " a", "(10,001 tokens); the limit is 10,000 tokens"),
        (&[], " ".repeat(40_000), " ", "40,001 characters"),
        (&["--max-bytes", "2000"], "é".repeat(1000), "a", "2,000 bytes"),
        (&["--max-lines", "200"], "a\n".repeat(199) + "a", "\na", "the limit is 200 lines"),
        // A client that splits at line breaks finds one more line after the last.
        (&["--max-lines", "200"], "a\n".repeat(199) + "a", "\n", "the limit is 200 lines"),
    ] {
        let cap = |text: &str| run_limited(&home, &[&["cap"], flags].concat(), text).assert_success();
        assert_eq!(cap(&at_limit).stdout, at_limit);
        assert_contains(&cap(&(at_limit + more)).stdout, &["[freeboard]", limit]);
    }
}

#[test]
fn tokens_are_counted_exactly_up_to_64_kib() {
    let lines = numbered_lines(5000);
    assert_eq!(tokens(&lines[..65_536]), 24_917);
    assert_view_says_up_to(65_536, "(24,917 tokens)", |len| lines[..len].into());
}

#[test]
fn an_image_at_its_limits_passes_and_one_pixel_or_byte_more_is_scaled() {
    let home = Home::new();
    let mut proxy = start_limited_proxy(&home, &[]);
    for (at_limit, over_limit, words) in [
        (png(2000, 1, 0), png(2001, 1, 0), "scaled down to 2000×1"),
        (png(1, 2000, 0), png(1, 2001, 0), "scaled down to 1×2000"),
        (png(9, 9, 3_500_000), png(9, 9, 3_500_001), "3,500,001 bytes, was scaled down"),
    ] {
        let at_limit = image_result(&at_limit);
        assert!(proxy.call_returning(&at_limit).value == at_limit, "changed below {words:?}");
        let scaled = proxy.call_returning(&image_result(&over_limit)).assert_says(&[words]);
        assert!(scaled.value["content"][1]["data"].as_str().unwrap().len() < 10_000);
    }
}

#[test]
fn links_stay_blocks_up_to_a_fifth_of_the_budget() {
    let home = Home::new();
    let mut proxy = start_limited_proxy(&home, &[]);
    for (len, stays) in [(8000, true), (8001, false)] {
        let link = padded_to(r#"{"type":"resource_link","name":"a","uri":"file:///"#, "_", r#""}"#, len);
        let link: Value = serde_json::from_str(&link).unwrap();
        let view = proxy
            .call_returning(&json!({"content": [text_block(&numbered_lines(3000)), link]}))
            .assert_capped();
        assert_eq!(view.value["content"].as_array().unwrap().contains(&link), stays, "{len}");
    }
}

#[test]
fn a_sum_is_given_up_to_four_decimals() {
    let others: String = (1..3000).map(|id| format!(r#",{{"id":{id},"amount":{}}}"#, id % 100)).collect();
    let rows = |decimals: usize| format!(r#"[{{"id":0,"amount":0.{:0decimals$}}}{others}]"#, 1);
    assert_view_says_up_to(4, ", sum ", rows);
    assert_contains(&run_limited(&Home::new(), &["cap"], rows(4)).stdout, &["sum 148,500.0001 "]);
}

#[test]
fn grep_context_narrows_after_three_matches_and_ends_after_twelve() {
    let home = Home::new();
    for (matches, context) in [(3, 3), (4, 1), (12, 1), (13, 0)] {
        let text = ("straw\n".repeat(50) + "needle\n").repeat(matches) + &"straw\n".repeat(9000);
        let view = run_limited(&home, &["cap"], text);
        let found =
            run_limited(&home, &["read", view.handle(), "--grep", "needle"], "").assert_success().stdout;
        assert_eq!(found.matches("- straw").count(), matches * context * 2, "{found}");
    }
}

#[test]
fn a_filter_may_output_16_mib_plus_twice_its_input() {
    let home = Home::new();
    let input = Value::from_iter(0..20_000).to_string();
    let view = run_limited(&home, &["cap"], &input);
    let limit = (16 << 20) + 2 * input.len();
    let give =
        |len: usize| run_limited(&home, &["read", view.handle(), "--jq", &format!(r#""x" * {len}"#)], "");
    assert_contains(&give(limit - 10).assert_success().stdout, &["xxxx"]);
    give(limit + 1).assert_usage_error(&["16 MiB of output"]);
}
