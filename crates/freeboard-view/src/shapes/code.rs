//! Source code: its opening and its definitions. No language is parsed: keywords and indentation are enough.

use std::sync::LazyLock;

use freeboard_util::format::pluralize;
use regex::bytes::Regex;

use crate::digest::Digest;
use crate::outline::Outline;
use crate::shapes::common::{Sample, pattern};
use crate::text::ends;
use crate::text::{Line, display, head, line_count, numbered};

/// Definitions that are indented further are local ones.
const MAX_INDENT: usize = 8;

static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(
          ((pub(\([\w:\ ]+\))?|export|default|async|public|private|protected|internal|static|final|abstract|unsafe
            |const|extern|open|override|data|sealed|partial|declare|local|suspend)\ )*
          ( (fn|def|defp|defmodule|func|fun|function\*?|class|struct|enum|union|trait|interface|record|protocol
              |extension|object|module|mod|namespace|sub|macro_rules!)\ [\w(]
          | impl[\ <] | type\ \w+.*(\{|=) )
        | (export\ )?((const|let|var)\ )?[\w$.]+\ ?[=:]\ ?(async\ )?(function\b|\([^()]*\)(:[^=]+)?\ ?=>\ ?[{(]?$)
        | (?i:create\ (or\ replace\ )?(table|view|function|procedure|trigger))\b
        )",
    )
});

/// A function of C and its kin, or a method: a name and parameters, with no keyword to tell it by.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^([\w:<>,\[\]*&~?]+\ +)*[*&]*[\w$:~]+\ ?\([^;]*(\)[\w\ :<>,\[\]|.]*\{?|[,(])$")
});

static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(if|else|elif|for|foreach|while|switch|match|case|catch|do|return|await|new|throw|using|lock|with)\b",
    )
});

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[;{}]\s*$ | \):$ | ^\s*(//|/\*|\#include|\#define|(import|from|use|package)\ [\w.:]+(\ import\b|;|$)
          | return\b | end$ | [\w.\[\]]+\ (:|\+)?=\ \S | [\w.]+\(.*\)$) | \}[,)]|=>\{",
    )
});

pub(super) fn is_statement(line: &[u8]) -> bool {
    STATEMENT.is_match(head(unnumbered(line), 400))
}

/// Without the number that `cat -n` and tools for reading files put before it.
fn unnumbered(line: &[u8]) -> &[u8] {
    let start = line.trim_ascii_start();
    let rest = &start[start.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
    rest.strip_prefix(b"\t")
        .or(rest.strip_prefix("→".as_bytes()))
        .filter(|_| rest.len() < start.len())
        .unwrap_or(line)
}

pub(super) fn detect(sample: &Sample) -> bool {
    let is_code = |line: &[u8]| !matches!(unnumbered(line).trim_ascii(), [] | [b'#', b' ', ..]);
    sample.percent(is_statement) * 4 >= sample.percent(is_code).max(40)
}

pub(super) fn digest(text: &[u8]) -> Digest {
    let outline = outline(text);
    // In minified code, the few definitions that start a line are no outline.
    let is_minified = (bytecount::count(text, b' ') + bytecount::count(text, b'\t')) * 20 < text.len();
    if is_minified || outline.count == 0 {
        let sections = ends::both(text, 700).into();
        return Digest { summary: "It is source code.\n".into(), sections, ..Digest::default() };
    }
    Digest {
        summary: format!("It is source code, with {} found.\n", pluralize(outline.count, "definition")),
        sections: vec![ends::opening(numbered(text), 400), outline.section("definitions")],
        calls: outline.example("One definition", None).into_iter().chain(outline.search()).collect(),
        ..Digest::default()
    }
}

pub(super) fn outline(text: &[u8]) -> Outline {
    let mut outline = Outline::default();
    let mut last_with_code = 0;
    let lines = numbered(text).map(|line| Line { bytes: unnumbered(line.bytes), ..line });
    for line in lines.filter(|line| !line.is_blank()) {
        let code = line.bytes.trim_ascii();
        let margin = &line.bytes[..line.bytes.len() - line.bytes.trim_ascii_start().len()];
        let indent = margin.len() + 3 * bytecount::count(margin, b'\t');
        let opens_block = || {
            let mut next = line.following(text).take(8).map(|next| unnumbered(next.bytes).trim_ascii());
            let is_last = |line: &&[u8]| !line.ends_with(b",") && !line.ends_with(b"(");
            let last = if is_last(&code) { Some(code) } else { next.find(is_last) };
            last.is_some_and(|last| {
                (last.ends_with(b"{") && !last.ends_with(b"=> {") && !last.ends_with(b"({"))
                    || next.next() == Some(b"{")
            })
        };
        let is_definition = indent <= MAX_INDENT
            && code.len() <= 300
            && (DEFINITION.is_match(code)
                || (SIGNATURE.is_match(code) && !CONTROL.is_match(code) && opens_block()));
        if is_definition {
            outline.close(indent, last_with_code);
            let name = code.strip_suffix(b"{").unwrap_or(code);
            outline.open(line.number, indent, || " ".repeat(indent / 2) + &display::shown(name, 100));
        } else if code.starts_with(b"}") && !code.ends_with(b"{") || code == b"end" {
            outline.close(indent, line.number);
        // These go on with a signature, or stand at the margin wherever they are.
        } else if !matches!(code[0], b')' | b'{' | b'}' | b'#' | b'>')
            && code != b"where"
            && !code.ends_with(b":")
        {
            outline.close(indent, last_with_code);
        }
        last_with_code = if code[0] == b'#' { last_with_code } else { line.number };
    }
    outline.close(0, line_count(text));
    outline
}
