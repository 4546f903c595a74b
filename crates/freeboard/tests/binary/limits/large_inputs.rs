//! Limits that take tens of megabytes to reach. These tests are ignored by default.

use serde_json::{Value, json};

use crate::support::boundary::{
    MAX_MESSAGE_BYTES, MEMORY_LIMIT_MIB, assert_fits_up_to, assert_view_says_up_to, image_result,
    limited_command, padded_to, png, run_limited, start_limited_http_proxy, start_limited_proxy,
};
use crate::support::http::{CHAT_PATH, HttpMessage, MockProvider, MockRemote, respond};
use crate::support::json_rpc::{request, response};
use crate::support::{Home, Output, StdioProxy, assert_contains, chat_request};

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn yaml_html_and_trees_are_parsed_up_to_their_size_limits() {
    let words = "word ".repeat(200);
    let record = format!("  - id: 7\n    note: {words}end\n");
    let paragraph = format!("<p>{words}</p>\n");
    assert_view_says_up_to(32 << 20, "It is YAML", |len| padded_to("rows:\n", &record, "\n", len));
    assert_view_says_up_to(64 << 20, "It is HTML", |len| {
        padded_to("<!doctype html><html><title>Pears</title><body>\n", &paragraph, "</body></html>", len)
    });
    assert_view_says_up_to(1_000_000, "It is an indented tree", |lines| {
        ["list\n", "  item\n", "    link pear\n", "    button buy\n"]
            .into_iter()
            .cycle()
            .take(lines)
            .collect()
    });
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn jq_reads_a_table_of_up_to_1_gib_as_json() {
    let home = Home::new();
    let names: Vec<_> = ('a'..='z').chain('A'..='X').map(|letter| letter.to_string().repeat(197)).collect();
    // Each row repeats the names, and so takes 10,102 bytes.
    let last_cell = |rows: usize| {
        let view =
            run_limited(&home, &["cap"], names.join(",") + "\n" + &("1,".repeat(49) + "1\n").repeat(rows));
        let path = format!(".[{}].{}", rows - 1, names[49]);
        Output::run(limited_command(&home, 2048).args(["read", view.handle(), "--jq", &path]), b"")
    };
    assert_eq!(last_cell(106_290).assert_success().stdout.trim_end(), "1");
    last_cell(106_291).assert_usage_error(&["1,073,751,682 bytes; the limit is 1 GiB"]);
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn a_filter_may_use_512_mib_plus_twenty_times_its_input() {
    let home = Home::new();
    let view = run_limited(&home, &["cap"], Value::from_iter(0..20_000).to_string());
    let build = |mib: usize| {
        run_limited(&home, &["read", view.handle(), "--jq", &format!(r#""x" * {} | length"#, mib << 20)], "")
    };
    assert_eq!(build(500).assert_success().stdout.trim_end(), "524288000");
    build(515).assert_usage_error(&["514 MiB of memory"]);
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn an_image_is_decoded_up_to_100_million_pixels() {
    let home = Home::new();
    let mut proxy = start_limited_proxy(&home, &[]);
    proxy.call_returning(&image_result(&png(10_000, 10_000, 0))).assert_says(&["scaled down to 2000×2000"]);
    proxy
        .call_returning(&image_result(&png(10_001, 10_000, 0)))
        .assert_says(&["over 100 million pixels, and was not opened"]);
}

#[cfg(unix)]
#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn cap_accepts_256_mib_and_run_keeps_that_much_of_the_output() {
    let home = Home::new();
    let line = "word ".repeat(200) + "\n";
    let mut text = padded_to("", &line, "", MAX_MESSAGE_BYTES);
    home.write("output", &text);
    assert_contains(
        &run_limited(&home, &["cap"], &text).assert_success().stdout,
        &["has 268,435,456 characters"],
    );
    let whole = run_limited(&home, &["run", "--", "cat", "output"], "").assert_success();
    assert_contains(&whole.stdout, &["cat printed 268,435,456 characters"]);

    text.push('x');
    home.write("output", &text);
    run_limited(&home, &["cap"], &text).assert_usage_error(&["over the limit of 256 MiB"]);
    let start = run_limited(&home, &["run", "--", "cat", "output"], "").assert_success();
    assert_contains(&start.stdout, &["over 256 MiB", "1 byte", "not kept"]);
    assert!(home.stored_bytes(start.handle()) == text.as_bytes()[..MAX_MESSAGE_BYTES]);
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn a_client_may_send_256_mib_and_one_byte_more_fails_only_its_call() {
    let home = Home::new();
    let mut proxy = start_limited_proxy(&home, &[]);
    let head = r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"a","arguments":{"text":""#;
    let at_limit = padded_to(head, "x", r#""}},"id":90}"#, MAX_MESSAGE_BYTES);
    proxy.client_send(&at_limit);
    assert!(proxy.server_receive() == at_limit);

    proxy.client_send(padded_to(head, "x", r#""}},"id":91}"#, MAX_MESSAGE_BYTES + 1));
    let rejection = proxy.client_receive();
    assert_eq!(rejection["id"], 91);
    assert_contains(rejection["error"]["message"].as_str().unwrap(), &["268,435,457 bytes", "256 MiB"]);
    assert_eq!(proxy.call_returning_text("still here").data, "still here");
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn a_remote_server_may_send_256_mib() {
    let home = Home::new();
    let remote = MockRemote::start();
    let line = "word ".repeat(200) + "\\n";
    let mut proxy =
        StdioProxy::spawn(limited_command(&home, MEMORY_LIMIT_MIB).args(["mcp", "--url", &remote.url]));
    for (len, words) in [(MAX_MESSAGE_BYTES, "log returned 268,"), (MAX_MESSAGE_BYTES + 1, "over 256 MiB")] {
        let id = proxy.send_request("tools/call", json!({"name": "log"}));
        let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","text":""#);
        let message = padded_to(&head, &line, r#""}]}}"#, len);
        respond(&mut remote.receive("POST").1, 200, "content-type: application/json\r\n", message);
        assert_contains(&proxy.client_receive_line(), &[words]);
    }
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn each_listener_accepts_a_body_up_to_its_default_limit() {
    let ping = request(1, "ping", json!({})).to_string();
    for (proxy, flag, path, start, max) in [
        ("mcp", "--url", "/mcp", ping, 16 << 20),
        ("llm", "--upstream", CHAT_PATH, chat_request("gpt-4o", 1).to_string(), MAX_MESSAGE_BYTES),
    ] {
        let provider = MockProvider::start(&[], |_, stream| {
            respond(
                stream,
                200,
                "content-type: application/json\r\n",
                response(&json!(1), &json!({})).to_string(),
            );
        });
        let home = Home::new();
        let body = padded_to(&start, " ", "", max);
        let gateway = start_limited_http_proxy(&home, proxy, &[flag, &provider.url]);
        assert_eq!(gateway.exchange(&gateway.build_post(path, "", body.as_bytes())).status(), "200");
        assert!(provider.take_requests()[0].body == body.as_bytes());

        let length = format!("content-length: {}\r\n", max + 1);
        let rejection = HttpMessage::read(&mut gateway.send_head("POST", path, &length));
        assert_eq!((rejection.status(), provider.take_requests().len()), ("413", 0));
        assert_contains(&rejection.text(), &[&format!("the limit of {max} bytes")]);
    }
}

#[test]
#[ignore = "takes a while: cargo test --release -- --ignored"]
fn each_provider_has_its_request_size_limit() {
    let claude = r#"{"model":"claude-sonnet-4-5","messages":[{"role":"user","content":"Hi."}],"padding":""#;
    let gemini =
        r#"{"model":"gemini-2.5-pro","contents":[{"role":"user","parts":[{"text":"Hi."}]}],"padding":""#;
    for (head, max, words) in [
        (claude, 32_000_000, "32,000,001 bytes and the limit is 32,000,000"),
        (gemini, 100_000_000, "100,000,001 bytes and the limit is 100,000,000"),
    ] {
        assert_fits_up_to(&[], [max, max + 1].map(|len| padded_to(head, "x", r#""}"#, len)), words);
    }
}
