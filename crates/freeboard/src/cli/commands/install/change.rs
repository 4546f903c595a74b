//! Shows a change to the clients' config files, asks, and makes it.

use std::io::{self, BufRead};
use std::process::ExitCode;

use clap::ArgMatches;
use freeboard_util::format::pluralize;
use freeboard_view::READ_TOOL;

use super::servers::Editor;
use crate::clients::{Selection, shown, user_folders};
use crate::console;
use crate::failure::{FINDINGS, Failure, Outcome};
use crate::install::{Backups, FileChange, HOOK_MARK, HookCommand, HookedAgent, Plan, ServerEntry, servers};
use crate::settings::Settings;

/// What `install` or `uninstall` does.
pub(super) struct Operation<'a> {
    pub(super) editor: Editor<'a>,
    /// The hook that an agent is to have.
    pub(super) hook: &'a dyn Fn(HookedAgent) -> Option<HookCommand>,
    /// Lines about what is left out on purpose.
    pub(super) notes: String,
    /// Runs before the first write.
    pub(super) prepare: &'a dyn Fn() -> Outcome<()>,
    /// Printed after the last.
    pub(super) advice: &'a str,
}

/// Shows what `operation` would change, asks, and writes.
pub(super) fn change(
    arguments: &ArgMatches,
    settings: &Settings,
    selection: &Selection,
    operation: &Operation,
) -> Outcome {
    let (plan, errors) = plan(selection, operation)?;
    for change in plan.files.iter().filter(|change| !change.description.is_empty()) {
        console::print(format!(
            "{}: {}\n{}\n",
            change.client.title,
            shown(&change.old.path),
            change.description
        ))?;
    }
    console::print(&operation.notes)?;
    for error in &errors {
        tracing::error!("{error}");
    }
    let changes = Vec::from_iter(plan.changes());
    let files = pluralize(changes.len(), "file");
    let is_dry_run = arguments.get_flag("dry-run");
    if plan.files.is_empty() && errors.is_empty() {
        console::print(nothing_found(selection))?;
    } else if changes.is_empty() {
        console::print("Nothing to change.\n")?;
    } else if is_dry_run {
        console::print(format!("This would change {files}.\n"))?;
    } else if !arguments.get_flag("yes") && !confirm(&files)? {
        return console::print("Nothing was changed.\n");
    }
    let mut has_failed = !errors.is_empty();
    if !is_dry_run && !plan.files.is_empty() {
        (operation.prepare)()?;
        let written = write(&changes, settings)?;
        if written > 0 {
            console::print(format!("{}\n", operation.advice))?;
        }
        has_failed |= written < changes.len();
    }
    Ok(if has_failed { FINDINGS.into() } else { ExitCode::SUCCESS })
}

/// Returns the plan, and a line for each file that has to be left.
fn plan(selection: &Selection, operation: &Operation) -> Outcome<(Plan, Vec<String>)> {
    let mut plan = Plan::default();
    let mut errors = super::servers::plan(&mut plan, selection, operation.editor)?;
    let user = user_folders()?;
    for agent in selection.agents(&user) {
        let path = shown(&agent.hook_file(&user));
        if let Err(error) = agent.set_hook(&mut plan, &user, (operation.hook)(agent).as_ref())
            && errors.iter().all(|known| !known.starts_with(&path))
        {
            errors.push(format!("the hooks in {path} cannot be set: {error}"));
        }
    }
    Ok((plan, errors))
}

fn nothing_found(selection: &Selection) -> &'static str {
    match (selection.has_mcp, selection.has_shell, &selection.project) {
        (_, _, Some(_)) => "No MCP server was found.\n",
        (true, false, None) => "No MCP server was found. For a project's files, give --project.\n",
        (true, true, None) => {
            "No MCP server was found, and no agent whose shell can be hooked. Name one with --client, or for a \
             project's files give --project.\n"
        }
        (false, _, None) => "No agent was found whose shell can be hooked. Name one with --client.\n",
    }
}

/// Writes each file, and says which of the servers now need a login. Returns how many files were written.
fn write(changes: &[&FileChange], settings: &Settings) -> Outcome<usize> {
    let mut written = 0;
    let mut newly_wrapped = Vec::new();
    for FileChange { client, old, new, .. } in changes {
        let [before, after] = [old, new].map(|file| servers(file, client).unwrap_or_default());
        let is_original = !before.iter().any(ServerEntry::is_wrapped)
            && !old.text.contains(HOOK_MARK)
            && !old.text.contains(READ_TOOL);
        let path = shown(&old.path);
        match old.replace(new, is_original, &backups(settings)?) {
            Ok(backup) => {
                for (after, before) in after.iter().zip(&before) {
                    if after.is_wrapped() && !before.is_wrapped() {
                        newly_wrapped.extend(after.remote());
                    }
                }
                let done = if new.text.is_empty() { "Removed" } else { "Wrote" };
                let backup = backup.map(|backup| format!(", after a backup to {}", shown(&backup)));
                console::print(format!("{done} {path}{}\n", backup.unwrap_or_default())).ok();
                written += 1;
            }
            Err(error) => tracing::error!("{path} cannot be written, and is left as it is: {error}"),
        }
    }
    console::print(super::logins::needed(newly_wrapped, settings))?;
    Ok(written)
}

fn confirm(files: &str) -> Outcome<bool> {
    console::print_aside(&format!("Change {files}? [y/N] "));
    let answer = io::stdin().lock().lines().next().and_then(Result::ok);
    let answer = answer.ok_or_else(|| {
        Failure::new("no confirmation was given, and nothing was changed. Use --yes to skip the question.")
    })?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn backups(settings: &Settings) -> Outcome<Backups> {
    Ok(Backups(settings.state_folder()?.join("v1").join("backups")))
}
