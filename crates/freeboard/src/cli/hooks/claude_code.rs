//! Claude Code. Its `PostToolUse` hook can replace the output of a command that succeeded, and of no other.
//!
//! A command writes straight into a file, which Claude Code reads when the shell has ended. So for failures, the
//! `SessionStart` hook gives each shell an exit trap, which puts the view into that file. Nothing stands between the
//! command and its output, and nothing runs before it.

use std::env;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use freeboard_json::{Splice, Value, quote};
use freeboard_util::format::shell_quote;
use freeboard_util::text::decode_lossy;
use freeboard_view::RunStatus;

use super::{ToolOutput, command_line, number_at, read_saved, saved_line, text_at, utf16_len};
use crate::install::Limits;
use crate::settings::Settings;
use crate::setup;

/// It keeps only the two ends of a failed command's output that has more characters than this.
const FAILURE_CUT_OFF: usize = 10_000;
const GREP_CUT_OFF: usize = 20_000;
const GREP_LIMITS: Limits = &[("max-chars", 19_000)];
const FETCH_CUT_OFF: usize = 50_000;
/// A command may change these in its shell, where the trap runs. The suggested read will not have that change.
const STORE_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "FREEBOARD_STORE", "FREEBOARD_CONFIG"];

pub(crate) fn answer(settings: &Settings, payload: Value) -> Option<String> {
    if payload.get("hook_event_name")?.is("SessionStart") {
        let path = env::var_os("CLAUDE_ENV_FILE").filter(|_| cfg!(unix))?;
        let mut file = OpenOptions::new().create(true).append(true).open(path).ok()?;
        file.write_all(exit_trap(settings).as_bytes()).ok();
        return None;
    }
    let response = payload.get("tool_response")?;
    let output = match &*text_at(payload, &["tool_name"])? {
        "Bash" => bash(settings, &text_at(payload, &["tool_input", "command"])?, response),
        "Grep" => grep(settings, response),
        "WebFetch" => fetch(settings, response),
        _ => None,
    }?;
    let output = decode_lossy(&output);
    Some(format!(
        r#"{{"hookSpecificOutput":{{"hookEventName":"PostToolUse","updatedToolOutput":{output}}}}}"#
    ))
}

/// A line for the script that each shell starts with. It leaves an exit trap of the user's alone, and prints
/// nothing even under `set -x`.
fn exit_trap(settings: &Settings) -> String {
    let variable = |name: &&str| format!("{name}={} ", shell_quote(&env::var(name).unwrap_or_default()));
    let hook = format!(
        "{}{} hook{}",
        String::from_iter(STORE_VARIABLES.iter().map(variable)),
        shell_quote(&setup::own_executable().to_string_lossy()),
        setup::flags_for_shell(settings)
    );
    let action = format!(
        "{{ freeboard_status=$?; [ $freeboard_status = 0 ] || {hook} --exit-status $freeboard_status \
         --script \"${{BASH_EXECUTION_STRING-${{ZSH_EXECUTION_STRING-}}}}\" || :; }} 2>/dev/null"
    );
    format!("\ncase $(trap) in *EXIT*) ;; *) trap {} EXIT ;; esac\n", shell_quote(&action))
}

fn bash(settings: &Settings, command: &str, response: Value) -> Option<Vec<u8>> {
    let is_true = |key: &str| response.get(key).is_some_and(|flag| flag.raw() == b"true");
    if let Some(path) = text_at(response, &["backgroundOutputPath"]) {
        fs::write(background_mark(Path::new(&*path)), "").ok();
    }
    let path = text_at(response, &["persistedOutputPath"]).filter(|_| !is_true("isImage"))?;
    let (bytes, unread) = read_saved(Path::new(&*path))?;
    let unsaved =
        number_at::<usize>(response, "persistedOutputSize").unwrap_or(0).saturating_sub(bytes.len());
    let has_succeeded = !is_true("interrupted")
        && ["returnCodeInterpretation", "backgroundTaskId"].iter().all(|key| response.field(key).is_none());
    let output = ToolOutput {
        tool: "Bash",
        command: Some(command),
        bytes: &bytes,
        lost_len: unread.max(unsaved),
        status: has_succeeded.then_some(RunStatus::Exited(0)),
        after: &saved_line(&path),
        ..ToolOutput::default()
    };
    let stdout = quote(&output.replacement(settings)?);
    // With the fields of the saved file, it would show only the start of the view.
    let others =
        response.members().filter(|(key, _)| *key != b"stdout" && !key.starts_with(b"persistedOutput"));
    let others = others.flat_map(|(key, value)| [b",\"", key, b"\":", value.raw()].concat());
    Some(format!("{{\"stdout\":{stdout}").bytes().chain(others).chain([b'}']).collect())
}

