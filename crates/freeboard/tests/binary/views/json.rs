//! Views of JSON and JSON Lines.

use serde_json::{Value, json};

use super::checked_view;
use crate::support::{Home, StdioProxy, ToolResult, assert_contains, order, orders};

/// The paths in the rows of a JSON view.
fn paths(view: &ToolResult) -> Vec<&str> {
    view.notice
        .lines()
        .filter_map(|line| line.strip_prefix("| ")?.split(" | ").next())
        .filter(|path| *path != "path")
        .collect()
}

#[test]
fn the_view_gives_types_counts_ranges_and_the_cursor() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let view = proxy.call_returning_text(orders(4000)).assert_capped().assert_says(&[
        "| .page.orders | array of 4,000 objects |",
        "| .page.orders[].id | integer, 0 to 3999 |",
        "| .page.orders[].total | integer, 0 to 99, sum 198,000 |",
        "| .page.orders[].state | \"paid\" ×2,000, \"open\" ×1,000, \"void\" ×1,000 |",
        "| .page.orders[].buyer.city | string, 11 values",
        "| .cursor | \"after_9\" |",
        "snapshot",
    ]);
    assert_eq!((paths(&view)[0], *paths(&view).last().unwrap()), (".page.orders", ".cursor"));
    assert_eq!(
        proxy.call_read_tool(&view.suggestions()[1]).json(),
        json!([{"state": "open", "n": 1000}, {"state": "paid", "n": 2000}, {"state": "void", "n": 1000}])
    );
}

#[test]
fn the_view_says_which_fields_are_absent_null_or_of_mixed_types() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let record = |n: u64| match n % 4 {
        0 => json!({"at": format!("2026-03-{:02}", n % 28 + 1), "v": null, "big": u64::MAX - n}),
        1 => json!({"at": "2025-12-31", "v": n as f64 / 2.0}),
        _ => json!({"at": "2026-01-01", "v": true}),
    };
    proxy.call_returning_text((0..4000).map(record).collect::<Value>()).assert_says(&[
        "| .[].v | number, 0.5 to 1998.5, sum 999,500 (1,000), true ×2,000, null ×1,000 |",
        "| .[].big | integer, 18446744073709547619 to 18446744073709551615; in 1,000 of 4,000 |",
        "| .[].at | \"2025-12-31\" to \"2026-03-25\" |",
    ]);
}

#[test]
fn every_listed_path_is_valid_jq() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let record = |n: usize| match n % 3 {
        0 => json!({"a | b": n, "end": {"if": [[n]]}, "": "x", "\\(1)": [{"名": n}], "9": null}),
        1 => json!({"end": null, "tags": ["t"]}),
        _ => json!("not a record"),
    };
    let view = proxy
        .call_returning_text(json!({"odd key": (0..3000).map(record).collect::<Value>()}))
        .assert_capped();
    assert!(paths(&view).len() >= 10);
    for path in paths(&view) {
        let found = proxy.read(&view.handle(), json!({"jq": format!("[{path}] | length")})).assert_success();
        assert!(found.json().as_u64().unwrap() > 0, "{path}");
    }
}

#[test]
fn an_object_keyed_by_names_is_described_and_paged_like_an_array() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let users = Value::from_iter((0..3000).map(|id| (format!("user-{id}"), order(id))));
    let view = proxy.call_returning_text(json!({"users": users})).assert_says(&[
        "object of 3,000 objects by name, such as \"user-0\"",
        "| .users[].id | integer, 0 to 2999 |",
    ]);
    let pages = proxy.read_all_pages(&view.handle(), json!({"jq": ".users", "offset": 0}));
    assert_eq!(
        Value::from_iter(pages.iter().flat_map(|page| page.json().as_object().unwrap().clone())),
        users
    );
}

#[test]
fn max_depth_and_limit_say_where_they_stopped_and_how_to_continue() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let tree = Value::from_iter(
        (0..20).map(|n| (format!("top{n}"), json!({"two": {"three": {"four": orders(60 - n)}}}))),
    );
    let brief = proxy.call_returning_text(tree).assert_says(&["A brief map", "top19"]);
    let view = proxy
        .call_read_tool(brief.suggestions().last().unwrap())
        .assert_says(&["| .top0.two.three | object of 1 key; not opened |", "max_depth 3"]);
    assert!(!view.notice.contains("four"));
    proxy.call_read_tool(&view.suggestions()[0]).assert_says(&[".top0.two.three.four.page.orders[].id"]);

    let pages = proxy.read_all_pages(&view.handle(), json!({"max_depth": 1, "limit": 8}));
    assert_contains(&pages[0].notice, &["It shows 8 of the 20 keys at its top, which is the limit"]);
    assert_eq!(
        pages.iter().flat_map(paths).collect::<Vec<_>>(),
        (0..20).map(|n| format!(".top{n}")).collect::<Vec<_>>()
    );
}

