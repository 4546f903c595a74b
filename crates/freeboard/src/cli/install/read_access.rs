//! Lets a client call the read tool of its wrapped servers, whatever it asks or hides of their other tools.

use std::path::Path;

use freeboard_json::quote;
use freeboard_view::READ_TOOL;
use serde_json::Value;

use crate::install::document::Node;
use crate::install::edit::new_member;
use crate::install::entries::{Entry, appended, with_entry, without_entry};
use crate::install::plan::{FileChange, OwnItems, Plan, PlanError};
use crate::install::{ServerEntry, UserFolders, apply, servers};

/// The keys under which Gemini CLI, Codex and Copilot CLI list the only tools that a server may show.
const ALLOW_LISTS: [&str; 3] = ["includeTools", "enabled_tools", "tools"];
const DENY_LISTS: [&str; 3] = ["excludeTools", "disabled_tools", "disabledTools"];

fn read_tool_in(list: &Node) -> Option<&Node> {
    list.items()?.iter().find(|item| item.text() == Some(READ_TOOL))
}

/// The allow list of `server` with its key, unless that lets in every tool or none.
fn allow_list(server: &ServerEntry) -> Option<(&'static str, &Node)> {
    let (key, list) = ALLOW_LISTS.iter().find_map(|key| Some((*key, server.entry.get(key)?)))?;
    let items = list.items()?;
    (!items.is_empty() && items.iter().all(|item| item.text() != Some("*"))).then_some((key, list))
}

/// The key of the list by which the client hides the read tool of `server`, if it does.
pub(crate) fn hiding_list(server: &ServerEntry) -> Option<&'static str> {
    let denies = |key: &&str| server.entry.get(key).and_then(read_tool_in).is_some();
    let omitting = allow_list(server).filter(|(_, list)| read_tool_in(list).is_none());
    DENY_LISTS.into_iter().find(denies).or(omitting.map(|(key, _)| key))
}

/// Gives access to the servers that are wrapped in `change`, and takes it from those that `was_wrapped`.
pub(crate) fn update_entries(change: &mut FileChange, was_wrapped: &[bool]) -> Result<(), PlanError> {
    for (index, &was_wrapped) in was_wrapped.iter().enumerate() {
        // Each edit moves what follows it.
        let server =
            |change: &FileChange| servers(&change.new, change.client).map(|mut all| all.swap_remove(index));
        let is_wrapped = server(change)?.is_wrapped();
        if is_wrapped || was_wrapped {
            update_allow_list(&server(change)?, change)?;
            match change.client.id {
                "codex" => update_codex_approval(&server(change)?, change),
                "opencode" => update_opencode_permission(&server(change)?, change)?,
                _ => {}
            }
        }
    }
    Ok(())
}

fn update_allow_list(server: &ServerEntry, change: &mut FileChange) -> Result<(), PlanError> {
    let Some((key, list)) = allow_list(server) else { return Ok(()) };
    let new = match (read_tool_in(list), server.is_wrapped()) {
        (None, true) => appended(&change.new, list, &Entry { key: None, value: READ_TOOL.into() }),
        (Some(item), false) if list.children().count() > 1 => without_entry(&change.new, list, item),
        _ => return Ok(()),
    };
    Ok(change.record(new, server.is_wrapped(), &format!("{READ_TOOL} in the {key} of {}", server.name))?)
}

/// Codex asks about a read-only tool only if the server's default says so.
fn update_codex_approval(server: &ServerEntry, change: &mut FileChange) {
    let default = server.entry.get("default_tools_approval_mode");
    let Some(default) = default.filter(|mode| mode.text() == Some("prompt")) else { return };
    let key = format!("tools.{READ_TOOL}.approval_mode");
    let (at, lead) = new_member(&change.new, default, &key);
    let member = format!("{lead}\"approve\"");
    let edit = match (change.new.text[at..].starts_with(&member), server.is_wrapped()) {
        (false, true) if server.entry.at(&["tools", READ_TOOL]).is_none() => (at..at, member),
        (true, false) => (at..at + member.len(), String::new()),
        _ => return,
    };
    let new = change.new.with_text(apply(&change.new.text, vec![edit]));
    // TOML cannot extend a table that is written elsewhere. Codex then asks, as it does for the other tools.
    change.record(new, server.is_wrapped(), &format!("allow {READ_TOOL} of {}", server.name)).ok();
}

