//! The store, as the fitter's archive.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Archive, Finder};
use freeboard_store::{Handle, Origin, Store};

/// How many records are held in memory while the store cannot be written.
const MAX_UNWRITTEN: usize = 256;

type Record = ([u8; 32], Vec<u8>);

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

    fn unwritten(&self) -> MutexGuard<'_, VecDeque<Record>> {
        self.unwritten.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn held(&self, key: &[u8; 32]) -> Option<Vec<u8>> {
        self.unwritten().iter().find(|(own, _)| own == key).map(|(_, record)| record.clone())
    }

    /// Holds `record` if it could not be written, and else none under `key`.
    fn hold(&self, key: &[u8; 32], record: &[u8], is_written: bool) {
        let mut unwritten = self.unwritten();
        unwritten.retain(|(own, _)| own != key);
        if !is_written {
            unwritten.truncate(MAX_UNWRITTEN - 1);
            unwritten.push_front((*key, record.into()));
        }
    }
}

impl Archive for StoreArchive {
    fn keep(&self, content: &[u8], source: &str) -> Result<String, String> {
        let put = self.store.put(&[content], &Origin::new(source, "")).remove(0);
        put.map(|handle| handle.to_string()).map_err(|why| why.to_string())
    }

    fn holds(&self, handle: &str) -> bool {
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

    fn record(&self, key: &[u8; 32]) -> Option<Vec<u8>> {
        self.held(key).or_else(|| self.store.record(key))
    }

    fn set_record(&self, key: &[u8; 32], record: &[u8]) {
        self.hold(key, record, self.store.set_record(key, record).is_ok());
    }

    fn family(&self, family: &[u8; 32]) -> Finder<'_> {
        let (find, family) = (self.store.family(family), *family);
        // One that is held is written as soon as it can be, for the other replicas.
        Box::new(move |key| {
            find(key).or_else(|| self.held(key).inspect(|held| _ = self.add_record(&family, key, held)))
        })
    }

    fn add_record(&self, family: &[u8; 32], key: &[u8; 32], record: &[u8]) -> bool {
        let added = self.store.add_record(family, key, record);
        self.hold(key, record, added.is_ok());
        added.unwrap_or(true)
    }
}
