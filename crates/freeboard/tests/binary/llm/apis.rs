//! Bedrock, Ollama's own API, Code Assist and `/responses/compact`. `interop/` has them with their SDKs.

use serde_json::{Value, json};

use super::items;
use crate::support::http::{HttpProxy, MockProvider, respond, respond_ok};
use crate::support::{FREEBOARD, Home, assert_contains, eventually, numbered_lines, responses_request};

const MODEL_PATH: &str = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0";
const WINDOW: [&str; 2] = ["--window", "6000"];
const SIGNATURE: &str = "authorization: AWS4-HMAC-SHA256 Credential=DUMMYID/20260101/eu-west-1/bedrock/aws4_request, \
                         SignedHeaders=host;x-amz-date, Signature=00\r\nx-amz-date: 20260101T000000Z\r\n";
/// A PNG of one pixel.
const IMAGE: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ";

fn history(task: Value, turns: usize, turn: impl Fn(String) -> [Value; 2]) -> Value {
    [task].into_iter().chain((0..turns).flat_map(|number| turn(format!("call{number}")))).collect()
}

/// Its last message has a cache point, and every other result is JSON.
fn converse(turns: usize) -> Value {
    let mut messages = history(json!({"role": "user", "content": [{"text": "Go."}]}), turns, |id| {
        let output = match id.ends_with(['0', '2', '4', '6', '8']) {
            true => json!({"text": numbered_lines(100)}),
            false => json!({"json": {"lines": numbered_lines(100)}}),
        };
        [
            json!({"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": "cat", "input": {}}}]}),
            json!({"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [output]}}]}),
        ]
    });
    messages[2 * turns]["content"].as_array_mut().unwrap().push(json!({"cachePoint": {"type": "default"}}));
    json!({"messages": messages, "toolConfig": {"tools": [{"toolSpec": {"name": "cat"}}]}})
}

fn invoke(turns: usize) -> Value {
    let messages = history(json!({"role": "user", "content": "Go."}), turns, |id| {
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": numbered_lines(100)});
        [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "cat", "input": {}}]}),
            json!({"role": "user", "content": [result]}),
        ]
    });
    json!({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 500, "messages": messages})
}

fn ollama(turns: usize) -> Value {
    let messages = history(json!({"role": "user", "content": "Go."}), turns, |_| {
        [
            json!({"role": "assistant", "thinking": "Next.", "tool_calls": [{"function": {"name": "cat", "arguments": {}}}]}),
            json!({"role": "tool", "tool_name": "cat", "content": numbered_lines(100), "images": [IMAGE]}),
        ]
    });
    json!({"model": "house-model", "messages": messages, "options": {"num_ctx": 6000}})
}

fn code_assist(turns: usize) -> Value {
    let contents = history(json!({"role": "user", "parts": [{"text": "Go."}]}), turns, |id| {
        let answer = json!({"id": id, "name": "cat", "response": {"output": numbered_lines(100)}});
        [
            json!({"role": "model", "parts": [{"functionCall": {"id": id, "name": "cat", "args": {}}}]}),
            json!({"role": "user", "parts": [{"functionResponse": answer}]}),
        ]
    });
    json!({"model": "gemini-2.5-pro", "project": "p", "request": {"contents": contents}})
}

#[test]
fn fit_and_count_detect_each_api() {
    let home = Home::new();
    for (api, body) in [
        ("converse", converse(30)),
        ("anthropic", invoke(30)),
        ("ollama", ollama(30)),
        ("code-assist", code_assist(30)),
    ] {
        let count = |body: &str| home.run(&["count", "--request"], body).assert_success().json();
        let whole = count(&body.to_string());
        assert_eq!((&whole["api"], &whole["other"]), (&json!(api), &json!(0)));
        let cut = home.run(&["fit", "--window", "6000"], body.to_string()).assert_success().stdout;
        assert!(cut.contains("[freeboard]") && count(&cut)["total"].as_u64() < Some(6000), "{api}");
    }
}

#[test]
fn a_cut_of_converse_keeps_its_blocks_in_form_and_is_repeated_when_the_cache_point_moves() {
    let provider = MockProvider::start(&[], respond_ok);
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "12000"]);
    let path = format!("{MODEL_PATH}/converse");
    for (path, turns, report) in [(&path, 30, "new=1"), (&path.replace("%3A", ":"), 31, "new=0")] {
        assert_contains(
            gateway.post(path, "k", &converse(turns)).header("freeboard-cut").unwrap(),
            &[report],
        );
    }
    let sent = provider.take_requests().remove(0);
    assert_contains(
        &sent.text(),
        &[r#"{"json":{"output":"[freeboard]"#, r#"{"text":"[freeboard]"#, "cachePoint"],
    );
    assert_eq!(sent.header("authorization"), Some("Bearer k"));
}

