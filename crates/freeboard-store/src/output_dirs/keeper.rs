//! The passes of one watch over one folder.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{io, mem};

use super::lease::Lease;
use super::listing::Listing;
use super::pass::Pass;
use super::record::{self, Record};
use super::{Event, Folder, FolderError};

/// What the passes over one folder carry from one to the next.
pub(super) struct Keeper {
    /// Stands in if the one on disk is lost.
    record: Record,
    emptied: Vec<PathBuf>,
    warned_of: RefCell<HashSet<(u8, PathBuf)>>,
}

impl Keeper {
    /// Records what is there before the server starts, and takes a lease.
    pub(super) fn start(
        folder: &Folder,
        adopt: bool,
        log: &dyn Fn(Event),
    ) -> Result<(Self, Lease), FolderError> {
        let no_state = |source| FolderError::NoState { path: folder.state.clone(), source };
        let turn = record::take_turn(folder);
        let listing = folder.list_or_refuse()?;
        let _turn = turn.map_err(no_state)?;
        let mut record = Record::at_start(Record::read(folder), &listing, adopt);
        record.forget_the_gone(&listing);
        record.write(folder).map_err(no_state)?;
        let earlier = || listing.files.iter().filter(|file| record.was_there_before(file));
        if earlier().next().is_some() {
            let len = earlier().map(|file| file.len).fold(0, u64::saturating_add);
            log(Event::Unadopted(&folder.path, earlier().count(), len));
        }
        let lease = Lease::take(folder).map_err(no_state)?;
        Ok((Self { record, emptied: Vec::new(), warned_of: RefCell::default() }, lease))
    }

    pub(super) fn pass(&mut self, folder: &Folder, log: &dyn Fn(Event)) -> io::Result<()> {
        let _turn = record::take_turn(folder)?;
        let (listing, stored) = (Listing::of(folder), Record::read(folder));
        if let Some(stored) = &stored {
            self.record.clone_from(stored);
        }
        self.record.update(&listing);
        if stored.as_ref() != Some(&self.record) {
            // The disk may be full, which is when the pass is needed most.
            self.record.write(folder).ok();
        }
        listing
            .repositories
            .iter()
            .for_each(|git| self.warn_once(Event::Repository(&folder.path.join(git)), log));
        let mut emptied = mem::take(&mut self.emptied);
        let log = |event: Event| self.warn_once(event, log);
        Pass {
            folder,
            listing: &listing,
            record: &self.record,
            counts_all: false,
            is_dry_run: false,
            log: &log,
        }
        .run(&mut emptied);
        self.emptied = emptied;
        Ok(())
    }

    /// Every removal is told; anything else, once for each path.
    pub(super) fn warn_once(&self, event: Event, log: &dyn Fn(Event)) {
        const MAX_WARNINGS: usize = 1000;
        let (kind, path): (u8, &Path) = match event {
            Event::Removed(..) | Event::Unadopted(..) => return log(event),
            Event::Failed(path, _) => (0, path),
            Event::StillOver(path, _) => (1, path),
            Event::Repository(path) => (2, path),
        };
        let mut warned_of = self.warned_of.borrow_mut();
        if warned_of.len() < MAX_WARNINGS && warned_of.insert((kind, path.into())) {
            log(event);
        }
    }
}
