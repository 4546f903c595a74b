//! A chart of lines, as SVG for a page.

use std::fmt::Write;

use freeboard_util::format::thousands;

/// The most lines across the chart, above that of zero.
const MAX_GRID_LINES: usize = 5;

/// Figures that follow one another, numbered from 1.
pub(crate) struct LineChart {
    /// What the height measures.
    pub(crate) unit: &'static str,
    /// What the width counts.
    pub(crate) step: &'static str,
    pub(crate) series: Vec<Series>,
}

/// One line of a [`LineChart`].
pub(crate) struct Series {
    /// Its class in the style sheet.
    pub(crate) class: &'static str,
    pub(crate) label: &'static str,
    pub(crate) values: Vec<usize>,
}

impl LineChart {
    /// Only the lines stretch with the page, so the labels stay legible at any width.
    pub(crate) fn html(&self) -> String {
        let Self { unit, step, series } = self;
        let len = series.iter().map(|line| line.values.len()).fold(1, usize::max);
        let largest = series.iter().flat_map(|line| &line.values).copied().fold(1, usize::max);
        let interval = round_interval(largest.div_ceil(MAX_GRID_LINES));
        let grid_lines = largest.div_ceil(interval);
        let top = grid_lines.saturating_mul(interval);
        let legend = series
            .iter()
            .map(|line| format!(" <span><i class=\"{}\"></i> {}</span>", line.class, line.label));
        let mut html = format!(
            "<p class=\"legend\">{unit}:{}</p>\n<div class=\"chart\">\
             <svg width=\"100%\" height=\"220\" role=\"img\" aria-label=\"{unit} by {step}\">\n",
            String::from_iter(legend)
        );
        for line in 0..=grid_lines {
            let y = 100.0 - 100.0 * line as f64 / grid_lines as f64;
            let label = thousands(line.saturating_mul(interval));
            writeln!(
                html,
                "<line x2=\"100%\" y1=\"{y:.1}%\" y2=\"{y:.1}%\"/>\
                 <text x=\"-8\" y=\"{y:.1}%\" dy=\"4\" text-anchor=\"end\">{label}</text>"
            )
            .ok();
        }
        writeln!(
            html,
            "<text y=\"100%\" dy=\"18\">{step} 1</text>\
             <text x=\"100%\" y=\"100%\" dy=\"18\" text-anchor=\"end\">{step} {}</text>\n\
             <svg viewBox=\"0 0 {} {top}\" preserveAspectRatio=\"none\">",
            thousands(len),
            (len - 1).max(1)
        )
        .ok();
        for line in series {
            // One value alone is drawn across the whole width.
            let values = line.values.iter().cycle().take(line.values.len().max(2));
            let points = values.enumerate().map(|(x, value)| format!("{x},{} ", top - value));
            writeln!(
                html,
                "<polyline class=\"{}\" points=\"{}\"/>",
                line.class,
                String::from_iter(points).trim_end()
            )
            .ok();
        }
        html + "</svg></svg></div>\n"
    }
}

/// The least of 1, 2, 5, 10, 20, 50 and so on that is at least `min`.
fn round_interval(min: usize) -> usize {
    let power = 10_usize.pow(min.max(1).ilog10());
    let mut multiples = [1, 2, 5, 10].into_iter().map(|factor| power.saturating_mul(factor));
    multiples.find(|&interval| interval >= min).unwrap_or(min)
}
