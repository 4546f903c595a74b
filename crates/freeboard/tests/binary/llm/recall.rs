//! What the model can still find after cuts.

use serde_json::{Value, json};

use super::{items, provider_with_window};
use crate::support::http::{CHAT_PATH, HttpProxy};
use crate::support::{Home, assert_contains, chat_request, numbered_lines};

fn with_read_tool(turns: usize) -> Value {
    let mut body = chat_request("gpt-4o", turns);
    body["tools"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "function", "function": {"name": "freeboard_read"}}));
    body
}

fn fit(home: &Home, body: &Value, flags: &[&str]) -> String {
    let sent =
        home.run(&[&["fit", "--window", "8000"], flags].concat(), body.to_string()).assert_success().json();
    items(&sent["messages"])
        .iter()
        .filter_map(|message| Some(format!("{}\n", message["content"].as_str()?)))
        .collect()
}

/// The arguments of the call that ends the line with `label`.
fn suggested(text: &str, label: &str) -> Value {
    let line =
        text.lines().find(|line| line.contains(label)).unwrap_or_else(|| panic!("no {label} in {text}"));
    serde_json::from_str(line.split_once("freeboard_read ").unwrap().1).unwrap()
}

#[test]
fn one_search_reaches_what_every_cut_of_this_conversation_removed() {
    let home = Home::new();
    let run = |task: &str, secret: &str| {
        let sent = (10..=120).step_by(10).map(|turns| {
            let mut body = with_read_tool(turns);
            body["messages"][0]["content"] = task.into();
            body["messages"][4]["content"] =
                format!("{}tax rates: see src tax rates\n", numbered_lines(100)).repeat(2).into();
            body["messages"][7]["tool_calls"][0]["function"]["arguments"] = r#"{"path":"notes.txt"}"#.into();
            body["messages"][8]["content"] =
                format!("{}src/tax_rates.rs is {secret}\n", numbered_lines(100)).into();
            fit(&home, &body, &[])
        });
        suggested(&sent.last().unwrap(), "Search all")["handle"].as_str().unwrap().to_owned()
    };
    let handle = run("Fix the tax.", "stale");
    run("Another task.", "private");

    let found = home.run(&["read", &handle, "--search", "src/tax_rates.rs"], "").assert_success().stdout;
    let first_hit = found.find("turn 4, result of cat {\"path\":\"notes.txt\"}").unwrap();
    assert!(found.find("turn 2,").is_none_or(|other| first_hit < other), "{found}");
    let lines = found[first_hit..].split_once("--lines ").unwrap().1.split_whitespace().next().unwrap();
    let whole = home.run(&["read", &handle, "--lines", lines], "").assert_success().stdout;
    assert_contains(&whole, &[&numbered_lines(100), "is stale"]);
    let matches = home.run(&["read", &handle, "--grep", "tax_rates.rs is"], "").assert_success().stdout;
    assert!(
        matches.contains("turn 4") && matches.contains("stale") && !matches.contains("private"),
        "{matches}"
    );
}

#[test]
fn a_page_that_has_to_shrink_continues_where_it_now_ends() {
    let home = Home::new();
    let rows = Value::from_iter((0..5000).map(|id| json!({"id": id, "city": "Valparaíso"})));
    let capped = home.run(&["cap"], rows.to_string()).assert_success();
    let page = home.run(&["read", capped.handle(), "--jq", ".", "--offset", "0"], "").assert_success();
    let mut body = with_read_tool(1);
    let arguments = json!({"handle": capped.handle(), "jq": ".", "offset": 0}).to_string();
    let in_shell =
        json!({"command": format!("cd src && freeboard read --jq=. {} --offset 0 2>&1", capped.handle())});
    body["messages"][2]["content"] = format!("{}{}", page.stderr, page.stdout).into();
    body["messages"][1]["tool_calls"][0]["function"] =
        json!({"name": "bash", "arguments": in_shell.to_string()});
    let sent = fit(&home, &body, &[]);
    assert_contains(&sent, &[&format!("--offset {}\n", sent.matches(r#""city""#).count())]);
    body["messages"][1]["tool_calls"][0]["function"] =
        json!({"name": "freeboard_read", "arguments": arguments});
    let sent = fit(&home, &body, &[]);
    let shown = sent.matches(r#""city""#).count();
    assert!(
        (20..400).contains(&shown) && suggested(&sent, "Next: ")["offset"] == shown,
        "{shown}: {sent:.400}"
    );
}

#[test]
fn no_notice_offers_a_handle_that_its_own_cut_has_evicted() {
    let home = Home::new();
    let mut body = with_read_tool(30);
    for turn in 0..30 {
        body["messages"][2 + 2 * turn]["content"] = format!("file {turn}\n{}", numbered_lines(9000)).into();
    }
    let sent = fit(&home, &body, &["--store-max-size", "2MiB"]);
    let handles = Vec::from_iter(sent.split(r#"{"handle":""#).skip(1).map(|rest| &rest[..20]));
    assert!(handles.len() > 1 && sent.contains("the store is too small"));
    for handle in handles {
        assert!(!home.stored_bytes(handle).is_empty());
    }
}

#[test]
fn a_result_that_the_proxy_caps_is_counted_once() {
    let home = Home::new();
    let provider = provider_with_window(100_000, 1);
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--cap-results"]);
    for turns in 1..=3 {
        let mut body = with_read_tool(turns);
        body["messages"][2]["content"] = numbered_lines(9000).into();
        assert_eq!(gateway.post(CHAT_PATH, "k", &body).status(), "200");
    }
    crate::support::eventually(|| {
        let tool = &home.run(&["stats", "--format", "json"], "").json()["tools"][0];
        tool["calls"] == 3 && tool["capped"] == 1
    });
}
