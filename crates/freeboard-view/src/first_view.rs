//! The first view of a result: what it was, and as much of it as is worth showing.

use freeboard_json::{Json, compact_within, tokens};
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::{pluralize, thousands, truncate};

use crate::digest::Digest;
use crate::document::Content;
use crate::frame::Frame;
use crate::json::profile::{DEFAULT_DEPTH, Profile};
use crate::json::{logs, map, unstored};
use crate::shapes::common::JsonProjection;
use crate::shapes::{Shape, embedded, html};
use crate::text::{self, NOT_UTF8, excerpt, lines};
use crate::writer::{Heading, UNSTORED_SUMMARY_SHARE, ViewWriter};
use crate::{Data, Lines, Part, Query, RunStatus, StorageStatus, View, ViewError};

/// The share of the budget that the other parts of a result have together.
const OTHER_PARTS_SHARE: f64 = 0.3;
/// Their share if the failure is in them, as it often is in a short stderr.
const FAILED_PARTS_SHARE: f64 = 0.65;
/// The share that a map has if a log or a failure follows it.
const MAP_SHARE: f64 = 0.25;

pub(crate) fn render(part: &Part, others: &[Part], writer: &ViewWriter) -> Result<View, ViewError> {
    let is_failure_elsewhere = others.iter().any(|other| other.document.has_failures());
    let share = match (is_failure_elsewhere, part.document.has_failures()) {
        (true, false) => FAILED_PARTS_SHARE,
        (true, true) => 0.45,
        (false, _) => OTHER_PARTS_SHARE,
    };
    let aside = |other: &Part| {
        let writer = writer.for_part(&other.storage).with_share(share / others.len() as f64);
        let shown = quoted(other, &writer).or_else(|| describe(other, &writer, false).ok());
        shown.map_or_else(|| pointer(other, &writer), |view| as_paragraph(&view))
    };
    let pointers =
        || others.iter().map(|other| pointer(other, &writer.for_part(&other.storage))).collect::<String>();
    describe(part, &writer.with_appendix(&others.iter().map(aside).collect::<String>()), true)
        .or_else(|_| describe(part, &writer.with_appendix(&pointers()), true))
        .or_else(|error| {
            let min = writer.notice(format!("Over the limit. {}{}", pointer(part, writer), pointers()));
            if writer.fits(&min) { Ok(min) } else { Err(error) }
        })
}

fn describe(part: &Part, writer: &ViewWriter, is_main: bool) -> Result<View, ViewError> {
    let bytes = part.document.bytes();
    let analysis = part.document.analysis();
    let heading = heading(part, writer, is_main);
    let status = part.document.status();
    if is_main
        && writer.can_suggest()
        && part.document.is_shown_as_page()
        && let Ok(page) = lines::page(bytes, &Query::default(), &writer.with_appendix(&heading.full))
    {
        return Ok(page);
    }
    let as_excerpt = |_| excerpt::render(bytes, &heading, writer);
    match &analysis.content {
        Content::Json(profile) => match in_string(profile) {
            Some(inner) => of_projection(&inner, None, status, &heading, writer)
                .or_else(|_| of_json(profile, None, status, &heading, writer)),
            None => of_json(profile, None, status, &heading, writer),
        },
        Content::Other { shape: Shape::Data(projection), digest, .. } => {
            of_projection(projection, digest.as_deref(), status, &heading, writer).or_else(as_excerpt)
        }
        Content::Other { shape: Shape::Binary, digest: Some(digest), .. } => digest.render(&heading, writer),
        Content::Other { digest: Some(digest), .. } if writer.can_suggest() => {
            digest.render(&heading, writer).or_else(as_excerpt)
        }
        Content::Other { digest: Some(digest), shape, .. } => {
            unstored_text(bytes, shape, digest, &heading, writer).or_else(as_excerpt)
        }
        Content::Other { .. } => excerpt::render(bytes, &heading, writer),
    }
}

fn in_string(profile: &Profile) -> Option<JsonProjection<'static>> {
    // Parsing a large document again would take as long as mapping it did.
    profile
        .root
        .is_mostly_one_string()
        .then(|| embedded::in_string(Json::parse(profile.json).ok()?.root()))?
}

