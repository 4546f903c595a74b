//! What all requests to one upstream share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use freeboard_fit::{Api, Archive, Fitter, is_count_path};
use freeboard_store::stats::UsageStats;
use freeboard_util::format::truncate;
use freeboard_util::sync::lock;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response};
use tokio::sync::RwLock;

use super::MAX_BODY_LEN;
use super::decompress::{Decompressor, is_compressed};
use super::probe::Probe;
use super::response_body::ResponseBody;
use super::upstream::{ModelUpstream, UpstreamError};
use crate::http::{HttpServer, MemoryBudget};

/// How long a request waits for the feedback on earlier ones to be stored.
const FEEDBACK_TIMEOUT: Duration = Duration::from_millis(50);
/// The most warnings that are each given once.
const MAX_WARNED: usize = 1000;
/// A request of this many bytes may be over the smallest windows that are in use.
const LARGE_BODY_LEN: usize = 32_000;

/// The proxy in front of one upstream.
pub struct Proxy {
    pub(crate) upstream: ModelUpstream,
    pub(crate) fitter: Fitter,
    pub(crate) archive: Box<dyn Archive + Send>,
    pub(crate) probe: Probe,
    /// How long one request for a summary may take, if summaries are made.
    pub(crate) summary_timeout: Option<Duration>,
    /// Held for reading while a response's usage is being stored.
    pub(crate) pending_feedback: Arc<RwLock<()>>,
    pub(crate) stats: UsageStats,
    pub(crate) max_body_len: usize,
    /// The memory for requests that were compressed.
    decompression_memory: MemoryBudget,
    warnings: Mutex<HashSet<String>>,
}

impl Proxy {
    /// Forwards to `upstream`. Each cut and each warning is logged, never with a key.
    pub fn new(upstream: ModelUpstream, fitter: Fitter, archive: impl Archive + Send + 'static) -> Self {
        let archive = Box::new(archive);
        Self {
            upstream,
            fitter,
            archive,
            probe: Probe::default(),
            summary_timeout: None,
            pending_feedback: Arc::default(),
            stats: UsageStats::default(),
            max_body_len: MAX_BODY_LEN,
            decompression_memory: MemoryBudget::new(MAX_BODY_LEN),
            warnings: Mutex::default(),
        }
    }

    /// Has the upstream summarize the turns that go, if there is a `timeout` for each such request.
    #[must_use]
    pub fn with_summaries(self, timeout: Option<Duration>) -> Self {
        Self { summary_timeout: timeout, ..self }
    }

    /// Counts requests, cuts, retries and summaries in `stats`.
    #[must_use]
    pub fn with_stats(self, stats: UsageStats) -> Self {
        Self { stats, ..self }
    }

    /// Serves until `http_server` has drained.
    pub fn serve(self, http_server: HttpServer) {
        let limits = http_server.limits();
        let proxy = Arc::new(Self {
            max_body_len: limits.max_body_len,
            decompression_memory: MemoryBudget::new(limits.max_in_flight),
            ..self
        });
        http_server.serve(Arc::clone(&proxy));
        crate::http::block_on(proxy.wait_for_feedback());
    }

    /// `None` for an encoding that is not known. How much it expands to is known only afterwards.
    pub(crate) async fn decompress(&self, headers: &HeaderMap, raw_body: &[u8]) -> Option<io::Result<Bytes>> {
        let mut decompressor = Decompressor::new(headers, self.max_body_len)?;
        let mut permit = self.decompression_memory.permit();
        permit.grow_to(self.max_body_len).await;
        Some(
            tokio::task::block_in_place(|| decompressor.decompress(raw_body)).map(|body| permit.attach(body)),
        )
    }

    /// Passes a request and its response on as they are.
    pub(crate) async fn forward(&self, request: &Parts, body: Bytes, api: Api) -> Response<ResponseBody> {
        self.warn_if_large(request, &body);
        match self.send(request, &request.headers, body).await {
            Ok(response) => ResponseBody::passthrough(response),
            Err(error) => self.bad_gateway(api, &error),
        }
    }

    pub(crate) async fn send(
        &self,
        request: &Parts,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<reqwest::Body>, UpstreamError> {
        let url = self.upstream.url_of(request.uri.path_and_query().map_or("/", |path| path.as_str()));
        self.upstream.send(request.method.clone(), &url, headers, body).await
    }

    pub(crate) fn bad_gateway(&self, api: Api, error: &UpstreamError) -> Response<ResponseBody> {
        let message = format!("{} cannot be reached: {error}. Check --upstream.", self.upstream);
        tracing::info!("{message}");
        ResponseBody::error(api, 502, &message)
    }

    /// An agent's next request can come before the usage of its last is stored.
    pub(crate) async fn wait_for_feedback(&self) {
        tokio::time::timeout(FEEDBACK_TIMEOUT, self.pending_feedback.write()).await.ok();
    }

    pub(crate) fn warn_of_unknown_window(&self, model: &str) {
        self.warn_once(format!(
            "{}: its context window is not known, so requests are forwarded unchanged until the provider \
             rejects one. Set it with --window",
            loggable(model)
        ));
    }

    pub(crate) fn warn_once(&self, warning: String) {
        let mut warnings = lock(&self.warnings);
        if warnings.len() < MAX_WARNED && !warnings.contains(&warning) {
            tracing::warn!("{warning}");
            warnings.insert(warning);
        }
    }

    /// Says that a request which may well be over a window passes uncut. Uploads and counts are not held to one.
    fn warn_if_large(&self, request: &Parts, body: &[u8]) {
        // Text has about three bytes a token, and packs to a quarter.
        let len = body.len().saturating_mul(if is_compressed(&request.headers) { 4 } else { 1 });
        let window_len = self.fitter.settings.window.map_or(usize::MAX, |tokens| tokens.saturating_mul(3));
        let media_type = request.headers.get(CONTENT_TYPE).map_or(&b""[..], |value| value.as_bytes());
        let path = request.uri.path();
        if len >= LARGE_BODY_LEN.min(window_len)
            && !media_type.starts_with(b"multipart/")
            && !is_count_path(path)
        {
            self.warn_once(format!(
                "a large request to {} was forwarded unchanged: freeboard cannot read it as a conversation \
                 in an API that it knows. If it is one, have the client use another API, such as Chat \
                 Completions",
                truncate(&self.upstream.shown_url_of(path), 200)
            ));
        }
    }
}

/// A model's name comes from the client, and must stay one short word in the log.
pub(crate) fn loggable(model: &str) -> String {
    model.chars().take(80).flat_map(char::escape_debug).collect()
}

impl fmt::Debug for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Proxy").field("upstream", &self.upstream).finish_non_exhaustive()
    }
}
