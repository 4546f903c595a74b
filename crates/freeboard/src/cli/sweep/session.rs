//! A client's session with the server, in either era of the protocol.

use std::time::{Duration, Instant};

use freeboard_json::Json;
use freeboard_mcp::{Connection, Opener, Pages, Silence};
use freeboard_util::format::thousands;
use freeboard_util::text::decode_lossy;
use serde_json::{Value, json};

const WITH_SESSIONS: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";

/// A server behind `npx` may have to be fetched first.
const LEAST_TIME_TO_START: Duration = Duration::from_secs(60);

pub(crate) struct Session {
    connection: Connection,
    /// What each request of the stateless revision carries.
    meta: Option<Value>,
    last_id: u64,
}

/// A request and its response, as they were sent.
pub(crate) struct Exchange {
    pub(crate) request: String,
    pub(crate) response: Vec<u8>,
}

impl Session {
    pub(crate) fn start(server: &dyn Opener, timeout: Duration) -> Result<Self, String> {
        let (program, connection) = (server.name(), Connection::start(server)?);
        let (mut session, timeout) =
            (Self { connection, meta: None, last_id: 0 }, timeout.max(LEAST_TIME_TO_START));
        let client = json!({"name": "freeboard-sweep", "version": env!("CARGO_PKG_VERSION")});
        let opening = json!({"protocolVersion": WITH_SESSIONS, "capabilities": {}, "clientInfo": client});
        let failed = |cause: String| format!("{program} did not start as an MCP server: {cause}");
        let refusal = match session.result_of("initialize", opening, timeout).map_err(failed)? {
            Ok(_) => {
                session.connection.send(br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
                return Ok(session);
            }
            Err(refusal) => refusal,
        };
        session.meta = Some(json!({
            "io.modelcontextprotocol/protocolVersion": STATELESS,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": client,
        }));
        session
            .result_of("server/discover", json!({}), timeout)
            .map_err(failed)?
            .map_err(|_| failed(refusal))?;
        Ok(session)
    }

    /// Those of every page.
    pub(crate) fn tools(&mut self, timeout: Duration) -> Result<Vec<Value>, String> {
        let (mut pages, timeout) = (Pages::default(), timeout.max(LEAST_TIME_TO_START));
        let unlisted = |cause: String| format!("the server does not list its tools: {cause}");
        while let Some(params) = pages.next_params() {
            let exchange =
                self.request("tools/list", serde_json::from_str(&params).unwrap_or_default(), timeout);
            pages.take(exchange.map_err(|silence| unlisted(described(silence, timeout)))?.response);
        }
        let mut tools = Vec::new();
        for response in pages.finish().map_err(|fault| format!("the server's {fault}"))? {
            let page = outcome(&response).flatten().map_err(unlisted)?;
            tools.extend(
                page["tools"].as_array().into_iter().flatten().filter(|it| it["name"].is_string()).cloned(),
            );
        }
        Ok(tools)
    }

    pub(crate) fn request(
        &mut self,
        method: &str,
        mut params: Value,
        timeout: Duration,
    ) -> Result<Exchange, Silence> {
        self.last_id += 1;
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string();
        self.connection.send(request.as_bytes());
        let started = Instant::now();
        loop {
            let response =
                self.connection.receive(timeout.checked_sub(started.elapsed()).ok_or(Silence::TimedOut)?)?;
            if self.is_awaited(&response) {
                return Ok(Exchange { request, response });
            }
        }
    }

    /// How the server ended, if it has. Else the next call would get the blame.
    pub(crate) fn ending(&mut self) -> Option<String> {
        match self.request("ping", json!({}), Duration::from_millis(300)) {
            Err(Silence::Ended(how)) => Some(how),
            _ => None,
        }
    }

    /// Whether `line` answers the latest request. The server's own requests are answered here.
    fn is_awaited(&self, line: &[u8]) -> bool {
        let Ok(json) = Json::parse(line) else {
            let text = decode_lossy(line);
            let has = |key: &str| text.contains(&format!(r#""{key}":"#));
            return has("jsonrpc")
                && has("result")
                && !has("method")
                && text.find('{').is_some_and(|at| at < 20);
        };
        let (Some(id), method) = (json.root().get("id"), json.root().get("method")) else { return false };
        let Some(method) = method else {
            let (is_ours, has) =
                (id.raw() == self.last_id.to_string().as_bytes(), |key| json.root().get(key).is_some());
            return (is_ours && has("result"))
                || (has("error") && has("jsonrpc") && (is_ours || id.raw() == b"null"));
        };
        let answer = if method.is("ping") {
            r#""result":{}"#
        } else {
            r#""error":{"code":-32601,"message":"Method not found"}"#
        };
        self.connection
            .send(format!(r#"{{"jsonrpc":"2.0","id":{},{answer}}}"#, decode_lossy(id.raw())).as_bytes());
        false
    }

    /// The inner error is the server's own.
    fn result_of(
        &mut self,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Result<Result<Value, String>, String> {
        outcome(
            &self.request(method, params, timeout).map_err(|silence| described(silence, timeout))?.response,
        )
    }
}

fn outcome(response: &[u8]) -> Result<Result<Value, String>, String> {
    let mut response: Value = serde_json::from_slice(response).map_err(|error| error.to_string())?;
    Ok(match response["result"].take() {
        Value::Null => Err(response["error"]["message"]
            .as_str()
            .map_or_else(|| response["error"].to_string(), String::from)),
        result => Ok(result),
    })
}

pub(crate) fn described(silence: Silence, timeout: Duration) -> String {
    match silence {
        Silence::TimedOut => format!("no answer in {}", humantime::format_duration(timeout)),
        Silence::TooLong(len) => format!("an answer of {} bytes is too large to take in", thousands(len)),
        Silence::Ended(how) => how,
    }
}
