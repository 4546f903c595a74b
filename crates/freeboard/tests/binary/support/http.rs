//! Mock HTTP upstreams, and the proxies that listen in front of them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::json_rpc::response;
use super::{FREEBOARD, Home, TEST_TIMEOUT};

pub(crate) const CHAT_PATH: &str = "/v1/chat/completions";

/// A request or a response.
#[derive(Clone, Debug)]
pub(crate) struct HttpMessage {
    /// The first line and the headers.
    pub(crate) head: String,
    pub(crate) body: Vec<u8>,
}

impl HttpMessage {
    pub(crate) fn read_head(reader: &mut impl BufRead) -> Self {
        let lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        Self { head: lines.collect::<Vec<_>>().join("\n"), body: Vec::new() }
    }

    pub(crate) fn read(reader: &mut impl BufRead) -> Self {
        let mut message = Self::read_head(reader);
        let len = message.header("content-length").map_or(0, |len| len.parse().unwrap());
        reader.take(len).read_to_end(&mut message.body).unwrap();
        while message.header("transfer-encoding").is_some() && message.read_chunk(reader) {}
        message
    }

    /// Appends the next chunk to the body. Returns false at the end.
    pub(crate) fn read_chunk(&mut self, reader: &mut impl BufRead) -> bool {
        let size = reader.lines().map_while(Result::ok).find(|line| !line.is_empty());
        let len = size.map_or(0, |size| u64::from_str_radix(&size, 16).unwrap());
        reader.take(len).read_to_end(&mut self.body).unwrap() > 0
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .filter_map(|line| line.split_once(": "))
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    /// The path and query of a request.
    pub(crate) fn path(&self) -> &str {
        self.second_word()
    }

    /// The status code of a response.
    pub(crate) fn status(&self) -> &str {
        self.second_word()
    }

    fn second_word(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The JSON-RPC messages in an event stream.
    pub(crate) fn messages(&self) -> Vec<Value> {
        self.text()
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
            .collect()
    }
}

pub(crate) fn respond(stream: &mut TcpStream, status: u16, headers: &str, body: impl AsRef<[u8]>) {
    let len = body.as_ref().len();
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {len}\r\n\r\n");
    stream.write_all(&[head.as_bytes(), body.as_ref()].concat()).ok();
}

/// Starts a response of server-sent events, which ends when the connection closes.
pub(crate) fn start_stream(stream: &mut TcpStream, events: &str) {
    write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n{events}")
        .unwrap();
}

/// Gives each request to `answer`, in a thread of its own. Returns the URL.
pub(crate) fn serve(answer: impl Fn(HttpMessage, TcpStream) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let answer = Arc::new(answer);
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            std::thread::spawn(move || answer(HttpMessage::read(&mut BufReader::new(&stream)), stream));
        }
    });
    url
}

/// A remote MCP server, whose every response the test writes in turn.
pub(crate) struct MockRemote {
    pub(crate) url: String,
    requests: Receiver<(HttpMessage, TcpStream)>,
}

impl MockRemote {
    pub(crate) fn start() -> Self {
        let (sender, requests) = mpsc::channel();
        Self { url: serve(move |request, stream| drop(sender.send((request, stream)))) + "/mcp", requests }
    }

    /// Waits for the next request, whose first line must start with `method`.
    #[track_caller]
    pub(crate) fn receive(&self, method: &str) -> (HttpMessage, TcpStream) {
        let (request, stream) = self.requests.recv_timeout(TEST_TIMEOUT / 4).expect("the server got nothing");
        assert!(request.head.starts_with(method), "{} {}", request.head, request.text());
        (request, stream)
    }

    /// Answers the next request with `result`, and returns it.
    #[track_caller]
    pub(crate) fn respond_with_result(&self, headers: &str, result: &Value) -> HttpMessage {
        let (request, mut stream) = self.receive("POST");
        let headers = format!("content-type: application/json\r\n{headers}");
        respond(&mut stream, 200, &headers, format!("{:#}", response(&request.json()["id"], result)));
        request
    }

    /// Answers the next request with this status and body, and returns it.
    #[track_caller]
    pub(crate) fn respond_with_status(&self, method: &str, status: u16, body: &str) -> HttpMessage {
        let (request, mut stream) = self.receive(method);
        respond(&mut stream, status, "", body);
        request
    }

    pub(crate) fn has_no_request(&self) -> bool {
        self.requests.try_recv().is_err()
    }
}

