//! XML: its elements by path. Entities are neither fetched nor expanded.

mod failures;
mod records;

use std::borrow::Cow;
use std::collections::HashMap;

use freeboard_json::{Kind, quote};
use freeboard_util::format::{pluralize, span, thousands, truncate};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::digest::{Digest, Section, SectionKind};
use crate::json::describe;
use crate::json::profile::Node;
use crate::text::{display, head, line_breaks, line_count};
use crate::{Lines, Query};

/// These bound the memory. Beyond them it is read as text.
const MAX_PATHS: usize = 5000;
const MAX_DEPTH: usize = 200;
const MAX_ATTRIBUTES: usize = 12;
/// An element is rare, and each is shown, if at most this many are among ten times as many parents.
const MAX_RARE: usize = 20;

pub(super) fn detect(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    matches!(text, [b'<', b'?' | b'!' | b'a'..=b'z' | b'A'..=b'Z' | 0x80.., .., b'>'])
}

#[derive(Default)]
struct ElementPath<'a> {
    name: String,
    parent: usize,
    depth: usize,
    count: usize,
    children: HashMap<String, usize>,
    attributes: Vec<(String, Node<'a>)>,
    text: Node<'a>,
    /// Where the first few start, and their parents.
    places: Vec<(usize, usize)>,
}

pub(super) fn digest(text: &[u8]) -> Option<Digest> {
    let paths = read(simdutf8::basic::from_utf8(text).ok()?)?;
    let line = |at: usize| line_breaks(&text[..at]) + 1;
    let mut order = Vec::new();
    let mut unvisited = vec![0];
    while let Some(index) = unvisited.pop() {
        if index > 0 {
            order.push((order.len(), &paths[index]));
        }
        let start = unvisited.len();
        unvisited.extend(paths[index].children.values());
        unvisited[start..].sort_unstable_by(|a, b| b.cmp(a));
    }
    order.sort_by_key(|(_, path)| path.depth);
    let elements = order.iter().map(|(place, path)| {
        let described =
            |(name, node): (&str, &Node)| format!("; {name} {}", describe::describe(node, name.as_bytes()));
        let values =
            path.attributes.iter().map(|(name, node)| (name.as_str(), node)).chain([("text", &path.text)]);
        let values = String::from_iter(values.filter(|(_, node)| node.count > 0).map(described));
        let first = line(path.places[0].0);
        let count = thousands(path.count);
        (*place, format!("{first}: {} ×{count}{}", written(&paths, path), truncate(&values, 600)))
    });
    let mut rare = Vec::from_iter(paths[1..].iter().filter(|path| {
        !path.is_failure() && path.count <= MAX_RARE && path.count * 10 <= paths[path.parent].count
    }));
    rare.sort_by_key(|path| path.count);
    let places = Vec::from_iter(rare.iter().flat_map(|path| &path.places));
    let rare_elements = places.iter().map(|&&(at, parent)| {
        let tag = start_tag(text, at, 200);
        let rest = head(&text[at..], 900);
        let with_text = || on_one_line(&rest[..memchr::memmem::find(rest, b"</").unwrap_or(rest.len())], 200);
        let element = if tag.ends_with("/>") { tag } else { with_text() };
        (at, format!("{}: {} {element}", span(line(parent), line(at)), start_tag(text, parent, 200)))
    });
    let mut failed =
        Vec::from_iter(paths.iter().filter(|path| path.is_failure()).flat_map(|path| &path.places).copied());
    failed.sort_unstable();
    let first = line(failed.first().or(places.first().copied()).map_or(0, |(_, parent)| *parent));
    let lines = Some(Lines { first, last: Some(line_count(text).min(first + 20)) });
    let rarest = order.iter().rev().min_by_key(|(_, path)| path.count.wrapping_sub(2))?.1;
    let grep = Some(format!(r"<{}[\s/>]|<{0}$", regex::escape(&rarest.name)));
    let count = pluralize(paths.iter().map(|path| path.count).sum(), "element");
    let element = records::element(&paths);
    let rows = element.map_or(String::new(), |(name, count)| {
        format!("In jq, records gives its {} <{}> as objects.\n", thousands(count), truncate(name, 60))
    });
    let record = element.map(|_| ("One record".into(), Query::jq("records[0]".into())));
    let calls = [
        ("Elements by name".into(), Query { grep, ..Query::default() }),
        ("Some lines".into(), Query { lines, ..Query::default() }),
    ];
    Some(Digest {
        summary: format!("It is XML with {count}.\n{rows}"),
        sections: vec![
            Section::new(
                "elements by path, from the line of the first",
                SectionKind::List(order.len()),
                4500,
            )
            .of(elements),
            Section::new("rare elements, each after its parent's tag", SectionKind::List(places.len()), 2000)
                .of(rare_elements),
        ]
        .into_iter()
        .chain(failures::section(text, &failed))
        .collect(),
        has_failures: !failed.is_empty(),
        calls: calls.into_iter().chain(record).collect(),
        ..Digest::default()
    })
}

