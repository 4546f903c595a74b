//! `freeboard store`

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use clap::{Arg, ArgAction, ArgMatches, Command};
use freeboard_fit::{LearnedLimits, ListedLimits, StoreArchive, clear_learned_limits, learned_limits};
use freeboard_store::Store;
use freeboard_util::format::{pluralize, thousands};
use freeboard_util::unix_time;

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::settings::{Settings, human_size};

pub(super) fn define(command: Command) -> Command {
    command.about("Show the store's location and disk usage").subcommands([
        Command::new("list").about("List the stored results, the most recently used first"),
        Command::new("clear").about("Remove all stored results"),
        Command::new("limits")
            .about("List the limits that `freeboard llm` has learned from providers' errors")
            .arg(
                Arg::new("clear")
                    .long("clear")
                    .action(ArgAction::SetTrue)
                    .help("Remove the learned limits, and nothing else"),
            ),
    ])
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let store = settings.store()?;
    store.expire().ok();
    let place = settings.store_bucket.clone().unwrap_or_else(|| store.root().display().to_string());
    let report = match arguments.subcommand() {
        Some(("list", _)) => list(&store),
        Some(("clear", _)) => clear(&store),
        Some(("limits", flags)) if flags.get_flag("clear") => clear_limits(&store),
        Some(("limits", _)) => Ok(list_limits(&store)),
        _ => summary(&store, &place),
    };
    console::print(report.map_err(|error| Failure::new(format!("the store in {place}: {error}")))?)
}

fn summary(store: &Store, place: &str) -> io::Result<String> {
    let usage = store.usage()?;
    let budget = Some(store.bucket_max_size().unwrap_or(store.max_size())).filter(|&size| size < u64::MAX);
    let used = human_size(usage.disk_bytes);
    let budget = budget.map_or("no budget".into(), human_size);
    let max_age = store.max_age().map_or("none".into(), |age| humantime::format_duration(age).to_string());
    Ok(format!(
        "location  {place}\nresults   {}\ndisk      {used} of {budget}\nmax age   {max_age}\n",
        thousands(usage.entries)
    ))
}

fn list(store: &Store) -> io::Result<String> {
    let lines = store.list()?.into_iter().map(|entry| {
        let last_used = humantime::format_rfc3339_seconds(entry.last_used.max(UNIX_EPOCH));
        let call = format!("{} {}", entry.origin.name(), entry.origin.arguments());
        format!("{}  {:>10}  {last_used}  {}\n", entry.handle, human_size(entry.len), call.trim_end())
    });
    Ok(lines.collect())
}

fn clear(store: &Store) -> io::Result<String> {
    let before = store.usage()?;
    store.clear()?;
    let freed = before.disk_bytes.saturating_sub(store.usage()?.disk_bytes);
    Ok(format!("Removed {} ({}).\n", pluralize(before.entries, "stored result"), human_size(freed)))
}

fn list_limits(store: &Store) -> String {
    let all = learned_limits(&StoreArchive::new(store.clone()), unix_time());
    if all.is_empty() {
        return "No limits have been learned.\n".into();
    }
    all.iter().map(|(entry, limits)| limits_line(entry, limits)).collect()
}

fn limits_line(entry: &ListedLimits, limits: &LearnedLimits) -> String {
    let figures = [
        (limits.window, "tokens in the context window"),
        (limits.prompt, "tokens in a prompt"),
        (limits.bytes, "bytes"),
        (limits.images, "images"),
    ];
    let figures =
        figures.iter().filter_map(|(figure, unit)| Some(format!("{} {unit}", thousands((*figure)?))));
    let notes = [
        (entry.is_for_one_conversation, "for one conversation"),
        (limits.is_unconfirmed, "not confirmed yet"),
    ];
    let notes = notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned());
    let learned_at = UNIX_EPOCH + Duration::from_secs(limits.learned_at.min(unix_time()));
    format!(
        "{}  {}  {}  {}\n",
        humantime::format_rfc3339_seconds(learned_at),
        entry.owner.upstream,
        if entry.owner.model.is_empty() { "-" } else { &entry.owner.model },
        Vec::from_iter(figures.chain(notes)).join(", ")
    )
}

fn clear_limits(store: &Store) -> io::Result<String> {
    // Each is read afresh, since an archive holds in memory what it could not write.
    let count = || learned_limits(&StoreArchive::new(store.clone()), unix_time()).len();
    let before = count();
    clear_learned_limits(&StoreArchive::new(store.clone()), unix_time());
    match count() {
        0 => Ok(format!("Forgot {}.\n", pluralize(before, "learned limit"))),
        _ => Err(io::Error::other(
            "the limits cannot be overwritten. Check that it is writable and the disk is not full",
        )),
    }
}
