//! Keeps a folder that tools write to within a budget.
//!
//! The disk is the truth: each pass lists the folder anew. Nothing of ours is written inside it. What processes
//! must know of each other is in a state folder: a history of each watched folder, and a lease for each running
//! watch that says what it needs kept.

mod file_status;
mod history;
mod inheritance;
mod lease;
mod listing;
mod mentions;
mod pass;
mod pins;
mod pruner;
mod safety;
mod state_file;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

pub use pass::{PruneEvent, PruneSummary};
pub use watch::{CallGuard, ResponseGuard, Watch};

pub use pins::PinError;
use pins::Pins;

/// A folder cannot be kept within a budget.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OutputDirError {
    /// It is likely to hold what must not be lost.
    #[error("{} {reason}, so nothing in it will be removed. Name a folder that holds only output.", path.display())]
    UnsafeDirectory {
        /// The folder.
        path: PathBuf,
        /// What it is or holds.
        reason: String,
    },
    /// A pin cannot be used.
    #[error("a pin is invalid: {0}")]
    BadPin(PinError),
    /// The folder cannot be read.
    #[error("cannot use the folder {}: {source}", path.display())]
    Unreadable {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// Its history or lease cannot be written.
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
pub struct OutputDir {
    /// With links resolved.
    path: PathBuf,
    /// As the user spelt it, which is how a tool is likely to.
    given: PathBuf,
    max_size: u64,
    pins: Pins,
    /// Where histories and leases are.
    state: PathBuf,
    /// Folders of our own, which are passed over if they lie inside.
    excluded: Vec<PathBuf>,
}

impl OutputDir {
    /// Refuses a folder that is unsafe to prune, such as a home folder. Processes that share `state` respect each
    /// other's files.
    pub fn new(path: &Path, max_size: u64, pins: &[String], state: &Path) -> Result<Self, OutputDirError> {
        let unreadable = |source| OutputDirError::Unreadable { path: path.into(), source };
        let resolved = path.canonicalize().map_err(unreadable)?;
        if let Some(reason) = safety::why_unsafe(&resolved) {
            return Err(OutputDirError::UnsafeDirectory { path: path.into(), reason: reason.into() });
        }
        resolved.read_dir().map_err(unreadable)?;
        let pins = Pins::new(pins, &[path, &resolved]).map_err(OutputDirError::BadPin)?;
        let state = state.join("v1");
        Ok(Self { path: resolved, given: path.into(), max_size, pins, excluded: vec![state.clone()], state })
    }

    /// Leaves the files of `store` to its own budget.
    #[must_use]
    pub fn excluding(mut self, store: &crate::Store) -> Self {
        self.excluded.push(store.home().into());
        self
    }

    /// The folder's path, with links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Prunes once, counting all that is there, whoever put it there and when.
    pub fn prune(
        &self,
        is_dry_run: bool,
        on_event: &dyn Fn(PruneEvent),
    ) -> Result<PruneSummary, OutputDirError> {
        // Where no state can be written, no watch is running either.
        let _pass_lock = state_file::lock_passes(self).ok();
        let listing = self.list_or_refuse()?;
        let mut history = history::History::read(self).unwrap_or_default();
        history.update(&listing);

        Ok(pass::Pass {
            folder: self,
            listing: &listing,
            history: &history,
            counts_all: true,
            is_dry_run,
            on_event,
        }
        .run(&mut Vec::new()))
    }

    fn list_or_refuse(&self) -> Result<listing::DirListing, OutputDirError> {
        let listing = listing::DirListing::of(self);
        match listing.repositories.first() {
            Some(git) => Err(OutputDirError::UnsafeDirectory {
                path: self.given.clone(),
                reason: format!("holds {}", git.display()),
            }),
            None => Ok(listing),
        }
    }
}
