//! Finds quotes and escapes 64 bytes at a time.
//!
//! JSON inside a JSON string has an escape every few bytes, so a search that stops at each one is several
//! times slower than these bit masks. All that is generic over [`Simd`] is inlined by force, since only the function
//! that `dispatch!` picks for the processor may use its wider instructions.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x16, u8x64};

pub(crate) const BLOCK_LEN: usize = 64;

/// Each mask of a block has one bit for each of its bytes, the first byte lowest.
#[derive(Clone, Copy)]
pub(crate) struct Block<S: Simd>(u8x64<S>);

impl<S: Simd> Block<S> {
    /// The first bytes of `bytes`, padded with spaces.
    #[inline(always)]
    pub(crate) fn load(simd: S, bytes: &[u8]) -> Self {
        if let Some(block) = bytes.first_chunk() {
            return Self(u8x64::load_array_ref(simd, block));
        }
        let mut padded = [b' '; BLOCK_LEN];
        padded[..bytes.len()].copy_from_slice(bytes);
        Self(u8x64::load_array(simd, padded))
    }

    #[inline(always)]
    pub(crate) fn equal_to(self, byte: u8) -> u64 {
        self.0.simd_eq(byte).to_bitmask()
    }

    #[inline(always)]
    pub(crate) fn controls(self) -> u64 {
        self.0.simd_le(LAST_CONTROL).to_bitmask()
    }

    /// The bytes that continue a character.
    #[inline(always)]
    pub(crate) fn continuations(self) -> u64 {
        (self.0 & 0xc0).simd_eq(0x80).to_bitmask()
    }

    /// The backslashes that start an escape. `first_escaped` is 1 if the block before ended with one.
    #[inline(always)]
    pub(crate) fn escapes(self, first_escaped: u64) -> u64 {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        let backslashes = self.equal_to(b'\\') & !first_escaped;
        let run_starts = backslashes & !(backslashes << 1);
        // Adding its first bit to a run carries through the run and clears it.
        let even_runs = backslashes & !backslashes.wrapping_add(run_starts & EVEN);
        (even_runs & EVEN) | (backslashes & !even_runs & !EVEN)
    }

    /// With `byte` in the places of `mask`.
    #[inline(always)]
    pub(crate) fn with(self, byte: u8, mask: u64) -> Self {
        let simd = self.0.simd;
        Self(mask8x64::from_bitmask(simd, mask).select(u8x64::splat(simd, byte), self.0))
    }

    /// Appends the bytes in the places of `mask`.
    #[inline(always)]
    pub(crate) fn append(self, mask: u64, out: &mut Vec<u8>) {
        let simd = self.0.simd;
        let mut staged = [0; BLOCK_LEN];
        let mut len = 0;
        for (index, lane) in self.0.to_array().as_chunks().0.iter().enumerate() {
            let kept = mask >> (16 * index) & 0xffff;
            let packed = u8x16::load_array_ref(simd, lane).compress(SimdMask::from_bitmask(simd, kept));
            packed.store_slice(&mut staged[len..len + 16]);
            len += kept.count_ones() as usize;
        }
        // A copy of a fixed size, which overshoots, costs far less than an exact one.
        out.extend_from_slice(&staged);
        out.truncate(out.len() - BLOCK_LEN + len);
    }
}

const LAST_CONTROL: u8 = 0x1f;

/// How many of these bytes come before the first quote, backslash or control character.
///
/// Most strings are too short to repay a choice of instructions, so this uses those that every processor has.
#[inline(always)]
pub(crate) fn plain_prefix(bytes: &[u8; 16]) -> usize {
    let stops = dispatch!(const { Level::baseline() }, simd => {
        let lane = u8x16::load_array_ref(simd, bytes);
        (lane.simd_eq(b'"') | lane.simd_eq(b'\\') | lane.simd_le(LAST_CONTROL)).to_bitmask()
    });
    (stops | 1 << 16).trailing_zeros() as usize
}

/// The positions of the set bits, lowest first.
#[inline]
pub(crate) fn positions(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
