//! What a model's name tells of it.

/// Whose tokenizer and rules a model has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// OpenAI's GPT and o series.
    OpenAi,
    /// Anthropic's Claude.
    Claude,
    /// Google's Gemini.
    Gemini,
    /// Any other.
    Other,
}

/// A model, as far as its name goes.
#[derive(Clone, Debug)]
pub struct Model {
    /// In lower case, with dashes for dots, and without what a host puts before it.
    name: String,
    family: Family,
    version: (u32, u32),
}

impl Model {
    /// Takes names as hosts spell them, such as `anthropic/claude-sonnet-4.5` or `models/gemini-2.5-pro`.
    pub fn named(name: &str) -> Self {
        let name = name.to_lowercase();
        let name = name.rsplit('/').next().unwrap_or_default().trim_start_matches("ft:");
        let name = name.rsplit("anthropic.").next().unwrap_or_default().replace('.', "-");
        // Azure writes 3.5 without its dot.
        let name = name.split([':', '@', '[']).next().unwrap_or_default().replace("gpt-35-", "gpt-3-5-");
        let is_numbered = |start: &str| {
            name.strip_prefix(start).is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
        };
        let family = if name.starts_with("claude-") {
            Family::Claude
        } else if name.starts_with("gemini-") {
            Family::Gemini
        } else if ["gpt-", "chatgpt-", "o"].into_iter().any(is_numbered) || name.starts_with("codex-") {
            Family::OpenAi
        } else {
            Family::Other
        };
        let number = |word: &str| word.trim_end_matches('o').parse().ok();
        // A longer number starts a date.
        let words = name.split('-').take_while(|word| word.len() <= 2 || number(word).is_none());
        let mut numbers = words.skip_while(|word| number(word).is_none()).map_while(number);
        let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        Self { name, family, version }
    }

    /// Whose tokenizer and rules the model has.
    pub fn family(&self) -> Family {
        self.family
    }

    /// Whether it is of `family`, and of this version or a later one.
    pub fn is_from(&self, family: Family, major: u32, minor: u32) -> bool {
        self.family == family && self.version >= (major, minor)
    }

    /// Whether `word` is one of those in its name.
    pub fn is_called(&self, word: &str) -> bool {
        self.name.split('-').any(|part| part == word)
    }

    /// Whether it is an OpenAI model from before `o200k`.
    pub fn has_cl100k(&self) -> bool {
        self.family == Family::OpenAi && [(3, 5), (4, 0)].contains(&self.version) && !self.is_called("4o")
    }

    /// Its context window in the built-in table.
    pub fn window(&self) -> Option<usize> {
        let mut name = self.name.as_str();
        loop {
            let mut rows = include_str!("windows.tsv").lines();
            if let Some(window) = rows.find_map(|row| row.strip_prefix(name)?.strip_prefix('\t')) {
                return window.parse().ok();
            }
            let is_a_date = |word: &str| word.len() >= 2 && word.bytes().all(|byte| byte.is_ascii_digit());
            name = name
                .rsplit_once('-')
                .filter(|(_, last)| is_a_date(last) || ["latest", "preview", "v1", "v2"].contains(last))?
                .0;
        }
    }

    /// The part of `window` that the prompt cannot have, however short the reply.
    pub fn kept_for_replies(&self, window: usize) -> usize {
        if self.is_from(Family::OpenAi, 5, 0) && window >= 400_000 { 128_000 } else { 0 }
    }

    /// Whether the prompt and the reply's limit must fit the window together. Assumed where it is not known.
    pub fn counts_reply_up_front(&self) -> bool {
        !(self.family == Family::Gemini
            || self.is_from(Family::Claude, 4, 5)
            || self.is_from(Family::OpenAi, 5, 0))
    }

    /// Whether its thinking is refused once anything before that thinking has changed.
    pub fn binds_thinking(&self) -> bool {
        self.is_from(Family::Claude, 5, 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_spell_one_model_in_many_ways() {
        for (name, window) in [
            ("claude-sonnet-4-5-20250929", Some(200_000)),
            ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Some(200_000)),
            ("anthropic/claude-sonnet-4.6", Some(1_000_000)),
            ("claude-sonnet-4-20250514", Some(200_000)),
            ("gpt-4o-2024-08-06", Some(128_000)),
            ("ft:gpt-4o-mini:org::id", Some(128_000)),
            ("gpt-4-1106-preview", Some(128_000)),
            ("gpt-5.1-codex", Some(400_000)),
            ("models/gemini-2.5-pro", Some(1_048_576)),
            ("gpt-5.9-next", None),
            ("gpt-4.9", None),
            ("gpt-oss-20b", None),
            ("", None),
        ] {
            assert_eq!(Model::named(name).window(), window, "{name}");
        }
    }

    #[test]
    fn rules_go_by_version() {
        let binds = ["claude-fable-5-2", "claude-opus-5-5", "claude-opus-5-20260301", "claude-3-5-sonnet"];
        assert_eq!(binds.map(|name| Model::named(name).binds_thinking()), [true, true, false, false]);
        let early =
            ["gpt-4o", "claude-opus-4-1", "house-model", "gpt-5", "claude-haiku-4-5", "gemini-4-argon"];
        assert_eq!(
            early.map(|name| Model::named(name).counts_reply_up_front()),
            [true, true, true, false, false, false]
        );
        assert_eq!(
            ["gpt-4-turbo", "gpt-4o", "gpt-4.1"].map(|name| Model::named(name).has_cl100k()),
            [true, false, false]
        );
    }

    #[test]
    fn a_date_is_no_version_and_azures_35_is_three_and_a_half() {
        let versions = ["o1-2024-12-17", "o4-mini-2025-04-16", "gpt-35-turbo", "gpt-5-2025-08-07"];
        assert_eq!(versions.map(|name| Model::named(name).version), [(0, 0), (0, 0), (3, 5), (5, 0)]);
    }
}
