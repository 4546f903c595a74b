//! Finds the key that a program kept asking objects for, and that none of them had.
//!
//! jq answers such a key with null, which a reader would take for a fact. The child runs one program on one
//! thread, so the state can be thread-local.

use std::cell::RefCell;

use crate::value::{Result, Value};

/// How many of the keys that were there instead are kept.
const MAX_OTHER_KEYS: usize = 200;

/// One place in the program that reads a key.
struct Site {
    key: Value,
    is_watched: bool,
    was_found: bool,
    /// The keys of the first object that lacked it.
    other_keys: Option<Vec<Value>>,
}

thread_local! {
    static SITES: RefCell<Vec<Site>> = const { RefCell::new(Vec::new()) };
}

/// Registers a place that reads `key`, and returns its number. One that is not watched is never reported.
pub(crate) fn add_site(key: String, is_watched: bool) -> usize {
    SITES.with_borrow_mut(|sites| {
        sites.push(Site { key: key.into(), is_watched, was_found: false, other_keys: None });
        sites.len() - 1
    })
}

/// The key of `site`, and what `value` has under it.
pub(crate) fn read(site: usize, value: &Value) -> Result<(Value, Value)> {
    SITES.with_borrow_mut(|sites| {
        let Some(site) = sites.get_mut(site) else { return Err(value.error("has no such key")) };
        if let Value::Object(members) = value
            && site.is_watched
            && !site.was_found
        {
            let is_short = |key: &&Value| matches!(key, Value::String(text) if text.len() <= 200);
            site.was_found = members.contains_key(&site.key);
            site.other_keys.get_or_insert_with(|| {
                members.keys().filter(is_short).take(MAX_OTHER_KEYS).cloned().collect()
            });
        }
        Ok((site.key.clone(), value.get(&site.key)?))
    })
}

/// Whether some place has looked for its key and never found it.
pub(crate) fn has_missed() -> bool {
    SITES.with_borrow(|sites| sites.iter().any(|site| site.other_keys.is_some() && !site.was_found))
}

/// Clears what was seen, before the program runs again.
pub(crate) fn reset() {
    SITES.with_borrow_mut(|sites| {
        for site in sites {
            site.was_found = false;
            site.other_keys = None;
        }
    });
}

/// The first key that was looked for and found nowhere, then the keys that were there instead. Else nothing.
pub(crate) fn absent() -> Value {
    let sites = SITES.take();
    let found = Vec::from_iter(sites.iter().filter(|site| site.was_found).map(|site| &site.key));
    // One record may lack a key that the others have, as in `.[0].note` beside `map(.note)`.
    let missed = sites.iter().find(|site| site.other_keys.is_some() && !found.contains(&&site.key));
    missed
        .into_iter()
        .flat_map(|site| [&site.key].into_iter().chain(site.other_keys.iter().flatten()))
        .cloned()
        .collect()
}
