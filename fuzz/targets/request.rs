//! The fit of a request. `run` starts it once for each API, from that API's seeds.

#![no_main]

use freeboard_fit::{Api, FitContext, Fitter, Target};
use freeboard_fuzz::{MemoryArchive, expanded};
use freeboard_util::sync::lock;
use serde_json::Value;

const APIS: [Api; 7] =
    [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini, Api::Converse, Api::Ollama, Api::CodeAssist];
const ID_KEYS: [&str; 5] = ["id", "call_id", "tool_call_id", "tool_use_id", "toolUseId"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, body)) = input.split_first() else { return };
    let api = APIS[usize::from(choice) % APIS.len()];
    let body = expanded(body, 60);
    let window = 300 + usize::from(choice) / APIS.len() * 70;
    let target = Target { api: Some(api), explains: true, ..Target::default() };
    let mut fitter = Fitter::default();
    let memory = MemoryArchive::default();
    fitter.settings.window = Some(window);
    fitter.settings.reserve = Some(0);
    let fit = || fitter.fit(&body, &target, None, FitContext { archive: &memory, summarizer: None });
    let count = |body: &[u8]| fitter.count(body, &target).expect("it is still a request").sizes.total();
    let Ok(fitted) = fit() else { return };
    let sent = fitted.body.as_deref().unwrap_or(&body);
    assert!(fitted.overflow.is_some() || count(sent) <= window, "over: {} of {window}", count(sent));
    assert_eq!(fit().unwrap().body, fitted.body, "a cut is repeated");
    if fitted.body.is_none() || fitted.report.reply_limit.is_some() {
        return;
    }
    assert!(count(&body) > window, "untouched when it fits");
    let text = String::from_utf8_lossy(sent);
    assert!(text.contains("[freeboard]"), "silent");

    // The rest is about requests that any parser reads alike.
    let Some(asked) =
        serde_json::from_slice::<Value>(&body).ok().filter(|value| value.to_string().len() == body.len())
    else {
        return;
    };
    let sent: Value = serde_json::from_slice(sent).expect("well-formed");
    let stored = Vec::from_iter(lock(&memory.content).values().flatten().copied());
    let everything = text.to_string() + &String::from_utf8_lossy(&stored);
    for result in
        strings(&asked, &["text", "content", "output"]).into_iter().filter(|value| value.len() > 300)
    {
        let is_plain = result.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b' ');
        assert!(!is_plain || everything.contains(result), "lost: {result:.40}");
    }
    let is_paired = |request: &Value| {
        let mut ids = strings(request, &ID_KEYS);
        ids.sort_unstable();
        ids.chunk_by(|one, other| one == other).all(|same| same.len() == 2)
    };
    assert!(is_paired(&sent) || !is_paired(&asked) || !has_usual_order(&asked), "orphaned: {sent}");
});

/// The strings under these keys, at any depth.
fn strings<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    let of_member = |(key, member): (&String, &'a Value)| match member.as_str() {
        Some(text) => Vec::from_iter(keys.contains(&key.as_str()).then_some(text)),
        None => strings(member, keys),
    };
    let members = value.as_object().into_iter().flatten().flat_map(of_member);
    members.chain(value.as_array().into_iter().flatten().flat_map(|item| strings(item, keys))).collect()
}

/// Whether each item that has an id is a call or a result as its API writes one, with the result right after the call.
fn has_usual_order(request: &Value) -> bool {
    // Code Assist wraps a request of Gemini's.
    let request = request.get("request").unwrap_or(request);
    let items = ["messages", "input", "contents"].iter().filter_map(|key| request[key].as_array()).flatten();
    let kind = |item: &Value| {
        let inner = &item["content"][0];
        match (item["role"].as_str(), item["type"].as_str()) {
            _ if strings(item, &ID_KEYS).is_empty() => '-',
            (Some("assistant"), None)
                if item["tool_calls"][0]["id"].is_string()
                    || inner["type"] == "tool_use"
                    || inner["toolUse"].is_object() =>
            {
                '('
            }
            (Some("model"), None) if item["parts"][0]["functionCall"].is_object() => '(',
            (None, Some("function_call")) => '(',
            (Some("tool"), None) | (None, Some("function_call_output")) => ')',
            (Some("user"), None)
                if inner["type"] == "tool_result"
                    || inner["toolResult"].is_object()
                    || item["parts"][0]["functionResponse"].is_object() =>
            {
                ')'
            }
            _ => '?',
        }
    };
    let items = Vec::from_iter(items);
    let ids = |item| strings(item, &ID_KEYS);
    !items.is_empty()
        && String::from_iter(items.iter().map(|item| kind(item)))
            .replace("()", "")
            .chars()
            .all(|kind| kind == '-')
        && items.windows(2).all(|pair| kind(pair[0]) != '(' || ids(pair[0]) == ids(pair[1]))
}
