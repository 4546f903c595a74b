//! The JSON-RPC envelope.

use freeboard_json::{Kind, Value, compact, quote};

/// The message is not JSON.
pub const PARSE_ERROR: i32 = -32700;
/// The message is no request that can be taken.
pub const INVALID_REQUEST: i32 = -32600;
/// The server does not have the method.
pub const METHOD_NOT_FOUND: i32 = -32601;
/// The parameters are wrong.
pub const INVALID_PARAMS: i32 = -32602;
/// Any other failure.
pub const INTERNAL_ERROR: i32 = -32603;

/// A request's id, spelt so that a peer's respelling of it compares equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(String);

impl Id {
    /// The id that is `written` in JSON.
    pub fn of(written: &[u8]) -> Self {
        let spelt = compact(written);
        Self(if spelt.ends_with(".0") { spelt[..spelt.len() - 2].into() } else { spelt })
    }

    /// As it is written.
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

    /// The same with JSON as its `data`.
    pub(crate) fn error_with(&self, code: i32, message: &str, data: Option<&str>) -> Vec<u8> {
        let (message, data) =
            (quote(message), data.map(|data| format!(r#","data":{data}"#)).unwrap_or_default());
        format!(r#"{{"jsonrpc":"2.0","id":{},"error":{{"code":{code},"message":{message}{data}}}}}"#, self.0)
            .into()
    }
}

/// The members of one request, notification or response.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// All of it.
    pub whole: Value<'a>,
    id: Option<Value<'a>>,
    /// Of a request or a notification.
    pub method: Option<Value<'a>>,
    /// Its parameters.
    pub params: Option<Value<'a>>,
    /// Of a response that succeeded.
    pub result: Option<Value<'a>>,
    /// Of one that failed.
    pub error: Option<Value<'a>>,
}

impl<'a> Message<'a> {
    /// What is no object has no members.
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
            *member = present(Some(value));
        }
        message
    }

    /// The messages of a batch, or the one message.
    pub fn all_in(root: Value<'a>) -> impl Iterator<Item = Self> {
        root.items().chain((root.kind() != Kind::Array).then_some(root)).map(Self::of)
    }

    /// Whether it is meant as a message at all, and not a line of a log in JSON.
    pub(crate) fn is_one(&self) -> bool {
        let is_answer = self.id.is_some() && self.result.or(self.error).is_some();
        is_answer || self.method.is_some() || self.whole.get("jsonrpc").is_some()
    }

    /// A notification has none.
    pub fn id(&self) -> Option<Id> {
        self.id.map(|id| Id::of(id.raw()))
    }

    /// Whether it has this method.
    pub fn calls(&self, method: &str) -> bool {
        self.method.is_some_and(|own| own.is(method))
    }

    /// Whether it is a call of this tool.
    pub(crate) fn calls_tool(&self, tool: &str) -> bool {
        self.calls("tools/call") && self.param("name").is_some_and(|name| name.is(tool))
    }

    /// Whether it is the error of a server that does not have the method.
    pub(crate) fn lacks_method(&self) -> bool {
        self.error_code() == Some(METHOD_NOT_FOUND)
    }

    /// Of a response that failed.
    pub fn error_code(&self) -> Option<i32> {
        str::from_utf8(self.error?.get("code")?.raw()).ok()?.parse().ok()
    }

    /// Its id, if it is a request.
    pub fn request_id(&self) -> Option<Id> {
        self.method.and(self.id())
    }

    /// Its id, if it is a response.
    pub fn answered_id(&self) -> Option<Id> {
        self.id().filter(|_| self.method.is_none())
    }

    /// The request that it cancels, if it is such a notification.
    pub fn cancelled_id(&self) -> Option<Id> {
        self.calls("notifications/cancelled").then(|| Some(Id::of(self.param("requestId")?.raw())))?
    }

    /// One of its parameters, unless that is null.
    pub fn param(&self, name: &str) -> Option<Value<'a>> {
        present(self.params?.get(name))
    }

    /// Whether it opens a session of that client.
    pub fn is_from_gemini_cli(&self) -> bool {
        let stateless = || self.param("_meta")?.get("io.modelcontextprotocol/clientInfo");
        let name = || self.param("clientInfo").or_else(stateless)?.get("name")?.text();
        (self.calls("initialize") || self.calls("server/discover"))
            && name().is_some_and(|name| name.starts_with("gemini-cli"))
    }

    /// The revision that a request names. Only requests of the stateless revisions name one.
    pub fn revision(&self) -> Option<Value<'a>> {
        self.param("_meta")?.get("io.modelcontextprotocol/protocolVersion")
    }
}

/// Null counts as absent.
pub fn present(value: Option<Value>) -> Option<Value> {
    value.filter(|value| value.kind() != Kind::Null)
}

/// Puts JSON on one line. Its line breaks can only be white space.
pub fn unfold(json: &mut [u8]) {
    let first = memchr::memchr2(b'\n', b'\r', json).unwrap_or(json.len());
    json[first..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
}
