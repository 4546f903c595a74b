//! The transcript of what was cut from a conversation: a text of many parts, each with a title.

use freeboard_util::format::{pluralize, span};

use crate::digest::Digest;
use crate::grep::Grep;
use crate::outline::Outline;
use crate::search::Search;
use crate::text::lines;
use crate::writer::ViewWriter;
use crate::{Lines, Query, View, ViewError};

/// One message, call or result in a transcript. Content cannot pose as one, since these are kept apart from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TranscriptPart {
    /// What it is, such as `turn 3, result of shell {"command":"ls"}`.
    pub title: String,
    /// The line that has its title.
    pub first_line: usize,
    /// Its last line.
    pub last_line: usize,
}

fn outline(parts: &[TranscriptPart]) -> Outline {
    let mut outline = Outline::default();
    for part in parts {
        outline.open(part.first_line, 0, || part.title.clone());
        outline.close(0, part.last_line);
    }
    outline
}

pub(crate) fn digest(parts: &[TranscriptPart]) -> Digest {
    let outline = outline(parts);
    Digest {
        summary: format!("It is a transcript of {}.\n", pluralize(parts.len(), "part")),
        sections: vec![outline.section("parts")],
        calls: outline.search().into_iter().chain(outline.example("One part", None)).collect(),
        ..Digest::default()
    }
}

/// Answers `search` or `grep`. Each hit says which part it is in, and how to read that whole.
pub(crate) fn find(
    text: &[u8],
    parts: &[TranscriptPart],
    query: &Query,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let range = query.lines.unwrap_or(Lines::ALL);
    let selected = lines::select(text, range)?;
    let heading = |line: usize| {
        let part = parts[..parts.partition_point(|part| part.first_line <= line)].last();
        part.map_or(String::new(), |part| {
            let whole = Query {
                lines: Some(Lines { first: part.first_line, last: Some(part.last_line) }),
                ..Query::default()
            };
            let label = format!("Whole, lines {}", span(part.first_line, part.last_line));
            format!("--- {} ---\n{}", part.title, writer.suggestion(&label, &whole))
        })
    };
    match (&query.grep, &query.search) {
        (Some(pattern), _) => {
            Grep::new(pattern, query, writer)?.in_parts(selected, range.first, Some(&heading))
        }
        (None, words) => {
            let words = words.as_deref().unwrap_or_default();
            Search { words, query, writer }.in_parts(selected, range.first, &outline(parts), &heading)
        }
    }
}
