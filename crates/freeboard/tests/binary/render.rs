//! `freeboard render`

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

fn answers(ran: &Ran) -> Vec<Value> {
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn saying(words: &str) -> Value {
    json!({"budget": 50, "tree": [{"type": "user", "children": [words]}]})
}

#[test]
fn the_manual_shows_a_real_answer() {
    let page = include_str!("../../../../docs/prompts.md");
    let line = |start: &str| page.lines().find(|line| line.starts_with(start)).unwrap();
    let ran = Home::new().shell(line("echo '")).succeeded();
    assert_eq!(answers(&ran), [serde_json::from_str::<Value>(line(r#"{"ok":true"#)).unwrap()]);
}

#[test]
fn a_bad_case_gets_its_path_and_the_next_still_runs() {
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
    let input = String::from_iter(cases.iter().map(|(case, _)| format!("{case}\n{}\n", saying("next"))));
    let ran = Home::new().run(&["render"], input);
    assert_eq!((ran.status, answers(&ran).len()), (Some(2), cases.len() * 2));
    for (pair, (_, message)) in answers(&ran).chunks(2).zip(&cases) {
        assert_eq!((&pair[0]["ok"], &pair[0]["error"]), (&json!(false), &json!("invalid")));
        assert_has(pair[0]["message"].as_str().unwrap(), &[message]);
        assert_eq!(pair[1]["messages"][0]["content"], "next");
    }
}

#[test]
fn a_case_may_be_pretty_printed_and_saved_on_windows() {
    let pretty = serde_json::to_string_pretty(&saying("} ]")).unwrap();
    let folded = "{\"budget\": 50, \"tree\": [{\"type\": \"user\"\n  , \"children\": [\"} ]\"]}]}";
    let input = format!("\u{feff}{pretty}\n\n{}\n{folded}", saying("} ]")).replace('\n', "\r\n");
    let answers = answers(&Home::new().run(&["render"], input).succeeded());
    assert_eq!(Vec::from_iter(answers.iter().map(|it| &it["messages"][0]["content"])), ["} ]"; 3]);
}

#[test]
fn each_answer_comes_before_the_next_case_is_sent() {
    let home = Home::new();
    let mut child =
        home.program(FREEBOARD).arg("render").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (words, expected) in [("short", r#""ok":true"#), (&"long ".repeat(20), "budget_exceeded")] {
        writeln!(input, "{}", saying(words)).unwrap();
        assert_has(&output.next().unwrap().unwrap(), &[expected]);
    }
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(3));
}

#[test]
fn a_case_can_ask_for_the_body_to_send() {
    let mut case = saying("hi");
    let more = json!({"budget": 500, "reply": 40, "output": "anthropic", "model": "m", "tools": [{"name": "f", "schema": {}}]});
    case.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let request = &answers(&Home::new().run(&["render"], case.to_string()).succeeded())[0]["request"];
    assert_eq!((&request["max_tokens"], &request["tools"][0]["name"]), (&json!(40), &json!("f")));
}

#[test]
fn a_local_models_tokenizer_counts_everywhere() {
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
    assert_eq!(answers(&with(&["render"], &saying("abab").to_string()))[0]["tokenCount"], 3 + 2);
    assert_eq!(with(&["cap", "--max-tokens", "900"], &"ab".repeat(900)).stdout.len(), 1800);
    let view = with(&["cap", "--max-tokens", "900"], &"ab\n".repeat(451)).succeeded().stdout;
    assert!(
        view.starts_with("[freeboard]")
            && with(&["count"], &view).stdout.trim().parse::<usize>().unwrap() <= 900
    );

    home.write("tokenizer.json", "{}");
    with(&["count"], "").refused(&["tokenizer.json is not a tokenizer.json"]);
}

#[test]
fn a_large_case_is_counted_as_exactly_as_a_small_one() {
    let texts =
        Vec::from_iter((0..9000).map(|at| format!("Berth {at}: \"checked\",\n{}", "é ".repeat(at % 9))));
    let child = |at: usize| {
        if at.is_multiple_of(3) { json!({"type": "text", "text": texts[at]}) } else { json!(texts[at]) }
    };
    let tree = Vec::from_iter((0..texts.len()).map(|at| json!({"type": "user", "children": [child(at)]})));
    let case = json!({"budget": 1_000_000, "overhead": 0, "tokenizer": "o200k", "tree": tree});
    let ran = Home::new().run(&["render"], case.to_string()).succeeded();
    let tokens: usize = texts.iter().map(|text| bpe_openai::o200k_base().count(text.as_str())).sum();
    assert_eq!(answers(&ran)[0]["tokenCount"], tokens);
}
