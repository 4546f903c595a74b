//! What the shapes share.

use std::borrow::Cow;

use regex::bytes::{Regex, RegexBuilder};

use crate::log;
use crate::text::{display, head, numbered};

const MIN_LOG_PERCENT: usize = 35;

/// Content that jq sees as JSON.
#[derive(Debug)]
pub(crate) struct JsonProjection<'a> {
    /// Valid.
    pub(crate) json: Cow<'a, [u8]>,
    /// One short sentence on what it is.
    pub(crate) summary: String,
    /// Lines on how it was read, and on what jq does not see.
    pub(crate) notes: String,
    /// A line that every answer needs, since records are missing from it.
    pub(crate) caveat: Option<String>,
    pub(crate) source: Source,
}

/// What a projection was made from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    JsonLines {
        has_stray_lines: bool,
    },
    /// Text, of which the JSON is the part that starts at this offset.
    Text {
        json_at: usize,
    },
    JsonString,
    Yaml,
    /// Python's `repr`, or JSON with `NaN`. A filter is tried on its text first.
    Python,
}

/// Lines from a few places all through a text, plain, and none of them blank.
pub(crate) struct Sample<'a>(pub(super) Vec<Cow<'a, [u8]>>);

impl<'a> Sample<'a> {
    pub(crate) fn of(text: &'a [u8]) -> Self {
        const PLACES: usize = 4;
        let lines = (0..PLACES).flat_map(|place| {
            let window = head(&text[text.len() / PLACES * place..], (text.len() / PLACES).min(6000));
            numbered(window).skip(usize::from(place > 0)).take(100)
        });
        let lines = lines.map(|line| display::plain(head(line.bytes, 400)));
        Self(lines.filter(|line| !line.trim_ascii().is_empty()).collect())
    }

    /// Whether so many of the lines look like a log's that `text`, which they are from, is one.
    pub(crate) fn is_log(&self, text: &[u8]) -> bool {
        self.percent(log::line_test(text)) >= MIN_LOG_PERCENT
    }

    /// How many lines in a hundred `holds` is true of.
    pub(super) fn percent(&self, holds: impl Fn(&[u8]) -> bool) -> usize {
        self.0.iter().filter(|line| holds(line)).count() * 100 / self.0.len().max(1)
    }
}

/// One of our own patterns. White space in it means nothing, and its classes are ASCII, which is much faster.
pub(super) fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source)
        .unicode(false)
        .ignore_whitespace(true)
        .build()
        .expect("the tests build each pattern")
}
