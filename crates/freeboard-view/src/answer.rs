//! Answers a query: `jq` chooses, and the other arguments say how what it chose is shown.

use std::borrow::Cow;

use freeboard_json::jq::{Jq, JqInput, JqOutcome};
use freeboard_json::{Json, Kind, SyntaxError, Value, compact_within, quote, tokens};
use freeboard_util::format::{pluralize, truncate};
use freeboard_util::text::decode_lossy;

use crate::grep::Grep;
use crate::json::path::{self, BasePath};
use crate::json::{map, missing, pages};
use crate::outline::Outline;
use crate::search::{Search, SearchUnit};
use crate::shapes::records::{self, WithRecords};
use crate::shapes::{Shape, embedded, html};
use crate::text::{self, NOT_UTF8, lines};
use crate::writer::ViewWriter;
use crate::{Data, Document, Lines, Query, View, ViewError, transcript};

/// A larger table is searched line by line, since each record repeats every name.
const MAX_TABLE_AS_RECORDS: usize = 2 << 20;
/// Where a text stops being JSON is worth saying only if it was JSON for this long.
const MIN_JSON_PREFIX: usize = 40;

pub(crate) fn answer(
    document: &Document,
    query: &Query,
    writer: &ViewWriter,
    jq: &dyn Jq,
) -> Result<View, ViewError> {
    let bytes = document.bytes();
    if query.grep.is_some() && query.search.is_some() {
        return Err(ViewError::BadQuery("Give grep or search, not both.".into()));
    }
    if !document.transcript_parts().is_empty() && query.jq.is_none() {
        return if query.is_search() {
            transcript::find(bytes, document.transcript_parts(), query, writer)
        } else {
            lines::page(bytes, query, writer)
        };
    }
    if query.jq.is_none() && query.lines.is_some() {
        return of_text(bytes, query, writer);
    }
    let of_json = |root: Value, writer: &ViewWriter| match &query.jq {
        Some(filter) => filter_json(root, filter, query, writer, jq),
        None if root.kind().is_container() => of_value(root, &BasePath::default(), query, writer),
        None => of_text(bytes, query, writer),
    };
    let error = match document.json() {
        Ok(json) => {
            let projection = embedded::in_string(json.root());
            let inner = projection.as_ref().and_then(|projection| Json::parse(&projection.json).ok());
            let filter = query.jq.as_deref().unwrap_or_default();
            let inner = inner.filter(|inner| !embedded::means_wrapper(filter, json.root(), inner.root()));
            return of_json(inner.as_ref().unwrap_or(&json).root(), writer);
        }
        Err(error) => error,
    };
    if query.jq.is_none() && query.grep.is_some() {
        // Line numbers would not lead into JSON that is all on one line.
        return match embedded::in_text(bytes).filter(|projection| text::line_count(&projection.json) == 1) {
            Some(projection) => Grep::new(query.grep.as_deref().unwrap_or_default(), query, writer)?
                .in_json_within(&projection.json, bytes),
            None => of_text(bytes, query, writer),
        };
    }
    let shape = Shape::of(bytes);
    if let Some(filter) = &query.jq {
        return Filter { filter, query, jq, bytes, shape: &shape }.answer(error, writer);
    }
    let is_large_table = matches!(shape, Shape::Table(_)) && bytes.len() > MAX_TABLE_AS_RECORDS;
    let wants_json = shape.is_searched_as_json() && !(is_large_table && query.search.is_some());
    match if wants_json { shape.parsed(bytes, "")? } else { None } {
        Some(parsed) => of_json(parse(&parsed.json)?.root(), &writer.with_caveat(&parsed.caveat)),
        None => of_shaped(bytes, &shape, query, writer),
    }
}

/// A filter on content that is not JSON.
struct Filter<'a> {
    filter: &'a str,
    query: &'a Query,
    jq: &'a dyn Jq,
    bytes: &'a [u8],
    shape: &'a Shape<'a>,
}

