//! An MCP client of either era of the protocol, which waits for each answer.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use freeboard_json::Json;
use freeboard_util::format::thousands;
use freeboard_util::text::decode_lossy;
use serde_json::{Value, json};

use crate::message::Id;
use crate::protocol::code::METHOD_NOT_FOUND;
use crate::protocol::{INITIALIZED, SESSION_REVISIONS, STATELESS_REVISION, meta};
use crate::{ConnectError, Connector, Line, MessageHandler, Paginator, ServerExit, TooManyPages, Transport};

/// A server behind `npx` may have to be fetched first.
const MIN_START_TIMEOUT: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_millis(300);
/// How many lines the server can be ahead of the client.
const QUEUE_LEN: usize = 16;

/// Why no response came.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecvError {
    /// This much time has passed.
    #[error("no answer in {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    /// A line of this many bytes came, which is over the limit.
    #[error("an answer of {} bytes is too large to take in", thousands(*.0))]
    TooLong(usize),
    /// The server has ended.
    #[error("the server {}{}", .0, stderr_note(.0))]
    Exited(ServerExit),
    /// The transport has gone without saying how the server ended.
    #[error("the server ended")]
    Disconnected,
}

fn stderr_note(exit: &ServerExit) -> String {
    match exit.stderr_tail.trim() {
        "" => String::new(),
        tail => format!(". The end of its stderr: {tail}"),
    }
}

/// Why a request has no result.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    /// No response came.
    #[error(transparent)]
    Recv(#[from] RecvError),
    /// The response is not JSON.
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    /// The server answered with an error, which has this message.
    #[error("{0}")]
    Rejected(String),
}

/// Why a server cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// Its program does not start.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// It opens a session of neither era.
    #[error("{server} did not start as an MCP server: {cause}")]
    Initialize {
        /// The server's name.
        server: String,
        /// What became of the opening request.
        cause: RequestError,
    },
    /// A request for a page of its tools failed.
    #[error("the server does not list its tools: {0}")]
    List(RequestError),
    /// Its list of tools has no end.
    #[error("the server's {0}")]
    EndlessList(#[from] TooManyPages),
}

/// A request and its response, as they were sent.
#[derive(Debug)]
pub struct Exchange {
    /// The line that went to the server.
    pub request: String,
    /// The line that came back. It may be broken JSON.
    pub response: Vec<u8>,
}

impl Exchange {
    /// The result in the response.
    pub fn result(&self) -> Result<Value, RequestError> {
        result_in(&self.response)
    }
}

/// An initialized session. Dropping it ends the server's whole process group, or the session.
pub struct Client {
    /// Dropped before the transport, so that the server's last lines wait for nobody.
    lines: Receiver<Result<Vec<u8>, RecvError>>,
    transport: CloseOnDrop,
    /// What each request of the stateless revision carries.
    meta: Option<Value>,
    last_id: u64,
}

impl Client {
    /// Starts `server` and opens a session, in which the client goes by `name`.
    pub fn connect(server: &dyn Connector, name: &str, timeout: Duration) -> Result<Self, ClientError> {
        let (sender, lines) = mpsc::sync_channel(QUEUE_LEN);
        let transport = CloseOnDrop(server.connect(Arc::new(LineQueue(sender)))?);
        let mut client = Self { lines, transport, meta: None, last_id: 0 };
        match client.initialize(name, timeout.max(MIN_START_TIMEOUT)) {
            Ok(()) => Ok(client),
            Err(cause) => Err(ClientError::Initialize { server: server.name(), cause }),
        }
    }

    /// Tries `initialize`, and then the stateless revision.
    fn initialize(&mut self, name: &str, timeout: Duration) -> Result<(), RequestError> {
        let info = json!({"name": name, "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": SESSION_REVISIONS[0], "capabilities": {}, "clientInfo": info});
        let rejection = match self.request("initialize", params, timeout)?.result() {
            Ok(_) => {
                self.transport.0.send(INITIALIZED);
                return Ok(());
            }
            Err(rejection @ RequestError::Rejected(_)) => rejection,
            Err(error) => return Err(error),
        };
        self.meta = Some(json!({
            meta::PROTOCOL_VERSION: STATELESS_REVISION,
            meta::CLIENT_CAPABILITIES: {},
            meta::CLIENT_INFO: info,
        }));
        match self.request("server/discover", json!({}), timeout)?.result() {
            Ok(_) => Ok(()),
            Err(RequestError::Rejected(_)) => Err(rejection),
            Err(error) => Err(error),
        }
    }

