//! What can go wrong with a jq program, in words for the model.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use freeboard_util::format::thousands;

/// An error that the child finds, and sends to its parent as text.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ProgramError {
    #[error("The jq filter does not parse: expected {expected} {place}. {hint}")]
    Syntax { expected: String, place: String, hint: &'static str },
    #[error("A jq filter cannot import or include files.")]
    Import,
    #[error("The jq filter does not load.")]
    Load,
    #[error("jq has no function {name}/{arity}. Nearest: {}. A key starts with a dot.", nearest.join(", "))]
    UnknownFunction { name: String, arity: usize, nearest: Vec<String> },
    #[error("The jq filter uses the undefined {kind} {name}.")]
    Undefined { kind: &'static str, name: String },
    #[error("The jq filter does not compile.")]
    Compile,
    #[error("The jq filter failed: {message}.{hint}")]
    Runtime { message: String, hint: &'static str },
    #[error("The jq filter was stopped at {} MiB of output. Select less, or use limit(n; f).", thousands(max_len >> 20))]
    OutputLimit { max_len: usize },
    #[error("The jq filter asked for more than jq can do.")]
    Panic,
}

/// Why a run gave no outputs, as the parent sees it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    /// The text of a [`ProgramError`].
    #[error("{0}")]
    Program(String),
    #[error("The jq filter was stopped after {seconds} seconds. Make it do less.")]
    Timeout { seconds: u64 },
    #[error("The jq filter was stopped at {} MiB of memory. Make it build less.", thousands(max_bytes >> 20))]
    MemoryLimit { max_bytes: usize },
    #[error("jq could not start, most likely for lack of memory. Plain paths, lines and grep still work.")]
    Startup,
    #[error(
        "jq could not start: {0} is of another version of freeboard. Plain paths, lines and grep still work."
    )]
    Version(PathBuf),
    #[error("The jq filter crashed ({0}), most likely by recursing without end.")]
    Crash(ExitStatus),
    #[error("jq could not be started: {0}. Plain paths, lines and grep still work.")]
    Spawn(#[from] io::Error),
}
