//! Lets a relay that never saw a request treat its answer as the one that did would have.

use freeboard_json::{Json, Value, compact};

use super::Relay;
use crate::message::Message;

const WITH_OWN_TREATMENT: [&str; 6] =
    ["initialize", "tools/list", "resources/read", "prompts/get", "tasks/result", "tasks/get"];
/// A reminder travels in a header.
const MAX_LEN: usize = 2048;

impl Relay {
    /// The little that matters of the requests in `root`, if any needs other treatment than an unknown one.
    pub fn reminder(&self, root: Value) -> Option<Vec<u8>> {
        let has_own_settings =
            |name: Value| name.text().is_some_and(|name| self.engine.policies().tools.contains_key(&*name));
        let matters = |request: &Message| {
            WITH_OWN_TREATMENT.iter().any(|method| request.calls(method))
                || (request.calls("tools/call") && request.param("name").is_some_and(has_own_settings))
        };
        let short = |request: Message| {
            let kept = ["name", "taskId"]
                .map(|key| Some(format!(r#""{key}":{}"#, compact(request.param(key)?.raw()))));
            let cursor = request.param("cursor").map(|_| r#""cursor":"""#.into());
            let params = Vec::from_iter(kept.into_iter().flatten().chain(cursor)).join(",");
            let (id, method) = (request.id()?, compact(request.method?.raw()));
            Some(format!(r#"{{"id":{},"method":{method},"params":{{{params}}}}}"#, id.as_json()))
        };
        let requests = Vec::from_iter(Message::all_in(root).filter(matters).filter_map(short));
        (!requests.is_empty())
            .then(|| freeboard_json::array(requests))
            .filter(|reminder| reminder.len() <= MAX_LEN)
    }

    /// Awaits the answers to the requests of a [`Self::reminder`].
    pub fn remind(&self, reminder: &[u8]) {
        let Ok(json) = Json::parse(reminder) else { return };
        for request in Message::all_in(json.root()) {
            request.id().into_iter().for_each(|id| self.start(id, &request, None));
        }
    }
}
