//! `freeboard doctor`

use std::env;
use std::path::Path;
use std::process::{self, ExitCode};

use clap::{ArgMatches, Command};
use freeboard_mcp::stdio::Program;
use freeboard_store::{Origin, Store};
use freeboard_util::format::{pluralize, thousands};
use freeboard_view::READ_TOOL;

use crate::clients::{self, Selection, label, shown};
use crate::console;
use crate::failure::{FINDINGS, Outcome};
use crate::install::{Client, Stdio};
use crate::report::one_line;
use crate::settings::{Settings, home_folder, human_size};

/// What was found, or what is wrong and how to mend it.
type Verdict = Result<String, String>;

pub(super) fn define(command: Command) -> Command {
    command
        .about("Start each wrapped server, and check the store and the settings")
        .args(clients::arguments())
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let (selection, mut failures) = (Selection::of(arguments)?, 0);
    let (found, faults) = selection.find()?;
    let mut report = |what: &str, verdict: Verdict| {
        failures += usize::from(verdict.is_err());
        console::print(match verdict {
            Ok(fine) => format!("ok   {what}: {fine}\n"),
            Err(fault) => format!("FAIL {what}: {fault}\n"),
        })
    };
    report("settings", check_settings(settings))?;
    report(
        "store",
        settings.store().map_err(|failure| failure.to_string()).and_then(|store| check_store(&store)),
    )?;
    for fault in faults {
        report("config", Err(format!("{fault}. Mend it there")))?;
    }
    let mut unwrapped = 0;
    for found in &found {
        for server in found.servers.iter().filter(|it| selection.has(it) && it.target.is_ok()) {
            match server.stdio() {
                Some(stdio) if stdio.is_behind_freeboard() => {
                    let verdict = check_server(stdio, server.scope.as_deref(), found.client, settings);
                    report(&format!("{}, {}", found.client.title, label(server)), verdict)?;
                }
                stdio => {
                    unwrapped +=
                        usize::from(stdio.is_none_or(|it| !it.is_special) && found.client.caution.is_none())
                }
            }
        }
    }
    if unwrapped > 0 || found.is_empty() {
        console::print(format!(
            "{} found without freeboard. `freeboard install` wraps servers.\n",
            pluralize(unwrapped, "server")
        ))?;
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { FINDINGS.into() })
}

fn check_settings(settings: &Settings) -> Verdict {
    settings.file_fault.clone().map_or(Ok(()), Err)?;
    let budget =
        settings.outputs().and(settings.policies()).map_err(|failure| failure.to_string())?.default.budget;
    Ok(format!(
        "a result may have {} tokens and {} characters",
        thousands(budget.max_tokens()),
        thousands(budget.max_chars())
    ))
}

fn check_store(store: &Store) -> Verdict {
    let place = shown(store.root());
    let mend = |cause: &dyn std::fmt::Display| {
        format!(
            "in {place}, {cause}. Make room or mend its permissions, or choose another --store or --store-max-size"
        )
    };
    let handle = store
        .put(&[b"freeboard doctor"], &Origin::new("doctor", ""))
        .remove(0)
        .map_err(|error| mend(&error))?;
    store.get(handle).map_err(|error| mend(&error))?;
    let used = store.usage().map_err(|error| mend(&error))?.disk_bytes;
    Ok(format!(
        "{place} can be written and read, and takes {} of its {}",
        human_size(used),
        human_size(store.max_size())
    ))
}

