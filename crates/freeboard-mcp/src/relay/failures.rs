//! Sees to it that a request gets an answer when the real one cannot be given.

use std::fmt::Display;

use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::format::thousands;
use freeboard_util::sync::lock;

use super::pending::{Expected, PendingRequest};
use super::{Action, Peer, Relay};
use crate::Sniffer;
use crate::message::{Id, notice};

impl Relay {
    /// Fails the requests that a message from the server belongs to, which is too long to hold.
    #[must_use]
    pub fn on_server_too_long(&self, sniffer: Sniffer, len: usize) -> Vec<Action<'static>> {
        let cause = too_long("server", len, "Ask for less at a time.");
        let mut actions = vec![Action::Log(notice(&cause).into_bytes().into())];
        for envelope in sniffer.finish() {
            match envelope.id {
                Some(id) if envelope.has_method => {
                    actions.push(Action::Reply(Peer::Server, id.failure(&cause)))
                }
                Some(id) => self.fail(&id, &cause, &mut actions),
                None => {}
            }
        }
        actions
    }

    /// Fails the requests that a message from the client belongs to, which is too long to hold.
    #[must_use]
    pub fn on_client_too_long(&self, sniffer: Sniffer, len: usize) -> Vec<Action<'static>> {
        let cause = too_long("client", len, "Send less at a time.");
        let mut actions = vec![Action::Log(notice(&cause).into_bytes().into())];
        for envelope in sniffer.finish() {
            let asker = if envelope.has_method { Peer::Client } else { Peer::Server };
            if let Some(id) = envelope.id {
                actions.push(Action::Reply(asker, id.failure(&cause)));
            }
        }
        actions
    }

    /// Fails the requests in flight, and all later ones, with `how` the server ended and the end of its stderr.
    #[must_use]
    pub fn on_server_exit(&self, how: &dyn Display, stderr: &str) -> Vec<Action<'static>> {
        self.fail_pending(self.failure.get_or_init(|| self.describe_exit(how, stderr)))
    }

    /// Quotes as much of `stderr` as fits every budget.
    fn describe_exit(&self, how: &dyn Display, stderr: &str) -> String {
        let mut tail_len = stderr.len();
        loop {
            let cause = match stderr[stderr.ceil_char_boundary(stderr.len() - tail_len)..].trim() {
                "" => format!("The server {how} before it answered."),
                tail => format!("The server {how} before it answered. The end of its stderr:\n{tail}"),
            };
            if tail_len == 0 || self.all_policies().all(|policy| policy.budget.holds(&[notice(&cause)])) {
                return cause;
            }
            tail_len /= 2;
        }
    }

    /// Fails the requests in flight, and gives `cause` as the reason.
    #[must_use]
    pub fn fail_pending(&self, cause: impl Display) -> Vec<Action<'static>> {
        let pending = lock(&self.pending).remove_all();
        let mut actions = Vec::new();
        for (id, request) in pending {
            // Whoever waits for an internal request learns of the end by being disconnected.
            if !matches!(request.expected, Expected::Internal(_)) {
                actions.push(Action::Reply(Peer::Client, id.failure(&cause)));
                request.release(&mut actions);
            }
        }
        actions
    }

    /// Sends a line that is no message to the log. If it was meant as a response, its request must not hang.
    pub(super) fn on_server_garbage<'a>(&self, line: &'a [u8], error_offset: usize) -> Vec<Action<'a>> {
        let mut actions = vec![Action::Log(line.into())];
        for id in Sniffer::response_ids_in(line) {
            let offset = thousands(error_offset);
            let cause = format!("The server's response is not valid JSON at byte {offset}. See stderr.");
            self.fail(&id, &cause, &mut actions);
        }
        actions
    }

    fn fail(&self, id: &Id, cause: &str, actions: &mut Vec<Action>) {
        let request = lock(&self.pending).remove(id);
        match request {
            Some(PendingRequest { expected: Expected::Internal(asker), .. }) => {
                asker.send(id.failure(cause)).ok();
            }
            Some(request) => {
                actions.push(Action::Reply(Peer::Client, id.failure(cause)));
                request.release(actions);
            }
            None => {}
        }
    }
}

fn too_long(sender: &str, len: usize, advice: &str) -> String {
    let len = thousands(len);
    let limit = MAX_MESSAGE_LEN >> 20;
    format!("The {sender} sent a message of {len} bytes; the limit is {limit} MiB. It was not kept. {advice}")
}

/// The response to a request whose handling panicked.
pub(crate) fn panic_response(id: &Id) -> Vec<u8> {
    id.failure("This call hit an internal error in freeboard; stderr has the details.")
}
