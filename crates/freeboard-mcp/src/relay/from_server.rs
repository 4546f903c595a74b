//! What the server sends: each response is matched with its request, and marked if it needs the engine.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use freeboard_engine::Engine;
use freeboard_json::{Json, Kind, Splice, Token, Value, tokens, unescape};
use freeboard_store::output_dirs::CallGuard;
use freeboard_store::stats::UsageStats;
use freeboard_util::sync::lock;

use super::pending::{Expected, PendingRequest, SplitBatch};
use super::tasks::{task_id_in, task_state_in};
use super::{Action, Job, Peer, Relay, panic_response};
use crate::message::Message;
use crate::results::{self, Payload, Source};
use crate::{catalog, standalone, stats};

/// A line from the server whose messages have been matched with their requests.
#[derive(Debug)]
pub struct ServerMessages<'a> {
    line: &'a [u8],
    json: Json<'a>,
    /// One for each message.
    outcomes: Vec<MessageOutcome>,
    /// The split batches that these messages answer a part of.
    batches: Vec<Arc<SplitBatch>>,
    /// Those of the tool calls that these messages end.
    guards: Vec<CallGuard>,
}

/// Messages that have been sent to the client. Counting waits until then, so that it adds nothing to a call.
#[derive(Debug)]
pub struct Delivered<'a> {
    json: Json<'a>,
    outcomes: Vec<MessageOutcome>,
}

/// What becomes of one message.
#[derive(Debug, Default)]
struct MessageOutcome {
    replacement: Option<Vec<u8>>,
    /// Where it carries a result, and where that comes from.
    result: Option<(Carrier, Source)>,
    needs_engine: bool,
    /// Whether it ends a call, as the usage counters see it.
    is_counted: bool,
}

/// The kinds of message that carry a result.
#[derive(Clone, Copy, Debug)]
enum Carrier {
    Response,
    /// The response to `tasks/get`.
    TaskState,
    /// `notifications/tasks`.
    TaskNotification,
}

impl Carrier {
    fn payloads<'a>(self, message: &Message<'a>) -> impl Iterator<Item = Payload<'a>> + use<'a> {
        let Message { result, error, params, .. } = *message;
        let (task_state, direct) = match self {
            Self::Response => (result.and_then(task_state_in), Some(Payload { result, error })),
            Self::TaskState if result.is_some() => (result, None),
            Self::TaskState => (None, Some(Payload { result, error })),
            Self::TaskNotification => (params, None),
        };
        task_state.map(Payload::of_task).into_iter().chain(direct)
    }
}

