//! What freeboard's proxies share: the HTTP server with its access control and limits, the client, and event streams.

mod access_control;
mod certificate;
mod client;
pub mod events;
mod memory_budget;
mod metrics;
mod server;
mod trust;
mod write_timeout;

use std::sync::LazyLock;

pub use access_control::AccessControl;
pub use client::{client_for, error_text, is_loopback, with_causes};
pub use memory_budget::{MemoryBudget, MemoryPermit, UNMETERED_LEN};
pub use metrics::{CallbackMetric, Metrics};
pub use server::{ACCESS_LOG_TARGET, HttpServer, ServerLimits, Service, ShutdownSignal};
use tokio::runtime::{Builder, Runtime};
pub(crate) use trust::is_untrusted;
pub use trust::{TrustError, install_crypto_provider, trust_certificates};

/// The async runtime. It is started on first use, so that a relay between pipes has none of its threads.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().enable_all().build().expect("the system has threads and descriptors left")
    });
    &RUNTIME
}

/// Waits for `future` on any thread, without holding up the runtime's other work.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| runtime().block_on(future))
}
