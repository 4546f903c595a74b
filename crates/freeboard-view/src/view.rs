//! What the model gets in the place of content.

use freeboard_tokens::Budget;
use freeboard_util::NOTICE_PREFIX;

/// What the model is given in the place of content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// Starts with `[freeboard]` and ends with a line break. An answer that is whole may have none.
    pub notice: Option<String>,
    /// What was asked for, exactly. Never empty.
    pub data: Option<Data>,
}

/// The exact part of a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data {
    /// Compact JSON values, one a line.
    Json(String),
    /// Text.
    Text(String),
}

impl Data {
    /// The data as text, whatever its type.
    pub fn as_str(&self) -> &str {
        let (Self::Json(text) | Self::Text(text)) = self;
        text
    }
}

impl View {
    /// For a result of which no view fits `budget`.
    pub fn none_fits(budget: &Budget) -> Self {
        let tokens = budget.max_tokens();
        let chars = budget.max_chars();
        let notice = format!(
            "{NOTICE_PREFIX}No view of this result fits {tokens} tokens and {chars} characters. Ask for less.\n"
        );
        Self { notice: Some(notice), data: None }
    }

    /// The notice and the data, in that order.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.notice.as_deref().into_iter().chain(self.data.as_ref().map(Data::as_str))
    }
}
