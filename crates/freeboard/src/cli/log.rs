//! Lines for stderr, as text or as JSON. Work that must go on, and end, even if nobody reads them uses a queue.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, Once};
use std::time::{Duration, Instant, SystemTime};

use freeboard_proxy::http::AccessLogEntry;
use freeboard_util::sync::lock;
use serde_json::{Value, json};
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Lines beyond these are dropped.
const MAX_WAITING: usize = 20_000;
/// A reader that takes no line for this long is given up on.
const PATIENCE: Duration = Duration::from_millis(300);

/// The first line is the one being written.
static WAITING: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());
static CHANGED: Condvar = Condvar::new();

static IS_JSON: AtomicBool = AtomicBool::new(false);

pub(crate) fn write_as_json(is_json: bool) {
    IS_JSON.store(is_json, Ordering::Relaxed);
}

/// Writes one line now.
pub(crate) fn warn(message: impl Display) {
    io::stderr().write_all(line(message).as_bytes()).ok();
}

/// A server that is down fails every call in the same words, which are logged once a second.
pub(crate) fn later(message: String) {
    static LAST: Mutex<Option<(Instant, String)>> = Mutex::new(None);
    let mut last = lock(&LAST);
    let is_notice = message.starts_with(freeboard_util::NOTICE_PREFIX);
    if !is_notice || last.as_ref().is_none_or(|(at, same)| *same != message || at.elapsed().as_secs() > 0) {
        enqueue(line(&message));
        *last = Some((Instant::now(), message));
    }
}

/// Sends the events of freeboard's own crates to stderr.
pub(crate) fn init() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(StderrLayer)).ok();
}

/// Drops events below the level of a warning.
pub(crate) fn warnings_only() {
    WARNINGS_ONLY.store(true, Ordering::Relaxed);
}

static WARNINGS_ONLY: AtomicBool = AtomicBool::new(false);

struct StderrLayer;

impl<S: Subscriber> Layer<S> for StderrLayer {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target().starts_with("freeboard")
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let level = *event.metadata().level();
        let mut message = String::from(if level == Level::WARN { "warning: " } else { "" });
        event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| message += &format!("{value:?}"));
        if level <= Level::WARN || !WARNINGS_ONLY.load(Ordering::Relaxed) {
            later(message);
        }
    }
}

pub(crate) fn access(request: &AccessLogEntry) {
    let AccessLogEntry { method, path, status, taken, trace_id } = *request;
    let (path, ms) = (freeboard_util::format::truncate(path, 200), taken.as_micros() as f64 / 1000.0);
    enqueue(timed(
        json!({"message": "request", "method": method, "path": path, "status": status, "ms": ms, "trace_id": trace_id}),
    ));
}

fn line(message: impl Display) -> String {
    let message = message.to_string();
    let message = message.strip_prefix(freeboard_util::NOTICE_PREFIX).unwrap_or(&message);
    if IS_JSON.load(Ordering::Relaxed) {
        timed(json!({"message": message}))
    } else {
        format!("freeboard: {message}\n")
    }
}

fn timed(mut entry: Value) -> String {
    entry["time"] =
        humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string().into();
    format!("{entry}\n")
}

fn enqueue(line: String) {
    static WRITER: Once = Once::new();
    WRITER.call_once(|| drop(std::thread::Builder::new().spawn(write_all)));
    let mut waiting = lock(&WAITING);
    if waiting.len() < MAX_WAITING {
        waiting.push_back(line);
    }
    CHANGED.notify_all();
}

/// Waits for as long as lines are going out.
pub(crate) fn flush() {
    let mut waiting = lock(&WAITING);
    while let left @ 1.. = waiting.len() {
        let waited = CHANGED.wait_timeout_while(waiting, PATIENCE, |waiting| waiting.len() >= left);
        match waited {
            Ok((rest, waited)) if !waited.timed_out() => waiting = rest,
            _ => return,
        }
    }
}

fn write_all() {
    while let Ok(mut lines) = CHANGED.wait_while(lock(&WAITING), |waiting| waiting.is_empty()) {
        let line = std::mem::take(&mut lines[0]);
        drop(lines);
        io::stderr().write_all(line.as_bytes()).ok();
        lock(&WAITING).pop_front();
        CHANGED.notify_all();
    }
}