impl Relay {
    /// Decides what to do with a line from the server.
    #[must_use]
    pub fn on_server<'a>(&self, line: &'a [u8]) -> Vec<Action<'a>> {
        let json = match Json::parse(line) {
            Ok(json) if Message::all_in(json.root()).any(|message| message.is_json_rpc()) => json,
            _ if line.trim_ascii().is_empty() => return Vec::new(),
            // A server that died in the middle of a line fails its calls with the end of its log.
            Err(_) if !line.ends_with(b"\n") => return vec![Action::Log(line.into())],
            parsed => return self.on_server_garbage(line, parsed.err().map_or(0, |error| error.offset)),
        };
        let mut actions = Vec::new();
        let mut outcomes = Vec::new();
        let mut batches = Vec::new();
        let mut guards = Vec::new();
        for message in Message::all_in(json.root()) {
            if message.has_method("notifications/tools/list_changed") {
                self.catalog.invalidate();
            }
            let mut request = message.response_id().and_then(|id| lock(&self.pending).remove(&id));
            match request.as_ref().map(|request| &request.expected) {
                Some(Expected::Internal(asker)) => {
                    asker.send(message.whole.raw().into()).ok();
                    if json.root().kind() == Kind::Object {
                        return actions;
                    }
                }
                Some(Expected::Capabilities) => {
                    if let Some(name) = message.result.and_then(stats::server_name) {
                        actions.push(Action::Run(Job::NameServer(name.into())));
                    }
                }
                _ => {}
            }
            guards.extend(self.guard_ended_by(&message, request.as_mut()));
            batches.extend(request.as_mut().and_then(|request| request.batch.take()));
            let expected = request.map(|request| request.expected);
            let outcome = catch_unwind(AssertUnwindSafe(|| self.outcome(&message, expected)));
            outcomes.push(outcome.unwrap_or_else(|_| MessageOutcome {
                replacement: message.response_id().as_ref().map(panic_response),
                ..MessageOutcome::default()
            }));
        }
        if let Some(warning) = self.catalog.take_warning() {
            actions.push(Action::Log(warning.into_bytes().into()));
        }
        let messages = ServerMessages { line, json, outcomes, batches, guards };
        if messages.outcomes.iter().any(|outcome| outcome.needs_engine) {
            actions.push(Action::Run(Job::Cap(messages)));
        } else {
            messages.deliver(&mut actions);
        }
        actions
    }

    /// `expected` is `None` for a message that answers no request which is known here.
    fn outcome(&self, message: &Message, expected: Option<Expected>) -> MessageOutcome {
        let (carrier, source, is_counted) = match expected {
            None if message.has_method("notifications/tasks") => {
                let source = lock(&self.tasks).source(task_id_in(message.params).as_ref());
                (Carrier::TaskNotification, source, false)
            }
            None | Some(Expected::Internal(_)) => (Carrier::Response, Source::guessed(message.result), false),
            // A call that becomes a task is counted when its result comes.
            Some(Expected::Result(source)) => {
                (Carrier::Response, source, message.result.and_then(task_state_in).is_none())
            }
            Some(Expected::TaskState(source)) => (
                Carrier::TaskState,
                source,
                message.result.is_some_and(|state| state.get("result").is_some()),
            ),
            Some(expected) => {
                return MessageOutcome {
                    replacement: self.with_local_tools(message, &expected),
                    ..MessageOutcome::default()
                };
            }
        };
        let needs_engine =
            carrier.payloads(message).any(|payload| results::needs_engine(payload, &source, &self.policies));
        MessageOutcome { replacement: None, result: Some((carrier, source)), needs_engine, is_counted }
    }

    /// `response` with freeboard's tools listed or announced in it. `None` if that changes nothing.
    fn with_local_tools(&self, response: &Message, expected: &Expected) -> Option<Vec<u8>> {
        let mut splice = Splice::new(response.whole);
        match (expected, response.result) {
            (&Expected::Tools { is_first_page, shows_apps, .. }, Some(page)) => {
                self.catalog.rewrite_page(page, is_first_page, shows_apps, &self.policies, &mut splice);
            }
            (&Expected::Tools { is_first_page: true, is_stateless, .. }, None)
                if response.is_method_not_found() =>
            {
                return Some(response.id()?.result(&standalone::tools(is_stateless)));
            }
            (Expected::Capabilities, Some(result)) => catalog::announce_tools(result, &mut splice),
            _ => {}
        }
        (!splice.is_empty()).then(|| splice.finish())
    }

    /// The guard of the call or task that `message` ends. A call that becomes a task hands its guard on.
    fn guard_ended_by(&self, message: &Message, request: Option<&mut PendingRequest>) -> Option<CallGuard> {
        let has_status = |state: Value, status| state.get("status").is_some_and(|value| value.is(status));
        let is_over = |state: Value| {
            state.get("result").is_some() || has_status(state, "failed") || has_status(state, "cancelled")
        };
        for state in [message.result, message.params].into_iter().flatten() {
            if has_status(state, "completed")
                && let Some(task) = task_id_in(Some(state))
            {
                lock(&self.tasks).mark_completed(task);
            }
        }
        let task = match request {
            Some(PendingRequest { expected: Expected::Result(_), task: Some(task), .. }) => task.clone(),
            Some(PendingRequest { expected: Expected::Result(source), guard, .. }) => {
                let Some(task) = task_id_in(message.result.and_then(task_state_in)) else {
                    return guard.take();
                };
                lock(&self.tasks).insert(task.clone(), source.clone(), guard.take());
                message.result.is_some_and(is_over).then_some(task)?
            }
            Some(request) => request.task.clone().filter(|_| message.result.is_none_or(is_over))?,
            None => task_id_in(message.params.filter(|&state| is_over(state)))?,
        };
        lock(&self.tasks).take_guard(&task)
    }
}

