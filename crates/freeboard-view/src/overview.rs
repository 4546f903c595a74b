//! The first view of a result: what it was, and as much of it as is worth showing.

use freeboard_json::{Json, compact_within, tokens};
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::{pluralize, thousands, truncate};

use crate::canvas::Canvas;
use crate::digest::Digest;
use crate::document::Finding;
use crate::json::profile::{DEFAULT_DEPTH, Profile};
use crate::json::{map, unkept};
use crate::shapes::{Reading, Shape, embedded, html};
use crate::text::{self, NOT_UTF8, excerpt};
use crate::{Data, Lines, Part, Query, StorageStatus, View, ViewError};

/// The share of the room that the other parts of a result have together.
const OTHERS_PORTION: f64 = 0.3;

/// The share that a map or a digest has if the rest cannot be asked for. The other room goes to content.
pub(crate) const UNKEPT_PORTION: f64 = 0.4;

/// The opening of a notice, at two lengths.
pub(crate) struct Heading {
    pub(crate) full: String,
    pub(crate) terse: String,
}

impl Heading {
    /// One that cannot be shortened.
    pub(crate) fn fixed(text: String) -> Self {
        Self { full: text.clone(), terse: text }
    }
}

pub(crate) fn first_view(part: &Part, others: &[Part], canvas: &Canvas) -> Result<View, ViewError> {
    let aside = |other: &Part| {
        let canvas = canvas.about(&other.storage).portion(OTHERS_PORTION / others.len() as f64);
        let shown = quoted(other, &canvas).or_else(|| describe(other, &canvas, false).ok());
        shown.map_or_else(|| pointer(other, &canvas), |view| as_aside(&view))
    };
    let pointers =
        || others.iter().map(|other| pointer(other, &canvas.about(&other.storage))).collect::<String>();
    describe(part, &canvas.with_appendix(&others.iter().map(aside).collect::<String>()), true)
        .or_else(|_| describe(part, &canvas.with_appendix(&pointers()), true))
        .or_else(|error| {
            let least = canvas.notice(format!("Over the limit. {}{}", pointer(part, canvas), pointers()));
            if canvas.fits(&least) { Ok(least) } else { Err(error) }
        })
}

fn describe(part: &Part, canvas: &Canvas, is_main: bool) -> Result<View, ViewError> {
    let (bytes, survey) = (part.document.bytes(), part.document.survey());
    let heading = heading(part, canvas, is_main);
    let plainly = |_| excerpt::draw(bytes, &heading, canvas);
    match &survey.finding {
        Finding::Json(profile) => match in_string(profile) {
            Some(inner) => {
                of_reading(&inner, &heading, canvas).or_else(|_| of_json(profile, &heading, canvas))
            }
            None => of_json(profile, &heading, canvas),
        },
        Finding::Other { shape: Shape::Data(reading), .. } => {
            of_reading(reading, &heading, canvas).or_else(plainly)
        }
        Finding::Other { shape: Shape::Binary, digest: Some(digest), .. } => digest.draw(&heading, canvas),
        Finding::Other { digest: Some(digest), .. } if canvas.can_advise() => {
            digest.draw(&heading, canvas).or_else(plainly)
        }
        Finding::Other { digest: Some(digest), shape, .. } => {
            unkept_text(bytes, shape, digest, &heading, canvas).or_else(plainly)
        }
        Finding::Other { .. } => excerpt::draw(bytes, &heading, canvas),
    }
}

fn in_string(profile: &Profile) -> Option<Reading<'static>> {
    // Parsing a large document again would take as long as mapping it did.
    profile
        .root
        .is_mostly_one_string()
        .then(|| embedded::in_string(Json::parse(profile.json).ok()?.root()))?
}

fn of_json(profile: &Profile, heading: &Heading, canvas: &Canvas) -> Result<View, ViewError> {
    match compacted(profile, heading, canvas) {
        Some(view) => Ok(view),
        None if canvas.can_advise() => map::draw(profile, heading, &map::Request::default(), canvas),
        None => unkept::draw(profile, heading, canvas),
    }
}

fn of_reading(reading: &Reading, heading: &Heading, canvas: &Canvas) -> Result<View, ViewError> {
    let profile = Profile::of(&reading.json, DEFAULT_DEPTH, false).map_err(|_| canvas.no_room())?;
    let told = |opening: &str, remarks: &str| format!("{opening}{}{remarks}", reading.summary);
    let heading = Heading {
        full: told(&heading.full, &reading.remarks),
        terse: told(&heading.terse, &truncate(&reading.remarks, 80)),
    };
    let terse = if heading.terse.ends_with('\n') { heading.terse } else { heading.terse + "\n" };
    of_json(&profile, &Heading { terse, ..heading }, canvas)
}

