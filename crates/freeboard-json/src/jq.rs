//! The interface between what asks for a jq program to be run and what runs it.

use std::error::Error;

/// Runs jq programs.
pub trait Jq {
    /// Runs `program` on `input`.
    fn run(&self, program: &str, input: JqInput) -> JqOutcome;
}

/// The result of running a jq program.
#[derive(Debug)]
pub struct JqOutcome {
    /// All outputs, as one JSON array; else what went wrong, in words for the model.
    pub outputs: Result<Vec<u8>, Box<dyn Error + Send + Sync>>,
    /// A key that it looked for and no object had, and the keys that one of them had instead.
    pub absent: Option<(String, Vec<String>)>,
}

/// What a jq program is run on.
#[derive(Clone, Copy, Debug)]
pub enum JqInput<'a> {
    /// One valid JSON value.
    Json(&'a [u8]),
    /// Text, which the program sees as one string.
    Text(&'a [u8]),
}