#[test]
fn ollamas_window_is_the_requests_and_a_stub_for_an_image_goes_into_the_content() {
    let cut = Home::new().run(&["fit", "--max-images", "5"], ollama(30).to_string()).assert_success().json();
    let messages = items(&cut["messages"]);
    let images: Vec<_> =
        messages.iter().filter_map(|message| message["images"].as_array()).flatten().collect();
    assert!((1..=5).contains(&images.len()) && images.iter().all(|image| *image == IMAGE));
    assert!(messages.iter().all(|message| message["content"].is_string() || message["role"] == "assistant"));
    let cut = Home::new().run(&["fit"], ollama(30).to_string()).assert_success();
    assert_contains(&cut.stdout, &["[freeboard]", "cat"]);
    assert_contains(&cut.stderr, &["budget=4500"]);
}

#[test]
fn each_route_has_its_summary_asked_for_in_its_own_form() {
    let text = json!([{"text": "All is read."}]);
    let reply = json!({
        "output": {"message": {"content": text}},
        "content": text,
        "message": {"content": "All is read."},
        "response": {"candidates": [{"content": {"parts": text}}]},
    });
    let compact_reply = json!({"output": [{"type": "message", "content": text}]});
    let mut compact = responses_request();
    let said = json!({"type": "message", "role": "assistant", "content": numbered_lines(100)});
    compact["input"] = history(json!({"role": "user", "content": "Go."}), 40, |_| {
        [said.clone(), json!({"role": "user", "content": "On."})]
    });
    let cases = [
        (format!("{MODEL_PATH}/converse-stream"), format!("{MODEL_PATH}/converse"), converse(90), &reply),
        (
            format!("{MODEL_PATH}/invoke-with-response-stream"),
            format!("{MODEL_PATH}/invoke"),
            invoke(90),
            &reply,
        ),
        ("/api/chat".into(), "/api/chat".into(), ollama(90), &reply),
        (
            "/v1internal:streamGenerateContent?alt=sse".into(),
            "/v1internal:generateContent".into(),
            code_assist(90),
            &reply,
        ),
        ("/v1/responses/compact".into(), "/v1/responses".into(), compact, &compact_reply),
    ];
    for (path, summary_path, body, reply) in cases {
        let reply = reply.to_string();
        let provider = MockProvider::start(&[], move |_, stream| respond(stream, 200, "", &reply));
        let home = Home::new();
        HttpProxy::start_llm(&home, &provider.url, &["--window", "6000", "--summarize"])
            .post(&path, "k", &body);
        let requests = provider.take_requests();
        let (sent, asked) = requests.split_last().unwrap();
        assert_contains(&sent.text(), &["All is read."]);
        assert!(sent.path() == path && asked.iter().all(|request| request.path() == summary_path), "{path}");
        let asked = asked[0].json();
        assert_eq!([&asked["model"], &asked["project"]], [&body["model"], &body["project"]]);
        assert_eq!(asked["options"]["num_ctx"], body["options"]["num_ctx"]);
        assert_eq!(asked["stream"] == false, path == "/api/chat");
    }
}

#[test]
fn only_a_signed_request_is_signed_again_with_the_keys_of_the_profile() {
    let provider = MockProvider::start(&[], respond_ok);
    let home = Home::new();
    let keys = home.write(
        "keys",
        "[work]\naws_access_key_id = OWNID\naws_secret_access_key = dummy\naws_session_token = t\n",
    );
    let mut command = home.command(FREEBOARD);
    command.args(["llm", "--listen", "0", "--upstream", &provider.url]).args(WINDOW);
    let gateway =
        HttpProxy::spawn(command.env("AWS_SHARED_CREDENTIALS_FILE", keys).env("AWS_PROFILE", "work"));
    let path = format!("{MODEL_PATH}/converse");
    for headers in [SIGNATURE, ""] {
        gateway.exchange(&gateway.build_post(&path, headers, converse(1).to_string().as_bytes()));
    }
    let requests = provider.take_requests();
    assert_contains(
        &requests[0].head,
        &["Credential=OWNID/", "/eu-west-1/bedrock/", "x-amz-security-token: t"],
    );
    assert_eq!(requests[1].header("authorization"), None);
    eventually(|| gateway.log().contains("other AWS keys"));
}

#[test]
fn without_keys_a_signed_request_goes_as_it_came_and_its_refusal_says_why() {
    let provider = MockProvider::start(&[], |_, stream| respond(stream, 403, "", "{}"));
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &WINDOW);
    let request =
        gateway.build_post(&format!("{MODEL_PATH}/invoke"), SIGNATURE, invoke(1).to_string().as_bytes());
    let error = gateway.exchange(&request).json();
    assert_contains(error["message"].as_str().unwrap(), &["AWS_ACCESS_KEY_ID", "\"default\""]);
    assert_contains(&provider.take_requests()[0].head, &["Signature=00"]);
}

#[test]
fn a_large_request_that_passes_uncut_gets_one_warning() {
    let provider = MockProvider::start(&[], respond_ok);
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &WINDOW);
    let large = json!({"prompt": numbered_lines(5000)});
    gateway.post("/v1/embeddings", "k", &json!({"input": "small"}));
    for path in ["/v1/messages/count_tokens", "/api/generate", "/api/generate", "/model/m/invoke"] {
        gateway.post(path, "k", &large);
    }
    eventually(|| gateway.log().contains("/model/m/invoke was forwarded unchanged"));
    assert_eq!(gateway.log().matches("was forwarded unchanged").count(), 2, "{}", gateway.log());
}
