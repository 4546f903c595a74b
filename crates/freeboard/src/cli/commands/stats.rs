//! `freeboard stats`

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use clap::{Arg, ArgMatches, Command};
use freeboard_store::stats::{Category, Counter, StatsEntry, sum_by_period};
use freeboard_util::format::{pluralize, thousands};
use serde_json::{Value, json};

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::report::{Row, Table, escaped, one_line, page};
use crate::settings::{Settings, human_size};

const DAY: u64 = 86_400;
/// The most days that a table shows.
const MAX_DAYS: usize = 31;

/// The bars of a table. Each is as long as the sum of its counters.
struct Chart {
    unit: &'static str,
    legend: &'static [(&'static str, &'static str)],
    bars: &'static [&'static [Counter]],
}

const CHARACTERS: Chart = Chart {
    unit: "Characters",
    legend: &[("result", "from the tools"), ("capped", "to the model, reads included")],
    bars: &[&[Counter::CharsIn], &[Counter::CharsOut, Counter::ReadChars]],
};
const REQUESTS: Chart = Chart {
    unit: "Requests",
    legend: &[("result", "all"), ("capped", "changed")],
    bars: &[&[Counter::Requests], &[Counter::ChangedRequests]],
};
const BYTES: Chart =
    Chart { unit: "Bytes", legend: &[("result", "removed")], bars: &[&[Counter::EvictedBytes]] };

#[derive(Debug, thiserror::Error)]
#[error("give a time such as 8h or 7d, or a date such as 2026-03-01")]
struct InvalidSince;

pub(super) fn define(command: Command) -> Command {
    command
        .about("Show how many tool results and requests were truncated, and how many files were removed")
        .args([
            Arg::new("since")
                .long("since")
                .value_name("WHEN")
                .value_parser(parse_since)
                .help("Count from this long ago or from this date, such as 8h, 7d or 2026-03-01 (UTC)"),
            Arg::new("format")
                .long("format")
                .value_name("FORMAT")
                .value_parser(["table", "json", "html"])
                .help("The format of the report")
                .default_value("table"),
        ])
}

/// Parses a date, or a length of time before now, into seconds since 1970.
fn parse_since(text: &str) -> Result<u64, InvalidSince> {
    let time = match humantime::parse_duration(text) {
        Ok(ago) => SystemTime::now().checked_sub(ago).unwrap_or(SystemTime::UNIX_EPOCH),
        Err(_) => humantime::parse_rfc3339_weak(text)
            .or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")))
            .map_err(|_| InvalidSince)?,
    };
    Ok(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs()))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let store = settings.store()?;
    let unreadable = |error| Failure::new(format!("cannot read {}: {error}", store.root().display()));
    let mut entries = store.read_stats().map_err(unreadable)?;
    let usage = store.usage().map_err(unreadable)?;
    entries.retain(|entry| arguments.get_one::<u64>("since").is_none_or(|since| entry.time >= *since));
    let stats = StatsReport::new(entries);
    let disk = format!(
        "The store, {}, has {} in {} of its {}.",
        store.root().display(),
        pluralize(usage.entries, "result"),
        human_size(usage.disk_bytes),
        human_size(store.max_size())
    );
    let tables = stats.tables().into_iter().filter(|(_, table)| !table.rows.is_empty());
    let empty_note = if stats.totals.is_empty() {
        "Nothing has been recorded in this store for this period.\n"
    } else {
        ""
    };
    console::print(match arguments.get_one::<String>("format").map(String::as_str) {
        Some("json") => {
            let mut report = stats.json();
            report["store"] = json!({"entries": usage.entries, "disk_bytes": usage.disk_bytes, "max_bytes": store.max_size()});
            format!("{report:#}\n")
        }
        Some("html") => {
            let sections = tables.map(|(title, table)| format!("<h2>{title}</h2>\n{}", table.html()));
            page(
                "freeboard stats",
                &format!("<p>{empty_note}{}</p>\n{}", escaped(&disk), String::from_iter(sections)),
            )
        }
        _ => {
            format!("{}{empty_note}{disk}\n", String::from_iter(tables.map(|(_, table)| table.text() + "\n")))
        }
    })
}

