//! The report of a replay: for a terminal, as a page, or as JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use freeboard_util::format::{pluralize, thousands};
use serde_json::{Value, json};

use super::player::{CACHE_READ_PRICE, CLAUDE_CACHE_WRITE_PRICE, Change};
use super::summary::{Results, Session, Summary, Totals};
use crate::report::{LineChart, Row, Series, Table, escaped, one_line, page};

const MAX_ROWS: usize = 12;
const MAX_CHARTS: usize = 6;
const MAX_NOTES: usize = 20;
/// The characters of a name in a table.
const MAX_NAME_LEN: usize = 44;
const LEGEND: &[(&str, &str)] = &[("result", "before"), ("capped", "after")];
const CAVEAT: &str = "A replay cannot know what the agent would have done differently. It might have read a stored \
                      result again, taken more turns or fewer, or not have compacted where it did.";

pub(crate) fn text(summary: &Summary) -> String {
    let tables = tables(summary).into_iter().map(|(title, table)| format!("{title}\n{}\n", table.text()));
    format!(
        "{}{}\n\n{}\n{}\n",
        String::from_iter(tables),
        findings(summary).join("\n"),
        totals_table(&summary.totals).text(),
        remarks(summary).join("\n")
    )
}

pub(crate) fn html(summary: &Summary) -> String {
    let paragraphs = |lines: Vec<String>| {
        String::from_iter(lines.iter().map(|line| format!("<p>{}</p>\n", escaped(line))))
    };
    let mut body = paragraphs(findings(summary)) + &totals_table(&summary.totals).html();
    body += &format!(
        "<p><b>{CAVEAT}</b></p>\n<h2>The context over time{}</h2>\n",
        largest_of(MAX_CHARTS, summary.sessions.len())
    );
    for session in largest_sessions(summary).into_iter().take(MAX_CHARTS) {
        body += &format!("<h3>{}</h3>\n{}", escaped(&one_line(&session.name, 300)), chart(session).html());
    }
    for (title, table) in tables(summary) {
        body += &format!("<h2>{title}</h2>\n{}", table.html());
    }
    let remarks = remarks(summary).into_iter().filter(|remark| remark != CAVEAT).collect();
    page("freeboard replay", &format!("{body}<h2>Notes</h2>\n{}", paragraphs(remarks)))
}

pub(crate) fn json(summary: &Summary) -> String {
    let results = |by_name| {
        Value::from_iter(largest_results(by_name).into_iter().map(|(name, results)| {
            json!({
                "name": name,
                "results": results.count,
                "capped": results.capped,
                "largest": results.largest,
                "tokens_before": results.tokens.before,
                "tokens_after": results.tokens.after,
            })
        }))
    };
    let sessions = largest_sessions(summary).into_iter().map(|session| {
        with_totals(
            json!({"name": session.name, "agent": session.agent, "model": session.model}),
            &session.totals,
        )
    });
    let mut report = with_totals(json!({"version": 1}), &summary.totals);
    report["tools"] = results(&summary.tools);
    report["commands"] = results(&summary.commands);
    report["sessions"] = sessions.collect();
    report["notes"] = json!([explanations(summary), summary.notes.clone()].concat());
    format!("{report:#}\n")
}

fn with_totals(mut object: Value, totals: &Totals) -> Value {
    let billed = rounded(totals.billed);
    let figures = [
        ("requests", totals.requests),
        ("cuts", totals.cuts),
        ("capped", totals.results.capped),
        ("tokens_before", totals.tokens.before),
        ("tokens_after", totals.tokens.after),
        ("billed_before", billed.before),
        ("billed_after", billed.after),
        ("results", totals.results.count),
        ("most_stubs", totals.removed.stubs),
        ("most_views", totals.removed.views),
        ("turns_removed", totals.removed.turns),
        ("too_large", totals.too_large),
    ];
    for (key, figure) in figures {
        object[key] = figure.into();
    }
    object
}

