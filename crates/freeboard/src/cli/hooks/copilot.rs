//! Copilot CLI. Its `postToolUse` hook gets the notice that stands for a saved output, whatever the exit status.

use std::path::Path;

use freeboard_json::Value;
use freeboard_view::RunStatus;
use serde_json::json;

use super::{ToolOutput, read_saved, saved_line, text_at};
use crate::settings::Settings;

pub(crate) fn answer(settings: &Settings, payload: Value) -> Option<String> {
    let shown = text_at(payload, &["toolResult", "textResultForLlm"])?;
    let (_, path) = shown
        .strip_prefix("Output too large to read at once (")?
        .lines()
        .next()?
        .split_once("). Saved to: ")?;
    // A command or a web page could print such a notice too, with any path.
    let name = Path::new(path).file_name()?.to_str()?;
    if !name.contains("-copilot-tool-output-") || Path::new(path).is_symlink() {
        return None;
    }
    let (bytes, lost_len) = read_saved(Path::new(path))?;
    let ending = shown.lines().next_back().filter(|line| line.starts_with("<shellId: ")).unwrap_or_default();
    let status =
        ending.rsplit_once(" exit code ").and_then(|(_, code)| code.trim_end_matches('>').parse().ok());
    let command = text_at(payload, &["toolArgs", "command"]);
    let output = ToolOutput {
        tool: &text_at(payload, &["toolName"])?,
        command: command.as_deref(),
        bytes: &bytes,
        lost_len,
        status: status.map(RunStatus::Exited),
        after: &(saved_line(path) + ending),
        ..ToolOutput::default()
    };
    let result = json!({"resultType": "success", "textResultForLlm": output.replacement(settings)?});
    Some(json!({"modifiedResult": result}).to_string())
}