#[test]
fn a_wide_record_stays_within_8000_bytes_and_all_its_fields_can_be_reached() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let record =
        |n: usize| Value::from_iter((0..400).map(|field| (format!("measurement_{field}"), json!(n * field))));
    let view = proxy
        .call_returning_text(json!({"rows": (0..50).map(record).collect::<Value>(), "next": "c2"}))
        .assert_says(&["measurement_0", " more", "| .next | \"c2\" |"]);
    assert!(view.notice.len() <= 8000);
    let pages = proxy.read_all_pages(&view.handle(), json!({"jq": ".rows", "max_depth": 1}));
    assert_eq!(pages.iter().flat_map(paths).collect::<std::collections::HashSet<_>>().len(), 401);
}

#[test]
fn url_fields_share_one_row() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let record = |n: usize| {
        Value::from_iter(
            ["aaaa", "bbb", "cc", "d"].map(|name| (name, format!("https://example.org/{name}/{n}"))),
        )
    };
    let view = proxy
        .call_returning_text((0..900).map(record).collect::<Value>())
        .assert_says(&["links too: .bbb .cc .d |"]);
    assert_eq!(paths(&view), [".", ".[].aaaa"]);
}

#[test]
fn truncated_json_is_text_and_the_view_says_where_it_breaks() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let view = proxy
        .call_returning_text(&orders(2000).to_string()[..100_000])
        .assert_says(&["breaks at byte 100,000"]);
    proxy
        .read(&view.handle(), json!({"jq": ".page"}))
        .assert_error(&["not valid JSON at byte 100000", "lines, grep or search"]);
    assert_eq!(
        proxy.read(&view.handle(), json!({"jq": "length"})).assert_says(&["jq sees one string"]).data,
        "100000"
    );
}

#[test]
fn a_key_that_merely_ends_in_id_is_summed_and_a_title_is_not_a_date() {
    let rows =
        (0..3000).map(|n| json!({"paid": n, "userId": n, "title": format!("2026-01-0{} fix", n % 9 + 1)}));
    let view = Home::new().run(&["cap"], rows.collect::<serde_json::Value>().to_string()).stdout;
    let row = |key: &str| view.lines().find(|line| line.starts_with(&format!("| .[].{key} "))).unwrap();
    assert!(
        row("paid").contains("sum 4,498,500")
            && !row("userId").contains("sum")
            && !row("title").contains(" to "),
        "{view}"
    );
}

#[test]
fn a_record_whose_key_is_too_long_to_suggest_can_still_be_read() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-tokens", "200"]);
    let view = proxy
        .call_returning_text(json!([{"\u{1}".repeat(50): "word ".repeat(400), "b": 2}, 1]))
        .assert_capped();
    for (offset, start) in [(None, r#"{"\u0001"#), (Some(0), "word ")] {
        let answer = proxy.read(&view.handle(), json!({"jq": ".[0]", "offset": offset}));
        let page = proxy.call_read_tool(&answer.suggestions()[0]);
        assert!(page.data.starts_with(start), "{}", page.text());
    }
}

#[test]
fn json_lines_are_an_array_and_a_truncated_last_line_is_noted() {
    let record = |index: usize| json!({"level": if index == 777 { "error" } else { "info" }, "msg": format!("event {index}")});
    let lines: String = (0..3000).map(|index| format!("{}\n", record(index))).collect();
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let view = checked_view(
        &mut proxy,
        &format!("{lines}{{\"level\":\"in"),
        &["3,000 records", "last line, 3,001, is incomplete", ".[].level"],
    );
    assert_eq!(proxy.read(&view.handle(), json!({"jq": "[length, .[5]]"})).json(), json!([3000, record(5)]));
    assert_eq!(proxy.call_read_tool(&view.suggestions()[2]).json(), json!([record(777)]));
    assert!(proxy.read(&view.handle(), json!({"search": "event 1234"})).data.starts_with(".[1234]: {"));
}

#[test]
fn json_is_found_in_a_sentence_a_code_fence_or_a_string() {
    let inner = orders(2000).to_string();
    let forms = [
        (
            format!("Found [2] pages {{of 9}}: {inner} Ask for more."),
            &["Found [2] pages", "Ask for more."][..],
        ),
        (format!("Result:\n```json\n{:#}\n```\n", orders(2000)), &["from line 3"]),
        (json!(inner).to_string(), &["within a string"]),
        (json!({"status": 200, "body": inner}).to_string(), &["status", "200"]),
    ];
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    for (text, words) in &forms {
        let view = checked_view(&mut proxy, text, words).assert_says(&[".page.orders[].state"]);
        assert_eq!(proxy.read(&view.handle(), json!({"jq": ".page.orders[9]"})).json(), order(9));
    }
    let wrapped = proxy.call_returning_text(&forms[3].0).handle();
    assert_eq!(proxy.read(&wrapped, json!({"jq": ".status"})).data, "200");
    assert_eq!(proxy.read(&wrapped, json!({"jq": ".body | fromjson | .cursor"})).data, "after_9");
    let truncated = proxy.call_returning_text(format!("Result: {{\"all\": {inner}, \"more\": [1, 2")).notice;
    assert!(!truncated.contains("jq sees"), "{truncated}");
}
