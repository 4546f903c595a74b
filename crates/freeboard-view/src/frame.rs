//! What a coding agent puts around a tool's output before the model API proxy sees it.

use memchr::memmem::find;

/// How far from either end of a text an agent's own words are looked for.
const EDGE_LEN: usize = 700;
/// How many numbered lines show that a file was read.
const NUMBERED_LINES: usize = 5;

/// Lines that open truncated output. Codex has a few lines of its own before them.
const TRUNCATION_OPENINGS: [&str; 7] = [
    "<persisted-output>",                                // Claude Code
    "Warning: truncated output (original token count: ", // Codex
    "Total output lines: ",                              // Codex
    "Output too large to read at once (",                // Copilot CLI
    "Output too large. Showing first ",                  // Gemini CLI
    "IMPORTANT: The file content has been truncated.",   // Gemini CLI
    "...output truncated...",                            // OpenCode
];
const TRUNCATION_ENDINGS: [&str; 3] = [
    "\n... [Tool output truncated to conserve memory.", // Gemini CLI
    "\nThe tool call succeeded but the output was truncated.", // OpenCode
    "\n(Output capped at ",                             // OpenCode
];
/// How Codex and Gemini CLI open output that is whole.
const WRAPPER_OPENINGS: [&str; 5] =
    ["Chunk ID: ", "Wall time: ", "Exit code: ", "Script completed\n", "<untrusted_context"];

/// An agent's additions, which would mislead the rules that tell a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Frame {
    /// A part of the output is missing.
    Truncated,
    /// A file's lines, each after its number.
    NumberedFile,
    /// The whole output, between lines of the agent's own.
    Wrapped,
}

impl Frame {
    /// Numbered lines alone could be a table, so they count only if `is_file_read`.
    pub(crate) fn of(text: &[u8], is_file_read: bool) -> Option<Self> {
        let start = &text[..text.len().min(EDGE_LEN)];
        let end = &text[text.len().saturating_sub(EDGE_LEN)..];
        let has = |part: &[u8], words: &str| find(part, words.as_bytes()).is_some();
        let is_wrapped = WRAPPER_OPENINGS.iter().any(|opening| text.starts_with(opening.as_bytes()));
        let mut first_lines = start.split(|&byte| byte == b'\n').take(if is_wrapped { 8 } else { 2 });
        let is_truncated = first_lines
            .any(|line| TRUNCATION_OPENINGS.iter().any(|opening| line.starts_with(opening.as_bytes())))
            || TRUNCATION_ENDINGS.iter().any(|ending| has(end, ending))
            || (text.starts_with(b"Exit code ") && has(text, " characters truncated] ..."));
        let is_numbered = (text.starts_with(b"<path>") && has(start, "</path>\n<type>"))
            || (is_file_read && has_line_numbers(text));
        if is_truncated {
            Some(Self::Truncated)
        } else if is_numbered {
            Some(Self::NumberedFile)
        } else {
            is_wrapped.then_some(Self::Wrapped)
        }
    }

    /// What a notice must say of it.
    pub(crate) fn note(self) -> &'static str {
        match self {
            Self::Truncated => {
                "The agent had truncated it already: this is a fragment, and so are its counts.\n"
            }
            Self::NumberedFile | Self::Wrapped => "",
        }
    }
}

fn has_line_numbers(text: &[u8]) -> bool {
    let number = |line: &[u8]| {
        let line = line.trim_ascii_start();
        let digits = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
        str::from_utf8(&line[..digits]).ok()?.parse::<usize>().ok()
    };
    let numbers = Vec::from_iter(text.split(|&byte| byte == b'\n').take(NUMBERED_LINES).map(number));
    numbers.len() == NUMBERED_LINES
        && numbers.windows(2).all(|pair| {
            pair[0].and_then(|first| first.checked_add(1)).is_some_and(|next| pair[1] == Some(next))
        })
}
