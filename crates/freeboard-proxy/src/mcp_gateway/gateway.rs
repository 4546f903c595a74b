//! Sends each request the way that its server needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use freeboard_mcp::message::{Id, notice};
use freeboard_mcp::protocol::code::INVALID_REQUEST;
use freeboard_mcp::{Connector, Executor, Relay, Upstream};
use freeboard_util::text::decode_lossy;
use hyper::header::{AUTHORIZATION, HeaderName};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};

use crate::http::{HttpServer, MemoryBudget, Service, ShutdownSignal, runtime};
use crate::mcp_client::{HttpConnector, ParamHeaders, Remote};
use crate::mcp_gateway::registry::{SessionLimits, SessionRegistry};
use crate::mcp_gateway::reply::Reply;

/// Serves one server to any number of clients.
pub struct Gateway {
    /// The template of every relay.
    pub(crate) relay: Relay,
    pub(crate) executor: Executor,
    /// A message up to this long cannot be over a budget.
    pub(crate) safe_len: usize,
    pub(crate) remote: Option<Arc<Remote>>,
    pub(crate) connector: Option<Box<dyn Connector>>,
    /// It keeps the sessions itself. A remote server that speaks only HTTP+SSE needs that too.
    pub(crate) is_bridging: AtomicBool,
    /// The remote server has taken a POST, so it is not of that kind.
    pub(crate) has_forwarded: AtomicBool,
    pub(crate) sessions: Arc<SessionRegistry>,
    /// The headers that a command's tools ask for.
    pub(crate) param_headers: Arc<ParamHeaders>,
    /// For what the server sends.
    pub(crate) memory: MemoryBudget,
    pub(crate) shutdown: ShutdownSignal,
}

impl Gateway {
    /// Serves at `/mcp` until `http_server` has drained, and then stops its servers.
    pub fn serve(
        relay: Relay,
        executor: Executor,
        upstream: Upstream<Remote>,
        limits: SessionLimits,
        mut http_server: HttpServer,
    ) {
        let memory = MemoryBudget::new(http_server.limits().max_in_flight);
        let sessions = Arc::new(SessionRegistry::new(limits));
        let (remote, connector): (_, Option<Box<dyn Connector>>) = match upstream {
            Upstream::None => (None, None),
            Upstream::Command(program) => (None, Some(Box::new(program))),
            Upstream::Remote(remote) => {
                let remote = Arc::new(remote.with_memory(memory.clone()));
                (Some(Arc::clone(&remote)), Some(Box::new(HttpConnector(remote))))
            }
        };
        let watched = memory.clone();
        http_server
            .metrics
            .gauge("response_bytes", "What the large responses in flight hold", move || watched.used());
        let watched = Arc::clone(&sessions);
        http_server
            .metrics
            .gauge("sessions", "Sessions that have a server of their own", move || watched.count());
        runtime().spawn(Arc::clone(&sessions).close_idle());
        let gateway = Self {
            safe_len: relay.safe_len(),
            relay,
            executor,
            is_bridging: AtomicBool::new(remote.is_none()),
            has_forwarded: AtomicBool::new(false),
            remote,
            connector,
            sessions: Arc::clone(&sessions),
            param_headers: Arc::default(),
            memory,
            shutdown: http_server.shutdown(),
        };
        http_server.serve(Arc::new(gateway));
        sessions.close_all();
    }

    /// Does `work` on a message of `len` bytes. A long one may go to the store, which other requests must not wait for.
    pub(crate) fn block_if_long<T>(&self, len: usize, work: impl FnOnce() -> T) -> T {
        if len <= self.safe_len { work() } else { tokio::task::block_in_place(work) }
    }
}

impl Service for Gateway {
    type Body = Reply;

    fn token_header(&self) -> HeaderName {
        AUTHORIZATION
    }

    fn error_body(&self, _: &Parts, _: u16, message: &str) -> String {
        decode_lossy(&Id::null().error(INVALID_REQUEST, &notice(message))).into()
    }

    async fn answer(self: &Arc<Self>, request: &Parts, body: Bytes) -> Response<Reply> {
        if request.uri.path().trim_end_matches('/') != "/mcp" {
            return Reply::refusal(StatusCode::NOT_FOUND, "Not found. MCP is served at /mcp.");
        }
        if !matches!(request.method, Method::POST | Method::GET | Method::DELETE) {
            return Reply::not_allowed("GET, POST, DELETE");
        }
        match &self.remote {
            Some(remote) if !self.is_bridging.load(Ordering::Relaxed) => {
                self.forward(remote, request, body).await
            }
            // Boxed, so that the usual way is not slowed by the size of its future.
            _ => Box::pin(self.bridge(request, body)).await,
        }
    }
}
