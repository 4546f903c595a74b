//! A request that the relay answers itself in front of a URL. What it has to ask goes in the client's session.

use std::sync::Arc;

use crate::mcp_client::{Link, REVISION, Remote, SESSION};
use bytes::Bytes;
use hyper::header::HeaderName;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response};

use crate::mcp_gateway::Gateway;
use crate::mcp_gateway::reply::Reply;
use crate::mcp_gateway::session::{Kind, Session};

impl Gateway {
    pub(crate) async fn run_errand(
        self: &Arc<Self>,
        remote: &Arc<Remote>,
        request: &Parts,
        mut headers: HeaderMap,
        body: Bytes,
        is_gemini_cli: bool,
    ) -> Response<Reply> {
        let post = match self.read_post(request, body) {
            Ok(post) => post,
            Err(refusal) => return *refusal,
        };
        let is_mirror =
            |name: &&HeaderName| name.as_str().starts_with("mcp-") && ![SESSION, REVISION].contains(name);
        Vec::from_iter(headers.keys().filter(is_mirror).cloned())
            .into_iter()
            .for_each(|name| drop(headers.remove(name)));
        let session = Session::new(self, self.relay.sibling().for_gemini_cli(is_gemini_cli), Kind::Errand);
        session.connect(Box::new(Link::new(Arc::clone(remote), headers, session.clone())));
        self.post(&session, post).await
    }
}
