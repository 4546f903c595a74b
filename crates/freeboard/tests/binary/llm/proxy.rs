//! `freeboard llm`: forwarding, streaming, finding the context window, and launching agents.

use std::io::{Read, Write};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use super::{overflow_error, prompt_tokens, provider_with_window, text_tokens};
use crate::support::http::{
    CHAT_PATH, HttpMessage, HttpProxy, MockProvider, respond, respond_ok, start_stream,
};
use crate::support::{Home, TEST_TIMEOUT, assert_contains, chat_request, eventually, numbered_lines};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_uncut_request_and_its_response_pass_through_unchanged() {
    let provider = MockProvider::start(&[], |_, stream| {
        respond(stream, 418, "x-theirs: 1\r\nlocation: /elsewhere\r\n", "teapot")
    });
    let gateway =
        HttpProxy::start_llm(&Home::new(), &format!("{}/api/v1/", provider.url), &["--window", "9000"]);
    let fits = chat_request("gpt-4o", 2).to_string();
    for (path, body) in [("/v1/files?a=%2F&b", "\u{1}raw"), (CHAT_PATH, "{not json"), (CHAT_PATH, &fits)] {
        let response = gateway.exchange(&gateway.build_post(path, "x-ours: 2\r\n", body.as_bytes()));
        assert_eq!(
            (response.status(), response.header("x-theirs"), &*response.text()),
            ("418", Some("1"), "teapot")
        );
        assert_eq!(response.header("freeboard-cut"), None);
        let requests = provider.take_requests().remove(0);
        assert_eq!(
            (requests.path(), requests.header("x-ours"), &*requests.text()),
            (&*format!("/api{path}"), Some("2"), body)
        );
    }
}

