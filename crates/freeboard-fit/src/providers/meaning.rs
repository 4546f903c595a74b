//! What an error means, in whatever words: that the prompt is too long, or that the account has used too much.
//!
//! A sentence tells of an overflow if it names the prompt's size or the window, and says that something is too much.

use super::error_text::ErrorText;
use super::words::words;

/// Any of these makes it a matter of time or money, which no cut cures.
const RATE_OR_QUOTA: [&str; 33] = [
    "rate limit*",
    "ratelimit*",
    "throttl*",
    "quota*",
    "too many requests",
    "per second",
    "per min*",
    "per hour",
    "per day",
    "per week",
    "per month",
    "tokens min*",
    "tokens day",
    "tpm",
    "itpm",
    "tpd",
    "rpm",
    "hourly",
    "daily",
    "weekly",
    "monthly",
    "billing",
    "credit*",
    "balance",
    "afford",
    "spend*",
    "usage limit*",
    "budget has",
    "please wait",
    "try again in",
    "try again later",
    "retry after",
    "concurren*",
];
/// Names of the limit on the reply. Each becomes the word `REPLY`, so that it is not taken for the prompt's tokens.
const REPLY_NAMES: [&str; 11] = [
    "max completion tokens",
    "max output tokens",
    "max new tokens",
    "max tokens",
    "completion tokens",
    "completion token",
    "output tokens",
    "output token",
    "new tokens",
    "budget tokens",
    "num predict",
];
const WINDOW: [&str; 11] = [
    "context len*",
    "context window*",
    "context size",
    "context limit*",
    "context overflow*",
    "context capacity",
    "model s context",
    "model context",
    "maximum context",
    "model len*",
    "n ctx",
];
const PROMPT_SIZE: [&str; 17] = [
    "prompt len*",
    "prompt size",
    "input len*",
    "conversation len*",
    "message len*",
    "messages len*",
    "sequence len*",
    "seq len*",
    "length of the messages",
    "length of the prompt",
    "length of the input",
    "token limit*",
    "tokens limit*",
    "token count",
    "token len*",
    "number of tokens",
    "total tokens",
];
const PROMPT: [&str; 9] =
    ["prompt*", "input", "inputs", "messages", "message", "conversation", "history", "context", "request*"];
const TOO_MUCH: [&str; 31] = [
    "exceed*",
    "overflow*",
    "surpass*",
    "too long",
    "too large",
    "too big",
    "too many",
    "too small for",
    "longer than",
    "larger than",
    "greater than",
    "bigger than",
    "more than",
    "less than",
    "fewer than",
    "at most",
    "over the",
    "above the",
    "beyond",
    "reached",
    "is full",
    "not fit",
    "cannot fit",
    "t fit",
    "out of room",
    "range of",
    "limited to",
    "only *",
    "reduce",
    ">",
    "<",
];
/// With one of these a sentence is about one field or file, unless it names the window.
const OTHER_THINGS: [&str; 22] = [
    "string",
    "array",
    "name",
    "id",
    "description",
    "schema",
    "stop",
    "header*",
    "url",
    "image*",
    "audio",
    "video",
    "file*",
    "bytes",
    "mb",
    "deadline",
    "timeout",
    "time",
    "key",
    "auth*",
    "cache*",
    "than 0",
];
const BEFORE_LIMIT: [&str; 17] = [
    "max*", "limit*", "allow*", "context", "window", "ctx", "than", "most", "support*", "accept*", "range",
    "only", "exceeds", "exceed", "capacity", ">", "<",
];
const BEFORE_PROMPT: [&str; 14] = [
    "prompt*", "input*", "message*", "request*", "contain*", "given", "got", "has", "have", "sent", "count",
    "length", "found", "tokens",
];
/// A smaller number is no count of a prompt's tokens.
const MIN_TOKENS: usize = 100;

/// The figures in an error about an overflow.
#[derive(Default)]
pub(super) struct Figures {
    pub(super) prompt: Option<usize>,
    pub(super) limit: Option<usize>,
    pub(super) names_reply: bool,
}

/// Words with a space before and after each, in which phrases are looked for.
struct Sentence(String);

