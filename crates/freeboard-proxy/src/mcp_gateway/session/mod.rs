//! One relay and its server, and the responses that are open to its clients.

mod from_server;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use freeboard_json::{Index, Json};
use freeboard_mcp::message::{Id, Message};
use freeboard_mcp::protocol::meta::LOG_LEVEL;
use freeboard_mcp::{Action, Executor, LocalRequests, Output, Peer, Relay, Transport};
use freeboard_util::sync::lock;
use hyper::header::HeaderValue;
use tokio::sync::Notify;
use tokio::sync::mpsc::{self, Receiver};

use crate::http::{MemoryBudget, MemoryPermit, runtime};
use crate::mcp_client::ParamHeaders;
use crate::mcp_gateway::registry::{SessionRegistry, SessionSlot};
use crate::mcp_gateway::reply::Outgoing;
use crate::mcp_gateway::router::{OpenStream, ResponseRouter};
use crate::mcp_gateway::{Gateway, id_map, jobs, log_line};

/// The messages that wait for one client. It is also how many wait for a stream to be opened.
const QUEUE_LEN: usize = 64;

/// A server with more than this unread is sent nothing more for now.
const MAX_BACKLOG_LEN: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SessionKind {
    /// One client's, from its `initialize`.
    Dedicated,
    /// That of all stateless clients.
    Shared,
    /// It lasts for one request, in a session that is the remote server's.
    OneShot,
}

pub(crate) struct GatewaySession {
    pub(crate) kind: SessionKind,
    relay: Relay,
    executor: Executor,
    transport: Mutex<Option<Arc<dyn Transport>>>,
    backlog_shrunk: Notify,
    /// Its entry among the sessions, until it ends.
    pub(crate) slot: Mutex<Option<SessionSlot>>,
    sessions: Weak<SessionRegistry>,
    router: Mutex<ResponseRouter>,
    last_number: AtomicU64,
    /// What the server sent while no stream was open.
    unsent: Mutex<VecDeque<Outgoing>>,
    activity: Mutex<Activity>,
    memory: MemoryBudget,
    /// For the line that is being read.
    line_permit: Mutex<Option<MemoryPermit>>,
    param_headers: Arc<ParamHeaders>,
}

struct Activity {
    open_streams: usize,
    last_closed: Instant,
}

/// Dropped when a response ends, for whatever reason.
pub(crate) struct StreamGuard {
    session: Arc<GatewaySession>,
    number: u64,
    /// Closing the stream is how a stateless client cancels.
    cancels: bool,
    pub(crate) ends_session: bool,
}

impl GatewaySession {
    pub(crate) fn new(gateway: &Gateway, relay: Relay, kind: SessionKind) -> Arc<Self> {
        Arc::new(Self {
            kind,
            relay,
            executor: gateway.executor.clone(),
            transport: Mutex::default(),
            backlog_shrunk: Notify::new(),
            slot: Mutex::default(),
            sessions: Arc::downgrade(&gateway.sessions),
            router: Mutex::default(),
            last_number: AtomicU64::new(0),
            unsent: Mutex::default(),
            activity: Mutex::new(Activity { open_streams: 0, last_closed: Instant::now() }),
            memory: gateway.memory.clone(),
            line_permit: Mutex::default(),
            param_headers: Arc::clone(&gateway.param_headers),
        })
    }

    pub(crate) fn connect(&self, transport: Box<dyn Transport>) {
        *lock(&self.transport) = Some(transport.into());
    }

    pub(crate) fn id(&self) -> Option<HeaderValue> {
        lock(&self.slot).as_ref().and_then(|slot| HeaderValue::try_from(&slot.id).ok())
    }

    /// Waits until the server has taken most of what it has been sent.
    pub(crate) async fn wait_for_backlog(&self) {
        loop {
            let shrunk = self.backlog_shrunk.notified();
            if self.transport().is_none_or(|transport| transport.backlog() <= MAX_BACKLOG_LEN) {
                return;
            }
            shrunk.await;
        }
    }

    pub(crate) fn idle_time(&self) -> Duration {
        let activity = lock(&self.activity);
        if activity.open_streams == 0 { activity.last_closed.elapsed() } else { Duration::ZERO }
    }

