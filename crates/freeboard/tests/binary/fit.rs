//! `freeboard fit` and `count --request`

use serde_json::Value;

use crate::support::*;

fn fit(home: &Home, body: &Value, flags: &[&str]) -> Ran {
    home.run(&[&["fit"], flags].concat(), body.to_string())
}

fn first_handle(sent: &str) -> &str {
    &sent.split_once("Stored as ").unwrap().1[..20]
}

#[test]
fn a_request_that_fits_keeps_its_bytes_and_an_unknown_model_gets_a_warning() {
    let home = Home::new();
    let odd = r#"{ "model": "gpt-4o", "n": 9007199254740993, "messages": [ {"role": "user", "content": "\u0068i"} ] }"#;
    assert_eq!(home.run(&["fit"], odd).succeeded().stdout, odd);
    let unknown = fit(&home, &chat("house-model", 30), &[]).succeeded();
    assert_eq!(unknown.stdout, chat("house-model", 30).to_string());
    assert_has(&unknown.stderr, &["house-model", "--window"]);
}

#[test]
fn the_table_gives_the_window_and_explain_gives_each_parts_fate() {
    let home = Home::new();
    let ran = fit(&home, &chat("gpt-4", 30), &["--explain"]).succeeded();
    assert_has(
        &ran.stderr,
        &["stub     result of cat", "kept     user text", "in all, for a budget of 6,144"],
    );
    let pluralize: Value =
        serde_json::from_str(&home.run(&["count", "--request"], &ran.stdout).stdout).unwrap();
    let parts = pluralize
        .as_object()
        .unwrap()
        .iter()
        .filter(|(key, _)| *key != "total")
        .filter_map(|(_, it)| it.as_u64());
    assert!(
        pluralize["total"] == parts.sum::<u64>()
            && pluralize["total"].as_u64() <= Some(6144)
            && pluralize["api"] == "chat"
    );
    assert_eq!(home.raw(first_handle(&ran.stdout)), format!("file 0\n{}", numbered_lines(100)).as_bytes());
}

#[test]
fn bad_input_and_what_cannot_fit_are_told_apart() {
    let home = Home::new();
    home.run(&["fit"], "{").refused(&["not valid JSON"]);
    fit(&home, &chat("gpt-4o", 1), &["--api", "gemini"]).refused(&["gemini"]);
    fit(&home, &chat("gpt-4o", 1), &["--window", "900", "--reserve", "900"]).refused(&["Reserve less"]);
    let ran = fit(&home, &chat("gpt-4o", 1), &["--window", "50"]);
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(3), ""));
    assert_has(&ran.stderr, &["room for 38", "tools "]);
}

#[cfg(unix)]
#[test]
fn a_record_outlasts_the_content_and_both_stay_within_the_stores_budget() {
    let (home, small) = (Home::new(), ["--store-max-size", "400kB"]);
    let flags = [&small[..], &["--window", "8000"]].concat();
    let first = fit(&home, &chat("gpt-4o", 12), &flags).succeeded().stdout;
    for lines in 5000..5010 {
        home.run(&[&["cap"], &small[..]].concat(), numbered_lines(lines)).succeeded();
        assert!(home.store_bytes() <= 400_000);
    }
    assert_ne!(home.run(&["read", first_handle(&first), "--raw"], "").status, Some(0));
    let next = fit(&home, &chat("gpt-4o", 13), &flags).succeeded().stdout;
    assert!(next.starts_with(first.split_once("],\"tools\"").unwrap().0));
    assert!(home.raw(first_handle(&first)).starts_with(b"file 0\n"));

    for model in 0..60 {
        fit(&home, &chat(&format!("model-{model}"), 12), &flags).succeeded();
        assert!(home.store_bytes() <= 400_000);
    }
    home.run(&["store", "clear"], "").succeeded();
    assert!(!home.path("store/v1/records").exists());
}

#[test]
fn a_store_that_cannot_be_written_fails_no_request() {
    let home = Home::new();
    home.write("store", "a file");
    let sent = fit(&home, &chat("gpt-4", 30), &[]).succeeded().stdout;
    assert!(sent.contains("It was not kept") && !sent.contains("Stored as"));
}
