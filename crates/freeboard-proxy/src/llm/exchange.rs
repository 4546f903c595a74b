//! One request for a model's reply: fit it, send it, and cut further if the provider still rejects it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use freeboard_fit::{
    Feedback, FitContext, Fitted, Fitter, LimitOwner, MAX_RETRIES, Overflow, ResponseStart, RetryHint, Route,
    ServerInfo, Summarizer, Target, may_be_rejection,
};
use freeboard_store::stats::Counter;
use freeboard_util::unix_time;
use hyper::Response;
use hyper::header::CONTENT_ENCODING;
use hyper::http::request::Parts;
use tokio::sync::watch;
use tokio::task::{block_in_place, spawn_blocking};
use tokio::time::timeout;

use super::credentials::Credentials;
use super::probe::{ProbeRequest, Server};
use super::proxy::{Proxy, loggable};
use super::response_body::ResponseBody;
use super::summarizer::HttpSummarizer;
use super::upstream::UpstreamError;

/// The response header that tells what was cut.
const CUT_HEADER: &str = "freeboard-cut";

/// How long an error's body, or the opening events of a stream that may yet reject the prompt, are held back.
const REJECTION_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the headers of another stream wait for its first event. An error comes right behind them.
const FIRST_EVENT_TIMEOUT: Duration = Duration::from_millis(200);

/// A client's request, and all its tries at the provider.
pub(crate) struct Exchange<'a> {
    pub(crate) proxy: &'a Arc<Proxy>,
    pub(crate) request: &'a Parts,
    pub(crate) route: Route<'a>,
    pub(crate) credentials: Credentials,
    /// The body as it came, which may be compressed.
    pub(crate) raw_body: Bytes,
    pub(crate) body: Bytes,
}

