//! A JSON-RPC error. Clients show the model its message, and often its data.

use std::borrow::Cow;
use std::cmp::Reverse;

use freeboard_engine::{Field, ResultPart, ToolResult};
use freeboard_json::{Kind, Splice, Value, compact_within, quote, tokens};
use freeboard_tokens::Budget;
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::text::decode_lossy;
use freeboard_view::{Data, View};

use super::is_minor;

pub(super) struct ErrorResult<'a, 'call> {
    error: Value<'a>,
    message: Cow<'a, [u8]>,
    /// The data as a client shows it. `None` if it is too long to fit whatever it says.
    data_text: Option<String>,
    /// Small data may mean something to the client, so it stays beside a view.
    keeps_data: bool,
    tool_name: Cow<'call, str>,
    /// Lines of ours, which follow the message.
    remarks: &'call str,
}

impl<'a, 'call> ErrorResult<'a, 'call> {
    /// `None` if `error` is no object.
    pub(super) fn new(
        error: Value<'a>,
        tool_name: Cow<'call, str>,
        remarks: &'call str,
        budget: &Budget,
    ) -> Option<Self> {
        if error.kind() != Kind::Object {
            return None;
        }
        let message = error.get("message").and_then(Value::bytes).unwrap_or_default();
        let data_text = match error.field("data") {
            Some(data) => compact_within(tokens(data.raw()), budget.max_len()),
            None => Some(String::new()),
        };
        let keeps_data = data_text.as_ref().is_some_and(|data| is_minor(&[data], budget));
        Some(Self { error, message, data_text, keeps_data, tool_name, remarks })
    }

    /// Adds the remarks, if there are any, to an error that stays as it is otherwise.
    pub(super) fn add_remarks(&self, splice: &mut Splice<'a>) {
        if !self.remarks.is_empty() {
            splice.set(self.error, "message", quote(&self.message_with_remarks()));
        }
    }

    fn message_with_remarks(&self) -> Cow<'_, str> {
        let message = decode_lossy(&self.message);
        if self.remarks.is_empty() {
            message
        } else {
            format!("{message}\n{NOTICE_PREFIX}{}", self.remarks).into()
        }
    }

    fn message_of(&self, view: &View) -> String {
        view.notice
            .as_deref()
            .into_iter()
            .chain([self.remarks])
            .chain(view.data.as_ref().map(Data::as_str))
            .collect()
    }

    pub(super) fn replace_with(&self, view: &View, splice: &mut Splice<'a>) {
        splice.set(self.error, "message", quote(&self.message_of(view)));
        if let Some(data) = self.replaced_data() {
            splice.replace(data, "null");
        }
    }

    fn replaced_data(&self) -> Option<Value<'a>> {
        self.error.field("data").filter(|_| !self.keeps_data)
    }
}

impl ToolResult for ErrorResult<'_, '_> {
    fn fields(&self, max_len: usize) -> impl Iterator<Item = Option<Field<'_>>> {
        let data = self.data_text.as_deref().filter(|_| self.message.len() <= max_len);
        std::iter::once(data.map(|data| vec![self.message_with_remarks(), data.into()]))
    }

    fn parts(&self, _: usize) -> Vec<ResultPart<'_>> {
        let mut parts =
            vec![ResultPart { label: "Its message has".into(), bytes: Cow::Borrowed(&self.message) }];
        if let Some(data) = self.replaced_data() {
            parts.push(ResultPart {
                label: "Its data has".into(),
                bytes: data.bytes().unwrap_or(data.raw().into()),
            });
        }
        parts.sort_by_key(|part| Reverse(part.bytes.len()));
        parts[0].label = format!("{} failed. {}", self.tool_name, parts[0].label);
        parts
    }

    fn measure(&self, view: &View) -> Vec<Vec<String>> {
        let mut texts = vec![self.message_of(view)];
        if self.keeps_data {
            texts.extend(self.data_text.clone());
        }
        vec![texts]
    }
}
