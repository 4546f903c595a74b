//! The tasks that calls became. Such a call is in flight until its result is fetched.

use std::collections::HashMap;

use freeboard_json::Value;
use freeboard_store::output_dirs::CallGuard;

use super::pending::BoundedMap;
use crate::results::Source;

/// A task that is complete and never fetched must not keep every later file. It ends after this many calls.
const CALLS_UNTIL_ABANDONED: u8 = 3;

pub(super) type TaskId = Vec<u8>;

#[derive(Debug)]
struct Task {
    source: Source,
    guard: Option<CallGuard>,
}

#[derive(Debug, Default)]
pub(super) struct Tasks {
    known: BoundedMap<TaskId, Task>,
    /// Those that are complete and hold a guard, with the number of tool calls since.
    unfetched: HashMap<TaskId, u8>,
    /// Those of tasks that are no longer remembered. Dropping a guard writes to the disk, so a job does that.
    forgotten_guards: Vec<CallGuard>,
}

impl Tasks {
    pub(super) fn insert(&mut self, id: TaskId, source: Source, guard: Option<CallGuard>) {
        if let Some(Task { guard: Some(guard), .. }) = self.known.insert(id, Task { source, guard }) {
            self.forgotten_guards.push(guard);
        }
    }

    pub(super) fn source(&self, id: Option<&TaskId>) -> Source {
        id.and_then(|id| self.known.entries.get(id)).map_or_else(Source::unknown, |task| task.source.clone())
    }

    pub(super) fn mark_completed(&mut self, id: TaskId) {
        if self.known.entries.get(&id).is_some_and(|task| task.guard.is_some()) {
            self.unfetched.entry(id).or_default();
        }
    }

    /// The task's source is still remembered, since a result can be fetched twice.
    pub(super) fn take_guard(&mut self, id: &TaskId) -> Option<CallGuard> {
        self.known.entries.get_mut(id)?.guard.take()
    }

    /// Notes that a tool call starts. Returns the guards of the tasks that now count as abandoned.
    pub(super) fn count_call(&mut self) -> Vec<CallGuard> {
        for calls in self.unfetched.values_mut() {
            *calls += 1;
        }
        let abandoned = Vec::from_iter(self.unfetched.extract_if(|_, calls| *calls > CALLS_UNTIL_ABANDONED));
        let mut guards = std::mem::take(&mut self.forgotten_guards);
        guards.extend(abandoned.iter().filter_map(|(id, _)| self.take_guard(id)));
        guards
    }
}

/// The task that a task's state, or the parameters of a request, speak of.
pub(super) fn task_id_in(object: Option<Value>) -> Option<TaskId> {
    Some(object?.get("taskId")?.bytes()?.into_owned())
}

/// The state of the task that a call became, in either revision's spelling.
pub(super) fn task_state_in(result: Value) -> Option<Value> {
    let is_task = result.get("resultType").is_some_and(|kind| kind.is("task"));
    result.get("task").or(is_task.then_some(result))
}
