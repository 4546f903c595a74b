//! `freeboard replay`

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::fit;
use crate::clients::user_folders;
use crate::console;
use crate::failure::{Failure, Outcome};
use crate::replay::{Options, Progress, Source, Summary, find, play, read, report};
use crate::settings::Settings;
use crate::setup;

pub(super) fn define(command: Command) -> Command {
    let paths = Arg::new("paths").value_name("PATH").num_args(0..).value_parser(value_parser!(PathBuf));
    let last = Arg::new("last").long("last").value_name("N").value_parser(value_parser!(u32).range(1..));
    let no_cap = Arg::new("no-cap").long("no-cap").action(ArgAction::SetTrue);
    let format =
        Arg::new("format").long("format").value_name("FORMAT").value_parser(["table", "json", "html"]);
    command
        .about("Show how tool results and history would have been truncated in your agents' past sessions")
        .args([
            paths.help(
                "A request's JSON, a transcript, a folder of them, or - for standard input \
                 [default: the transcripts of Claude Code, Codex, Gemini CLI and OpenCode]",
            ),
            last.help("Only the N transcripts that were written last"),
            no_cap.help("Leave tool results whole until a request has to be truncated"),
            format.help("The format of the report").default_value("table"),
        ])
        .args(fit::target_arguments())
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let options = Options {
        settings: setup::fit_settings(settings)?,
        shell: setup::shell_call_syntax(settings),
        target: fit::target(arguments),
        caps_results: !arguments.get_flag("no-cap"),
    };
    let mut summary = Summary::default();
    let paths = Vec::from_iter(arguments.get_many::<PathBuf>("paths").into_iter().flatten().cloned());
    let mut found = if paths.is_empty() {
        find::in_home(&user_folders()?, &mut summary.notes)
    } else {
        find::at(&paths, &mut summary.notes)?
    };
    if let Some(&last) = arguments.get_one::<u32>("last") {
        found.drain(..found.len().saturating_sub(last as usize));
    }

    let mut progress = Progress::new(found.len());
    let mut loader = find::Loader::new(&found);
    for (index, source) in found.iter().enumerate() {
        progress.start(index);
        let transcript = loader.load(index).and_then(|bytes| read(&bytes, &options.target));
        let played = transcript.and_then(|transcript| {
            let total = transcript.requests.len();
            let steps = play(&transcript, &options, &mut |done| progress.advance(done, total))?;
            summary.add(source.name(), &transcript, &steps);
            Ok(())
        });
        if let Err(error) = played {
            if matches!(source, Source::Named(_)) && found.len() == 1 {
                return Err(Failure::new(format!("cannot replay {}: {error}", source.name())));
            }
            summary.notes.push(format!("Skipped {}: {error}", source.name()));
        }
    }
    drop(progress);

    if summary.sessions.is_empty() {
        let cause = if paths.is_empty() {
            "found no session of Claude Code, Codex, Gemini CLI or OpenCode in your home folder."
        } else {
            "found no request to a model there."
        };
        let advice = format!("{cause} Name a transcript, or a file with the JSON of a request.");
        return Err(Failure::new([vec![advice], report::notes(&summary)].concat().join("\n")));
    }
    console::print(match arguments.get_one::<String>("format").map(String::as_str) {
        Some("json") => report::json(&summary),
        Some("html") => report::html(&summary),
        _ => report::text(&summary),
    })
}
