//! Globs for files that always stay.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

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
    pub(super) fn new(pins: &[String], spellings: &[&Path]) -> Result<Self, String> {
        let from_top = |pin: &String| {
            let path = Path::new(pin);
            let inside = spellings
                .iter()
                .find_map(|folder| path.strip_prefix(folder).ok())
                .or(path.strip_prefix(".").ok());
            let parts: Vec<_> = inside.unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
            match (inside, parts.len()) {
                (None, _) if path.has_root() => Err(format!("{pin} lies outside the folder")),
                (None, 1) => Ok(format!("**/{}", parts[0])),
                _ => Ok(parts.join("/")),
            }
        };
        Self::from_globs(pins.iter().map(from_top).collect::<Result<_, _>>()?)
    }

    pub(super) fn from_globs(globs: Vec<String>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for glob in &globs {
            set.add(
                GlobBuilder::new(glob).literal_separator(true).build().map_err(|error| error.to_string())?,
            );
        }
        Ok(Self { set: set.build().map_err(|error| error.to_string())?, globs })
    }

    /// `path` is from the top of the folder.
    pub(super) fn hold(&self, path: &Path) -> bool {
        !self.set.is_empty() && path.ancestors().any(|part| self.set.is_match(part))
    }
}
