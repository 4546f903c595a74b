//! The relay, with a client's line and then a server's.

#![no_main]

use std::cell::RefCell;

use freeboard_engine::{Engine, ImageLimits, Policies, Policy};
use freeboard_fuzz::{budget, expanded, fits, scratch, suggested_calls};
use freeboard_jq::Runner;
use freeboard_json::Json;
use freeboard_mcp::{Executor, Output, Peer, ServerKind, Sniffer};
use freeboard_store::{Handle, Store};
use freeboard_view::{CallSyntax, READ_TOOL};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, lines)) = input.split_first() else { return };
    let lines = expanded(lines, 40);
    let budget = budget(choice);
    let store = Store::new(scratch(), 4 << 20);
    let Some((asked, answered)) =
        lines.iter().position(|&byte| byte == b'\n').map(|end| lines.split_at(end + 1))
    else {
        return;
    };
    let policy = Policy {
        budget: budget.clone(),
        is_exempt: false,
        is_stored: true,
        images: ImageLimits { max_side: 2000, max_len: 1 << 20 },
    };
    let policies = Policies { default: policy, tools: Default::default() };
    let engine = Engine::new(policies, store.clone(), Runner::new(""), CallSyntax::Tool(READ_TOOL.into()));
    let executor = Executor::new(engine, None);
    let relay = executor.relay(ServerKind::Local);
    let to_client = RefCell::new(Vec::new());
    let to_server = RefCell::new(Vec::new());
    let mut write = |output: Output| match output {
        Output::Message(Peer::Client, message) => to_client.borrow_mut().push(message.to_vec()),
        Output::Message(Peer::Server, message) => to_server.borrow_mut().push(message.to_vec()),
        Output::Log(_) => {}
    };
    match executor.run(&relay, relay.on_client(asked), &mut write) {
        Some(requests) => executor.answer(&relay, &requests, &mut write),
        None => assert_eq!(*to_server.borrow(), [asked], "untouched"),
    }
    let local_answers = to_client.borrow().len();
    executor.run(&relay, relay.on_server(answered), &mut write);
    let passed = to_client.borrow().get(local_answers).cloned();
    let mut sniffer = Sniffer::default();
    sniffer.feed(answered);
    executor.run(&relay, relay.on_server_too_long(sniffer, answered.len()), &mut write);
    executor.run(&relay, relay.on_server_exit(&"ended", ""), &mut write);
    assert!(to_client.borrow().iter().all(|message| Json::parse(message).is_ok()), "malformed");

    // The rest is about lines that any parser reads alike.
    let plain = |line: &[u8]| {
        serde_json::from_slice::<Value>(line)
            .ok()
            .filter(|value| value.to_string().len() == line.trim_ascii().len())
    };
    let Some(request) = plain(asked).filter(|value| value["method"].is_string() && value["id"].is_u64())
    else {
        return;
    };
    assert!(!to_client.borrow().is_empty(), "no answer");
    let Some((original, passed)) =
        plain(answered).zip(passed).filter(|_| request["method"] == "tools/call" && local_answers == 0)
    else {
        return;
    };
    if original["id"] != request["id"] || original.get("method").is_some() || !original["result"].is_object()
    {
        return;
    }
    let sent: Value = serde_json::from_slice(&passed).unwrap();
    assert!(fits(texts(&sent).into_iter(), &budget), "over: {sent}");
    if answered.len() <= 200 && !answered.windows(5).any(|word| word == b"image") {
        assert_eq!(passed, answered, "untouched");
    }
    if texts(&sent) != texts(&original) {
        let notice = texts(&sent)[0];
        assert!(notice.starts_with("[freeboard] "), "silent");
        let handles =
            suggested_calls(notice, "").filter_map(|(_, call)| Handle::parse(call["handle"].as_str()?));
        let stored = Vec::from_iter(
            handles.filter_map(|handle| store.get(handle).ok()).flat_map(|stored| stored.content),
        );
        if let ([text], 1) =
            (&texts(&original)[..], original["result"]["content"].as_array().map_or(0, Vec::len))
        {
            let is_kept =
                texts(&sent).contains(text) || memchr::memmem::find(&stored, text.as_bytes()).is_some();
            assert!(is_kept, "lost: {sent}");
        }
    }
});

fn texts(response: &Value) -> Vec<&str> {
    let blocks = response["result"]["content"].as_array().into_iter().flatten();
    blocks.filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
}
