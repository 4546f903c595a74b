//! Counts the texts of a large case on a second core, while the first builds its tree.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::thread::{Builder, Scope};

use foldhash::HashMap;
use freeboard_json::{Token, tokens, unescape};
use freeboard_tokens::Tokenizer;
use freeboard_util::text::into_text;

/// From this size on, a second thread saves more than it costs.
const MIN_CASE_LEN: usize = 256 << 10;

/// Counts as `tokenizer` does. Its first call waits for the thread.
pub(super) fn counter<'scope>(
    scope: &'scope Scope<'scope, '_>,
    case: &'scope [u8],
    tokenizer: &'scope Tokenizer,
) -> impl Fn(&str) -> usize + 'scope {
    let with_count = |text: Cow<'scope, str>| {
        let count = tokenizer.count(&text);
        (text, count)
    };
    let count_all = move || texts(case).map(with_count).collect();
    let is_worthwhile = case.len() >= MIN_CASE_LEN && !matches!(tokenizer, Tokenizer::Chars);
    let thread = is_worthwhile.then(|| Builder::new().spawn_scoped(scope, count_all).ok()).flatten();
    let known: LazyCell<HashMap<_, _>, _> =
        LazyCell::new(move || thread.and_then(|thread| thread.join().ok()).unwrap_or_default());
    move |text| known.get(text).copied().unwrap_or_else(|| tokenizer.count(text))
}

/// The strings that are children or have the key `text`. An image's data, for one, is never counted.
fn texts(case: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    let mut tokens = tokens(case).peekable();
    let mut is_value = false;
    let mut key = &b""[..];
    std::iter::from_fn(move || {
        loop {
            match tokens.next()? {
                Token::String(name) if tokens.peek() == Some(&Token::Punctuation(b':')) => key = name,
                Token::String(text) if !is_value || key == b"text" => return Some(into_text(unescape(text))),
                token => is_value = token == Token::Punctuation(b':'),
            }
        }
    })
}
