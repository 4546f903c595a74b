//! `freeboard store`

use std::io;

use clap::{ArgMatches, Command};
use freeboard_store::Store;
use freeboard_util::format::{pluralize, thousands};

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::settings::{Settings, human_size};

pub(super) fn define(command: Command) -> Command {
    command.about("Show where the store is and what it takes").subcommands([
        Command::new("list").about("List the stored results, the most recently used first"),
        Command::new("clear").about("Remove all stored results"),
    ])
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let store = settings.store()?;
    store.expire().ok();
    let place = settings.store_bucket.clone().unwrap_or_else(|| store.root().display().to_string());
    let report = match arguments.subcommand_name() {
        Some("list") => list(&store),
        Some("clear") => clear(&store),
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
        let last_used = humantime::format_rfc3339_seconds(entry.last_used.max(std::time::UNIX_EPOCH));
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
