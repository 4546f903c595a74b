//! Limits on the tool catalog.

use serde_json::{Value, json};

use crate::support::boundary::{MEMORY_LIMIT_MIB, limited_command};
use crate::support::{Home, MockServer, StdioProxy, assert_contains, tokens};

/// Starts a proxy in front of one tool per description. Returns it with its `tools/list` response.
fn list_tools(home: &Home, descriptions: &[String], budget: usize, flags: &[&str]) -> (StdioProxy, Value) {
    let tools: Vec<_> = descriptions.iter().enumerate().map(|(number, description)| {
        json!({"name": format!("tool_{number}"), "inputSchema": {"type": "object"}, "description": description})
    }).collect();
    let server = MockServer::start(tools, |_, _| Value::Null);
    let mut command = limited_command(home, MEMORY_LIMIT_MIB);
    command
        .args(["mcp", "--max-catalog-tokens", &budget.to_string()])
        .args(flags)
        .args(server.command_args());
    let mut proxy = StdioProxy::spawn(&mut command);
    proxy.send_request("tools/list", json!({}));
    let response = proxy.client_receive();
    (proxy, response)
}

#[test]
fn the_minimum_budget_named_in_the_error_is_accepted_and_one_less_is_rejected() {
    let home = Home::new();
    let descriptions = vec!["plum ".repeat(100); 30];
    for (flags, before) in [(&[][..], "tools take "), (&["--call-through"], "which needs ")] {
        let list = |budget: usize| list_tools(&home, &descriptions, budget, flags).1;
        let rejection = list(300)["error"]["message"].to_string();
        let min = rejection.split_once(before).unwrap().1.split([' ', '.']).next().unwrap().parse().unwrap();
        assert_eq!(tokens(&list(min)["result"]["tools"].to_string()), min);
        assert_contains(&list(min - 1)["error"].to_string(), &[&format!("{before}{min}")]);
    }
}

#[test]
fn descriptions_are_shortened_at_the_last_sentence_end_within_each_step() {
    let home = Home::new();
    for (over, expected) in [(0, &[400, 200, 160, 100, 40, 0][..]), (1, &[201, 161, 101, 41, 0])] {
        let mut description = ["1a".repeat(1000)];
        for end in [40, 100, 160, 200, 400] {
            description[0].replace_range(end + over - 1..=end + over, ". ");
        }
        let mut budget = 1500;
        let mut lens = Vec::new();
        while let Some(result) = list_tools(&home, &description, budget, &[]).1.get("result") {
            lens.push(result["tools"][0]["description"].as_str().map_or(0, str::len));
            budget = tokens(&result["tools"].to_string()).min(budget) - 1;
        }
        assert_eq!(lens, expected);
    }
}

#[test]
fn a_search_gives_up_to_ten_tools() {
    for matching in [10, 11] {
        let descriptions: Vec<_> =
            (0..30).map(|number| if number < matching { "pear " } else { "plum " }.repeat(100)).collect();
        let home = Home::new();
        let (mut proxy, _) = list_tools(&home, &descriptions, 900, &[]);
        let found = proxy.request_tool("freeboard_tools", json!({"search": "pear"}));
        assert_eq!(found.data.matches("tool_").count(), 10);
    }
}
