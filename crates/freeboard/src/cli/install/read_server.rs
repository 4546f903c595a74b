//! The MCP server through which Copilot CLI reads what its hook has stored.
//!
//! Copilot calls a read-only tool without asking. Its rules for the shell cannot allow `freeboard read` alone, and one
//! that allowed `freeboard` would let `freeboard run` start any command. Its approval hook could allow the read, but
//! would also override the user's deny rules.

use freeboard_view::READ_TOOL;
use serde_json::{Value, json};

use crate::install::document::Node;
use crate::install::entries::{Entry, with_entry, without_entry};
use crate::install::plan::{FileChange, Plan, PlanError};
use crate::install::{HookCommand, HookedAgent, ServerEntry, UserFolders};

const TABLE: &str = "mcpServers";
const NAME: &str = "freeboard-shell";
/// These mark the entry as ours. The name puts its reads in the hook's rows of `stats`.
const FIRST_ARGUMENTS: [&str; 2] = ["mcp", "--name=copilot"];

/// Whether `server` belongs to the hook, and is not one of the user's.
pub(crate) fn is_read_server(server: &ServerEntry) -> bool {
    server.name == NAME && is_own(&server.entry)
}

fn is_own(entry: &Node) -> bool {
    let arguments = entry.get("args").and_then(Node::items).unwrap_or_default();
    arguments.iter().take(FIRST_ARGUMENTS.len()).filter_map(Node::text).eq(FIRST_ARGUMENTS)
}

/// Adds a server with the program and the flags of `hook`, or with `None` removes it.
pub(super) fn set(plan: &mut Plan, user: &UserFolders, hook: Option<&HookCommand>) -> Result<(), PlanError> {
    let path = user.copilot_servers();
    let file = plan.file(HookedAgent::Copilot.client(), &path).map_err(PlanError::from);
    file.and_then(|file| set_entry(file, hook)).map_err(|cause| PlanError::InOtherFile(path, cause.into()))
}

fn set_entry(file: &mut FileChange, hook: Option<&HookCommand>) -> Result<(), PlanError> {
    let wanted = hook.and_then(entry_for);
    let description = format!("MCP server {NAME}, which has only {READ_TOOL}");
    let root = file.new.parse()?;
    match root.at(&[TABLE, NAME]) {
        Some(present) if !is_own(present) && wanted.is_some() => return Err(PlanError::NameTaken(NAME)),
        Some(present) if is_own(present) => {
            // The user may have added keys, such as a timeout.
            let entry = present.to_json();
            let is_current = |wanted: &Value| ["command", "args"].iter().all(|key| entry[key] == wanted[key]);
            if wanted.as_ref().is_some_and(is_current) {
                return Ok(());
            }
            file.record(without_entry(&file.new, &root, present), false, &description)?;
        }
        _ => {}
    }
    if let Some(value) = wanted {
        file.record(with_entry(&file.new, &[TABLE], Entry { key: Some(NAME), value })?, true, &description)?;
    }
    Ok(())
}

fn entry_for(hook: &HookCommand) -> Option<Value> {
    let [program, _, flags @ ..] = &hook.words[..] else { return None };
    let arguments = [&FIRST_ARGUMENTS.map(String::from), flags].concat();
    Some(json!({"type": "stdio", "command": program, "args": arguments, "tools": [READ_TOOL]}))
}