/// `failures` are those of the text that the JSON was made from.
fn of_json(
    profile: &Profile,
    failures: Option<&Digest>,
    status: Option<RunStatus>,
    heading: &Heading,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    if let Some(view) = compacted(profile, heading, writer) {
        return Ok(view);
    }
    let map = |writer: &ViewWriter| map::render(profile, heading, &map::MapRequest::default(), writer);
    let logs = failures.is_none().then(|| logs::digest(profile, status)).flatten();
    let with_digest = failures.or(logs.as_ref()).and_then(|digest| {
        let map = map(&writer.without_appendix().with_share(MAP_SHARE)).ok().and_then(|view| view.notice);
        let opening = map.map_or_else(
            || format!("{}A snapshot, not to write back.\n", heading.terse),
            |map| map[NOTICE_PREFIX.len()..].replacen("\nNext: ", "\nMore keys: ", 1),
        );
        digest
            .render_after(&opening, writer)
            .ok()
            .filter(|view| !writer.can_suggest() || writer.has_suggestion(view))
    });
    match with_digest {
        Some(view) => Ok(view),
        None if writer.can_suggest() => map(writer),
        None => unstored::render(profile, heading, writer),
    }
}

fn of_projection(
    projection: &JsonProjection,
    failures: Option<&Digest>,
    status: Option<RunStatus>,
    heading: &Heading,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let profile =
        Profile::of(&projection.json, DEFAULT_DEPTH, false).map_err(|_| writer.budget_too_small())?;
    let with_summary = |opening: &str, notes: &str| format!("{opening}{}{notes}", projection.summary);
    let heading = Heading {
        full: with_summary(&heading.full, &projection.notes),
        terse: with_summary(&heading.terse, &truncate(&projection.notes, 80)),
    };
    let terse = if heading.terse.ends_with('\n') { heading.terse } else { heading.terse + "\n" };
    of_json(&profile, failures, status, &Heading { terse, ..heading }, writer)
}

/// What the digest lists, and then as much of the text as fits.
fn unstored_text(
    bytes: &[u8],
    shape: &Shape,
    digest: &Digest,
    heading: &Heading,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    if digest.sections.iter().all(|section| !section.is_list()) && matches!(shape, Shape::Text) {
        return digest.render(heading, writer);
    }
    let lists =
        digest.render_lists(heading, &writer.without_appendix().with_share(UNSTORED_SUMMARY_SHARE))?;
    let opening = lists.notice.unwrap_or_default().split_off(NOTICE_PREFIX.len());
    let page = matches!(shape, Shape::Html).then(|| html::Page::read(bytes)).flatten();
    let text = page.as_ref().map_or(bytes, |page| page.text.as_bytes());
    excerpt::render(text, &Heading::fixed(opening), writer)
}

fn compacted(profile: &Profile, heading: &Heading, writer: &ViewWriter) -> Option<View> {
    // Each value takes a character, and so does what comes before it.
    if 2 * profile.root.values() > writer.budget().max_chars() {
        return None;
    }
    let compact = compact_within(tokens(profile.json), writer.budget().max_len())?;
    if compact.chars().count() > writer.budget().max_chars() {
        return None;
    }
    let suggestion =
        writer.suggestion("As it was written", &Query { lines: Some(Lines::ALL), ..Query::default() });
    let notices = [
        format!(
            "{}It fits as compact JSON, which follows whole: a snapshot, not text to write back.\n{suggestion}",
            heading.full
        ),
        format!("{}Whole, as compact JSON; a snapshot, not to write back.\n{suggestion}", heading.terse),
    ];
    notices
        .into_iter()
        .map(|notice| writer.view(notice, Some(Data::Json(compact.clone()))))
        .find(|view| writer.fits(view))
}

