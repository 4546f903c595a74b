//! What the client is told about tools, and which of them it can call.

mod budget;
mod filter;
mod lookup;
mod page;
mod shorten;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use freeboard_engine::Engine;
use freeboard_json::{Json, Kind, Splice, Value, compact, quote};
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::truncate;
use freeboard_util::sync::lock;
use freeboard_view::READ_TOOL;

use crate::message::{INTERNAL_ERROR, INVALID_PARAMS, Id, Message, present};
use crate::{Pages, read_tool};
use budget::{Listing, Room};
use filter::readings;

pub use filter::Filter;
pub(crate) use page::announce_tools;

const LOOKUP_TOOL: &str = "freeboard_tools";
const CALL_TOOL: &str = "freeboard_call";

/// Sends the server a `tools/list` with these parameters, and gives its response.
pub(crate) type Ask<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

/// The tools of one server, as the client gets to see them.
#[derive(Debug, Default)]
pub struct Catalog {
    filter: Arc<Filter>,
    max_tokens: Option<usize>,
    calls_through: bool,
    /// From the latest listing under a budget.
    known: Mutex<Option<Arc<Known>>>,
    /// How often the server has said that its tools have changed.
    changes: AtomicU64,
    /// Whether the server has a read tool of its own, once its first page has been seen.
    server_reads: Mutex<Option<bool>>,
}

#[derive(Debug, Default)]
struct Known {
    /// The number of changes when it was asked for.
    changes: u64,
    tools: Vec<Tool>,
    is_shortened: bool,
}

#[derive(Debug)]
struct Tool {
    name: String,
    definition: String,
    is_listed_whole: bool,
}

impl Known {
    fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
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

