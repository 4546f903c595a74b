//! The events of a YAML text, in bounded memory.
//!
//! The parser holds every token of a flow collection until it knows that no `:` follows, which takes a hundred times
//! the collection's size. So a long one is replaced by a placeholder, and its items are parsed a few at a time.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::shapes::common::pattern;
use crate::text::{Line, numbered};

/// The most of a flow collection that is parsed at once.
const PIECE_LEN: usize = 64 << 10;
/// Each level of long collections is scanned again.
const MAX_NESTING: usize = 16;
/// A character for private use.
const PLACEHOLDER: &str = "\u{10fffd}";

/// A line up to the bracket that opens its value.
static FLOW_START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\s*(---\s+)?([-?:]\s+)*(("[^"]*"|'[^']*'|[^\s"'\#\[{][^:\#]*(:[^\s:]+)*):\s+)?([&!]\S*\s+)*[\[{]"#,
    )
});
static BLOCK_SCALAR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|\s)[|>][-+\d]{0,2}\s*(\#.*)?$"));

/// Why not all events were given.
#[derive(PartialEq, Eq)]
pub(super) enum Stop {
    Invalid,
    /// What was taken for a flow collection is within a string, so the text has to be parsed whole.
    Misjudged,
}

type Visit<'v> = &'v mut dyn FnMut(Event) -> Option<()>;

/// Gives each event to `visit`, until that returns `None`.
pub(super) fn in_pieces(text: &str, visit: Visit) -> Result<(), Stop> {
    let flows = if text.contains(PLACEHOLDER) { Vec::new() } else { long_flows(text.as_bytes()) };
    Reader { visit, pieces: 0 }.parse(text, &flows, None, 0)
}

/// As [`in_pieces`], with no bound on memory.
pub(super) fn whole(text: &str, visit: Visit) -> Result<(), Stop> {
    Reader { visit, pieces: 0 }.parse(text, &[], None, 0)
}

struct Reader<'v> {
    visit: Visit<'v>,
    pieces: usize,
}

impl Reader<'_> {
    /// Parses `text`, in which `flows` are the long collections. With `brackets`, it is some of the items of one.
    fn parse(
        &mut self,
        text: &str,
        flows: &[Range<usize>],
        brackets: Option<[&str; 2]>,
        nesting: usize,
    ) -> Result<(), Stop> {
        let mut shortened = String::new();
        if !flows.is_empty() || brackets.is_some() {
            let [open, close] = brackets.unwrap_or_default();
            shortened += open;
            let mut copied = 0;
            for flow in flows {
                shortened.extend([&text[copied..flow.start], " ", PLACEHOLDER]);
                copied = flow.end;
            }
            shortened.extend([&text[copied..], close]);
        }
        // Each parser numbers its anchors from 1.
        let base = self.pieces.wrapping_mul(PIECE_LEN * 256);
        let own = |anchor: usize| if anchor == 0 { 0 } else { base.wrapping_add(anchor) };
        self.pieces += 1;
        let mut unread = flows.iter();
        let mut depth = 0;
        for event in Parser::new_from_str(if shortened.is_empty() { text } else { &shortened }) {
            let mut event = match event {
                Ok((event, _)) => event,
                Err(_) if brackets.is_none() && unread.len() > 0 => return Err(Stop::Misjudged),
                Err(_) => return Err(Stop::Invalid),
            };
            let depth_before = depth;
            match &mut event {
                Event::Scalar(value, style, anchor, _)
                    if !flows.is_empty() && value.contains(PLACEHOLDER) =>
                {
                    let is_node = value == PLACEHOLDER && *style == ScalarStyle::Plain;
                    let flow = unread.next().filter(|_| is_node).ok_or(Stop::Misjudged)?;
                    self.flow(&text[flow.clone()], own(*anchor), nesting + 1)?;
                    continue;
                }
                Event::Scalar(_, _, anchor, _) | Event::Alias(anchor) => *anchor = own(*anchor),
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    *anchor = own(*anchor);
                    depth += 1;
                }
                Event::SequenceEnd | Event::MappingEnd => depth -= 1,
                _ => {}
            }
            if brackets.is_none() || depth.min(depth_before) > 0 {
                (self.visit)(event).ok_or(Stop::Invalid)?;
            }
        }
        Ok(())
    }

    fn flow(&mut self, flow: &str, anchor: usize, nesting: usize) -> Result<(), Stop> {
        let (start, end, brackets) = match flow.as_bytes() {
            _ if nesting > MAX_NESTING => return Err(Stop::Invalid),
            [b'[', .., b']'] => (Event::SequenceStart(anchor, None), Event::SequenceEnd, ["[", "\n]"]),
            [b'{', .., b'}'] => (Event::MappingStart(anchor, None), Event::MappingEnd, ["{", "\n}"]),
            _ => return Err(Stop::Invalid),
        };
        (self.visit)(start).ok_or(Stop::Invalid)?;
        let mut piece_at = 1;
        let mut inner_at = 0;
        let mut inner = Vec::new();
        for (at, mark, depth) in marks(flow.as_bytes()) {
            match (mark, depth) {
                (b'[' | b'{', 2) => inner_at = at,
                (b']' | b'}', 2) if at - inner_at > PIECE_LEN => {
                    inner.push(inner_at - piece_at..at + 1 - piece_at)
                }
                (b',' | b']' | b'}', 1) if mark != b',' || at - piece_at > PIECE_LEN => {
                    self.parse(&flow[piece_at..at], &std::mem::take(&mut inner), Some(brackets), nesting)?;
                    piece_at = at + 1;
                }
                _ => {}
            }
        }
        (self.visit)(end).ok_or(Stop::Invalid)
    }
}

