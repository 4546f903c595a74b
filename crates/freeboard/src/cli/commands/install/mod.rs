//! `freeboard install` and `freeboard uninstall`

mod change;
mod logins;

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::install::{Server, stable_copy};
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::clients::{self, Found, Selection};
use crate::failure::{Failure, Outcome};
use crate::settings::{Settings, home_folder};
use crate::setup;
use change::change;

/// Folders in which `npx`, `uvx` and their like keep what they may delete at any time.
const CACHES: [&str; 6] = ["_npx", "archive-v0", "environments-v2", "dlx", ".cache", "Caches"];

pub(super) fn define_install(command: Command) -> Command {
    with_arguments(
        command.about("Put freeboard in front of the MCP servers of Claude Code, Cursor and other clients"),
    )
}

pub(super) fn define_uninstall(command: Command) -> Command {
    with_arguments(command.about("Take freeboard out of the clients' config files again"))
}

fn with_arguments(command: Command) -> Command {
    let switch = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    command
        .arg(switch("yes").short('y').help("Do not ask"))
        .arg(switch("dry-run").help("Show the change, and make none"))
        .args(clients::arguments())
}

pub(super) fn install(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let (selection, running) = (Selection::of(arguments)?, setup::own_executable());
    let is_cached = running
        .iter()
        .any(|part| CACHES.iter().any(|cache| part == *cache) || part.to_string_lossy().starts_with("bunx-"));
    let copy = home_folder()?
        .join(".local/share/freeboard/bin")
        .join(format!("freeboard{}", env::consts::EXE_SUFFIX));
    let copy = (is_cached && selection.project.is_none()).then_some(copy);
    let program = match selection.project {
        Some(_) => "freeboard".into(),
        None => as_text(&copy.clone().unwrap_or_else(|| lasting_name(&running)))?,
    };
    settings.policies()?;
    // The settings that were given here hold for the servers too.
    let given = settings.flags_for_read.iter().filter(|(name, _)| !matches!(*name, "store" | "config"));
    let mut flags = Vec::from_iter(given.flat_map(|(name, value)| [format!("--{name}"), value.clone()]));
    flags.extend(if selection.project.is_none() { places(settings)? } else { Vec::new() });
    let edits = |found: &Found, server: &Server| {
        let stdio = server.stdio();
        let is_behind = stdio.is_some_and(|it| it.is_behind_freeboard());
        let program_is_gone =
            || stdio.map(|it| Path::new(&it.words[0])).is_some_and(|it| it.is_absolute() && !it.exists());
        match found.client.caution.filter(|_| !selection.names(found.client)) {
            _ if is_behind && !(server.is_wrapped() && program_is_gone()) => Err("wrapped already".into()),
            Some(why) if !is_behind => {
                Err(format!("left, since {why}. --client {} wraps it", found.client.id))
            }
            _ if stdio.is_some_and(|it| it.is_special) => {
                Err("left, since it runs in a sandbox or a debugger".into())
            }
            _ if stdio.is_some_and(|it| it.is_one_string()) => {
                Err("left: give its program as command and the rest as args, and run this again".into())
            }
            _ => Ok(server.wrap(&found.file, found.client, &program, &flags)),
        }
    };
    let prepare = || {
        let copied = copy.iter().try_for_each(|copy| stable_copy(&running, copy));
        copied.map_err(|error| {
            Failure::new(format!("cannot copy the program out of its cache to {program}: {error}"))
        })
    };
    let advice = match selection.project {
        Some(_) => {
            "Everyone who uses these files needs freeboard on their PATH. `freeboard doctor --project` tries them."
        }
        None => {
            "Restart the clients. `freeboard doctor` tries each server, and `freeboard uninstall` undoes this."
        }
    };
    change(arguments, settings, &selection, &edits, &prepare, advice)
}

pub(super) fn uninstall(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let edits = |found: &Found, server: &Server| match server.stdio() {
        _ if server.is_wrapped() => server
            .unwrap(&found.file, found.client)
            .ok_or("left: its entry has been changed. Mend it by hand".into()),
        Some(stdio) if stdio.is_behind_freeboard() => Err("left: it was wrapped by hand".into()),
        _ => Err("not wrapped".into()),
    };
    change(
        arguments,
        settings,
        &Selection::of(arguments)?,
        &edits,
        &|| Ok(()),
        "Restart the clients. `freeboard store clear` empties the store; the backups and ~/.local/share/freeboard are yours to delete.",
    )
}

/// The flags for what a server would look for elsewhere, without the user's environment.
fn places(settings: &Settings) -> Outcome<Vec<String>> {
    let store = match &settings.store_bucket {
        Some(url) => url.into(),
        None => std::path::absolute(settings.store()?.root()).map_err(Failure::new)?,
    };
    let places = [
        ("--store", Some(&store)),
        ("--config", settings.unusual_config.as_ref()),
        ("--state-dir", settings.state.as_ref()),
    ];
    let flags =
        places.into_iter().filter_map(|(flag, path)| Some(as_text(path?).map(|path| [flag.into(), path])));
    Ok(flags.collect::<Outcome<Vec<_>>>()?.concat())
}

/// A package manager's link on the PATH outlasts the folder of one version that it leads to.
fn lasting_name(running: &Path) -> PathBuf {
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