#[test]
fn foreign_origins_websockets_and_huge_bodies_are_rejected() {
    let provider = MockProvider::start(&[], respond_ok);
    let gateway = HttpProxy::start_llm(&Home::new(), &provider.url, &[]);
    let status = |headers: &str| {
        gateway
            .exchange(format!("POST {CHAT_PATH} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())
            .status()
            .to_owned()
    };
    assert_eq!(status("host: example.test"), "403");
    assert_eq!(status("host: localhost\r\norigin: https://localhost.example.test"), "403");
    assert_eq!(status("host: localhost\r\norigin: null"), "403");
    assert_eq!(status("host: localhost\r\nconnection: upgrade\r\nupgrade: websocket"), "426");
    assert_eq!(status("host: localhost\r\ncontent-length: 268435457"), "413");
    let bomb = zstd::encode_all(std::io::repeat(b' ').take(257 << 20), 1).unwrap();
    assert_eq!(
        gateway.exchange(&gateway.build_post(CHAT_PATH, "content-encoding: zstd\r\n", &bomb)).status(),
        "413"
    );
    assert!(provider.take_requests().is_empty());
    Home::new()
        .run(&["llm", "--upstream", &provider.url, "--listen", "0.0.0.0:0"], "")
        .assert_usage_error(&["127.0.0.1"]);
}

#[test]
fn compressed_requests_and_responses_are_decoded() {
    let provider = MockProvider::start(&[], |request, stream| match request.header("content-encoding") {
        Some(_) => {
            respond(stream, 400, "content-encoding: gzip\r\n", gzip(overflow_error(19_000, 9000).as_bytes()))
        }
        None => respond_ok(request, stream),
    });
    let body = chat_request("gpt-4o", 30).to_string();
    for (coding, packed) in
        [("gzip", gzip(body.as_bytes())), ("zstd", zstd::encode_all(body.as_bytes(), 1).unwrap())]
    {
        let gateway = HttpProxy::start_llm(&Home::new(), &provider.url, &[]);
        let response = gateway.exchange(&gateway.build_post(
            CHAT_PATH,
            &format!("content-encoding: {coding}\r\n"),
            &packed,
        ));
        assert_contains(response.header("freeboard-cut").unwrap(), &["new=1", "retries=1"]);
        let requests = provider.take_requests();
        assert!(requests[0].body == packed && prompt_tokens(&requests[1]) < 9000);
    }
}

#[test]
fn events_are_not_buffered_and_a_disconnect_cancels_the_request() {
    let (ended, has_ended) = mpsc::channel();
    let ended = Mutex::new(ended);
    let provider = MockProvider::start(&[], move |request, stream| {
        if request.json()["stream"] == true {
            start_stream(stream, "data: first\n\n");
        }
        stream.read_to_end(&mut Vec::new()).ok();
        ended.lock().unwrap().send(()).unwrap();
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "9000"]);
    for is_streamed in [true, false] {
        let body =
            json!({"messages": [{"role": "user", "content": "Go."}], "stream": is_streamed}).to_string();
        let mut connection = gateway.send(&gateway.build_post(CHAT_PATH, "", body.as_bytes()));
        eventually(|| !provider.take_requests().is_empty());
        if is_streamed {
            let mut response = HttpMessage::read_head(&mut connection);
            assert!(response.read_chunk(&mut connection) && response.text() == "data: first\n\n");
        }
        drop(connection);
        has_ended.recv_timeout(TEST_TIMEOUT).unwrap();
    }
}

#[test]
fn each_kind_of_server_is_probed_for_its_context_window() {
    let ollama = ("/api/version", json!({"version": "1"}));
    let servers = [
        vec![("/props", json!({"default_generation_settings": {"n_ctx": 8000}}))],
        vec![(
            "/v1/models",
            json!({"data": [{"id": "other", "max_model_len": 99_000}, {"id": "gpt-4o", "max_model_len": 8000}]}),
        )],
        vec![
            ollama.clone(),
            ("/api/ps", json!({"models": [{"name": "gpt-4o:latest", "context_length": 8000}]})),
        ],
        vec![
            ollama,
            ("/api/ps", json!({"models": []})),
            ("/api/show", json!({"parameters": "stop \"x\"\nnum_ctx   8000"})),
        ],
        vec![("/v1/models/gpt-4o", json!({"max_input_tokens": 8000}))],
    ];
    let message = |role: &str, text: &str| json!({"role": role, "content": text});
    let messages =
        [message("user", "Go."), message("assistant", &numbered_lines(2000)), message("assistant", "Yes.")];
    for (pages, path) in servers.iter().zip([CHAT_PATH, CHAT_PATH, CHAT_PATH, CHAT_PATH, "/v1/messages"]) {
        let home = Home::new();
        let provider = MockProvider::start(pages, respond_ok);
        let response = HttpProxy::start_llm(&home, &provider.url, &[]).post(
            path,
            "k",
            &json!({"model": "gpt-4o", "messages": messages}),
        );
        assert_contains(response.header("freeboard-cut").unwrap(), &["budget=6000"]);
    }
}

#[test]
fn ollama_is_trusted_for_neither_the_model_name_nor_a_lower_token_count() {
    let pages = [("/api/version", json!({"version": "1"})), ("/api/ps", json!({"models": []}))];
    let provider = MockProvider::start(&pages, |request, stream| {
        let used = if request.path() == CHAT_PATH { prompt_tokens(request) / 2 } else { 0 };
        respond(stream, 200, "", json!({"usage": {"prompt_tokens": used}}).to_string());
    });
    let home = Home::new();
    let unknown = HttpProxy::start_llm(&home, &provider.url, &[]);
    assert_eq!(unknown.post(CHAT_PATH, "k", &chat_request("gpt-4", 30)).header("freeboard-cut"), None);
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "8000", "--reserve", "500"]);
    provider.take_requests();
    for turns in 1..=25 {
        gateway.post(CHAT_PATH, "k", &chat_request("gpt-4o", turns));
    }
    assert!(provider.take_requests().iter().all(|request| prompt_tokens(request) <= 7500));
}

#[test]
fn an_unreachable_provider_is_a_502_that_does_not_leak_the_key() {
    let closed =
        format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let response = HttpProxy::start_llm(&Home::new(), &closed, &[]).post(
        "/v1/messages?key=dummy",
        "k",
        &chat_request("m", 1),
    );
    assert_eq!((response.status(), &response.json()["type"]), ("502", &json!("error")));
    assert!(response.text().contains("--upstream") && !response.text().contains("dummy"));
}

