//! Lets a relay that never saw a request treat its response as the one that saw it would have.

use freeboard_json::{Json, Value, array, compact};
use freeboard_util::sync::lock;

use super::pending::{Expected, PendingRequest};
use super::sources::called_tool;
use super::{Action, Relay};
use crate::apps::Audience;
use crate::message::Message;

/// The responses to these are not treated like the response to an unknown request.
const SPECIAL_METHODS: [&str; 6] =
    ["initialize", "tools/list", "resources/read", "prompts/get", "tasks/result", "tasks/get"];
/// The state travels in a header.
const MAX_STATE_LEN: usize = 2048;
/// How the state says that a result is not for the model alone. The relay that resumes may not know the tool.
const AUDIENCES: [(Audience, &str); 2] = [(Audience::ModelAndApp, "both"), (Audience::App, "app")];

impl Relay {
    /// The little that [`Self::resume`] needs of the requests in `root`, if it needs anything.
    pub fn resume_state(&self, root: Value) -> Option<Vec<u8>> {
        let is_special = |request: &Message| {
            let has_policy = || self.policies.tools.contains_key(&*called_tool(request, self).0);
            SPECIAL_METHODS.iter().any(|method| request.has_method(method))
                || (request.has_method("tools/call")
                    && (has_policy() || self.audience_of(request) != Audience::Model))
        };
        let special = Message::all_in(root).filter(is_special);
        let requests = Vec::from_iter(special.filter_map(|request| self.abbreviate(&request)));
        (!requests.is_empty()).then(|| array(requests)).filter(|state| state.len() <= MAX_STATE_LEN)
    }

    /// Awaits the responses to the requests in a [`Self::resume_state`].
    #[must_use]
    pub fn resume(&self, state: &[u8]) -> Vec<Action<'static>> {
        let mut actions = Vec::new();
        let Ok(json) = Json::parse(state) else { return actions };
        for request in Message::all_in(json.root()) {
            let Some(id) = request.id() else { continue };
            self.track(id.clone(), &request, None, &mut actions);
            let is_named = |name| request.whole.get("audience").is_some_and(|given| given.is(name));
            if let Some(&(audience, _)) = AUDIENCES.iter().find(|(_, name)| is_named(name))
                && let Some(PendingRequest { expected: Expected::Result(source), .. }) =
                    lock(&self.pending).get_mut(&id)
            {
                source.audience = audience;
            }
        }
        actions
    }

    fn audience_of(&self, request: &Message) -> Audience {
        if request.has_method("tools/call") {
            self.source_of_call(request)
        } else {
            self.source_of_read(request)
        }
        .audience
    }

    fn abbreviate(&self, request: &Message) -> Option<String> {
        let (_, params) = called_tool(request, self);
        let kept =
            ["name", "taskId"].map(|key| Some(format!(r#""{key}":{}"#, compact(params?.field(key)?.raw()))));
        let cursor = request.param("cursor").map(|_| r#""cursor":"""#.into());
        let params = Vec::from_iter(kept.into_iter().flatten().chain(cursor)).join(",");
        let method = compact(request.method?.raw());
        let audience = AUDIENCES.iter().find(|(audience, _)| *audience == self.audience_of(request));
        let audience = audience.map(|(_, name)| format!(r#","audience":"{name}""#)).unwrap_or_default();
        Some(format!(
            r#"{{"id":{},"method":{method},"params":{{{params}}}{audience}}}"#,
            request.id()?.as_json()
        ))
    }
}
