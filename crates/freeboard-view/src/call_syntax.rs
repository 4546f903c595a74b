//! Spells a query as a call that the reader can make as it stands.

use freeboard_json::quote;
use freeboard_util::format::shell_quote;

use crate::Query;

/// The name of the tool that reads stored content.
pub const READ_TOOL: &str = "freeboard_read";

/// How the reader of a view can ask for more.
#[derive(Clone, Debug)]
pub enum CallSyntax {
    /// By calling the tool of this name.
    Tool(String),
    /// By a command in a POSIX shell.
    Shell {
        /// The words before the handle, quoted already.
        command: String,
        /// The words after the query, quoted already, each with a space before it.
        flags: String,
    },
}

impl CallSyntax {
    /// The call that runs `query` on `handle`.
    pub fn call(&self, handle: &str, query: &Query) -> String {
        let texts = [
            ("jq", query.jq.clone()),
            ("lines", query.lines.map(|lines| lines.to_string())),
            ("grep", query.grep.clone()),
            ("output", query.output.map(|output| output.name().into())),
            ("search", query.search.clone()),
        ];
        let numbers = [
            ("context", query.context),
            ("max_depth", query.max_depth.map(usize::from)),
            ("limit", query.limit.map(usize::from)),
            ("offset", query.offset),
        ];
        let texts = texts.into_iter().filter_map(|(name, text)| Some((name, text?)));
        let numbers = numbers.into_iter().filter_map(|(name, number)| Some((name, number?)));
        match self {
            Self::Tool(tool) => {
                let texts: String =
                    texts.map(|(name, text)| format!(",\"{name}\":{}", quote(&text))).collect();
                let numbers: String = numbers.map(|(name, number)| format!(",\"{name}\":{number}")).collect();
                format!("{tool} {{\"handle\":{}{texts}{numbers}}}", quote(handle))
            }
            Self::Shell { command, flags } => {
                let texts: String =
                    texts.map(|(name, text)| format!(" --{name} {}", shell_quote(&text))).collect();
                let numbers: String =
                    numbers.map(|(name, n)| format!(" --{} {n}", name.replace('_', "-"))).collect();
                format!("{command} {}{texts}{numbers}{flags}", shell_quote(handle))
            }
        }
    }
}
