//! `tools/list` gains the read tool and wider output schemas, and nothing else changes.

use serde_json::{Value, json};

use crate::support::{Home, StdioProxy, tokens};

fn names(page: &Value) -> Vec<&str> {
    page["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn the_read_tool_is_listed_once_across_pages() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let server_tool = json!({"name": "a", "novel": {"n": 1}});
    let first = proxy.exchange("tools/list", json!({}), &json!({"tools": [server_tool], "nextCursor": ""}));
    assert_eq!(
        (names(&first), &first["tools"][0], &first["nextCursor"]),
        (vec!["a", "freeboard_read"], &server_tool, &json!(""))
    );
    let last = proxy.exchange(
        "tools/list",
        json!({"cursor": ""}),
        &json!({"tools": [{"name": "freeboard_read"}, {"name": "b"}]}),
    );
    assert_eq!(names(&last), ["b"]);

    let tool = &first["tools"][1];
    assert!(tokens(&tool.to_string()) <= 300);
    assert_eq!(
        (&tool["annotations"]["readOnlyHint"], &tool["_meta"]["anthropic/alwaysLoad"]),
        (&json!(true), &json!(true))
    );
}

#[test]
fn a_server_without_tools_gets_the_read_tool() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let opened = proxy.exchange("initialize", json!({}), &json!({"capabilities": {"resources": {}}}));
    assert_eq!(opened["capabilities"], json!({"resources": {}, "tools": {}}));
    let id = proxy.send_request("tools/list", json!({}));
    proxy.server_receive();
    proxy.server_send(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no"}}));
    assert_eq!(names(&proxy.client_receive()["result"]), ["freeboard_read"]);
}

#[test]
fn a_widened_output_schema_keeps_its_refs_valid() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--exempt", "whole"]);
    let schema = |moved: &str| {
        json!({
            "type": "object",
            "properties": {
                "leaf": {"$ref": "#/$defs/leaf"},
                "default": {"$ref": format!("#{moved}/properties/leaf")},
                "children": {"items": [{"$ref": format!("#{moved}")}], "default": [{"$ref": "#/data"}]},
                "apart": {"$id": "urn:apart", "items": {"$ref": "#"}},
            },
            "$defs": {"leaf": {"anyOf": [{"$ref": format!("#{moved}")}, {"$ref": "#anchor"}]}},
        })
    };
    let tools = json!({"tools": [{"name": "tree", "outputSchema": schema("")}, {"name": "whole", "outputSchema": schema("")}]});
    let listed = proxy.exchange("tools/list", json!({}), &tools);

    let mut original = schema("/anyOf/0");
    let definitions = original.as_object_mut().unwrap().remove("$defs");
    let view =
        json!({"type": "object", "properties": {"freeboard": {"type": "string"}}, "required": ["freeboard"]});
    assert_eq!(
        listed["tools"][0]["outputSchema"],
        json!({"$defs": definitions, "type": "object", "anyOf": [original, view]})
    );
    assert_eq!(listed["tools"][1], tools["tools"][1]);
}