/// Its most repeated element, as a JSON array of objects.
pub(super) fn records(text: &[u8]) -> Option<Vec<u8>> {
    let text = simdutf8::basic::from_utf8(text).ok()?;
    records::json(text, records::element(&read(text)?)?.0)
}

/// The tag that starts at `at`, on one line.
fn start_tag(text: &[u8], at: usize, max_len: usize) -> String {
    let rest = head(&text[at..], 2 * max_len + 500);
    on_one_line(&rest[..start_tag_len(rest)], max_len)
}

/// The value of an attribute may hold a `>`.
fn start_tag_len(text: &[u8]) -> usize {
    let mut is_quoted = false;
    let end = text.iter().position(|&byte| {
        is_quoted ^= byte == b'"';
        byte == b'>' && !is_quoted
    });
    end.map_or(text.len(), |end| end + 1)
}

fn on_one_line(text: &[u8], max_len: usize) -> String {
    let words = Vec::from_iter(text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()));
    display::shown(&words.join(&b' '), max_len)
}

/// The last few steps to `path`.
fn written(paths: &[ElementPath], path: &ElementPath) -> String {
    let steps = std::iter::successors(Some(path), |path| Some(&paths[path.parent])).take(path.depth.min(4));
    let steps = Vec::from_iter(steps.map(|path| format!("/{}", truncate(&path.name, 60))));
    let opening = if path.depth > steps.len() { "…" } else { "" };
    format!("{opening}{}", String::from_iter(steps.into_iter().rev()))
}

/// The first is the document itself. `None` if it is not well-formed.
fn read(text: &str) -> Option<Vec<ElementPath<'static>>> {
    let mut reader = Reader::from_str(text);
    let mut paths = vec![ElementPath::default()];
    // Each open element's path and place, and the text in the innermost, which entities split into pieces.
    let mut open = vec![(0, 0)];
    let mut content = String::new();
    loop {
        let at = reader.buffer_position() as usize;
        let (parent, parent_at) =
            *open.last().filter(|_| open.len() <= MAX_DEPTH + 1 && paths.len() <= MAX_PATHS + 1)?;
        let event = reader.read_event().ok()?;
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let index = child(&mut paths, parent, tag.name().0);
                paths[index].add(tag, (at, parent_at))?;
                if matches!(event, Event::Start(_)) {
                    open.push((index, at));
                }
                content.clear();
            }
            Event::End(_) => {
                add_value(&mut paths[parent].text, content.trim());
                content.clear();
                open.pop();
            }
            Event::Text(text) if parent == 0 && !text.trim().is_empty() => return None,
            Event::Text(text) => content.push_str(text),
            Event::CData(text) => content.push_str(text),
            Event::GeneralRef(name) => content.push_str(&format!("&{};", &**name)),
            Event::Eof => return (open.len() == 1 && paths.len() > 1).then_some(paths),
            _ => {}
        }
    }
}

fn child(paths: &mut Vec<ElementPath>, parent: usize, name: &str) -> usize {
    paths[parent].children.get(name).copied().unwrap_or_else(|| {
        let index = paths.len();
        let depth = paths[parent].depth + 1;
        paths[parent].children.insert(name.into(), index);
        paths.push(ElementPath { name: name.into(), parent, depth, ..ElementPath::default() });
        index
    })
}

impl ElementPath<'_> {
    fn is_failure(&self) -> bool {
        failures::NAMES.contains(&self.name.as_str())
    }

    fn add(&mut self, tag: &BytesStart, place: (usize, usize)) -> Option<()> {
        self.count += 1;
        let max_places = if self.is_failure() { failures::MAX_FAILURES } else { MAX_RARE };
        if self.places.len() < max_places {
            self.places.push(place);
        }
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.ok()?;
            let name = attribute.key.0;
            let known = self.attributes.iter().position(|(own, _)| own[1..] == *name);
            if known.is_none() && self.attributes.len() < MAX_ATTRIBUTES {
                self.attributes.push((format!("@{name}"), Node::default()));
            } else if known.is_none() {
                continue;
            }
            let index = known.unwrap_or(self.attributes.len() - 1);
            add_value(&mut self.attributes[index].1, &attribute.value);
        }
        Some(())
    }
}

fn add_value(node: &mut Node, value: &str) {
    if !value.is_empty() {
        let (kind, written) = typed(value);
        node.add_copy(kind, written.as_bytes());
    }
}

/// A value as JSON: a number or a boolean if it is spelt as one, and else a string.
fn typed(value: &str) -> (Kind, Cow<'_, str>) {
    match freeboard_json::Json::parse(value.as_bytes()).map(|json| json.root().kind()) {
        Ok(kind @ (Kind::Number | Kind::Bool)) => (kind, Cow::Borrowed(value.trim())),
        _ => (Kind::String, quote(value).into()),
    }
}