impl<'a> ServerMessages<'a> {
    /// Does the work of [`Job::Cap`], and returns the steps that follow it.
    pub(crate) fn cap(mut self, engine: &Engine) -> Vec<Action<'a>> {
        for (message, outcome) in Message::all_in(self.json.root()).zip(&mut self.outcomes) {
            let MessageOutcome { needs_engine: true, result: Some((carrier, source)), .. } = outcome else {
                continue;
            };
            let cap = || {
                let mut splice = Splice::new(message.whole);
                for payload in carrier.payloads(&message) {
                    results::cap(payload, source, engine, &mut splice);
                }
                (!splice.is_empty()).then(|| splice.finish())
            };
            outcome.replacement = catch_unwind(AssertUnwindSafe(cap))
                .unwrap_or_else(|_| message.response_id().as_ref().map(panic_response));
        }
        let mut actions = Vec::new();
        self.deliver(&mut actions);
        actions
    }

    /// Adds the steps that bring the messages to the client.
    fn deliver(self, actions: &mut Vec<Action<'a>>) {
        let changed = self.with_replacements();
        let Self { line, json, outcomes, mut batches, guards } = self;
        let needs_record = !guards.is_empty() || outcomes.iter().any(|outcome| outcome.is_counted);
        if !guards.is_empty() {
            actions.push(Action::Run(Job::EndCalls(guards)));
        }
        match (batches.pop_if(|_| json.root().kind() == Kind::Array), changed) {
            (Some(batch), changed) => {
                if let Some(whole) = batch.join(changed.as_deref().unwrap_or(json.root().raw())) {
                    actions.push(Action::Replace(Peer::Client, whole));
                }
            }
            (None, Some(changed)) => actions.push(Action::Replace(Peer::Client, changed)),
            (None, None) => actions.push(Action::Forward(Peer::Client, line)),
        }
        actions.extend(batches.iter().filter_map(|batch| batch.release()));
        if needs_record {
            actions.push(Action::Run(Job::Record(Delivered { json, outcomes })));
        }
    }

    /// `None` if no message is replaced.
    fn with_replacements(&self) -> Option<Vec<u8>> {
        if self.outcomes.iter().all(|outcome| outcome.replacement.is_none()) {
            return None;
        }
        let mut splice = Splice::new(self.json.root());
        for (message, outcome) in Message::all_in(self.json.root()).zip(&self.outcomes) {
            if let Some(replacement) = &outcome.replacement {
                splice.replace(message.whole, replacement.as_slice());
            }
        }
        Some(splice.finish())
    }
}

impl Delivered<'_> {
    pub(crate) fn count(&self, usage: &UsageStats) {
        for (message, outcome) in Message::all_in(self.json.root()).zip(&self.outcomes) {
            if let MessageOutcome { is_counted: true, result: Some((_, source)), replacement, .. } = outcome {
                stats::record(usage, source, &message, replacement.as_deref());
            }
        }
    }

    /// Every string that the server sent, any of which may name a file.
    pub(crate) fn strings(&self) -> impl Iterator<Item = Cow<'_, [u8]>> {
        tokens(self.json.root().raw()).filter_map(|token| match token {
            Token::String(escaped) => Some(unescape(escaped)),
            _ => None,
        })
    }
}
