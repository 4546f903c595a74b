//! What the proxies have done, as counts and sizes. It has names of servers, tools and models, and no content.

mod counter;
pub(crate) mod file;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use freeboard_util::sync::lock;
use freeboard_util::unix_time;

use crate::layout::StoreLayout;
use counter::COLUMNS;
pub use counter::{Category, Counter, CounterSpec};
pub use file::{StatsEntry, sum_by_period};

/// How long counts wait in memory. A process that is killed loses those.
const FLUSH_DELAY: Duration = Duration::from_millis(250);
const MAX_NAME_LEN: usize = 128;

/// Takes counts without waiting for the disk. Clones share their counts, and the default one drops them.
#[derive(Clone, Debug, Default)]
pub struct UsageStats(Option<Arc<Recorder>>);

#[derive(Debug)]
struct Recorder {
    layout: StoreLayout,
    server: OnceLock<String>,
    default_server: String,
    unwritten: Mutex<BTreeMap<(Category, String), [u64; COLUMNS]>>,
    /// The sum of each counter since the process started.
    totals: [AtomicU64; Counter::ALL.len()],
    /// Held while counts are on their way to the disk.
    flushing: Mutex<()>,
    flusher: OnceLock<Option<Thread>>,
}

impl UsageStats {
    pub(crate) fn new(layout: StoreLayout, default_server: &str) -> Self {
        Self(Some(Arc::new(Recorder {
            layout,
            server: OnceLock::new(),
            default_server: sanitize(default_server),
            unwritten: Mutex::default(),
            totals: Default::default(),
            flushing: Mutex::default(),
            flusher: OnceLock::new(),
        })))
    }

    /// Names the server whose tools are counted. Only the first call has an effect.
    pub fn set_server_name(&self, name: &str) {
        if let Some(recorder) = &self.0 {
            recorder.server.get_or_init(|| sanitize(name));
        }
    }

    /// Whether counts are kept.
    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    /// Adds each amount to its counter for the tool, model or place called `name`.
    pub fn add(&self, name: &str, amounts: &[(Counter, usize)]) {
        let Some(recorder) = &self.0 else { return };
        let mut unwritten = lock(&recorder.unwritten);
        let is_first = unwritten.is_empty();
        // Each run of counters in one category needs one look-up, and one copy of the name.
        for run in amounts.chunk_by(|left, right| left.0.spec().category == right.0.spec().category) {
            let counts = unwritten.entry((run[0].0.spec().category, sanitize(name))).or_default();
            for &(counter, amount) in run {
                recorder.totals[counter as usize].fetch_add(amount as u64, Ordering::Relaxed);
                let sum = &mut counts[counter.spec().column];
                *sum = sum.saturating_add(amount as u64);
            }
        }
        drop(unwritten);
        if is_first
            && let Some(flusher) = recorder.flusher.get_or_init(|| spawn_flusher(Arc::downgrade(recorder)))
        {
            flusher.unpark();
        }
    }

    /// Counts one result of `tool`. `chars_out` is the size of what replaced it, if anything did.
    pub fn add_result(&self, tool: &str, chars_in: usize, chars_out: Option<usize>) {
        self.add(
            tool,
            &[
                (Counter::Calls, 1),
                (Counter::CappedCalls, chars_out.is_some().into()),
                (Counter::CharsIn, chars_in),
                (Counter::CharsOut, chars_out.unwrap_or(chars_in)),
            ],
        );
    }

    /// Counts one file of `len` bytes as evicted from `place`.
    pub fn add_eviction(&self, place: &str, len: u64) {
        self.add(place, &[(Counter::EvictedFiles, 1), (Counter::EvictedBytes, len as usize)]);
    }

    /// The sum of `counter` over all names, since the process started.
    pub fn total(&self, counter: Counter) -> u64 {
        self.0.as_ref().map_or(0, |recorder| recorder.totals[counter as usize].load(Ordering::Relaxed))
    }

    /// Writes the counts that are waiting. They are lost if the disk fails.
    pub fn flush(&self) {
        if let Some(recorder) = &self.0 {
            recorder.flush();
        }
    }
}

impl Recorder {
    fn flush(&self) {
        let _flushing = lock(&self.flushing);
        let time = unix_time();
        let server = self.server.get().unwrap_or(&self.default_server);
        let unwritten = std::mem::take(&mut *lock(&self.unwritten));
        let mut entries = Vec::new();
        for ((category, name), counts) in unwritten {
            let server = if category == Category::Tool { server.clone() } else { String::new() };
            entries.push(StatsEntry { time, category, server, name, counts });
        }
        if !entries.is_empty() {
            file::append(&self.layout, &entries).ok();
        }
    }
}

/// Starts the thread that flushes a short while after each time that it is unparked.
fn spawn_flusher(recorder: Weak<Recorder>) -> Option<Thread> {
    let flusher = thread::Builder::new().spawn(move || {
        loop {
            thread::park();
            thread::sleep(FLUSH_DELAY);
            let Some(recorder) = recorder.upgrade() else { return };
            recorder.flush();
        }
    });
    Some(flusher.ok()?.thread().clone())
}

/// Makes `name` safe as one field of a line.
fn sanitize(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_LEN)].replace(char::is_control, " ")
}
