//! Messages in, actions out: no process and no store.

use std::sync::mpsc::TryRecvError;

use freeboard_engine::{Policies, Policy};
use freeboard_json::Json;
use freeboard_tokens::Budget;
use freeboard_util::text::decode_lossy;
use serde_json::{Value, json};

use super::{Action, Job, LocalRequests, Relay, ServerKind};
use crate::{Catalog, Filter, Sniffer};

const READ: &str = r#"{"id":2,"method":"tools/call","params":{"name":"freeboard_read"}}"#;

/// The tool `script` is exempt.
fn relay() -> Relay {
    let default = Policy::from(Budget::default());
    let tools = [("script".into(), Policy { is_exempt: true, ..default.clone() })].into();
    Relay::new(Policies { default, tools }, ServerKind::Local)
}

fn call(tool: &str) -> String {
    format!(r#"{{"id":1,"method":"tools/call","params":{{"name":"{tool}"}}}}"#)
}

fn large_result() -> String {
    json!({"id": 1, "result": {"content": [{"type": "text", "text": "word ".repeat(50_000)}]}}).to_string()
}

fn failure(id: u8, cause: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32603,"message":"[freeboard] {cause}"}}}}"#)
}

fn describe(actions: Vec<Action>) -> Vec<String> {
    let describe = |action| match action {
        Action::Forward(peer, _) => format!("forward to {peer:?}"),
        Action::Replace(peer, message) => format!("replace to {peer:?}: {}", decode_lossy(&message)),
        Action::Reply(peer, message) => format!("reply to {peer:?}: {}", decode_lossy(&message)),
        Action::Log(line) => format!("log: {}", decode_lossy(&line).trim_end()),
        Action::Run(Job::Answer(requests)) => {
            format!("answer {}", decode_lossy(requests.json().root().raw()))
        }
        Action::Run(Job::Cap(_)) => "cap".into(),
        Action::Run(Job::BeginCall(id)) => format!("begin call {}", id.as_json()),
        Action::Run(Job::EndCalls(_)) => "end calls".into(),
        Action::Run(Job::Record(_)) => "record".into(),
        Action::Run(Job::NameServer(name)) => format!("name server {name}"),
    };
    actions.into_iter().map(describe).collect()
}

fn from_client(relay: &Relay, line: &str) -> Vec<String> {
    describe(relay.on_client(line.as_bytes()))
}

fn from_server(relay: &Relay, line: &str) -> Vec<String> {
    describe(relay.on_server(line.as_bytes()))
}

/// Sends a batch of a call with the id 1 and a read, and returns the local half.
fn split_batch(relay: &Relay) -> LocalRequests {
    let batch = format!("[{},{READ}]", call("search"));
    let mut actions = relay.on_client(batch.as_bytes());
    let Some(Action::Run(Job::Answer(requests))) = actions.pop() else { panic!("no local job") };
    assert_eq!(describe(actions), [format!("replace to Server: [{}]", call("search"))]);
    assert_eq!(requests.json().root().raw(), format!("[{READ}]").as_bytes());
    requests
}

