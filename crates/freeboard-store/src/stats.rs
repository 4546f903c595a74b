//! What the proxies have done, as counts and sizes. It has names of servers, tools and models, and no content.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Seek, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, SystemTime};

use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;

use crate::{Store, files};

const MARK: &str = "fbledger1";
/// How long counts wait in memory. A process that is killed loses those.
const PAUSE: Duration = Duration::from_millis(250);
const MAX_NAME_LEN: usize = 128;
/// A ledger that is full is summed by the first of these many seconds that halves it.
const SPANS: [u64; 2] = [3600, 86_400];

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// Calls, those capped, characters in, characters out, reads, and the characters of those.
    Tool,
    /// Requests, those changed, new cuts, retries, and requests for summaries that were answered.
    Model,
    /// Files removed, and their bytes.
    Evictions,
}

const SUBJECTS: [(Subject, &str); 3] =
    [(Subject::Tool, "tool"), (Subject::Model, "model"), (Subject::Evictions, "evictions")];

/// One figure that is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Tool results that passed through the engine.
    Calls,
    /// Tool results that were changed.
    CappedCalls,
    /// Characters in tool results as they came.
    CharsIn,
    /// Characters in tool results as they were sent on.
    CharsOut,
    /// Reads of stored results.
    Reads,
    /// Characters in the answers to reads.
    ReadChars,
    /// Requests for a model's reply.
    Requests,
    /// Requests that were changed.
    ChangedRequests,
    /// New cuts.
    Cuts,
    /// Requests that were sent again after the provider refused them.
    Retries,
    /// Requests for summaries that were answered.
    Summaries,
    /// Files and objects that were evicted.
    EvictedFiles,
    /// Bytes that were evicted.
    EvictedBytes,
}

impl Counter {
    /// Its kind of line in the stats file, and its column there.
    fn position(self) -> (Subject, usize) {
        match self {
            Self::Calls => (Subject::Tool, 0),
            Self::CappedCalls => (Subject::Tool, 1),
            Self::CharsIn => (Subject::Tool, 2),
            Self::CharsOut => (Subject::Tool, 3),
            Self::Reads => (Subject::Tool, 4),
            Self::ReadChars => (Subject::Tool, 5),
            Self::Requests => (Subject::Model, 0),
            Self::ChangedRequests => (Subject::Model, 1),
            Self::Cuts => (Subject::Model, 2),
            Self::Retries => (Subject::Model, 3),
            Self::Summaries => (Subject::Model, 4),
            Self::EvictedFiles => (Subject::Evictions, 0),
            Self::EvictedBytes => (Subject::Evictions, 1),
        }
    }
}

/// In the order that the [`Subject`] gives.
pub type Counts = [u64; 6];

/// The sums for one name, over a moment, an hour or a day.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The latest of them, in seconds since 1970.
    pub time: u64,
    /// What they count.
    pub subject: Subject,
    /// The server of a tool.
    pub server: String,
    /// The tool, the model, or where files were removed.
    pub name: String,
    /// The sums.
    pub counts: Counts,
}

/// Takes counts without waiting for the disk. The default one drops them.
#[derive(Clone, Debug, Default)]
pub struct UsageStats(Option<Arc<Shared>>);

#[derive(Debug)]
struct Shared {
    store: Store,
    server: OnceLock<String>,
    fallback: String,
    unwritten: Mutex<BTreeMap<(Subject, String), Counts>>,
    /// Since the process started, by subject.
    totals: [[AtomicU64; 6]; 3],
    /// Held while counts are on their way to the disk.
    writing: Mutex<()>,
    writer: OnceLock<Option<Thread>>,
}

impl UsageStats {
    pub(crate) fn of(store: Store, fallback: &str) -> Self {
        let (server, unwritten, totals, writing, writer) = Default::default();
        Self(Some(Arc::new(Shared {
            store,
            server,
            fallback: field(fallback),
            unwritten,
            totals,
            writing,
            writer,
        })))
    }

    /// Names the server whose tools are counted. The first name stands.
    pub fn set_server_name(&self, name: &str) {
        self.0.as_ref().map(|shared| shared.server.get_or_init(|| field(name)));
    }

    /// Whether counts are kept.
    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    /// Adds each amount to its counter for the tool, model or place called `name`.
    pub fn add(&self, name: &str, amounts: &[(Counter, usize)]) {
        let Some(shared) = &self.0 else { return };
        let mut unwritten = lock(&shared.unwritten);
        let is_first = unwritten.is_empty();
        for &(counter, amount) in amounts {
            let (subject, column) = counter.position();
            shared.totals[subject as usize][column].fetch_add(amount as u64, Ordering::Relaxed);
            let sum = &mut unwritten.entry((subject, field(name))).or_default()[column];
            *sum = sum.saturating_add(amount as u64);
        }
        drop(unwritten);
        if is_first {
            let start = || {
                let shared = Arc::downgrade(shared);
                Some(thread::Builder::new().spawn(move || write_now_and_then(&shared)).ok()?.thread().clone())
            };
            shared.writer.get_or_init(start).iter().for_each(Thread::unpark);
        }
    }

