//! OpenCode. Our plugin calls the hook with the file that holds a large output, and uses what it prints.

use std::path::Path;

use freeboard_json::Value;
use freeboard_view::RunStatus;

use super::{ToolOutput, number_at, read_saved, text_at};
use crate::settings::Settings;

pub(crate) fn answer(settings: &Settings, payload: Value) -> Option<String> {
    let path = text_at(payload, &["path"])?;
    let (bytes, lost_len) = read_saved(Path::new(&*path))?;
    // This is where it says that the command timed out.
    let shown = text_at(payload, &["output"])?;
    let metadata = shown.rfind("<shell_metadata>").filter(|_| shown.ends_with("</shell_metadata>"));
    let command = text_at(payload, &["command"]);
    let output = ToolOutput {
        tool: &text_at(payload, &["tool"])?,
        command: command.as_deref(),
        bytes: &bytes,
        lost_len,
        status: number_at(payload, "exit").map(RunStatus::Exited),
        after: metadata.map_or("", |start| &shown[start..]),
        ..ToolOutput::default()
    };
    output.replacement(settings)
}
