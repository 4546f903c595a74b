//! Generated inputs: records, text, tool results and model requests.

use serde_json::{Value, json};

pub(crate) fn order(id: usize) -> Value {
    let state = ["open", "paid", "paid", "void"][id % 4];
    json!({"id": id, "state": state, "total": id % 100, "buyer": {"city": format!("town {}", id % 11)}, "memo": format!("parcel {id} sent")})
}

/// A page of an API response, with `count` records and a cursor.
pub(crate) fn orders(count: usize) -> Value {
    json!({"page": {"orders": (0..count).map(order).collect::<Value>()}, "cursor": "after_9"})
}

pub(crate) fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("this is line {number}\n")).collect()
}

pub(crate) fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub(crate) fn text_result(text: &str) -> Value {
    json!({"content": [text_block(text)]})
}

/// A Chat Completions request with `turns` results of about 600 tokens each.
pub(crate) fn chat_request(model: &str, turns: usize) -> Value {
    let turn = |number: usize| {
        let call = json!({"id": number.to_string(), "type": "function", "function": {"name": "cat", "arguments": "{}"}});
        let result = format!("file {number}\n{}", numbered_lines(100));
        [
            json!({"role": "assistant", "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": number.to_string(), "content": result}),
        ]
    };
    let messages =
        [json!({"role": "user", "content": "Read them all."})].into_iter().chain((0..turns).flat_map(turn));
    json!({"model": model, "messages": Value::from_iter(messages), "tools": [{"type": "function", "function": {"name": "cat"}}]})
}

/// A tool definition that `sweep` calls without a plan.
pub(crate) fn read_only_tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}})
}

/// A Chat Completions request of plain text: a task, then `turns` replies of 100 lines, each with a follow-up.
pub(crate) fn dialogue_request(turns: usize) -> Value {
    let turn = [
        json!({"role": "assistant", "content": numbered_lines(100)}),
        json!({"role": "user", "content": "On."}),
    ];
    let task = json!({"role": "user", "content": "Go."});
    let messages = Value::from_iter([task].into_iter().chain(std::iter::repeat_n(turn, turns).flatten()));
    json!({"model": "gpt-4o", "messages": messages})
}

/// A streamed Responses API request with 25 tool results of about 600 tokens each.
pub(crate) fn responses_request() -> Value {
    let turn = |number: usize| {
        let id = number.to_string();
        [
            json!({"type": "function_call", "call_id": id}),
            json!({"type": "function_call_output", "call_id": id, "output": numbered_lines(100)}),
        ]
    };
    let task = json!({"role": "user", "content": "Go."});
    let input = Value::from_iter([task].into_iter().chain((0..25).flat_map(turn)));
    json!({"model": "gpt-5", "input": input, "stream": true})
}
