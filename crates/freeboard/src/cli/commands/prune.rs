//! `freeboard prune`

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use freeboard_store::output_dirs::PruneEvent;
use freeboard_util::format::pluralize;

use crate::failure::{FINDINGS, Failure, Outcome};
use crate::settings::{RawValue, Settings, human_size};
use crate::{console, folders};

pub(super) fn define(command: Command) -> Command {
    command.about("Remove the oldest files of a folder until it is within a size limit").args([
        Arg::new("folder")
            .value_name("DIR")
            .required(true)
            .value_parser(value_parser!(OsString))
            .help("All files in it count, at any depth"),
        Arg::new("max-size")
            .long("max-size")
            .value_name("SIZE")
            .required(true)
            .allow_negative_numbers(true)
            .value_parser(|text: &str| RawValue::here(text).size())
            .help("Maximum total size of the files, such as 500MB"),
        Arg::new("dry-run")
            .long("dry-run")
            .action(ArgAction::SetTrue)
            .help("List what would be removed, and remove nothing"),
    ])
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let path = RawValue::here(arguments.get_one::<OsString>("folder").cloned().unwrap_or_default())
        .path()
        .map_err(Failure::new)?;
    let max_size = arguments.get_one("max-size").copied().unwrap_or(u64::MAX);
    let is_dry_run = arguments.get_flag("dry-run");
    let verb = if is_dry_run { "would remove" } else { "removed" };
    let on_event = |event: PruneEvent| match event {
        PruneEvent::Removed(path, len) => {
            console::print(format!("{verb} {} ({})\n", folders::printable_path(path), human_size(len))).ok();
        }
        other => folders::log_event(other),
    };
    let summary = folders::open(&path, max_size, &settings.output.pins, settings)?
        .prune(is_dry_run, &on_event)
        .map_err(Failure::new)?;
    console::print(format!(
        "In all, {verb} {} ({}), leaving {} ({} of {}).\n",
        pluralize(summary.removed_files, "file"),
        human_size(summary.removed_bytes),
        pluralize(summary.files, "file"),
        human_size(summary.bytes),
        human_size(max_size)
    ))?;
    Ok(if summary.failures > 0 { FINDINGS.into() } else { ExitCode::SUCCESS })
}
