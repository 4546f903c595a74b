//! Reads a POST, and checks what a server must check before it acts.

use bytes::Bytes;
use freeboard_json::{Index, Json, Kind, Splice, quote};
use freeboard_mcp::message::{self, Id, Message};
use freeboard_mcp::protocol::STATELESS_REVISION;
use freeboard_mcp::protocol::code::{
    HEADER_MISMATCH, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR,
};
use hyper::header::{ACCEPT, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response, StatusCode};

use crate::mcp_gateway::reply::Reply;
use crate::mcp_gateway::{Gateway, TRACE_CONTEXT};
use crate::mcp_headers::{EVENT_STREAM, PROTOCOL_VERSION};

type ErrorResponse = Box<Response<Reply>>;

/// A message or a batch from a client.
pub(crate) struct Post {
    /// On one line.
    pub(crate) body: Bytes,
    pub(crate) index: Index,
    pub(crate) id: Option<Id>,
    pub(crate) has_requests: bool,
    pub(crate) is_stateless: bool,
    pub(crate) opens_session: bool,
    /// It is a `server/discover`, by which a client finds out whether the server is stateless.
    pub(crate) is_probe: bool,
    pub(crate) is_listening: bool,
    pub(crate) accepts_stream: bool,
}

impl Gateway {
    /// `index` is that of `body`, if it has been parsed.
    pub(crate) fn read_post(
        &self,
        request: &Parts,
        body: Bytes,
        index: Option<Index>,
    ) -> Result<Post, ErrorResponse> {
        self.block_if_long(body.len(), || {
            let json = match &index {
                Some(index) => Json::indexed(&body, index),
                None => parse(&body)?,
            };
            let message = Message::of(json.root());
            let headers = &request.headers;
            let is_new = |revision: &[u8]| is_date(revision) && revision >= STATELESS_REVISION.as_bytes();
            let is_stateless = message.revision().is_some() || revision_in(headers).is_some_and(is_new);
            self.check(&message, headers, is_stateless)?;
            let traced = if self.remote.is_none() { with_trace_context(&message, headers) } else { None };
            let names_stream =
                |types: &HeaderValue| types.to_str().is_ok_and(|types| types.contains(EVENT_STREAM));
            let has_requests = Message::all_in(json.root()).any(|message| message.request_id().is_some());
            Ok(Post {
                id: message.request_id(),
                has_requests,
                is_stateless,
                opens_session: message.request_id().is_some() && message.has_method("initialize"),
                is_probe: message.has_method("server/discover"),
                is_listening: message.has_method("subscriptions/listen"),
                accepts_stream: headers.get_all(ACCEPT).iter().any(names_stream),
                index: traced.as_deref().map_or(Ok(json), parse)?.into_index(),
                body: on_one_line(traced.map_or(body, Bytes::from)),
            })
        })
    }

    fn check(&self, message: &Message, headers: &HeaderMap, is_stateless: bool) -> Result<(), ErrorResponse> {
        let id = message.request_id();
        let mut all = Message::all_in(message.whole).peekable();
        if all.peek().is_none() || !all.all(|message| message.method.is_some() || message.id().is_some()) {
            return Err(bad_request(None, INVALID_REQUEST, "The request is not a JSON-RPC message."));
        }
        if is_stateless && message.whole.kind() == Kind::Array {
            return Err(bad_request(
                None,
                INVALID_REQUEST,
                "This protocol version does not support batches. Send each message by itself.",
            ));
        }
        if is_stateless && id.is_some() {
            if message.revision().is_none() {
                return Err(bad_request(
                    id,
                    INVALID_PARAMS,
                    "The request has no protocol version in its _meta.",
                ));
            }
            if let Some(header) = self.param_headers.mismatch(message, headers) {
                let cause = format!("The header {header} is missing, or differs from the body.");
                return Err(bad_request(id, HEADER_MISMATCH, &cause));
            }
            // It would bind the process that all stateless clients share to one of them.
            if message.has_method("initialize") {
                let cause = "This protocol version has no initialize.";
                return Err(Reply::error(StatusCode::NOT_FOUND, id, METHOD_NOT_FOUND, cause).into());
            }
        } else if revision_in(headers).is_some_and(|revision| !is_date(revision)) {
            return Err(bad_request(
                id,
                INVALID_REQUEST,
                "The MCP-Protocol-Version header is not a protocol version.",
            ));
        }
        Ok(())
    }
}

fn bad_request(id: Option<Id>, code: i32, cause: &str) -> ErrorResponse {
    Reply::error(StatusCode::BAD_REQUEST, id, code, cause).into()
}

fn parse(body: &[u8]) -> Result<Json<'_>, ErrorResponse> {
    Json::parse(body).map_err(|error| bad_request(None, PARSE_ERROR, &format!("The request is {error}.")))
}

/// No byte moves, so its index still holds.
fn on_one_line(json: Bytes) -> Bytes {
    if !json.contains(&b'\n') && !json.contains(&b'\r') {
        return json;
    }
    let mut line = json.to_vec();
    message::remove_line_breaks(&mut line);
    line.into()
}

fn revision_in(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(PROTOCOL_VERSION).map(HeaderValue::as_bytes)
}

fn is_date(text: &[u8]) -> bool {
    text.len() == STATELESS_REVISION.len()
        && text.starts_with(b"20")
        && text
            .iter()
            .zip(STATELESS_REVISION.as_bytes())
            .all(|(byte, model)| byte == model || (byte.is_ascii_digit() && model.is_ascii_digit()))
}

/// `request` with the trace headers in its `_meta`, where a server on stdio looks for them.
fn with_trace_context(request: &Message, headers: &HeaderMap) -> Option<Vec<u8>> {
    let meta = request.param("_meta");
    let mut splice = Splice::new(request.whole);
    let member = |name: &&str| Some(format!("{}:{}", quote(name), quote(headers.get(*name)?.to_str().ok()?)));
    let members = Vec::from_iter(TRACE_CONTEXT.iter().filter_map(member)).join(",");
    // A context that the client has put there itself is the nearer one.
    let is_traced = meta.is_some_and(|meta| TRACE_CONTEXT.iter().any(|name| meta.get(name).is_some()));
    if members.is_empty() || is_traced || request.request_id().is_none() {
        return None;
    }
    match (request.params, meta) {
        (_, Some(meta)) if meta.kind() == Kind::Object => splice.push(meta, members),
        (Some(params), None) if params.kind() == Kind::Object => {
            splice.set(params, "_meta", format!("{{{members}}}"))
        }
        (None, _) => splice.set(request.whole, "params", format!(r#"{{"_meta":{{{members}}}}}"#)),
        _ => return None,
    }
    Some(splice.finish())
}
