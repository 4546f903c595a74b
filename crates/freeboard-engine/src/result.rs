//! A tool result, as the engine sees it.

use std::borrow::Cow;

use freeboard_util::text::decode_lossy;
use freeboard_view::{Measure, RunStatus, View};

/// One document of a result, such as a command's stdout. Each is stored under a handle of its own.
#[derive(Clone, Debug)]
pub struct ResultPart<'a> {
    /// What a notice says before the part's size, such as `list_orders returned`.
    pub label: String,
    /// The content, byte for byte.
    pub bytes: Cow<'a, [u8]>,
}

/// The texts that one field of a result puts before the model. Each field has the whole budget.
pub type Field<'a> = Vec<Cow<'a, str>>;

/// A result in the form that its transport gives it.
pub trait ToolResult {
    /// What the model would read of the result as it is, field by field.
    ///
    /// A field that is certain to be longer than `max_len` bytes may be `None`, which saves decoding it.
    fn fields(&self, max_len: usize) -> impl Iterator<Item = Option<Field<'_>>>;

    /// What to store, the main part first. `oversized_field` is the index of the first field that did not fit.
    fn parts(&self, oversized_field: usize) -> Vec<ResultPart<'_>>;

    /// What the model would read, field by field, if `view` were sent in the place of the result.
    fn measure(&self, view: &View) -> Vec<Vec<String>> {
        vec![view.texts().map(String::from).collect()]
    }

    /// How the call ended, if the transport says.
    fn status(&self) -> Option<RunStatus> {
        None
    }

    /// Whether it is a file that the model chose to read. That gets its first page, not an outline.
    fn is_file_read(&self) -> bool {
        false
    }

    /// False if some of the result is gone already. The model must then be told, however small the rest is.
    fn is_complete(&self) -> bool {
        true
    }
}

/// A result of plain text, whose parts share one budget.
pub struct TextResult<'a> {
    parts: Vec<ResultPart<'a>>,
    measure: Option<Measure<'a>>,
    status: Option<RunStatus>,
    is_complete: bool,
    is_file_read: bool,
}

impl<'a> TextResult<'a> {
    /// The first of `parts` is the main one.
    pub fn new(parts: Vec<ResultPart<'a>>) -> Self {
        Self { parts, measure: None, status: None, is_complete: true, is_file_read: false }
    }

    /// For a view that is sent with more than its own texts.
    #[must_use]
    pub fn with_measure(self, measure: Measure<'a>) -> Self {
        Self { measure: Some(measure), ..self }
    }

    /// See [`ToolResult::status`].
    #[must_use]
    pub fn with_status(self, status: Option<RunStatus>) -> Self {
        Self { status, ..self }
    }

    /// See [`ToolResult::is_complete`].
    #[must_use]
    pub fn with_complete(self, is_complete: bool) -> Self {
        Self { is_complete, ..self }
    }

    /// See [`ToolResult::is_file_read`].
    #[must_use]
    pub fn with_file_read(self, is_file_read: bool) -> Self {
        Self { is_file_read, ..self }
    }
}

impl ToolResult for TextResult<'_> {
    fn fields(&self, max_len: usize) -> impl Iterator<Item = Option<Field<'_>>> {
        let len: usize = self.parts.iter().map(|part| part.bytes.len()).sum();
        let texts =
            (len <= max_len).then(|| self.parts.iter().map(|part| decode_lossy(&part.bytes)).collect());
        std::iter::once(texts)
    }

    fn parts(&self, _: usize) -> Vec<ResultPart<'_>> {
        let parts = self.parts.iter();
        parts
            .map(|part| ResultPart { label: part.label.clone(), bytes: Cow::Borrowed(&part.bytes) })
            .collect()
    }

    fn measure(&self, view: &View) -> Vec<Vec<String>> {
        match self.measure {
            Some(measure) => measure(view),
            None => vec![view.texts().map(String::from).collect()],
        }
    }

    fn status(&self) -> Option<RunStatus> {
        self.status
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }

    fn is_file_read(&self) -> bool {
        self.is_file_read
    }
}
