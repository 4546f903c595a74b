//! The built-in tokenizers, and counting with them.

use std::cell::RefCell;

use freeboard_util::parallel;

use crate::cache::CountCache;
use crate::layout::MAX_TOKEN_LEN;
use crate::split;
use crate::vocabulary::{CL100K, O200K, Vocabulary};

/// Each core gets at least this many bytes of a long text.
const MIN_BYTES_PER_CORE: usize = 128 << 10;

thread_local! {
    static CACHES: [RefCell<Option<CountCache>>; 2] = const { [RefCell::new(None), RefCell::new(None)] };
}

/// Counts tokens exactly. The text of a special token, such as `<|endoftext|>`, is ordinary text.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Tokenizer {
    /// OpenAI's `o200k_base`, of GPT-4o and later.
    #[default]
    O200k,
    /// OpenAI's `cl100k_base`, of GPT-4 and GPT-3.5.
    Cl100k,
    /// One token for each Unicode scalar value.
    Chars,
    /// A local model's own, from [`Tokenizer::from_json`].
    #[cfg(feature = "tokenizer-json")]
    #[doc(hidden)]
    Loaded(crate::loaded::Loaded),
}

impl Tokenizer {
    /// The number of tokens in `text`, in time linear in its length.
    pub fn count(&self, text: &str) -> usize {
        let can_split = matches!(self, Self::O200k | Self::Cl100k);
        let cores = parallel::cores(if can_split { text.len() / MIN_BYTES_PER_CORE } else { 1 });
        if cores == 1 {
            return self.count_until(text, usize::MAX);
        }
        let mut rest = text;
        let parts = Vec::from_iter((1..=cores).rev().map(|n_left| {
            let at = split::safe_split_point(rest, rest.len() / n_left).unwrap_or(rest.len());
            let part;
            (part, rest) = rest.split_at(at);
            part
        }));
        parallel::map(cores, &parts, |part| self.count_until(part, usize::MAX)).into_iter().sum()
    }

    /// The number of tokens in `text` if that is at most `limit`. With a built-in vocabulary, the cost
    /// depends on `limit`, not on `text`.
    pub fn count_within(&self, text: &str, limit: usize) -> Option<usize> {
        if self.is_built_in() && text.len() / MAX_TOKEN_LEN > limit {
            return None;
        }
        Some(self.count_until(text, limit)).filter(|&count| count <= limit)
    }

    /// Counts to the end, or to some point past `limit`.
    fn count_until(&self, text: &str, limit: usize) -> usize {
        match self {
            Self::O200k => count_pieces(text, limit, (&O200K, 0), split::o200k),
            Self::Cl100k => count_pieces(text, limit, (&CL100K, 1), split::cl100k),
            Self::Chars => bytecount::num_chars(text.as_bytes()),
            #[cfg(feature = "tokenizer-json")]
            Self::Loaded(loaded) => loaded.count_until(text, limit),
        }
    }

    /// A number of bytes that never comes to more than `tokens` tokens.
    pub(crate) fn bytes_within(&self, tokens: usize) -> usize {
        if self.is_built_in() { tokens } else { 0 }
    }

    /// Only of these is it known that a token is 1 to 128 bytes. Others may normalize text, or drop it.
    fn is_built_in(&self) -> bool {
        matches!(self, Self::O200k | Self::Cl100k | Self::Chars)
    }
}

fn count_pieces(
    text: &str,
    limit: usize,
    (vocabulary, index): (&Vocabulary, usize),
    piece_end: impl Fn(&str, usize) -> usize,
) -> usize {
    CACHES.with(|all| {
        let mut slot = all[index].borrow_mut();
        let cache = slot.get_or_insert_with(CountCache::new);
        let mut at = 0;
        let mut count = 0;
        let mut chain = Vec::new();
        while at < text.len() && count <= limit {
            let rest = &text.as_bytes()[at..];
            let len = piece_end(text, at) - at;
            count += cache.piece(rest, len, |cache| vocabulary.count(&rest[..len], &mut chain, cache));
            at += len;
        }
        count
    })
}
