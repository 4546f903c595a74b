//! The first view of JSON that could not be stored. Nothing can be asked for later, so the room goes to content.

use freeboard_json::Json;
use freeboard_util::NOTICE_PREFIX;
use freeboard_util::format::thousands;

use super::pages::{Entries, Form};
use super::profile::Profile;
use super::rows::Rows;
use super::{map, path, suggestions};
use crate::canvas::Canvas;
use crate::overview::{Heading, UNKEPT_PORTION};
use crate::text::excerpt;
use crate::{Query, View, ViewError};

pub(crate) fn draw(profile: &Profile, heading: &Heading, canvas: &Canvas) -> Result<View, ViewError> {
    map_and_bulk(profile, heading, canvas).map_or_else(|| excerpt::draw(profile.json, heading, canvas), Ok)
}

/// A short map, then the first entries of the largest list, or both ends of the largest string.
fn map_and_bulk(profile: &Profile, heading: &Heading, canvas: &Canvas) -> Option<View> {
    let rows = Rows::of(&profile.root, 0..usize::MAX);
    let place = path::as_filter(
        &suggestions::bulk(&rows.rows).filter(|row| row.node.bytes * 2 > profile.root.bytes)?.path,
    );
    let json = Json::parse(profile.json).ok()?;
    let bulk = path::follow(json.root(), &path::plain(&place)?)?;
    let map = map::draw(
        profile,
        heading,
        &map::Request::default(),
        &canvas.without_appendix().portion(UNKEPT_PORTION),
    );
    let opening = map
        .ok()
        .and_then(|view| view.notice)
        .map_or(heading.terse.clone(), |map| map[NOTICE_PREFIX.len()..].into());
    if let Some(text) = bulk.bytes() {
        let opening = format!("{opening}The string at {place}:\n");
        return excerpt::draw(&text, &Heading::fixed(opening), canvas).ok();
    }
    let (entries, total) =
        (Entries::collect(bulk, Form::Container, &Query::default(), canvas), bulk.entries().count());
    let page = |count: usize| {
        let which = format!(
            "The first {} of the {} entries of {place} follow.\n",
            thousands(count),
            thousands(total)
        );
        canvas.view(format!("{opening}{which}{}", entries.remark), Some(entries.data(count)))
    };
    (entries.len() > 0).then(|| canvas.most_that_fits(1, entries.len(), page).ok())?
}
