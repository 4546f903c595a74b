//! Content, and what one pass over it finds.

use std::cell::OnceCell;
use std::sync::OnceLock;

use freeboard_json::{Cursor, Index, Json, Kind, SyntaxError, without_bom};
use freeboard_tokens::Tokenizer;
use freeboard_util::text::{char_start, decode_lossy};

use crate::digest::Digest;
use crate::json::profile::{DEFAULT_DEPTH, Profile};
use crate::shapes::Shape;

/// Whether the whole can be asked for.
#[derive(Clone, Debug)]
pub enum StorageStatus {
    /// Under this handle.
    Stored(String),
    /// It is stored under this handle, but the reader has no way to ask.
    Unreadable(String),
    /// No, for this reason.
    NotStored(String),
}

impl StorageStatus {
    /// The handle, if the content was stored.
    pub fn handle(&self) -> Option<&str> {
        match self {
            Self::Stored(handle) | Self::Unreadable(handle) => Some(handle),
            Self::NotStored(_) => None,
        }
    }
}

/// One document of a result.
#[derive(Debug)]
pub struct Part<'a> {
    /// What a notice says before its size, such as `list_orders returned`.
    pub label: String,
    /// The content.
    pub document: Document<'a>,
    /// Whether it was stored.
    pub storage: StorageStatus,
}

/// Content of any shape.
#[derive(Debug)]
pub struct Document<'a> {
    bytes: &'a [u8],
    survey: OnceCell<Survey<'a>>,
    index_cache: Option<&'a IndexCache>,
}

/// What one query finds out about some content, for the next on the same.
#[derive(Debug, Default)]
pub struct IndexCache(OnceLock<Result<Index, SyntaxError>>);

#[derive(Debug)]
pub(crate) struct Survey<'a> {
    pub(crate) is_utf8: bool,
    pub(crate) finding: Finding<'a>,
}

#[derive(Debug)]
pub(crate) enum Finding<'a> {
    Json(Box<Profile<'a>>),
    Other {
        shape: Shape<'a>,
        digest: Option<Digest>,
        /// Where it stopped being JSON, if it was JSON for a good while.
        json_fault: Option<usize>,
    },
}

impl<'a> Document<'a> {
    /// Does no work yet.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, survey: OnceCell::new(), index_cache: None }
    }

    /// `index_cache` must never have been given with other bytes.
    pub fn with_index_cache(bytes: &'a [u8], index_cache: &'a IndexCache) -> Self {
        Self { index_cache: Some(index_cache), ..Self::new(bytes) }
    }

    pub(crate) fn json(&self) -> Result<Json<'a>, SyntaxError> {
        let Some(IndexCache(index)) = self.index_cache else { return Json::parse(self.bytes) };
        let index = index.get_or_init(|| Json::parse(self.bytes).map(Json::into_index));
        index.as_ref().map(|index| Json::indexed(self.bytes, index)).map_err(|fault| *fault)
    }

    /// Does now the pass that a first view needs, so that it can run while the content is being stored.
    pub fn analyze(&self) {
        self.survey();
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub(crate) fn survey(&self) -> &Survey<'a> {
        self.survey.get_or_init(|| {
            let json = without_bom(self.bytes);
            let may_be_json = matches!(Cursor::new(json).kind(), Kind::Array | Kind::Object | Kind::String);
            let finding = match may_be_json.then(|| Profile::of(json, DEFAULT_DEPTH, false)) {
                Some(Ok(profile)) => Finding::Json(Box::new(profile)),
                failed => {
                    let (shape, fault) = (Shape::of(self.bytes), failed.and_then(Result::err));
                    let json_fault = fault.map(|fault| fault.offset).filter(|&at| at > json.len() / 2);
                    match shape {
                        Shape::Data(_) => Finding::Other { shape, digest: None, json_fault: None },
                        _ if json_fault.is_some() => {
                            Finding::Other { shape: Shape::Text, digest: None, json_fault }
                        }
                        _ => Finding::Other { digest: shape.digest(self.bytes), shape, json_fault },
                    }
                }
            };
            Survey { is_utf8: freeboard_util::text::is_utf8(self.bytes), finding }
        })
    }

    /// The number of tokens, and whether that is exact. A large document is sampled at even distances.
    pub(crate) fn tokens(&self, tokenizer: &Tokenizer) -> (usize, bool) {
        const SAMPLES: usize = 32;
        const SAMPLE_LEN: usize = 512;
        let count = |bytes: &[u8]| tokenizer.count(&decode_lossy(bytes));
        if self.bytes.len() <= 4 * SAMPLES * SAMPLE_LEN {
            return (count(self.bytes), true);
        }
        let stride = self.bytes.len() / SAMPLES;
        let sample =
            |at: usize| &self.bytes[char_start(self.bytes, at)..char_start(self.bytes, at + SAMPLE_LEN)];
        let sampled: usize =
            (0..SAMPLES).map(|index| count(sample(index * stride + (stride - SAMPLE_LEN) / 2))).sum();
        let estimate = (sampled as f64 / (SAMPLES * SAMPLE_LEN) as f64 * self.bytes.len() as f64) as usize;
        let unit = 10usize.pow(estimate.max(10).ilog10() - 1);
        ((estimate + unit / 2) / unit * unit, false)
    }
}
