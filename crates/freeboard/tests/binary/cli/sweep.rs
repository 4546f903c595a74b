//! `freeboard sweep`, which calls a server's tools and reports on their results.

use serde_json::{Value, json};

use crate::support::{
    Home, MockServer, Output, assert_contains, numbered_lines, orders, read_only_tool, scripted_server,
    text_result, tokens,
};

fn with_field(mut tool: Value, key: &str, value: Value) -> Value {
    tool[key] = value;
    tool
}

fn sweep(home: &Home, server: &MockServer, flags: &[&str]) -> Output {
    home.run(&[&["sweep"], flags, &server.command_args()].concat(), "")
}

/// The rows of the JSON report, and the exit code.
fn report(home: &Home, server: &MockServer, flags: &[&str]) -> (Vec<Value>, i32) {
    let output = sweep(home, server, &[&["--format", "json"], flags].concat());
    let report = output.json();
    (report["tools"].as_array().unwrap().clone(), output.status.unwrap())
}

fn row<'a>(rows: &'a [Value], name: &str) -> &'a Value {
    rows.iter().find(|row| row["name"] == name).unwrap()
}

fn finding_kinds(row: &Value) -> Vec<&str> {
    row["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[test]
fn each_kind_of_finding_is_reported_and_a_hung_or_dead_server_is_restarted() {
    let expected = [
        ("hangs", &["timeout"][..]),
        ("dies", &["error"]),
        ("large", &["over_budget"]),
        ("careless", &["suspicious_text"]),
        ("spaces", &["empty"]),
        ("torn", &["invalid_json"]),
        ("typed", &["schema_mismatch"]),
        ("refuses", &["error"]),
        ("fails", &["error"]),
        ("python", &["invalid_json"]),
        ("structured", &["over_budget"]),
        ("long_line", &[]),
        ("picture", &[]),
    ];
    let mut tools = expected.map(|(name, _)| read_only_tool(name));
    tools[6]["outputSchema"] = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let server = MockServer::start(tools.into(), |tool, _| match tool {
        "hangs" => Value::Null,
        "dies" => "!log out of memory\n!exit 7".into(),
        "large" => text_result(&orders(2000).to_string()),
        "careless" => text_result("Price: NaN"),
        "spaces" => text_result(" \n\t"),
        "torn" => text_result(&orders(5).to_string()[..200]),
        "typed" => with_field(text_result("1"), "structuredContent", json!({"n": "one"})),
        "refuses" => json!({"error": {"code": -32000, "message": "no access"}}),
        "fails" => with_field(text_result("it broke"), "isError", true.into()),
        "python" => {
            r#"{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"n":NaN}}}"#.into()
        }
        "structured" => with_field(text_result("2,000 orders"), "structuredContent", orders(2000)),
        "picture" => json!({"content": [{"type": "image", "mimeType": "image/png", "data": "AAAA"}]}),
        _ => text_result(&"the result is undefined here ".repeat(200)),
    });
    let home = Home::new();
    home.write("plan.toml", "[[call]]\ntool = 'hangs'\ntimeout = '200ms'");
    let (rows, status) = report(&home, &server, &["--plan", "plan.toml"]);
    assert_eq!(
        expected.map(|(name, _)| (name, finding_kinds(row(&rows, name)))),
        expected.map(|(name, kinds)| (name, kinds.to_vec()))
    );
    assert_eq!((status, server.received("initialize").len()), (1, 3));
    assert_contains(&row(&rows, "dies")["findings"].to_string(), &["out of memory", "7"]);
}

#[test]
fn a_result_is_measured_raw_compacted_and_capped() {
    let home = Home::new();
    let pretty = format!("{:#}", orders(1000));
    let texts = ["small".to_owned(), pretty.clone()];
    let server = MockServer::start(vec![read_only_tool("small"), read_only_tool("large")], move |tool, _| {
        text_result(&texts[usize::from(tool == "large")])
    });
    let (rows, _) = report(&home, &server, &[]);
    let sizes =
        ["name", "definition_tokens", "chars", "tokens", "compact_saves"].map(|key| rows[0][key].clone());
    let saved = tokens(&pretty) - tokens(&orders(1000).to_string());
    assert_eq!(
        json!(sizes),
        json!(["large", tokens(&read_only_tool("large").to_string()), pretty.len(), tokens(&pretty), saved])
    );
    assert_eq!(rows[0]["heaviest"][0]["path"], ".page.orders[].buyer");
    assert!((100..1000).contains(&rows[0]["capped_tokens"].as_u64().unwrap()));
    assert_eq!((&rows[1]["tokens"], &rows[1]["capped_tokens"]), (&json!(1), &json!(1)));
    assert!(home.files("store").is_empty());
}

#[test]
fn only_read_only_tools_with_valid_arguments_are_called() {
    let needing = |name: &str, property: Value| {
        with_field(
            read_only_tool(name),
            "inputSchema",
            json!({"type": "object", "properties": {"x": property}, "required": ["x"]}),
        )
    };
    let tools = vec![
        json!({"name": "wipe", "inputSchema": {"type": "object"}}),
        needing("by_default", json!({"default": 3})),
        needing("by_example", json!({"type": "array", "items": {"examples": ["a"]}})),
        needing("by_enum", json!({"enum": ["on", "off"]})),
        needing("free", json!({"type": "string"})),
        needing("misfit", json!({"type": "integer", "default": "three"})),
    ];
    let home = Home::new();
    let server = MockServer::start(tools, |_, _| text_result("done"));
    let output = sweep(&home, &server, &[]).assert_success();
    assert_contains(
        &output.stdout,
        &["called 3 of 6", "skipped: not marked read-only", "no value for x", "do not fit"],
    );
    assert_contains(&output.stderr, &["by_example"]);
    let sent =
        Value::from_iter(server.received("tools/call").iter().map(|call| call["arguments"]["x"].clone()));
    assert_eq!(sent, json!([3, ["a"], "on"]));
    assert_contains(&sweep(&home, &server, &["--all"]).stdout, &["called 4 of 6"]);
}

#[test]
fn calling_nothing_and_a_server_that_does_not_start_are_errors() {
    let home = Home::new();
    let server = MockServer::start(vec![json!({"name": "wipe"})], |_, _| text_result("gone"));
    let output = sweep(&home, &server, &[]);
    assert_eq!((output.status, server.received("tools/call")), (Some(2), Vec::new()));
    assert_contains(&output.stderr, &["called 0 of 1", "--init", "--all"]);
    home.run(&["sweep", "--", "no-such-server"], "").assert_usage_error(&["no-such-server", "PATH"]);
    home.run(&["sweep", "--", scripted_server(), "nowhere"], "")
        .assert_usage_error(&["did not start as an MCP server"]);
}

#[test]
fn a_plan_chains_calls_and_sets_their_expectations() {
    let tools = vec![json!({"name": "list"}), json!({"name": "get"})];
    let server = MockServer::start(tools, |tool, arguments| match tool {
        "list" => text_result(&orders(2000).to_string()),
        _ => text_result(&format!("order {}", arguments["id"])),
    });
    let home = Home::new();
    let plan = r#"
        [[call]]
        tool = "list"
        max_tokens = 90000
        [[call]]
        tool = "list"
        allow = ["over_budget"]
        [[call]]
        tool = "get"
        arguments = { id = { from = "list", jq = '.page.orders | map(select(.state == "void"))[1].id' } }
        expect = ["order 7", "shipped"]
    "#;
    home.write("plan.toml", format!("\u{feff}{}", plan.replace('\n', "\r\n")));
    let (rows, status) = report(&home, &server, &["--plan", "plan.toml"]);
    let findings = Value::from_iter(rows.iter().map(|row| row["findings"].clone()));
    assert_eq!(
        (findings, status),
        (json!([[], [], [{"kind": "missing_expected", "detail": "\"shipped\""}]]), 1)
    );
}

#[test]
fn a_plan_with_a_typo_suggests_the_nearest_name_and_calls_nothing() {
    let search = with_field(read_only_tool("search"), "inputSchema", json!({"properties": {"query": {}}}));
    let home = Home::new();
    let server = MockServer::start(vec![search], |_, _| text_result("found"));
    for (plan, nearest) in [
        ("[[call]]\ntool = 'serach'", "\"search\""),
        ("[[call]]\ntool = 'search'\narguments = { qurey = 'a' }", "\"query\""),
        ("[[call]]\ntool = 'search'\narguments = { query = { from = 'search', path = '.id' } }", "jq ="),
        ("[[calls]]\ntool = 'search'", "\"call\""),
        ("[[call]]\ntool = 'search'\nexpects = ['a']", "\"expect\""),
        ("[[call]]\ntool = 'search'\nallow = ['emtpy']", "\"empty\""),
        ("[[call]]\ntool = 'search'\narguments = { a = { from = 'x', jq = '.' } }", "earlier call"),
        ("[[call]]\ntool = 'search'\nmax_tokens = 5", "200"),
    ] {
        home.write("plan.toml", plan);
        sweep(&home, &server, &["--plan", "plan.toml"]).assert_usage_error(&[nearest]);
    }
    assert!(server.received("tools/call").is_empty());
}

#[test]
fn a_generated_plan_runs_unedited_and_overwrites_no_file() {
    let tools =
        vec![read_only_tool("odd \"name\"\n[[call]]"), json!({"name": "wipe\n[[call]]\ntool = 'wipe'"})];
    let home = Home::new();
    let server = MockServer::start(tools, |_, _| text_result("found"));
    sweep(&home, &server, &["--init", "--plan", "plan.toml"]).assert_success();
    assert!(server.received("tools/call").is_empty());
    sweep(&home, &server, &["--init", "--plan", "plan.toml"]).assert_usage_error(&["never overwritten"]);
    assert_contains(
        &sweep(&home, &server, &["--plan", "plan.toml"]).assert_success().stdout,
        &["called 1 of 2"],
    );
}

#[test]
fn growth_is_found_against_a_baseline() {
    let home = Home::new();
    let serving = |lines: usize| {
        MockServer::start(vec![read_only_tool("log")], move |_, _| text_result(&numbered_lines(lines)))
    };
    home.write("then.json", sweep(&home, &serving(100), &["--format", "json"]).assert_success().stdout);
    for (lines, expected) in [(50, &[][..]), (105, &[]), (130, &["grew"])] {
        assert_eq!(
            finding_kinds(&report(&home, &serving(lines), &["--baseline", "then.json"]).0[0]),
            expected
        );
    }
    home.write("then.json", "tool  tokens");
    sweep(&home, &serving(1), &["--baseline", "then.json"]).assert_usage_error(&["--format json"]);
}

#[test]
fn server_text_is_escaped_in_every_format() {
    let name = "<b>|`@all\n\x1b[2J";
    let server = MockServer::start(
        vec![read_only_tool(name)],
        move |_, _| json!({"error": {"code": 1, "message": name}}),
    );
    let shown = |format| sweep(&Home::new(), &server, &["--format", format]);
    let table = shown("table");
    let markdown = shown("markdown").stdout;
    let page = shown("html").stdout;
    assert!(!(table.stdout + &table.stderr).contains('\x1b'));
    assert_contains(&markdown, &["| `<b>¦'@all \u{fffd}[2J` |"]);
    assert_contains(&page, &["<td>&lt;b&gt;|`@all"]);
}

#[test]
fn a_failed_call_skips_its_dependents_and_a_plan_can_skip_a_tool() {
    let tools = vec![read_only_tool("find"), read_only_tool("get"), read_only_tool("noisy")];
    let server =
        MockServer::start(tools, |_, _| with_field(text_result("not found"), "isError", true.into()));
    let home = Home::new();
    let plan = "call = [{ tool = 'find' }, { tool = 'get', arguments = { id = { from = 'find', jq = '.' } } }, { tool = 'noisy', skip = true }]";
    home.write("plan.toml", plan);
    let (rows, _) = report(&home, &server, &["--plan", "plan.toml"]);
    assert_eq!(
        (&row(&rows, "get")["reason"], finding_kinds(row(&rows, "noisy"))),
        (&json!("find gave no result"), Vec::new())
    );
    assert_eq!(server.received("tools/call").len(), 1);
}
