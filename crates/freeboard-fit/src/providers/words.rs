//! Splits text into words, the same however it is quoted, escaped or capitalized.

/// The words of `text`, in lower case. `<` and `>` are words, a number loses its commas, and names such as
/// `max_tokens` and `ContextWindowError` come apart.
pub(super) fn words(mut text: &str) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        loop {
            let first = *text.as_bytes().first()?;
            let (len, is_word) = match first {
                b'<' | b'>' => (1, true),
                b'\\' => (escape_len(text.as_bytes()), false),
                _ if first.is_ascii_alphanumeric() => (word_len(text.as_bytes()), true),
                _ => (text.ceil_char_boundary(1), false),
            };
            let (word, rest) = text.split_at(len);
            text = rest;
            match word {
                "\\u003e" | "\\u003E" => return Some(">".into()),
                "\\u003c" | "\\u003C" => return Some("<".into()),
                _ if is_word => return Some(word.to_ascii_lowercase().replace(',', "")),
                _ => {}
            }
        }
    })
}

fn escape_len(text: &[u8]) -> usize {
    match text {
        [_, b'n' | b'r' | b't', ..] => 2,
        [_, b'u', rest @ ..] if rest.get(..4).is_some_and(|code| code.iter().all(u8::is_ascii_hexdigit)) => 6,
        _ => 1,
    }
}

fn word_len(text: &[u8]) -> usize {
    let continues = |at: usize| match text[at] {
        b',' => {
            text[at - 1].is_ascii_digit()
                && text[at + 1..].iter().take(4).take_while(|byte| byte.is_ascii_digit()).count() == 3
        }
        byte if byte.is_ascii_uppercase() => !text[at - 1].is_ascii_lowercase(),
        byte => byte.is_ascii_alphanumeric(),
    };
    (1..text.len()).find(|&at| !continues(at)).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_commas_and_capitals_make_no_difference() {
        let text = r"é ContextWindowError\nmax_tokens: 1,200 \u003e [1,128000] \u00e9\";
        let expected = "context window error max tokens 1200 > 1 128000";
        assert_eq!(Vec::from_iter(words(text)).join(" "), expected);
    }
}
