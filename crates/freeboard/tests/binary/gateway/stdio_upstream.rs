//! `freeboard mcp --listen` in front of a command: sessions, and the routing of messages.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::http::{HttpMessage, HttpProxy, assert_closed};
use crate::support::json_rpc::{notification, request, response, stateless};
use crate::support::{
    Home, TEST_TIMEOUT, ToolResult, assert_contains, numbered_lines, orders, scripted_server, text_result,
};

const CALL_HEADERS: &str = "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: t\r\n";

/// A gateway whose command is the scripted server.
struct Fixture {
    gateway: HttpProxy,
    listener: TcpListener,
    _home: Home,
}

/// The connection to one process of the scripted server.
struct ServerProcess(BufReader<TcpStream>);

impl Fixture {
    fn start(flags: &[&str]) -> Self {
        let home = Home::new();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        Self {
            gateway: HttpProxy::start(&home, "mcp", &[flags, &["--", scripted_server(), &address]].concat()),
            listener,
            _home: home,
        }
    }

    fn accept_process(&self) -> ServerProcess {
        let (stream, _) = self.listener.accept().unwrap();
        stream.set_read_timeout(Some(TEST_TIMEOUT / 4)).unwrap();
        ServerProcess(BufReader::new(stream))
    }

    /// Opens a session. Returns its header line and its server process.
    fn open_session(&self) -> (String, ServerProcess) {
        let mut client = self.gateway.begin_post_mcp("", &request(0, "initialize", json!({})));
        let mut process = self.accept_process();
        process.respond_with_result(&json!({}));
        (
            format!(
                "mcp-session-id: {}\r\n",
                HttpMessage::read(&mut client).header("mcp-session-id").unwrap()
            ),
            process,
        )
    }

    fn status_of_ping(&self, session: &str) -> String {
        self.gateway.post_mcp(session, &request(9, "ping", json!({}))).status().into()
    }
}

impl ServerProcess {
    #[track_caller]
    fn receive(&mut self) -> Value {
        serde_json::from_str(&(&mut self.0).lines().next().unwrap().unwrap()).unwrap()
    }

    fn send(&mut self, line: impl ToString) {
        self.0.get_mut().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    fn respond_with_result(&mut self, result: &Value) -> Value {
        let received = self.receive();
        self.send(response(&received["id"], result));
        received
    }
}

#[test]
fn each_server_message_is_routed_to_its_stream() {
    let fixture = Fixture::start(&[]);
    let (session, mut process) = fixture.open_session();
    let mut event_stream = fixture.gateway.send_head("GET", "/mcp", &session);
    let mut events = HttpMessage::read_head(&mut event_stream);
    let call = |id: u32| {
        request(id, "tools/call", json!({"name": "t", "_meta": {"progressToken": format!("p{id}")}}))
    };
    let mut clients = [1, 2].map(|id| {
        let client = fixture.gateway.begin_post_mcp(&session, &call(id));
        assert_eq!(process.receive(), call(id));
        client
    });
    assert_eq!(fixture.gateway.post_mcp(&session, &call(1)).status(), "400");

    let progress = notification("progress", json!({"progressToken": "p1"}));
    let server_request = request(1, "roots/list", json!({}));
    let changed = notification("tools/list_changed", json!({}));
    for message in [&progress, &server_request, &changed] {
        process.send(message);
    }
    let roots = response(&json!(1), &json!({"roots": []}));
    assert_eq!((fixture.gateway.post_mcp(&session, &roots).status(), process.receive()), ("202", roots));
    process.send(response(&json!(2), &text_result(&numbered_lines(9000))));
    process.send(response(&json!(1), &text_result("small")));
    let [first, mut second] = clients.each_mut().map(|client| HttpMessage::read(client).messages());
    assert_eq!(first, [progress, response(&json!(1), &text_result("small"))]);
    assert_eq!(second[0], server_request);
    ToolResult::new(second[1]["result"].take()).assert_capped();

    assert_eq!(HttpMessage::read(&mut fixture.gateway.send_head("DELETE", "/mcp", &session)).status(), "200");
    while events.read_chunk(&mut event_stream) {}
    assert_eq!(events.messages(), [changed]);
    assert_closed(process.0.get_mut());
    assert_eq!([&session, ""].map(|session| fixture.status_of_ping(session)), ["404", "400"]);
}

#[test]
fn sessions_are_limited_in_number_and_end_when_idle_or_dead() {
    let fixture = Fixture::start(&["--max-sessions", "2", "--session-timeout", "2s"]);
    let (busy, mut dying) = fixture.open_session();
    let mut client = fixture.gateway.begin_post_mcp(&busy, &request(1, "ping", json!({})));
    let (idle, mut idling) = fixture.open_session();
    let refused = fixture.gateway.post_mcp("", &request(0, "initialize", json!({})));
    assert_contains(&(refused.text() + &refused.head), &["503", "All 2 sessions", "--max-sessions"]);

    assert_closed(idling.0.get_mut());
    assert_eq!(fixture.status_of_ping(&idle), "404");
    dying.send("!log out of cheese\n!exit 7");
    assert_contains(&HttpMessage::read(&mut client).text(), &[": 7)", "out of cheese"]);
    assert_eq!(fixture.status_of_ping(&busy), "404");
    fixture.open_session();
}

#[test]
fn stateless_clients_with_the_same_ids_share_one_process() {
    let fixture = Fixture::start(&["--max-sessions", "1"]);
    let call = request(1, "tools/call", stateless(json!({"name": "t", "_meta": {"progressToken": "p"}})));
    let mut first = fixture.gateway.begin_post_mcp(&format!("{CALL_HEADERS}traceparent: 00-\"\r\n"), &call);
    let mut process = fixture.accept_process();
    let one = process.receive();
    assert_eq!(one["params"]["_meta"]["traceparent"], "00-\"");
    let second = fixture.gateway.begin_post_mcp(CALL_HEADERS, &call);
    let two = process.receive();
    assert_ne!(one["id"], two["id"]);
    drop(second);
    assert_eq!(process.receive(), notification("cancelled", json!({"requestId": two["id"]})));

    for forwarded in [&two, &one] {
        process.send(notification(
            "progress",
            json!({"progressToken": forwarded["params"]["_meta"]["progressToken"]}),
        ));
        process.send(response(&forwarded["id"], &text_result(&forwarded["id"].to_string())));
    }
    let expected = [
        notification("progress", json!({"progressToken": "p"})),
        response(&json!(1), &text_result(&one["id"].to_string())),
    ];
    assert_eq!(HttpMessage::read(&mut first).messages(), expected);
}

#[test]
fn a_stateless_request_gets_the_http_status_of_the_spec() {
    let fixture = Fixture::start(&[]);
    let call = request(1, "tools/call", stateless(json!({"name": "t"})));
    let outcome =
        |answer: HttpMessage| (answer.status().to_owned(), answer.json()["error"]["code"].as_i64().unwrap());
    for headers in [
        CALL_HEADERS.replace("name: t", "name: u"),
        CALL_HEADERS.replace("mcp-method", "other"),
        CALL_HEADERS.replace("-28", "-29"),
    ] {
        assert_eq!(outcome(fixture.gateway.post_mcp(&headers, &call)), ("400".into(), -32020));
    }
    assert_eq!(
        outcome(fixture.gateway.post_mcp(CALL_HEADERS, &request(1, "tools/call", json!({})))),
        ("400".into(), -32602)
    );
    assert_eq!(
        outcome(fixture.gateway.exchange(&fixture.gateway.build_post("/mcp", "", b"{"))),
        ("400".into(), -32700)
    );
    assert_eq!(outcome(fixture.gateway.post_mcp(CALL_HEADERS, &json!([call]))), ("400".into(), -32600));
    let mut process = None;
    for (method, code, status) in
        [("x", -32601, "404"), ("server/discover", -32601, "400"), ("x", -32022, "400"), ("x", 7, "200")]
    {
        let mut client = fixture.gateway.begin_post_mcp(
            &CALL_HEADERS.replace("tools/call", method),
            &request(1, method, stateless(json!({}))),
        );
        let process = process.get_or_insert_with(|| fixture.accept_process());
        let id = process.receive()["id"].take();
        process.send(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "no"}}));
        assert_eq!(outcome(HttpMessage::read(&mut client)), (status.into(), code));
    }
}