    /// Takes a client's JSON, which is on one line. `None` if one of its ids is in flight.
    pub(crate) fn submit(
        self: &Arc<Self>,
        body: &[u8],
        index: &Index,
        is_stateless: bool,
    ) -> Option<(Receiver<Outgoing>, StreamGuard)> {
        let (sender, messages) = mpsc::channel(QUEUE_LEN);
        let mut guard = self.new_guard();
        let json = Json::indexed(body, index);
        let first = Message::of(json.root());
        let is_shared = self.kind == SessionKind::Shared;
        let (rewritten, client_ids) = is_shared.then(|| id_map::rewrite(&first, guard.number)).unzip();
        let requests = || Message::all_in(json.root()).filter(|message| message.request_id().is_some());
        let as_sent = |id: Id| if is_shared { Id::of(guard.number.to_string().as_bytes()) } else { id };
        let ids = Vec::from_iter(requests().filter_map(|request| request.id()).map(as_sent));
        let tokens = requests().filter_map(|request| id_map::progress_token_of(&request));
        let progress_tokens = tokens.map(|token| as_sent(Id::of(token.raw()))).collect();
        let takes_unsolicited =
            !is_shared || first.param("_meta").is_some_and(|meta| meta.get(LOG_LEVEL).is_some());
        let stream = OpenStream { sender, ids, progress_tokens, takes_unsolicited, client_ids };
        if !stream.ids.is_empty() && !self.register(guard.number, stream) {
            return None;
        }
        guard.cancels = is_stateless;
        let actions = match &rewritten {
            Some(rewritten) => self.relay.on_client(rewritten),
            None => self.relay.on_client_parsed(json.root().raw(), Some(Json::indexed(body, index))),
        };
        if let Some(requests) = self.run(actions, None) {
            let session = Arc::clone(self);
            runtime().spawn(jobs::run(move || {
                session.executor.answer(&session.relay, &requests, &mut |output| session.write(output, None));
            }));
        }
        for cancelled in Message::all_in(json.root()).filter_map(|message| message.cancelled_id()) {
            lock(&self.router).settle(&cancelled);
        }
        Some((messages, guard))
    }

    /// Opens a stream for the server's own messages.
    pub(crate) fn listen(self: &Arc<Self>) -> (Receiver<Outgoing>, StreamGuard) {
        let (sender, messages) = mpsc::channel(QUEUE_LEN);
        let guard = self.new_guard();
        let stream = OpenStream {
            sender,
            ids: Vec::new(),
            progress_tokens: Vec::new(),
            takes_unsolicited: true,
            client_ids: None,
        };
        self.register(guard.number, stream);
        (messages, guard)
    }

    /// Ends it and its server, and waits for that.
    pub(crate) fn close(&self) {
        let _slot = self.leave_registry();
        if let Some(transport) = self.disconnect() {
            transport.close();
        }
        self.end(&"was stopped", "");
    }

    /// No request finds it from now on. Its slot is free once what this returns is dropped.
    fn leave_registry(&self) -> Option<SessionSlot> {
        let slot = lock(&self.slot).take()?;
        if let Some(sessions) = self.sessions.upgrade() {
            sessions.remove(&slot);
        }
        Some(slot)
    }

    fn transport(&self) -> Option<Arc<dyn Transport>> {
        lock(&self.transport).clone()
    }

    fn disconnect(&self) -> Option<Arc<dyn Transport>> {
        let transport = lock(&self.transport).take();
        self.backlog_shrunk.notify_waiters();
        transport
    }

    fn new_guard(self: &Arc<Self>) -> StreamGuard {
        lock(&self.activity).open_streams += 1;
        let number = self.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        StreamGuard {
            session: Arc::clone(self),
            number,
            cancels: false,
            ends_session: self.kind == SessionKind::OneShot,
        }
    }

    /// Returns false if one of the stream's ids is in flight.
    fn register(&self, number: u64, stream: OpenStream) -> bool {
        let sender = stream.sender.clone();
        let mut router = lock(&self.router);
        if !router.register(number, stream) {
            return false;
        }
        // One place in the queue stays free, so that an answer that is given at once need not wait.
        while sender.capacity() > 1
            && let Some(message) = lock(&self.unsent).pop_front()
        {
            sender.try_send(message).ok();
        }
        true
    }

    /// `permit` covers the line from the server that `actions` are for, and goes on to the client with it.
    fn run(&self, actions: Vec<Action>, mut permit: Option<MemoryPermit>) -> Option<LocalRequests> {
        self.executor.run(&self.relay, actions, &mut |output| self.write(output, permit.take()))
    }

    fn write(&self, output: Output, permit: Option<MemoryPermit>) {
        match output {
            Output::Message(Peer::Client, message) => self.deliver(message.trim_ascii(), permit),
            Output::Message(Peer::Server, message) => self.send_to_server(message),
            Output::Log(line) => log_line(line),
        }
    }

    fn send_to_server(&self, message: &[u8]) {
        if let Some(transport) = self.transport() {
            transport.send(message);
        }
    }

    fn cancel(&self, number: u64) {
        let Some(stream) = lock(&self.router).unregister(number) else { return };
        for id in &stream.ids {
            let params = format!(r#"{{"requestId":{}}}"#, id.as_json());
            let cancel =
                format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{params}}}"#);
            self.run(self.relay.on_client(cancel.as_bytes()), None);
        }
    }
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        let session = Arc::clone(&self.session);
        if self.cancels {
            session.cancel(self.number);
        }
        lock(&session.router).unregister(self.number);
        let mut activity = lock(&session.activity);
        activity.open_streams -= 1;
        activity.last_closed = Instant::now();
        drop(activity);
        if self.ends_session {
            runtime().spawn_blocking(move || session.close());
        }
    }
}
