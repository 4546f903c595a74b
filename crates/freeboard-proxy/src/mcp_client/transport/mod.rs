//! A client's conversation with the server: messages in, HTTP out, and an answer to every request.

mod delivery;
mod exchange;
mod legacy_sse;
mod outbound;
mod session;
mod streams;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use freeboard_mcp::message::Id;
use freeboard_mcp::{ConnectError, Connector, MessageHandler, Transport};
use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::sync::lock;
use hyper::HeaderMap;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::timeout;

use crate::http::{MemoryBudget, block_on, runtime};
use crate::mcp_client::{Remote, RemoteError};
use delivery::{Responses, Waiter};
use outbound::{MessageKind, OutboundMessage};
use session::{ClientSession, SessionTracker};

/// How long later messages wait for the server to take a notification, which keeps them in order.
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(5);
/// Clients give up after a minute.
const INITIALIZE_TIMEOUT: Duration = Duration::from_secs(55);
/// How long calls in flight may go on after the client has left.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(2500);

/// The client's side of Streamable HTTP, with one [`Remote`].
pub(crate) struct HttpTransport {
    connection: Arc<Connection>,
    queue: mpsc::UnboundedSender<(OutboundMessage, Responses)>,
    /// For the messages that are on their way.
    memory: MemoryBudget,
}

/// What a transport shares with its tasks.
struct Connection {
    remote: Arc<Remote>,
    handler: Arc<dyn MessageHandler>,
    /// Sent with every request.
    headers: HeaderMap,
    sessions: SessionTracker,
    waiters: Mutex<HashMap<Id, Waiter>>,
    /// Signalled when a request has been answered or cancelled.
    waiter_removed: Notify,
    is_closed: watch::Sender<bool>,
}

/// Opens transports to a remote server.
pub struct HttpConnector(pub Arc<Remote>);

impl Connector for HttpConnector {
    fn connect(&self, handler: Arc<dyn MessageHandler>) -> Result<Box<dyn Transport>, ConnectError> {
        Ok(Box::new(HttpTransport::new(Arc::clone(&self.0), HeaderMap::new(), handler)))
    }

    fn name(&self) -> String {
        self.0.address().to_string()
    }
}

impl HttpTransport {
    /// `headers` go with each request. They may name a session that is somebody else's to open and to end.
    pub(crate) fn new(remote: Arc<Remote>, headers: HeaderMap, handler: Arc<dyn MessageHandler>) -> Self {
        let connection = Arc::new(Connection {
            remote,
            handler,
            headers,
            sessions: SessionTracker::default(),
            waiters: Mutex::default(),
            waiter_removed: Notify::new(),
            is_closed: watch::Sender::new(false),
        });
        let (queue, receiver) = mpsc::unbounded_channel();
        connection.spawn(Arc::clone(&connection).dispatch(receiver));
        Self { connection, queue, memory: MemoryBudget::new(MAX_MESSAGE_LEN) }
    }

    /// Copies `body`, once there is memory for it.
    fn add_to_backlog(&self, body: &[u8]) -> Bytes {
        let mut permit = self.memory.permit();
        permit.grow_to_blocking(body.len());
        if permit.is_empty() {
            return Bytes::copy_from_slice(body);
        }
        let handler = Arc::clone(&self.connection.handler);
        Bytes::from_owner(BackloggedBody { bytes: permit.attach(body.into()), handler })
    }
}

impl Transport for HttpTransport {
    fn send(&self, message: &[u8]) {
        let body = message.trim_ascii();
        if body.is_empty() {
            return;
        }
        let message = OutboundMessage::of(self.add_to_backlog(body));
        let responses = self.connection.register(&message, false);
        if message.kind == MessageKind::Response {
            // The server may need it before it can answer what the queue is waiting for.
            self.connection.spawn(Arc::clone(&self.connection).exchange(message, responses));
        } else {
            self.queue.send((message, responses)).ok();
        }
    }

    fn backlog(&self) -> usize {
        self.memory.used()
    }

    fn close(&self) {
        block_on(async {
            timeout(CLOSE_TIMEOUT, self.connection.calls_ended()).await.ok();
            self.connection.is_closed.send_replace(true);
            self.connection.end_session().await;
        });
    }
}

/// A body that counts towards the backlog until it is dropped.
struct BackloggedBody {
    bytes: Bytes,
    handler: Arc<dyn MessageHandler>,
}

impl AsRef<[u8]> for BackloggedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for BackloggedBody {
    fn drop(&mut self) {
        self.bytes = Bytes::new();
        self.handler.on_backlog_shrunk();
    }
}

impl Connection {
    async fn calls_ended(&self) {
        loop {
            let removed = self.waiter_removed.notified();
            if !lock(&self.waiters).values().any(Waiter::is_call) {
                return;
            }
            removed.await;
        }
    }

    /// `work` ends with the transport.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> tokio::task::JoinHandle<()> {
        let mut is_closed = self.is_closed.subscribe();
        runtime().spawn(async move {
            tokio::select! { () = work => {}, _ = is_closed.wait_for(|is_closed| *is_closed) => {} }
        })
    }

    async fn dispatch(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<(OutboundMessage, Responses)>) {
        while let Some((message, responses)) = queue.recv().await {
            let kind = message.kind.clone();
            let ids = message.ids.clone();
            if let MessageKind::Cancel(id) = &kind {
                // Without its waiter an exchange closes its stream, which is the stateless revision's cancel.
                let waiter = lock(&self.waiters).remove(id);
                self.waiter_removed.notify_waiters();
                if waiter.map_or(!self.has_session(), |waiter| waiter.is_stateless) {
                    continue;
                }
            }
            self.sessions.remember(&message);
            let exchange = self.spawn(Arc::clone(&self).exchange(message, responses));
            match kind {
                MessageKind::Initialize => {
                    let finished = timeout(INITIALIZE_TIMEOUT, exchange).await;
                    if finished.is_err() {
                        self.fail(&ids, &RemoteError::InitializeTimedOut(self.remote.address().clone()));
                    }
                }
                MessageKind::Initialized | MessageKind::Notification => {
                    timeout(NOTIFY_TIMEOUT, exchange).await.ok();
                }
                _ => {}
            }
        }
    }
}
