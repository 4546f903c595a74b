//! Passes one request on to a remote server and its response back, through a relay that lasts no longer.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::http::events::Event;
use crate::mcp_client::{Fault, Incoming, LAST_EVENT, REVISION, Remote, SESSION};
use bytes::Bytes;
use freeboard_json::Json;
use freeboard_mcp::message::Message;
use freeboard_mcp::{Out, Relay, Sink};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Response, StatusCode};
use tokio::sync::mpsc::{self, Sender};

use crate::mcp_gateway::reply::{Outgoing, Reply};
use crate::mcp_gateway::{Gateway, TRACE_CONTEXT, log_line, notes};

const GEMINI_CLI: &[u8] = b"gemini";
const PASSED_BACK: [HeaderName; 4] = [SESSION, REVISION, RETRY_AFTER, ALLOW];
/// Of a refusal that is no message.
const MAX_PAGE_LEN: usize = 4096;

/// What is known of a request before it goes on.
#[derive(Default)]
struct Passing {
    reminder: Option<Vec<u8>>,
    opens_session: bool,
    /// Its response may never end by itself, and can be asked for again elsewhere.
    is_listening: bool,
    is_from_gemini_cli: bool,
}

impl Gateway {
    pub(crate) async fn pass(
        self: &Arc<Self>,
        remote: &Arc<Remote>,
        request: &Parts,
        body: Bytes,
    ) -> Response<Reply> {
        let mut headers = passed_on(&request.headers);
        let is_gemini_cli = notes::take(&mut headers, &SESSION).is_some_and(|note| note == GEMINI_CLI);
        let relay = self.relay.sibling();
        let passing = match request.method {
            Method::POST => self.working(body.len(), || self.inspect(&relay, remote, &body, &mut headers)),
            _ => {
                let reminder = notes::take(&mut headers, &LAST_EVENT);
                reminder.iter().for_each(|reminder| relay.remind(reminder));
                Some(Passing { reminder, is_listening: true, ..Passing::default() })
            }
        };
        let Some(passing) = passing else {
            drop(relay);
            return Box::pin(self.run_errand(remote, request, headers, body, is_gemini_cli)).await;
        };
        let opening = passing.opens_session.then(|| body.clone());
        let mut upstream = match remote.send(request.method.clone(), headers, body).await {
            Ok(upstream) => upstream,
            Err(fault) => return self.failure(&relay, &fault),
        };
        let (status, mut headers) = (upstream.status(), std::mem::take(upstream.headers_mut()));
        if status.is_success() && request.method == Method::POST && !self.has_passed.load(Ordering::Relaxed) {
            self.has_passed.store(true, Ordering::Relaxed);
        }
        if let Some(opening) = opening.filter(|_| matches!(status.as_u16(), 400 | 404 | 405))
            && !self.has_passed.load(Ordering::Relaxed)
            && Box::pin(remote.is_of_oldest_kind()).await
        {
            self.is_hosting.store(true, Ordering::Relaxed);
            return Box::pin(self.host(request, opening)).await;
        }
        let opens_for_gemini_cli = passing.is_from_gemini_cli && passing.opens_session && status.is_success();
        // A server may name the session in every response, and a client then takes that name anew.
        if opens_for_gemini_cli || (is_gemini_cli && headers.contains_key(SESSION)) {
            let noted = notes::added(headers.get(SESSION).map_or(&[], HeaderValue::as_bytes), GEMINI_CLI);
            HeaderValue::from_bytes(&noted).map(|noted| headers.insert(SESSION, noted)).ok();
        }
        let kind = headers.remove(CONTENT_TYPE);
        upstream.headers_mut().extend(kind.clone().map(|kind| (CONTENT_TYPE, kind)));
        let mut response = match Incoming::of(upstream) {
            incoming if incoming.is_stream() => {
                let (sender, events) = mpsc::channel(1);
                let shutdown = passing.is_listening.then(|| self.shutdown.clone());
                tokio::spawn(Arc::clone(self).pump(
                    Arc::clone(remote),
                    incoming,
                    relay,
                    passing.reminder,
                    sender,
                ));
                let mut response = Reply::stream(None, events, shutdown, ());
                *response.status_mut() = status;
                response
            }
            incoming => self.whole(remote, incoming, &relay, status, kind).await,
        };
        response
            .headers_mut()
            .extend(PASSED_BACK.into_iter().filter_map(|name| Some((name.clone(), headers.remove(name)?))));
        response
    }

