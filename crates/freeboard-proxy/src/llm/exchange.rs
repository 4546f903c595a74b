//! One request for a model's reply: fit it, send it, and cut further if the provider still refuses it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use freeboard_fit::{Api, Fitted, Fitter, Helpers, Receipt, Server, Setback, Target};
use freeboard_store::stats::Counter;
use hyper::header::CONTENT_ENCODING;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response};
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio::time::timeout;

use crate::llm::Proxy;
use crate::llm::events::Start;
use crate::llm::probe::Question;
use crate::llm::reply::Reply;
use crate::llm::route::Route;
use crate::llm::summarizer::Caller;

/// The response header that tells what was cut.
const CUT_HEADER: &str = "freeboard-cut";

const MAX_RETRIES: usize = 3;
/// How long an error's body, or the opening events of a Responses stream, are held back.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long the headers of another stream wait for its first event. An error comes right behind them.
const MOMENT: Duration = Duration::from_millis(200);

const KEY_HEADERS: [&str; 6] =
    ["authorization", "x-api-key", "x-goog-api-key", "api-key", "openai-organization", "openai-project"];

pub(crate) struct Exchange<'a> {
    pub(crate) proxy: &'a Arc<Proxy>,
    pub(crate) request: &'a Parts,
    pub(crate) route: Route<'a>,
    /// As it came.
    pub(crate) packed: Bytes,
    pub(crate) body: Bytes,
}

