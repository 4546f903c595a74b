//! Listens, keeps connections within their limits, and drains them at the end.

mod middleware;

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::Response;
use hyper::body::Body;
use hyper::header::HeaderName;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use crate::http::write_timeout::WriteTimeout;
use crate::http::{AccessControl, MemoryBudget, Metrics, runtime};
use middleware::Middleware;

/// The `tracing` target of the event that is logged for each request.
pub const ACCESS_LOG_TARGET: &str = "freeboard::access";

const BACKLOG: u32 = 4096;
/// The maximum that a connection buffers, which is also the limit on a request's head.
const BUFFER_LEN: usize = 128 << 10;
/// How long a connection over the limit has to be told so.
const REJECT_TIMEOUT: Duration = Duration::from_secs(1);

/// The server's limits on sizes, connections and time.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServerLimits {
    /// The bytes in a request's body.
    pub max_body_len: usize,
    /// The connections that are open at once.
    pub max_connections: usize,
    /// The bytes in all requests that are being held.
    pub max_in_flight: usize,
    /// How long a client may send or read nothing when it is its turn.
    pub client_timeout: Duration,
    /// How long requests may go on after the signal to stop.
    pub drain_timeout: Duration,
}

/// Answers the requests that pass access control and the limits.
pub trait Service: Send + Sync + 'static {
    /// The body of its responses.
    type Body: Body<Data = Bytes, Error: Into<Box<dyn Error + Send + Sync>>> + From<Bytes> + Send + 'static;

    /// The header in which a client puts the token. The service never sees it.
    fn token_header(&self) -> HeaderName;

    /// The JSON that tells a client why `request` is refused.
    fn error_body(&self, request: &Parts, status: u16, message: &str) -> String;

    /// Answers `request`. When the client leaves, the future is dropped.
    fn answer(
        self: &Arc<Self>,
        request: &Parts,
        body: Bytes,
    ) -> impl Future<Output = Response<Self::Body>> + Send;
}

/// Signals that the server has stopped accepting connections, and is draining.
#[derive(Clone, Debug)]
pub struct ShutdownSignal(watch::Receiver<bool>);

impl ShutdownSignal {
    /// Waits until the server has begun to shut down.
    pub async fn wait(mut self) {
        self.0.wait_for(|is_shutting_down| *is_shutting_down).await.ok();
    }
}

/// A socket that is bound, and does not serve yet.
#[derive(Debug)]
pub struct HttpServer {
    listener: TcpListener,
    access_control: AccessControl,
    limits: ServerLimits,
    shutdown: watch::Sender<bool>,
    signals: Option<Signals>,
    /// What `/metrics` shows.
    pub metrics: Metrics,
}

impl HttpServer {
    /// Binds `address`. With `handles_signals`, the server handles SIGTERM and SIGINT from now on.
    pub fn bind(
        address: SocketAddr,
        mut access_control: AccessControl,
        limits: ServerLimits,
        handles_signals: bool,
    ) -> io::Result<Self> {
        let _runtime = runtime().enter();
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        access_control.is_open = !address.ip().is_loopback();
        Ok(Self {
            listener: socket.listen(BACKLOG)?,
            access_control,
            limits,
            shutdown: watch::Sender::new(false),
            signals: handles_signals.then(Signals::new).transpose()?,
            metrics: Metrics::default(),
        })
    }

    /// The address that was bound, with the port that the system chose.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// The limits that the server was bound with.
    pub fn limits(&self) -> ServerLimits {
        self.limits
    }

    /// The signal that ends streams which would never end by themselves.
    pub fn shutdown(&self) -> ShutdownSignal {
        ShutdownSignal(self.shutdown.subscribe())
    }

    /// Serves until a signal has come and the connections have drained.
    pub fn serve<S: Service>(self, service: Arc<S>) {
        let Self { listener, access_control, limits, shutdown, mut signals, mut metrics } = self;
        let slots = limits.max_connections.min(Semaphore::MAX_PERMITS).min(u32::MAX as usize);
        let free_slots = Arc::new(Semaphore::new(slots));
        let memory = MemoryBudget::new(limits.max_in_flight);
        let watched = Arc::clone(&free_slots);
        metrics
            .gauge("connections", "Connections that are open", move || slots - watched.available_permits());
        let watched = memory.clone();
        metrics.gauge("request_bytes", "What the large requests in flight hold", move || watched.used());
        let middleware = Arc::new(Middleware { service, access_control, limits, memory, metrics });

        let mut signal = async || match &mut signals {
            Some(signals) => signals.next().await,
            None => std::future::pending().await,
        };
        runtime().block_on(async {
            let accepting = tokio::spawn(accept(
                listener,
                middleware,
                Arc::clone(&free_slots),
                ShutdownSignal(shutdown.subscribe()),
            ));
            signal().await;
            accepting.abort();
            shutdown.send_replace(true);
            tokio::select! {
                _ = timeout(limits.drain_timeout, free_slots.acquire_many(slots as u32)) => {}
                () = signal() => {}
            }
        });
    }
}

async fn accept<S: Service>(
    listener: TcpListener,
    middleware: Arc<Middleware<S>>,
    free_slots: Arc<Semaphore>,
    shutdown: ShutdownSignal,
) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of descriptors, which the connections that are open will give back.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let slot = Arc::clone(&free_slots).try_acquire_owned();
        let connection = serve_connection(stream, Arc::clone(&middleware), slot.is_ok(), shutdown.clone());
        tokio::spawn(async move {
            match slot {
                Ok(_slot) => connection.await,
                Err(_) => drop(timeout(REJECT_TIMEOUT, connection).await),
            }
        });
    }
}

async fn serve_connection<S: Service>(
    stream: TcpStream,
    middleware: Arc<Middleware<S>>,
    has_slot: bool,
    shutdown: ShutdownSignal,
) {
    let client_timeout = middleware.limits.client_timeout;
    let service = service_fn(move |request| {
        let middleware = Arc::clone(&middleware);
        // Boxed, so that a connection that is idle or streaming does not hold the memory for this future.
        Box::pin(async move { Ok::<_, Infallible>(middleware.handle(request, has_slot).await) })
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(client_timeout)
        .max_buf_size(BUFFER_LEN)
        .keep_alive(has_slot);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(WriteTimeout::new(stream, client_timeout)), service));
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = shutdown.wait() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}

#[cfg(unix)]
#[derive(Debug)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    }
}

#[cfg(windows)]
#[derive(Debug)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
