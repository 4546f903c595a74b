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
        self.tools.get(tool).unwrap_or(&self.default)
    }
}
