//! An archive in memory, so that a replay leaves nothing on the disk.

use std::collections::HashMap;
use std::sync::Mutex;

use freeboard_fit::{Archive, Key, RecordLookup};
use freeboard_util::sync::lock;
use freeboard_view::StorageStatus;

/// Handles are spelt as the store's are, so that they take as many tokens.
const HANDLE_ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";
const HANDLE_LEN: usize = 20;

#[derive(Default)]
pub(super) struct MemoryArchive {
    contents: Mutex<HashMap<String, Vec<u8>>>,
    records: Mutex<HashMap<Key, Vec<u8>>>,
}

impl Archive for MemoryArchive {
    fn store(&self, content: &[u8], source: &str) -> StorageStatus {
        let letter = |byte: &u8| char::from(HANDLE_ALPHABET[usize::from(byte % 32)]);
        let handle = String::from_iter(blake3::hash(content).as_bytes()[..HANDLE_LEN].iter().map(letter));
        self.restore(&handle, content, source);
        StorageStatus::Stored(handle)
    }

    fn contains(&self, handle: &str) -> bool {
        lock(&self.contents).contains_key(handle)
    }

    fn fetch(&self, handle: &str) -> Option<Vec<u8>> {
        lock(&self.contents).get(handle).cloned()
    }

    fn restore(&self, handle: &str, content: &[u8], _: &str) {
        lock(&self.contents).entry(handle.into()).or_insert_with(|| content.into());
    }

    fn record(&self, key: &Key) -> Option<Vec<u8>> {
        lock(&self.records).get(key).cloned()
    }

    fn set_record(&self, key: &Key, record: &[u8]) {
        lock(&self.records).insert(*key, record.into());
    }

    fn family(&self, _: &Key) -> RecordLookup<'_> {
        Box::new(|key| self.record(key))
    }

    fn add_record(&self, _: &Key, key: &Key, record: &[u8]) -> bool {
        let mut records = lock(&self.records);
        !records.contains_key(key) && records.insert(*key, record.into()).is_none()
    }
}
