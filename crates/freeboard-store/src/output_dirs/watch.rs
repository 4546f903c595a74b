//! Follows a server's calls, and runs a pass over its folders after each, in the background.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem};

use freeboard_util::sync::{lock, wait_while};

use super::inheritance::CallPeriod;
use super::lease::{OutputLease, Protection};
use super::mentions::{Mentions, PathKey};
use super::pruner::Pruner;
use super::{OutputDir, OutputDirError, PruneEvent, listing};
use crate::metadata::{Timestamp, modified_at, timestamp};

/// The minimum pause before a pass. It leaves the processor to the client, which has just been answered.
const MIN_PAUSE: Duration = Duration::from_millis(5);
/// No clock that stamps files takes longer to advance.
const MAX_CLOCK_TICK: Duration = Duration::from_millis(25);

/// Keeps folders within their budgets for as long as it runs.
#[derive(Debug)]
pub struct Watch {
    inner: Arc<WatchInner>,
    /// The folders that had files of the user's at the start.
    with_user_files: Vec<PathBuf>,
    worker: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Debug)]
struct WatchInner {
    folders: Vec<OutputDir>,
    state: Mutex<WatchState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct WatchState {
    /// For each folder: our lease, and the files that the latest response names.
    leases: Vec<(OutputLease, HashSet<PathKey>)>,
    protection: Protection,
    /// By number: when the call started, and when the earliest call that overlaps it did.
    in_flight: BTreeMap<u64, (Timestamp, Timestamp)>,
    /// The calls that have ended since the latest pass began.
    ended: Vec<CallPeriod>,
    last_started: u64,
    last_answered: u64,
    is_pass_due: bool,
    is_ending: bool,
}

/// A call in flight. Dropping it ends the call as one that named no file.
#[derive(Debug)]
pub struct CallGuard {
    inner: Arc<WatchInner>,
    number: u64,
}

/// A response on its way out. No pass removes anything until this is dropped, and then one is due.
#[derive(Debug)]
pub struct ResponseGuard {
    inner: Arc<WatchInner>,
    number: u64,
    named: Vec<HashSet<PathKey>>,
}

impl Watch {
    /// Call before the server starts: what is there at the first watch is left alone, unless a folder's flag
    /// says to adopt it.
    pub fn start(
        folders: Vec<(OutputDir, bool)>,
        on_event: impl Fn(PruneEvent) + Send + 'static,
    ) -> Result<Self, OutputDirError> {
        let mut state = WatchState::default();
        let mut pruners = Vec::new();
        let mut with_user_files = Vec::new();
        for (folder, adopt) in &folders {
            let (pruner, lease) = Pruner::start(folder, *adopt, &on_event)?;
            with_user_files.extend(pruner.has_protected_files().then(|| folder.path.clone()));
            pruners.push(pruner);
            state.leases.push((lease, HashSet::new()));
        }
        let folders = folders.into_iter().map(|(folder, _)| folder).collect();
        let inner = Arc::new(WatchInner { folders, state: Mutex::new(state), changed: Condvar::new() });
        let for_worker = Arc::clone(&inner);
        let worker = thread::spawn(move || for_worker.run_passes(pruners, &on_event));
        Ok(Self { inner, with_user_files, worker: Mutex::new(Some(worker)) })
    }

    /// Protects what the call writes. Call before the request goes to the server.
    pub fn call_started(&self) -> CallGuard {
        self.wait_for_clock_tick();
        let mut state = lock(&self.inner.state);
        let now = listing::earliest_next_change();
        let overlap_start = state.in_flight.values().next().map_or(now, |(start, _)| now.min(*start));
        state.last_started += 1;
        let number = state.last_started;
        state.in_flight.insert(number, (now, overlap_start));
        state.publish();
        CallGuard { inner: Arc::clone(&self.inner), number }
    }

