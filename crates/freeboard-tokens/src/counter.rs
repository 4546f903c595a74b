//! The trait for counters of the caller's own.

use crate::Tokenizer;

/// Anything that counts the tokens in a text: a [`Tokenizer`], or a closure.
pub trait Counter {
    /// The number of tokens in `text`. The same text must always give the same number.
    fn count(&self, text: &str) -> usize;
}

impl Counter for Tokenizer {
    fn count(&self, text: &str) -> usize {
        Tokenizer::count(self, text)
    }
}

impl<F: Fn(&str) -> usize> Counter for F {
    fn count(&self, text: &str) -> usize {
        self(text)
    }
}
