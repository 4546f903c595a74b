//! Passes one request on to a remote server and its response back, through a relay that lasts no longer.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use freeboard_json::{Index, Json, array};
use freeboard_mcp::message::Message;
use freeboard_mcp::{Action, Job, LocalRequests, Output, Peer, Relay};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Response, StatusCode};
use tokio::sync::mpsc::{self, Sender};

use crate::http::events::Event;
use crate::mcp_client::{EventReader, Remote, RemoteError};
use crate::mcp_gateway::client_traits::ClientTraits;
use crate::mcp_gateway::reply::{Outgoing, Reply};
use crate::mcp_gateway::{Gateway, TRACE_CONTEXT, id_suffix, log_line};
use crate::mcp_headers::{LAST_EVENT_ID, PROTOCOL_VERSION, SESSION_ID};

const RESPONSE_HEADERS: [HeaderName; 4] = [SESSION_ID, PROTOCOL_VERSION, RETRY_AFTER, ALLOW];
/// How much of an error page that is no message is passed on.
const MAX_PAGE_LEN: usize = 4096;

/// What the relay makes of a request.
enum Decision {
    Forward(RequestInfo),
    /// It cannot go on as it is. `index` is that of its body, if that is JSON.
    Local {
        index: Option<Index>,
        read: Option<LocalRequests>,
    },
}

/// What is known of a request before it goes on.
#[derive(Default)]
struct RequestInfo {
    resume_state: Option<Vec<u8>>,
    opens_session: bool,
    /// Its response may never end by itself, and can be asked for again elsewhere.
    is_listening: bool,
    client: ClientTraits,
}

impl Gateway {
    pub(crate) async fn forward(
        self: &Arc<Self>,
        remote: &Arc<Remote>,
        request: &Parts,
        body: Bytes,
    ) -> Response<Reply> {
        let mut headers = forwarded_headers(&request.headers);
        let client = ClientTraits::take(&mut headers);
        let new_relay = || client.apply(self.relay.for_request());
        let relay = new_relay();
        let decision = if request.method == Method::POST {
            self.block_if_long(body.len(), || self.decide(&relay, remote, &body, &mut headers))
        } else {
            let resume_state = id_suffix::take(&mut headers, &LAST_EVENT_ID);
            if let Some(state) = &resume_state {
                self.run(&relay, relay.resume(state));
            }
            Decision::Forward(RequestInfo { resume_state, is_listening: true, ..RequestInfo::default() })
        };
        let info = match decision {
            Decision::Forward(info) => info,
            Decision::Local { index, read } => {
                let post = match self.read_post(request, body, index) {
                    Ok(post) => post,
                    Err(rejection) => return *rejection,
                };
                if let Some(read) = read
                    && let Some(response) = self.answer_read(relay, read).await
                {
                    return response;
                }
                return Box::pin(self.answer_in_one_shot_session(remote, new_relay(), headers, post)).await;
            }
        };

        let initialize = info.opens_session.then(|| body.clone());
        let mut upstream = match remote.send(request.method.clone(), headers, body).await {
            Ok(upstream) => upstream,
            Err(error) => return self.bad_gateway(&relay, &error),
        };
        let status = upstream.status();
        if status.is_success()
            && request.method == Method::POST
            && !self.has_forwarded.load(Ordering::Relaxed)
        {
            self.has_forwarded.store(true, Ordering::Relaxed);
        }
        if let Some(initialize) = initialize
            && matches!(status.as_u16(), 400 | 404 | 405)
            && !self.has_forwarded.load(Ordering::Relaxed)
            && Box::pin(remote.speaks_legacy_sse()).await
        {
            self.is_bridging.store(true, Ordering::Relaxed);
            return Box::pin(self.bridge(request, initialize)).await;
        }
        let upstream_headers = upstream.headers_mut();
        if info.opens_session && status.is_success() {
            info.client.mark(upstream_headers);
        } else if upstream_headers.contains_key(SESSION_ID) {
            // A server may name the session in every response, and a client then takes that id anew.
            client.mark(upstream_headers);
        }
        let passed_back =
            RESPONSE_HEADERS.map(|name| upstream_headers.remove(&name).map(|value| (name, value)));
        let content_type = upstream_headers.get(CONTENT_TYPE).cloned();
        let reader = EventReader::new(upstream);
        let mut response = if reader.is_stream() {
            let (sender, events) = mpsc::channel(1);
            let shutdown = info.is_listening.then(|| self.shutdown.clone());
            tokio::spawn(Arc::clone(self).relay_stream(
                Arc::clone(remote),
                reader,
                relay,
                info.resume_state,
                sender,
            ));
            let mut response = Reply::stream(None, events, shutdown, ());
            *response.status_mut() = status;
            response
        } else {
            self.relay_body(remote, reader, &relay, status, content_type).await
        };
        response.headers_mut().extend(passed_back.into_iter().flatten());
        response
    }

