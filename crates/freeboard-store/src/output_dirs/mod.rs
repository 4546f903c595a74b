//! Keeps a folder that tools write to within a budget.
//!
//! The disk is the truth: each pass lists the folder anew. Nothing of ours is written inside it. What processes
//! must know of each other is in a state folder: a record of each watched folder, and a lease for each running
//! watch that says what it needs kept.

mod keeper;
mod lease;
mod listing;
mod mentions;
mod pass;
mod pins;
mod record;
mod refusal;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

pub use pass::{Event, Summary};
pub use watch::{Answer, CallGuard, Watch};

use pins::Pins;

/// A folder cannot be kept within a budget.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FolderError {
    /// It is likely to hold what must not be lost.
    #[error("{} {reason}, so nothing in it will be removed. Name a folder that holds output alone.", path.display())]
    Precious {
        /// The folder.
        path: PathBuf,
        /// What it is or holds.
        reason: String,
    },
    /// A pin is not a glob.
    #[error("a pin does not parse: {0}")]
    BadPin(String),
    /// The folder cannot be read.
    #[error("cannot use the folder {}: {source}", path.display())]
    Unreadable {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// What is known of it cannot be written down.
    #[error("cannot keep state in {}: {source}", path.display())]
    NoState {
        /// The state folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

/// A folder and its budget.
#[derive(Debug)]
pub struct Folder {
    /// With links resolved.
    path: PathBuf,
    /// As the user spelt it, which is how a tool is likely to.
    given: PathBuf,
    max_size: u64,
    pins: Pins,
    /// Where records and leases are.
    state: PathBuf,
    /// Folders of our own, which are passed over if they lie inside.
    own: Vec<PathBuf>,
}

impl Folder {
    /// Refuses a folder that is precious by its place. Processes that share `state` respect each other's files.
    pub fn new(path: &Path, max_size: u64, pins: &[String], state: &Path) -> Result<Self, FolderError> {
        let unreadable = |source| FolderError::Unreadable { path: path.into(), source };
        let resolved = path.canonicalize().map_err(unreadable)?;
        if let Some(reason) = refusal::by_place(&resolved) {
            return Err(FolderError::Precious { path: path.into(), reason: reason.into() });
        }
        resolved.read_dir().map_err(unreadable)?;
        let pins = Pins::new(pins, &[path, &resolved]).map_err(FolderError::BadPin)?;
        let state = state.join("v1");
        Ok(Self { path: resolved, given: path.into(), max_size, pins, own: vec![state.clone()], state })
    }

    /// Leaves the files of `store` to its own budget.
    #[must_use]
    pub fn apart_from(mut self, store: &crate::Store) -> Self {
        self.own.push(store.home().into());
        self
    }

    /// Its path, with links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// One pass over all that is there, whoever put it there and when.
    pub fn prune(&self, is_dry_run: bool, log: &dyn Fn(Event)) -> Result<Summary, FolderError> {
        // Where no state can be written, no watch is running either.
        let _turn = record::take_turn(self).ok();
        let listing = self.list_or_refuse()?;
        let mut record = record::Record::read(self).unwrap_or_default();
        record.update(&listing);

        Ok(pass::Pass { folder: self, listing: &listing, record: &record, counts_all: true, is_dry_run, log }
            .run(&mut Vec::new()))
    }

    fn list_or_refuse(&self) -> Result<listing::Listing, FolderError> {
        let listing = listing::Listing::of(self);
        match listing.repositories.first() {
            Some(git) => Err(FolderError::Precious {
                path: self.given.clone(),
                reason: format!("holds {}", git.display()),
            }),
            None => Ok(listing),
        }
    }
}