impl Sentence {
    fn new(text: &str) -> Self {
        let joined = words(text).fold(String::from(" "), |all, word| all + &word + " ");
        Self(REPLY_NAMES.iter().fold(joined, |all, name| all.replace(&format!(" {name} "), " REPLY ")))
    }

    /// A `*` at the end of a phrase stands for any ending.
    fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| match phrase.strip_suffix('*') {
            Some(start) => self.0.contains(&format!(" {start}")),
            None => self.0.contains(&format!(" {phrase} ")),
        })
    }

    fn tells_of_overflow(&self) -> bool {
        let is_too_much = self.has_any(&TOO_MUCH);
        let states_limit = self.has_any(&["max*", "limit"]) && self.has_any(&["but", "however", "while"]);
        if self.has_any(&WINDOW) {
            return (is_too_much || states_limit) && !self.has_any(&["than 0"]);
        }
        let names_prompt = self.has_any(&PROMPT);
        // The limit on the reply is too high for the model, however short the prompt.
        let is_of_reply = self.has_any(&["REPLY", "output"])
            && !self.has_any(&["prompt*", "input len*", "input tokens", "inputs", "messages"]);
        if self.has_any(&OTHER_THINGS) || is_of_reply {
            return false;
        }
        let names_size = self.has_any(&PROMPT_SIZE) || (names_prompt && self.has_any(&["tokens"]));
        (names_size && (is_too_much || states_limit))
            || (names_prompt && self.has_any(&["too long"]) && !self.has_any(&["took", "taking", "wait*"]))
            || (self.has_any(&["prompt", "conversation", "history", "context"])
                && self.has_any(&["too large", "too big", "exceed*", "overflow*"]))
            || self.has_any(&["too many tokens", "input too large", "input is too large"])
    }
}

pub(super) fn is_rate_or_quota(error: &ErrorText) -> bool {
    Sentence::new(error.as_str()).has_any(&RATE_OR_QUOTA)
}

pub(super) fn is_overflow(error: &ErrorText) -> bool {
    sentences(error).any(|sentence| sentence.tells_of_overflow())
}

/// Tells each number by the words since the one before it, and by the two after it.
pub(super) fn figures(error: &ErrorText) -> Figures {
    let mut figures = Figures::default();
    for sentence in sentences(error) {
        figures.names_reply |= sentence.has_any(&["REPLY"]);
        let words: Vec<_> = sentence.0.split_whitespace().collect();
        let phrase = |words: &[&str]| Sentence(format!(" {} ", words.join(" ")));
        let mut since = 0;
        for (at, word) in words.iter().enumerate() {
            if ["but", "however", "while"].contains(word) {
                since = at;
            }
            let Some(number) = token_count(word) else { continue };
            let before = phrase(&words[since..at]);
            let last = phrase(&words[at.saturating_sub(1)..at]);
            let next = phrase(&words[at + 1..words.len().min(at + 2)]);
            let after = phrase(&words[at + 1..words.len().min(at + 3)]);
            since = at + 1;
            // MiniMax ends its sentence with the code of the error.
            let is_code = number == 2013 && at + 1 == words.len();
            if is_code
                || last.has_any(&["by", "least", "code", "status", "error", "http", "id", "REPLY"])
                || next.has_any(&["REPLY", "char*", "bytes", "words"])
            {
                continue;
            }
            if after.has_any(&[">", "exceed*"]) || last.has_any(&["exceeded", "requested", "got"]) {
                figures.prompt = figures.prompt.or(Some(number));
            } else if before.has_any(&BEFORE_LIMIT) || next.has_any(&["maximum", "limit"]) {
                figures.limit = Some(figures.limit.map_or(number, |other| other.min(number)));
            } else if before.has_any(&BEFORE_PROMPT) && (number >= 600 || after.has_any(&["tokens"])) {
                figures.prompt = figures.prompt.or(Some(number));
            }
        }
    }
    figures
}

fn sentences(error: &ErrorText) -> impl Iterator<Item = Sentence> {
    error.as_str().lines().flat_map(|line| line.split(". ")).map(Sentence::new)
}

fn token_count(word: &str) -> Option<usize> {
    let (digits, unit) = word.strip_suffix('k').map_or((word, 1), |digits| (digits, 1000));
    digits.parse::<usize>().ok()?.checked_mul(unit).filter(|count| (MIN_TOKENS..100_000_000).contains(count))
}
