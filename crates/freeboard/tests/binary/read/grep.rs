//! The `grep` argument.

use serde_json::{Value, json};

use crate::support::{Home, StdioProxy, assert_contains, numbered_lines, orders};

#[test]
fn grep_gives_line_numbers_or_paths() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let text = proxy.call_returning_text(numbered_lines(9000).replace('\n', "\r\n")).handle();
    assert_eq!(
        proxy.read(&text, json!({"grep": "line (7|8888)$", "context": 0})).data,
        "7: this is line 7\n8888: this is line 8888\n"
    );
    assert_eq!(
        proxy.read(&text, json!({"grep": "77$", "lines": "100-200", "context": 0})).data,
        "177: this is line 177\n"
    );
    let all = proxy.read_all_pages(&text, json!({"grep": "line"}));
    assert_eq!(all.iter().map(|page| page.data.lines().count()).sum::<usize>(), 9000);
    proxy
        .read(&text, json!({"grep": "Line"}))
        .assert_success()
        .assert_says(&["No match for \"Line\" in 9,000 lines", "(?i)"]);

    let json = proxy.call_returning_text(json!({"log": "ok\nfailed: é", "o": orders(2000)})).handle();
    let mut grep = |pattern: &str| proxy.read(&json, json!({"grep": pattern})).data;
    assert_eq!(grep("parcel 1234 "), ".o.page.orders[1234].memo: parcel 1234 sent\n");
    assert_eq!(grep("^failed"), ".log line 2: failed: é\n");
    assert_eq!(grep("^cursor$"), ".o.cursor: \"after_9\"\n");
    assert_contains(&grep("\"id\":1234,"), &["line 1 at byte", "parcel 1234 sent"]);
}

#[test]
fn grep_finds_a_member_however_it_is_spaced() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(serde_json::to_string_pretty(&orders(1000)).unwrap()).handle();
    for pattern in [r#""id":77$"#, r#""id": 77$"#] {
        assert_eq!(
            proxy.read(&handle, json!({"grep": pattern, "limit": 0})).data,
            ".page.orders[77].id: 77\n"
        );
    }
}

#[test]
fn grep_prints_context_lines_once_and_counts_omitted_matches() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let handle = proxy.call_returning_text(numbered_lines(9000)).handle();
    let mut numbers = |query: Value| {
        let data = proxy.read(&handle, query).data;
        data.lines().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(numbers(json!({"grep": "line 2$"})), "1- 2: 3- 4- 5-");
    assert_eq!(numbers(json!({"grep": "line (50|52|60)$", "context": 1})), "49- 50: 51- 52: 53- 59- 60: 61-");
    assert_eq!(numbers(json!({"grep": "line 9000", "context": 0})), "9000:");
    assert_eq!(numbers(json!({"grep": "line 70$", "lines": "69-71"})), "69- 70: 71-");
    proxy.read(&handle, json!({"grep": "0$", "limit": 10})).assert_says(&["of 900; 890 more follow"]);
}
