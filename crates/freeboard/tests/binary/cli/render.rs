//! `freeboard render`, which fits prompt trees to a token budget.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{FREEBOARD, Home, Output, assert_contains};

fn answers(output: &Output) -> Vec<Value> {
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn case_with_text(words: &str) -> Value {
    json!({"budget": 50, "tree": [{"type": "user", "children": [words]}]})
}

#[cfg(unix)]
#[test]
fn the_example_in_the_docs_gives_the_output_shown() {
    let page = include_str!("../../../../../docs/prompts.md");
    let line = |start: &str| page.lines().find(|line| line.starts_with(start)).unwrap();
    let output = Home::new().shell(line("echo '")).assert_success();
    assert_eq!(answers(&output), [serde_json::from_str::<Value>(line(r#"{"ok":true"#)).unwrap()]);
}

#[test]
fn an_invalid_case_reports_its_path_and_the_next_still_runs() {
    let within =
        |node: Value| json!({"budget": 50, "tree": [{"type": "user", "children": ["a", node]}]}).to_string();
    let deep = format!(
        r#"{{"budget":9,"tree":[{}"x"{}]}}"#,
        r#"{"type":"group","children":["#.repeat(50_000),
        "]}".repeat(50_000)
    );
    let cases = [
        (
            within(json!({"type": "txet"})),
            "tree[0].children[1].type: there is no type \"txet\" here. Did you mean text?",
        ),
        (within(json!({"type": "br", "priorty": 1})), "tree[0].children[1].priorty: there is no field"),
        (within(json!({"type": "limit", "max": -1})), "tree[0].children[1].max: expected a whole number"),
        (within(json!({"type": "user"})), "tree[0].children[1]: a message cannot be inside another"),
        (r#"{"tree": []}"#.into(), "budget: it is missing"),
        (r#"{"budget": 5, "tree": ["#.into(), "not JSON"),
        (r#"{"budget": 5, "tr"#.into(), "not JSON"),
        (deep, "more than 100 deep"),
    ];
    let input: String =
        cases.iter().map(|(case, _)| format!("{case}\n{}\n", case_with_text("next"))).collect();
    let output = Home::new().run(&["render"], input);
    assert_eq!((output.status, answers(&output).len()), (Some(2), cases.len() * 2));
    for (pair, (_, message)) in answers(&output).chunks(2).zip(&cases) {
        assert_eq!((&pair[0]["ok"], &pair[0]["error"]), (&json!(false), &json!("invalid")));
        assert_contains(pair[0]["message"].as_str().unwrap(), &[message]);
        assert_eq!(pair[1]["messages"][0]["content"], "next");
    }
}

#[test]
fn a_case_may_be_pretty_printed_with_a_bom_and_crlf() {
    let pretty = serde_json::to_string_pretty(&case_with_text("} ]")).unwrap();
    let folded = "{\"budget\": 50, \"tree\": [{\"type\": \"user\"\n  , \"children\": [\"} ]\"]}]}";
    let input = format!("\u{feff}{pretty}\n\n{}\n{folded}", case_with_text("} ]")).replace('\n', "\r\n");
    let answers = answers(&Home::new().run(&["render"], input).assert_success());
    assert_eq!(
        answers.iter().map(|answer| &answer["messages"][0]["content"]).collect::<Vec<_>>(),
        ["} ]"; 3]
    );
}

#[test]
fn each_answer_comes_before_the_next_case_is_sent() {
    let home = Home::new();
    let mut child =
        home.command(FREEBOARD).arg("render").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    for (words, expected) in [("short", r#""ok":true"#), (&"long ".repeat(20), "budget_exceeded")] {
        writeln!(input, "{}", case_with_text(words)).unwrap();
        assert_contains(&output.next().unwrap().unwrap(), &[expected]);
    }
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(3));
}

#[test]
fn a_case_can_ask_for_the_provider_request_body() {
    let mut case = case_with_text("hi");
    let more = json!({"budget": 500, "reply": 40, "output": "anthropic", "model": "m", "tools": [{"name": "f", "schema": {}}]});
    case.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let request = &answers(&Home::new().run(&["render"], case.to_string()).assert_success())[0]["request"];
    assert_eq!((&request["max_tokens"], &request["tools"][0]["name"]), (&json!(40), &json!("f")));
}

#[test]
fn a_large_case_is_counted_as_exactly_as_a_small_one() {
    let texts: Vec<_> =
        (0..9000).map(|index| format!("Berth {index}: \"checked\",\n{}", "é ".repeat(index % 9))).collect();
    let child = |index: usize| {
        if index.is_multiple_of(3) {
            json!({"type": "text", "text": texts[index]})
        } else {
            json!(texts[index])
        }
    };
    let tree: Vec<_> =
        (0..texts.len()).map(|index| json!({"type": "user", "children": [child(index)]})).collect();
    let case = json!({"budget": 1_000_000, "overhead": 0, "tokenizer": "o200k", "tree": tree});
    let output = Home::new().run(&["render"], case.to_string()).assert_success();
    let tokens: usize =
        texts.iter().map(|text| tiktoken_rs::o200k_base_singleton().count_ordinary(text.as_str())).sum();
    assert_eq!(answers(&output)[0]["tokenCount"], tokens);
}

#[test]
fn a_tokenizer_json_is_used_by_count_render_and_cap() {
    let home = Home::new();
    let tokenizer = json!({
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [{"id": 4, "content": "<s>", "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false}],
        "model": {"type": "BPE", "unk_token": "?", "vocab": {"a": 0, "b": 1, "ab": 2, "?": 3, "<s>": 4}, "merges": ["a b"]},
    });
    home.write("tokenizer.json", tokenizer.to_string());
    let with = |command: &[&str], input: &str| {
        home.run(&[command, &["--tokenizer", "tokenizer.json"]].concat(), input)
    };
    assert_eq!(with(&["count"], "ababa<s>").stdout, "6\n");
    assert_eq!(answers(&with(&["render"], &case_with_text("abab").to_string()))[0]["tokenCount"], 3 + 2);
    assert_eq!(with(&["cap", "--max-tokens", "900"], &"ab".repeat(900)).stdout.len(), 1800);
    let view = with(&["cap", "--max-tokens", "900"], &"ab\n".repeat(451)).assert_success().stdout;
    assert!(
        view.starts_with("[freeboard]")
            && with(&["count"], &view).stdout.trim().parse::<usize>().unwrap() <= 900
    );

    home.write("tokenizer.json", "{}");
    with(&["count"], "").assert_usage_error(&["tokenizer.json is not a tokenizer.json"]);
}
