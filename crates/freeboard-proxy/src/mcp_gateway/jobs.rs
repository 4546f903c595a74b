//! The threads on which the gateway answers local requests.

use tokio::sync::Semaphore;

/// Each job takes a thread, and the runtime must keep some of its 512.
static THREADS: Semaphore = Semaphore::const_new(256);

/// Runs `job` where it may block, once a thread is free. `None` if it panics.
pub(super) async fn run<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let permit = THREADS.acquire().await;
    let running = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        job()
    });
    running.await.ok()
}
