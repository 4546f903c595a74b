//! `freeboard install` and `freeboard uninstall`

mod change;
mod logins;
mod servers;

use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::clients::{self, ClientConfig, Selection};
use crate::failure::{Failure, Outcome};
use crate::install::{HookCommand, HookedAgent, KnownClient, ServerEntry, stable_copy};
use crate::settings::{Settings, home_folder};
use crate::setup;
use change::{Operation, change};
use servers::Skipped;

/// Folders in which `npx`, `uvx` and their like keep what they may delete at any time.
const CACHE_FOLDERS: [&str; 6] = ["_npx", "archive-v0", "environments-v2", "dlx", ".cache", "Caches"];

pub(super) fn define_install(command: Command) -> Command {
    with_arguments(
        command
            .about("Hook the shell tools and wrap the MCP servers of Claude Code, Cursor and other clients"),
    )
}

pub(super) fn define_uninstall(command: Command) -> Command {
    with_arguments(command.about("Remove freeboard from the clients' config files"))
}

fn with_arguments(command: Command) -> Command {
    let switch = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    command
        .arg(switch("yes").short('y').help("Do not ask for confirmation"))
        .arg(switch("dry-run").help("Show what would change, without changing anything"))
        .args(clients::arguments())
}

pub(super) fn install(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let selection = Selection::of(arguments)?;
    let running = setup::own_executable();
    let is_cached = running.iter().any(|part| {
        CACHE_FOLDERS.iter().any(|cache| part == *cache) || part.to_string_lossy().starts_with("bunx-")
    });
    let copy = home_folder()?
        .join(".local/share/freeboard/bin")
        .join(format!("freeboard{}", env::consts::EXE_SUFFIX));
    let copy = (is_cached && selection.project.is_none()).then_some(copy);
    let program = match selection.project {
        Some(_) => "freeboard".into(),
        None => as_text(&copy.clone().unwrap_or_else(|| stable_path(&running)))?,
    };
    settings.policies()?;
    // The settings that were given here hold for the servers too.
    let given = settings.flags_for_read.iter().filter(|(name, _)| !matches!(*name, "store" | "config"));
    let mut flags = Vec::from_iter(given.flat_map(|(name, value)| [format!("--{name}"), value.clone()]));
    if selection.project.is_none() {
        flags.extend(path_flags(settings)?);
    }
    let hook = |agent: HookedAgent| {
        // A hook has the user's environment, so it finds the default store by itself. A server may not.
        let needs_store = settings.chosen_store().is_some() || agent.has_read_server();
        let is_needed = |pair: &&[String]| pair[0] != "--state-dir" && (pair[0] != "--store" || needs_store);
        let hook_flags = Vec::from_iter(flags.chunks(2).filter(is_needed).flatten().cloned());
        let words = [&program, "hook", "--client", agent.client().id].map(String::from);
        // What is on the PATH now may be there only for as long as `npx` runs.
        let read_command = setup::read_command(Path::new(&program), copy.is_none());
        Some(HookCommand { words: [&words[..], &hook_flags].concat(), read_command })
    };
    let editor = |config: &ClientConfig, server: &ServerEntry| {
        let stdio = server.stdio();
        if let Some(stdio) = stdio
            && stdio.is_behind_freeboard()
        {
            // An entry whose freeboard has been removed since gets the path of this one.
            let current = Path::new(&stdio.words[0]);
            if !(server.is_wrapped() && current.is_absolute() && !current.exists()) {
                return Err(Skipped::AlreadyWrapped);
            }
        } else if let Some(reason) = config.client.caution
            && !selection.names(config.client)
        {
            return Err(Skipped::ClientNotNamed { reason, client: config.client.id });
        }
        match stdio {
            Some(stdio) if stdio.is_special => Err(Skipped::Sandboxed),
            Some(stdio) if stdio.is_one_string() => Err(Skipped::CommandInOneString),
            _ => Ok(server.wrap(&config.file, config.client, &program, &flags)),
        }
    };
    let prepare = || {
        let Some(copy) = &copy else { return Ok(()) };
        stable_copy(&running, copy).map_err(|error| {
            Failure::new(format!("cannot copy the program out of its cache to {program}: {error}"))
        })
    };
    let advice = match selection.project {
        Some(_) => {
            "Everyone who uses these files needs freeboard on their PATH. `freeboard doctor --project` \
             tests them."
        }
        None => {
            "Restart the clients. `freeboard doctor` tests each server and hook, and `freeboard uninstall` \
             undoes this."
        }
    };
    let notes = unhooked_agents(&selection)?;
    change(
        arguments,
        settings,
        &selection,
        &Operation { editor: &editor, hook: &hook, notes, prepare: &prepare, advice },
    )
}

fn unhooked_agents(selection: &Selection) -> Outcome<String> {
    let codex = KnownClient::named("codex");
    let has_codex =
        selection.names(codex) || (selection.includes(codex) && clients::user_folders()?.codex().is_dir());
    let note = "Codex: its shell is not hooked. A hook gets the output only after Codex has truncated it, and a wrapped \
                command would escape your permission rules.\n\n";
    Ok(if has_codex && selection.has_shell { note.into() } else { String::new() })
}

pub(super) fn uninstall(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let editor = |config: &ClientConfig, server: &ServerEntry| match server.stdio() {
        _ if server.is_wrapped() => server.unwrap(&config.file, config.client).ok_or(Skipped::Modified),
        Some(stdio) if stdio.is_behind_freeboard() => Err(Skipped::WrappedByHand),
        _ => Err(Skipped::NotWrapped),
    };
    let operation = Operation {
        editor: &editor,
        hook: &|_| None,
        notes: String::new(),
        prepare: &|| Ok(()),
        advice: "Restart the clients. `freeboard store clear` empties the store; the backups and ~/.local/share/freeboard are yours to delete.",
    };
    change(arguments, settings, &Selection::of(arguments)?, &operation)
}

/// The flags for what a server would look for elsewhere, without the user's environment.
fn path_flags(settings: &Settings) -> Outcome<Vec<String>> {
    let store = match &settings.store_bucket {
        Some(url) => url.into(),
        None => std::path::absolute(settings.store()?.root()).map_err(Failure::new)?,
    };
    let paths = [
        ("--store", Some(&store)),
        ("--config", settings.unusual_config.as_ref()),
        ("--state-dir", settings.state.as_ref()),
    ];
    let mut flags = Vec::new();
    for (flag, path) in paths {
        if let Some(path) = path {
            flags.extend([flag.into(), as_text(path)?]);
        }
    }
    Ok(flags)
}

/// A package manager's link on the PATH outlasts the folder of one version that it leads to.
fn stable_path(running: &Path) -> PathBuf {
    let is_same =
        |path: &PathBuf| path.is_absolute() && fs::canonicalize(path).ok() == fs::canonicalize(running).ok();
    which::which("freeboard").ok().filter(is_same).unwrap_or(running.into())
}

fn as_text(path: &Path) -> Outcome<String> {
    let text = path.to_str().map(String::from);
    text.ok_or_else(|| {
        Failure::new(format!("{} is not Unicode, so no config file can name it.", path.display()))
    })
}
