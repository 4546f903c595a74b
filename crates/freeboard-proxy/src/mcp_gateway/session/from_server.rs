//! Brings what a session's server sends to the response that waits for it.

use std::cell::Cell;
use std::time::Duration;

use freeboard_json::Json;
use freeboard_mcp::message::{self, INTERNAL_ERROR, METHOD_NOT_FOUND, Message};
use freeboard_mcp::{Inbox, Line, Out};
use freeboard_util::sync::lock;
use tokio::sync::mpsc::error::TrySendError;

use super::{Kind, QUEUE_LEN, Session};
use crate::http::{MemoryPermit, UNMETERED_LEN, block_on};
use crate::mcp_gateway::log_line;
use crate::mcp_gateway::reply::Outgoing;
use crate::mcp_gateway::switchboard::Switchboard;

/// How long a client of the shared process may hold up the others.
const SHARED_PATIENCE: Duration = Duration::from_secs(1);

impl Inbox for Session {
    fn make_room(&self, len: usize) {
        lock(&self.reading).get_or_insert_with(|| self.memory.permit()).grow_to_blocking(len);
    }

    fn line(&self, line: Line) {
        let permit = Cell::new(lock(&self.reading).take());
        let sink = |out: Out| self.send(out, permit.take());
        match line {
            Line::Whole(line) => self.relay.server_sent(&line, &sink),
            Line::TooLong(sniffer, len) => self.relay.server_sent_too_much(sniffer, len, &sink),
        }
    }

    fn log(&self, line: &[u8]) {
        log_line(line);
    }

    fn ended(&self, how: &str, log: &str) {
        if self.leave().is_some() {
            tracing::info!("a session's server {how}");
        }
        self.relay.server_ended(how, log, &|out| self.send(out, None));
        lock(&self.channel).take();
        // The relay was answering these itself.
        let unanswered = lock(&self.switchboard).ids();
        for id in unanswered {
            self.deliver(
                &id.error(
                    INTERNAL_ERROR,
                    "[freeboard] The session ended before this was answered. Open another.",
                ),
                None,
            );
        }
        *lock(&self.switchboard) = Switchboard::default();
    }
}

impl Session {
    pub(super) fn deliver(&self, bytes: &[u8], permit: Option<MemoryPermit>) {
        let Ok(json) = Json::parse(bytes) else { return };
        let (message, is_shared) = (Message::of(json.root()), self.kind == Kind::Shared);
        if let Some(id) = message.request_id().filter(|_| is_shared) {
            let refusal = id.error(METHOD_NOT_FOUND, "[freeboard] A stateless client takes no requests.");
            return self.send(Out::Server(&refusal), None);
        }
        let tools = message.result.filter(|_| is_shared).and_then(|result| result.get("tools"));
        tools.into_iter().flat_map(|tools| tools.items()).for_each(|tool| _ = self.mirrors.learn(tool));

        let outgoing = |mut bytes: Vec<u8>, is_last| {
            message::unfold(&mut bytes);
            let bytes = permit.unwrap_or_else(|| self.memory.permit()).attach(bytes);
            Outgoing { bytes, is_event: false, is_last, error_code: message.error_code() }
        };
        let mut switchboard = lock(&self.switchboard);
        let Some(route) = switchboard.route(json.root(), is_shared) else {
            // A large one would hold its room for as long as no client comes.
            if self.kind == Kind::Own && message.method.is_some() && bytes.len() <= UNMETERED_LEN {
                let mut unsent = lock(&self.unsent);
                let excess = (unsent.len() + 1).saturating_sub(QUEUE_LEN);
                unsent.drain(..excess);
                unsent.push_back(outgoing(bytes.into(), false));
            }
            return;
        };
        drop(switchboard);
        let bytes = route.original.map_or_else(|| bytes.into(), |original| original.restore(&message));
        if let Err(TrySendError::Full(waiting)) = route.sender.try_send(outgoing(bytes, route.is_last)) {
            // Any other client that has stopped reading is cut off by the listener.
            let patience = if is_shared { SHARED_PATIENCE } else { Duration::from_secs(86_400) };
            if block_on(route.sender.send_timeout(waiting, patience)).is_err() && is_shared {
                self.cancel(route.number);
            }
        }
    }
}
