//! The `records` builtin, and filters on results that are text with rows in it.

use serde_json::json;

use super::checked_view;
use crate::support::{Home, StdioProxy};

const ROWS: usize = 6000;
const SUM: usize = ROWS * (ROWS - 1) / 2;

fn rows(row: fn(usize) -> String) -> String {
    (0..ROWS).map(row).collect()
}

fn aligned() -> String {
    format!("name     amount\n-------  ------\n{}", rows(|id| format!("n{id:<6}  {id:>6}\n")))
}

fn python() -> String {
    format!("{{'ok': True, 'results': [{}]}}", rows(|id| format!("{{'amount': {id}, 'note': None}}, ")))
}

#[test]
fn records_gives_the_rows_of_every_shape_that_has_them() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let html = rows(|id| format!("<tr><td>n{id}</td><td>{id}</td></tr>\n"));
    for text in [
        aligned(),
        python(),
        format!("name,amount\n{}", rows(|id| format!("n{id},{id}\n"))),
        format!("items:\n{}", rows(|id| format!("  - amount: {id}\n"))),
        rows(|id| format!("{{\"amount\": {id}}}\n")),
        format!("{{\"data\": {{\"items\": [{}{{}}]}}}}", rows(|id| format!("{{\"amount\": {id}}},"))),
        format!("<all>\n{}</all>", rows(|id| format!("<item><amount>{id}</amount></item>\n"))),
        format!("<table><tr><th>name</th><th>amount</th></tr>\n{html}</table>"),
    ] {
        let handle = checked_view(&mut proxy, &text, &[]).handle();
        for filter in ["records | map(.amount) | add", "{sum: ([records[].amount] | add)} | .sum"] {
            assert_eq!(proxy.read(&handle, json!({"jq": filter})).json(), json!(SUM), "{}", &text[..40]);
        }
    }
}

#[test]
fn the_calls_for_matches_paths_and_commits_work() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    for (text, shape) in [
        (rows(|id| format!("src/f{}.rs:{}:    run();\n", id / 100, id + 1)), "6,000 matching lines"),
        (rows(|id| format!("./src/f{id}.rs\n")), "6,000 paths"),
        (
            rows(|id| format!("commit {id:040x}\nAuthor: A <a@example.com>\n\n    Change\n\n")),
            "6,000 commits",
        ),
    ] {
        let handle = checked_view(&mut proxy, &text, &[shape]).handle();
        assert_eq!(proxy.read(&handle, json!({"jq": "records | length"})).json(), json!(ROWS));
    }
}

#[test]
fn a_filter_runs_on_the_text_if_it_can_and_else_on_the_parsed_value() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let table = proxy.call_returning_text(aligned()).handle();
    let lines =
        proxy.read(&table, json!({"jq": "split(\"\\n\") | length"})).assert_says(&["one string", "records"]);
    assert_eq!(lines.json(), json!(ROWS + 3));
    assert_eq!(
        proxy.read(&table, json!({"jq": ".[:4], (records | length)"})).data.trim_end(),
        "\"name\"\n6000"
    );
    let repr = proxy.call_returning_text(python()).handle();
    assert_eq!(proxy.read(&repr, json!({"jq": "[.results[].amount] | add"})).json(), json!(SUM));
    proxy.read(&repr, json!({"jq": "records | map(.amuont) | add"})).assert_error(&["No key \"amuont\""]);
}

#[test]
fn records_is_an_error_where_there_are_no_rows_and_only_where_it_is_called() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let prose = "Some words on records. ".repeat(4000);
    let text = proxy.call_returning_text(&prose).handle();
    let json = proxy.call_returning_text(json!({"records": 5, "text": prose}).to_string()).handle();
    for handle in [&text, &json] {
        proxy.read(handle, json!({"jq": "records | length"})).assert_error(&["records needs rows"]);
    }
    assert_eq!(proxy.read(&text, json!({"jq": "test(\"records\")"})).json(), json!(true));
    for filter in
        [".records + 0", "{records} | .records", "def records: 5; records", "5 as $records | $records"]
    {
        assert_eq!(proxy.read(&json, json!({"jq": filter})).json(), json!(5), "{filter}");
    }
}

#[test]
fn a_column_of_true_and_false_can_be_tested_either_way() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let table = format!("id,gift\n{}", rows(|id| format!("{id},{}\n", ["True", "False", "False"][id % 3])));
    let handle = proxy.call_returning_text(table).handle();
    for test in [".gift", ".gift == true", ".gift == \"True\"", ".id >= 0 and .gift", ".[\"gift\"] != false"]
    {
        let count = proxy.read(&handle, json!({"jq": format!("map(select({test})) | length")}));
        assert_eq!(count.json(), json!(ROWS / 3), "{test}");
    }
    proxy.read(&handle, json!({"jq": "map(.gift) | all"})).assert_says(&["any string is true to jq"]);
}
