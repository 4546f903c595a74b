//! A tool result as the model receives it, with chainable assertions.

use serde_json::Value;

use super::{assert_contains, tokens};

/// A tool result, split into the notice that freeboard added and the data.
#[derive(Debug)]
pub(crate) struct ToolResult {
    pub(crate) value: Value,
    /// The first block, if it is a notice.
    pub(crate) notice: String,
    /// The other text.
    pub(crate) data: String,
}

impl ToolResult {
    pub(crate) fn new(value: Value) -> Self {
        let blocks = value["content"].as_array().expect("content").iter();
        let mut texts = blocks
            .filter_map(|block| block["text"].as_str().or(block["resource"]["text"].as_str()))
            .peekable();
        let notice = texts.next_if(|text| text.starts_with("[freeboard]")).unwrap_or_default().into();
        Self { notice, data: texts.collect(), value }
    }

    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.notice, self.data)
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.data).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    /// Each suggested call, with the words before it.
    fn calls(&self) -> impl Iterator<Item = (&str, Value)> {
        let calls = self.notice.lines().filter_map(|line| line.split_once("freeboard_read "));
        calls.filter_map(|(label, arguments)| Some((label, serde_json::from_str(arguments).ok()?)))
    }

    /// The arguments of each suggested `freeboard_read` call.
    pub(crate) fn suggestions(&self) -> Vec<Value> {
        self.calls().map(|(_, arguments)| arguments).collect()
    }

    /// The arguments of the call for the next page.
    pub(crate) fn next(&self) -> Option<Value> {
        self.calls().find(|(label, _)| *label == "Next: ").map(|(_, arguments)| arguments)
    }

    pub(crate) fn handles(&self) -> Vec<String> {
        let mut handles: Vec<String> =
            self.suggestions().iter().map(|call| call["handle"].as_str().unwrap().into()).collect();
        handles.dedup();
        handles
    }

    #[track_caller]
    pub(crate) fn handle(&self) -> String {
        self.handles().first().unwrap_or_else(|| panic!("no handle in {}", self.text())).clone()
    }

    /// Asserts that the text and the structured content are each within this budget.
    #[track_caller]
    pub(crate) fn assert_within(self, max_tokens: usize, max_chars: usize) -> Self {
        for field in [self.text(), self.value["structuredContent"].to_string()] {
            assert!(field.chars().count() <= max_chars, "{} characters", field.chars().count());
            assert!(tokens(&field) <= max_tokens, "{} tokens: {field}", tokens(&field));
        }
        self
    }

    /// Asserts that it is a view within the default budget.
    #[track_caller]
    pub(crate) fn assert_capped(self) -> Self {
        assert!(!self.notice.is_empty(), "no notice");
        self.assert_within(10_000, 40_000)
    }

    #[track_caller]
    pub(crate) fn assert_says(self, parts: &[&str]) -> Self {
        assert_contains(&self.notice, parts);
        self
    }

    #[track_caller]
    pub(crate) fn assert_success(self) -> Self {
        assert_ne!(self.value["isError"], true, "{}", self.text());
        self
    }

    #[track_caller]
    pub(crate) fn assert_error(self, parts: &[&str]) -> Self {
        assert_eq!(self.value["isError"], true, "{}", self.text());
        self.assert_says(parts)
    }
}
