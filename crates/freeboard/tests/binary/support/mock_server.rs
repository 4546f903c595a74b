//! A complete MCP server behind the scripted server, for a command that may start it many times.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::scripted_server;

/// Answers `initialize`, `tools/list`, `tools/call` and `ping`, and records the requests.
pub(crate) struct MockServer {
    address: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl MockServer {
    /// It lists `tools` three to a page. `answer` gets a call's tool and arguments, and gives a result, an object
    /// with an `error`, a raw line for the scripted server, or null to say nothing.
    pub(crate) fn start(tools: Vec<Value>, answer: impl Fn(&str, &Value) -> Value + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
                    let request: Value = serde_json::from_str(&line).unwrap();
                    requests.lock().unwrap().push(request.clone());
                    let id = &request["id"];
                    let params = &request["params"];
                    let outcome = match request["method"].as_str().unwrap() {
                        "initialize" => {
                            json!({"protocolVersion": params["protocolVersion"], "capabilities": {}})
                        }
                        "tools/list" => page(&tools, params["cursor"].as_str()),
                        "tools/call" => answer(params["name"].as_str().unwrap(), &params["arguments"]),
                        "ping" => json!({}),
                        _ => Value::Null,
                    };
                    let line = match outcome {
                        Value::Null => continue,
                        Value::String(line) => line,
                        _ if outcome.get("error").is_some() => {
                            json!({"jsonrpc": "2.0", "id": id, "error": outcome["error"]}).to_string()
                        }
                        result => json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string(),
                    };
                    stream.write_all((line + "\n").as_bytes()).ok();
                }
            }
        });
        server
    }

    /// The last arguments of a freeboard command that wraps this server.
    pub(crate) fn command_args(&self) -> [&str; 3] {
        ["--", scripted_server(), &self.address]
    }

    /// The parameters of each request of this method so far.
    pub(crate) fn received(&self, method: &str) -> Vec<Value> {
        let requests = self.requests.lock().unwrap();
        requests
            .iter()
            .filter(|request| request["method"] == method)
            .map(|request| request["params"].clone())
            .collect()
    }
}

/// A list of six ends with an empty cursor, as some servers' do.
fn page(tools: &[Value], cursor: Option<&str>) -> Value {
    let start: usize = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
    let mut page = json!({"tools": tools[start..tools.len().min(start + 3)]});
    if start + 3 < tools.len() {
        page["nextCursor"] = (start + 3).to_string().into();
    } else if tools.len() == 6 {
        page["nextCursor"] = "".into();
    }
    page
}