impl Exchange<'_> {
    pub(crate) async fn run(self) -> Response<Reply> {
        let target = self.target().await;
        self.proxy.wait_for_lessons().await;
        let Some(mut fitted) = self.fit(&target, None).await else {
            return self.proxy.forward(self.request, self.packed, self.route.api).await;
        };
        if fitted.report.budget.is_none() {
            self.proxy.warn_of_unknown(target.model.as_deref().unwrap_or_default());
        }
        let count = |counts: &[(Counter, usize)]| {
            self.proxy.stats.add(target.model.as_deref().unwrap_or_default(), counts)
        };
        count(&[(Counter::Requests, 1)]);
        let mut retries = 0;
        loop {
            if let Some((status, body)) =
                fitted.overflow.as_mut().and_then(|overflow| overflow.refusal.take())
            {
                return Reply::json(status, body);
            }
            let changed = fitted.body.take().map(Bytes::from);
            count(&[(Counter::Cuts, fitted.report.is_new.into()), (Counter::Retries, (retries > 0).into())]);
            let mut response = match self.send(changed.clone()).await {
                Ok(response) => response,
                Err(cause) => return self.proxy.unreachable(self.route.api, &cause),
            };
            if let Start::Refused(refusal) = self.wait_for_start(&mut response).await {
                let setback =
                    block_in_place(|| fitted.receipt.refused(refusal, target.now, &*self.proxy.archive));
                let next = if setback.is_some() && retries < MAX_RETRIES {
                    self.fit(&target, setback).await
                } else {
                    None
                };
                // The provider's own error says most, if there is nothing new to try.
                if let Some(next) =
                    next.filter(|next| next.body.as_deref() != changed.as_deref() && !is_refused(next))
                {
                    (fitted, retries) = (next, retries + 1);
                    continue;
                }
            } else if response.status().is_success() {
                self.learn(&fitted.receipt, target.now, &mut response);
            }
            if changed.is_some() {
                count(&[(Counter::ChangedRequests, 1)]);
                let told = format!("{}, retries={retries}", fitted.report).parse().ok();
                told.map(|told| response.headers_mut().insert(CUT_HEADER, told));
            }
            return response;
        }
    }

    async fn target(&self) -> Target {
        let (proxy, headers) = (self.proxy, &self.request.headers);
        let model = self.route.model.map(String::from).or_else(|| Fitter::model_in(&self.body));
        let key =
            self.request.uri.query().and_then(|query| query.split('&').find(|pair| pair.starts_with("key=")));
        let mut credential = blake3::Hasher::new();
        for secret in KEY_HEADERS
            .map(|name| headers.get(name).map(|value| value.as_bytes()))
            .into_iter()
            .chain([key.map(str::as_bytes)])
        {
            credential.update(secret.unwrap_or_default()).update(b"\n");
        }
        let credential = credential.finalize().into();

        let ask = async |model: &str| {
            let (headers, query) = (self.credentials(), key.map(|key| format!("?{key}")).unwrap_or_default());
            proxy
                .probe
                .server(&Question {
                    upstream: &proxy.upstream,
                    route: &self.route,
                    model,
                    headers,
                    query,
                    credential,
                })
                .await
        };
        let [mut server, mut summary_server] = [Server::default(); 2];
        if proxy.fitter.window.is_none() {
            server = ask(model.as_deref().unwrap_or_default()).await;
        }
        if let Some(model) = &proxy.fitter.summary_model {
            summary_server = ask(model).await;
        }
        let betas = headers.get_all("anthropic-beta").iter().filter_map(|betas| betas.to_str().ok());
        if Vec::from_iter(betas).concat().contains("context-1m")
            && server.window.is_none_or(|window| window == 200_000)
            && !server.truncates
        {
            server.window = Some(1_000_000);
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        Target {
            upstream: proxy.upstream.as_str().into(),
            credential,
            api: Some(self.route.api),
            model,
            server,
            summary_server,
            now,
            explains: false,
        }
    }

    /// The headers that a question to the server needs.
    fn credentials(&self) -> HeaderMap {
        let is_needed = |name: &str| KEY_HEADERS.contains(&name) || name.starts_with("anthropic-");
        let needed = self.request.headers.iter().filter(|(name, _)| is_needed(name.as_str()));
        needed.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// `None` if it is no request that we can read. A fault of ours must not fail it either.
    async fn fit(&self, target: &Target, setback: Option<Setback>) -> Option<Fitted> {
        // Dropped with this future when the client leaves, which ends the request for a summary.
        let (to_client, _client) = watch::channel(());
        let caller =
            self.proxy.summary_timeout.map(|time| Caller::new(self.proxy, self.request, time, to_client));
        let (proxy, body, own_target, may_wait) =
            (Arc::clone(self.proxy), self.body.clone(), target.clone(), caller.is_some());
        let fit = move || {
            let helpers = Helpers { archive: &*proxy.archive, summarizer: caller.as_ref().map(|it| it as _) };
            catch_unwind(AssertUnwindSafe(|| proxy.fitter.fit(&body, &own_target, setback.as_ref(), helpers)))
                .ok()?
                .ok()
        };
        let fitted =
            if may_wait { tokio::task::spawn_blocking(fit).await.ok()?? } else { block_in_place(fit)? };
        let model = target.model.as_deref().unwrap_or_default();
        match &fitted.overflow {
            Some(overflow) => self.proxy.tell(model, &overflow.message),
            None if fitted.report.is_new => self.proxy.tell(model, &format!("cut: {}", fitted.report)),
            None => {}
        }
        Some(fitted)
    }

    /// A body that was changed goes uncompressed.
    async fn send(&self, changed: Option<Bytes>) -> Result<Response<Reply>, String> {
        let mut headers = self.request.headers.clone();
        if changed.is_some() {
            headers.remove(CONTENT_ENCODING);
        }
        self.proxy
            .send(self.request, &headers, changed.unwrap_or(self.packed.clone()))
            .await
            .map(Reply::reading)
    }

    /// Reads as far as it takes to see whether the provider has refused the request, and no further.
    async fn wait_for_start(&self, response: &mut Response<Reply>) -> Start {
        let (status, reply) = (response.status().as_u16(), response.body_mut());
        let may_refuse_later = reply.is_stream() && self.route.api == Api::Responses;
        if may_refuse_later || [400, 413, 422, 500].contains(&status) {
            timeout(PATIENCE, async { while reply.hold_one().await {} }).await.ok();
        } else if status == 200 {
            timeout(MOMENT, async { while reply.hold_one().await && reply.is_within_event() {} }).await.ok();
        }
        reply.start()
    }

    fn learn(&self, receipt: &Receipt, now: u64, response: &mut Response<Reply>) {
        if receipt.awaits_acceptance() {
            block_in_place(|| receipt.accepted(&*self.proxy.archive));
        }
        let (proxy, receipt, runtime) =
            (Arc::clone(self.proxy), receipt.clone(), tokio::runtime::Handle::current());
        let credentials = self.credentials();
        response.body_mut().on_end(move |start, usage| {
            let learning = Arc::clone(&proxy.learning).try_read_owned();
            runtime.spawn(async move {
                let truncates = receipt.is_lowered_by(&usage)
                    && proxy.probe.is_ollama(&proxy.upstream, &credentials).await;
                tokio::task::spawn_blocking(move || {
                    match start {
                        Start::Refused(refusal) => receipt.refused_late(refusal, now, &*proxy.archive),
                        _ => receipt.pluralize(&usage, truncates, &*proxy.archive),
                    }
                    drop(learning);
                });
            });
        });
    }
}

fn is_refused(fitted: &Fitted) -> bool {
    fitted.overflow.as_ref().is_some_and(|overflow| overflow.refusal.is_some())
}
