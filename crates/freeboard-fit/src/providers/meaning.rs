//! What an error means, in whatever words: that the prompt is too long, or that the account has used too much.
//!
//! A sentence tells of an overflow if it names the prompt's size or the window, and says that something is too much.

use super::error_text::ErrorText;
use super::words::words;

/// Any of these makes it a matter of time or money, which no cut cures.
const RATE_OR_QUOTA: &[&str] = &[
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
];
/// So does any of these, unless the error names the window. Some servers end every error with such advice.
const HINTS_OF_QUOTA: &[&str] = &[
    "billing",
    "credit*",
    "balance",
    "afford",
    "spend*",
    "usage limit*",
    "budget has",
    "allowance",
    "plan",
    "tier",
    "subscription",
    "account",
    "organization*",
    "today",
    "resets",
    "exhausted",
    "in the last",
    "in the past",
    "wait",
    "slow down",
    "try again in",
    "try again later",
    "retry after",
    "retry in",
    "concurren*",
    "overloaded",
    "in flight",
    "remaining tokens",
    "tokens left",
    "tokens remaining",
];
/// Names of the limit on the reply. Each becomes the word `REPLY`, so that it is not taken for the prompt's tokens.
const REPLY_NAMES: &[&str] = &[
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
const WINDOW: &[&str] = &[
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
const PROMPT_SIZE: &[&str] = &[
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
const PROMPT: &[&str] = &[
    "prompt*",
    "input",
    "inputs",
    "messages",
    "message",
    "conversation",
    "history",
    "context",
    "request*",
    "text",
    "query",
    "payload",
];
const TOO_MUCH: &[&str] = &[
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
/// With one of these a sentence is about one field or about a least size, unless it names the window.
const OTHER_LIMITS: &[&str] = &[
    "name",
    "description",
    "schema",
    "stop",
    "cache*",
    "minimum",
    "than 0",
    "safety",
    "moderation",
    "content filter*",
];
/// With one of these it is so too, unless it counts tokens.
const OTHER_THINGS: &[&str] = &[
    "string", "array", "id", "header*", "url", "image*", "audio", "video", "file*", "bytes", "mb",
    "deadline", "timeout", "time", "took", "taking", "key", "auth*",
];
/// These need nothing else.
const PLAIN_OVERFLOW: &[&str] = &[
    "prompt too l*",
    "prompt is too l*",
    "input too l*",
    "input is too l*",
    "conversation too l*",
    "conversation is too l*",
    "context too l*",
    "context is too l*",
    "too many tokens",
];
const BEFORE_LIMIT: &[&str] = &[
    "max*", "limit*", "allow*", "context", "window", "ctx", "than", "most", "support*", "accept*", "range",
    "only", "exceeds", "exceed", "capacity", ">", "<",
];
const AFTER_LIMIT: &[&str] =
    &["maximum", "limit", "context", "token context", "token limit", "token maximum", "token window"];
const BEFORE_PROMPT: &[&str] = &[
    "prompt*", "input*", "message*", "request*", "contain*", "given", "got", "has", "have", "sent", "count",
    "length", "found", "tokens",
];
/// vLLM gives the reply what the prompt leaves of the window, and then refuses that figure.
const NO_ROOM_FOR_REPLY: &str = "max_tokens must be at least 1, got -";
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
        // Gateways append the id of the request to the provider's sentence.
        let joined = joined.replace(" request id ", " ID ");
        Self(REPLY_NAMES.iter().fold(joined, |all, name| all.replace(&format!(" {name} "), " REPLY ")))
    }

    /// A `*` at the end of a phrase stands for any ending.
    fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| match phrase.strip_suffix('*') {
            Some(start) => self.0.contains(&format!(" {start}")),
            None => self.0.contains(&format!(" {phrase} ")),
        })
    }

    fn starts_with_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.starts_with(&format!(" {phrase} ")))
    }

    fn tells_of_overflow(&self) -> bool {
        let contrasts =
            self.has_any(&["but", "however", "while"]) && self.has_any(&["max*", "limit", "tokens"]);
        let is_too_much = self.has_any(TOO_MUCH) || contrasts;
        if self.has_any(WINDOW) {
            return is_too_much && !self.has_any(&["than 0"]);
        }
        if self.is_of_another_limit() {
            return false;
        }
        let counts_tokens = self.has_any(&["tokens"]);
        let names_prompt = self.has_any(PROMPT);
        let names_size =
            self.has_any(PROMPT_SIZE) || (counts_tokens && (names_prompt || self.has_any(&["model"])));
        let is_too_large = self.has_any(&["prompt", "conversation", "history", "context"])
            && self.has_any(&["too large", "too big", "exceed*", "overflow*"]);
        self.has_any(PLAIN_OVERFLOW)
            || ((counts_tokens || !self.has_any(OTHER_THINGS))
                && ((names_size && is_too_much)
                    || (names_prompt && self.has_any(&["too long"]))
                    || is_too_large))
    }

    /// Also the limit on the reply, which can be too high for the model however short the prompt is.
    fn is_of_another_limit(&self) -> bool {
        let prompts_tokens =
            ["prompt*", "input len*", "input tokens", "inputs", "messages", "total", "tokens in"];
        self.has_any(OTHER_LIMITS) || (self.has_any(&["REPLY", "output"]) && !self.has_any(&prompts_tokens))
    }
}

pub(super) fn is_rate_or_quota(error: &ErrorText) -> bool {
    let whole = Sentence::new(error.as_str());
    whole.has_any(RATE_OR_QUOTA)
        || (whole.has_any(HINTS_OF_QUOTA) && !whole.has_any(WINDOW) && !whole.has_any(&["too long"]))
}

pub(super) fn is_overflow(error: &ErrorText) -> bool {
    let Figures { prompt, limit, .. } = figures(error);
    // The size may be in one sentence and the limit in the next.
    let across_sentences = |line: Sentence| {
        line.has_any(&["tokens"])
            && limit.is_some()
            && (line.tells_of_overflow() || (prompt > limit && !line.is_of_another_limit()))
    };
    error.as_str().contains(NO_ROOM_FOR_REPLY)
        || sentences(error).any(|sentence| sentence.tells_of_overflow())
        || error.as_str().lines().map(Sentence::new).any(across_sentences)
}

/// Tells each number by the words since the one before it, and by the two after it.
pub(super) fn figures(error: &ErrorText) -> Figures {
    let mut figures = Figures::default();
    if error.as_str().contains(NO_ROOM_FOR_REPLY) {
        return figures;
    }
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
            let is_last = words[at + 1..].iter().all(|word| token_count(word).is_none());
            since = at + 1;
            // MiniMax ends its sentence with the code of the error.
            let is_code = number == 2013 && at + 1 == words.len();
            if is_code
                || last.has_any(&["by", "least", "code", "status", "error", "http", "id", "ID", "REPLY"])
                || next.has_any(&["REPLY", "char*", "bytes", "words"])
            {
                continue;
            }
            if after.has_any(&[">", "exceed*"]) || last.has_any(&["exceeded", "requested", "got"]) {
                figures.prompt = figures.prompt.or(Some(number));
            } else if before.has_any(BEFORE_LIMIT) || (is_last && after.starts_with_any(AFTER_LIMIT)) {
                figures.limit = Some(figures.limit.map_or(number, |other| other.min(number)));
            } else if before.has_any(BEFORE_PROMPT) && (number >= 600 || after.has_any(&["tokens"])) {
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