#[test]
fn a_small_call_is_forwarded_both_ways_and_counted_afterwards() {
    let relay = relay();
    assert_eq!(from_client(&relay, &call("search")), ["forward to Server"]);
    assert!(relay.has_pending_requests());
    assert_eq!(
        from_server(&relay, r#"{ "id": 1.0, "result": {"content": []} }"#),
        ["forward to Client", "record"]
    );
    assert!(!relay.has_pending_requests());
}

#[test]
fn a_watched_call_begins_before_it_is_forwarded() {
    assert_eq!(from_client(&relay().with_watch(true), &call("shoot")), ["begin call 1", "forward to Server"]);
}

#[test]
fn a_long_result_or_an_image_is_left_to_the_engine_unless_its_tool_is_exempt() {
    let image = r#"{"id":1,"result":{"content":[{"type":"image","data":"AAAA"}]}}"#;
    for response in [&large_result(), image] {
        let relay = relay();
        from_client(&relay, &call("search"));
        assert_eq!(from_server(&relay, response), ["cap"]);
        from_client(&relay, &call("script"));
        assert_eq!(from_server(&relay, response), ["forward to Client", "record"]);
        assert_eq!(from_server(&relay, response), ["cap"], "the response to no known request");
    }
}

#[test]
fn a_cancelled_call_keeps_its_policy() {
    let relay = relay();
    from_client(&relay, &call("script"));
    let cancel = r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#;
    assert_eq!(from_client(&relay, cancel), ["forward to Server"]);
    assert!(!relay.has_pending_requests());
    assert_eq!(from_server(&relay, &large_result()), ["forward to Client", "record"]);
}

#[test]
fn a_task_keeps_the_policy_of_its_call_and_is_counted_with_its_result() {
    let relay = relay();
    from_client(&relay, &call("script"));
    assert_eq!(from_server(&relay, r#"{"id":1,"result":{"task":{"taskId":"t"}}}"#), ["forward to Client"]);
    from_client(&relay, r#"{"id":1,"method":"tasks/result","params":{"taskId":"t"}}"#);
    assert_eq!(from_server(&relay, &large_result()), ["forward to Client", "record"]);
}

#[test]
fn another_relay_resumes_with_the_policy_of_the_call() {
    let request = call("script");
    let state = relay().resume_state(Json::parse(request.as_bytes()).unwrap().root()).unwrap();
    let other = relay();
    assert!(other.resume(&state).is_empty());
    assert_eq!(from_server(&other, &large_result()), ["forward to Client", "record"]);
}

#[test]
fn a_read_is_a_local_job() {
    let relay = relay();
    assert_eq!(from_client(&relay, &format!("\u{feff} {READ}\n")), [format!("answer {READ}")]);
    assert!(!relay.has_pending_requests());
}

#[test]
fn the_halves_of_a_batch_reach_the_client_as_one_array() {
    let relay = relay();
    let local_answer = || [br#"{"id":2,"result":{}}"#.to_vec()].into_iter();
    assert_eq!(split_batch(&relay).reply(local_answer()), None);
    assert_eq!(
        from_server(&relay, r#"[{"id":1,"result":{}}]"#),
        [r#"replace to Client: [{"id":2,"result":{}},{"id":1,"result":{}}]"#, "record"]
    );

    let requests = split_batch(&relay);
    assert_eq!(from_server(&relay, r#"[{"id":1,"result":{}}]"#), ["record"]);
    assert_eq!(requests.reply(local_answer()).unwrap(), br#"[{"id":1,"result":{}},{"id":2,"result":{}}]"#);
}

#[test]
fn a_server_without_tools_gains_the_capability() {
    let relay = relay();
    from_client(&relay, r#"{"id":0,"method":"initialize"}"#);
    assert_eq!(
        from_server(&relay, r#"{"id":0,"result":{"capabilities":{},"serverInfo":{"name":"docs"}}}"#),
        [
            "name server docs",
            r#"replace to Client: {"id":0,"result":{"capabilities":{"tools":{}},"serverInfo":{"name":"docs"}}}"#
        ]
    );
}

#[test]
fn a_hidden_tool_is_neither_listed_nor_called() {
    let filter = Filter::new(&[], &["drop_*".into()]).unwrap();
    let relay = relay().with_catalog(Catalog::new(filter, None, false));
    from_client(&relay, r#"{"id":0,"method":"tools/list"}"#);
    let actions = relay.on_server(br#"{"id":0,"result":{"tools":[{"name":"drop_all"},{"name":"search"}]}}"#);
    let [Action::Replace(_, list)] = &actions[..] else { panic!("{actions:?}") };
    let list: Value = serde_json::from_slice(list).unwrap();
    let names = Vec::from_iter(list["result"]["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]));
    assert_eq!(names, ["search", "freeboard_read"]);

    assert_eq!(from_client(&relay, &call("drop_all")), [format!("answer {}", call("drop_all"))]);
    assert_eq!(
        from_client(&relay, "{'name':'drop_all'}"),
        [
            r#"reply to Client: {"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"The message is not JSON"}}"#
        ]
    );
}

#[test]
fn the_response_to_an_internal_request_never_reaches_the_client() {
    let relay = relay();
    let (request, response) = relay.internal_request("tools/list", "{}");
    let id = &serde_json::from_slice::<Value>(&request).unwrap()["id"];
    let answer = json!({"id": id, "result": {"tools": []}}).to_string();
    assert!(from_server(&relay, &answer).is_empty());
    assert_eq!(response.try_recv().unwrap(), answer.as_bytes());

    let (_, response) = relay.internal_request("tools/list", "{}");
    assert!(relay.on_server_exit(&"stopped", "").is_empty());
    assert_eq!(response.try_recv(), Err(TryRecvError::Disconnected));
}

#[test]
fn what_is_no_message_goes_to_the_log_and_fails_the_call_that_it_answers() {
    let relay = relay();
    from_client(&relay, &call("search"));
    assert!(from_server(&relay, " \n").is_empty());
    assert_eq!(from_server(&relay, "{\"level\":\"info\"}\n"), [r#"log: {"level":"info"}"#]);
    let error = failure(1, "The server's response is not valid JSON at byte 33. See stderr.");
    assert_eq!(
        from_server(&relay, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":NaN}\n"),
        [r#"log: {"jsonrpc":"2.0","id":1,"result":NaN}"#.into(), format!("reply to Client: {error}")]
    );
}

#[test]
fn a_response_that_is_too_long_fails_its_call() {
    let relay = relay();
    from_client(&relay, &call("search"));
    let mut sniffer = Sniffer::default();
    sniffer.feed(br#"{"result":{"id":9},"id":1}"#);
    let cause = "The server sent a message of 300,000,000 bytes; the limit is 256 MiB. It was not kept. \
                 Ask for less at a time.";
    assert_eq!(
        describe(relay.on_server_too_long(sniffer, 300_000_000)),
        [format!("log: [freeboard] {cause}"), format!("reply to Client: {}", failure(1, cause))]
    );
}

#[test]
fn after_the_server_has_ended_calls_fail_and_reads_go_on() {
    let relay = relay();
    from_client(&relay, &call("search"));
    let error = failure(1, r"The server stopped before it answered. The end of its stderr:\nno key");
    let expected = [format!("reply to Client: {error}")];
    assert_eq!(describe(relay.on_server_exit(&"stopped", "no key\n")), expected);
    assert_eq!(from_client(&relay, &call("search")), expected);
    assert_eq!(from_client(&relay, READ), [format!("answer {READ}")]);
}
