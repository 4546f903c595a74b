//! The result of a tool call, a resource read or a prompt: content blocks, and perhaps structured content.

use std::borrow::Cow;
use std::cell::OnceCell;

use freeboard_engine::{Field, ResultPart, ToolResult};
use freeboard_json::{Splice, Value, array};
use freeboard_tokens::Budget;
use freeboard_util::NOTICE_PREFIX;
use freeboard_view::{RunStatus, View};

use super::blocks::{Block, Content, ContentLayout};
use super::{Source, is_minor, parts, structured};

/// The index of the structured content among the result's fields. The blocks come before it.
const STRUCTURED_FIELD: usize = 1;

pub(super) struct ContentResult<'a, 'call> {
    result: Value<'a>,
    layout: ContentLayout,
    /// `None` also if it is for a widget.
    structured: Option<Value<'a>>,
    keeps_pages: bool,
    tool_name: Cow<'call, str>,
    /// Lines on what has been changed already, such as scaled images.
    remarks: &'call str,
    budget: &'call Budget,
    kept_links: OnceCell<Option<Field<'a>>>,
}

impl<'a, 'call> ContentResult<'a, 'call> {
    pub(super) fn new(
        result: Value<'a>,
        source: &Source,
        tool_name: Cow<'call, str>,
        remarks: &'call str,
        budget: &'call Budget,
    ) -> Self {
        Self {
            result,
            layout: source.layout,
            structured: source.structured_for_model(result),
            keeps_pages: source.keeps_pages(),
            tool_name,
            remarks,
            budget,
            kept_links: OnceCell::new(),
        }
    }

    /// Announces the remarks, if there are any, in a result that stays as it is otherwise.
    pub(super) fn add_remarks(&self, splice: &mut Splice<'a>) {
        if self.remarks.is_empty() {
            return;
        }
        let notice = self.remarks_notice();
        if let Some(structured) = self.structured {
            structured::announce(structured, &notice, splice);
        }
        let added = self.layout.entries(&View { notice: Some(notice), data: None }, None);
        let kept = self.blocks().map(|block| block.entry.raw());
        splice.set(self.result, self.layout.key(), array(added.iter().map(Vec::as_slice).chain(kept)));
    }

    /// Puts `view` in the place of all but media, pages and a few links.
    pub(super) fn replace_with(&self, view: &View, splice: &mut Splice<'a>) {
        let view = self.with_remarks(view);
        // A view of blocks for different audiences is for all of them.
        let template = self.replaced_blocks().max_by_key(Block::len).filter(|largest| {
            largest
                .audience()
                .is_none_or(|own| self.replaced_blocks().all(|block| block.audience() == Some(own)))
        });
        let added = self.layout.entries(&view, template);
        let kept = self.blocks().filter(|block| self.is_kept(block)).map(|block| block.entry.raw());
        splice.set(self.result, self.layout.key(), array(added.iter().map(Vec::as_slice).chain(kept)));
        if let Some(structured) = self.structured {
            splice.replace(structured, structured::of_view(&view));
        }
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'a>> + use<'a> {
        self.layout.blocks(self.result)
    }

    fn replaced_blocks(&self) -> impl Iterator<Item = Block<'a>> {
        self.blocks().filter(|block| !self.is_kept(block))
    }

    fn is_kept(&self, block: &Block) -> bool {
        block.is_media()
            || self.is_kept_page(block)
            || (block.content == Content::Other && self.kept_links().is_some())
    }

    fn is_kept_page(&self, block: &Block) -> bool {
        self.keeps_pages && block.is_page()
    }

    /// A few links stay what they are, so that the client can still follow them.
    fn kept_links(&self) -> Option<&Field<'a>> {
        let find = || {
            let links = self.blocks().filter(|block| block.content == Content::Other);
            texts_within(links, self.budget.max_len()).filter(|links| is_minor(links, self.budget))
        };
        self.kept_links.get_or_init(find).as_ref()
    }

    fn remarks_notice(&self) -> String {
        if self.remarks.is_empty() { String::new() } else { format!("{NOTICE_PREFIX}{}", self.remarks) }
    }

    fn with_remarks(&self, view: &View) -> View {
        View {
            notice: view.notice.as_ref().map(|notice| format!("{notice}{}", self.remarks)),
            ..view.clone()
        }
    }
}

impl ToolResult for ContentResult<'_, '_> {
    fn fields(&self, max_len: usize) -> impl Iterator<Item = Option<Field<'_>>> {
        let mut texts = texts_within(self.blocks().filter(|block| !self.is_kept_page(block)), max_len);
        if let Some(texts) = &mut texts {
            texts.push(self.remarks_notice().into());
        }
        let structured = self.structured.into_iter();
        let structured = structured
            .map(move |value| structured::field(value, &self.remarks_notice(), self.blocks(), max_len));
        std::iter::once(texts).chain(structured)
    }

    fn parts(&self, oversized_field: usize) -> Vec<ResultPart<'_>> {
        let mut parts = parts::gather(|| self.replaced_blocks(), &self.tool_name);
        let Some(structured) =
            self.structured.filter(|&value| !structured::repeats(value, self.result, &parts))
        else {
            return parts;
        };
        let bytes = structured.raw().into();
        if oversized_field == STRUCTURED_FIELD || parts.is_empty() {
            if let Some(text) = parts.first_mut() {
                text.label = "Its text has".into();
            }
            parts.insert(
                0,
                ResultPart { label: format!("{} returned, as structured content,", self.tool_name), bytes },
            );
        } else {
            parts.push(ResultPart { label: "Its structured content has".into(), bytes });
        }
        parts
    }

    fn status(&self) -> Option<RunStatus> {
        self.result.get("isError").filter(|flag| flag.raw() == b"true").map(|_| RunStatus::ToolError)
    }

    fn measure(&self, view: &View) -> Vec<Vec<String>> {
        let view = self.with_remarks(view);
        let links = self.kept_links().into_iter().flatten().map(|link| link.to_string());
        let mut fields = vec![view.texts().map(String::from).chain(links).collect()];
        if self.structured.is_some() {
            fields.push(vec![structured::of_view(&view)]);
        }
        fields
    }
}

/// The texts that `blocks` put before the model, unless they have more than `max_len` bytes together.
fn texts_within<'a>(blocks: impl Iterator<Item = Block<'a>>, max_len: usize) -> Option<Field<'a>> {
    let mut texts = Vec::new();
    let mut bytes_left = max_len;
    for block in blocks {
        let text = block.text_within(bytes_left)?;
        bytes_left = bytes_left.checked_sub(text.len())?;
        if !text.is_empty() {
            texts.push(text);
        }
    }
    Some(texts)
}
