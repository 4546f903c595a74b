//! Remembers the counts of the pieces that a thread has met lately. Text repeats its words, and a look-up here
//! touches one cache line where the vocabulary's touches three.

/// 256 KiB, whose pages are touched only as they are needed.
const SLOT_BITS: u32 = 14;
/// A piece, its length and its count share sixteen bytes.
const MAX_PIECE_LEN: usize = 15;
const LEN_SHIFT: usize = 120;
const COUNT_SHIFT: usize = 124;

/// A direct-mapped cache of token counts, for one vocabulary.
pub(crate) struct CountCache {
    pieces: Vec<u128>,
    /// Two ranks, and whether those tokens stay apart.
    pairs: Vec<u64>,
}

impl CountCache {
    pub(crate) fn new() -> Self {
        Self { pieces: vec![0; 1 << SLOT_BITS], pairs: vec![0; 1 << SLOT_BITS] }
    }

    /// The tokens in the first `len` bytes of `rest`, from `count` if they are not known.
    #[inline]
    pub(crate) fn piece(&mut self, rest: &[u8], len: usize, count: impl FnOnce(&mut Self) -> usize) -> usize {
        let Some(window) = rest.first_chunk().filter(|_| len <= MAX_PIECE_LEN) else { return count(self) };
        let key = u128::from_le_bytes(*window) & ((1 << (8 * len)) - 1) | (len as u128) << LEN_SHIFT;
        let at = slot(key as u64 ^ ((key >> 64) as u64).rotate_left(29));
        let known = self.pieces[at];
        if (known ^ key) << (128 - COUNT_SHIFT) == 0 {
            return (known >> COUNT_SHIFT) as usize;
        }
        let count = count(self);
        self.pieces[at] = key | (count as u128) << COUNT_SHIFT;
        count
    }

    /// Whether the tokens with these ranks stay apart, from `check` if that is not cached.
    #[inline]
    pub(crate) fn pair(&mut self, left: u32, right: u32, check: impl FnOnce() -> bool) -> bool {
        let key = (u64::from(left) + 1) << 32 | u64::from(right) << 1;
        let known = &mut self.pairs[slot(key)];
        if *known & !1 != key {
            *known = key | u64::from(check());
        }
        *known & 1 == 1
    }
}

#[inline]
fn slot(key: u64) -> usize {
    ((key ^ key >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
}