fn findings(summary: &Summary) -> Vec<String> {
    let Totals { requests, cuts, too_large, removed, results, billed, .. } = &summary.totals;
    let mut lines = vec![
        format!(
            "Replayed {} of {}.",
            pluralize(*requests, "request"),
            pluralize(summary.sessions.len(), "session")
        ),
        format!("Capped: {} of {}.", thousands(results.capped), pluralize(results.count, "tool result")),
    ];
    lines.push(match cuts {
        0 => "Cut: nothing.".into(),
        _ => format!(
            "Cut: {}, which left up to {} and {} in a request and removed {}.",
            pluralize(*cuts, "time"),
            pluralize(removed.stubs, "stub"),
            pluralize(removed.views, "view"),
            pluralize(removed.turns, "turn")
        ),
    });
    if *too_large > 0 {
        lines.push(format!(
            "Too large even after a cut: {}, counted at the smallest size. Raise --window or lower --reserve.",
            pluralize(*too_large, "request")
        ));
    }
    if billed.after.round() > billed.before.round() {
        lines.push(
            "With these settings the input would have cost more, since the cache misses after each cut."
                .into(),
        );
    }
    lines
}

/// What the figures rest on.
fn explanations(summary: &Summary) -> Vec<String> {
    let mut lines = vec![
        CAVEAT.into(),
        format!(
            "By cache prices, a token that repeats the start of the request before counts {CACHE_READ_PRICE}, and any \
             other 1, or {CLAUDE_CACHE_WRITE_PRICE} for Claude. The cache is taken never to expire."
        ),
    ];
    if let (reported @ 1.., estimated) = summary.reported {
        lines.push(format!(
            "Tokens are estimates. Where the transcripts have the provider's own count, it is {} and ours is {}.",
            thousands(reported),
            thousands(estimated)
        ));
    }
    if summary.unrecorded > 0 {
        lines.push(format!(
            "Where a transcript lacks the system prompt or the tools, their size comes from the provider's first \
             count: up to {} a request.",
            pluralize(summary.unrecorded, "token")
        ));
    }
    if summary.without_prompt > 0 {
        lines.push(format!(
            "The system prompt or the tools of {} are not in the transcripts, and are left out.",
            pluralize(summary.without_prompt, "request")
        ));
    }
    lines.extend(summary.unknown_models.iter().map(|model| {
        let model = if model.is_empty() { "the model".into() } else { format!("{:?}", one_line(model, 100)) };
        format!("The window of {model} is not known. Give it with --window.")
    }));
    lines
}

/// The first of the notes on what was skipped.
pub(crate) fn notes(summary: &Summary) -> Vec<String> {
    let more = summary.notes.len().saturating_sub(MAX_NOTES);
    let more = (more > 0).then(|| format!("--format json has {}.", pluralize(more, "more note")));
    summary.notes.iter().take(MAX_NOTES).map(|note| one_line(note, 1000)).chain(more).collect()
}

fn remarks(summary: &Summary) -> Vec<String> {
    [explanations(summary), notes(summary)].concat()
}

/// The tables that have rows, each with its title.
fn tables(summary: &Summary) -> Vec<(String, Table)> {
    let all = [
        ("Tools", summary.tools.len(), results_table("tool", &summary.tools)),
        ("Shell commands", summary.commands.len(), results_table("command", &summary.commands)),
        ("Sessions", summary.sessions.len(), sessions_table(summary)),
    ];
    let filled = all.into_iter().filter(|(_, len, _)| *len > 0);
    filled.map(|(title, len, table)| (format!("{title}{}", largest_of(MAX_ROWS, len)), table)).collect()
}

fn largest_of(shown: usize, all: usize) -> String {
    if all > shown { format!(" (the largest {shown} of {})", thousands(all)) } else { String::new() }
}

