//! Pages of whole entries. Each page is valid JSON by itself.

use freeboard_json::{Kind, Token, Value, compact_within, tokens};
use freeboard_util::format::{pluralize, thousands};

use super::map;
use super::path::{Base, Step};
use crate::canvas::Canvas;
use crate::text::NOT_UTF8;
use crate::{Data, Query, View, ViewError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// An array or object, as the entries came in.
    Container,
    /// One value a line.
    Lines,
}

/// A note on JSON that cannot be shown exactly; mostly empty.
pub(crate) fn remark_on(json: &[u8]) -> &'static str {
    if simdutf8::basic::from_utf8(json).is_ok() { "" } else { NOT_UTF8 }
}

/// Compact entries from some offset on: at least as many as fit a page.
pub(crate) struct Entries {
    kind: Kind,
    form: Form,
    joined: String,
    ends: Vec<usize>,
    pub(crate) remark: &'static str,
}

impl Entries {
    pub(crate) fn collect(container: Value, form: Form, query: &Query, canvas: &Canvas) -> Self {
        let (kind, budget, mut chars) = (container.kind(), canvas.budget(), 0);
        let mut entries = Self { kind, form, joined: String::new(), ends: Vec::new(), remark: "" };
        for (key, value) in container.entries().skip(query.offset.unwrap_or(0)).take(query.page_len()) {
            let label = (kind == Kind::Object).then_some([Token::String(key), Token::Mark(b':')]);
            let Some(entry) =
                compact_within(label.into_iter().flatten().chain(tokens(value.raw())), budget.max_len())
            else {
                break;
            };
            chars += entry.chars().count() + 1;
            if chars > budget.max_chars() + 1 {
                break;
            }
            entries.remark = entries.remark.max(remark_on(value.raw()));
            entries.joined += &entry;
            entries.ends.push(entries.joined.len());
            entries.joined.push(if form == Form::Lines { '\n' } else { ',' });
        }
        entries
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The first `count` of them.
    pub(crate) fn data(&self, count: usize) -> Data {
        let joined = &self.joined[..count.checked_sub(1).map_or(0, |last| self.ends[last])];
        Data::Json(match (self.form, self.kind) {
            (Form::Lines, _) => format!("{joined}\n"),
            (Form::Container, Kind::Object) => format!("{{{joined}}}"),
            (Form::Container, _) => format!("[{joined}]"),
        })
    }
}

pub(crate) fn draw(
    container: Value,
    form: Form,
    base: &Base,
    query: &Query,
    canvas: &Canvas,
) -> Result<View, ViewError> {
    let (total, skipped) = (container.entries().count(), query.offset.unwrap_or(0));
    let noun = match (form, container.kind()) {
        (Form::Lines, _) => "value",
        (Form::Container, Kind::Object) => "key",
        (Form::Container, _) => "item",
    };
    if skipped > 0 && skipped >= total {
        let (skipped, total) = (thousands(skipped), pluralize(total, noun));
        return Err(ViewError::BadQuery(format!(
            "offset {skipped} is past the end: there are {total}, counted from 0."
        )));
    }
    let next = |count: usize| {
        if skipped + count < total {
            canvas.advice("Next", &query.continued(skipped + count))
        } else {
            String::new()
        }
    };
    let entries = Entries::collect(container, form, query, canvas);
    let page = |count: usize| {
        let mut notice = entries.remark.to_owned();
        if count < total {
            let (count, total, skipped) = (thousands(count), pluralize(total, noun), thousands(skipped));
            notice = format!("{count} of {total}, from offset {skipped}.\n{notice}");
        }
        canvas.view(notice + &next(count), Some(entries.data(count)))
    };
    if (entries.len() > 0 || total == 0)
        && let Ok(view) = canvas.most_that_fits(1, entries.len(), page)
    {
        return Ok(view);
    }
    let (key, entry) = container.entries().nth(skipped).ok_or_else(|| canvas.no_room())?;
    let step = if container.kind() == Kind::Object { Step::Key(key) } else { Step::Index(skipped as i64) };
    let opening =
        format!("Offset {} of {} is too large for a page. ", thousands(skipped), pluralize(total, noun));
    let map_at = |base: &Base| map::of_entry(entry, base, &opening, &canvas.with_appendix(&next(1)));
    // Where its key is too long to write, its position leads to it.
    let by_position = || Base::filter(&format!("{} | [.[]][{skipped}]", base.leading_to("")));
    map_at(&base.then(step)).or_else(|_| map_at(&by_position()))
}
