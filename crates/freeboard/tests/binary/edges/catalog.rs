//! The limits on tool definitions, each tried on both sides.

use serde_json::{Value, json};

use super::capped::*;
use crate::support::*;

/// The proxy, and its response to `tools/list`, in front of a tool for each of the `descriptions`.
fn listed(home: &Home, descriptions: &[String], budget: usize, flags: &[&str]) -> (Proxy, Value) {
    let tools = Vec::from_iter(descriptions.iter().enumerate().map(|(number, description)| {
        json!({"name": format!("tool_{number}"), "inputSchema": {"type": "object"}, "description": description})
    }));
    let (server, mut command) = (Server::start(tools, |_, _| Value::Null), confined(home, MEMORY_MIB));
    command.args(["mcp", "--max-catalog-tokens", &budget.to_string()]).args(flags).args(server.command());
    let mut proxy = Proxy::without_puppet(&mut command);
    proxy.ask("tools/list", json!({}));
    let response = proxy.client_gets();
    (proxy, response)
}

#[test]
fn the_least_budget_that_a_refusal_names_is_taken_and_one_less_is_refused() {
    let (home, descriptions) = (Home::new(), vec!["plum ".repeat(100); 30]);
    for (flags, before) in [(&[][..], "tools take "), (&["--call-through"], "which needs ")] {
        let list = |budget: usize| listed(&home, &descriptions, budget, flags).1;
        let refusal = list(300)["error"]["message"].to_string();
        let least = refusal.split_once(before).unwrap().1.split([' ', '.']).next().unwrap().parse().unwrap();
        assert_eq!(tokens(&list(least)["result"]["tools"].to_string()), least);
        assert_has(&list(least - 1)["error"].to_string(), &[&format!("{before}{least}")]);
    }
}

#[test]
fn each_step_keeps_a_sentence_that_ends_at_its_length_and_none_that_ends_a_byte_later() {
    let home = Home::new();
    for (over, expected) in [(0, &[400, 200, 160, 100, 40, 0][..]), (1, &[201, 161, 101, 41, 0])] {
        let mut description = ["1a".repeat(1000)];
        for end in [40, 100, 160, 200, 400] {
            description[0].replace_range(end + over - 1..=end + over, ". ");
        }
        let (mut budget, mut lens) = (1500, Vec::new());
        while let Some(result) = listed(&home, &description, budget, &[]).1.get("result") {
            lens.push(result["tools"][0]["description"].as_str().map_or(0, str::len));
            budget = tokens(&result["tools"].to_string()).min(budget) - 1;
        }
        assert_eq!(lens, expected);
    }
}

#[test]
fn a_search_gives_up_to_ten_tools() {
    for matching in [10, 11] {
        let descriptions = Vec::from_iter(
            (0..30).map(|number| if number < matching { "pear " } else { "plum " }.repeat(100)),
        );
        let home = Home::new();
        let (mut proxy, _) = listed(&home, &descriptions, 900, &[]);
        proxy.ask("tools/call", json!({"name": "freeboard_tools", "arguments": {"search": "pear"}}));
        assert_eq!(Reply::of(proxy.client_gets()["result"].take()).data.matches("tool_").count(), 10);
    }
}
