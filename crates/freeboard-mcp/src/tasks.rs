//! The tasks that calls became. Such a call is in flight until its result is fetched.

use std::collections::HashMap;

use freeboard_json::Value;
use freeboard_store::output_dirs::CallGuard;

use crate::calls::{Recent, Source};

/// A task that is complete and never fetched must not keep every later file. It ends after this many calls.
const CALLS_UNTIL_ABANDONED: u8 = 3;

pub(crate) type TaskId = Vec<u8>;

#[derive(Debug, Default)]
pub(crate) struct Tasks {
    known: Recent<TaskId, (Source, Option<CallGuard>)>,
    /// Those that are complete and hold a ticket, with the number of tool calls since.
    unfetched: HashMap<TaskId, u8>,
}

impl Tasks {
    pub(crate) fn start(&mut self, task: TaskId, source: Source, ticket: Option<CallGuard>) {
        self.known.insert(task, (source, ticket));
    }

    pub(crate) fn source(&self, task: Option<&TaskId>) -> Source {
        task.and_then(|task| self.known.entries.get(task))
            .map_or_else(Source::unknown, |(source, _)| source.clone())
    }

    pub(crate) fn completed(&mut self, task: TaskId) {
        if self.known.entries.get(&task).is_some_and(|(_, ticket)| ticket.is_some()) {
            self.unfetched.entry(task).or_default();
        }
    }

    /// Its source is still remembered, for a result can be fetched twice.
    pub(crate) fn finish(&mut self, task: &TaskId) -> Option<CallGuard> {
        self.known.entries.get_mut(task)?.1.take()
    }

    pub(crate) fn call_started(&mut self) {
        self.unfetched.values_mut().for_each(|calls| *calls += 1);
        for (task, _) in Vec::from_iter(self.unfetched.extract_if(|_, calls| *calls > CALLS_UNTIL_ABANDONED))
        {
            self.finish(&task);
        }
    }
}

/// The task that `holder` speaks of.
pub(crate) fn task_in(holder: Option<Value>) -> Option<TaskId> {
    Some(holder?.get("taskId")?.bytes()?.into_owned())
}
