//! One relay and its server, and the responses that are open to its clients.

mod from_server;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use freeboard_json::Json;
use freeboard_mcp::message::{Id, Message};
use freeboard_mcp::{Channel, Inbox, Job, Out, Relay};
use freeboard_util::sync::lock;
use hyper::header::HeaderValue;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Receiver};

use crate::http::{MemoryBudget, MemoryPermit, runtime};
use crate::mcp_client::Mirrors;
use crate::mcp_gateway::reply::Outgoing;
use crate::mcp_gateway::sessions::{Place, Sessions};
use crate::mcp_gateway::switchboard::{Outlet, Switchboard};
use crate::mcp_gateway::{Gateway, aliases, log_line};

/// The messages that wait for one client. It is also how many wait for a stream to be opened.
const QUEUE_LEN: usize = 64;

/// Each job takes a thread, and the runtime must keep some of its 512.
static JOBS: Semaphore = Semaphore::const_new(256);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// One client's, from its `initialize`.
    Own,
    /// That of all stateless clients.
    Shared,
    /// It lasts for one request, in a session that is the remote server's.
    Errand,
}

pub(crate) struct Session {
    pub(crate) kind: Kind,
    relay: Relay,
    channel: Mutex<Option<Arc<dyn Channel>>>,
    /// Its entry among the sessions, until it ends.
    pub(crate) place: Mutex<Option<Place>>,
    sessions: Weak<Sessions>,
    switchboard: Mutex<Switchboard>,
    last_number: AtomicU64,
    /// What the server sent while no stream was open.
    unsent: Mutex<VecDeque<Outgoing>>,
    /// How many responses are open, and since when none has been.
    activity: Mutex<(usize, Instant)>,
    memory: MemoryBudget,
    /// For the line that is being read.
    reading: Mutex<Option<MemoryPermit>>,
    mirrors: Arc<Mirrors>,
}

/// Dropped when a response ends, for whatever reason.
pub(crate) struct Watcher {
    session: Arc<Session>,
    number: u64,
    /// Closing the stream is how a stateless client cancels.
    cancels: bool,
    pub(crate) ends_session: bool,
}

impl Session {
    pub(crate) fn new(gateway: &Gateway, relay: Relay, kind: Kind) -> Arc<Self> {
        let (channel, place, switchboard, last_number, unsent, reading) = Default::default();
        let (sessions, activity) = (Arc::downgrade(&gateway.sessions), Mutex::new((0, Instant::now())));
        let (memory, mirrors) = (gateway.memory.clone(), Arc::clone(&gateway.mirrors));
        Arc::new(Self {
            kind,
            relay,
            channel,
            place,
            sessions,
            switchboard,
            last_number,
            unsent,
            activity,
            memory,
            reading,
            mirrors,
        })
    }

    pub(crate) fn connect(&self, channel: Box<dyn Channel>) {
        *lock(&self.channel) = Some(channel.into());
    }

    pub(crate) fn name(&self) -> Option<HeaderValue> {
        lock(&self.place).as_ref().and_then(|place| HeaderValue::try_from(&place.name).ok())
    }

    pub(crate) fn backlog(&self) -> usize {
        self.channel().map_or(0, |channel| channel.backlog())
    }

    pub(crate) fn idle_time(&self) -> Duration {
        let (open, since) = *lock(&self.activity);
        if open == 0 { since.elapsed() } else { Duration::ZERO }
    }