    /// Files are stamped in steps of milliseconds. Within one step, a file that the user has just renamed could not
    /// be told from one that the call writes.
    fn wait_for_clock_tick(&self) {
        if self.with_user_files.is_empty() || !lock(&self.inner.state).in_flight.is_empty() {
            return;
        }
        let changes =
            self.with_user_files.iter().filter_map(|folder| Some(modified_at(&folder.metadata().ok()?)));
        let latest = changes.max().unwrap_or(Timestamp::MIN);
        let started = Instant::now();
        while listing::earliest_next_change() <= latest && started.elapsed() < MAX_CLOCK_TICK {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Waits for the pass that is due, if one is, and gives up the leases.
    pub fn finish(&self) {
        lock(&self.inner.state).is_ending = true;
        self.inner.changed.notify_all();
        if let Some(worker) = lock(&self.worker).take() {
            worker.join().ok();
        }
        lock(&self.inner.state).leases.clear();
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.finish();
    }
}

impl CallGuard {
    /// Ends the call. Call before the response goes to the client.
    pub fn answer(self) -> Option<ResponseGuard> {
        self.end()
    }

    fn end(&self) -> Option<ResponseGuard> {
        let mut state = lock(&self.inner.state);
        let (start, overlap_start) = state.in_flight.remove(&self.number)?;
        let end = timestamp(SystemTime::now());
        state.ended.push((start, end));
        state.protection.latest = (overlap_start, end);
        state.protection.unlisted += 1;
        state.last_answered = self.number;
        state.publish();
        Some(ResponseGuard { inner: Arc::clone(&self.inner), number: self.number, named: Vec::new() })
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.end();
    }
}

impl ResponseGuard {
    /// Protects the files that `texts` name. Call once the response has gone out, with its strings.
    pub fn protect_named<'a>(mut self, texts: impl Iterator<Item = Cow<'a, [u8]>>) {
        let mut found: Vec<_> =
            self.inner.folders.iter().map(|folder| Mentions::new([&folder.path, &folder.given])).collect();
        for text in texts {
            for mentions in &mut found {
                mentions.find_in(&text);
            }
        }
        self.named = found.into_iter().map(|mentions| mentions.keys).collect();
    }
}

impl Drop for ResponseGuard {
    fn drop(&mut self) {
        let mut state = lock(&self.inner.state);
        let mut named = mem::take(&mut self.named).into_iter();
        if state.last_answered == self.number {
            for (lease, latest) in &mut state.leases {
                *latest = named.next().unwrap_or_default();
                lease.write_named(latest);
            }
        }
        state.protection.unlisted -= 1;
        state.publish();
        if !mem::replace(&mut state.is_pass_due, true) {
            self.inner.changed.notify_all();
        }
    }
}

impl WatchState {
    fn calls(&self) -> Vec<CallPeriod> {
        let in_flight = self.in_flight.values().map(|&(start, _)| (start, Timestamp::MAX));
        self.ended.iter().copied().chain(in_flight).collect()
    }

    fn publish(&mut self) {
        // No call that started later overlaps an earlier one than the first call does.
        self.protection.busy_since =
            self.in_flight.values().next().map_or(Timestamp::MAX, |(_, overlap_start)| *overlap_start);
        for (lease, _) in &mut self.leases {
            lease.publish(self.protection);
        }
    }
}

impl WatchInner {
    /// All responses that go out before a pass begins share it. Passes take at most half of one processor.
    fn run_passes(&self, mut pruners: Vec<Pruner>, on_event: &dyn Fn(PruneEvent)) {
        let mut next_pass_at = Instant::now();
        loop {
            let state =
                wait_while(&self.state, &self.changed, |state| !state.is_pass_due && !state.is_ending);
            let pause = MIN_PAUSE.max(next_pass_at.saturating_duration_since(Instant::now()));
            let waited = self.changed.wait_timeout_while(state, pause, |state| !state.is_ending);
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if !mem::take(&mut state.is_pass_due) {
                return;
            }
            drop(state);
            let started = Instant::now();
            let listed_from = listing::earliest_next_change();
            let calls = || lock(&self.state).calls();
            for (at, (folder, pruner)) in self.folders.iter().zip(&mut pruners).enumerate() {
                if let Err(error) = self.renew_lease(at).and_then(|()| pruner.pass(folder, &calls, on_event))
                {
                    pruner.report(PruneEvent::Failed(&folder.path, &error), on_event);
                }
            }
            lock(&self.state).ended.retain(|&(_, end)| end >= listed_from);
            next_pass_at = Instant::now() + started.elapsed().min(Duration::from_secs(1));
        }
    }

    /// Our own passes learn what to keep from the lease too, so one that was deleted is taken again first.
    fn renew_lease(&self, at: usize) -> io::Result<()> {
        let mut state = lock(&self.state);
        if let Some((lease, named)) = state.leases.get_mut(at).filter(|(lease, _)| lease.is_lost()) {
            *lease = OutputLease::take(&self.folders[at])?;
            lease.write_named(named);
            state.publish();
        }
        Ok(())
    }
}
