//! Tokenizers read from Hugging Face's `tokenizer.json`.

use std::fmt;
use std::sync::Arc;

use crate::Tokenizer;

/// The library takes some hundred times a text's size to encode it, so longer texts go in chunks.
const CHUNK_LEN: usize = 1 << 20;

/// The contents of a `tokenizer.json`. Clones share them.
#[derive(Clone)]
pub struct Loaded(Arc<tokenizers::Tokenizer>);

/// A file was not a `tokenizer.json` that can be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a tokenizer.json that can be used: {0}")]
pub struct BadTokenizer(String);

impl Tokenizer {
    /// Reads the `tokenizer.json` that comes with a local model. Its settings for padding and truncation are
    /// ignored, and no start or end token is added.
    ///
    /// A text over 1 MiB is counted in pieces that end at line ends, which can add a token for each piece.
    pub fn from_json(json: &[u8]) -> Result<Self, BadTokenizer> {
        let bad = |error: tokenizers::Error| BadTokenizer(error.to_string());
        let json = json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json);
        let json = str::from_utf8(json).map_err(|error| bad(error.into()))?;
        // The library panics on some damaged files. Its `from_bytes` would compile the whole parser a second time.
        let read = std::panic::catch_unwind(|| json.parse::<tokenizers::Tokenizer>());
        let mut tokenizer = read.map_err(|_| BadTokenizer("it is damaged".into()))?.map_err(bad)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(bad)?;
        tokenizer.set_encode_special_tokens(true);
        Ok(Self::Loaded(Loaded(Arc::new(tokenizer))))
    }
}

impl Loaded {
    pub(crate) fn count_until(&self, mut text: &str, limit: usize) -> usize {
        let mut count = 0;
        while !text.is_empty() && count <= limit {
            let max_len = text.floor_char_boundary(CHUNK_LEN);
            let line_end = text[..max_len].rfind('\n').filter(|_| max_len < text.len());
            let (chunk, rest) = text.split_at(line_end.map_or(max_len, |at| at + 1));
            // A vocabulary with no token for the unknown can fail. A token a byte errs high.
            count += self.0.encode_fast(chunk, false).map_or(chunk.len(), |encoding| encoding.len());
            text = rest;
        }
        count
    }
}

impl fmt::Debug for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Loaded").finish_non_exhaustive()
    }
}
