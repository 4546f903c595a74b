//! `--max-catalog-tokens`, `--allow-tool` and `--deny-tool`.

use serde_json::{Value, json};

use crate::support::{
    FREEBOARD, Home, MockServer, StdioProxy, assert_contains, eventually, text_block, text_result, tokens,
};

fn tool(number: usize) -> Value {
    let subject = ["invoices", "parcels", "customers", "refunds"][number % 4];
    json!({
        "name": format!("find_{subject}_{number}"),
        "description": format!("Finds {subject} in region {number}. {}", "It does so with great care. ".repeat(20)),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What to look for, in words. ".repeat(8)},
                "order": {"enum": ["newest", "oldest"]},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": number.is_multiple_of(2)},
    })
}

fn server_with_tools(count: usize) -> MockServer {
    MockServer::start((0..count).map(tool).collect(), |tool, arguments| match &arguments["query"] {
        Value::Null => {
            let words = "Say what to look for. ".repeat(arguments["times"].as_u64().unwrap_or(1) as usize);
            match arguments.get("code") {
                Some(code) => json!({"error": {"code": code, "message": words}}),
                None => json!({"content": [text_block(&words)], "isError": true}),
            }
        }
        _ => text_result(&format!("{tool} {arguments}")),
    })
}

fn schema_of(number: usize) -> String {
    tool(number)["inputSchema"].to_string()
}

fn start_proxy(home: &Home, server: &MockServer, flags: &[&str]) -> StdioProxy {
    StdioProxy::spawn(home.command(FREEBOARD).arg("mcp").args(flags).args(server.command_args()))
}

fn list_tools(proxy: &mut StdioProxy) -> Vec<Value> {
    let mut tools = Vec::new();
    let mut params = json!({});
    loop {
        proxy.send_request("tools/list", params);
        let response = proxy.client_receive();
        tools.extend(response["result"]["tools"].as_array().unwrap_or_else(|| panic!("{response}")).clone());
        let Some(cursor) = response["result"].get("nextCursor") else { return tools };
        params = json!({"cursor": cursor});
    }
}

#[test]
fn the_catalog_fills_its_budget_and_keeps_every_tool_name() {
    let home = Home::new();
    let server = server_with_tools(20);
    let untouched = list_tools(&mut start_proxy(&home, &server, &[]));
    let whole = tokens(&json!(untouched).to_string());
    let listed = |budget: usize| {
        list_tools(&mut start_proxy(&home, &server, &["--max-catalog-tokens", &budget.to_string()]))
    };
    assert_eq!(listed(whole), untouched);
    for budget in (1000..whole).step_by(700).chain([whole - 1]) {
        let tools = listed(budget);
        let size = tokens(&json!(tools).to_string());
        assert!((budget - 150..=budget).contains(&size), "{size} tokens of {budget}");
        let identity = |tool: &Value| (tool["name"].clone(), tool["annotations"].clone());
        assert!((0..20).all(|number| identity(&tools[number]) == identity(&tool(number))));
        assert_eq!(listed(budget), tools);
    }
}

#[test]
fn a_shortened_tool_is_found_read_in_full_and_called() {
    let home = Home::new();
    let server = server_with_tools(20);
    let mut proxy = start_proxy(&home, &server, &["--max-catalog-tokens", "1200"]);
    list_tools(&mut proxy);
    let found = proxy.request_tool("freeboard_tools", json!({"search": "parcel region 13"}));
    assert!(found.data.starts_with("find_parcels_13: Finds parcels"), "{}", found.data);
    assert_eq!(proxy.request_tool("freeboard_tools", json!({"name": "find_parcels_13"})).json(), tool(13));
    proxy
        .request_tool("freeboard_tools", json!({"name": "find_parcel_13"}))
        .assert_error(&["find_parcels_13"]);

    assert_eq!(
        proxy.request_tool("find_parcels_13", json!({"query": "a"})).data,
        r#"find_parcels_13 {"query":"a"}"#
    );
}

