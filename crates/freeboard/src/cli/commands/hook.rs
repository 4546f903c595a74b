//! `freeboard hook`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use freeboard_json::Json;

use crate::console::{self, Input};
use crate::failure::{Failure, Outcome};
use crate::hooks::{self, claude_code, copilot, gemini, opencode};
use crate::install::HookedAgent;
use crate::settings::Settings;

pub(super) fn define(command: Command) -> Command {
    let hidden = |name: &'static str| Arg::new(name).long(name).hide(true);
    command
        .about(
            "Run as an agent's hook: replace output that the agent would truncate with a short view of it. \
             `install` sets this up",
        )
        .args([
            hidden("exit-status").value_parser(value_parser!(i32)),
            hidden("script").allow_hyphen_values(true),
            hidden("check").action(ArgAction::SetTrue),
        ])
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let agent = HookedAgent::of(settings.client).ok_or_else(|| {
        Failure::new("name the agent with --client: claude-code, gemini, opencode or copilot.")
    })?;
    if arguments.get_flag("check") {
        return console::print(hooks::check(settings)?);
    }
    if let Some(&status) = arguments.get_one::<i32>("exit-status") {
        let script = arguments.get_one::<String>("script").map_or("", String::as_str);
        claude_code::after_failure(settings, status, script);
        return Ok(ExitCode::SUCCESS);
    }
    if io::stdin().is_terminal() {
        return Err(Failure::new(
            "an agent runs this, with its hook's JSON as input. See `freeboard install`.",
        ));
    }
    let input = Input { path: None }.read()?;
    let payload =
        Json::parse(&input).map_err(|error| Failure::new(format!("the hook's input is {error}")))?;
    let answer = match agent {
        HookedAgent::ClaudeCode => claude_code::answer,
        HookedAgent::Gemini => gemini::answer,
        HookedAgent::OpenCode => opencode::answer,
        HookedAgent::Copilot => copilot::answer,
    };
    console::print(answer(settings, payload.root()).unwrap_or_default())
}
