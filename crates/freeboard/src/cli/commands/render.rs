//! `freeboard render`

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use freeboard_json::without_bom;
use freeboard_prompt::json::{self as render_json, CaseStatus};
use freeboard_tokens::Tokenizer;
use freeboard_util::MAX_MESSAGE_LEN;

use crate::console::{self, Input};
use crate::failure::{BAD_INPUT, CANNOT_FIT, Failure, Outcome};
use crate::settings::{RawValue, Settings};

pub(super) fn define(command: Command) -> Command {
    command
        .about("Render prompts by priority: read one JSON case per line, and print one result per line")
        .after_help(concat!(
            "Example:\n  echo '",
            r#"{"budget": 50, "tree": [{"type": "user", "children": ["Hello."]}]}"#,
            "' | freeboard render"
        ))
        .arg(console::file_argument())
        // Not the setting of that name: what counts results should not change what a case means.
        .arg(Arg::new("tokenizer").long("tokenizer").value_name("NAME").value_parser(value_parser!(OsString)).help(
            "For cases that name none: o200k, cl100k, or the path of a tokenizer.json [default: chars]",
        ))
}

pub(super) fn run(arguments: &ArgMatches, _: &Settings) -> Outcome {
    let input = Input::of(arguments);
    let named = arguments.get_one::<OsString>("tokenizer").map(|name| RawValue::here(name).tokenizer());
    let tokenizer = named.transpose().map_err(|cause| Failure::new(format!("--tokenizer: {cause}")))?;
    let tokenizer = tokenizer.unwrap_or(Tokenizer::Chars);
    let mut reader = BufReader::with_capacity(64 << 10, input.open()?);
    let mut worst = CaseStatus::Rendered;
    while let Some(case) = next_case(&mut reader).map_err(|error| input.unreadable(&error))? {
        if case.len() > MAX_MESSAGE_LEN {
            return Err(Failure::new(format!("a case is over the limit of {} MiB", MAX_MESSAGE_LEN >> 20)));
        }
        let (answer, status) = render_json::answer(&case, &tokenizer);
        worst = worst.max(status);
        let mut line = serde_json::to_vec(&answer).unwrap_or_default();
        line.push(b'\n');
        console::print(line)?;
    }
    Ok(match worst {
        CaseStatus::Rendered => ExitCode::SUCCESS,
        CaseStatus::CannotFit => CANNOT_FIT.into(),
        CaseStatus::Invalid => BAD_INPUT.into(),
    })
}

/// The next line that is not blank, with the lines after it if the case is pretty-printed. Reads no further than
/// it must, so that a caller can wait for each answer.
fn next_case(reader: &mut impl BufRead) -> std::io::Result<Option<Vec<u8>>> {
    let mut case = Vec::new();
    let mut open = 0;
    loop {
        let start = case.len();
        if reader.take((MAX_MESSAGE_LEN + 1 - start) as u64).read_until(b'\n', &mut case)? == 0 {
            return Ok((!case.is_empty()).then_some(case));
        }
        if without_bom(&case).trim_ascii().is_empty() {
            case.clear();
            continue;
        }
        let (opened, is_in_string) = unclosed_brackets(&case[start..]);
        open += opened;
        // A case that was cut short must not swallow the next.
        if open <= 0 || (is_in_string && start == 0) || starts_case(reader.fill_buf()?) {
            return Ok(Some(case));
        }
    }
}

/// Whether a line opens with one of the keys that only a case has, and no node.
fn starts_case(line: &[u8]) -> bool {
    let first_key =
        line.strip_prefix(b"{").map(|rest| rest.trim_ascii_start().split(|&byte| byte == b'"').nth(1));
    first_key.flatten().is_some_and(|key| render_json::CASE_KEYS.iter().any(|known| known.as_bytes() == key))
}

/// How many more brackets `line` opens than it closes, and whether it ends inside a string.
fn unclosed_brackets(line: &[u8]) -> (isize, bool) {
    let mut open = 0;
    let mut rest = line;
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b'{' | b'[' => open += 1,
            b'}' | b']' => open -= 1,
            b'"' => match after_string(rest) {
                Some(after) => rest = after,
                None => return (open, true),
            },
            _ => {}
        }
    }
    (open, false)
}

/// What follows the closing quote, in a string that need not be valid.
fn after_string(mut contents: &[u8]) -> Option<&[u8]> {
    loop {
        let stop = memchr::memchr2(b'"', b'\\', contents)?;
        if contents[stop] == b'"' {
            return Some(&contents[stop + 1..]);
        }
        contents = contents.get(stop + 2..)?;
    }
}
