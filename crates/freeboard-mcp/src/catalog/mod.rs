//! What the client is told about tools, and which of them it can call.

mod budget;
mod filter;
mod lookup;
mod page;
mod shorten;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use freeboard_engine::Policies;
use freeboard_json::{Json, Kind, Splice, Value, array, compact, quote};
use freeboard_util::format::truncate;
use freeboard_util::sync::lock;
use freeboard_view::READ_TOOL;

use crate::apps::{AppTools, Audience};
use crate::message::{Id, Message, notice};
use crate::protocol::code::INVALID_PARAMS;
use crate::{Paginator, TooManyPages, read_tool, standalone};
use budget::{CatalogBudget, CatalogTooLarge, Listing};
use filter::possible_values;
use lookup::ToolAnswer;

pub use filter::Filter;
pub(crate) use page::announce_tools;

pub(crate) const LOOKUP_TOOL: &str = "freeboard_tools";
pub(crate) const CALL_TOOL: &str = "freeboard_call";

/// Sends the server a `tools/list` with these parameters, and gives its response.
pub(crate) type FetchPage<'a> = &'a mut dyn FnMut(&str) -> Result<Vec<u8>, ListError>;

/// Why the server's tools cannot be listed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ListError {
    /// The text says how it ended.
    #[error("{0}")]
    ServerEnded(String),
    #[error("The server did not list its tools in time.")]
    TimedOut,
    #[error("The server's {0}.")]
    Endless(#[from] TooManyPages),
    #[error("The server's list of tools is not JSON.")]
    NotJson,
    #[error(transparent)]
    TooLarge(#[from] CatalogTooLarge),
}

/// The tools of one server, as the client gets to see them.
#[derive(Debug, Default)]
pub struct Catalog {
    filter: Arc<Filter>,
    max_tokens: Option<usize>,
    calls_through: bool,
    /// From the latest listing under a budget.
    known: Mutex<Option<Arc<ToolIndex>>>,
    /// How often the server has said that its tools have changed.
    changes: AtomicU64,
    /// Whether the server has a read tool of its own, once its first page has been seen.
    server_has_read_tool: Mutex<Option<bool>>,
    apps: Mutex<AppTools>,
}

/// The full definitions of the tools that the client may call.
#[derive(Debug, Default)]
struct ToolIndex {
    /// The number of changes when it was asked for.
    changes: u64,
    tools: Vec<Tool>,
    is_shortened: bool,
}

#[derive(Debug)]
struct Tool {
    name: String,
    definition: String,
    /// Its input schema, if the list does not have all of it.
    unlisted_schema: Option<Arc<str>>,
    is_app_only: bool,
}

impl ToolIndex {
    fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// A client that shows apps keeps their own tools from the model, and so must our tools.
    fn for_model(&self, shows_apps: bool) -> Vec<&Tool> {
        self.tools.iter().filter(|tool| !(shows_apps && tool.is_app_only)).collect()
    }
}

impl Catalog {
    /// With `calls_through`, tools whose names do not fit `max_tokens` are reached through one tool of ours.
    pub fn new(filter: Filter, max_tokens: Option<usize>, calls_through: bool) -> Self {
        Self {
            filter: filter.into(),
            max_tokens,
            calls_through: calls_through && max_tokens.is_some(),
            ..Self::default()
        }
    }

    /// The same settings, with nothing known of the server yet.
    pub(crate) fn for_session(&self) -> Self {
        Self {
            filter: Arc::clone(&self.filter),
            max_tokens: self.max_tokens,
            calls_through: self.calls_through,
            ..Self::default()
        }
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.max_tokens.is_some()
    }

    pub(crate) fn server_has_read_tool(&self) -> Option<bool> {
        *lock(&self.server_has_read_tool)
    }

    pub(crate) fn note_first_page(&self, page: Value) {
        let mut tools = page.get("tools").into_iter().flat_map(Value::items);
        *lock(&self.server_has_read_tool) = Some(tools.any(|tool| page::name_of(tool) == READ_TOOL));
    }

    pub(crate) fn hides_any(&self) -> bool {
        self.filter.is_enabled()
    }

    /// The server has said that its tools have changed.
    pub(crate) fn invalidate(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Who gets the results of `tool`, in a client that shows apps.
    pub(crate) fn audience(&self, tool: &str) -> Audience {
        lock(&self.apps).audience(tool).unwrap_or_default()
    }

    pub(crate) fn is_page_read(&self, request: &Message) -> bool {
        lock(&self.apps).is_page_read(request)
    }

    /// The input schema of `tool`, if the model has not been given all of it.
    pub(crate) fn unlisted_schema(&self, tool: &str) -> Option<Arc<str>> {
        self.known()?.tool(tool)?.unlisted_schema.clone()
    }

    /// Whether `call` is of a tool that may have a widget, for all that is known here.
    fn is_audience_unknown(&self, call: &Message) -> bool {
        let apps = lock(&self.apps);
        !apps.is_list_stuck
            && call.param("name").and_then(Value::text).is_some_and(|name| apps.audience(&name).is_none())
    }

    fn known(&self) -> Option<Arc<ToolIndex>> {
        lock(&self.known).clone().filter(|known| known.changes == self.changes.load(Ordering::Relaxed))
    }

    /// A line for the log, once, if a glob has matched none of the tools so far.
    pub(crate) fn take_warning(&self) -> Option<String> {
        self.filter.take_warning()
    }

    /// The messages in `root`, with each call through our tool made a call of the tool that it names.
    pub(crate) fn unwrap_calls(&self, root: Value, shows_apps: impl Fn(&Message) -> bool) -> Option<Vec<u8>> {
        let mut splice = Splice::new(root);
        for message in
            Message::all_in(root).filter(|message| self.calls_through && message.calls_tool(CALL_TOOL))
        {
            let (Some(params), Some(outer)) = (message.params, message.param("arguments")) else { continue };
            let is_known = |name: &str| {
                self.known().is_none_or(|known| known.tool(name).is_some())
                    && !(shows_apps(&message) && self.audience(name) == Audience::App)
            };
            let name =
                outer.get("name").and_then(Value::text).filter(|_| has_only(outer, &["name", "arguments"]));
            let Some(name) = name.filter(|name| name != CALL_TOOL && (is_known(name) || is_local_tool(name)))
            else {
                continue;
            };
            // Models often write an object as a string.
            let arguments = outer.field("arguments").map(|value| value.bytes().unwrap_or(value.raw().into()));
            let arguments = arguments.as_deref().unwrap_or(b"{}");
            if Json::parse(arguments).is_ok_and(|json| json.root().kind() == Kind::Object) {
                splice.set(params, "name", quote(&name));
                splice.replace(outer, compact(arguments));
            }
        }
        (!splice.is_empty()).then(|| splice.finish())
    }

    /// Whether `request` is for [`Self::answer`], and not for the server.
    pub(crate) fn handles(&self, request: &Message, is_in_batch: bool, shows_apps: bool) -> bool {
        if self.hidden_tool_in(request).is_some() {
            return true;
        }
        // A client may call from a list that it has kept, or that another replica gave it.
        let can_wait_for_list = request.has_method("tools/call") && request.id().is_some() && !is_in_batch;
        if can_wait_for_list && shows_apps && self.is_audience_unknown(request) {
            return true;
        }
        if self.max_tokens.is_none() || request.id().is_none() {
            return false;
        }
        let known = self.known();
        if request.has_method("tools/list") {
            return request.param("cursor").is_none() || known.is_some_and(|known| known.is_shortened);
        }
        self.calls_local_tool(request) || (can_wait_for_list && known.is_none())
    }

    /// `None` for a call that turns out to be the server's, now that its tool is known.
    pub(crate) fn answer(
        &self,
        id: &Id,
        request: &Message,
        policies: &Policies,
        shows_apps: bool,
        fetch_page: FetchPage,
    ) -> Option<Vec<u8>> {
        if let Some(name) = self.hidden_tool_in(request) {
            let cause = notice(format_args!("Unknown tool: {}", truncate(&name, 80)));
            return Some(id.error(INVALID_PARAMS, &cause));
        }
        if request.has_method("tools/list") {
            return Some(match self.list(id, request, policies, shows_apps, fetch_page) {
                Ok((response, _)) => response,
                Err(error) => id.failure(error),
            });
        }
        let is_local = self.calls_local_tool(request);
        if !is_local && shows_apps && self.is_audience_unknown(request) {
            let listed = self.list(id, request, policies, shows_apps, fetch_page);
            let mut apps = lock(&self.apps);
            match listed {
                Err(ListError::TimedOut | ListError::Endless(_)) => apps.is_list_stuck = true,
                // A refusal may be for this client alone, such as one whose session has ended.
                Ok((_, known)) if known.tools.is_empty() => {}
                _ => apps.settle(&request.param("name").and_then(Value::text).unwrap_or_default()),
            }
            return None;
        }
        if !is_local && !self.has_budget() {
            return None;
        }
        let known = match self.known() {
            Some(known) => known,
            None => match self.list(id, request, policies, shows_apps, fetch_page) {
                Ok((_, known)) => known,
                Err(error) => return is_local.then(|| id.failure(error)),
            },
        };
        if !is_local {
            return None;
        }
        let tools = known.for_model(shows_apps);
        let arguments = request.param("arguments");
        let named_tool = arguments.and_then(|arguments| arguments.get("name")?.text());
        let answer = if request.calls_tool(LOOKUP_TOOL) {
            lookup::answer(&tools, arguments)
        } else if let Some(name) = named_tool.filter(|name| tools.iter().all(|tool| tool.name != *name)) {
            lookup::no_such_tool(&tools, &name)
        } else {
            ToolAnswer::error(
                "Nothing was called. Give a tool's name, and all its arguments as one object, arguments.",
            )
        };
        Some(read_tool::result(id, request, &answer.texts, answer.is_error))
    }

    fn calls_local_tool(&self, request: &Message) -> bool {
        (self.has_budget() && request.calls_tool(LOOKUP_TOOL))
            || (self.calls_through && request.calls_tool(CALL_TOOL))
    }

    /// A hidden tool that `request` names, in any way in which a server might read it.
    fn hidden_tool_in(&self, request: &Message) -> Option<String> {
        let is_call = self.filter.is_enabled()
            && possible_values(request.whole, "method").any(|method| method.is("tools/call"));
        let mut unvisited = Vec::from_iter(possible_values(request.whole, "params").filter(|_| is_call));
        while let Some(call) = unvisited.pop() {
            for name in possible_values(call, "name").map(|name| name.text().unwrap_or_default()) {
                // The server may be another freeboard, whose tool of this name reaches all the rest.
                if name == CALL_TOOL {
                    unvisited.extend(possible_values(call, "arguments"));
                } else if !is_local_tool(&name) && self.filter.hides(&name) {
                    return Some(name.into());
                }
            }
        }
        None
    }

    /// Fetches every page. Gives the response to a `tools/list` with `id`, and what is now known.
    fn list(
        &self,
        id: &Id,
        request: &Message,
        policies: &Policies,
        shows_apps: bool,
        fetch_page: FetchPage,
    ) -> Result<(Vec<u8>, Arc<ToolIndex>), ListError> {
        let changes = self.changes.load(Ordering::Relaxed);
        let responses = fetch_all_pages(request, fetch_page)?;
        let parsed = Vec::from_iter(responses.iter().filter_map(|response| Json::parse(response).ok()));
        let pages = Vec::from_iter(parsed.iter().map(|json| Message::of(json.root())));
        let listed = pages.iter().filter_map(|page| page.result?.get("tools")).flat_map(Value::items);
        let originals = Vec::from_iter(listed.filter(|&tool| self.shows(tool)));
        self.note_apps(originals.iter().copied(), shows_apps);
        let widened = array(originals.iter().map(|&tool| page::widened(tool, policies)));
        let widened = Json::parse(&widened).map_err(|_| ListError::NotJson)?;

        self.filter.note_end_of_list();
        if let Some(first) = pages.first().and_then(|first| first.result) {
            self.note_first_page(first);
        }
        let last = pages.last().ok_or(ListError::NotJson)?;
        let shown = if last.result.is_none() { last } else { &pages[0] };
        let mut splice = Splice::new(shown.whole);
        splice.set(shown.whole, "id", id.as_json());
        let Some(result) = shown.result else {
            let response = if shown.is_method_not_found() {
                id.result(&standalone::tools(request.revision().is_some()))
            } else {
                splice.finish()
            };
            return Ok((response, Arc::default()));
        };
        let budget = CatalogBudget {
            max_tokens: self.max_tokens.unwrap_or(usize::MAX),
            tokenizer: policies.default.budget.tokenizer(),
            calls_through: self.calls_through,
            shows_apps,
        };
        let is_whole = match budget.fit(&Vec::from_iter(widened.root().items()))? {
            Listing::Untouched => {
                self.rewrite_page(result, true, shows_apps, policies, &mut splice);
                None
            }
            Listing::Shortened { array, is_whole } => {
                // All is on the first page now, so a cursor from before finds nothing more.
                splice.set(result, "tools", if request.param("cursor").is_some() { "[]" } else { &array });
                splice.retain(result, |value| {
                    result.get("nextCursor").is_none_or(|cursor| cursor.span() != value.span())
                });
                Some(is_whole)
            }
        };
        let tools = originals.iter().enumerate().map(|(index, tool)| Tool {
            name: page::name_of(*tool).into(),
            definition: compact(tool.raw()),
            unlisted_schema: tool
                .get("inputSchema")
                .filter(|_| is_whole.as_ref().is_some_and(|is_whole| !is_whole[index]))
                .map(|schema| compact(schema.raw()).into()),
            is_app_only: Audience::of(*tool) == Audience::App,
        });
        let known = Arc::new(ToolIndex { changes, tools: tools.collect(), is_shortened: is_whole.is_some() });
        *lock(&self.known) = Some(Arc::clone(&known));
        Ok((splice.finish(), known))
    }
}

fn is_local_tool(name: &str) -> bool {
    [READ_TOOL, LOOKUP_TOOL, CALL_TOOL].contains(&name)
}

fn has_only(arguments: Value, names: &[&str]) -> bool {
    arguments.members().all(|(key, _)| names.iter().any(|name| name.as_bytes() == key))
}

fn fetch_all_pages(request: &Message, fetch_page: FetchPage) -> Result<Vec<Vec<u8>>, ListError> {
    let mut pages = Paginator::on_behalf_of(request);
    while let Some(params) = pages.next_params() {
        pages.push(fetch_page(&params)?);
    }
    Ok(pages.finish()?)
}
