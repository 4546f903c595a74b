//! A bound on the bytes that messages in flight hold together.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A message up to this long never waits, so that a cancel is not held up by what it would end.
pub const UNMETERED_LEN: usize = 16 << 10;
/// The bytes for each permit of the semaphore.
const UNIT: usize = 1 << 10;

/// A semaphore of bytes, which its clones share.
#[derive(Clone, Debug)]
pub struct MemoryBudget(Arc<Semaphores>);

#[derive(Debug)]
struct Semaphores {
    total_units: usize,
    units: Arc<Semaphore>,
    /// If partial messages filled the budget, none could end. So one at a time may go beyond it.
    overdraft: Arc<Semaphore>,
}

/// One message's share, which is given back when this is dropped.
#[derive(Debug)]
pub struct MemoryPermit {
    budget: MemoryBudget,
    units: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl MemoryBudget {
    /// A budget of `len` bytes.
    pub fn new(len: usize) -> Self {
        let total_units = (len / UNIT).min(u32::MAX as usize >> 4);
        Self(Arc::new(Semaphores {
            total_units,
            units: Semaphore::new(total_units).into(),
            overdraft: Semaphore::new(1).into(),
        }))
    }

    /// An empty permit, which grows with its message.
    pub fn permit(&self) -> MemoryPermit {
        MemoryPermit { budget: self.clone(), units: None, overdraft: None }
    }

    /// The bytes that are held or waited for.
    pub fn used(&self) -> usize {
        (self.0.total_units - self.0.units.available_permits()) * UNIT
    }
}

impl MemoryPermit {
    /// Waits until the permit covers `len` bytes. Its holder must not wait for another permit of the same budget.
    pub async fn grow_to(&mut self, len: usize) {
        let missing_units = self.missing_units(len);
        if missing_units == 0 {
            return;
        }
        let budget = &self.budget.0;
        tokio::select! {
            biased;
            Ok(more) = Arc::clone(&budget.units).acquire_many_owned(missing_units) => match &mut self.units {
                Some(units) => units.merge(more),
                None => self.units = Some(more),
            },
            overdraft = Arc::clone(&budget.overdraft).acquire_owned() => self.overdraft = overdraft.ok(),
        }
    }

    /// [`Self::grow_to`] for a caller that is not async.
    pub fn grow_to_blocking(&mut self, len: usize) {
        if self.missing_units(len) > 0 {
            crate::http::block_on(self.grow_to(len));
        }
    }

    /// Ties the permit to `bytes`, which keep as much of it as they need until they are dropped.
    pub fn attach(mut self, bytes: Vec<u8>) -> Bytes {
        struct MeteredBytes(Vec<u8>, #[expect(dead_code, reason = "it is held, not read")] MemoryPermit);
        impl AsRef<[u8]> for MeteredBytes {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        if bytes.len() <= UNMETERED_LEN {
            return bytes.into();
        }
        if let Some(spare) = self.held_units().checked_sub(bytes.len().div_ceil(UNIT)) {
            self.overdraft = None;
            if let Some(units) = &mut self.units {
                drop(units.split(spare));
            }
        }
        Bytes::from_owner(MeteredBytes(bytes, self))
    }

    /// Whether the permit holds none of the budget.
    pub fn is_empty(&self) -> bool {
        self.units.is_none() && self.overdraft.is_none()
    }

    fn held_units(&self) -> usize {
        self.units.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }

    fn missing_units(&self, len: usize) -> u32 {
        let is_covered = len <= UNMETERED_LEN || self.overdraft.is_some();
        let missing_units = if is_covered { 0 } else { len.div_ceil(UNIT).saturating_sub(self.held_units()) };
        missing_units.min(u32::MAX as usize >> 3) as u32
    }
}
