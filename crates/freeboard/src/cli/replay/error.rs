//! Why one transcript cannot be replayed.

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReplayError {
    #[error("{0}.")]
    Unreadable(#[from] std::io::Error),
    #[error("it is compressed. Decompress it first.")]
    Compressed,
    #[error("it is empty.")]
    Empty,
    #[error(
        "it is not a transcript of Claude Code, Codex, Gemini CLI or OpenCode, and {0}. Give a transcript, \
         or the whole JSON body of a request to a model."
    )]
    NotARequest(#[from] freeboard_fit::NotARequest),
    #[error("{0}. Save a session with `opencode export`, and replay that file.")]
    OpenCode(String),
}