    /// The definitions of the server's tools, from every page.
    pub fn list_tools(&mut self, timeout: Duration) -> Result<Vec<Value>, ClientError> {
        let mut pages = Paginator::default();
        while let Some(params) = pages.next_params() {
            let params = serde_json::from_str(&params).unwrap_or_default();
            let exchange = self.request("tools/list", params, timeout.max(MIN_START_TIMEOUT));
            pages.push(exchange.map_err(|error| ClientError::List(error.into()))?.response);
        }
        let mut tools = Vec::new();
        for response in pages.finish()? {
            let page = result_in(&response).map_err(ClientError::List)?;
            let listed = page["tools"].as_array().into_iter().flatten();
            tools.extend(listed.filter(|tool| tool["name"].is_string()).cloned());
        }
        Ok(tools)
    }

    /// Calls a tool, and waits for the response.
    pub fn call_tool(
        &mut self,
        name: &str,
        arguments: Value,
        timeout: Duration,
    ) -> Result<Exchange, RecvError> {
        self.request("tools/call", json!({"name": name, "arguments": arguments}), timeout)
    }

    /// Fails if the server has ended. One that is slow, or has no `ping`, counts as running.
    pub fn check_running(&mut self) -> Result<(), RecvError> {
        match self.request("ping", json!({}), PING_TIMEOUT) {
            Err(error @ (RecvError::Exited(_) | RecvError::Disconnected)) => Err(error),
            _ => Ok(()),
        }
    }

    fn request(&mut self, method: &str, mut params: Value, timeout: Duration) -> Result<Exchange, RecvError> {
        self.last_id += 1;
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string();
        self.transport.0.send(request.as_bytes());
        let started = Instant::now();
        loop {
            let time_left = timeout.checked_sub(started.elapsed()).ok_or(RecvError::TimedOut(timeout))?;
            let line = self.lines.recv_timeout(time_left).map_err(|error| match error {
                RecvTimeoutError::Timeout => RecvError::TimedOut(timeout),
                RecvTimeoutError::Disconnected => RecvError::Disconnected,
            })??;
            match classify(&line, self.last_id) {
                Received::Response => return Ok(Exchange { request, response: line }),
                Received::Request { reply } => self.transport.0.send(&reply),
                Received::Other => {}
            }
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Received {
    /// The response to the request in flight.
    Response,
    /// A request of the server's.
    Request {
        reply: Vec<u8>,
    },
    Other,
}

fn classify(line: &[u8], awaited_id: u64) -> Received {
    let Ok(json) = Json::parse(line) else {
        return if looks_like_result(line) { Received::Response } else { Received::Other };
    };
    let message = json.root();
    let Some(id) = message.get("id") else { return Received::Other };
    if let Some(method) = message.get("method") {
        let id = Id::of(id.raw());
        let reply =
            if method.is("ping") { id.result("{}") } else { id.error(METHOD_NOT_FOUND, "Method not found") };
        return Received::Request { reply };
    }
    let has = |key| message.get(key).is_some();
    let is_awaited = id.raw() == awaited_id.to_string().as_bytes();
    // A server that could not read the request answers with a null id.
    let is_failure = has("error") && has("jsonrpc") && (is_awaited || id.raw() == b"null");
    if is_failure || (is_awaited && has("result")) { Received::Response } else { Received::Other }
}

/// Only one request is in flight, so a broken result answers it even if its id was cut off.
fn looks_like_result(line: &[u8]) -> bool {
    let text = decode_lossy(line);
    let has = |key: &str| text.contains(&format!(r#""{key}":"#));
    has("jsonrpc") && has("result") && !has("method") && text.find('{').is_some_and(|at| at < 20)
}

fn result_in(response: &[u8]) -> Result<Value, RequestError> {
    let mut response: Value = serde_json::from_slice(response)?;
    match response["result"].take() {
        Value::Null => {
            let error = &response["error"];
            Err(RequestError::Rejected(
                error["message"].as_str().map_or_else(|| error.to_string(), String::from),
            ))
        }
        result => Ok(result),
    }
}

struct LineQueue(SyncSender<Result<Vec<u8>, RecvError>>);

impl MessageHandler for LineQueue {
    fn on_line(&self, line: Line) {
        let line = match line {
            Line::Whole(line) => Ok(line),
            Line::TooLong(_, len) => Err(RecvError::TooLong(len)),
        };
        self.0.send(line).ok();
    }

    fn on_exit(&self, exit: ServerExit) {
        self.0.send(Err(RecvError::Exited(exit))).ok();
    }
}

struct CloseOnDrop(Box<dyn Transport>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}
