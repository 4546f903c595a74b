//! Conversations in each API's form, the providers' rules, and a store.

use std::collections::HashMap;
use std::sync::Mutex;

use freeboard_engine::transcript::Transcript;
pub(crate) use freeboard_fit::{
    Api, Archive, FitContext, FitSettings, Fitted, Fitter, Summarizer, SummaryRequest, Target,
};
use freeboard_tokens::Tokenizer;
use freeboard_view::StorageStatus;
pub(crate) use serde_json::{Value, json};

pub(crate) const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini];
pub(crate) const TASK: &str = "Add up the invoices.";

#[derive(Default)]
pub(crate) struct MemoryArchive {
    pub(crate) content: Mutex<HashMap<String, Vec<u8>>>,
    pub(crate) records: Mutex<HashMap<[u8; 32], Vec<u8>>>,
}

impl Archive for MemoryArchive {
    fn store(&self, content: &[u8], source: &str) -> StorageStatus {
        let handle = blake3::hash(content).to_hex()[..20].to_owned();
        self.restore(&handle, content, source);
        StorageStatus::Stored(handle)
    }

    fn contains(&self, handle: &str) -> bool {
        self.content.lock().unwrap().contains_key(handle)
    }

    fn fetch(&self, handle: &str) -> Option<Vec<u8>> {
        self.content.lock().unwrap().get(handle).cloned()
    }

    fn restore(&self, handle: &str, content: &[u8], _: &str) {
        self.content.lock().unwrap().insert(handle.into(), content.into());
    }

    fn record(&self, key: &[u8; 32]) -> Option<Vec<u8>> {
        self.records.lock().unwrap().get(key).cloned()
    }

    fn set_record(&self, key: &[u8; 32], record: &[u8]) {
        self.records.lock().unwrap().insert(*key, record.into());
    }

    fn family(&self, _: &[u8; 32]) -> freeboard_fit::RecordLookup<'_> {
        Box::new(|key| self.record(key))
    }

    fn add_record(&self, _: &[u8; 32], key: &[u8; 32], record: &[u8]) -> bool {
        self.records.lock().unwrap().entry(*key).or_insert_with(|| record.into()) == record
    }
}

impl MemoryArchive {
    /// What a model reads under `handle`.
    pub(crate) fn read(&self, handle: &str) -> Vec<u8> {
        let content = self.fetch(handle).unwrap();
        Transcript::expand(&content, &|handle| self.fetch(handle))
            .map_or(content, |transcript| transcript.text)
    }

    /// All that is stored under the handles that `sent` gives.
    pub(crate) fn reachable(&self, sent: &str) -> String {
        let handles = Vec::from_iter(self.content.lock().unwrap().keys().cloned());
        let given = handles.iter().filter(|handle| sent.contains(*handle));
        given.map(|handle| String::from_utf8_lossy(&self.read(handle)).into_owned()).collect()
    }

    pub(crate) fn leads_to(&self, sent: &str, text: &str) -> bool {
        self.reachable(sent).contains(text)
    }
}

/// A fitter with its store.
pub(crate) struct Fixture {
    pub(crate) fitter: Fitter,
    pub(crate) archive: MemoryArchive,
}

impl Fixture {
    /// With nothing kept for the reply, so that the budget is `window`.
    pub(crate) fn new(window: usize) -> Self {
        let fitter =
            Fitter::new(FitSettings { window: Some(window), reserve: Some(0), ..FitSettings::default() });
        Self { fitter, archive: MemoryArchive::default() }
    }

    pub(crate) fn try_fit(&self, body: &Value, summarizer: Option<&dyn Summarizer>) -> (Value, Fitted) {
        let context = FitContext { archive: &self.archive, summarizer };
        let fitted = self.fitter.fit(body.to_string().as_bytes(), &Target::default(), None, context).unwrap();
        (fitted.body.as_ref().map_or(body.clone(), |sent| serde_json::from_slice(sent).unwrap()), fitted)
    }

    #[track_caller]
    pub(crate) fn fit(&self, body: &Value) -> Value {
        let (sent, fitted) = self.try_fit(body, None);
        assert!(fitted.overflow.is_none(), "{:?}", fitted.overflow);
        sent
    }