#[cfg(unix)]
#[test]
fn each_agent_is_launched_with_its_base_url_and_its_exit_code_is_kept() {
    let home = Home::new();
    let provider = MockProvider::start(&[], respond_ok);
    home.write(
        "agent",
        "#!/bin/sh\necho \"$*|$ANTHROPIC_BASE_URL|$OPENAI_BASE_URL|$OPENCODE_CONFIG_CONTENT\"; exit 7\n",
    );
    home.shell("chmod +x agent && for name in claude codex opencode; do ln -s agent $name; done")
        .assert_success();
    let shown = |command: &[&str]| {
        let output = home.run(&[&["llm", "--upstream", &provider.url, "--"], command].concat(), "");
        assert_eq!(output.status, Some(7));
        let port = output
            .stdout
            .split_once("127.0.0.1:")
            .unwrap()
            .1
            .split(|character: char| !character.is_ascii_digit())
            .next()
            .unwrap();
        output.stdout.trim().replace(&format!("http://127.0.0.1:{port}"), "U")
    };
    assert_eq!(shown(&["./claude", "-p"]), "-p|U||");
    assert_eq!(shown(&["./codex", "exec"]), r#"-c openai_base_url="U/v1" exec||U/v1|"#);
    assert_eq!(
        shown(&["./opencode", "-m", "own/x"]),
        r#"-m own/x|||{"provider":{"own":{"options":{"baseURL":"U/v1"}}}}"#
    );
    home.run(&["llm", "--upstream", &provider.url, "--", "./opencode"], "")
        .assert_usage_error(&["PROVIDER/MODEL"]);
}

#[test]
fn requests_cuts_and_retries_are_counted_by_model() {
    let home = Home::new();
    let provider = provider_with_window(9000, 1);
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "20000"]);
    for turns in [2, 20] {
        gateway.exchange(&gateway.build_post(
            CHAT_PATH,
            "",
            chat_request("gpt-4o", turns).to_string().as_bytes(),
        ));
    }
    let expected =
        json!([{"name": "gpt-4o", "requests": 2, "changed": 1, "cuts": 1, "retries": 1, "summaries": 0}]);
    eventually(|| home.run(&["stats", "--format", "json"], "").json()["models"] == expected);
}

#[test]
fn the_prompt_and_max_tokens_fit_the_window_together_on_the_first_attempt() {
    let provider = MockProvider::start(&[], respond_ok);
    for (asked, granted) in [(4000, 4000..=4000), (9000, 6000..=7000)] {
        let home = Home::new();
        let mut body = chat_request("gpt-4o", 13);
        body["max_tokens"] = json!(asked);
        assert!((7800..8000).contains(&text_tokens(&body)));
        let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "10000"]);
        let answer = gateway.post(CHAT_PATH, "k", &body);
        let requests = provider.take_requests();
        assert_eq!(
            (answer.status(), answer.header("freeboard-cut").is_some(), requests.len()),
            ("200", true, 1)
        );

        let counts = home.run(&["count", "--request"], &requests[0].body).assert_success();
        let prompt = counts.json()["total"].as_u64().unwrap();
        let reply = requests[0].json()["max_tokens"].as_u64().unwrap();
        assert!(granted.contains(&reply) && prompt + reply <= 10_000, "{prompt} and {reply}");
    }
}

#[test]
fn a_stream_with_blocks_of_unknown_types_keeps_its_bytes() {
    let events = concat!(
        "event: message_start\n",
        r#"data: {"type":"message_start", "message":{"id":"m","content":[]}}"#,
        "\n\n: a comment\n\nevent: content_block_start\r\n",
        r#"data: {"type":"content_block_start","index":0,"content_block":{"type":"server_tool_use","input":{}}}"#,
        "\r\n\r\nevent: content_block_delta\n",
        r#"data: {"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{\"q\":\"天气"}}"#,
        "\n\nevent: content_block_start\n",
        r#"data:{"type":"content_block_start","content_block":{"type":"novel","n":9007199254740993,"x":1.50}}"#,
        "\n\nevent: message_stop\n",
        r#"data: {"type":"message_stop"}"#,
        "\n\n",
    );
    let provider = MockProvider::start(&[], move |_, stream| {
        stream.set_nodelay(true).unwrap();
        start_stream(stream, "");
        // The chunk boundaries fall inside the first event and inside a character.
        let (start, end) = events.as_bytes().split_at(events.find('天').unwrap() + 1);
        for piece in [&start[..30], &start[30..], end] {
            stream.write_all(piece).unwrap();
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    let home = Home::new();
    let gateway = HttpProxy::start_llm(&home, &provider.url, &["--window", "9000"]);
    let turn = [
        json!({"role": "assistant", "content": numbered_lines(100)}),
        json!({"role": "user", "content": "On."}),
    ];
    for (turns, is_cut) in [(1, false), (20, true)] {
        let task = json!({"role": "user", "content": "Go."});
        let messages =
            Value::from_iter([&task].into_iter().chain(turn.iter().cycle().take(2 * turns)).cloned());
        let body =
            json!({"model": "claude-sonnet-4-5", "max_tokens": 500, "stream": true, "messages": messages});
        let answer = gateway.post("/v1/messages", "k", &body);
        assert_eq!((answer.text().as_str(), answer.header("freeboard-cut").is_some()), (events, is_cut));
    }
}
