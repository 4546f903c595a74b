//! The store, as far as a cut needs it.

use freeboard_view::StorageStatus;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The hash under which a record is stored.
pub type Key = [u8; 32];

/// Where what is cut is kept, and where cuts are recorded.
pub trait Archive: Sync {
    /// Stores `content`, which came from `source`.
    fn store(&self, content: &[u8], source: &str) -> StorageStatus;

    /// Whether `handle` can be read.
    fn contains(&self, handle: &str) -> bool;

    /// The content that has `handle`.
    fn fetch(&self, handle: &str) -> Option<Vec<u8>>;

    /// Stores `content` under the handle that it had before it was evicted.
    fn restore(&self, handle: &str, content: &[u8], source: &str);

    /// The most bytes that it holds, if it evicts content.
    fn capacity(&self) -> Option<u64> {
        None
    }

    /// The record that has `key`.
    fn record(&self, key: &Key) -> Option<Vec<u8>>;

    /// Writes the record that has `key`, in the place of any that has it now.
    fn set_record(&self, key: &Key, record: &[u8]);

    /// Finds the records that have been added to `family`. It is asked about many keys, and most have none.
    fn family(&self, family: &Key) -> RecordLookup<'_>;

    /// Writes a record that never changes. Returns false if one has `key` already.
    fn add_record(&self, family: &Key, key: &Key, record: &[u8]) -> bool;
}

/// Looks up the records of one family by key.
pub type RecordLookup<'a> = Box<dyn Fn(&Key) -> Option<Vec<u8>> + 'a>;

/// A record that does not parse is as good as lost.
pub(crate) fn load<T: DeserializeOwned>(archive: &dyn Archive, key: &Key) -> Option<T> {
    serde_json::from_slice(&archive.record(key)?).ok()
}

pub(crate) fn save(archive: &dyn Archive, key: &Key, record: &impl Serialize) {
    if let Ok(json) = serde_json::to_vec(record) {
        archive.set_record(key, &json);
    }
}
