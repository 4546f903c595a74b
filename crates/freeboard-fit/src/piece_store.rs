//! Stores the content of one piece, unless that is only a view of something that is stored already.

use freeboard_json::{Json, Value};
use freeboard_util::NOTICE_PREFIX;
use freeboard_view::{READ_TOOL, StorageStatus};

use crate::archive::Archive;
use crate::conversation::{Call, Piece, PieceKind};

const HANDLE_LEN: usize = 20;
/// How many words of the length of a handle are looked up in one text.
const MAX_HANDLE_LOOKUPS: usize = 20;

/// What it takes to store one piece. Unlike the piece, it can be lent to the engine's storing thread.
pub(crate) struct PieceStore<'a> {
    archive: &'a dyn Archive,
    source: String,
    /// The call that the piece answers, if it is the text of a result.
    call: Option<Call<'a>>,
    /// Whether the model has a way to read what is stored.
    is_readable: bool,
}

impl<'a> PieceStore<'a> {
    pub(crate) fn new(archive: &'a dyn Archive, piece: &Piece<'a>, is_readable: bool) -> Self {
        let call = match &piece.kind {
            PieceKind::Result(result) => Some(result.call),
            _ => None,
        };
        Self { archive, source: piece.source(), call, is_readable }
    }

    /// Stores `contents` for the engine. A view of ours is not stored again.
    pub(crate) fn store_unless_view(&self, contents: &[&[u8]]) -> Vec<StorageStatus> {
        let statuses = contents.iter().map(|content| match self.viewed_handle(content) {
            Some(handle) => StorageStatus::NotStored(format!("it is part of what {handle} holds")),
            None => self.store(content),
        });
        statuses.collect()
    }

    pub(crate) fn store(&self, content: &[u8]) -> StorageStatus {
        match self.archive.store(content, &self.source) {
            StorageStatus::Stored(handle) if !self.is_readable => StorageStatus::Unreadable(handle),
            status => status,
        }
    }

    /// If `content` is a view or a page of ours and no more, the handle of the whole.
    pub(crate) fn viewed_handle(&self, content: &[u8]) -> Option<String> {
        let call = self.call?;
        if self.source.ends_with(READ_TOOL) {
            return self.stored_handle_in(call.arguments?.raw());
        }
        // Some clients show a result's structured content, in which the view is one string.
        let structured = Json::parse(content).ok().filter(|json| json.root().members().count() == 1);
        let member = structured.as_ref().and_then(|json| json.root().get("freeboard"));
        let view = member.and_then(Value::bytes).unwrap_or(content.into());
        if !view.starts_with(NOTICE_PREFIX.as_bytes()) {
            return None;
        }
        let handle = self.stored_handle_in(&view)?;
        // A shell can print more after a view. Our own ends with a call, or with the end of what it shows.
        let view = view.trim_ascii_end();
        let last_line = &view[memchr::memrchr(b'\n', view).map_or(0, |newline| newline + 1)..];
        let ends_the_whole =
            || self.archive.fetch(&handle).is_some_and(|whole| whole.trim_ascii_end().ends_with(last_line));
        (memchr::memmem::find(last_line, handle.as_bytes()).is_some() || ends_the_whole()).then_some(handle)
    }

    fn stored_handle_in(&self, text: &[u8]) -> Option<String> {
        text.split(|byte| !byte.is_ascii_alphanumeric())
            .filter(|word| word.len() == HANDLE_LEN)
            .take(MAX_HANDLE_LOOKUPS)
            .filter_map(|word| str::from_utf8(word).ok())
            .find(|word| self.archive.contains(word))
            .map(String::from)
    }
}
