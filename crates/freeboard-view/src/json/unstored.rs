//! The first view of JSON that could not be stored. Nothing can be asked for later, so the budget goes to content.

use freeboard_json::Json;
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::thousands;

use super::pages::{Entries, PageFormat};
use super::profile::Profile;
use super::rows::Rows;
use super::{map, path, suggestions};
use crate::text::excerpt;
use crate::writer::{Heading, UNSTORED_SUMMARY_SHARE, ViewWriter};
use crate::{Query, View, ViewError};

pub(crate) fn render(profile: &Profile, heading: &Heading, writer: &ViewWriter) -> Result<View, ViewError> {
    map_and_bulk(profile, heading, writer).map_or_else(|| excerpt::render(profile.json, heading, writer), Ok)
}

/// A short map, then the first entries of the largest list, or both ends of the largest string.
fn map_and_bulk(profile: &Profile, heading: &Heading, writer: &ViewWriter) -> Option<View> {
    let rows = Rows::of(&profile.root, 0..usize::MAX);
    let place = path::as_filter(
        &suggestions::bulk(&rows.rows).filter(|row| row.node.bytes * 2 > profile.root.bytes)?.path,
    );
    let json = Json::parse(profile.json).ok()?;
    let bulk = path::follow(json.root(), &path::plain(&place)?)?;
    let map = map::render(
        profile,
        heading,
        &map::MapRequest::default(),
        &writer.without_appendix().with_share(UNSTORED_SUMMARY_SHARE),
    );
    let opening = map
        .ok()
        .and_then(|view| view.notice)
        .map_or(heading.terse.clone(), |map| map[NOTICE_PREFIX.len()..].into());
    if let Some(text) = bulk.bytes() {
        let opening = format!("{opening}The string at {place}:\n");
        return excerpt::render(&text, &Heading::fixed(opening), writer).ok();
    }
    let entries = Entries::collect(bulk, PageFormat::Container, &Query::default(), writer);
    let total = bulk.entries().count();
    let page = |count: usize| {
        let which = format!(
            "The first {} of the {} entries of {place} follow.\n",
            thousands(count),
            thousands(total)
        );
        writer.view(format!("{opening}{which}{}", entries.note), Some(entries.data(count)))
    };
    (entries.len() > 0).then(|| writer.largest_that_fits(1, entries.len(), page).ok())?
}
