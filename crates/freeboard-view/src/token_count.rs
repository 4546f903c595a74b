//! The size in tokens that a first view states.

use freeboard_tokens::Tokenizer;
use freeboard_util::text::{char_start, decode_lossy};

const SAMPLES: usize = 32;
const SAMPLE_LEN: usize = 512;

/// The number of tokens in a document, or an estimate of it to two digits.
#[derive(Clone, Copy, Debug)]
pub struct TokenCount {
    pub(crate) tokens: usize,
    pub(crate) is_exact: bool,
}

impl TokenCount {
    /// A large document is sampled at even distances.
    pub fn of(bytes: &[u8], tokenizer: &Tokenizer) -> Self {
        let count = |bytes: &[u8]| tokenizer.count(&decode_lossy(bytes));
        if bytes.len() <= 4 * SAMPLES * SAMPLE_LEN {
            return Self { tokens: count(bytes), is_exact: true };
        }
        let stride = bytes.len() / SAMPLES;
        let sample = |at: usize| &bytes[char_start(bytes, at)..char_start(bytes, at + SAMPLE_LEN)];
        let sampled: usize =
            (0..SAMPLES).map(|index| count(sample(index * stride + (stride - SAMPLE_LEN) / 2))).sum();
        let estimate = (sampled as f64 / (SAMPLES * SAMPLE_LEN) as f64 * bytes.len() as f64) as usize;
        let unit = 10usize.pow(estimate.max(10).ilog10() - 1);
        Self { tokens: (estimate + unit / 2) / unit * unit, is_exact: false }
    }
}
