//! MCP Apps, and OpenAI's Apps SDK before it: what a server sends for a widget, which the model does not read.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use freeboard_json::{Kind, Value};

use crate::message::Message;
use crate::protocol::meta;

const EXTENSION: &str = "io.modelcontextprotocol/ui";
const PAGE_SCHEME: &str = "ui://";
/// Without white space or quotes, in lower case: the extension's type, and those of its forerunners.
const PAGE_TYPES: [&str; 4] =
    [";profile=mcp-app", "text/html+skybridge", "text/html+mcp", "application/vnd.mcp-ui."];
/// A server that keeps inventing names must not fill the memory.
const MAX_REMEMBERED: usize = 100_000;

/// Who gets a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Audience {
    /// The model may be shown any of it.
    #[default]
    Model,
    /// The model gets the content, and a widget the structured content.
    ModelAndApp,
    /// The model gets none of it.
    App,
}

impl Audience {
    /// By the `_meta` of a tool or of its result, if the client shows apps.
    pub(crate) fn of(tool: Value) -> Self {
        let Some(meta) = tool.get("_meta") else { return Self::Model };
        let visibility =
            meta.get("ui").and_then(|ui| ui.get("visibility")).filter(|list| list.kind() == Kind::Array);
        let is_visible_to = |who| visibility.map(|list| list.items().any(|item| item.is(who)));
        let is_private = || meta.get("openai/visibility").is_some_and(|value| value.is("private"));
        let is_called_by_widget = is_visible_to("app") == Some(true)
            || meta.get("openai/widgetAccessible").is_some_and(|flag| flag.raw() == b"true");
        if is_visible_to("model").map_or_else(is_private, |is_visible| !is_visible && is_called_by_widget) {
            Self::App
        } else if is_called_by_widget || pages_of(tool).next().is_some() {
            Self::ModelAndApp
        } else {
            Self::Model
        }
    }
}

/// What the lists of tools have said of apps.
#[derive(Debug, Default)]
pub(crate) struct AppTools {
    audiences: HashMap<String, Audience>,
    /// The pages that tools name.
    pages: HashSet<String>,
    /// The server does not finish listing its tools, so no call waits for that again.
    pub(crate) is_list_stuck: bool,
}

impl AppTools {
    /// A server may leave a tool's widget out for a client that shows none, so such a list only adds.
    pub(crate) fn note(&mut self, name: &str, tool: Value, shows_apps: bool) {
        let audience = Audience::of(tool);
        if (shows_apps || audience != Audience::Model)
            && self.audiences.len() + self.pages.len() < MAX_REMEMBERED
        {
            self.audiences.insert(name.into(), audience);
            self.pages.extend(pages_of(tool).map(String::from));
        }
    }

    /// Notes that the whole list has been seen, so that `tool` has no widget unless that said so.
    pub(crate) fn settle(&mut self, tool: &str) {
        if self.audiences.len() < MAX_REMEMBERED {
            self.audiences.entry(tool.into()).or_default();
        }
    }

    /// `None` if the tool has not been listed.
    pub(crate) fn audience(&self, tool: &str) -> Option<Audience> {
        self.audiences.get(tool).copied()
    }

    /// Whether `request` reads the page of an app.
    pub(crate) fn is_page_read(&self, request: &Message) -> bool {
        let uri = request.param("uri").filter(|_| request.has_method("resources/read")).and_then(Value::text);
        uri.is_some_and(|uri| has_page_scheme(&uri) || self.pages.contains(&*uri))
    }
}

/// Whether the contents of a resource are the page of an app.
pub(crate) fn is_page(resource: Value) -> bool {
    let text = |key| resource.get(key).and_then(Value::text).unwrap_or_default();
    let media_type = text("mimeType").to_ascii_lowercase().replace([' ', '\t', '"'], "");
    has_page_scheme(&text("uri")) || PAGE_TYPES.iter().any(|known| media_type.contains(known))
}

/// Whether `request` says that its client shows apps.
pub(crate) fn is_declared_in(request: &Message) -> bool {
    let opening = |key| request.param(key).filter(|_| request.has_method("initialize"));
    let meta = request.param("_meta");
    let capabilities = opening("capabilities").or_else(|| meta?.get(meta::CLIENT_CAPABILITIES));
    let has_extension = |group| capabilities.and_then(|all| all.get(group)?.field(EXTENSION)).is_some();
    // The Apps SDK has no capability. Its host is known by its name, or by what it adds to a call.
    let name = opening("clientInfo")
        .or_else(|| meta?.get(meta::CLIENT_INFO))
        .and_then(|info| info.get("name")?.text());
    has_extension("extensions")
        || has_extension("experimental")
        || name.is_some_and(|name| name.starts_with("openai-mcp"))
        || meta.is_some_and(|meta| meta.get("openai/userAgent").or(meta.get("openai/locale")).is_some())
}

fn has_page_scheme(uri: &str) -> bool {
    uri.get(..PAGE_SCHEME.len()).is_some_and(|start| start.eq_ignore_ascii_case(PAGE_SCHEME))
}

/// The addresses of the pages that the `_meta` of `tool` names.
fn pages_of(tool: Value<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    let in_meta = |key| tool.get("_meta")?.get(key);
    let nested = in_meta("ui").and_then(|ui| ui.get("resourceUri"));
    [nested, in_meta("ui/resourceUri"), in_meta("openai/outputTemplate")]
        .into_iter()
        .flatten()
        .filter_map(Value::text)
}
