//! The folder that holds what is capped and cut.

use std::path::PathBuf;

use etcetera::BaseStrategy;

/// Where whole results and recorded cuts are kept. Give a clone each to a [`Capper`](crate::cap::Capper) and a
/// [`Fitter`](crate::fit::Fitter), so that the model can read what either removed. The program can share it too.
#[derive(Clone, Debug)]
pub struct Store(pub(crate) freeboard_store::Store);

impl Store {
    /// It takes at most 1 GiB, or the larger budget that another user of the folder has set.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self(freeboard_store::Store::shared(folder))
    }

    /// The folder that the `freeboard` program uses unless it is set otherwise. `None` without a home folder.
    pub fn default_folder() -> Option<PathBuf> {
        let folders = etcetera::choose_base_strategy().ok()?;
        // Nothing may be found by way of the current folder.
        folders.home_dir().is_absolute().then(|| folders.cache_dir().join("freeboard"))
    }

    /// The most bytes that it takes on disk, whatever its other users have set.
    #[must_use]
    pub fn max_size(self, bytes: u64) -> Self {
        Self(freeboard_store::Store::new(self.0.root(), bytes))
    }
}
