//! What the server sends: each result goes through the gate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use freeboard_json::{Json, Kind, Splice, Token, Value, tokens, unescape};
use freeboard_store::output_dirs::CallGuard;
use freeboard_util::sync::lock;

use super::failures::{fault, release};
use super::{Out, Relay, Sink};
use crate::accounts::{self, Sent};
use crate::calls::{Call, Expected, Source};
use crate::message::Message;
use crate::tasks::task_in;
use crate::{alone, catalog, results};

impl Relay {
    /// Passes on a line from the server, with each result in it capped.
    pub fn server_sent(&self, line: &[u8], sink: Sink) {
        let json = match Json::parse(line) {
            Ok(json) if Message::all_in(json.root()).any(|message| message.is_one()) => json,
            _ if line.trim_ascii().is_empty() => return,
            // A server that died in the middle of a line fails its calls with the end of its log.
            Err(_) if !line.ends_with(b"\n") => return sink(Out::Log(line)),
            parsed => return self.divert(line, parsed.err().map_or(0, |fault| fault.offset), sink),
        };
        let (root, mut batches, mut tickets) = (json.root(), Vec::new(), Vec::new());
        let (mut splice, mut sent) = (Splice::new(root), Vec::new());
        for message in Message::all_in(root) {
            if message.calls("notifications/tools/list_changed") {
                self.catalog.forget();
            }
            let id = message.answered_id();
            if root.kind() == Kind::Object && id.as_ref().is_some_and(|id| self.questions.take(id, line)) {
                return;
            }
            let mut call = id.as_ref().and_then(|id| lock(&self.calls).finish(id));
            tickets.extend(self.ticket_ended_by(&message, call.as_mut()));
            let changed = catch_unwind(AssertUnwindSafe(|| self.changed(&message, call.as_ref())));
            let changed = changed.unwrap_or_else(|_| id.as_ref().map(fault));
            changed.as_deref().inspect(|changed| splice.replace(message.whole, *changed));
            let Some(Call { expected, batch, .. }) = call else { continue };
            batches.extend(batch);
            let result = message.result;
            match expected {
                // A call that becomes a task is counted when its result comes.
                Expected::Result(source) if result.and_then(as_task).is_none() => {
                    sent.push(Sent { source, original: message.whole, changed });
                }
                Expected::TaskState(source) if result.is_some_and(|state| state.get("result").is_some()) => {
                    sent.push(Sent { source, original: message.whole, changed });
                }
                Expected::Capabilities => {
                    result
                        .and_then(accounts::server_name)
                        .inspect(|name| self.engine.store().stats().set_server_name(name));
                }
                _ => {}
            }
        }
        if self.catalog.hides_any() {
            self.catalog.warning().inspect(|warning| sink(Out::Log(warning.as_bytes())));
        }
        let changed = (!splice.is_empty()).then(|| splice.finish());
        let answers: Vec<_> = tickets.into_iter().filter_map(CallGuard::answer).collect();
        match batches.pop_if(|_| root.kind() == Kind::Array) {
            Some(batch) => drop(
                batch.join(changed.as_deref().unwrap_or(root.raw())).inspect(|all| sink(Out::Client(all))),
            ),
            None => sink(Out::Client(changed.as_deref().unwrap_or(line))),
        }
        batches.into_iter().for_each(|batch| release(Some(batch), sink));
        let stats = self.engine.store().stats();
        sent.iter().filter(|_| stats.is_enabled()).for_each(|sent| sent.record(stats));
        // The last answer is the latest response, and stands for the whole batch.
        if let Some(latest) = answers.into_iter().last() {
            latest.names(tokens(root.raw()).filter_map(|token| {
                if let Token::String(text) = token { Some(unescape(text)) } else { None }
            }));
        }
    }

    /// The ticket of the call or task that `message` ends. A call that becomes a task hands its ticket on.
    fn ticket_ended_by(&self, message: &Message, call: Option<&mut Call>) -> Option<CallGuard> {
        let is_over = |state: Value| {
            state.get("result").is_some()
                || state.get("status").is_some_and(|status| status.is("failed") || status.is("cancelled"))
        };
        let completed = [message.result, message.params]
            .into_iter()
            .flatten()
            .filter(|state| state.get("status").is_some_and(|status| status.is("completed")));
        completed.filter_map(|state| task_in(Some(state))).for_each(|task| lock(&self.tasks).completed(task));
        let task = match call {
            Some(Call { expected: Expected::Result(_), task: Some(task), .. }) => task.clone(),
            Some(Call { expected: Expected::Result(source), ticket, .. }) => {
                let Some(task) = task_in(message.result.and_then(as_task)) else { return ticket.take() };
                lock(&self.tasks).start(task.clone(), source.clone(), ticket.take());
                message.result.is_some_and(is_over).then_some(task)?
            }
            Some(call) => call.task.clone().filter(|_| message.result.is_none_or(is_over))?,
            None => task_in(message.params.filter(|&state| is_over(state)))?,
        };
        lock(&self.tasks).finish(&task)
    }

    /// The message as the client should get it, if that is not as it came.
    fn changed(&self, message: &Message, call: Option<&Call>) -> Option<Vec<u8>> {
        let mut splice = Splice::new(message.whole);
        let unknown = call.is_none().then(|| Expected::Result(Source::guessed(message.result)));
        match call.map(|call| &call.expected).or(unknown.as_ref())? {
            _ if message.calls("notifications/tasks") => {
                let source = lock(&self.tasks).source(task_in(message.params).as_ref());
                results::cap_task(message.params?, &source, &self.engine, &mut splice);
            }
            Expected::Result(source) => {
                if let Some(state) = message.result.and_then(as_task) {
                    results::cap_task(state, source, &self.engine, &mut splice);
                }
                results::cap(message.result, message.error, source, &self.engine, &mut splice);
            }
            Expected::TaskState(source) => match message.result {
                Some(state) => results::cap_task(state, source, &self.engine, &mut splice),
                None => results::cap(None, message.error, source, &self.engine, &mut splice),
            },
            &Expected::Tools { is_first_page, is_stateless } => match message.result {
                Some(page) => self.catalog.extend(page, is_first_page, self.engine.policies(), &mut splice),
                None if is_first_page && message.lacks_method() => {
                    return Some(message.id()?.result(&alone::tools(is_stateless)));
                }
                None => {}
            },
            Expected::Capabilities => catalog::announce_tools(message.result?, &mut splice),
            Expected::Nothing => {}
        }
        (!splice.is_empty()).then(|| splice.finish())
    }
}

/// The task that a call became, in either revision's spelling.
fn as_task(result: Value) -> Option<Value> {
    let is_task = result.get("resultType").is_some_and(|kind| kind.is("task"));
    result.get("task").or(is_task.then_some(result))
}
