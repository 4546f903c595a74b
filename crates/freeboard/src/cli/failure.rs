//! How a command ends when it cannot do its job.

use std::fmt::Display;
use std::process::{ExitCode, ExitStatus};

use freeboard_view::ViewError;

/// The exit status of a command that ran, and found problems.
pub(crate) const FINDINGS: u8 = 1;
/// The exit status for bad usage or input.
pub(crate) const BAD_INPUT: u8 = 2;
/// The exit status when something cannot be made to fit its budget.
pub(crate) const CANNOT_FIT: u8 = 3;

pub(crate) type Outcome<T = ExitCode> = Result<T, Failure>;

/// The message and exit status with which a command gives up.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// Bad usage or input. The message names the cause and the way out.
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), status: BAD_INPUT }
    }

    pub(crate) fn cannot_fit(message: impl Display) -> Self {
        Self { message: message.to_string(), status: CANNOT_FIT }
    }

    /// A failure whose exit status suits `error`.
    pub(crate) fn of_view(error: &ViewError, message: impl Display) -> Self {
        let status = if let ViewError::BudgetTooSmall { .. } = error { CANNOT_FIT } else { BAD_INPUT };
        Self { message: message.to_string(), status }
    }

    /// Logs the message, and returns the exit status.
    pub(crate) fn report(&self) -> ExitCode {
        tracing::error!("{}", self.message.trim_end());
        self.status.into()
    }
}

/// A child's status as our own. Death by a signal becomes 128 and its number, as in a shell.
pub(crate) fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return u8::try_from(128 + signal).unwrap_or(u8::MAX).into();
    }
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into()
}
