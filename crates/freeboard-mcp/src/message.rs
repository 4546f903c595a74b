//! The JSON-RPC envelope.

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};

use freeboard_json::{Kind, Value, compact, quote};
use freeboard_util::NOTICE_PREFIX;

use crate::protocol::code::{INTERNAL_ERROR, METHOD_NOT_FOUND};
use crate::protocol::meta;

/// `text`, marked as freeboard's own words.
pub fn notice(text: impl Display) -> String {
    format!("{NOTICE_PREFIX}{text}")
}

/// A request's id, spelt so that a peer's respelling of it compares equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    /// The id that is `written` in JSON.
    pub fn of(written: &[u8]) -> Self {
        let spelt = compact(written);
        Self(if spelt.ends_with(".0") { spelt[..spelt.len() - 2].into() } else { spelt })
    }

    /// The id of the response to a message whose own id cannot be read.
    pub fn null() -> Self {
        Self("null".into())
    }

    /// For a request of freeboard's own. It is random, since other relays and replicas may ask in the same session.
    pub fn random() -> Self {
        Self(format!(r#""freeboard-{:016x}""#, RandomState::new().hash_one(())))
    }

    /// The request that has this id, and this JSON as its parameters.
    pub(crate) fn request(&self, method: &str, params: &str) -> Vec<u8> {
        format!(r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, self.0).into()
    }

    /// The id as JSON.
    pub fn as_json(&self) -> &str {
        &self.0
    }

    /// The response that has this JSON as its result.
    pub fn result(&self, result: &str) -> Vec<u8> {
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.0).into()
    }

    /// The response that is this error.
    pub fn error(&self, code: i32, message: &str) -> Vec<u8> {
        self.error_with(code, message, None)
    }

    /// The error response with which freeboard says why there is no real one.
    pub fn failure(&self, cause: impl Display) -> Vec<u8> {
        self.error(INTERNAL_ERROR, &notice(cause))
    }

    /// [`Self::error`] with JSON as its `data`.
    pub(crate) fn error_with(&self, code: i32, message: &str, data: Option<&str>) -> Vec<u8> {
        let message = quote(message);
        let data = data.map(|data| format!(r#","data":{data}"#)).unwrap_or_default();
        format!(r#"{{"jsonrpc":"2.0","id":{},"error":{{"code":{code},"message":{message}{data}}}}}"#, self.0)
            .into()
    }
}

/// The members of one request, notification or response.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// The whole message.
    pub whole: Value<'a>,
    id: Option<Value<'a>>,
    /// The method of a request or a notification.
    pub method: Option<Value<'a>>,
    /// The parameters of a request or a notification.
    pub params: Option<Value<'a>>,
    /// The result of a response that succeeded.
    pub result: Option<Value<'a>>,
    /// The error of a response that failed.
    pub error: Option<Value<'a>>,
}

impl<'a> Message<'a> {
    /// Finds the members of `whole`. A value that is no object has none, and null counts as absent.
    pub fn of(whole: Value<'a>) -> Self {
        let mut message = Self { whole, id: None, method: None, params: None, result: None, error: None };
        for (key, value) in whole.members() {
            let member = match &*freeboard_json::unescape(key) {
                b"id" => &mut message.id,
                b"method" => &mut message.method,
                b"params" => &mut message.params,
                b"result" => &mut message.result,
                b"error" => &mut message.error,
                _ => continue,
            };
            *member = value.non_null();
        }
        message
    }

    /// The messages of a batch, or the one message.
    pub fn all_in(root: Value<'a>) -> impl Iterator<Item = Self> {
        root.items().chain((root.kind() != Kind::Array).then_some(root)).map(Self::of)
    }

    /// Whether it is meant as a message at all, and not a line of a log in JSON.
    pub(crate) fn is_json_rpc(&self) -> bool {
        let is_response = self.id.is_some() && self.result.or(self.error).is_some();
        is_response || self.method.is_some() || self.whole.get("jsonrpc").is_some()
    }

    /// Its id. A notification has none.
    pub fn id(&self) -> Option<Id> {
        self.id.map(|id| Id::of(id.raw()))
    }

    /// Whether it has this method.
    pub fn has_method(&self, method: &str) -> bool {
        self.method.is_some_and(|value| value.is(method))
    }

    /// Whether it is a call of this tool.
    pub(crate) fn calls_tool(&self, tool: &str) -> bool {
        self.has_method("tools/call") && self.param("name").is_some_and(|name| name.is(tool))
    }

    /// Whether it is the error of a server that does not have the method.
    pub(crate) fn is_method_not_found(&self) -> bool {
        self.error_code() == Some(METHOD_NOT_FOUND)
    }

    /// The code of its error, if it is a response that failed.
    pub fn error_code(&self) -> Option<i32> {
        str::from_utf8(self.error?.get("code")?.raw()).ok()?.parse().ok()
    }

    /// Its id, if it is a request.
    pub fn request_id(&self) -> Option<Id> {
        self.method.and(self.id())
    }

    /// Its id, if it is a response.
    pub fn response_id(&self) -> Option<Id> {
        self.id().filter(|_| self.method.is_none())
    }

    /// The request that it cancels, if it is such a notification.
    pub fn cancelled_id(&self) -> Option<Id> {
        self.has_method("notifications/cancelled").then(|| Some(Id::of(self.param("requestId")?.raw())))?
    }

    /// One of its parameters, unless that is null.
    pub fn param(&self, name: &str) -> Option<Value<'a>> {
        self.params?.field(name)
    }

    /// Whether it opens a session of Gemini CLI.
    pub fn is_from_gemini_cli(&self) -> bool {
        let stateless = || self.param("_meta")?.get(meta::CLIENT_INFO);
        let name = || self.param("clientInfo").or_else(stateless)?.get("name")?.text();
        (self.has_method("initialize") || self.has_method("server/discover"))
            && name().is_some_and(|name| name.starts_with("gemini-cli"))
    }

    /// Whether it says that its client shows MCP Apps.
    pub fn declares_apps(&self) -> bool {
        crate::apps::is_declared_in(self)
    }

    /// The revision that a request names. Only requests of the stateless revisions name one.
    pub fn revision(&self) -> Option<Value<'a>> {
        self.param("_meta")?.get(meta::PROTOCOL_VERSION)
    }
}

/// Puts JSON on one line. Its line breaks can only be white space.
pub fn remove_line_breaks(json: &mut [u8]) {
    let first = memchr::memchr2(b'\n', b'\r', json).unwrap_or(json.len());
    for byte in &mut json[first..] {
        if matches!(byte, b'\n' | b'\r') {
            *byte = b' ';
        }
    }
}
