//! Sends each request the way that its server needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use freeboard_mcp::message::{INVALID_REQUEST, Id};
use freeboard_mcp::{Opener, Relay};
use freeboard_util::text::decode_lossy;
use hyper::header::{AUTHORIZATION, HeaderName};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};

use crate::http::{HttpServer, MemoryBudget, Service, ShutdownSignal, runtime};
use crate::mcp_client::{Dial, Mirrors, Remote};
use crate::mcp_gateway::reply::Reply;
use crate::mcp_gateway::sessions::{SessionLimits, Sessions};

/// What a gateway stands in front of.
pub enum Behind {
    /// It serves the read tool alone.
    Nothing,
    /// A server that is started for each session.
    Command(Box<dyn Opener>),
    /// A server that speaks HTTP itself.
    Remote(Box<Remote>),
}

/// Serves one server to any number of clients.
pub struct Gateway {
    /// The model of every relay.
    pub(crate) relay: Relay,
    pub(crate) quick_len: usize,
    pub(crate) remote: Option<Arc<Remote>>,
    pub(crate) opener: Option<Box<dyn Opener>>,
    /// It keeps the sessions itself. A remote server that speaks only HTTP+SSE needs that too.
    pub(crate) is_hosting: AtomicBool,
    /// The remote server has taken a POST, so it is not of that kind.
    pub(crate) has_passed: AtomicBool,
    pub(crate) sessions: Arc<Sessions>,
    /// Those of a command's tools.
    pub(crate) mirrors: Arc<Mirrors>,
    /// For what the server sends.
    pub(crate) memory: MemoryBudget,
    pub(crate) shutdown: ShutdownSignal,
}

impl Gateway {
    /// Serves at `/mcp` until `http_server` has drained, and then stops its servers.
    pub fn serve(relay: Relay, behind: Behind, limits: SessionLimits, mut http_server: HttpServer) {
        let (memory, sessions) =
            (MemoryBudget::new(http_server.limits().max_in_flight), Arc::new(Sessions::new(limits)));
        let (remote, opener): (_, Option<Box<dyn Opener>>) = match behind {
            Behind::Nothing => (None, None),
            Behind::Command(opener) => (None, Some(opener)),
            Behind::Remote(remote) => {
                let remote = Arc::new(remote.within(memory.clone()));
                (Some(Arc::clone(&remote)), Some(Box::new(Dial(remote))))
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
        runtime().spawn(Arc::clone(&sessions).end_the_idle());
        let gateway = Self {
            quick_len: relay.quick_len(),
            relay,
            is_hosting: AtomicBool::new(remote.is_none()),
            has_passed: AtomicBool::new(false),
            remote,
            opener,
            sessions: Arc::clone(&sessions),
            mirrors: Arc::default(),
            memory,
            shutdown: http_server.shutdown(),
        };
        http_server.serve(Arc::new(gateway));
        sessions.end_all();
    }

    /// Does `work` on a message of `len` bytes. A long one may go to the store, which other requests must not wait for.
    pub(crate) fn working<T>(&self, len: usize, work: impl FnOnce() -> T) -> T {
        if len <= self.quick_len { work() } else { tokio::task::block_in_place(work) }
    }
}

impl Service for Gateway {
    type Body = Reply;

    fn token_header(&self) -> HeaderName {
        AUTHORIZATION
    }

    fn refusal(&self, _: &Parts, _: u16, message: &str) -> String {
        decode_lossy(&Id::of(b"null").error(INVALID_REQUEST, &format!("[freeboard] {message}"))).into()
    }

    async fn answer(self: &Arc<Self>, request: &Parts, body: Bytes) -> Response<Reply> {
        if request.uri.path().trim_end_matches('/') != "/mcp" {
            return Reply::refusal(StatusCode::NOT_FOUND, "Nothing is here. MCP is served at /mcp.");
        }
        if !matches!(request.method, Method::POST | Method::GET | Method::DELETE) {
            return Reply::not_allowed("GET, POST, DELETE");
        }
        match &self.remote {
            Some(remote) if !self.is_hosting.load(Ordering::Relaxed) => {
                self.pass(remote, request, body).await
            }
            // Boxed, so that the usual way is not slowed by the size of its future.
            _ => Box::pin(self.host(request, body)).await,
        }
    }
}
