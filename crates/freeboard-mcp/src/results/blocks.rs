//! The blocks of a result, in the three layouts that methods give them.

use std::borrow::Cow;

use freeboard_json::{Kind, Splice, Value, compact_within, quote, tokens};
use freeboard_util::text::{decode_lossy, into_text};
use freeboard_view::{Data, View};

use crate::apps;
use crate::read_tool::text_block;

/// The most that a view's blocks take over from the one that they replace.
const MAX_INHERITED_LEN: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ContentLayout {
    Tool,
    Resource,
    Prompt,
}

/// Each string is still escaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content<'a> {
    Text(&'a [u8]),
    /// The base64 of an image or a sound, which a model does not get as text.
    Media(&'a [u8]),
    /// The base64 of anything else, which it may.
    Blob(&'a [u8]),
    /// A link, or a kind that is new to us. Clients show those as JSON.
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    /// The item of the result's list.
    pub(super) entry: Value<'a>,
    pub(super) content: Content<'a>,
    /// The contents of a resource.
    resource: Option<Value<'a>>,
    /// The address of that.
    pub(super) uri: Option<Value<'a>>,
    /// Who says it, in a prompt.
    pub(super) role: Option<Value<'a>>,
}

impl ContentLayout {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Tool => "content",
            Self::Resource => "contents",
            Self::Prompt => "messages",
        }
    }

    pub(super) fn blocks(self, result: Value<'_>) -> impl Iterator<Item = Block<'_>> {
        // One block or a bare string in the place of the list is against the protocol, but some clients show it.
        let list = result.field(self.key());
        let alone = list.filter(|list| list.kind() != Kind::Array);
        list.into_iter().flat_map(Value::items).chain(alone).map(move |entry| {
            let (block, role) = if self == Self::Prompt {
                (entry.get("content").unwrap_or(entry), entry.get("role"))
            } else {
                (entry, None)
            };
            let resource = if self == Self::Resource { Some(block) } else { block.get("resource") };
            let content =
                resource.map_or_else(|| block_content(block), resource_content).unwrap_or(Content::Other);
            Block { entry, content, resource, uri: resource.and_then(|resource| resource.get("uri")), role }
        })
    }

    pub(crate) fn has_media(self, result: Value) -> bool {
        self.blocks(result).any(|block| block.is_media())
    }

    /// The characters that the blocks of `result` put before the model as text.
    pub(crate) fn chars(self, result: Value) -> usize {
        let chars = |block: Block| match block.content {
            Content::Text(escaped) | Content::Blob(escaped) => freeboard_json::char_count(escaped),
            Content::Media(_) => 0,
            Content::Other => block.len(),
        };
        self.blocks(result).map(chars).sum()
    }

    /// The entries that carry `view`. They take the address, role or annotations of the block that they replace.
    pub(super) fn entries(self, view: &View, replaced: Option<Block>) -> Vec<Vec<u8>> {
        let inherited = |value: Option<Value>, default: &str| {
            value.map_or(default.into(), |value| decode_lossy(value.raw()).into_owned())
        };
        let entry = |text: &str, media_type: &str| match (self, replaced) {
            (Self::Tool, Some(block @ Block { content: Content::Text(escaped), uri: None, .. }))
                if block.entry.kind() == Kind::Object && block.len() - escaped.len() <= MAX_INHERITED_LEN =>
            {
                let mut splice = Splice::new(block.entry);
                splice.set(block.entry, "text", quote(text));
                splice.finish()
            }
            (Self::Tool, _) => text_block(text).into(),
            (Self::Resource, _) => {
                let uri = inherited(replaced.and_then(|block| block.uri), "\"freeboard:view\"");
                format!(r#"{{"uri":{uri},"mimeType":"{media_type}","text":{}}}"#, quote(text)).into()
            }
            (Self::Prompt, _) => {
                let role = inherited(replaced.and_then(|block| block.role), "\"user\"");
                format!(r#"{{"role":{role},"content":{}}}"#, text_block(text)).into()
            }
        };
        let data = view.data.iter().map(|data| {
            entry(data.as_str(), if let Data::Json(_) = data { "application/json" } else { "text/plain" })
        });
        view.notice.iter().map(|notice| entry(notice, "text/plain")).chain(data).collect()
    }
}

fn block_content(block: Value) -> Option<Content> {
    if let Some(text) = block.escaped() {
        return Some(Content::Text(text));
    }
    match &*block.get("type")?.bytes()? {
        b"text" => block.get("text")?.escaped().map(Content::Text),
        b"image" | b"audio" => block.get("data")?.escaped().map(Content::Media),
        _ => None,
    }
}

fn resource_content(resource: Value) -> Option<Content> {
    if let Some(text) = resource.get("text").and_then(Value::escaped) {
        return Some(Content::Text(text));
    }
    let media_type = resource.get("mimeType").and_then(Value::text).unwrap_or_default();
    let is_media = media_type.starts_with("image/") || media_type.starts_with("audio/");
    resource.get("blob")?.escaped().map(if is_media { Content::Media } else { Content::Blob })
}

impl<'a> Block<'a> {
    pub(super) fn is_media(&self) -> bool {
        matches!(self.content, Content::Media(_))
    }

    /// Whether it is the page of an app.
    pub(super) fn is_page(&self) -> bool {
        self.resource.is_some_and(apps::is_page)
    }

    pub(super) fn audience(&self) -> Option<&'a [u8]> {
        Some(self.entry.get("annotations")?.get("audience")?.raw())
    }

    /// Its size as it was sent.
    pub(super) fn len(&self) -> usize {
        self.entry.raw().len()
    }

    /// What it puts before the model as text. `None` if that is surely longer than `max_len` bytes.
    pub(super) fn text_within(&self, max_len: usize) -> Option<Cow<'a, str>> {
        match self.content {
            Content::Media(_) => Some("".into()),
            // An escape is at most six times as long as what it stands for.
            Content::Text(escaped) | Content::Blob(escaped) if escaped.len() / 6 > max_len => None,
            Content::Text(escaped) | Content::Blob(escaped) => {
                Some(into_text(freeboard_json::unescape(escaped)))
            }
            Content::Other => compact_within(tokens(self.entry.raw()), max_len).map(Cow::Owned),
        }
    }
}
