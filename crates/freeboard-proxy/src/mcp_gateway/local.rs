//! A request to a URL that cannot be forwarded as it is: the gateway answers it, or a part of it, or changes it.

use std::sync::Arc;

use freeboard_mcp::{LocalRequests, Relay};
use hyper::header::HeaderName;
use hyper::{HeaderMap, Response, StatusCode};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::mcp_client::{HttpTransport, Remote};
use crate::mcp_gateway::bridge::JSON_RESPONSE_TIMEOUT;
use crate::mcp_gateway::post::Post;
use crate::mcp_gateway::reply::{Outgoing, Reply};
use crate::mcp_gateway::session::{GatewaySession, SessionKind};
use crate::mcp_gateway::{Gateway, jobs};
use crate::mcp_headers::{PROTOCOL_VERSION, SESSION_ID};

impl Gateway {
    /// Answers a read from the store. `None` if its handle may be the server's.
    pub(super) async fn answer_read(
        self: &Arc<Self>,
        relay: Relay,
        read: LocalRequests,
    ) -> Option<Response<Reply>> {
        let (sender, mut answers) = mpsc::channel(1);
        let (decision, needs_server) = oneshot::channel();
        let gateway = Arc::clone(self);
        tokio::spawn(jobs::run(move || {
            let needs_server = gateway.executor.read_needs_server(&relay, &read);
            if decision.send(needs_server).is_ok() && !needs_server {
                let bytes = gateway.executor.answer_read(&relay, &read).into();
                sender.try_send(Outgoing { bytes, is_event: false, is_last: true, error_code: None }).ok();
            }
        }));
        if needs_server.await.unwrap_or(true) {
            return None;
        }
        Some(match timeout(JSON_RESPONSE_TIMEOUT, answers.recv()).await {
            Ok(Some(answer)) => Reply::json(StatusCode::OK, answer.bytes),
            _ => Reply::stream(None, answers, None, ()),
        })
    }

    /// Gives `post` a session of its own, whose messages to the server go in the client's session there.
    pub(super) async fn answer_in_one_shot_session(
        &self,
        remote: &Arc<Remote>,
        relay: Relay,
        mut headers: HeaderMap,
        post: Post,
    ) -> Response<Reply> {
        // These describe the client's message, and the transport writes them anew for each of its own.
        let describes_message = |name: &&HeaderName| {
            name.as_str().starts_with("mcp-") && ![SESSION_ID, PROTOCOL_VERSION].contains(name)
        };
        for name in Vec::from_iter(headers.keys().filter(describes_message).cloned()) {
            headers.remove(name);
        }
        let session = GatewaySession::new(self, relay, SessionKind::OneShot);
        session.connect(Box::new(HttpTransport::new(Arc::clone(remote), headers, session.clone())));
        self.post(&session, post).await
    }
}