#[test]
fn the_server_judges_the_arguments_and_its_error_gains_the_schema() {
    let home = Home::new();
    let server = server_with_tools(20);
    let mut proxy = start_proxy(&home, &server, &["--max-catalog-tokens", "1200"]);
    let lenient = proxy.request_tool("find_parcels_13", json!({"query": 2}));
    assert_eq!(lenient.value, text_result(r#"find_parcels_13 {"query":2}"#));
    let refused = proxy.request_tool("find_parcels_13", json!({})).assert_error(&[&schema_of(13)]);
    assert_eq!(refused.data, "Say what to look for. ");
    let long = proxy.request_tool("find_parcels_13", json!({"times": 20_000}));
    long.assert_error(&[&schema_of(13), "freeboard_read"]).assert_capped();

    let mut message_of = |arguments| {
        proxy.send_request("tools/call", json!({"name": "find_parcels_13", "arguments": arguments}));
        proxy.client_receive()["error"]["message"].as_str().unwrap().to_owned()
    };
    for times in [1, 20_000] {
        let message = message_of(json!({"code": -32602, "times": times}));
        assert_contains(&message, &["Say what to look for.", &schema_of(13)]);
        assert!(tokens(&message) <= 10_000);
    }
    assert_eq!(message_of(json!({"code": -32042})), "Say what to look for. ");
    drop(proxy);

    let mut proxy = start_proxy(&home, &server, &["--max-catalog-tokens", "1200", "--max-chars", "1000"]);
    let pointer = r#"freeboard_tools {"name":"find_parcels_13"}"#;
    proxy.request_tool("find_parcels_13", json!({})).assert_error(&[pointer]);
    drop(proxy);
    let mut proxy = start_proxy(&home, &server, &["--max-catalog-tokens", "90000"]);
    assert_eq!(proxy.request_tool("find_parcels_13", json!({})).notice, "");
}

#[test]
fn too_many_tool_names_are_an_error_unless_call_through_is_set() {
    let home = Home::new();
    let server = server_with_tools(100);
    let mut proxy = start_proxy(&home, &server, &["--max-catalog-tokens", "900"]);
    proxy.send_request("tools/list", json!({}));
    assert_contains(
        &proxy.client_receive()["error"]["message"].to_string(),
        &["100 tools", "900", "--call-through"],
    );
    drop(proxy);

    let mut proxy = start_proxy(&home, &server, &["--max-catalog-tokens", "900", "--call-through"]);
    let tools = list_tools(&mut proxy);
    assert!(tokens(&json!(tools).to_string()) <= 900);
    let last = tools.last().unwrap();
    assert_eq!(
        (&last["name"], &last["annotations"]["destructiveHint"]),
        (&json!("freeboard_call"), &json!(true))
    );
    proxy
        .request_tool("freeboard_call", json!({"name": "find_refunds_99", "query": "a"}))
        .assert_error(&["Nothing was called"]);
    let mut through = |arguments| {
        proxy.request_tool("freeboard_call", json!({"name": "find_refunds_99", "arguments": arguments}))
    };
    assert_eq!(through(json!({"query": "a"})).data, r#"find_refunds_99 {"query":"a"}"#);
    through(json!({})).assert_error(&[&schema_of(99)]);
    through(json!({"query": "word ".repeat(20_000)}))
        .assert_capped()
        .assert_says(&["find_refunds_99 returned"]);
}

#[test]
fn a_hidden_tool_is_not_listed_found_or_called_by_any_route() {
    let home = Home::new();
    let server = server_with_tools(100);
    let hiding = ["--allow-tool", "find_{parcels,refunds}_*", "--deny-tool", "*refunds*"];
    let names = list_tools(&mut start_proxy(&home, &server, &hiding))
        .into_iter()
        .map(|tool| tool["name"].to_string());
    assert_eq!(names.filter(|name| !name.contains("parcels")).collect::<Vec<_>>(), [r#""freeboard_read""#]);

    let mut proxy = start_proxy(
        &home,
        &server,
        &[&hiding[..], &["--max-catalog-tokens", "700", "--call-through"]].concat(),
    );
    assert!(
        !proxy.request_tool("freeboard_tools", json!({"search": "refunds"})).text().contains("find_refunds")
    );
    proxy.request_tool("freeboard_tools", json!({"name": "find_refunds_3"})).assert_error(&["no tool"]);
    let request =
        |params: &str| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
    let plain = request(r#"{"name":"find_refunds_3","arguments":{"query":"a"}}"#);
    for line in [
        format!("[{plain}]"),
        format!("{plain} {plain}"),
        plain.replace("refunds", r"r\u0065funds"),
        request(r#"{"name":"find_parcels_1","name":"find_refunds_3"}"#),
        request(r#"{"name":"find_parcels_1","NAME":"find_refunds_3"}"#),
        request(
            r#"{"name":"freeboard_call","arguments":{"name":"find_refunds_3","arguments":{"query":"a"}}}"#,
        ),
        plain,
    ] {
        proxy.client_send(&line);
        assert_contains(&proxy.client_receive_line(), &[r#""error""#]);
    }
    proxy.request_tool("find_parcels_1", json!({"query": "a"})).assert_success();
    assert_eq!(server.received("tools/call").len(), 1);
}

#[test]
fn the_catalog_is_refreshed_after_list_changed() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-catalog-tokens", "800"]);
    let look_up = |proxy: &mut StdioProxy, tools: std::ops::Range<usize>| {
        proxy.send_request("tools/call", json!({"name": "freeboard_tools"}));
        let asked: Value = serde_json::from_str(&proxy.server_receive()).unwrap();
        let result = json!({"tools": Value::from_iter(tools.map(tool))});
        proxy.server_send(json!({"jsonrpc": "2.0", "id": asked["id"], "result": result}));
        proxy.client_receive_result().data
    };
    assert!(look_up(&mut proxy, 0..4).starts_with("find_invoices_0\n"));
    let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
    proxy.server_send(&changed);
    assert_eq!(proxy.client_receive(), changed);
    assert!(look_up(&mut proxy, 5..9).starts_with("find_parcels_5\n"));
}

#[test]
fn calls_are_forwarded_and_explained_without_a_prior_tools_list() {
    let home = Home::new();
    let server = server_with_tools(6);
    let flags = ["--max-catalog-tokens", "700", "--deny-tool", "find_parcels_1,fnid_*"];
    let mut proxy = start_proxy(&home, &server, &flags);
    proxy.request_tool("find_refunds_3", json!({})).assert_error(&[&schema_of(3)]);
    eventually(|| {
        proxy.log().contains("no tool matches these patterns of --allow-tool or --deny-tool: fnid_*")
    });
    assert_eq!(list_tools(&mut proxy).len(), 5 + 2);
    drop(proxy);
    let reply = start_proxy(&home, &server, &flags).request_tool("find_refunds_3", json!({"query": "a"}));
    assert_eq!(reply.data, r#"find_refunds_3 {"query":"a"}"#);
}

#[test]
fn unreferenced_schema_definitions_are_dropped_first() {
    let used = json!({"a": {"items": {"$ref": "#/$defs/b"}}, "b": {"type": "string"}});
    let schema = json!({"type": "object", "properties": {"x": {"$ref": "#/$defs/a"}}, "$defs": used});
    let mut padded = json!({"name": "one", "inputSchema": schema});
    padded["inputSchema"]["$defs"]["unused"] = json!({"enum": Value::from_iter(0..2000)});
    let home = Home::new();
    let server = MockServer::start(vec![padded], |_, _| Value::Null);
    assert_eq!(
        list_tools(&mut start_proxy(&home, &server, &["--max-catalog-tokens", "900"]))[0]["inputSchema"],
        schema
    );
}
