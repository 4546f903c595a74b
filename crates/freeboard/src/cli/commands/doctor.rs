//! `freeboard doctor`

use std::env;
use std::fmt::Display;
use std::path::Path;
use std::process::{self, ExitCode};

use clap::{ArgMatches, Command};
use freeboard_mcp::Program;
use freeboard_store::{Origin, Store};
use freeboard_util::format::{pluralize, thousands};
use freeboard_util::text::decode_lossy;
use freeboard_view::READ_TOOL;

use crate::clients::{self, Selection, label, shown};
use crate::console;
use crate::failure::{FINDINGS, Failure, Outcome};
use crate::install::{HookCommand, HookedAgent, KnownClient, Plan, Stdio, UserFolders, read_access};
use crate::report::one_line;
use crate::settings::{Settings, home_folder, human_size};

/// What a check found, or what is wrong.
type Verdict = Result<String, Problem>;

/// What is wrong, and how to mend it.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Settings(#[from] Failure),
    #[error("{0}. Fix that file")]
    ClientConfig(String),
    #[error(
        "in {root}, {cause}. Free some disk space or fix its permissions, or choose another --store or \
         --store-max-size"
    )]
    Store { root: String, cause: String },
    #[error("its folder, {}, does not exist. Fix its cwd", one_line(.0, 200))]
    FolderMissing(String),
    #[error("{} was not found. Run `freeboard install` again, or put freeboard on the PATH", one_line(.0, 200))]
    ProgramMissing(String),
    #[error("it needs a login. Run: {}", one_line(.0, 600))]
    LoginNeeded(String),
    #[error("{}. Fix its config entry, or run its command by itself to see more", one_line(.0, 600).trim_end_matches('.'))]
    NotStarted(String),
    #[error("it does not list {READ_TOOL}. Run `freeboard uninstall` and `freeboard install`")]
    NoReadTool,
    #[error(
        "its {0} hides {READ_TOOL}, so the model cannot read what is stored. Run `freeboard install`, or edit that list"
    )]
    ReadToolHidden(&'static str),
    #[error("all hooks are turned off by {0} in its settings. Remove that setting")]
    HooksDisabled(&'static str),
    #[error("{}. Run `freeboard install` again", one_line(.0, 600).trim_end_matches('.'))]
    HookFailed(String),
    #[error("its hook or its allow rule is missing or out of date in {0}. Run `freeboard install` again")]
    HookOutdated(String),
}

pub(super) fn define(command: Command) -> Command {
    command
        .about("Test each wrapped MCP server and each hook, and check the store and the settings")
        .args(clients::arguments())
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let selection = Selection::of(arguments)?;
    let mut failures = 0;
    let (found, config_errors) = selection.find()?;
    let mut report = |what: &str, verdict: Verdict| {
        failures += usize::from(verdict.is_err());
        console::print(match verdict {
            Ok(found) => format!("ok   {what}: {found}\n"),
            Err(problem) => format!("FAIL {what}: {problem}\n"),
        })
    };
    report("settings", check_settings(settings))?;
    report("store", settings.store().map_err(Problem::from).and_then(|store| check_store(&store)))?;
    for error in config_errors {
        report("config", Err(Problem::ClientConfig(error.to_string())))?;
    }
    let mut unwrapped = 0;
    for found in &found {
        for server in found.servers.iter().filter(|server| selection.has(server) && server.target.is_ok()) {
            match server.stdio() {
                Some(stdio) if stdio.is_behind_freeboard() => {
                    let verdict = match read_access::hiding_list(server) {
                        Some(list) => Err(Problem::ReadToolHidden(list)),
                        None => check_server(stdio, server.scope.as_deref(), found.client, settings),
                    };
                    report(&format!("{}, {}", found.client.title, label(server)), verdict)?;
                }
                Some(stdio) if stdio.is_special => {}
                _ if found.client.caution.is_some() => {}
                _ => unwrapped += 1,
            }
        }
    }
    let user = clients::user_folders()?;
    let mut unhooked = Vec::new();
    for agent in selection.agents(&user) {
        let Some(words) = agent.installed_words(&user) else {
            unhooked.push(agent.client().title);
            continue;
        };
        report(&format!("{}, shell", agent.client().title), check_hook(agent, &user, words))?;
    }
    if !unhooked.is_empty() {
        console::print(format!(
            "Not hooked: {}. `freeboard install` hooks their shells.\n",
            unhooked.join(", ")
        ))?;
    }
    if found.is_empty() && selection.has_mcp {
        console::print("No MCP server is configured. After you add one, run `freeboard install`.\n")?;
    } else if unwrapped > 0 {
        console::print(format!(
            "{} found without freeboard. `freeboard install` wraps servers.\n",
            pluralize(unwrapped, "server")
        ))?;
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { FINDINGS.into() })
}

fn check_settings(settings: &Settings) -> Verdict {
    if let Some(error) = &settings.file_error {
        return Err(Failure::new(error).into());
    }
    let budget = settings.outputs().and(settings.policies())?.default.budget;
    Ok(format!(
        "a result may have {} tokens and {} characters",
        thousands(budget.max_tokens()),
        thousands(budget.max_chars())
    ))
}

fn check_store(store: &Store) -> Verdict {
    let root = shown(store.root());
    let problem = |cause: &dyn Display| Problem::Store { root: root.clone(), cause: cause.to_string() };
    let handle = store
        .put(&[b"freeboard doctor"], &Origin::new("doctor", ""))
        .remove(0)
        .map_err(|error| problem(&error))?;
    store.get(handle).map_err(|error| problem(&error))?;
    let used = store.usage().map_err(|error| problem(&error))?.disk_bytes;
    Ok(format!(
        "{root} can be written and read, and takes {} of its {}",
        human_size(used),
        human_size(store.max_size())
    ))
}

/// Runs the hook that is installed as `words` on a sample, and compares the agent's files with what it needs.
fn check_hook(agent: HookedAgent, user: &UserFolders, words: Vec<String>) -> Verdict {
    if let Some(setting) = agent.disabling_setting(user) {
        return Err(Problem::HooksDisabled(setting));
    }
    let Some((program, arguments)) = words.split_first() else {
        return Err(Problem::ProgramMissing(String::new()));
    };
    let output = process::Command::new(program).args(arguments).arg("--check").output();
    let output = output.map_err(|_| Problem::ProgramMissing(program.clone()))?;
    if !output.status.success() {
        return Err(Problem::HookFailed(decode_lossy(&output.stderr).into()));
    }
    let command = HookCommand { read_command: decode_lossy(&output.stdout).into(), words };
    let mut plan = Plan::default();
    agent
        .set_hook(&mut plan, user, Some(&command))
        .map_err(|error| Problem::ClientConfig(error.to_string()))?;
    match plan.changes().next() {
        Some(change) => Err(Problem::HookOutdated(shown(&change.old.path))),
        None => Ok(format!("large output becomes a view, which suggests `{}`", command.read_command)),
    }
}

/// `project` is where its client would start it.
fn check_server(stdio: &Stdio, project: Option<&str>, client: &KnownClient, settings: &Settings) -> Verdict {
    if stdio.is_disabled {
        return Ok("not tried: it is disabled".into());
    }
    let expand_all = |texts: &mut dyn Iterator<Item = &String>| {
        // Gemini CLI fills in a bare $NAME too.
        let is_known = |text: &&String| client.id != "gemini" || !text.replace("${", "").contains('$');
        texts.map(|text| expanded(Some(text).filter(is_known)?)).collect::<Option<Vec<_>>>()
    };
    let words = expand_all(&mut stdio.words.iter());
    let values = expand_all(&mut stdio.environment.iter().map(|(_, value)| value));
    let folder = expand_all(&mut stdio.folder.iter());
    let (Some(words), Some(values), Some(folder), false) = (words, values, folder, stdio.has_variables_file)
    else {
        return Ok("not tried: it has a variable that only its client can fill in".into());
    };
    let folder = folder.first().map(String::as_str).or(project);
    match folder.filter(|folder| !Path::new(folder).is_dir()) {
        Some(gone) if Some(gone) == project => {
            return Ok("not tried: its project folder does not exist".into());
        }
        Some(gone) => return Err(Problem::FolderMissing(gone.into())),
        None => {}
    }
    let program = which::which(&words[0]).map_err(|_| Problem::ProgramMissing(words[0].clone()))?;
    let is_passed = |name: &str| {
        if client.strips_environment() && cfg!(unix) {
            ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"].contains(&name)
        } else {
            !name.starts_with("FREEBOARD_")
        }
    };
    let command = || {
        let mut command = process::Command::new(&program);
        command.env_clear().envs(env::vars_os().filter(|(name, _)| is_passed(&name.to_string_lossy())));
        command.args(&words[1..]).envs(stdio.environment.iter().map(|(name, _)| name).zip(&values));
        command.current_dir(folder.unwrap_or("."));
        command
    };
    let tools = crate::sweep::list_tools(&Program(command), settings.timeout)
        .map_err(|cause| not_started(cause.to_string(), &words, &values))?;
    let store = words
        .windows(2)
        .take_while(|pair| pair[0] != "--")
        .find(|pair| pair[0] == "--store")
        .map(|pair| Path::new(&pair[1]));
    if let Some(root) =
        store.filter(|root| root.is_absolute() && settings.store().is_ok_and(|usual| usual.root() != *root))
    {
        check_store(&Store::shared(root))?;
    }
    if !tools.iter().any(|tool| tool["name"] == READ_TOOL) {
        return Err(Problem::NoReadTool);
    }
    Ok(format!("{} and {READ_TOOL}", pluralize(tools.len() - 1, "tool")))
}

/// A server that fails may print its arguments, which are among `words`, or the `values` of its environment.
fn not_started(cause: String, words: &[String], values: &[String]) -> Problem {
    let arguments = words.iter().skip_while(|word| *word != "--").skip(2);
    let mut secrets =
        Vec::from_iter(arguments.chain(values).filter(|word| word.len() > 3 && !Path::new(word).exists()));
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let hidden = secrets.iter().fold(cause, |cause, secret| cause.replace(*secret, "***"));
    match hidden.find("freeboard login ") {
        Some(start) => Problem::LoginNeeded(hidden[start..].into()),
        None => Problem::NotStarted(hidden),
    }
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
