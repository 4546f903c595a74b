//! Tells the shape of content that is not JSON, from the content alone. Each shape has a file of its own.

mod binary;
mod code;
pub(crate) mod common;
mod diff;
pub(crate) mod embedded;
pub(crate) mod html;
mod json_lines;
mod markdown;
mod table;
pub(crate) mod tree;
mod xml;
mod yaml;

use std::borrow::Cow;

use freeboard_json::without_bom;

use crate::digest::Digest;
use crate::log::Log;
use crate::outline::Outline;
use crate::text::{Line, display, ends, file_type};
use crate::{RunStatus, ViewError};
use common::{JsonProjection, Sample, Source};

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
        let is_log = sample.is_log(text);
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
        } else if is_log {
            Self::Log
        } else if markdown::detect(text) && !markdown::is_one_fence(text) {
            Self::Markdown
        } else if code::detect(&sample) {
            Self::Code
        } else if tree::detect(&sample) {
            Self::Tree
        } else {
            Self::Text
        }
    }

    /// `text` as a log, if it is one.
    pub(crate) fn log(text: &'a [u8], status: Option<RunStatus>) -> Option<Log<'a>> {
        let shape = Self::of(text);
        shape.may_be_output().then(|| Log::read(text)).filter(|log| shape.is_log_after_all(log, text, status))
    }

    /// For data, what is shown beside its map. `None` if there is nothing, or it turns out to be no more than text.
    pub(crate) fn digest(&self, bytes: &[u8], status: Option<RunStatus>) -> Option<Digest> {
        let text = without_bom(bytes);
        let structured = match self {
            Self::Data(projection) => return data_digest(projection, text, status),
            Self::Binary => return Some(binary::digest(text)),
            Self::Table(table) => Some(table.digest()),
            Self::Html => html::digest(text),
            Self::Xml => xml::digest(text),
            _ => None,
        };
        if structured.is_some() {
            return structured;
        }
        // These shapes are guesses, so whatever the guess, the text is read for failures.
        let log = Log::read(text);
        if self.is_log_after_all(&log, text, status) {
            return Some(log.digest(status));
        }
        let digest = match self {
            Self::Diff => diff::digest(text),
            Self::Markdown => Some(markdown::digest(text)),
            Self::Code => Some(code::digest(text)),
            Self::Tree => tree::digest(text),
            _ => None,
        };
        let Some(mut digest) = digest else {
            return if log.has_log_marks() {
                Some(log.digest(status))
            } else {
                binary::digest_with_base64(text)
            };
        };
        if let Some(failures) = log.failures(self.quotation_test(text)) {
            digest.has_failures = true;
            digest.sections.push(failures);
        }
        if !digest.has_ending() {
            digest.sections.push(ends::ending(text, ends::SHORT_END_LEN, 0));
        }
        Some(digest)
    }

    fn may_be_output(&self) -> bool {
        matches!(self, Self::Log | Self::Markdown | Self::Code | Self::Tree | Self::Text)
    }

    /// A sample of lines can mislead. How the text ends, and how the call did, say more.
    fn is_log_after_all(&self, log: &Log, text: &[u8], status: Option<RunStatus>) -> bool {
        let has_failed = status.is_some_and(RunStatus::is_failure);
        match self {
            Self::Log => true,
            Self::Text => {
                has_failed
                    || log.has_log_marks()
                    || display::is_for_terminal(text)
                    || log.is_output_of_a_run(|_| false)
            }
            Self::Markdown | Self::Code | Self::Tree => {
                has_failed || log.is_output_of_a_run(self.quotation_test(text))
            }
            _ => false,
        }
    }

    /// Returns the test of whether a line only quotes output.
    fn quotation_test(&self, text: &[u8]) -> impl Fn(Line) -> bool {
        let is_fenced = matches!(self, Self::Markdown).then(|| markdown::fence_test(text));
        move |line| is_fenced.as_ref().is_some_and(|is_fenced| is_fenced(line))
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

/// The failures in data, and the end of a text whose map does not show that.
fn data_digest(projection: &JsonProjection, text: &[u8], status: Option<RunStatus>) -> Option<Digest> {
    match projection.source {
        Source::JsonLines { has_stray_lines } => json_lines::failures::digest(text, has_stray_lines, status),
        Source::Text { json_at } => embedded::failures_around(text, &projection.json, json_at),
        Source::JsonString | Source::Yaml => None,
    }
}
