//! Shows a change to the clients' config files, asks, and makes it.

use std::io::{self, BufRead};
use std::process::ExitCode;

use clap::ArgMatches;
use freeboard_util::format::{pluralize, shell_quote};

use crate::clients::{Found, Selection, label, shown};
use crate::console;
use crate::failure::{FINDINGS, Failure, Outcome};
use crate::install::{Backups, ConfigFile, Edit, Server, Target, apply, servers};
use crate::log::warn;
use crate::report::one_line;
use crate::settings::Settings;

/// Gives the edits for a server, or says why there are none.
pub(super) type Editor<'a> = &'a dyn Fn(&Found, &Server) -> Result<Vec<Edit>, String>;

/// Shows, asks and writes. `prepare` runs before the first write.
pub(super) fn change(
    arguments: &ArgMatches,
    settings: &Settings,
    selection: &Selection,
    editor: Editor,
    prepare: &dyn Fn() -> Outcome<()>,
    advice: &str,
) -> Outcome {
    let ((found, mut faults), mut changes) = (selection.find()?, Vec::new());
    for found in &found {
        match planned(found, selection, editor) {
            Ok((told, new)) => {
                console::print(format!("{}\n{told}\n", found.title()))?;
                changes.extend((new.text != found.file.text).then_some((found, new)));
            }
            Err(cause) => faults.push(format!(
                "{} is left as it is, since the change would break it: {cause}",
                shown(&found.file.path)
            )),
        }
    }
    faults.iter().for_each(warn);
    let (files, is_dry) = (pluralize(changes.len(), "file"), arguments.get_flag("dry-run"));
    if found.is_empty() && faults.is_empty() {
        let other = if selection.project.is_some() { "" } else { " For a project's files, give --project." };
        console::print(format!("No MCP server was found.{other}\n"))?;
    } else if changes.is_empty() || is_dry {
        console::print(if changes.is_empty() {
            "Nothing to change.\n".into()
        } else {
            format!("This would change {files}.\n")
        })?;
    } else if !arguments.get_flag("yes") && !is_agreed(&files)? {
        return console::print("Nothing was changed.\n");
    }
    if !is_dry && !found.is_empty() {
        prepare()?;
    }
    let (mut is_written, mut wrapped) = (false, Vec::new());
    for (found, new) in changes.iter().filter(|_| !is_dry) {
        let is_original = !found.servers.iter().any(Server::is_wrapped);
        let path = shown(&found.file.path);
        match found.file.replace(new, is_original, &backups(settings)?) {
            Ok(backup) => {
                let now = servers(new, found.client).unwrap_or_default().into_iter().zip(&found.servers);
                wrapped.extend(
                    now.filter(|(new, old)| new.is_wrapped() && !old.is_wrapped())
                        .filter_map(|(new, _)| new.remote()),
                );
                console::print(format!("Wrote {path}, after a backup to {}\n", shown(&backup))).ok();
                is_written = true;
            }
            Err(error) => {
                warn(format!("{path} cannot be written, and is left as it is: {error}"));
                faults.push(path);
            }
        }
    }
    console::print(super::logins::needed(wrapped, settings))?;
    console::print(if is_written { format!("{advice}\n") } else { String::new() })?;
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { FINDINGS.into() })
}

/// What to tell the user, and the new file. What is told is read back from that.
fn planned(found: &Found, selection: &Selection, editor: Editor) -> Result<(String, ConfigFile), String> {
    let edits = Vec::from_iter(found.servers.iter().map(|server| {
        let target = server.target.as_ref().map_err(|why| format!("left, since {why}"));
        selection.has(server).then(|| target.and_then(|_| editor(found, server)))
    }));
    let new = found
        .file
        .with_text(apply(&found.file.text, edits.iter().flatten().flatten().flatten().cloned().collect()));
    let after = servers(&new, found.client)?;
    if after.len() != found.servers.len()
        || !found.servers.iter().zip(&after).all(|(old, new)| old.is_same_as(new))
    {
        return Err("a server would not keep its command or its URL. Give each a table of its own".into());
    }
    let told = found.servers.iter().zip(&after).zip(&edits).filter_map(|((old, new), edits)| {
        Some(match edits.as_ref()? {
            Ok(_) => format!("  {}\n    - {}\n    + {}\n", label(old), masked(old), masked(new)),
            Err(why) => format!("  {}: {why}\n", label(old)),
        })
    });
    Ok((told.collect(), new))
}

/// Its command line without the server's arguments. They do not change, and any of them may be a secret.
fn masked(server: &Server) -> String {
    let stdio = match &server.target {
        Ok(Target::Stdio(stdio)) => stdio,
        Ok(Target::Remote(remote)) => {
            let url = if remote.has_secret_url() { "a URL (***)" } else { &remote.url };
            let headers = (!remote.headers.is_empty())
                .then(|| format!(" *** ({})", pluralize(remote.headers.len(), "header")));
            return one_line(url, 200) + &headers.unwrap_or_default();
        }
        Err(_) => return String::new(),
    };
    // The words for a remote server are all ours, and name its secrets only by their variables.
    let own_words =
        if server.remote().is_some() { stdio.words.len() } else { stdio.own_words().unwrap_or(0) + 1 };
    let (shown, hidden) = stdio.words.split_at(own_words);
    let shown = shown.iter().map(|word| if word.contains(' ') { shell_quote(word) } else { word.into() });
    let hidden =
        (!hidden.is_empty()).then(|| format!("*** ({})", pluralize(hidden.len(), "argument")).into());
    Vec::from_iter(shown.chain(hidden)).join(" ").replace(char::is_control, " ")
}

fn is_agreed(files: &str) -> Outcome<bool> {
    console::print_aside(&format!("Change {files}? [y/N] "));
    let answer = io::stdin().lock().lines().next().and_then(Result::ok);
    let answer = answer
        .ok_or_else(|| Failure::new("no answer came, and nothing was changed. Give --yes to go ahead."))?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn backups(settings: &Settings) -> Outcome<Backups> {
    Ok(Backups(settings.state_folder()?.join("v1").join("backups")))
}
