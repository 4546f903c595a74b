//! A sweep, for people and for programs. All that a server said stays text in each.

use std::fmt::Write;

use freeboard_util::format::{pluralize, thousands};
use serde::Serialize;

use crate::report::{Table, escaped, one_line, page};
use crate::sweep::Sweep;
use crate::sweep::row::{Row, Status};

const COLUMNS: [&str; 8] = [
    "tool",
    "definition",
    "chars",
    "tokens",
    "ms",
    "compact saves",
    "behind freeboard",
    "heaviest fields, or why not called",
];
/// The columns between the first and this one hold numbers.
const LAST_COLUMN: usize = COLUMNS.len() - 1;

/// One line on the whole sweep.
pub(crate) fn summary(sweep: &Sweep) -> String {
    format!(
        "Swept: called {} of {}. All definitions take {}. {}.",
        sweep.called,
        pluralize(sweep.listed, "tool"),
        pluralize(sweep.definition_tokens, "token"),
        pluralize(findings(sweep).count(), "finding")
    )
}

/// The report for programs, and as a baseline.
pub(crate) fn json(sweep: &Sweep) -> String {
    #[derive(Serialize)]
    struct Report<'a> {
        version: u8,
        #[serde(flatten)]
        sweep: &'a Sweep,
    }
    serde_json::to_string_pretty(&Report { version: 1, sweep }).unwrap_or_default() + "\n"
}

/// The report for a terminal.
pub(crate) fn table(sweep: &Sweep) -> String {
    let mut text = results_table(sweep).text();
    text.extend(findings(sweep).map(|[tool, kind, detail]| format!("\n{tool}: {kind}: {detail}")));
    format!("{}\n\n{}\n", text.trim_end(), summary(sweep))
}

/// The report for a pull request.
pub(crate) fn markdown(sweep: &Sweep) -> String {
    // Within a code span nothing links, mentions or formats.
    let code = |text: &str| {
        if text.is_empty() {
            String::new()
        } else {
            format!("`{}`", text.replace('`', "'").replace('|', "¦"))
        }
    };
    let mut text = format!("{}\n\n", summary(sweep));
    text.extend(
        findings(sweep)
            .map(|[tool, kind, detail]| format!("- **{kind}** in {}: {}\n", code(&tool), code(&detail))),
    );
    text = format!(
        "{}\n\n| {} |\n|---|{}---|\n",
        text.trim_end(),
        COLUMNS.join(" | "),
        "--:|".repeat(LAST_COLUMN - 1)
    );
    for mut row in sweep.rows.iter().map(cells) {
        row[0] = code(&row[0]);
        row[LAST_COLUMN] = code(&row[LAST_COLUMN]);
        writeln!(text, "| {} |", row.join(" | ")).ok();
    }
    text
}

/// The report for a browser.
pub(crate) fn html(sweep: &Sweep) -> String {
    let findings = findings(sweep).map(|[tool, kind, detail]| {
        format!("<li><b>{kind}</b> in <code>{}</code>: {}</li>\n", escaped(&tool), escaped(&detail))
    });
    let summary = escaped(&summary(sweep));
    let findings = String::from_iter(findings);
    page(
        "freeboard sweep",
        &format!(
            "<p>{summary}</p>\n<ul class=\"findings\">\n{findings}</ul>\n{}",
            results_table(sweep).html()
        ),
    )
}

fn results_table(sweep: &Sweep) -> Table {
    let row = |row: &Row| crate::report::Row {
        cells: cells(row).into(),
        bars: vec![row.tokens, row.capped_tokens, row.definition_tokens],
        class: match (row.findings.is_empty(), row.status) {
            (false, _) => "faulty",
            (true, Status::Called) => "",
            (true, _) => "uncalled",
        },
    };
    let legend =
        &[("result", "the result"), ("capped", "behind freeboard"), ("definition", "the definition")];
    Table {
        columns: COLUMNS.map(String::from).into(),
        numbers: 1..LAST_COLUMN,
        unit: "Tokens",
        legend,
        rows: sweep.rows.iter().map(row).collect(),
    }
}

/// Tells the calls of one tool apart.
fn label(row: &Row) -> String {
    let which = row.id.clone().or((row.call > 1).then(|| format!("call {}", row.call)));
    one_line(&row.name, 70) + &which.map(|which| format!(" ({})", one_line(&which, 30))).unwrap_or_default()
}

fn cells(row: &Row) -> [String; COLUMNS.len()] {
    let measured =
        |number: usize| if row.status == Status::Called { thousands(number) } else { String::new() };
    let fields = row.heaviest.iter().map(|field| format!("{} {}%", one_line(&field.path, 50), field.percent));
    let remark = match (row.status, &row.reason) {
        (Status::Skipped, Some(reason)) => format!("skipped: {reason}"),
        (_, Some(reason)) => format!("not called: {}", one_line(reason, 160)),
        (_, None) => Vec::from_iter(fields).join(", "),
    };
    let [chars, tokens, time, saved, capped] =
        [row.chars, row.tokens, row.milliseconds as usize, row.compact_saves, row.capped_tokens]
            .map(measured);
    [label(row), thousands(row.definition_tokens), chars, tokens, time, saved, capped, remark]
}

/// The tool, the kind and the detail of each.
fn findings(sweep: &Sweep) -> impl Iterator<Item = [String; 3]> {
    sweep.rows.iter().flat_map(|row| {
        row.findings
            .iter()
            .map(|finding| [label(row), <&str>::from(finding.kind).into(), one_line(&finding.detail, 2200)])
    })
}
