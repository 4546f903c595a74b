//! Byte-pair encoding of one piece of text, over tables that are paged in on demand.

use crate::cache::CountCache;
use crate::layout::{self, EMPTY_SLOT, MAX_TOKEN_LEN, RANK_BITS, RANK_MASK, STEM_LEN};

macro_rules! vocabulary {
    ($name:literal) => {
        Vocabulary {
            slots: Words(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".slots"))),
            bloom: Words(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".bloom"))),
            lengths: Words(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".lengths"))),
            spans: Words(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".spans"))),
            splits: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".splits")),
            bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".bytes")),
        }
    };
}

pub(crate) static O200K: Vocabulary = vocabulary!("o200k");
pub(crate) static CL100K: Vocabulary = vocabulary!("cl100k");

/// Little-endian 32-bit words.
struct Words(&'static [u8]);

impl Words {
    #[inline]
    fn get(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.0.as_chunks().0[index])
    }
}

/// A token's length above its rank.
#[derive(Clone, Copy)]
pub(crate) struct Token(u32);

impl Token {
    fn rank(self) -> u32 {
        self.0 & RANK_MASK
    }

    fn len(self) -> usize {
        (self.0 >> RANK_BITS) as usize
    }
}

pub(crate) struct Vocabulary {
    /// An open-addressed hash table from bytes to rank.
    slots: Words,
    bloom: Words,
    /// By stem: the lengths that tokens with that stem have.
    lengths: Words,
    /// By rank: the token's offset in `bytes`, above its length.
    spans: Words,
    /// By rank: the length of the first of the two tokens that it was merged from.
    splits: &'static [u8],
    bytes: &'static [u8],
}

impl Vocabulary {
    /// The number of tokens in `piece`. `chain` is scratch space.
    ///
    /// A sequence of tokens is the byte-pair encoding of its text exactly when each neighbouring pair is the
    /// encoding of its own text. So take the longest token that can follow the last, and step back at a dead
    /// end. Only one such sequence reaches each position, which makes the search linear, where merging pairs
    /// by rank is not.
    pub(crate) fn count(&self, piece: &[u8], chain: &mut Vec<Token>, cache: &mut CountCache) -> usize {
        if piece.len() == 1 || self.find(piece).is_some() {
            return 1;
        }
        if piece.len() == 2 {
            return 2;
        }
        chain.clear();
        let mut at = 0;
        let mut longest = piece.len() - 1;
        while at < piece.len() {
            if let Some(token) = self.next_token(piece, at, longest, chain.last().copied(), cache) {
                chain.push(token);
                at += token.len();
                longest = MAX_TOKEN_LEN;
            } else {
                let dead_end = chain.pop().expect("every text has an encoding");
                at -= dead_end.len();
                longest = dead_end.len() - 1;
            }
        }
        chain.len()
    }

    /// The longest token at `at`, of at most `longest` bytes, that can follow `last`.
    fn next_token(
        &self,
        piece: &[u8],
        at: usize,
        longest: usize,
        last: Option<Token>,
        cache: &mut CountCache,
    ) -> Option<Token> {
        let rest = &piece[at..];
        let lengths = rest.first_chunk().map_or(0, |stem| self.lengths.get(layout::stem_index(*stem)));
        let longest_known = match lengths.leading_zeros() {
            0 => MAX_TOKEN_LEN,
            zeros => STEM_LEN + 31 - zeros as usize,
        };
        (1..longest.min(longest_known).min(rest.len()) + 1)
            .rev()
            .filter(|&len| len < STEM_LEN || lengths & layout::length_bit(len) != 0)
            .filter_map(|len| self.find(&rest[..len]))
            .find(|&token| {
                last.is_none_or(|last| {
                    cache.pair(last.rank(), token.rank(), || self.stay_apart(piece, at, last, token))
                })
            })
    }

    /// Whether encoding the bytes of two tokens that meet at `boundary` gives those two again.
    ///
    /// Undoes their merges, latest first. At each step, the two parts that touch the boundary must not have been
    /// due to merge with each other before the merge that was just undone.
    fn stay_apart(&self, piece: &[u8], boundary: usize, mut left: Token, mut right: Token) -> bool {
        let mut undone = u32::MAX;
        loop {
            let across = self.find(&piece[boundary - left.len()..boundary + right.len()]);
            if across.is_some_and(|token| token.rank() < undone) {
                return false;
            }
            if left.len() > 1 && (right.len() == 1 || left.rank() > right.rank()) {
                undone = left.rank();
                left = self.half(&piece[boundary - left.len() + self.split(left)..boundary]);
            } else if right.len() > 1 {
                // Of two equal merges the left is made first, so one across the boundary beats this one.
                undone = right.rank() + 1;
                right = self.half(&piece[boundary..boundary + self.split(right)]);
            } else {
                return true;
            }
        }
    }

    fn split(&self, token: Token) -> usize {
        self.splits[token.rank() as usize].into()
    }

    fn half(&self, text: &[u8]) -> Token {
        self.find(text).expect("the halves of a token are tokens")
    }

    #[inline]
    fn find(&self, text: &[u8]) -> Option<Token> {
        let slots = self.slots.0.len() / 4;
        let (mut at, tag) = layout::probe(text, slots);
        let (word, bits) = layout::bloom_bits((at, tag));
        if self.bloom.get(word) & bits != bits {
            return None;
        }
        loop {
            let slot = self.slots.get(at);
            if slot == EMPTY_SLOT {
                return None;
            }
            let rank = slot ^ tag;
            if rank <= RANK_MASK && self.token_bytes(rank) == text {
                return Some(Token((text.len() as u32) << RANK_BITS | rank));
            }
            at = (at + 1) & (slots - 1);
        }
    }

    #[inline]
    fn token_bytes(&self, rank: u32) -> &[u8] {
        let span = self.spans.get(rank as usize) as usize;
        &self.bytes[span >> 8..][..span & 0xff]
    }
}
