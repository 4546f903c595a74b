//! `freeboard mcp`, with the test as both its client and its server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::{FREEBOARD, Home, TEST_TIMEOUT, ToolResult, eventually, scripted_server, text_result};

/// A running `freeboard mcp` on stdio.
pub(crate) struct StdioProxy {
    pub(crate) process: Child,
    to_client: Receiver<String>,
    server: Option<(TcpStream, Receiver<String>)>,
    log: Arc<Mutex<Vec<u8>>>,
    last_id: u64,
}

fn lines_of(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    let lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
    thread::spawn(move || {
        lines.map(|line| String::from_utf8(line).unwrap()).try_for_each(|line| sender.send(line))
    });
    receiver
}

impl StdioProxy {
    /// Starts it in front of the scripted server.
    pub(crate) fn start(home: &Home, flags: &[&str]) -> Self {
        Self::spawn_scripted(home.command(FREEBOARD).arg("mcp").args(flags).args(["--", scripted_server()]))
    }

    /// Spawns `command`, which ends with the scripted server, and waits for that server to connect.
    pub(crate) fn spawn_scripted(command: &mut Command) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let mut proxy = Self::spawn(command.arg(listener.local_addr().unwrap().to_string()));
        let mut accepted = None;
        eventually(|| {
            assert!(proxy.process.try_wait().unwrap().is_none(), "{}", proxy.log());
            accepted = listener.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_nonblocking(false).unwrap();
        stream.set_nodelay(true).unwrap();
        proxy.server = Some((stream.try_clone().unwrap(), lines_of(stream)));
        proxy
    }

    /// Spawns `command` as it is. The test plays only the client.
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::<Mutex<Vec<u8>>>::default();
        let mut stderr = process.stderr.take().unwrap();
        let shared = Arc::clone(&log);
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(len @ 1..) = stderr.read(&mut buffer) {
                shared.lock().unwrap().extend_from_slice(&buffer[..len]);
            }
        });
        Self { to_client: lines_of(process.stdout.take().unwrap()), process, server: None, log, last_id: 0 }
    }

    pub(crate) fn client_send(&mut self, line: impl ToString) {
        self.process.stdin.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    pub(crate) fn server_send(&mut self, line: impl ToString) {
        self.server.as_mut().unwrap().0.write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    #[track_caller]
    pub(crate) fn client_receive_line(&self) -> String {
        self.to_client
            .recv_timeout(TEST_TIMEOUT)
            .unwrap_or_else(|_| panic!("the client got nothing: {}", self.log()))
    }

    #[track_caller]
    pub(crate) fn client_receive(&self) -> Value {
        serde_json::from_str(&self.client_receive_line()).unwrap()
    }

    /// The next message to the client, which must be a tool result.
    #[track_caller]
    pub(crate) fn client_receive_result(&self) -> ToolResult {
        ToolResult::new(self.client_receive()["result"].take())
    }

    #[track_caller]
    pub(crate) fn server_receive(&self) -> String {
        self.server.as_ref().unwrap().1.recv_timeout(TEST_TIMEOUT).expect("the server got nothing")
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&self.log.lock().unwrap()).into_owned()
    }

    /// Sends a request, and returns its id.
    pub(crate) fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.client_send(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Sends a tool call, and returns its id once the server has received it.
    pub(crate) fn begin_call(&mut self, tool: &str) -> u64 {
        let id = self.send_request("tools/call", json!({"name": tool, "arguments": {"region": "north"}}));
        self.server_receive();
        id
    }

    /// The server answers with this `result` or `error`. Returns what the client gets in its place.
    #[track_caller]
    pub(crate) fn answer(&mut self, id: u64, member: &str, value: &Value) -> Value {
        self.server_send(format!(r#"{{"jsonrpc":"2.0","{member}":{value},"id":{id}}}"#));
        let mut response = self.client_receive();
        assert_eq!(response["id"], id);
        response[member].take()
    }

    /// Sends a request that the server answers with `result`. Returns the result that the client receives.
    pub(crate) fn exchange(&mut self, method: &str, params: Value, result: &Value) -> Value {
        let id = self.send_request(method, params);
        self.server_receive();
        self.answer(id, "result", result)
    }

    /// Calls `tool`, for which the server returns `result`.
    pub(crate) fn call_tool_returning(&mut self, tool: &str, result: &Value) -> ToolResult {
        let id = self.begin_call(tool);
        ToolResult::new(self.answer(id, "result", result))
    }

    /// Calls the tool `fetch`, for which the server returns `result`.
    pub(crate) fn call_returning(&mut self, result: &Value) -> ToolResult {
        self.call_tool_returning("fetch", result)
    }

    /// Calls the tool `fetch`, for which the server returns one text block.
    pub(crate) fn call_returning_text(&mut self, text: impl ToString) -> ToolResult {
        self.call_returning(&text_result(&text.to_string()))
    }

    /// Calls a tool and waits for its result, for calls that the test does not answer itself.
    pub(crate) fn request_tool(&mut self, tool: &str, arguments: Value) -> ToolResult {
        self.send_request("tools/call", json!({"name": tool, "arguments": arguments}));
        self.client_receive_result()
    }

    /// Calls `freeboard_read` with exactly these arguments.
    pub(crate) fn call_read_tool(&mut self, arguments: &Value) -> ToolResult {
        self.request_tool("freeboard_read", arguments.clone())
    }

    /// Calls `freeboard_read` on a stored result.
    pub(crate) fn read(&mut self, handle: &str, mut query: Value) -> ToolResult {
        query["handle"] = handle.into();
        self.call_read_tool(&query)
    }

    /// The first page of a read, and every page that a `Next:` leads to.
    pub(crate) fn read_all_pages(&mut self, handle: &str, query: Value) -> Vec<ToolResult> {
        let mut pages = vec![self.read(handle, query).assert_success()];
        while let Some(next) = pages.last().unwrap().next() {
            pages.push(self.call_read_tool(&next).assert_success());
            assert_ne!(pages.last().unwrap().next(), Some(next), "Next does not advance");
        }
        pages
    }

    /// Closes the client's and the server's output, and waits for freeboard to exit.
    pub(crate) fn disconnect(&mut self) -> ExitStatus {
        drop(self.process.stdin.take());
        self.shut_down_server(Shutdown::Write);
        self.wait_for_exit()
    }

    fn shut_down_server(&self, how: Shutdown) {
        if let Some((stream, _)) = &self.server {
            stream.shutdown(how).ok();
        }
    }

    pub(crate) fn wait_for_exit(&mut self) -> ExitStatus {
        eventually(|| self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for StdioProxy {
    fn drop(&mut self) {
        self.shut_down_server(Shutdown::Both);
        drop(self.process.stdin.take());
        self.process.wait().ok();
    }
}
