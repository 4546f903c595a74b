//! Content, and what one pass over it finds.

use std::cell::OnceCell;
use std::sync::OnceLock;

use freeboard_json::{Cursor, Index, Json, Kind, SyntaxError, without_bom};
use freeboard_tokens::Tokenizer;

use crate::digest::Digest;
use crate::frame::Frame;
use crate::json::profile::{DEFAULT_DEPTH, Profile};
use crate::shapes::Shape;
use crate::shapes::common::Source;
use crate::{RunStatus, StorageStatus, TokenCount, TranscriptPart, transcript};

/// One document of a result.
#[derive(Debug)]
pub struct Part<'a> {
    /// What a notice says before its size, such as `list_orders returned`.
    pub label: String,
    /// The content.
    pub document: Document<'a>,
    /// Whether the content was stored.
    pub storage: StorageStatus,
}

/// Content of any shape.
#[derive(Debug)]
pub struct Document<'a> {
    bytes: &'a [u8],
    analysis: OnceCell<Analysis<'a>>,
    index_cache: Option<&'a IndexCache>,
    status: Option<RunStatus>,
    is_file_read: bool,
    token_count: Option<TokenCount>,
    transcript_parts: &'a [TranscriptPart],
}

/// The JSON index that one query builds, kept for the next query on the same content.
#[derive(Debug, Default)]
pub struct IndexCache(OnceLock<Result<Index, SyntaxError>>);

impl IndexCache {
    /// The index of `bytes`, which is built if this is its first use.
    pub fn index_of(&self, bytes: &[u8]) -> Result<&Index, SyntaxError> {
        self.0.get_or_init(|| Json::parse(bytes).map(Json::into_index)).as_ref().map_err(|error| *error)
    }
}

#[derive(Debug)]
pub(crate) struct Analysis<'a> {
    pub(crate) is_utf8: bool,
    pub(crate) frame: Option<Frame>,
    pub(crate) content: Content<'a>,
}

#[derive(Debug)]
pub(crate) enum Content<'a> {
    Json(Box<Profile<'a>>),
    Other {
        shape: Shape<'a>,
        digest: Option<Box<Digest>>,
        /// Where it stopped being JSON, if it was JSON for a good while.
        json_error_at: Option<usize>,
    },
}

impl<'a> Document<'a> {
    /// Wraps `bytes`. They are analyzed when a view needs that.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            analysis: OnceCell::new(),
            index_cache: None,
            status: None,
            is_file_read: false,
            token_count: None,
            transcript_parts: &[],
        }
    }

    /// Like [`Self::new`], with a cache that must never have been used with other bytes.
    pub fn with_index_cache(bytes: &'a [u8], index_cache: &'a IndexCache) -> Self {
        Self { index_cache: Some(index_cache), ..Self::new(bytes) }
    }

    /// Says how the call that gave it ended, which decides how much of a log is shown.
    #[must_use]
    pub fn with_status(self, status: Option<RunStatus>) -> Self {
        Self { status, ..self }
    }

    /// Says that it is a file that the model chose to read, and so wants the lines of.
    #[must_use]
    pub fn with_file_read(self, is_file_read: bool) -> Self {
        Self { is_file_read, ..self }
    }

    /// Gives it the count of its bytes in the view's tokenizer, if another thread has made that already.
    pub fn set_token_count(&mut self, token_count: Option<TokenCount>) {
        self.token_count = token_count;
    }

    /// Says that it is a transcript, if there are any `transcript_parts`.
    #[must_use]
    pub fn with_transcript_parts(self, transcript_parts: &'a [TranscriptPart]) -> Self {
        Self { transcript_parts, ..self }
    }

    pub(crate) fn transcript_parts(&self) -> &'a [TranscriptPart] {
        self.transcript_parts
    }

    /// Other bytes from the same call.
    pub(crate) fn with_bytes<'b>(&self, bytes: &'b [u8]) -> Document<'b> {
        Document::new(bytes).with_status(self.status).with_file_read(self.is_file_read)
    }

    /// Whether its first view is its first page. Data keeps its map, and a log its failures.
    pub(crate) fn is_shown_as_page(&self) -> bool {
        let Analysis { content: Content::Other { shape, .. }, frame, .. } = self.analysis() else {
            return false;
        };
        match shape {
            _ if *frame == Some(Frame::NumberedFile) => true,
            _ if !self.is_file_read => false,
            Shape::Binary => false,
            Shape::Data(projection) => matches!(projection.source, Source::Yaml),
            Shape::Table(table) if table.is_delimited() => false,
            Shape::Code | Shape::Markdown => true,
            _ => !self.has_failures(),
        }
    }

    pub(crate) fn status(&self) -> Option<RunStatus> {
        self.status
    }

    /// Whether its view shows that something failed.
    pub(crate) fn has_failures(&self) -> bool {
        matches!(&self.analysis().content, Content::Other { digest: Some(digest), .. } if digest.has_failures)
    }

    pub(crate) fn json(&self) -> Result<Json<'a>, SyntaxError> {
        let Some(cache) = self.index_cache else { return Json::parse(self.bytes) };
        Ok(Json::indexed(self.bytes, cache.index_of(self.bytes)?))
    }

    /// Does now the pass that a first view needs, so that it can run while the content is being stored.
    pub fn analyze(&self) {
        self.analysis();
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub(crate) fn analysis(&self) -> &Analysis<'a> {
        self.analysis.get_or_init(|| {
            let json = without_bom(self.bytes);
            let may_be_json = matches!(Cursor::new(json).kind(), Kind::Array | Kind::Object | Kind::String);
            let mut frame = None;
            let content = match may_be_json.then(|| Profile::of(json, DEFAULT_DEPTH, false)) {
                Some(Ok(profile)) => Content::Json(Box::new(profile)),
                _ if !self.transcript_parts.is_empty() => {
                    let digest = Some(Box::new(transcript::digest(self.transcript_parts)));
                    Content::Other { shape: Shape::Text, digest, json_error_at: None }
                }
                failed => {
                    frame = Frame::of(json, self.is_file_read);
                    let shape = Shape::within(self.bytes, frame);
                    let error = failed.and_then(Result::err);
                    let json_error_at = error.map(|error| error.offset).filter(|&at| at > json.len() / 2);
                    match shape {
                        Shape::Data(_) => Content::Other {
                            digest: shape.digest(self.bytes, self.status).map(Box::new),
                            shape,
                            json_error_at: None,
                        },
                        _ if json_error_at.is_some() => {
                            Content::Other { shape: Shape::Text, digest: None, json_error_at }
                        }
                        _ => Content::Other {
                            digest: shape.digest(self.bytes, self.status).map(Box::new),
                            shape,
                            json_error_at,
                        },
                    }
                }
            };
            Analysis { is_utf8: freeboard_util::text::is_utf8(self.bytes), frame, content }
        })
    }

    pub(crate) fn token_count(&self, tokenizer: &Tokenizer) -> TokenCount {
        self.token_count.unwrap_or_else(|| TokenCount::of(self.bytes, tokenizer))
    }
}
