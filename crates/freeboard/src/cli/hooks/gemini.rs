//! Gemini CLI. Its `AfterTool` hook cannot replace a result with text, but it can with another tool's result. So the
//! view is written to a file in Gemini's own folder, and the hook asks for `read_file` on that.

use std::fs;
use std::path::{Path, PathBuf};

use freeboard_json::Value;
use freeboard_view::RunStatus;
use serde_json::json;

use super::{ToolOutput, command_line, text_at, utf16_len, with_calls_last};
use crate::clients::user_folders;
use crate::install::ConfigFile;
use crate::settings::Settings;

const SHELL: &str = "run_shell_command";
const READ_FILE: &str = "read_file";
/// The default of `tools.truncateToolOutputThreshold`, in characters. It applies to the shell alone.
const SHELL_CUT_OFF: usize = 40_000;
/// No tool's result keeps more bytes than this.
const MAX_RESULT_LEN: usize = 64 << 10;
/// `read_file` cuts more lines, and a longer one.
const MAX_LINES: usize = 2000;
const MAX_LINE_LEN: usize = 2000;
/// The lines that follow a command's output, from the last to the first.
const TRAILERS: [&str; 4] = ["Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: "];

pub(crate) fn answer(settings: &Settings, payload: Value) -> Option<String> {
    let response = payload.get("tool_response").filter(|response| response.field("error").is_none())?;
    let content = text_at(response, &["llmContent"])?;
    let tool = text_at(payload, &["tool_name"])?;
    let project = PathBuf::from(&*text_at(payload, &["cwd"])?);
    let folders = [user_folders().ok()?.gemini(), project.join(".gemini")];
    let gemini_settings = folders.each_ref().map(|folder| ConfigFile::json_at(&folder.join("settings.json")));
    let threshold =
        gemini_settings.iter().rev().find_map(|file| file["tools"]["truncateToolOutputThreshold"].as_i64());
    let cut_off = threshold.map_or(SHELL_CUT_OFF, |chars| {
        chars.try_into().ok().filter(|&chars| chars > 0).unwrap_or(usize::MAX)
    });
    let is_cut = content.len() > MAX_RESULT_LEN || (tool == SHELL && utf16_len(&content) > cut_off);
    let command = text_at(payload, &["tool_input", "command"]);
    let own_read =
        command.as_deref().filter(|_| !is_cut).and_then(|command| relabelled_read(command, &content));
    if !(is_cut || own_read.is_some()) || !can_read_files(&folders, &gemini_settings) {
        return None;
    }
    // The transcript is in the `chats` of the one folder outside the project that `read_file` may read.
    let transcript = PathBuf::from(&*text_at(payload, &["transcript_path"])?);
    let own_folder = transcript.ancestors().find(|folder| folder.ends_with("chats"))?.parent()?;
    // Within the project, an ignore file could hide it.
    if own_folder.starts_with(&project) {
        return None;
    }
    let parts = Parts::of(&content, tool == SHELL);
    let output = ToolOutput {
        tool: &tool,
        command: command.as_deref(),
        bytes: parts.output.as_bytes(),
        status: parts.status,
        before: parts.before,
        after: parts.after,
        max_line_len: Some(MAX_LINE_LEN),
        has_calls_last: true,
        ..ToolOutput::default()
    };
    // It would take a text with a NUL for a binary file.
    let view = own_read.or_else(|| output.replacement(settings))?.replace('\0', " ");
    let session =
        text_at(payload, &["session_id"])?.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let folder = own_folder.join("tool-outputs").join(format!("session-{session}"));
    let path = folder.join(format!("freeboard-{}.txt", &blake3::hash(view.as_bytes()).to_hex()[..12]));
    fs::create_dir_all(&folder).and_then(|()| fs::write(&path, view)).ok()?;
    let call = json!({"name": READ_FILE, "args": {"file_path": path.to_str()?}});
    Some(
        json!({"hookSpecificOutput": {"hookEventName": "AfterTool", "tailToolCallRequest": call}})
            .to_string(),
    )
}

