//! The store, as the fitter's archive.

use std::collections::VecDeque;
use std::sync::Mutex;

use freeboard_store::{Handle, Origin, Store};
use freeboard_util::sync::lock;
use freeboard_view::StorageStatus;

use crate::archive::{Archive, Key, RecordLookup};

/// How many records are held in memory while the store cannot be written.
const MAX_UNWRITTEN: usize = 256;

type Record = (Key, Vec<u8>);

/// Keeps cuts, and what they remove, in a [`Store`].
#[derive(Debug)]
pub struct StoreArchive {
    store: Store,
    /// With these a full disk costs the content that is cut, but neither the prompt cache nor what was learnt.
    unwritten: Mutex<VecDeque<Record>>,
}

impl StoreArchive {
    /// Touches the disk only when it is used.
    pub fn new(store: Store) -> Self {
        Self { store, unwritten: Mutex::default() }
    }

    fn held(&self, key: &Key) -> Option<Vec<u8>> {
        lock(&self.unwritten).iter().find(|(held_key, _)| held_key == key).map(|(_, record)| record.clone())
    }

    /// Holds `record` if it could not be written, and else none under `key`.
    fn hold(&self, key: &Key, record: &[u8], is_written: bool) {
        let mut unwritten = lock(&self.unwritten);
        unwritten.retain(|(held_key, _)| held_key != key);
        if !is_written {
            unwritten.truncate(MAX_UNWRITTEN - 1);
            unwritten.push_front((*key, record.into()));
        }
    }
}

impl Archive for StoreArchive {
    fn store(&self, content: &[u8], source: &str) -> StorageStatus {
        match self.store.put(&[content], &Origin::new(source, "")).remove(0) {
            Ok(handle) => StorageStatus::Stored(handle.to_string()),
            Err(error) => StorageStatus::NotStored(error.to_string()),
        }
    }

    fn contains(&self, handle: &str) -> bool {
        Handle::parse(handle).is_some_and(|handle| self.store.contains(handle))
    }

    fn fetch(&self, handle: &str) -> Option<Vec<u8>> {
        Some(self.store.get(Handle::parse(handle)?).ok()?.content)
    }

    fn restore(&self, handle: &str, content: &[u8], source: &str) {
        if let Some(handle) = Handle::parse(handle) {
            self.store.put_as(handle, content, &Origin::new(source, "")).ok();
        }
    }

    fn capacity(&self) -> Option<u64> {
        Some(self.store.bucket_max_size().unwrap_or(self.store.max_size()))
    }

    fn record(&self, key: &Key) -> Option<Vec<u8>> {
        self.held(key).or_else(|| self.store.record(key))
    }

    fn set_record(&self, key: &Key, record: &[u8]) {
        self.hold(key, record, self.store.set_record(key, record).is_ok());
    }

    fn family(&self, family: &Key) -> RecordLookup<'_> {
        let find = self.store.family(family);
        let family = *family;
        Box::new(move |key| {
            find(key).or_else(|| {
                // A record that is held in memory is written as soon as it can be, for the other replicas.
                let record = self.held(key)?;
                self.add_record(&family, key, &record);
                Some(record)
            })
        })
    }

    fn add_record(&self, family: &Key, key: &Key, record: &[u8]) -> bool {
        let added = self.store.add_record(family, key, record);
        self.hold(key, record, added.is_ok());
        added.unwrap_or(true)
    }
}
