//! The errors of providers that a further cut can cure.

/// Why a provider rejected a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// Too many tokens.
    Overflow {
        /// The tokens of the prompt, if it says.
        prompt: Option<usize>,
        /// The most that it takes, if it says.
        limit: Option<usize>,
        /// Whether it counted the reply's limit too.
        counts_reply: bool,
    },
    /// Too many bytes.
    TooLarge,
    /// Too many images, with the most that it takes if it says.
    TooManyImages(Option<usize>),
    /// A thinking block's signature is invalid.
    Signature {
        /// Whether it says that this is because the history has changed.
        blames_history: bool,
    },
}

/// How a provider words its errors about size, in lower case.
#[derive(Clone, Copy, Default)]
pub(crate) struct ErrorPhrases {
    /// Any of these says that the prompt has too many tokens.
    pub(super) overflow: &'static [&'static str],
    /// What comes straight before the limit in such an error.
    pub(super) before_limit: &'static [&'static str],
    /// What comes straight before the size of the prompt.
    pub(super) before_prompt: &'static [&'static str],
    /// Any of these says that the request has too many bytes.
    pub(super) too_large: &'static [&'static str],
}
