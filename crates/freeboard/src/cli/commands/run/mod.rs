//! `freeboard run`

mod early_output;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitStatus;

use clap::{Arg, ArgAction, ArgMatches, Command};
use freeboard_engine::{CapOutcome, ResultPart, TextResult};
use freeboard_store::Origin;
use freeboard_util::MAX_MESSAGE_LEN;
use freeboard_util::format::{pluralize, shell_quote, truncate};
use freeboard_view::{RunStatus, View};

use super::cap;
use crate::capture::{CapturedStream, capture};
use crate::failure::{Failure, Outcome, exit_code};
use crate::settings::Settings;
use crate::{console, setup};
use early_output::{EarlyOutput, Mode};

pub(super) fn define(command: Command) -> Command {
    command
        .about("Run a command and print its output as the model would get it. Keeps its exit status")
        .override_usage("freeboard run [--live] [SETTINGS] -- <COMMAND>...")
        .arg(
            Arg::new("live")
                .long("live")
                .action(ArgAction::SetTrue)
                .help("Show the output as it comes, for a server or a command that may be killed"),
        )
        .arg(console::command_argument("The program and its arguments").required(true))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let command = console::command(arguments).ok_or_else(|| Failure::new("name a command after --"))?;
    let program = command.get_program().to_owned();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> =
        command.get_args().map(|word| shell_quote(&word.to_string_lossy()).into_owned()).collect();
    let origin = Origin::new(&name, &words.join(" "));
    let if_failed = settings.within(settings.client.map_or(&[], |client| client.shell.on_failure));

    let mode = if arguments.get_flag("live") {
        Mode::Live
    } else if io::stdout().is_terminal() || io::stderr().is_terminal() {
        Mode::Prompts
    } else {
        Mode::Off
    };
    let mut early = EarlyOutput::new(mode, if_failed.policies()?.of(&name).clone());
    let (status, streams) = capture(command, |streams| early.observe(streams))
        .map_err(|error| console::cannot_start(&program, &error))?;

    let settings = if status.success() { settings } else { &if_failed };
    let engine = setup::engine_for_shell(&cap::with_usable_store(settings))?;
    let [stdout, stderr] = &streams;
    let shown_name = truncate(origin.name(), 60);
    let mut parts = vec![
        part(stdout, &format!("{shown_name} printed")),
        part(stderr, &format!("To stderr, {shown_name} printed")),
    ];
    parts.sort_by_key(|part| std::cmp::Reverse(part.bytes.len()));
    parts.retain(|part| !part.bytes.is_empty());
    let measure = |view: &View| vec![vec![early.shown().into(), early.on_own_line(&console::printed(view))]];
    let result = TextResult::new(parts)
        .with_status(run_status(status))
        .with_complete(stdout.dropped + stderr.dropped == 0)
        .with_measure(&measure);
    let chars_out = match cap::cap_for_shell(&engine, &result, &origin, engine.policies().of(&name))? {
        CapOutcome::Unchanged => {
            early.print_rest(&streams)?;
            None
        }
        CapOutcome::Capped(capped) => {
            let view = early.on_own_line(&console::printed(&capped.view));
            console::print(&view)?;
            Some(early.shown().chars().count() + view.chars().count())
        }
    };
    let stats = engine.store().stats();
    stats.add_result(
        origin.name(),
        streams.iter().map(|stream| bytecount::num_chars(&stream.kept)).sum(),
        chars_out,
    );
    stats.flush();
    Ok(exit_code(status))
}

fn run_status(status: ExitStatus) -> Option<RunStatus> {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Some(RunStatus::Signalled(signal));
    }
    status.code().map(RunStatus::Exited)
}

fn part<'a>(stream: &'a CapturedStream, label: &str) -> ResultPart<'a> {
    let label = match stream.dropped {
        0 => label.into(),
        dropped => format!(
            "{label} over {} MiB, with the last {} not kept. Before that came",
            MAX_MESSAGE_LEN >> 20,
            pluralize(dropped, "byte")
        ),
    };
    ResultPart { label, bytes: (&stream.kept).into() }
}
