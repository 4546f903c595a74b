//! Shows a change to the clients' config files, asks, and makes it.

use std::io::{self, BufRead};
use std::process::ExitCode;

use clap::ArgMatches;
use freeboard_util::format::{pluralize, shell_quote};

use crate::clients::{ClientConfig, Selection, label, shown};
use crate::console;
use crate::failure::{FINDINGS, Failure, Outcome};
use crate::install::{
    Backups, ConfigFile, Edit, EntryTarget, ParseError, ServerEntry, UnsupportedEntry, apply, servers,
};
use crate::report::one_line;
use crate::settings::Settings;

/// Why a server's entry is not changed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Skipped {
    #[error("left, since {0}")]
    Unsupported(UnsupportedEntry),
    #[error("wrapped already")]
    AlreadyWrapped,
    #[error("left, since {reason}. --client {client} wraps it")]
    ClientNotNamed { reason: &'static str, client: &'static str },
    #[error("left, since it runs in a sandbox or a debugger")]
    Sandboxed,
    #[error("left: give its program as command and the rest as args, and run this again")]
    CommandInOneString,
    #[error("left: its entry has been changed. Mend it by hand")]
    Modified,
    #[error("left: it was wrapped by hand")]
    WrappedByHand,
    #[error("not wrapped")]
    NotWrapped,
}

/// How the edits would break a file.
#[derive(Debug, thiserror::Error)]
enum ChangeError {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("a server would not keep its command or its URL. Give each a table of its own")]
    ServerChanged,
}

/// Gives the edits for a server, or says why there are none.
pub(super) type Editor<'a> = &'a dyn Fn(&ClientConfig, &ServerEntry) -> Result<Vec<Edit>, Skipped>;

/// Shows what `editor` would change, asks, and writes. `prepare` runs before the first write, and `advice` is printed
/// after the last.
pub(super) fn change(
    arguments: &ArgMatches,
    settings: &Settings,
    selection: &Selection,
    editor: Editor,
    prepare: &dyn Fn() -> Outcome<()>,
    advice: &str,
) -> Outcome {
    let (configs, mut errors) = selection.find()?;
    let mut changes = Vec::new();
    for config in &configs {
        match plan(config, selection, editor) {
            Ok((description, new)) => {
                console::print(format!("{}\n{description}\n", config.title()))?;
                if new.text != config.file.text {
                    changes.push((config, new));
                }
            }
            Err(error) => errors.push(format!(
                "{} is left as it is, since the change would break it: {error}",
                shown(&config.file.path)
            )),
        }
    }
    for error in &errors {
        tracing::error!("{error}");
    }
    let files = pluralize(changes.len(), "file");
    let is_dry_run = arguments.get_flag("dry-run");
    if configs.is_empty() && errors.is_empty() {
        let hint = if selection.project.is_some() { "" } else { " For a project's files, give --project." };
        console::print(format!("No MCP server was found.{hint}\n"))?;
    } else if changes.is_empty() {
        console::print("Nothing to change.\n")?;
    } else if is_dry_run {
        console::print(format!("This would change {files}.\n"))?;
    } else if !arguments.get_flag("yes") && !confirm(&files)? {
        return console::print("Nothing was changed.\n");
    }
    let mut has_failed = !errors.is_empty();
    if !is_dry_run && !configs.is_empty() {
        prepare()?;
        let written = write(&changes, settings)?;
        if written > 0 {
            console::print(format!("{advice}\n"))?;
        }
        has_failed |= written < changes.len();
    }
    Ok(if has_failed { FINDINGS.into() } else { ExitCode::SUCCESS })
}

