//! What a shared store needs of the service that holds it.

use std::fmt::Debug;
use std::io;
use std::time::SystemTime;

/// Objects by key. Each method waits for the service, and a missing object is no error.
pub trait Bucket: Debug + Send + Sync {
    /// The object's bytes.
    fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>>;

    /// When the object was written.
    fn modified(&self, key: &str) -> io::Result<Option<SystemTime>>;

    /// Writes an object, in the place of any that has the key.
    fn put(&self, key: &str, bytes: Vec<u8>) -> io::Result<()>;

    /// Writes an object unless one has the key. Of any number of callers, one gets true.
    fn create(&self, key: &str, bytes: Vec<u8>) -> io::Result<bool>;

    /// Every object below `folder`.
    fn list(&self, folder: &str) -> io::Result<Vec<BucketEntry>>;

    /// Removes an object.
    fn delete(&self, key: &str) -> io::Result<()>;
}

/// One object, as it is listed.
#[derive(Clone, Debug)]
pub struct BucketEntry {
    /// Its whole key.
    pub key: String,
    /// In bytes.
    pub len: u64,
    /// When it was written.
    pub modified: SystemTime,
}
