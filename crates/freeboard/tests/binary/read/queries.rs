//! Paging, line ranges, and errors for bad queries.

use serde_json::{Value, json};

use crate::support::{Home, StdioProxy, assert_contains, numbered_lines, order, orders, text_result};

#[test]
fn an_array_is_paged_and_an_oversized_item_gets_a_view() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-tokens", "500"]);
    let handle = proxy.call_returning_text(json!([1, 2, orders(100), "x".repeat(50_000), 5])).handle();
    let pages = proxy.read_all_pages(&handle, json!({"offset": 0}));
    assert_eq!(pages.iter().map(|page| page.data.as_str()).collect::<Vec<_>>(), ["[1,2]", "", "", "[5]"]);
    assert_contains(
        &pages[1].notice,
        &["Offset 2 of 5 items is too large", "| .[2].page.orders | array of 100 objects"],
    );
    assert_eq!(pages[2].suggestions()[0], json!({"handle": handle, "jq": ".[3]", "lines": "1-"}));

    let page = proxy
        .read(&handle, json!({"jq": ".[2].page.orders", "offset": 10, "limit": 2}))
        .assert_says(&["2 of 100 items, from offset 10"]);
    assert_eq!((page.json(), &page.next().unwrap()["offset"]), (json!([order(10), order(11)]), &json!(12)));
}

#[test]
fn streamed_values_are_paged_one_per_line() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(orders(2000)).handle();
    let pages = proxy.read_all_pages(&handle, json!({"jq": ".page.orders[] # each"}));
    assert!(pages.len() > 3);
    assert_eq!(
        pages.iter().map(|page| page.data.as_str()).collect::<String>(),
        (0..2000).map(|id| format!("{}\n", order(id))).collect::<String>()
    );
    assert_eq!(home.files("store/v1/content").len(), 1, "a read stores nothing");
}

#[test]
fn lines_are_verbatim() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let text = format!("\u{feff}one\r\n\ttwo  \r\n\r\n{}last", numbered_lines(9000));
    let handle = proxy.call_returning_text(&text).handle();
    assert_eq!(
        proxy.read(&handle, json!({"lines": "1-3"})).value,
        text_result("\u{feff}one\r\n\ttwo  \r\n\r\n")
    );
    assert_eq!(proxy.read(&handle, json!({"lines": 4})).data, "this is line 1\n");
    assert_eq!(
        proxy.read(&handle, json!({"lines": "9003-9999"})).assert_says(&["Lines 9,003-9,004 of 9,004"]).data,
        "this is line 9000\nlast"
    );
    assert_eq!(proxy.read(&handle, json!({"lines": "4-", "limit": 2})).next().unwrap()["lines"], "6-");
    proxy.read(&handle, json!({"lines": "9005-"})).assert_error(&["9,004 lines"]);
}

#[test]
fn a_missing_path_is_an_error_that_names_existing_ones() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(orders(2000)).handle();
    for (filter, message) in [
        (".page.orders[0].totl", "Nearest: \"total\""),
        (".orders", "That key is at .page.orders."),
        (".page.orders[2000]", "an array of 2,000 items"),
        (".page.orders.id", "That key is at .page.orders[0].id."),
        ("[.page.orders[].totl] | add", "Nearest: \"total\""),
        (".page.orders[].city", "That key is at .page.orders[0].buyer.city."),
        (".page.orders | map(select(.stat == \"open\")) | length", "Nearest: \"state\""),
        (".page.ordrs[] | .id", "Nearest: \"orders\""),
    ] {
        proxy.read(&handle, json!({"jq": filter})).assert_error(&[message]);
    }
    let partly = proxy
        .read(&handle, json!({"jq": ".page.orders[5] | {id: .id, sum: .totl}"}))
        .assert_says(&["Nearest: \"total\""]);
    assert_eq!(partly.json(), json!({"id": 5, "sum": null}));
    for honest in [
        ".page.orders | map(select(.id < 0)) | length",
        ".page | to_entries | map({n: .value | length}) | .[0].n - 2000",
    ] {
        assert_eq!(proxy.read(&handle, json!({"jq": honest})).value, text_result("0"));
    }
}

