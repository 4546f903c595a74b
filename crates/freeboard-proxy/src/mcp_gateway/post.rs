//! Reads a POST, and checks what a server must check before it acts.

use crate::mcp_client::{EVENT_STREAM, HEADER_MISMATCH, REVISION};
use bytes::Bytes;
use freeboard_json::{Index, Json, Kind, Splice, quote};
use freeboard_mcp::message::{
    self, INVALID_PARAMS, INVALID_REQUEST, Id, METHOD_NOT_FOUND, Message, PARSE_ERROR,
};
use hyper::header::{ACCEPT, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response, StatusCode};

use crate::mcp_gateway::reply::Reply;
use crate::mcp_gateway::{Gateway, TRACE_CONTEXT};

const FIRST_STATELESS: &[u8] = b"2026-07-28";

type Refusal = Box<Response<Reply>>;

/// A message or a batch from a client.
pub(crate) struct Post {
    /// On one line.
    pub(crate) body: Bytes,
    pub(crate) index: Index,
    pub(crate) id: Option<Id>,
    pub(crate) has_requests: bool,
    pub(crate) is_stateless: bool,
    pub(crate) opens_session: bool,
    pub(crate) is_probe: bool,
    pub(crate) is_listening: bool,
    pub(crate) takes_stream: bool,
}

impl Gateway {
    pub(crate) fn read_post(&self, request: &Parts, body: Bytes) -> Result<Post, Refusal> {
        self.working(body.len(), || {
            let json = parsed(&body)?;
            let (message, headers) = (Message::of(json.root()), &request.headers);
            let is_new = |revision: &[u8]| is_date(revision) && revision >= FIRST_STATELESS;
            let is_stateless = message.revision().is_some() || revision_in(headers).is_some_and(is_new);
            self.check(&message, headers, is_stateless)?;
            let traced = self.remote.is_none().then(|| traced(&message, headers)).flatten();
            let has_requests = Message::all_in(json.root()).any(|it| it.request_id().is_some());
            let accepts_stream =
                |kinds: &HeaderValue| kinds.to_str().is_ok_and(|it| it.contains(EVENT_STREAM));
            Ok(Post {
                id: message.request_id(),
                has_requests,
                is_stateless,
                opens_session: message.request_id().is_some() && message.calls("initialize"),
                is_probe: message.calls("server/discover"),
                is_listening: message.calls("subscriptions/listen"),
                takes_stream: headers.get_all(ACCEPT).iter().any(accepts_stream),
                index: traced.as_deref().map_or(Ok(json), parsed)?.into_index(),
                body: on_one_line(traced.map_or(body, Bytes::from)),
            })
        })
    }

    fn check(&self, message: &Message, headers: &HeaderMap, is_stateless: bool) -> Result<(), Refusal> {
        let (id, mut all) = (message.request_id(), Message::all_in(message.whole).peekable());
        if all.peek().is_none() || !all.all(|it| it.method.is_some() || it.id().is_some()) {
            return Err(bad(None, INVALID_REQUEST, "The request is not a JSON-RPC message."));
        }
        if is_stateless && message.whole.kind() == Kind::Array {
            return Err(bad(
                None,
                INVALID_REQUEST,
                "This revision has no batches. Send each message by itself.",
            ));
        }
        if is_stateless && id.is_some() {
            if message.revision().is_none() {
                return Err(bad(id, INVALID_PARAMS, "The request names no revision in its _meta."));
            }
            if let Some(header) = self.mirrors.mismatch(message, headers) {
                let cause = format!("The header {header} is missing, or differs from the body.");
                return Err(bad(id, HEADER_MISMATCH, &cause));
            }
            // It would bind the process that all stateless clients share to one of them.
            if message.calls("initialize") {
                let cause = "This revision has no initialize.";
                return Err(Reply::error(StatusCode::NOT_FOUND, id, METHOD_NOT_FOUND, cause).into());
            }
        } else if revision_in(headers).is_some_and(|revision| !is_date(revision)) {
            return Err(bad(id, INVALID_REQUEST, "The MCP-Protocol-Version header names no revision."));
        }
        Ok(())
    }
}

fn bad(id: Option<Id>, code: i32, cause: &str) -> Refusal {
    Reply::error(StatusCode::BAD_REQUEST, id, code, cause).into()
}

fn parsed(body: &[u8]) -> Result<Json<'_>, Refusal> {
    Json::parse(body).map_err(|fault| bad(None, PARSE_ERROR, &format!("The request is {fault}.")))
}

/// No byte moves, so its index still holds.
fn on_one_line(json: Bytes) -> Bytes {
    if !json.contains(&b'\n') && !json.contains(&b'\r') {
        return json;
    }
    let mut line = json.to_vec();
    message::unfold(&mut line);
    line.into()
}

fn revision_in(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(REVISION).map(HeaderValue::as_bytes)
}

fn is_date(text: &[u8]) -> bool {
    text.len() == FIRST_STATELESS.len()
        && text.starts_with(b"20")
        && text
            .iter()
            .zip(FIRST_STATELESS)
            .all(|(own, model)| own == model || (own.is_ascii_digit() && model.is_ascii_digit()))
}

/// `request` with the trace headers in its `_meta`, where a server on stdio looks for them.
fn traced(request: &Message, headers: &HeaderMap) -> Option<Vec<u8>> {
    let (meta, mut splice) = (request.param("_meta"), Splice::new(request.whole));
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
