//! Tells the shape of content that is not JSON, from the content alone. Each shape has a file of its own.

mod binary;
mod code;
pub(crate) mod common;
mod diff;
pub(crate) mod embedded;
pub(crate) mod html;
mod json_lines;
mod listing;
mod markdown;
mod python;
pub(crate) mod records;
mod table;
pub(crate) mod tree;
mod xml;
mod yaml;

use std::borrow::Cow;

use freeboard_json::without_bom;

use crate::digest::Digest;
use crate::frame::Frame;
use crate::log::Log;
use crate::outline::Outline;
use crate::text::{Line, display, ends, file_type};
use crate::{RunStatus, ViewError};
use common::{JsonProjection, Sample, Source};
use listing::Listing;
use table::Table;

/// Content that is not JSON, as JSON.
pub(crate) struct Parsed<'a> {
    pub(crate) json: Cow<'a, [u8]>,
    /// Lines that every answer from it needs.
    pub(crate) caveat: String,
}

#[derive(Debug)]
pub(crate) enum Shape<'a> {
    Binary,
    /// JSON Lines, YAML, Python's `repr`, or JSON with something around it.
    Data(JsonProjection<'a>),
    Table(Box<Table<'a>>),
    /// Matches, paths or commits.
    Listing(Listing<'a>),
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
        if let Some(projection) =
            json_lines::read(text).or_else(|| embedded::in_text(text)).or_else(|| python::read(text))
        {
            return Self::Data(projection);
        }
        let sample = Sample::of(text);
        let is_log = sample.is_log(text);
        if html::detect(text) {
            Self::Html
        } else if xml::detect(text) {
            Self::Xml
        } else if let Some(commits) = Listing::commits(text, is_log) {
            Self::Listing(commits)
        } else if diff::detect(text, &sample) {
            Self::Diff
        } else if tree::is_snapshot(&sample) {
            Self::Tree
        } else if let Some(shape) = Self::with_rows(text, &sample, is_log) {
            shape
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

    /// In an agent's `frame`, only a shape whose figures stay true.
    pub(crate) fn within(bytes: &'a [u8], frame: Option<Frame>) -> Self {
        match (frame, Self::of(bytes)) {
            (None, shape) | (Some(_), shape @ (Self::Binary | Self::Log)) => shape,
            (Some(Frame::Wrapped), Self::Data(projection))
                if matches!(projection.source, Source::Text { .. } | Source::JsonLines { .. }) =>
            {
                Self::Data(projection)
            }
            (Some(_), _) => Self::Text,
        }
    }

    fn with_rows(text: &'a [u8], sample: &Sample, is_log: bool) -> Option<Self> {
        let is_like_yaml = yaml::is_likely(sample);
        let yaml = |is_its_turn: bool| is_its_turn.then(|| yaml::read(text)).flatten().map(Self::Data);
        let table = |table: Table<'a>| Self::Table(table.into());
        yaml(is_like_yaml)
            .or_else(|| {
                let delimited = Table::read(text, is_log);
                Listing::matches(text, delimited.is_some()).map(Self::Listing).or(delimited.map(table))
            })
            .or_else(|| yaml(!is_like_yaml))
            .or_else(|| Listing::paths(text).map(Self::Listing))
            .or_else(|| Table::laid_out(text, is_log || code::detect(sample)).map(table))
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
            Self::Table(table) if table.is_delimited() => Some(table.digest()),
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
            Self::Table(table) => Some(table.digest()),
            Self::Listing(listing) => Some(listing.digest()),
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
        // A table shows its last row, and what is below that.
        if !digest.has_ending() && !matches!(self, Self::Table(_)) {
            digest.sections.push(ends::ending(text, ends::SHORT_END_LEN, 0));
        }
        Some(digest)
    }

    fn may_be_output(&self) -> bool {
        match self {
            Self::Table(table) => !table.is_delimited(),
            _ => matches!(
                self,
                Self::Log | Self::Markdown | Self::Code | Self::Tree | Self::Listing(_) | Self::Text
            ),
        }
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
            // `grep` and `find` fail if one file cannot be read, and say so on a line that the view shows.
            Self::Listing(listing) if listing.has_unparsed_lines() => {
                log.is_output_of_a_run(self.quotation_test(text))
            }
            Self::Markdown | Self::Code | Self::Tree | Self::Table(_) | Self::Listing(_) => {
                has_failed || log.is_output_of_a_run(self.quotation_test(text))
            }
            _ => false,
        }
    }

    /// Returns the test of whether a line only quotes output.
    fn quotation_test(&self, text: &[u8]) -> impl Fn(Line) -> bool {
        let is_fenced = matches!(self, Self::Markdown).then(|| markdown::fence_test(text));
        move |line| match self {
            Self::Listing(listing) => listing.quotes(line),
            _ => is_fenced.as_ref().is_some_and(|is_fenced| is_fenced(line)),
        }
    }

    /// Whether a filter is tried on the text as one string, before it is on [`Self::parsed`].
    pub(crate) fn is_text_to_jq(&self) -> bool {
        match self {
            Self::Data(projection) => matches!(projection.source, Source::Python),
            Self::Table(table) => !table.is_delimited(),
            Self::Html => false,
            _ => true,
        }
    }

    /// Whether its parts are best found as records, and not as lines or passages.
    pub(crate) fn is_searched_as_json(&self) -> bool {
        matches!(self, Self::Data(_)) || matches!(self, Self::Table(table) if table.is_delimited())
    }

    /// Whether its lines are best searched one by one.
    pub(crate) fn has_line_records(&self) -> bool {
        match self {
            Self::Listing(listing) => !listing.is_commits(),
            _ => matches!(self, Self::Log | Self::Table(_) | Self::Data(_)),
        }
    }

    /// The content as JSON for `filter`, if it has such a reading. The error says why it cannot be had.
    pub(crate) fn parsed(&self, bytes: &[u8], filter: &str) -> Result<Option<Parsed<'_>>, ViewError> {
        let text = without_bom(bytes);
        let parsed = match self {
            Self::Data(projection) => {
                let caveat = projection.caveat.clone().unwrap_or_default();
                return Ok(Some(Parsed { json: Cow::Borrowed(&projection.json), caveat }));
            }
            Self::Table(table) => Some(table.json(filter)?),
            Self::Listing(listing) => Some((listing.json(), listing.caveat())),
            Self::Xml => xml::records(text).map(|json| (json, String::new())),
            Self::Html => html::Page::read(text).map(|page| (page.json(), String::new())),
            _ => None,
        };
        Ok(parsed.map(|(json, caveat)| Parsed { json: json.into(), caveat }))
    }

    /// The JSON that holds its rows. Only for a page is that not [`Self::parsed`].
    pub(crate) fn with_records(&self, bytes: &[u8], filter: &str) -> Result<Option<Parsed<'_>>, ViewError> {
        let Self::Html = self else { return self.parsed(bytes, filter) };
        let table = Table::in_html(without_bom(bytes)).map(|table| table.json(filter)).transpose()?;
        Ok(table.map(|(json, caveat)| Parsed { json: json.into(), caveat }))
    }

    pub(crate) fn outline(&self, text: &[u8]) -> Outline {
        match self {
            Self::Markdown => markdown::outline(text),
            Self::Code => code::outline(text),
            Self::Diff => diff::outline(text),
            Self::Listing(listing) => listing.outline(),
            _ => Outline::default(),
        }
    }
}

/// The failures in data, and the end of a text whose map does not show that.
fn data_digest(projection: &JsonProjection, text: &[u8], status: Option<RunStatus>) -> Option<Digest> {
    match projection.source {
        Source::JsonLines { has_stray_lines } => json_lines::failures::digest(text, has_stray_lines, status),
        Source::Text { json_at } => embedded::failures_around(text, &projection.json, json_at),
        Source::JsonString | Source::Yaml | Source::Python => None,
    }
}