    /// Takes a client's JSON, which is on one line. `None` if one of its ids is in flight.
    pub(crate) fn post(
        self: &Arc<Self>,
        json: &Json,
        is_stateless: bool,
    ) -> Option<(Receiver<Outgoing>, Watcher)> {
        let ((sender, messages), mut watcher) = (mpsc::channel(QUEUE_LEN), self.watcher());
        let first = Message::of(json.root());
        let (disguised, original) =
            (self.kind == Kind::Shared).then(|| aliases::disguise(&first, watcher.number)).unzip();
        let requests = || Message::all_in(json.root()).filter(|message| message.request_id().is_some());
        let alias =
            |own: Id| if original.is_some() { Id::of(watcher.number.to_string().as_bytes()) } else { own };
        let ids = Vec::from_iter(requests().filter_map(|request| request.id()).map(alias));
        let tokens = requests().filter_map(|request| aliases::progress_token_of(&request));
        let progress_tokens = tokens.map(|token| alias(Id::of(token.raw()))).collect();
        let wants_log =
            || first.param("_meta").and_then(|meta| meta.get("io.modelcontextprotocol/logLevel")).is_some();
        let takes_strays = self.kind != Kind::Shared || wants_log();
        if !ids.is_empty()
            && !self.plug(watcher.number, Outlet { sender, ids, progress_tokens, takes_strays, original })
        {
            return None;
        }
        watcher.cancels = is_stateless;
        let sink = |out: Out| self.send(out, None);
        let job = match disguised {
            Some(disguised) => self.relay.client_sent(&disguised, &sink),
            None => self.relay.client_sent_parsed(json.root().raw(), Some(json), &sink),
        };
        job.into_iter().for_each(|job| self.start(job));
        for cancelled in Message::all_in(json.root()).filter_map(|message| message.cancelled_id()) {
            lock(&self.switchboard).settle(&cancelled);
        }
        Some((messages, watcher))
    }

    /// Opens a stream for the server's own messages.
    pub(crate) fn listen(self: &Arc<Self>) -> (Receiver<Outgoing>, Watcher) {
        let ((sender, messages), watcher) = (mpsc::channel(QUEUE_LEN), self.watcher());
        self.plug(
            watcher.number,
            Outlet {
                sender,
                ids: Vec::new(),
                progress_tokens: Vec::new(),
                takes_strays: true,
                original: None,
            },
        );
        (messages, watcher)
    }

    /// Ends it and its server, and waits for that.
    pub(crate) fn close(&self) {
        let _place = self.leave();
        let channel = lock(&self.channel).take();
        channel.inspect(|channel| channel.close());
        self.ended("was stopped", "");
    }

    /// No request finds it from now on. Its place is free once what this gives is dropped.
    fn leave(&self) -> Option<Place> {
        let place = lock(&self.place).take();
        place.inspect(|place| self.sessions.upgrade().iter().for_each(|sessions| sessions.remove(place)))
    }

    fn channel(&self) -> Option<Arc<dyn Channel>> {
        lock(&self.channel).clone()
    }

    fn watcher(self: &Arc<Self>) -> Watcher {
        lock(&self.activity).0 += 1;
        let number = self.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        Watcher { session: Arc::clone(self), number, cancels: false, ends_session: self.kind == Kind::Errand }
    }

    fn plug(&self, number: u64, outlet: Outlet) -> bool {
        let (mut switchboard, sender) = (lock(&self.switchboard), outlet.sender.clone());
        let is_plugged = switchboard.plug(number, outlet);
        // One place stays free, so that an answer that is given at once need not wait.
        while is_plugged
            && sender.capacity() > 1
            && let Some(message) = lock(&self.unsent).pop_front()
        {
            sender.try_send(message).ok();
        }
        is_plugged
    }

    fn start(self: &Arc<Self>, job: Job) {
        let session = Arc::clone(self);
        runtime().spawn(async move {
            let _turn = JOBS.acquire().await;
            tokio::task::spawn_blocking(move || session.relay.work(&job, &|out| session.send(out, None)))
                .await
        });
    }

    fn send(&self, out: Out, permit: Option<MemoryPermit>) {
        match out {
            Out::Client(message) => self.deliver(message.trim_ascii(), permit),
            Out::Server(message) => self.channel().into_iter().for_each(|channel| channel.send(message)),
            Out::Log(line) => log_line(line),
        }
    }

    fn cancel(&self, number: u64) {
        let Some(outlet) = lock(&self.switchboard).unplug(number) else { return };
        for id in &outlet.ids {
            let params = format!(r#"{{"requestId":{}}}"#, id.as_json());
            let cancel =
                format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{params}}}"#);
            self.relay.client_sent(cancel.as_bytes(), &|out| self.send(out, None));
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let session = Arc::clone(&self.session);
        if self.cancels {
            session.cancel(self.number);
        }
        lock(&session.switchboard).unplug(self.number);
        let mut activity = lock(&session.activity);
        *activity = (activity.0 - 1, Instant::now());
        drop(activity);
        if self.ends_session {
            runtime().spawn_blocking(move || session.close());
        }
    }
}
