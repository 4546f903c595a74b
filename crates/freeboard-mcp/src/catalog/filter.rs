//! Which tools the client may see and call.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use freeboard_json::{Value, unescape};
use freeboard_util::sync::lock;
use freeboard_util::text::decode_lossy;
use globset::{Glob, GlobMatcher, GlobSet, GlobSetBuilder};

use crate::message::notice;

/// Hides tools by their names.
#[derive(Debug, Default)]
pub struct Filter {
    /// Empty if all are allowed.
    allowed: GlobSet,
    denied: GlobSet,
    /// A misspelt glob would leave a tool in reach that the user believes hidden.
    unmatched: Mutex<Vec<GlobMatcher>>,
    has_seen_all: AtomicBool,
}

impl Filter {
    /// With any `allowed` globs, only tools that match one are shown. A `denied` one is hidden in any case.
    pub fn new(allowed: &[String], denied: &[String]) -> Result<Self, globset::Error> {
        let set = |globs: &[String]| {
            let mut set = GlobSetBuilder::new();
            for glob in globs {
                set.add(Glob::new(glob)?);
            }
            set.build()
        };
        let each =
            allowed.iter().chain(denied).flat_map(|glob| Glob::new(glob)).map(|glob| glob.compile_matcher());
        Ok(Self {
            allowed: set(allowed)?,
            denied: set(denied)?,
            unmatched: Mutex::new(each.collect()),
            ..Self::default()
        })
    }

    pub(super) fn note_tool(&self, name: &str) {
        lock(&self.unmatched).retain(|glob| !glob.is_match(name));
    }

    pub(super) fn note_end_of_list(&self) {
        self.has_seen_all.store(true, Ordering::Relaxed);
    }

    pub(super) fn take_warning(&self) -> Option<String> {
        if !self.is_enabled() || !self.has_seen_all.swap(false, Ordering::Relaxed) {
            return None;
        }
        let unmatched = std::mem::take(&mut *lock(&self.unmatched));
        let globs = Vec::from_iter(unmatched.iter().map(|glob| glob.glob().glob())).join(", ");
        (!globs.is_empty()).then(|| {
            notice(format_args!("no tool matches these patterns of --allow-tool or --deny-tool: {globs}"))
        })
    }

    pub(super) fn is_enabled(&self) -> bool {
        !self.allowed.is_empty() || !self.denied.is_empty()
    }

    pub(super) fn hides(&self, name: &str) -> bool {
        self.denied.is_match(name) || !(self.allowed.is_empty() || self.allowed.is_match(name))
    }
}

/// Every value that some parser could take for the member `key`: of two equal keys some take the first, and Go's
/// ignores case.
pub(super) fn possible_values<'a>(object: Value<'a>, key: &'static str) -> impl Iterator<Item = Value<'a>> {
    let is_key = move |written: &[u8]| decode_lossy(&unescape(written)).to_uppercase() == key.to_uppercase();
    object.members().filter(move |(written, _)| is_key(written)).map(|(_, value)| value)
}