    pub(crate) fn count(&self, body: &Value) -> usize {
        self.fitter.count(body.to_string().as_bytes(), &Target::default()).unwrap().sizes.total()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Turn {
    pub(crate) assistant_text: String,
    pub(crate) results: Vec<String>,
    /// What the user writes after it.
    pub(crate) reply: Option<String>,
    /// Items of any kind that come before it.
    pub(crate) before: Vec<Value>,
}

/// Text of about `tokens` tokens that starts with `label`.
pub(crate) fn words(label: &str, tokens: usize) -> String {
    format!("{label}{}.", " tide and wind\n".repeat(tokens / 4))
}

pub(crate) fn turns(count: usize, said: usize, returned: usize) -> Vec<Turn> {
    let turn = |n| Turn {
        assistant_text: words(&format!("Step {n}:"), said),
        results: vec![words(&format!("Result {n}:"), returned)],
        ..Turn::default()
    };
    (0..count).map(turn).collect()
}

pub(crate) fn list_key(body: &Value) -> &'static str {
    ["messages", "input", "contents"].into_iter().find(|key| body.get(key).is_some()).unwrap()
}

pub(crate) fn items(body: &Value) -> &Vec<Value> {
    body[list_key(body)].as_array().unwrap()
}

pub(crate) fn push(body: &mut Value, item: Value) {
    let key = list_key(body);
    body[key].as_array_mut().unwrap().push(item);
}

pub(crate) fn request(api: Api, turns: &[Turn], tools: &[(&str, usize)]) -> Value {
    let declare = |schema_key: &str| {
        Vec::from_iter(tools.iter().map(|(name, size)| json!({"name": name, "description": words("It", *size), schema_key: {"type": "object"}})))
    };
    let mut body = match api {
        Api::Chat => {
            let tools = Value::from_iter(
                declare("parameters").into_iter().map(|tool| json!({"type": "function", "function": tool})),
            );
            json!({"model": "gpt-4o", "tools": tools, "messages": [{"role": "system", "content": "Be exact."}, {"role": "user", "content": TASK}]})
        }
        Api::Responses => {
            json!({"model": "gpt-4o", "instructions": "Be exact.", "tools": declare("parameters"), "input": [{"role": "user", "content": TASK}]})
        }
        Api::Anthropic => {
            json!({"model": "claude-sonnet-4-5", "max_tokens": 900, "system": "Be exact.", "tools": declare("input_schema"), "messages": [{"role": "user", "content": TASK}]})
        }
        _ => {
            json!({"tools": [{"functionDeclarations": declare("parameters")}], "contents": [{"role": "user", "parts": [{"text": TASK}]}]})
        }
    };
    for item in turns
        .iter()
        .enumerate()
        .flat_map(|(number, turn)| [turn.before.clone(), items_of(api, number, turn)].concat())
    {
        push(&mut body, item);
    }
    body
}

fn items_of(api: Api, number: usize, turn: &Turn) -> Vec<Value> {
    let each = |make: &dyn Fn(String, &str) -> Value| {
        Vec::from_iter(
            turn.results.iter().enumerate().map(|(at, result)| make(format!("c{number}_{at}"), result)),
        )
    };
    let arguments = json!({"step": number});
    let reply = turn.reply.iter();
    let as_user = Vec::from_iter(reply.clone().map(|text| json!({"role": "user", "content": text})));
    let pair = |key: &str, role: &str, assistant: Vec<Value>, user_blocks: Vec<Value>| {
        let answer = (!user_blocks.is_empty()).then(|| json!({"role": "user", key: user_blocks}));
        [json!({"role": role, key: assistant})].into_iter().chain(answer).collect()
    };
    match api {
        Api::Chat => {
            let calls = each(
                &|id, _| json!({"id": id, "type": "function", "function": {"name": "shell", "arguments": arguments.to_string()}}),
            );
            let results = each(&|id, result| json!({"role": "tool", "tool_call_id": id, "content": result}));
            [
                vec![json!({"role": "assistant", "content": turn.assistant_text, "tool_calls": calls})],
                results,
                as_user,
            ]
            .concat()
        }
        Api::Responses => {
            let calls = each(
                &|id, _| json!({"type": "function_call", "call_id": id, "name": "shell", "arguments": arguments.to_string()}),
            );
            let results =
                each(&|id, result| json!({"type": "function_call_output", "call_id": id, "output": result}));
            let opening = vec![
                json!({"type": "reasoning", "summary": []}),
                json!({"role": "assistant", "content": turn.assistant_text}),
            ];
            [opening, calls, results, as_user].concat()
        }
        Api::Anthropic => {
            let calls =
                each(&|id, _| json!({"type": "tool_use", "id": id, "name": "shell", "input": arguments}));
            let results = each(
                &|id, result| json!({"type": "tool_result", "tool_use_id": id, "content": [{"type": "text", "text": result}]}),
            );
            let user_blocks =
                results.into_iter().chain(reply.map(|text| json!({"type": "text", "text": text}))).collect();
            pair(
                "content",
                "assistant",
                [vec![json!({"type": "text", "text": turn.assistant_text})], calls].concat(),
                user_blocks,
            )
        }
        _ => {
            let calls =
                each(&|id, _| json!({"functionCall": {"id": id, "name": "shell", "args": arguments}}));
            let results = each(
                &|id, result| json!({"functionResponse": {"id": id, "name": "shell", "response": {"output": result}}}),
            );
            let user_blocks = results.into_iter().chain(reply.map(|text| json!({"text": text}))).collect();
            pair("parts", "model", [vec![json!({"text": turn.assistant_text})], calls].concat(), user_blocks)
        }
    }
}

/// All that the model reads.
pub(crate) fn texts(value: &Value) -> Vec<&str> {
    let is_read = |key: &str| !["model", "role", "type"].contains(&key) && !key.ends_with("id");
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => {
            members.iter().filter(|(key, _)| is_read(key)).flat_map(|(_, member)| texts(member)).collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn has(body: &Value, text: &str) -> bool {
    texts(body).iter().any(|sent| sent.contains(text))
}

/// As Mistral's template has it: leaving out calls and results, the user and the assistant take turns. And the user
/// does not speak after a tool.
pub(crate) fn alternates(body: &Value) -> bool {
    let roles =
        items(body).iter().filter(|item| item.get("tool_calls").is_none_or(|calls| *calls == json!([])));
    let roles =
        Vec::from_iter(roles.filter_map(|item| item["role"].as_str()).filter(|role| *role != "system"));
    let speakers = Vec::from_iter(roles.iter().filter(|role| **role != "tool"));
    speakers.windows(2).all(|pair| pair[0] != pair[1])
        && roles.windows(2).all(|pair| pair != ["tool", "user"])
}

/// Fewer than any provider counts.
pub(crate) fn min_tokens(body: &Value) -> usize {
    texts(body).into_iter().map(|text| Tokenizer::O200k.count(text)).sum()
}

/// Each call is answered before anything else is said, nothing is empty, and the user speaks first.
#[track_caller]
pub(crate) fn assert_valid(body: &Value) {
    let said = Vec::from_iter(items(body).iter().filter(|item| item["role"] != "system"));
    assert_eq!(said[0]["role"], "user");
    let mut open = Vec::new();
    for (at, item) in said.iter().enumerate() {
        let inner =
            ["content", "parts", "tool_calls"].iter().filter_map(|key| item[key].as_array()).flatten();
        let was_open = !open.is_empty();
        let mut takes_part = false;
        for part in [*item].into_iter().chain(inner) {
            let kind = part["type"].as_str().unwrap_or_default();
            let is_item_call = (kind.ends_with("_call") || kind == "program") && part["call_id"].is_string();
            let is_call =
                is_item_call || kind.ends_with("tool_use") || ["function", "custom"].contains(&kind);
            let called = [&part["call_id"], &part["id"]].into_iter().find(|id| is_call && id.is_string());
            let answered = [
                &part["tool_call_id"],
                &part["tool_use_id"],
                &part["call_id"],
                &part["functionResponse"]["id"],
            ];
            if let Some(id) = called.or(part["functionCall"].get("id")) {
                takes_part |= is_item_call;
                open.push(id);
            } else if let Some(id) = answered.into_iter().find(|id| id.is_string()) {
                takes_part = true;
                open.remove(
                    open.iter().position(|open_id| *open_id == id).expect("a result without its call"),
                );
            }
        }
        assert!(!was_open || takes_part, "item {at} comes between a call and its result");
        assert!(
            ["content", "parts"].iter().all(|key| item[key] != json!([]) && item[key] != ""),
            "item {at} is empty"
        );
        if item["type"] == "reasoning" {
            assert_ne!(said[at + 1]["role"], "user", "reasoning without what follows it");
        }
    }
    assert!(open.is_empty(), "a call without its result");
}