/// The brackets and commas of the collection that `text` starts with, each with its offset and depth.
fn marks(text: &[u8]) -> impl Iterator<Item = (usize, u8, usize)> {
    let mut at = 0;
    let mut depth = 0;
    let mut may_open_string = true;
    std::iter::from_fn(move || {
        while at == 0 || depth > 0 {
            let byte = *text.get(at)?;
            at += 1;
            match byte {
                b'"' | b'\'' if may_open_string => {
                    // A doubled `'` closes one string and opens the next.
                    while *text.get(at)? != byte {
                        at += if byte == b'"' && text[at] == b'\\' { 2 } else { 1 };
                    }
                    at += 1;
                }
                b'#' if text[..at - 1].last().is_some_and(u8::is_ascii_whitespace) => {
                    at += memchr::memchr(b'\n', &text[at..])?
                }
                b'[' | b'{' | b',' | b']' | b'}' => {
                    may_open_string = true;
                    depth += usize::from(matches!(byte, b'[' | b'{'));
                    let mark = (at - 1, byte, depth);
                    depth -= usize::from(matches!(byte, b']' | b'}'));
                    return Some(mark);
                }
                b':' => may_open_string = true,
                _ => may_open_string &= byte.is_ascii_whitespace(),
            }
        }
        None
    })
}

/// The long flow collections in block context. One that is never closed reaches to the end.
fn long_flows(text: &[u8]) -> Vec<Range<usize>> {
    let indent = |line: Line| line.bytes.len() - line.bytes.trim_ascii_start().len();
    let mut flows = Vec::new();
    let mut read_to = 0;
    let mut scalar_indent = None;
    for line in numbered(text).filter(|line| !line.is_blank()) {
        if line.start < read_to || scalar_indent.is_some_and(|outer| indent(line) > outer) {
            continue;
        }
        scalar_indent = None;
        let opening = memchr::memchr2(b'[', b'{', line.bytes).and_then(|_| FLOW_START.find(line.bytes));
        if let Some(opening) = opening {
            let start = line.start + opening.end() - 1;
            let close = marks(&text[start..]).last().filter(|mark| matches!(mark, (_, b']' | b'}', 1)));
            read_to = close.map_or(text.len(), |(at, ..)| start + at + 1);
            flows.extend((read_to - start > PIECE_LEN).then_some(start..read_to));
        } else if memchr::memchr2(b'|', b'>', line.bytes).is_some() && BLOCK_SCALAR.is_match(line.bytes) {
            // In `- key: |`, the scalar is indented beyond the key.
            let margin = line.bytes.iter().take_while(|byte| b" -".contains(byte)).count();
            scalar_indent = Some(if line.bytes.contains(&b':') { margin } else { indent(line) });
        }
    }
    flows
}
