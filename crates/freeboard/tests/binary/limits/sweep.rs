//! The thresholds of the findings of `freeboard sweep`.

use serde_json::{Value, json};

use crate::support::boundary::{object_of_len, padded_to, run_limited, text_of_tokens};
use crate::support::{Home, MockServer, read_only_tool, text_block, text_result};

/// The JSON report of a sweep of a server whose one tool returns `result`.
fn sweep_report(home: &Home, flags: &[&str], result: Value) -> String {
    let server = MockServer::start(vec![read_only_tool("log")], move |_, _| result.clone());
    run_limited(home, &[&["sweep", "--format", "json"], flags, &server.command_args()].concat(), "").stdout
}

#[test]
fn the_three_heaviest_fields_come_from_structured_content_if_it_is_over_twice_the_text() {
    let field = text_of_tokens(50);
    let text = json!({"a": field, "b": field, "c": field, "d": field}).to_string();
    for (len, paths) in [(2 * text.len(), &[".a", ".b", ".c"][..]), (2 * text.len() + 1, &[".data"])] {
        let result = json!({"content": [text_block(&text)], "structuredContent": object_of_len(len)});
        let report: Value = serde_json::from_str(&sweep_report(&Home::new(), &[], result)).unwrap();
        let heaviest = report["tools"][0]["heaviest"].as_array().unwrap();
        assert_eq!(heaviest.iter().map(|field| field["path"].as_str().unwrap()).collect::<Vec<_>>(), paths);
    }
}

#[test]
fn a_finding_is_reported_just_over_each_threshold_and_not_at_it() {
    let home = Home::new();
    home.write("then.json", sweep_report(&home, &[], text_result(&text_of_tokens(1000))));
    home.write("tokens.toml", "[[call]]\ntool = 'log'\nmax_tokens = 6000");
    home.write("chars.toml", "[[call]]\ntool = 'log'\nmax_chars = 50000");
    let truncated = |remarks: usize| "A remark.\n".repeat(remarks) + r#"{"rows": [{"id": 1}, {"name": "pe"#;
    let wide = padded_to("a", " ", "", 48_000);
    let dense = text_of_tokens(20_000) + &"1a".repeat(2500);
    for (flags, clean, found, kind) in [
        (&["--baseline", "then.json"][..], text_of_tokens(1110), text_of_tokens(1111), "grew"),
        (&[], truncated(4), truncated(3), "invalid_json"),
        (&["--plan", "tokens.toml"], wide.clone(), wide + " ", "over_budget"),
        (&["--plan", "chars.toml"], dense.clone(), dense + "1", "over_budget"),
    ] {
        let findings = |text: String| {
            let mut report: Value =
                serde_json::from_str(&sweep_report(&home, flags, text_result(&text))).unwrap();
            report["tools"][0]["findings"].take()
        };
        assert_eq!(findings(clean), json!([]), "{flags:?}");
        assert_eq!(findings(found)[0]["kind"], kind, "{flags:?}");
    }
}

#[test]
fn structured_content_grew_if_it_is_over_a_tenth_and_ten_tokens_larger_and_over_twice_the_text() {
    let home = Home::new();
    let result = |text: usize, whole: usize| {
        // The object around the string takes four tokens.
        let object = json!({"data": text_of_tokens(whole - 4)});
        json!({"content": [text_block(&text_of_tokens(text))], "structuredContent": object})
    };
    home.write("then.json", sweep_report(&home, &[], result(600, 1000)));
    for (text, max) in [(10, 1110), (600, 1200)] {
        let findings = |whole: usize| {
            let report = sweep_report(&home, &["--baseline", "then.json"], result(text, whole));
            serde_json::from_str::<Value>(&report).unwrap()["tools"][0]["findings"].take()
        };
        let detail = format!("the structured content, from 1000 to {} tokens", max + 1);
        assert_eq!(findings(max), json!([]));
        assert_eq!(findings(max + 1), json!([{"kind": "grew", "detail": detail}]));
    }
}
