//! Prunes one watched folder again and again.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{io, mem};

use super::history::History;
use super::inheritance::{CallPeriod, SeenFiles};
use super::lease::OutputLease;
use super::listing::DirListing;
use super::pass::Pass;
use super::{OutputDir, OutputDirError, PruneEvent, state_file};

/// What the passes over one folder carry from one to the next.
pub(super) struct Pruner {
    /// Used if the copy on disk is lost.
    history: History,
    /// From our latest listing. Another process may have put later ones on the disk.
    seen: SeenFiles,
    /// Subfolders that lost files and could not be removed yet.
    emptied: Vec<PathBuf>,
    reported: RefCell<HashSet<(&'static str, PathBuf)>>,
}

impl Pruner {
    /// Records what is there before the server starts, and takes a lease.
    pub(super) fn start(
        folder: &OutputDir,
        adopt: bool,
        on_event: &dyn Fn(PruneEvent),
    ) -> Result<(Self, OutputLease), OutputDirError> {
        let no_state = |source| OutputDirError::NoState { path: folder.state.clone(), source };
        let pass_lock = state_file::lock_passes(folder);
        let listing = folder.list_or_refuse()?;
        let _pass_lock = pass_lock.map_err(no_state)?;
        let mut history = History::at_start(History::read(folder), &listing, adopt);
        if let Some(seen) = SeenFiles::read(folder).filter(|_| !adopt) {
            history.protect(seen.heirs(&listing, &[]));
        }
        history.forget_deleted(&listing);
        history.write(folder).map_err(no_state)?;
        let seen = SeenFiles::of(&listing, &history);
        seen.write(folder).map_err(no_state)?;
        let preexisting = || listing.files.iter().filter(|file| history.is_preexisting(file));
        if preexisting().next().is_some() {
            let len = preexisting().map(|file| file.len).fold(0, u64::saturating_add);
            on_event(PruneEvent::Unadopted(&folder.path, preexisting().count(), len));
        }
        let lease = OutputLease::take(folder).map_err(no_state)?;
        Ok((Self { history, seen, emptied: Vec::new(), reported: RefCell::default() }, lease))
    }

    /// Whether the latest listing had files from before the first watch.
    pub(super) fn has_protected_files(&self) -> bool {
        !self.seen.is_empty()
    }

    /// `calls` gives the tool calls since the last pass.
    pub(super) fn pass(
        &mut self,
        folder: &OutputDir,
        calls: &dyn Fn() -> Vec<CallPeriod>,
        on_event: &dyn Fn(PruneEvent),
    ) -> io::Result<()> {
        let _pass_lock = state_file::lock_passes(folder)?;
        let listing = DirListing::of(folder);
        let stored = History::read(folder);
        if let Some(stored) = &stored {
            self.history.clone_from(stored);
        }
        if let Some(seen) = SeenFiles::read(folder).filter(|seen| seen.is_later_than(&self.seen)) {
            self.seen = seen;
        }
        self.history.protect(self.seen.heirs(&listing, &calls()));
        self.history.update(&listing);
        if stored.as_ref() != Some(&self.history) {
            // The disk may be full, which is when the pass is needed most.
            self.history.write(folder).ok();
        }
        let earlier = mem::replace(&mut self.seen, SeenFiles::of(&listing, &self.history));
        if !(earlier.is_empty() && self.seen.is_empty()) {
            self.seen.write(folder).ok();
        }
        for git in &listing.repositories {
            self.report(PruneEvent::Repository(&folder.path.join(git)), on_event);
        }
        let mut emptied = mem::take(&mut self.emptied);
        let on_event = |event: PruneEvent| self.report(event, on_event);
        Pass {
            folder,
            listing: &listing,
            history: &self.history,
            counts_all: false,
            is_dry_run: false,
            on_event: &on_event,
        }
        .run(&mut emptied);
        self.emptied = emptied;
        Ok(())
    }

    /// Reports every removal, and each problem once for each path.
    pub(super) fn report(&self, event: PruneEvent, on_event: &dyn Fn(PruneEvent)) {
        const MAX_WARNINGS: usize = 1000;
        let (problem, path): (_, &Path) = match event {
            PruneEvent::Removed(..) | PruneEvent::Unadopted(..) => return on_event(event),
            PruneEvent::Failed(path, _) => ("failed", path),
            PruneEvent::StillOver(path, _) => ("over budget", path),
            PruneEvent::Repository(path) => ("repository", path),
        };
        let mut reported = self.reported.borrow_mut();
        if reported.len() < MAX_WARNINGS && reported.insert((problem, path.into())) {
            on_event(event);
        }
    }
}
