//! Writes the `tracing` events of freeboard's own crates to stderr, as text or as JSON.

mod queue;

use std::fmt::Debug;
use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use freeboard_proxy::http::ACCESS_LOG_TARGET;
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::sync::lock;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// A server that is down fails every call in the same words, so a proxy logs them only this often.
const REPEATED_ERROR_INTERVAL: Duration = Duration::from_secs(1);

static IS_QUEUED: AtomicBool = AtomicBool::new(false);
static WARNINGS_ONLY: AtomicBool = AtomicBool::new(false);

/// How a line is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum LogFormat {
    /// `freeboard: MESSAGE`, without the access log.
    #[default]
    Text,
    /// One object with the event's fields, `level` and `time`.
    Json,
}

/// Installs the subscriber. Each line is written before its macro returns, unless [`non_blocking`] is in effect.
pub(crate) fn init(format: LogFormat) {
    let layer = StderrLayer { format, last_error: Mutex::new(None) };
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).ok();
}

/// Runs `work`, which must go on even if nobody reads stderr. Its lines are queued for a thread to write, and
/// repeated errors are thinned out.
pub(crate) fn non_blocking<T>(work: impl FnOnce() -> T) -> T {
    IS_QUEUED.store(true, Ordering::Relaxed);
    let outcome = work();
    queue::flush();
    IS_QUEUED.store(false, Ordering::Relaxed);
    outcome
}

/// Runs `work`, during which another program draws on the terminal. Warnings and errors are written after it, and
/// so is the access log. Other events are dropped.
pub(crate) fn deferred<T>(work: impl FnOnce() -> T) -> T {
    WARNINGS_ONLY.store(true, Ordering::Relaxed);
    queue::pause(true);
    let outcome = work();
    queue::pause(false);
    outcome
}

struct StderrLayer {
    format: LogFormat,
    /// The error that was logged last, and when.
    last_error: Mutex<Option<(Instant, String)>>,
}

impl<S: Subscriber> Layer<S> for StderrLayer {
    /// This depends on nothing that changes, so `tracing` asks once for each call site.
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.is_event()
            && metadata.target().starts_with("freeboard")
            && (metadata.target() != ACCESS_LOG_TARGET || self.format == LogFormat::Json)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::INFO)
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let level = *event.metadata().level();
        let is_access = event.metadata().target() == ACCESS_LOG_TARGET;
        if level == Level::INFO && !is_access && WARNINGS_ONLY.load(Ordering::Relaxed) {
            return;
        }
        let entry = LogEntry::new(event);
        if !IS_QUEUED.load(Ordering::Relaxed) {
            io::stderr().write_all(entry.into_line(self.format).as_bytes()).ok();
        } else if level != Level::ERROR || self.admit_error(&entry.message, Instant::now()) {
            queue::push(entry.into_line(self.format));
        }
    }
}

impl StderrLayer {
    /// Whether to log the error `message`, which is so unless it has just been logged.
    fn admit_error(&self, message: &str, now: Instant) -> bool {
        let mut last_error = lock(&self.last_error);
        let is_repeat = last_error
            .as_ref()
            .is_some_and(|(at, last)| last == message && now.duration_since(*at) < REPEATED_ERROR_INTERVAL);
        if !is_repeat {
            *last_error = Some((now, message.into()));
        }
        !is_repeat
    }
}

/// The contents of one event.
struct LogEntry {
    level: Level,
    message: String,
    /// In the order of the call site. A field without a value is null, so that its lines all have the same keys.
    fields: Map<String, Value>,
}

impl LogEntry {
    fn new(event: &Event) -> Self {
        let fields = event.fields().map(|field| (field.name().into(), Value::Null)).collect();
        let mut entry = Self { level: *event.metadata().level(), message: String::new(), fields };
        event.record(&mut entry);
        entry
    }

    fn into_line(mut self, format: LogFormat) -> String {
        // Some messages are written for the model too. The line has a prefix of its own.
        if let Some(rest) = self.message.strip_prefix(NOTICE_PREFIX) {
            self.message = rest.into();
        }
        if self.level == Level::WARN {
            self.message.insert_str(0, "warning: ");
        }
        if format == LogFormat::Text {
            return format!("freeboard: {}\n", self.message);
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH));
        let mut object = Value::Object(self.fields);
        object["message"] = self.message.into();
        object["level"] = self.level.as_str().to_lowercase().into();
        object["time"] = time.to_string().into();
        format!("{object}\n")
    }

    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.fields.insert(field.name().into(), value.into());
    }
}

impl Visit for LogEntry {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let text = format!("{value:?}");
        if field.name() == "message" {
            self.message = text;
        } else {
            self.set(field, text);
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_says_so_in_either_format() {
        let line =
            |level, format| LogEntry { level, message: "low".into(), fields: Map::new() }.into_line(format);
        assert_eq!(line(Level::WARN, LogFormat::Text), "freeboard: warning: low\n");
        assert_eq!(line(Level::ERROR, LogFormat::Text), "freeboard: low\n");
        assert!(
            line(Level::WARN, LogFormat::Json)
                .starts_with(r#"{"message":"warning: low","level":"warn","time":"#)
        );
    }

    #[test]
    fn a_repeated_error_is_logged_once_a_second() {
        let layer = StderrLayer { format: LogFormat::Text, last_error: Mutex::new(None) };
        let start = Instant::now();
        let admitted = [("down", 0), ("down", 999), ("down", 1000), ("other", 1001)]
            .map(|(message, ms)| layer.admit_error(message, start + Duration::from_millis(ms)));
        assert_eq!(admitted, [true, false, true, true]);
    }
}
