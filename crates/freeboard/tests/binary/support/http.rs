//! A provider that the test scripts byte by byte, the proxy in front of it, and a client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{FREEBOARD, Home, PATIENCE};

/// A request or a response.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    /// The first line and the headers.
    pub(crate) head: String,
    pub(crate) body: Vec<u8>,
}

impl Message {
    pub(crate) fn read_head(from: &mut impl BufRead) -> Self {
        let lines = from.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        Self { head: Vec::from_iter(lines).join("\n"), body: Vec::new() }
    }

    pub(crate) fn read(from: &mut impl BufRead) -> Self {
        let mut message = Self::read_head(from);
        let len = message.header("content-length").map_or(0, |len| len.parse().unwrap());
        from.take(len).read_to_end(&mut message.body).unwrap();
        while message.header("transfer-encoding").is_some() && message.read_chunk(from) {}
        message
    }

    pub(crate) fn read_chunk(&mut self, from: &mut impl BufRead) -> bool {
        let size = from.lines().map_while(Result::ok).find(|line| !line.is_empty());
        let len = size.map_or(0, |size| u64::from_str_radix(&size, 16).unwrap());
        from.take(len).read_to_end(&mut self.body).unwrap() > 0
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.split_once(": ").filter(|(own, _)| own.eq_ignore_ascii_case(name)))
            .map(|it| it.1)
    }

    /// A request's path, or a response's status.
    pub(crate) fn subject(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Those in its events.
    pub(crate) fn messages(&self) -> Vec<Value> {
        self.text()
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
            .collect()
    }
}

pub(crate) fn respond(to: &mut TcpStream, status: u16, headers: &str, body: impl AsRef<[u8]>) {
    let len = body.as_ref().len();
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {len}\r\n\r\n");
    to.write_all(&[head.as_bytes(), body.as_ref()].concat()).ok();
}

pub(crate) fn start_stream(to: &mut TcpStream, events: &str) {
    write!(to, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n{events}")
        .unwrap();
}

/// Gives each request to `answer`, in a thread of its own. Returns the URL.
pub(crate) fn serve(answer: impl Fn(Message, TcpStream) + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            std::thread::spawn(move || answer(Message::read(&mut BufReader::new(&stream)), stream));
        }
    });
    url
}

/// A remote MCP server, whose every response the test writes in turn.
pub(crate) struct Far {
    pub(crate) url: String,
    requests: Receiver<(Message, TcpStream)>,
}

impl Far {
    pub(crate) fn start() -> Self {
        let (sender, requests) = mpsc::channel();
        Self { url: serve(move |request, stream| drop(sender.send((request, stream)))) + "/mcp", requests }
    }

    /// The next request, which must have this method.
    #[track_caller]
    pub(crate) fn gets(&self, method: &str) -> (Message, TcpStream) {
        let (request, stream) = self.requests.recv_timeout(PATIENCE / 4).expect("the server got nothing");
        assert!(request.head.starts_with(method), "{} {}", request.head, request.text());
        (request, stream)
    }

    /// Answers the next request with `result`, and returns it.
    #[track_caller]
    pub(crate) fn answers(&self, headers: &str, result: &Value) -> Message {
        let (request, mut stream) = self.gets("POST");
        let headers = format!("content-type: application/json\r\n{headers}");
        respond(&mut stream, 200, &headers, format!("{:#}", response(&request.json()["id"], result)));
        request
    }

    #[track_caller]
    pub(crate) fn refuses(&self, method: &str, status: u16, body: &str) -> Message {
        let (request, mut stream) = self.gets(method);
        respond(&mut stream, status, "", body);
        request
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.requests.try_recv().is_err()
    }
}

pub(crate) fn response(id: &Value, result: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub(crate) fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

/// `params` as the stateless revision has them.
pub(crate) fn stateless(mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params
}

/// Waits until the other end has closed the connection.
pub(crate) fn assert_closed(stream: &mut TcpStream) {
    stream.set_read_timeout(Some(PATIENCE / 4)).unwrap();
    let ending = std::io::copy(stream, &mut std::io::sink()).map_err(|error| error.kind());
    assert!(matches!(ending, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ending:?}");
}

pub(crate) struct Provider {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Message>>>,
}

impl Provider {
    /// `answer` gets each POST. A GET gets the page of that path, or 404.
    pub(crate) fn start(
        pages: &[(&'static str, Value)],
        answer: impl Fn(&Message, &mut TcpStream) + Send + Sync + 'static,
    ) -> Self {
        let (pages, seen) = (pages.to_vec(), Arc::<Mutex<Vec<Message>>>::default());
        let shared = Arc::clone(&seen);
        let url = serve(move |request, mut stream| {
            match pages.iter().find(|(path, _)| *path == request.subject()) {
                Some((_, page)) => respond(&mut stream, 200, "", page.to_string()),
                None if request.head.starts_with("GET") => respond(&mut stream, 404, "", ""),
                None => {
                    shared.lock().unwrap().push(request.clone());
                    answer(&request, &mut stream);
                }
            }
        });
        Self { url, seen }
    }

    /// The POSTs since this was last called.
    pub(crate) fn seen(&self) -> Vec<Message> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

/// Either proxy, listening.
pub(crate) struct Gateway {
    pub(crate) process: Child,
    pub(crate) address: String,
    log: Arc<Mutex<String>>,
}

impl Gateway {
    pub(crate) fn start(home: &Home, upstream: &str, flags: &[&str]) -> Self {
        Self::of(home, "llm", &[&["--upstream", upstream], flags].concat())
    }

    pub(crate) fn of(home: &Home, proxy: &str, flags: &[&str]) -> Self {
        Self::start_by(home.program(FREEBOARD).args([proxy, "--listen", "0"]).args(flags))
    }

    pub(crate) fn start_by(command: &mut Command) -> Self {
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
        std::thread::spawn(move || lines.for_each(|line| shared.lock().unwrap().push_str(&(line + "\n"))));
        Self { process, address, log }
    }

    pub(crate) fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Sends `bytes` as they are, and gives the connection to read from.
    pub(crate) fn send(&self, bytes: &[u8]) -> BufReader<TcpStream> {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes).unwrap();
        BufReader::new(stream)
    }

    pub(crate) fn exchange(&self, bytes: &[u8]) -> Message {
        Message::read(&mut self.send(bytes))
    }

    pub(crate) fn request(&self, path: &str, headers: &str, body: &[u8]) -> Vec<u8> {
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {}\r\n{headers}content-length: {}\r\n\r\n",
            self.address,
            body.len()
        );
        [head.as_bytes(), body].concat()
    }

    pub(crate) fn without_body(&self, method: &str, path: &str, headers: &str) -> BufReader<TcpStream> {
        self.send(format!("{method} {path} HTTP/1.1\r\nhost: {}\r\n{headers}\r\n", self.address).as_bytes())
    }

    /// Posts an MCP message, and gives the connection to read from.
    pub(crate) fn begin(&self, headers: &str, message: &Value) -> BufReader<TcpStream> {
        self.send(&self.request("/mcp", headers, format!("{message:#}").as_bytes()))
    }

    pub(crate) fn ask(&self, headers: &str, message: &Value) -> Message {
        Message::read(&mut self.begin(headers, message))
    }

    pub(crate) fn post(&self, path: &str, key: &str, body: &Value) -> Message {
        self.exchange(&self.request(
            path,
            &format!("authorization: Bearer {key}\r\n"),
            body.to_string().as_bytes(),
        ))
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
