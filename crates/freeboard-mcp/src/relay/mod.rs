//! Decides what becomes of each message, without I/O. What needs no change keeps its bytes.

mod action;
mod failures;
mod from_client;
mod from_server;
mod pending;
mod resume;
mod sources;
mod tasks;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, OnceLock};

use freeboard_engine::{Policies, Policy};
use freeboard_store::output_dirs::CallGuard;
use freeboard_util::sync::lock;

use crate::Catalog;
use crate::message::{Id, Message};
pub use action::{Action, Job, Peer};
pub(crate) use failures::panic_response;
pub use from_client::LocalRequests;
pub use from_server::{Delivered, ServerMessages};
use pending::{Expected, PendingRequest, PendingRequests, SplitBatch};
use tasks::Tasks;

/// What kind of server a relay has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerKind {
    /// The relay answers as a server whose only tool is the read tool.
    None,
    /// A child process.
    Local,
    /// One on the network. It may be a freeboard whose tools another process has listed.
    Remote,
}

/// One client's connection to one server. Any number of threads may feed it at once.
#[derive(Debug)]
pub struct Relay {
    policies: Arc<Policies>,
    server: ServerKind,
    watches_calls: bool,
    catalog: Arc<Catalog>,
    tasks: Arc<Mutex<Tasks>>,
    pending: Mutex<PendingRequests>,
    /// Gemini CLI fails a call whose first block is JSON and not an object.
    is_gemini_cli: AtomicBool,
    /// Whether the client of this session shows MCP Apps.
    is_app_host: AtomicBool,
    /// Why the server is gone, once it is.
    failure: OnceLock<String>,
}

impl Relay {
    /// `policies` must be those of the engine that runs its jobs.
    pub fn new(policies: Policies, server: ServerKind) -> Self {
        Self {
            policies: policies.into(),
            server,
            watches_calls: false,
            catalog: Arc::default(),
            tasks: Arc::default(),
            pending: Mutex::default(),
            is_gemini_cli: AtomicBool::new(false),
            is_app_host: AtomicBool::new(false),
            failure: OnceLock::new(),
        }
    }

    /// Asks for a [`Job::BeginCall`] before each tool call that goes to the server.
    #[must_use]
    pub fn with_watch(self, watches_calls: bool) -> Self {
        Self { watches_calls, ..self }
    }

    /// Lists, hides and shortens tools as `catalog` says.
    #[must_use]
    pub fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog: catalog.into(), ..self }
    }

    /// Says whether the client is Gemini CLI, which is otherwise learnt from the request that opens a session.
    #[must_use]
    pub fn with_gemini_cli(self, is_gemini_cli: bool) -> Self {
        Self { is_gemini_cli: is_gemini_cli.into(), ..self }
    }

    /// Says whether the client shows MCP Apps, which is otherwise learnt from its requests.
    #[must_use]
    pub fn with_app_host(self, is_app_host: bool) -> Self {
        Self { is_app_host: is_app_host.into(), ..self }
    }

    /// A relay for another exchange with the same server. It shares what is known of tools and tasks.
    pub fn for_request(&self) -> Self {
        Self {
            policies: Arc::clone(&self.policies),
            catalog: Arc::clone(&self.catalog),
            tasks: Arc::clone(&self.tasks),
            pending: Mutex::default(),
            is_gemini_cli: AtomicBool::new(false),
            is_app_host: AtomicBool::new(false),
            failure: OnceLock::new(),
            ..*self
        }
    }

    /// A relay with the same settings, for another instance of the server.
    pub fn for_session(&self) -> Self {
        Self { catalog: self.catalog.for_session().into(), tasks: Arc::default(), ..self.for_request() }
    }

    /// Whether the client may get other definitions of tools than the server gave.
    pub fn shortens_tools(&self) -> bool {
        self.catalog.has_budget()
    }

    /// Whether a request is in flight.
    pub fn has_pending_requests(&self) -> bool {
        !lock(&self.pending).is_empty()
    }

    /// A message up to this long is within every budget, so that passing it on cannot take long.
    pub fn safe_len(&self) -> usize {
        self.all_policies().map(|policy| policy.budget.safe_len()).min().unwrap_or(0)
    }

    pub(crate) fn server_kind(&self) -> ServerKind {
        self.server
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn is_gemini_cli(&self) -> bool {
        self.is_gemini_cli.load(Ordering::Relaxed)
    }

    /// Whether the client that sent `request` shows apps. Stateless requests may each be from another client.
    pub(crate) fn shows_apps(&self, request: &Message) -> bool {
        request.declares_apps() || (self.is_app_host.load(Ordering::Relaxed) && request.revision().is_none())
    }

    pub(crate) fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Makes a request of freeboard's own. Its response goes to the receiver, and the client never sees it.
    ///
    /// The receiver is disconnected if the server ends first.
    pub(crate) fn internal_request(&self, method: &str, params: &str) -> (Vec<u8>, Receiver<Vec<u8>>) {
        let id = Id::random();
        let request = id.request(method, params);
        let (sender, response) = mpsc::channel();
        let mut pending = lock(&self.pending);
        if self.failure().is_none() {
            pending.insert(id, PendingRequest::new(Expected::Internal(sender)));
        }
        (request, response)
    }

    /// Keeps `guard` until the call `id` ends. Returns the guards that are no longer needed.
    pub(crate) fn attach_guard(&self, id: &Id, guard: CallGuard) -> Vec<CallGuard> {
        let mut spare = lock(&self.tasks).count_call();
        match lock(&self.pending).get_mut(id) {
            Some(request) => request.guard = Some(guard),
            None => spare.push(guard),
        }
        spare
    }

    /// Notes that `request` goes to the server and awaits a response.
    fn track(&self, id: Id, request: &Message, batch: Option<Arc<SplitBatch>>, actions: &mut Vec<Action>) {
        if self.watches_calls && request.has_method("tools/call") {
            actions.push(Action::Run(Job::BeginCall(id.clone())));
        }
        let request = PendingRequest { batch, ..PendingRequest::of(request, self) };
        lock(&self.pending).insert(id, request);
    }

    fn all_policies(&self) -> impl Iterator<Item = &Policy> {
        self.policies.tools.values().chain([&self.policies.default])
    }
}