struct StatsReport {
    /// One for each name, the largest first.
    totals: Vec<StatsEntry>,
    /// One for each day, of all tools together, with the date for a name.
    days: Vec<StatsEntry>,
}

impl StatsReport {
    fn new(entries: Vec<StatsEntry>) -> Self {
        let tools = entries.iter().filter(|entry| entry.category == Category::Tool).cloned();
        let dated = tools.map(|mut entry| {
            entry.server.clear();
            entry.name = date(entry.time);
            entry
        });
        let days = sum_by_period(dated, DAY);
        let mut totals = sum_by_period(entries, u64::MAX);
        totals.sort_by_key(|entry| {
            Reverse(entry.count(match entry.category {
                Category::Tool => Counter::CharsIn,
                Category::Model => Counter::Requests,
                Category::Evictions => Counter::EvictedFiles,
            }))
        });
        Self { totals, days }
    }

    fn totals_of(&self, category: Category) -> impl Iterator<Item = &StatsEntry> {
        self.totals.iter().filter(move |entry| entry.category == category)
    }

    fn json(&self) -> Value {
        let list =
            |category| Value::from_iter(self.totals_of(category).map(|entry| entry_json(entry, "name")));
        json!({
            "version": 1,
            "tools": list(Category::Tool),
            "days": Value::from_iter(self.days.iter().map(|day| entry_json(day, "date"))),
            "models": list(Category::Model),
            "evictions": list(Category::Evictions),
        })
    }

    /// Each table with its title.
    fn tables(&self) -> [(&str, Table); 4] {
        use Category::{Evictions, Model, Tool};
        let days = &self.days[self.days.len().saturating_sub(MAX_DAYS)..];
        [
            ("Tools", table(&["server", "tool"], Tool, self.totals_of(Tool), &CHARACTERS)),
            ("Days", table(&["day (UTC)"], Tool, days.iter(), &CHARACTERS)),
            ("Models", table(&["model"], Model, self.totals_of(Model), &REQUESTS)),
            ("Evictions", table(&["evicted from"], Evictions, self.totals_of(Evictions), &BYTES)),
        ]
    }
}

/// The day of `time` in UTC, such as 2026-03-01.
fn date(time: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(time.min(u32::MAX.into()));
    humantime::format_rfc3339_seconds(time).to_string()[..10].to_owned()
}

fn entry_json(entry: &StatsEntry, name_key: &str) -> Value {
    let mut object = json!({});
    if !entry.server.is_empty() {
        object["server"] = json!(entry.server);
    }
    object[name_key] = json!(entry.name);
    for counter in entry.category.counters() {
        object[counter.spec().json_key] = json!(entry.count(counter));
    }
    object
}

/// One row for each entry. `name_titles` head the name's column, and the server's before it if there are two.
fn table<'a>(
    name_titles: &[&'static str],
    category: Category,
    entries: impl Iterator<Item = &'a StatsEntry>,
    chart: &Chart,
) -> Table {
    let row = |entry: &StatsEntry| {
        let mut cells = Vec::new();
        if name_titles.len() > 1 {
            cells.push(one_line(&entry.server, 70));
        }
        cells.push(one_line(&entry.name, 70));
        cells.extend(category.counters().map(|counter| thousands(entry.count(counter) as usize)));
        let sum = |counters: &&[Counter]| {
            counters.iter().map(|&counter| entry.count(counter)).fold(0, u64::saturating_add) as usize
        };
        Row { cells, bars: chart.bars.iter().map(sum).collect(), class: "" }
    };
    let counter_titles = category.counters().map(|counter| counter.spec().json_key.replace('_', " "));
    let columns = Vec::from_iter(name_titles.iter().map(|&title| title.into()).chain(counter_titles));
    Table {
        numbers: name_titles.len()..columns.len(),
        columns,
        unit: chart.unit,
        legend: chart.legend,
        rows: entries.map(row).collect(),
    }
}
