//! A client's conversation with the server: messages in, HTTP out, and an answer to every request.

mod delivery;
mod exchange;
mod letter;
mod oldest;
mod session;
mod streams;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freeboard_mcp::message::Id;
use freeboard_mcp::{Channel, Inbox, Opener};
use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::sync::lock;
use hyper::HeaderMap;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::http::{MemoryBudget, block_on, runtime};
use crate::mcp_client::{Fault, Remote};
use delivery::{Awaited, Waiter};
use letter::{Letter, Purpose};
use session::{Session, Sessions};

/// How long later messages wait for the server to take a notification, which keeps them in order.
const TIME_TO_NOTIFY: Duration = Duration::from_secs(5);
/// Clients give up after a minute.
const TIME_TO_OPEN: Duration = Duration::from_secs(55);
/// How long calls in flight may go on after the client has left.
const GRACE: Duration = Duration::from_millis(2500);

/// An open channel to a [`Remote`].
pub struct Link {
    shared: Arc<Shared>,
    queue: mpsc::UnboundedSender<(Letter, Awaited)>,
    /// For the messages that are on their way.
    memory: MemoryBudget,
}

struct Shared {
    remote: Arc<Remote>,
    inbox: Arc<dyn Inbox>,
    /// Sent with every request.
    headers: HeaderMap,
    sessions: Sessions,
    waiters: Mutex<HashMap<Id, Waiter>>,
    is_closed: watch::Sender<bool>,
}

/// Opens a [`Link`] to it.
pub struct Dial(pub Arc<Remote>);

impl Opener for Dial {
    fn open(&self, inbox: Arc<dyn Inbox>) -> Result<Box<dyn Channel>, String> {
        Ok(Box::new(Link::new(Arc::clone(&self.0), HeaderMap::new(), inbox)))
    }

    fn name(&self) -> String {
        self.0.address().to_string()
    }
}

impl Link {
    /// `headers` go with each request. They may name a session that is somebody else's to open and to end.
    pub fn new(remote: Arc<Remote>, headers: HeaderMap, inbox: Arc<dyn Inbox>) -> Self {
        let (sessions, waiters, is_closed) = Default::default();
        let shared = Arc::new(Shared { remote, inbox, headers, sessions, waiters, is_closed });
        let (queue, letters) = mpsc::unbounded_channel();
        shared.spawn(Arc::clone(&shared).dispatch(letters));
        Self { shared, queue, memory: MemoryBudget::new(MAX_MESSAGE_LEN) }
    }
}

impl Channel for Link {
    fn send(&self, message: &[u8]) {
        let (mut permit, message) = (self.memory.permit(), message.trim_ascii());
        if message.is_empty() {
            return;
        }
        permit.grow_to_blocking(message.len());
        let letter = Letter::of(permit.attach(message.into()));
        let awaited = self.shared.expect(&letter, false);
        match letter.purpose {
            // The server may need it before it can answer what the queue is waiting for.
            Purpose::Answer => drop(self.shared.spawn(Arc::clone(&self.shared).exchange(letter, awaited))),
            _ => drop(self.queue.send((letter, awaited))),
        }
    }

    fn backlog(&self) -> usize {
        self.memory.used()
    }

    fn close(&self) {
        let is_busy = || lock(&self.shared.waiters).values().any(Waiter::is_call);
        block_on(async {
            let calls_ended = async {
                while is_busy() {
                    sleep(Duration::from_millis(5)).await;
                }
            };
            timeout(GRACE, calls_ended).await.ok();
            self.shared.is_closed.send_replace(true);
            self.shared.end_session().await;
        });
    }
}

impl Shared {
    /// `work` ends with the link.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
        let mut is_closed = self.is_closed.subscribe();
        runtime().spawn(async move {
            tokio::select! { () = work => {}, _ = is_closed.wait_for(|is_closed| *is_closed) => {} }
        })
    }

    async fn dispatch(self: Arc<Self>, mut letters: mpsc::UnboundedReceiver<(Letter, Awaited)>) {
        while let Some((letter, awaited)) = letters.recv().await {
            let (purpose, ids) = (letter.purpose.clone(), letter.ids.clone());
            if let Purpose::Cancel(id) = &purpose {
                // Without its waiter an exchange closes its stream, which is the stateless revision's cancel.
                let waiter = lock(&self.waiters).remove(id);
                if waiter.map_or(!self.has_session(), |waiter| waiter.is_stateless) {
                    continue;
                }
            }
            self.sessions.remember(&letter);
            let exchange = self.spawn(Arc::clone(&self).exchange(letter, awaited));
            match purpose {
                Purpose::Opening => {
                    let address = self.remote.address();
                    let too_slow = |_| {
                        self.fail(
                            &ids,
                            &Fault::new(format!("{address} did not answer initialize in time. Try again.")),
                        )
                    };
                    timeout(TIME_TO_OPEN, exchange).await.map_err(too_slow).ok();
                }
                Purpose::Ready | Purpose::Notification => drop(timeout(TIME_TO_NOTIFY, exchange).await),
                _ => {}
            }
        }
    }
}
