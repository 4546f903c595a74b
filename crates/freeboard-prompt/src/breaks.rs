//! Where text may end early.

/// The places at which [`breakable`](crate::breakable) text may end.
#[derive(Clone, Debug)]
pub struct Break(BreakRule);

#[derive(Clone, Debug)]
enum BreakRule {
    Separator(String),
    Whitespace,
    Offsets(Vec<usize>),
}

impl Break {
    /// Before each `separator`.
    pub fn on(separator: impl Into<String>) -> Self {
        Self(BreakRule::Separator(separator.into()))
    }

    /// Before each run of white space.
    pub fn on_whitespace() -> Self {
        Self(BreakRule::Whitespace)
    }

    /// At these byte offsets, such as the starts of a regular expression's matches. One that is not the start of
    /// a character is ignored.
    pub fn at(offsets: impl IntoIterator<Item = usize>) -> Self {
        let mut offsets = Vec::from_iter(offsets);
        offsets.sort_unstable();
        Self(BreakRule::Offsets(offsets))
    }

    /// The length of the longest start of `text` that ends at a break and `fits`, or 0.
    pub(crate) fn longest(&self, text: &str, fits: impl Fn(&str) -> bool) -> usize {
        let places: Box<dyn Iterator<Item = usize>> = match &self.0 {
            BreakRule::Separator(separator) if separator.is_empty() => return text.len(),
            BreakRule::Separator(separator) => {
                Box::new(text.match_indices(separator.as_str()).map(|(at, _)| at))
            }
            BreakRule::Whitespace => Box::new(
                text.match_indices(is_space).map(|(at, _)| at).filter(|&at| !text[..at].ends_with(is_space)),
            ),
            BreakRule::Offsets(offsets) => {
                Box::new(offsets.iter().copied().filter(|&at| text.is_char_boundary(at)))
            }
        };
        // In steps that double, so that the cost depends on what is kept and not on the whole text.
        let mut places = places.chain([text.len()]);
        let mut longest = 0;
        let mut step = 1;
        loop {
            let next = Vec::from_iter(places.by_ref().take(step));
            match next.split_last() {
                None => return longest,
                Some((&last, _)) if fits(&text[..last]) => {
                    longest = last;
                    step *= 2;
                }
                Some((_, before)) => {
                    let fitting = before.partition_point(|&at| fits(&text[..at]));
                    return before[..fitting].last().copied().unwrap_or(longest);
                }
            }
        }
    }
}

/// White space as JavaScript has it, so that the same text is blank here and in prompt-tsx.
pub(crate) fn is_space(character: char) -> bool {
    character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}')
}
