//! Brings what a session's server sends to the response that waits for it.

use std::fmt::Display;
use std::time::Duration;

use freeboard_json::Json;
use freeboard_mcp::message::{self, Message, notice};
use freeboard_mcp::protocol::code::METHOD_NOT_FOUND;
use freeboard_mcp::{Line, MessageHandler, ServerExit};
use freeboard_util::sync::lock;
use tokio::sync::mpsc::error::TrySendError;

use super::{GatewaySession, QUEUE_LEN, SessionKind};
use crate::http::{MemoryPermit, UNMETERED_LEN, block_on};
use crate::mcp_gateway::log_line;
use crate::mcp_gateway::reply::Outgoing;
use crate::mcp_gateway::router::ResponseRouter;

/// How long a client of the shared process may hold up the others.
const SHARED_SEND_TIMEOUT: Duration = Duration::from_secs(1);

impl MessageHandler for GatewaySession {
    fn reserve(&self, len: usize) {
        lock(&self.line_permit).get_or_insert_with(|| self.memory.permit()).grow_to_blocking(len);
    }

    fn on_line(&self, line: Line) {
        let permit = lock(&self.line_permit).take();
        match line {
            Line::Whole(line) => self.run(self.relay.on_server(&line), permit),
            Line::TooLong(sniffer, len) => self.run(self.relay.on_server_too_long(sniffer, len), permit),
        };
    }

    fn on_stderr(&self, line: &[u8]) {
        log_line(line);
    }

    fn on_backlog_shrunk(&self) {
        self.backlog_shrunk.notify_waiters();
    }

    fn on_exit(&self, exit: ServerExit) {
        self.end(&exit, &exit.stderr_tail);
    }
}

impl GatewaySession {
    /// Fails every request that is open. `how` completes a sentence that starts with "The server".
    pub(super) fn end(&self, how: &dyn Display, stderr: &str) {
        if self.leave_registry().is_some() {
            tracing::info!("a session's server {how}");
        }
        self.run(self.relay.on_server_exit(how, stderr), None);
        self.disconnect();
        // Local jobs were answering these.
        let unanswered = lock(&self.router).ids();
        for id in unanswered {
            self.deliver(&id.failure("The session ended before this was answered. Open another."), None);
        }
        *lock(&self.router) = ResponseRouter::default();
    }

    pub(super) fn deliver(&self, bytes: &[u8], permit: Option<MemoryPermit>) {
        let Ok(json) = Json::parse(bytes) else { return };
        let message = Message::of(json.root());
        let is_shared = self.kind == SessionKind::Shared;
        if is_shared && let Some(id) = message.request_id() {
            return self.send_to_server(
                &id.error(METHOD_NOT_FOUND, &notice("A stateless client cannot receive requests.")),
            );
        }
        if is_shared && let Some(tools) = message.result.and_then(|result| result.get("tools")) {
            for tool in tools.items() {
                self.param_headers.learn(tool).ok();
            }
        }

        let outgoing = |mut bytes: Vec<u8>, is_last| {
            message::remove_line_breaks(&mut bytes);
            let bytes = permit.unwrap_or_else(|| self.memory.permit()).attach(bytes);
            Outgoing { bytes, is_event: false, is_last, error_code: message.error_code() }
        };
        let mut router = lock(&self.router);
        let Some(route) = router.route(json.root(), is_shared) else {
            // A large one would hold its memory for as long as no client comes.
            if self.kind == SessionKind::Dedicated && message.method.is_some() && bytes.len() <= UNMETERED_LEN
            {
                let mut unsent = lock(&self.unsent);
                let excess = (unsent.len() + 1).saturating_sub(QUEUE_LEN);
                unsent.drain(..excess);
                unsent.push_back(outgoing(bytes.into(), false));
            }
            return;
        };
        drop(router);
        let bytes = route.client_ids.map_or_else(|| bytes.into(), |client_ids| client_ids.restore(&message));
        if let Err(TrySendError::Full(waiting)) = route.sender.try_send(outgoing(bytes, route.is_last)) {
            // Any other client that has stopped reading is cut off by the listener.
            let timeout = if is_shared { SHARED_SEND_TIMEOUT } else { Duration::from_secs(86_400) };
            if block_on(route.sender.send_timeout(waiting, timeout)).is_err() && is_shared {
                self.cancel(route.number);
            }
        }
    }
}
