//! Finds the tool results among some items, and the call that each one answers.

use std::collections::HashMap;

use freeboard_json::{Json, Kind, Value};

use super::command_name;
use super::json::{at, items, message, raw, text};
use super::transcript::{Item, hash};

#[derive(Clone, Default)]
pub(super) struct Call {
    pub(super) tool: String,
    /// The program, if the tool ran one.
    pub(super) command: Option<String>,
    /// A hash of its id and arguments, which tells it again if it is sent in another history.
    pub(super) key: u64,
}

pub(super) struct ToolResult {
    pub(super) call: Call,
    /// An item that holds this result and nothing else.
    pub(super) alone: String,
}

/// The calls of a session so far, by id.
#[derive(Default)]
pub(super) struct Calls(HashMap<String, Call>);

impl Calls {
    /// The results in `list`, in order. The APIs' spellings do not clash, so all are looked for.
    pub(super) fn results_in(&mut self, list: &[Item]) -> Vec<ToolResult> {
        let mut results = Vec::new();
        for json in list.iter().filter_map(|item| Json::parse(item.as_bytes()).ok()) {
            let item = json.root();
            let kind = text(item, &["type"]);
            if kind.ends_with("_call_output") {
                results.push(self.result(item, "call_id", raw(item).into()));
            } else if kind.ends_with("_call") {
                self.add(&text(item, &["call_id"]), item);
            } else if matches!(&*text(item, &["role"]), "tool" | "function") {
                results.push(self.result(item, "tool_call_id", raw(item).into()));
            }
            for call in items(item, &["tool_calls"]) {
                self.add(
                    &text(call, &["id"]),
                    call.field("function").or(call.field("custom")).unwrap_or(call),
                );
            }
            for block in items(item, &["content"]) {
                match &*text(block, &["type"]) {
                    "tool_use" => self.add(&text(block, &["id"]), block),
                    "tool_result" => {
                        results.push(self.result(
                            block,
                            "tool_use_id",
                            message("user", "content", &[raw(block).into()]),
                        ));
                    }
                    _ => {}
                }
            }
            let mut responses = 0;
            for (position, part) in items(item, &["parts"]).enumerate() {
                let field = |keys: [&str; 2]| keys.into_iter().find_map(|key| part.field(key));
                // Without ids, Gemini's responses are in the order of the calls.
                let id = |of: Value, place: usize| match &*text(of, &["id"]) {
                    "" => format!("{place} {}", text(of, &["name"])),
                    id => id.into(),
                };
                if let Some(call) = field(["functionCall", "function_call"]) {
                    let is_call =
                        |part: &Value| part.field("functionCall").or(part.field("function_call")).is_some();
                    let place = items(item, &["parts"]).take(position).filter(is_call).count();
                    self.add(&id(call, place), call);
                } else if let Some(response) = field(["functionResponse", "function_response"]) {
                    let call = self.call(&id(response, responses), response);
                    results.push(ToolResult { call, alone: message("user", "parts", &[raw(part).into()]) });
                    responses += 1;
                }
            }
        }
        results
    }

    fn add(&mut self, id: &str, call: Value) {
        let tool =
            call.field("name").or(call.field("type")).and_then(Value::text).unwrap_or_default().into_owned();
        let arguments = ["arguments", "input", "args", "action"].into_iter().find_map(|key| call.field(key));
        let command = arguments.filter(|_| is_shell(&tool)).and_then(|arguments| match arguments.bytes() {
            Some(written) => command_in(Json::parse(&written).ok()?.root()),
            None => command_in(arguments),
        });
        self.0.insert(id.into(), Call { tool, command, key: hash((id, arguments.map(Value::raw))) });
    }

    fn result(&self, result: Value, id_key: &str, alone: String) -> ToolResult {
        ToolResult { call: self.call(&text(result, &[id_key]), result), alone }
    }

    fn call(&self, id: &str, result: Value) -> Call {
        self.0.get(id).cloned().unwrap_or_else(|| Call {
            tool: text(result, &["name"]).into(),
            command: None,
            key: hash(id),
        })
    }
}

/// Editors have a `command` too, such as `view`.
fn is_shell(tool: &str) -> bool {
    let tool = tool.to_lowercase();
    tool == "sh" || ["bash", "shell", "terminal", "exec", "command"].iter().any(|word| tool.contains(word))
}

fn command_in(arguments: Value) -> Option<String> {
    let first_of_many = || at(arguments, &["commands"])?.items().next();
    let command = arguments.field("command").or(arguments.field("cmd")).or_else(first_of_many)?;
    if command.kind() == Kind::Array {
        command_name::of_words(&Vec::from_iter(command.items().filter_map(Value::text).map(String::from)))
    } else {
        command_name::of_script(&command.text()?)
    }
}
