//! What applies to the results of each tool.

use std::collections::BTreeMap;

use freeboard_tokens::Budget;
use freeboard_view::StorageStatus;

use crate::StoreParts;

/// How one tool's results are treated.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The most that one result may hold.
    pub budget: Budget,
    /// Results pass whatever their size, as a script that consumes them needs.
    pub is_exempt: bool,
    /// Whether a capped result is written to the store.
    pub is_stored: bool,
    /// A larger image is scaled down.
    pub images: ImageLimits,
}

impl Policy {
    /// Stores `contents` with `store`, unless this tool's results must not reach the disk.
    pub fn store_if_allowed(&self, contents: &[&[u8]], store: StoreParts) -> Vec<StorageStatus> {
        if self.is_stored {
            store(contents)
        } else {
            vec![StorageStatus::NotStored("this tool is set not to be stored".into()); contents.len()]
        }
    }
}

/// The largest image that passes as it is.
#[derive(Clone, Copy, Debug)]
pub struct ImageLimits {
    /// The longer side, in pixels.
    pub max_side: u32,
    /// The size in bytes, after base64 is decoded.
    pub max_len: usize,
}

impl Default for ImageLimits {
    fn default() -> Self {
        Self { max_side: u32::MAX, max_len: usize::MAX }
    }
}

impl From<Budget> for Policy {
    fn from(budget: Budget) -> Self {
        Self { budget, is_exempt: false, is_stored: true, images: ImageLimits::default() }
    }
}

/// A policy for every tool.
#[derive(Clone, Debug)]
pub struct Policies {
    /// For tools that have none of their own, and for what comes from no tool.
    pub default: Policy,
    /// The policies of single tools, by name.
    pub tools: BTreeMap<String, Policy>,
}

impl Policies {
    /// The policy for the tool of this name.
    pub fn of(&self, tool: &str) -> &Policy {
        self.exact(tool).or_else(|| self.tools.get(tool)).unwrap_or(&self.default)
    }

    /// The policy for a tool in a model request, where a client may have put its server's name before `tool`.
    pub fn of_prefixed(&self, tool: &str) -> &Policy {
        let is_named = |name: &str| {
            tool.strip_suffix(name)
                .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(['_', '.', '-']))
        };
        let longest = self.tools.iter().filter(|(name, _)| is_named(name)).max_by_key(|(name, _)| name.len());
        self.exact(tool).or(longest.map(|(_, policy)| policy)).unwrap_or(&self.default)
    }

    /// A name that starts with `=` matches no tool but the one of just that name.
    fn exact(&self, tool: &str) -> Option<&Policy> {
        self.tools.iter().find(|(name, _)| name.strip_prefix('=') == Some(tool)).map(|(_, policy)| policy)
    }
}