fn totals_table(totals: &Totals) -> Table {
    let row = |label: &str, tokens: Change<usize>| {
        row(
            &[label.into(), thousands(tokens.before), thousands(tokens.after), percent_change(tokens)],
            tokens,
        )
    };
    let rows = vec![row("plain", totals.tokens), row("by cache prices", rounded(totals.billed))];
    table(&["input tokens", "before", "after", "change"], 1, "Tokens of all requests", rows)
}

fn results_table(title: &str, by_name: &BTreeMap<String, Results>) -> Table {
    let rows = largest_results(by_name).into_iter().take(MAX_ROWS).map(|(name, results)| {
        let name = if name.is_empty() { "(unknown)".into() } else { one_line(name, MAX_NAME_LEN) };
        let Results { count, capped, largest, tokens } = *results;
        let figures = [count, capped, largest, tokens.before, tokens.after].map(thousands);
        row(&[&[name], &figures[..]].concat(), tokens)
    });
    let columns = [title, "results", "capped", "largest", "tokens", "after caps"];
    table(&columns, 1, "Tokens of results, each counted once", rows.collect())
}

fn sessions_table(summary: &Summary) -> Table {
    let rows = largest_sessions(summary).into_iter().take(MAX_ROWS).map(|session| {
        let totals = &session.totals;
        let file_name = session.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let names = [one_line(file_name, MAX_NAME_LEN), one_line(&session.model, MAX_NAME_LEN)];
        let figures =
            [totals.requests, totals.results.capped, totals.cuts, totals.tokens.before].map(thousands);
        let changes = [totals.tokens, rounded(totals.billed)].map(percent_change);
        row(&[&names[..], &figures, &changes].concat(), totals.tokens)
    });
    let columns = ["session", "model", "requests", "capped", "cuts", "tokens", "plain", "by cache prices"];
    table(&columns, 2, "Tokens of all requests", rows.collect())
}

fn table(columns: &[&str], first_number: usize, unit: &'static str, rows: Vec<Row>) -> Table {
    let numbers = first_number..columns.len();
    Table {
        columns: columns.iter().map(|&title| title.into()).collect(),
        numbers,
        unit,
        legend: LEGEND,
        rows,
    }
}

fn row(cells: &[String], tokens: Change<usize>) -> Row {
    Row { cells: cells.into(), bars: vec![tokens.before, tokens.after], class: "" }
}

fn chart(session: &Session) -> LineChart {
    let context = || session.context.iter();
    let mut series = vec![
        Series {
            class: "result",
            label: "before",
            values: context().map(|(tokens, _)| tokens.before).collect(),
        },
        Series {
            class: "capped",
            label: "after",
            values: context().map(|(tokens, _)| tokens.after).collect(),
        },
    ];
    // A budget far above the lines would press them flat.
    let highest = context().map(|(tokens, _)| tokens.before).max().unwrap_or(0);
    let budgets =
        context().map(|(_, budget)| budget.filter(|budget| budget / 2 <= highest)).collect::<Option<_>>();
    series.extend(budgets.map(|values| Series { class: "definition", label: "budget", values }));
    LineChart { unit: "Input tokens", step: "request", series }
}

fn largest_results(by_name: &BTreeMap<String, Results>) -> Vec<(&String, &Results)> {
    let mut all = Vec::from_iter(by_name);
    all.sort_by_key(|(_, results)| Reverse(results.tokens.before));
    all
}

fn largest_sessions(summary: &Summary) -> Vec<&Session> {
    let mut all = Vec::from_iter(&summary.sessions);
    all.sort_by_key(|session| Reverse(session.totals.tokens.before));
    all
}

fn rounded(billed: Change<f64>) -> Change<usize> {
    Change { before: billed.before.round() as usize, after: billed.after.round() as usize }
}

fn percent_change(Change { before, after }: Change<usize>) -> String {
    if before == after {
        return "0%".into();
    }
    format!("{:+.1}%", 100.0 * (after as f64 - before as f64) / before.max(1) as f64)
}
