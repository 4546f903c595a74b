//! The server's side of Streamable HTTP, for a server that has none.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use freeboard_mcp::protocol::code::{
    HEADER_MISMATCH, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY,
    SESSION_NOT_FOUND, UNSUPPORTED_REVISION,
};
use hyper::header::{HeaderValue, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use tokio::time::timeout;

use crate::mcp_gateway::Gateway;
use crate::mcp_gateway::post::Post;
use crate::mcp_gateway::registry::OpenError;
use crate::mcp_gateway::reply::Reply;
use crate::mcp_gateway::session::{GatewaySession, SessionKind};
use crate::mcp_headers::SESSION_ID;

/// The errors that the stateless revision sends with the status 400.
const BAD_REQUEST_CODES: [i32; 4] =
    [HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION, INVALID_PARAMS];
/// An answer that comes within this time goes as plain JSON, with a status that suits it.
pub(super) const JSON_RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
/// An older server may say nothing to a client's probe, and over HTTP only a refusal tells the client so.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(30);

impl Gateway {
    pub(crate) async fn bridge(self: &Arc<Self>, request: &Parts, body: Bytes) -> Response<Reply> {
        let session_id = request.headers.get(SESSION_ID).map(|id| id.to_str().unwrap_or_default());
        let session = || session_id.and_then(|id| self.sessions.get(id));
        let unknown = |id| {
            Reply::error(StatusCode::NOT_FOUND, id, SESSION_NOT_FOUND, "The session has ended. Open another.")
        };
        if request.method != Method::POST {
            return match session() {
                None if session_id.is_none() => Reply::not_allowed("POST"),
                None => unknown(None),
                Some(session) if request.method == Method::GET => {
                    let (messages, guard) = session.listen();
                    Reply::stream(None, messages, Some(self.shutdown.clone()), guard)
                }
                Some(session) => {
                    tokio::task::spawn_blocking(move || session.close()).await.ok();
                    Reply::empty(StatusCode::OK)
                }
            };
        }
        let post = match self.read_post(request, body, None) {
            Ok(post) => post,
            Err(rejection) => return *rejection,
        };
        let session = match session() {
            _ if post.is_stateless && !post.has_requests => return Reply::empty(StatusCode::ACCEPTED),
            _ if post.is_stateless => self.sessions.open(self, SessionKind::Shared),
            _ if post.opens_session => self.sessions.open(self, SessionKind::Dedicated),
            Some(session) => Ok(session),
            None if session_id.is_some() => return unknown(post.id),
            None => {
                return Reply::refusal(
                    StatusCode::BAD_REQUEST,
                    "The Mcp-Session-Id header is missing. Send initialize first.",
                );
            }
        };
        match session {
            Ok(session) => self.post(&session, post).await,
            Err(error @ OpenError::Full(_)) => {
                let mut response =
                    Reply::error(StatusCode::SERVICE_UNAVAILABLE, post.id, INTERNAL_ERROR, error);
                response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("10"));
                response
            }
            Err(error) => {
                tracing::error!("{error}");
                Reply::error(StatusCode::BAD_GATEWAY, post.id, INTERNAL_ERROR, error)
            }
        }
    }

    /// Sends `post` to the server of `session`, and gives the response as soon as its kind is known.
    pub(crate) async fn post(&self, session: &Arc<GatewaySession>, post: Post) -> Response<Reply> {
        // The request keeps its memory meanwhile, which slows the clients down.
        session.wait_for_backlog().await;
        let submit = || session.submit(&post.body, &post.index, post.is_stateless);
        let Some((mut messages, mut guard)) = self.block_if_long(post.body.len(), submit) else {
            let cause = "A request with this id is in flight.";
            return Reply::error(StatusCode::BAD_REQUEST, post.id, INVALID_REQUEST, cause);
        };
        let Post { body, index, is_stateless, opens_session, is_probe, .. } = post;
        drop((body, index));
        if !post.has_requests {
            return Reply::empty(StatusCode::ACCEPTED);
        }
        // In a session the status says nothing of the answer, so the head need not wait for it.
        if session.kind == SessionKind::Dedicated && post.accepts_stream && !opens_session {
            return Reply::stream(None, messages, None, guard);
        }
        // A client that leaves now never learns the session's id.
        guard.ends_session |= opens_session;
        let first =
            timeout(if is_probe { DISCOVER_TIMEOUT } else { JSON_RESPONSE_TIMEOUT }, messages.recv()).await;
        if is_probe && first.is_err() {
            return Reply::refusal(
                StatusCode::BAD_REQUEST,
                "The server does not answer server/discover. Send initialize.",
            );
        }
        let first = first.ok().flatten();
        let code = first.as_ref().and_then(|first| first.error_code);
        let session_id = session.id().filter(|_| opens_session && code.is_none());
        guard.ends_session &= session_id.is_none();
        let mut response = match first {
            Some(answer) if answer.is_last => {
                let status = match code {
                    Some(SESSION_NOT_FOUND) if session.kind == SessionKind::OneShot => StatusCode::NOT_FOUND,
                    // That tells a client to go on with `initialize`.
                    Some(_) if is_probe => StatusCode::BAD_REQUEST,
                    Some(METHOD_NOT_FOUND) if is_stateless => StatusCode::NOT_FOUND,
                    Some(code) if is_stateless && BAD_REQUEST_CODES.contains(&code) => {
                        StatusCode::BAD_REQUEST
                    }
                    _ => StatusCode::OK,
                };
                Reply::json(status, answer.bytes)
            }
            first => Reply::stream(first, messages, post.is_listening.then(|| self.shutdown.clone()), guard),
        };
        response.headers_mut().extend(session_id.map(|id| (SESSION_ID, id)));
        response
    }
}
