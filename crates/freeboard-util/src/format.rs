//! Numbers and names as notices and messages write them.

use std::borrow::Cow;

/// `1234567` as `1,234,567`.
pub fn thousands(number: usize) -> String {
    group_digits(&number.to_string())
}

/// Puts thousands separators into an integer that is written out already, with or without a minus sign.
pub fn group_digits(digits: &str) -> String {
    let mut grouped = String::new();
    for (at, digit) in digits.char_indices() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) && !grouped.ends_with('-') {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// A number with its noun: `1 line`, `5,000 lines`.
pub fn pluralize(number: usize, noun: &str) -> String {
    let ending = match (number, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", thousands(number))
}

/// A range in prose: `7`, or `7 to 1,200`.
pub fn between(min: usize, max: usize) -> String {
    if min == max { thousands(min) } else { format!("{} to {}", thousands(min), thousands(max)) }
}

/// A range of lines as a query takes it: `7`, or `7-1200`.
pub fn span(first: usize, last: usize) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// At most `max_len` bytes of `text`, with an ellipsis after them if there was more.
pub fn truncate(text: &str, max_len: usize) -> Cow<'_, str> {
    if text.len() <= max_len {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_len)]).into()
    }
}

/// Quotes `text` as one word of a POSIX shell, which expands nothing in it.
pub fn shell_quote(text: &str) -> Cow<'_, str> {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:@+,".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_safe) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

/// The `limit` candidates that are most like `name`, the closest first.
pub fn closest_matches<T: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = T>,
    limit: usize,
) -> Vec<T> {
    let normalize = |text: &str| truncate(text, 100).to_lowercase();
    let name = normalize(name);
    let mut best = Vec::<(f64, T)>::new();
    for candidate in candidates {
        let similarity = strsim::jaro_winkler(&name, &normalize(candidate.as_ref()));
        if !best.iter().any(|(_, known)| known.as_ref() == candidate.as_ref()) {
            best.insert(best.partition_point(|(better, _)| *better >= similarity), (similarity, candidate));
            best.truncate(limit);
        }
    }
    best.into_iter().map(|(_, candidate)| candidate).collect()
}