fn grep(settings: &Settings, response: Value) -> Option<Vec<u8>> {
    let paths =
        || Some(Vec::from_iter(response.get("filenames")?.items().filter_map(Value::text)).join("\n").into());
    let text =
        text_at(response, &["content"]).or_else(paths).filter(|text| utf16_len(text) > GREP_CUT_OFF)?;
    let output = ToolOutput { tool: "Grep", bytes: text.as_bytes(), ..ToolOutput::default() };
    let mut edited = Splice::new(response);
    edited.set(response, "content", quote(&output.replacement(&settings.within(GREP_LIMITS))?));
    edited.set(response, "mode", quote("content"));
    Some(edited.finish())
}

fn fetch(settings: &Settings, response: Value) -> Option<Vec<u8>> {
    let text = text_at(response, &["result"]).filter(|text| utf16_len(text) > FETCH_CUT_OFF)?;
    let output = ToolOutput { tool: "WebFetch", bytes: text.as_bytes(), ..ToolOutput::default() };
    let mut edited = Splice::new(response);
    edited.set(response, "result", quote(&output.replacement(settings)?));
    Some(edited.finish())
}

/// Runs in the exit trap of the shell that ran `script`, and has that shell's standard output.
pub(crate) fn after_failure(settings: &Settings, status: i32, script: &str) -> Option<()> {
    let (path, mut file) = task_output()?;
    let words = shlex::split(script).unwrap_or_default();
    let command = words.windows(2).rfind(|pair| pair[0] == "eval").map_or("", |pair| &pair[1]);
    // It takes the first for a success. And the model reads the file of the second itself, perhaps by offsets.
    if (status == 1 && command_line::answers_with_status_1(command)) || background_mark(&path).exists() {
        return None;
    }
    let (bytes, unread) = read_saved(&path)?;
    if utf16_len(&decode_lossy(&bytes[..bytes.len().min(4 * FAILURE_CUT_OFF)])) <= FAILURE_CUT_OFF {
        return None;
    }
    let output = ToolOutput {
        tool: "Bash",
        command: Some(command),
        bytes: &bytes,
        lost_len: unread,
        status: Some(RunStatus::Exited(status)),
        ..ToolOutput::default()
    };
    let view = output.replacement(&settings.within(settings.client?.shell.on_failure))?;
    // What a process in the background has printed meanwhile is in no view.
    let has_grown = file.metadata().ok()?.len() > (bytes.len() + unread) as u64;
    let later = has_grown.then(|| read_saved(&path)?.0.get(bytes.len()..).map(Vec::from)).flatten();
    file.set_len(0).ok()?;
    file.write_all(&[view.as_bytes(), &later.unwrap_or_default()].concat()).ok()
}

fn background_mark(output: &Path) -> PathBuf {
    output.with_extension("freeboard-background")
}

/// Standard output, if it is Claude Code's file for a command: `claude-UID/PROJECT/SESSION/tasks/ID.output`.
/// After `exec > FILE` it is the user's file instead.
#[cfg(unix)]
fn task_output() -> Option<(PathBuf, fs::File)> {
    use rustix::fs::{OFlags, fcntl_getfl};
    use std::os::fd::AsFd;

    let file = fs::File::from(std::io::stdout().as_fd().try_clone_to_owned().ok()?);
    #[cfg(target_vendor = "apple")]
    let path = PathBuf::from(rustix::fs::getpath(&file).ok()?.into_string().ok()?);
    #[cfg(not(target_vendor = "apple"))]
    let path = fs::read_link("/proc/self/fd/1").ok()?;
    let names = Vec::from_iter(path.iter().filter_map(|name| name.to_str()));
    let [.., root, _, _, "tasks", name] = names[..] else { return None };
    let is_task_output = root.starts_with("claude")
        && name.ends_with(".output")
        && fcntl_getfl(&file).ok()?.contains(OFlags::APPEND);
    is_task_output.then_some((path, file))
}

#[cfg(not(unix))]
fn task_output() -> Option<(PathBuf, fs::File)> {
    None
}