/// The answer to a `freeboard read`, with our suggested calls outside the tags of untrusted content. Gemini CLI asks
/// before it runs a command with a path that it has seen within those.
fn relabelled_read(command: &str, content: &str) -> Option<String> {
    let handle = command_line::read_handle(command)?;
    let has_path = content.lines().any(|line| line.contains(&handle) && line.contains('/'));
    let is_readable =
        content.lines().count() < MAX_LINES && content.lines().all(|line| utf16_len(line) <= MAX_LINE_LEN);
    (has_path && is_readable).then(|| with_calls_last(content, &handle))
}

/// A tool's result, taken apart into its output and Gemini's own words.
struct Parts<'a> {
    before: &'a str,
    output: &'a str,
    after: &'a str,
    status: Option<RunStatus>,
}

impl<'a> Parts<'a> {
    fn of(content: &'a str, is_shell: bool) -> Self {
        let unwrapped = content.strip_prefix("<untrusted_context").and_then(|rest| {
            rest.split_once('\n')?.1.strip_suffix("\n</untrusted_context>").map(|inner| (rest, inner))
        });
        let (start, mut output) = unwrapped.map_or((0, content), |(rest, inner)| {
            (content.len() - rest.len() + rest.find('\n').map_or(0, |end| end + 1), inner)
        });
        let mut status = None;
        let mut output_start = start;
        if let Some(printed) = output.strip_prefix("Output: ").filter(|_| is_shell) {
            output_start += output.len() - printed.len();
            output = printed;
            status = Some(RunStatus::Exited(0));
            for label in TRAILERS {
                let Some((rest, value)) =
                    output.rsplit_once('\n').and_then(|(rest, line)| Some((rest, line.strip_prefix(label)?)))
                else {
                    continue;
                };
                output = rest;
                match label {
                    "Signal: " => status = value.parse().ok().map(RunStatus::Signalled),
                    "Exit Code: " => status = value.parse().ok().map(RunStatus::Exited),
                    _ => {}
                }
            }
        }
        let after = content[output_start + output.len()..].trim_start_matches('\n');
        Self { before: &content[..start], output, after, status }
    }
}

/// Whether `read_file` is sure to run without asking. If it did not, the model would get no output at all.
fn can_read_files(folders: &[PathBuf], settings: &[serde_json::Value]) -> bool {
    let lists = |list: &serde_json::Value, names: &[&str]| {
        list.as_array().into_iter().flatten().chain([list]).any(|item| names.iter().any(|name| item == name))
    };
    let names = [READ_FILE, "ReadFileTool", "*"];
    let is_excluded = settings.iter().map(|file| &file["tools"]).any(|tools| {
        lists(&tools["exclude"], &names) || (tools["core"].is_array() && !lists(&tools["core"], &names))
    });
    let files_in = |name: &'static str| {
        let entries = folders.iter().filter_map(move |folder| fs::read_dir(folder.join(name)).ok());
        entries.flatten().flatten().map(|entry| entry.path())
    };
    let policies = Vec::from_iter(files_in("policies").map(|path| ConfigFile::json_at(&path)));
    let rules = policies.iter().filter_map(|policy| policy["rule"].as_array()).flatten();
    let rules = rules.filter(|rule| {
        ["mcpName", "argsPattern", "commandPrefix", "commandRegex"].iter().all(|key| rule[key].is_null())
            && (rule["toolName"].is_null() || lists(&rule["toolName"], &names))
    });
    let deciding = rules.max_by_key(|rule| (rule["priority"].as_i64(), rule["decision"] != "allow"));
    // The payload does not say which subagent ran the command.
    let has_only_shell = |path: &Path| {
        fs::read_to_string(path).is_ok_and(|text| text.contains(SHELL) && !text.contains(READ_FILE))
    };
    !is_excluded
        && deciding.is_none_or(|rule| rule["decision"] == "allow")
        && !files_in("agents").any(|path| has_only_shell(&path))
}
