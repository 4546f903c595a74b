//! The server's side of Streamable HTTP, for a server that has none.

use std::sync::Arc;
use std::time::Duration;

use crate::mcp_client::{HEADER_MISMATCH, SESSION, SESSION_NOT_FOUND};
use bytes::Bytes;
use freeboard_json::Json;
use freeboard_mcp::message::{INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND};
use hyper::header::{HeaderValue, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use tokio::time::{sleep, timeout};

use crate::mcp_gateway::Gateway;
use crate::mcp_gateway::post::Post;
use crate::mcp_gateway::reply::Reply;
use crate::mcp_gateway::session::{Kind, Session};
use crate::mcp_gateway::sessions::Unavailable;

/// The errors of the stateless revision that have the status 400: headers, a capability, the revision.
const BAD_REQUESTS: std::ops::RangeInclusive<i32> = -32022..=HEADER_MISMATCH;
/// An answer that comes within this time goes as plain JSON, with a status that suits it.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
/// An older server may say nothing to a client's probe, and over HTTP only a refusal tells the client so.
const TIME_TO_BE_DISCOVERED: Duration = Duration::from_secs(30);
/// A server with more than this unread is sent nothing more for now.
const MAX_BACKLOG: usize = 1 << 20;

impl Gateway {
    pub(crate) async fn host(self: &Arc<Self>, request: &Parts, body: Bytes) -> Response<Reply> {
        let name = request.headers.get(SESSION).map(|name| name.to_str().unwrap_or_default());
        let session = || name.and_then(|name| self.sessions.named(name));
        let unknown = |id| {
            Reply::error(StatusCode::NOT_FOUND, id, SESSION_NOT_FOUND, "The session has ended. Open another.")
        };
        if request.method != Method::POST {
            return match session() {
                None if name.is_none() => Reply::not_allowed("POST"),
                None => unknown(None),
                Some(session) if request.method == Method::GET => {
                    let (messages, watcher) = session.listen();
                    Reply::stream(None, messages, Some(self.shutdown.clone()), watcher)
                }
                Some(session) => {
                    tokio::task::spawn_blocking(move || session.close()).await.ok();
                    Reply::empty(StatusCode::OK)
                }
            };
        }
        let post = match self.read_post(request, body) {
            Ok(post) => post,
            Err(refusal) => return *refusal,
        };
        let session = match session() {
            _ if post.is_stateless && !post.has_requests => return Reply::empty(StatusCode::ACCEPTED),
            _ if post.is_stateless => self.sessions.open(self, Kind::Shared),
            _ if post.opens_session => self.sessions.open(self, Kind::Own),
            Some(session) => Ok(session),
            None if name.is_some() => return unknown(post.id),
            None => {
                return Reply::refusal(
                    StatusCode::BAD_REQUEST,
                    "The Mcp-Session-Id header is missing. Send initialize first.",
                );
            }
        };
        match session {
            Ok(session) => self.post(&session, post).await,
            Err(Unavailable::Full(message)) => {
                let mut response =
                    Reply::error(StatusCode::SERVICE_UNAVAILABLE, post.id, INTERNAL_ERROR, &message);
                response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("10"));
                response
            }
            Err(Unavailable::Failed(cause)) => {
                tracing::error!("{}", cause);
                Reply::error(StatusCode::BAD_GATEWAY, post.id, INTERNAL_ERROR, &cause)
            }
        }
    }

    /// Sends `post` to the server of `session`, and gives the response as soon as its kind is known.
    pub(crate) async fn post(&self, session: &Arc<Session>, post: Post) -> Response<Reply> {
        let Post {
            body,
            index,
            id,
            has_requests,
            is_stateless,
            opens_session,
            is_probe,
            is_listening,
            takes_stream,
        } = post;
        // The request keeps its room meanwhile, which slows the clients down.
        while session.backlog() > MAX_BACKLOG {
            sleep(Duration::from_millis(10)).await;
        }
        let Some((mut messages, mut watcher)) =
            self.working(body.len(), || session.post(&Json::indexed(&body, &index), is_stateless))
        else {
            return Reply::error(
                StatusCode::BAD_REQUEST,
                id,
                INVALID_REQUEST,
                "A request with this id is in flight.",
            );
        };
        drop((body, index));
        if !has_requests {
            return Reply::empty(StatusCode::ACCEPTED);
        }
        // In a session the status says nothing of the answer, so the head need not wait for it.
        if session.kind == Kind::Own && takes_stream && !opens_session {
            return Reply::stream(None, messages, None, watcher);
        }
        // A client that leaves now never learns the session's name.
        watcher.ends_session |= opens_session;
        let first =
            timeout(if is_probe { TIME_TO_BE_DISCOVERED } else { TIME_TO_ANSWER }, messages.recv()).await;
        if is_probe && first.is_err() {
            return Reply::refusal(
                StatusCode::BAD_REQUEST,
                "The server does not answer server/discover. Send initialize.",
            );
        }
        let first = first.ok().flatten();
        let code = first.as_ref().and_then(|first| first.error_code);
        let name = session.name().filter(|_| opens_session && code.is_none());
        watcher.ends_session &= name.is_none();
        let mut response = match first {
            Some(answer) if answer.is_last => {
                let status = match code {
                    Some(SESSION_NOT_FOUND) if session.kind == Kind::Errand => StatusCode::NOT_FOUND,
                    // That tells a client to go on with `initialize`.
                    Some(_) if is_probe => StatusCode::BAD_REQUEST,
                    Some(METHOD_NOT_FOUND) if is_stateless => StatusCode::NOT_FOUND,
                    Some(code)
                        if is_stateless && (BAD_REQUESTS.contains(&code) || code == INVALID_PARAMS) =>
                    {
                        StatusCode::BAD_REQUEST
                    }
                    _ => StatusCode::OK,
                };
                Reply::json(status, answer.bytes)
            }
            first => Reply::stream(first, messages, is_listening.then(|| self.shutdown.clone()), watcher),
        };
        response.headers_mut().extend(name.map(|name| (SESSION, name)));
        response
    }
}
