//! Answers the hooks of coding agents. Each agent's module finds the output that it would truncate, and returns the
//! view in that agent's form. Wherever something is amiss there is no answer, and the agent goes on as without us.

pub(crate) mod claude_code;
mod command_line;
pub(crate) mod copilot;
pub(crate) mod gemini;
pub(crate) mod opencode;
#[cfg(unix)]
pub(crate) mod tee;

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use freeboard_engine::{CapOutcome, Capped, Engine, ResultPart, TextResult};
use freeboard_json::Value;
use freeboard_store::Origin;
use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::format::pluralize;
use freeboard_view::{CallSyntax, READ_TOOL, RunStatus, View};

use crate::failure::{Failure, Outcome};
use crate::install::HookedAgent;
use crate::settings::Settings;
use crate::setup;

/// What one of an agent's own tools gave.
#[derive(Default)]
struct ToolOutput<'a> {
    tool: &'a str,
    /// The command, if the tool is a shell.
    command: Option<&'a str>,
    bytes: &'a [u8],
    /// How many more bytes it had, which are gone.
    lost_len: usize,
    status: Option<RunStatus>,
    /// The agent's own text, which goes before and after the view.
    before: &'a str,
    after: &'a str,
    /// The agent cuts a line of more UTF-16 code units than this.
    max_line_len: Option<usize>,
    /// The suggested calls go below `after`.
    has_calls_last: bool,
}

impl ToolOutput<'_> {
    /// What the model is to get in its place. `None` if it fits, or cannot be stored.
    fn replacement(&self, settings: &Settings) -> Option<String> {
        let writable = settings.with_writable_store();
        // A read server knows only the store that it was given.
        let has_read_tool = has_read_server(settings) && writable.chosen_store() == settings.chosen_store();
        let syntax = if has_read_tool {
            CallSyntax::Tool(READ_TOOL.into())
        } else {
            setup::shell_call_syntax(&writable)
        };
        let engine = setup::engine_for_commands(&writable, syntax).ok()?;
        let replacement = self.capped(&engine)?;
        let stats = engine.store().stats();
        stats.add_result(self.tool, bytecount::num_chars(self.bytes), Some(replacement.chars().count()));
        stats.flush();
        Some(replacement)
    }

    fn capped(&self, engine: &Engine) -> Option<String> {
        let policy = engine.policies().of(self.tool);
        let verb = if self.command.is_some() {
            "The command printed".into()
        } else {
            format!("{} returned", self.tool)
        };
        let label = match self.lost_len {
            0 => verb,
            lost => format!(
                "{verb} more than was kept, and its last {} are gone. Before that came",
                pluralize(lost, "byte")
            ),
        };
        let framed = |view: &View| {
            let text = String::from_iter(view.texts());
            let line_end = if text.ends_with('\n') { "" } else { "\n" };
            format!("{}{text}{line_end}{}", self.before, self.after)
        };
        let measure = |view: &View| {
            let text = framed(view);
            let is_cut = self.max_line_len.is_some_and(|max| text.lines().any(|line| utf16_len(line) > max));
            // No budget counts the length of a line, so such a view is made to count as too large.
            let excess = " ".repeat(if is_cut { policy.budget.max_chars() } else { 0 });
            vec![vec![text + &excess]]
        };
        let result = TextResult::new(vec![ResultPart { label, bytes: self.bytes.into() }])
            .with_status(self.status)
            .with_complete(self.lost_len == 0)
            .with_file_read(self.command.is_some_and(command_line::only_prints_files))
            .with_measure(&measure);
        match engine.cap(&result, &Origin::new(self.tool, self.command.unwrap_or_default()), policy).ok()? {
            CapOutcome::Capped(Capped { view, handle: Some(handle), .. }) if self.has_calls_last => {
                Some(with_calls_last(&framed(&view), &handle))
            }
            CapOutcome::Capped(capped) if capped.handle.is_some() || !policy.is_stored => {
                Some(framed(&capped.view))
            }
            _ => None,
        }
    }
}

/// Has a sample capped as an agent's output would be, for `doctor`. Returns how a view spells a read.
pub(crate) fn check(settings: &Settings) -> Outcome<String> {
    let engine = setup::engine_for_shell(settings)?;
    let sample = "freeboard doctor\n".repeat(10_000);
    let output = ToolOutput { tool: "doctor", bytes: sample.as_bytes(), ..ToolOutput::default() };
    let root = engine.store().root().display();
    output.capped(&engine).ok_or_else(|| Failure::new(format!("it cannot store a result in {root}")))?;
    Ok(if has_read_server(settings) {
        READ_TOOL.into()
    } else {
        setup::read_command(&setup::own_executable(), true)
    })
}

fn has_read_server(settings: &Settings) -> bool {
    HookedAgent::of(settings.client).is_some_and(HookedAgent::has_read_server)
}

/// `text` with the lines that suggest a read of `handle` at its end. No content can know its own handle.
fn with_calls_last(text: &str, handle: &str) -> String {
    let call = format!(" read {handle}");
    let (calls, others): (Vec<_>, Vec<_>) =
        text.trim_end_matches('\n').split('\n').partition(|line| line.contains(&call));
    [others, calls].concat().join("\n")
}

/// The string that `keys` lead to.
fn text_at<'a>(value: Value<'a>, keys: &[&str]) -> Option<Cow<'a, str>> {
    keys.iter().try_fold(value, |value, key| value.get(key))?.text()
}

/// The whole number under `key`.
fn number_at<T: std::str::FromStr>(value: Value, key: &str) -> Option<T> {
    str::from_utf8(value.get(key)?.raw()).ok()?.parse().ok()
}

/// The file in which an agent has saved an output, up to the limit on a result, and how many more bytes it has.
fn read_saved(path: &Path) -> Option<(Vec<u8>, usize)> {
    let len = path.metadata().ok().filter(|found| found.is_file())?.len() as usize;
    let mut bytes = Vec::with_capacity(len.min(MAX_MESSAGE_LEN));
    File::open(path).ok()?.take(MAX_MESSAGE_LEN as u64).read_to_end(&mut bytes).ok()?;
    let unread = len.saturating_sub(bytes.len());
    Some((bytes, unread))
}

/// The line that keeps the agent's own file within the model's reach.
fn saved_line(path: &str) -> String {
    format!("Also saved to: {path}\n")
}

/// The length of `text` to an agent that is written in JavaScript.
fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}