/// What the digest lists, and then as much of the text as there is room for.
fn unkept_text(
    bytes: &[u8],
    shape: &Shape,
    digest: &Digest,
    heading: &Heading,
    canvas: &Canvas,
) -> Result<View, ViewError> {
    if digest.sections.iter().all(|section| !section.is_list()) && matches!(shape, Shape::Text) {
        return digest.draw(heading, canvas);
    }
    let lists = digest.draw_lists(heading, &canvas.without_appendix().portion(UNKEPT_PORTION))?;
    let opening = lists.notice.unwrap_or_default().split_off(NOTICE_PREFIX.len());
    let page = matches!(shape, Shape::Html).then(|| html::Page::read(bytes)).flatten();
    let text = page.as_ref().map_or(bytes, |page| page.text.as_bytes());
    excerpt::draw(text, &Heading::fixed(opening), canvas)
}

fn compacted(profile: &Profile, heading: &Heading, canvas: &Canvas) -> Option<View> {
    // Each value takes a character, and so does what comes before it.
    if 2 * profile.root.values() > canvas.budget().max_chars() {
        return None;
    }
    let compact = compact_within(tokens(profile.json), canvas.budget().max_len())?;
    if compact.chars().count() > canvas.budget().max_chars() {
        return None;
    }
    let advice = canvas.advice("As it was written", &Query { lines: Some(Lines::ALL), ..Query::default() });
    let notices = [
        format!(
            "{}It fits as compact JSON, which follows whole: a snapshot, not text to write back.\n{advice}",
            heading.full
        ),
        format!("{}Whole, as compact JSON; a snapshot, not to write back.\n{advice}", heading.terse),
    ];
    notices
        .into_iter()
        .map(|notice| canvas.view(notice, Some(Data::Json(compact.clone()))))
        .find(|view| canvas.fits(view))
}

fn heading(part: &Part, canvas: &Canvas, is_main: bool) -> Heading {
    let (bytes, survey, budget) = (part.document.bytes(), part.document.survey(), canvas.budget());
    let chars = bytecount::num_chars(bytes);
    let size = if survey.is_utf8 { pluralize(chars, "character") } else { pluralize(bytes.len(), "byte") };
    let (what, mut remarks) = match survey.finding {
        Finding::Json(_) => (format!("{} {size} of JSON", part.label), String::new()),
        Finding::Other { shape: Shape::Binary, .. } => {
            (format!("{} {}", part.label, pluralize(bytes.len(), "byte")), String::new())
        }
        Finding::Other { json_fault, .. } => (
            format!("{} {size} in {}", part.label, pluralize(text::line_count(bytes), "line")),
            json_fault
                .map(|at| format!("It starts as JSON, but breaks at byte {}.\n", thousands(at)))
                .unwrap_or_default(),
        ),
    };
    if !survey.is_utf8 && !matches!(survey.finding, Finding::Other { shape: Shape::Binary, .. }) {
        remarks += NOT_UTF8;
    }
    remarks += &match &part.storage {
        StorageStatus::Stored(_) => String::new(),
        StorageStatus::Unreadable(handle) => {
            format!("It is stored whole as {handle}. To see more, make a narrower call.\n")
        }
        StorageStatus::NotStored(why) => format!("The rest was not kept: {why}. Ask for less to see more.\n"),
    };
    if !is_main {
        return Heading::fixed(format!("{what}.\n{remarks}"));
    }
    let (tokens, is_exact) = part.document.tokens(budget.tokenizer());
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
        full: format!("{what} ({tokens}); the limit is {all}.\n{remarks}"),
        terse: format!("{what}; the limit is {broken}.\n{remarks}"),
    }
}

/// A small part, in full.
fn quoted(part: &Part, canvas: &Canvas) -> Option<View> {
    let canvas = canvas.for_overview();
    let text =
        str::from_utf8(part.document.bytes()).ok().filter(|text| text.len() <= canvas.longest_notice())?;
    let advice = canvas.advice("Stored too", &Query { lines: Some(Lines::ALL), ..Query::default() });
    let line_end = if text.ends_with('\n') { "" } else { "\n" };
    Some(canvas.notice(format!("{} this, in full:\n{text}{line_end}{advice}", part.label)))
        .filter(|view| canvas.fits(view))
}

/// One line that leads to a part.
fn pointer(part: &Part, canvas: &Canvas) -> String {
    let what = format!("{} {}", part.label, pluralize(part.document.bytes().len(), "byte"));
    match &part.storage {
        StorageStatus::Unreadable(handle) => format!("{what}, stored as {handle}.\n"),
        StorageStatus::Stored(_) => {
            canvas.advice(&what, &Query { lines: Some(Lines::ALL), ..Query::default() })
        }
        StorageStatus::NotStored(_) => format!("{what}, not kept.\n"),
    }
}

/// The view of another part as a paragraph of the main notice, which alone may have a `Next:` line.
fn as_aside(view: &View) -> String {
    let text: String = view.texts().collect();
    format!(
        "\n{}\n",
        text[NOTICE_PREFIX.len()..].replacen("\nNext: ", "\nRead on: ", 1).trim_end_matches('\n')
    )
}
