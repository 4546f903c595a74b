//! Tells the shape of content that is not JSON, from the content alone. Each shape has a file of its own.

mod binary;
mod code;
pub(crate) mod common;
mod diff;
pub(crate) mod embedded;
pub(crate) mod html;
mod json_lines;
mod log;
mod markdown;
mod table;
pub(crate) mod tree;
mod xml;
mod yaml;

use std::borrow::Cow;

use freeboard_json::without_bom;

use crate::ViewError;
use crate::digest::Digest;
use crate::outline::Outline;
use crate::text::file_type;
use common::{JsonProjection, Sample};

#[derive(Debug)]
pub(crate) enum Shape<'a> {
    Binary,
    /// JSON Lines, YAML, or JSON with something around it.
    Data(JsonProjection<'a>),
    Table(Box<table::Table<'a>>),
    Html,
    Xml,
    Diff,
    Log,
    Markdown,
    Code,
    Tree,
    Text,
}

impl<'a> Shape<'a> {
    /// The surest signs are tried first.
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        let text = without_bom(bytes);
        if file_type::is_binary(text) {
            return Self::Binary;
        }
        if let Some(projection) = json_lines::read(text).or_else(|| embedded::in_text(text)) {
            return Self::Data(projection);
        }
        let sample = Sample::of(text);
        let is_log = log::detect(&sample);
        if html::detect(text) {
            Self::Html
        } else if xml::detect(text) {
            Self::Xml
        } else if diff::detect(text, &sample) {
            Self::Diff
        } else if tree::is_snapshot(&sample) {
            Self::Tree
        } else if let Some(table) = table::Table::read(text, is_log) {
            Self::Table(table.into())
        } else if let Some(projection) = yaml::read(text) {
            Self::Data(projection)
        } else if markdown::detect(text) && !log::is_timed(&sample) {
            Self::Markdown
        } else if is_log {
            Self::Log
        } else if code::detect(&sample) {
            Self::Code
        } else if tree::detect(&sample) {
            Self::Tree
        } else {
            Self::Text
        }
    }

    /// `None` if it has a map instead, or turns out to be no more than text.
    pub(crate) fn digest(&self, bytes: &[u8]) -> Option<Digest> {
        let text = without_bom(bytes);
        let digest = match self {
            Self::Data(_) => return None,
            Self::Binary => Some(binary::digest(text)),
            Self::Table(table) => Some(table.digest()),
            Self::Html => html::digest(text),
            Self::Xml => xml::digest(text),
            Self::Diff => diff::digest(text),
            Self::Log => log::digest(text, true),
            Self::Markdown => Some(markdown::digest(text)),
            Self::Code => Some(code::digest(text)),
            Self::Tree => tree::digest(text),
            Self::Text => log::digest(text, false),
        };
        digest.or_else(|| binary::digest_with_base64(text))
    }

    /// What jq sees, if that is not one string. The error says why it cannot be had.
    pub(crate) fn json(&self, bytes: &[u8]) -> Option<Result<Cow<'_, [u8]>, ViewError>> {
        match self {
            Self::Data(projection) => Some(Ok(Cow::Borrowed(&projection.json))),
            Self::Table(table) => Some(table.json().map(Cow::Owned)),
            Self::Html => html::Page::read(without_bom(bytes)).map(|page| Ok(page.json().into())),
            _ => None,
        }
    }

    pub(crate) fn outline(&self, text: &[u8]) -> Outline {
        match self {
            Self::Markdown => markdown::outline(text),
            Self::Code => code::outline(text),
            Self::Diff => diff::outline(text),
            _ => Outline::default(),
        }
    }
}
