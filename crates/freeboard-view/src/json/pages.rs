//! Pages of whole entries. Each page is valid JSON by itself.

use freeboard_json::{Kind, Token, Value, compact_within, tokens};
use freeboard_util::format::{pluralize, thousands};

use super::map;
use super::path::{BasePath, Step};
use crate::text::NOT_UTF8;
use crate::writer::ViewWriter;
use crate::{Data, Query, View, ViewError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PageFormat {
    /// An array or object, as the entries came in.
    Container,
    /// One value a line.
    Lines,
}

/// A note on JSON that cannot be shown exactly; mostly empty.
pub(crate) fn utf8_note(json: &[u8]) -> &'static str {
    if freeboard_util::text::is_utf8(json) { "" } else { NOT_UTF8 }
}

/// Compact entries from some offset on: at least as many as fit a page.
pub(crate) struct Entries {
    kind: Kind,
    format: PageFormat,
    joined: String,
    ends: Vec<usize>,
    pub(crate) note: &'static str,
}

impl Entries {
    pub(crate) fn collect(container: Value, format: PageFormat, query: &Query, writer: &ViewWriter) -> Self {
        let kind = container.kind();
        let budget = writer.budget();
        let mut chars = 0;
        let mut entries = Self { kind, format, joined: String::new(), ends: Vec::new(), note: "" };
        for (key, value) in container.entries().skip(query.offset.unwrap_or(0)).take(query.page_len()) {
            let label = (kind == Kind::Object).then_some([Token::String(key), Token::Punctuation(b':')]);
            let Some(entry) =
                compact_within(label.into_iter().flatten().chain(tokens(value.raw())), budget.max_len())
            else {
                break;
            };
            chars += entry.chars().count() + 1;
            if chars > budget.max_chars() + 1 {
                break;
            }
            entries.note = entries.note.max(utf8_note(value.raw()));
            entries.joined += &entry;
            entries.ends.push(entries.joined.len());
            entries.joined.push(if format == PageFormat::Lines { '\n' } else { ',' });
        }
        entries
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The first `count` of them.
    pub(crate) fn data(&self, count: usize) -> Data {
        let joined = &self.joined[..count.checked_sub(1).map_or(0, |last| self.ends[last])];
        Data::Json(match (self.format, self.kind) {
            (PageFormat::Lines, _) => format!("{joined}\n"),
            (PageFormat::Container, Kind::Object) => format!("{{{joined}}}"),
            (PageFormat::Container, _) => format!("[{joined}]"),
        })
    }
}

pub(crate) fn render(
    container: Value,
    format: PageFormat,
    base: &BasePath,
    query: &Query,
    writer: &ViewWriter,
) -> Result<View, ViewError> {
    let total = container.entries().count();
    let skipped = query.offset.unwrap_or(0);
    let noun = match (format, container.kind()) {
        (PageFormat::Lines, _) => "value",
        (PageFormat::Container, Kind::Object) => "key",
        (PageFormat::Container, _) => "item",
    };
    if skipped > 0 && skipped >= total {
        let skipped = thousands(skipped);
        let total = pluralize(total, noun);
        return Err(ViewError::BadQuery(format!(
            "offset {skipped} is past the end: there are {total}, counted from 0."
        )));
    }
    let next = |count: usize| {
        if skipped + count < total {
            writer.suggestion("Next", &query.continued(skipped + count))
        } else {
            String::new()
        }
    };
    let entries = Entries::collect(container, format, query, writer);
    let page = |count: usize| {
        let mut notice = entries.note.to_owned();
        if count < total {
            let count = thousands(count);
            let total = pluralize(total, noun);
            let skipped = thousands(skipped);
            notice = format!("{count} of {total}, from offset {skipped}.\n{notice}");
        }
        writer.view(notice + &next(count), Some(entries.data(count)))
    };
    if (entries.len() > 0 || total == 0)
        && let Ok(view) = writer.largest_that_fits(1, entries.len(), page)
    {
        return Ok(view);
    }
    let (key, entry) = container.entries().nth(skipped).ok_or_else(|| writer.budget_too_small())?;
    let step = if container.kind() == Kind::Object { Step::Key(key) } else { Step::Index(skipped as i64) };
    let opening =
        format!("Offset {} of {} is too large for a page. ", thousands(skipped), pluralize(total, noun));
    let map_at = |base: &BasePath| map::of_entry(entry, base, &opening, &writer.with_appendix(&next(1)));
    // Where its key is too long to write, its position leads to it.
    let by_position = || BasePath::filter(&format!("{} | [.[]][{skipped}]", base.leading_to("")));
    map_at(&base.then(step)).or_else(|_| map_at(&by_position()))
}