/// OpenCode allows every tool, unless a pattern says otherwise.
fn update_opencode_permission(server: &ServerEntry, change: &mut FileChange) -> Result<(), PlanError> {
    let root = change.new.parse()?;
    let tool = format!("{}_{READ_TOOL}", in_tool_name(&server.name));
    let restricts = |(pattern, action): &(String, Node)| {
        pattern.strip_suffix('*').is_some_and(|start| tool.starts_with(start))
            && !(action.is(true) || action.text() == Some("allow"))
    };
    let is_restricted =
        ["permission", "tools"].iter().filter_map(|key| root.get(key)).flat_map(Node::members).any(restricts);
    let new = match (root.at(&["permission", &tool]), server.is_wrapped()) {
        (None, true) if is_restricted => {
            with_entry(&change.new, &["permission"], Entry { key: Some(&tool), value: "allow".into() })?
        }
        (Some(rule), false) => without_entry(&change.new, &root, rule),
        _ => return Ok(()),
    };
    Ok(change.record(new, server.is_wrapped(), &format!("allow {tool}"))?)
}

/// Writes the rules that Claude Code and Gemini CLI keep apart from their servers, for those wrapped in `plan`.
pub(crate) fn update_rule_file(
    plan: &mut Plan,
    servers_file: &Path,
    user: &UserFolders,
    project: Option<&Path>,
) -> Result<(), PlanError> {
    let Some(change) = plan.files.iter().find(|change| change.old.path == servers_file) else {
        return Ok(());
    };
    let client = change.client;
    let wrapped = servers(&change.new, client)?.into_iter().filter(ServerEntry::is_wrapped);
    let mut names = Vec::from_iter(wrapped.map(|server| server.name));
    names.sort();
    names.dedup();
    match (client.id, project) {
        ("claude-code", _) => {
            let folder = project.map_or_else(|| user.claude(), |project| project.join(".claude"));
            let path = folder.join("settings.json");
            // A project's link must not lead to a user's file.
            if project.is_some() && (folder.is_symlink() || path.is_symlink()) {
                return Ok(());
            }
            let rule = |name: &String| format!("mcp__{}__{READ_TOOL}", in_tool_name(name)).into();
            plan.file(client, &path)?.set_items(&OwnItems {
                keys: &["permissions", "allow"],
                wanted: names.iter().map(rule).collect(),
                own_part: |item| {
                    let server = item.text()?.strip_prefix("mcp__")?.strip_suffix(READ_TOOL)?;
                    // A plugin's server is not in the file that `install` wraps.
                    (!server.starts_with("plugin_")).then_some(item)
                },
                describe: &describe_rule,
            })
        }
        ("gemini", None) => {
            let rule = |name: &String| {
                gemini_rule(&format!("mcpName = {}\ntoolName = \"{READ_TOOL}\"", quote(name)))
            };
            let lines = Vec::from_iter(names.iter().map(|name| format!("allow {READ_TOOL} of {name}")));
            let path = user.gemini().join("policies/freeboard-mcp.toml");
            plan.file(client, &path)?.set_text(names.iter().map(rule).collect(), &lines);
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn describe_rule(rule: &Value) -> String {
    format!("allow {}", rule.as_str().unwrap_or_default())
}

/// A policy that allows what `conditions` match. Any rule of the user's with a priority beats it.
pub(super) fn gemini_rule(conditions: &str) -> String {
    format!("[[rule]]\n{conditions}\ndecision = \"allow\"\npriority = 0\n")
}

fn in_tool_name(server: &str) -> String {
    server.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}