    /// The sum of one of a subject's counts, since the process started.
    pub fn total(&self, subject: Subject, index: usize) -> u64 {
        self.0
            .as_ref()
            .and_then(|shared| shared.totals[subject as usize].get(index))
            .map_or(0, |it| it.load(Ordering::Relaxed))
    }

    /// Writes what is waiting. A disk that fails loses it.
    pub fn flush(&self) {
        let Some(shared) = &self.0 else { return };
        let (_writing, time) =
            (lock(&shared.writing), SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs()));
        let server = shared.server.get().unwrap_or(&shared.fallback);
        let unwritten = std::mem::take(&mut *lock(&shared.unwritten));
        let entries = unwritten.into_iter().map(|((subject, name), counts)| {
            let server = if subject == Subject::Tool { server.clone() } else { String::new() };
            Entry { time, subject, server, name, counts }
        });
        let lines = String::from_iter(entries.map(|entry| entry.line()));
        if !lines.is_empty() {
            shared.store.append_to_ledger(&lines).ok();
        }
    }
}

fn write_now_and_then(shared: &Weak<Shared>) {
    loop {
        thread::park();
        thread::sleep(PAUSE);
        let Some(shared) = shared.upgrade() else { return };
        UsageStats(Some(shared)).flush();
    }
}

impl Store {
    /// Every entry, oldest first.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        if !self.ledger_path().exists() {
            return Ok(Vec::new());
        }
        let mut bytes = Vec::new();
        files::lock(&self.ledger_path())?.read_to_end(&mut bytes)?;
        Ok(parsed(&bytes))
    }

    fn append_to_ledger(&self, lines: &str) -> io::Result<()> {
        if self.overhead()? > self.max_size() {
            return Ok(());
        }
        files::create_private_folder(self.home())?;
        let (mut file, max_len) = (files::lock(&self.ledger_path())?, self.ledger_allowance() as usize);
        if file.seek(io::SeekFrom::End(0))? as usize + lines.len() <= max_len {
            return file.write_all(lines.as_bytes());
        }
        let mut entries = parsed(&[&fs::read(self.ledger_path())?, lines.as_bytes()].concat());
        let len = |entries: &[Entry]| entries.iter().map(|entry| entry.line().len()).sum::<usize>();
        for span in SPANS {
            if len(&entries) > max_len / 2 {
                entries = summed(entries, span);
            }
        }
        let mut room = max_len / 2;
        let newest = entries.iter().rev().map(Entry::line).take_while(|line| {
            room = room.saturating_sub(line.len());
            room > 0
        });
        let kept = String::from_iter(Vec::from_iter(newest).into_iter().rev());
        file.rewind()?;
        file.write_all(kept.as_bytes())?;
        file.set_len(kept.len() as u64)
    }
}

impl Entry {
    /// It starts with its line break, so that a line torn by a full disk spoils no other.
    fn line(&self) -> String {
        let counts = self.counts.map(|count| count.to_string()).join("\t");
        format!(
            "\n{MARK}\t{}\t{}\t{}\t{}\t{counts}\t.",
            self.time, SUBJECTS[self.subject as usize].1, self.server, self.name
        )
    }

    fn parse(line: &str) -> Option<Self> {
        let [MARK, time, subject, server, name, ref counts @ .., "."] = Vec::from_iter(line.split('\t'))[..]
        else {
            return None;
        };
        Some(Self {
            time: time.parse().ok()?,
            subject: SUBJECTS.iter().find(|(_, own)| *own == subject)?.0,
            server: server.into(),
            name: name.into(),
            counts: counts
                .iter()
                .map(|count| count.parse().ok())
                .collect::<Option<Vec<_>>>()?
                .try_into()
                .ok()?,
        })
    }
}

fn parsed(bytes: &[u8]) -> Vec<Entry> {
    decode_lossy(bytes).lines().filter_map(Entry::parse).collect()
}

/// One entry for each name in each `span` of seconds, oldest first.
pub fn summed(entries: impl IntoIterator<Item = Entry>, span: u64) -> Vec<Entry> {
    let mut sums = BTreeMap::<_, Entry>::new();
    for entry in entries {
        let key = (entry.time / span, entry.subject, entry.server.clone(), entry.name.clone());
        sums.entry(key)
            .and_modify(|sum| {
                sum.time = sum.time.max(entry.time);
                add_to(&mut sum.counts, entry.counts);
            })
            .or_insert(entry);
    }
    sums.into_values().collect()
}

fn add_to(sums: &mut Counts, counts: impl IntoIterator<Item = u64>) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.saturating_add(count));
}

fn field(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_LEN)].replace(char::is_control, " ")
}
