//! Authentication, limits, timeouts and shutdown, for both proxies that listen.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::http::{HttpMessage, HttpProxy, MockRemote, assert_closed, respond, start_stream};
use crate::support::json_rpc::{PING, response};
use crate::support::{Home, assert_contains, eventually};

/// Runs `test` on each proxy, in front of a server that it scripts. Both forward a POST to `/mcp`.
fn for_both_proxies(flags: &[&str], test: impl Fn(&str, &mut HttpProxy, &MockRemote)) {
    for (proxy, flag) in [("mcp", "--url"), ("llm", "--upstream")] {
        let home = Home::new();
        let remote = MockRemote::start();
        home.write("tokens", "\u{feff}old\r\n\n# ours\r new \n");
        test(proxy, &mut HttpProxy::start(&home, proxy, &[&[flag, &remote.url], flags].concat()), &remote);
    }
}

fn get(gateway: &HttpProxy, path: &str, headers: &str) -> HttpMessage {
    HttpMessage::read(&mut gateway.send_head("GET", path, headers))
}

/// Asserts that `request` is forwarded and succeeds. Returns what the upstream received.
#[track_caller]
fn assert_forwarded(gateway: &HttpProxy, remote: &MockRemote, request: &[u8]) -> HttpMessage {
    let mut client = gateway.send(request);
    let sent = remote.respond_with_result("", &json!({}));
    assert_eq!(HttpMessage::read(&mut client).status(), "200");
    sent
}

#[test]
fn token_host_and_origin_are_checked_and_the_token_is_not_forwarded() {
    let flags =
        ["--token-file", "tokens", "--allow-host", "mcp.example", "--allow-origin", "https://app.example"];
    for_both_proxies(&flags, |proxy, gateway, remote| {
        let name = if proxy == "mcp" { "authorization" } else { "freeboard-token" };
        let post = |host: &str, headers: &str| {
            [
                format!(
                    "POST /mcp HTTP/1.1\r\nhost: {host}\r\n{headers}content-length: {}\r\n\r\n",
                    PING.len()
                )
                .as_bytes(),
                PING.as_bytes(),
            ]
            .concat()
        };
        let good = format!("{name}: Bearer new\r\n");
        for (host, headers, status) in [
            ("localhost", String::new(), "401"),
            ("localhost", format!("{name}: Bearer ne\r\n"), "401"),
            ("localhost", format!("{name}: Bearer \r\n"), "401"),
            ("localhost", format!("{name}: Bearer # ours\r\n"), "401"),
            ("mcp.example.evil", good.clone(), "403"),
            ("localhost", format!("{good}origin: http://app.example\r\n"), "403"),
            ("localhost", format!("{good}origin: null\r\n"), "403"),
        ] {
            assert_eq!(gateway.exchange(&post(host, &headers)).status(), status, "{host} {headers}");
        }
        assert!(remote.has_no_request());
        let headers = format!("{name}: old\r\norigin: https://app.example\r\ntraceparent: 00-1\r\n");
        let sent = assert_forwarded(gateway, remote, &post("MCP.example:8080", &headers));
        assert_eq!([sent.header(name), sent.header("traceparent")], [None, Some("00-1")]);

        assert_eq!(
            ["/healthz", "/metrics"].map(|path| get(gateway, path, "").status().to_owned()),
            ["200", "401"]
        );
        assert_contains(
            &get(gateway, "/metrics", "authorization: Bearer new\r\n").text(),
            &[
                r#"freeboard_http_requests_total{method="POST",status="403"} 3"#,
                "freeboard_capped_calls_total 0",
                "freeboard_connections ",
            ],
        );
    });
}

#[test]
fn listening_beyond_loopback_needs_a_token() {
    let home = Home::new();
    home.write("empty", " \n");
    for proxy in [&["mcp"][..], &["llm", "--upstream", "http://127.0.0.1:1"]] {
        home.run(&[proxy, &["--listen", "0.0.0.0:0"]].concat(), "")
            .assert_usage_error(&["open to other machines", "--token-file"]);
        home.run(&[proxy, &["--listen", "0.0.0.0:0", "--token-file", "empty"]].concat(), "")
            .assert_usage_error(&["has no token"]);
    }
}