#[test]
fn a_client_that_stops_reading_does_not_block_the_shared_process() {
    let fixture = Fixture::start(&[]);
    let call = request(1, "tools/call", stateless(json!({"name": "t", "_meta": {"progressToken": 1}})));
    let _stalled_client = fixture.gateway.begin_post_mcp(CALL_HEADERS, &call);
    let mut process = fixture.accept_process();
    let received = process.receive();
    let progress =
        notification("progress", json!({"progressToken": received["id"], "message": "x".repeat(100_000)}));
    for _ in 0..300 {
        process.send(&progress);
    }
    assert_eq!(process.receive(), notification("cancelled", json!({"requestId": received["id"]})));
    let mut client = fixture.gateway.begin_post_mcp(CALL_HEADERS, &call);
    process.respond_with_result(&text_result("served"));
    assert_eq!(HttpMessage::read(&mut client).json()["result"], text_result("served"));
}

#[test]
fn a_missing_command_is_an_error_at_startup() {
    Home::new()
        .run(&["mcp", "--listen", "0", "--", "no-such-server"], "")
        .assert_usage_error(&["no-such-server", "PATH"]);
}

#[test]
fn an_in_flight_read_gets_an_error_when_its_session_ends() {
    let fixture = Fixture::start(&[]);
    let (session, mut process) = fixture.open_session();
    let mut client =
        fixture.gateway.begin_post_mcp(&session, &request(1, "tools/call", json!({"name": "t"})));
    process.respond_with_result(&text_result(&orders(3000).to_string()));
    let handle = ToolResult::new(HttpMessage::read(&mut client).json()["result"].take()).handle();
    let read = json!({"name": "freeboard_read", "arguments": {"handle": handle, "jq": "last(range(1e12))"}});
    let mut client = fixture
        .gateway
        .begin_post_mcp(&format!("{session}accept: text/event-stream\r\n"), &request(2, "tools/call", read));
    let mut answer = HttpMessage::read_head(&mut client);
    process.send("!exit 0");
    while answer.read_chunk(&mut client) {}
    assert_contains(&answer.text(), &[r#""id":2,"error""#, "The session ended"]);
}
