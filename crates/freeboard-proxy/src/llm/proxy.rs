//! Sorts the requests that are let in: those to fit, and those to forward as they are.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use freeboard_fit::{Api, Archive, Fitter, error_body};
use freeboard_store::stats::UsageStats;
use freeboard_util::sync::lock;
use hyper::header::{HeaderName, UPGRADE};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Response};
use tokio::sync::RwLock;

use crate::http::{HttpServer, MemoryBudget, Service};
use crate::llm::coding::{self, Decoder};
use crate::llm::exchange::Exchange;
use crate::llm::probe::Probe;
use crate::llm::reply::Reply;
use crate::llm::route::Route;
use crate::llm::{MAX_BODY_LEN, Upstream};

const MAX_WARNED: usize = 1000;

/// The proxy in front of one upstream.
pub struct Proxy {
    pub(crate) upstream: Upstream,
    pub(crate) fitter: Fitter,
    pub(crate) archive: Box<dyn Archive + Send + Sync>,
    pub(crate) probe: Probe,
    /// How long one request for a summary may take, if summaries are made.
    pub(crate) summary_timeout: Option<Duration>,
    /// Held for reading while a response's usage is being stored.
    pub(crate) learning: Arc<RwLock<()>>,
    pub(crate) stats: UsageStats,
    max_body_len: usize,
    /// For requests that were compressed.
    unpacked: MemoryBudget,
    warned_of: Mutex<HashSet<String>>,
}

impl Proxy {
    /// Forwards to `upstream`. Each cut and each warning is logged, never with a key.
    pub fn new(upstream: Upstream, fitter: Fitter, archive: impl Archive + Send + Sync + 'static) -> Self {
        let archive = Box::new(archive);
        Self {
            upstream,
            fitter,
            archive,
            probe: Probe::default(),
            summary_timeout: None,
            learning: Arc::default(),
            stats: UsageStats::default(),
            max_body_len: MAX_BODY_LEN,
            unpacked: MemoryBudget::new(MAX_BODY_LEN),
            warned_of: Mutex::default(),
        }
    }

    /// Has the upstream summarize the turns that go, if there is a `timeout` for each such request.
    #[must_use]
    pub fn summarizing(self, timeout: Option<Duration>) -> Self {
        Self { summary_timeout: timeout, ..self }
    }

    /// Counts requests, cuts, retries and summaries in `stats`.
    #[must_use]
    pub fn counting(self, stats: UsageStats) -> Self {
        Self { stats, ..self }
    }

    /// Serves until `http_server` has drained.
    pub fn serve(self, http_server: HttpServer) {
        let limits = http_server.limits();
        let proxy = Arc::new(Self {
            max_body_len: limits.max_body_len,
            unpacked: MemoryBudget::new(limits.max_in_flight),
            ..self
        });
        http_server.serve(Arc::clone(&proxy));
        crate::http::block_on(proxy.wait_for_lessons());
    }

    /// `None` for an encoding that is not known. How much it unpacks to is known only afterwards.
    async fn unpack(&self, headers: &HeaderMap, packed: &[u8]) -> Option<io::Result<Bytes>> {
        let (mut decoder, mut permit) = (Decoder::new(headers, self.max_body_len)?, self.unpacked.permit());
        permit.grow_to(self.max_body_len).await;
        Some(tokio::task::block_in_place(|| decoder.unpack(packed)).map(|body| permit.attach(body)))
    }

    pub(crate) async fn forward(&self, request: &Parts, body: Bytes, api: Api) -> Response<Reply> {
        self.send(request, &request.headers, body)
            .await
            .map_or_else(|cause| self.unreachable(api, &cause), Reply::passing)
    }

    pub(crate) async fn send(
        &self,
        request: &Parts,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<reqwest::Body>, String> {
        let url = self.upstream.url_of(request.uri.path_and_query().map_or("/", |path| path.as_str()));
        self.upstream.send(request.method.clone(), &url, headers, body).await
    }

    pub(crate) fn unreachable(&self, api: Api, cause: &str) -> Response<Reply> {
        let message = format!("{} cannot be reached: {cause}. Check --upstream.", self.upstream.as_str());
        tracing::info!("{message}");
        Reply::error(api, 502, &message)
    }

    /// An agent's next request can come before the usage of its last is stored.
    pub(crate) async fn wait_for_lessons(&self) {
        tokio::time::timeout(Duration::from_millis(50), self.learning.write()).await.ok();
    }

    pub(crate) fn warn_of_unknown(&self, model: &str) {
        let mut warned_of = lock(&self.warned_of);
        if warned_of.len() < MAX_WARNED && warned_of.insert(shown(model)) {
            tracing::warn!(
                "{}: its window is not known, so requests pass uncut until one is refused. Give it with --window",
                shown(model)
            );
        }
    }

    pub(crate) fn tell(&self, model: &str, message: &str) {
        tracing::info!("{}: {message}", shown(model));
    }
}

impl Service for Proxy {
    type Body = Reply;

    fn token_header(&self) -> HeaderName {
        HeaderName::from_static("freeboard-token")
    }

    fn refusal(&self, request: &Parts, status: u16, message: &str) -> String {
        let api = Route::of(request.uri.path()).map_or(Api::Chat, |route| route.api);
        error_body(api, status, message)
    }

    async fn answer(self: &Arc<Self>, request: &Parts, packed: Bytes) -> Response<Reply> {
        let route = Route::of(request.uri.path()).filter(|_| request.method == Method::POST);
        let api = route.as_ref().map_or(Api::Chat, |route| route.api);
        if request.headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return Reply::error(api, 426, "A WebSocket would hide the history from this proxy. Use POST.");
        }
        let Some(route) = route else { return self.forward(request, packed, api).await };
        let body = if coding::is_compressed(&request.headers) {
            match self.unpack(&request.headers, &packed).await {
                Some(Ok(body)) => body,
                Some(Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => {
                    let limit = self.max_body_len;
                    let message = format!(
                        "Unpacked, the request is over the limit of {limit} bytes. Send less at once."
                    );
                    return Reply::error(api, 413, &message);
                }
                _ => return self.forward(request, packed, api).await,
            }
        } else {
            packed.clone()
        };
        Exchange { proxy: self, request, route, packed, body }.run().await
    }
}

/// A model's name comes from the client, and must stay one short word in the log.
fn shown(model: &str) -> String {
    model.chars().take(80).flat_map(char::escape_debug).collect()
}

impl fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Proxy").field("upstream", &self.upstream).finish_non_exhaustive()
    }
}
