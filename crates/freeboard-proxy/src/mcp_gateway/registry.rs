//! The sessions that are open, within their limits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freeboard_mcp::ConnectError;
use freeboard_util::sync::lock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::block_in_place;

use crate::mcp_gateway::Gateway;
use crate::mcp_gateway::session::{GatewaySession, SessionKind};

/// The id of the stateless clients' session, which no header can spell.
const SHARED_ID: &str = "\n";

/// The limits on sessions that have a server of their own.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionLimits {
    /// How many there are at once.
    pub max_count: usize,
    /// How long one lasts with no request open.
    pub timeout: Duration,
}

/// One of the sessions that there may be.
pub(crate) struct SessionSlot {
    pub(crate) id: String,
    /// The shared one needs none, or a probe for the stateless revision could keep its own client out.
    _permit: Option<OwnedSemaphorePermit>,
}

/// Why no session can be opened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("All {0} sessions are in use. Try again later, or raise --max-sessions.")]
    Full(usize),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("{0}")]
    NoRandomId(getrandom::Error),
}

pub(crate) struct SessionRegistry {
    limits: SessionLimits,
    free: Arc<Semaphore>,
    open: Mutex<HashMap<String, Arc<GatewaySession>>>,
    /// Held while the shared one is started, so that there is only one.
    starting: Mutex<()>,
}

impl SessionRegistry {
    pub(crate) fn new(limits: SessionLimits) -> Self {
        let free = Semaphore::new(limits.max_count.min(Semaphore::MAX_PERMITS)).into();
        Self { limits, free, open: Mutex::default(), starting: Mutex::default() }
    }

    pub(crate) fn count(&self) -> usize {
        lock(&self.open).len()
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<GatewaySession>> {
        lock(&self.open).get(id).cloned()
    }

    pub(crate) fn remove(&self, slot: &SessionSlot) {
        lock(&self.open).remove(&slot.id);
    }

    /// A new one, or the shared one if that is running.
    pub(crate) fn open(
        &self,
        gateway: &Gateway,
        kind: SessionKind,
    ) -> Result<Arc<GatewaySession>, OpenError> {
        if kind == SessionKind::Dedicated {
            return block_in_place(|| self.start(gateway, kind, random_id()?));
        }
        let start = || {
            let _starting = lock(&self.starting);
            self.get(SHARED_ID).map_or_else(|| self.start(gateway, kind, SHARED_ID.into()), Ok)
        };
        self.get(SHARED_ID).map_or_else(|| block_in_place(start), Ok)
    }

    fn start(
        &self,
        gateway: &Gateway,
        kind: SessionKind,
        id: String,
    ) -> Result<Arc<GatewaySession>, OpenError> {
        let permit = (kind == SessionKind::Dedicated)
            .then(|| Arc::clone(&self.free).try_acquire_owned())
            .transpose()
            .map_err(|_| OpenError::Full(self.limits.max_count))?;
        let session = GatewaySession::new(gateway, gateway.relay.for_session(), kind);
        // A server that ends at once must find its session whole, to take it out again.
        let mut slot = lock(&session.slot);
        if let Some(connector) = &gateway.connector {
            session.connect(connector.connect(session.clone())?);
        }
        lock(&self.open).insert(id.clone(), Arc::clone(&session));
        *slot = Some(SessionSlot { id, _permit: permit });
        drop(slot);
        Ok(session)
    }

    pub(crate) async fn close_idle(self: Arc<Self>) {
        loop {
            tokio::time::sleep(
                (self.limits.timeout / 10).clamp(Duration::from_millis(10), Duration::from_secs(1)),
            )
            .await;
            for idle in self.all().into_iter().filter(|session| session.idle_time() >= self.limits.timeout) {
                tokio::task::spawn_blocking(move || idle.close());
            }
        }
    }

    pub(crate) fn close_all(&self) {
        std::thread::scope(|scope| {
            for session in self.all() {
                std::thread::Builder::new().spawn_scoped(scope, move || session.close()).ok();
            }
        });
    }

    fn all(&self) -> Vec<Arc<GatewaySession>> {
        lock(&self.open).values().cloned().collect()
    }
}

fn random_id() -> Result<String, OpenError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(OpenError::NoRandomId)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
