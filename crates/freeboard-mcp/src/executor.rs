//! Carries out the relay's actions. All of the relay's disk access and waiting happens here.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use freeboard_engine::Engine;
use freeboard_json::{Json, Kind, Splice, Value};
use freeboard_store::output_dirs::{CallGuard, Watch};
use freeboard_view::READ_TOOL;

use crate::catalog::ListError;
use crate::message::{Id, Message};
use crate::relay::panic_response;
use crate::results::{self, Payload, Source};
use crate::{Action, Job, LocalRequests, Paginator, Peer, Relay, ServerKind, read_tool, standalone};

/// How long the server has for a page of its tools. Clients give up after a minute.
const LIST_TIMEOUT: Duration = Duration::from_secs(55);

/// Bytes for the driver to write. A message may or may not end with its line break.
#[derive(Clone, Copy, Debug)]
pub enum Output<'a> {
    /// A message for this peer.
    Message(Peer, &'a [u8]),
    /// A line for the log.
    Log(&'a [u8]),
}

type Writer<'a> = &'a mut dyn FnMut(Output);

/// Runs the jobs of any number of relays, on the caller's thread. Its clones share one engine.
#[derive(Clone, Debug)]
pub struct Executor {
    engine: Arc<Engine>,
    watch: Option<Arc<Watch>>,
}

impl Executor {
    /// `watch` keeps the server's output folders within their budgets.
    pub fn new(engine: Engine, watch: Option<Arc<Watch>>) -> Self {
        Self { engine: engine.into(), watch }
    }

    /// A relay with this executor's policies.
    pub fn relay(&self, server: ServerKind) -> Relay {
        Relay::new(self.engine.policies().clone(), server).with_watch(self.watch.is_some())
    }

    /// Takes the steps in `actions`, which `relay` has returned. Capping a long result blocks on the disk.
    ///
    /// Local requests can wait for the server, so they are handed back. Give them to [`Self::answer`] on a
    /// thread that reads neither peer. Only a message from the client has any.
    pub fn run(&self, relay: &Relay, actions: Vec<Action>, write: Writer) -> Option<LocalRequests> {
        let mut local = None;
        // While one of these is held, no file is removed from an output folder.
        let mut latest_response = None;
        for action in actions {
            match action {
                Action::Forward(peer, message) => write(Output::Message(peer, message)),
                Action::Replace(peer, message) | Action::Reply(peer, message) => {
                    write(Output::Message(peer, &message));
                }
                Action::Log(line) => write(Output::Log(&line)),
                Action::Run(Job::Answer(requests)) => local = Some(requests),
                Action::Run(Job::Cap(messages)) => {
                    self.run(relay, messages.cap(&self.engine), write);
                }
                Action::Run(Job::BeginCall(id)) => {
                    if let Some(watch) = &self.watch {
                        drop(relay.attach_guard(&id, watch.call_started()));
                    }
                }
                // The last response of a batch stands for all of it.
                Action::Run(Job::EndCalls(guards)) => {
                    for response in guards.into_iter().filter_map(CallGuard::answer) {
                        latest_response = Some(response);
                    }
                }
                Action::Run(Job::Record(delivered)) => {
                    let stats = self.engine.store().stats();
                    if stats.is_enabled() {
                        delivered.count(stats);
                    }
                    if let Some(response) = latest_response.take() {
                        response.protect_named(delivered.strings());
                    }
                }
                Action::Run(Job::NameServer(name)) => self.engine.store().stats().set_server_name(&name),
            }
        }
        local
    }

    /// Answers local requests. This may run jq, and may ask the server for its tools.
    pub fn answer(&self, relay: &Relay, requests: &LocalRequests, write: Writer) {
        let json = requests.json();
        let is_in_batch = json.root().kind() == Kind::Array;
        let answers = Message::all_in(json.root()).filter_map(|request| {
            let id = request.id()?;
            let answer = || self.answer_one(relay, &id, &request, is_in_batch, write);
            catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|_| Some(panic_response(&id)))
        });
        if let Some(reply) = requests.reply(answers) {
            write(Output::Message(Peer::Client, &reply));
        }
    }

    /// Whether a [single read](LocalRequests::is_single_read) may be the server's to answer. Blocks on the disk.
    pub fn read_needs_server(&self, relay: &Relay, read: &LocalRequests) -> bool {
        self.may_be_upstream_read(relay, &Message::of(read.json().root()))
    }

    /// The response to a [single read](LocalRequests::is_single_read), from the local store alone.
    pub fn answer_read(&self, relay: &Relay, read: &LocalRequests) -> Vec<u8> {
        let json = read.json();
        let request = Message::of(json.root());
        let id = request.id().unwrap_or_else(Id::null);
        let answer = || read_tool::answer(&id, &request, &self.engine, relay.is_gemini_cli());
        catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|_| panic_response(&id))
    }

    /// `None` if the request has been passed on to the server.
    fn answer_one(
        &self,
        relay: &Relay,
        id: &Id,
        request: &Message,
        is_in_batch: bool,
        write: Writer,
    ) -> Option<Vec<u8>> {
        let answer = if request.calls_tool(READ_TOOL) {
            let is_upstream = !is_in_batch
                && self.may_be_upstream_read(relay, request)
                && server_has_read_tool(relay, request, write) == Some(true);
            (!is_upstream).then(|| read_tool::answer(id, request, &self.engine, relay.is_gemini_cli()))
        } else if relay.server_kind() == ServerKind::None {
            Some(standalone::answer(id, request))
        } else {
            self.answer_from_catalog(relay, id, request, write)
        };
        if answer.is_none() {
            self.run(relay, relay.pass_on(id.clone(), request), write);
        }
        answer
    }

    fn answer_from_catalog(
        &self,
        relay: &Relay,
        id: &Id,
        request: &Message,
        write: Writer,
    ) -> Option<Vec<u8>> {
        let catalog = relay.catalog();
        let answer =
            catalog.answer(id, request, self.engine.policies(), relay.shows_apps(request), &mut |params| {
                fetch_page(relay, params, write)
            });
        if let Some(warning) = catalog.take_warning() {
            write(Output::Log(warning.as_bytes()));
        }
        let answer = answer?;
        let Ok(json) = Json::parse(&answer) else { return Some(answer) };
        let response = Message::of(json.root());
        let mut splice = Splice::new(json.root());
        if !request.has_method("tools/list") {
            let payload = Payload { result: response.result, error: None };
            results::cap(payload, &Source::unknown(), &self.engine, &mut splice);
        } else if let Some(cause) = response.error.and_then(|error| error.get("message")?.bytes()) {
            // Few clients show why a list failed.
            write(Output::Log(&cause));
        }
        Some(splice.finish())
    }

    /// Whether the handle that `read` names is unknown here, and the server may be a freeboard that has it.
    fn may_be_upstream_read(&self, relay: &Relay, read: &Message) -> bool {
        let may_have_read_tool =
            relay.catalog().server_has_read_tool().unwrap_or(relay.server_kind() == ServerKind::Remote);
        let handle = || read.param("arguments")?.get("handle").and_then(Value::text);
        may_have_read_tool && handle().is_some_and(|handle| self.engine.is_unknown_handle(&handle))
    }
}

/// Asks the server, on behalf of `request`, unless that is known. `None` if it does not say.
fn server_has_read_tool(relay: &Relay, request: &Message, write: Writer) -> Option<bool> {
    let catalog = relay.catalog();
    if catalog.server_has_read_tool().is_none() {
        let response = fetch_page(relay, &Paginator::on_behalf_of(request).next_params()?, write).ok()?;
        catalog.note_first_page(Message::of(Json::parse(&response).ok()?.root()).result?);
    }
    catalog.server_has_read_tool()
}

/// Sends the server a `tools/list`, and waits for the response.
fn fetch_page(relay: &Relay, params: &str, write: Writer) -> Result<Vec<u8>, ListError> {
    let (request, response) = relay.internal_request("tools/list", params);
    write(Output::Message(Peer::Server, &request));
    response.recv_timeout(LIST_TIMEOUT).map_err(|_| match relay.failure() {
        Some(failure) => ListError::ServerEnded(failure.into()),
        None => ListError::TimedOut,
    })
}