    pub(crate) fn anew(&self) -> Self {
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

    pub(crate) fn server_reads(&self) -> Option<bool> {
        *lock(&self.server_reads)
    }

    pub(crate) fn note_first_page(&self, page: Value) {
        let mut tools = page.get("tools").into_iter().flat_map(Value::items);
        *lock(&self.server_reads) = Some(tools.any(|tool| page::name_of(tool) == READ_TOOL));
    }

    pub(crate) fn hides_any(&self) -> bool {
        self.filter.is_enabled()
    }

    pub(crate) fn forget(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    fn known(&self) -> Option<Arc<Known>> {
        lock(&self.known).clone().filter(|known| known.changes == self.changes.load(Ordering::Relaxed))
    }

    /// A line for the log, once, if a glob has matched none of the tools so far.
    pub(crate) fn warning(&self) -> Option<String> {
        self.filter.warning()
    }

    /// The messages in `root`, with each call through our tool made a call of the tool that it names.
    pub(crate) fn redirected(&self, root: Value) -> Option<Vec<u8>> {
        let mut splice = Splice::new(root);
        for message in
            Message::all_in(root).filter(|message| self.calls_through && message.calls_tool(CALL_TOOL))
        {
            let (Some(params), Some(outer)) = (message.params, message.param("arguments")) else { continue };
            let is_known = |name: &str| self.known().is_none_or(|known| known.tool(name).is_some());
            let name =
                outer.get("name").and_then(Value::text).filter(|_| has_only(outer, &["name", "arguments"]));
            let Some(name) = name.filter(|name| name != CALL_TOOL && (is_known(name) || is_own(name))) else {
                continue;
            };
            // Models often write an object as a string.
            let arguments = present(outer.get("arguments")).map(|it| it.bytes().unwrap_or(it.raw().into()));
            let arguments = arguments.as_deref().unwrap_or(b"{}");
            if Json::parse(arguments).is_ok_and(|json| json.root().kind() == Kind::Object) {
                splice.set(params, "name", quote(&name));
                splice.replace(outer, compact(arguments));
            }
        }
        (!splice.is_empty()).then(|| splice.finish())
    }

    /// Whether `request` is for [`Self::answer`], and not for the server.
    pub(crate) fn takes(&self, request: &Message, is_in_batch: bool) -> bool {
        if self.hidden_in(request).is_some() {
            return true;
        }
        if self.max_tokens.is_none() || request.id().is_none() {
            return false;
        }
        let known = self.known();
        if request.calls("tools/list") {
            return request.param("cursor").is_none() || known.is_some_and(|known| known.is_shortened);
        }
        self.calls_own_tool(request)
            || known.map_or(request.calls("tools/call") && !is_in_batch, |known| {
                misfit(&known, request).is_some()
            })
    }

    /// `None` for a call that turns out to be the server's, now that its tool is known.
    pub(crate) fn answer(&self, id: &Id, request: &Message, engine: &Engine, ask: Ask) -> Option<Vec<u8>> {
        if let Some(name) = self.hidden_in(request) {
            return Some(
                id.error(INVALID_PARAMS, &format!("{NOTICE_PREFIX}Unknown tool: {}", truncate(&name, 80))),
            );
        }
        let failed = |cause: String| id.error(INTERNAL_ERROR, &cause);
        if request.calls("tools/list") {
            return Some(self.list(id, request, engine, ask).map_or_else(failed, |(response, _)| response));
        }
        let is_ours = self.calls_own_tool(request);
        let known =
            match self.known().map_or_else(|| self.list(id, request, engine, ask).map(|(_, it)| it), Ok) {
                Ok(known) => known,
                Err(cause) => return is_ours.then(|| failed(cause)),
            };
        let arguments = request.param("arguments");
        let unknown =
            arguments.and_then(|it| it.get("name")?.text()).filter(|name| known.tool(name).is_none());
        let answer = match (misfit(&known, request), unknown) {
            (Some(texts), _) => Err(texts),
            _ if !is_ours => return None,
            _ if request.calls_tool(LOOKUP_TOOL) => lookup::answer(&known, arguments),
            (None, Some(name)) => Err(vec![lookup::no_such_tool(&known, &name)]),
            (None, None) => Err(vec![format!(
                "{NOTICE_PREFIX}Nothing was called. Give a tool's name, and all its arguments as one object, arguments.\n"
            )]),
        };
        let (Ok(texts) | Err(texts)) = &answer;
        Some(read_tool::result(id, request, texts, answer.is_err()))
    }

    fn calls_own_tool(&self, request: &Message) -> bool {
        request.calls_tool(LOOKUP_TOOL) || (self.calls_through && request.calls_tool(CALL_TOOL))
    }

    /// A hidden tool that `request` names, in any way in which a server might read it.
    fn hidden_in(&self, request: &Message) -> Option<String> {
        let is_call = self.filter.is_enabled()
            && readings(request.whole, "method").any(|method| method.is("tools/call"));
        let mut unread = Vec::from_iter(readings(request.whole, "params").filter(|_| is_call));
        while let Some(call) = unread.pop() {
            for name in readings(call, "name").map(|name| name.text().unwrap_or_default()) {
                // The server may be another freeboard, whose tool of this name reaches all the rest.
                if name == CALL_TOOL {
                    unread.extend(readings(call, "arguments"));
                } else if !is_own(&name) && self.filter.hides(&name) {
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
        engine: &Engine,
        ask: Ask,
    ) -> Result<(Vec<u8>, Arc<Known>), String> {
        let changes = self.changes.load(Ordering::Relaxed);
        let responses = all_pages(request, ask)?;
        let parsed = Vec::from_iter(responses.iter().filter_map(|response| Json::parse(response).ok()));
        let pages = Vec::from_iter(parsed.iter().map(|json| Message::of(json.root())));
        let listed = pages.iter().filter_map(|page| page.result?.get("tools")).flat_map(Value::items);
        let originals = Vec::from_iter(listed.filter(|&tool| self.shows(tool)));
        let as_sent =
            freeboard_json::array(originals.iter().map(|&tool| page::widened(tool, engine.policies())));
        let as_sent = Json::parse(&as_sent).map_err(|fault| fault.to_string())?;

        self.filter.saw_all();
        pages.first().and_then(|first| first.result).inspect(|&first| self.note_first_page(first));
        let (max_tokens, tokenizer) =
            (self.max_tokens.unwrap_or(usize::MAX), engine.policies().default.budget.tokenizer());
        let room = Room { max_tokens, tokenizer, calls_through: self.calls_through };
        let last = pages.last().ok_or("[freeboard] The server's list of tools is not JSON.")?;
        let shown = if last.result.is_none() { last } else { &pages[0] };
        let mut splice = Splice::new(shown.whole);
        splice.set(shown.whole, "id", id.as_json());
        let is_whole = match (shown.result, room.list(&Vec::from_iter(as_sent.root().items()))) {
            (None, _) if shown.lacks_method() => {
                return Ok((id.result(&crate::alone::tools(request.revision().is_some())), Arc::default()));
            }
            (None, _) => return Ok((splice.finish(), Arc::default())),
            (_, Listing::TooLarge(message)) => return Err(message),
            (Some(result), Listing::Untouched) => {
                self.extend(result, true, engine.policies(), &mut splice);
                None
            }
            (Some(result), Listing::Shortened { array, is_whole }) => {
                // All is on the first page now, so a cursor from before finds nothing more.
                splice.set(result, "tools", if request.param("cursor").is_some() { "[]" } else { &array });
                splice.retain(result, |value| {
                    result.get("nextCursor").is_none_or(|it| it.span() != value.span())
                });
                Some(is_whole)
            }
        };
        let tools = originals.iter().enumerate().map(|(index, tool)| Tool {
            name: page::name_of(*tool).into(),
            definition: compact(tool.raw()),
            is_listed_whole: is_whole.as_ref().is_none_or(|is_whole| is_whole[index]),
        });
        let known = Arc::new(Known { changes, tools: tools.collect(), is_shortened: is_whole.is_some() });
        *lock(&self.known) = Some(Arc::clone(&known));
        Ok((splice.finish(), known))
    }
}

fn is_own(name: &str) -> bool {
    [READ_TOOL, LOOKUP_TOOL, CALL_TOOL].contains(&name)
}

fn has_only(arguments: Value, names: &[&str]) -> bool {
    arguments.members().all(|(key, _)| names.iter().any(|name| name.as_bytes() == key))
}

fn misfit(known: &Known, request: &Message) -> Option<Vec<String>> {
    let name = request.param("name").filter(|_| request.calls("tools/call"))?.text()?;
    lookup::misfit(known, &name, request.param("arguments"))
}

fn all_pages(request: &Message, ask: Ask) -> Result<Vec<Vec<u8>>, String> {
    let mut pages = Pages::like(request);
    while let Some(params) = pages.next_params() {
        pages.take(ask(&params)?);
    }
    pages.finish().map_err(|fault| format!("{NOTICE_PREFIX}The server's {fault}."))
}
