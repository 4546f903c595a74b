//! The view that replaces an oversized result, for each format.

mod binary_data;
mod code;
mod json;
mod logs;
mod markup;
mod properties;
mod records;
mod tables;
mod text;
mod trees;
mod yaml;

use crate::support::{StdioProxy, ToolResult};

/// Returns the view of `text`, after asserting that it is short, contains all of `parts` (also when `text`
/// has a byte order mark and CRLF line ends), and suggests only calls that work.
#[track_caller]
fn checked_view(proxy: &mut StdioProxy, text: &str, parts: &[&str]) -> ToolResult {
    proxy.call_returning_text(format!("\u{feff}{}", text.replace('\n', "\r\n"))).assert_says(parts);
    let view = proxy.call_returning_text(text).assert_capped().assert_says(parts);
    assert!(view.text().len() <= 8000 && !view.suggestions().is_empty(), "{}", view.text());
    for call in view.suggestions() {
        let answer = proxy.call_read_tool(&call).assert_success().assert_within(10_000, 40_000);
        assert!(!answer.data.is_empty() || answer.notice.contains("| path |"), "{call}");
    }
    view
}
