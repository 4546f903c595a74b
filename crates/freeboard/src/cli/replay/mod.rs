//! Plays past sessions through the engine and the fitter, and stores and sends nothing.
//!
//! `find` gives the bytes of each transcript, and one of the `readers` makes them the requests that the agent sent.
//! The `player` measures each as it was and as it would have been, and `summary` adds that up for the `report`.

mod archive;
mod command_name;
pub(crate) mod find;
mod json;
mod opencode_database;
mod player;
mod progress;
mod readers;
pub(crate) mod report;
mod results;
mod summary;
mod transcript;

pub(crate) use find::Source;
pub(crate) use player::{Options, play};
pub(crate) use progress::Progress;
pub(crate) use readers::read;
pub(crate) use summary::Summary;
pub(crate) use transcript::Transcript;

/// Why one transcript cannot be replayed.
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
