//! How the call that gave a result ended.

/// What is known of a call's success, apart from its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunStatus {
    /// A command ended with this exit status.
    Exited(i32),
    /// A command was ended by this signal.
    Signalled(i32),
    /// A tool marked its result as an error.
    ToolError,
}

impl RunStatus {
    pub(crate) fn is_failure(self) -> bool {
        self != Self::Exited(0)
    }

    /// A line for a notice.
    pub(crate) fn sentence(self) -> String {
        match self {
            Self::Exited(status) => format!("Exit status {status}.\n"),
            Self::Signalled(signal) => format!("It was killed by signal {signal}.\n"),
            Self::ToolError => "The tool marked it as an error.\n".into(),
        }
    }
}