#[test]
fn body_size_and_connection_limits_are_enforced() {
    for_both_proxies(
        &["--max-body-size", "100000", "--max-connections", "3", "--max-in-flight", "20000"],
        |_, gateway, remote| {
            let mut body = PING.as_bytes().to_vec();
            body.resize(100_000, b' ');
            // Each body exceeds --max-in-flight, so they are forwarded one after the other.
            let mut clients = [(); 2].map(|()| gateway.send(&gateway.build_post("/mcp", "", &body)));
            for _ in 0..2 {
                assert_eq!(remote.respond_with_result("", &json!({})).body.len(), 100_000);
            }
            for client in &mut clients {
                assert_eq!(HttpMessage::read(client).status(), "200");
            }

            let mut third = gateway.send_head("POST", "/mcp", "content-length: 100001\r\n");
            assert_contains(&HttpMessage::read(&mut third).text(), &["100000 bytes", "--max-body-size"]);
            eventually(|| get(gateway, "/metrics", "").text().contains("freeboard_connections 3"));
            let mut third = None;
            eventually(|| {
                let mut next = gateway.send_head("GET", "/healthz", "");
                HttpMessage::read(&mut next).header("connection").is_none()
                    && third.insert(next).buffer().is_empty()
            });
            assert_contains(
                &gateway.exchange(&gateway.build_post("/mcp", "", PING.as_bytes())).text(),
                &["All 3 connections"],
            );
            assert_eq!(get(gateway, "/healthz", "").status(), "200");
        },
    );
}

#[test]
fn a_slow_client_times_out_and_a_stalled_reader_causes_backpressure() {
    for_both_proxies(&["--client-timeout", "300ms"], |_, gateway, remote| {
        assert_closed(gateway.send(b"POST /mcp HT").get_mut());
        assert_eq!(
            HttpMessage::read(&mut gateway.send_head("POST", "/mcp", "content-length: 9\r\n")).status(),
            "408"
        );

        let _stalled_client = gateway.send(&gateway.build_post("/mcp", "", PING.as_bytes()));
        let (_, mut stream) = remote.receive("POST");
        start_stream(&mut stream, "");
        let event = format!(
            "data: {}\n\n",
            json!({"method": "notifications/message", "params": "x".repeat(100_000)})
        );
        let taken = (0..2000).take_while(|_| stream.write_all(event.as_bytes()).is_ok()).count();
        assert!(taken < 500, "{taken}");
    });
}

#[cfg(unix)]
#[test]
fn sigterm_drains_in_flight_calls_and_the_log_is_json() {
    for_both_proxies(&["--log-format", "json"], |proxy, gateway, remote| {
        let trace = "0af7651916cd43dd8448eb211c80319c";
        let mut client = gateway.send(&gateway.build_post(
            "/mcp?key=hunter2",
            &format!("traceparent: 00-{trace}-b7-01\r\n"),
            PING.as_bytes(),
        ));
        let (_, mut stream) = remote.receive("POST");
        let event_stream = (proxy == "mcp").then(|| {
            let mut event_stream = gateway.send_head("GET", "/mcp", "");
            let (_, mut stream) = remote.receive("GET");
            start_stream(&mut stream, "");
            (HttpMessage::read_head(&mut event_stream), event_stream, stream)
        });
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&gateway.process),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        eventually(|| std::net::TcpStream::connect(&gateway.address).is_err());
        if let Some((_, mut event_stream, _stream)) = event_stream {
            assert_closed(event_stream.get_mut());
        }
        respond(&mut stream, 200, "", response(&json!(1), &json!({})).to_string());
        assert_eq!(HttpMessage::read(&mut client).json()["id"], 1);
        assert!(gateway.process.wait().unwrap().success());

        eventually(|| gateway.log().contains(trace));
        let last: Value =
            gateway.log().lines().map(|line| serde_json::from_str(line).unwrap()).next_back().unwrap();
        assert_eq!(
            (&last["path"], &last["status"], &last["trace_id"]),
            (&json!("/mcp"), &json!(200), &json!(trace))
        );
    });
}

#[test]
fn a_client_that_sends_an_oversized_body_before_reading_gets_the_413() {
    for_both_proxies(&["--max-body-size", "1MB", "--client-timeout", "400000000000y"], |_, gateway, _| {
        assert_eq!(gateway.exchange(&gateway.build_post("/mcp", "", &vec![b' '; 12 << 20])).status(), "413");
    });
}