impl Filter<'_> {
    /// `error` is why the content is not JSON.
    fn answer(&self, error: SyntaxError, writer: &ViewWriter) -> Result<View, ViewError> {
        let Self { filter, query, jq, bytes, shape } = *self;
        let is_page = matches!(shape, Shape::Html);
        if (shape.is_text_to_jq() || is_page) && !records::calls(filter).is_empty() {
            return self.with_records(writer);
        }
        let on_text = || match path::plain(filter) {
            Some(_) => Err(String::new()),
            None => jq.run(filter, JqInput::Text(bytes)).outputs.map_err(|cause| cause.to_string()),
        };
        let lines = || pluralize(text::line_count(bytes), "line");
        let of_text_outputs = |outputs: &[u8], note: &str| {
            of_outputs(parse(outputs)?.root(), filter, query, &writer.with_appendix(&format!("{note}\n")))
        };
        let Some(parsed) = shape.parsed(bytes, filter).transpose() else {
            let why = if error.offset > MIN_JSON_PREFIX { format!(" ({error})") } else { String::new() };
            let note = format!("This result is text of {}{why}, so jq sees one string.", lines());
            let failed = |cause| ViewError::BadQuery(format!("{note} Use lines, grep or search. {cause}"));
            return of_text_outputs(&on_text().map_err(failed)?, &note);
        };
        let text_cause = match shape.is_text_to_jq().then(on_text) {
            Some(Ok(outputs)) => {
                let note = format!(
                    "The filter ran on the text of {} as one string. For its rows, start with records: records | length.",
                    lines()
                );
                return of_text_outputs(&outputs, &note);
            }
            Some(Err(cause)) => cause,
            None => String::new(),
        };
        let parsed = parsed?;
        filter_json(parse(&parsed.json)?.root(), filter, query, &writer.with_caveat(&parsed.caveat), jq)
            .map_err(|error| match error {
                ViewError::BadQuery(cause) if !text_cause.is_empty() => ViewError::BadQuery(format!(
                    "On the parsed value: {cause} On the text as one string: {}",
                    truncate(&text_cause, 200)
                )),
                error => error,
            })
    }

    /// For content whose records are not within what a filter starts on.
    fn with_records(&self, writer: &ViewWriter) -> Result<View, ViewError> {
        let Self { filter, query, jq, bytes, shape } = *self;
        let rows = shape.with_records(bytes, filter)?.ok_or_else(no_records)?;
        let writer = writer.with_caveat(&rows.caveat);
        let json = parse(&rows.json)?;
        if records::starts(filter) {
            return filter_json(json.root(), filter, query, &writer, jq);
        }
        let records = format!(".[1] | {}", records::filter_in(json.root()).ok_or_else(no_records)?);
        let start = match if shape.is_text_to_jq() { None } else { shape.parsed(bytes, filter)? } {
            Some(page) => page.json,
            None => quote(&decode_lossy(bytes)).into_bytes().into(),
        };
        let both = freeboard_json::array([&start, &rows.json]);
        let jq = WithRecords { jq, records: &records, start: ".[0]" };
        run_filter(json.root(), &both, filter, query, &writer, &jq)
    }
}

fn no_records() -> ViewError {
    ViewError::BadQuery(
        "records needs rows: a table, an array of objects, matches, paths or commits. This result has none. \
         Use a path, lines, grep or search."
            .into(),
    )
}

fn filter_json(
    root: Value,
    filter: &str,
    query: &Query,
    writer: &ViewWriter,
    jq: &dyn Jq,
) -> Result<View, ViewError> {
    if let Some(steps) = path::plain(filter) {
        let value = path::follow(root, &steps).ok_or_else(|| missing::path_error(root, &steps))?;
        return of_value(value, &BasePath::path(&steps), query, writer);
    }
    if records::calls(filter).is_empty() {
        return run_filter(root, root.raw(), filter, query, writer, jq);
    }
    let records = records::filter_in(root).ok_or_else(no_records)?;
    let note =
        if records == "." { String::new() } else { format!("records is {}\n", truncate(&records, 200)) };
    let jq = WithRecords { jq, records: &records, start: "." };
    run_filter(root, root.raw(), filter, query, &writer.with_appendix(&note), &jq)
}

/// Runs `filter` on `input`. A key that it misses is looked for in `root`.
fn run_filter(
    root: Value,
    input: &[u8],
    filter: &str,
    query: &Query,
    writer: &ViewWriter,
    jq: &dyn Jq,
) -> Result<View, ViewError> {
    // jq answers a misspelt key with null or with nothing, which a reader would take for a fact.
    let JqOutcome { outputs, absent } = jq.run(filter, JqInput::Json(input));
    let hint = |looks_wrong: bool| missing::in_filter(root, filter, absent.as_ref(), looks_wrong);
    let explained = |cause: String| hint(true).map_or(cause.clone(), |hint| format!("{hint} {cause}"));
    let outputs = outputs.map_err(|cause| ViewError::BadQuery(explained(cause.to_string())))?;
    let outputs = parse(&outputs)?;
    let is_blank = missing::is_blank(outputs.root());
    match hint(is_blank) {
        Some(hint) if is_blank && !missing::expects_absence(filter) => Err(ViewError::BadQuery(hint)),
        Some(hint) => of_outputs(outputs.root(), filter, query, &writer.with_appendix(&format!("{hint}\n")))
            .or_else(|_| of_outputs(outputs.root(), filter, query, writer)),
        None => of_outputs(outputs.root(), filter, query, writer),
    }
}

fn parse(outputs: &[u8]) -> Result<Json<'_>, ViewError> {
    Json::parse(outputs).map_err(|error| ViewError::BadQuery(format!("The output of jq is {error}.")))
}

