//! Indented trees, such as a browser's snapshot of a page or a listing of folders.

use std::collections::HashMap;

use freeboard_util::format::{pluralize, span, thousands};

use crate::Query;
use crate::digest::{Digest, Section, SectionKind};
use crate::shapes::common::Sample;
use crate::text::{Line, display, head, line_count, numbered};

/// Bounds the memory. A longer text is read as plain text.
const MAX_LINES: usize = 1_000_000;
const SHOWN_ANCESTORS: usize = 6;

/// The marks that draw a tree's branches.
const BRANCHES: [&str; 11] = [" ", "\t", "\u{a0}", "│", "├", "└", "─", "┬", "|-- ", "`-- ", "|   "];

/// The width of a line's margin, and what follows it.
fn split(mut line: &[u8]) -> (usize, &[u8]) {
    let mut width = 0;
    while let Some(mark) = BRANCHES.iter().find(|mark| line.starts_with(mark.as_bytes())) {
        width += if mark.is_ascii() { mark.len() } else { 1 };
        line = &line[mark.len()..];
    }
    (width, line)
}

pub(crate) fn detect(sample: &Sample) -> bool {
    let mut widths = Vec::from_iter(sample.0.iter().map(|line| split(line).0));
    widths.sort_unstable();
    widths.dedup();
    // Numbers that are aligned to the right make margins too.
    let is_branch = |line: &[u8]| matches!(split(line), (1.., [first, ..]) if !first.is_ascii_digit());
    widths.len() >= 3 && sample.percent(is_branch) >= 70
}

/// A page's accessibility tree, which would pass for YAML.
pub(super) fn is_snapshot(sample: &Sample) -> bool {
    let has = |line: &[u8], mark: &[u8]| memchr::memmem::find(line, mark).is_some();
    sample.percent(|line| has(line, b"[ref=") || split(line).1.starts_with(b"uid=")) >= 20
}

/// The nearest lines that hold `line`, the nearest first, among those after the line `floor`.
pub(crate) fn ancestors<'a>(text: &'a [u8], line: Line<'a>, floor: usize) -> impl Iterator<Item = Line<'a>> {
    let mut width = split(line.bytes).0;
    let earlier = line.preceding(text).take_while(move |earlier| earlier.number > floor);
    let ancestors = earlier.map_while(move |earlier| {
        let own = split(earlier.bytes).0;
        let is_at_top = width == 0;
        let holds = own < width && !earlier.is_blank();
        width = if holds { own } else { width };
        (!is_at_top).then_some(holds.then_some(earlier))
    });
    ancestors.flatten().take(SHOWN_ANCESTORS)
}

struct TreeNode {
    number: u32,
    start: u32,
    parent: Option<u32>,
    /// How many of its siblings come before it.
    position: u32,
    children: u32,
    last: u32,
}

pub(super) fn digest(text: &[u8]) -> Option<Digest> {
    let count =
        Some(line_count(text)).filter(|&count| count <= MAX_LINES && u32::try_from(text.len()).is_ok())?;
    let (nodes, kinds) = parse(text, count);
    let size = |node: &TreeNode| (node.last - node.number + 1) as f32;
    let content = |node: &TreeNode| split(Line::at(text, node.start as usize, 0).0.bytes).1;
    // A chain of wrappers costs little, so the view gets through to the content. Of many siblings, the first and
    // the largest come first.
    let mut costs = Vec::<f32>::new();
    let mut depths = Vec::<usize>::new();
    for node in &nodes {
        let parent = node.parent.map(|parent| parent as usize);
        let whole = parent.map_or(count as f32, |parent| size(&nodes[parent]));
        let own = (1.0 + node.position as f32 / 4.0).log2().min((whole / size(node)).log2());
        let is_detail = parent.is_some_and(|parent| size(&nodes[parent]) < 40.0);
        let is_nameless =
            node.children == 0 && content(node).ends_with(b"]") && !content(node).contains(&b'"');
        let detail = 0.05 + 3.5 * f32::from(u8::from(is_detail) + u8::from(is_nameless));
        costs.push(parent.map_or(0.0, |parent| costs[parent]) + own + detail);
        depths.push(parent.map_or(0, |parent| depths[parent] + 1));
    }
    let mut order = Vec::from_iter(0..nodes.len());
    order.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    let entries = order.iter().map(|&index| {
        let node = &nodes[index];
        let children = if node.children > 3 {
            format!(" ({} children)", thousands(node.children as usize))
        } else {
            String::new()
        };
        let lines = span(node.number as usize, node.last as usize);
        let margin = " ".repeat(depths[index].min(30));
        (index, format!("{lines}: {margin}{}{children}", display::shown(content(node), 130)))
    });
    let common = kinds.iter().take(12).filter(|(_, count)| *count > 1);
    let common = Vec::from_iter(common.map(|(kind, count)| format!("{kind} ×{}", thousands(*count))));
    let by_kind =
        if common.is_empty() { String::new() } else { format!("Most start with: {}.\n", common.join(", ")) };
    let rarest =
        kinds.last().map(|(kind, _)| Query { grep: Some(format!(r"\b{kind}\b")), ..Query::default() });
    let levels = pluralize(depths.iter().max()? + 1, "level");
    Some(Digest {
        summary: format!(
            "It is an indented tree of {} in {levels}.\n{by_kind}",
            pluralize(nodes.len(), "node")
        ),
        sections: vec![
            Section::new("nodes, with the lines that they span", SectionKind::List(nodes.len()), 2400)
                .of(entries),
        ],
        calls: vec![(
            "A match, with its ancestors".into(),
            rarest.unwrap_or(Query { grep: Some(r"^\S".into()), ..Query::default() }),
        )],
        ..Digest::default()
    })
}

/// The nodes in order, and the words that they start with, the most common first.
fn parse(text: &[u8], line_count: usize) -> (Vec<TreeNode>, Vec<(&str, usize)>) {
    let mut nodes = Vec::<TreeNode>::new();
    let mut open = Vec::<(usize, usize)>::new();
    let mut kinds = HashMap::<&str, usize>::new();
    let mut roots = 0;
    for line in numbered(text).filter(|line| !line.is_blank()) {
        let (width, content) = split(line.bytes);
        while let Some((_, closed)) = open.pop_if(|(own, _)| *own >= width) {
            nodes[closed].last = line.number as u32 - 1;
        }
        let parent = open.last().map(|&(_, parent)| parent);
        let siblings = parent.map_or(&mut roots, |parent| &mut nodes[parent].children);
        let position = std::mem::replace(siblings, *siblings + 1);
        open.push((width, nodes.len()));
        let number = line.number as u32;
        let start = line.start as u32;
        let parent = parent.map(|parent| parent as u32);
        nodes.push(TreeNode { number, start, parent, position, children: 0, last: line_count as u32 });

        let mut words = head(content, 60).split(|byte| b" :'\"".contains(byte));
        let word = words.find(|word| word.len() > 1 && !word.starts_with(b"uid="));
        let word =
            word.filter(|word| width > 0 && word.iter().all(u8::is_ascii_alphabetic) && kinds.len() < 1000);
        if let Some(word) = word.and_then(|word| str::from_utf8(word).ok()) {
            *kinds.entry(word).or_default() += 1;
        }
    }
    // Counts that stopped early would be wrong.
    let mut kinds =
        Vec::from_iter(kinds.iter().map(|(kind, count)| (*kind, *count)).filter(|_| kinds.len() < 1000));
    kinds.sort_by_key(|&(kind, count)| (std::cmp::Reverse(count), kind));
    (nodes, kinds)
}