/// Waits until the other end has closed the connection.
pub(crate) fn assert_closed(stream: &mut TcpStream) {
    stream.set_read_timeout(Some(TEST_TIMEOUT / 4)).unwrap();
    let ending = std::io::copy(stream, &mut std::io::sink()).map_err(|error| error.kind());
    assert!(matches!(ending, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ending:?}");
}

/// An HTTP upstream that answers through a handler and records the requests.
pub(crate) struct MockProvider {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<HttpMessage>>>,
}

impl MockProvider {
    /// `answer` gets each POST. A GET gets the page of that path, or 404.
    pub(crate) fn start(
        pages: &[(&'static str, Value)],
        answer: impl Fn(&HttpMessage, &mut TcpStream) + Send + Sync + 'static,
    ) -> Self {
        let pages = pages.to_vec();
        let requests = Arc::<Mutex<Vec<HttpMessage>>>::default();
        let shared = Arc::clone(&requests);
        let url =
            serve(move |request, mut stream| match pages.iter().find(|(path, _)| *path == request.path()) {
                Some((_, page)) => respond(&mut stream, 200, "", page.to_string()),
                None if request.head.starts_with("GET") => respond(&mut stream, 404, "", ""),
                None => {
                    shared.lock().unwrap().push(request.clone());
                    answer(&request, &mut stream);
                }
            });
        Self { url, requests }
    }

    /// The POSTs since this was last called.
    pub(crate) fn take_requests(&self) -> Vec<HttpMessage> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

/// A running `freeboard mcp --listen` or `freeboard llm`, and an HTTP client for it.
pub(crate) struct HttpProxy {
    pub(crate) process: Child,
    pub(crate) address: String,
    log: Arc<Mutex<String>>,
}

impl HttpProxy {
    pub(crate) fn start_llm(home: &Home, upstream: &str, flags: &[&str]) -> Self {
        Self::start(home, "llm", &[&["--upstream", upstream], flags].concat())
    }

    /// Starts the subcommand `proxy` on a free port.
    pub(crate) fn start(home: &Home, proxy: &str, flags: &[&str]) -> Self {
        Self::spawn(home.command(FREEBOARD).args([proxy, "--listen", "0"]).args(flags))
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = lines
            .next()
            .unwrap()
            .split_once("listening on http://")
            .unwrap()
            .1
            .split([',', '/'])
            .next()
            .unwrap()
            .into();
        let log = Arc::<Mutex<String>>::default();
        let shared = Arc::clone(&log);
        std::thread::spawn(move || {
            for line in lines {
                shared.lock().unwrap().push_str(&(line + "\n"));
            }
        });
        Self { process, address, log }
    }

    pub(crate) fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Sends `bytes` as they are, and returns the connection to read from.
    pub(crate) fn send(&self, bytes: &[u8]) -> BufReader<TcpStream> {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        stream.write_all(bytes).unwrap();
        BufReader::new(stream)
    }

    pub(crate) fn exchange(&self, bytes: &[u8]) -> HttpMessage {
        HttpMessage::read(&mut self.send(bytes))
    }

    /// The bytes of a POST request.
    pub(crate) fn build_post(&self, path: &str, headers: &str, body: &[u8]) -> Vec<u8> {
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {}\r\n{headers}content-length: {}\r\n\r\n",
            self.address,
            body.len()
        );
        [head.as_bytes(), body].concat()
    }

    /// Sends only the head of a request, and returns the connection to read from.
    pub(crate) fn send_head(&self, method: &str, path: &str, headers: &str) -> BufReader<TcpStream> {
        self.send(format!("{method} {path} HTTP/1.1\r\nhost: {}\r\n{headers}\r\n", self.address).as_bytes())
    }

    /// Posts an MCP message, and returns the connection to read from.
    pub(crate) fn begin_post_mcp(&self, headers: &str, message: &Value) -> BufReader<TcpStream> {
        self.send(&self.build_post("/mcp", headers, format!("{message:#}").as_bytes()))
    }

    /// Posts an MCP message, and waits for the response.
    pub(crate) fn post_mcp(&self, headers: &str, message: &Value) -> HttpMessage {
        HttpMessage::read(&mut self.begin_post_mcp(headers, message))
    }

    /// Posts JSON with `key` as the bearer token, and waits for the response.
    pub(crate) fn post(&self, path: &str, key: &str, body: &Value) -> HttpMessage {
        self.exchange(&self.build_post(
            path,
            &format!("authorization: Bearer {key}\r\n"),
            body.to_string().as_bytes(),
        ))
    }
}

impl Drop for HttpProxy {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// A provider handler that answers every request with an empty object.
pub(crate) fn respond_ok(_: &HttpMessage, stream: &mut TcpStream) {
    respond(stream, 200, "", "{}");
}
