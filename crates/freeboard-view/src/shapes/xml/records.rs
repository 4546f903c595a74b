//! The most repeated element of a document, as JSON objects.

use std::collections::{BTreeMap, HashMap};

use freeboard_json::quote;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{ElementPath, typed};

/// Its name and count. Elements with attributes or children come before those with text alone.
pub(super) fn element<'p>(paths: &'p [ElementPath]) -> Option<(&'p str, usize)> {
    let mut names = BTreeMap::<&str, (bool, usize, std::cmp::Reverse<usize>)>::new();
    for path in &paths[1..] {
        let (has_fields, count, _) =
            names.entry(&path.name).or_insert((false, 0, std::cmp::Reverse(path.depth)));
        *has_fields |= !path.attributes.is_empty() || !path.children.is_empty();
        *count += path.count;
    }
    let repeated = names.into_iter().filter(|(_, (_, count, _))| *count > 1);
    repeated.max_by_key(|(_, rank)| *rank).map(|(name, (_, count, _))| (name, count))
}

/// A record, or an element within one.
#[derive(Default)]
struct OpenElement {
    name: String,
    /// For a record, its place among them.
    index: Option<usize>,
    /// The values of each attribute and child, as JSON.
    fields: Vec<(String, Vec<String>)>,
    positions: HashMap<String, usize>,
    text: String,
}

/// The array of the elements of this `name`. One within another is a record of its own.
pub(super) fn json(text: &str, name: &str) -> Option<Vec<u8>> {
    let mut reader = Reader::from_str(text);
    let mut records = Vec::<String>::new();
    let mut open = Vec::<OpenElement>::new();
    loop {
        let event = reader.read_event().ok()?;
        if let Event::Start(tag) | Event::Empty(tag) = &event {
            let index = (tag.name().0 == name).then_some(records.len());
            records.extend(index.map(|_| String::new()));
            if index.is_some() || !open.is_empty() {
                open.push(OpenElement::of(tag, index)?);
            }
        }
        match (&event, open.last_mut()) {
            (Event::Eof, _) => return Some(freeboard_json::array(records)),
            (Event::Text(text), Some(element)) => element.text.push_str(text),
            (Event::CData(text), Some(element)) => element.text.push_str(text),
            (Event::GeneralRef(name), Some(element)) => element.text += &unescaped(&format!("&{};", &**name)),
            (Event::End(_) | Event::Empty(_), Some(_)) => {
                let mut closed = open.pop()?;
                let json = closed.json();
                match closed.index {
                    Some(index) => records[index] = json,
                    None => open.last_mut()?.add(&closed.name, json),
                }
            }
            _ => {}
        }
    }
}

/// XML's own five entities and character references are read. With any other, the text stays as it is written.
fn unescaped(text: &str) -> String {
    quick_xml::escape::unescape(text).map_or_else(|_| text.into(), Into::into)
}

impl OpenElement {
    fn of(tag: &BytesStart, index: Option<usize>) -> Option<Self> {
        let mut element = Self { name: tag.name().0.into(), index, ..Self::default() };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.ok()?;
            element.add(attribute.key.0, typed(&unescaped(&attribute.value)).1.into());
        }
        Some(element)
    }

    fn add(&mut self, name: &str, json: String) {
        let position = *self.positions.entry(name.into()).or_insert(self.fields.len());
        if position == self.fields.len() {
            self.fields.push((name.into(), Vec::new()));
        }
        self.fields[position].1.push(json);
    }

    /// An empty element is `""`, not null, so that `select(.skipped)` finds it.
    fn json(&mut self) -> String {
        let text = typed(self.text.trim()).1.into_owned();
        if self.fields.is_empty() && self.index.is_none() {
            return text;
        }
        if !self.text.trim().is_empty() {
            self.add("text", text);
        }
        let members = self.fields.iter().map(|(name, values)| match &values[..] {
            [value] => format!("{}:{value}", quote(name)),
            _ => format!("{}:[{}]", quote(name), values.join(",")),
        });
        format!("{{{}}}", Vec::from_iter(members).join(","))
    }
}