/// Writes each file, and says which of the servers now need a login. Returns how many files were written.
fn write(changes: &[(&ClientConfig, ConfigFile)], settings: &Settings) -> Outcome<usize> {
    let mut written = 0;
    let mut newly_wrapped = Vec::new();
    for (config, new) in changes {
        let is_original = !config.servers.iter().any(ServerEntry::is_wrapped);
        let path = shown(&config.file.path);
        match config.file.replace(new, is_original, &backups(settings)?) {
            Ok(backup) => {
                for (after, before) in
                    servers(new, config.client).unwrap_or_default().iter().zip(&config.servers)
                {
                    if after.is_wrapped() && !before.is_wrapped() {
                        newly_wrapped.extend(after.remote());
                    }
                }
                console::print(format!("Wrote {path}, after a backup to {}\n", shown(&backup))).ok();
                written += 1;
            }
            Err(error) => tracing::error!("{path} cannot be written, and is left as it is: {error}"),
        }
    }
    console::print(super::logins::needed(newly_wrapped, settings))?;
    Ok(written)
}

/// Returns a description of the change, and the new file. The description is read back from that file.
fn plan(
    config: &ClientConfig,
    selection: &Selection,
    editor: Editor,
) -> Result<(String, ConfigFile), ChangeError> {
    let mut edits = Vec::new();
    // The index of each selected server, and why it is skipped if it is.
    let mut selected = Vec::new();
    for (index, server) in config.servers.iter().enumerate().filter(|(_, server)| selection.has(server)) {
        let outcome = match server.target {
            Ok(_) => editor(config, server),
            Err(reason) => Err(Skipped::Unsupported(reason)),
        };
        match outcome {
            Ok(server_edits) => {
                edits.extend(server_edits);
                selected.push((index, None));
            }
            Err(skipped) => selected.push((index, Some(skipped))),
        }
    }
    let new = config.file.with_text(apply(&config.file.text, edits));
    let after = servers(&new, config.client)?;
    if after.len() != config.servers.len()
        || !config.servers.iter().zip(&after).all(|(old, new)| old.is_same_as(new))
    {
        return Err(ChangeError::ServerChanged);
    }
    let mut description = String::new();
    for (index, skipped) in selected {
        let before = &config.servers[index];
        description += &match skipped {
            None => {
                format!("  {}\n    - {}\n    + {}\n", label(before), masked(before), masked(&after[index]))
            }
            Some(skipped) => format!("  {}: {skipped}\n", label(before)),
        };
    }
    Ok((description, new))
}

/// The entry's command line without the server's arguments. They do not change, and any of them may be a secret.
fn masked(server: &ServerEntry) -> String {
    let stdio = match &server.target {
        Ok(EntryTarget::Stdio(stdio)) => stdio,
        Ok(EntryTarget::Remote(remote)) => {
            let url = if remote.has_secret_url() { "a URL (***)" } else { &remote.url };
            let headers = (!remote.headers.is_empty())
                .then(|| format!(" *** ({})", pluralize(remote.headers.len(), "header")));
            return one_line(url, 200) + &headers.unwrap_or_default();
        }
        Err(_) => return String::new(),
    };
    // The words for a remote server are all ours, and name its secrets only by their variables.
    let wrapper_len =
        if server.remote().is_some() { stdio.words.len() } else { stdio.wrapper_len().unwrap_or(0) + 1 };
    let (shown, hidden) = stdio.words.split_at(wrapper_len);
    let shown = shown.iter().map(|word| if word.contains(' ') { shell_quote(word) } else { word.into() });
    let hidden =
        (!hidden.is_empty()).then(|| format!("*** ({})", pluralize(hidden.len(), "argument")).into());
    Vec::from_iter(shown.chain(hidden)).join(" ").replace(char::is_control, " ")
}

fn confirm(files: &str) -> Outcome<bool> {
    console::print_aside(&format!("Change {files}? [y/N] "));
    let answer = io::stdin().lock().lines().next().and_then(Result::ok);
    let answer = answer
        .ok_or_else(|| Failure::new("no answer came, and nothing was changed. Give --yes to go ahead."))?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn backups(settings: &Settings) -> Outcome<Backups> {
    Ok(Backups(settings.state_folder()?.join("v1").join("backups")))
}
