//! What a request says of how its result is to be treated.

use std::borrow::Cow;

use freeboard_json::Value;
use freeboard_store::Origin;
use freeboard_util::text::decode_lossy;

use super::Relay;
use crate::apps::Audience;
use crate::catalog::CALL_TOOL;
use crate::message::Message;
use crate::results::{ContentLayout, Source};

/// How much of a call's arguments is kept with its stored result.
const MAX_ARGUMENTS_LEN: usize = 256;

impl Relay {
    pub(super) fn source_of_call(&self, call: &Message) -> Source {
        let (name, params) = called_tool(call, self);
        let arguments =
            if self.policies.of(&name).is_stored { start_of_arguments(params) } else { "".into() };
        let shows_apps = self.shows_apps(call);
        Source {
            layout: ContentLayout::Tool,
            origin: Origin::new(&name, &arguments),
            audience: if shows_apps { self.catalog.audience(&name) } else { Audience::Model },
            shows_apps,
            unlisted_schema: self.catalog.unlisted_schema(&name),
            tool: Some(name.into()),
        }
    }

    pub(super) fn source_of_read(&self, read: &Message) -> Source {
        Source {
            layout: ContentLayout::Resource,
            origin: Origin::new("resources/read", &text_of(read.params, "uri")),
            audience: if self.catalog.is_page_read(read) { Audience::App } else { Audience::Model },
            ..Source::unknown()
        }
    }
}

pub(super) fn source_of_prompt(request: &Message) -> Source {
    let detail = format!("{} {}", text_of(request.params, "name"), start_of_arguments(request.params));
    Source { layout: ContentLayout::Prompt, origin: Origin::new("prompts/get", &detail), ..Source::unknown() }
}

/// The name of the tool whose settings apply to `call`, and the object that holds its arguments.
///
/// The server may be another freeboard, whose `freeboard_call` stands for the tool that it names.
pub(super) fn called_tool<'a>(call: &Message<'a>, relay: &Relay) -> (Cow<'a, str>, Option<Value<'a>>) {
    let inner = call.param("arguments").filter(|_| call.calls_tool(CALL_TOOL));
    let params =
        inner.filter(|_| relay.policies.tools.contains_key(&*text_of(inner, "name"))).or(call.params);
    (text_of(params, "name"), params)
}

fn text_of<'a>(params: Option<Value<'a>>, key: &str) -> Cow<'a, str> {
    params.and_then(|params| params.get(key)?.text()).unwrap_or_default()
}

fn start_of_arguments(params: Option<Value<'_>>) -> Cow<'_, str> {
    let raw = params.and_then(|params| params.field("arguments")).map_or(&[][..], Value::raw);
    decode_lossy(&raw[..raw.len().min(MAX_ARGUMENTS_LEN)])
}
