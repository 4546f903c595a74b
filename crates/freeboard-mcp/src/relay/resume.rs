//! Lets a relay that never saw a request treat its response as the one that saw it would have.

use freeboard_json::{Json, Value, array, compact};

use super::{Action, Relay};
use crate::message::Message;

/// The responses to these are not treated like the response to an unknown request.
const SPECIAL_METHODS: [&str; 6] =
    ["initialize", "tools/list", "resources/read", "prompts/get", "tasks/result", "tasks/get"];
/// The state travels in a header.
const MAX_STATE_LEN: usize = 2048;

impl Relay {
    /// The little that [`Self::resume`] needs of the requests in `root`, if it needs anything.
    pub fn resume_state(&self, root: Value) -> Option<Vec<u8>> {
        let has_policy =
            |name: Value| name.text().is_some_and(|name| self.policies.tools.contains_key(&*name));
        let is_special = |request: &Message| {
            SPECIAL_METHODS.iter().any(|method| request.has_method(method))
                || (request.has_method("tools/call") && request.param("name").is_some_and(has_policy))
        };
        let requests = Vec::from_iter(Message::all_in(root).filter(is_special).filter_map(abbreviate));
        (!requests.is_empty()).then(|| array(requests)).filter(|state| state.len() <= MAX_STATE_LEN)
    }

    /// Awaits the responses to the requests in a [`Self::resume_state`].
    #[must_use]
    pub fn resume(&self, state: &[u8]) -> Vec<Action<'static>> {
        let mut actions = Vec::new();
        let Ok(json) = Json::parse(state) else { return actions };
        for request in Message::all_in(json.root()) {
            if let Some(id) = request.id() {
                self.track(id, &request, None, &mut actions);
            }
        }
        actions
    }
}

fn abbreviate(request: Message) -> Option<String> {
    let kept =
        ["name", "taskId"].map(|key| Some(format!(r#""{key}":{}"#, compact(request.param(key)?.raw()))));
    let cursor = request.param("cursor").map(|_| r#""cursor":"""#.into());
    let params = Vec::from_iter(kept.into_iter().flatten().chain(cursor)).join(",");
    let method = compact(request.method?.raw());
    Some(format!(r#"{{"id":{},"method":{method},"params":{{{params}}}}}"#, request.id()?.as_json()))
}
