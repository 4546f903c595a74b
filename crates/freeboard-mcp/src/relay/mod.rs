//! Decides what becomes of each message. What needs no change keeps its bytes.

mod failures;
mod from_client;
mod from_server;
mod reminders;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use freeboard_engine::Engine;
use freeboard_store::output_dirs::Watch;
use freeboard_util::sync::lock;

use crate::Catalog;
use crate::calls::{Call, Calls, SplitBatch};
use crate::message::{Id, Message};
use crate::questions::Questions;
use crate::tasks::Tasks;

/// Something to send. A message may or may not end with its line break.
#[derive(Clone, Copy, Debug)]
pub enum Out<'a> {
    /// A message for the client.
    Client(&'a [u8]),
    /// A message for the server.
    Server(&'a [u8]),
    /// A line for the log.
    Log(&'a [u8]),
}

/// Takes what the relay sends.
pub type Sink<'a> = &'a dyn Fn(Out);

/// Requests that the relay answers itself. That can take seconds, so the caller picks the thread.
#[derive(Debug)]
pub struct Job {
    requests: Vec<u8>,
    batch: Option<Arc<SplitBatch>>,
}

/// One client's connection to one server. Any number of threads may feed it at once.
#[derive(Debug)]
pub struct Relay {
    engine: Arc<Engine>,
    has_server: bool,
    is_remote: bool,
    watch: Option<Arc<Watch>>,
    catalog: Arc<Catalog>,
    tasks: Arc<Mutex<Tasks>>,
    calls: Mutex<Calls>,
    questions: Questions,
    /// Gemini CLI fails a call whose first block is JSON and not an object.
    is_gemini_cli: AtomicBool,
    /// Why the server is gone, once it is.
    failure: OnceLock<String>,
}

impl Relay {
    /// Without a server, it answers as one whose only tool is the read tool.
    pub fn new(engine: Engine, has_server: bool) -> Self {
        Self {
            engine: engine.into(),
            has_server,
            is_remote: false,
            watch: None,
            catalog: Arc::default(),
            tasks: Arc::default(),
            calls: Mutex::default(),
            questions: Questions::default(),
            is_gemini_cli: AtomicBool::new(false),
            failure: OnceLock::new(),
        }
    }

    /// Tells `watch` of every tool call that goes to the server.
    #[must_use]
    pub fn watching(self, watch: Option<Arc<Watch>>) -> Self {
        Self { watch, ..self }
    }

    /// Lists, hides and shortens tools as `catalog` says.
    #[must_use]
    pub fn listing(self, catalog: Catalog) -> Self {
        Self { catalog: catalog.into(), ..self }
    }

    /// Its server is reached over the network, so it may be a freeboard whose tools another process has listed.
    #[must_use]
    pub fn remote(self, is_remote: bool) -> Self {
        Self { is_remote, ..self }
    }

    /// Its client is Gemini CLI, which it otherwise learns from the request that opens a session.
    #[must_use]
    pub fn for_gemini_cli(self, is_gemini_cli: bool) -> Self {
        Self { is_gemini_cli: is_gemini_cli.into(), ..self }
    }

    /// One for another exchange with the same server. It has calls of its own, and shares all else.
    pub fn sibling(&self) -> Self {
        Self {
            engine: Arc::clone(&self.engine),
            watch: self.watch.clone(),
            catalog: Arc::clone(&self.catalog),
            tasks: Arc::clone(&self.tasks),
            calls: Mutex::default(),
            questions: Questions::default(),
            is_gemini_cli: AtomicBool::new(false),
            failure: OnceLock::new(),
            ..*self
        }
    }

    /// One with the same settings, for another server of the same kind.
    pub fn anew(&self) -> Self {
        Self { catalog: self.catalog.anew().into(), tasks: Arc::default(), ..self.sibling() }
    }

    /// Whether the client may get other definitions of tools than the server gave.
    pub fn shortens_tools(&self) -> bool {
        self.catalog.has_budget()
    }

    /// Whether a call is in flight.
    pub fn awaits_answers(&self) -> bool {
        !lock(&self.calls).is_empty()
    }

    /// A message up to this long is within every budget, so that passing it on cannot take long.
    pub fn quick_len(&self) -> usize {
        let policies = self.engine.policies();
        policies.tools.values().chain([&policies.default]).map(|it| it.budget.safe_len()).min().unwrap_or(0)
    }

    fn start(&self, id: Id, request: &Message, batch: Option<Arc<SplitBatch>>) {
        let ticket = self.watch.as_deref().filter(|_| request.calls("tools/call")).map(Watch::call_started);
        if ticket.is_some() {
            lock(&self.tasks).call_started();
        }
        lock(&self.calls).start(id, Call::of(request, batch, ticket, &self.tasks));
    }
}