    /// `None` unless the relay sends it on as it is.
    fn inspect(
        &self,
        relay: &Relay,
        remote: &Remote,
        body: &[u8],
        headers: &mut HeaderMap,
    ) -> Option<Passing> {
        let is_as_it_came = Cell::new(false);
        let json = Json::parse(body).ok();
        let job = relay.client_sent_parsed(body, json.as_ref(), &|out| {
            is_as_it_came.set(matches!(out, Out::Server(sent) if std::ptr::eq(sent, body)))
        });
        if job.is_some() || !is_as_it_came.get() {
            return None;
        }
        let Some(json) = json else { return Some(Passing::default()) };
        let request = Message::of(json.root());
        // The client may not have seen which arguments to repeat as headers.
        if relay.shortens_tools() && request.revision().is_some() {
            remote.mirrors.reflect(&request, headers);
        }
        Some(Passing {
            reminder: relay.reminder(json.root()),
            opens_session: request.calls("initialize") && request.param("protocolVersion").is_some(),
            is_listening: request.calls("subscriptions/listen"),
            is_from_gemini_cli: request.is_from_gemini_cli(),
        })
    }

    async fn whole(
        &self,
        remote: &Remote,
        mut incoming: Incoming,
        relay: &Relay,
        mut status: StatusCode,
        kind: Option<HeaderValue>,
    ) -> Response<Reply> {
        let (mut body, permit) = match incoming.next(remote).await {
            Ok(Some((event, permit))) => (event.data.unwrap_or_default(), permit),
            Ok(None) => return Reply::empty(status),
            Err(fault) => return self.failure(relay, &fault),
        };
        let Some(answer) =
            self.working(body.len(), || self.collected(|sink| relay.server_sent(&body, sink)).pop())
        else {
            if status == StatusCode::OK && relay.awaits_answers() {
                let notice = format!("The answer of {} is not a JSON-RPC message.", remote.address());
                return self.failure(relay, &Fault::new(notice));
            }
            body.truncate(MAX_PAGE_LEN);
            let mut response = Reply::json(status, body);
            kind.map(|kind| response.headers_mut().insert(CONTENT_TYPE, kind));
            return response;
        };
        // A server without tools refuses to list them, and the relay lists its own instead.
        if !status.is_success()
            && answer != body
            && Json::parse(&answer).is_ok_and(|json| Message::of(json.root()).result.is_some())
        {
            status = StatusCode::OK;
        }
        Reply::json(status, permit.attach(answer))
    }

    async fn pump(
        self: Arc<Self>,
        remote: Arc<Remote>,
        mut incoming: Incoming,
        relay: Relay,
        reminder: Option<Vec<u8>>,
        client: Sender<Outgoing>,
    ) {
        let outgoing = |bytes| Outgoing { bytes, is_event: true, is_last: false, error_code: None };
        let mut is_resumable = false;
        let fault = loop {
            let next =
                tokio::select! { next = incoming.next(&remote) => next, () = client.closed() => return };
            let (mut event, permit) = match next {
                Ok(Some(next)) => next,
                Ok(None) => break remote.lost("its response ended"),
                Err(fault) => break fault,
            };
            if let Some(id) = &mut event.id {
                is_resumable = !id.is_empty();
                reminder
                    .iter()
                    .filter(|_| is_resumable)
                    .for_each(|reminder| *id = notes::added(id, reminder));
            }
            if let Some(data) = event.data.take_if(|data| !data.is_empty()) {
                event.data =
                    self.working(data.len(), || self.collected(|sink| relay.server_sent(&data, sink)).pop());
            }
            if client.send(outgoing(permit.attach(event.written()))).await.is_err() {
                return;
            }
        };
        // The client resumes a stream that can be, here or at another replica.
        if !(is_resumable && fault.is_lost) {
            for error in self.collected(|sink| relay.abandon(&fault.notice, sink)) {
                client.send(outgoing(Event::of(error).written().into())).await.ok();
            }
        }
    }

    fn failure(&self, relay: &Relay, fault: &Fault) -> Response<Reply> {
        tracing::error!("{}", fault.notice);
        let mut errors = self.collected(|sink| relay.abandon(&fault.notice, sink));
        match errors.len() {
            0 => Reply::refusal(StatusCode::BAD_GATEWAY, fault.notice.trim_start_matches("[freeboard] ")),
            1 => Reply::json(StatusCode::BAD_GATEWAY, errors.remove(0)),
            _ => Reply::json(StatusCode::BAD_GATEWAY, freeboard_json::array(errors)),
        }
    }

    /// What `work` has for the client.
    fn collected(&self, work: impl FnOnce(Sink)) -> Vec<Vec<u8>> {
        let messages = RefCell::new(Vec::new());
        work(&|out| match out {
            Out::Client(message) => messages.borrow_mut().push(message.into()),
            Out::Log(line) => log_line(line),
            Out::Server(_) => {}
        });
        messages.into_inner()
    }
}

/// A client's credentials and cookies are for the gateway, and a server may accept no token that is meant for another.
fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let is_passed = |name: &str| {
        ["mcp-", "x-b3-"].iter().any(|start| name.starts_with(start))
            || ["accept", "content-type", "last-event-id", "user-agent", "b3", "x-request-id"].contains(&name)
            || TRACE_CONTEXT.contains(&name)
    };
    let mut passed = HeaderMap::with_capacity(headers.len() + 4);
    for (name, value) in headers.iter().filter(|(name, _)| is_passed(name.as_str())) {
        passed.append(name, value.clone());
    }
    passed
}
