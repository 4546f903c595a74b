//! A bound on the bytes that messages in flight hold together.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A message up to this long never waits, so that a cancel is not held up by what it would end.
pub const UNMETERED_LEN: usize = 16 << 10;
const UNIT: usize = 1 << 10;

/// Shared by its clones.
#[derive(Clone, Debug)]
pub struct MemoryBudget(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    size: usize,
    units: Arc<Semaphore>,
    /// Were the room full of halves of messages, none could end. So one at a time may go beyond it.
    overdraft: Arc<Semaphore>,
}

/// One message's share, which is given back when this is dropped.
#[derive(Debug)]
pub struct MemoryPermit {
    memory: MemoryBudget,
    units: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl MemoryBudget {
    /// One of `len` bytes.
    pub fn new(len: usize) -> Self {
        let size = (len / UNIT).min(u32::MAX as usize >> 4);
        Self(Arc::new(Shared {
            size,
            units: Semaphore::new(size).into(),
            overdraft: Semaphore::new(1).into(),
        }))
    }

    /// A share of nothing yet.
    pub fn permit(&self) -> MemoryPermit {
        MemoryPermit { memory: self.clone(), units: None, overdraft: None }
    }

    /// The bytes that are leased or waited for.
    pub fn used(&self) -> usize {
        (self.0.size - self.0.units.available_permits()) * UNIT
    }
}

impl MemoryPermit {
    /// Waits until it covers `len` bytes. Its holder must not wait for another lease of the same room.
    pub async fn grow_to(&mut self, len: usize) {
        let (missing @ 1.., memory) = (self.missing(len), &self.memory.0) else { return };
        tokio::select! {
            biased;
            Ok(more) = Arc::clone(&memory.units).acquire_many_owned(missing) => match &mut self.units {
                Some(units) => units.merge(more),
                None => self.units = Some(more),
            },
            overdraft = Arc::clone(&memory.overdraft).acquire_owned() => self.overdraft = overdraft.ok(),
        }
    }

    /// The same for a caller that is not async.
    pub fn grow_to_blocking(&mut self, len: usize) {
        if self.missing(len) > 0 {
            crate::http::block_on(self.grow_to(len));
        }
    }

    /// `bytes`, which keep as much of the lease as they need for as long as they are held.
    pub fn attach(mut self, bytes: Vec<u8>) -> Bytes {
        struct Leased(Vec<u8>, #[expect(dead_code, reason = "it is held, not read")] MemoryPermit);
        impl AsRef<[u8]> for Leased {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        if bytes.len() <= UNMETERED_LEN {
            return bytes.into();
        }
        if let Some(spare) = self.held().checked_sub(bytes.len().div_ceil(UNIT)) {
            drop((self.overdraft.take(), self.units.as_mut().map(|units| units.split(spare))));
        }
        Bytes::from_owner(Leased(bytes, self))
    }

    /// Whether it takes none of the room.
    pub fn is_empty(&self) -> bool {
        self.units.is_none() && self.overdraft.is_none()
    }

    fn held(&self) -> usize {
        self.units.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }

    fn missing(&self, len: usize) -> u32 {
        let is_covered = len <= UNMETERED_LEN || self.overdraft.is_some();
        let missing = if is_covered { 0 } else { len.div_ceil(UNIT).saturating_sub(self.held()) };
        missing.min(u32::MAX as usize >> 3) as u32
    }
}
