//! The limits that take tens of megabytes, or seconds of waiting, to reach.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::capped::*;
use crate::support::http::*;
use crate::support::*;

const MAX_MESSAGE: usize = 256 << 20;

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn yaml_html_and_trees_are_read_up_to_their_sizes() {
    let words = "word ".repeat(200);
    let (record, paragraph) = (format!("  - id: 7\n    note: {words}end\n"), format!("<p>{words}</p>\n"));
    said_up_to(32 << 20, "It is YAML", |len| filled("rows:\n", &record, "\n", len));
    said_up_to(64 << 20, "It is HTML", |len| {
        filled("<!doctype html><html><title>Pears</title><body>\n", &paragraph, "</body></html>", len)
    });
    said_up_to(1_000_000, "It is an indented tree", |lines| {
        ["list\n", "  item\n", "    link pear\n", "    button buy\n"]
            .into_iter()
            .cycle()
            .take(lines)
            .collect()
    });
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn jq_reads_a_table_of_up_to_1_gib_as_json() {
    let home = Home::new();
    let names = Vec::from_iter(('a'..='z').chain('A'..='X').map(|letter| letter.to_string().repeat(197)));
    // Each row repeats the names, and so takes 10,102 bytes.
    let last_cell = |rows: usize| {
        let view = run(&home, &["cap"], names.join(",") + "\n" + &("1,".repeat(49) + "1\n").repeat(rows));
        let path = format!(".[{}].{}", rows - 1, names[49]);
        Ran::of(confined(&home, 2048).args(["read", view.handle(), "--jq", &path]), b"")
    };
    assert_eq!(last_cell(106_290).succeeded().stdout.trim_end(), "1");
    last_cell(106_291).refused(&["1,073,751,682 bytes; the limit is 1 GiB"]);
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn a_filter_may_take_512_mib_and_twenty_times_its_input() {
    let home = Home::new();
    let view = run(&home, &["cap"], Value::from_iter(0..20_000).to_string());
    let build = |mib: usize| {
        run(&home, &["read", view.handle(), "--jq", &format!(r#""x" * {} | length"#, mib << 20)], "")
    };
    assert_eq!(build(500).succeeded().stdout.trim_end(), "524288000");
    build(515).refused(&["514 MiB of memory"]);
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn an_image_is_opened_up_to_100_million_pixels() {
    let home = Home::new();
    let mut proxy = start_proxy(&home);
    proxy.call(&image_result(&png(10_000, 10_000, 0))).says(&["scaled down to 2000×2000"]);
    proxy.call(&image_result(&png(10_001, 10_000, 0))).says(&["over 100 million pixels, and was not opened"]);
}

#[cfg(unix)]
#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn a_pipe_takes_256_mib_and_a_command_keeps_that_much_of_its_output() {
    let (home, line) = (Home::new(), "word ".repeat(200) + "\n");
    let mut text = filled("", &line, "", MAX_MESSAGE);
    home.write("output", &text);
    assert_has(&run(&home, &["cap"], &text).succeeded().stdout, &["has 268,435,456 characters"]);
    let whole = run(&home, &["run", "--", "cat", "output"], "").succeeded();
    assert_has(&whole.stdout, &["cat printed 268,435,456 characters"]);

    text.push('x');
    home.write("output", &text);
    run(&home, &["cap"], &text).refused(&["over the limit of 256 MiB"]);
    let start = run(&home, &["run", "--", "cat", "output"], "").succeeded();
    assert_has(&start.stdout, &["over 256 MiB", "1 byte", "not kept"]);
    assert!(home.raw(start.handle()) == text.as_bytes()[..MAX_MESSAGE]);
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn a_client_may_send_256_mib_and_one_byte_more_fails_only_its_call() {
    let home = Home::new();
    let mut proxy = start_proxy(&home);
    let head = r#"{"jsonrpc":"2.0","method":"tools/call","params":{"name":"a","arguments":{"text":""#;
    let at = filled(head, "x", r#""}},"id":90}"#, MAX_MESSAGE);
    proxy.client_sends(&at);
    assert!(proxy.server_gets() == at);

    proxy.client_sends(filled(head, "x", r#""}},"id":91}"#, MAX_MESSAGE + 1));
    let refusal = proxy.client_gets();
    assert_eq!(refusal["id"], 91);
    assert_has(refusal["error"]["message"].as_str().unwrap(), &["268,435,457 bytes", "256 MiB"]);
    assert_eq!(proxy.text("still here").data, "still here");
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn a_remote_server_may_send_256_mib() {
    let (home, far, line) = (Home::new(), Far::start(), "word ".repeat(200) + "\\n");
    let mut proxy = Proxy::without_puppet(confined(&home, MEMORY_MIB).args(["mcp", "--url", &far.url]));
    for (len, words) in [(MAX_MESSAGE, "log returned 268,"), (MAX_MESSAGE + 1, "over 256 MiB")] {
        let id = proxy.ask("tools/call", json!({"name": "log"}));
        let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","text":""#);
        let message = filled(&head, &line, r#""}]}}"#, len);
        respond(&mut far.gets("POST").1, 200, "content-type: application/json\r\n", message);
        assert_has(&proxy.client_gets_line(), &[words]);
    }
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn each_listener_takes_a_body_of_its_default_size_and_no_more() {
    let ping = request(1, "ping", json!({})).to_string();
    for (proxy, flag, path, start, most) in [
        ("mcp", "--url", "/mcp", ping, 16 << 20),
        ("llm", "--upstream", "/v1/chat/completions", chat("gpt-4o", 1).to_string(), MAX_MESSAGE),
    ] {
        let provider = Provider::start(&[], |_, to| {
            respond(
                to,
                200,
                "content-type: application/json\r\n",
                response(&json!(1), &json!({})).to_string(),
            );
        });
        let (home, body) = (Home::new(), filled(&start, " ", "", most));
        let gateway = start_gateway(&home, proxy, &[flag, &provider.url]);
        assert_eq!(gateway.exchange(&gateway.request(path, "", body.as_bytes())).subject(), "200");
        assert!(provider.seen()[0].body == body.as_bytes());

        let length = format!("content-length: {}\r\n", most + 1);
        let refusal = Message::read(&mut gateway.without_body("POST", path, &length));
        assert_eq!((refusal.subject(), provider.seen().len()), ("413", 0));
        assert_has(&refusal.text(), &[&format!("the limit of {most} bytes")]);
    }
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn each_provider_takes_its_number_of_bytes_and_no_more() {
    let claude = r#"{"model":"claude-sonnet-4-5","messages":[{"role":"user","content":"Hi."}],"padding":""#;
    let gemini =
        r#"{"model":"gemini-2.5-pro","contents":[{"role":"user","parts":[{"text":"Hi."}]}],"padding":""#;
    for (head, most, words) in [
        (claude, 32_000_000, "32,000,001 bytes and the limit is 32,000,000"),
        (gemini, 100_000_000, "100,000,001 bytes and the limit is 100,000,000"),
    ] {
        fits_up_to(&[], [most, most + 1].map(|len| filled(head, "x", r#""}"#, len)), words);
    }
}

#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn the_opening_of_a_responses_stream_is_held_for_ten_seconds() {
    let opening = "event: response.created\ndata: {\"type\":\"response.created\"}\n\n";
    let failure =
        json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}});
    let call = |number: usize| {
        let id = number.to_string();
        [
            json!({"type": "function_call", "call_id": id}),
            json!({"type": "function_call_output", "call_id": id, "output": numbered_lines(100)}),
        ]
    };
    let task = json!({"role": "user", "content": "Go."});
    let input = Value::from_iter([task].into_iter().chain((0..25).flat_map(call)));
    for (seconds, sends) in [(8, 2), (12, 1)] {
        let (event, is_first) = (format!("data: {failure}\n\n"), AtomicBool::new(true));
        let provider = Provider::start(&[], move |_, to| {
            start_stream(to, opening);
            if is_first.swap(false, Ordering::Relaxed) {
                std::thread::sleep(Duration::from_secs(seconds));
                to.write_all(event.as_bytes()).unwrap();
            }
        });
        let home = Home::new();
        let gateway = start_gateway(&home, "llm", &["--upstream", &provider.url]);
        let got =
            gateway.post("/v1/responses", "k", &json!({"model": "gpt-5", "input": input, "stream": true}));
        assert_eq!((provider.seen().len(), got.text().contains("response.failed")), (sends, sends == 1));
    }
}

#[cfg(unix)]
#[test]
#[ignore = "takes a while: cargo test -- --ignored"]
fn a_server_has_two_and_a_half_seconds_to_end_by_itself() {
    for (seconds, ending) in [("1.5", "finished\n"), ("3.5", "stopped\n")] {
        let home = Home::new();
        let server =
            format!("trap 'echo stopped > end; exit' TERM; cat; sleep {seconds} & wait; echo finished > end");
        run(&home, &["mcp", "--", "sh", "-c", &server], "").succeeded();
        assert_eq!(std::fs::read_to_string(home.path("end")).unwrap(), ending);
    }
}
