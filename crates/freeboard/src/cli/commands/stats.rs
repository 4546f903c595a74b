//! `freeboard stats`

use std::time::{Duration, SystemTime};

use clap::{Arg, ArgMatches, Command};
use freeboard_store::stats::{Counts, Entry, Subject, summed};
use freeboard_util::format::{pluralize, thousands};
use serde_json::{Map, Value, json};

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::report::{Row, Sheet, escaped, one_line, page};
use crate::settings::{Settings, human_size};

const DAY: u64 = 86_400;
const TOOL_KEYS: [&str; 6] = ["calls", "capped", "chars_in", "chars_out", "reads", "chars_read"];
const MODEL_KEYS: [&str; 5] = ["requests", "changed", "cuts", "retries", "summaries"];
const EVICTION_KEYS: [&str; 2] = ["files", "bytes"];
const SIZES: &[(&str, &str)] = &[("result", "from the tools"), ("capped", "to the model, reads included")];

pub(super) fn define(command: Command) -> Command {
    command.about("Show what the proxies have capped, cut and evicted").args([
        Arg::new("since")
            .long("since")
            .value_name("WHEN")
            .value_parser(moment)
            .help("Such as 8h, 7d or 2026-03-01 (UTC)"),
        Arg::new("format")
            .long("format")
            .value_name("FORMAT")
            .value_parser(["table", "json", "html"])
            .help("Of the report")
            .default_value("table"),
    ])
}

/// In seconds since 1970.
fn moment(text: &str) -> Result<u64, String> {
    let ago = humantime::parse_duration(text).ok();
    let time = ago.map(|ago| SystemTime::now().checked_sub(ago).unwrap_or(SystemTime::UNIX_EPOCH));
    let time = time.or_else(|| {
        [text.into(), format!("{text} 00:00:00")]
            .iter()
            .find_map(|it: &String| humantime::parse_rfc3339_weak(it).ok())
    });
    let time = time.ok_or("give a time such as 8h or 7d, or a date such as 2026-03-01")?;
    Ok(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs()))
}

pub(super) fn run(arguments: &ArgMatches, settings: &Settings) -> Outcome {
    let store = settings.store()?;
    let unreadable = |error| Failure::new(format!("cannot read {}: {error}", store.root().display()));
    let (mut entries, usage) = (store.entries().map_err(unreadable)?, store.usage().map_err(unreadable)?);
    entries.retain(|entry| arguments.get_one::<u64>("since").is_none_or(|since| entry.time >= *since));
    let stats = Stats::of(entries);
    let disk = format!(
        "The store, {}, has {} in {} of its {}.",
        store.root().display(),
        pluralize(usage.entries, "result"),
        human_size(usage.disk_bytes),
        human_size(store.max_size())
    );
    let sheets = stats.sheets().into_iter().filter(|(_, sheet)| !sheet.rows.is_empty());
    let nothing =
        if stats.totals.is_empty() { "No proxy has recorded anything here in that time.\n" } else { "" };
    console::print(match arguments.get_one::<String>("format").map(String::as_str) {
        Some("json") => {
            let mut report = stats.json();
            report["store"] = json!({"entries": usage.entries, "disk_bytes": usage.disk_bytes, "max_bytes": store.max_size()});
            format!("{report:#}\n")
        }
        Some("html") => {
            let sections = sheets.map(|(title, sheet)| format!("<h2>{title}</h2>\n{}", sheet.html()));
            page(
                "freeboard stats",
                &format!("<p>{nothing}{}</p>\n{}", escaped(&disk), String::from_iter(sections)),
            )
        }
        _ => format!("{}{nothing}{disk}\n", String::from_iter(sheets.map(|(_, sheet)| sheet.text() + "\n"))),
    })
}

struct Stats {
    /// One for each name, the largest first.
    totals: Vec<Entry>,
    /// One for each day, of all tools together, with the date for a name.
    days: Vec<Entry>,
}

