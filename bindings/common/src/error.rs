//! Errors as they cross into another language, which gives each kind a type.

use std::panic::{AssertUnwindSafe, catch_unwind};

use freeboard::cap::ReadError;
use freeboard::fit::FitError;
use serde_json::json;

/// A JSON object with a `kind`, a `message`, and the numbers of that kind.
#[derive(Debug)]
pub struct Error(pub String);

/// What every call returns.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn new(kind: &str, message: impl ToString) -> Self {
        Self(json!({"kind": kind, "message": message.to_string()}).to_string())
    }

    pub(crate) fn setting(message: impl ToString) -> Self {
        Self::new("setting", message)
    }

    /// A fault of freeboard's, or of the system.
    pub fn internal(message: impl ToString) -> Self {
        Self::new("internal", message)
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::new("read", error)
    }
}

impl From<FitError> for Error {
    fn from(error: FitError) -> Self {
        match error {
            FitError::TooLarge { message, tokens, budget, .. } => Self(
                json!({"kind": "too_large", "message": message, "tokens": tokens, "budget": budget})
                    .to_string(),
            ),
            FitError::UnknownWindow => Self::new(
                "unknown_window",
                "the model's context window is not known. Set the `window` option.",
            ),
            error => Self::new("not_a_request", error),
        }
    }
}

/// Runs `work`, so that no panic crosses the boundary.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(format!("freeboard has a bug: {}", cause.unwrap_or("it panicked"))))
    })
}
