//! A store that is kept in a bucket that replicas share. The folder on disk is then only a cache.

mod backend;
mod eviction;
#[cfg(feature = "s3")]
mod health;
#[cfg(feature = "s3")]
pub(crate) mod s3;

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use freeboard_util::sync::lock;

use crate::{Handle, Origin, PutError, Stored, object};
use eviction::LastEviction;

pub use backend::{Bucket, BucketEntry};

const ROOT: &str = "v1";
const SECRET_KEY: &str = "v1/secret";
/// An object has no time of last use, so a use is an empty object of the same name in here.
const USES_PREFIX: &str = "v1/used";
/// The uses of one object within this time count as one.
const USE_RESOLUTION: Duration = Duration::from_secs(60);

/// Content and records in a bucket, with what this process knows of them.
#[derive(Debug)]
pub(crate) struct BucketStore {
    bucket: Box<dyn Bucket>,
    pub(crate) max_size: u64,
    secret: Mutex<Option<[u8; 32]>>,
    /// The names of content that was there at the last eviction, or that this process has written or read since.
    present: Mutex<HashSet<Handle>>,
    /// When this process last noted a use of each object.
    noted: Mutex<HashMap<String, Instant>>,
    /// The bytes that this process has written since the last eviction.
    written: AtomicU64,
    last_eviction: Mutex<Option<LastEviction>>,
}

impl BucketStore {
    pub(crate) fn new(bucket: Box<dyn Bucket>, max_size: u64) -> Self {
        Self {
            bucket,
            max_size,
            secret: Mutex::default(),
            present: Mutex::default(),
            noted: Mutex::default(),
            written: AtomicU64::new(0),
            last_eviction: Mutex::default(),
        }
    }

    /// The key of all handles. The first replica to need it makes it.
    pub(crate) fn secret(&self) -> io::Result<[u8; 32]> {
        if let Some(secret) = *lock(&self.secret) {
            return Ok(secret);
        }
        let stored = match self.bucket.get(SECRET_KEY)? {
            Some(stored) => stored,
            None => {
                // The write may be refused because another replica is making it.
                let created = self.bucket.create(SECRET_KEY, crate::store::new_secret()?.into());
                self.bucket.get(SECRET_KEY)?.map_or_else(|| created.map(|_| Vec::new()), Ok)?
            }
        };
        let secret = stored.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(*lock(&self.secret).insert(secret))
    }

    pub(crate) fn put(
        &self,
        handle: Handle,
        digest: &blake3::Hash,
        content: &[u8],
        origin: &Origin,
    ) -> Result<(), PutError> {
        if content.len() as u64 > self.max_size {
            return Err(PutError::TooLarge);
        }
        let file = [object::header(handle, digest, origin).as_bytes(), content].concat();
        self.written.fetch_add(file.len() as u64, Ordering::Relaxed);
        if let Err(error) = self.bucket.put(&content_key(handle), file) {
            // A service may refuse to write a key twice in a second. A key always has the same content.
            self.bucket.modified(&content_key(handle)).ok().flatten().ok_or_else(|| unreachable(error))?;
            self.note_read(handle);
        }
        lock(&self.present).insert(name_of(handle));
        Ok(())
    }

    pub(crate) fn get(&self, handle: Handle) -> io::Result<Option<Stored>> {
        Ok(self.bucket.get(&content_key(handle))?.and_then(|file| object::unpack(file, handle)))
    }

    /// `None` if the service cannot say.
    pub(crate) fn contains(&self, handle: Handle) -> Option<bool> {
        if lock(&self.present).contains(&name_of(handle)) {
            return Some(true);
        }
        let is_there = self.bucket.modified(&content_key(handle)).ok()?.is_some();
        if is_there {
            lock(&self.present).insert(name_of(handle));
        }
        Some(is_there)
    }

    pub(crate) fn note_read(&self, handle: Handle) {
        self.note_use(&content_key(handle));
    }

    /// The record `name`, which is in `family` if it is one that never changes.
    pub(crate) fn record(&self, family: Option<Handle>, name: Handle) -> io::Result<Option<Vec<u8>>> {
        let file = self.bucket.get(&record_key(family, name))?;
        Ok(file.and_then(|file| object::unpack(file, name)).map(|stored| stored.content))
    }

    /// Returns whether it was written. One of a family is not if it is there already.
    pub(crate) fn set_record(
        &self,
        family: Option<Handle>,
        name: Handle,
        record: &[u8],
    ) -> Result<bool, PutError> {
        let file =
            [object::header(name, &blake3::hash(record), &Origin::default()).as_bytes(), record].concat();
        self.written.fetch_add(file.len() as u64, Ordering::Relaxed);
        match family {
            Some(_) => self.bucket.create(&record_key(family, name), file).map_err(unreachable),
            None => self.bucket.put(&record_key(family, name), file).map(|()| true).map_err(unreachable),
        }
    }

    /// The names of the records in `family`.
    pub(crate) fn family(&self, family: Handle) -> io::Result<HashSet<Handle>> {
        let entries = self.bucket.list(&format!("{ROOT}/records/{family}"))?;
        Ok(entries.iter().filter_map(|entry| Handle::parse(last_part(&entry.key))).collect())
    }

    pub(crate) fn note_record_read(&self, family: Handle, name: Handle) {
        self.note_use(&record_key(Some(family), name));
    }

    fn note_use(&self, key: &str) {
        let name = last_part(key);
        if lock(&self.noted).get(name).is_none_or(|noted| noted.elapsed() > USE_RESOLUTION)
            && self.bucket.put(&format!("{USES_PREFIX}/{name}"), Vec::new()).is_ok()
        {
            lock(&self.noted).insert(name.into(), Instant::now());
        }
    }
}

/// Whoever lists the bucket, or reads its access log, learns no handle.
fn name_of(handle: Handle) -> Handle {
    Handle::from_hash(blake3::hash(handle.as_str().as_bytes()).as_bytes())
}

fn content_key(handle: Handle) -> String {
    format!("{ROOT}/content/{}", name_of(handle))
}

fn record_key(family: Option<Handle>, name: Handle) -> String {
    family.map_or_else(|| format!("{ROOT}/notes/{name}"), |family| format!("{ROOT}/records/{family}/{name}"))
}

fn last_part(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// What the service says goes to the log. A notice is the same for every failure.
pub(crate) fn unreachable(_: io::Error) -> PutError {
    PutError::Unreachable
}
