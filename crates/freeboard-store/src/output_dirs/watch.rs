//! Follows a server's calls, and runs a pass over its folders after each, in the background.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem};

use freeboard_util::sync::lock;

use super::keeper::Keeper;
use super::lease::{Lease, Terms};
use super::mentions::{Key, Mentions};
use super::{Event, Folder, FolderError, listing};
use crate::files::{self, Moment};

/// The least pause before a pass. It leaves the processor to the client, which has just been answered.
const MIN_PAUSE: Duration = Duration::from_millis(5);

/// Keeps folders within their budgets for as long as it runs.
#[derive(Debug)]
pub struct Watch {
    shared: Arc<Shared>,
    worker: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Debug)]
struct Shared {
    folders: Vec<Folder>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// For each folder: our lease, and the files that the latest response names.
    leases: Vec<(Lease, HashSet<Key>)>,
    terms: Terms,
    /// By number: when the call started, and when the earliest call that overlaps it did.
    in_flight: BTreeMap<u64, (Moment, Moment)>,
    last_started: u64,
    last_answered: u64,
    is_pass_due: bool,
    is_ending: bool,
}

/// A call in flight. Dropping it ends the call as one that named no file.
#[derive(Debug)]
pub struct CallGuard {
    shared: Arc<Shared>,
    number: u64,
}

/// A response on its way out. No pass removes anything until this is dropped, and then one is due.
#[derive(Debug)]
pub struct Answer {
    shared: Arc<Shared>,
    number: u64,
    named: Vec<HashSet<Key>>,
}

impl Watch {
    /// Call before the server starts: what is there at the first watch is left alone, unless a folder's flag
    /// says to adopt it.
    pub fn start(
        folders: Vec<(Folder, bool)>,
        log: impl Fn(Event) + Send + 'static,
    ) -> Result<Self, FolderError> {
        let (mut state, mut keepers) = (State::default(), Vec::new());
        for (folder, adopt) in &folders {
            let (keeper, lease) = Keeper::start(folder, *adopt, &log)?;
            keepers.push(keeper);
            state.leases.push((lease, HashSet::new()));
        }
        let folders = folders.into_iter().map(|(folder, _)| folder).collect();
        let shared = Arc::new(Shared { folders, state: Mutex::new(state), changed: Condvar::new() });
        let for_worker = Arc::clone(&shared);
        let worker = thread::spawn(move || for_worker.run_passes(keepers, &log));
        Ok(Self { shared, worker: Mutex::new(Some(worker)) })
    }

    /// Call before the request goes to the server.
    pub fn call_started(&self) -> CallGuard {
        let (mut state, now) = (lock(&self.shared.state), listing::earliest_next_change());
        let overlap_start = state.in_flight.values().next().map_or(now, |(start, _)| now.min(*start));
        state.last_started += 1;
        let number = state.last_started;
        state.in_flight.insert(number, (now, overlap_start));
        state.publish();
        CallGuard { shared: Arc::clone(&self.shared), number }
    }

    /// Waits for the pass that is due, if one is, and gives up the leases.
    pub fn finish(&self) {
        lock(&self.shared.state).is_ending = true;
        self.shared.changed.notify_all();
        if let Some(worker) = lock(&self.worker).take() {
            worker.join().ok();
        }
        lock(&self.shared.state).leases.clear();
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.finish();
    }
}

impl CallGuard {
    /// Call before the response goes to the client.
    pub fn answer(self) -> Option<Answer> {
        self.end()
    }

    fn end(&self) -> Option<Answer> {
        let mut state = lock(&self.shared.state);
        let (_, overlap_start) = state.in_flight.remove(&self.number)?;
        state.terms.latest = (overlap_start, files::moment(SystemTime::now()));
        state.terms.unlisted += 1;
        state.last_answered = self.number;
        state.publish();
        Some(Answer { shared: Arc::clone(&self.shared), number: self.number, named: Vec::new() })
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.end();
    }
}

impl Answer {
    /// Call once the response has gone out, with its strings.
    pub fn names<'a>(mut self, texts: impl Iterator<Item = Cow<'a, [u8]>>) {
        let mut found: Vec<_> =
            self.shared.folders.iter().map(|folder| Mentions::new([&folder.path, &folder.given])).collect();
        texts.for_each(|text| found.iter_mut().for_each(|mentions| mentions.find_in(&text)));
        self.named = found.into_iter().map(|mentions| mentions.keys).collect();
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        let (mut state, mut named) = (lock(&self.shared.state), mem::take(&mut self.named).into_iter());
        if state.last_answered == self.number {
            for (lease, latest) in &mut state.leases {
                *latest = named.next().unwrap_or_default();
                lease.list(latest);
            }
        }
        state.terms.unlisted -= 1;
        state.publish();
        if !mem::replace(&mut state.is_pass_due, true) {
            self.shared.changed.notify_all();
        }
    }
}

impl State {
    fn publish(&mut self) {
        // No call that started later overlaps an earlier one than the first call does.
        self.terms.busy_since =
            self.in_flight.values().next().map_or(Moment::MAX, |(_, overlap_start)| *overlap_start);
        self.leases.iter_mut().for_each(|(lease, _)| lease.publish(self.terms));
    }
}

impl Shared {
    /// All responses that go out before a pass begins share it. Passes take at most half of one processor.
    fn run_passes(&self, mut keepers: Vec<Keeper>, log: &dyn Fn(Event)) {
        let mut rested = Instant::now();
        loop {
            let state =
                self.changed.wait_while(lock(&self.state), |state| !state.is_pass_due && !state.is_ending);
            let pause = MIN_PAUSE.max(rested.saturating_duration_since(Instant::now()));
            let waited = self.changed.wait_timeout_while(
                state.unwrap_or_else(PoisonError::into_inner),
                pause,
                |state| !state.is_ending,
            );
            if !mem::take(&mut waited.unwrap_or_else(PoisonError::into_inner).0.is_pass_due) {
                return;
            }
            let started = Instant::now();
            for (at, (folder, keeper)) in self.folders.iter().zip(&mut keepers).enumerate() {
                if let Err(error) = self.renew_lease(at).and_then(|()| keeper.pass(folder, log)) {
                    keeper.warn_once(Event::Failed(&folder.path, &error), log);
                }
            }
            rested = Instant::now() + started.elapsed().min(Duration::from_secs(1));
        }
    }

    /// Our own passes learn what to keep from the lease too, so one that was deleted is taken again first.
    fn renew_lease(&self, at: usize) -> io::Result<()> {
        let mut state = lock(&self.state);
        if let Some((lease, named)) = state.leases.get_mut(at).filter(|(lease, _)| lease.is_lost()) {
            *lease = Lease::take(&self.folders[at])?;
            lease.list(named);
            state.publish();
        }
        Ok(())
    }
}