/// `outputs` is the array of all that `filter` gave.
fn of_outputs(outputs: Value, filter: &str, query: &Query, writer: &ViewWriter) -> Result<View, ViewError> {
    let mut values = outputs.items();
    match (values.next(), values.next()) {
        (None, _) => {
            writer.largest_that_fits(0, 0, |_| writer.notice("The filter ran, and gave no values.".into()))
        }
        (Some(only), None) => of_value(only, &BasePath::filter(filter), query, writer),
        _ if query.lines.is_some() || query.is_search() || query.max_depth.is_some() => {
            of_value(outputs, &BasePath::all_of(filter), query, writer)
        }
        _ => pages::render(outputs, pages::PageFormat::Lines, &BasePath::all_of(filter), query, writer),
    }
}

fn of_value(value: Value, base: &BasePath, query: &Query, writer: &ViewWriter) -> Result<View, ViewError> {
    let kind = value.kind();
    if !kind.is_container() {
        return of_scalar(value, query, writer);
    }
    if query.lines.is_some() {
        return Err(ViewError::BadQuery(format!(
            "lines needs a string, and jq chose an {}. Page it with offset and limit, or leave jq out.",
            kind.name()
        )));
    }
    if let Some(pattern) = &query.grep {
        return Grep::new(pattern, query, writer)?.in_json(value.raw(), base);
    }
    if let Some(words) = &query.search {
        return Search { words, query, writer }.in_json(value, base);
    }
    let is_paged = query.offset.is_some() || (kind == Kind::Array && query.limit.is_some());
    if query.max_depth.is_none() && is_paged {
        return pages::render(value, pages::PageFormat::Container, base, query, writer);
    }
    if query.max_depth.is_none() && query.limit.is_none() {
        if let Some(view) = whole(value, writer) {
            return Ok(view);
        }
        // A map of plain values would say next to nothing.
        if kind == Kind::Array && value.items().take(100).all(|item| !item.kind().is_container()) {
            return pages::render(value, pages::PageFormat::Container, base, query, writer);
        }
    }
    map::of_value(value, base, query, writer)
}

fn of_scalar(value: Value, query: &Query, writer: &ViewWriter) -> Result<View, ViewError> {
    let text = value.bytes().unwrap_or(Cow::Borrowed(value.raw()));
    if text.is_empty() {
        return writer.largest_that_fits(0, 0, |_| writer.notice("The value is an empty string.".into()));
    }
    let wants_all = query.lines.is_none()
        && !query.is_search()
        && query.limit.is_none()
        && query.offset.unwrap_or(0) == 0;
    if wants_all && text.len() <= writer.budget().max_len() {
        let view = match (decode_lossy(&text), value.kind()) {
            (Cow::Owned(replaced), _) => writer.view(NOT_UTF8.into(), Some(Data::Text(replaced))),
            (text, Kind::String) => writer.view(String::new(), Some(Data::Text(text.into()))),
            (word, _) => writer.view(String::new(), Some(Data::Json(word.into()))),
        };
        if writer.fits(&view) {
            return Ok(view);
        }
    }
    of_text(&text, query, writer)
}

fn whole(value: Value, writer: &ViewWriter) -> Option<View> {
    let compact = compact_within(tokens(value.raw()), writer.budget().max_len())?;
    Some(writer.view(pages::utf8_note(value.raw()).into(), Some(Data::Json(compact))))
        .filter(|view| writer.fits(view))
}

fn of_text(text: &[u8], query: &Query, writer: &ViewWriter) -> Result<View, ViewError> {
    let range = query.lines.unwrap_or(Lines::ALL);
    match (&query.grep, &query.search) {
        (Some(pattern), _) => {
            Grep::new(pattern, query, writer)?.in_text(lines::select(text, range)?, range.first)
        }
        (None, Some(_)) => of_shaped(text, &Shape::of(text), query, writer),
        (None, None) => lines::page(text, query, writer),
    }
}

/// A search goes by the parts that this shape has.
fn of_shaped(text: &[u8], shape: &Shape, query: &Query, writer: &ViewWriter) -> Result<View, ViewError> {
    let Some(words) = &query.search else { return lines::page(text, query, writer) };
    let range = query.lines.unwrap_or(Lines::ALL);
    let search = |text: &[u8], unit: SearchUnit, outline: &Outline, writer: &ViewWriter| {
        Search { words, query, writer }.in_text(lines::select(text, range)?, range.first, unit, outline)
    };
    let is_readable = matches!(shape, Shape::Html) && query.lines.is_none() && query.jq.is_none();
    if let Some(page) = is_readable.then(|| html::Page::read(text)).flatten() {
        let writer = writer.with_appendix(&format!(
            "These are lines of the readable text, which is {} to jq.\n",
            html::TEXT_AT
        ));
        return search(page.text.as_bytes(), SearchUnit::Passages, &page.outline(), &writer);
    }
    let unit = match shape {
        _ if shape.has_line_records() => SearchUnit::Lines,
        Shape::Tree | Shape::Xml => SearchUnit::Nodes,
        Shape::Text if !text::has_paragraphs(text) => SearchUnit::Lines,
        _ => SearchUnit::Passages,
    };
    search(text, unit, &shape.outline(text), writer)
}