impl Stats {
    fn of(entries: Vec<Entry>) -> Self {
        let date = |time: u64| {
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(time.min(u32::MAX.into()));
            humantime::format_rfc3339_seconds(time).to_string()[..10].to_owned()
        };
        let calls = entries.iter().filter(|entry| entry.subject == Subject::Tool);
        let days =
            summed(calls.map(|entry| Entry { server: String::new(), name: date(entry.time), ..*entry }), DAY);
        let mut totals = summed(entries, u64::MAX);
        totals.sort_by_key(|entry| {
            std::cmp::Reverse(entry.counts[if entry.subject == Subject::Tool { 2 } else { 0 }])
        });
        Self { totals, days }
    }

    fn about(&self, subject: Subject) -> impl Iterator<Item = &Entry> {
        self.totals.iter().filter(move |entry| entry.subject == subject)
    }

    fn json(&self) -> Value {
        let object = |entry: &Entry, name_key: &str, keys: &[&str]| {
            let server = (!entry.server.is_empty()).then(|| ("server".into(), json!(entry.server)));
            let counts = keys.iter().zip(entry.counts).map(|(key, count)| (key.to_string(), json!(count)));
            Value::from(Map::from_iter(
                server.into_iter().chain([(name_key.into(), json!(entry.name))]).chain(counts),
            ))
        };
        let list = |subject, keys: &[&str]| {
            Value::from_iter(self.about(subject).map(|entry| object(entry, "name", keys)))
        };
        json!({
            "version": 1,
            "tools": list(Subject::Tool, &TOOL_KEYS),
            "days": Value::from_iter(self.days.iter().map(|day| object(day, "date", &TOOL_KEYS))),
            "models": list(Subject::Model, &MODEL_KEYS),
            "evictions": list(Subject::Evictions, &EVICTION_KEYS),
        })
    }

    fn sheets(&self) -> [(&str, Sheet); 4] {
        let sheet = |entries: Vec<&Entry>, columns: &'static [&str], bars: fn(Counts) -> Vec<u64>| {
            let first = if columns[0] == "server" { 2 } else { 1 };
            let row = |entry: &Entry| {
                let names =
                    [&entry.server, &entry.name].into_iter().skip(2 - first).map(|name| one_line(name, 70));
                let counts = entry.counts.iter().map(|&count| thousands(count as usize));
                let bars = bars(entry.counts).into_iter().map(|size| size as usize).collect();
                Row { cells: names.chain(counts).take(columns.len()).collect(), bars, class: "" }
            };
            let rows = entries.into_iter().map(row).collect();
            Sheet { columns, numbers: first..columns.len(), unit: "Characters", legend: SIZES, rows }
        };
        let sizes: fn(Counts) -> Vec<u64> = |[_, _, into, out, _, read]| vec![into, out.saturating_add(read)];
        let tools = &["server", "tool", "calls", "capped", "chars in", "chars out", "reads", "chars read"];
        let days = &["day (UTC)", "calls", "capped", "chars in", "chars out", "reads", "chars read"];
        let models = &["model", "requests", "changed", "cuts", "retries", "summaries"];
        let models = sheet(self.about(Subject::Model).collect(), models, |counts| counts[..2].into());
        let evictions =
            sheet(self.about(Subject::Evictions).collect(), &["evicted from", "files", "bytes"], |it| {
                vec![it[1]]
            });
        [
            ("Tools", sheet(self.about(Subject::Tool).collect(), tools, sizes)),
            ("Days", sheet(self.days.iter().rev().take(31).rev().collect(), days, sizes)),
            (
                "Models",
                Sheet { unit: "Requests", legend: &[("result", "all"), ("capped", "changed")], ..models },
            ),
            ("Evictions", Sheet { unit: "Bytes", legend: &[("result", "removed")], ..evictions }),
        ]
    }
}