#[test]
fn bad_arguments_are_an_error_that_suggests_a_valid_call() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-tokens", "200"]);
    let handle = proxy.call_returning_text(orders(2000)).handle();
    for (query, message) in [
        (json!({"jq": ".["}), "does not parse"),
        (json!({"jq": "lenght"}), "Nearest: length/0"),
        (json!({"jq": ".page.orders + 1"}), "cannot be added"),
        (json!({"jq": 5}), "jq must be a string"),
        (json!({"grep": "("}), "unclosed group"),
        (json!({"lines": "9-3"}), "ends before it starts"),
        (json!({"lines": "0-3"}), "counted from 1"),
        (json!({"jq": ".page", "lines": "1-"}), "jq chose an object"),
        (json!({"limit": "many"}), "limit must be a whole number"),
        (json!({"offset": -1}), "offset must be a whole number"),
        (json!({"jq": ".page.orders", "offset": 2000}), "past the end"),
        (json!({"depth": 2}), "no argument \"depth\""),
        (json!({"jq": format!(".page.orders[]{}", " | .".repeat(400))}), "Shorten the query"),
    ] {
        let error = proxy.read(&handle, query).assert_error(&[message]).assert_within(200, 40_000);
        proxy.call_read_tool(&error.suggestions()[0]).assert_success();
    }
    proxy.call_read_tool(&Value::Null).assert_error(&["handle is required", "freeboard_read {"]);
    proxy.read("../../secret", json!({})).assert_error(&["is not a handle"]);
    proxy.read(&"a".repeat(20), json!({})).assert_error(&["Nothing is stored under this handle"]);
}

#[test]
fn empty_and_null_arguments_are_ignored() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(orders(2000)).handle();
    let query = json!({"jq": ".page.orders", "lines": "", "grep": null, "max_depth": null, "limit": "1", "offset": 3.0});
    assert_eq!(proxy.read(&handle, query).json(), json!([order(3)]));
}

#[test]
fn for_gemini_cli_no_answer_starts_with_json() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    proxy.exchange("initialize", json!({"clientInfo": {"name": "gemini-cli-mcp-client"}}), &json!({}));
    let handle = proxy.call_returning_text(orders(1000)).handle();
    assert_eq!(
        proxy.read(&handle, json!({"jq": ".page.orders | length"})).assert_says(&["The answer"]).data,
        "1000"
    );
}

#[test]
fn a_cached_result_is_served_only_while_its_file_is_intact() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let text = orders(9000).to_string().replace("parcel 4321 ", r"p\u0061rcel 4321 ");
    let handle = proxy.call_returning_text(&text).handle();
    for id in [0, 255, 256, 8999] {
        assert_eq!(proxy.read(&handle, json!({"jq": format!(".page.orders[{id}]")})).json(), order(id));
    }
    assert_eq!(
        proxy.read(&handle, json!({"grep": "parcel 4321"})).data,
        ".page.orders[4321].memo: parcel 4321 sent\n"
    );
    assert_eq!(proxy.read(&handle, json!({"grep": "cursor"})).data, ".cursor: \"after_9\"\n");
    std::fs::write(home.path("store/v1/content").join(&handle), "torn").unwrap();
    proxy.read(&handle, json!({"jq": ".cursor"})).assert_error(&["damaged"]);
}

#[test]
fn one_huge_string_field_is_read_whole_by_following_the_suggestions() {
    let home = Home::new();
    let trace = "stack frame ".repeat(12_500);
    let mut proxy = StdioProxy::start(&home, &[]);
    let view = proxy
        .call_returning_text(json!({"id": 7, "trace": trace}))
        .assert_capped()
        .assert_says(&["| .trace |", "| .id | 7 |"]);
    let call = json!({"handle": view.handle(), "jq": ".trace", "lines": "1-"});
    assert!(view.suggestions().contains(&call), "{}", view.notice);
    let pages = proxy.read_all_pages(&view.handle(), call);
    assert!(
        pages.into_iter().map(|page| page.assert_within(10_000, 40_000).data).collect::<String>() == trace
    );
}

#[test]
fn output_that_is_one_json_string_is_read_by_its_lines() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(json!({"output": numbered_lines(5000)})).assert_capped().handle();
    assert_eq!(proxy.read(&handle, json!({"jq": ".output", "lines": "4000"})).data, "this is line 4000\n");
    let found = proxy.read(&handle, json!({"jq": ".output", "grep": "line 4000$"}));
    assert_contains(&found.assert_says(&["1 match in 5,000 lines"]).data, &["\n4000: this is line 4000\n"]);
}
