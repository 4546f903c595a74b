//! Ranks texts by BM25, in one pass and with no index.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};

/// BM25's parameters: how soon more of one word stops counting, and how much a text's length counts against it: the usual values.
const K1: f32 = 1.2;
const B: f32 = 0.75;
const MAX_TERMS: usize = 64;

/// Takes texts one by one, and then says which match a query best.
#[derive(Debug)]
pub struct Ranking<T> {
    terms: Vec<String>,
    /// How many texts have each term.
    document_frequency: Vec<usize>,
    texts: usize,
    words: usize,
    /// Each text that has a term: what it is known by, its length, and the end of its part of `counts`.
    found: Vec<(T, usize, usize)>,
    /// A term's index, and how often it occurs.
    counts: Vec<(u8, u32)>,
}

impl<T> Ranking<T> {
    /// `None` if `query` has no words.
    pub fn new(query: &str) -> Option<Self> {
        let mut terms = Vec::new();
        for_each_term(query, |word| {
            let term = stem(word).into_owned();
            if terms.len() < MAX_TERMS && !terms.contains(&term) {
                terms.push(term);
            }
        });
        let document_frequency = vec![0; terms.len()];
        (!terms.is_empty()).then(|| Self {
            terms,
            document_frequency,
            texts: 0,
            words: 0,
            found: Vec::new(),
            counts: Vec::new(),
        })
    }

    /// Adds one text, in any number of `parts`, that is known by `key`.
    pub fn add(&mut self, key: T, parts: &[&str]) {
        self.add_with(|| key, parts);
    }

    /// For a key that is worth making only if the text matches.
    pub(crate) fn add_with(&mut self, key: impl FnOnce() -> T, parts: &[&str]) {
        let start = self.counts.len();
        let mut words = 0;
        let mut count = |word: &str| {
            words += 1;
            if !self.terms.iter().any(|term| may_stem_to(word, term)) {
                return;
            }
            let term = stem(word);
            let Some(index) = self.terms.iter().position(|known| *known == term) else { return };
            match self.counts[start..].iter_mut().find(|(known, _)| usize::from(*known) == index) {
                Some((_, count)) => *count += 1,
                None => {
                    self.counts.push((index as u8, 1));
                    self.document_frequency[index] += 1;
                }
            }
        };
        for part in parts.iter() {
            for_each_term(part, &mut count);
        }
        self.texts += 1;
        self.words += words;
        if self.counts.len() > start {
            self.found.push((key(), words, self.counts.len()));
        }
    }

    /// How many texts were added.
    pub fn searched(&self) -> usize {
        self.texts
    }

    /// The keys of the texts that have any of the words, best first; of equals, the earlier.
    pub fn best_first(self) -> Vec<T> {
        let average_len = self.words as f32 / self.texts.max(1) as f32;
        let mut start = 0;
        let idf = |term: u8| {
            let document_frequency = self.document_frequency[usize::from(term)] as f32;
            ((self.texts as f32 - document_frequency + 0.5) / (document_frequency + 0.5)).ln_1p()
        };
        let mut scored = Vec::from_iter(self.found.into_iter().map(|(key, words, end)| {
            let damping = K1 * (1.0 - B + B * words as f32 / average_len);
            let counts = self.counts[std::mem::replace(&mut start, end)..end].iter();
            (
                counts.map(|&(term, count)| idf(term) * count as f32 / (count as f32 + damping)).sum::<f32>(),
                key,
            )
        }));
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().map(|(_, key)| key).collect()
    }
}

/// Words in lower case, with `camelCase` split. Chinese, Japanese and Korean put no spaces
/// between words, so there each character and each pair is a term.
fn for_each_term(text: &str, mut visit: impl FnMut(&str)) {
    let mut word = String::new();
    let mut previous = (0, ' ');
    for (at, character) in text.char_indices().chain([(text.len(), ' ')]) {
        let is_in_word = character.is_alphanumeric() && !is_unspaced(character);
        if !word.is_empty() && (!is_in_word || (character.is_uppercase() && previous.1.is_lowercase())) {
            visit(&word);
            word.clear();
        }
        if character.is_ascii_alphanumeric() {
            word.push(character.to_ascii_lowercase());
        } else if is_in_word {
            word.extend(character.to_lowercase());
        } else if is_unspaced(character) {
            let end = at + character.len_utf8();
            visit(&text[at..end]);
            if is_unspaced(previous.1) {
                visit(&text[previous.0..end]);
            }
        }
        previous = (at, character);
    }
}

fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3041}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{2ffff}')
}

/// Whether `word` may have the stem `term`. Snowball changes at most the last two letters of what it keeps, so this
/// spares nearly every word of a text the stemmer.
fn may_stem_to(word: &str, term: &str) -> bool {
    word.as_bytes().starts_with(&term.as_bytes()[..term.len().saturating_sub(2).max(1)])
}

fn stem(word: &str) -> Cow<'_, str> {
    Stemmer::create(Algorithm::English).stem(word)
}
