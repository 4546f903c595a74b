//! Globs for files that always stay.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Why a pin cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PinError {
    /// It is an absolute path that leads elsewhere.
    #[error("{0} is outside the folder")]
    OutsideFolder(String),
    /// It is not a valid glob.
    #[error(transparent)]
    Glob(#[from] globset::Error),
}

/// A glob without a slash matches a name at any depth, and one with a slash a path from the top of the folder.
/// A folder that matches pins all that it holds.
#[derive(Debug, Default)]
pub(super) struct Pins {
    /// Each from the top of the folder.
    pub(super) globs: Vec<String>,
    set: GlobSet,
}

impl Pins {
    /// A pin may start with one of the folder's `spellings`.
    pub(super) fn new(pins: &[String], spellings: &[&Path]) -> Result<Self, PinError> {
        let from_top = |pin: &String| {
            let path = Path::new(pin);
            let inside = spellings
                .iter()
                .find_map(|folder| path.strip_prefix(folder).ok())
                .or(path.strip_prefix(".").ok());
            let parts: Vec<_> = inside.unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
            match (inside, parts.len()) {
                (None, _) if path.has_root() => Err(PinError::OutsideFolder(pin.clone())),
                (None, 1) => Ok(format!("**/{}", parts[0])),
                _ => Ok(parts.join("/")),
            }
        };
        Self::from_globs(pins.iter().map(from_top).collect::<Result<_, _>>()?)
    }

    pub(super) fn from_globs(globs: Vec<String>) -> Result<Self, PinError> {
        let mut set = GlobSetBuilder::new();
        for glob in &globs {
            set.add(GlobBuilder::new(glob).literal_separator(true).build()?);
        }
        Ok(Self { set: set.build()?, globs })
    }

    /// Whether `path`, which is from the top of the folder, is pinned.
    pub(super) fn matches(&self, path: &Path) -> bool {
        !self.set.is_empty() && path.ancestors().any(|part| self.set.is_match(part))
    }
}