/// `project` is where its client would start it.
fn check_server(stdio: &Stdio, project: Option<&str>, client: &Client, settings: &Settings) -> Verdict {
    if stdio.is_disabled {
        return Ok("not tried: it is disabled".into());
    }
    let all = |texts: &mut dyn Iterator<Item = &String>| {
        // Gemini CLI fills in a bare $NAME too.
        let is_known = |text: &&String| client.id != "gemini" || !text.replace("${", "").contains('$');
        texts.map(|text| expanded(Some(text).filter(is_known)?)).collect::<Option<Vec<_>>>()
    };
    let (words, values) =
        (all(&mut stdio.words.iter()), all(&mut stdio.environment.iter().map(|(_, value)| value)));
    let Some(((words, values), folder)) =
        words.zip(values).zip(all(&mut stdio.folder.iter())).filter(|_| !stdio.has_variables_file)
    else {
        return Ok("not tried: it has a variable that only its client can fill in".into());
    };
    let folder = folder.first().map(String::as_str).or(project);
    match folder.filter(|folder| !Path::new(folder).is_dir()) {
        Some(gone) if Some(gone) == project => return Ok("not tried: its project is not there".into()),
        Some(gone) => return Err(format!("its folder, {}, is not there. Mend its cwd", one_line(gone, 200))),
        None => {}
    }
    let Ok(program) = which::which(&words[0]) else {
        return Err(format!(
            "{} is not there. Run `freeboard install` again, or put freeboard on the PATH",
            one_line(&words[0], 200)
        ));
    };
    let is_passed = |name: &str| match client.strips_environment() && cfg!(unix) {
        true => ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"].contains(&name),
        false => !name.starts_with("FREEBOARD_"),
    };
    let command = || {
        let mut command = process::Command::new(&program);
        command.env_clear().envs(env::vars_os().filter(|(name, _)| is_passed(&name.to_string_lossy())));
        command.args(&words[1..]).envs(stdio.environment.iter().map(|(name, _)| name).zip(&values));
        command.current_dir(folder.unwrap_or("."));
        command
    };
    let tools = crate::sweep::tools(&Program(command), settings.timeout)
        .map_err(|cause| not_started(cause, &words, &values))?;
    let store = words
        .windows(2)
        .take_while(|pair| pair[0] != "--")
        .find(|pair| pair[0] == "--store")
        .map(|pair| Path::new(&pair[1]));
    if let Some(root) =
        store.filter(|root| root.is_absolute() && settings.store().is_ok_and(|usual| usual.root() != *root))
    {
        check_store(&Store::new(root, u64::MAX / 2))?;
    }
    match tools.iter().any(|tool| tool["name"] == READ_TOOL) {
        true => Ok(format!("{} and {READ_TOOL}", pluralize(tools.len() - 1, "tool"))),
        false => {
            Err(format!("it does not list {READ_TOOL}. Run `freeboard uninstall` and `freeboard install`"))
        }
    }
}

/// A server that fails may print its arguments, which are among `words`, or the `values` of its environment.
fn not_started(cause: String, words: &[String], values: &[String]) -> String {
    let arguments = words.iter().skip_while(|word| *word != "--").skip(2);
    let mut secrets =
        Vec::from_iter(arguments.chain(values).filter(|word| word.len() > 3 && !Path::new(word).exists()));
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let hidden = secrets.iter().fold(cause, |cause, secret| cause.replace(*secret, "***"));
    if let Some(start) = hidden.find("freeboard login ") {
        return format!("it needs a login. Run: {}", one_line(&hidden[start..], 600));
    }
    format!(
        "{}. Mend its entry, or run its command by itself to see more",
        one_line(&hidden, 600).trim_end_matches('.')
    )
}

/// `text` with the variables of any client's spelling filled in. `None` if one has no value here.
fn expanded(text: &str) -> Option<String> {
    let Some(start) = ["${", "{env:", "{file:"].iter().filter_map(|opening| text.find(opening)).min() else {
        return Some(text.into());
    };
    let (inside, rest) = text[start..].trim_start_matches(['$', '{']).split_once('}')?;
    let (name, default) =
        inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default.to_owned())));
    let value = match name {
        "userHome" => home_folder().ok()?.to_str()?.into(),
        "workspaceFolder" => env::current_dir().ok()?.to_str()?.into(),
        _ => env::var(name.strip_prefix("env:").unwrap_or(name)).ok().or(default)?,
    };
    Some(format!("{}{value}{}", &text[..start], expanded(rest)?))
}
