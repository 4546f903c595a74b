//! What a provider itself says in an error: its text without the JSON around it, and without what it quotes from the
//! request.

use std::cell::OnceCell;
use std::ops::Range;

use freeboard_json::{Json, Kind, Value};
use freeboard_util::text::decode_lossy;

use super::words::words;

/// Only this much of an error's text is read.
const MAX_TEXT_LEN: usize = 16 << 10;
/// How deep an error is followed through objects, and through the strings in which gateways wrap it.
const MAX_DEPTH: usize = 12;
/// Each costs a search of the whole request. Clauses beyond these are taken for quotations.
const MAX_SEARCHES: usize = 400;
/// Fewer words than this are in any request.
const MIN_QUOTED_WORDS: usize = 3;
/// A quotation with no mark before it is known by this many words at its end, if a number is among them.
const UNMARKED_QUOTE_WORDS: usize = 6;
/// The keys of a provider's own statement.
const STATEMENT_KEYS: [&str; 13] = [
    "",
    "message",
    "msg",
    "error",
    "errors",
    "detail",
    "code",
    "type",
    "raw",
    "reason",
    "description",
    "error_message",
    "status_msg",
];
/// The keys under which servers return what they were sent, or what the model wrote.
const ECHO_KEYS: [&str; 5] = ["input", "messages", "prompt", "request_body", "failed_generation"];

/// The provider's own words in an error, with a line for each string.
pub(crate) struct ErrorText {
    text: String,
    lowercase: String,
}

impl ErrorText {
    /// Reads the `body` of the error that `request` got.
    pub(super) fn new(body: &[u8], request: &[u8]) -> Self {
        let mut reader = Reader { request, request_words: OnceCell::new(), searches: 0, text: String::new() };
        match Json::parse(body) {
            Ok(json) => reader.read_value("", json.root(), 0),
            Err(_) => reader.read_string("", &decode_lossy(body), 0),
        }
        Self { lowercase: reader.text.to_lowercase(), text: reader.text }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    pub(super) fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.lowercase.contains(phrase))
    }

    /// The number straight after the first of `phrases` that has one. "At least" is no number: vLLM stops counting
    /// at its limit.
    pub(super) fn number_after(&self, phrases: &[&str]) -> Option<usize> {
        phrases.iter().flat_map(|phrase| self.lowercase.match_indices(phrase)).find_map(|(start, phrase)| {
            let rest = self.lowercase[start + phrase.len()..].trim_start_matches([' ', '(']);
            let end = rest.find(|character| !is_in_number(character)).unwrap_or(rest.len());
            parse_positive(&rest[..end]).filter(|_| !rest[end..].starts_with(['k', 'm']))
        })
    }

    /// The number straight before the first of `phrases` that has one.
    pub(super) fn number_before(&self, phrases: &[&str]) -> Option<usize> {
        phrases.iter().find_map(|phrase| {
            let before = &self.lowercase[..self.lowercase.find(phrase)?];
            parse_positive(&before[before.trim_end_matches(is_in_number).len()..])
        })
    }
}

struct Reader<'a> {
    request: &'a [u8],
    /// The words of the request, with a space between them.
    request_words: OnceCell<String>,
    searches: usize,
    text: String,
}

