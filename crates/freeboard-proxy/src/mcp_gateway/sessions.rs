//! The sessions that are open, within their limits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use freeboard_util::sync::lock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::block_in_place;

use crate::mcp_gateway::Gateway;
use crate::mcp_gateway::session::{Kind, Session};

/// The name of the stateless clients' session, which no header can spell.
const SHARED: &str = "\n";

/// For sessions that have a server of their own.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionLimits {
    /// How many there are at once.
    pub max_count: usize,
    /// How long one lasts with no request open.
    pub timeout: Duration,
}

/// One of the sessions that there may be.
pub(crate) struct Place {
    pub(crate) name: String,
    /// The shared one needs none, or a probe for the stateless revision could keep its own client out.
    _permit: Option<OwnedSemaphorePermit>,
}

pub(crate) enum Unavailable {
    Full(String),
    Failed(String),
}

pub(crate) struct Sessions {
    limits: SessionLimits,
    free: Arc<Semaphore>,
    open: Mutex<HashMap<String, Arc<Session>>>,
    /// Held while the shared one is started, so that there is only one.
    starting: Mutex<()>,
}

impl Sessions {
    pub(crate) fn new(limits: SessionLimits) -> Self {
        let free = Semaphore::new(limits.max_count.min(Semaphore::MAX_PERMITS)).into();
        Self { limits, free, open: Mutex::default(), starting: Mutex::default() }
    }

    pub(crate) fn count(&self) -> usize {
        lock(&self.open).len()
    }

    pub(crate) fn named(&self, name: &str) -> Option<Arc<Session>> {
        lock(&self.open).get(name).cloned()
    }

    pub(crate) fn remove(&self, place: &Place) {
        lock(&self.open).remove(&place.name);
    }

    /// A new one, or the shared one if that is running.
    pub(crate) fn open(&self, gateway: &Gateway, kind: Kind) -> Result<Arc<Session>, Unavailable> {
        if kind == Kind::Own {
            return block_in_place(|| self.start(gateway, kind, random_name()?));
        }
        let start = || {
            let _starting = lock(&self.starting);
            self.named(SHARED).map_or_else(|| self.start(gateway, kind, SHARED.into()), Ok)
        };
        self.named(SHARED).map_or_else(|| block_in_place(start), Ok)
    }

    fn start(&self, gateway: &Gateway, kind: Kind, name: String) -> Result<Arc<Session>, Unavailable> {
        let permit = (kind == Kind::Own)
            .then(|| Arc::clone(&self.free).try_acquire_owned())
            .transpose()
            .map_err(|_| {
                let most = self.limits.max_count;
                Unavailable::Full(format!(
                    "All {most} sessions are in use. Try again later, or raise --max-sessions."
                ))
            })?;
        let session = Session::new(gateway, gateway.relay.anew(), kind);
        // A server that ends at once must find its session whole, to take it out again.
        let mut place = lock(&session.place);
        if let Some(opener) = &gateway.opener {
            session.connect(opener.open(session.clone()).map_err(Unavailable::Failed)?);
        }
        lock(&self.open).insert(name.clone(), Arc::clone(&session));
        *place = Some(Place { name, _permit: permit });
        drop(place);
        Ok(session)
    }

    pub(crate) async fn end_the_idle(self: Arc<Self>) {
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

    pub(crate) fn end_all(&self) {
        std::thread::scope(|scope| {
            for session in self.all() {
                std::thread::Builder::new().spawn_scoped(scope, move || session.close()).ok();
            }
        });
    }

    fn all(&self) -> Vec<Arc<Session>> {
        lock(&self.open).values().cloned().collect()
    }
}

fn random_name() -> Result<String, Unavailable> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Unavailable::Failed(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
