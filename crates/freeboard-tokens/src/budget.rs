//! A limit in tokens and in characters at once.

use crate::Tokenizer;

/// The most that one result may hold.
///
/// Both limits are needed: a megabyte of spaces is under 8,000 tokens, and 9,000 Chinese characters can be
/// over 10,000.
#[derive(Clone, Debug)]
pub struct Budget {
    max_tokens: usize,
    max_chars: usize,
    /// Some clients cut by these instead.
    max_bytes: Option<usize>,
    max_lines: Option<usize>,
    tokenizer: Tokenizer,
}

/// A budget was too small to hold a notice.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a budget of {given} {unit} is too small for a notice; the minimum is {min}")]
pub struct BudgetTooSmall {
    given: usize,
    min: usize,
    unit: &'static str,
}

impl Default for Budget {
    /// 10,000 o200k tokens and 40,000 characters.
    fn default() -> Self {
        Self {
            max_tokens: 10_000,
            max_chars: 40_000,
            max_bytes: None,
            max_lines: None,
            tokenizer: Tokenizer::default(),
        }
    }
}

impl Budget {
    /// Refuses less than 200 tokens or 800 characters.
    pub fn new(max_tokens: usize, max_chars: usize, tokenizer: Tokenizer) -> Result<Self, BudgetTooSmall> {
        let min_tokens = match tokenizer {
            Tokenizer::Chars => (800, "tokens of one character"),
            _ => (200, "tokens"),
        };
        let max_tokens = at_least(max_tokens, min_tokens)?;
        Ok(Self {
            max_tokens,
            max_chars: at_least(max_chars, (800, "characters"))?,
            tokenizer,
            ..Self::default()
        })
    }

    /// Also limits the bytes of UTF-8. Refuses less than 2,000.
    pub fn with_max_bytes(self, bytes: usize) -> Result<Self, BudgetTooSmall> {
        Ok(Self { max_bytes: Some(at_least(bytes, (2000, "bytes"))?), ..self })
    }

    /// Also limits the lines. Refuses less than 200.
    pub fn with_max_lines(self, lines: usize) -> Result<Self, BudgetTooSmall> {
        Ok(Self { max_lines: Some(at_least(lines, (200, "lines"))?), ..self })
    }

    /// The limit in bytes, if it has one of its own.
    pub fn max_bytes(&self) -> Option<usize> {
        self.max_bytes
    }

    /// The limit in lines, if it has one.
    pub fn max_lines(&self) -> Option<usize> {
        self.max_lines
    }

    /// The limit in tokens.
    pub fn max_tokens(&self) -> usize {
        self.max_tokens
    }

    /// The limit in Unicode scalar values.
    pub fn max_chars(&self) -> usize {
        self.max_chars
    }

    /// What counts the tokens.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// Text of at most this many bytes fits, whatever it is.
    #[doc(hidden)]
    pub fn safe_len(&self) -> usize {
        let by_tokens = self.tokenizer.bytes_within(self.max_tokens);
        let by_lines = self.max_lines.map_or(usize::MAX, |lines| lines - 1);
        by_tokens.min(self.max_chars).min(by_lines).min(self.max_bytes.unwrap_or(usize::MAX))
    }

    /// Text of more than this many bytes does not fit, whatever it is.
    #[doc(hidden)]
    pub fn max_len(&self) -> usize {
        self.max_chars.saturating_mul(char::MAX.len_utf8()).min(self.max_bytes.unwrap_or(usize::MAX))
    }

    /// Whether `texts` fit together. Stops counting at the limit.
    pub fn holds<T: AsRef<str>>(&self, texts: &[T]) -> bool {
        let texts = || texts.iter().map(T::as_ref);
        let bytes: usize = texts().map(str::len).sum();
        if bytes <= self.safe_len() {
            return true;
        }
        let spend = |left: usize, text| Some(left - self.tokenizer.count_within(text, left)?);
        bytes <= self.max_len()
            && self.max_lines.is_none_or(|max| lines(texts()) <= max)
            && texts().map(|text| Tokenizer::Chars.count(text)).sum::<usize>() <= self.max_chars
            && texts().try_fold(self.max_tokens, spend).is_some()
    }

    /// How much of the budget `texts` take together: at most 1 if they fit.
    #[doc(hidden)]
    pub fn share<T: AsRef<str>>(&self, texts: &[T]) -> f64 {
        let share = |tokenizer: &Tokenizer, limit: usize| {
            texts.iter().map(|text| tokenizer.count(text.as_ref())).sum::<usize>() as f64 / limit as f64
        };
        let texts = || texts.iter().map(T::as_ref);
        let by_bytes = self.max_bytes.map(|max| texts().map(str::len).sum::<usize>() as f64 / max as f64);
        let by_lines = self.max_lines.map(|max| lines(texts()) as f64 / max as f64);
        let others = by_bytes.into_iter().chain(by_lines).chain([share(&Tokenizer::Chars, self.max_chars)]);
        others.fold(share(&self.tokenizer, self.max_tokens), f64::max)
    }
}

fn lines<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    1 + texts.map(|text| text.bytes().filter(|&byte| byte == b'\n').count()).sum::<usize>()
}

fn at_least(given: usize, (min, unit): (usize, &'static str)) -> Result<usize, BudgetTooSmall> {
    if given < min { Err(BudgetTooSmall { given, min, unit }) } else { Ok(given) }
}
