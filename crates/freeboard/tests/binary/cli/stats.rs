//! Usage statistics and `freeboard stats`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, StdioProxy, assert_contains, eventually, numbered_lines, text_result};

fn stats(home: &Home, flags: &[&str]) -> Value {
    home.run(&[&["stats", "--format", "json"], flags].concat(), "").assert_success().json()
}

#[test]
fn calls_and_the_reads_after_them_are_counted_without_their_content() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    proxy.exchange(
        "initialize",
        json!({}),
        &json!({"serverInfo": {"name": "<shop>"}, "capabilities": {"tools": {}}}),
    );
    let small = "é \"hunter2\"\n😀";
    let large = numbered_lines(9000);
    proxy.call_returning_text(small);
    let view = proxy.call_returning_text(&large);
    let page = proxy.read(&view.handle(), json!({"lines": "1-3"}));
    proxy.call_tool_returning("other", &text_result("fine"));
    proxy.disconnect();

    let [small, large, view, page] =
        [small, &large, &view.text(), &page.text()].map(|text| text.chars().count());
    let expected = json!({
        "server": "<shop>", "name": "fetch", "calls": 2, "capped": 1,
        "chars_in": small + large, "chars_out": small + view, "reads": 1, "chars_read": page,
    });
    let report = stats(&home, &["--since", "1h"]);
    assert_eq!(
        (&report["tools"][0], &report["days"][0]["calls"], &report["store"]["entries"]),
        (&expected, &json!(3), &json!(1))
    );
    assert_eq!(stats(&home, &["--since", "2999-01-01"])["tools"], json!([]));
    let stats_file = fs::read_to_string(home.path("store/v1/ledger")).unwrap();
    assert!(!stats_file.contains("hunter2") && !stats_file.contains("north"));
    assert_contains(&home.run(&["stats"], "").stdout, &["<shop>  fetch      2       1"]);
    assert_contains(&home.run(&["stats", "--format", "html"], "").stdout, &["<td>&lt;shop&gt;</td>"]);
}

#[test]
fn evictions_are_counted_while_the_proxy_runs() {
    let home = Home::new();
    let flags =
        ["--name", "shots", "--store-max-size", "500kB", "--output-dir", "out", "--output-max-size", "1000"];
    let mut proxy = StdioProxy::start(&home, &flags);
    for round in 0..4 {
        let id = proxy.begin_call("shoot");
        home.write(&format!("out/{round}"), [0; 600]);
        proxy.answer(id, "result", &text_result(&format!("{round}{}", numbered_lines(10_000))));
    }
    let files = |report: &Value, name: &str| {
        report["evictions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["name"] == name)
            .map(|entry| entry["files"].clone())
    };
    eventually(|| {
        let report = stats(&home, &[]);
        (files(&report, "output folders"), files(&report, "store")) == (Some(json!(3)), Some(json!(2)))
    });
    assert_eq!(stats(&home, &[])["tools"][0]["server"], "shots");
}

#[test]
fn a_full_stats_file_is_compacted_and_stays_within_the_store_budget() {
    let home = Home::new();
    for _ in 0..30 {
        let mut proxy = StdioProxy::start(&home, &["--store-max-size", "100kB"]);
        for tool in ["a", "b", "c", "d", "e"] {
            proxy.call_tool_returning(tool, &text_result("fine"));
        }
        proxy.disconnect();
        assert!(fs::metadata(home.path("store/v1/ledger")).unwrap().len() <= 4096);
    }
    let truncated = fs::read_to_string(home.path("store/v1/ledger")).unwrap()
        + "\nfbledger1\t5\ttool\tx\ty\t1\t1\t1\t1\t1\t1";
    home.write("store/v1/ledger", truncated);
    let calls = Value::from_iter(
        stats(&home, &[])["tools"].as_array().unwrap().iter().map(|tool| tool["calls"].clone()),
    );
    assert_eq!(calls, json!([30, 30, 30, 30, 30]));
}