impl Exchange<'_> {
    pub(crate) async fn run(self) -> Response<ResponseBody> {
        let target = self.target().await;
        let model = target.model.as_deref().unwrap_or_default();
        self.proxy.wait_for_feedback().await;
        let Some(mut fitted) = self.fit(&target, None).await else {
            return self.proxy.forward(self.request, self.raw_body, self.route.path_api).await;
        };
        if fitted.report.budget.is_none() {
            let name =
                self.route.deployment().filter(|_| model.is_empty()).and_then(|path| path.rsplit('/').next());
            self.proxy.warn_of_unknown_window(name.unwrap_or(model));
        }
        let archive = &*self.proxy.archive;
        if fitted.feedback.has_learned_limits() {
            block_in_place(|| fitted.feedback.list_limits(&self.limit_owner(&target), target.now, archive));
        }
        let stats = &self.proxy.stats;
        stats.add(model, &[(Counter::Requests, 1)]);
        for result in &fitted.new_results {
            stats.add_result(&result.tool, result.chars_in, result.chars_out);
        }
        let mut retries = 0;
        loop {
            if let Some(body) = overflow_error(&fitted) {
                return ResponseBody::json(Overflow::STATUS, self.route.refusal(Overflow::STATUS, body));
            }
            let changed = fitted.body.take().map(Bytes::from);
            stats.add(
                model,
                &[(Counter::Cuts, fitted.report.is_new.into()), (Counter::Retries, (retries > 0).into())],
            );
            let mut response = match self.send(changed.clone()).await {
                Ok(response) => response,
                Err(error) => return self.proxy.bad_gateway(self.route.path_api, &error),
            };
            let start = self.wait_for_start(&mut response).await;
            if let ResponseStart::Rejected(rejection) = start {
                let hint =
                    block_in_place(|| fitted.feedback.record_rejection(rejection, target.now, archive));
                // The provider's own error says most, if there is nothing new to try.
                if hint.is_some()
                    && retries < MAX_RETRIES
                    && let Some(next) = self.fit(&target, hint).await
                    && next.body.as_deref() != changed.as_deref()
                    && overflow_error(&next).is_none()
                {
                    fitted = next;
                    retries += 1;
                    continue;
                }
            }
            let is_rejected = matches!(start, ResponseStart::Rejected(_));
            if response.status().is_success() && !is_rejected && start != ResponseStart::Failed {
                self.learn(&fitted.feedback, &target, &mut response);
            } else if is_rejected || retries > 0 {
                block_in_place(|| fitted.feedback.forget_rejections(archive));
            }
            if changed.is_some() {
                stats.add(model, &[(Counter::ChangedRequests, 1)]);
                if let Ok(report) = format!("{}, retries={retries}", fitted.report).parse() {
                    response.headers_mut().insert(CUT_HEADER, report);
                }
            }
            return response;
        }
    }

    async fn target(&self) -> Target {
        let settings = &self.proxy.fitter.settings;
        let model = self.route.model_name().map(String::from).or_else(|| Fitter::model_in(&self.body));
        let mut server = match settings.window {
            Some(_) => ServerInfo::default(),
            None => self.server_info(model.as_deref().unwrap_or_default()).await,
        };
        server.apply_headers(&|name| {
            self.request.headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).collect()
        });
        let summary_server = match &settings.summary_model {
            Some(model) => self.server_info(model).await,
            None => ServerInfo::default(),
        };
        Target {
            upstream: self.proxy.upstream.as_str().into(),
            credential: self.credentials.hash_for(self.route.deployment()),
            api: Some(self.route.api),
            model,
            server,
            summary_server,
            now: unix_time(),
            ..Target::default()
        }
    }

    async fn server_info(&self, model: &str) -> ServerInfo {
        let request = ProbeRequest {
            server: Server { upstream: &self.proxy.upstream, credentials: &self.credentials },
            route: self.route,
            model,
            sets_window: self.route.requested_window(&self.body).is_some(),
        };
        self.proxy.probe.server_info(&request).await
    }

    fn limit_owner(&self, target: &Target) -> LimitOwner {
        let deployment = self.route.deployment().and_then(|path| path.rsplit('/').next());
        let model = target.model.as_deref().unwrap_or_default();
        LimitOwner {
            upstream: self.proxy.upstream.to_string(),
            model: match deployment {
                Some(name) => format!("{} deployment {}", loggable(model), loggable(name)).trim().into(),
                None => loggable(model),
            },
        }
    }

    /// `None` if it is no request that we can read. A panic of ours must not fail it either.
    async fn fit(&self, target: &Target, hint: Option<RetryHint>) -> Option<Fitted> {
        // The receiver is dropped with this future when the client leaves, which ends the request for a summary.
        let (to_client, _client) = watch::channel(());
        let summarizer = self
            .proxy
            .summary_timeout
            .map(|timeout| HttpSummarizer::new(self.proxy, self.request, timeout, to_client));
        let may_wait = summarizer.is_some();
        let fit = {
            let proxy = Arc::clone(self.proxy);
            let body = self.body.clone();
            let target = target.clone();
            move || {
                let summarizer = summarizer.as_ref().map(|summarizer| summarizer as &dyn Summarizer);
                let context = FitContext { archive: &*proxy.archive, summarizer };
                catch_unwind(AssertUnwindSafe(|| proxy.fitter.fit(&body, &target, hint.as_ref(), context)))
                    .ok()?
                    .ok()
            }
        };
        let fitted = if may_wait { spawn_blocking(fit).await.ok()?? } else { block_in_place(fit)? };
        let model = target.model.as_deref().unwrap_or_default();
        if let Some(overflow) = &fitted.overflow {
            tracing::info!("{}: {}", loggable(model), overflow.message);
        } else if fitted.report.is_new {
            tracing::info!("{}: cut: {}", loggable(model), fitted.report);
        }
        Some(fitted)
    }

    /// Sends the `changed` body, which goes uncompressed, or else the one that came.
    async fn send(&self, changed: Option<Bytes>) -> Result<Response<ResponseBody>, UpstreamError> {
        let mut headers = self.request.headers.clone();
        if changed.is_some() {
            headers.remove(CONTENT_ENCODING);
        }
        let readable = changed.clone().unwrap_or(self.body.clone());
        let response =
            self.proxy.send(self.request, &headers, changed.unwrap_or(self.raw_body.clone())).await?;
        Ok(ResponseBody::observed(self.route.api, readable, response))
    }

    /// Reads as far as it takes to see whether the provider has rejected the request, and no further.
    async fn wait_for_start(&self, response: &mut Response<ResponseBody>) -> ResponseStart {
        let status = response.status().as_u16();
        let body = response.body_mut();
        if (body.is_stream() && self.route.may_reject_within_stream())
            || (status != 200 && may_be_rejection(status))
        {
            timeout(REJECTION_TIMEOUT, async { while body.read_ahead().await {} }).await.ok();
        } else if status == 200 {
            let first_event = async { while body.read_ahead().await && body.is_within_event() {} };
            timeout(FIRST_EVENT_TIMEOUT, first_event).await.ok();
        }
        body.start()
    }

    /// Records that the provider accepted the request, and when `response` ends, what that says of it.
    fn learn(&self, feedback: &Feedback, target: &Target, response: &mut Response<ResponseBody>) {
        let owner = self.limit_owner(target);
        // As long as the start is undecided, a rejection may yet come.
        let is_answered = response.body().start() == ResponseStart::Other;
        if feedback.awaits_acceptance() || feedback.awaits_confirmation() {
            block_in_place(|| {
                feedback.record_acceptance(&*self.proxy.archive);
                if is_answered {
                    feedback.confirm_limits(&owner, &*self.proxy.archive);
                }
            });
        }
        let proxy = Arc::clone(self.proxy);
        let feedback = feedback.clone();
        let credentials = self.credentials.clone();
        let may_be_ollama = self.route.describes_models() && !credentials.is_signed;
        let now = target.now;
        let runtime = tokio::runtime::Handle::current();
        response.body_mut().on_end(move |start, usage| {
            let guard = Arc::clone(&proxy.pending_feedback).try_read_owned();
            runtime.spawn(async move {
                let server = Server { upstream: &proxy.upstream, credentials: &credentials };
                let truncates = may_be_ollama
                    && feedback.is_lowered_by(&usage)
                    && proxy.probe.is_ollama(server).await != Some(false);
                spawn_blocking(move || {
                    let archive = &*proxy.archive;
                    match start {
                        ResponseStart::Rejected(rejection) => {
                            feedback.record_late_rejection(rejection, &owner, now, archive)
                        }
                        ResponseStart::Failed => {}
                        ResponseStart::Undecided | ResponseStart::Other => {
                            if !is_answered {
                                feedback.confirm_limits(&owner, archive);
                            }
                            feedback.record_usage(&usage, truncates, archive);
                        }
                    }
                    drop(guard);
                });
            });
        });
    }
}

/// The body with which we refuse a request ourselves, if it is certain not to fit.
fn overflow_error(fitted: &Fitted) -> Option<&str> {
    fitted.overflow.as_ref()?.error_body.as_deref()
}