    /// Shows the body of a POST to `relay`, and takes its steps if they leave the body as it is.
    fn decide(&self, relay: &Relay, remote: &Remote, body: &[u8], headers: &mut HeaderMap) -> Decision {
        let index = Json::parse(body).ok().map(Json::into_index);
        let json = || index.as_ref().map(|index| Json::indexed(body, index));
        let mut actions = relay.on_client_parsed(body, json());
        if !actions.iter().any(|action| matches!(action, Action::Forward(Peer::Server, _))) {
            let read = match actions.pop() {
                Some(Action::Run(Job::Answer(requests))) if requests.is_single_read() => Some(requests),
                _ => None,
            };
            return Decision::Local { index, read };
        }
        self.run(relay, actions);
        let Some(json) = json() else { return Decision::Forward(RequestInfo::default()) };
        let request = Message::of(json.root());
        // The client may not have seen which arguments to repeat as headers.
        if relay.shortens_tools() && request.revision().is_some() {
            remote.param_headers.apply(&request, headers);
        }
        Decision::Forward(RequestInfo {
            resume_state: relay.resume_state(json.root()),
            opens_session: request.has_method("initialize") && request.param("protocolVersion").is_some(),
            is_listening: request.has_method("subscriptions/listen"),
            client: ClientTraits::of(&request),
        })
    }

    /// Relays a response that is one message.
    async fn relay_body(
        &self,
        remote: &Remote,
        mut reader: EventReader,
        relay: &Relay,
        mut status: StatusCode,
        content_type: Option<HeaderValue>,
    ) -> Response<Reply> {
        let (mut body, permit) = match reader.next(remote).await {
            Ok(Some((event, permit))) => (event.data.unwrap_or_default(), permit),
            Ok(None) => return Reply::empty(status),
            Err(error) => return self.bad_gateway(relay, &error),
        };
        let Some(answer) = self.relay_message(relay, &body) else {
            if status == StatusCode::OK && relay.has_pending_requests() {
                return self.bad_gateway(relay, &RemoteError::NotJsonRpc(remote.address().clone()));
            }
            body.truncate(MAX_PAGE_LEN);
            let mut response = Reply::json(status, body);
            if let Some(content_type) = content_type {
                response.headers_mut().insert(CONTENT_TYPE, content_type);
            }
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

    /// Relays a response that is a stream of events, until either side ends it.
    async fn relay_stream(
        self: Arc<Self>,
        remote: Arc<Remote>,
        mut reader: EventReader,
        relay: Relay,
        resume_state: Option<Vec<u8>>,
        client: Sender<Outgoing>,
    ) {
        let outgoing = |bytes| Outgoing { bytes, is_event: true, is_last: false, error_code: None };
        let mut is_resumable = false;
        let error = loop {
            let next = tokio::select! { next = reader.next(&remote) => next, () = client.closed() => return };
            let (mut event, permit) = match next {
                Ok(Some(next)) => next,
                Ok(None) => break remote.lost("its response ended"),
                Err(error) => break error,
            };
            if let Some(id) = &mut event.id {
                is_resumable = !id.is_empty();
                if is_resumable && let Some(state) = &resume_state {
                    *id = id_suffix::append(id, state);
                }
            }
            if let Some(data) = event.data.take_if(|data| !data.is_empty()) {
                event.data = self.relay_message(&relay, &data);
            }
            if client.send(outgoing(permit.attach(event.to_bytes()))).await.is_err() {
                return;
            }
        };
        // The client resumes a stream that can be, here or at another replica.
        if !(is_resumable && error.is_connection_lost()) {
            for failure in self.run(&relay, relay.fail_pending(&error)) {
                client.send(outgoing(Event::from_data(failure).to_bytes().into())).await.ok();
            }
        }
    }

    /// What the client gets for the server's `message`, if anything.
    fn relay_message(&self, relay: &Relay, message: &[u8]) -> Option<Vec<u8>> {
        self.block_if_long(message.len(), || self.run(relay, relay.on_server(message)).pop())
    }

    fn bad_gateway(&self, relay: &Relay, error: &RemoteError) -> Response<Reply> {
        tracing::error!("{error}");
        let mut failures = self.run(relay, relay.fail_pending(error));
        match failures.len() {
            0 => Reply::refusal(StatusCode::BAD_GATEWAY, error),
            1 => Reply::json(StatusCode::BAD_GATEWAY, failures.remove(0)),
            _ => Reply::json(StatusCode::BAD_GATEWAY, array(failures)),
        }
    }

    /// Takes the steps in `actions`, and returns their messages for the client. The server gets the request alone.
    fn run(&self, relay: &Relay, actions: Vec<Action>) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        self.executor.run(relay, actions, &mut |output| match output {
            Output::Message(Peer::Client, message) => messages.push(message.into()),
            Output::Message(Peer::Server, _) => {}
            Output::Log(line) => log_line(line),
        });
        messages
    }
}

/// A client's credentials and cookies are for the gateway, and a server may accept no token that is meant for another.
fn forwarded_headers(headers: &HeaderMap) -> HeaderMap {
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
