//! The JSON in which other languages ask for a render, and get its answer.

mod fields;
mod nodes;
mod precount;

use std::sync::Mutex;
use std::thread;

use crate::{Dropped, Message, Part, RenderError, Rendered, Tool, Window, render};
use freeboard_json::Json;
use freeboard_tokens::Tokenizer;
use freeboard_util::sync::lock;
use serde_json::{Value, json};

use fields::{CaseError, CaseResult, Fields, any_json, count, list, string};

/// The keys that a case may have.
pub const CASE_KEYS: &[&str] =
    &["budget", "tree", "tokenizer", "overhead", "reply", "tools", "output", "model"];

/// How a case ended, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CaseStatus {
    /// It has an answer.
    Rendered,
    /// What is pinned is too large.
    CannotFit,
    /// It is not a case.
    Invalid,
}

/// Renders `case`, or says why not. `default` counts for a case that names no tokenizer.
pub fn answer(case: &[u8], default: &Tokenizer) -> (Value, CaseStatus) {
    let error = match run(case, default) {
        Ok(Ok(answer)) => return (answer, CaseStatus::Rendered),
        // Here an if-empty has one stand-in, not a list of them.
        Ok(Err(RenderError::Invalid { path, fault, .. })) => {
            CaseError { path: path.replace(".alt[0]", ".alt"), cause: fault }
        }
        Ok(Err(error)) => {
            return (
                json!({"ok": false, "error": "budget_exceeded", "message": error.to_string()}),
                CaseStatus::CannotFit,
            );
        }
        Err(error) => error,
    };
    (
        json!({"ok": false, "error": "invalid", "path": error.path, "message": error.to_string()}),
        CaseStatus::Invalid,
    )
}

fn run(case: &[u8], default: &Tokenizer) -> CaseResult<Result<Value, RenderError>> {
    let json = Json::parse(case).map_err(|error| CaseError::new(format!("the case is not JSON: {error}")))?;
    let mut fields = Fields::of(json.root(), "an object with a budget and a tree")?;
    let expansions = Mutex::default();
    let budget = fields.required("budget", count)?;
    let reply = fields.optional("reply", count)?.unwrap_or(0);
    let tools = fields.optional("tools", |tools| list(tools, tool))?.unwrap_or_default();
    let overhead = fields.optional("overhead", count)?.unwrap_or(3);
    let window =
        Window::new(budget, reply, tools).message_overhead(overhead).call_overhead(0).request_overhead(0);
    let tokenizer = fields.optional("tokenizer", tokenizer)?.unwrap_or(Some(default.clone()));
    let request = fields.optional("output", output)?;
    let model = fields.optional("model", string)?.unwrap_or_default();
    let rendered = thread::scope(|scope| {
        let by_tokens = tokenizer.as_ref().map(|tokenizer| precount::counter(scope, case, tokenizer));
        let counter = |text: &str| {
            by_tokens.as_ref().map_or_else(|| text.split_whitespace().count(), |count| count(text))
        };
        let tree = fields.required("tree", |tree| nodes::nodes(tree, 1, &expansions))?;
        fields.finish().map(|()| render(tree, &window, &counter))
    })?;
    Ok(rendered.map(|rendered| {
        let mut answer = json!({"ok": true, "tokenCount": rendered.tokens()});
        answer["messages"] = rendered.messages().iter().map(message).collect();
        answer["dropped"] = rendered.dropped().iter().map(dropped).collect();
        let offers = &lock(&expansions).offers;
        if !offers.is_empty() {
            answer["hints"] = json!(offers);
        }
        if let Some(request) = request {
            answer["request"] = request(&rendered, &model);
        }
        answer
    }))
}

/// `None` stands for counting words. A case cannot name a file: it may come from anywhere.
fn tokenizer(value: freeboard_json::Value) -> CaseResult<Option<Tokenizer>> {
    match &*string(value)? {
        "o200k" => Ok(Some(Tokenizer::O200k)),
        "cl100k" => Ok(Some(Tokenizer::Cl100k)),
        "chars" => Ok(Some(Tokenizer::Chars)),
        "words" => Ok(None),
        _ => Err(CaseError::new(
            "expected o200k, cl100k, chars or words. For a tokenizer.json, use --tokenizer",
        )),
    }
}

fn output(value: freeboard_json::Value) -> CaseResult<fn(&Rendered, &str) -> Value> {
    match &*string(value)? {
        "openai" => Ok(Rendered::to_openai),
        "anthropic" => Ok(Rendered::to_anthropic),
        _ => Err(CaseError::new("expected openai or anthropic")),
    }
}

fn tool(value: freeboard_json::Value) -> CaseResult<Tool> {
    let mut fields = Fields::of(value, "an object with name, description and schema")?;
    let name = fields.required("name", string)?;
    let description = fields.optional("description", string)?.unwrap_or_default();
    let tool = Tool::new(name, description, fields.required("schema", any_json)?);
    fields.finish()?;
    Ok(tool)
}

fn message(message: &Message) -> Value {
    let mut out = json!({"role": message.role.as_str()});
    out["content"] = message.text().into();
    if !message.tool_calls.is_empty() {
        out["toolCalls"] = message.tool_calls.iter().map(|call| call.id.as_str()).collect();
    }
    if let Some(id) = &message.tool_call_id {
        out["toolCallId"] = id.as_str().into();
    }
    if message.parts.contains(&Part::CacheBreakpoint) {
        out["cache"] = true.into();
    }
    out
}

fn dropped(dropped: &Dropped) -> Value {
    let mut out = json!({"path": dropped.path, "tokens": dropped.tokens, "reason": dropped.reason.as_str()});
    if let Some(label) = &dropped.label {
        out["label"] = label.as_str().into();
    }
    out
}
