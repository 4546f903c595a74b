//! Sends the requests for summaries, as the client would have sent them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use freeboard_fit::{Route, SendError, Summarizer, SummaryRequest, Usage};
use freeboard_store::stats::Counter;
use freeboard_util::text::decode_lossy;
use http_body_util::{BodyExt, Limited};
use hyper::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use tokio::sync::watch;

use super::decompress::Decompressor;
use super::proxy::{Proxy, loggable};
use super::upstream::UpstreamError;

const MAX_RESPONSE_LEN: usize = 16 << 20;

/// Asks the upstream for the summaries that one of the client's requests needs.
pub(crate) struct HttpSummarizer {
    proxy: Arc<Proxy>,
    request: Parts,
    timeout: Duration,
    started: Instant,
    /// Closed when the client has left.
    to_client: watch::Sender<()>,
}

#[derive(Debug, thiserror::Error)]
enum SummaryCallError {
    #[error(transparent)]
    ModelUpstream(#[from] UpstreamError),
    #[error("the response was interrupted")]
    Incomplete,
    #[error("the response cannot be decompressed")]
    Undecodable,
    /// The body may quote the key, so only the first line is logged.
    #[error("{status}\n{body}")]
    Status { status: StatusCode, body: String },
    #[error("the client disconnected")]
    ClientLeft,
    #[error("it timed out; see --summary-timeout")]
    TimedOut,
}

impl HttpSummarizer {
    pub(crate) fn new(
        proxy: &Arc<Proxy>,
        request: &Parts,
        timeout: Duration,
        to_client: watch::Sender<()>,
    ) -> Self {
        Self {
            proxy: Arc::clone(proxy),
            request: request.clone(),
            timeout,
            started: Instant::now(),
            to_client,
        }
    }

    /// The agent is waiting, so all the calls for one summary together get twice the time of one.
    async fn call_in_time(&self, request: &SummaryRequest) -> Result<Vec<u8>, SummaryCallError> {
        let time_left =
            self.timeout.saturating_mul(2).saturating_sub(self.started.elapsed()).min(self.timeout);
        if time_left.is_zero() {
            return Err(SummaryCallError::TimedOut);
        }
        tokio::select! {
            biased;
            () = self.to_client.closed() => Err(SummaryCallError::ClientLeft),
            outcome = tokio::time::timeout(time_left, self.call(request)) => {
                outcome.unwrap_or(Err(SummaryCallError::TimedOut))
            }
        }
    }

    async fn call(&self, request: &SummaryRequest) -> Result<Vec<u8>, SummaryCallError> {
        let mut headers = self.request.headers.clone();
        // With the agent's key for idempotency, this answer could be given to the agent's request too.
        for name in [ACCEPT.as_str(), ACCEPT_ENCODING.as_str(), CONTENT_ENCODING.as_str(), "idempotency-key"]
        {
            headers.remove(name);
        }
        let upstream = &self.proxy.upstream;
        let uri = &self.request.uri;
        let url = upstream.url_of(&Route::for_summary(uri.path(), uri.query(), &request.model));
        let (response, body) =
            upstream.send(Method::POST, &url, &headers, request.body.clone().into()).await?.into_parts();
        let raw_body =
            Limited::new(body, MAX_RESPONSE_LEN).collect().await.map_err(|_| SummaryCallError::Incomplete)?;
        let body = Decompressor::new(&response.headers, MAX_RESPONSE_LEN)
            .and_then(|mut decompressor| decompressor.decompress(&raw_body.to_bytes()).ok())
            .ok_or(SummaryCallError::Undecodable)?;
        if response.status.is_success() {
            Ok(body)
        } else {
            Err(SummaryCallError::Status { status: response.status, body: decode_lossy(&body).into() })
        }
    }
}

impl Summarizer for HttpSummarizer {
    fn send(&self, request: &SummaryRequest) -> Result<Vec<u8>, SendError> {
        let model = loggable(&request.model);
        match tokio::runtime::Handle::current().block_on(self.call_in_time(request)) {
            Ok(body) => {
                self.proxy.stats.add(&request.model, &[(Counter::Summaries, 1)]);
                let mut usage = Usage::default();
                usage.read(request.api, &body);
                let [prompt, reply] = [usage.prompt(), usage.reply()]
                    .map(|tokens| tokens.map_or("?".into(), |tokens| tokens.to_string()));
                tracing::info!("{model}: summary: prompt_tokens={prompt}, reply_tokens={reply}");
                Ok(body)
            }
            Err(error) => {
                let text = error.to_string();
                tracing::warn!(
                    "{model}: a request for a summary failed: {}",
                    text.lines().next().unwrap_or_default()
                );
                Err(error.into())
            }
        }
    }

    fn is_awaited(&self) -> bool {
        !self.to_client.is_closed()
    }
}
