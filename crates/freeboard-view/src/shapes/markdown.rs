//! Markdown: its opening and its headings.

use std::ops::RangeInclusive;

use freeboard_util::format::pluralize;

use super::code;
use crate::digest::Digest;
use crate::outline::Outline;
use crate::text::{Line, display, ends, head, line_count, numbered};

/// It has headings, and they are not the comments of a program.
pub(super) fn detect(text: &[u8]) -> bool {
    let start = head(text, 256 << 10);
    let mut lines = 0;
    let mut statements = 0;
    let mut marked = 0;
    let mut set_apart = 0;
    let mut before = &b""[..];
    for (line, is_fenced) in visible(start).take(3000) {
        let bytes = line.bytes;
        if !is_fenced && !line.is_blank() {
            let is_prose = bytes.starts_with(b"    ")
                || bytes.contains(&b'`')
                || b"*-#|>[".contains(&bytes.trim_ascii()[0]);
            lines += 1;
            statements += usize::from(!is_prose && code::is_statement(bytes));
            // Comments come in runs, and headings stand alone.
            marked += usize::from(bytes.starts_with(b"#"));
            set_apart += usize::from(bytes.starts_with(b"#") && !before.starts_with(b"# "));
        }
        before = bytes;
    }
    let parts = outline(start).parts;
    let opens_with_one = parts.first().is_some_and(|first| first.first <= 10);
    let has_lower = parts.iter().any(|part| part.level > 1);
    parts.len() >= 2
        && (has_lower || opens_with_one)
        && statements * if has_lower { 20 } else { 50 } < lines
        && set_apart * 10 >= marked * 8
        && !text.starts_with(b"#!")
}

pub(super) fn digest(text: &[u8]) -> Digest {
    let outline = outline(text);
    Digest {
        summary: format!("It is Markdown with {}.\n", pluralize(outline.count, "heading")),
        sections: vec![ends::opening(visible(text).map(|(line, _)| line), 500), outline.section("headings")],
        calls: outline.example("One section", None).into_iter().chain(outline.search()).collect(),
        ..Digest::default()
    }
}

pub(super) fn outline(text: &[u8]) -> Outline {
    let mut outline = Outline::default();
    let mut before = [None::<Line>; 2];
    for (line, is_fenced) in visible(text) {
        let bytes = line.bytes.trim_ascii_end();
        let marks = bytes.iter().take_while(|&&byte| byte == b'#').count();
        let is_rule = |mark: u8| bytes.len() >= 3 && bytes.iter().all(|&byte| byte == mark);
        // A line of text by itself, with a rule under it. Front matter ends with one too, but starts with one.
        let underlined = before[1].filter(|title| {
            !title.is_blank()
                && !outline.starts_at(title.number)
                && title.bytes.len() < 120
                && before[0].is_none_or(Line::is_blank)
        });
        if is_fenced {
            before = [Some(line); 2];
            continue;
        } else if (1..=6).contains(&marks) && bytes.get(marks) == Some(&b' ') {
            outline.open(line.number, marks, || display::shown(bytes, 120));
        } else if let Some(title) = underlined.filter(|_| is_rule(b'=') || is_rule(b'-')) {
            let level = if is_rule(b'=') { 1 } else { 2 };
            outline.open(title.number, level, || {
                format!("{} {}", "#".repeat(level), display::shown(title.bytes, 120))
            });
        }
        before = [before[1], Some(line)];
    }
    outline.close(0, line_count(text));
    outline
}

/// Returns the test of whether a line is in a code fence.
pub(super) fn fence_test(text: &[u8]) -> impl Fn(Line) -> bool {
    let mut fences = Vec::<RangeInclusive<usize>>::new();
    for (line, _) in visible(text).filter(|(_, is_fenced)| *is_fenced) {
        match fences.last_mut() {
            Some(fence) if fence.end() + 1 == line.number => *fence = *fence.start()..=line.number,
            _ => fences.push(line.number..=line.number),
        }
    }
    move |line| {
        let index = fences.partition_point(|fence| *fence.end() < line.number);
        fences.get(index).is_some_and(|fence| fence.contains(&line.number))
    }
}

/// Whether most of it is one code fence, as when a tool puts a heading above what a command printed.
pub(super) fn is_one_fence(text: &[u8]) -> bool {
    let mut len = 0;
    visible(text).any(|(line, is_fenced)| {
        len = if is_fenced { len + line.bytes.len() } else { 0 };
        len > text.len() / 2
    })
}

/// The lines outside comments, and whether each is in a code fence.
fn visible(text: &[u8]) -> impl Iterator<Item = (Line<'_>, bool)> {
    let mut fence = None::<&[u8]>;
    let mut is_in_comment = false;
    numbered(text).filter_map(move |line| {
        let bytes = line.bytes.trim_ascii();
        if is_in_comment || (fence.is_none() && bytes.starts_with(b"<!--")) {
            is_in_comment = memchr::memmem::find(bytes, b"-->").is_none();
            return None;
        }
        let marks = bytes.iter().take_while(|&byte| matches!(byte, b'`' | b'~') && *byte == bytes[0]).count();
        let was_fenced = fence.is_some();
        match fence {
            Some(opening) if marks == bytes.len() && bytes.starts_with(opening) => fence = None,
            None if marks >= 3 && !bytes[marks..].contains(&b'`') => fence = Some(&bytes[..marks]),
            _ => {}
        }
        Some((line, was_fenced || fence.is_some()))
    })
}