fn heading(part: &Part, writer: &ViewWriter, is_main: bool) -> Heading {
    let bytes = part.document.bytes();
    let analysis = part.document.analysis();
    let budget = writer.budget();
    let chars = bytecount::num_chars(bytes);
    let size = if analysis.is_utf8 { pluralize(chars, "character") } else { pluralize(bytes.len(), "byte") };
    let (what, mut notes) = match analysis.content {
        Content::Json(_) => (format!("{} {size} of JSON", part.label), String::new()),
        Content::Other { shape: Shape::Binary, .. } => {
            (format!("{} {}", part.label, pluralize(bytes.len(), "byte")), String::new())
        }
        Content::Other { json_error_at, .. } => (
            format!("{} {size} in {}", part.label, pluralize(text::line_count(bytes), "line")),
            json_error_at
                .map(|at| format!("It starts as JSON, but breaks at byte {}.\n", thousands(at)))
                .unwrap_or_default(),
        ),
    };
    if !analysis.is_utf8 && !matches!(analysis.content, Content::Other { shape: Shape::Binary, .. }) {
        notes += NOT_UTF8;
    }
    notes += analysis.frame.map_or("", Frame::note);
    notes += &match &part.storage {
        StorageStatus::Stored(_) => String::new(),
        StorageStatus::Unreadable(handle) => {
            format!("It is stored whole as {handle}. To see more, make a narrower call.\n")
        }
        StorageStatus::NotStored(why) => format!("The rest was not kept: {why}. Ask for less to see more.\n"),
    };
    if !is_main {
        return Heading::fixed(format!("{what}.\n{notes}"));
    }
    if let Some(status) = part.document.status() {
        notes.insert_str(0, &status.sentence());
    }
    let crate::TokenCount { tokens, is_exact } = part.document.token_count(budget.tokenizer());
    let tokens = format!("{}{}", if is_exact { "" } else { "about " }, pluralize(tokens, "token"));
    let limits = [
        (Some(budget.max_tokens()), "token", 0),
        (Some(budget.max_chars()), "character", chars),
        (budget.max_bytes(), "byte", bytes.len()),
        (budget.max_lines(), "line", budget.max_lines().map_or(0, |_| text::line_breaks(bytes) + 1)),
    ];
    let limits = Vec::from_iter(
        limits.iter().filter_map(|&(limit, unit, own)| Some((pluralize(limit?, unit), own > limit?))),
    );
    let all = Vec::from_iter(limits.iter().map(|(limit, _)| limit.as_str())).join(" and ");
    let (broken, _) = limits.iter().find(|(_, is_broken)| *is_broken).unwrap_or(&limits[0]);
    Heading {
        full: format!("{what} ({tokens}); the limit is {all}.\n{notes}"),
        terse: format!("{what}; the limit is {broken}.\n{notes}"),
    }
}

/// A small part, in full.
fn quoted(part: &Part, writer: &ViewWriter) -> Option<View> {
    let writer = writer.for_first_view();
    let text =
        str::from_utf8(part.document.bytes()).ok().filter(|text| text.len() <= writer.max_notice_bytes())?;
    let suggestion = writer.suggestion("Stored too", &Query { lines: Some(Lines::ALL), ..Query::default() });
    let line_end = if text.ends_with('\n') { "" } else { "\n" };
    Some(writer.notice(format!("{} this, in full:\n{text}{line_end}{suggestion}", part.label)))
        .filter(|view| writer.fits(view))
}

/// One line that leads to a part.
fn pointer(part: &Part, writer: &ViewWriter) -> String {
    let what = format!("{} {}", part.label, pluralize(part.document.bytes().len(), "byte"));
    match &part.storage {
        StorageStatus::Unreadable(handle) => format!("{what}, stored as {handle}.\n"),
        StorageStatus::Stored(_) => {
            writer.suggestion(&what, &Query { lines: Some(Lines::ALL), ..Query::default() })
        }
        StorageStatus::NotStored(_) => format!("{what}, not kept.\n"),
    }
}

/// The view of another part as a paragraph of the main notice, which alone may have a `Next:` line.
fn as_paragraph(view: &View) -> String {
    let text: String = view.texts().collect();
    format!(
        "\n{}\n",
        text[NOTICE_PREFIX.len()..].replacen("\nNext: ", "\nRead on: ", 1).trim_end_matches('\n')
    )
}
