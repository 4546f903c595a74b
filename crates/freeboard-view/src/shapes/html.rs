//! HTML, as readable text with Markdown's marks. No tree is built, so nesting costs nothing.

use std::convert::Infallible;
use std::sync::LazyLock;

use freeboard_json::quote;
use freeboard_util::format::pluralize;
use freeboard_util::text::{decode_lossy, into_text};
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use regex::bytes::Regex;

use super::markdown;
use super::table::Table;
use crate::digest::Digest;
use crate::outline::Outline;
use crate::shapes::common::pattern;
use crate::text::{display, ends, head, line_breaks, line_count, numbered};
use crate::{Lines, Query};

/// Where jq finds the readable text.
pub(crate) const TEXT_AT: &str = ".text";
/// Anything larger is read as text, which needs no copies of it.
const MAX_LEN: usize = 64 << 20;
const MIN_SUGGESTED_ROWS: usize = 5;

const SKIPPED_ELEMENTS: [&[u8]; 8] =
    [b"script", b"style", b"svg", b"template", b"noscript", b"iframe", b"select", b"title"];
const PARAGRAPHS: [&[u8]; 12] = [
    b"p",
    b"ul",
    b"ol",
    b"dl",
    b"table",
    b"blockquote",
    b"section",
    b"article",
    b"main",
    b"nav",
    b"footer",
    b"hr",
];
const LINES: [&[u8]; 12] = [
    b"div", b"br", b"tr", b"dt", b"dd", b"li", b"header", b"aside", b"form", b"figure", b"summary",
    b"caption",
];

/// A page, which a few lines such as the headers of a response may come before, or a piece of one.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i) ^([^<`\n]*\n){0,40}\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<(!doctype\ html|html)[\s>]
        | ^\s*<(head|body|div|table|section|main|article|ul|p|h1|h2|span|meta|nav)[\s>]",
    )
});

pub(super) fn detect(text: &[u8]) -> bool {
    // Markdown often starts with a few tags.
    let has_many_tags = || bytecount::count(text, b'<') * 400 > text.len() && !markdown::detect(text);
    let found = OPENING.find(head(text, 4096)).filter(|_| text.len() <= MAX_LEN);
    found.is_some_and(|found| {
        found.as_bytes().to_ascii_lowercase().windows(4).any(|word| word == b"html") || has_many_tags()
    })
}

pub(super) fn digest(html: &[u8]) -> Option<Digest> {
    let page = Page::read(html)?;
    let text = page.text.as_bytes();
    let outline = page.outline();
    let title = if page.title.is_empty() {
        String::new()
    } else {
        format!(", titled: {}", display::shown(page.title.as_bytes(), 200))
    };
    let table = Table::in_html(html);
    if let Some(table) = table.as_ref().filter(|table| table.text_len() * 2 > text.len()) {
        let mut digest = table.digest();
        digest.summary +=
            &format!("It is in HTML{title}\nThe readable text of the page is {TEXT_AT} to jq.\n");
        // A page may say below its table that it is partial, or that something failed.
        digest.sections.push(ends::ending(text, ends::SHORT_END_LEN / 2, 0).within(TEXT_AT));
        if outline.count > 0 {
            digest.sections.push(outline.section("headings").within(TEXT_AT));
        }
        return Some(digest);
    }
    let rows = table.filter(|table| table.rows() >= MIN_SUGGESTED_ROWS).map(|table| {
        (format!("Its largest table, of {}", pluralize(table.rows(), "row")), Query::jq("records".into()))
    });
    let content = numbered(text).skip(page.content_line);
    let all = Query { lines: Some(Lines::ALL), ..Query::jq(TEXT_AT.into()) };
    let from_the_top = (page.content_line > 0).then(|| ("From the top".into(), all));
    Some(Digest {
        summary: format!(
            "It is HTML{title}\nIts readable text has {}, and is {TEXT_AT} to jq. The numbers below are lines of that.\n",
            pluralize(line_count(text), "line")
        ),
        sections: vec![
            ends::opening(content, if outline.count > 5 { 700 } else { 2000 }),
            outline.section("headings"),
            ends::ending(text, ends::SHORT_END_LEN, 0),
        ],
        calls: outline
            .example("One section", Some(TEXT_AT))
            .into_iter()
            .chain(outline.search())
            .chain(from_the_top)
            .chain(rows)
            .collect(),
        text_at: Some(TEXT_AT),
        ..Digest::default()
    })
}

pub(crate) struct Page {
    title: String,
    pub(crate) text: String,
    /// How many lines of menus come before the content.
    content_line: usize,
}

impl Page {
    /// `None` if it has no text to read.
    pub(crate) fn read(html: &[u8]) -> Option<Self> {
        let mut extractor = TextExtractor::default();
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
            extractor.take(event);
            None::<Infallible>
        });
        emitter.naively_switch_states(true);
        let Ok(()) = Tokenizer::new_with_emitter(html, emitter).finish();
        extractor.end_line(1);
        let paragraph =
            || numbered(&extractor.text).find(|line| line.bytes.len() > 150).map(|line| line.start);
        let start = extractor
            .main
            .or(extractor.first_heading)
            .or_else(paragraph)
            .filter(|&start| start < extractor.text.len() / 2);
        let content_line = line_breaks(&extractor.text[..start.unwrap_or(0)]);
        let title = Vec::from_iter(decode_lossy(&extractor.title).split_whitespace()).join(" ");
        let text = into_text(extractor.text.into()).into_owned();
        (!text.is_empty()).then_some(Self { title, text, content_line })
    }

    pub(crate) fn outline(&self) -> Outline {
        markdown::outline(self.text.as_bytes())
    }

    pub(super) fn json(&self) -> Vec<u8> {
        format!(r#"{{"title":{},"text":{}}}"#, quote(&self.title), quote(&self.text)).into()
    }
}

