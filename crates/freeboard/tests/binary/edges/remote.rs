//! The limits on a remote server, each tried on both sides.

use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::capped::*;
use super::timed::*;
use crate::support::http::*;
use crate::support::*;

fn calling(home: &Home, url: &str) -> Proxy {
    let mut proxy = Proxy::without_puppet(confined(home, MEMORY_MIB).args(["mcp", "--url", url]));
    proxy.ask("tools/call", json!({"name": "log"}));
    proxy
}

fn done() -> String {
    response(&json!(1), &text_result("done")).to_string()
}

#[test]
fn a_part_of_a_path_is_shown_up_to_23_characters() {
    for (len, shown) in [(23, "k".repeat(23)), (24, "***".into())] {
        let (home, far) = (Home::new(), Far::start());
        let proxy = calling(&home, &format!("{}/{}", far.url, "k".repeat(len)));
        far.refuses("POST", 503, "");
        assert_has(&proxy.client_gets_line(), &[&format!("{}/{shown} answered", far.url)]);
    }
}

#[test]
#[ignore = "waits for six seconds: cargo test -- --ignored"]
fn a_stream_is_resumed_100_times_with_no_event() {
    for (last, words) in [(format!("data: {}\n\n", done()), "done"), (String::new(), "was not repeated")] {
        let (home, far) = (Home::new(), Far::start());
        let proxy = calling(&home, &far.url);
        start_stream(&mut far.gets("POST").1, "id: e\nretry: 1\ndata:\n\n");
        (1..100).for_each(|_| start_stream(&mut far.gets("GET").1, ""));
        start_stream(&mut far.gets("GET").1, &last);
        assert_has(&proxy.client_gets_line(), &[words]);
        assert!(far.is_quiet());
    }
}

#[test]
#[ignore = "waits for a minute: cargo test -- --ignored"]
fn a_server_may_stall_for_a_minute_within_a_large_message() {
    let stalled = |delay: Duration| {
        let server = Provider::start(&[], move |_, to| {
            let start = filled(&done(), " ", "", 16_385);
            write!(
                to,
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 16386\r\n\r\n{start}"
            )
            .unwrap();
            sleep(delay);
            to.write_all(b" ").ok();
        });
        let home = Home::new();
        let gateway = start_gateway(&home, "mcp", &["--url", &server.url]);
        awaited(gateway.begin("", &request(1, "ping", json!({}))))
    };
    allows(&[(60.0, &stalled, ["done", "it stalled within a message"])]);
}
