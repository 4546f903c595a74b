//! Sees to it that a call gets an answer when the server's cannot be given.

use std::sync::Arc;

use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::format::thousands;
use freeboard_util::sync::lock;

use super::{Out, Relay, Sink};
use crate::Sniffer;
use crate::calls::SplitBatch;
use crate::message::{INTERNAL_ERROR, Id};

impl Relay {
    /// Fails the calls that a message from the server, too large to hold, belongs to.
    pub fn server_sent_too_much(&self, sniffer: Sniffer, len: usize, sink: Sink) {
        let notice = too_large("server", len, "Ask for less at a time.");
        sink(Out::Log(notice.as_bytes()));
        for envelope in sniffer.finish() {
            match envelope.id {
                Some(id) if envelope.has_method => sink(Out::Server(&id.error(INTERNAL_ERROR, &notice))),
                Some(id) => self.fail(&id, &notice, sink),
                None => {}
            }
        }
    }

    /// Fails the calls that a message from the client, too large to hold, belongs to.
    pub(crate) fn client_sent_too_much(&self, sniffer: Sniffer, len: usize, sink: Sink) {
        let notice = too_large("client", len, "Send less at a time.");
        sink(Out::Log(notice.as_bytes()));
        for envelope in sniffer.finish() {
            let Some(error) = envelope.id.map(|id| id.error(INTERNAL_ERROR, &notice)) else { continue };
            sink(if envelope.has_method { Out::Client(&error) } else { Out::Server(&error) });
        }
    }

    /// Fails the calls in flight, and all later ones, with `how` the server ended and the end of its log.
    pub fn server_ended(&self, how: &str, log: &str, sink: Sink) {
        let with_log = |len: usize| match log[log.ceil_char_boundary(log.len().saturating_sub(len))..].trim()
        {
            "" => format!("[freeboard] The server {how} before it answered."),
            end => format!("[freeboard] The server {how} before it answered. The end of its stderr:\n{end}"),
        };
        let policies = self.engine.policies();
        let fits = |notice: &String| {
            policies.tools.values().chain([&policies.default]).all(|it| it.budget.holds(&[notice]))
        };
        let mut lengths = std::iter::successors(Some(log.len()), |len| Some(len / 2));
        self.failure.get_or_init(|| {
            lengths
                .find_map(|len| Some(with_log(len)).filter(|notice| len == 0 || fits(notice)))
                .unwrap_or_default()
        });
        self.questions.abandon();
        self.fail_pending(sink);
    }

    /// Sends a line that is no message to the log. If it was meant as an answer, its call must not hang.
    pub(super) fn divert(&self, line: &[u8], fault_offset: usize, sink: Sink) {
        sink(Out::Log(line));
        for id in Sniffer::answers_in(line) {
            let offset = thousands(fault_offset);
            let notice = format!(
                "[freeboard] The server's answer is not valid JSON at byte {offset}. It went to stderr."
            );
            self.fail(&id, &notice, sink);
        }
    }

    fn fail(&self, id: &Id, notice: &str, sink: Sink) {
        self.questions.take(id, &id.error(INTERNAL_ERROR, notice));
        let Some(call) = lock(&self.calls).finish(id) else { return };
        sink(Out::Client(&id.error(INTERNAL_ERROR, notice)));
        release(call.batch, sink);
    }

    pub(super) fn fail_pending(&self, sink: Sink) {
        self.abandon(self.failure.get().map_or("", String::as_str), sink);
    }

    /// Fails the calls in flight with `notice`.
    pub fn abandon(&self, notice: &str, sink: Sink) {
        let pending = lock(&self.calls).finish_all();
        for (id, call) in pending {
            sink(Out::Client(&id.error(INTERNAL_ERROR, notice)));
            release(call.batch, sink);
        }
    }
}

/// Lets the relay's own answers to a batch go without the server's, which will not come as an array.
pub(super) fn release(batch: Option<Arc<SplitBatch>>, sink: Sink) {
    batch.and_then(|batch| batch.join(b"[]")).inspect(|answers| sink(Out::Client(answers)));
}

fn too_large(sender: &str, len: usize, way_out: &str) -> String {
    let (len, limit) = (thousands(len), MAX_MESSAGE_LEN >> 20);
    format!(
        "[freeboard] The {sender} sent a message of {len} bytes; the limit is {limit} MiB. It was not kept. {way_out}"
    )
}

pub(super) fn fault(id: &Id) -> Vec<u8> {
    id.error(INTERNAL_ERROR, "[freeboard] This call met a fault in freeboard itself; stderr has the details.")
}
