//! The name of stored content.

use std::fmt;

const ALPHABET: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";

/// 100 bits of a hash of the content, keyed by the store's secret. Whoever holds it may read the content, and
/// nobody can work it out from a guess at the content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle([u8; Self::LEN]);

impl Handle {
    /// The number of characters in a handle.
    pub const LEN: usize = 20;

    /// The handle of the content that hashes to `digest`.
    pub(crate) fn of(digest: &blake3::Hash, secret: &[u8; 32]) -> Self {
        Self::from_hash(blake3::keyed_hash(secret, digest.as_bytes()).as_bytes())
    }

    /// The handle whose letters are taken from `hash`.
    pub(crate) fn from_hash(hash: &[u8; 32]) -> Self {
        Self(std::array::from_fn(|at| ALPHABET[usize::from(hash[at] % 32)]))
    }

    /// The handle that `text` spells, if it spells one. A handle is always a safe file name.
    pub fn parse(text: impl AsRef<[u8]>) -> Option<Self> {
        let letters: [u8; Self::LEN] = text.as_ref().try_into().ok()?;
        letters.iter().all(|letter| matches!(letter, b'a'..=b'z' | b'2'..=b'7')).then_some(Self(letters))
    }

    /// The handle as text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("the alphabet is ASCII")
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
