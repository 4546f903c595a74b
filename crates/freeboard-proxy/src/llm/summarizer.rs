//! Sends the requests for summaries, as the client would have sent them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use freeboard_fit::{Summarizer, SummaryRequest, Usage};
use freeboard_store::stats::Counter;
use freeboard_util::text::decode_lossy;
use http_body_util::{BodyExt, Limited};
use hyper::Method;
use hyper::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING};
use hyper::http::request::Parts;
use tokio::sync::watch;

use crate::llm::Proxy;
use crate::llm::coding::Decoder;
use crate::llm::route::Route;

const MAX_RESPONSE_LEN: usize = 16 << 20;

/// Serves one of the client's requests.
pub(crate) struct Caller {
    proxy: Arc<Proxy>,
    request: Parts,
    timeout: Duration,
    started: Instant,
    /// Closed when the client has left.
    to_client: watch::Sender<()>,
}

impl Caller {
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

    async fn call(&self, request: &SummaryRequest) -> Result<Vec<u8>, String> {
        let (upstream, mut headers) = (&self.proxy.upstream, self.request.headers.clone());
        // With the agent's key for idempotency, this answer could be given to the agent's request too.
        let of_the_agents =
            [ACCEPT.as_str(), ACCEPT_ENCODING.as_str(), CONTENT_ENCODING.as_str(), "idempotency-key"];
        of_the_agents.into_iter().for_each(|name| drop(headers.remove(name)));
        let url = upstream.url_of(&self.path(&request.model));
        let (response, body) =
            upstream.send(Method::POST, &url, &headers, request.body.clone().into()).await?.into_parts();
        let packed = Limited::new(body, MAX_RESPONSE_LEN)
            .collect()
            .await
            .map_err(|_| "the response broke off")?
            .to_bytes();
        let body = Decoder::new(&response.headers, MAX_RESPONSE_LEN)
            .and_then(|mut decoder| decoder.unpack(&packed).ok());
        let body = body.ok_or("the response cannot be unpacked")?;
        if response.status.is_success() {
            Ok(body)
        } else {
            Err(format!("{}\n{}", response.status, decode_lossy(&body)))
        }
    }

    /// The client's own, unless that names the model and says whether to stream.
    fn path(&self, model: &str) -> String {
        let uri = &self.request.uri;
        let route = Route::of(uri.path()).filter(|route| route.model.is_some());
        let query =
            uri.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| *pair != "alt=sse");
        let query = Some(Vec::from_iter(query).join("&")).filter(|query| !query.is_empty());
        let method = if uri.path().ends_with("Predict") { "rawPredict" } else { "generateContent" };
        let path = route.map_or(uri.path().into(), |route| format!("{}/models/{model}:{method}", route.base));
        query.map_or(path.clone(), |query| format!("{path}?{query}"))
    }
}

impl Summarizer for Caller {
    /// The agent is waiting, so all the calls for one summary together get twice the time of one.
    fn send(&self, request: &SummaryRequest) -> Result<Vec<u8>, String> {
        let left = self.timeout.saturating_mul(2).saturating_sub(self.started.elapsed()).min(self.timeout);
        let call = async {
            tokio::select! {
                biased;
                () = self.to_client.closed() => Some(Err("the client has left".into())),
                outcome = tokio::time::timeout(left, self.call(request)) => outcome.ok(),
            }
        };
        let outcome = (!left.is_zero()).then(|| tokio::runtime::Handle::current().block_on(call)).flatten();
        let outcome = outcome.unwrap_or_else(|| Err("it timed out; see --summary-timeout".into()));
        let told = match &outcome {
            Ok(body) => {
                self.proxy.stats.add(&request.model, &[(Counter::Summaries, 1)]);
                let mut usage = Usage::default();
                usage.read(body);
                let shown = |tokens: Option<usize>| tokens.map_or("?".into(), |tokens| tokens.to_string());
                format!(
                    "summary: prompt_tokens={}, reply_tokens={}",
                    shown(usage.prompt()),
                    shown(usage.reply())
                )
            }
            // The body of an error may quote the key.
            Err(cause) => format!(
                "warning: a request for a summary failed: {}",
                cause.lines().next().unwrap_or_default()
            ),
        };
        self.proxy.tell(&request.model, &told);
        outcome
    }

    fn is_awaited(&self) -> bool {
        !self.to_client.is_closed()
    }
}