impl Reader<'_> {
    fn read_value(&mut self, key: &str, value: Value, depth: usize) {
        if depth > MAX_DEPTH || self.text.len() > MAX_TEXT_LEN || ECHO_KEYS.contains(&key) {
            return;
        }
        match value.kind() {
            Kind::String => self.read_string(key, &value.text().unwrap_or_default(), depth),
            Kind::Array => value.items().for_each(|item| self.read_value(key, item, depth + 1)),
            Kind::Object => {
                for (key, member) in value.members() {
                    self.read_value(&decode_lossy(key).to_lowercase(), member, depth + 1);
                }
            }
            _ if !value.raw().first().is_some_and(u8::is_ascii_digit) => {}
            _ => self.text += &format!("\"{key}\":{}\n", decode_lossy(value.raw())),
        }
    }

    fn read_string(&mut self, key: &str, text: &str, depth: usize) {
        if let Some((start, end)) = text.find('{').zip(text.rfind('}'))
            && let Some(Ok(json)) = text.get(start..=end).map(|inner| Json::parse(inner.as_bytes()))
            && ["error", "message", "detail"].iter().any(|key| json.root().get(key).is_some())
            && !self.is_in_request(&words(&text[start..=end]).collect::<Vec<_>>())
        {
            self.read_prose(key, &text[..start]);
            self.read_value(key, json.root(), depth + 1);
            return self.read_prose(key, &text[end + 1..]);
        }
        self.read_prose(key, text);
    }

    /// Keeps the clauses that are not from the request.
    ///
    /// A history may well hold an earlier error in the very same words. So the clauses that open a statement are the
    /// provider's own in any case, even behind a gateway's "SomeError:".
    fn read_prose(&mut self, key: &str, text: &str) {
        let text = &text[..text.floor_char_boundary(MAX_TEXT_LEN)];
        let mut is_opening = STATEMENT_KEYS.contains(&key);
        let mut copied = 0;
        for clause in clauses(text) {
            let clause_words: Vec<_> = words(&text[clause.clone()]).collect();
            let Some(last) = clause_words.last() else { continue };
            is_opening &= !text[..clause.start].trim_end().ends_with(['"', '\'', '`', '[', '{']);
            let tail = &clause_words[clause_words.len().saturating_sub(UNMARKED_QUOTE_WORDS)..];
            let is_whole = clause_words.len() >= MIN_QUOTED_WORDS && self.is_in_request(&clause_words);
            let is_tail = !is_whole
                && tail.len() == UNMARKED_QUOTE_WORDS
                && tail.iter().any(|word| word.starts_with(|first: char| first.is_ascii_digit()))
                && !(is_opening && self.is_in_request_but_for_numbers(&clause_words))
                && self.is_in_request(tail);
            if is_tail || (is_whole && !is_opening) {
                self.text += &text[copied..clause.start];
                copied = clause.end;
            }
            let is_wrapper = ["error", "errors", "exception"].contains(&&**last)
                || last.bytes().all(|byte| byte.is_ascii_digit());
            is_opening &= is_whole || is_wrapper;
        }
        self.text += &text[copied..];
        self.text.push('\n');
    }

    /// Whether the request has a clause that opens as this one does, up to its first number.
    fn is_in_request_but_for_numbers(&mut self, clause: &[String]) -> bool {
        let is_number = |word: &String| word.starts_with(|first: char| first.is_ascii_digit());
        let numbers = clause.iter().filter(|word| is_number(word)).count();
        numbers > 1 && self.is_in_request(clause.split(is_number).next().unwrap_or_default())
    }

    /// A quotation may be cut short within a word, so the ends need not be those of words.
    fn is_in_request(&mut self, quoted: &[String]) -> bool {
        if self.request.is_empty() {
            return false;
        }
        self.searches += 1;
        let request = self.request_words.get_or_init(|| {
            words(&decode_lossy(self.request)).fold(String::new(), |all, word| all + &word + " ")
        });
        self.searches > MAX_SEARCHES
            || memchr::memmem::find(request.as_bytes(), quoted.join(" ").as_bytes()).is_some()
    }
}

/// The stretches of `text` between the marks at which a quotation can start or end.
fn clauses(text: &str) -> Vec<Range<usize>> {
    let mut clauses = Vec::new();
    let mut start = 0;
    for (at, mark) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + mark.len_utf8()..]);
        let is_boundary = match mark {
            '"' | '`' | '{' | '}' | '[' | ']' | ';' | '\n' | '…' => true,
            '\'' => {
                !(before.trim_end_matches('\\').ends_with(char::is_alphabetic) && after.starts_with("s "))
            }
            // The figure after a colon belongs to what comes before it.
            ':' => !after.trim_start().starts_with(|next: char| next.is_ascii_digit()),
            '.' => !after.starts_with(char::is_alphanumeric) || before.ends_with('.'),
            '-' => before.ends_with(' ') && after.starts_with(' '),
            _ => false,
        };
        if is_boundary {
            clauses.push(start..at);
            start = at + mark.len_utf8();
        }
    }
    clauses.push(start..text.len());
    clauses
}

fn is_in_number(character: char) -> bool {
    character.is_ascii_digit() || character == ','
}

fn parse_positive(digits: &str) -> Option<usize> {
    digits.replace(',', "").parse().ok().filter(|&number| number > 0)
}