#[derive(Default)]
struct TextExtractor {
    text: Vec<u8>,
    title: Vec<u8>,
    /// The start tag that is being read, the attribute that is, and the value of its `href` or `alt`.
    tag: Vec<u8>,
    is_wanted_attribute: bool,
    attribute: Vec<u8>,
    /// The element whose content is being passed over, and how many of its name are open.
    skipped: Option<(Vec<u8>, usize)>,
    /// What goes before the next text, if any comes: a space, a heading's marks, a link's bracket.
    pending: Vec<u8>,
    link: Option<Vec<u8>>,
    is_preformatted: bool,
    is_in_heading: bool,
    has_cell: bool,
    main: Option<usize>,
    first_heading: Option<usize>,
}

impl TextExtractor {
    fn take(&mut self, event: CallbackEvent) {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                name.clone_into(&mut self.tag);
                self.attribute.clear();
            }
            CallbackEvent::AttributeName { name } => {
                self.is_wanted_attribute = matches!(name, b"href" | b"alt")
            }
            CallbackEvent::AttributeValue { value } if self.is_wanted_attribute => {
                value.clone_into(&mut self.attribute)
            }
            CallbackEvent::CloseStartTag { self_closing } => match &mut self.skipped {
                Some((name, open)) => *open += usize::from(*name == self.tag && !self_closing),
                None if SKIPPED_ELEMENTS.contains(&&*self.tag) => {
                    self.skipped = (!self_closing).then(|| (self.tag.clone(), 1))
                }
                None => self.start(&self.tag.clone()),
            },
            CallbackEvent::EndTag { name } => match &mut self.skipped {
                Some((own, open)) => {
                    *open -= usize::from(own == name);
                    self.skipped.take_if(|(_, open)| *open == 0);
                }
                None => self.end(name),
            },
            CallbackEvent::String { value } => match &self.skipped {
                Some((name, _)) if name == b"title" && self.title.is_empty() => {
                    self.title = head(value, 1000).into()
                }
                Some(_) => {}
                None if self.is_preformatted => self.text.extend(value),
                None => self.words(value),
            },
            _ => {}
        }
    }

    fn start(&mut self, name: &[u8]) {
        self.break_at(name);
        match name {
            [b'h', level @ b'1'..=b'6'] => {
                self.first_heading = self.first_heading.or((*level == b'1').then_some(self.text.len()));
                self.pending = [&b"######"[..usize::from(level - b'0')], b" "].concat();
                self.is_in_heading = true;
            }
            b"main" | b"article" => self.main = self.main.or(Some(self.text.len())),
            b"li" => self.pending = b"- ".into(),
            b"tr" => self.has_cell = false,
            b"td" | b"th" if std::mem::replace(&mut self.has_cell, true) => {
                self.text.extend(if self.is_at_line_start() { &b"|"[..] } else { b" |" });
                self.pending = b" ".into();
            }
            b"pre" if !self.is_preformatted => {
                self.text.extend(b"```\n");
                self.is_preformatted = true;
            }
            b"img" if !self.attribute.is_empty() && !self.is_preformatted => {
                self.words(&[b"(image: ", head(&self.attribute, 200), b")"].concat());
            }
            b"a" if !self.is_preformatted && !self.is_in_heading => {
                let leads_away =
                    !matches!(self.attribute.first(), None | Some(b'#')) && self.attribute.len() <= 300;
                if leads_away && self.link.is_none() && !self.attribute.starts_with(b"javascript:") {
                    self.link = Some(
                        self.attribute.iter().copied().filter(|byte| !byte.is_ascii_control()).collect(),
                    );
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, name: &[u8]) {
        match name {
            [b'h', b'1'..=b'6'] => self.is_in_heading = false,
            b"pre" if std::mem::take(&mut self.is_preformatted) => {
                self.end_line(1);
                self.text.extend(b"```");
            }
            b"a" if let Some(link) = self.link.take().filter(|_| !self.is_at_line_start()) => {
                self.text.extend([b" (", &link[..], b")"].concat());
            }
            _ => {}
        }
        self.break_at(name);
    }

    /// Breaks the text where an element of this name starts or ends.
    fn break_at(&mut self, name: &[u8]) {
        if PARAGRAPHS.contains(&name) || matches!(name, b"pre" | [b'h', b'1'..=b'6']) {
            self.is_in_heading = false;
            self.end_line(2);
        } else if LINES.contains(&name) && !self.is_in_heading {
            self.end_line(1);
        }
    }

    fn end_line(&mut self, breaks: usize) {
        let there = self.text.iter().rev().take(breaks).take_while(|&&byte| byte == b'\n').count();
        self.text.extend(std::iter::repeat_n(b'\n', if self.text.is_empty() { 0 } else { breaks - there }));
        // The bullet of an item waits for its text, whatever that is wrapped in.
        self.pending.truncate(if self.pending == b"- " { 2 } else { 0 });
    }

    fn is_at_line_start(&self) -> bool {
        self.text.last().is_none_or(|&last| last == b'\n')
    }

    fn words(&mut self, text: &[u8]) {
        for (index, word) in text.split(u8::is_ascii_whitespace).enumerate() {
            if index > 0 && self.pending.is_empty() && !self.is_at_line_start() {
                self.pending.push(b' ');
            }
            if !word.is_empty() {
                self.text.append(&mut self.pending);
                self.text.extend_from_slice(word);
            }
        }
    }
}
