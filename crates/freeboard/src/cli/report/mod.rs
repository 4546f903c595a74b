//! Tables of figures, for a terminal or as a page with bars. A page escapes its cells; for a terminal, pass
//! text from outside through [`one_line`].

mod chart;

use std::fmt::Write;
use std::ops::Range;

use freeboard_util::format::truncate;

pub(crate) use chart::{LineChart, Series};

/// A table of figures.
#[derive(Debug, Default)]
pub(crate) struct Table {
    /// The titles of the columns.
    pub(crate) columns: Vec<String>,
    /// Which of them hold numbers.
    pub(crate) numbers: Range<usize>,
    /// What the bars measure.
    pub(crate) unit: &'static str,
    /// For each bar of a row, its class in the style sheet and what it shows.
    pub(crate) legend: &'static [(&'static str, &'static str)],
    /// The rows.
    pub(crate) rows: Vec<Row>,
}

/// One row of a [`Table`].
#[derive(Debug, Default)]
pub(crate) struct Row {
    /// One for each column.
    pub(crate) cells: Vec<String>,
    /// One for each entry of the legend.
    pub(crate) bars: Vec<usize>,
    /// The row's class in the style sheet.
    pub(crate) class: &'static str,
}

impl Table {
    /// Renders the table for a terminal, in aligned columns.
    pub(crate) fn text(&self) -> String {
        let titles = &self.columns;
        let rows = || [titles].into_iter().chain(self.rows.iter().map(|row| &row.cells));
        let width = |at: usize| rows().map(|cells| cells[at].chars().count()).max().unwrap_or(0);
        let widths = Vec::from_iter((0..titles.len()).map(width));
        let line = |cells: &Vec<String>| {
            let padded = cells.iter().zip(&widths).enumerate().map(|(at, (cell, &width))| {
                if self.numbers.contains(&at) { format!("{cell:>width$}") } else { format!("{cell:width$}") }
            });
            Vec::from_iter(padded).join("  ").trim_end().to_owned() + "\n"
        };
        rows().map(line).collect()
    }

    /// Renders the table for [`page`]. The bars stand before the first number, and share one scale.
    pub(crate) fn html(&self) -> String {
        let row_of = |tag: &str, cells: &mut dyn Iterator<Item = &str>, bars: &str| {
            let cell = |(at, text): (usize, &str)| {
                let class = if self.numbers.contains(&at) { " class=\"number\"" } else { "" };
                let bars =
                    (at == self.numbers.start).then(|| format!("<{tag} class=\"bars\">{bars}</{tag}>"));
                format!("{}<{tag}{class}>{}</{tag}>", bars.unwrap_or_default(), escaped(text))
            };
            String::from_iter(cells.enumerate().map(cell))
        };
        let legend =
            self.legend.iter().map(|(class, what)| format!(" <span><i class=\"{class}\"></i> {what}</span>"));
        let mut html = format!(
            "<p class=\"legend\">{}:{}</p>\n<div class=\"wide\"><table>\n<thead><tr>{}</tr></thead>\n<tbody>\n",
            self.unit,
            String::from_iter(legend),
            row_of("th", &mut self.columns.iter().map(String::as_str), "")
        );
        let largest = self.rows.iter().flat_map(|row| &row.bars).copied().fold(1, usize::max);
        for row in &self.rows {
            let bars =
                self.legend.iter().zip(&row.bars).filter(|(_, size)| **size > 0).map(|((class, _), size)| {
                    format!(
                        "<i class=\"{class}\" style=\"width:{:.2}%\"></i>",
                        100.0 * *size as f64 / largest as f64
                    )
                });
            let cells = row_of("td", &mut row.cells.iter().map(String::as_str), &String::from_iter(bars));
            writeln!(html, "<tr class=\"{}\">{cells}</tr>", row.class).ok();
        }
        html + "</tbody>\n</table></div>\n"
    }
}

/// An HTML page that needs nothing else, and runs no script. `body` is HTML.
pub(crate) fn page(title: &str, body: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n{body}</html>\n",
        include_str!("page.css")
    )
}

/// Escapes `text` for use as the content of an HTML element.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Makes `text` one short line, with nothing in it that a terminal would act on.
pub(crate) fn one_line(text: &str, max_len: usize) -> String {
    truncate(&Vec::from_iter(text.split_whitespace()).join(" "), max_len)
        .replace(char::is_control, "\u{fffd}")
}
