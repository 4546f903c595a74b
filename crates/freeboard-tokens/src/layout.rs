//! What the build script that writes the tables and the code that reads them must agree on.

/// The longest token of either vocabulary, in bytes.
pub(crate) const MAX_TOKEN_LEN: usize = 128;

/// A slot holds a token's rank in its low bits and a part of the token's hash above them.
pub(crate) const RANK_BITS: u32 = 18;
pub(crate) const RANK_MASK: u32 = (1 << RANK_BITS) - 1;
pub(crate) const EMPTY_SLOT: u32 = u32::MAX;

/// Tokens of at least this length are listed by their first bytes, so that few lengths need a look-up.
pub(crate) const STEM_LEN: usize = 4;
pub(crate) const STEM_BITS: u32 = 17;

/// A Bloom filter of 2 to this power bits rejects most texts that are no token, and fits the processor's cache.
pub(crate) const BLOOM_BITS: u32 = 21;

/// Unicode classes are stored in pages of this many code points; equal pages are stored once.
pub(crate) const PAGE_LEN: usize = 128;

/// The character classes that the splitting patterns tell apart.
pub(crate) mod class {
    /// May open a word: upper and title case, caseless letters, marks.
    pub(crate) const UPPER: u8 = 1;
    /// May close a word: lower case, caseless letters, marks.
    pub(crate) const LOWER: u8 = 2;
    pub(crate) const LETTER: u8 = 4;
    pub(crate) const NUMBER: u8 = 8;
    pub(crate) const SPACE: u8 = 16;
    pub(crate) const NEWLINE: u8 = 32;
    /// Neither a letter, a number nor white space.
    pub(crate) const SYMBOL: u8 = 64;
}

/// Where the search for `token` starts among `slots` slots (a power of two), and the tag of its slot.
#[inline]
pub(crate) fn probe(token: &[u8], slots: usize) -> (usize, u32) {
    let (head, tail) = if let (Some(head), Some(tail)) = (token.first_chunk(), token.last_chunk()) {
        (u64::from_le_bytes(*head), u64::from_le_bytes(*tail))
    } else if let (Some(head), Some(tail)) = (token.first_chunk(), token.last_chunk()) {
        (u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into())
    } else {
        (token.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0)
    };
    let product = u128::from(head ^ 0x9e37_79b9_7f4a_7c15)
        * u128::from(tail ^ 0xd6e8_feb8_6659_fd93 ^ (token.len() as u64) << 56);
    let hash = (product >> 64) as u64 ^ product as u64;
    ((hash >> 32) as usize & (slots - 1), hash as u32 & !RANK_MASK)
}

/// The word of the Bloom filter for a text with this [`probe`], and the two bits that are set there if it is a token.
#[inline]
pub(crate) fn bloom_bits((slot, tag): (usize, u32)) -> (usize, u32) {
    (slot & ((1 << (BLOOM_BITS - 5)) - 1), 1 << (tag >> 27) | 1 << (tag >> 22 & 31))
}

/// The place of a token's first bytes in the table of lengths.
#[inline]
pub(crate) fn stem_index(stem: [u8; STEM_LEN]) -> usize {
    (u32::from_le_bytes(stem).wrapping_mul(0x9e37_79b1) >> (32 - STEM_BITS)) as usize
}

/// The bit that stands for tokens of `len` bytes. The highest stands for all longer ones too.
#[inline]
pub(crate) fn length_bit(len: usize) -> u32 {
    1 << (len - STEM_LEN).min(31)
}
