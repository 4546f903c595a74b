//! What all requests to one upstream share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use freeboard_fit::{Api, Archive, Fitter};
use freeboard_store::stats::UsageStats;
use freeboard_util::sync::lock;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response};
use tokio::sync::RwLock;

use super::MAX_BODY_LEN;
use super::decompress::Decompressor;
use super::probe::Probe;
use super::response_body::ResponseBody;
use super::upstream::{ModelUpstream, UpstreamError};
use crate::http::{HttpServer, MemoryBudget};

/// How long a request waits for the feedback on earlier ones to be stored.
const FEEDBACK_TIMEOUT: Duration = Duration::from_millis(50);
/// The most models whose unknown window is warned of.
const MAX_WARNED: usize = 1000;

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
    warned_models: Mutex<HashSet<String>>,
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
            warned_models: Mutex::default(),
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
        let message = format!("{} cannot be reached: {error}. Check --upstream.", self.upstream.as_str());
        tracing::info!("{message}");
        ResponseBody::error(api, 502, &message)
    }

    /// An agent's next request can come before the usage of its last is stored.
    pub(crate) async fn wait_for_feedback(&self) {
        tokio::time::timeout(FEEDBACK_TIMEOUT, self.pending_feedback.write()).await.ok();
    }

    pub(crate) fn warn_of_unknown_window(&self, model: &str) {
        let mut warned_models = lock(&self.warned_models);
        if warned_models.len() < MAX_WARNED && warned_models.insert(loggable(model)) {
            tracing::warn!(
                "{}: its window is not known, so requests pass uncut until one is refused. Give it with --window",
                loggable(model)
            );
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
