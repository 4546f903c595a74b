//! What the client sends: passed on, or answered here.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use freeboard_json::{Json, Kind, Splice, Value};
use freeboard_util::sync::lock;
use freeboard_view::READ_TOOL;

use super::failures::{fault, release};
use super::{Job, Out, Relay, Sink};
use crate::calls::{Source, SplitBatch};
use crate::message::{Id, Message, PARSE_ERROR};
use crate::{Pages, alone, read_tool, results};

impl Relay {
    /// Passes on a message or batch from the client, less the requests that it returns as a job.
    pub fn client_sent(&self, line: &[u8], sink: Sink) -> Option<Job> {
        self.client_sent_parsed(line, Json::parse(line).ok().as_ref(), sink)
    }

    /// The same for a caller that has the `json` of the line, if that is any.
    pub fn client_sent_parsed(&self, line: &[u8], json: Option<&Json>, sink: Sink) -> Option<Job> {
        let Some(json) = json else {
            // A server may read what we cannot, and find a hidden tool in it.
            if self.has_server && !self.catalog.hides_any() {
                sink(Out::Server(line));
            } else if !line.trim_ascii().is_empty() {
                sink(Out::Client(&Id::of(b"null").error(PARSE_ERROR, "The message is not JSON")));
            }
            return None;
        };
        if let Some(redirected) = self.catalog.redirected(json.root()) {
            return self.client_sent(&redirected, sink);
        }
        if Message::of(json.root()).is_from_gemini_cli() {
            self.is_gemini_cli.store(true, Ordering::Relaxed);
        }
        let is_own = |message: &Message| {
            (message.request_id().is_some() && (!self.has_server || message.calls_tool(READ_TOOL)))
                || self.catalog.takes(message, json.root().kind() == Kind::Array)
        };
        let (own, theirs): (Vec<_>, Vec<_>) = Message::all_in(json.root()).partition(is_own);
        let awaits_server = theirs.iter().any(|message| message.request_id().is_some());
        let batch = (awaits_server && !own.is_empty()).then(Arc::<SplitBatch>::default);
        let mut unclaimed = batch.clone();
        for message in theirs.iter().filter(|message| message.method.is_some()) {
            if let Some(id) = message.id() {
                self.start(id, message, unclaimed.take());
            } else if let Some(id) = message.cancelled_id() {
                let batch = lock(&self.calls).cancel(id);
                release(batch, sink);
            }
        }
        let as_array =
            |messages: &[Message]| freeboard_json::array(messages.iter().map(|message| message.whole.raw()));
        if self.failure.get().is_some() {
            self.fail_pending(sink);
        } else if own.is_empty() {
            sink(Out::Server(line));
        } else if !theirs.is_empty() {
            sink(Out::Server(&as_array(&theirs)));
        }
        let requests = || if json.root().kind() == Kind::Array { as_array(&own) } else { line.to_vec() };
        (!own.is_empty()).then(|| Job { requests: requests(), batch })
    }

    /// Answers the requests of `job`.
    pub fn work(&self, job: &Job, sink: Sink) {
        let Ok(json) = Json::parse(&job.requests) else { return };
        let answer = |request: Message| {
            let id = request.id()?;
            let answer = || {
                let is_read = request.calls_tool(READ_TOOL);
                if is_read && json.root().kind() == Kind::Object && self.is_read_of_far_store(&request, sink)
                {
                    self.pass_on(&id, &request, sink);
                    None
                } else if is_read {
                    Some(read_tool::answer(
                        &id,
                        &request,
                        &self.engine,
                        self.is_gemini_cli.load(Ordering::Relaxed),
                    ))
                } else if self.has_server {
                    self.answer_for_catalog(&id, &request, sink)
                } else {
                    Some(alone::answer(&id, &request))
                }
            };
            catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|_| Some(fault(&id)))
        };
        let mut answers = Message::all_in(json.root()).filter_map(answer);
        let reply = match (&job.batch, json.root().kind()) {
            (Some(batch), _) => batch.join(&freeboard_json::array(answers)),
            (None, Kind::Array) => Some(freeboard_json::array(answers)),
            (None, _) => answers.next(),
        };
        reply.inspect(|reply| sink(Out::Client(reply)));
    }

    fn answer_for_catalog(&self, id: &Id, request: &Message, sink: Sink) -> Option<Vec<u8>> {
        let answer = self.catalog.answer(id, request, &self.engine, &|params| self.list_page(params, sink));
        self.catalog.warning().inspect(|warning| sink(Out::Log(warning.as_bytes())));
        let Some(answer) = answer else {
            self.pass_on(id, request, sink);
            return None;
        };
        let Ok(json) = Json::parse(&answer) else { return Some(answer) };
        let (message, mut splice) = (Message::of(json.root()), Splice::new(json.root()));
        match message.error.and_then(|error| error.get("message")?.bytes()) {
            // Few clients show why a list failed.
            Some(cause) if request.calls("tools/list") => sink(Out::Log(&cause)),
            _ if request.calls("tools/list") => {}
            _ => results::cap(message.result, None, &Source::unknown(), &self.engine, &mut splice),
        }
        Some(splice.finish())
    }

    fn pass_on(&self, id: &Id, request: &Message, sink: Sink) {
        self.start(id.clone(), request, None);
        match self.failure.get() {
            Some(_) => self.fail_pending(sink),
            None => sink(Out::Server(request.whole.raw())),
        }
    }

    /// Whether the handle that `read` names is unknown here, and the server is a freeboard that may have it.
    fn is_read_of_far_store(&self, read: &Message, sink: Sink) -> bool {
        let ask = || {
            let response = self.list_page(&Pages::like(read).next_params()?, sink).ok()?;
            self.catalog.note_first_page(Message::of(Json::parse(&response).ok()?.root()).result?);
            self.catalog.server_reads()
        };
        let known = self.catalog.server_reads().or((!self.is_remote).then_some(false));
        let handle =
            read.param("arguments").and_then(|arguments| arguments.get("handle")).and_then(Value::text);
        known != Some(false)
            && handle.is_some_and(|handle| self.engine.is_unknown_handle(&handle))
            && known.or_else(ask) == Some(true)
    }

    fn list_page(&self, params: &str, sink: Sink) -> Result<Vec<u8>, String> {
        let answer = self.questions.ask("tools/list", params, || self.failure.get().is_some(), sink);
        let timed_out = || "[freeboard] The server did not list its tools in time.".into();
        answer.ok_or_else(|| self.failure.get().cloned().unwrap_or_else(timed_out))
    }
}
