//! Limits on the connection to a remote server.

use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::support::boundary::{MEMORY_LIMIT_MIB, limited_command, padded_to, start_limited_http_proxy};
use crate::support::http::{MockProvider, MockRemote, start_stream};
use crate::support::json_rpc::{request, response};
use crate::support::timeouts::{assert_timeouts, await_outcome};
use crate::support::{Home, StdioProxy, assert_contains, text_result};

fn proxy_with_pending_call(home: &Home, url: &str) -> StdioProxy {
    let mut proxy = StdioProxy::spawn(limited_command(home, MEMORY_LIMIT_MIB).args(["mcp", "--url", url]));
    proxy.send_request("tools/call", json!({"name": "log"}));
    proxy
}

fn done_response() -> String {
    response(&json!(1), &text_result("done")).to_string()
}

#[test]
fn a_url_path_segment_is_redacted_from_24_characters() {
    for (len, shown) in [(23, "k".repeat(23)), (24, "***".into())] {
        let home = Home::new();
        let remote = MockRemote::start();
        let proxy = proxy_with_pending_call(&home, &format!("{}/{}", remote.url, "k".repeat(len)));
        remote.respond_with_status("POST", 503, "");
        assert_contains(&proxy.client_receive_line(), &[&format!("{}/{shown} answered", remote.url)]);
    }
}

#[test]
#[ignore = "waits for six seconds: cargo test --release -- --ignored"]
fn a_stream_is_resumed_100_times_with_no_event() {
    for (last, words) in
        [(format!("data: {}\n\n", done_response()), "done"), (String::new(), "was not repeated")]
    {
        let home = Home::new();
        let remote = MockRemote::start();
        let proxy = proxy_with_pending_call(&home, &remote.url);
        start_stream(&mut remote.receive("POST").1, "id: e\nretry: 1\ndata:\n\n");
        for _ in 1..100 {
            start_stream(&mut remote.receive("GET").1, "");
        }
        start_stream(&mut remote.receive("GET").1, &last);
        assert_contains(&proxy.client_receive_line(), &[words]);
        assert!(remote.has_no_request());
    }
}

#[test]
#[ignore = "waits for a minute: cargo test --release -- --ignored"]
fn a_server_may_stall_for_a_minute_within_a_large_message() {
    let stalled = |delay: Duration| {
        let server = MockProvider::start(&[], move |_, stream| {
            let start = padded_to(&done_response(), " ", "", 16_385);
            write!(
                stream,
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 16386\r\n\r\n{start}"
            )
            .unwrap();
            sleep(delay);
            stream.write_all(b" ").ok();
        });
        let home = Home::new();
        let gateway = start_limited_http_proxy(&home, "mcp", &["--url", &server.url]);
        await_outcome(gateway.begin_post_mcp("", &request(1, "ping", json!({}))))
    };
    assert_timeouts(&[(60.0, &stalled, ["done", "it stalled within a message"])]);
}
